/*
 * scan_path.c
 *	  Offers the planner the ways to scan a txtable table.
 */
#include "postgres.h"

#include "access/table.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "exec/project.h"
#include "exec/scan/node.h"
#include "expr/operand.h"
#include "history/time_travel.h"
#include "planner/ctid.h"
#include "planner/index_path.h"
#include "planner/rel_notes.h"
#include "planner/scan_path.h"
#include "planner/scan_plan.h"
#include "planner/vector_memory.h"
#include "txn/table.h"

/* Bounds the planning time of a table that is joined to many others on its key. */
#define MAX_PARAMETERIZATIONS 32

/* Workers are counted by heap pages; scanning this many rows is as much work as one. */
#define ROWS_PER_PAGE 100

bool tx_enable_custom_scan = true;

static bool
is_txtable_rel(RelOptInfo *rel, RangeTblEntry *rte)
{
	return rte->rtekind == RTE_RELATION && !rte->inh && !IS_DUMMY_REL(rel) &&
		   tx_relid_is_txtable(rte->relid);
}

static bool
has_current_of(RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->baserestrictinfo)
		if (IsA(lfirst_node(RestrictInfo, cell)->clause, CurrentOfExpr))
			return true;
	return false;
}

const TxSchema *
tx_rel_schema(PlannerInfo *root, RelOptInfo *rel)
{
	RangeTblEntry *rte;
	Relation table;
	const TxSchema *schema;

	if (!tx_enable_custom_scan || !IS_SIMPLE_REL(rel))
		return NULL;
	rte = planner_rt_fetch(rel->relid, root);
	if (!is_txtable_rel(rel, rte) || has_current_of(rel) || tx_ctid_path(root, rel) != NULL)
		return NULL;
	if (rte->tablesample != NULL && !tx_is_time_travel(rte))
		return NULL;

	/* A partitionwise join translates lateral arguments only for the server's own sample scan. */
	if (rte->tablesample != NULL && rel->reloptkind == RELOPT_OTHER_MEMBER_REL &&
		enable_partitionwise_join && !bms_is_empty(rel->lateral_relids))
		return NULL;

	table = table_open(rte->relid, NoLock);
	schema = tx_table(table)->schema;
	table_close(table, NoLock);
	return schema;
}

static Expr *
key_var(PlannerInfo *root, RelOptInfo *rel, const TxKeyColumn *column)
{
	Oid type;
	int32 typmod;
	Oid collation;

	get_atttypetypmodcoll(planner_rt_fetch(rel->relid, root)->relid, column->attno, &type, &typmod,
						  &collation);
	return (Expr *) makeVar(rel->relid, column->attno, type, typmod, collation, 0);
}

/* What the query can use of the stored key order. */
static List *
key_pathkeys(PlannerInfo *root, RelOptInfo *rel, const TxKeyDesc *key, bool backward)
{
	List *pathkeys = NIL;

	for (int i = 0; i < key->ncolumns && key->columns[i].attno != TX_ATTR_ROW_NUMBER; i++)
	{
		const TxKeyColumn *column = &key->columns[i];
		TypeCacheEntry *type = lookup_type_cache(column->type, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
		List *found = tx_expression_pathkey(root, key_var(root, rel, column),
											backward ? type->gt_opr : type->lt_opr, rel->relids);

		if (found == NIL)
			break;
		if (EC_MUST_BE_REDUNDANT(linitial_node(PathKey, found)->pk_eclass))
			continue;
		if (!column->sql_order)
			break;
		pathkeys = list_append_unique_ptr(pathkeys, linitial(found));
	}
	return truncate_useless_pathkeys(root, rel, pathkeys);
}

static bool
uses_join_clause(const TxKeyMatch *match, Path *path)
{
	ListCell *cell;

	foreach(cell, path->param_info->ppi_clauses)
		if (list_member_ptr(match->bounding, lfirst(cell)) ||
			list_member_ptr(match->bucketing, lfirst(cell)))
			return true;
	return false;
}

/* NULL if there is none that fits in memory. */
static Path *
ordered_path(PlannerInfo *root, RelOptInfo *rel, const TxKeyDesc *key, TxScanChoice choice,
			 List *pathkeys)
{
	TxKeyMatch match;
	Path *path =
		tx_make_scan_path(root, rel, key, rel->reltarget, rel->lateral_relids, 0, &choice, &match);
	TxOrderedFit fit;

	path->pathkeys = pathkeys;
	fit = tx_ordered_scan_fit(root, path, key, &choice, &match);
	if (fit != TX_FIT_KEYS)
		return fit == TX_FIT_ROWS ? path : NULL;
	choice.by_key = true;
	path =
		tx_make_scan_path(root, rel, key, rel->reltarget, rel->lateral_relids, 0, &choice, &match);
	path->pathkeys = pathkeys;
	return path;
}

static void
add_ordered_paths(PlannerInfo *root, RelOptInfo *rel, const TxKeyDesc *key, TxScanChoice choice)
{
	choice.ordered = true;
	for (int backward = 0; backward <= 1; backward++)
	{
		List *pathkeys = key_pathkeys(root, rel, key, backward);
		Path *path;

		choice.backward = backward;
		if (pathkeys != NIL && (path = ordered_path(root, rel, key, choice, pathkeys)) != NULL)
			add_path(rel, path);
	}
}

/* With enable_seqscan off, an index is read rather than the whole table, as on heap. */
static bool
is_shunned(RelOptInfo *rel, const TxKeyMatch *match)
{
	return !enable_seqscan && match->conditions == NIL &&
		   tx_rel_notes(rel)->operators[TX_INPUT_WHOLE] != NULL;
}

/* The paths that need no more of other relations than any path does. */
static void
add_own_paths(PlannerInfo *root, RelOptInfo *rel, const TxKeyDesc *key)
{
	TxScanChoice choice = {.use_arrays = true};
	TxKeyMatch match;

	for (;;)
	{
		Path *path = tx_make_scan_path(root, rel, key, rel->reltarget, rel->lateral_relids, 0,
									   &choice, &match);
		int workers;

		/* Statistics do not know that a key of several columns is unique. */
		if (path->param_info == NULL)
			rel->rows = path->rows;
		if (is_shunned(rel, &match))
			break;
		add_path(rel, path);
		if (has_useful_pathkeys(root, rel))
			add_ordered_paths(root, rel, key, choice);

		if (!match.lookup && !match.has_arrays && (workers = tx_scan_workers(root, rel)) > 0)
			add_partial_path(rel, tx_make_scan_path(root, rel, key, rel->reltarget, NULL, workers,
													&choice, &match));

		/* A long IN list may do better as a filter. */
		if (!match.has_arrays)
			break;
		choice.use_arrays = false;
	}
}

static bool
is_key_member(PlannerInfo *root, RelOptInfo *rel, EquivalenceClass *class,
			  EquivalenceMember *member, void *arg)
{
	const TxKeyColumn *column = arg;
	Var *var = (Var *) tx_strip_relabel(member->em_expr);

	return IsA(var, Var) && var->varno == rel->relid && var->varattno == column->attno;
}

/* The join clauses that may be key conditions. */
static List *
key_join_clauses(PlannerInfo *root, RelOptInfo *rel, const TxKeyDesc *key)
{
	List *clauses = NIL;
	ListCell *cell;

	for (int i = 0; rel->has_eclass_joins && i < key->ncolumns; i++)
		clauses = list_concat(
			clauses, generate_implied_equalities_for_column(
						 root, rel, is_key_member, &key->columns[i], rel->lateral_referencers));
	foreach(cell, rel->joininfo)
		if (join_clause_is_movable_to(lfirst(cell), rel) &&
			tx_is_key_clause(root, rel, key, lfirst(cell)))
			clauses = lappend(clauses, lfirst(cell));
	return clauses;
}

static List *
add_relids(List *sets, Relids relids)
{
	ListCell *cell;

	foreach(cell, sets)
		if (bms_equal(lfirst(cell), relids))
			return sets;
	return lappend(sets, relids);
}

/* The sets of other relations that can supply key conditions, alone or together. */
static List *
find_parameterizations(PlannerInfo *root, RelOptInfo *rel, const TxKeyDesc *key)
{
	List *sets = NIL;
	int nsingle;
	ListCell *cell;

	foreach(cell, key_join_clauses(root, rel, key))
	{
		Relids outer =
			bms_union(lfirst_node(RestrictInfo, cell)->clause_relids, rel->lateral_relids);

		outer = bms_del_member(outer, rel->relid);
		if (!bms_equal(outer, rel->lateral_relids))
			sets = add_relids(sets, outer);
	}

	nsingle = key->ncolumns > 1 ? list_length(sets) : 0;
	for (int i = 0; i < list_length(sets); i++)
		for (int j = 0; j < Min(i, nsingle) && list_length(sets) < MAX_PARAMETERIZATIONS; j++)
			sets = add_relids(sets, bms_union(list_nth(sets, i), list_nth(sets, j)));
	return sets;
}

static void
add_parameterized_paths(PlannerInfo *root, RelOptInfo *rel, const TxKeyDesc *key)
{
	TxScanChoice choice = {.use_arrays = true};
	ListCell *cell;

	foreach(cell, find_parameterizations(root, rel, key))
	{
		TxKeyMatch match;
		Path *path =
			tx_make_scan_path(root, rel, key, rel->reltarget, lfirst(cell), 0, &choice, &match);

		if (uses_join_clause(&match, path))
			add_path(rel, path);
	}
}

/* The custom scan can do all that these can, and is never slower. */
static void
remove_plain_scans(RelOptInfo *rel)
{
	ListCell *cell;

	rel->partial_pathlist = NIL;
	foreach(cell, rel->pathlist)
	{
		NodeTag type = ((Path *) lfirst(cell))->pathtype;

		if (type == T_SeqScan || type == T_SampleScan || type == T_Material)
			rel->pathlist = foreach_delete_current(rel->pathlist, cell);
	}
}

/* No index can better the lookup of one key. */
static void
add_all_paths(PlannerInfo *root, RelOptInfo *rel, const TxSchema *schema)
{
	TxKeyMatch match = {0};

	if (list_length(rel->indexlist) > 1)
		tx_match_key(&match, root, rel, &schema->key, rel->baserestrictinfo, false);
	if (!match.lookup)
		tx_add_index_paths(root, rel, schema);
	add_own_paths(root, rel, &schema->key);
	if (schema->layout.nkeys > 0)
		add_parameterized_paths(root, rel, &schema->key);
}

void
tx_add_scan_paths(PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *rte)
{
	if (is_txtable_rel(rel, rte))
	{
		const TxSchema *schema = tx_rel_schema(root, rel);
		Path *by_ctid;

		tx_restrict_ctid_use(rel, rte->relid);
		by_ctid = tx_ctid_path(root, rel);
		if (by_ctid != NULL)
			rel->pathlist = list_make1(by_ctid);
		else if (schema != NULL)
		{
			remove_plain_scans(rel);
			add_all_paths(root, rel, schema);
		}
	}
}

int
tx_scan_workers(PlannerInfo *root, RelOptInfo *rel)
{
	if (!rel->consider_parallel || !bms_is_empty(rel->lateral_relids))
		return 0;
	return compute_parallel_worker(rel, Max(rel->pages, rel->tuples / ROWS_PER_PAGE), -1,
								   max_parallel_workers_per_gather);
}

Path *
tx_scanner_path(PlannerInfo *root, RelOptInfo *rel, PathTarget *target, bool ordered, int workers)
{
	const TxSchema *schema = tx_rel_schema(root, rel);
	TxScanChoice choice = {.use_arrays = true, .ordered = ordered, .slices = true};
	TxKeyMatch match;
	Path *path;
	Path *filtering;

	if (schema == NULL || !bms_is_empty(rel->lateral_relids) ||
		extract_actual_clauses(rel->baserestrictinfo, true) != NIL)
		return NULL;
	path = tx_make_scan_path(root, rel, &schema->key, target, NULL, workers, &choice, &match);
	if (!match.has_arrays)
		return is_shunned(rel, &match) ? NULL : path;
	choice.use_arrays = false;
	filtering = tx_make_scan_path(root, rel, &schema->key, target, NULL, workers, &choice, &match);
	return filtering->total_cost < path->total_cost ? filtering : path;
}

void
tx_scan_path_init(void)
{
	DefineCustomBoolVariable("txtable.enable_custom_scan",
							 "Lets the planner use txtable's own scans, with pruning and lookups.",
							 NULL, &tx_enable_custom_scan, true, PGC_USERSET, GUC_EXPLAIN, NULL,
							 NULL, NULL);
	RegisterCustomScanMethods(&tx_scan_methods);
	RegisterCustomScanMethods(&tx_index_scan_methods);
	RegisterCustomScanMethods(&tx_covering_scan_methods);
	RegisterCustomScanMethods(&tx_project_methods);
}
