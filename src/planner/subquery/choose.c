/*
 * choose.c
 *	  Searches among the forms of a statement, for no longer than the best so far would run.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planmain.h"
#include "utils/guc.h"

#include "compat.h"
#include "exec/subquery/rescan.h"
#include "planner/frames.h"
#include "planner/subquery/choose.h"
#include "planner/subquery/rewrite.h"
#include "txn/table.h"

/* To plan a statement, for each entry of its range table. */
#define PLANNING_COST TX_NANOSECONDS(50000)

/* Another form is tried only if running the best one costs this many times as much as that. */
#define FIRST_TRIAL_RATIO 4
#define LATER_TRIAL_RATIO 50
#define MAX_LATER_TRIALS 8

/* A join's time grows more slowly than a subquery's if there are more rows than expected. */
#define JOIN_PREFERENCE 1.25

typedef struct Search
{
	planner_hook_type planner;
	Query *query; /* as it was written, and never planned */
	const char *text;
	int options;
	ParamListInfo params;
	PlannedStmt *as_written;
} Search;

bool tx_enable_decorrelation = true;

/* Looks only at range tables, since every statement comes here. */
static bool
has_subqueries(Query *query)
{
	ListCell *cell;

	check_stack_depth();
	if (query->hasSubLinks || query->cteList != NIL)
		return true;
	foreach(cell, query->rtable)
	{
		RangeTblEntry *rte = lfirst(cell);

		if (rte->rtekind == RTE_SUBQUERY && (rte->lateral || has_subqueries(rte->subquery)))
			return true;
	}
	return false;
}

static bool
may_read_txtable(Node *node, void *unused)
{
	RangeTblEntry *rte = (RangeTblEntry *) node;

	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
		return rte->rtekind == RTE_RELATION &&
			   (tx_relid_is_txtable(rte->relid) || (rte->inh && has_subclass(rte->relid)));
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, may_read_txtable, NULL, QTW_EXAMINE_RTES_BEFORE);
	return expression_tree_walker(node, may_read_txtable, NULL);
}

static bool
reads_txtable(PlannedStmt *plan)
{
	ListCell *cell;

	foreach(cell, plan->relationOids)
		if (tx_relid_is_txtable(lfirst_oid(cell)))
			return true;
	return false;
}

static Cost
cost_of(const Search *search, const PlannedStmt *plan)
{
	Plan *top = plan->planTree;
	double share = (search->options & CURSOR_OPT_FAST_PLAN) ? cursor_tuple_fraction : 1;

	return top->startup_cost + share * (top->total_cost - top->startup_cost);
}

static bool
is_worth_a_trial(const Search *search, const PlannedStmt *best, double ratio)
{
	return cost_of(search, best) > ratio * PLANNING_COST * list_length(search->as_written->rtable);
}

static bool
has_check(List *checks, TxPermissions *wanted)
{
	ListCell *cell;

	foreach(cell, checks)
	{
		TxPermissions *check = lfirst(cell);

		if (check->relid == wanted->relid && check->checkAsUser == wanted->checkAsUser &&
			check->requiredPerms == wanted->requiredPerms &&
			bms_equal(check->selectedCols, wanted->selectedCols))
			return true;
	}
	return wanted->requiredPerms == 0;
}

/* Privileges are not checked for a subquery that the planner finds to be dead code. */
static bool
checks_no_more_than(PlannedStmt *plan, PlannedStmt *other)
{
	ListCell *cell;

	foreach(cell, tx_plan_permissions(plan))
		if (!has_check(tx_plan_permissions(other), lfirst(cell)))
			return false;
	return true;
}

/* NULL if nothing is rewritten, or if the plan will not do. */
static PlannedStmt *
plan_form(const Search *search, const Bitmapset *skipped, Bitmapset **changed)
{
	Query *query = copyObject(search->query);
	PlannedStmt *plan;

	if ((*changed = tx_rewrite_subqueries(query, skipped)) == NULL)
		return NULL;
	plan = search->planner(query, search->text, search->options, search->params);
	return checks_no_more_than(plan, search->as_written) &&
				   checks_no_more_than(search->as_written, plan) ?
			   plan :
			   NULL;
}

/* Starts with everything rewritten, and takes back each change that does not pay. */
static PlannedStmt *
best_rewritten(const Search *search)
{
	Bitmapset *skipped = NULL;
	Bitmapset *places;
	PlannedStmt *best = plan_form(search, NULL, &places);
	Bitmapset *changed = places;
	int place = -1;

	for (int trial = 0; trial < MAX_LATER_TRIALS && bms_num_members(changed) > 1; trial++)
	{
		Bitmapset *fewer;
		PlannedStmt *plan;

		/* The outermost have the highest numbers, and matter most. */
		place = bms_prev_member(places, place);
		if (place < 0 || !is_worth_a_trial(search, search->as_written, LATER_TRIAL_RATIO) ||
			(best != NULL && !is_worth_a_trial(search, best, LATER_TRIAL_RATIO)))
			break;
		plan = plan_form(search, bms_add_member(bms_copy(skipped), place), &fewer);
		if (plan != NULL && (best == NULL || cost_of(search, plan) < cost_of(search, best)))
		{
			best = plan;
			changed = fewer;
			skipped = bms_add_member(skipped, place);
		}
	}
	return best;
}

PlannedStmt *
tx_plan_best_form(planner_hook_type planner, Query *query, const char *text, int options,
				  ParamListInfo params)
{
	Search search = {planner, NULL, text, options, params};
	PlannedStmt *rewritten;

	if (!tx_enable_decorrelation || !has_subqueries(query) ||
		!may_read_txtable((Node *) query, NULL))
		return planner(query, text, options, params);

	search.query = copyObject(query);
	search.as_written = planner(query, text, options, params);
	if (!is_worth_a_trial(&search, search.as_written, FIRST_TRIAL_RATIO) ||
		!reads_txtable(search.as_written) || (rewritten = best_rewritten(&search)) == NULL)
		return search.as_written;
	return cost_of(&search, rewritten) < JOIN_PREFERENCE * cost_of(&search, search.as_written) ?
			   rewritten :
			   search.as_written;
}

void
tx_decorrelation_init(void)
{
	DefineCustomBoolVariable("txtable.enable_decorrelation",
							 "Lets the planner avoid running a subquery anew for each row.", NULL,
							 &tx_enable_decorrelation, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL,
							 NULL);
	RegisterCustomScanMethods(&tx_rescan_methods);
}
