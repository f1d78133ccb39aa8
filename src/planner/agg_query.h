/*
 * agg_query.h
 *	  Decides whether the vector aggregate can compute a query's groups, and what it would read.
 */
#ifndef TX_AGG_QUERY_H
#define TX_AGG_QUERY_H

#include "nodes/pathnodes.h"

#include "exec/aggregate/recipe.h"
#include "exec/aggregate/spec.h"

typedef struct TxAggQuery
{
	TxAggSpec spec;	 /* with the planner's expressions */
	TxAggSpec bound; /* as the executor takes it */
	TxAggRecipe *recipe;
	List *having;
	PathTarget *input;
	PathTarget *output;
} TxAggQuery;

/* For GROUP BY and for SELECT DISTINCT.  NULL if some part needs the server's own nodes. */
extern TxAggQuery *tx_agg_query(PlannerInfo *root, RelOptInfo *grouped, GroupPathExtraData *extra);
extern TxAggQuery *tx_distinct_query(PlannerInfo *root, RelOptInfo *input);

/* The expressions of the node's scan tuple. */
extern List *tx_agg_results(const TxAggSpec *spec);

/* The parameters that the query mentions. */
extern List *tx_agg_query_params(const TxAggQuery *query);

/* How many groups so many rows make, by the keys and these further expressions. */
extern double tx_agg_estimate_groups(PlannerInfo *root, const TxAggQuery *query, List *further,
									 double rows);

#endif
