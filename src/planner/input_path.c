/*
 * input_path.c
 *	  Chooses the path by which an operator reads a relation; see frames.h.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/appendinfo.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "port/pg_bitutils.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "planner/frames.h"
#include "planner/rel_notes.h"
#include "planner/scan_path.h"

#define COLLECT_ROW_COST TX_NANOSECONDS(5)
#define COLLECT_WORD_COST TX_NANOSECONDS(3)
#define COLLECT_COPY_COST TX_NANOSECONDS(15)

/* What the server charges an Append for each row. */
#define APPEND_ROW_COST (cpu_tuple_cost / 2)

static Path *input_path(PlannerInfo *root, RelOptInfo *rel, PathTarget *target, TxInputKind kind);

static Cost
collection_cost(const Path *path)
{
	Cost cost = COLLECT_ROW_COST;
	ListCell *cell;

	foreach(cell, path->pathtarget->exprs)
		cost += get_typbyval(exprType(lfirst(cell))) ? COLLECT_WORD_COST : COLLECT_COPY_COST;
	return path->rows * cost;
}

/* Roughly what the engine refuses; here expressions may still have aggregates and placeholders. */
static bool
needs_rows(List *exprs)
{
	return contain_subplans((Node *) exprs) || contain_volatile_functions((Node *) exprs);
}

/* The server underrates some steps, such as casts to text, but is no quicker at them. */
static Cost
target_cost(PlannerInfo *root, const PathTarget *target)
{
	return Min(tx_expr_cost(root, (Node *) target->exprs), target->cost.per_tuple);
}

static Cost reading_cost(PlannerInfo *root, Path *path);

/* Whether the path can yield frames, and if so how much less they cost than its rows. */
static bool
yields_frames(PlannerInfo *root, Path *path, Cost *saving)
{
	PathTarget *target = path->pathtarget;
	List *quals = NIL;
	Path *child;

	if (tx_is_operator_path(path))
	{
		*saving =
			path->rows * (tx_row_cost(target) + target->cost.per_tuple - target_cost(root, target));
		return !needs_rows(target->exprs);
	}
	if (IsA(path, AppendPath) && ((AppendPath *) path)->subpaths != NIL)
	{
		ListCell *cell;
		Cost before = 0;
		Cost after = 0;

		foreach(cell, ((AppendPath *) path)->subpaths)
		{
			before += ((Path *) lfirst(cell))->total_cost;
			after += reading_cost(root, lfirst(cell));
		}
		*saving = before > 0 ? path->total_cost * (1 - after / before) : 0;
		return true;
	}

	/* These become projections on frames (project.h). */
	if (IsA(path, ProjectionPath))
		child = ((ProjectionPath *) path)->subpath;
	else if (IsA(path, SubqueryScanPath))
	{
		child = ((SubqueryScanPath *) path)->subpath;
		quals = path->parent->baserestrictinfo;
	}
	else
		return false;
	if (needs_rows(target->exprs) || needs_rows(extract_actual_clauses(quals, false)) ||
		!yields_frames(IsA(path, SubqueryScanPath) ? path->parent->subroot : root, child, saving))
		return false;
	*saving += path->total_cost - child->total_cost -
			   child->rows * tx_expr_cost(root, (Node *) quals) -
			   path->rows * target_cost(root, target);
	return true;
}

static Cost
reading_cost(PlannerInfo *root, Path *path)
{
	Cost saving;

	check_stack_depth();
	if (!yields_frames(root, path, &saving))
		return path->total_cost + collection_cost(path);
	return Max(path->total_cost - saving, path->startup_cost);
}

static bool
is_missing(Node *node, List *available)
{
	if (node == NULL || list_member(available, node))
		return false;
	return IsA(node, Var) || IsA(node, PlaceHolderVar) || IsA(node, Aggref) ||
		   IsA(node, GroupingFunc) || IsA(node, WindowFunc) ||
		   expression_tree_walker(node, is_missing, available);
}

static bool
is_of_kind(const Path *path, TxInputKind kind)
{
	return path != NULL && path->param_info == NULL &&
		   (kind == TX_INPUT_WHOLE || path->parallel_safe);
}

static Path *
cheaper(Path *a, Path *b)
{
	return a == NULL || (b != NULL && compare_path_costs(b, a, TOTAL_COST) < 0) ? b : a;
}

/* One of the relation's paths as an input, or NULL.  A projection that is no node bears the cost.
 */
static Path *
adapt(PlannerInfo *root, Path *path, PathTarget *target, TxInputKind kind)
{
	if (!is_of_kind(path, kind))
		return NULL;
	if (IsA(path, ProjectionPath))
		path = ((ProjectionPath *) path)->subpath;
	if (tx_is_operator_path(path) && path->pathtarget == target)
		path = tx_copy_operator_path(path);
	else if (path->pathtarget == target ||
			 !is_missing((Node *) target->exprs, path->pathtarget->exprs))
		path = (Path *) create_projection_path(root, path->parent, path, target);
	else
		return NULL;
	path->total_cost = reading_cost(root, path);
	path->pathkeys = NIL;
	return is_of_kind(path, kind) ? path : NULL;
}

static Path *
listed_path(PlannerInfo *root, RelOptInfo *rel, PathTarget *target, TxInputKind kind)
{
	Path *best = NULL;
	ListCell *cell;

	/* The lists are sorted by cost, and a later path can win only by yielding frames. */
	foreach(cell, kind == TX_INPUT_PARTIAL ? rel->partial_pathlist : rel->pathlist)
	{
		Path *path = lfirst(cell);
		Cost saving;

		if (best == NULL || (is_of_kind(path, kind) && yields_frames(root, path, &saving)))
			best = cheaper(best, adapt(root, path, target, kind));
	}
	return best;
}

static Path *
scan_path(PlannerInfo *root, RelOptInfo *rel, PathTarget *target, TxInputKind kind)
{
	int workers = kind == TX_INPUT_PARTIAL ? tx_scan_workers(root, rel) : 0;
	Path *path;

	if ((kind == TX_INPUT_PARTIAL && workers == 0) ||
		(path = tx_scanner_path(root, rel, target, false, workers)) == NULL)
		return NULL;
	path->parallel_safe &= is_parallel_safe(root, (Node *) target->exprs);
	if (needs_rows(target->exprs))
		path->total_cost +=
			path->rows * (tx_row_cost(target) + target->cost.per_tuple) + collection_cost(path);
	else
		path->total_cost += path->rows * tx_expr_cost(root, (Node *) target->exprs);
	return is_of_kind(path, kind) ? path : NULL;
}

typedef struct Members
{
	List *whole;
	List *partial;
	int workers;
} Members;

/* Adds a path for each leaf below the relation; false if one has none. */
static bool
add_members(PlannerInfo *root, RelOptInfo *rel, PathTarget *target, TxInputKind kind,
			Members *members)
{
	Path *path;
	ListCell *cell;

	check_stack_depth();
	if (planner_rt_fetch(rel->relid, root)->inh)
	{
		foreach(cell, tx_child_rels(root, rel))
		{
			RelOptInfo *child = lfirst(cell);
			PathTarget *translated = copy_pathtarget(target);

			translated->exprs = (List *) adjust_appendrel_attrs(
				root, (Node *) target->exprs, 1, &root->append_rel_array[child->relid]);
			if (!add_members(root, child, translated, kind, members))
				return false;
		}
		return true;
	}

	path = input_path(root, rel, target, kind);
	if (path != NULL && kind == TX_INPUT_PARTIAL)
	{
		members->partial = lappend(members->partial, path);
		members->workers = Max(members->workers, path->parallel_workers);
		return true;
	}
	if (kind == TX_INPUT_PARTIAL && enable_parallel_append)
		path = input_path(root, rel, target, TX_INPUT_WHOLE_IN_WORKER);
	members->whole = lappend(members->whole, path);
	return path != NULL;
}

static Path *
append_path(PlannerInfo *root, RelOptInfo *rel, PathTarget *target, TxInputKind kind)
{
	bool aware = kind == TX_INPUT_PARTIAL && enable_parallel_append;
	Members members = {0};
	int count;
	Path *path;

	if (!add_members(root, rel, target, kind, &members))
		return NULL;
	count = list_length(members.whole) + list_length(members.partial);

	/* As the server does, use more workers for more partitions. */
	if (aware && count > 0)
		members.workers = Min(Max(members.workers, pg_leftmost_one_pos32(count) + 1),
							  max_parallel_workers_per_gather);
	if (count == 0 || (kind == TX_INPUT_PARTIAL && members.workers == 0))
		return NULL;
	path = (Path *) create_append_path(root, rel, members.whole, members.partial, NIL, NULL,
									   members.workers, aware, -1);
	path->pathtarget = target;
	if (count > 1)
		path->total_cost -= path->rows * APPEND_ROW_COST;
	return path;
}

static Path *
input_path(PlannerInfo *root, RelOptInfo *rel, PathTarget *target, TxInputKind kind)
{
	Path *path = NULL;

	if (kind != TX_INPUT_WHOLE && !rel->consider_parallel)
		return NULL;

	/* Only the listed paths have been given the nodes that run set-returning functions. */
	if (root->parse->hasTargetSRFs &&
		(IS_UPPER_REL(rel) || expression_returns_set((Node *) rel->reltarget->exprs)))
		return listed_path(root, rel, target, kind);

	if (IS_SIMPLE_REL(rel) && !IS_DUMMY_REL(rel) && bms_is_empty(rel->lateral_relids) &&
		tx_rel_reads_txtable(root, rel))
		path = (planner_rt_fetch(rel->relid, root)->inh ? append_path : scan_path)(root, rel,
																				   target, kind);
	return cheaper(adapt(root, tx_rel_notes(rel)->operators[kind], target, kind),
				   path != NULL ? path : listed_path(root, rel, target, kind));
}

/* Joins ask for each relation many times. */
static Path *
remembered_input_path(PlannerInfo *root, RelOptInfo *rel, PathTarget *target, TxInputKind kind)
{
	TxRelNotes *notes;
	MemoryContext caller;

	if (target == NULL && IS_UPPER_REL(rel))
		target = rel->cheapest_total_path->pathtarget;
	if (IS_UPPER_REL(rel) || (target != NULL && target != rel->reltarget))
		return input_path(root, rel, target, kind);

	notes = tx_rel_notes(rel);
	if (notes->input_targets[kind] != rel->reltarget)
	{
		caller = MemoryContextSwitchTo(GetMemoryChunkContext(rel));
		notes->inputs[kind] = input_path(root, rel, rel->reltarget, kind);
		notes->input_targets[kind] = rel->reltarget;
		MemoryContextSwitchTo(caller);
	}
	return notes->inputs[kind];
}

Path *
tx_input_path(PlannerInfo *root, RelOptInfo *rel, PathTarget *target, bool partial)
{
	return remembered_input_path(root, rel, target, partial ? TX_INPUT_PARTIAL : TX_INPUT_WHOLE);
}

Path *
tx_worker_input_path(PlannerInfo *root, RelOptInfo *rel, PathTarget *target)
{
	return remembered_input_path(root, rel, target, TX_INPUT_WHOLE_IN_WORKER);
}
