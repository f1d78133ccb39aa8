/*
 * agg_query.c
 *	  Takes a grouping query apart for the vector aggregate, and finds a path for its input.
 */
#include "postgres.h"

#include "compat.h"

#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/appendinfo.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "port/pg_bitutils.h"
#include "utils/typcache.h"

#include "exec/aggregate/top.h"
#include "planner/agg_query.h"
#include "planner/join_vector.h"
#include "planner/scan_path.h"

/* Adds what an output expression needs of a group.  True if that is something unknown. */
static bool
gather_outputs(Node *node, TxAggSpec *spec)
{
	TxAggFunction function;

	if (node == NULL || list_member(spec->columns, node))
		return false;
	if (IsA(node, Aggref))
	{
		spec->aggregates = list_append_unique(spec->aggregates, node);
		return !tx_agg_function((Aggref *) node, &function);
	}
	if (IsA(node, Var))
	{
		spec->columns = lappend(spec->columns, node);
		return false;
	}
	return IsA(node, GroupingFunc) || IsA(node, PlaceHolderVar) ||
		   expression_tree_walker(node, gather_outputs, spec);
}

static List *
all_expressions(const TxAggSpec *spec)
{
	return list_concat_copy(spec->columns, spec->aggregates);
}

/* The value of LIMIT or OFFSET, or -1 unless it is a small constant. */
static int
small_count(Node *node)
{
	Const *count = (Const *) node;

	if (!IsA(count, Const) || count->constisnull ||
		(uint64) DatumGetInt64(count->constvalue) > TX_MAX_TOP_COUNT)
		return -1;
	return (int) DatumGetInt64(count->constvalue);
}

/*
 * Groups may be skipped if nothing but ORDER BY and LIMIT lies ahead of them: no condition that
 * could drop the best ones, and no expression that could raise an error.
 */
static void
find_top(PlannerInfo *root, TxAggQuery *query, List *tlist)
{
	Query *parse = root->parse;
	TxAggSpec *spec = &query->spec;
	SortGroupClause *order;
	TypeCacheEntry *type;
	TxAggFunction function;
	Node *first;
	int count, offset;

	if (parse->limitCount == NULL || parse->sortClause == NIL || parse->distinctClause != NIL ||
		!spec->grouped || query->having != NIL ||
		list_difference(get_tlist_exprs(tlist, true), all_expressions(spec)) != NIL)
		return;
	count = small_count(parse->limitCount);
	offset = parse->limitOffset != NULL ? small_count(parse->limitOffset) : 0;
	order = linitial(parse->sortClause);
	first = get_sortgroupclause_expr(order, tlist);
	if (count <= 0 || offset < 0 || !IsA(first, Aggref) ||
		!tx_agg_function((Aggref *) first, &function) || !tx_top_can_rank(&function))
		return;
	type = lookup_type_cache(exprType(first), TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
	if (order->sortop != type->lt_opr && order->sortop != type->gt_opr)
		return;

	spec->top_count = count + offset;
	spec->top_descending = order->sortop == type->gt_opr;
	while (!equal(list_nth(spec->aggregates, spec->top_aggregate), first))
		spec->top_aggregate++;
}

static Cost
cost_of(PlannerInfo *root, Node *clause)
{
	QualCost cost;

	cost_qual_eval_node(&cost, clause, root);
	return cost.per_tuple;
}

/* The server's order, in which a cheap condition guards a dearer one that could raise an error. */
static List *
cheapest_first(PlannerInfo *root, List *clauses)
{
	List *sorted = NIL;
	ListCell *lc;

	foreach(lc, clauses)
	{
		Cost cost = cost_of(root, lfirst(lc));
		int place = list_length(sorted);

		while (place > 0 && cost_of(root, list_nth(sorted, place - 1)) > cost)
			place--;
		sorted = list_insert_nth(sorted, place, lfirst(lc));
	}
	return sorted;
}

TxAggQuery *
tx_agg_query(PlannerInfo *root, RelOptInfo *grouped, GroupPathExtraData *extra)
{
	TxAggQuery *query = palloc0(sizeof(TxAggQuery));
	TxAggSpec *spec = &query->spec;
	Node *all;
	ListCell *lc;

	spec->grouped = root->parse->groupClause != NIL;
	if (spec->grouped && (!enable_hashagg || !grouping_is_hashable(tx_group_clause(root))))
		return NULL;
	foreach(lc, tx_group_clause(root))
	{
		SortGroupClause *clause = lfirst(lc);

		spec->columns = lappend(spec->columns, get_sortgroupclause_expr(clause, extra->targetList));
		spec->operators = lappend_oid(spec->operators, clause->eqop);
	}
	query->having = cheapest_first(root, (List *) extra->havingQual);
	if (gather_outputs((Node *) grouped->reltarget->exprs, spec) ||
		gather_outputs((Node *) query->having, spec))
		return NULL;

	all = (Node *) all_expressions(spec);
	if (!tx_expr_is_supported(all) || !tx_expr_fits_memory(all))
		return NULL;
	query->input = create_empty_pathtarget();
	foreach(lc, pull_var_clause(all, PVC_RECURSE_AGGREGATES | PVC_INCLUDE_PLACEHOLDERS))
	{
		if (!IsA(lfirst(lc), Var) || lfirst_node(Var, lc)->varattno <= 0)
			return NULL;

		/* EXPLAIN looks for a record's field names in child plans, which a scan tuple hides. */
		if (lfirst_node(Var, lc)->vartype == RECORDOID)
			return NULL;
		add_new_column_to_pathtarget(query->input, lfirst(lc));
	}
	set_pathtarget_cost_width(root, query->input);
	find_top(root, query, extra->targetList);
	return query;
}

static Node *
bind_vars(Node *node, List *inputs)
{
	ListCell *lc;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, bind_vars, inputs);
	foreach(lc, inputs)
		if (equal(lfirst(lc), node))
			return (Node *) makeVar(OUTER_VAR, foreach_current_index(lc) + 1, exprType(node),
									exprTypmod(node), exprCollation(node), 0);
	elog(ERROR, "variable not found in the input of a vector aggregate");
}

TxAggSpec
tx_agg_query_bind(const TxAggQuery *query)
{
	TxAggSpec spec = query->spec;

	spec.columns = (List *) bind_vars((Node *) spec.columns, query->input->exprs);
	spec.aggregates = (List *) bind_vars((Node *) spec.aggregates, query->input->exprs);
	fix_opfuncids((Node *) all_expressions(&spec));
	return spec;
}

static bool
gather_params(Node *node, List **params)
{
	if (node != NULL && IsA(node, Param))
		*params = list_append_unique(*params, node);
	return expression_tree_walker(node, gather_params, params);
}

List *
tx_agg_query_params(const TxAggQuery *query)
{
	List *params = NIL;

	gather_params((Node *) all_expressions(&query->spec), &params);
	return params;
}

/* One of the relation's own paths, made to yield these Vars instead of the grouping's input. */
static Path *
row_path(PlannerInfo *root, RelOptInfo *rel, PathTarget *target, bool partial)
{
	Path *path = rel->cheapest_total_path;

	if (partial)
		path = rel->partial_pathlist != NIL ? linitial(rel->partial_pathlist) : NULL;
	if (path == NULL || path->param_info != NULL)
		return NULL;
	if (IsA(path, ProjectionPath))
		path = ((ProjectionPath *) path)->subpath;
	if (list_difference(target->exprs, path->pathtarget->exprs) != NIL)
		return NULL;
	return (Path *) create_projection_path(root, rel, path, target);
}

/* The scans below an Append, as they are found. */
typedef struct Scans
{
	bool partial;
	List *paths;
	bool any_txtable;
	int workers;
	double rows;
	double collected_rows;
} Scans;

static bool
add_scan(PlannerInfo *root, RelOptInfo *rel, PathTarget *target, Scans *scans)
{
	int workers = scans->partial ? tx_scan_workers(root, rel) : 0;
	Path *path = NULL;

	if (planner_rt_fetch(rel->relid, root)->relkind == RELKIND_FOREIGN_TABLE)
		return false;
	scans->any_txtable |= tx_rel_schema(root, rel) != NULL;
	if (!scans->partial || workers > 0)
		path = tx_scanner_path(root, rel, target, false, workers);
	if (path == NULL)
	{
		if ((path = row_path(root, rel, target, scans->partial)) == NULL)
			return false;
		scans->collected_rows += path->rows;
	}
	scans->paths = lappend(scans->paths, path);
	scans->rows += path->rows;
	scans->workers = Max(scans->workers, path->parallel_workers);
	return true;
}

static bool
add_scans(PlannerInfo *root, RelOptInfo *rel, PathTarget *target, Scans *scans)
{
	RangeTblEntry *rte = planner_rt_fetch(rel->relid, root);
	ListCell *lc;

	if (rte->rtekind != RTE_RELATION)
		return false;
	if (!rte->inh)
		return add_scan(root, rel, target, scans);
	foreach(lc, root->append_rel_list)
	{
		AppendRelInfo *info = lfirst(lc);
		RelOptInfo *child = root->simple_rel_array[info->child_relid];
		PathTarget *translated;

		if (info->parent_relid != rel->relid || child == NULL || IS_DUMMY_REL(child))
			continue;
		translated = copy_pathtarget(target);
		translated->exprs = (List *) adjust_appendrel_attrs(root, (Node *) target->exprs, 1, &info);
		if (!add_scans(root, child, translated, scans))
			return false;
	}
	return true;
}

static Path *
append_scans(PlannerInfo *root, RelOptInfo *rel, PathTarget *target, Scans *scans)
{
	bool aware = scans->partial && enable_parallel_append;
	Path *path;

	/* As the server does, use more workers for more partitions. */
	if (aware)
		scans->workers =
			Min(Max(scans->workers, pg_leftmost_one_pos32(list_length(scans->paths)) + 1),
				max_parallel_workers_per_gather);
	path = (Path *) create_append_path(root, rel, scans->partial ? NIL : scans->paths,
									   scans->partial ? scans->paths : NIL, NIL, NULL,
									   scans->workers, aware, -1);
	path->pathtarget = target;

	/* Slices pass through at no cost for each row. */
	if (list_length(scans->paths) > 1)
		path->total_cost -=
			path->rows * (1 - scans->collected_rows / scans->rows) * cpu_tuple_cost / 2;
	return path;
}

Path *
tx_agg_input_path(PlannerInfo *root, RelOptInfo *rel, const TxAggQuery *query, bool partial,
				  double *collected)
{
	Scans scans = {partial};

	*collected = 1;
	if (IS_JOIN_REL(rel))
	{
		Path *path = row_path(root, rel, query->input, partial);

		if (path != NULL && tx_path_offers_batches(((ProjectionPath *) path)->subpath))
			*collected = 0;
		return path;
	}
	if (!IS_SIMPLE_REL(rel) || !add_scans(root, rel, query->input, &scans) || !scans.any_txtable)
		return NULL;
	*collected = scans.collected_rows / Max(scans.rows, 1);
	if (!planner_rt_fetch(rel->relid, root)->inh)
		return linitial(scans.paths);
	return append_scans(root, rel, query->input, &scans);
}
