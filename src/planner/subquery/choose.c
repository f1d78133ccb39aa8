/*
 * choose.c
 *	  Searches among the forms of a statement, for no longer than the best so far would run.
 */
#include "postgres.h"

#include <math.h>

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

/* To plan a statement: for each entry of its range table, and each pair that might be joined. */
#define ENTRY_PLANNING_COST TX_NANOSECONDS(50000)
#define PAIR_PLANNING_COST TX_NANOSECONDS(10000)

/* Another form is tried only if running the best one costs this many times as much as planning. */
#define FIRST_TRIAL_RATIO 4
#define LATER_TRIAL_RATIO 20
#define MAX_LATER_TRIALS 8

/* A join's time grows more slowly than a subquery's if there are more rows than expected. */
#define JOIN_WEIGHT 0.8

/* An inlined CTE repeats work, and estimates make too light of what workers do. */
#define INLINING_WEIGHT 1.2

typedef struct Form
{
	PlannedStmt *plan; /* or NULL */
	TxChanges changes;
	Cost cost;
	Cost planning_cost;
} Form;

typedef struct Search
{
	planner_hook_type planner;
	Query *query; /* as it was written, and never planned */
	const char *text;
	int options;
	ParamListInfo params;
	Form as_written;
} Search;

bool tx_enable_decorrelation = true;
uint64 tx_pairs_planned = 0;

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

static Form
plan_form(const Search *search, Query *query, TxChanges changes)
{
	uint64 pairs = tx_pairs_planned;
	PlannedStmt *plan = search->planner(query, search->text, search->options, search->params);
	Plan *top = plan->planTree;
	double share = (search->options & CURSOR_OPT_FAST_PLAN) ? cursor_tuple_fraction : 1;
	Cost cost = top->startup_cost + share * (top->total_cost - top->startup_cost);

	if (bms_num_members(changes.places) > changes.nctes)
		cost *= JOIN_WEIGHT;
	if (changes.nctes > 0)
		cost *= INLINING_WEIGHT;
	return (Form){plan, changes, cost,
				  list_length(plan->rtable) * ENTRY_PLANNING_COST +
					  (tx_pairs_planned - pairs) * PAIR_PLANNING_COST};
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

/* It has no plan if nothing is rewritten, or if the plan will not do. */
static Form
rewritten_form(const Search *search, const Bitmapset *skipped)
{
	Query *query = copyObject(search->query);
	Form form = {.changes = tx_rewrite_subqueries(query, skipped)};

	if (form.changes.places != NULL)
		form = plan_form(search, query, form.changes);
	if (form.plan == NULL || !checks_no_more_than(form.plan, search->as_written.plan) ||
		!checks_no_more_than(search->as_written.plan, form.plan))
	{
		form.plan = NULL;
		form.cost = INFINITY;
	}
	return form;
}

/* Starts with everything rewritten, and takes back each change that does not pay. */
static Form
best_rewritten(const Search *search)
{
	Form best = rewritten_form(search, NULL);
	Bitmapset *places = best.changes.places;
	Bitmapset *skipped = NULL;
	int place = -1;

	for (int trial = 0; trial < MAX_LATER_TRIALS && bms_num_members(best.changes.places) > 1;
		 trial++)
	{
		Form form;

		/* The outermost have the highest numbers, and matter most. */
		if ((place = bms_prev_member(places, place)) < 0 ||
			Min(best.cost, search->as_written.cost) < LATER_TRIAL_RATIO * best.planning_cost)
			break;
		form = rewritten_form(search, bms_add_member(bms_copy(skipped), place));
		if (form.cost < best.cost)
		{
			best = form;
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
	Form rewritten;

	if (!tx_enable_decorrelation || !has_subqueries(query) ||
		!may_read_txtable((Node *) query, NULL))
		return planner(query, text, options, params);

	search.query = copyObject(query);
	search.as_written = plan_form(&search, query, (TxChanges){0});
	if (search.as_written.cost < FIRST_TRIAL_RATIO * search.as_written.planning_cost ||
		!reads_txtable(search.as_written.plan))
		return search.as_written.plan;
	rewritten = best_rewritten(&search);
	return rewritten.cost < search.as_written.cost ? rewritten.plan : search.as_written.plan;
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
