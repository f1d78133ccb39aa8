/*
 * floats.c
 *	  Kernels for float4 and float8.
 *
 * All work is done in float8.  That has more than twice the digits, so a sum, product or quotient
 * that is then rounded to float4 is the one that float4 would have given.
 */
#include "postgres.h"

#include <math.h>

#include "utils/float.h"

#include "expr/kernels/kernel.h"
#include "format/simd.h"

/* A kernel's detail says which of these are float4. */
#define LEFT_4 1
#define RIGHT_4 2
#define RESULT_4 4
#define ALL_4 (LEFT_4 | RIGHT_4 | RESULT_4)

enum
{
	KEEP = TX_OTHER_ACTIONS,
	SQUARE_ROOT
};

static const TxVector *
as_float8(const TxVector *vector, bool is_float4)
{
	TxVector *result;

	if (!is_float4)
		return vector;
	result = tx_vector_create(vector->nrows);
	for (int i = 0, count = vector->nrows; i < count; i++)
		result->values[i] = Float8GetDatum(DatumGetFloat4(vector->values[i]));
	return result;
}

/* NULL if a value overflows or underflows. */
static TxVector *
round_to_float4(TxVector *vector)
{
	bool lost = false;

	for (int i = 0, count = vector->nrows; i < count; i++)
	{
		float8 wide = DatumGetFloat8(vector->values[i]);
		float4 narrow = (float4) wide;

		lost |= ((narrow == 0) & (wide != 0)) | ((isinf(narrow) != 0) & !isinf(wide));
		vector->values[i] = Float4GetDatum(narrow);
	}
	return lost ? NULL : vector;
}

/* False if a result is not finite, or may have underflowed. */
static TX_KERNEL bool
calculate(TxAction action, float8 *restrict out, const TxVector *left, const TxVector *right,
		  int count)
{
	int64 doubtful = 0;

	if (action == TX_ADD)
		TX_EACH_PAIR(float8, left, right, out[i] = a + b);
	else if (action == TX_SUBTRACT)
		TX_EACH_PAIR(float8, left, right, out[i] = a - b);
	else if (action == TX_MULTIPLY)
		TX_EACH_PAIR(float8, left, right, {
			out[i] = a * b;
			doubtful |= (out[i] == 0) & (a != 0) & (b != 0) ? 1 : 0;
		});
	else
		TX_EACH_PAIR(float8, left, right, {
			out[i] = a / b;
			doubtful |= (out[i] == 0) & (a != 0) ? 1 : 0;
		});
	for (int i = 0; i < count; i++)
		doubtful |= out[i] - out[i] == 0 ? 0 : 1;
	return doubtful == 0;
}

static const TxVector *
arithmetic(TxKernelCall *call)
{
	int64 narrow = call->kernel->detail;
	TxVector *result = tx_vector_create(call->count);

	if (!calculate(call->kernel->action, (float8 *) result->values,
				   as_float8(call->args[0], narrow & LEFT_4),
				   as_float8(call->args[1], narrow & RIGHT_4), call->count))
		return NULL;
	return narrow & RESULT_4 ? round_to_float4(result) : result;
}

/* In SQL, NaN equals itself and is above all else. */
static TX_KERNEL void
compare(int outcomes, int64 *restrict out, const TxVector *left, const TxVector *right)
{
	int64 less = (outcomes & TX_LESS) != 0;
	int64 equal = (outcomes & TX_EQUAL) != 0;
	int64 greater = (outcomes & TX_GREATER) != 0;

	TX_EACH_PAIR(float8, left, right, {
		int64 unless_less = !(a <= b) & (b == b) ? greater : equal;

		out[i] = !(a >= b) & (a == a) ? less : unless_less;
	});
}

static const TxVector *
comparison(TxKernelCall *call)
{
	TxVector *result = tx_vector_create(call->count);

	compare(call->kernel->action, (int64 *) result->values,
			as_float8(call->args[0], call->kernel->detail & LEFT_4),
			as_float8(call->args[1], call->kernel->detail & RIGHT_4));
	return result;
}

/* False if a value is outside the function's domain. */
static TX_KERNEL bool
transform(int action, float8 *restrict out, const float8 *in, int count)
{
	for (int i = 0; i < count; i++)
	{
		float8 x = in[i];

		switch (action)
		{
			case TX_NEGATE:
				x = -x;
				break;
			case TX_ABSOLUTE:
				x = fabs(x);
				break;
			case TX_SIGN:
				x = (x > 0) - (x < 0);
				break;
			case TX_ROUND:
				x = rint(x);
				break;
			case TX_TRUNCATE:
				x = trunc(x);
				break;
			case TX_FLOOR:
				x = floor(x);
				break;
			case TX_CEILING:
				x = ceil(x);
				break;
			case SQUARE_ROOT:
				if (x < 0)
					return false;
				x = sqrt(x);
				break;
		}
		out[i] = x;
	}
	return true;
}

static const TxVector *
unary(TxKernelCall *call)
{
	const TxVector *arg = as_float8(call->args[0], call->kernel->detail & LEFT_4);
	TxVector *result = tx_vector_create(call->count);

	if (!transform(call->kernel->action, (float8 *) result->values, (const float8 *) arg->values,
				   call->count))
		return NULL;
	return call->kernel->detail & RESULT_4 ? round_to_float4(result) : result;
}

static const TxVector *
from_integer(TxKernelCall *call)
{
	const int64 *in = (const int64 *) call->args[0]->values;
	TxVector *result = tx_vector_create(call->count);

	if (call->kernel->detail & RESULT_4)
		for (int i = 0, count = call->count; i < count; i++)
			result->values[i] = Float4GetDatum((float4) in[i]);
	else
		for (int i = 0, count = call->count; i < count; i++)
			result->values[i] = Float8GetDatum((float8) in[i]);
	return result;
}

/* The action is the number of the integer's bits. */
static const TxVector *
to_integer(TxKernelCall *call)
{
	const TxVector *arg = as_float8(call->args[0], call->kernel->detail & LEFT_4);
	float8 end = ldexp(1, call->kernel->action - 1);
	TxVector *result = tx_vector_create(call->count);

	transform(TX_ROUND, (float8 *) result->values, (const float8 *) arg->values, call->count);
	for (int i = 0, count = call->count; i < count; i++)
	{
		float8 whole = DatumGetFloat8(result->values[i]);

		if (unlikely(!(whole >= -end && whole < end)))
			return NULL;
		result->values[i] = Int64GetDatum((int64) whole);
	}
	return result;
}

/* clang-format off */
#define SURE (TX_SAFE | TX_LIGHT)

#define OPERATORS(prefix, narrow) \
	TX_COMPARISONS(prefix, , comparison, SURE, narrow), \
	{prefix##PL, arithmetic, TX_LIGHT, TX_ADD, narrow}, \
	{prefix##MI, arithmetic, TX_LIGHT, TX_SUBTRACT, narrow}, \
	{prefix##MUL, arithmetic, TX_LIGHT, TX_MULTIPLY, narrow}, \
	{prefix##DIV, arithmetic, 0, TX_DIVIDE, narrow}

#define TYPE(name, narrow) \
	OPERATORS(F_##name, narrow), \
	{F_##name##UM, unary, SURE, TX_NEGATE, narrow}, \
	{F_##name##ABS, unary, SURE, TX_ABSOLUTE, narrow}, \
	{F_ABS_##name, unary, SURE, TX_ABSOLUTE, narrow}, \
	{F_##name##_INT2, from_integer, SURE, 0, narrow}, \
	{F_##name##_INT4, from_integer, SURE, 0, narrow}, \
	{F_##name##_INT8, from_integer, SURE, 0, narrow}, \
	{F_INT2_##name, to_integer, TX_LIGHT, 16, narrow}, \
	{F_INT4_##name, to_integer, TX_LIGHT, 32, narrow}, \
	{F_INT8_##name, to_integer, TX_LIGHT, 64, narrow}

const TxKernel tx_float_kernels[] = {
	TYPE(FLOAT4, ALL_4), TYPE(FLOAT8, 0),
	OPERATORS(F_FLOAT48, LEFT_4), OPERATORS(F_FLOAT84, RIGHT_4),
	{F_FLOAT8_FLOAT4, unary, SURE, KEEP, LEFT_4},
	{F_FLOAT4_FLOAT8, unary, TX_LIGHT, KEEP, RESULT_4},
	{F_SIGN_FLOAT8, unary, SURE, TX_SIGN},
	{F_ROUND_FLOAT8, unary, SURE, TX_ROUND},
	{F_TRUNC_FLOAT8, unary, SURE, TX_TRUNCATE},
	{F_FLOOR_FLOAT8, unary, SURE, TX_FLOOR},
	{F_CEIL_FLOAT8, unary, SURE, TX_CEILING},
	{F_CEILING_FLOAT8, unary, SURE, TX_CEILING},
	{F_SQRT_FLOAT8, unary, TX_LIGHT, SQUARE_ROOT},
	{InvalidOid},
};
/* clang-format on */
