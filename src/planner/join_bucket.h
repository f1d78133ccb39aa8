/*
 * join_bucket.h
 *	  Joins two tables that are bucketed alike part by part.
 */
#ifndef TX_JOIN_BUCKET_H
#define TX_JOIN_BUCKET_H

#include "planner/join_cost.h"

extern void tx_add_bucket_local_joins(PlannerInfo *root, const TxJoinQuery *query,
									  const TxJoinEstimate *estimate);

#endif
