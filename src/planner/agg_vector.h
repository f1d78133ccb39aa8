/*
 * agg_vector.h
 *	  Paths of the vector aggregate.
 */
#ifndef TX_AGG_VECTOR_H
#define TX_AGG_VECTOR_H

#include "planner/agg_query.h"

/* About how much memory a group takes. */
extern double tx_agg_group_bytes(const TxAggQuery *query);

/* The whole aggregation in one node.  `collected` is as tx_agg_input_path() gives it. */
extern Path *tx_agg_whole_path(PlannerInfo *root, RelOptInfo *grouped, TxAggQuery *query,
							   Path *input, double collected, double ngroups);

/* The two stages, with Gather between them, over a partial input. */
extern Path *tx_agg_parallel_path(PlannerInfo *root, RelOptInfo *grouped, TxAggQuery *query,
								  Path *input, double collected, double ngroups);

#endif
