/*
 * index_plan.c
 *	  From arms to a CustomPath, and from that to a CustomScan.
 *
 * A path holds a stored TxScanSpec, whose key clauses are those that its arms enforce.  A scan of a
 * covering index has the tree's columns as its scan tuple, so the server makes its expressions
 * refer to those, and it then runs as a scan of any table does.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type_d.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/appendinfo.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "utils/selfuncs.h"

#include "compat.h"
#include "exec/scan/node.h"
#include "merge/range_keys.h"
#include "planner/frames.h"
#include "planner/index_plan.h"
#include "planner/scan_cost.h"
#include "planner/scan_plan.h"

/* Up to so many entries, merging them in order is cheaper than finding out which survive in whole
 * files. */
#define FEW_ENTRIES 50000

enum
{
	PRIVATE_NUMBERS,
	PRIVATE_EXPRS,
	PRIVATE_TREE_COLUMNS, /* NIL unless the index covers the query */
	PRIVATE_PREDICATE
};

/* Pseudoconstant ones too. */
static List *
bare_clauses(List *clauses)
{
	return list_concat(extract_actual_clauses(clauses, false),
					   extract_actual_clauses(clauses, true));
}

static List *
tree_columns(PlannerInfo *root, const TxIndexArm *arm, const TxSchema *schema)
{
	RelOptInfo *rel = arm->index->rel;
	List *columns = get_tlist_exprs(arm->index->indextlist, false);

	for (int i = 0; i < arm->index->nkeycolumns; i++)
		columns = lappend(columns, makeNullConst(INT2OID, -1, InvalidOid));
	for (int i = 0; i < schema->layout.nkeys; i++)
	{
		Form_pg_attribute column = TupleDescAttr(schema->desc, schema->layout.key_attno[i] - 1);

		columns = lappend(columns, makeVar(rel->relid, column->attnum, column->atttypid,
										   column->atttypmod, column->attcollation, 0));
	}
	return schema->layout.nkeys > 0 ? columns :
									  lappend(columns, makeNullConst(INT8OID, -1, InvalidOid));
}

typedef struct Coverage
{
	Index relid;
	List *columns;
} Coverage;

static bool
is_uncovered(Node *node, Coverage *coverage)
{
	ListCell *cell;

	if (node == NULL)
		return false;
	if (!IsA(node, Var))
		return !list_member(coverage->columns, node) &&
			   expression_tree_walker(node, is_uncovered, coverage);
	foreach(cell, coverage->columns)
		if (IsA(lfirst(cell), Var) && lfirst_node(Var, cell)->varattno == ((Var *) node)->varattno)
			return false;
	return ((Var *) node)->varno == (int) coverage->relid;
}

/* A clause that the index's predicate implies need not be tested, nor its columns had. */
static bool
is_implied(const RestrictInfo *clause, List *predicate)
{
	return predicate != NIL && !contain_mutable_functions((Node *) clause->clause) &&
		   predicate_implied_by(list_make1(clause->clause), predicate, false);
}

static List *
without_implied(List *clauses, List *predicate)
{
	List *others = NIL;
	ListCell *cell;

	foreach(cell, clauses)
		if (!is_implied(lfirst(cell), predicate))
			others = lappend(others, lfirst(cell));
	return others;
}

/* Rows that are locked or changed are wanted by their TIDs, which no index has. */
static List *
covering_columns(PlannerInfo *root, const TxIndexArm *arm, const TxSchema *schema, List *clauses)
{
	RelOptInfo *rel = arm->index->rel;
	Coverage coverage = {rel->relid};

	if (arm->tree == NULL || !enable_indexonlyscan)
		return NIL;
	coverage.columns = tree_columns(root, arm, schema);
	if (is_uncovered((Node *) rel->reltarget->exprs, &coverage) ||
		is_uncovered((Node *) bare_clauses(without_implied(clauses, arm->index->indpred)),
					 &coverage))
		return NIL;
	return coverage.columns;
}

static Plan *
plan_index_scan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
				List *children)
{
	List *columns = list_nth(path->custom_private, PRIVATE_TREE_COLUMNS);
	CustomScan *plan = makeNode(CustomScan);
	TxKeyMatch match = {0};
	TxScanSpec spec;
	ListCell *cell;

	plan->custom_private = list_nth(path->custom_private, PRIVATE_NUMBERS);
	plan->custom_exprs = list_nth(path->custom_private, PRIVATE_EXPRS);
	tx_scan_spec_load(&spec, plan);
	if (columns != NIL)
		clauses = without_implied(clauses, list_nth(path->custom_private, PRIVATE_PREDICATE));
	foreach(cell, clauses)
		if (list_member(spec.key_clauses, lfirst_node(RestrictInfo, cell)->clause))
			match.enforced = lappend(match.enforced, lfirst(cell));

	if (columns != NIL)
		plan->scan.plan.qual =
			tx_assign_clauses(root, rel, &spec, &match, clauses, path->path.pathkeys != NIL);
	else
		plan->scan.plan.qual =
			extract_actual_clauses(list_difference_ptr(clauses, match.enforced), false);
	foreach(cell, columns)
		plan->custom_scan_tlist =
			lappend(plan->custom_scan_tlist,
					makeTargetEntry(lfirst(cell), (AttrNumber) (foreach_current_index(cell) + 1),
									NULL, false));
	plan->scan.plan.targetlist = tlist;
	plan->scan.scanrelid = rel->relid;
	plan->flags = path->flags;
	plan->methods = columns != NIL ? &tx_covering_scan_methods : &tx_index_scan_methods;
	tx_scan_spec_store(&spec, plan);
	return &plan->scan.plan;
}

static List *
translate_for_partition(PlannerInfo *root, List *private, RelOptInfo *child)
{
	List *translated = list_copy(private);

	lfirst(list_nth_cell(translated, PRIVATE_EXPRS)) =
		tx_translate_to_child(root, list_nth(private, PRIVATE_EXPRS), child);
	return translated;
}

static const CustomPathMethods path_methods = {
	.CustomName = TX_INDEX_SCAN_NAME,
	.PlanCustomPath = plan_index_scan,
	.ReparameterizeCustomPathByChild = translate_for_partition,
};

static double
count_entries(PlannerInfo *root, const TxIndexArm *arm)
{
	RelOptInfo *rel = arm->index->rel;
	double entries =
		rel->tuples *
		clauselist_selectivity(root,
							   add_predicate_to_index_quals(unconstify(IndexOptInfo *, arm->index),
															arm->match.bounding),
							   (int) rel->relid, JOIN_INNER, NULL);

	/* No one knows how wide it is, so this is as far from one row as from all. */
	if (tx_is_joined_band(&arm->match))
		entries = sqrt(entries);
	return clamp_row_est(arm->match.lookup ? Min(entries, tx_estimate_ranges(root, &arm->match)) :
											 entries);
}

static TxScanSpec *
spec_of_arm(PlannerInfo *root, const TxIndexArm *arm, const Path *model, bool backward,
			double entries)
{
	TxScanSpec *spec = palloc0(sizeof(TxScanSpec));

	spec->index = arm->tree != NULL ? arm->index->indexoid : InvalidOid;
	spec->ordered = model->pathkeys != NIL || (arm->tree != NULL && entries <= FEW_ENTRIES);
	spec->backward = backward && model->pathkeys != NIL;
	spec->rows_wanted = model->pathkeys != NIL ? tx_few_rows_wanted(root, model->parent) : 0;
	spec->lookup = arm->match.lookup;
	spec->long_ranges =
		entries > TX_SHORT_RANGE_RECORDS * tx_estimate_ranges(root, &arm->match) * 4;
	spec->nprefix = arm->match.nprefix;
	spec->key_conditions = arm->match.conditions;
	spec->key_clauses = bare_clauses(arm->match.bounding);
	return spec;
}

/* The arm finds every row that meets all of these, so no later one need. */
static List *
clauses_found_by(const TxIndexArm *arm)
{
	return list_concat_copy(arm->index->indpred, bare_clauses(list_concat_copy(
													 arm->match.bounding, arm->match.bucketing)));
}

void
tx_add_index_path(PlannerInfo *root, const TxSchema *schema, List *arms, const Path *model,
				  bool backward)
{
	RelOptInfo *rel = model->parent;
	const TxIndexArm *only = list_length(arms) == 1 ? linitial(arms) : NULL;
	List *clauses = list_concat_copy(
		rel->baserestrictinfo, model->param_info != NULL ? model->param_info->ppi_clauses : NIL);
	List *columns = only != NULL ? covering_columns(root, only, schema, clauses) : NIL;
	CustomPath *custom = makeNode(CustomPath);
	CustomScan stored = {0};
	TxIndexWork work = {.covers = columns != NIL, .only = only != NULL ? &only->match : NULL};
	TxScanSpec spec = {0};
	ListCell *cell;

	foreach(cell, arms)
	{
		const TxIndexArm *arm = lfirst(cell);
		double entries = count_entries(root, arm);
		TxScanSpec *of_arm = spec_of_arm(root, arm, model, backward, entries);

		work.ranges += tx_estimate_ranges(root, &arm->match);
		work.entries += entries;
		if (only == NULL)
			of_arm->batch_clauses = clauses_found_by(arm);
		spec.arms = lappend(spec.arms, of_arm);
	}
	if (columns != NIL)
		spec = *(TxScanSpec *) linitial(spec.arms);
	spec.key_clauses = only != NULL ? bare_clauses(only->match.enforced) : NIL;
	tx_scan_spec_store(&spec, &stored);

	custom->path.pathtype = T_CustomScan;
	custom->path.parent = rel;
	custom->path.pathtarget = rel->reltarget;
	custom->path.param_info = model->param_info;
	custom->path.parallel_safe = rel->consider_parallel;
	custom->path.pathkeys = model->pathkeys;
	custom->flags = CUSTOMPATH_SUPPORT_BACKWARD_SCAN | CUSTOMPATH_SUPPORT_PROJECTION;
	custom->custom_private = list_make4(stored.custom_private, stored.custom_exprs, columns,
										only != NULL ? only->index->indpred : NIL);
	custom->methods = &path_methods;
	tx_cost_index_scan(root, &custom->path, &work,
					   only != NULL ? without_implied(clauses, only->index->indpred) : clauses);
	tx_add_operator_path(root, custom);
}
