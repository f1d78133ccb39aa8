/*
 * folded.h
 *	  Batches of rows that were put together from several records, kept by column.
 */
#ifndef TX_FOLDED_H
#define TX_FOLDED_H

#include "merge/fold.h"
#include "merge/pool.h"

/* It comes with one reference, and has the folder's columns; the others are NULL. */
extern TxBatch *tx_batch_for_folded(TxBatchPool *pool, int capacity, const TxFolder *folder);

/* Copies the row.  Rows are added before any is read. */
extern void tx_batch_add_folded(TxBatch *batch, const TxFolder *folder, const TxRow *row,
								const TxOrigin *origin);

#endif
