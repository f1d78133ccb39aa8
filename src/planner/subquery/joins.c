/*
 * joins.c
 *	  Builds the joins that stand for scalar subqueries, EXISTS, IN and LATERAL.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "planner/subquery/constraints.h"
#include "planner/subquery/correlation.h"
#include "planner/subquery/failure.h"
#include "planner/subquery/joins.h"

typedef struct PullUp
{
	Query *body;
	const TxSite *site;
} PullUp;

static Node *
null_test(Node *arg, NullTestType type)
{
	NullTest *test = makeNode(NullTest);

	test->arg = copyObject((Expr *) arg);
	test->nulltesttype = type;
	test->location = -1;
	return (Node *) test;
}

static Node *
boolean_test(Node *arg, BoolTestType type)
{
	BooleanTest *test = makeNode(BooleanTest);

	test->arg = (Expr *) arg;
	test->booltesttype = type;
	test->location = -1;
	return (Node *) test;
}

static Node *
first_not_null(Node *value, Node *otherwise)
{
	CoalesceExpr *coalesce = makeNode(CoalesceExpr);

	coalesce->coalescetype = exprType(value);
	coalesce->coalescecollid = exprCollation(value);
	coalesce->args = list_make2(value, otherwise);
	coalesce->location = -1;
	return (Node *) coalesce;
}

static Node *
exists(Query *query)
{
	SubLink *sublink = makeNode(SubLink);

	sublink->subLinkType = EXISTS_SUBLINK;
	sublink->subselect = (Node *) query;
	sublink->location = -1;
	return (Node *) sublink;
}

static Query *
with_conditions(Query *query, List *conditions)
{
	query->jointree->quals =
		tx_conjunction(list_concat(tx_conjuncts(query->jointree->quals), conditions));
	return query;
}

/* The left join */

/* The body will be the next entry of the range table, and the join the one after that. */
static int
next_entry(const TxSite *site)
{
	return list_length(site->scope->query->rtable) + 1;
}

static Node **
tree_for(const TxSite *site, List *conditions)
{
	Bitmapset *needed = pull_varnos_of_level(NULL, (Node *) conditions, 1);

	for (int i = 0; i < lengthof(site->trees) && site->trees[i] != NULL; i++)
		if (bms_is_subset(needed, tx_tree_entries(*site->trees[i])))
			return site->trees[i];
	return NULL;
}

/*
 * Joins the body to the outer query, and returns the test for a match.  Unless it may be grouped to
 * that end, it must be known to have at most one row for each outer row.
 */
static Node *
left_join(Query *body, bool may_group, const TxSite *site)
{
	Query *outer = site->scope->query;
	JoinExpr *join = makeNode(JoinExpr);
	RangeTblRef *ref = makeNode(RangeTblRef);
	RangeTblEntry *rte = makeNode(RangeTblEntry);
	List *conditions;
	Node **tree;
	Var *marker;
	bool group;

	if (!tx_cannot_fail((Node *) body, site->scope, site->proof_flags))
		return NULL;
	conditions = tx_take_correlation(body);
	group = body->hasAggs || !tx_is_unique_under(tx_scope_within(site->scope, body), conditions);
	if ((group && !may_group) || (tree = tree_for(site, conditions)) == NULL)
		return NULL;
	conditions = tx_join_conditions(body, conditions, next_entry(site), 0, group, &marker);
	if (conditions == NIL)
		return NULL;

	ref->rtindex = tx_add_subquery(outer, body);
	rte->rtekind = RTE_JOIN;
	rte->jointype = JOIN_LEFT;
	rte->eref = makeAlias("unnamed_join", NIL);
	outer->rtable = lappend(outer->rtable, rte);

	join->jointype = JOIN_LEFT;
	join->larg = *tree;
	join->rarg = (Node *) ref;
	join->quals = tx_conjunction(conditions);
	join->rtindex = list_length(outer->rtable);
	*tree = (Node *) join;

	tx_mark_nulled_by(marker, join->rtindex);
	return null_test((Node *) marker, IS_NOT_NULL);
}

/* Scalar subqueries */

/*
 * Rewrites a subquery's output for the outer query.  Only columns and aggregates are left to the
 * body, so the rest is still evaluated for just the rows that ask for it.
 */
static Node *
pull_up(Node *node, PullUp *pull)
{
	int index = next_entry(pull->site);
	Var *var;

	if (node == NULL)
		return NULL;
	if (IsA(node, Var) && ((Var *) node)->varlevelsup > 0)
	{
		var = copyObject((Var *) node);
		var->varlevelsup--;
		return (Node *) var;
	}
	if (!IsA(node, Var) && !IsA(node, Aggref))
		return expression_tree_mutator(node, pull_up, pull);

	var = makeVarFromTargetEntry(index, tx_output_column(pull->body, (Expr *) node));
	tx_mark_nulled_by(var, index + 1);

	/* Of the aggregates that cannot fail, only this one is not NULL for no rows. */
	if (IsA(node, Aggref) &&
		(((Aggref *) node)->aggfnoid == F_COUNT_ || ((Aggref *) node)->aggfnoid == F_COUNT_ANY))
		return first_not_null((Node *) var,
							  (Node *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64),
												 Int64GetDatum(0), false, FLOAT8PASSBYVAL));

	/* A strict condition would make the join an inner one, and then move into the body. */
	if (pull->site->exported && IsA(node, Aggref))
		return first_not_null((Node *) var, (Node *) copyObject(var));
	return (Node *) var;
}

/*
 * Joins a subquery that gives at most one row.  Returns its target list as the outer query computes
 * it, and in `*has_row` when there is a row, or NULL for always.
 */
static bool
join_single_row(Query *body, const TxSite *site, List **outputs, Node **has_row)
{
	PullUp pull = {body, site};
	List *parts = list_make2(body->targetList, body->havingQual);
	Node *matched;

	if (checkExprHasSubLink((Node *) parts))
		return false;
	body->targetList = NIL;
	body->havingQual = NULL;
	parts = (List *) pull_up((Node *) parts, &pull);
	if ((matched = left_join(body, body->hasAggs, site)) == NULL)
		return false;
	*outputs = linitial(parts);
	*has_row = body->hasAggs ? lsecond(parts) : matched;
	return true;
}

/* For a subquery of which only the first row counts. */
static void
drop_positive_limit(Query *query)
{
	Node *count = query->limitCount;

	if (count != NULL && IsA(count, FuncExpr) && ((FuncExpr *) count)->funcid == F_INT8_INT4)
		count = linitial(((FuncExpr *) count)->args);
	if (count != NULL && IsA(count, Const) && exprType(count) == INT4OID &&
		!((Const *) count)->constisnull && DatumGetInt32(((Const *) count)->constvalue) > 0)
	{
		query->limitCount = NULL;
		query->limitOption = LIMIT_OPTION_COUNT;
	}
}

static Node *
scalar_as_join(Query *body, const TxSite *site)
{
	List *outputs;
	Node *has_row;
	Node *value;

	drop_positive_limit(body);
	if (!tx_is_whole_aggregate(body) && (body = tx_as_plain_query(body)) == NULL)
		return NULL;
	if (!join_single_row(body, site, &outputs, &has_row))
		return NULL;
	value = (Node *) linitial_node(TargetEntry, outputs)->expr;
	if (has_row == NULL || (!body->hasAggs && !site->exported && IsA(value, Var) &&
							((Var *) value)->varno == next_entry(site) - 2))
		return value;
	return tx_only_if(has_row, value);
}

/* EXISTS and IN */

static void
drop_order_and_distinct(Query *query)
{
	if (query->limitCount == NULL && query->limitOffset == NULL && !query->hasDistinctOn)
		query->sortClause = query->distinctClause = NIL;
}

/* A plain query with no output, or NULL. */
static Query *
body_of_exists(Query *query)
{
	drop_positive_limit(query);
	drop_order_and_distinct(query);
	if ((query = tx_as_plain_query(query)) != NULL)
		query->targetList = NIL;
	return query;
}

static Node *
replace_outputs(Node *node, List *outputs)
{
	if (node != NULL && IsA(node, Param) && ((Param *) node)->paramkind == PARAM_SUBLINK)
		return (Node *) copyObject(get_tle_by_resno(outputs, ((Param *) node)->paramid)->expr);
	return expression_tree_mutator(node, replace_outputs, outputs);
}

/*
 * A plain query with no output, or NULL.  In `*tests` come the conditions under which one of its
 * rows decides the matter: makes ANY true, or ALL false.
 */
static Query *
body_of_any(SubLink *sublink, const TxSite *site, List **tests)
{
	Query *body = copyObject((Query *) sublink->subselect);
	Node *test = copyObject(sublink->testexpr);

	if (checkExprHasSubLink(test) ||
		!tx_cannot_fail((Node *) sublink, site->scope, site->proof_flags))
		return NULL;
	drop_order_and_distinct(body);
	if ((body = tx_as_plain_query(body)) == NULL)
		return NULL;
	if (sublink->subLinkType == ALL_SUBLINK)
		test = negate_clause(test);
	IncrementVarSublevelsUp(test, 1, 0);
	*tests = tx_conjuncts(replace_outputs(test, body->targetList));
	body->targetList = NIL;
	return body;
}

/* Whether it is NULL just when an argument is. */
static bool
is_comparison(Node *test)
{
	return IsA(test, OpExpr) && op_strict(((OpExpr *) test)->opno) &&
		   tx_btree_meanings(((OpExpr *) test)->opno) != NIL;
}

static bool
is_never_unknown(Node *test, const TxScope *scope)
{
	return is_comparison(test) && tx_is_never_null(linitial(((OpExpr *) test)->args), scope) &&
		   tx_is_never_null(lsecond(((OpExpr *) test)->args), scope);
}

static Node *
exists_as_join(Query *query, const TxSite *site)
{
	List *outputs;
	Node *has_row;

	if (!tx_is_whole_aggregate(query))
		return (query = body_of_exists(query)) != NULL ? left_join(query, true, site) : NULL;

	/* The server computes this output, though no one reads it. */
	if (query->havingQual == NULL ||
		!tx_cannot_fail((Node *) query->targetList, tx_scope_within(site->scope, query), 0) ||
		!join_single_row(query, site, &outputs, &has_row))
		return NULL;
	return boolean_test(has_row, IS_TRUE);
}

/* It stays a subquery if it is uncorrelated, and is then run once. */
static Node *
has_rows(Query *body, List *conditions, const TxSite *site)
{
	Query *query = with_conditions(copyObject(body), conditions);
	Node *matched = left_join(copyObject(query), true, site);

	return matched != NULL ? matched : exists(query);
}

/* Whether some row of the body makes a comparison NULL. */
static Node *
meets_null(Query *body, OpExpr *test, const TxSite *site)
{
	const TxScope *scope = tx_scope_within(site->scope, body);
	Node *outer = copyObject(linitial(test->args));
	List *ways = NIL;

	if (!tx_is_never_null(lsecond(test->args), scope))
		ways =
			list_make1(has_rows(body, list_make1(null_test(lsecond(test->args), IS_NULL)), site));
	if (!tx_is_never_null((Expr *) outer, scope))
	{
		IncrementVarSublevelsUp(outer, -1, 1);
		ways = lappend(
			ways, make_andclause(list_make2(null_test(outer, IS_NULL), has_rows(body, NIL, site))));
	}
	return list_length(ways) == 1 ? linitial(ways) : (Node *) make_orclause(ways);
}

static Node *
any_as_join(SubLink *sublink, bool null_is_false, const TxSite *site)
{
	bool is_all = sublink->subLinkType == ALL_SUBLINK;
	bool nulls_matter = false;
	List *tests;
	Query *body = body_of_any(sublink, site, &tests);
	Node *result;
	ListCell *cell;

	if (body == NULL)
		return NULL;
	foreach(cell, null_is_false && !is_all ? NIL : tests)
		nulls_matter |= !is_never_unknown(lfirst(cell), tx_scope_within(site->scope, body));
	if (nulls_matter &&
		(list_length(tests) > 1 || !is_comparison(linitial(tests)) ||
		 !tx_cannot_fail((Node *) body, site->scope, site->proof_flags | TX_REPEATABLE)))
		return NULL;

	if ((result = left_join(with_conditions(copyObject(body), copyObject(tests)), true, site)) ==
		NULL)
		return NULL;
	if (nulls_matter)
	{
		Expr *unknown = make_andclause(
			list_make2(meets_null(body, linitial(tests), site), makeBoolConst(false, true)));

		result = (Node *) make_orclause(list_make2(result, unknown));
	}
	return is_all ? (Node *) make_notclause((Expr *) result) : result;
}

Node *
tx_sublink_as_left_join(SubLink *sublink, bool null_is_false, const TxSite *site)
{
	if (tx_reaches_level(sublink->subselect, 2))
		return NULL;
	if (sublink->subLinkType == ANY_SUBLINK || sublink->subLinkType == ALL_SUBLINK)
		return any_as_join(sublink, null_is_false, site);
	if (!tx_reaches_level(sublink->subselect, 1))
		return NULL;
	if (sublink->subLinkType == EXISTS_SUBLINK)
		return exists_as_join(copyObject((Query *) sublink->subselect), site);
	if (sublink->subLinkType == EXPR_SUBLINK)
		return scalar_as_join(copyObject((Query *) sublink->subselect), site);
	return NULL;
}

bool
tx_is_left_to_server(SubLink *sublink, bool negated)
{
	Query *query = (Query *) sublink->subselect;

	if (sublink->subLinkType == EXISTS_SUBLINK)
		return !tx_reaches_level((Node *) query, 1) ||
			   (!query->hasAggs && query->havingQual == NULL && query->cteList == NIL &&
				!contain_vars_of_level((Node *) query->jointree->fromlist, 1));
	return sublink->subLinkType == ANY_SUBLINK && !negated &&
		   !contain_vars_of_level((Node *) query, 1);
}

Node *
tx_sublink_as_exists(SubLink *sublink, bool negated, const TxSite *site)
{
	List *tests = NIL;
	Query *body = NULL;
	ListCell *cell;

	if (sublink->subLinkType == EXISTS_SUBLINK)
		body = body_of_exists(copyObject((Query *) sublink->subselect));
	else if (sublink->subLinkType == ANY_SUBLINK || sublink->subLinkType == ALL_SUBLINK)
		body = body_of_any(sublink, site, &tests);
	if (body == NULL || !tx_cannot_fail((Node *) body, site->scope, site->proof_flags))
		return NULL;

	/* NOT IN is true only if every comparison is false. */
	negated ^= sublink->subLinkType == ALL_SUBLINK;
	foreach(cell, negated ? tests : NIL)
		if (!is_never_unknown(lfirst(cell), tx_scope_within(site->scope, body)))
			lfirst(cell) = boolean_test(lfirst(cell), IS_NOT_FALSE);

	/* The server wants all mentions of the outer query in WHERE. */
	tests = list_concat(tx_take_correlation(body), tests);
	if (contain_vars_of_level((Node *) body, 1) || !contain_vars_of_level((Node *) tests, 1))
		return NULL;
	with_conditions(body, tests);
	return negated ? (Node *) make_notclause((Expr *) exists(body)) : exists(body);
}

Query *
tx_lateral_as_join(Query *lateral, const TxSite *site)
{
	Query *body = copyObject(lateral);
	Query *query = makeNode(Query);
	Node *has_row;

	if (tx_reaches_level((Node *) body, 2) || !tx_reaches_level((Node *) body, 1) ||
		tx_is_plain_query(body))
		return NULL;
	if (!tx_is_whole_aggregate(body))
		return body->sortClause == NIL &&
					   tx_cannot_fail((Node *) body, site->scope, site->proof_flags) ?
				   tx_as_plain_query(body) :
				   NULL;

	/* What is left has no FROM, and only computes the output from the columns of the join. */
	if (!join_single_row(body, site, &query->targetList, &has_row))
		return NULL;
	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->jointree = makeFromExpr(NIL, has_row);
	IncrementVarSublevelsUp((Node *) list_make2(query->targetList, has_row), 1, 0);
	return query;
}
