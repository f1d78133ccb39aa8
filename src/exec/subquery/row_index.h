/*
 * row_index.h
 *	  Rows that can be found by a hash value, in memory as far as work_mem goes and then in a file.
 */
#ifndef TX_ROW_INDEX_H
#define TX_ROW_INDEX_H

#include "executor/tuptable.h"

typedef struct TxRowIndex TxRowIndex;

/* Add all rows, finish it, and then search it.  Close it before the context goes. */
extern TxRowIndex *tx_row_index_create(MemoryContext context, TupleDesc desc);
extern void tx_row_index_add(TxRowIndex *index, uint32 hash, TupleTableSlot *row);
extern void tx_row_index_finish(TxRowIndex *index);

/* The rows with this hash value come in the order in which they were added. */
extern void tx_row_index_search(TxRowIndex *index, uint32 hash);

/* Fills a virtual slot, whose values last until the next call; false at the end. */
extern bool tx_row_index_next(TxRowIndex *index, TupleTableSlot *row);

extern int64 tx_row_index_rows(const TxRowIndex *index);
extern int64 tx_row_index_disk_bytes(const TxRowIndex *index);
extern void tx_row_index_close(TxRowIndex *index);

#endif
