/*
 * tid.h
 *	  TIDs: names for rows, which hold in this backend for one transaction.
 *
 * A row that is exactly one record of a file is named by its place.  Any other row is copied to a
 * spool, and named by its place there.  In one view a row always gets the same TID.
 */
#ifndef TX_TID_H
#define TX_TID_H

#include "storage/itemptr.h"

#include "merge/batch.h"

/* The reader or lookup must have been asked for all columns. */
extern void tx_tid_of_batch_row(TxView *view, TxBatch *batch, int index, ItemPointer tid);
extern void tx_tid_of_row(TxView *view, const TxRow *row, const TxOrigin *origin, ItemPointer tid);

#endif
