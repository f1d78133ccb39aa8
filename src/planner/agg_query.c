/*
 * agg_query.c
 *	  Takes a grouping query apart for the vector aggregate.
 */
#include "postgres.h"

#include "compat.h"

#include "access/sysattr.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "utils/selfuncs.h"
#include "utils/typcache.h"

#include "exec/aggregate/top.h"
#include "expr/expr.h"
#include "planner/agg_query.h"
#include "vector/hash.h"

static Node *
make_integer(int value)
{
	return (Node *) makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(value), false,
							  true);
}

List *
tx_agg_results(const TxAggSpec *spec)
{
	return list_concat(list_concat_copy(spec->columns, spec->aggregates), spec->derived);
}

/* Binding expressions to the columns of a frame */

static int
position_in(List *exprs, const void *expr)
{
	ListCell *cell;

	foreach(cell, exprs)
		if (equal(lfirst(cell), expr))
			return foreach_current_index(cell);
	return -1;
}

/* Adds the variables that the columns lack. */
static Node *
bind(Node *node, List **columns)
{
	int position;

	if (node == NULL || IsA(node, Const))
		return node;
	if ((position = position_in(*columns, node)) < 0)
	{
		if (!IsA(node, Var) && !IsA(node, PlaceHolderVar))
			return expression_tree_mutator(node, bind, columns);
		position = list_length(*columns);
		*columns = lappend(*columns, node);
	}
	return (Node *) makeVar(OUTER_VAR, position + 1, exprType(node), exprTypmod(node),
							exprCollation(node), 0);
}

static bool
engine_takes(Node *expr)
{
	List *columns = NIL;

	return tx_expr_is_supported(bind(expr, &columns));
}

/* The input computes what the engine cannot, if it is needed for every row. */
static void
leave_to_input(Node *expr, List **inputs)
{
	if (expr != NULL && !engine_takes(expr))
		*inputs = list_append_unique(*inputs, expr);
}

/* EXPLAIN looks for a record's field names in child plans, which a scan tuple hides. */
static bool
has_anonymous_record(Node *node, void *context)
{
	if (node != NULL && IsA(node, Var))
		return ((Var *) node)->vartype == RECORDOID;
	return expression_tree_walker(node, has_anonymous_record, context);
}

static List *
evaluated_on_rows(const TxAggQuery *query)
{
	List *exprs = list_copy(query->bound.columns);
	ListCell *cell;

	foreach(cell, query->recipe->feeds)
	{
		TxAggFeed *feed = lfirst(cell);

		exprs =
			list_concat(feed->filter != NULL ? lappend(exprs, feed->filter) : exprs, feed->args);
	}
	return exprs;
}

/* `inputs` are expressions that the input has anyway, each once.  NULL if the engine is out. */
static TxAggQuery *
bind_query(PlannerInfo *root, TxAggQuery *query, List *inputs)
{
	TxAggSpec *bound = &query->bound;
	Node *all = (Node *) tx_agg_results(&query->spec);
	List *keys = list_copy(query->spec.columns);
	List *columns = NIL;
	ListCell *cell;

	/* Equal expressions are taken to have equal values. */
	if (contain_volatile_functions(all) || expression_returns_set(all) ||
		has_anonymous_record(all, NULL))
		return NULL;

	foreach(cell, query->spec.columns)
	{
		/* Grouping sets replace the zero. */
		bool from_set = IsA(lfirst(cell), GroupingFunc) && !list_member(inputs, lfirst(cell));

		columns = lappend(columns, from_set ? make_integer(0) :
											  tx_without_group_nulling(root, lfirst(cell)));
		if (!list_member(inputs, llast(columns)))
			leave_to_input(llast(columns), &inputs);
	}
	foreach(cell, query->spec.aggregates)
	{
		Aggref *aggref = lfirst(cell);

		leave_to_input((Node *) aggref->aggfilter, &inputs);
		for (int i = 0; aggref->aggfilter == NULL && i < list_length(aggref->args); i++)
			leave_to_input((Node *) list_nth_node(TargetEntry, aggref->args, i)->expr, &inputs);
	}

	*bound = query->spec;
	bound->columns = (List *) bind((Node *) columns, &inputs);
	bound->aggregates = (List *) bind((Node *) bound->aggregates, &inputs);
	bound->derived = (List *) bind((Node *) bound->derived, &keys);
	fix_opfuncids((Node *) tx_agg_results(bound));
	if (!tx_expr_is_supported((Node *) tx_agg_results(bound)))
		return NULL;
	query->recipe = tx_agg_recipe(bound->aggregates, tx_agg_is_grouped(bound), true);
	if (!tx_expr_fits_memory((Node *) list_concat(evaluated_on_rows(query), bound->derived)))
		return NULL;

	query->input = create_empty_pathtarget();
	add_new_columns_to_pathtarget(query->input, inputs);
	Assert(list_length(query->input->exprs) == list_length(inputs));
	set_pathtarget_cost_width(root, query->input);
	return query;
}

/* Keys */

static void
add_key(TxAggSpec *spec, Node *expr, Oid equality)
{
	spec->columns = lappend(spec->columns, expr);
	spec->equalities = lappend_oid(spec->equalities, equality);
}

static TxAggSpec
keys_of(List *clauses, List *tlist)
{
	TxAggSpec keys = {0};
	ListCell *cell;

	foreach(cell, clauses)
		add_key(&keys, get_sortgroupclause_expr(lfirst(cell), tlist),
				lfirst_node(SortGroupClause, cell)->eqop);
	return keys;
}

/* Is it a function of keys that are plain columns, and whose equal values are the same? */
static bool
is_derived(Node *expr, const TxAggSpec *keys)
{
	List *vars = NIL;
	Node *bound = bind(expr, &vars);
	ListCell *cell;

	if (IsA(expr, Var) || IsA(expr, PlaceHolderVar) || !tx_expr_is_supported(bound) ||
		tx_expr_is_wide(bound))
		return false;
	foreach(cell, vars)
	{
		int key = position_in(keys->columns, lfirst(cell));
		TxKeyMethod method;

		if (key < 0)
			return false;
		method = tx_key_method(list_nth_oid(keys->equalities, key), exprCollation(lfirst(cell)));
		if (method != TX_KEY_WORD && method != TX_KEY_BYTES)
			return false;
	}
	return true;
}

/* Is it a column of a table whose primary key, which it is no part of, is among the keys? */
static bool
depends_on_primary_key(PlannerInfo *root, Node *expr, List *keys)
{
	Var *var = (Var *) expr;
	Bitmapset *others = NULL;
	Bitmapset *primary;
	RangeTblEntry *rte;
	Oid constraint;
	ListCell *cell;

	if (!IsA(expr, Var))
		return false;
	rte = planner_rt_fetch(var->varno, root);
	if (rte->rtekind != RTE_RELATION || (rte->inh && rte->relkind != RELKIND_PARTITIONED_TABLE))
		return false;
	foreach(cell, keys)
	{
		Var *key = lfirst(cell);

		if (IsA(key, Var) && key->varno == var->varno && key->varattno != var->varattno)
			others = bms_add_member(others, key->varattno - FirstLowInvalidHeapAttributeNumber);
	}
	primary = others != NULL ? get_primary_key_attnos(rte->relid, false, &constraint) : NULL;
	return primary != NULL && bms_is_subset(primary, others);
}

/* Keeps as keys only those that tell groups apart. */
static TxAggSpec
fewest_keys(PlannerInfo *root, TxAggSpec keys)
{
	TxAggSpec spec = {0};
	List *dependent = NIL;

	for (int i = 0; i < list_length(keys.columns); i++)
	{
		Node *expr = list_nth(keys.columns, i);

		if (is_derived(expr, &keys))
			spec.derived = lappend(spec.derived, expr);
		else if (depends_on_primary_key(root, expr, keys.columns))
			dependent = lappend(dependent, expr);
		else
			add_key(&spec, expr, list_nth_oid(keys.equalities, i));
	}
	spec.columns = list_concat(spec.columns, dependent);
	return spec;
}

/* Adds what an output expression needs of a group.  True if that is something unknown. */
static bool
gather_outputs(Node *node, TxAggSpec *spec)
{
	if (node == NULL || list_member(spec->columns, node) || list_member(spec->derived, node))
		return false;
	if (IsA(node, Aggref))
	{
		spec->aggregates = list_append_unique(spec->aggregates, node);
		return !tx_agg_is_supported((Aggref *) node) ||
			   (((Aggref *) node)->aggdistinct != NIL && !enable_hashagg);
	}
	if (IsA(node, Var) || IsA(node, PlaceHolderVar) || IsA(node, GroupingFunc))
	{
		spec->columns = lappend(spec->columns, node);
		return false;
	}
	return expression_tree_walker(node, gather_outputs, spec);
}

/* Grouping sets */

/* Outputs find their keys by equal(), which must not take a constant for a key, nor mix keys up. */
static bool
are_recognizable(List *keys)
{
	ListCell *cell;

	foreach(cell, keys)
		if (IsA(lfirst(cell), Const) ||
			position_in(keys, lfirst(cell)) < foreach_current_index(cell))
			return false;
	return true;
}

/* `set` lists the sort-group references of its keys. */
static int
column_in_set(Node *column, List *set)
{
	int value = 0;
	ListCell *cell;

	if (!IsA(column, GroupingFunc))
		return TX_SET_KEEPS;
	foreach(cell, ((GroupingFunc *) column)->refs)
		value = value << 1 | !list_member_int(set, lfirst_int(cell));
	return value;
}

/* The columns are the clauses' keys, the number of the set, and others. */
static void
describe_sets(TxAggSpec *spec, List *clauses, List *sets)
{
	ListCell *each;

	foreach(each, sets)
	{
		List *set = lfirst(each);
		List *columns = NIL;
		ListCell *cell;

		foreach(cell, clauses)
		{
			int ref = (int) lfirst_node(SortGroupClause, cell)->tleSortGroupRef;

			columns = lappend_int(columns, list_member_int(set, ref) ? TX_SET_KEEPS : TX_SET_NULLS);
		}
		columns = lappend_int(columns, foreach_current_index(each));
		for_each_from(cell, spec->columns, list_length(clauses) + 1)
			columns = lappend_int(columns, column_in_set(lfirst(cell), set));
		spec->sets = lappend(spec->sets, columns);
		if (set == NIL)
			spec->total_sets = lappend_int(spec->total_sets, foreach_current_index(each));
	}
}

/* Top groups */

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

/* LIMIT plus OFFSET, or zero unless both are small constants. */
static int
rows_wanted(const Query *parse)
{
	int count = parse->limitCount != NULL ? small_count(parse->limitCount) : 0;
	int offset = parse->limitOffset != NULL ? small_count(parse->limitOffset) : 0;

	return count > 0 && offset >= 0 ? count + offset : 0;
}

/* For the last step before a LIMIT.  With no order, any groups will do. */
static void
find_any(const Query *parse, TxAggQuery *query)
{
	if (parse->sortClause == NIL && !parse->hasWindowFuncs && !parse->hasTargetSRFs &&
		query->having == NIL && query->spec.equalities != NIL && query->spec.sets == NIL)
		query->spec.any_count = rows_wanted(parse);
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
	Node *first;

	if (rows_wanted(parse) == 0 || parse->sortClause == NIL || parse->distinctClause != NIL ||
		!tx_agg_is_grouped(spec) || query->having != NIL ||
		list_difference(get_tlist_exprs(tlist, true), tx_agg_results(spec)) != NIL)
		return;
	order = linitial(parse->sortClause);
	first = get_sortgroupclause_expr(order, tlist);
	if (!IsA(first, Aggref) || !tx_top_groups_can_rank(exprType(first)))
		return;
	type = lookup_type_cache(exprType(first), TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
	if (order->sortop != type->lt_opr && order->sortop != type->gt_opr)
		return;

	spec->top_count = rows_wanted(parse);
	spec->top_aggregate = position_in(spec->aggregates, first);
	spec->top_descending = order->sortop == type->gt_opr;
	spec->top_needs_ties =
		list_length(parse->sortClause) > 1 || parse->limitOption == LIMIT_OPTION_WITH_TIES;
}

/* Whole queries */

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
	List *clauses = tx_group_clause(root);
	List *sets = root->parse->groupingSets;

	if (root->parse->groupClause != NIL && (!enable_hashagg || !grouping_is_hashable(clauses)))
		return NULL;
	*spec = keys_of(clauses, extra->targetList);
	if (sets == NIL)
		*spec = fewest_keys(root, *spec);
	else if (are_recognizable(spec->columns))
		add_key(spec, make_integer(0), Int4EqualOperator);
	else
		return NULL;

	query->output = grouped->reltarget;
	query->having = cheapest_first(root, (List *) extra->havingQual);
	if (gather_outputs((Node *) query->output->exprs, spec) ||
		gather_outputs((Node *) query->having, spec))
		return NULL;
	describe_sets(spec, clauses, sets);
	if (sets == NIL && root->parse->groupClause == NIL)
		spec->total_sets = list_make1_int(0);
	find_top(root, query, extra->targetList);
	if (root->parse->distinctClause == NIL)
		find_any(root->parse, query);
	return bind_query(root, query, NIL);
}

TxAggQuery *
tx_distinct_query(PlannerInfo *root, RelOptInfo *input)
{
	Query *parse = root->parse;
	TxAggQuery *query = palloc0(sizeof(TxAggQuery));
	TxAggSpec *spec = &query->spec;

	/* EXPLAIN cannot show a window function in a scan tuple. */
	if (!enable_hashagg || parse->hasDistinctOn || parse->hasWindowFuncs ||
		!grouping_is_hashable(parse->distinctClause))
		return NULL;
	query->output = input->cheapest_total_path->pathtarget;
	*spec = keys_of(parse->distinctClause, root->processed_tlist);
	if (IS_UPPER_REL(input))
	{
		if (parse->groupingSets != NIL)
			return NULL;
		spec->columns = list_concat_unique(spec->columns, query->output->exprs);
		return bind_query(root, query, list_concat_unique(NIL, spec->columns));
	}
	*spec = fewest_keys(root, *spec);
	find_any(parse, query);
	return gather_outputs((Node *) query->output->exprs, spec) ? NULL :
																 bind_query(root, query, NIL);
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

	gather_params((Node *) tx_agg_results(&query->bound), &params);
	return params;
}

double
tx_agg_estimate_groups(PlannerInfo *root, const TxAggQuery *query, List *further, double rows)
{
	const TxAggSpec *spec = &query->spec;
	double total = 0;

	for (int number = 0; number < Max(list_length(spec->sets), 1); number++)
	{
		List *keys = list_copy(further);

		for (int i = 0; i < list_length(spec->equalities); i++)
			if (spec->sets == NIL || list_nth_int(list_nth(spec->sets, number), i) == TX_SET_KEEPS)
				keys = lappend(keys, tx_without_group_nulling(root, list_nth(spec->columns, i)));
		total += estimate_num_groups(root, keys, rows, NULL, NULL);
	}
	return total;
}
