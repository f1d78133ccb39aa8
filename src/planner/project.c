/*
 * project.c
 *	  Replaces the nodes that only filter and project, where frames could pass.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "exec/project.h"
#include "expr/expr.h"
#include "planner/plan_tree.h"
#include "planner/project.h"
#include "planner/sort_swap.h"
#include "planner/window_path.h"

static bool
yields_frames(Plan *plan)
{
	ListCell *cell;

	foreach(cell, IsA(plan, Append) ? ((Append *) plan)->appendplans : NIL)
		if (yields_frames(lfirst(cell)))
			return true;
	return tx_is_operator_plan(plan);
}

/* In all these kinds of node a Var's number is that of a column of the child. */
static Node *
refer_to_scan_tuple(Node *node, void *context)
{
	Var *var;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, refer_to_scan_tuple, context);
	var = copyObject((Var *) node);
	var->varno = INDEX_VAR;
	return (Node *) var;
}

CustomScan *
tx_operator_in_place_of(Plan *plan, Plan *child)
{
	CustomScan *custom = makeNode(CustomScan);
	ListCell *cell;

	custom->scan.plan = *plan;
	NodeSetTag(custom, T_CustomScan);
	custom->scan.plan.lefttree = child;
	custom->scan.plan.targetlist = (List *) refer_to_scan_tuple((Node *) plan->targetlist, NULL);
	custom->scan.plan.qual = (List *) refer_to_scan_tuple((Node *) plan->qual, NULL);
	foreach(cell, child->targetlist)
	{
		TargetEntry *entry = lfirst(cell);

		custom->custom_scan_tlist =
			lappend(custom->custom_scan_tlist,
					makeTargetEntry((Expr *) makeVarFromTargetEntry(OUTER_VAR, entry), entry->resno,
									NULL, false));
	}
	return custom;
}

static Plan *
as_projection(Plan *plan, Plan *child, List *gate)
{
	CustomScan *custom;

	if (child == NULL || !yields_frames(child) ||
		!tx_expr_suits_columns(list_concat_copy(plan->targetlist, plan->qual)))
		return plan;

	custom = tx_operator_in_place_of(plan, child);
	custom->custom_exprs = gate;
	custom->methods = &tx_project_methods;
	return &custom->scan.plan;
}

static Plan *
visit(Plan *plan, void *arg)
{
	bool feeds_operator = *(bool *) arg;
	bool passes_on = IsA(plan, Append) || IsA(plan, Result) || IsA(plan, SubqueryScan);

	tx_swap_sort_below(plan);
	tx_visit_children(plan, visit, &(bool){passes_on ? feeds_operator : tx_is_operator_plan(plan)});
	if (tx_is_operator_plan(plan))
		tx_make_window_calls_printable((CustomScan *) plan);
	if (feeds_operator && IsA(plan, Result))
		return as_projection(plan, plan->lefttree, (List *) ((Result *) plan)->resconstantqual);
	if (feeds_operator && IsA(plan, SubqueryScan))
		return as_projection(plan, ((SubqueryScan *) plan)->subplan, NIL);
	return plan;
}

void
tx_project_frames(PlannedStmt *statement)
{
	tx_visit_roots(statement, visit, &(bool){false});
}
