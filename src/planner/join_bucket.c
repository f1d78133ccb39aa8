/*
 * join_bucket.c
 *	  Offers to run the hash join on each part of two tables, which need not then be dealt out.
 *
 * Equal bucket keys have equal hashes, so rows that match lie in buckets of the same number.  If
 * the join also equates the tables' leading key columns, they lie in the same key range too.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "planner/bucket_path.h"
#include "planner/join_bucket.h"
#include "planner/scan_path.h"

/* Key columns are never NULL, so a key's rule for NULLs does not matter. */
static bool
equates(const TxJoinQuery *query, const TxKeyColumn *probe, const TxKeyColumn *build)
{
	ListCell *cell;

	foreach(cell, query->keys)
	{
		const TxQueryKey *key = lfirst(cell);

		if (tx_is_key_equality(query->probe, probe, (Node *) key->probe_expr, key->key.equality,
							   key->key.collation) &&
			tx_is_key_equality(query->build, build, (Node *) key->build_expr, key->key.equality,
							   key->key.collation))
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
is_bucket_local(const TxJoinQuery *query, const TxKeyDesc *probe, const TxKeyDesc *build)
{
	if (probe->nbuckets != build->nbuckets)
		return false;
	for (int p = 0, b = 0; probe->nbuckets > 1; p++, b++)
	{
		p = next_bucket_column(probe, p);
		b = next_bucket_column(build, b);
		if (p == probe->ncolumns || b == build->ncolumns)
			return p == probe->ncolumns && b == build->ncolumns;
		if (!equates(query, &probe->columns[p], &build->columns[b]) ||
			probe->columns[p].hashes_by_platform != build->columns[b].hashes_by_platform ||
			probe->columns[p].unhashed != build->columns[b].unhashed)
			return false;
	}
	return true;
}

/* Cuts are keys of the build side's table.  An integer also reads as a wider one. */
static bool
takes_cuts(const TxKeyColumn *probe, const TxKeyColumn *build)
{
	return probe->type == build->type ||
		   (probe->type == INT8OID && (build->type == INT4OID || build->type == INT2OID)) ||
		   (probe->type == INT4OID && build->type == INT2OID);
}

static int
common_prefix(const TxJoinQuery *query, const TxKeyDesc *probe, const TxKeyDesc *build)
{
	int n = 0;

	while (n < Min(probe->ncolumns, build->ncolumns) &&
		   takes_cuts(&probe->columns[n], &build->columns[n]) &&
		   equates(query, &probe->columns[n], &build->columns[n]))
		n++;
	return n;
}

static void
add_loop(PlannerInfo *root, const TxJoinQuery *query, const TxJoinEstimate *estimate,
		 TxLoopSpec spec, int workers)
{
	TxJoinChoice choice = {query, TX_BUILD_PRIVATE};
	Path *part;
	Path *loop;

	tx_choose_ranges(&spec, query->build, query->build->rows, estimate->row_bytes, workers);
	if (tx_loop_parts(&spec) == 1)
		return;
	choice.probe = tx_part_path(root, query->probe, query->probe_target, &spec, false);
	choice.build = tx_part_path(root, query->build, query->build_target, &spec, false);
	if (choice.probe == NULL || choice.build == NULL)
		return;
	part = &tx_costed_join_path(root, &choice, estimate, false)->path;
	loop = tx_loop_path(query->rel, part, &spec, query->rel->rows, workers);
	if (workers == 0)
		tx_add_operator_path(root, (CustomPath *) loop);
	else if (loop->parallel_safe)
		tx_add_partial_operator_path(root, (CustomPath *) loop);
}

void
tx_add_bucket_local_joins(PlannerInfo *root, const TxJoinQuery *query,
						  const TxJoinEstimate *estimate)
{
	const TxSchema *probe = IS_SIMPLE_REL(query->build) ? tx_rel_schema(root, query->probe) : NULL;
	const TxSchema *build = probe != NULL ? tx_rel_schema(root, query->build) : NULL;
	TxLoopSpec spec = {TX_LOOP_JOIN};
	int workers;

	/* Rechecking a locked row runs the plan for that row alone, which lies in no part. */
	if (build == NULL || root->rowMarks != NIL ||
		(root->parse->commandType != CMD_SELECT && root->parse->commandType != CMD_INSERT) ||
		!is_bucket_local(query, &probe->key, &build->key))
		return;
	spec.nbuckets = probe->key.nbuckets;
	spec.nprefix = common_prefix(query, &probe->key, &build->key);
	add_loop(root, query, estimate, spec, 0);

	workers = Max(tx_scan_workers(root, query->probe), tx_scan_workers(root, query->build));
	if (workers > 0 && query->rel->consider_parallel)
		add_loop(root, query, estimate, spec, workers);
}
