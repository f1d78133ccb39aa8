/*
 * bucket_path.c
 *	  What bucket-local GROUP BY and bucket-local joins share: parts, their costs, and the loop.
 */
#include "postgres.h"

#include <math.h>

#include "compat.h"

#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "format/vector.h"
#include "planner/bucket_path.h"
#include "planner/frames.h"
#include "planner/scan_cost.h"
#include "planner/scan_path.h"

/* A hash table of this size stays in the processor's cache. */
#define PART_BYTES (2 * 1024 * 1024)

/* Row groups that straddle a cut are decoded twice. */
#define MIN_PART_ROWS (2 * TX_GROUP_ROWS)

#define PARTS_PER_PROCESS 4
#define MAX_RANGES 65536

/* Starting the scans and the hash table of a part. */
#define PART_COST (2000 * cpu_operator_cost)

bool tx_enable_vector_agg = true;
bool tx_enable_bucket_local = true;

static bool
is_deterministic(Oid collation)
{
	return !OidIsValid(collation) || get_collation_isdeterministic(collation);
}

bool
tx_is_key_equality(const RelOptInfo *rel, const TxKeyColumn *column, Node *expr, Oid operator,
				   Oid collation)
{
	TypeCacheEntry *type;

	while (IsA(expr, RelabelType))
		expr = (Node *) ((RelabelType *) expr)->arg;
	if (!IsA(expr, Var) || ((Var *) expr)->varno != rel->relid || column->attno <= 0 ||
		((Var *) expr)->varattno != column->attno)
		return false;

	/* Under all deterministic collations, the same strings are equal. */
	if (collation != column->collation &&
		!(is_deterministic(collation) && is_deterministic(column->collation)))
		return false;
	type = lookup_type_cache(column->type, TYPECACHE_BTREE_OPFAMILY | TYPECACHE_HASH_OPFAMILY);
	return op_in_opfamily(operator, type->hash_opf) &&
		   get_op_opfamily_strategy(operator, type->btree_opf) == BTEqualStrategyNumber;
}

void
tx_choose_ranges(TxLoopSpec *spec, const RelOptInfo *rel, double rows, double row_bytes,
				 int workers)
{
	double target = Min(get_hash_memory_limit() / 2, PART_BYTES);
	double parts = workers > 0 ? (workers + 1) * PARTS_PER_PROCESS : 1;
	int lanes = tx_loop_lanes(spec);

	/* The chosen rows may well lie together. */
	if (rows * row_bytes > target * lanes)
		parts = Max(parts, rel->tuples * row_bytes / target);
	parts = Min(parts, rel->tuples / MIN_PART_ROWS * lanes / spec->nbuckets);
	spec->nranges = spec->nprefix > 0 ? (int) Max(1, Min(ceil(parts / lanes), MAX_RANGES)) : 1;
}

Path *
tx_part_path(PlannerInfo *root, RelOptInfo *rel, PathTarget *target, const TxLoopSpec *spec,
			 bool for_rows)
{
	Path *path = tx_scanner_path(root, rel, target, false, 0);

	if (path == NULL)
		return NULL;
	if (for_rows)
		path->total_cost += path->rows * (tx_row_cost(target) + target->cost.per_tuple);
	path->total_cost =
		path->startup_cost + (path->total_cost - path->startup_cost) / tx_loop_parts(spec);
	path->rows = clamp_row_est(path->rows / tx_loop_parts(spec));
	return path;
}

CustomPath *
tx_path_above(RelOptInfo *rel, Path *child, PathTarget *target, const CustomPathMethods *methods)
{
	CustomPath *custom = makeNode(CustomPath);
	Path *path = &custom->path;

	path->pathtype = T_CustomScan;
	path->parent = rel;
	path->pathtarget = target;
	path->parallel_safe = rel->consider_parallel && child->parallel_safe;
	path->parallel_workers = child->parallel_workers;
	path->startup_cost = child->startup_cost;
	path->total_cost = child->total_cost;
	tx_inherit_disabled(path, child);
	custom->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	custom->custom_paths = list_make1(child);
	custom->methods = methods;
	return custom;
}

CustomScan *
tx_plan_above(CustomPath *path, List *tlist, List *children)
{
	CustomScan *plan = makeNode(CustomScan);

	plan->scan.plan.targetlist = tlist;
	plan->flags = path->flags;
	plan->custom_plans = children;
	return plan;
}

static Plan *
plan_loop(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
		  List *children)
{
	CustomScan *plan = tx_plan_above(path, tlist, children);

	plan->custom_scan_tlist = copyObject(((Plan *) linitial(children))->targetlist);
	plan->custom_private = path->custom_private;
	plan->methods = tx_loop_methods(path->custom_private);
	return &plan->scan.plan;
}

static const CustomPathMethods loop_methods = {"TxBucketLocal", plan_loop};

Path *
tx_loop_path(RelOptInfo *rel, Path *child, const TxLoopSpec *spec, double rows, int workers)
{
	CustomPath *loop = tx_path_above(rel, child, child->pathtarget, &loop_methods);
	double parts = tx_loop_parts(spec);
	double share = workers > 0 ? Min(tx_parallel_divisor(workers), parts) : 1;
	Cost start = PART_COST * spec->nbuckets / tx_loop_lanes(spec);

	loop->custom_private = tx_loop_spec_to_list(spec);
	loop->path.parallel_aware = workers > 0;
	loop->path.parallel_workers = workers;
	loop->path.rows = clamp_row_est(rows / share);
	loop->path.startup_cost = child->startup_cost + start;
	loop->path.total_cost = (child->total_cost + start) * parts / share;
	return &loop->path;
}
