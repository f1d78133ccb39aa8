/*
 * join_path.c
 *	  Offers to join two tables that are bucketed alike part by part.
 *
 * Equal bucket keys have equal hashes, so rows that match lie in buckets of the same number.  If
 * the join also equates the tables' leading key columns, they lie in the same key range too.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "planner/bucket_path.h"
#include "planner/join_path.h"
#include "planner/join_vector.h"
#include "planner/scan_path.h"

/* What a hash join needs for a row, besides its columns. */
#define HASHED_ROW_BYTES 48

typedef struct JoinSides
{
	PlannerInfo *root;
	RelOptInfo *rel;
	RelOptInfo *outer;
	RelOptInfo *inner;
	const TxKeyDesc *outer_key;
	const TxKeyDesc *inner_key;
	JoinType type;
	JoinPathExtraData *extra;
	List *hash_clauses;
} JoinSides;

static List *
find_hash_clauses(const JoinSides *join)
{
	List *clauses = NIL;
	ListCell *lc;

	foreach(lc, join->extra->restrictlist)
	{
		RestrictInfo *clause = lfirst(lc);

		if (IS_OUTER_JOIN(join->type) && RINFO_IS_PUSHED_DOWN(clause, join->rel->relids))
			continue;
		if (!clause->can_join || !OidIsValid(clause->hashjoinoperator))
			continue;

		/* Each side has one relation, and the server's hash join may swap cross-type operands. */
		if (bms_is_subset(clause->clause_relids, join->rel->relids) &&
			(bms_equal(clause->left_relids, join->outer->relids) ||
			 OidIsValid(get_commutator(clause->hashjoinoperator))))
			clauses = lappend(clauses, clause);
	}
	return clauses;
}

static bool
equates(const JoinSides *join, const TxKeyColumn *outer, const TxKeyColumn *inner)
{
	ListCell *lc;

	foreach(lc, join->hash_clauses)
	{
		RestrictInfo *clause = lfirst(lc);
		OpExpr *op = castNode(OpExpr, clause->clause);
		int side = bms_equal(clause->left_relids, join->outer->relids) ? 0 : 1;

		if (tx_is_key_equality(join->outer, outer, list_nth(op->args, side), op->opno,
							   op->inputcollid) &&
			tx_is_key_equality(join->inner, inner, list_nth(op->args, 1 - side), op->opno,
							   op->inputcollid))
			return true;
	}
	return false;
}

static int
next_bucket_column(const TxKeyDesc *key, int from)
{
	while (from < key->ncolumns && !key->columns[from].in_bucket_key)
		from++;
	return from;
}

static bool
is_bucket_local(const JoinSides *join)
{
	const TxKeyDesc *outer = join->outer_key;
	const TxKeyDesc *inner = join->inner_key;

	if (outer->nbuckets != inner->nbuckets)
		return false;
	for (int o = 0, i = 0; outer->nbuckets > 1; o++, i++)
	{
		o = next_bucket_column(outer, o);
		i = next_bucket_column(inner, i);
		if (o == outer->ncolumns || i == inner->ncolumns)
			return o == outer->ncolumns && i == inner->ncolumns;
		if (!equates(join, &outer->columns[o], &inner->columns[i]) ||
			outer->columns[o].hashes_by_platform != inner->columns[i].hashes_by_platform)
			return false;
	}
	return true;
}

/* Cuts are keys of the inner table.  An integer also reads as a wider one. */
static bool
takes_cuts(const TxKeyColumn *outer, const TxKeyColumn *inner)
{
	return outer->type == inner->type ||
		   (outer->type == INT8OID && (inner->type == INT4OID || inner->type == INT2OID)) ||
		   (outer->type == INT4OID && inner->type == INT2OID);
}

static int
common_prefix(const JoinSides *join)
{
	int limit = Min(join->outer_key->ncolumns, join->inner_key->ncolumns);
	int n = 0;

	while (n < limit && takes_cuts(&join->outer_key->columns[n], &join->inner_key->columns[n]) &&
		   equates(join, &join->outer_key->columns[n], &join->inner_key->columns[n]))
		n++;
	return n;
}

/* No cut divides the inner rows that share a key prefix.  Do they fit in memory, as a rule? */
static bool
prefix_fits(const JoinSides *join, int nprefix)
{
	RelOptInfo *inner = join->inner;
	List *columns = NIL;
	ListCell *lc;

	if (nprefix == join->inner_key->ncolumns)
		return true;
	foreach(lc, inner->reltarget->exprs)
		for (int i = 0; i < nprefix; i++)
			if (lfirst_node(Var, lc)->varattno == join->inner_key->columns[i].attno)
				columns = lappend(columns, lfirst(lc));
	return inner->tuples * tx_vector_join_row_bytes(inner) <=
		   estimate_num_groups(join->root, columns, inner->tuples, NULL, NULL) *
			   get_hash_memory_limit();
}

/*
 * The vector join cannot spill, so its parts must be small whatever the inner scan's conditions
 * let through.
 */
static Path *
vector_join_path(const JoinSides *join, int workers)
{
	TxLoopSpec spec = {TX_LOOP_JOIN, join->outer_key->nbuckets, 1, common_prefix(join)};
	Path *outer, *inner;

	if (spec.nprefix == 0 || !tx_enable_vector_agg ||
		list_length(join->hash_clauses) < list_length(join->extra->restrictlist) ||
		!tx_vector_join_possible(join->rel, join->outer, join->inner, join->type,
								 join->hash_clauses) ||
		!prefix_fits(join, spec.nprefix))
		return NULL;
	tx_choose_ranges(&spec, join->inner, join->inner->tuples, tx_vector_join_row_bytes(join->inner),
					 workers);
	outer = tx_part_path(join->root, join->outer, join->outer->reltarget, &spec, false);
	inner = tx_part_path(join->root, join->inner, join->inner->reltarget, &spec, false);
	if (outer == NULL || inner == NULL)
		return NULL;
	return tx_loop_path(join->rel,
						tx_vector_join_path(join->rel, outer, inner, join->type, join->hash_clauses,
											clamp_row_est(join->rel->rows / tx_loop_parts(&spec))),
						&spec, join->rel->rows, workers);
}

static Path *
ordinary_join_path(const JoinSides *join, int workers)
{
	TxLoopSpec spec = {TX_LOOP_JOIN, join->outer_key->nbuckets, 1, common_prefix(join)};
	RelOptInfo *inner_rel = join->inner;
	JoinCostWorkspace workspace;
	Path *outer, *inner, *path;
	double rows;

	tx_choose_ranges(&spec, inner_rel, inner_rel->rows,
					 HASHED_ROW_BYTES + inner_rel->reltarget->width, workers);
	outer = tx_part_path(join->root, join->outer, join->outer->reltarget, &spec, true);
	inner = tx_part_path(join->root, inner_rel, inner_rel->reltarget, &spec, true);
	if (outer == NULL || inner == NULL || tx_loop_parts(&spec) == 1)
		return NULL;

	initial_cost_hashjoin(join->root, &workspace, join->type, join->hash_clauses, outer, inner,
						  join->extra, false);
	path = (Path *) create_hashjoin_path(join->root, join->rel, join->type, &workspace, join->extra,
										 outer, inner, false, join->extra->restrictlist, NULL,
										 join->hash_clauses);

	/*
	 * The server's estimate applies the selectivities of whole tables to one part of each, so count
	 * the comparisons and the output here, as it would for well-spread keys.
	 */
	rows = clamp_row_est(join->rel->rows / tx_loop_parts(&spec));
	path->rows = rows;
	path->total_cost =
		workspace.startup_cost + workspace.run_cost +
		rows * (cpu_tuple_cost + path->pathtarget->cost.per_tuple) +
		Max(outer->rows, rows) / 2 * cpu_operator_cost * list_length(join->extra->restrictlist);
	return tx_loop_path(join->rel, path, &spec, join->rel->rows, workers);
}

static void
add_paths(const JoinSides *join, int workers, void (*add)(RelOptInfo *rel, Path *path))
{
	Path *paths[] = {vector_join_path(join, workers), ordinary_join_path(join, workers)};

	for (int i = 0; i < lengthof(paths); i++)
		if (paths[i] != NULL && (workers == 0 || paths[i]->parallel_safe))
			add(join->rel, paths[i]);
}

static void
consider_join(JoinSides *join)
{
	const TxSchema *outer = tx_rel_schema(join->root, join->outer);
	const TxSchema *inner = outer != NULL ? tx_rel_schema(join->root, join->inner) : NULL;
	int workers;

	if (inner == NULL)
		return;
	join->outer_key = &outer->key;
	join->inner_key = &inner->key;
	join->hash_clauses = find_hash_clauses(join);
	if (!is_bucket_local(join))
		return;
	add_paths(join, 0, add_path);

	workers =
		Max(tx_scan_workers(join->root, join->outer), tx_scan_workers(join->root, join->inner));
	if (workers > 0 && join->rel->consider_parallel)
		add_paths(join, workers, add_partial_path);
}

void
tx_add_join_paths(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer, RelOptInfo *inner,
				  JoinType type, JoinPathExtraData *extra)
{
	/* Rechecking a locked row runs the plan for that row alone, which lies in no part. */
	bool rechecked = root->rowMarks != NIL || (root->parse->commandType != CMD_SELECT &&
											   root->parse->commandType != CMD_INSERT);

	if (tx_enable_bucket_local && enable_hashjoin && !rechecked && type != JOIN_UNIQUE_OUTER &&
		type != JOIN_UNIQUE_INNER && bms_is_empty(rel->lateral_relids))
		consider_join(&(JoinSides){root, rel, outer, inner, .type = type, .extra = extra});
}
