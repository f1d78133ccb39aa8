/*
 * folds.h
 *	  Blind records whose merge can fail, as a sum can overflow.
 *
 * Once committed, such a record would make its table unreadable.  So it is tried when it is
 * written, and at commit it is replaced by the merged row, made under the key's lock.
 */
#ifndef TX_FOLDS_H
#define TX_FOLDS_H

#include "txn/writeset.h"

/* Raises the error that the record would cause now.  Call before adding it. */
extern void tx_try_fold(Relation rel, TxWriteSet *set, const TxRow *record);

/* At commit.  Call for tables in order of storage id, so that committers cannot deadlock. */
extern void tx_settle_folds(Relation rel, TxWriteSet *set);

#endif
