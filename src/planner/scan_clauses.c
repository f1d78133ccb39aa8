/*
 * scan_clauses.c
 *	  Recognizes the clauses that can do better than run on every row.
 *
 * Key and vector clauses run ahead of the others, so under row security or a security barrier they
 * are held to the rule for index conditions.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "expr/expr.h"
#include "expr/predicate.h"
#include "planner/scan_clauses.h"

typedef struct Matcher
{
	PlannerInfo *root;
	RelOptInfo *rel;
	const TxKeyDesc *key;
} Matcher;

/* A clause's key conditions: one, or several for a row comparison. */
typedef struct Candidate
{
	RestrictInfo *clause;
	TxKeyCondition *first;
	List *conditions;
	bool exact;
} Candidate;

static bool
reads_rel(PlannerInfo *root, RelOptInfo *rel, Expr *expr)
{
	return bms_is_member(rel->relid, pull_varnos(root, (Node *) expr));
}

static bool
is_operand(PlannerInfo *root, RelOptInfo *rel, Expr *expr)
{
	return !reads_rel(root, rel, expr) && !contain_volatile_functions((Node *) expr);
}

/* The operator's clause with the relation's side first, if it can be written so. */
static Expr *
column_first(PlannerInfo *root, RelOptInfo *rel, Expr *clause)
{
	OpExpr *op = (OpExpr *) clause;
	Oid commutator;

	if (!IsA(op, OpExpr) || list_length(op->args) != 2 || reads_rel(root, rel, linitial(op->args)))
		return clause;
	commutator = get_commutator(op->opno);
	if (!OidIsValid(commutator))
		return clause;
	return make_opclause(commutator, op->opresulttype, false, lsecond(op->args), linitial(op->args),
						 op->opcollid, op->inputcollid);
}

static int
key_column_of(const Matcher *matcher, Expr *expr)
{
	Var *var = (Var *) tx_strip_relabel(expr);

	if (!IsA(var, Var) || var->varno != matcher->rel->relid || var->varattno <= 0)
		return -1;
	for (int i = 0; i < matcher->key->ncolumns; i++)
		if (matcher->key->columns[i].attno == var->varattno)
			return i;
	return -1;
}

/* Whether the stored keys' order answers the comparison. */
static bool
follows_key(const TxKeyColumn *column, const TxComparison *comparison)
{
	if (comparison->negate || comparison->column_type != column->type)
		return false;
	if (!comparison->one_type && !tx_int_range_supports(column->type, comparison->operand_type))
		return false;
	if (!OidIsValid(column->collation))
		return true;
	if (get_collation_isdeterministic(column->collation))
		return comparison->collation_free;
	return comparison->collation == column->collation;
}

static TxKeyCondition *
make_condition(const Matcher *matcher, Expr *left, Oid operator, Expr * right, Oid collation,
			   bool is_array)
{
	int column = key_column_of(matcher, left);
	Oid type = exprType((Node *) right);
	TxComparison comparison;
	TxKeyCondition *condition;

	if (column < 0 || !is_operand(matcher->root, matcher->rel, right) ||
		!tx_comparison_describe(&comparison, matcher->key->columns[column].type, operator,
								is_array ? get_base_element_type(type) : type, collation) ||
		!follows_key(&matcher->key->columns[column], &comparison) ||
		(is_array && comparison.strategy != BTEqualStrategyNumber))
		return NULL;

	condition = palloc(sizeof(TxKeyCondition));
	*condition = (TxKeyCondition){
		column, comparison.strategy, is_array, comparison.operand_type, comparison.compare, right};
	return condition;
}

/* An inclusive bound on as many consecutive key columns as the row starts with. */
static List *
row_conditions(const Matcher *matcher, RowCompareExpr *row)
{
	bool is_lower = tx_row_compare_strategy(row) > BTEqualStrategyNumber;
	List *conditions = NIL;

	for (int i = 0; i < list_length(row->opnos); i++)
	{
		TxKeyCondition *condition =
			make_condition(matcher, list_nth(row->largs, i), list_nth_oid(row->opnos, i),
						   list_nth(row->rargs, i), list_nth_oid(row->inputcollids, i), false);

		if (condition == NULL || (condition->strategy > BTEqualStrategyNumber) != is_lower ||
			(i > 0 && condition->column != ((TxKeyCondition *) llast(conditions))->column + 1))
			break;
		condition->strategy = is_lower ? BTGreaterEqualStrategyNumber : BTLessEqualStrategyNumber;
		conditions = lappend(conditions, condition);
	}
	return conditions;
}

static List *
conditions_of(const Matcher *matcher, Expr *clause)
{
	TxKeyCondition *condition = NULL;

	clause = column_first(matcher->root, matcher->rel, clause);
	if (IsA(clause, RowCompareExpr))
		return row_conditions(matcher, (RowCompareExpr *) clause);
	if (IsA(clause, OpExpr) && list_length(((OpExpr *) clause)->args) == 2)
	{
		OpExpr *op = (OpExpr *) clause;

		condition = make_condition(matcher, linitial(op->args), op->opno, lsecond(op->args),
								   op->inputcollid, false);
	}
	else if (IsA(clause, ScalarArrayOpExpr) && ((ScalarArrayOpExpr *) clause)->useOr)
	{
		ScalarArrayOpExpr *op = (ScalarArrayOpExpr *) clause;

		condition = make_condition(matcher, linitial(op->args), op->opno, lsecond(op->args),
								   op->inputcollid, true);
	}
	else if (IsA(clause, Var) || is_notclause(clause))
	{
		/* The planner has simplified "column = true" and "column = false". */
		bool wanted = IsA(clause, Var);

		condition = make_condition(matcher, wanted ? clause : get_notclausearg(clause),
								   BooleanEqualOperator, (Expr *) makeBoolConst(wanted, false),
								   InvalidOid, false);
	}
	return condition != NULL ? list_make1(condition) : NIL;
}

/* The arm's condition that the key column equals one value, or NULL. */
static TxKeyCondition *
equality_in_arm(const Matcher *matcher, Expr *arm, int column)
{
	ListCell *cell;

	foreach(cell, make_ands_implicit(arm))
	{
		List *conditions = conditions_of(matcher, lfirst(cell));
		TxKeyCondition *condition = conditions != NIL ? linitial(conditions) : NULL;

		if (condition != NULL && condition->column == column && !condition->is_array &&
			condition->strategy == BTEqualStrategyNumber)
			return condition;
	}
	return NULL;
}

/* The IN list that an OR implies for a key column, as "(a, b) IN ((1, 2), (3, 4))" does for both.
 */
static TxKeyCondition *
implied_list(const Matcher *matcher, BoolExpr *clause, int column)
{
	ArrayExpr *array = makeNode(ArrayExpr);
	TxKeyCondition *condition = NULL;
	ListCell *cell;

	foreach(cell, clause->args)
	{
		TxKeyCondition *next = equality_in_arm(matcher, lfirst(cell), column);

		if (next == NULL || (condition != NULL && next->type != condition->type))
			return NULL;
		condition = next;
		array->elements = lappend(array->elements, next->operand);
	}
	array->element_typeid = condition->type;
	array->array_typeid = get_array_type(condition->type);
	array->location = -1;
	if (!OidIsValid(array->array_typeid) || get_typtype(condition->type) == TYPTYPE_PSEUDO)
		return NULL;
	condition->operand = (Expr *) array;
	condition->is_array = true;
	return condition;
}

static List *
add_candidate(List *candidates, RestrictInfo *clause, List *conditions, bool exact)
{
	Candidate *candidate;

	if (conditions == NIL || linitial(conditions) == NULL)
		return candidates;
	candidate = palloc(sizeof(Candidate));
	*candidate = (Candidate){clause, linitial(conditions), conditions, exact};
	return lappend(candidates, candidate);
}

static List *
find_candidates(const Matcher *matcher, List *clauses)
{
	List *candidates = NIL;
	ListCell *cell;

	foreach(cell, clauses)
	{
		RestrictInfo *clause = lfirst_node(RestrictInfo, cell);
		Expr *expr = clause->clause;

		if (clause->pseudoconstant || !restriction_is_securely_promotable(clause, matcher->rel))
			continue;
		candidates = add_candidate(candidates, clause, conditions_of(matcher, expr),
								   !IsA(expr, RowCompareExpr));
		for (int i = 0; is_orclause(expr) && i < matcher->key->ncolumns; i++)
			candidates = add_candidate(
				candidates, clause, list_make1(implied_list(matcher, (BoolExpr *) expr, i)), false);
	}
	return candidates;
}

bool
tx_is_key_clause(PlannerInfo *root, RelOptInfo *rel, const TxKeyDesc *key, RestrictInfo *clause)
{
	Matcher matcher = {root, rel, key};

	return find_candidates(&matcher, list_make1(clause)) != NIL;
}

/* Prefers a single value to a list. */
static Candidate *
find_equality(List *candidates, int column, bool use_arrays)
{
	Candidate *found = NULL;
	ListCell *cell;

	foreach(cell, candidates)
	{
		Candidate *candidate = lfirst(cell);

		if (candidate->first->column != column ||
			candidate->first->strategy != BTEqualStrategyNumber)
			continue;
		if (!candidate->first->is_array)
			return candidate;
		if (use_arrays && found == NULL)
			found = candidate;
	}
	return found;
}

/* The most selective bound on that side. */
static Candidate *
find_bound(const Matcher *matcher, List *candidates, int column, bool is_lower)
{
	Candidate *found = NULL;
	Selectivity least = 2;
	ListCell *cell;

	foreach(cell, candidates)
	{
		Candidate *candidate = lfirst(cell);
		StrategyNumber strategy = candidate->first->strategy;
		Selectivity selectivity;

		if (candidate->first->column != column || strategy == BTEqualStrategyNumber ||
			(strategy > BTEqualStrategyNumber) != is_lower)
			continue;
		selectivity = clause_selectivity(matcher->root, (Node *) candidate->clause,
										 matcher->rel->relid, JOIN_INNER, NULL);
		if (selectivity < least)
		{
			found = candidate;
			least = selectivity;
		}
	}
	return found;
}

static void
use_for_ranges(TxKeyMatch *match, Candidate *candidate)
{
	if (candidate == NULL)
		return;
	match->conditions = list_concat(match->conditions, candidate->conditions);
	match->bounding = list_append_unique_ptr(match->bounding, candidate->clause);
	if (candidate->exact)
		match->enforced = lappend(match->enforced, candidate->clause);
}

/* Adds equalities on the rest of the bucket key, if there are some for all of it. */
static void
use_for_buckets(TxKeyMatch *match, const TxKeyDesc *key, List *candidates)
{
	List *conditions = NIL;
	List *clauses = NIL;

	for (int i = match->nprefix; i < key->ncolumns; i++)
	{
		Candidate *candidate;

		if (!key->columns[i].in_bucket_key)
			continue;
		candidate = find_equality(candidates, i, true);
		if (candidate == NULL)
			return;
		conditions = lappend(conditions, candidate->first);
		clauses = lappend(clauses, candidate->clause);
	}
	match->conditions = list_concat(match->conditions, conditions);
	match->bucketing = clauses;
}

/* Only a date can equal a value of another type in two ways. */
static bool
may_pair(const TxKeyDesc *key, const TxKeyCondition *condition)
{
	return key->columns[condition->column].type != DATEOID || condition->type == DATEOID;
}

void
tx_match_key(TxKeyMatch *match, PlannerInfo *root, RelOptInfo *rel, const TxKeyDesc *key,
			 List *clauses, bool use_arrays)
{
	Matcher matcher = {root, rel, key};
	List *candidates = find_candidates(&matcher, clauses);
	Candidate *equality;
	Candidate *previous = NULL;

	memset(match, 0, sizeof(TxKeyMatch));
	while ((equality = find_equality(candidates, match->nprefix, use_arrays)) != NULL)
	{
		equality->first->paired = previous != NULL && previous->clause == equality->clause &&
								  may_pair(key, previous->first) && may_pair(key, equality->first);
		previous = equality;
		use_for_ranges(match, equality);
		match->has_arrays |= equality->first->is_array;
		match->nprefix++;
	}
	match->lookup = match->nprefix == key->ncolumns;
	use_for_ranges(match, find_bound(&matcher, candidates, match->nprefix, true));
	use_for_ranges(match, find_bound(&matcher, candidates, match->nprefix, false));
	if (key->nbuckets > 1)
		use_for_buckets(match, key, candidates);
}

static Expr *
vector_form(PlannerInfo *root, RelOptInfo *rel, Expr *clause)
{
	TxPredicate predicate;
	List *arms = NIL;
	ListCell *cell;

	check_stack_depth();
	if (is_andclause(clause) || is_orclause(clause))
	{
		foreach(cell, ((BoolExpr *) clause)->args)
		{
			arms = lappend(arms, vector_form(root, rel, lfirst(cell)));
			if (llast(arms) == NULL)
				return NULL;
		}
		return is_orclause(clause) ? make_orclause(arms) : make_andclause(arms);
	}
	if (is_operand(root, rel, clause))
		return clause;

	clause = column_first(root, rel, clause);
	if (!tx_predicate_parse(&predicate, clause) || predicate.attno == InvalidAttrNumber ||
		(predicate.operand_expr != NULL && !is_operand(root, rel, predicate.operand_expr)))
		return NULL;
	return clause;
}

Expr *
tx_vector_clause(PlannerInfo *root, RelOptInfo *rel, RestrictInfo *clause)
{
	if (!restriction_is_securely_promotable(clause, rel) ||
		contain_subplans((Node *) clause->clause))
		return NULL;
	return vector_form(root, rel, clause->clause);
}

/* Whether a sort or an aggregate takes all of a scan's rows before the query's first is out. */
static bool
is_read_whole(PlannerInfo *root, bool ordered)
{
	Query *query = root->parse;

	if (root->tuple_fraction <= 0 && root->limit_tuples < 0)
		return true;
	if (!ordered)
		return query->hasAggs || root->query_pathkeys != NIL;
	return query->hasAggs &&
		   (query->groupClause == NIL ||
			(root->sort_pathkeys != NIL &&
			 !list_member_ptr(root->group_pathkeys, linitial(root->sort_pathkeys))));
}

bool
tx_is_batch_clause(PlannerInfo *root, RestrictInfo *clause, bool ordered)
{
	/* If only some rows may be fetched, the others must cost little and raise no error. */
	return tx_expr_is_supported((Node *) clause->clause) &&
		   tx_expr_fits_memory((Node *) clause->clause) &&
		   (is_read_whole(root, ordered) || tx_expr_is_harmless(clause->clause));
}
