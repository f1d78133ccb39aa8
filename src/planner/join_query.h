/*
 * join_query.h
 *	  A join of two relations as the hash join sees it: its sides, its keys and its other clauses.
 */
#ifndef TX_JOIN_QUERY_H
#define TX_JOIN_QUERY_H

#include "nodes/pathnodes.h"

#include "exec/join/spec.h"
#include "vector/hash.h"

typedef struct TxQueryKey
{
	TxJoinKey key;
	Expr *probe_expr;
	Expr *build_expr;
	TxKeyMethod method;
	bool commuted; /* its clause names the build side first */
	RestrictInfo *clause;
} TxQueryKey;

typedef struct TxJoinQuery
{
	TxJoinType type;
	RelOptInfo *rel;
	List *outputs; /* the relation's own columns, which a later projection may replace */
	RelOptInfo *probe;
	RelOptInfo *build;

	/* The sides' own columns, and then the keys that they must compute. */
	PathTarget *probe_target;
	PathTarget *build_target;
	int probe_width; /* without those keys */
	int build_width;

	List *keys;
	List *match_clauses; /* RestrictInfos, in the order to run them */
	List *output_clauses;
} TxJoinQuery;

/* NULL if the hash join cannot make this join. */
extern TxJoinQuery *tx_join_query(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *probe,
								  RelOptInfo *build, TxJoinType type, List *clauses);

#endif
