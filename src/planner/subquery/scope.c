/*
 * scope.c
 *	  Looks names up in query trees, and builds small parts of them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"

#include "compat.h"
#include "planner/subquery/scope.h"

typedef struct LevelSearch
{
	int depth;
	Bitmapset *levels;
} LevelSearch;

typedef struct ReaderSearch
{
	int depth;
	List *readers;
} ReaderSearch;

const TxScope *
tx_scope_up(const TxScope *scope, int levels)
{
	for (; levels > 0; levels--)
		scope = scope->parent;
	return scope;
}

TxScope *
tx_scope_within(const TxScope *parent, Query *query)
{
	TxScope *scope = palloc(sizeof(TxScope));

	*scope = (TxScope){query, parent};
	return scope;
}

CommonTableExpr *
tx_cte_of(const RangeTblEntry *rte, const TxScope *scope)
{
	ListCell *cell;

	foreach(cell, tx_scope_up(scope, rte->ctelevelsup)->query->cteList)
		if (strcmp(lfirst_node(CommonTableExpr, cell)->ctename, rte->ctename) == 0)
			return lfirst(cell);
	elog(ERROR, "could not find CTE \"%s\"", rte->ctename);
}

static bool
find_readers(Node *node, ReaderSearch *search)
{
	RangeTblEntry *rte = (RangeTblEntry *) node;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
	{
		search->depth++;
		query_tree_walker((Query *) node, find_readers, search, QTW_EXAMINE_RTES_BEFORE);
		search->depth--;
	}
	else if (!IsA(node, RangeTblEntry))
		expression_tree_walker(node, find_readers, search);
	else if (rte->rtekind == RTE_CTE && rte->ctelevelsup == search->depth)
		search->readers = lappend(search->readers, rte);
	return false;
}

List *
tx_cte_readers(Query *query)
{
	ReaderSearch search = {.depth = -1};

	find_readers((Node *) query, &search);
	return search.readers;
}

const TxScope *
tx_scope_of_entry(const RangeTblEntry *rte, const TxScope *scope)
{
	CommonTableExpr *cte;

	if (rte->rtekind == RTE_SUBQUERY)
		return tx_scope_within(scope, rte->subquery);
	if (rte->rtekind != RTE_CTE)
		return NULL;
	cte = tx_cte_of(rte, scope);
	if (cte->cterecursive || castNode(Query, cte->ctequery)->commandType != CMD_SELECT)
		return NULL;
	return tx_scope_within(tx_scope_up(scope, rte->ctelevelsup), (Query *) cte->ctequery);
}

Expr *
tx_var_definition(const Var *var, const TxScope **scope)
{
	const RangeTblEntry *rte;
	const TxScope *inner;

	*scope = tx_scope_up(*scope, var->varlevelsup);
	rte = rt_fetch(var->varno, (*scope)->query->rtable);
	if (var->varattno <= 0)
		return NULL;
	if (rte->rtekind == RTE_JOIN)
		return list_nth(rte->joinaliasvars, var->varattno - 1);
	if (tx_entry_group_exprs(rte) != NIL)
		return list_nth(tx_entry_group_exprs(rte), var->varattno - 1);

	inner = tx_scope_of_entry(rte, *scope);
	if (inner == NULL || inner->query->setOperations != NULL)
		return NULL;
	*scope = inner;
	return get_tle_by_resno(inner->query->targetList, var->varattno)->expr;
}

static bool
find_levels(Node *node, LevelSearch *search)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var) && (int) ((Var *) node)->varlevelsup >= search->depth)
		search->levels =
			bms_add_member(search->levels, (int) ((Var *) node)->varlevelsup - search->depth);
	if (!IsA(node, Query))
		return expression_tree_walker(node, find_levels, search);
	search->depth++;
	query_tree_walker((Query *) node, find_levels, search, 0);
	search->depth--;
	return false;
}

Bitmapset *
tx_levels_used(Node *node)
{
	LevelSearch search = {0};

	query_or_expression_tree_walker(node, find_levels, &search, 0);
	return search.levels;
}

bool
tx_reaches_level(Node *node, int level)
{
	return bms_next_member(tx_levels_used(node), level - 1) >= 0;
}

static bool
has_subplan(Node *node, bool *or_once)
{
	if (node == NULL || IsA(node, Aggref))
		return false;
	if (IsA(node, SubLink))
		return *or_once || ((SubLink *) node)->testexpr != NULL ||
			   tx_reaches_level(((SubLink *) node)->subselect, 1);
	return expression_tree_walker(node, has_subplan, or_once);
}

bool
tx_has_subplan(Node *node, bool or_once)
{
	return has_subplan(node, &or_once);
}

Bitmapset *
tx_tree_entries(Node *tree)
{
	Bitmapset *entries = NULL;
	ListCell *cell;

	check_stack_depth();
	if (IsA(tree, RangeTblRef))
		return bms_make_singleton(((RangeTblRef *) tree)->rtindex);
	if (IsA(tree, JoinExpr))
	{
		JoinExpr *join = (JoinExpr *) tree;

		entries = bms_join(tx_tree_entries(join->larg), tx_tree_entries(join->rarg));
		return bms_add_member(entries, join->rtindex);
	}
	foreach(cell, castNode(FromExpr, tree)->fromlist)
		entries = bms_join(entries, tx_tree_entries(lfirst(cell)));
	return entries;
}

List *
tx_conjuncts(Node *qual)
{
	List *conditions = NIL;
	ListCell *cell;

	check_stack_depth();
	if (!is_andclause(qual))
		return qual == NULL ? NIL : list_make1(qual);
	foreach(cell, ((BoolExpr *) qual)->args)
		conditions = list_concat(conditions, tx_conjuncts(lfirst(cell)));
	return conditions;
}

Node *
tx_conjunction(List *conditions)
{
	return conditions == NIL ? NULL : (Node *) make_ands_explicit(conditions);
}

Node *
tx_only_if(Node *condition, Node *value)
{
	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);

	when->expr = (Expr *) condition;
	when->result = (Expr *) value;
	choice->casetype = exprType(value);
	choice->casecollid = exprCollation(value);
	choice->args = list_make1(when);
	choice->defresult =
		(Expr *) makeNullConst(exprType(value), exprTypmod(value), exprCollation(value));
	choice->location = when->location = -1;
	return (Node *) choice;
}

int
tx_add_subquery(Query *query, Query *subquery)
{
	ParseNamespaceItem *item = addRangeTableEntryForSubquery(
		make_parsestate(NULL), subquery, makeAlias("subquery", NIL), false, false);

	query->rtable = lappend(query->rtable, item->p_rte);
	return list_length(query->rtable);
}

Query *
tx_wrap_query(Query *subquery)
{
	Query *query = makeNode(Query);
	RangeTblRef *ref = makeNode(RangeTblRef);
	ListCell *cell;

	foreach(cell, subquery->targetList)
	{
		TargetEntry *entry = lfirst(cell);

		if (entry->resjunk)
			continue;
		if (entry->resname == NULL)
			entry->resname = pstrdup("?column?");
		query->targetList =
			lappend(query->targetList, makeTargetEntry((Expr *) makeVarFromTargetEntry(1, entry),
													   entry->resno, entry->resname, false));
	}
	IncrementVarSublevelsUp((Node *) subquery, 1, 1);
	ref->rtindex = tx_add_subquery(query, subquery);
	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->jointree = makeFromExpr(list_make1(ref), NULL);
	return query;
}

TargetEntry *
tx_output_column(Query *query, Expr *expr)
{
	int resno = list_length(query->targetList) + 1;
	ListCell *cell;

	foreach(cell, query->targetList)
	{
		Assert(!lfirst_node(TargetEntry, cell)->resjunk);
		if (equal(lfirst_node(TargetEntry, cell)->expr, expr))
			return lfirst(cell);
	}
	query->targetList =
		lappend(query->targetList,
				makeTargetEntry(copyObject(expr), resno, psprintf("column%d", resno), false));
	return llast(query->targetList);
}
