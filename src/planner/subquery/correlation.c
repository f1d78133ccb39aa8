/*
 * correlation.c
 *	  Turns a subquery's equalities with the outer query into keys for grouping and joining.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_clause.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "planner/subquery/correlation.h"

static void
take_from_qual(Node **qual, List **taken)
{
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, tx_conjuncts(*qual))
	{
		Node *condition = lfirst(cell);
		ListCell *part;

		/* Every arm of an OR may have the same equality. */
		if (is_orclause(condition) && contain_vars_of_level(condition, 1))
			condition = (Node *) canonicalize_qual((Expr *) condition, false);
		foreach(part, tx_conjuncts(condition))
		{
			if (contain_vars_of_level(lfirst(part), 1))
				*taken = lappend(*taken, lfirst(part));
			else
				kept = lappend(kept, lfirst(part));
		}
	}
	*qual = tx_conjunction(kept);
}

static void
take_from_tree(Node *tree, List **taken)
{
	ListCell *cell;

	check_stack_depth();
	if (IsA(tree, FromExpr))
	{
		foreach(cell, ((FromExpr *) tree)->fromlist)
			take_from_tree(lfirst(cell), taken);
		take_from_qual(&((FromExpr *) tree)->quals, taken);
	}
	else if (IsA(tree, JoinExpr))
	{
		JoinExpr *join = (JoinExpr *) tree;

		if (join->jointype == JOIN_INNER || join->jointype == JOIN_LEFT)
			take_from_tree(join->larg, taken);
		if (join->jointype == JOIN_INNER || join->jointype == JOIN_RIGHT)
			take_from_tree(join->rarg, taken);
		if (join->jointype == JOIN_INNER)
			take_from_qual(&join->quals, taken);
	}
}

List *
tx_take_correlation(Query *body)
{
	List *taken = NIL;

	take_from_tree((Node *) body->jointree, &taken);
	return taken;
}

/* Which argument of a hashable equality is the subquery's while the other is not; or -1. */
static int
inner_side(Node *condition)
{
	OpExpr *op = (OpExpr *) condition;

	if (!IsA(op, OpExpr) || list_length(op->args) != 2 || !op_strict(op->opno) ||
		!op_hashjoinable(op->opno, exprType(linitial(op->args))))
		return -1;
	for (int side = 0; side < 2; side++)
		if (!contain_vars_of_level(list_nth(op->args, side), 1) &&
			!contain_vars_of_level(list_nth(op->args, 1 - side), 0))
			return side;
	return -1;
}

/* A column for one side of an equality, in the collation under which that compares. */
static TargetEntry *
key_column(Query *body, OpExpr *op, int side)
{
	Expr *key = list_nth(op->args, side);
	ListCell *cell;

	if (exprCollation((Node *) key) != op->inputcollid)
		key = (Expr *) makeRelabelType(key, exprType((Node *) key), exprTypmod((Node *) key),
									   op->inputcollid, COERCE_IMPLICIT_CAST);
	foreach(cell, body->targetList)
		if (equal(tx_without_group_vars(body, lfirst_node(TargetEntry, cell)->expr), key))
			return lfirst(cell);
	return tx_output_column(body, key);
}

/* Groups by the operator that agrees with the equality, which may be across types. */
static bool
add_to_grouping(Query *body, List **clauses, TargetEntry *key, OpExpr *op, int side)
{
	SortGroupClause *clause = makeNode(SortGroupClause);
	Oid equalities[2];
	ListCell *cell;

	if (!get_compatible_hash_operators(op->opno, &equalities[0], &equalities[1]))
		return false;
	clause->tleSortGroupRef = assignSortGroupRef(key, body->targetList);
	clause->eqop = equalities[side];
	clause->sortop = get_ordering_op_for_equality_op(clause->eqop, true);
	clause->hashable = true;
	foreach(cell, *clauses)
		if (lfirst_node(SortGroupClause, cell)->tleSortGroupRef == clause->tleSortGroupRef)
			return lfirst_node(SortGroupClause, cell)->eqop == clause->eqop;
	*clauses = lappend(*clauses, clause);

	/* Some aggregates can only be grouped by sorting. */
	return OidIsValid(clause->sortop);
}

List *
tx_join_conditions(Query *body, List *conditions, int index, int outer_level, bool group,
				   Var **marker)
{
	List *result = NIL;
	ListCell *cell;

	*marker = NULL;
	foreach(cell, conditions)
	{
		Node *condition = copyObject(lfirst(cell));
		OpExpr *op = (OpExpr *) condition;
		TargetEntry *key = NULL;
		int side = -1;

		if (checkExprHasSubLink(condition))
			return NIL;
		if (contain_vars_of_level(condition, 0))
		{
			if ((side = inner_side(condition)) < 0)
				return NIL;
			key = key_column(body, op, side);
			if ((group && !add_to_grouping(body, &body->groupClause, key, op, side)) ||
				(body->distinctClause != NIL &&
				 !add_to_grouping(body, &body->distinctClause, key, op, side)))
				return NIL;
		}
		IncrementVarSublevelsUp(condition, outer_level - 1, 1);
		if (key != NULL)
		{
			lfirst(list_nth_cell(op->args, side)) = makeVarFromTargetEntry(index, key);
			*marker = makeVarFromTargetEntry(index, key);
		}
		result = lappend(result, condition);
	}
	return *marker == NULL || tx_reaches_level((Node *) body, 1) ? NIL : result;
}

/* Whether all that it does to the rows of its FROM is to filter, group and project them. */
static bool
only_groups(const Query *query)
{
	return query->setOperations == NULL && query->groupingSets == NIL && !query->hasWindowFuncs &&
		   !query->hasTargetSRFs && !query->hasDistinctOn && query->limitCount == NULL &&
		   query->limitOffset == NULL && query->rowMarks == NIL;
}

bool
tx_is_plain_query(const Query *query)
{
	return only_groups(query) && !query->hasAggs && query->havingQual == NULL &&
		   query->groupClause == NIL && query->distinctClause == NIL && query->sortClause == NIL &&
		   query->cteList == NIL;
}

bool
tx_is_whole_aggregate(const Query *query)
{
	return only_groups(query) && query->hasAggs && query->groupClause == NIL &&
		   query->distinctClause == NIL && query->sortClause == NIL;
}

Query *
tx_as_plain_query(Query *query)
{
	int ncolumns = count_nonjunk_tlist_entries(query->targetList);
	bool grouped = query->groupClause != NIL;
	List *conditions;
	Query *wrapper;
	Var *marker;
	ListCell *cell;

	if (tx_is_plain_query(query))
		return query;
	if (!tx_reaches_level((Node *) query, 1))
		return tx_wrap_query(query);
	if (!only_groups(query) || (!grouped && (query->hasAggs || query->havingQual != NULL)))
		return NULL;

	/* The keys are added after all other columns.  Only grouping can leave DISTINCT with junk. */
	foreach(cell, query->targetList)
	{
		if (lfirst_node(TargetEntry, cell)->resjunk && query->distinctClause != NIL)
			return NULL;
		lfirst_node(TargetEntry, cell)->resjunk = false;
	}
	query->sortClause = NIL;
	conditions = tx_join_conditions(query, tx_take_correlation(query), 1, 1, grouped, &marker);
	if (conditions == NIL)
		return NULL;
	wrapper = tx_wrap_query(query);
	wrapper->targetList = list_truncate(wrapper->targetList, ncolumns);
	wrapper->jointree->quals = tx_conjunction(conditions);
	return wrapper;
}
