/*
 * agg_query.h
 *	  Decides whether the vector aggregate can compute a query's groups, and what it would read.
 */
#ifndef TX_AGG_QUERY_H
#define TX_AGG_QUERY_H

#include "nodes/pathnodes.h"

#include "exec/aggregate/table.h"

typedef struct TxAggQuery
{
	TxAggSpec spec; /* with the planner's Vars */
	List *having;
	PathTarget *input; /* the Vars in the spec */
} TxAggQuery;

/* NULL if some part needs the ordinary executor. */
extern TxAggQuery *tx_agg_query(PlannerInfo *root, RelOptInfo *grouped, GroupPathExtraData *extra);

/* The spec as the executor takes it. */
extern TxAggSpec tx_agg_query_bind(const TxAggQuery *query);

/* The parameters that the spec mentions. */
extern List *tx_agg_query_params(const TxAggQuery *query);

/*
 * Reads the query's input columns from a scan or a join: by slices wherever the relation is a
 * txtable table or has such partitions.  NULL if there is no such path.
 * *collected is the fraction of the rows that come one by one.
 */
extern Path *tx_agg_input_path(PlannerInfo *root, RelOptInfo *rel, const TxAggQuery *query,
							   bool partial, double *collected);

#endif
