/*
 * evaluate.c
 *	  Computes the dense vector of an expression for a set of rows.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#include "expr/node.h"

/* A constant is repeated this often at first, so that a short query pays little. */
#define FEW_ROWS 16

static bool
is_constant(const TxExpr *expr)
{
	return expr->kind == TX_EXPR_CONSTANT ||
		   (expr->kind == TX_EXPR_PREDICATE && expr->predicate->kind == TX_PREDICATE_OPERAND);
}

static const TxVector *
literal(const Const *source)
{
	TxVector *vector = tx_vector_create(1);

	if (source->constisnull)
		tx_vector_set_null(vector, 0);
	else
		vector->values[0] =
			tx_vector_entry(source->constvalue, source->constlen, source->constbyval);
	return source->consttype == NUMERICOID ? tx_vector_as_decimal(vector) : vector;
}

/* It is evaluated when the first row comes to it, since it may raise an error. */
static const TxVector *
constant(TxExpr *expr)
{
	TxExprPool *pool = expr->pool;
	int64 room = pool->room;
	MemoryContext caller;

	if (expr->constant != NULL)
		return expr->constant;
	if (room < 0)
		return tx_vector_of_nulls(1);
	caller = MemoryContextSwitchTo(pool->pass_context);
	expr->constant = IsA(expr->source, Const) ?
						 literal((Const *) expr->source) :
						 tx_interpreter_run(tx_expr_interpreter(expr), NULL, 1, -1);
	MemoryContextSwitchTo(caller);
	pool->room = room;
	return expr->constant;
}

static const TxVector *
eval_constant(TxExpr *expr, int count)
{
	const TxVector *one = constant(expr);

	if (expr->constant == NULL)
		return tx_vector_of_nulls(count);
	if (expr->repeated == NULL || expr->repeated->nrows < count)
	{
		MemoryContext caller = MemoryContextSwitchTo(expr->pool->pass_context);
		int length = count > FEW_ROWS ? TX_GROUP_ROWS : FEW_ROWS;

		expr->repeated =
			tx_vector_expand(one, palloc0(length * sizeof(uint16)), length, expr->by_reference);
		MemoryContextSwitchTo(caller);
	}
	return tx_vector_run(expr->repeated, 0, count);
}

/* A predicate tells only where it is true; but with plain operands it is NULL where its subject is.
 */
static const TxVector *
eval_predicate(TxExpr *expr, const TxRowSet *set)
{
	TxPredicate *predicate = expr->predicate;
	const TxVector *subject = tx_expr_values(linitial(expr->args), set);
	const TxVector *other = predicate->other ? tx_expr_values(lsecond(expr->args), set) : NULL;
	int count = set->count;
	uint8 mask[TX_GROUP_ROWS];
	TxVector *result;

	if (expr->pool->room < 0)
		return tx_vector_of_nulls(count);
	tx_predicate_evaluate(predicate, true);
	if (predicate->settled != TX_PASS_SOME || predicate->has_null_operand)
		return tx_eval_call(expr, set);

	memset(mask, 1, count);
	tx_predicate_test(predicate, subject, other, 0, count, false, mask);
	result = tx_vector_create(count);
	tx_mask_to_booleans(mask, count, result->values);
	if (!predicate->never_null)
		result->isnull = subject->isnull;
	if (other != NULL && other->isnull != NULL)
	{
		result->isnull = palloc(count);
		for (int i = 0; i < count; i++)
			result->isnull[i] = tx_vector_isnull(subject, i) | other->isnull[i];
	}
	return result;
}

static const TxVector *
eval_not(TxExpr *expr, const TxRowSet *set)
{
	const TxVector *arg = tx_expr_values(linitial(expr->args), set);
	TxVector *result = tx_vector_create(set->count);

	result->isnull = arg->isnull;
	for (int i = 0, count = set->count; i < count; i++)
		result->values[i] = !DatumGetBool(arg->values[i]) & !tx_vector_isnull(arg, i);
	return result;
}

static const TxVector *
eval_truth_test(TxExpr *expr, const TxRowSet *set)
{
	/* For false, true and NULL. */
	static const bool answers[][3] = {
		[IS_TRUE] = {0, 1, 0},		[IS_NOT_TRUE] = {1, 0, 1}, [IS_FALSE] = {1, 0, 0},
		[IS_NOT_FALSE] = {0, 1, 1}, [IS_UNKNOWN] = {0, 0, 1},  [IS_NOT_UNKNOWN] = {1, 1, 0}};
	const bool *answer = answers[castNode(BooleanTest, expr->source)->booltesttype];
	const TxVector *arg = tx_expr_values(linitial(expr->args), set);
	TxVector *result = tx_vector_create(set->count);

	for (int i = 0, count = set->count; i < count; i++)
		result->values[i] = answer[DatumGetBool(arg->values[i]) + 2 * tx_vector_isnull(arg, i)];
	return result;
}

static const TxVector *
eval_distinct(TxExpr *expr, const TxRowSet *set)
{
	const TxVector *left = tx_expr_values(linitial(expr->args), set);
	const TxVector *right = tx_expr_values(lsecond(expr->args), set);
	const TxVector *equal = tx_expr_values(lthird(expr->args), set);
	TxVector *result = tx_vector_create(set->count);

	for (int i = 0, count = set->count; i < count; i++)
	{
		int nulls = tx_vector_isnull(left, i) + tx_vector_isnull(right, i);

		result->values[i] = !DatumGetBool(equal->values[i]) & (nulls < 2);
		if (unlikely(tx_vector_isnull(equal, i) & (nulls == 0)))
			tx_vector_set_null(result, i);
	}
	return result;
}

static const TxVector *
eval(TxExpr *expr, const TxRowSet *set)
{
	if (is_constant(expr))
		return eval_constant(expr, set->count);
	switch (expr->kind)
	{
		case TX_EXPR_COLUMN:
			return tx_rows_column(set, tx_expr_column(expr), ((Var *) expr->source)->vartype);
		case TX_EXPR_PREDICATE:
			return eval_predicate(expr, set);
		case TX_EXPR_CALL:
		case TX_EXPR_INTERPRETED:
			return tx_eval_call(expr, set);
		case TX_EXPR_AND:
		case TX_EXPR_OR:
			return tx_eval_connective(expr, set);
		case TX_EXPR_NOT:
			return eval_not(expr, set);
		case TX_EXPR_TRUTH_TEST:
			return eval_truth_test(expr, set);
		case TX_EXPR_DISTINCT:
			return eval_distinct(expr, set);
		case TX_EXPR_CASE:
			return tx_eval_case(expr, set);
		case TX_EXPR_COALESCE:
			return tx_eval_coalesce(expr, set);
		case TX_EXPR_NULLIF:
			return tx_eval_nullif(expr, set);
		case TX_EXPR_EXTREME:
			return tx_eval_extreme(expr, set);
		case TX_EXPR_CONSTANT:
		case TX_EXPR_QUAL:
			break;
	}
	elog(ERROR, "a qual has no value");
}

/* The part of the last result for these rows, as BETWEEN or a CASE asks again; or NULL. */
static const TxVector *
take_from_last(const TxExpr *expr, const TxRowSet *set)
{
	const TxRowSet *last = &expr->last_set;
	uint16 *positions;

	/* The vectors of an earlier turn may be gone. */
	if (expr->last_turn != expr->pool->turn || set->frame != last->frame ||
		set->count > last->count || expr->args == NIL)
		return NULL;
	positions = palloc(set->count * sizeof(uint16));
	for (int i = 0, position = 0; i < set->count; i++)
	{
		int row = tx_row_at(set, i);

		if (last->rows == NULL)
			position = Max(row - last->first, 0);
		while (position < last->count && tx_row_at(last, position) < row)
			position++;
		if (position >= last->count || tx_row_at(last, position) != row)
			return NULL;
		positions[i] = position;
	}
	return tx_vector_take(expr->last_result, positions, set->count);
}

const TxVector *
tx_expr_values(TxExpr *expr, const TxRowSet *set)
{
	const TxVector *result;

	if (expr->last_set.id == set->id)
		return expr->last_result;
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if ((result = take_from_last(expr, set)) != NULL)
		return result;
	expr->last_result = eval(expr, set);
	expr->last_set = *set;
	expr->last_turn = expr->pool->turn;
	return expr->last_result;
}

const TxVector *
tx_expr_operand(TxExpr *expr, const TxRowSet *set)
{
	return is_constant(expr) ? constant(expr) : tx_expr_values(expr, set);
}

const TxVector *
tx_expr_eval(TxExpr *expr, const TxRowSet *set)
{
	expr->pool->turn++;
	return tx_expr_values(expr, set);
}

/* A try that outgrows its room is dropped, and made again with fewer rows. */
TxRowSet
tx_expr_eval_first(List *exprs, const TxRowSet *set)
{
	TxExprPool *pool = ((TxExpr *) linitial(exprs))->pool;
	int64 room = (int64) tx_vector_budget() / 2;

	for (;;)
	{
		int count = Min(set->count, pool->rows_that_fit);
		TxRowSet first = tx_rows_of(set->frame, count, set->first, set->rows);
		MemoryContext attempt = AllocSetContextCreate(CurrentMemoryContext, "txtable wide values",
													  ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(attempt);
		int64 left;

		pool->room = room;
		for (int i = 0; i < list_length(exprs) && pool->room >= 0; i++)
		{
			if (count == 1)
				pool->room = PG_INT64_MAX;
			(void) tx_expr_eval(list_nth(exprs, i), &first);
		}
		left = pool->room;
		pool->room = PG_INT64_MAX;
		MemoryContextSwitchTo(caller);
		if (left >= 0)
		{
			if (count == pool->rows_that_fit &&
				MemoryContextMemAllocated(attempt, false) < (Size) room / 2)
				pool->rows_that_fit = Min(2 * count, TX_GROUP_ROWS);
			return first;
		}
		MemoryContextDelete(attempt);
		pool->rows_that_fit = Max(count / 4, 1);
	}
}
