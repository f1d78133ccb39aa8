/*
 * join_plan.h
 *	  The hash join's paths, and the plans that are made of them.
 */
#ifndef TX_JOIN_PLAN_H
#define TX_JOIN_PLAN_H

#include "planner/join_query.h"

typedef struct TxJoinChoice
{
	const TxJoinQuery *query;
	TxBuildMode mode;
	Path *probe;
	Path *build;

	/* Set with the costs, for the joins above: what fewer rows on a side would spare. */
	Cost build_cost;
	Cost probe_cost;
	Cost output_cost;
	const TxQueryKey *filter_key; /* whose runtime filter has been counted, or NULL */
	Selectivity filter_pass;
} TxJoinChoice;

/* Whether the scan tuple can stand for every column that is read of it. */
extern bool tx_join_can_be_planned(PlannerInfo *root, const TxJoinQuery *query);

/* A path for a copy of the choice, with no rows or costs yet. */
extern CustomPath *tx_join_path(const TxJoinChoice *choice);

/* NULL if the path is not a hash join's. */
extern const TxJoinChoice *tx_join_choice_of(const Path *path);

#endif
