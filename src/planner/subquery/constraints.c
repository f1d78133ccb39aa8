/*
 * constraints.c
 *	  Follows columns to their tables' constraints.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/planmain.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "expr/operand.h"
#include "history/as_of.h"
#include "planner/subquery/constraints.h"

/* They need not hold for the past, nor for a parent's children unless those are partitions. */
static bool
constraints_hold(const RangeTblEntry *rte)
{
	return rte->rtekind == RTE_RELATION && rte->tablesample == NULL && !tx_as_of_is_set() &&
		   (rte->relkind == RELKIND_PARTITIONED_TABLE ||
			(rte->relkind == RELKIND_RELATION && !(rte->inh && has_subclass(rte->relid))));
}

/* Whether the entry is in the join tree, at a place where no outer join makes it NULL. */
static bool
is_preserved(Node *tree, int index)
{
	ListCell *cell;

	check_stack_depth();
	if (IsA(tree, RangeTblRef))
		return ((RangeTblRef *) tree)->rtindex == index;
	if (IsA(tree, JoinExpr))
	{
		JoinExpr *join = (JoinExpr *) tree;
		bool inner = join->jointype == JOIN_INNER;

		return ((inner || join->jointype == JOIN_LEFT) && is_preserved(join->larg, index)) ||
			   ((inner || join->jointype == JOIN_RIGHT) && is_preserved(join->rarg, index));
	}
	foreach(cell, castNode(FromExpr, tree)->fromlist)
		if (is_preserved(lfirst(cell), index))
			return true;
	return false;
}

bool
tx_is_never_null(Expr *expr, const TxScope *scope)
{
	Var *var = (Var *) tx_strip_relabel(expr);
	Query *query;
	RangeTblEntry *rte;
	Relation table;
	bool not_null;

	check_stack_depth();
	if (IsA(var, Const))
		return !((Const *) var)->constisnull;
	if (!IsA(var, Var) || var->varattno <= 0)
		return false;
	query = tx_scope_up(scope, var->varlevelsup)->query;
	rte = rt_fetch(var->varno, query->rtable);
	if (query->groupingSets != NIL ||
		(tx_entry_group_exprs(rte) == NIL && !is_preserved((Node *) query->jointree, var->varno)))
		return false;
	if ((expr = tx_var_definition(var, &scope)) != NULL)
		return tx_is_never_null(expr, scope);
	if (!constraints_hold(rte))
		return false;

	table = table_open(rte->relid, NoLock);
	not_null = tx_attr_is_not_null(RelationGetDescr(table), var->varattno - 1);
	table_close(table, NoLock);
	return not_null;
}

/* The column that a condition fixes to one of the values that its type and collation tell apart. */
static Var *
fixed_column(Node *condition)
{
	OpExpr *op = (OpExpr *) condition;

	if (!IsA(condition, OpExpr) || list_length(op->args) != 2)
		return NULL;
	for (int side = 0; side < 2; side++)
	{
		Var *var = (Var *) tx_strip_relabel(list_nth(op->args, side));

		if (IsA(var, Var) && var->varlevelsup == 0 && var->varattno > 0 &&
			!contain_vars_of_level(list_nth(op->args, 1 - side), 0) &&
			(op->inputcollid == var->varcollid || !OidIsValid(op->inputcollid) ||
			 get_collation_isdeterministic(op->inputcollid)) &&
			get_op_opfamily_strategy(
				op->opno, lookup_type_cache(var->vartype, TYPECACHE_BTREE_OPFAMILY)->btree_opf) ==
				BTEqualStrategyNumber)
			return var;
	}
	return NULL;
}

/* Whether a subquery's grouping or DISTINCT is on no more than these columns. */
static bool
is_distinct_on(Query *query, Bitmapset *columns)
{
	List *clauses = query->distinctClause != NIL ? query->distinctClause : query->groupClause;
	ListCell *cell;

	if (clauses == NIL || query->groupingSets != NIL || query->hasTargetSRFs)
		return false;
	foreach(cell, clauses)
	{
		SortGroupClause *clause = lfirst(cell);
		TargetEntry *entry = get_sortgroupclause_tle(clause, query->targetList);

		if (!bms_is_member(entry->resno - FirstLowInvalidHeapAttributeNumber, columns) ||
			clause->eqop !=
				lookup_type_cache(exprType((Node *) entry->expr), TYPECACHE_EQ_OPR)->eq_opr)
			return false;
	}
	return true;
}

bool
tx_is_unique_under(const TxScope *scope, List *conditions)
{
	FromExpr *from = scope->query->jointree;
	Bitmapset *columns = NULL;
	Bitmapset *key;
	RangeTblEntry *rte;
	Oid constraint;
	ListCell *cell;

	if (list_length(from->fromlist) != 1 || !IsA(linitial(from->fromlist), RangeTblRef))
		return false;
	foreach(cell, list_concat(tx_conjuncts(from->quals), conditions))
	{
		Var *var = fixed_column(lfirst(cell));

		if (var != NULL)
			columns = bms_add_member(columns, var->varattno - FirstLowInvalidHeapAttributeNumber);
	}

	rte = rt_fetch(linitial_node(RangeTblRef, from->fromlist)->rtindex, scope->query->rtable);
	if ((scope = tx_scope_of_entry(rte, scope)) != NULL)
		return is_distinct_on(scope->query, columns);
	if (!constraints_hold(rte))
		return false;
	key = get_primary_key_attnos(rte->relid, false, &constraint);
	return key != NULL && bms_is_subset(key, columns);
}
