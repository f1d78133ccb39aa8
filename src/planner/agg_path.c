/*
 * agg_path.c
 *	  Offers the planner vector aggregates and bucket-local GROUP BY.
 */
#include "postgres.h"

#include "compat.h"

#include "executor/nodeAgg.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "optimizer/prep.h"
#include "optimizer/tlist.h"
#include "utils/guc.h"
#include "utils/selfuncs.h"

#include "exec/aggregate/node.h"
#include "planner/agg_path.h"
#include "planner/agg_vector.h"
#include "planner/bucket_path.h"
#include "planner/frames.h"
#include "planner/scan_cost.h"
#include "planner/scan_path.h"

#define MIN_PREFIXES 5000

typedef struct Grouping
{
	PlannerInfo *root;
	RelOptInfo *input;
	RelOptInfo *output;
	GroupPathExtraData *extra;
	TxAggQuery *query; /* NULL if the vector aggregate is out */
	double ngroups;
} Grouping;

static bool
groups_by(const Grouping *grouping, const TxKeyColumn *column)
{
	ListCell *lc;

	foreach(lc, tx_group_clause(grouping->root))
	{
		SortGroupClause *clause = lfirst(lc);
		Node *expr = get_sortgroupclause_expr(clause, grouping->extra->targetList);

		if (tx_is_key_equality(grouping->input, column, expr, clause->eqop, exprCollation(expr)))
			return true;
	}
	return false;
}

/* With few values of the leading columns, some ranges would be far larger than others. */
static bool
has_many_prefixes(const Grouping *grouping, const TxKeyDesc *key, int nprefix)
{
	RelOptInfo *rel = grouping->input;
	List *columns = NIL;

	for (int i = 0; i < nprefix; i++)
		columns = lappend(columns, makeVar(rel->relid, key->columns[i].attno, key->columns[i].type,
										   -1, key->columns[i].collation, 0));
	return estimate_num_groups(grouping->root, columns, rel->rows, NULL, NULL) >= MIN_PREFIXES;
}

/* Fills in the spec, but for nranges.  False if some group may span parts. */
static bool
is_local_to_parts(const Grouping *grouping, const TxKeyDesc *key, TxLoopSpec *spec)
{
	*spec = (TxLoopSpec){TX_LOOP_GROUP, key->nbuckets, 1, 0};
	for (int i = 0; i < key->ncolumns; i++)
	{
		bool grouped = groups_by(grouping, &key->columns[i]);

		if (!grouped && key->columns[i].in_bucket_key && key->nbuckets > 1)
			spec->across_buckets = true;
		if (grouped && spec->nprefix == i)
			spec->nprefix++;
	}
	return !spec->across_buckets ||
		   (spec->nprefix > 0 && has_many_prefixes(grouping, key, spec->nprefix));
}

static Path *
vector_part_path(const Grouping *grouping, TxLoopSpec *spec, int workers)
{
	Path *scan;
	Path *path;

	tx_choose_ranges(
		spec, grouping->input, grouping->input->rows,
		tx_agg_group_bytes(grouping->query) * grouping->ngroups / grouping->input->rows, workers);
	scan = tx_part_path(grouping->root, grouping->input, grouping->query->input, spec, false);
	if (scan == NULL)
		return NULL;
	path = (Path *) tx_agg_path(grouping->root, grouping->output, grouping->query, scan,
								clamp_row_est(grouping->ngroups / tx_loop_parts(spec)), false);
	path->total_cost +=
		path->rows * (tx_row_cost(path->pathtarget) + path->pathtarget->cost.per_tuple);
	return path;
}

/* The server's own aggregation, which knows every aggregate. */
static Path *
ordinary_part_path(const Grouping *grouping, TxLoopSpec *spec, int workers)
{
	PlannerInfo *root = grouping->root;
	RelOptInfo *rel = grouping->input;
	bool hashed = enable_hashagg && (grouping->extra->flags & GROUPING_CAN_USE_HASH) != 0;
	PathTarget *columns = create_empty_pathtarget();
	AggClauseCosts costs = {0};
	double bytes;
	Path *path;

	if (!hashed && (grouping->extra->flags & GROUPING_CAN_USE_SORT) == 0)
		return NULL;
	get_agg_clause_costs(root, AGGSPLIT_SIMPLE, &costs);
	bytes = hash_agg_entry_size(hashed ? list_length(root->aggtransinfos) : 0,
								rel->reltarget->width, hashed ? costs.transitionSpace : 0);
	tx_choose_ranges(spec, rel, rel->rows, hashed ? bytes * grouping->ngroups / rel->rows : bytes,
					 workers);

	add_new_columns_to_pathtarget(
		columns, pull_var_clause((Node *) rel->reltarget->exprs, PVC_INCLUDE_PLACEHOLDERS));
	path = tx_part_path(root, rel, set_pathtarget_cost_width(root, columns), spec, true);
	if (path == NULL)
		return NULL;
	path = (Path *) create_projection_path(root, rel, path, rel->reltarget);

	/* There is nothing to sort by if WHERE makes every key a constant. */
	if (!hashed && root->group_pathkeys != NIL)
		path = (Path *) create_sort_path(root, grouping->output, path, root->group_pathkeys, -1);
	return (Path *) create_agg_path(root, grouping->output, path, grouping->output->reltarget,
									hashed ? AGG_HASHED : AGG_SORTED, AGGSPLIT_SIMPLE,
									tx_group_clause(root), (List *) grouping->extra->havingQual,
									&costs, clamp_row_est(grouping->ngroups / tx_loop_parts(spec)));
}

static Path *
bucket_local_path(const Grouping *grouping, TxLoopSpec spec, int workers)
{
	Path *part =
		(grouping->query != NULL ? vector_part_path : ordinary_part_path)(grouping, &spec, workers);
	Selectivity kept = clauselist_selectivity(grouping->root, (List *) grouping->extra->havingQual,
											  0, JOIN_INNER, NULL);

	if (part == NULL || tx_loop_parts(&spec) == 1)
		return NULL;
	return tx_loop_path(grouping->output, part, &spec, grouping->ngroups * kept, workers);
}

static void
add_bucket_local_paths(Grouping *grouping)
{
	PlannerInfo *root = grouping->root;
	RelOptInfo *output = grouping->output;
	const TxSchema *schema = tx_rel_schema(root, grouping->input);
	Node *target = (Node *) output->reltarget->exprs;
	TxLoopSpec spec;
	int workers;
	Path *path;

	/* The loop's columns are matched to its child's by their expressions. */
	if (schema == NULL || tx_group_clause(root) == NIL || root->parse->groupingSets != NIL ||
		root->parse->hasTargetSRFs || contain_volatile_functions(target) ||
		contain_subplans(target) || !is_local_to_parts(grouping, &schema->key, &spec))
		return;
	grouping->ngroups = estimate_num_groups(
		root, get_sortgrouplist_exprs(tx_group_clause(root), grouping->extra->targetList),
		grouping->input->rows, NULL, NULL);
	if ((path = bucket_local_path(grouping, spec, 0)) != NULL)
		add_path(output, path);

	workers = output->consider_parallel ? tx_scan_workers(root, grouping->input) : 0;
	if (workers > 0 && (path = bucket_local_path(grouping, spec, workers)) != NULL &&
		path->parallel_safe)
	{
		double rows = path->rows * tx_parallel_divisor(workers);

		add_partial_path(output, tx_copy_operator_path(path));
		add_path(output,
				 (Path *) create_gather_path(root, output, path, output->reltarget, NULL, &rows));
	}
}

static void
consider_grouping(Grouping *grouping)
{
	PlannerInfo *root = grouping->root;

	if (tx_enable_vector_agg)
		grouping->query = tx_agg_query(root, grouping->output, grouping->extra);
	if (grouping->query != NULL)
		tx_add_agg_paths(root, grouping->input, grouping->output, grouping->query);
	if (tx_enable_bucket_local)
		add_bucket_local_paths(grouping);
}

static void
consider_distinct(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output)
{
	TxAggQuery *query = tx_enable_vector_agg ? tx_distinct_query(root, input) : NULL;

	if (query != NULL)
		tx_add_agg_paths(root, input, output, query);
}

void
tx_add_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
				   RelOptInfo *output, void *extra)
{
	if ((stage != UPPERREL_GROUP_AGG && stage != UPPERREL_DISTINCT) || IS_DUMMY_REL(input) ||
		!tx_rel_reads_txtable(root, input))
		return;
	if (stage == UPPERREL_GROUP_AGG)
		consider_grouping(&(Grouping){root, input, output, extra});
	else
		consider_distinct(root, input, output);
}

void
tx_agg_path_init(void)
{
	DefineCustomBoolVariable(
		"txtable.enable_vector_agg",
		"Lets the planner aggregate and join txtable tables by column vectors.", NULL,
		&tx_enable_vector_agg, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomBoolVariable("txtable.enable_bucket_local",
							 "Lets the planner group and join txtable tables bucket by bucket.",
							 NULL, &tx_enable_bucket_local, true, PGC_USERSET, GUC_EXPLAIN, NULL,
							 NULL, NULL);
	tx_agg_node_register();
	tx_loop_register();
}
