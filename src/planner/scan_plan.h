/*
 * scan_plan.h
 *	  Makes scan paths, which know how to become plans.
 */
#ifndef TX_SCAN_PLAN_H
#define TX_SCAN_PLAN_H

#include "planner/scan_cost.h"

/* A costed path without pathkeys.  `match` receives the key conditions that it uses. */
extern Path *tx_make_scan_path(PlannerInfo *root, RelOptInfo *rel, const TxKeyDesc *key,
							   PathTarget *target, Relids required_outer, int workers,
							   const TxScanChoice *choice, TxKeyMatch *match);

/* Distributes the clauses, which come in the order to run them, and returns those for the qual. */
extern List *tx_assign_clauses(PlannerInfo *root, RelOptInfo *rel, TxScanSpec *spec,
							   const TxKeyMatch *match, List *clauses, bool ordered);

#endif
