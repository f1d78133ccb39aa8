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

/* Index conditions, and hash and merge clauses, never are. */
void
tx_visit_volatile_places(Plan *plan, bool (*walker)(Node *node, void *arg), void *arg)
{
#define VISIT(type, field) (void) walker((Node *) ((type *) plan)->field, arg)
	VISIT(Plan, targetlist);
	VISIT(Plan, qual);
	switch (nodeTag(plan))
	{
		case T_Result:
			VISIT(Result, resconstantqual);
			break;
		case T_NestLoop:
		case T_MergeJoin:
		case T_HashJoin:
			VISIT(Join, joinqual);
			break;
		case T_FunctionScan:
			VISIT(FunctionScan, functions);
			break;
		case T_TableFuncScan:
			VISIT(TableFuncScan, tablefunc);
			break;
		case T_ValuesScan:
			VISIT(ValuesScan, values_lists);
			break;
		case T_SampleScan:
			VISIT(SampleScan, tablesample);
			break;
		case T_ForeignScan:
			VISIT(ForeignScan, fdw_exprs);
			break;
		case T_CustomScan:
			VISIT(CustomScan, custom_exprs);
			VISIT(CustomScan, custom_scan_tlist);
			break;
		case T_WindowAgg:
			VISIT(WindowAgg, startOffset);
			VISIT(WindowAgg, endOffset);
			break;
		case T_Limit:
			VISIT(Limit, limitOffset);
			VISIT(Limit, limitCount);
			break;
		case T_ModifyTable:
			VISIT(ModifyTable, withCheckOptionLists);
			VISIT(ModifyTable, returningLists);
			VISIT(ModifyTable, onConflictSet);
			VISIT(ModifyTable, onConflictWhere);
			VISIT(ModifyTable, mergeActionLists);
			break;
		default:
			break;
	}
#undef VISIT
}

bool
tx_is_operator_plan(const Plan *plan)
{
	return IsA(plan, CustomScan) && tx_is_operator_name(((CustomScan *) plan)->methods->CustomName);
}
