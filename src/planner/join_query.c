/*
 * join_query.c
 *	  Finds a join's keys among its clauses.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"

#include "expr/operand.h"
#include "planner/join_query.h"

static bool
tests_for_null(Node *node, Expr *expr)
{
	NullTest *test = (NullTest *) node;

	return IsA(node, NullTest) && test->nulltesttype == IS_NULL && !test->argisrow &&
		   equal(tx_strip_relabel(test->arg), tx_strip_relabel(expr));
}

/* Whether `node` is "a IS NULL AND b IS NULL", for an `equality` of a and b. */
static bool
tests_both_for_null(Node *node, Node *equality)
{
	List *tests = is_andclause(node) ? ((BoolExpr *) node)->args : NIL;
	List *args = is_opclause(equality) ? ((OpExpr *) equality)->args : NIL;

	if (list_length(tests) != 2 || list_length(args) != 2)
		return false;
	return (tests_for_null(linitial(tests), linitial(args)) &&
			tests_for_null(lsecond(tests), lsecond(args))) ||
		   (tests_for_null(linitial(tests), lsecond(args)) &&
			tests_for_null(lsecond(tests), linitial(args)));
}

/* The operator in "a IS NOT DISTINCT FROM b", or in the same spelled out; or NULL. */
static OpExpr *
null_safe_operator(Expr *clause)
{
	List *arms = is_orclause(clause) ? ((BoolExpr *) clause)->args : NIL;

	if (is_notclause(clause) && IsA(get_notclausearg(clause), DistinctExpr))
		return (OpExpr *) get_notclausearg(clause);
	for (int i = 0; list_length(arms) == 2 && i < 2; i++)
		if (tests_both_for_null(list_nth(arms, i), list_nth(arms, 1 - i)))
			return list_nth(arms, 1 - i);
	return NULL;
}

static bool
is_within(Relids relids, const RelOptInfo *rel)
{
	return !bms_is_empty(relids) && bms_is_subset(relids, rel->relids);
}

/* NULL unless the operator, which is hashable, has an operand from each side. */
static TxQueryKey *
orient_key(const TxJoinQuery *query, OpExpr *op, Relids left, Relids right, TxNullRule nulls)
{
	bool commuted = !is_within(left, query->probe);
	Oid equality = commuted ? get_commutator(op->opno) : op->opno;
	TxQueryKey *key;

	if (!is_within(commuted ? right : left, query->probe) ||
		!is_within(commuted ? left : right, query->build) || !OidIsValid(equality) ||
		!op_strict(equality))
		return NULL;
	key = palloc(sizeof(TxQueryKey));
	*key = (TxQueryKey){{.equality = equality, .collation = op->inputcollid, .nulls = nulls},
						tx_strip_relabel(list_nth(op->args, commuted)),
						tx_strip_relabel(list_nth(op->args, !commuted)),
						tx_key_method(equality, op->inputcollid),
						commuted};
	return key;
}

/* For an operator within a clause, of which the server has made no notes. */
static TxQueryKey *
inner_key(PlannerInfo *root, const TxJoinQuery *query, OpExpr *op, TxNullRule nulls)
{
	if (op == NULL || list_length(op->args) != 2 ||
		!op_hashjoinable(op->opno, exprType(linitial(op->args))) ||
		contain_volatile_functions((Node *) op))
		return NULL;
	return orient_key(query, op, pull_varnos(root, linitial(op->args)),
					  pull_varnos(root, lsecond(op->args)), nulls);
}

/* The keys of "(a = b AND ...) IS NOT FALSE", if that is all it says. */
static List *
not_in_keys(PlannerInfo *root, const TxJoinQuery *query, BooleanTest *test)
{
	List *keys = NIL;
	ListCell *cell;

	if (test->booltesttype != IS_NOT_FALSE || query->type != TX_JOIN_ANTI)
		return NIL;
	foreach(cell, is_andclause(test->arg) ? ((BoolExpr *) test->arg)->args : list_make1(test->arg))
	{
		TxQueryKey *key = is_opclause(lfirst(cell)) ?
							  inner_key(root, query, lfirst(cell), TX_NULL_MATCHES_ALL) :
							  NULL;

		if (key == NULL)
			return NIL;
		keys = lappend(keys, key);
	}
	return keys;
}

/* Keys that match just when the clause is true, or NIL. */
static List *
keys_of(PlannerInfo *root, const TxJoinQuery *query, RestrictInfo *clause)
{
	TxQueryKey *key;

	if (IsA(clause->clause, BooleanTest))
		return not_in_keys(root, query, (BooleanTest *) clause->clause);
	if (clause->can_join && OidIsValid(clause->hashjoinoperator))
		key = orient_key(query, (OpExpr *) clause->clause, clause->left_relids,
						 clause->right_relids, TX_NULL_MATCHES_NOTHING);
	else
		key = inner_key(root, query, null_safe_operator(clause->clause), TX_NULL_MATCHES_NULL);
	return key != NULL ? list_make1(key) : NIL;
}

/* The server's order: by security level, then by cost, and else as they come. */
static List *
insert_in_order(PlannerInfo *root, List *clauses, RestrictInfo *clause)
{
	int place = list_length(clauses);
	QualCost cost;

	cost_qual_eval_node(&cost, (Node *) clause, root);
	for (; place > 0; place--)
	{
		RestrictInfo *before = list_nth(clauses, place - 1);

		if (before->security_level < clause->security_level ||
			(before->security_level == clause->security_level &&
			 before->eval_cost.per_tuple <= cost.per_tuple))
			break;
	}
	return list_insert_nth(clauses, place, clause);
}

static void
add_clause(PlannerInfo *root, TxJoinQuery *query, RestrictInfo *clause)
{
	bool is_outer = query->type != TX_JOIN_INNER && query->type != TX_JOIN_SEMI &&
					query->type != TX_JOIN_RIGHT_SEMI;
	bool comes_after = is_outer && RINFO_IS_PUSHED_DOWN(clause, query->rel->relids);
	List *keys = comes_after ? NIL : keys_of(root, query, clause);
	ListCell *cell;

	if (keys == NIL && (comes_after || query->type == TX_JOIN_INNER))
		query->output_clauses = insert_in_order(root, query->output_clauses, clause);
	else if (keys == NIL)
		query->match_clauses = insert_in_order(root, query->match_clauses, clause);
	foreach(cell, keys)
	{
		TxQueryKey *key = lfirst(cell);
		int place = list_length(query->keys);

		while (place > 0 &&
			   ((TxQueryKey *) list_nth(query->keys, place - 1))->key.nulls > key->key.nulls)
			place--;
		key->clause = clause;
		query->keys = list_insert_nth(query->keys, place, key);
	}
}

/* The expression's place in the target, which becomes a copy if it must be added. */
static int
column_for(PlannerInfo *root, PathTarget **target, Expr *expr)
{
	ListCell *cell;

	foreach(cell, (*target)->exprs)
		if (equal(lfirst(cell), expr))
			return foreach_current_index(cell);
	*target = copy_pathtarget(*target);
	add_column_to_pathtarget(*target, expr, 0);
	set_pathtarget_cost_width(root, *target);
	return list_length((*target)->exprs) - 1;
}

/*
 * A scan tuple cannot name a partition's row as its parent's type, nor the identity of a row in any
 * of several tables.  It also hides the plan in which EXPLAIN seeks a record's field names.
 */
static bool
has_plain_columns(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->reltarget->exprs)
	{
		Var *var = lfirst(cell);

		if (IsA(var, Var) ?
				IS_SPECIAL_VARNO(var->varno) || (var->vartype == RECORDOID && var->varattno > 0) :
				!IsA(var, PlaceHolderVar))
			return false;
	}
	return true;
}

TxJoinQuery *
tx_join_query(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *probe, RelOptInfo *build,
			  TxJoinType type, List *clauses)
{
	TxJoinQuery *query;
	ListCell *cell;

	if (!has_plain_columns(probe) || !has_plain_columns(build))
		return NULL;
	query = palloc(sizeof(TxJoinQuery));
	*query = (TxJoinQuery){type,
						   rel,
						   rel->reltarget->exprs,
						   probe,
						   build,
						   probe->reltarget,
						   build->reltarget,
						   list_length(probe->reltarget->exprs),
						   list_length(build->reltarget->exprs)};
	foreach(cell, clauses)
	{
		/* The server tests these once, in a node that it adds only above its own joins. */
		if (lfirst_node(RestrictInfo, cell)->pseudoconstant)
			return NULL;
		add_clause(root, query, lfirst(cell));
	}
	foreach(cell, query->keys)
	{
		TxQueryKey *key = lfirst(cell);

		key->key.probe_column = column_for(root, &query->probe_target, key->probe_expr);
		key->key.build_column = column_for(root, &query->build_target, key->build_expr);
	}
	return query;
}
