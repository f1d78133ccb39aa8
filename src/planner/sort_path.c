/*
 * sort_path.c
 *	  Costs and plans the vector sort.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "exec/sort/node.h"
#include "exec/top/node.h"
#include "exec/window/node.h"
#include "planner/bucket_path.h"
#include "planner/frames.h"
#include "planner/scan_cost.h"
#include "planner/sort_path.h"

#define START_COST TX_NANOSECONDS(100000)
#define WORD_COST                                                                                  \
	TX_NANOSECONDS(4) /* dealing out one value of a row, loading it and gathering it */
#define COPY_COST TX_NANOSECONDS(20)
#define KEY_COST TX_NANOSECONDS(20)
#define COMPARISON_COST (2 * cpu_operator_cost) /* as the server's sorts are charged */

/* A part of this size stays in the processor's cache. */
#define PART_BYTES (512 * 1024)

/* Even a small input has a few parts, in case the estimate is far too low. */
#define MIN_PARTS 16
#define MAX_PARTS 1024
#define MIN_BUFFER_BYTES (8 * 1024)

bool tx_enable_vector_sort = true;

int
tx_add_sort_keys(PlannerInfo *root, TxSortKeys *keys, List *clauses)
{
	ListCell *cell;

	foreach(cell, clauses)
	{
		List *longer = lappend(list_copy(keys->clauses), lfirst(cell));
		List *pathkeys = make_pathkeys_for_sortclauses(root, longer, root->processed_tlist);

		if (list_length(pathkeys) == list_length(longer))
			*keys = (TxSortKeys){longer, pathkeys};
	}
	return list_length(keys->clauses);
}

/* Columns are matched by their expressions, so equal ones must have equal values. */
bool
tx_sort_may_serve(PlannerInfo *root, RelOptInfo *input, const PathTarget *target)
{
	return tx_enable_vector_sort && enable_sort && !root->parse->hasTargetSRFs &&
		   root->parse->setOperations == NULL &&
		   input->cheapest_total_path->rows >= TX_MIN_SORTED_ROWS &&
		   tx_rel_reads_txtable(root, input) &&
		   !contain_volatile_functions((Node *) target->exprs) &&
		   !contain_subplans((Node *) target->exprs);
}

static int
column_of_clause(const PathTarget *target, const SortGroupClause *clause)
{
	for (int i = 0; i < list_length(target->exprs); i++)
		if (get_pathtarget_sortgroupref(target, i) == clause->tleSortGroupRef)
			return i;
	return -1;
}

static Plan *
plan_sort(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
		  List *children)
{
	CustomScan *plan = tx_plan_above(path, tlist, children);
	List *numbers = lthird(path->custom_private);

	plan->custom_scan_tlist = copyObject(((Plan *) linitial(children))->targetlist);
	tx_sort_describe(plan, copyObject(linitial(path->custom_private)),
					 list_copy(lsecond(path->custom_private)), linitial_int(numbers),
					 lsecond_int(numbers), lthird_int(numbers));
	return &plan->scan.plan;
}

static const CustomPathMethods sort_methods = {TX_SORT_NAME, plan_sort};

static int
choose_parts(double bytes, bool shared)
{
	double wanted = Max(bytes / Min(PART_BYTES, work_mem * 1024.0 / 4), MIN_PARTS * (shared + 1));

	return (int) Min(Min(wanted, MAX_PARTS), Max(work_mem * 1024.0 / MIN_BUFFER_BYTES, MIN_PARTS));
}

/* Later keys matter less, since they are only read where those before them tie. */
static Cost
ordering_cost(const PathTarget *target, List *clauses, int ngrouped, double group_rows)
{
	Cost cost = 0;

	for (int i = 0; i < list_length(clauses); i++)
	{
		SortGroupClause *clause = list_nth(clauses, i);
		Node *key = list_nth(target->exprs, column_of_clause(target, clause));
		bool compared = i >= ngrouped && tx_order_method(exprType(key), clause->sortop,
														 exprCollation(key)) == TX_ORDER_FUNCTION;

		cost += (compared ? COMPARISON_COST * log2(group_rows + 1) : KEY_COST) /
				(1 << Min(Max(i - ngrouped, 0), 8));
	}
	return cost;
}

CustomPath *
tx_sort_path(PlannerInfo *root, RelOptInfo *rel, Path *input, const TxSortKeys *keys, int ngrouped,
			 bool shared, bool *fits)
{
	PathTarget *target = input->pathtarget;
	double rows = input->rows * (shared ? tx_parallel_divisor(input->parallel_workers) : 1);
	double row_bytes = (double) tx_sort_row_bytes(list_length(target->exprs));
	bool has_copies = false;
	Cost per_row = 0;
	List *columns = NIL;
	List *grouped = NIL;
	double ngroups = 1;
	int nparts = 1;
	CustomPath *custom;
	ListCell *cell;

	foreach(cell, keys->clauses)
	{
		columns = lappend_int(columns, column_of_clause(target, lfirst(cell)));
		if (llast_int(columns) < 0)
			return NULL;
		if (!((SortGroupClause *) lfirst(cell))->hashable)
			ngrouped = Min(ngrouped, foreach_current_index(cell));
		if (foreach_current_index(cell) < ngrouped)
			grouped = lappend(grouped, list_nth(target->exprs, llast_int(columns)));
	}
	if (target->exprs == NIL || list_length(columns) > TX_MAX_SORT_KEYS ||
		(shared && ngrouped == 0))
		return NULL;
	foreach(cell, target->exprs)
	{
		Oid type = exprType(lfirst(cell));
		bool is_word = get_typbyval(type) || type == NUMERICOID;

		per_row += is_word ? WORD_COST : COPY_COST;
		has_copies |= !is_word;
	}
	row_bytes += has_copies ? target->width : 0;
	if (ngrouped > 0)
	{
		ngroups = estimate_num_groups(root, grouped, rows, NULL, NULL);
		nparts = choose_parts(rows * row_bytes, shared);
	}

	custom = tx_path_above(rel, input, target, &sort_methods);
	custom->custom_private =
		list_make3(keys->clauses, columns, list_make3_int(ngrouped, nparts, false));
	custom->path.parallel_aware = shared;
	custom->path.rows = input->rows;
	custom->path.pathkeys = ngrouped == 0 ? keys->pathkeys : NIL;
	custom->path.total_cost += START_COST + input->rows * per_row;
	*fits = rows * row_bytes / Min(ngroups, nparts) <= work_mem * 1024.0;
	if (*fits)
		custom->path.total_cost +=
			input->rows * ordering_cost(target, keys->clauses, ngrouped, rows / ngroups);
	else
	{
		Path part = {T_Path, .parent = rel, .pathtarget = target,
					 .rows = rows / Min(ngroups, nparts)};
		Cost sort = create_sort_path(root, rel, &part, keys->pathkeys, -1)->path.total_cost;

		custom->path.total_cost += input->rows * (sort / part.rows + 2 * tx_row_cost(target));
	}
	custom->path.startup_cost = custom->path.total_cost;
	return custom;
}

Path *
tx_path_of_rows(const CustomPath *custom)
{
	Path *path = tx_copy_operator_path(&custom->path);

	path->total_cost += path->rows * tx_row_cost(path->pathtarget);
	return path;
}

Path *
tx_gathered_path(PlannerInfo *root, Path *partial)
{
	double rows = clamp_row_est(partial->rows * tx_parallel_divisor(partial->parallel_workers));

	if (partial->pathkeys != NIL)
		return (Path *) create_gather_merge_path(
			root, partial->parent, partial, partial->pathtarget, partial->pathkeys, NULL, &rows);
	return (Path *) create_gather_path(root, partial->parent, partial, partial->pathtarget, NULL,
									   &rows);
}

void
tx_offer_sorted_path(PlannerInfo *root, CustomPath *path, bool partial)
{
	(partial ? tx_add_partial_operator_path : tx_add_operator_path)(root, path);
	if (partial)
		add_path(path->path.parent, tx_gathered_path(root, tx_path_of_rows(path)));
}

/* NULL if there is none. */
static Path *
labeled_input(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output, bool partial)
{
	if (partial && !output->consider_parallel)
		return NULL;
	return tx_input_path(root, input, input->cheapest_total_path->pathtarget, partial);
}

/* Under a LIMIT the server's bounded sort, or a top-N, does better. */
void
tx_add_sort_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *ordered)
{
	PathTarget *final = root->upper_targets[UPPERREL_ORDERED];
	TxSortKeys keys = {0};

	if (root->sort_pathkeys == NIL || root->parse->rowMarks != NIL ||
		(root->parse->limitCount != NULL &&
		 root->limit_tuples < input->cheapest_total_path->rows / 8) ||
		!tx_sort_may_serve(root, input, input->cheapest_total_path->pathtarget))
		return;
	tx_add_sort_keys(root, &keys, root->parse->sortClause);
	for (int partial = 0; partial <= 1; partial++)
	{
		Path *path = labeled_input(root, input, ordered, partial);
		CustomPath *sort;
		bool fits;

		if (path == NULL ||
			(sort = tx_sort_path(root, ordered, path, &keys, 0, false, &fits)) == NULL || !fits ||
			(partial && !sort->path.parallel_safe))
			continue;
		path = partial ? tx_gathered_path(root, tx_path_of_rows(sort)) : tx_path_of_rows(sort);
		if (path->pathtarget != final)
			path = (Path *) create_projection_path(root, ordered, path, final);
		add_path(ordered, path);
	}
}

/* The parser has made sure that one of the two lists of clauses begins with the other's. */
void
tx_add_distinct_on_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *distinct)
{
	Query *query = root->parse;
	TxSortKeys keys = {0};
	double ngroups;
	int ndistinct;

	if (!query->hasDistinctOn || !grouping_is_sortable(query->distinctClause) ||
		!tx_sort_may_serve(root, input, input->cheapest_total_path->pathtarget) ||
		(ndistinct = tx_add_sort_keys(root, &keys, query->distinctClause)) == 0)
		return;
	ngroups = ((Path *) linitial(distinct->pathlist))->rows;
	tx_add_sort_keys(root, &keys, query->sortClause);
	for (int partial = 0; partial <= 1; partial++)
	{
		Path *path = labeled_input(root, input, distinct, partial);
		CustomPath *sort;
		List *numbers;
		bool fits;

		if (path == NULL ||
			(sort = tx_sort_path(root, distinct, path, &keys, ndistinct, partial, &fits)) == NULL ||
			(partial && !sort->path.parallel_safe) ||
			linitial_int(numbers = lthird(sort->custom_private)) < ndistinct)
			continue;
		lfirst_int(list_nth_cell(numbers, 2)) = true;
		sort->path.rows =
			clamp_row_est(ngroups / (partial ? tx_parallel_divisor(path->parallel_workers) : 1));
		tx_offer_sorted_path(root, sort, partial);
	}
}

void
tx_sort_path_init(void)
{
	DefineCustomBoolVariable("txtable.enable_vector_sort",
							 "Lets the planner order rows of txtable tables by column vectors.",
							 NULL, &tx_enable_vector_sort, true, PGC_USERSET, GUC_EXPLAIN, NULL,
							 NULL, NULL);
	RegisterCustomScanMethods(&tx_sort_methods);
	RegisterCustomScanMethods(&tx_top_methods);
	RegisterCustomScanMethods(&tx_window_methods);
}
