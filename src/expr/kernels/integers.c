/*
 * integers.c
 *	  Kernels for integers, and comparisons of all that is ordered as they are.
 *
 * A kernel's detail is the greatest integer that its function can return.
 */
#include "postgres.h"

#include "common/int.h"

#include "expr/kernels/kernel.h"
#include "format/simd.h"

enum
{
	BIT_AND = TX_OTHER_ACTIONS,
	BIT_OR,
	BIT_XOR
};

static TX_KERNEL int64
find_magnitude(const int64 *values, int count)
{
	int64 bits = 0;

	for (int i = 0; i < count; i++)
		bits |= values[i] ^ -(int64) (values[i] < 0);
	return bits;
}

int64
tx_magnitude(const TxVector *words)
{
	return find_magnitude((const int64 *) words->values, words->nrows);
}

static TX_KERNEL void
compare_words(int outcomes, int64 *restrict out, const TxVector *left, const TxVector *right)
{
	int64 less = (outcomes & TX_LESS) != 0;
	int64 equal = (outcomes & TX_EQUAL) != 0;
	int64 greater = (outcomes & TX_GREATER) != 0;

	TX_EACH_PAIR(int64, left, right, out[i] = a < b ? less : a > b ? greater : equal);
}

TxVector *
tx_compare_words(int outcomes, const TxVector *left, const TxVector *right)
{
	TxVector *result = tx_vector_create(Max(left->nrows, right->nrows));

	compare_words(outcomes, (int64 *) result->values, left, right);
	return result;
}

/* Returns the magnitude of the results, or a negative number on overflow. */
static TX_KERNEL int64
add_words(bool subtract, int64 *restrict out, const TxVector *left, const TxVector *right)
{
	int64 overflow = 0;
	int64 bits = 0;

	if (subtract)
		TX_EACH_PAIR(int64, left, right, {
			out[i] = (int64) ((uint64) a - (uint64) b);
			overflow |= (a ^ b) & (a ^ out[i]);
			bits |= out[i] ^ -(int64) (out[i] < 0);
		});
	else
		TX_EACH_PAIR(int64, left, right, {
			out[i] = (int64) ((uint64) a + (uint64) b);
			overflow |= (a ^ out[i]) & (b ^ out[i]);
			bits |= out[i] ^ -(int64) (out[i] < 0);
		});
	return overflow < 0 ? -1 : bits;
}

/* False unless all factors fit in 32 bits; checking that is quicker than checking each product. */
static TX_KERNEL bool
multiply_halves(int64 *restrict out, const TxVector *left, const TxVector *right)
{
	const uint64 bias = (uint64) 1 << 31;
	uint64 bits = 0;

	TX_EACH_PAIR(uint64, left, right, {
		bits |= (a + bias) | (b + bias);
		out[i] = (int64) (a * b);
	});
	return bits <= PG_UINT32_MAX;
}

static bool
multiply_words(int64 *restrict out, const TxVector *left, const TxVector *right)
{
	if (!multiply_halves(out, left, right))
		TX_EACH_PAIR(int64, left, right, if (pg_mul_s64_overflow(a, b, &out[i])) return false);
	return true;
}

/* Whether some divisor is zero or minus one. */
static TX_KERNEL bool
has_awkward_divisor(const uint64 *values, int count)
{
	uint64 found = 0;

	for (int i = 0; i < count; i++)
		found |= values[i] + 1 <= 1;
	return found != 0;
}

/* A quotient of 32-bit integers is too far from the next whole number to be rounded up to it. */
static TX_KERNEL void
divide_halves(bool modulo, int64 *restrict out, const TxVector *left, const TxVector *right)
{
	if (modulo)
		TX_EACH_PAIR(int64, left, right,
					 out[i] = (int32) a - (int32) ((float8) (int32) a / (int32) b) * (int32) b);
	else
		TX_EACH_PAIR(int64, left, right, out[i] = (int32) ((float8) (int32) a / (int32) b));
}

static bool
divide_words(bool modulo, int64 *restrict out, const TxVector *left, const TxVector *right)
{
	if (has_awkward_divisor((const uint64 *) right->values, right->nrows))
		return false;
	if ((tx_magnitude(left) | tx_magnitude(right)) <= PG_INT32_MAX)
		divide_halves(modulo, out, left, right);
	else if (modulo)
		TX_EACH_PAIR(int64, left, right, out[i] = a % b);
	else
		TX_EACH_PAIR(int64, left, right, out[i] = a / b);
	return true;
}

static TxVector *
calculate(TxAction action, const TxVector *left, const TxVector *right, int64 limit)
{
	TxVector *result = tx_vector_create(Max(left->nrows, right->nrows));
	int64 *out = (int64 *) result->values;
	bool exact;

	if (action == TX_ADD || action == TX_SUBTRACT)
		exact = (uint64) add_words(action == TX_SUBTRACT, out, left, right) <= (uint64) limit;
	else if (action == TX_MULTIPLY)
		exact = multiply_words(out, left, right) &&
				(limit == PG_INT64_MAX || tx_magnitude(result) <= limit);
	else
		exact = divide_words(action == TX_MODULO, out, left, right);
	return exact ? result : NULL;
}

TxVector *
tx_calculate_words(TxAction action, const TxVector *left, const TxVector *right)
{
	return calculate(action, left, right, PG_INT64_MAX);
}

static TX_KERNEL void
combine_bits(int action, Datum *restrict out, const TxVector *left, const TxVector *right)
{
	Datum where_both = action == BIT_XOR ? 0 : ~(Datum) 0;
	Datum where_one = action == BIT_AND ? 0 : ~(Datum) 0;

	TX_EACH_PAIR(Datum, left, right, out[i] = (a & b & where_both) | ((a ^ b) & where_one));
}

static const TxVector *
comparison(TxKernelCall *call)
{
	return tx_compare_words(call->kernel->action, call->args[0], call->args[1]);
}

static const TxVector *
arithmetic(TxKernelCall *call)
{
	return calculate(call->kernel->action, call->args[0], call->args[1], call->kernel->detail);
}

static const TxVector *
bitwise(TxKernelCall *call)
{
	TxVector *result = tx_vector_create(call->count);

	combine_bits(call->kernel->action, result->values, call->args[0], call->args[1]);
	return result;
}

static const TxVector *
change_sign(TxKernelCall *call)
{
	const int64 *in = (const int64 *) call->args[0]->values;
	int64 least = -call->kernel->detail - 1;
	bool always = call->kernel->action == TX_NEGATE;
	TxVector *result = tx_vector_create(call->count);

	for (int i = 0, count = call->count; i < count; i++)
	{
		if (unlikely(in[i] == least))
			return NULL;
		result->values[i] = Int64GetDatum(always | (in[i] < 0) ? -in[i] : in[i]);
	}
	return result;
}

static const TxVector *
widen(TxKernelCall *call)
{
	return call->args[0];
}

static const TxVector *
narrow(TxKernelCall *call)
{
	return tx_magnitude(call->args[0]) <= call->kernel->detail ? call->args[0] : NULL;
}

static const TxVector *
to_boolean(TxKernelCall *call)
{
	Datum zero = 0;

	return tx_compare_words(TX_LESS | TX_GREATER, call->args[0],
							&(TxVector){.nrows = 1, .values = &zero});
}

/* clang-format off */
#define ORDERED(prefix) TX_COMPARISONS(prefix, , comparison, TX_SAFE | TX_LIGHT, 0)

#define OPERATORS(prefix, max) \
	ORDERED(prefix), \
	{prefix##PL, arithmetic, TX_LIGHT, TX_ADD, max}, \
	{prefix##MI, arithmetic, TX_LIGHT, TX_SUBTRACT, max}, \
	{prefix##MUL, arithmetic, TX_LIGHT, TX_MULTIPLY, max}, \
	{prefix##DIV, arithmetic, 0, TX_DIVIDE}

#define TYPE(name, max) \
	OPERATORS(F_##name, max), \
	{F_##name##MOD, arithmetic, 0, TX_MODULO}, \
	{F_MOD_##name##_##name, arithmetic, 0, TX_MODULO}, \
	{F_##name##UM, change_sign, TX_LIGHT, TX_NEGATE, max}, \
	{F_##name##ABS, change_sign, TX_LIGHT, TX_ABSOLUTE, max}, \
	{F_ABS_##name, change_sign, TX_LIGHT, TX_ABSOLUTE, max}, \
	{F_##name##AND, bitwise, TX_SAFE | TX_LIGHT, BIT_AND}, \
	{F_##name##OR, bitwise, TX_SAFE | TX_LIGHT, BIT_OR}, \
	{F_##name##XOR, bitwise, TX_SAFE | TX_LIGHT, BIT_XOR}

const TxKernel tx_integer_kernels[] = {
	TYPE(INT2, PG_INT16_MAX), TYPE(INT4, PG_INT32_MAX), TYPE(INT8, PG_INT64_MAX),
	OPERATORS(F_INT24, PG_INT32_MAX), OPERATORS(F_INT42, PG_INT32_MAX),
	OPERATORS(F_INT28, PG_INT64_MAX), OPERATORS(F_INT82, PG_INT64_MAX),
	OPERATORS(F_INT48, PG_INT64_MAX), OPERATORS(F_INT84, PG_INT64_MAX),
	ORDERED(F_BOOL), ORDERED(F_CASH_), ORDERED(F_DATE_), ORDERED(F_TIME_),
	ORDERED(F_TIMESTAMP_), ORDERED(F_TIMESTAMPTZ_),
	{F_INT4_BOOL, widen, TX_SAFE | TX_LIGHT},
	{F_INT4_INT2, widen, TX_SAFE | TX_LIGHT},
	{F_INT8_INT2, widen, TX_SAFE | TX_LIGHT},
	{F_INT8_INT4, widen, TX_SAFE | TX_LIGHT},
	{F_INT2_INT4, narrow, TX_LIGHT, 0, PG_INT16_MAX},
	{F_INT2_INT8, narrow, TX_LIGHT, 0, PG_INT16_MAX},
	{F_INT4_INT8, narrow, TX_LIGHT, 0, PG_INT32_MAX},
	{F_BOOL_INT4, to_boolean, TX_SAFE | TX_LIGHT},
	{InvalidOid},
};
/* clang-format on */
