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

#endif
