/*
 * sort_bound.h
 *	  Lets scans leave out the rows that an ORDER BY ... LIMIT above them can no longer return.
 */
#ifndef TX_SORT_BOUND_H
#define TX_SORT_BOUND_H

#include "nodes/execnodes.h"

#include "merge/reader.h"
#include "vector/order.h"

/* Rows that come after `value` by the first sort key are not wanted.  In a pass it only tightens.
 */
typedef struct TxSortBound
{
	TxSortKey *key;
	bool wants_ties;
	bool is_set;
	NullableDatum value;
} TxSortBound;

/* A scan's use of a bound. */
typedef struct TxBoundColumn
{
	const TxSortBound *bound;
	AttrNumber attno;
	bool comes_first; /* it is a number, and so no dearer than any vector filter */
	MemoryContext context;
	uint16 rows[TX_GROUP_ROWS];
} TxBoundColumn;

/* Hands the bound to the scans that a column of the node's output comes from, where that is safe.
 */
extern void tx_sort_bound_link(const TxSortBound *bound, PlanState *node, int column);

/* As TxReadSpec's skip_group and rank_group. */
extern bool tx_sort_bound_rules_out(TxBoundColumn *column, TxFileReader *file, int group);
extern uint64 tx_sort_bound_rank(TxBoundColumn *column, TxFileReader *file, int group);

/* Narrows the slice, and returns how many rows that removed. */
extern int tx_sort_bound_apply(TxBoundColumn *column, TxSlice *slice);

#endif
