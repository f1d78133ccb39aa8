/*
 * dense.c
 *	  Makes and reshapes vectors.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/datum.h"

#include "compat.h"
#include "format/simd.h"
#include "vector/decimal.h"
#include "vector/dense.h"

TxVector *
tx_vector_create(int nrows)
{
	TxVector *vector = palloc(sizeof(TxVector) + nrows * sizeof(Datum));

	*vector = (TxVector){.form = TX_VECTOR_FLAT, .nrows = nrows, .values = (Datum *) (vector + 1)};
	return vector;
}

static void *
take_bytes(const void *bytes, const uint16 *rows, int count)
{
	const uint8 *from = bytes;
	uint8 *to = palloc(count);

#pragma GCC unroll 8
	for (int i = 0; i < count; i++)
		to[i] = from[rows[i]];
	return to;
}

TxVector *
tx_vector_take(const TxVector *vector, const uint16 *rows, int count)
{
	TxVector *part = palloc(sizeof(TxVector));

	*part = *vector;
	part->nrows = count;
	if (vector->form == TX_VECTOR_DICTIONARY)
	{
		const uint16 *from = vector->codes;
		uint16 *to = part->codes = palloc(count * sizeof(uint16));

#pragma GCC unroll 8
		for (int i = 0; i < count; i++)
			to[i] = from[rows[i]];
	}
	else if (vector->form == TX_VECTOR_DECIMAL128)
	{
		part->values128 = palloc(count * sizeof(int128));
		for (int i = 0; i < count; i++)
			part->values128[i] = vector->values128[rows[i]];
		if (vector->scales != NULL)
			part->scales = take_bytes(vector->scales, rows, count);
	}
	else
	{
		const Datum *from = vector->values;
		Datum *to = part->values = palloc(count * sizeof(Datum));

#pragma GCC unroll 8
		for (int i = 0; i < count; i++)
			to[i] = from[rows[i]];
	}
	if (vector->isnull != NULL)
		part->isnull = take_bytes(vector->isnull, rows, count);
	return part;
}

TxVector *
tx_vector_run(const TxVector *vector, int first, int count)
{
	TxVector *part = palloc(sizeof(TxVector));

	*part = *vector;
	part->nrows = count;
	if (part->form == TX_VECTOR_DICTIONARY)
		part->codes += first;
	else if (part->form == TX_VECTOR_DECIMAL128)
		part->values128 += first;
	else
		part->values += first;
	if (part->scales != NULL)
		part->scales += first;
	if (part->isnull != NULL)
		part->isnull += first;
	return part;
}

const TxVector *
tx_vector_expand(const TxVector *entries, uint16 *codes, int count, bool by_reference)
{
	const bool *valid;
	TxVector *result;

	if (!by_reference || entries->form != TX_VECTOR_FLAT)
		return tx_vector_take(entries, codes, count);
	result = palloc(sizeof(TxVector));
	*result = (TxVector){TX_VECTOR_DICTIONARY,		count,			entries->nrows,
						 .values = entries->values, .codes = codes, .padded = entries->padded};
	if (entries->isnull == NULL)
		return result;

	/* Every entry of a dictionary is a value. */
	if ((valid = memchr(entries->isnull, false, entries->nrows)) == NULL)
		return tx_vector_of_nulls(count);
	result->values = palloc(entries->nrows * sizeof(Datum));
	for (int i = 0; i < entries->nrows; i++)
		result->values[i] = entries->values[entries->isnull[i] ? valid - entries->isnull : i];
	result->isnull = take_bytes(entries->isnull, codes, count);
	return result;
}

TxVector *
tx_vector_of_nulls(int count)
{
	TxVector *vector = tx_vector_create(count);

	memset(vector->values, 0, count * sizeof(Datum));
	vector->isnull = memset(palloc(count), true, count);
	return vector;
}

static TX_KERNEL void
zero_nulls(Datum *restrict out, const Datum *restrict in, const uint8 *restrict isnull, int count)
{
	for (int i = 0; i < count; i++)
		out[i] = in[i] & ((Datum) isnull[i] - 1);
}

const TxVector *
tx_vector_with_nulls(const TxVector *vector, const bool *isnull)
{
	int count = vector->nrows;
	TxVector *result = tx_vector_run(vector, 0, count);

	result->isnull = unconstify(bool *, isnull);
	if (vector->isnull != NULL && vector->isnull != isnull)
	{
		result->isnull = palloc(count);
		for (int i = 0; i < count; i++)
			result->isnull[i] = isnull[i] | vector->isnull[i];
	}
	if (vector->form == TX_VECTOR_DECIMAL128)
	{
		result->values128 = palloc(count * sizeof(int128));
		for (int i = 0; i < count; i++)
			result->values128[i] = isnull[i] ? 0 : vector->values128[i];
	}
	else if (vector->form != TX_VECTOR_DICTIONARY)
		zero_nulls(result->values = palloc(count * sizeof(Datum)), vector->values,
				   (const uint8 *) isnull, count);
	return result;
}

const TxVector *
tx_vector_as_flat(const TxVector *vector)
{
	TxVector *flat;

	if (vector->form == TX_VECTOR_FLAT)
		return vector;
	flat = tx_vector_create(vector->nrows);
	flat->isnull = vector->isnull;
	flat->padded = vector->padded && vector->form == TX_VECTOR_DICTIONARY;
	for (int i = 0; i < vector->nrows; i++)
		flat->values[i] = tx_vector_isnull(vector, i) ? 0 : tx_vector_datum(vector, i);
	return flat;
}

const TxVector *
tx_vector_as_decimal(const TxVector *vector)
{
	TxVector *decimal;
	int common_scale = -1;
	Datum previous = 0;
	int64 value = 0;

	if (vector->form == TX_VECTOR_DECIMAL || vector->form == TX_VECTOR_DECIMAL128)
		return vector;
	decimal = tx_vector_create(vector->nrows);
	for (int i = 0; i < vector->nrows; i++)
	{
		bool isnull = tx_vector_isnull(vector, i);
		int scale;

		if (!isnull && tx_vector_datum(vector, i) != previous)
		{
			previous = tx_vector_datum(vector, i);
			if (!tx_numeric_to_decimal(previous, &value, &scale) ||
				(scale != common_scale && common_scale >= 0))
			{
				pfree(decimal);
				return vector;
			}
			common_scale = scale;
		}
		decimal->values[i] = isnull ? 0 : Int64GetDatum(value);
	}
	decimal->form = TX_VECTOR_DECIMAL;
	decimal->scale = Max(common_scale, 0);
	decimal->isnull = vector->isnull;
	return decimal;
}

Datum
tx_vector_entry(Datum value, int16 typlen, bool typbyval)
{
	if (typbyval)
		return tx_vector_word(value, typlen);
	if (typlen == -1 && (VARATT_IS_EXTERNAL(DatumGetPointer(value)) ||
						 VARATT_IS_COMPRESSED(DatumGetPointer(value))))
		return PointerGetDatum(PG_DETOAST_DATUM(value));
	return datumCopy(value, false, typlen);
}

void
tx_vectors_set_row(TxVector **columns, int row, TupleTableSlot *slot)
{
	slot_getallattrs(slot);
	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(slot->tts_tupleDescriptor, i);

		if (slot->tts_isnull[i])
			tx_vector_set_null(columns[i], row);
		else
			columns[i]->values[row] =
				tx_vector_entry(slot->tts_values[i], attr->attlen, attr->attbyval);
	}
}

static TX_KERNEL void
find_range(const int64 *values, int count, int64 *min, int64 *max)
{
	int64 least = values[0];
	int64 greatest = values[0];

	for (int i = 0; i < count; i++)
	{
		least = Min(least, values[i]);
		greatest = Max(greatest, values[i]);
	}
	*min = least;
	*max = greatest;
}

void
tx_vector_range(const TxVector *vector, int64 *min, int64 *max)
{
	const int64 *values = (const int64 *) vector->values;
	int64 least = PG_INT64_MAX;
	int64 greatest = PG_INT64_MIN;

	if (vector->isnull == NULL)
		find_range(values, vector->nrows, &least, &greatest);
	else
		for (int i = 0; i < vector->nrows; i++)
		{
			least = Min(least, vector->isnull[i] ? PG_INT64_MAX : values[i]);
			greatest = Max(greatest, vector->isnull[i] ? PG_INT64_MIN : values[i]);
		}
	*min = least;
	*max = greatest;
}

int64
tx_power_of_ten(int exponent)
{
	Assert(exponent >= 0 && exponent <= TX_MAX_DECIMAL_SCALE);
	return (int64) tx_powers_of_ten[exponent];
}
