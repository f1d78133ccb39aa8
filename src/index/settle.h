/*
 * settle.h
 *	  At commit, locks the keys of blind records and writes the changes of their entries.
 */
#ifndef TX_INDEX_SETTLE_H
#define TX_INDEX_SETTLE_H

#include "txn/writeset.h"

/* A TxSettle. */
extern void tx_indexes_settle(Relation rel, TxWriteSet *set);

#endif
