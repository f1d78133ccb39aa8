/*
 * node.h
 *	  The sort operator.
 *
 * Where the first keys only group the rows, as PARTITION BY does, they are dealt out by the hash of
 * those keys.  Each *part* is then sorted by itself, by whichever process claims it, and the rest
 * wait in a block store.  A part that outgrows work_mem goes through the server's tuplesort.
 */
#ifndef TX_SORT_NODE_H
#define TX_SORT_NODE_H

#include "nodes/extensible.h"

#include "exec/sort/table.h"

#define TX_SORT_NAME "TxSort"

extern const CustomScanMethods tx_sort_methods;

/*
 * `clauses` are SortGroupClauses, and `columns` say where in the scan tuple they are, from zero.
 * With `first_only` it yields only the first row of each group, as DISTINCT ON does.
 */
extern void tx_sort_describe(CustomScan *plan, List *clauses, List *columns, int ngrouped,
							 int nparts, bool first_only);

/* For an operator that takes the parts itself, from above other nodes. */
typedef struct TxSort TxSort;

/* From now on the node's rows end with each part, and it is rescanned only by the call below. */
extern TxSort *tx_sort_steer(PlanState *node);
extern void tx_sort_restart(TxSort *sort);

/* False at the end.  The table is NULL if the part is too large; it is valid until the next call.
 */
extern bool tx_sort_next_part(TxSort *sort, const TxSortTable **table);

#endif
