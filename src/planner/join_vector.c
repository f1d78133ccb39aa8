/*
 * join_vector.c
 *	  Decides whether the vector join can make a join, costs it, and makes its plan.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "exec/join/node.h"
#include "planner/bucket_path.h"
#include "planner/join_vector.h"
#include "planner/scan_path.h"

#define BUILD_COST cpu_operator_cost
#define PROBE_COST (0.6 * cpu_operator_cost)

/* The column of the relation that an operand is, or -1. */
static int
column_of(const RelOptInfo *rel, Node *expr)
{
	ListCell *lc;

	while (IsA(expr, RelabelType))
		expr = (Node *) ((RelabelType *) expr)->arg;
	if (!IsA(expr, Var) || ((Var *) expr)->varno != rel->relid)
		return -1;
	foreach(lc, rel->reltarget->exprs)
		if (lfirst_node(Var, lc)->varattno == ((Var *) expr)->varattno)
			return foreach_current_index(lc);
	return -1;
}

static Node *
operand_of(const RelOptInfo *rel, const RestrictInfo *clause)
{
	return bms_equal(clause->left_relids, rel->relids) ? get_leftop(clause->clause) :
														 get_rightop(clause->clause);
}

/* An operator that compares inner values with each other and with outer ones, or InvalidOid. */
static Oid
common_equality(const RestrictInfo *clause)
{
	TypeCacheEntry *words = lookup_type_cache(INT8OID, TYPECACHE_EQ_OPR | TYPECACHE_HASH_OPFAMILY);
	Oid left, right;

	if (op_in_opfamily(clause->hashjoinoperator, words->hash_opf))
		return words->eq_opr;
	op_input_types(clause->hashjoinoperator, &left, &right);
	return left == right ? clause->hashjoinoperator : InvalidOid;
}

static bool
has_plain_columns(const RelOptInfo *rel)
{
	ListCell *lc;

	foreach(lc, rel->reltarget->exprs)
		if (!IsA(lfirst(lc), Var) || lfirst_node(Var, lc)->varattno <= 0)
			return false;
	return true;
}

bool
tx_vector_join_possible(RelOptInfo *rel, RelOptInfo *outer, RelOptInfo *inner, JoinType type,
						List *clauses)
{
	Node *outer_quals = (Node *) extract_actual_clauses(outer->baserestrictinfo, false);
	ListCell *lc;

	if (type != JOIN_INNER && type != JOIN_LEFT && type != JOIN_SEMI && type != JOIN_ANTI)
		return false;

	if (!has_plain_columns(rel) || !has_plain_columns(outer) || !has_plain_columns(inner))
		return false;

	/* The outer rows may be read more than once, and a subplan may hide a volatile function. */
	if (contain_volatile_functions(outer_quals) || contain_subplans(outer_quals))
		return false;
	foreach(lc, clauses)
		if (column_of(outer, operand_of(outer, lfirst(lc))) < 0 ||
			column_of(inner, operand_of(inner, lfirst(lc))) < 0 ||
			!OidIsValid(common_equality(lfirst(lc))))
			return false;
	return true;
}

double
tx_vector_join_row_bytes(const RelOptInfo *inner)
{
	return 32 + inner->reltarget->width + 5 * list_length(inner->reltarget->exprs);
}

static Plan *
plan_join(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *scan_clauses,
		  List *children)
{
	RelOptInfo *outer = ((Path *) linitial(path->custom_paths))->parent;
	RelOptInfo *inner = ((Path *) lsecond(path->custom_paths))->parent;
	List *clauses = lsecond(path->custom_private);
	CustomScan *plan = tx_plan_above(path, tlist, children);
	TxJoinSpec spec = {intVal(linitial(path->custom_private))};
	TxJoinKeys *keys = &spec.inner_keys;
	ListCell *lc;

	foreach(lc, clauses)
	{
		RestrictInfo *clause = lfirst(lc);
		Node *operand = operand_of(inner, clause);
		Oid collation = castNode(OpExpr, clause->clause)->inputcollid;

		spec.outer_keys = lappend_int(spec.outer_keys, column_of(outer, operand_of(outer, clause)));
		keys->columns = lappend_int(keys->columns, column_of(inner, operand));
		keys->exprs = lappend(keys->exprs, makeNullConst(exprType(operand), -1, collation));
		keys->operators = lappend_oid(keys->operators, common_equality(clause));
	}
	foreach(lc, tlist)
	{
		Node *var = (Node *) lfirst_node(TargetEntry, lc)->expr;
		int column = column_of(outer, var);

		spec.outputs = lappend_int(spec.outputs, column >= 0 ? column : -1 - column_of(inner, var));
	}
	plan->custom_scan_tlist =
		lappend(copyObject(tlist),
				makeTargetEntry(copyObject(make_ands_explicit(get_actual_clauses(clauses))),
								list_length(tlist) + 1, NULL, false));
	tx_join_node_describe(plan, &spec);
	return &plan->scan.plan;
}

static const CustomPathMethods join_methods = {"TxHashJoin", plan_join};

Path *
tx_vector_join_path(RelOptInfo *rel, Path *outer, Path *inner, JoinType type, List *clauses,
					double rows)
{
	CustomPath *custom = tx_path_above(rel, outer, rel->reltarget, &join_methods);
	Path *path = &custom->path;

	custom->flags = 0;
	custom->custom_paths = list_make2(outer, inner);
	custom->custom_private = list_make2(makeInteger(type), clauses);
	path->parallel_safe &= inner->parallel_safe;
	path->rows = rows;
	path->startup_cost += inner->total_cost + inner->rows * BUILD_COST;
	path->total_cost += inner->total_cost + inner->rows * BUILD_COST +
						outer->rows * list_length(clauses) * PROBE_COST +
						rows * tx_scan_row_cost(rel->reltarget);
	return path;
}

bool
tx_path_offers_batches(Path *path)
{
	CustomPath *child;

	if (!IsA(path, CustomPath) || ((CustomPath *) path)->custom_paths == NIL)
		return false;
	child = linitial(((CustomPath *) path)->custom_paths);
	return IsA(child, CustomPath) && child->methods == &join_methods;
}
