/*
 * hedge.c
 *	  Charges nested loops for their risk, and brings back the paths that they displaced.
 */
#include "postgres.h"

#include <math.h>

#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "parser/parsetree.h"

#include "planner/frames.h"
#include "planner/hedge.h"

/* The rows charged for lie this far from the estimate towards the bound, on a log scale. */
#define DOUBT 0.35

/* How far off the estimate for a CTE or a subquery may be. */
#define UNKNOWN_FACTOR 1e4

/* These keep their plans, and their planning time. */
#define SHORT_STATEMENT TX_NANOSECONDS(500000)

bool tx_is_hedging = false;

static bool
has_bounded_rows(const Query *query)
{
	return query->limitCount != NULL ||
		   (query->hasAggs && query->groupClause == NIL && query->groupingSets == NIL);
}

static double
most_rows_of_one(PlannerInfo *root, RelOptInfo *rel)
{
	RangeTblEntry *rte = planner_rt_fetch(rel->relid, root);
	double most = 0;
	ListCell *cell;

	check_stack_depth();
	if (rte->inh)
	{
		foreach(cell, tx_child_rels(root, rel))
			most += most_rows_of_one(root, lfirst(cell));
		return most;
	}
	if (rte->rtekind == RTE_RELATION)
		return relation_has_unique_index_for(root, rel, NIL, NIL, NIL) ? 1 : rel->tuples;
	if (rte->rtekind == RTE_CTE ||
		(rte->rtekind == RTE_SUBQUERY && !has_bounded_rows(rte->subquery)))
		return rel->rows * UNKNOWN_FACTOR;
	return rel->rows;
}

/* Joins are taken to follow keys, so that none yields more rows than its largest member has. */
static double
most_rows(PlannerInfo *root, RelOptInfo *rel)
{
	double most = rel->rows;

	for (int i = -1; (i = bms_next_member(rel->relids, i)) >= 0;)
		if (root->simple_rel_array[i] != NULL)
			most = Max(most, most_rows_of_one(root, root->simple_rel_array[i]));
	return most;
}

static bool
keeps_its_rows(const Path *path)
{
	return ExecMaterializesOutput(path->pathtype) || IsA(path, MemoizePath);
}

/* What the loop's further outer rows would cost, if there were `factor` times as many in all. */
static Cost
risk_of(const JoinPath *loop, double factor)
{
	Cost once = loop->outerjoinpath->total_cost;

	if (keeps_its_rows(loop->innerjoinpath))
		once += loop->innerjoinpath->total_cost;
	return Max(loop->path.total_cost - once, 0) * (factor - 1);
}

/* The server sees no point in this for an outer side of one row. */
static void
keep_inner_rows(JoinPath *loop)
{
	Path *inner = loop->innerjoinpath;

	if (inner->param_info != NULL || keeps_its_rows(inner) || !enable_material ||
		loop->outerjoinpath->rows > 1)
		return;
	loop->innerjoinpath = (Path *) create_material_path(inner->parent, inner);
	loop->path.total_cost += loop->innerjoinpath->total_cost - inner->total_cost;
}

/* Takes the pair's risky loops off a list, and returns them with their new costs. */
static List *
take_risky_loops(PlannerInfo *root, List **paths, RelOptInfo *outer, RelOptInfo *inner,
				 JoinType type)
{
	List *risky = NIL;
	double factor = 0;
	ListCell *cell;

	foreach(cell, *paths)
	{
		JoinPath *loop = lfirst(cell);

		if (!IsA(loop, NestPath) || loop->jointype != type ||
			loop->outerjoinpath->parent != outer || loop->innerjoinpath->parent != inner ||
			loop->path.param_info != NULL)
			continue;
		if (factor == 0)
			factor = pow(most_rows(root, outer) / Max(outer->rows, 1), DOUBT);
		if (factor <= 1 || loop->path.total_cost + risk_of(loop, factor) < SHORT_STATEMENT)
			continue;
		keep_inner_rows(loop);
		loop->path.total_cost += risk_of(loop, factor);
		risky = lappend(risky, loop);
		*paths = foreach_delete_current(*paths, cell);
	}
	return risky;
}

void
tx_hedge_nested_loops(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer, RelOptInfo *inner,
					  JoinType type, JoinPathExtraData *extra)
{
	JoinType made = type == JOIN_UNIQUE_OUTER || type == JOIN_UNIQUE_INNER ? JOIN_INNER : type;
	List *whole;
	List *partial;
	ListCell *cell;

	if (!enable_nestloop || !tx_rel_reads_txtable(root, inner))
		return;
	whole = take_risky_loops(root, &rel->pathlist, outer, inner, made);
	partial = take_risky_loops(root, &rel->partial_pathlist, outer, inner, made);
	if (whole == NIL && partial == NIL)
		return;
	foreach(cell, whole)
		add_path(rel, lfirst(cell));
	foreach(cell, partial)
		add_partial_path(rel, lfirst(cell));
	tx_offer_operators_again(rel);

	enable_nestloop = false;
	tx_is_hedging = true;
	PG_TRY();
	{
		add_paths_to_joinrel(root, rel, outer, inner, type, extra->sjinfo, extra->restrictlist);
	}
	PG_FINALLY();
	{
		enable_nestloop = true;
		tx_is_hedging = false;
	}
	PG_END_TRY();
}
