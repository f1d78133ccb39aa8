/*
 * node.h
 *	  The top-N operator: drops the rows that an ORDER BY ... LIMIT cannot return.
 *
 * It yields the others in no order, and maybe some more.  The server's Sort and Limit stay above
 * it, and see to order, OFFSET, ties, scrolling and the merging of workers' rows.  So when its
 * rows outgrow work_mem it need not spill: it hands them on, and then only applies its last bound.
 */
#ifndef TX_TOP_NODE_H
#define TX_TOP_NODE_H

#include "nodes/extensible.h"

#define TX_TOP_NAME "TxTopN"

extern const CustomScanMethods tx_top_methods;

/* `clauses` has a SortGroupClause for each key.  The offset may be NULL. */
extern void tx_top_describe(CustomScan *plan, List *keys, List *clauses, Node *count, Node *offset,
							bool with_ties);

#endif
