/*
 * hash_links.c
 *	  Finds the scans whose rows a hash join may drop early.
 *
 * A join's key is followed down the plan through nodes that make each of their rows from one row of
 * that input, so that leaving an input row out removes only rows with its key.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "exec/scan/hash_filter.h"
#include "exec/scan/hash_links.h"
#include "exec/scan/state.h"
#include "expr/comparison.h"

/* Scanning the outer side twice pays if the inner side is this many times larger. */
#define LARGE_INNER_RATIO 4

static bool links_wanted = false;

static Var *
plain_var(Expr *expr)
{
	expr = tx_strip_relabel(expr);
	return IsA(expr, Var) && ((Var *) expr)->varattno > 0 ? (Var *) expr : NULL;
}

static Var *
output_var(PlanState *node, AttrNumber column)
{
	return plain_var(list_nth_node(TargetEntry, node->plan->targetlist, column - 1)->expr);
}

/* Whether an inner row that matches no outer row has no effect on the join's result. */
static bool
follows_outer_rows(PlanState *node)
{
	JoinType type;

	if (!IsA(node, HashJoinState) && !IsA(node, NestLoopState))
		return false;
	type = ((JoinState *) node)->jointype;
	return (type == JOIN_INNER || type == JOIN_SEMI || type == JOIN_LEFT || type == JOIN_ANTI) &&
		   !contain_volatile_functions((Node *) ((Join *) node->plan)->joinqual);
}

/* Whether the node's hash table may lack rows, being rebuilt whenever the side's keys change. */
static bool
may_thin_table(PlanState *node, const TxJoinSide *side)
{
	return IsA(node, HashJoinState) && ((JoinState *) node)->jointype == JOIN_INNER &&
		   (side->outer || bms_is_subset(innerPlan(side->join->js.ps.plan)->extParam,
										 innerPlan(node->plan)->extParam));
}

/* Follows a column of the node's output down to the scans that it comes from. */
static void
link_scans(const TxJoinSide *side, PlanState *node, AttrNumber column)
{
	Plan *plan = node->plan;
	Var *var = output_var(node, column);
	TxScanner *scanner = tx_scanner_of(node);

	check_stack_depth();
	if (var == NULL ||
		contain_volatile_functions((Node *) list_make2(plan->qual, plan->targetlist)))
		return;
	if (scanner != NULL && !scanner->spec.lookup)
		scanner->hash_filters =
			lappend(scanner->hash_filters, tx_hash_filter_create(side, var->varattno));
	else if (IsA(node, AppendState))
	{
		for (int i = 0; i < ((AppendState *) node)->as_nplans; i++)
			link_scans(side, ((AppendState *) node)->appendplans[i], column);
	}
	else if (follows_outer_rows(node) && var->varno == OUTER_VAR)
		link_scans(side, outerPlanState(node), var->varattno);
	else if (follows_outer_rows(node) && may_thin_table(node, side))
		link_scans(side, outerPlanState(innerPlanState(node)), var->varattno);
}

static bool
may_vary(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, SubPlan) || (IsA(node, Param) && ((Param *) node)->paramkind != PARAM_EXTERN))
		return true;
	return expression_tree_walker(node, may_vary, context);
}

/*
 * Before PostgreSQL 18 a semijoin always hashes its subquery, however large that is.
 *
 * The outer keys are collected without the scan's qual, so it must have none.  If that were a row
 * security policy, a function in the inner side's conditions could learn the keys of hidden rows.
 */
static bool
outer_should_filter_inner(HashJoinState *join)
{
	PlanState *outer = outerPlanState(join);
	TxScanner *scanner = tx_scanner_of(outer);
	Plan *plan = outer->plan;

	return scanner != NULL && scanner->spec.history_args == NIL && plan->initPlan == NIL &&
		   plan->qual == NIL && follows_outer_rows(&join->js.ps) &&
		   plan->plan_rows * LARGE_INNER_RATIO < innerPlan(join->js.ps.plan)->plan_rows &&
		   !may_vary((Node *) list_make2(((CustomScan *) plan)->custom_exprs, plan->targetlist),
					 NULL);
}

static void
link_key(HashJoinState *join, const Var *outer, const Var *inner)
{
	JoinType type = join->js.jointype;
	Var *scanned;

	if (outer_should_filter_inner(join) &&
		(scanned = output_var(outerPlanState(join), outer->varattno)) != NULL)
		link_scans(&(TxJoinSide){join, true, scanned->varattno},
				   outerPlanState(innerPlanState(join)), inner->varattno);
	else if (type != JOIN_LEFT && type != JOIN_FULL && type != JOIN_ANTI)
		link_scans(&(TxJoinSide){join, false, inner->varattno}, outerPlanState(join),
				   outer->varattno);
}

static void
link_join(HashJoinState *join)
{
	HashJoin *plan = (HashJoin *) join->js.ps.plan;
	ListCell *equality;
	ListCell *outer_key;
	ListCell *inner_key;

	forthree(equality, plan->hashoperators, outer_key, plan->hashkeys, inner_key,
			 castNode(Hash, innerPlan(plan))->hashkeys)
	{
		Var *outer = plain_var(lfirst(outer_key));
		Var *inner = plain_var(lfirst(inner_key));
		TxComparison comparison;

		if (outer != NULL && inner != NULL &&
			tx_comparison_describe(&comparison, outer->vartype, lfirst_oid(equality),
								   inner->vartype, InvalidOid) &&
			comparison.strategy == BTEqualStrategyNumber && !comparison.negate &&
			tx_compares_as_integers(&comparison))
			link_key(join, outer, inner);
	}
}

static bool
link_joins(PlanState *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, HashJoinState))
		link_join((HashJoinState *) node);
	return planstate_tree_walker(node, link_joins, context);
}

void
tx_link_hash_joins(QueryDesc *query)
{

	if (links_wanted)
	{
		MemoryContext old = MemoryContextSwitchTo(query->estate->es_query_cxt);

		links_wanted = false;
		link_joins(query->planstate, NULL);
		MemoryContextSwitchTo(old);
	}
}

void
tx_hash_links_wanted(void)
{
	links_wanted = true;
}
