/*
 * writeset.h
 *	  What this transaction has written and not yet published.
 *
 * There is one write set for each storage.  All share one memory budget; past it, the largest
 * buffer is spilled as sorted delta files.
 */
#ifndef TX_WRITESET_H
#define TX_WRITESET_H

#include "txn/table.h"

typedef struct TxWriteSet TxWriteSet;

/* The write set of the relation's present storage.  Creating one makes the commit a version. */
extern TxWriteSet *tx_write_set(Relation rel);

/* Appends a record with no lock and no check.  Its version is the command id. */
extern void tx_write_set_add(TxWriteSet *set, const TxRow *row);

extern int64 tx_write_set_next_row_number(TxWriteSet *set, Relation rel);

/* Whether this transaction has written to any txtable table, which parallel workers cannot see. */
extern bool tx_have_writes(void);

#endif
