/*
 * top_path.c
 *	  Decides whether a top-N serves a query, and what it costs.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/appendinfo.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "utils/selfuncs.h"
#include "utils/typcache.h"

#include "exec/join/spec.h"
#include "exec/top/node.h"
#include "expr/expr.h"
#include "expr/operand.h"
#include "planner/bucket_path.h"
#include "planner/frames.h"
#include "planner/sample_stats.h"
#include "planner/scan_path.h"
#include "planner/sort_path.h"
#include "planner/top_path.h"
#include "vector/order.h"

#define START_COST TX_NANOSECONDS(20000)
#define RANK_COST TX_NANOSECONDS(40) /* judging a row group by its statistics */
#define TEST_COST TX_NANOSECONDS(0.5)
#define CALL_COST TX_NANOSECONDS(20) /* a test by the type's own function */
#define KEEP_COST TX_NANOSECONDS(100)

/* A limit that is a parameter is most often the size of a page. */
#define UNKNOWN_LIMIT 100

typedef struct TopQuery
{
	PlannerInfo *root;
	RelOptInfo *input;
	RelOptInfo *ordered;
	PathTarget *sorted;	 /* what the Sort takes */
	PathTarget *columns; /* what the top-N takes and yields */
	List *keys;
	List *clauses;
	bool with_ties;
	double wanted;
} TopQuery;

/* The Limit node evaluates it too, and must get the same. */
static bool
is_repeatable(Node *expr)
{
	return !contain_volatile_functions(expr) && !contain_subplans(expr);
}

/* Row locks and set-returning functions come between the Sort and the Limit, and may drop rows. */
static bool
has_usable_limit(const PlannerInfo *root)
{
	const Query *query = root->parse;

	return query->limitCount != NULL && root->sort_pathkeys != NIL && query->rowMarks == NIL &&
		   query->setOperations == NULL && !query->hasTargetSRFs &&
		   !(IsA(query->limitCount, Const) && ((Const *) query->limitCount)->constisnull) &&
		   is_repeatable(query->limitCount) && is_repeatable(query->limitOffset);
}

static double
estimate_count(PlannerInfo *root, Node *expr)
{
	Node *value = expr != NULL ? estimate_expression_value(root, expr) : NULL;

	if (value == NULL || !IsA(value, Const))
		return value == NULL ? 0 : UNKNOWN_LIMIT;
	return ((Const *) value)->constisnull ? 0 :
											Max(DatumGetInt64(((Const *) value)->constvalue), 0);
}

static bool
sorts_all_rows(const Path *path)
{
	if (IsA(path, ProjectionPath))
		return sorts_all_rows(((const ProjectionPath *) path)->subpath);
	if (IsA(path, GatherMergePath))
		return sorts_all_rows(((const GatherMergePath *) path)->subpath);
	return IsA(path, SortPath);
}

/* A plan that is in order and can stop early depends on no statistics, and so is the safer one. */
static bool
is_served_by_order(const TopQuery *top)
{
	Path *cheapest = top->input->cheapest_total_path;
	double fraction = top->wanted / cheapest->rows;
	Path *ordered = get_cheapest_fractional_path_for_pathkeys(
		top->ordered->pathlist, top->root->sort_pathkeys, NULL, fraction);

	return ordered != NULL && !sorts_all_rows(ordered) &&
		   ordered->startup_cost + fraction * (ordered->total_cost - ordered->startup_cost) <=
			   cheapest->total_cost;
}

/* Over a scan or a join, expressions wait for the rows that stay.  False if none can be matched. */
static bool
choose_columns(TopQuery *top)
{
	Node *exprs = (Node *) top->sorted->exprs;

	top->columns = top->sorted;
	if (IS_UPPER_REL(top->input))
		return is_repeatable(exprs);
	top->columns = create_empty_pathtarget();
	add_new_columns_to_pathtarget(top->columns, pull_var_clause(exprs, PVC_INCLUDE_PLACEHOLDERS));
	set_pathtarget_cost_width(top->root, top->columns);
	return true;
}

/* Where a key cannot be computed, rows that tie on those before it are all kept. */
static bool
choose_keys(TopQuery *top)
{
	PlannerInfo *root = top->root;
	ListCell *cell;

	foreach(cell, root->parse->sortClause)
	{
		Node *key = get_sortgroupclause_expr(lfirst(cell), root->processed_tlist);

		/* The WHERE clause may make it a constant. */
		if (make_pathkeys_for_sortclauses(root, list_make1(lfirst(cell)), root->processed_tlist) ==
			NIL)
			continue;
		if (!list_member(top->columns->exprs, key) &&
			!(tx_expr_is_supported(key) && !tx_expr_is_wide(key) &&
			  tx_expr_fits_memory((Node *) lappend(list_copy(top->keys), key))))
		{
			top->with_ties = true;
			break;
		}
		top->keys = lappend(top->keys, key);
		top->clauses = lappend(top->clauses, lfirst(cell));
	}
	return top->keys != NIL;
}

static TxOrderMethod
first_key_method(const TopQuery *top)
{
	Node *key = linitial(top->keys);

	return tx_order_method(exprType(key), linitial_node(SortGroupClause, top->clauses)->sortop,
						   exprCollation(key));
}

/* The largest table below a relation, with its form of a column; or NULL. */
static RelOptInfo *
largest_table(PlannerInfo *root, RelOptInfo *rel, Expr **column)
{
	RelOptInfo *largest = NULL;
	ListCell *cell;

	if (!planner_rt_fetch(rel->relid, root)->inh)
		return IsA(*column, Var) && ((Var *) *column)->varattno > 0 && tx_rel_schema(root, rel) ?
				   rel :
				   NULL;
	foreach(cell, tx_child_rels(root, rel))
		if (largest == NULL || ((RelOptInfo *) lfirst(cell))->rows > largest->rows)
			largest = lfirst(cell);
	if (largest == NULL)
		return NULL;
	*column = (Expr *) adjust_appendrel_attrs(root, (Node *) *column, 1,
											  &root->append_rel_array[largest->relid]);
	return largest_table(root, largest, column);
}

/* The relation whose rows stream through a path's joins; see tx_sort_bound_link(). */
static RelOptInfo *
streaming_rel(const Path *path)
{
	if (IsA(path, ProjectionPath))
		return streaming_rel(((const ProjectionPath *) path)->subpath);
	if (IsA(path, NestPath) || IsA(path, HashPath))
		return streaming_rel(((const JoinPath *) path)->outerjoinpath);
	if (IsA(path, CustomPath) &&
		strcmp(((const CustomPath *) path)->methods->CustomName, TX_JOIN_NAME) == 0)
		return streaming_rel(linitial(((const CustomPath *) path)->custom_paths));
	return path->parent;
}

/*
 * The share of the input that statistics will not rule out.  Row groups are read best first, so
 * each has a value that is wanted, though a filter may drop its row.
 */
static double
share_read(const TopQuery *top, const Path *input)
{
	PlannerInfo *root = top->root;
	Expr *column = tx_strip_relabel(linitial(top->keys));
	double rows = top->input->rows;
	double needed = top->wanted;
	RelOptInfo *table = streaming_rel(input);

	if (!IS_SIMPLE_REL(table) || !IsA(column, Var) || ((Var *) column)->varno != table->relid ||
		first_key_method(top) == TX_ORDER_FUNCTION ||
		(table = largest_table(root, table, &column)) == NULL)
		return 1;
	if (top->with_ties || list_length(top->keys) > 1)
		needed += rows / estimate_num_groups(root, list_make1(column), rows, NULL, NULL);
	if (!tx_column_is_clustered(planner_rt_fetch(table->relid, root)->relid,
								((Var *) column)->varattno))
		needed *= TX_GROUP_ROWS;
	return Min(needed / rows, 1);
}

static Plan *
plan_top(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
		 List *children)
{
	const TopQuery *top = linitial(path->custom_private);
	CustomScan *plan = tx_plan_above(path, tlist, children);

	plan->custom_scan_tlist = copyObject(((Plan *) linitial(children))->targetlist);
	tx_top_describe(plan, copyObject(top->keys), copyObject(top->clauses),
					copyObject(root->parse->limitCount), copyObject(root->parse->limitOffset),
					top->with_ties);
	return &plan->scan.plan;
}

static const CustomPathMethods top_methods = {TX_TOP_NAME, plan_top};

/* Later partitions tend to have greater values, and those that are read first set the bound. */
static Path *
promising_first(const TopQuery *top, Path *input)
{
	SortGroupClause *clause = linitial(top->clauses);
	AppendPath *append;
	ListCell *cell;

	if (!IsA(input, AppendPath) || input->parallel_aware ||
		clause->sortop !=
			lookup_type_cache(exprType(linitial(top->keys)), TYPECACHE_GT_OPR)->gt_opr)
		return input;
	append = memcpy(palloc(sizeof(AppendPath)), input, sizeof(AppendPath));
	append->subpaths = NIL;
	foreach(cell, ((AppendPath *) input)->subpaths)
		append->subpaths = lcons(lfirst(cell), append->subpaths);
	return &append->path;
}

static void
add_top_path(TopQuery *top, Path *input, bool partial)
{
	PlannerInfo *root = top->root;
	PathTarget *final = root->upper_targets[UPPERREL_ORDERED];
	CustomPath *custom =
		tx_path_above(top->ordered, promising_first(top, input), top->columns, &top_methods);
	Path *path = &custom->path;
	double share = share_read(top, input);
	Cost test = tx_expr_cost(root, linitial(top->keys)) +
				(first_key_method(top) == TX_ORDER_FUNCTION ? CALL_COST : TEST_COST);

	custom->custom_private = list_make1(top);
	path->parallel_aware = partial;
	path->parallel_safe =
		input->parallel_safe &&
		is_parallel_safe(root, (Node *) list_make3(top->keys, root->parse->limitCount,
												   root->parse->limitOffset));
	if (partial && !path->parallel_safe)
		return;
	path->parallel_workers = partial ? input->parallel_workers : 0;
	path->rows = clamp_row_est(Min(top->wanted, input->rows));
	path->total_cost = input->startup_cost + START_COST + input->rows / TX_GROUP_ROWS * RANK_COST +
					   share * (input->total_cost - input->startup_cost + input->rows * test) +
					   path->rows * (KEEP_COST + tx_row_cost(top->columns));
	path->startup_cost = path->total_cost;

	if (partial)
		path = (Path *) create_gather_path(root, top->ordered, path, top->columns, NULL,
										   &(double){path->rows * (path->parallel_workers + 1)});
	path = (Path *) create_projection_path(root, top->ordered, path, top->sorted);
	path = (Path *) create_sort_path(root, top->ordered, path, root->sort_pathkeys,
									 root->limit_tuples);
	if (final != top->sorted)
		path = apply_projection_to_path(root, top->ordered, path, final);
	add_path(top->ordered, path);
}

void
tx_add_top_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *ordered)
{
	const Path *cheapest = input->cheapest_total_path;
	TopQuery *top;
	Path *path;

	if (!tx_enable_vector_sort || !has_usable_limit(root) || cheapest->total_cost < START_COST ||
		!tx_rel_reads_txtable(root, input))
		return;
	top = palloc(sizeof(TopQuery));
	*top = (TopQuery){root,
					  input,
					  ordered,
					  cheapest->pathtarget,
					  .with_ties = root->parse->limitOption == LIMIT_OPTION_WITH_TIES,
					  .wanted = estimate_count(root, root->parse->limitCount) +
								estimate_count(root, root->parse->limitOffset)};
	if (is_served_by_order(top) || !choose_columns(top) || !choose_keys(top))
		return;
	if ((path = tx_input_path(root, input, top->columns, false)) != NULL)
		add_top_path(top, path, false);
	if (root->glob->parallelModeOK &&
		(path = tx_input_path(root, input, top->columns, true)) != NULL)
		add_top_path(top, path, true);
}
