/*
 * numerics.c
 *	  Kernels for numerics, as decimals of 64 bits where those do, and otherwise of 128.
 */
#include "postgres.h"

#include <math.h>

#include "common/int.h"

#include "expr/kernels/kernel.h"
#include "vector/decimal.h"

/* A decimal vector's words at a scale no lower than its own, or NULL on overflow. */
static const TxVector *
words_at_scale(const TxVector *vector, int scale)
{
	Datum factor = Int64GetDatum(tx_power_of_ten(scale - vector->scale));

	if (scale == vector->scale)
		return vector;
	return tx_calculate_words(TX_MULTIPLY, vector, &(TxVector){.nrows = 1, .values = &factor});
}

static const TxVector *
as_decimal(TxVector *words, int scale)
{
	if (words == NULL)
		return NULL;
	words->form = TX_VECTOR_DECIMAL;
	words->scale = scale;
	return words;
}

/* A comparison, sum, difference, product or remainder; NULL if 64 bits do not do. */
static const TxVector *
apply_to_words(TxAction action, const TxVector *left, const TxVector *right)
{
	int scale = action == TX_MULTIPLY ? left->scale + right->scale : Max(left->scale, right->scale);

	if (left->form != TX_VECTOR_DECIMAL || right->form != TX_VECTOR_DECIMAL ||
		scale > TX_MAX_DECIMAL_SCALE)
		return NULL;
	if (action != TX_MULTIPLY && ((left = words_at_scale(left, scale)) == NULL ||
								  (right = words_at_scale(right, scale)) == NULL))
		return NULL;
	if (action < TX_ADD)
		return tx_compare_words(action, left, right);
	return as_decimal(tx_calculate_words(action, left, right), scale);
}

/* False on overflow, and for a divisor of zero. */
static pg_attribute_always_inline bool
calculate(TxAction action, int128 a, int128 b, int128 *result)
{
	if (action == TX_ADD)
		return !__builtin_add_overflow(a, b, result);
	if (action == TX_SUBTRACT)
		return !__builtin_sub_overflow(a, b, result);
	if (action == TX_MULTIPLY)
		return !tx_mul_s128_overflow(a, b, result);
	*result = b == 0 || b == -1 ? 0 : a % b;
	return b != 0;
}

/* A product has the sum of its factors' display scales, and the others have the greater one. */
static uint8 *
combine_scales(TxAction action, const TxVector *left, const TxVector *right, int count)
{
	uint8 *scales;

	if (left->scales == NULL && right->scales == NULL)
		return NULL;
	scales = palloc(count);
	for (int i = 0; i < count; i++)
	{
		int a = tx_vector_display_scale(left, tx_arg_row(left, i));
		int b = tx_vector_display_scale(right, tx_arg_row(right, i));

		scales[i] = action == TX_MULTIPLY ? a + b : Max(a, b);
	}
	return scales;
}

static const TxVector *
apply_to_decimal128(TxAction action, const TxVector *left, const TxVector *right, int count)
{
	bool product = action == TX_MULTIPLY;
	int scale = product ? left->scale + right->scale : Max(left->scale, right->scale);
	int left_mask = left->nrows > 1 ? -1 : 0;
	int right_mask = right->nrows > 1 ? -1 : 0;
	const int128 *a;
	const int128 *b;
	TxVector *result;

	if (scale > TX_MAX_DECIMAL128_SCALE ||
		(a = tx_decimal128_at_scale(left, product ? left->scale : scale)) == NULL ||
		(b = tx_decimal128_at_scale(right, product ? right->scale : scale)) == NULL)
		return NULL;
	if (action < TX_ADD)
	{
		result = tx_vector_create(count);
		for (int i = 0; i < count; i++)
			result->values[i] = (action & TX_OUTCOME(a[i & left_mask], b[i & right_mask])) != 0;
		return result;
	}
	result = tx_decimal128_create(count, scale);
	for (int i = 0; i < count; i++)
		if (!calculate(action, a[i & left_mask], b[i & right_mask], &result->values128[i]))
			return NULL;
	result->scales = combine_scales(action, left, right, count);
	return tx_decimal128_narrow(result);
}

static const TxVector *
binary(TxKernelCall *call)
{
	const TxVector *result = apply_to_words(call->kernel->action, call->args[0], call->args[1]);
	const TxVector *left;
	const TxVector *right;

	if (result != NULL || (left = tx_vector_as_decimal128(call->args[0])) == NULL ||
		(right = tx_vector_as_decimal128(call->args[1])) == NULL)
		return result;
	return apply_to_decimal128(call->kernel->action, left, right, call->count);
}

/* The server keeps four decimal digits in each of its own, and gives quotients 16 at least. */
#define GROUP_DIGITS 4
#define QUOTIENT_DIGITS 16

/* A number's first group of digits that is not zero. */
typedef struct Lead
{
	int16 weight;
	uint16 group;
} Lead;

static inline uint128
size_of(int128 value)
{
	return value < 0 ? -(uint128) value : (uint128) value;
}

static const Lead *
find_leads(const TxVector *vector)
{
	Lead *leads = palloc0(vector->nrows * sizeof(Lead));

	for (int i = 0, count = vector->nrows, scale = vector->scale; i < count; i++)
	{
		uint128 size = size_of(vector->values128[i]);
		int exponent;
		int shift;

		if (size == 0)
			continue;

		/* 1233 / 4096 is just under log10(2), so this is the first digit's exponent or one more. */
		exponent = tx_bit_length(size) * 1233 >> 12;
		exponent -= size < (uint128) tx_powers_of_ten[exponent];
		leads[i].weight = (int16) ((exponent - scale) >> 2);
		shift = scale + leads[i].weight * GROUP_DIGITS;
		if (shift < 0)
			leads[i].group = (uint32) size * (uint32) tx_powers_of_ten[-shift];
		else if (size <= PG_UINT64_MAX)
			leads[i].group = (uint64) size / (uint64) tx_powers_of_ten[shift];
		else
			leads[i].group = size / tx_powers_of_ten[shift];
	}
	return leads;
}

/* The server's choice for each quotient; one that is too large is just past the limit. */
static uint8 *
choose_scales(const TxVector *left, const TxVector *right, int count)
{
	const Lead *left_leads = find_leads(left);
	const Lead *right_leads = find_leads(right);
	uint8 *scales = palloc(count);

	for (int i = 0; i < count; i++)
	{
		int l = tx_arg_row(left, i);
		int r = tx_arg_row(right, i);
		int weight = left_leads[l].weight - right_leads[r].weight -
					 (left_leads[l].group <= right_leads[r].group);
		int least = Max(tx_vector_display_scale(left, l), tx_vector_display_scale(right, r));
		int scale = Max(QUOTIENT_DIGITS - GROUP_DIGITS * weight, least);

		scales[i] = Min(scale, TX_MAX_DECIMAL128_SCALE + 1);
	}
	return scales;
}

/* a * 10^shift / b, with halves rounded away from zero.  False if it does not fit, or b is zero. */
static inline bool
find_quotient(int128 a, int128 b, int shift, int128 *quotient)
{
	uint128 whole;
	uint128 rest;

	if (b == 0 || abs(shift) > TX_MAX_DECIMAL128_SCALE ||
		(shift >= 0 ? tx_mul_s128_overflow(a, tx_powers_of_ten[shift], &a) :
					  tx_mul_s128_overflow(b, tx_powers_of_ten[-shift], &b)))
		return false;
	whole = size_of(a) / size_of(b);
	rest = size_of(a) - whole * size_of(b);
	whole += rest >= size_of(b) - rest;
	*quotient = (int128) ((a < 0) != (b < 0) ? -whole : whole);
	return (int128) whole >= 0;
}

static const TxVector *
divide(TxKernelCall *call)
{
	const TxVector *left = tx_vector_as_decimal128(call->args[0]);
	const TxVector *right = tx_vector_as_decimal128(call->args[1]);
	TxVector *result;
	uint8 *scales;

	if (left == NULL || right == NULL)
		return NULL;
	result = tx_decimal128_create(call->count, 0);
	result->scales = scales = choose_scales(left, right, call->count);
	for (int i = 0; i < call->count; i++)
		if (scales[i] > TX_MAX_DECIMAL128_SCALE ||
			!find_quotient(left->values128[tx_arg_row(left, i)],
						   right->values128[tx_arg_row(right, i)],
						   scales[i] + right->scale - left->scale, &result->values128[i]))
			result->values128[i] = scales[i] = tx_defer(call, i);
	return tx_decimal128_align(result) ? tx_decimal128_narrow(result) : NULL;
}

const TxVector *
tx_calculate_numerics(Oid function, const TxVector *left, const TxVector *right)
{
	const TxVector *args[] = {left, right};
	uint16 deferred[TX_GROUP_ROWS];
	TxKernelCall call = {tx_kernel_find(function), 2, left->nrows, .args = args,
						 .deferred = deferred};
	const TxVector *result = call.kernel != NULL ? call.kernel->apply(&call) : NULL;

	Assert(call.kernel == NULL || call.kernel->apply == binary || call.kernel->apply == divide);
	for (int i = 0; i < call.ndeferred; i++)
		if (!tx_vector_isnull(left, deferred[i]) && !tx_vector_isnull(right, deferred[i]))
			return NULL;
	for (int a = 0; a < call.nargs && result != NULL; a++)
		if (args[a]->isnull != NULL)
			result = tx_vector_with_nulls(result, args[a]->isnull);
	return result;
}

static const TxVector *
change_sign(TxKernelCall *call)
{
	TxAction action = call->kernel->action;
	const TxVector *arg = tx_vector_as_decimal128(call->args[0]);
	TxVector *result;

	if (arg == NULL)
		return NULL;
	result = tx_decimal128_create(call->count, action == TX_SIGN ? 0 : arg->scale);
	result->scales = action == TX_SIGN ? NULL : arg->scales;
	for (int i = 0; i < call->count; i++)
	{
		int128 value = arg->values128[i];
		int128 negated;

		if (__builtin_sub_overflow((int128) 0, value, &negated))
			return NULL;
		result->values128[i] = action == TX_SIGN				? (value > 0) - (value < 0) :
							   action == TX_NEGATE || value < 0 ? negated :
																  value;
	}
	return tx_decimal128_narrow(result);
}

/* What to add to a truncated quotient, given its remainder. */
#define ADJUSTMENT(action, rest, divisor)                                                          \
	((action) == TX_ROUND	? ((rest) >= (divisor) / 2) - ((rest) <= -((divisor) / 2)) :           \
	 (action) == TX_FLOOR	? -((rest) < 0) :                                                      \
	 (action) == TX_CEILING ? (rest) > 0 :                                                         \
							  0)

/* To so many digits after the point, which is then the display scale.  NULL if it does not fit. */
static const TxVector *
round_to(const TxVector *vector, TxAction action, int digits)
{
	int count = vector->nrows;
	int scale = Max(digits, 0);
	const TxVector *arg;
	TxVector *result;
	int128 divisor;

	if (vector->form == TX_VECTOR_DECIMAL && digits >= 0 && digits < vector->scale)
	{
		int64 unit = tx_power_of_ten(vector->scale - digits);

		result = tx_vector_create(count);
		for (int i = 0; i < count; i++)
		{
			int64 value = (int64) vector->values[i];

			result->values[i] =
				Int64GetDatum(value / unit + ADJUSTMENT(action, value % unit, unit));
		}
		return as_decimal(result, digits);
	}
	if (vector->form == TX_VECTOR_DECIMAL && digits == vector->scale)
		return vector;

	if ((arg = tx_vector_as_decimal128(vector)) == NULL || digits > TX_MAX_DECIMAL128_SCALE ||
		digits < arg->scale - TX_MAX_DECIMAL128_SCALE)
		return NULL;
	result = tx_decimal128_create(count, scale);
	divisor = tx_powers_of_ten[Max(arg->scale - digits, 0)];
	for (int i = 0; i < count; i++)
	{
		int128 value = arg->values128[i];

		if (divisor > 1)
		{
			int128 whole = value / divisor;

			value = whole + ADJUSTMENT(action, value - whole * divisor, divisor);
		}
		if (tx_mul_s128_overflow(value, tx_powers_of_ten[scale - Min(digits, arg->scale)],
								 &result->values128[i]))
			return NULL;
	}
	return tx_decimal128_narrow(result);
}

static const TxVector *
round_off(TxKernelCall *call)
{
	return round_to(call->args[0], call->kernel->action,
					call->nargs > 1 ? DatumGetInt32(tx_arg(call, 1, 0)) : 0);
}

/* A cast to numeric(precision, scale). */
static const TxVector *
apply_typmod(TxKernelCall *call)
{
	int32 typmod = DatumGetInt32(tx_arg(call, 1, 0));
	int precision = (typmod - VARHDRSZ) >> 16;
	int scale = (typmod - VARHDRSZ) & PG_UINT16_MAX; /* a negative one comes out too large */
	const TxVector *result;
	const int128 *values;

	if (typmod < VARHDRSZ || (result = round_to(call->args[0], TX_ROUND, scale)) == NULL)
		return NULL;
	if (precision > TX_MAX_DECIMAL128_SCALE ||
		(result->form == TX_VECTOR_DECIMAL &&
		 (int128) tx_magnitude(result) + 1 < tx_powers_of_ten[precision]))
		return result;
	values = tx_vector_as_decimal128(result)->values128;
	for (int i = 0; i < call->count; i++)
		if (values[i] >= tx_powers_of_ten[precision] || values[i] <= -tx_powers_of_ten[precision])
			return NULL;
	return result;
}

static const TxVector *
from_integer(TxKernelCall *call)
{
	return as_decimal(tx_vector_run(call->args[0], 0, call->count), 0);
}

/* The detail is the type's greatest value. */
static const TxVector *
to_integer(TxKernelCall *call)
{
	const TxVector *whole = round_to(call->args[0], TX_ROUND, 0);
	TxVector *result;

	if (whole == NULL || whole->form != TX_VECTOR_DECIMAL ||
		tx_magnitude(whole) > call->kernel->detail)
		return NULL;
	result = tx_vector_run(whole, 0, call->count);
	result->form = TX_VECTOR_FLAT;
	return result;
}

/* Up to this power, five's take 63 bits at most. */
#define MAX_POWER_OF_FIVE 27

/*
 * The nearest float, which is what the server gets by way of text.  A power of ten is one of five
 * and one of two.  The quotient by the first has more than ten bits to spare, and the last of those
 * records a remainder, so it is rounded as the exact one would be.
 */
static float8
nearest_float(int128 value, int scale)
{
	uint64 divisor = tx_powers_of_ten[scale] >> scale;
	uint128 size = value < 0 ? -(uint128) value : (uint128) value;
	int shift = value == 0 ? 0 : 128 - tx_bit_length(size);
	uint128 quotient = (size << shift) / divisor;
	float8 result =
		ldexp((float8) (quotient | (quotient * divisor != size << shift)), -shift - scale);

	return value < 0 ? -result : result;
}

static const TxVector *
to_float8(TxKernelCall *call)
{
	const TxVector *arg = call->args[0];
	TxVector *result = tx_vector_create(call->count);

	/* The quotient of two exact floats is rounded once. */
	if (arg->form == TX_VECTOR_DECIMAL && tx_magnitude(arg) >> 53 == 0)
	{
		float8 divisor = (float8) tx_power_of_ten(arg->scale);

		for (int i = 0, count = call->count; i < count; i++)
			result->values[i] = Float8GetDatum((float8) (int64) arg->values[i] / divisor);
		return result;
	}
	if ((arg = tx_vector_as_decimal128(arg)) == NULL || arg->scale > MAX_POWER_OF_FIVE)
		return NULL;
	for (int i = 0; i < call->count; i++)
		result->values[i] = Float8GetDatum(nearest_float(arg->values128[i], arg->scale));
	return result;
}

/* clang-format off */
const TxKernel tx_numeric_kernels[] = {
	TX_COMPARISONS(F_NUMERIC_, , binary, TX_SAFE | TX_LIGHT, 0),
	{F_NUMERIC_ADD, binary, TX_LIGHT, TX_ADD},
	{F_NUMERIC_SUB, binary, TX_LIGHT, TX_SUBTRACT},
	{F_NUMERIC_MUL, binary, TX_LIGHT, TX_MULTIPLY},
	{F_NUMERIC_MOD, binary, 0, TX_MODULO},
	{F_MOD_NUMERIC_NUMERIC, binary, 0, TX_MODULO},
	{F_NUMERIC_DIV, divide},
	{F_NUMERIC_UMINUS, change_sign, TX_SAFE | TX_LIGHT, TX_NEGATE},
	{F_NUMERIC_ABS, change_sign, TX_SAFE | TX_LIGHT, TX_ABSOLUTE},
	{F_ABS_NUMERIC, change_sign, TX_SAFE | TX_LIGHT, TX_ABSOLUTE},
	{F_SIGN_NUMERIC, change_sign, TX_SAFE | TX_LIGHT, TX_SIGN},
	{F_ROUND_NUMERIC_INT4, round_off, TX_LIGHT | TX_CONSTANT(1), TX_ROUND},
	{F_TRUNC_NUMERIC_INT4, round_off, TX_LIGHT | TX_CONSTANT(1), TX_TRUNCATE},
	{F_FLOOR_NUMERIC, round_off, TX_LIGHT, TX_FLOOR},
	{F_CEIL_NUMERIC, round_off, TX_LIGHT, TX_CEILING},
	{F_CEILING_NUMERIC, round_off, TX_LIGHT, TX_CEILING},
	{F_NUMERIC_NUMERIC_INT4, apply_typmod, TX_LIGHT | TX_CONSTANT(1)},
	{F_NUMERIC_INT2, from_integer, TX_SAFE | TX_LIGHT},
	{F_NUMERIC_INT4, from_integer, TX_SAFE | TX_LIGHT},
	{F_NUMERIC_INT8, from_integer, TX_SAFE | TX_LIGHT},
	{F_INT2_NUMERIC, to_integer, TX_LIGHT, 0, PG_INT16_MAX},
	{F_INT4_NUMERIC, to_integer, TX_LIGHT, 0, PG_INT32_MAX},
	{F_INT8_NUMERIC, to_integer, TX_LIGHT, 0, PG_INT64_MAX},
	{F_FLOAT8_NUMERIC, to_float8, TX_LIGHT},
	{InvalidOid},
};
/* clang-format on */
