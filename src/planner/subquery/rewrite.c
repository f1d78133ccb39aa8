/*
 * rewrite.c
 *	  Decides where in a statement a join may take a subquery's place.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"

#include "planner/subquery/correlation.h"
#include "planner/subquery/failure.h"
#include "planner/subquery/grouping.h"
#include "planner/subquery/joins.h"
#include "planner/subquery/rewrite.h"

typedef struct Rewriting
{
	Query *statement;
	const Bitmapset *skipped;
	TxChanges changes;
	int nplaces;
} Rewriting;

/* What is known on the way down to a node. */
typedef struct Walk
{
	Rewriting *rewriting;
	TxSite site;
	bool rechecked;		/* a query around it evaluates it again for a row that has changed */
	bool limited;		/* its query, or one around that, has a LIMIT */
	bool may_join;		/* it is evaluated for the rows of the site's trees */
	bool null_is_false; /* its value is only tested for being true */
} Walk;

static void rewrite_query(Query *query, Walk walk);

static bool
is_next_place_skipped(const Rewriting *rewriting)
{
	return bms_is_member(rewriting->nplaces + 1, rewriting->skipped);
}

/* Numbers a place, and says whether to try it. */
static bool
visit_place(Rewriting *rewriting)
{
	return !bms_is_member(++rewriting->nplaces, rewriting->skipped);
}

static void
note_change(Rewriting *rewriting)
{
	rewriting->changes.places = bms_add_member(rewriting->changes.places, rewriting->nplaces);
}

/* Expressions */

static Node *
rewrite_expression(Node *node, Walk *outer)
{
	Walk walk = *outer;
	Node *join;

	if (node == NULL || IsA(node, Query) ||
		(IsA(node, Aggref) && ((Aggref *) node)->agglevelsup > 0))
		return node;
	if (tx_guards_arguments(node) || is_andclause(node))
		walk.site.proof_flags &= ~TX_TRUST_CONSTANTS;
	if (!is_andclause(node) && !is_orclause(node) && !IsA(node, List))
		walk.null_is_false = false;
	if (IsA(node, Aggref))
	{
		walk.may_join = walk.site.trees[0] != NULL;
		walk.site.exported = false;
	}
	else if (IsA(node, CaseWhen))
	{
		CaseWhen *when = makeNode(CaseWhen);

		*when = *(CaseWhen *) node;
		when->result = (Expr *) rewrite_expression((Node *) when->result, &walk);
		walk.null_is_false = true;
		when->expr = (Expr *) rewrite_expression((Node *) when->expr, &walk);
		return (Node *) when;
	}

	node = expression_tree_mutator(node, rewrite_expression, &walk);
	if (!IsA(node, SubLink) || !visit_place(walk.rewriting) || !walk.may_join)
		return node;
	join = tx_sublink_as_left_join((SubLink *) node, outer->null_is_false, &walk.site);
	if (join == NULL)
		return node;
	note_change(walk.rewriting);
	return join;
}

/* Only numbers the places. */
static Walk
without_joins(Walk walk)
{
	walk.may_join = false;
	walk.site.trees[0] = NULL;
	return walk;
}

/* The subquery of a condition that is no more than [NOT] subquery; otherwise NULL. */
static SubLink *
lone_sublink(Node *condition)
{
	if (is_notclause(condition))
		condition = (Node *) get_notclausearg(condition);
	return IsA(condition, SubLink) ? (SubLink *) condition : NULL;
}

/* Whether the server would run a subquery to test it, row by row. */
static bool
runs_subplan(Node *condition)
{
	SubLink *sublink = lone_sublink(condition);

	return (sublink == NULL || !tx_is_left_to_server(sublink, is_notclause(condition))) &&
		   tx_has_subplan(condition, false);
}

static bool
has_uncorrelated_in(Node *node, void *unused)
{
	if (node != NULL && IsA(node, SubLink))
		return ((SubLink *) node)->subLinkType == ANY_SUBLINK &&
			   !contain_vars_of_level(((SubLink *) node)->subselect, 1);
	return expression_tree_walker(node, has_uncorrelated_in, NULL);
}

/* Such an IN is hashed, and so cheap that it keeps its place among conditions on the same tables.
 */
static bool
follows_hashed_in(Node *condition, List *earlier)
{
	ListCell *cell;

	foreach(cell, earlier)
		if (has_uncorrelated_in(lfirst(cell), NULL) &&
			bms_equal(pull_varnos(NULL, lfirst(cell)), pull_varnos(NULL, condition)))
			return lone_sublink(condition) == NULL;
	return false;
}

static bool
may_fail(Node *condition, const Walk *walk)
{
	return !tx_cannot_fail(condition, walk->site.scope, TX_TRUST_CONSTANTS);
}

static bool
statement_may_fail(const Rewriting *rewriting)
{
	return !tx_cannot_fail((Node *) rewriting->statement, NULL, TX_TRUST_CONSTANTS);
}

static Node *
rewrite_condition(Node *condition, bool as_semi_join, Walk walk)
{
	SubLink *sublink = lone_sublink(condition);
	Node *semi;

	if (as_semi_join && sublink != NULL && !is_next_place_skipped(walk.rewriting) &&
		(semi = tx_sublink_as_exists(sublink, is_notclause(condition), &walk.site)) != NULL)
	{
		visit_place(walk.rewriting);
		note_change(walk.rewriting);
		return semi;
	}
	walk.null_is_false = true;
	return rewrite_expression(condition, &walk);
}

/*
 * Subqueries were tested side by side, so one may have kept another from failing.  Joins come in
 * any order, and the server would even try parts of a condition below them.  So those that can fail
 * become one condition that it cannot see into, where they follow the others.
 */
static List *
keep_guards(List *conditions, const Walk *walk)
{
	List *safe = NIL;
	List *risky = NIL;
	Node *chain = makeBoolConst(true, false);
	ListCell *cell;

	foreach(cell, conditions)
	{
		if (may_fail(lfirst(cell), walk))
			risky = lappend(risky, lfirst(cell));
		else
			safe = lappend(safe, lfirst(cell));
	}
	if (risky == NIL)
		return safe;
	risky = list_concat(copyObject(safe), risky);
	for (int i = list_length(risky) - 1; i >= 0; i--)
		chain = tx_only_if(list_nth(risky, i), chain);
	return lappend(safe, chain);
}

static void
rewrite_qual(Node **qual, Walk walk)
{
	int nentries = list_length(walk.site.scope->query->rtable);
	List *others = NIL;
	List *subplans = NIL;
	bool any_may_fail = false;
	ListCell *cell;

	foreach(cell, tx_conjuncts(*qual))
	{
		if (!runs_subplan(lfirst(cell)) &&
			!(follows_hashed_in(lfirst(cell), subplans) && may_fail(lfirst(cell), &walk)))
		{
			others = lappend(others, lfirst(cell));
			continue;
		}
		subplans = lappend(subplans, lfirst(cell));
		any_may_fail |= may_fail(lfirst(cell), &walk);
	}
	if (subplans == NIL || contain_volatile_functions((Node *) subplans))
		return;

	walk.site.exported = false;
	foreach(cell, subplans)
		lfirst(cell) = rewrite_condition(lfirst(cell), !any_may_fail, walk);
	if (any_may_fail && list_length(walk.site.scope->query->rtable) > nentries)
		subplans = keep_guards(subplans, &walk);
	*qual = tx_conjunction(list_concat(others, subplans));
}

static void
rewrite_output(Query *query, Walk walk)
{
	bool grouped = tx_is_grouped(query);
	ListCell *cell;

	foreach(cell, query->targetList)
	{
		TargetEntry *entry = lfirst(cell);
		Walk here = walk;

		if (!checkExprHasSubLink((Node *) entry))
			continue;
		here.may_join = !grouped || tx_is_group_key(query, entry);

		/* The server puts a costly output off until it has sorted and cut, but not a cheap one. */
		if (contain_volatile_functions((Node *) entry) ||
			(walk.limited && !grouped && entry->ressortgroupref == 0 &&
			 !tx_cannot_fail((Node *) entry, walk.site.scope, TX_TRUST_CONSTANTS)))
			here = without_joins(here);
		entry->expr = (Expr *) rewrite_expression((Node *) entry->expr, &here);
	}
	walk.may_join = false;
	if (checkExprHasSubLink(query->havingQual) && !contain_volatile_functions(query->havingQual))
		query->havingQual = rewrite_expression(query->havingQual, &walk);
}

/* FROM */

/* Whether the server might move something that can fail down to an item of the query's FROM. */
static bool
conditions_may_fail(const Walk *walk)
{
	Query *query = walk->site.scope->query;

	if (query != walk->rewriting->statement)
		return statement_may_fail(walk->rewriting);
	return may_fail((Node *) list_make2(query->jointree, query->havingQual), walk);
}

/* If the item is a LATERAL subquery, this may join something to what comes before it. */
static void
rewrite_lateral(Node *item, Node **before, Walk walk)
{
	RangeTblEntry *rte;
	Query *query;

	if (!IsA(item, RangeTblRef))
		return;
	rte = rt_fetch(((RangeTblRef *) item)->rtindex, walk.site.scope->query->rtable);
	if (rte->rtekind != RTE_SUBQUERY || !rte->lateral || !visit_place(walk.rewriting) ||
		rte->security_barrier || contain_volatile_functions((Node *) rte->subquery))
		return;
	/* Conditions would meet its groups for all keys. */
	if (!tx_is_whole_aggregate(rte->subquery) && conditions_may_fail(&walk))
		return;
	walk.site.trees[0] = before;
	walk.site.exported = true;
	if ((query = tx_lateral_as_join(rte->subquery, &walk.site)) != NULL)
	{
		rte->subquery = query;
		note_change(walk.rewriting);
	}
}

static Node *
as_one_tree(List *items)
{
	return list_length(items) == 1 ? linitial(items) : (Node *) makeFromExpr(items, NULL);
}

static List *
as_items(Node *tree)
{
	return IsA(tree, FromExpr) && ((FromExpr *) tree)->quals == NULL ?
			   ((FromExpr *) tree)->fromlist :
			   list_make1(tree);
}

static void
rewrite_joins(Node *tree, Walk walk)
{
	JoinExpr *join = (JoinExpr *) tree;

	check_stack_depth();
	if (!IsA(tree, JoinExpr))
		return;
	rewrite_joins(join->larg, walk);
	rewrite_joins(join->rarg, walk);
	if (join->jointype == JOIN_INNER || join->jointype == JOIN_LEFT)
		rewrite_lateral(join->rarg, &join->larg, walk);
	if (join->jointype != JOIN_FULL)
	{
		walk.site.trees[0] = &join->larg;
		walk.site.trees[1] = &join->rarg;
		rewrite_qual(&join->quals, walk);
	}
}

static void
rewrite_clauses(Query *query, Walk walk)
{
	FromExpr *from = query->jointree;
	Node *tree = NULL;
	ListCell *cell;

	foreach(cell, from->fromlist)
	{
		rewrite_joins(lfirst(cell), walk);
		if (tree != NULL)
			rewrite_lateral(lfirst(cell), &tree, walk);
		tree = as_one_tree(lappend(tree != NULL ? as_items(tree) : NIL, lfirst(cell)));
	}
	if (tree == NULL)
		return;

	/* As one item, so that the query stays whole while joins are added to it. */
	from->fromlist = list_make1(tree);
	walk.site.trees[0] = (Node **) &linitial(from->fromlist);
	rewrite_qual(&from->quals, walk);
	rewrite_output(query, walk);
	from->fromlist = as_items(linitial(from->fromlist));
}

/* WITH */

static void
inline_cte(Query *query, CommonTableExpr *cte, bool as_barrier)
{
	ListCell *cell;

	foreach(cell, tx_cte_readers(query))
	{
		RangeTblEntry *rte = lfirst(cell);

		if (strcmp(rte->ctename, cte->ctename) != 0)
			continue;
		rte->rtekind = RTE_SUBQUERY;
		rte->subquery = copyObject((Query *) cte->ctequery);
		rte->security_barrier = as_barrier;
		IncrementVarSublevelsUp((Node *) rte->subquery, rte->ctelevelsup, 1);
		rte->ctename = NULL;
		rte->ctelevelsup = 0;
		rte->coltypes = rte->coltypmods = rte->colcollations = NIL;
	}
	query->cteList = list_delete_ptr(query->cteList, cte);
}

/* Last first, since a CTE may read those before it. */
static void
rewrite_ctes(Query *query, Walk walk)
{
	for (int i = list_length(query->cteList) - 1; i >= 0; i--)
	{
		CommonTableExpr *cte = list_nth(query->cteList, i);

		if (!visit_place(walk.rewriting) || cte->ctematerialized != CTEMaterializeDefault ||
			cte->cterefcount < 2 || cte->cterecursive ||
			!tx_cannot_fail(cte->ctequery, walk.site.scope, TX_REPEATABLE))
			continue;

		/* A condition that can fail must not see rows that the CTE would have left out. */
		inline_cte(query, cte, statement_may_fail(walk.rewriting));
		note_change(walk.rewriting);
		walk.rewriting->changes.nctes++;
	}
}

/* Queries */

static bool
rewrite_children(Node *node, Walk *outer)
{
	Walk walk = *outer;

	if (node == NULL || (IsA(node, CommonTableExpr) && ((CommonTableExpr *) node)->cterecursive))
		return false;
	if (IsA(node, Query))
	{
		rewrite_query((Query *) node, walk);
		return false;
	}
	if (tx_guards_arguments(node))
		walk.site.proof_flags &= ~TX_TRUST_CONSTANTS;
	return expression_tree_walker(node, rewrite_children, &walk);
}

static void
rewrite_query(Query *query, Walk walk)
{
	TxScope scope = {query, walk.site.scope};

	check_stack_depth();

	/* A recheck runs a subquery again for the newer row, but would keep a join's old partner. */
	walk.rechecked = query->commandType != CMD_SELECT || query->rowMarks != NIL ||
					 (walk.rechecked && tx_reaches_level((Node *) query, 1));
	walk.limited |= query->limitCount != NULL;
	walk.site.exported = scope.parent != NULL;
	walk.site.scope = &scope;
	if (!walk.rechecked && !tx_separate_grouping(query))
		return;

	query_tree_walker(query, rewrite_children, &walk, 0);
	if (!walk.rechecked)
	{
		rewrite_clauses(query, walk);
		rewrite_ctes(query, walk);
	}
}

TxChanges
tx_rewrite_subqueries(Query *statement, const Bitmapset *skipped)
{
	Rewriting rewriting = {statement, skipped};

	rewrite_query(statement,
				  (Walk){&rewriting, {.proof_flags = TX_TRUST_CONSTANTS}, .may_join = true});
	return rewriting.changes;
}
