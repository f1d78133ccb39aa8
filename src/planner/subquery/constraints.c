/*
 * constraints.c
 *	  Follows columns to their tables' constraints.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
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
	/* Grouping sets make even a constant NULL. */
	if (IsA(var, Const))
		return !((Const *) var)->constisnull && scope->query->groupingSets == NIL;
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

/* The column that a condition leaves one value, if the entries in `fixed` have one row each. */
static Var *
fixed_column(Node *condition, Bitmapset *fixed)
{
	OpExpr *op = (OpExpr *) condition;

	if (!IsA(condition, OpExpr) || list_length(op->args) != 2)
		return NULL;
	for (int side = 0; side < 2; side++)
	{
		Var *var = (Var *) tx_strip_relabel(list_nth(op->args, side));

		if (IsA(var, Var) && var->varlevelsup == 0 && var->varattno > 0 &&
			!bms_is_member(var->varno, fixed) &&
			bms_is_subset(pull_varnos(NULL, list_nth(op->args, 1 - side)), fixed) &&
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

		if (!bms_is_member(entry->resno, columns) ||
			clause->eqop !=
				lookup_type_cache(exprType((Node *) entry->expr), TYPECACHE_EQ_OPR)->eq_opr)
			return false;
	}
	return true;
}

/* Whether the index tells values apart as the columns' own types and collations do. */
static bool
is_key_within(Relation table, Relation index, Bitmapset *columns)
{
	Form_pg_index form = index->rd_index;

	if (!form->indisunique || !form->indimmediate || !form->indisvalid ||
		RelationGetIndexPredicate(index) != NIL)
		return false;
	for (int i = 0; i < form->indnkeyatts; i++)
	{
		Form_pg_attribute column;

		if (!bms_is_member(form->indkey.values[i], columns))
			return false;
		column = TupleDescAttr(RelationGetDescr(table), form->indkey.values[i] - 1);
		if (index->rd_indcollation[i] != column->attcollation ||
			index->rd_opfamily[i] !=
				lookup_type_cache(column->atttypid, TYPECACHE_BTREE_OPFAMILY)->btree_opf)
			return false;
	}
	return true;
}

static bool
has_key_within(const RangeTblEntry *rte, const TxScope *scope, Bitmapset *columns)
{
	Relation table;
	bool found = false;
	ListCell *cell;

	if ((scope = tx_scope_of_entry(rte, scope)) != NULL)
		return is_distinct_on(scope->query, columns);
	if (columns == NULL || !constraints_hold(rte))
		return false;
	table = table_open(rte->relid, NoLock);
	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), rte->rellockmode);

		found = found || is_key_within(table, index, columns);
		index_close(index, NoLock);
	}
	table_close(table, NoLock);
	return found;
}

/* False if there is an outer join. */
static bool
flatten_joins(Node *tree, Bitmapset **entries, List **conditions)
{
	JoinExpr *join = (JoinExpr *) tree;
	ListCell *cell;

	check_stack_depth();
	if (IsA(tree, RangeTblRef))
	{
		*entries = bms_add_member(*entries, ((RangeTblRef *) tree)->rtindex);
		return true;
	}
	if (IsA(tree, JoinExpr))
		return join->jointype == JOIN_INNER &&
			   flatten_joins((Node *) makeFromExpr(list_make2(join->larg, join->rarg), join->quals),
							 entries, conditions);
	*conditions = list_concat(tx_conjuncts(castNode(FromExpr, tree)->quals), *conditions);
	foreach(cell, ((FromExpr *) tree)->fromlist)
		if (!flatten_joins(lfirst(cell), entries, conditions))
			return false;
	return true;
}

/* An entry that is not in `fixed` yet, but has one row if those have; or -1. */
static int
next_fixed_entry(const TxScope *scope, Bitmapset *entries, Bitmapset *fixed, List *conditions)
{
	int entry = -1;

	while ((entry = bms_next_member(entries, entry)) >= 0)
	{
		Bitmapset *columns = NULL;
		RangeTblEntry *rte = rt_fetch(entry, scope->query->rtable);
		ListCell *cell;

		foreach(cell, conditions)
		{
			Var *var = fixed_column(lfirst(cell), fixed);

			if (var != NULL && var->varno == entry)
				columns = bms_add_member(columns, var->varattno);
		}
		if (!rte->lateral && has_key_within(rte, scope, columns))
			break;
	}
	return entry;
}

bool
tx_is_unique_under(const TxScope *scope, List *conditions)
{
	Bitmapset *entries = NULL;
	Bitmapset *fixed = NULL;
	int entry;

	if (!flatten_joins((Node *) scope->query->jointree, &entries, &conditions))
		return false;
	while ((entry = next_fixed_entry(scope, entries, fixed, conditions)) >= 0)
	{
		entries = bms_del_member(entries, entry);
		fixed = bms_add_member(fixed, entry);
	}
	return bms_is_empty(entries);
}
