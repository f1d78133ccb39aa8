/*
 * window_path.c
 *	  Rebuilds the server's chain of WindowAggs over vector sorts.
 *
 * Windows that can share a sort make a *stage*.  If the window operator knows all of a stage's
 * functions and frames, it goes on top; see exec/window/node.h.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"

#include "compat.h"
#include "exec/window/functions.h"
#include "exec/window/node.h"
#include "expr/operand.h"
#include "planner/bucket_path.h"
#include "planner/frames.h"
#include "planner/sort_path.h"
#include "planner/window_path.h"

#define BOUNDS_COST TX_NANOSECONDS(4)
#define FUNCTION_COST TX_NANOSECONDS(5)

typedef struct Window
{
	WindowAggPath servers; /* a copy */
	Cost row_cost;		   /* what it adds */
	List *functions;
	TxSortKeys keys;
	int npartition_keys;
	bool is_known;
} Window;

typedef struct Windowing
{
	PlannerInfo *root;
	RelOptInfo *output;
	List *windows;		 /* from the lowest */
	PathTarget *columns; /* of the input */
} Windowing;

/* NIL if the path is not of the expected shape, or the windows' keys cannot be trusted. */
static List *
list_windows(PlannerInfo *root, Path *path)
{
	RelOptInfo *output = path->parent;
	List *calls = pull_var_clause((Node *) root->upper_targets[UPPERREL_WINDOW]->exprs,
								  PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_WINDOWFUNCS |
									  PVC_INCLUDE_PLACEHOLDERS);
	List *windows = NIL;
	ListCell *cell;

	if (contain_volatile_functions((Node *) calls) || contain_subplans((Node *) calls))
		return NIL;
	while (path->parent == output)
	{
		const WindowClause *clause;
		Window *window;
		int nkeys;

		if (IsA(path, SortPath) || IsA(path, IncrementalSortPath))
		{
			path = ((SortPath *) path)->subpath;
			continue;
		}
		if (!IsA(path, WindowAggPath))
			return NIL;
		window = palloc(sizeof(Window));
		*window = (Window){*(WindowAggPath *) path};
		window->row_cost =
			(path->total_cost - window->servers.subpath->total_cost) / Max(path->rows, 1);
		clause = window->servers.winclause;
		foreach(cell, calls)
			if (IsA(lfirst(cell), WindowFunc) &&
				((WindowFunc *) lfirst(cell))->winref == clause->winref)
				window->functions = list_append_unique(window->functions, lfirst(cell));
		window->npartition_keys = tx_add_sort_keys(root, &window->keys, clause->partitionClause);
		nkeys = tx_add_sort_keys(root, &window->keys, clause->orderClause);

		/* A key that WHERE seems to make redundant is still NULL in some grouping sets. */
		if (root->parse->groupingSets != NIL &&
			nkeys < list_length(clause->partitionClause) + list_length(clause->orderClause))
			return NIL;
		windows = lcons(window, windows);
		path = window->servers.subpath;
	}
	return windows;
}

/* Whether the server's path would compute its windows for every row of their input. */
static bool
computes_all_rows(const Windowing *windowing, const Path *servers)
{
	PlannerInfo *root = windowing->root;
	ListCell *cell;

	foreach(cell, windowing->windows)
		if (tx_window_run_condition(&((Window *) lfirst(cell))->servers) != NIL)
			return false;
	return root->tuple_fraction <= 0 ||
		   !pathkeys_contained_in(root->sort_pathkeys, servers->pathkeys);
}

static bool
needs_no_computing(Expr *expr, const PathTarget *columns)
{
	return expr == NULL || list_member(columns->exprs, tx_strip_relabel(expr));
}

/*
 * Makes arguments and filters columns of the input, if the window operator knows all the functions.
 * An expression is then computed for every row, so the server must be sure to do that too.
 */
static bool
add_arguments(const Window *window, bool all_rows, PathTarget *columns)
{
	const WindowClause *clause = window->servers.winclause;
	bool covers_own_row = !(clause->frameOptions & (FRAMEOPTION_START_OFFSET_FOLLOWING |
													FRAMEOPTION_END_OFFSET_PRECEDING));
	List *needed = NIL;
	ListCell *cell;

	if (!tx_window_frame_is_known(clause->frameOptions, clause->startOffset, clause->endOffset))
		return false;
	foreach(cell, window->functions)
	{
		WindowFunc *call = lfirst(cell);
		bool for_every_row = all_rows && call->winagg && covers_own_row;
		Expr *argument;

		if (!tx_window_function_is_known(call, &argument) ||
			!(for_every_row || needs_no_computing(call->aggfilter, columns)) ||
			!((for_every_row && call->aggfilter == NULL) || needs_no_computing(argument, columns)))
			return false;
		if (call->aggfilter != NULL)
			needed = lappend(needed, call->aggfilter);
		if (argument != NULL)
			needed = lappend(needed, argument);
	}
	add_new_columns_to_pathtarget(columns, needed);
	return true;
}

/* Windows with the same keys must see ties in the same order, and so must share a sort. */
static bool
can_share(const Window *first, const Window *next)
{
	return pathkeys_contained_in(next->keys.pathkeys, first->keys.pathkeys) &&
		   (next->npartition_keys == first->npartition_keys ||
			list_length(next->keys.pathkeys) == list_length(first->keys.pathkeys) ||
			next->keys.pathkeys == NIL);
}

/* The server's node, over another input. */
static Path *
servers_window(const Windowing *windowing, const Window *window, Path *input)
{
	WindowAggPath *copy =
		memcpy(palloc(sizeof(WindowAggPath)), &window->servers, sizeof(WindowAggPath));
	Path *path = &copy->path;

	copy->subpath = input;
	path->pathtarget = copy_pathtarget(input->pathtarget);
	add_new_columns_to_pathtarget(path->pathtarget, window->functions);
	path->pathtarget->width += list_length(window->functions) * sizeof(Datum);
	path->parallel_safe = windowing->output->consider_parallel && input->parallel_safe;
	path->parallel_workers = input->parallel_workers;
	path->pathkeys = input->pathkeys;
	path->rows = input->rows;
	path->startup_cost = input->startup_cost;
	path->total_cost = input->total_cost + input->rows * window->row_cost;
	return path;
}

static Plan *
plan_window(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
			List *children)
{
	CustomScan *plan = tx_plan_above(path, tlist, children);
	WindowAgg *top = linitial_node(WindowAgg, children);

	/* Once a run condition fails it stays false for the partition, so it is just a filter. */
	if (top->topWindow)
		plan->scan.plan.qual = copyObject(list_concat_copy(top->runConditionOrig, top->plan.qual));
	plan->custom_scan_tlist = copyObject(top->plan.targetlist);
	tx_window_describe(plan, path->custom_private);
	return &plan->scan.plan;
}

static const CustomPathMethods window_methods = {TX_WINDOW_NAME, plan_window};

/* An operator's path comes back at the cost of frames.  NULL if there can be none. */
static Path *
stage_path(const Windowing *windowing, List *stage, Path *input, bool partial)
{
	const Window *first = linitial(stage);
	int ngrouped = first->npartition_keys;
	bool is_known = true;
	Cost per_row = 0;
	List *counts = NIL;
	CustomPath *custom;
	CustomPath *sort;
	bool fits;
	Path *path;
	ListCell *cell;

	foreach(cell, stage)
	{
		const Window *window = lfirst(cell);

		ngrouped = Min(ngrouped, window->npartition_keys);
		is_known &= window->is_known;
		per_row += BOUNDS_COST + list_length(window->functions) * FUNCTION_COST;
		counts = lcons(list_make2_int(window->npartition_keys, list_length(window->keys.clauses)),
					   counts);
	}
	sort = tx_sort_path(windowing->root, windowing->output, input, &first->keys, ngrouped, partial,
						&fits);
	if (sort == NULL)
		return NULL;
	path = tx_path_of_rows(sort);
	foreach(cell, stage)
		path = servers_window(windowing, lfirst(cell), path);
	if (!is_known)
		return path;

	custom = tx_path_above(windowing->output, path, path->pathtarget, &window_methods);
	custom->custom_private = counts;
	custom->path.pathkeys = path->pathkeys;
	custom->path.rows = path->rows;
	if (fits)
		custom->path.total_cost = sort->path.total_cost + path->rows * per_row;
	return &custom->path;
}

static Path *
chain_path(const Windowing *windowing, Path *path, bool partial)
{
	List *stage = NIL;
	ListCell *cell;

	foreach(cell, windowing->windows)
	{
		ListCell *next = lnext(windowing->windows, cell);

		stage = lappend(stage, lfirst(cell));
		if (path == NULL || (next != NULL && can_share(linitial(stage), lfirst(next))))
			continue;
		path = stage_path(windowing, stage, path, partial);
		stage = NIL;
	}
	return path;
}

static Path *
projected(PlannerInfo *root, Path *path, PathTarget *target)
{
	Path *projection = (Path *) create_projection_path(root, path->parent, path, target);

	projection->parallel_safe = path->parallel_safe;
	return projection;
}

static void
offer_path(PlannerInfo *root, Path *path, bool partial)
{
	PathTarget *target = root->upper_targets[UPPERREL_WINDOW];

	if (tx_is_operator_path(path))
	{
		path->pathtarget = target;
		tx_offer_sorted_path(root, (CustomPath *) path, partial);
	}
	else if (partial)
	{
		add_partial_path(path->parent, projected(root, path, target));
		add_path(path->parent, tx_gathered_path(root, projected(root, path, target)));
	}
	else
		add_path(path->parent, projected(root, path, target));
}

static Node *
as_plain_call(Node *node, void *context)
{
	WindowFunc *call = (WindowFunc *) node;

	if (node == NULL || !IsA(node, WindowFunc))
		return expression_tree_mutator(node, as_plain_call, context);
	return (Node *) makeFuncExpr(call->winfnoid, call->wintype, call->args, call->wincollid,
								 call->inputcollid, COERCE_EXPLICIT_CALL);
}

/*
 * The server keeps window functions from workers, since each that ran the whole plan might order
 * ties differently.  In a partial plan one process computes each partition, so only the rest
 * counts.
 */
static bool
may_be_partial(const Windowing *windowing)
{
	List *exprs = list_make1(windowing->root->upper_targets[UPPERREL_WINDOW]->exprs);
	ListCell *cell;
	ListCell *call;

	foreach(cell, windowing->windows)
	{
		const Window *window = lfirst(cell);
		const WindowClause *clause = window->servers.winclause;

		exprs = list_concat(exprs, list_make3(clause->startOffset, clause->endOffset,
											  tx_window_run_condition(&window->servers)));
		foreach(call, window->functions)
			exprs = lappend(exprs, lfirst_node(WindowFunc, call)->aggfilter);
	}
	return is_parallel_safe(windowing->root, as_plain_call((Node *) exprs, NULL));
}

/*
 * With no partitions, a run condition such as row_number() <= 10 ends the server's node.  If its
 * input comes in order it then reads next to nothing, which its cost does not show.
 */
static bool
may_stop_early(const Windowing *windowing, const RelOptInfo *input)
{
	const Window *window = linitial(windowing->windows);

	return list_length(windowing->windows) == 1 && window->npartition_keys == 0 &&
		   tx_window_run_condition(&window->servers) != NIL &&
		   get_cheapest_path_for_pathkeys(input->pathlist, window->keys.pathkeys, NULL, TOTAL_COST,
										  false) != NULL;
}

void
tx_add_window_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output)
{
	Windowing windowing = {root, output};
	bool all_rows;
	Path *path;
	ListCell *cell;

	if (root->parse->setOperations != NULL ||
		!tx_sort_may_serve(root, input, root->upper_targets[UPPERREL_GROUP_AGG]) ||
		(windowing.windows = list_windows(root, linitial(output->pathlist))) == NIL ||
		may_stop_early(&windowing, input))
		return;
	windowing.columns = copy_pathtarget(root->upper_targets[UPPERREL_GROUP_AGG]);
	all_rows = computes_all_rows(&windowing, linitial(output->pathlist));
	foreach(cell, windowing.windows)
		((Window *) lfirst(cell))->is_known =
			add_arguments(lfirst(cell), all_rows, windowing.columns);
	set_pathtarget_cost_width(root, windowing.columns);

	/* This comes first, so that it is not marked as safe for workers. */
	path = chain_path(&windowing, tx_input_path(root, input, windowing.columns, false), false);
	if (path != NULL)
		offer_path(root, path, false);
	if (!input->consider_parallel || !may_be_partial(&windowing))
		return;
	output->consider_parallel = true;
	path = chain_path(&windowing, tx_input_path(root, input, windowing.columns, true), true);
	if (path != NULL && path->parallel_safe)
		offer_path(root, path, true);
}

void
tx_make_window_calls_printable(CustomScan *plan)
{
	if (contain_window_function((Node *) plan->custom_scan_tlist))
		plan->custom_scan_tlist = (List *) as_plain_call((Node *) plan->custom_scan_tlist, NULL);
}
