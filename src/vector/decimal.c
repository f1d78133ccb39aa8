/*
 * decimal.c
 *	  Converts numeric vectors to 128-bit decimals and back, and divides those.
 */
#include "postgres.h"

#include "vector/decimal.h"
#include "vector/dense.h"

#define THREE_POWERS(first) (first), (first) *10, (first) *100
#define NINE_POWERS(first)                                                                         \
	THREE_POWERS(first), THREE_POWERS((first) *1000), THREE_POWERS((first) *1000000)
#define BILLION ((int128) 1000000000)

const int128 tx_powers_of_ten[] = {NINE_POWERS((int128) 1), NINE_POWERS(BILLION),
								   NINE_POWERS((BILLION * BILLION)),
								   NINE_POWERS((BILLION * BILLION * BILLION)),
								   THREE_POWERS((BILLION * BILLION * BILLION * BILLION))};

/* The server keeps four decimal digits in each of its own, and gives quotients 16 at least. */
#define GROUP_DIGITS 4
#define QUOTIENT_DIGITS 16

/* The weight of the first group of digits that is not zero, and that group. */
static inline int
leading_group(uint128 size, int scale, uint32 *group)
{
	int exponent;
	int weight;
	int shift;

	*group = 0;
	if (size == 0)
		return 0;

	/* 1233 / 4096 is just under log10(2), so this is the first digit's exponent or one more. */
	exponent = tx_bit_length(size) * 1233 >> 12;
	exponent -= size < (uint128) tx_powers_of_ten[exponent];
	weight = (exponent - scale) >> 2;
	shift = scale + weight * GROUP_DIGITS;
	if (shift <= 0)
		*group = size * tx_powers_of_ten[-shift];
	else if (size <= PG_UINT64_MAX)
		*group = (uint64) size / (uint64) tx_powers_of_ten[shift];
	else
		*group = size / tx_powers_of_ten[shift];
	return weight;
}

bool
tx_decimal_divide(TxDecimal dividend, TxDecimal divisor, TxDecimal *quotient)
{
	uint128 a = dividend.value < 0 ? -(uint128) dividend.value : (uint128) dividend.value;
	uint128 b = divisor.value < 0 ? -(uint128) divisor.value : (uint128) divisor.value;
	uint32 a_group, b_group;
	int weight =
		leading_group(a, dividend.scale, &a_group) - leading_group(b, divisor.scale, &b_group);
	int scale = QUOTIENT_DIGITS - GROUP_DIGITS * (weight - (a_group <= b_group));
	int shift;
	uint128 whole;

	scale = Max(scale, Max(dividend.display_scale, divisor.display_scale));
	shift = scale + divisor.scale - dividend.scale;
	if (b == 0 || scale > TX_MAX_DECIMAL128_SCALE || abs(shift) > TX_MAX_DECIMAL128_SCALE ||
		(shift >= 0 ? __builtin_mul_overflow(a, (uint128) tx_powers_of_ten[shift], &a) :
					  __builtin_mul_overflow(b, (uint128) tx_powers_of_ten[-shift], &b)))
		return false;

	/* Halves are rounded away from zero. */
	whole = a / b;
	a -= whole * b;
	whole += a >= b - a;
	if ((int128) whole < 0)
		return false;
	*quotient =
		(TxDecimal){(dividend.value < 0) != (divisor.value < 0) ? -(int128) whole : (int128) whole,
					scale, scale};
	return true;
}

TxVector *
tx_decimal128_create(int nrows, int scale)
{
	TxVector *vector = palloc(sizeof(TxVector) + nrows * sizeof(int128));

	*vector = (TxVector){.form = TX_VECTOR_DECIMAL128,
						 .nrows = nrows,
						 .scale = scale,
						 .values128 = (int128 *) (vector + 1)};
	return vector;
}

const TxVector *
tx_vector_as_decimal128(const TxVector *vector)
{
	TxVector *result;

	if (vector->form == TX_VECTOR_DECIMAL128)
		return vector;
	result = tx_decimal128_create(vector->nrows, vector->scale);
	result->isnull = vector->isnull;
	if (vector->form == TX_VECTOR_DECIMAL)
	{
		for (int i = 0; i < vector->nrows; i++)
			result->values128[i] = (int64) vector->values[i];
		return result;
	}

	result->scales = palloc(vector->nrows);
	for (int i = 0; i < vector->nrows; i++)
	{
		int64 small = 0;
		int scale = 0;

		if (tx_vector_isnull(vector, i) ||
			tx_numeric_to_decimal(tx_vector_datum(vector, i), &small, &scale))
			result->values128[i] = small;
		else if (!tx_numeric_to_decimal128(tx_vector_datum(vector, i), &result->values128[i],
										   &scale))
			return NULL;
		result->scales[i] = scale;
	}
	return tx_decimal128_align(result) ? result : NULL;
}

const int128 *
tx_decimal128_at_scale(const TxVector *vector, int scale)
{
	int128 factor = tx_powers_of_ten[scale - vector->scale];
	int128 *values;

	Assert(vector->scale <= scale && scale <= TX_MAX_DECIMAL128_SCALE);
	if (scale == vector->scale)
		return vector->values128;
	values = palloc(vector->nrows * sizeof(int128));
	for (int i = 0; i < vector->nrows; i++)
		if (tx_mul_s128_overflow(vector->values128[i], factor, &values[i]))
			return NULL;
	return values;
}

/* The least and greatest display scale of the rows that are not NULL; zeros if all are. */
static void
find_scales(const TxVector *vector, int *least, int *greatest)
{
	int low = PG_UINT8_MAX;
	int high = 0;

	for (int i = 0; i < vector->nrows; i++)
	{
		bool isnull = tx_vector_isnull(vector, i);

		low = Min(low, isnull ? PG_UINT8_MAX : vector->scales[i]);
		high = Max(high, isnull ? 0 : vector->scales[i]);
	}
	*least = Min(low, high);
	*greatest = high;
}

bool
tx_decimal128_align(TxVector *vector)
{
	int128 *values = vector->values128;
	int least;

	find_scales(vector, &least, &vector->scale);
	if (least == vector->scale)
	{
		vector->scales = NULL;
		return true;
	}
	for (int i = 0; i < vector->nrows; i++)
	{
		if (tx_vector_isnull(vector, i))
			vector->scales[i] = 0;
		else if (tx_mul_s128_overflow(
					 values[i], tx_powers_of_ten[vector->scale - vector->scales[i]], &values[i]))
			return false;
	}
	return true;
}

const TxVector *
tx_decimal128_narrow(TxVector *vector)
{
	TxVector *result;
	bool fits = true;

	if (vector->scales != NULL)
	{
		int least, greatest;

		find_scales(vector, &least, &greatest);
		if (least < vector->scale)
			return vector;
		vector->scales = NULL;
	}
	if (vector->scale > TX_MAX_DECIMAL_SCALE)
		return vector;
	result = tx_vector_create(vector->nrows);
	for (int i = 0; i < vector->nrows; i++)
	{
		fits &= tx_fits_int64(vector->values128[i]);
		result->values[i] = Int64GetDatum((int64) vector->values128[i]);
	}
	result->form = TX_VECTOR_DECIMAL;
	result->scale = vector->scale;
	result->isnull = vector->isnull;
	return fits ? result : vector;
}
