/*
 * agg_vector.h
 *	  Paths of the vector aggregate.
 */
#ifndef TX_AGG_VECTOR_H
#define TX_AGG_VECTOR_H

#include "planner/agg_query.h"

/* About how much memory a group takes. */
extern double tx_agg_group_bytes(const TxAggQuery *query);

/* A path with the cost of its frames.  If `shared`, the input is partial, and so is the result. */
extern CustomPath *tx_agg_path(PlannerInfo *root, RelOptInfo *grouped, TxAggQuery *query,
							   Path *input, double ngroups, bool shared);

/* Offers `grouped` the vector aggregate, in one process and in several. */
extern void tx_add_agg_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *grouped,
							 TxAggQuery *query);

#endif
