/*
 * jit.c
 *	  Decides on JIT compilation again, leaving the cost of vector work out.
 */
#include "postgres.h"

#include "jit/jit.h"
#include "miscadmin.h"

#include "exec/operator.h"
#include "exec/scan/node.h"
#include "exec/scan/spec.h"
#include "planner/jit.h"

static List *
children_of(Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_Append:
			return ((Append *) plan)->appendplans;
		case T_MergeAppend:
			return ((MergeAppend *) plan)->mergeplans;
		case T_CustomScan:
			return ((CustomScan *) plan)->custom_plans;
		case T_SubqueryScan:
			return list_make1(((SubqueryScan *) plan)->subplan);
		default:
			return list_make2(plan->lefttree, plan->righttree);
	}
}

static bool
works_on_vectors(Plan *plan)
{
	CustomScan *custom = (CustomScan *) plan;
	TxScanSpec spec;

	if (!IsA(plan, CustomScan) || plan->qual != NIL)
		return false;
	if (custom->methods != &tx_scan_methods)
		return tx_is_operator_name(custom->methods->CustomName);
	tx_scan_spec_load(&spec, custom);
	return spec.batch_clauses == NIL;
}

static Cost
vector_cost(Plan *plan)
{
	Cost own = plan->total_cost;
	Cost below = 0;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, children_of(plan))
	{
		Plan *child = lfirst(cell);

		if (child == NULL)
			continue;
		own -= child->total_cost;
		below += vector_cost(child);
	}
	return works_on_vectors(plan) ? below + Max(own, 0) : below;
}

void
tx_reconsider_jit(PlannedStmt *statement)
{

	Cost spared;
	Cost rest;

	if (statement->jitFlags == PGJIT_NONE || (spared = vector_cost(statement->planTree)) == 0)
		return;

	rest = Max(statement->planTree->total_cost - spared, 0);
	if (rest < jit_optimize_above_cost)
		statement->jitFlags &= ~PGJIT_OPT3;
	if (rest < jit_inline_above_cost)
		statement->jitFlags &= ~PGJIT_INLINE;
	if (rest < jit_above_cost)
		statement->jitFlags = PGJIT_NONE;
}
