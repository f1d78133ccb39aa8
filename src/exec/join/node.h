/*
 * node.h
 *	  The vector join: a hash join on column vectors, for the parts of a bucket-local join.
 *
 * Its children are two scans, outer and inner, that yield plain columns, and its only conditions
 * are equalities between those.
 */
#ifndef TX_JOIN_NODE_H
#define TX_JOIN_NODE_H

#include "nodes/extensible.h"

#include "exec/join/table.h"

typedef struct TxJoinSpec
{
	JoinType type; /* inner, left, semi or anti */
	List *outer_keys;
	TxJoinKeys inner_keys;

	/* For each column of the scan tuple: the outer's column c as c, the inner's as -1 - c. */
	List *outputs;
} TxJoinSpec;

/*
 * Sets the plan's methods and private data.  Its scan tuple has one more column than `outputs`,
 * which holds the join condition, for EXPLAIN and for checking privileges.
 */
extern void tx_join_node_describe(CustomScan *plan, const TxJoinSpec *spec);

extern void tx_join_node_register(void);

#endif
