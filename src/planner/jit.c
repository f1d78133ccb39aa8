/*
 * jit.c
 *	  Decides on JIT compilation again, leaving the cost of vector work out.
 */
#include "postgres.h"

#include "jit/jit.h"

#include "expr/expr.h"
#include "planner/jit.h"
#include "planner/plan_tree.h"

typedef struct Tally
{
	Cost of_operators;
	Cost of_children; /* of the plan that is being visited */
} Tally;

static Plan *
add_up(Plan *plan, void *arg)
{
	Tally *tally = arg;
	Tally below = {0};

	tx_visit_children(plan, add_up, &below);
	tally->of_operators += below.of_operators;
	tally->of_children += plan->total_cost;
	if (tx_is_operator_plan(plan) && tx_expr_is_supported((Node *) plan->qual))
		tally->of_operators += Max(plan->total_cost - below.of_children, 0);
	return plan;
}

void
tx_reconsider_jit(PlannedStmt *statement)
{
	Tally tally = {0};
	Cost rest;

	if (statement->jitFlags == PGJIT_NONE)
		return;
	tx_visit_roots(statement, add_up, &tally);
	if (tally.of_operators == 0)
		return;

	rest = Max(statement->planTree->total_cost - tally.of_operators, 0);
	if (rest < jit_optimize_above_cost)
		statement->jitFlags &= ~PGJIT_OPT3;
	if (rest < jit_inline_above_cost)
		statement->jitFlags &= ~PGJIT_INLINE;
	if (rest < jit_above_cost)
		statement->jitFlags = PGJIT_NONE;
}
