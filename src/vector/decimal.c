/*
 * decimal.c
 *	  Converts numeric vectors to 128-bit decimals and back.
 */
#include "postgres.h"

#include "format/simd.h"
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
		const Datum *from = vector->values;
		int128 *to = result->values128;

		for (int i = 0, count = vector->nrows; i < count; i++)
			to[i] = (int64) from[i];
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
static TX_KERNEL void
find_scales(const TxVector *vector, int *least, int *greatest)
{
	const uint8 *isnull = (const uint8 *) vector->isnull;
	const uint8 *scales = vector->scales;
	uint8 low = PG_UINT8_MAX;
	uint8 high = 0;

	for (int i = 0, count = vector->nrows; i < count; i++)
	{
		uint8 hidden = isnull != NULL ? -isnull[i] : 0;
		uint8 for_low = scales[i] | hidden;
		uint8 for_high = scales[i] & ~hidden;

		low = Min(low, for_low);
		high = Max(high, for_high);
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
