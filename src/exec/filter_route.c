/*
 * filter_route.c
 *	  Follows a column through the server's nodes; operators know their own way.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/optimizer.h"

#include "exec/filter_route.h"
#include "exec/operator.h"
#include "expr/operand.h"

static bool
route_to_each(TxRuntimeFilter *filter, PlanState **nodes, int count, int column)
{
	bool used = false;

	for (int i = 0; i < count; i++)
		used |= tx_filter_route(filter, nodes[i], column);
	return used;
}

static bool
route_through_join(TxRuntimeFilter *filter, JoinState *join, const Var *var)
{
	JoinType type = join->jointype;

	if (contain_volatile_functions((Node *) ((Join *) join->ps.plan)->joinqual))
		return false;
	if (var->varno == OUTER_VAR)
		return (type == JOIN_INNER || type == JOIN_SEMI || type == JOIN_LEFT ||
				type == JOIN_ANTI) &&
			   tx_filter_route(filter, outerPlanState(join), var->varattno - 1);
	return type == JOIN_INNER && tx_filter_route(filter, innerPlanState(join), var->varattno - 1);
}

static bool
route_below(TxRuntimeFilter *filter, PlanState *node, const Var *var)
{
	TxOperator *op = tx_operator_of(node, NULL);
	int column = var->varattno - 1;

	switch (nodeTag(node))
	{
		case T_CustomScanState:
			return op != NULL && op->methods->take_filter != NULL &&
				   op->methods->take_filter(op, filter, column);
		case T_AppendState:
			return route_to_each(filter, ((AppendState *) node)->appendplans,
								 ((AppendState *) node)->as_nplans, column);
		case T_MergeAppendState:
			return route_to_each(filter, ((MergeAppendState *) node)->mergeplans,
								 ((MergeAppendState *) node)->ms_nplans, column);
		case T_SubqueryScanState:
			return tx_filter_route(filter, ((SubqueryScanState *) node)->subplan, column);
		case T_ResultState:
		case T_SortState:
		case T_MaterialState:
		case T_HashState:
			return outerPlanState(node) != NULL &&
				   tx_filter_route(filter, outerPlanState(node), column);
		case T_NestLoopState:
		case T_MergeJoinState:
		case T_HashJoinState:
			return route_through_join(filter, (JoinState *) node, var);
		default:
			return false;
	}
}

bool
tx_filter_route(TxRuntimeFilter *filter, PlanState *node, int column)
{
	Plan *plan = node->plan;
	Var *var = (Var *) tx_strip_relabel(list_nth_node(TargetEntry, plan->targetlist, column)->expr);

	check_stack_depth();
	if (!IsA(var, Var) || var->varattno <= 0 ||
		contain_volatile_functions((Node *) list_make2(plan->qual, plan->targetlist)) ||
		!route_below(filter, node, var))
		return false;
	filter->nodes = lappend(filter->nodes, node);
	return true;
}

void
tx_filter_route_steadily(TxRuntimeFilter *filter, TxIntake *intake, int column)
{
	TxFilterUse *use = tx_filter_use(filter, column, TupleDescAttr(intake->desc, column)->atttypid,
									 intake->child->plan->plan_rows);

	use->steady = true;
	intake->filters = lappend(intake->filters, use);
	if (!tx_filter_route(filter, intake->child, column))
		filter->nodes = lappend(filter->nodes, intake->child);
}

void
tx_filter_withdraw(TxRuntimeFilter *filter)
{
	ListCell *cell;

	foreach(cell, filter->ready ? filter->nodes : NIL)
		tx_pretend_change(lfirst(cell));
	tx_filter_clear(filter);
}
