/*
 * plan_tree.c
 *	  Knows where each kind of plan keeps its children.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "exec/operator.h"
#include "planner/plan_tree.h"

static void
visit_list(List *plans, TxPlanVisitor visit, void *arg)
{
	ListCell *cell;

	foreach(cell, plans)
		if (lfirst(cell) != NULL)
			lfirst(cell) = visit(lfirst(cell), arg);
}

void
tx_visit_children(Plan *plan, TxPlanVisitor visit, void *arg)
{
	check_stack_depth();
	if (IsA(plan, Append))
		visit_list(((Append *) plan)->appendplans, visit, arg);
	else if (IsA(plan, MergeAppend))
		visit_list(((MergeAppend *) plan)->mergeplans, visit, arg);
	else if (IsA(plan, CustomScan))
		visit_list(((CustomScan *) plan)->custom_plans, visit, arg);
	else if (IsA(plan, SubqueryScan))
		((SubqueryScan *) plan)->subplan = visit(((SubqueryScan *) plan)->subplan, arg);
	if (plan->lefttree != NULL)
		plan->lefttree = visit(plan->lefttree, arg);
	if (plan->righttree != NULL)
		plan->righttree = visit(plan->righttree, arg);
}

void
tx_visit_roots(PlannedStmt *statement, TxPlanVisitor visit, void *arg)
{
	statement->planTree = visit(statement->planTree, arg);
	visit_list(statement->subplans, visit, arg);
}

bool
tx_is_operator_plan(const Plan *plan)
{
	return IsA(plan, CustomScan) && tx_is_operator_name(((CustomScan *) plan)->methods->CustomName);
}
