/*
 * external.h
 *	  Sorts a partition that does not fit in memory, through the server's tuplesort.
 */
#ifndef TX_SORT_EXTERNAL_H
#define TX_SORT_EXTERNAL_H

#include "exec/sort/table.h"

typedef struct TxExternalSort TxExternalSort;

/* In the current memory context.  `clauses` has a SortGroupClause for each of the spec's keys. With
 * no keys the rows keep their order. */
extern TxExternalSort *tx_external_sort(const TxSortSpec *spec, TupleDesc desc, List *clauses,
										TxBlocks *blocks, int partition);

/* Sets every column of the frame, in the current memory context.  False at the end. */
extern bool tx_external_sort_fill(TxExternalSort *sort, TxFrame *frame);

extern void tx_external_sort_end(TxExternalSort *sort);

#endif
