/*
 * sort_swap.c
 *	  Decides which Sorts can be done without, and describes their keys.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "exec/sort/node.h"
#include "planner/plan_tree.h"
#include "planner/project.h"
#include "planner/sort_path.h"
#include "planner/sort_swap.h"

static Plan *
look_for_operator(Plan *plan, void *found)
{
	if (tx_is_operator_plan(plan))
		*(bool *) found = true;
	else if (!*(bool *) found)
		tx_visit_children(plan, look_for_operator, found);
	return plan;
}

static bool
is_worth_swapping(Sort *sort)
{
	Plan *plan = &sort->plan;
	double row_bytes = (double) tx_sort_row_bytes(list_length(plan->targetlist)) + plan->plan_width;
	bool reads_txtable = false;

	if (plan->plan_rows >= TX_MIN_SORTED_ROWS && plan->plan_rows * row_bytes <= work_mem * 1024.0 &&
		sort->numCols <= TX_MAX_SORT_KEYS)
		look_for_operator(plan, &reads_txtable);
	return reads_txtable;
}

static Plan *
swap(Sort *sort)
{
	List *clauses = NIL;
	List *columns = NIL;
	CustomScan *custom;

	for (int i = 0; i < sort->numCols; i++)
	{
		int column = sort->sortColIdx[i] - 1;
		Node *key = (Node *) list_nth_node(TargetEntry, outerPlan(sort)->targetlist, column)->expr;
		SortGroupClause *clause = makeNode(SortGroupClause);

		/* With a single key that has no words, the server's abbreviations may do better. */
		if (exprCollation(key) != sort->collations[i] ||
			(sort->numCols == 1 && tx_order_method(exprType(key), sort->sortOperators[i],
												   sort->collations[i]) == TX_ORDER_FUNCTION))
			return &sort->plan;
		clause->sortop = sort->sortOperators[i];
		clause->nulls_first = sort->nullsFirst[i];
		clauses = lappend(clauses, clause);
		columns = lappend_int(columns, column);
	}
	custom = tx_operator_in_place_of(&sort->plan, outerPlan(sort));
	tx_sort_describe(custom, clauses, columns, 0, 1, false);
	return &custom->scan.plan;
}

/* These parents read their outer plan forward, with no marks, and pass no LIMIT on to it. */
void
tx_swap_sort_below(Plan *plan)
{
	if (!tx_enable_vector_sort || !(IsA(plan, Agg) || IsA(plan, Group) || IsA(plan, Unique) ||
									IsA(plan, WindowAgg) || IsA(plan, MergeJoin)))
		return;
	if (IsA(outerPlan(plan), GatherMerge))
		plan = outerPlan(plan);
	if (IsA(outerPlan(plan), Sort) && is_worth_swapping((Sort *) outerPlan(plan)))
		outerPlan(plan) = swap((Sort *) outerPlan(plan));
}
