/*
 * grouping.c
 *	  Splits a grouped query in two, for the sake of subqueries in HAVING and the select list.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"

#include "compat.h"
#include "planner/subquery/grouping.h"
#include "planner/subquery/scope.h"

typedef struct Separation
{
	Query *grouping;
	List *keys; /* its first TargetEntries */
	int depth;
} Separation;

bool
tx_is_grouped(const Query *query)
{
	return query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL ||
		   query->havingQual != NULL;
}

bool
tx_is_group_key(const Query *query, const TargetEntry *entry)
{
	return entry->ressortgroupref != 0 &&
		   get_sortgroupref_clause_noerr(entry->ressortgroupref, query->groupClause) != NULL;
}

static bool
needs_separation(const Query *query)
{
	List *after = list_make1(query->havingQual);
	bool in_keys = false;
	ListCell *cell;

	foreach(cell, query->targetList)
	{
		if (tx_is_group_key(query, lfirst(cell)))
			in_keys |= checkExprHasSubLink(lfirst(cell));
		else
			after = lappend(after, lfirst(cell));
	}
	return tx_has_subplan((Node *) after, in_keys);
}

static bool
comes_from_grouping(Node *node, int depth)
{
	return (IsA(node, Var) && ((Var *) node)->varlevelsup == depth) ||
		   (IsA(node, Aggref) && ((Aggref *) node)->agglevelsup == depth);
}

static Node *
read_from_grouping(Node *node, Separation *separation)
{
	ListCell *cell;

	if (node == NULL)
		return NULL;
	foreach(cell, separation->depth == 0 && !IsA(node, Const) ? separation->keys : NIL)
		if (equal(node, lfirst_node(TargetEntry, cell)->expr))
			return (Node *) makeVarFromTargetEntry(1, lfirst(cell));
	if (comes_from_grouping(node, separation->depth))
	{
		Var *var;

		node = copyObject(node);
		IncrementVarSublevelsUp(node, -separation->depth, separation->depth);
		var = makeVarFromTargetEntry(1, tx_output_column(separation->grouping, (Expr *) node));
		var->varlevelsup = separation->depth;
		return (Node *) var;
	}
	if (!IsA(node, Query))
		return expression_tree_mutator(node, read_from_grouping, separation);
	separation->depth++;
	node = (Node *) query_tree_mutator((Query *) node, read_from_grouping, separation, 0);
	separation->depth--;
	return node;
}

static bool
has_grouping_function(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_grouping_function, NULL, 0);
	return IsA(node, GroupingFunc) || expression_tree_walker(node, has_grouping_function, NULL);
}

static void
separate(Query *query)
{
	Query *grouping = makeNode(Query);
	Separation separation = {grouping};
	RangeTblRef *ref = makeNode(RangeTblRef);
	List *having = NIL;
	List *where = NIL;
	ListCell *cell;

	foreach(cell, query->targetList)
	{
		TargetEntry *key = copyObject(lfirst_node(TargetEntry, cell));

		if (!tx_is_group_key(query, key))
			continue;
		key->resno = list_length(separation.keys) + 1;
		key->resname = psprintf("column%d", key->resno);
		key->resjunk = false;
		separation.keys = lappend(separation.keys, key);
	}
	grouping->targetList = list_copy(separation.keys);
	foreach(cell, tx_conjuncts(query->havingQual))
	{
		if (tx_has_subplan(lfirst(cell), true))
			where = lappend(where, read_from_grouping(lfirst(cell), &separation));
		else
			having = lappend(having, lfirst(cell));
	}
	query->targetList = (List *) read_from_grouping((Node *) query->targetList, &separation);

	grouping->commandType = CMD_SELECT;
	grouping->canSetTag = true;
	grouping->hasSubLinks = true;
	grouping->hasAggs = query->hasAggs;
	grouping->jointree = query->jointree;
	grouping->groupClause = query->groupClause;
	grouping->havingQual = tx_conjunction(having);
	grouping->rtable = query->rtable;
	query->rtable = NIL;
	tx_move_permissions(grouping, query);
	tx_move_group_entry(grouping, query);

	/* All else is one level further away now, the query's own WITH included. */
	IncrementVarSublevelsUp((Node *) grouping, 1, 1);
	foreach(cell, tx_cte_readers(grouping))
		lfirst_node(RangeTblEntry, cell)->ctelevelsup++;

	ref->rtindex = tx_add_subquery(query, grouping);
	query->jointree = makeFromExpr(list_make1(ref), tx_conjunction(where));
	query->hasAggs = false;
	query->groupClause = NIL;
	query->havingQual = NULL;
}

bool
tx_separate_grouping(Query *query)
{
	Node *after = (Node *) list_make2(query->targetList, query->havingQual);

	if (!query->hasSubLinks || query->groupClause == NIL || !needs_separation(query))
		return true;
	if (query->groupingSets != NIL || query->hasTargetSRFs || contain_volatile_functions(after) ||
		has_grouping_function(after, NULL))
		return false;
	separate(query);
	return true;
}
