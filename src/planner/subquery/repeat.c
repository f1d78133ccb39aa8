/*
 * repeat.c
 *	  Plans an index that is built on demand (exec/subquery/rescan.h), and a cache of answers.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "exec/subquery/rescan.h"
#include "planner/frames.h"
#include "planner/scan_clauses.h"
#include "planner/scan_path.h"
#include "planner/subquery/choose.h"
#include "planner/subquery/failure.h"
#include "planner/subquery/repeat.h"

/* To hash, sort and store a row. */
#define INDEXING_COST TX_NANOSECONDS(200)

/* Anything faster than this may as well be repeated. */
#define WORTH_AVOIDING TX_NANOSECONDS(10000)

/* A few rows that the primary key leads to come as quickly from the table as from an index. */
#define SHORT_RANGE TX_NANOSECONDS(30000)

/*
 * How often the subquery will run is not known yet.  Charging this share of a scan each time is too
 * little for a few runs and far too much for many, for which a join is better anyway.
 */
#define SHARE_OF_SCAN 0.25

/* Whether an expression uses a value that changes while the statement runs. */
static bool
has_varying_parameter(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind != PARAM_EXTERN;
	return IsA(node, SubPlan) || IsA(node, AlternativeSubPlan) ||
		   expression_tree_walker(node, has_varying_parameter, NULL);
}

static bool
has_outer_column(Node *node, PlannerInfo *root)
{
	Param *param = (Param *) node;
	ListCell *cell;

	if (node == NULL)
		return false;
	if (!IsA(node, Param) || param->paramkind != PARAM_EXEC)
		return expression_tree_walker(node, has_outer_column, root);
	while ((root = root->parent_root) != NULL)
		foreach(cell, root->plan_params)
			if (lfirst_node(PlannerParamItem, cell)->paramId == param->paramid)
				return true;
	return false;
}

/* The clause with the table's side first, if it is an equality by which to index; else NULL. */
static OpExpr *
as_index_key(PlannerInfo *root, RestrictInfo *clause)
{
	OpExpr *op = (OpExpr *) clause->clause;

	if (!IsA(op, OpExpr) || list_length(op->args) != 2 || !has_outer_column((Node *) op, root) ||
		!op_strict(op->opno) || !op_hashjoinable(op->opno, exprType(linitial(op->args))) ||
		!tx_is_harmless_operator(op->opno, op->args) || contain_subplans((Node *) op) ||
		contain_volatile_functions((Node *) op))
		return NULL;
	if (!contain_var_clause(linitial(op->args)) && OidIsValid(get_commutator(op->opno)))
		CommuteOpExpr(op = copyObject(op));
	return contain_var_clause(linitial(op->args)) && !contain_var_clause(lsecond(op->args)) &&
				   !has_varying_parameter(linitial(op->args), NULL) &&
				   tx_cannot_fail(linitial(op->args), NULL, 0) ?
			   op :
			   NULL;
}

static Plan *
plan_rescan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
			List *children)
{
	CustomScan *plan = makeNode(CustomScan);
	List *keys = lsecond(path->custom_private);
	List *others = lthird(path->custom_private);
	ListCell *cell;

	/* The keys go first, so that no other condition meets a row that only has the same hash. */
	plan->scan.plan.qual = copyObject(keys);
	foreach(cell, clauses)
		if (list_member_ptr(others, lfirst(cell)))
			plan->scan.plan.qual =
				lappend(plan->scan.plan.qual, lfirst_node(RestrictInfo, cell)->clause);
	plan->scan.plan.targetlist = tlist;
	plan->flags = path->flags;
	plan->custom_plans = children;
	plan->custom_exprs = keys;
	plan->custom_private = list_make1(linitial(path->custom_private));
	plan->custom_scan_tlist =
		make_tlist_from_pathtarget(((Path *) linitial(path->custom_paths))->pathtarget);
	plan->methods = &tx_rescan_methods;
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {
	.CustomName = TX_RESCAN_NAME,
	.PlanCustomPath = plan_rescan,
};

/* The columns that the output and some clauses need; NULL unless all are ordinary ones. */
static PathTarget *
columns_for(PlannerInfo *root, RelOptInfo *rel, List *keys, List *clauses)
{
	PathTarget *target = create_empty_pathtarget();
	ListCell *cell;

	add_new_columns_to_pathtarget(target, rel->reltarget->exprs);
	add_new_columns_to_pathtarget(
		target, pull_var_clause((Node *) list_make2(keys, get_actual_clauses(clauses)),
								PVC_INCLUDE_PLACEHOLDERS));
	foreach(cell, target->exprs)
		if (!IsA(lfirst(cell), Var) || lfirst_node(Var, cell)->varattno <= 0)
			return NULL;
	if (list_length(target->exprs) >= MaxHeapAttributeNumber)
		return NULL;
	return set_pathtarget_cost_width(root, target);
}

/* The server takes a scan's clauses from its relation, so this one has a copy of that. */
static Path *
scan_with_clauses(PlannerInfo *root, RelOptInfo *rel, PathTarget *target, List *clauses)
{
	RelOptInfo *copy = memcpy(palloc(sizeof(RelOptInfo)), rel, sizeof(RelOptInfo));
	Path *path = linitial(rel->pathlist);
	Size size = IsA(path, SubqueryScanPath) ? sizeof(SubqueryScanPath) : sizeof(Path);

	copy->baserestrictinfo = clauses;
	copy->reltarget = target;
	copy->rows =
		clamp_row_est(rel->tuples * clauselist_selectivity(root, clauses, 0, JOIN_INNER, NULL));
	if (rel->rtekind == RTE_RELATION)
		return tx_scanner_path(root, copy, target, false, 0);
	if ((path->pathtype != T_SubqueryScan && path->pathtype != T_CteScan) ||
		path->param_info != NULL)
		return NULL;
	path = memcpy(palloc(size), path, size);
	path->parent = copy;
	path->pathtarget = target;
	path->rows = copy->rows;
	return path;
}

static void
add_rescan_path(PlannerInfo *root, RelOptInfo *rel, Path *one, Path *whole, List *keys, List *late)
{
	CustomPath *custom = makeNode(CustomPath);
	Path *path = &custom->path;
	Cost per_row = tx_row_cost(one->pathtarget);
	Cost scan = one->total_cost + one->rows * per_row;
	Cost build = whole->total_cost + whole->rows * (per_row + INDEXING_COST);
	double candidates = whole->rows * clauselist_selectivity(root, keys, 0, JOIN_INNER, NULL);
	QualCost qual;

	cost_qual_eval(&qual, list_concat_copy(keys, late), root);
	path->pathtype = T_CustomScan;
	path->parent = rel;
	path->pathtarget = rel->reltarget;
	path->rows = rel->rows;
	path->startup_cost = qual.startup + rel->reltarget->cost.startup;
	path->total_cost = path->startup_cost + SHARE_OF_SCAN * one->total_cost +
					   candidates * (per_row + qual.per_tuple);
	custom->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	custom->custom_paths = one == whole ? list_make1(one) : list_make2(one, whole);
	custom->custom_private =
		list_make3(makeInteger((int) Min(build / scan + 1, PG_INT32_MAX)), keys, late);
	custom->methods = &path_methods;
	tx_add_operator_path(root, custom);
}

/* Whether a CTE that has been planned so far is recursive. */
static bool
has_recursion(const PlannerGlobal *global)
{
	ListCell *cell;

	foreach(cell, global->subroots)
		if (lfirst_node(PlannerInfo, cell)->hasRecursion)
			return true;
	return false;
}

/* An index reads all rows, of which a recursion may have no end. */
static bool
may_be_indexed(PlannerInfo *root, RelOptInfo *rel)
{
	RangeTblEntry *rte = planner_rt_fetch(rel->relid, root);

	if (rte->rtekind == RTE_RELATION)
		return tx_rel_schema(root, rel) != NULL;
	return !rte->inh && !IS_DUMMY_REL(rel) && tx_rel_reads_txtable(root, rel) &&
		   !contain_volatile_functions((Node *) rte->subquery) && !has_recursion(root->glob);
}

static bool
seeks_key(PlannerInfo *root, RelOptInfo *rel, List *clauses)
{
	const TxSchema *schema = tx_rel_schema(root, rel);
	TxKeyMatch match = {0};

	if (schema != NULL)
		tx_match_key(&match, root, rel, &schema->key, clauses, false);
	return match.nprefix > 0;
}

void
tx_add_rescan_path(PlannerInfo *root, RelOptInfo *rel)
{
	List *constant = NIL; /* those that the index is built under */
	List *early = NIL;	  /* those that a single scan applies */
	List *late = NIL;	  /* those that follow either, after the keys */
	List *keys = NIL;
	PathTarget *target;
	Path *one;
	Path *whole;
	ListCell *cell;

	if (root->parent_root == NULL || !tx_enable_decorrelation || root->rowMarks != NIL ||
		root->parse->commandType != CMD_SELECT || rel->pathlist == NIL ||
		((Path *) linitial(rel->pathlist))->total_cost < WORTH_AVOIDING ||
		!may_be_indexed(root, rel))
		return;
	foreach(cell, rel->baserestrictinfo)
	{
		RestrictInfo *clause = lfirst(cell);
		OpExpr *key = as_index_key(root, clause);
		bool harmless = tx_cannot_fail((Node *) clause->clause, NULL, 0);

		/* It would be called for fewer rows than before. */
		if (contain_volatile_functions((Node *) clause))
			return;
		if (clause->pseudoconstant)
			continue;
		if (key != NULL || harmless)
			early = lappend(early, clause);
		if (key != NULL)
			keys = lappend(keys, key);
		else if (harmless && !has_varying_parameter((Node *) clause->clause, NULL))
			constant = lappend(constant, clause);
		else
			late = lappend(late, clause);
	}

	/* A copy, with no keys, beats starting a scan of a small table. */
	if (keys == NIL && (rel->rtekind != RTE_RELATION || rel->tuples > TX_MAX_COPIED_ROWS ||
						!has_outer_column((Node *) get_actual_clauses(late), root)))
		return;
	if ((target = columns_for(root, rel, keys, late)) == NULL)
		return;

	/* Only a table has a faster way to the rows of one key. */
	whole = scan_with_clauses(root, rel, target, constant);
	one = rel->rtekind == RTE_RELATION ? scan_with_clauses(root, rel, target, early) : whole;
	if (one != NULL && whole != NULL &&
		one->total_cost >= (seeks_key(root, rel, early) ? SHORT_RANGE : WORTH_AVOIDING))
		add_rescan_path(root, rel, one, whole, keys, late);
}

/* False if some value cannot be hashed. */
static bool
find_outer_values(PlannerInfo *root, List **params, List **equalities)
{
	ListCell *cell;

	foreach(cell, root->parent_root->plan_params)
	{
		PlannerParamItem *item = lfirst(cell);
		Param *param = makeNode(Param);
		TypeCacheEntry *type =
			lookup_type_cache(exprType(item->item), TYPECACHE_EQ_OPR | TYPECACHE_HASH_PROC);

		if (!OidIsValid(type->eq_opr) || !OidIsValid(type->hash_proc) ||
			type_is_rowtype(type->type_id))
			return false;
		param->paramkind = PARAM_EXEC;
		param->paramid = item->paramId;
		param->paramtype = type->type_id;
		param->paramtypmod = exprTypmod(item->item);
		param->paramcollid = exprCollation(item->item);
		param->location = -1;
		*params = lappend(*params, param);
		*equalities = lappend_oid(*equalities, type->eq_opr);
	}
	return true;
}

static bool
is_worth_caching(Path *path)
{
	return path->total_cost >= SHARE_OF_SCAN * WORTH_AVOIDING && !IsA(path, MinMaxAggPath);
}

void
tx_memoize_subquery(PlannerInfo *root, RelOptInfo *final)
{
	Query *query = root->parse;
	List *params = NIL;
	List *equalities = NIL;
	ListCell *cell;

	/* The outer query has relations by the time that it plans a subquery in FROM. */
	if (root->parent_root == NULL || root->parent_root->plan_params == NIL ||
		root->parent_root->simple_rel_array != NULL || !tx_enable_decorrelation ||
		!enable_memoize || final->pathlist == NIL || !is_worth_caching(linitial(final->pathlist)))
		return;

	/* Subqueries of its own have been planned, and no longer show what they call. */
	if (query->hasSubLinks || query->cteList != NIL || query->rowMarks != NIL ||
		!tx_rel_reads_txtable(root, final) || contain_volatile_functions((Node *) query) ||
		!find_outer_values(root, &params, &equalities))
		return;
	foreach(cell, final->pathlist)
	{
		Path *path = lfirst(cell);
		MemoizePath *cache;

		if (!is_worth_caching(path))
			continue;

		/* Values must be the same in every bit.  Only the first row of EXISTS is ever read. */
		cache = create_memoize_path(root, path->parent, path, params, equalities,
									query->targetList == NIL && root->tuple_fraction == 1, true, 1);
		cache->path.parent = final;
		cache->path.pathtarget = path->pathtarget;
		lfirst(cell) = cache;
	}
}
