/*
 * kernel_numbers.c
 *	  Kernels that stand in for the server's arithmetic, casts and comparisons.
 *
 * Integers, dates and times are treated as decimals of scale zero.
 */
#include "postgres.h"

#include <math.h>

#include "common/int.h"
#include "utils/float.h"
#include "utils/fmgroids.h"

#include "expr/kernel.h"
#include "format/simd.h"
#include "vector/dense.h"

typedef enum Operand
{
	ON_WORDS,
	ON_DECIMALS,
	ON_FLOATS
} Operand;

/* A comparison is the set of outcomes for which it holds. */
typedef enum Action
{
	LESS = 1,
	EQUAL = 2,
	GREATER = 4,
	ADD = 8,
	SUBTRACT,
	MULTIPLY,
	DIVIDE,
	KEEP,
	TO_DECIMAL,
	TO_FLOAT
} Action;

/* A kernel's limit is the greatest integer that its function can return. */
static const TxVector *apply(TxKernelCall *call);

/* clang-format off */
#define ARITHMETIC(prefix, operand, max) \
	{prefix##PL, apply, operand, ADD, max}, {prefix##MI, apply, operand, SUBTRACT, max}, \
	{prefix##MUL, apply, operand, MULTIPLY, max}

#define COMPARISONS(prefix, operand) \
	{prefix##LT, apply, operand, LESS}, {prefix##LE, apply, operand, LESS | EQUAL}, \
	{prefix##EQ, apply, operand, EQUAL}, {prefix##NE, apply, operand, LESS | GREATER}, \
	{prefix##GT, apply, operand, GREATER}, {prefix##GE, apply, operand, GREATER | EQUAL}

#define INTEGERS(prefix, max) ARITHMETIC(prefix, ON_WORDS, max), COMPARISONS(prefix, ON_WORDS)

const TxKernel tx_number_kernels[] = {
	INTEGERS(F_INT2, PG_INT16_MAX), INTEGERS(F_INT24, PG_INT32_MAX), INTEGERS(F_INT28, PG_INT64_MAX),
	INTEGERS(F_INT42, PG_INT32_MAX), INTEGERS(F_INT4, PG_INT32_MAX), INTEGERS(F_INT48, PG_INT64_MAX),
	INTEGERS(F_INT82, PG_INT64_MAX), INTEGERS(F_INT84, PG_INT64_MAX), INTEGERS(F_INT8, PG_INT64_MAX),
	COMPARISONS(F_DATE_, ON_WORDS), COMPARISONS(F_TIME_, ON_WORDS),
	COMPARISONS(F_TIMESTAMP_, ON_WORDS), COMPARISONS(F_TIMESTAMPTZ_, ON_WORDS),
	COMPARISONS(F_NUMERIC_, ON_DECIMALS), COMPARISONS(F_FLOAT8, ON_FLOATS),
	ARITHMETIC(F_FLOAT8, ON_FLOATS, 0), {F_FLOAT8DIV, apply, ON_FLOATS, DIVIDE},
	{F_NUMERIC_ADD, apply, ON_DECIMALS, ADD, PG_INT64_MAX},
	{F_NUMERIC_SUB, apply, ON_DECIMALS, SUBTRACT, PG_INT64_MAX},
	{F_NUMERIC_MUL, apply, ON_DECIMALS, MULTIPLY, PG_INT64_MAX},
	{F_INT4_INT2, apply, ON_WORDS, KEEP}, {F_INT8_INT2, apply, ON_WORDS, KEEP}, {F_INT8_INT4, apply, ON_WORDS, KEEP},
	{F_NUMERIC_INT2, apply, ON_WORDS, TO_DECIMAL}, {F_NUMERIC_INT4, apply, ON_WORDS, TO_DECIMAL},
	{F_NUMERIC_INT8, apply, ON_WORDS, TO_DECIMAL},
	{F_FLOAT8_INT2, apply, ON_WORDS, TO_FLOAT}, {F_FLOAT8_INT4, apply, ON_WORDS, TO_FLOAT},
	{F_FLOAT8_INT8, apply, ON_WORDS, TO_FLOAT}, {F_FLOAT8_NUMERIC, apply, ON_DECIMALS, TO_FLOAT},
	{InvalidOid},
};
/* clang-format on */

/* Every value lies in -result - 1 .. result, which is below the next power of two. */
static TX_KERNEL int64
magnitude(const int64 *values, int count)
{
	int64 bits = 0;

	for (int i = 0; i < count; i++)
		bits |= values[i] ^ -(int64) (values[i] < 0);
	return bits;
}

/* False on overflow. */
static TX_KERNEL bool
calculate_words(Action action, int64 *restrict out, const int64 *a, const int64 *b, int count)
{
	int64 overflow = 0;

	if (action == ADD)
		for (int i = 0; i < count; i++)
		{
			out[i] = (int64) ((uint64) a[i] + (uint64) b[i]);
			overflow |= (a[i] ^ out[i]) & (b[i] ^ out[i]);
		}
	else if (action == SUBTRACT)
		for (int i = 0; i < count; i++)
		{
			out[i] = (int64) ((uint64) a[i] - (uint64) b[i]);
			overflow |= (a[i] ^ b[i]) & (a[i] ^ out[i]);
		}
	else
		for (int i = 0; i < count; i++)
			if (unlikely(pg_mul_s64_overflow(a[i], b[i], &out[i])))
				return false;
	return overflow >= 0;
}

/* False if a result is not finite, or may have underflowed. */
static TX_KERNEL bool
calculate_floats(Action action, float8 *restrict out, const float8 *a, const float8 *b, int count)
{
	int64 doubtful = 0;

	if (action == ADD)
		for (int i = 0; i < count; i++)
			out[i] = a[i] + b[i];
	else if (action == SUBTRACT)
		for (int i = 0; i < count; i++)
			out[i] = a[i] - b[i];
	else if (action == MULTIPLY)
		for (int i = 0; i < count; i++)
		{
			out[i] = a[i] * b[i];
			doubtful |= (out[i] == 0) & (a[i] != 0) & (b[i] != 0);
		}
	else
		for (int i = 0; i < count; i++)
		{
			out[i] = a[i] / b[i];
			doubtful |= (out[i] == 0) & (a[i] != 0);
		}
	for (int i = 0; i < count; i++)
		doubtful |= !(out[i] - out[i] == 0);
	return doubtful == 0;
}

static TX_KERNEL void
compare_words(int outcomes, int64 *restrict out, const int64 *a, const int64 *b, int count)
{
	int64 less = (outcomes & LESS) != 0;
	int64 equal = (outcomes & EQUAL) != 0;
	int64 greater = (outcomes & GREATER) != 0;

	for (int i = 0; i < count; i++)
		out[i] = a[i] < b[i] ? less : a[i] > b[i] ? greater : equal;
}

static void
compare_floats(int outcomes, int64 *out, const float8 *a, const float8 *b, int count)
{
	for (int i = 0; i < count; i++)
	{
		int outcome = EQUAL << float8_gt(a[i], b[i]) >> float8_lt(a[i], b[i]);

		out[i] = (outcomes & outcome) != 0;
	}
}

/* The vector's values at a scale no lower than its own, or NULL on overflow. */
static const int64 *
at_scale(const TxVector *vector, int scale)
{
	const int64 *values = (const int64 *) vector->values;
	int count = vector->nrows;
	int64 factor;
	int64 *out;

	if (vector->form != TX_VECTOR_DECIMAL || vector->scale == scale)
		return values;
	factor = tx_power_of_ten(scale - vector->scale);
	out = palloc(count * sizeof(int64));
	for (int i = 0; i < count; i++)
		if (unlikely(pg_mul_s64_overflow(values[i], factor, &out[i])))
			return NULL;
	return out;
}

static bool
apply_exact(const TxKernel *op, TxVector *result, const TxVector *left, const TxVector *right)
{
	const int64 *a = (const int64 *) left->values;
	const int64 *b = (const int64 *) right->values;
	int64 *out = (int64 *) result->values;

	if (op->operand == ON_DECIMALS)
	{
		int scale =
			op->action == MULTIPLY ? left->scale + right->scale : Max(left->scale, right->scale);

		if (scale > TX_MAX_DECIMAL_SCALE)
			return false;
		if (op->action != MULTIPLY &&
			((a = at_scale(left, scale)) == NULL || (b = at_scale(right, scale)) == NULL))
			return false;
		if (op->action >= ADD)
		{
			result->form = TX_VECTOR_DECIMAL;
			result->scale = scale;
		}
	}
	if (op->action < ADD)
	{
		compare_words(op->action, out, a, b, result->nrows);
		return true;
	}
	return calculate_words(op->action, out, a, b, result->nrows) &&
		   (op->limit == PG_INT64_MAX || magnitude(out, result->nrows) <= op->limit);
}

static bool
apply_float(const TxKernel *op, TxVector *result, const TxVector *left, const TxVector *right)
{
	const float8 *a = (const float8 *) left->values;
	const float8 *b = (const float8 *) right->values;

	if (op->action >= ADD)
		return calculate_floats(op->action, (float8 *) result->values, a, b, result->nrows);
	compare_floats(op->action, (int64 *) result->values, a, b, result->nrows);
	return true;
}

static const TxVector *
apply_cast(const TxKernel *op, const TxVector *from)
{
	const int64 *values = (const int64 *) from->values;
	TxVector *result;
	float8 divisor = 1;

	if (op->action == KEEP)
		return from;
	if (op->action == TO_DECIMAL)
	{
		result = palloc(sizeof(TxVector));
		*result = *from;
		result->form = TX_VECTOR_DECIMAL;
		result->scale = 0;
		return result;
	}

	/* The quotient of two exact floats is rounded as the decimal's text would be. */
	if (op->operand == ON_DECIMALS)
	{
		if (from->scale > TX_MAX_DECIMAL_SCALE || magnitude(values, from->nrows) >> 53 != 0)
			return NULL;
		divisor = (float8) tx_power_of_ten(from->scale);
	}
	result = tx_vector_create(from->nrows);
	result->isnull = from->isnull;
	for (int i = 0; i < from->nrows; i++)
		result->values[i] = Float8GetDatum((float8) values[i] / divisor);
	return result;
}

static TX_KERNEL void
pass_nulls(bool *restrict isnull, Datum *restrict values, const bool *a, const bool *b, int count)
{
	for (int i = 0; i < count; i++)
	{
		isnull[i] = a[i] | b[i];
		values[i] &= (Datum) isnull[i] - 1;
	}
}

static const TxVector *
apply(TxKernelCall *call)
{
	const TxKernel *op = call->kernel;
	const TxVector *left = call->args[0];
	const TxVector *right = list_length(call->arg_exprs) > 1 ? call->args[1] : NULL;
	TxVectorForm form = op->operand == ON_DECIMALS ? TX_VECTOR_DECIMAL : TX_VECTOR_FLAT;
	TxVector *result;

	if (left->form != form || (right != NULL && right->form != form))
		return NULL;
	if (right == NULL)
		return apply_cast(op, left);

	result = tx_vector_create(left->nrows);
	if (!(op->operand == ON_FLOATS ? apply_float : apply_exact)(op, result, left, right))
		return NULL;
	if (left->isnull != NULL || right->isnull != NULL)
	{
		result->isnull = palloc(result->nrows);
		pass_nulls(result->isnull, result->values, left->isnull ? left->isnull : right->isnull,
				   right->isnull ? right->isnull : left->isnull, result->nrows);
	}
	return result;
}
