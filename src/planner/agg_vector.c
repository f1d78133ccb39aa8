/*
 * agg_vector.c
 *	  Costs the vector aggregate, and makes its paths and plans.
 */
#include "postgres.h"

#include "compat.h"

#include "catalog/pg_aggregate.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"

#include "exec/aggregate/node.h"
#include "planner/agg_vector.h"
#include "planner/bucket_path.h"
#include "planner/frames.h"
#include "planner/scan_cost.h"

#define START_COST TX_NANOSECONDS(2000)
#define SHARING_COST (parallel_setup_cost / 50)

/* For each row. */
#define WORD_KEY_COST TX_NANOSECONDS(1.5)
#define OTHER_KEY_COST TX_NANOSECONDS(5)
#define STATE_COST TX_NANOSECONDS(1)
#define LONE_STATE_COST TX_NANOSECONDS(0.2)
#define CALL_COST                                                                                  \
	TX_NANOSECONDS(10) /* what the server charges, so that its Agg does not win by it */
#define SORT_COST TX_NANOSECONDS(150)
#define CACHE_MISS_COST TX_NANOSECONDS(3)

/* For each group that goes through a partition, and for each of its bytes. */
#define MOVE_COST TX_NANOSECONDS(15)
#define MOVE_BYTE_COST TX_NANOSECONDS(0.3)

/* How often a group leaves a table that the cache cannot hold (exec/aggregate/pacing.h). */
#define USUAL_VISITS 2

/* What the server's aggregate loses on each row of such a table, and does not count. */
#define SERVER_MISS_COST TX_NANOSECONDS(100)

/* A near tie goes to the plan that survives far more rows than were expected. */
#define SERVER_RISK 1.04

#define RESULT_COST TX_NANOSECONDS(1)

/* A larger table misses the processor's cache. */
#define CACHED_BYTES (4 * 1024 * 1024)

static double
key_bytes(List *columns)
{
	double bytes = 20;
	ListCell *cell;

	foreach(cell, columns)
	{
		Oid type = exprType(lfirst(cell));

		bytes += sizeof(Datum) + 1;
		if (!get_typbyval(type))
			bytes += get_typavgwidth(type, exprTypmod(lfirst(cell)));
	}
	return bytes;
}

double
tx_agg_group_bytes(const TxAggQuery *query)
{
	double bytes = key_bytes(query->spec.columns);
	ListCell *cell;

	foreach(cell, query->recipe->accumulators)
		bytes += ((TxAccumulator *) lfirst(cell))->kind->size;
	return bytes;
}

/* Do chunk statistics answer every aggregate? */
static bool
is_summarized(const TxAggQuery *query, const Path *input)
{
	const TxAggRecipe *recipe = query->recipe;
	ListCell *cell;

	if (recipe->grouped || list_length(recipe->feeds) > 1 || !IS_SIMPLE_REL(input->parent) ||
		input->parent->rtekind != RTE_RELATION || input->parent->baserestrictinfo != NIL)
		return false;
	foreach(cell, ((TxAggFeed *) linitial(recipe->feeds))->args)
		if (!IsA(lfirst(cell), Var))
			return false;
	foreach(cell, recipe->accumulators)
		if (((TxAccumulator *) lfirst(cell))->kind->add_chunk == NULL)
			return false;
	return true;
}

static Cost
search_cost(List *keys, double table_bytes)
{
	Cost cost = table_bytes > CACHED_BYTES ? CACHE_MISS_COST : 0;
	ListCell *cell;

	foreach(cell, keys)
		cost += get_typbyval(exprType(lfirst(cell))) ? WORD_KEY_COST : OTHER_KEY_COST;
	return cost;
}

/* One process's part in grouping, but for its accumulators.  `rows` are its own. */
static Cost
grouping_cost(List *keys, double bytes, double rows, double ngroups, bool shared)
{
	double own = Min(ngroups, rows);
	double limit = get_hash_memory_limit();
	Cost search = search_cost(keys, own * bytes);
	double moved = 0;

	/* Groups that do not fit leave again and again. */
	if (own * bytes > limit)
		moved = Max(own, rows * (1 - limit / (own * bytes)) / 2);
	else if (shared)
		moved = own;
	if (own * bytes > CACHED_BYTES)
		moved = Max(moved, Min(rows, USUAL_VISITS * own));
	return rows * search + moved * (MOVE_COST + bytes * MOVE_BYTE_COST + search) +
		   Max(moved * bytes - limit, 0) / 4 / BLCKSZ * seq_page_cost;
}

static Cost
accumulator_cost(const TxAccumulator *acc, bool grouped)
{
	if (acc->kind == &tx_sorted_kind)
		return SORT_COST + CALL_COST;
	if (acc->kind == &tx_call_kind || acc->kind == &tx_quantile_kind ||
		acc->kind == &tx_fold_kind || acc->kind == &tx_fold_extreme_kind)
		return CALL_COST;
	return grouped ? STATE_COST : acc->args != NIL ? LONE_STATE_COST : 0;
}

/* The server charges less than its interpreter takes, and would win by that. */
static Cost
expr_cost(PlannerInfo *root, Node *expr)
{
	QualCost own;

	cost_qual_eval_node(&own, expr, root);
	return Min(tx_expr_cost(root, expr), own.per_tuple / 2);
}

/* The planner's own expressions for bound ones. */
static Node *
unbind(Node *node, PathTarget *input)
{
	if (node != NULL && IsA(node, Var))
		return list_nth(input->exprs, ((Var *) node)->varattno - 1);
	return expression_tree_mutator(node, unbind, input);
}

static Cost
reading_cost(PlannerInfo *root, const TxAggQuery *query, double rows, double ngroups,
			 double processes)
{
	const TxAggSpec *spec = &query->bound;
	const TxAggRecipe *recipe = query->recipe;
	List *keys = list_truncate(list_copy(spec->columns), list_length(spec->equalities));
	double nsets = Max(list_length(spec->sets), 1);
	double visits =
		recipe->mergeable && nsets > 1 ? rows + nsets * Min(ngroups, rows) : nsets * rows;
	Cost cost = rows * expr_cost(root, (Node *) spec->columns);
	ListCell *cell;

	/* If states cannot be merged, processes exchange all their rows. */
	cost += grouping_cost(keys, tx_agg_group_bytes(query), visits,
						  processes > 1 && !recipe->mergeable ? visits : ngroups, processes > 1);
	foreach(cell, recipe->accumulators)
		cost += visits * accumulator_cost(lfirst(cell), recipe->grouped);
	foreach(cell, recipe->feeds)
	{
		TxAggFeed *feed = lfirst(cell);
		List *columns = list_concat_copy(keys, feed->args);

		cost += rows * expr_cost(root, (Node *) list_make2(feed->filter, feed->args));
		if (feed->equalities != NIL)
			cost +=
				grouping_cost(columns, key_bytes(columns), nsets * rows,
							  tx_agg_estimate_groups(
								  root, query, (List *) unbind((Node *) feed->args, query->input),
								  rows * processes),
							  processes > 1);
	}
	return cost;
}

static Plan *
plan_aggregate(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
			   List *children)
{
	const TxAggQuery *query = linitial(path->custom_private);
	CustomScan *plan = tx_plan_above(path, tlist, children);
	ListCell *cell;

	foreach(cell, tx_agg_results(&query->spec))
		plan->custom_scan_tlist = lappend(
			plan->custom_scan_tlist, makeTargetEntry(copyObject(lfirst(cell)),
													 foreach_current_index(cell) + 1, NULL, false));
	plan->scan.plan.qual = copyObject(query->having);

	/* The server looks for parameters here, but not in the private data. */
	plan->custom_exprs = copyObject(tx_agg_query_params(query));
	tx_agg_node_describe(plan, &query->bound);
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {"TxAggregate", plan_aggregate};

CustomPath *
tx_agg_path(PlannerInfo *root, RelOptInfo *grouped, TxAggQuery *query, Path *input, double ngroups,
			bool shared)
{
	CustomPath *custom = tx_path_above(grouped, input, query->output, &path_methods);
	Path *path = &custom->path;
	double processes = shared ? tx_parallel_divisor(input->parallel_workers) : 1;
	double needed =
		query->spec.any_count > 0 && !shared ? Min(ngroups, query->spec.any_count) : ngroups;
	double own = needed / processes;
	QualCost having;

	custom->custom_private = list_make1(query);
	path->parallel_aware = shared;
	path->parallel_safe &= is_parallel_safe(root, (Node *) tx_agg_results(&query->spec));
	path->parallel_workers = shared ? input->parallel_workers : 0;

	/* With statistics, the decoding that the scan has counted does not happen. */
	if (is_summarized(query, input))
		path->total_cost =
			Max(path->startup_cost,
				path->total_cost - input->rows * TX_VALUE_COST * list_length(query->input->exprs));
	else
		path->total_cost += reading_cost(root, query, input->rows, needed, processes);

	/* With nothing to add up, the input is read only until enough groups have been seen. */
	if (query->spec.aggregates == NIL)
		path->total_cost =
			input->startup_cost + (path->total_cost - input->startup_cost) * needed / ngroups;

	cost_qual_eval(&having, query->having, root);
	path->startup_cost = path->total_cost + (shared ? SHARING_COST : START_COST) + having.startup +
						 query->output->cost.startup;
	path->total_cost = path->startup_cost + own * (RESULT_COST * list_length(query->output->exprs) +
												   expr_cost(root, (Node *) query->having));

	path->rows =
		clamp_row_est(own * clauselist_selectivity(root, query->having, 0, JOIN_INNER, NULL));
	return custom;
}

/* The server charges nothing for sorts within aggregates or for cache misses, and would win by it.
 */
static void
charge_server_paths(RelOptInfo *grouped, const TxAggQuery *query, double rows, double ngroups)
{
	Cost cost = ngroups * tx_agg_group_bytes(query) > CACHED_BYTES ? rows * SERVER_MISS_COST : 0;
	ListCell *cell;

	foreach(cell, query->spec.aggregates)
	{
		Aggref *aggref = lfirst(cell);

		if (aggref->aggdistinct != NIL || aggref->aggorder != NIL)
			cost += rows * SORT_COST * Max(list_length(query->spec.sets), 1);
	}
	foreach(cell, grouped->pathlist)
	{
		Path *path = lfirst(cell);

		path->startup_cost *= SERVER_RISK;
		path->total_cost = path->total_cost * SERVER_RISK + cost;
	}
}

static Path *
gather(PlannerInfo *root, CustomPath *partial)
{
	Path *path = tx_copy_operator_path(&partial->path);
	PathTarget *target = path->pathtarget;
	double rows = clamp_row_est(path->rows * tx_parallel_divisor(path->parallel_workers));

	path->total_cost += path->rows * (tx_row_cost(target) + target->cost.per_tuple);
	return (Path *) create_gather_path(root, path->parent, path, target, NULL, &rows);
}

static void
add_parallel_paths(PlannerInfo *root, RelOptInfo *grouped, TxAggQuery *query, Path *input,
				   double ngroups)
{
	CustomPath *partial = tx_agg_path(root, grouped, query, input, ngroups, true);
	List *results = tx_agg_results(&query->spec);

	if (partial->path.parallel_safe)
	{
		tx_add_partial_operator_path(root, partial);
		add_path(grouped, gather(root, partial));
	}
	else if (is_parallel_safe(root, (Node *) list_make2(results, query->having)))
	{
		/* Only the leader can compute the output. */
		partial->path.parallel_safe = true;
		partial->path.pathtarget = create_empty_pathtarget();
		add_new_columns_to_pathtarget(partial->path.pathtarget, results);
		partial->path.pathtarget->width = query->output->width;
		add_path(grouped, (Path *) create_projection_path(root, grouped, gather(root, partial),
														  query->output));
	}
}

void
tx_add_agg_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *grouped, TxAggQuery *query)
{
	Path *whole = tx_input_path(root, input, query->input, false);
	Path *partial;
	double ngroups;

	if (whole == NULL)
		return;
	ngroups = tx_agg_estimate_groups(root, query, NIL, whole->rows);
	charge_server_paths(grouped, query, whole->rows, ngroups);
	tx_add_operator_path(root, tx_agg_path(root, grouped, query, whole, ngroups, false));

	partial = tx_input_path(root, input, query->input, true);
	if (partial != NULL && partial->parallel_safe && partial->parallel_workers > 0)
		add_parallel_paths(root, grouped, query, partial, ngroups);
}
