/*
 * index_plan.h
 *	  Paths and plans of scans that go through indexes.
 */
#ifndef TX_INDEX_PLAN_H
#define TX_INDEX_PLAN_H

#include "planner/scan_clauses.h"

/* Some ranges of one index. */
typedef struct TxIndexArm
{
	const IndexOptInfo *index;
	const TxSchema *tree; /* NULL for the primary key */
	TxKeyMatch match;
} TxIndexArm;

/* Offers the path that reads these arms in turn, with the parameters and the order of `model`. */
extern void tx_add_index_path(PlannerInfo *root, const TxSchema *schema, List *arms,
							  const Path *model, bool backward);

#endif
