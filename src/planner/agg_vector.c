/*
 * agg_vector.c
 *	  Costs the stages of the vector aggregate, and makes their plans.
 *
 * Costs are scaled so that a unit takes about as long as elsewhere in a plan.  Thus
 * parallel_setup_cost weighs as the milliseconds that it takes to start workers.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planner.h"
#include "optimizer/tlist.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "exec/aggregate/function.h"
#include "exec/aggregate/node.h"
#include "planner/agg_vector.h"
#include "planner/bucket_path.h"
#include "planner/scan_cost.h"

#define START_COST (200 * cpu_operator_cost)
#define COLLECT_COST (0.4 * cpu_operator_cost) /* one value of a row that is not in a slice */
#define MOVE_COST (1.5 * cpu_operator_cost)	   /* packing a group, or merging it */

/* Kernels take this share of the interpreter's time. */
#define KERNEL_SHARE 0.25

/* A larger table misses the processor's cache. */
#define CACHED_BYTES (4 * 1024 * 1024)

double
tx_agg_group_bytes(const TxAggQuery *query)
{
	double bytes = 12 + list_length(query->spec.aggregates) * sizeof(TxCell);
	ListCell *lc;

	foreach(lc, query->spec.columns)
	{
		Oid type = exprType(lfirst(lc));

		bytes += sizeof(Datum) + 1;
		if (!get_typbyval(type))
			bytes += 16 + get_typavgwidth(type, exprTypmod(lfirst(lc)));
	}
	return bytes;
}

/* Do chunk statistics answer every aggregate? */
static bool
is_summarized(const TxAggQuery *query, const Path *input, double collected)
{
	ListCell *lc;

	if (query->spec.grouped || collected > 0 || !IS_SIMPLE_REL(input->parent) ||
		input->parent->baserestrictinfo != NIL)
		return false;
	foreach(lc, query->spec.aggregates)
	{
		Aggref *aggref = lfirst(lc);
		TxAggFunction function;

		tx_agg_function(aggref, &function);
		if (function.kind->add_chunk == NULL || aggref->aggfilter != NULL ||
			(aggref->args != NIL && !IsA(linitial_node(TargetEntry, aggref->args)->expr, Var)))
			return false;
	}
	return true;
}

static Cost
cost_per_row(PlannerInfo *root, const TxAggQuery *query, const Path *input, double collected,
			 double ngroups)
{
	const TxAggSpec *spec = &query->spec;
	int ninputs = list_length(query->input->exprs);
	List *exprs = list_copy(spec->columns);
	Cost cost = collected * (ninputs + 1) * COLLECT_COST;
	QualCost evaluation;
	ListCell *lc;

	/* Then the decoding that the scan has counted does not happen. */
	if (is_summarized(query, input, collected))
		return -ninputs * TX_VALUE_COST;

	foreach(lc, spec->aggregates)
	{
		Aggref *aggref = lfirst(lc);

		exprs = lappend(list_concat(exprs, aggref->args), aggref->aggfilter);
		cost += spec->grouped ? TX_VALUE_COST : aggref->args != NIL ? TX_VALUE_COST / 4 : 0;
	}
	cost_qual_eval(&evaluation, exprs, root);
	cost += evaluation.per_tuple * KERNEL_SHARE + list_length(spec->operators) * 2 * TX_VALUE_COST;
	if (Min(ngroups * tx_agg_group_bytes(query), get_hash_memory_limit()) > CACHED_BYTES)
		cost += cpu_operator_cost / 2;
	return cost;
}

/* How many groups leave a table that is emptied whenever it is full, for rows in random order. */
static double
groups_evicted(const TxAggQuery *query, double rows, double ngroups)
{
	double capacity = 0.75 * get_hash_memory_limit() / tx_agg_group_bytes(query);

	if (ngroups <= capacity)
		return 0;
	return Max(ngroups, rows * capacity / (-ngroups * log1p(-capacity / ngroups)));
}

/* Adds what it costs to spill, if `rows` rows or partial groups come in, and to hand out groups. */
static void
cost_results(PlannerInfo *root, Path *path, const TxAggQuery *query, double rows, double ngroups)
{
	double spilled = groups_evicted(query, rows, ngroups);
	double pages = spilled * tx_agg_group_bytes(query) / BLCKSZ;
	PathTarget *target = path->pathtarget;
	QualCost having;

	cost_qual_eval(&having, query->having, root);
	path->rows =
		clamp_row_est(ngroups * clauselist_selectivity(root, query->having, 0, JOIN_INNER, NULL));
	path->startup_cost = path->total_cost + spilled * 2 * MOVE_COST + pages * 2 * seq_page_cost +
						 having.startup + target->cost.startup;
	path->total_cost = path->startup_cost + ngroups * (cpu_tuple_cost + having.per_tuple) +
					   path->rows * target->cost.per_tuple;
}

static List *
scan_tuple(List *exprs)
{
	List *tlist = NIL;
	ListCell *lc;

	foreach(lc, exprs)
		tlist = lappend(
			tlist, makeTargetEntry(copyObject(lfirst(lc)), list_length(tlist) + 1, NULL, false));
	return tlist;
}

static Plan *
plan_stage(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
		   List *children)
{
	TxAggStage stage = intVal(linitial(path->custom_private));
	const TxAggQuery *query = lsecond(path->custom_private);
	CustomScan *plan = tx_plan_above(path, tlist, children);
	TxAggSpec spec = tx_agg_query_bind(query);

	if (stage == TX_AGG_PARTIAL)
		plan->custom_scan_tlist = scan_tuple(path->path.pathtarget->exprs);
	else
	{
		plan->custom_scan_tlist =
			scan_tuple(list_concat_copy(query->spec.columns, query->spec.aggregates));
		plan->scan.plan.qual = copyObject(query->having);
	}

	/* The server looks for parameters here, but not in the private data. */
	plan->custom_exprs = copyObject(tx_agg_query_params(query));
	tx_agg_node_describe(plan, stage, &spec);
	return &plan->scan.plan;
}

static const CustomPathMethods stage_methods = {"TxAggregate", plan_stage};

static Path *
stage_path(RelOptInfo *rel, TxAggQuery *query, TxAggStage stage, Path *child, PathTarget *target)
{
	CustomPath *path = tx_path_above(rel, child, target, &stage_methods);

	path->custom_private = list_make2(makeInteger(stage), query);
	path->path.total_cost += START_COST;
	return &path->path;
}

Path *
tx_agg_whole_path(PlannerInfo *root, RelOptInfo *grouped, TxAggQuery *query, Path *input,
				  double collected, double ngroups)
{
	Path *path = stage_path(grouped, query, TX_AGG_WHOLE, input, grouped->reltarget);

	path->total_cost += input->rows * cost_per_row(root, query, input, collected, ngroups);
	cost_results(root, path, query, input->rows, ngroups);
	return path;
}

/* Gather needs an expression to pass parcels on by.  It is shown by EXPLAIN, but never run. */
static PathTarget *
parcel_target(const TxAggQuery *query)
{
	PathTarget *target = create_empty_pathtarget();
	RowExpr *row = makeNode(RowExpr);
	ListCell *lc;

	row->args = copyObject(query->spec.columns);
	foreach(lc, query->spec.aggregates)
	{
		row->args = lappend(row->args, copyObject(lfirst(lc)));
		mark_partial_aggref(llast(row->args), AGGSPLIT_INITIAL_SERIAL);
	}
	row->row_typeid = RECORDOID;
	row->row_format = COERCE_EXPLICIT_CALL;
	row->location = -1;
	add_column_to_pathtarget(target,
							 (Expr *) makeFuncExpr(F_RECORD_SEND, BYTEAOID, list_make1(row),
												   InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL),
							 0);
	return target;
}

Path *
tx_agg_parallel_path(PlannerInfo *root, RelOptInfo *grouped, TxAggQuery *query, Path *input,
					 double collected, double ngroups)
{
	Path *partial = stage_path(grouped, query, TX_AGG_PARTIAL, input, parcel_target(query));
	double processes = tx_parallel_divisor(input->parallel_workers);
	double own_groups = Min(ngroups, input->rows);
	double sent = Max(own_groups, groups_evicted(query, input->rows, own_groups));
	double parcels;
	Path *final;

	partial->parallel_safe = true;
	partial->rows = ceil(sent / TX_GROUP_ROWS);
	partial->pathtarget->width = Min(sent, TX_GROUP_ROWS) * tx_agg_group_bytes(query);
	partial->total_cost +=
		input->rows * cost_per_row(root, query, input, collected, own_groups) + sent * MOVE_COST;
	partial->startup_cost = partial->total_cost;

	parcels = ceil(partial->rows * processes);
	final = stage_path(
		grouped, query, TX_AGG_FINAL,
		(Path *) create_gather_path(root, grouped, partial, partial->pathtarget, NULL, &parcels),
		grouped->reltarget);
	final->total_cost += sent * processes * MOVE_COST;
	cost_results(root, final, query, sent * processes, ngroups);
	return final;
}
