/*
 * plan_tree.h
 *	  Walks a finished plan.
 */
#ifndef TX_PLAN_TREE_H
#define TX_PLAN_TREE_H

#include "nodes/plannodes.h"

/* Returns the plan, or one to take its place. */
typedef Plan *(*TxPlanVisitor)(Plan *plan, void *arg);

/* Subplans are not children, and neither are the index scans of a bitmap. */
extern void tx_visit_children(Plan *plan, TxPlanVisitor visit, void *arg);

/* The main plan and each subplan. */
extern void tx_visit_roots(PlannedStmt *statement, TxPlanVisitor visit, void *arg);

/* Calls the walker on each expression, or list of them, that may be volatile in this one node. */
extern void tx_visit_volatile_places(Plan *plan, bool (*walker)(Node *node, void *arg), void *arg);

extern bool tx_is_operator_plan(const Plan *plan);

#endif
