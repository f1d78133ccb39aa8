/*
 * index_clauses.c
 *	  Finds equalities on an index's first columns, and bounds on the next.
 *
 * The server has written each clause with the index's column on the left.  In the tree, column i is
 * key column 2i + 1, after its rank; so a condition on it also fixes that.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/pg_type_d.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "expr/int_range.h"
#include "index/entry.h"
#include "planner/index_clauses.h"

#define VALUE_COLUMN(column) (2 * (column) + 1)

typedef enum Kind
{
	NULL_VALUE, /* in order of preference */
	EQUAL,
	IN_LIST,
	STARTS, /* these two in the tree's order */
	ENDS,
	NOT_NULL,
	UNUSABLE
} Kind;

/* One of an IndexClause's quals. */
typedef struct Candidate
{
	const IndexClause *clause;
	Kind kind;
	List *conditions; /* without the rank of their first column */
	bool exact;
	bool used;
} Candidate;

typedef struct Matcher
{
	const IndexOptInfo *index;
	const TxKeyDesc *key;
	List *candidates;
} Matcher;

static TxKeyCondition *
make_condition(int key_column, StrategyNumber strategy, Expr *operand)
{
	TxKeyCondition *condition = palloc(sizeof(TxKeyCondition));

	*condition = (TxKeyCondition){.column = key_column, .strategy = strategy, .operand = operand};
	return condition;
}

static TxKeyCondition *
rank_condition(int column, StrategyNumber strategy, int16 rank)
{
	return make_condition(VALUE_COLUMN(column) - 1, strategy,
						  (Expr *) makeConst(INT2OID, -1, InvalidOid, sizeof(int16),
											 Int16GetDatum(rank), false, true));
}

/* Gives the operand the column's type, where the two are in one family but are not integers. */
static bool
convert_operand(TxKeyCondition *condition, Oid left, Oid right, bool *exact)
{
	Const *constant = (Const *) condition->operand;
	Oid cast = left == FLOAT8OID && right == FLOAT4OID ? F_FLOAT8_FLOAT4 :
			   left == TEXTOID && right == NAMEOID	   ? F_TEXT_NAME :
														 InvalidOid;

	if (condition->is_array)
		return false;
	if (OidIsValid(cast))
	{
		condition->operand = (Expr *) makeFuncExpr(cast, left, list_make1(condition->operand),
												   InvalidOid, InvalidOid, COERCE_IMPLICIT_CAST);
		return true;
	}
	if (left != FLOAT4OID || right != FLOAT8OID || !IsA(constant, Const) || constant->constisnull)
		return false;

	/* Rounding keeps the order, so an inclusive bound at the nearest value leaves nothing out. */
	condition->operand = (Expr *) makeConst(
		left, -1, InvalidOid, sizeof(float4),
		Float4GetDatum((float4) DatumGetFloat8(constant->constvalue)), false, true);
	if (condition->strategy != BTEqualStrategyNumber)
		condition->strategy = condition->strategy < BTEqualStrategyNumber ?
								  BTLessEqualStrategyNumber :
								  BTGreaterEqualStrategyNumber;
	*exact = false;
	return true;
}

/* NULL if the tree cannot be searched for such an operand. */
static TxKeyCondition *
comparison(const Matcher *matcher, int column, Oid operator, Expr * operand, bool is_array,
		   bool *exact)
{
	Oid family = matcher->index->opfamily[column];
	Oid type = matcher->key->columns[VALUE_COLUMN(column)].type;
	Oid operand_type = exprType((Node *) operand);
	TxKeyCondition *condition;
	int strategy;
	Oid left;
	Oid right;

	get_op_opfamily_properties(operator, family, false, &strategy, &left, &right);
	condition = make_condition(VALUE_COLUMN(column), strategy, operand);
	condition->is_array = is_array;
	if (family == lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf &&
		tx_int_range_supports(type, right))
	{
		condition->type = right;
		condition->compare = get_opfamily_proc(family, left, right, BTORDER_PROC);
		return condition;
	}
	if (left != matcher->index->opcintype[column])
		return NULL;
	if (left != right)
		return convert_operand(condition, left, right, exact) ? condition : NULL;

	/* Arrays or records of other contents share the operator, but may not compare or hash alike. */
	if ((IsPolymorphicType(right) || right == RECORDOID) &&
		getBaseType(is_array ? get_base_element_type(operand_type) : operand_type) != type)
		return NULL;
	return condition;
}

static Kind
kind_of_bound(const Matcher *matcher, const TxKeyCondition *condition)
{
	return (condition->strategy > BTEqualStrategyNumber) !=
				   matcher->key->columns[condition->column].descending ?
			   STARTS :
			   ENDS;
}

/* An inclusive bound on as many consecutive columns of one direction as the row starts with. */
static void
describe_row(const Matcher *matcher, const RowCompareExpr *row, Candidate *candidate)
{
	candidate->exact = false;
	for (int i = 0; i < list_length(row->opnos); i++)
	{
		int column = candidate->clause->indexcol + i;
		TxKeyCondition *condition;

		if (list_nth_int(candidate->clause->indexcols, i) != column ||
			(condition = comparison(matcher, column, list_nth_oid(row->opnos, i),
									list_nth(row->rargs, i), false, &candidate->exact)) == NULL ||
			(i > 0 && kind_of_bound(matcher, condition) != candidate->kind))
			return;
		candidate->kind = kind_of_bound(matcher, condition);
		condition->strategy = condition->strategy > BTEqualStrategyNumber ?
								  BTGreaterEqualStrategyNumber :
								  BTLessEqualStrategyNumber;
		if (i > 0)
			candidate->conditions =
				lappend(candidate->conditions,
						rank_condition(column,
									   candidate->kind == STARTS ? BTGreaterEqualStrategyNumber :
																   BTLessEqualStrategyNumber,
									   0));
		candidate->conditions = lappend(candidate->conditions, condition);

		/* A rounded value says nothing of the next column. */
		if (condition->operand != list_nth(row->rargs, i))
			return;
	}
}

static Candidate *
describe(const Matcher *matcher, const IndexClause *clause, Expr *qual)
{
	Candidate *candidate = palloc(sizeof(Candidate));
	TxKeyCondition *condition = NULL;

	*candidate = (Candidate){clause, UNUSABLE, .exact = !clause->lossy};
	if (IsA(qual, NullTest))
		candidate->kind = ((NullTest *) qual)->nulltesttype == IS_NOT_NULL ? NOT_NULL : NULL_VALUE;
	else if (IsA(qual, RowCompareExpr))
		describe_row(matcher, (RowCompareExpr *) qual, candidate);
	else if (IsA(qual, OpExpr))
		condition = comparison(matcher, clause->indexcol, ((OpExpr *) qual)->opno,
							   lsecond(((OpExpr *) qual)->args), false, &candidate->exact);
	else if (IsA(qual, ScalarArrayOpExpr))
		condition =
			comparison(matcher, clause->indexcol, ((ScalarArrayOpExpr *) qual)->opno,
					   lsecond(((ScalarArrayOpExpr *) qual)->args), true, &candidate->exact);
	if (condition == NULL)
		return candidate;
	candidate->conditions = list_make1(condition);
	if (condition->strategy == BTEqualStrategyNumber)
		candidate->kind = condition->is_array ? IN_LIST : EQUAL;
	else if (!condition->is_array)
		candidate->kind = kind_of_bound(matcher, condition);
	return candidate;
}

/* Marks the column's first candidate of the first of these kinds that it has. */
static Candidate *
use(const Matcher *matcher, int column, Kind first, Kind last)
{
	Candidate *best = NULL;
	ListCell *cell;

	foreach(cell, matcher->candidates)
	{
		Candidate *candidate = lfirst(cell);

		if (candidate->clause->indexcol == column && candidate->kind >= first &&
			candidate->kind <= last && (best == NULL || candidate->kind < best->kind))
			best = candidate;
	}
	if (best != NULL)
		best->used = true;
	return best;
}

/* Returns how many of the index's columns have equalities. */
static int
match_prefix(TxKeyMatch *match, const Matcher *matcher)
{
	int column = 0;
	const Candidate *equality;

	match->lookup = matcher->key->uniqueness != TX_NOT_UNIQUE;
	for (; column < matcher->index->nkeycolumns &&
		   (equality = use(matcher, column, NULL_VALUE, IN_LIST)) != NULL;
		 column++)
	{
		bool is_null = equality->kind == NULL_VALUE;

		match->conditions = lappend(
			match->conditions,
			rank_condition(column, BTEqualStrategyNumber,
						   is_null ? tx_null_rank(matcher->index->nulls_first[column]) : 0));
		match->conditions = lappend(match->conditions,
									is_null ? make_condition(VALUE_COLUMN(column), TX_NO_VALUE,
															 (Expr *) makeBoolConst(false, true)) :
											  linitial(equality->conditions));
		match->has_arrays |= equality->kind == IN_LIST;
		match->lookup &= !is_null || matcher->key->uniqueness == TX_UNIQUE;
	}
	match->lookup &= column == matcher->index->nkeycolumns;
	match->nprefix = 2 * column;
	return column;
}

static void
match_bounds(TxKeyMatch *match, const Matcher *matcher, int column)
{
	const Candidate *start = use(matcher, column, STARTS, STARTS);
	const Candidate *end = use(matcher, column, ENDS, ENDS);

	if (use(matcher, column, NOT_NULL, NOT_NULL) == NULL && start == NULL && end == NULL)
		return;
	match->conditions =
		lappend(match->conditions, rank_condition(column, BTEqualStrategyNumber, 0));
	match->nprefix++;
	match->conditions = list_concat(match->conditions, start != NULL ? start->conditions : NIL);
	match->conditions = list_concat(match->conditions, end != NULL ? end->conditions : NIL);
}

void
tx_match_tree(TxKeyMatch *match, const IndexPath *path, const TxKeyDesc *key)
{
	Matcher matcher = {path->indexinfo, key};
	List *unenforced = NIL;
	ListCell *cell;
	ListCell *qual;

	foreach(cell, path->indexclauses)
		foreach(qual, lfirst_node(IndexClause, cell)->indexquals)
			matcher.candidates =
				lappend(matcher.candidates,
						describe(&matcher, lfirst(cell), lfirst_node(RestrictInfo, qual)->clause));

	memset(match, 0, sizeof(TxKeyMatch));
	match_bounds(match, &matcher, match_prefix(match, &matcher));
	foreach(cell, matcher.candidates)
	{
		const Candidate *candidate = lfirst(cell);

		if (candidate->used)
			match->bounding = list_append_unique_ptr(match->bounding, candidate->clause->rinfo);
		if (!candidate->used || !candidate->exact)
			unenforced = lappend(unenforced, candidate->clause->rinfo);
	}
	match->enforced = list_difference_ptr(match->bounding, unenforced);
}
