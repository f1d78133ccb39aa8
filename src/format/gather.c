/*
 * gather.c
 *	  Scatters each part into the result, in a form that the file writer takes without conversions.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "format/bytes.h"
#include "format/gather.h"

/* The processor sees for itself what a longer part will want. */
#define PREFETCHED_ROWS 32
#define ROWS_PER_LINE ((int) (TX_CACHE_LINE / sizeof(Datum)))

/*
 * Hundreds of vectors are more than the caches hold, and each gives only a few rows.  The first of
 * those mostly shares its line with the rows that were gathered before.
 */
static inline void
prefetch_part(const TxGatherPart *part)
{
	const TxVector *vector = part->vector;
	int first = part->rows[0];
	int last = Min(part->rows[part->count - 1], first + PREFETCHED_ROWS - 1);

	if (vector->isnull != NULL)
		__builtin_prefetch(&vector->isnull[last]);
	if (vector->form == TX_VECTOR_DICTIONARY)
		__builtin_prefetch(&vector->codes[last]);
	else if (vector->form != TX_VECTOR_DECIMAL128)
		for (int row = last; row >= first; row -= ROWS_PER_LINE)
			__builtin_prefetch(&vector->values[row]);
}

static inline void
scatter(const TxGatherPart *part, const Datum *restrict from, Datum *restrict to)
{
	const uint16 *rows = part->rows;
	const uint16 *places = part->places;

#pragma GCC unroll 4
	for (int i = 0, count = part->count; i < count; i++)
		to[places[i]] = from[rows[i]];
}

static void
gather_nulls(const TxGatherPart *part, bool byval, TxVector *result)
{
	const TxVector *vector = part->vector;

	if (vector != NULL ? vector->isnull == NULL : byval)
		return;
	if (result->isnull == NULL)
		result->isnull = palloc0(result->nrows);
	for (int i = 0; i < part->count; i++)
		result->isnull[part->places[i]] = vector == NULL || vector->isnull[part->rows[i]];
}

static void
gather_datums(const TxGatherPart *part, Datum *to)
{
	const TxVector *vector = part->vector;

	if (vector == NULL)
		for (int i = 0; i < part->count; i++)
			to[part->places[i]] = part->otherwise;
	else if (vector->form == TX_VECTOR_FLAT)
		scatter(part, vector->values, to);
	else
		for (int i = 0; i < part->count; i++)
			to[part->places[i]] = tx_vector_isnull(vector, part->rows[i]) ?
									  (Datum) 0 :
									  tx_vector_datum(vector, part->rows[i]);
}

/* False unless all its values are decimals of this scale, as folded rows' numerics mostly are. */
static bool
gather_decimals(const TxGatherPart *part, int scale, Datum *to)
{
	const TxVector *vector = part->vector;

	if (vector->form == TX_VECTOR_DECIMAL)
	{
		scatter(part, vector->values, to);
		return vector->scale == scale;
	}
	for (int i = 0; i < part->count; i++)
	{
		int64 decimal = 0;
		int own_scale = scale;

		if (!tx_vector_isnull(vector, part->rows[i]) &&
			!tx_numeric_to_decimal(tx_vector_datum(vector, part->rows[i]), &decimal, &own_scale))
			return false;
		if (own_scale != scale)
			return false;
		to[part->places[i]] = Int64GetDatum(decimal);
	}
	return true;
}

static bool
gather_as_decimals(const TxGatherPart *parts, int nparts, TxVector *result)
{
	const TxGatherPart *model = parts;

	while (model < parts + nparts &&
		   (model->vector == NULL || model->vector->form != TX_VECTOR_DECIMAL))
		model++;
	if (model == parts + nparts)
		return false;
	for (int i = 0; i < nparts; i++)
		if (parts[i].vector == NULL ||
			!gather_decimals(&parts[i], model->vector->scale, result->values))
			return false;
	result->form = TX_VECTOR_DECIMAL;
	result->scale = model->vector->scale;
	return true;
}

/* If not, its rows become entries one by one. */
static inline bool
lends_dictionary(const TxGatherPart *part)
{
	return part->vector != NULL && part->vector->form == TX_VECTOR_DICTIONARY &&
		   part->vector->nvalues < part->count;
}

static void
gather_codes(const TxGatherPart *part, TxVector *result)
{
	const TxVector *vector = part->vector;
	uint16 *restrict codes = result->codes;
	int base = result->nvalues;

	if (lends_dictionary(part))
	{
		memcpy(result->values + base, vector->values, vector->nvalues * sizeof(Datum));
		result->nvalues += vector->nvalues;
#pragma GCC unroll 4
		for (int i = 0, count = part->count; i < count; i++)
			codes[part->places[i]] = base + vector->codes[part->rows[i]];
		return;
	}
	for (int i = 0; i < part->count; i++)
	{
		bool isnull = vector == NULL || tx_vector_isnull(vector, part->rows[i]);

		codes[part->places[i]] = result->nvalues;
		result->values[result->nvalues++] =
			isnull ? (Datum) 0 : tx_vector_datum(vector, part->rows[i]);
	}
}

const TxVector *
tx_gather(const TxGatherPart *parts, int nparts, int nrows, bool byval)
{
	TxVector *result = palloc(sizeof(TxVector) + nrows * sizeof(Datum));
	bool has_dictionary = false;
	bool padded = true;

	*result = (TxVector){.nrows = nrows, .nvalues = nrows, .values = (Datum *) (result + 1)};
	for (int i = 0; i < nparts; i++)
		if (parts[i].vector != NULL)
			prefetch_part(&parts[i]);
	for (int i = 0; i < nparts; i++)
	{
		const TxVector *vector = parts[i].vector;

		gather_nulls(&parts[i], byval, result);
		has_dictionary |= lends_dictionary(&parts[i]);
		padded &= vector == NULL || (vector->padded && vector->form != TX_VECTOR_DECIMAL);
	}
	if (!byval && gather_as_decimals(parts, nparts, result))
		return result;

	result->padded = padded && !byval;
	if (has_dictionary)
	{
		result->form = TX_VECTOR_DICTIONARY;
		result->nvalues = 0;
		result->codes = palloc(nrows * sizeof(uint16));
	}
	for (int i = 0; i < nparts; i++)
		if (has_dictionary)
			gather_codes(&parts[i], result);
		else
			gather_datums(&parts[i], result->values);
	return result;
}

bool
tx_gather_changes_nothing(const TxGatherPart *part, const TxVector *vector,
						  const TxColumnType *type)
{
	const TxVector *own = part->vector;
	bool as_integers =
		type->byval || (own->form == TX_VECTOR_DECIMAL && vector->form == TX_VECTOR_DECIMAL &&
						own->scale == vector->scale);

	for (int i = 0; i < part->count; i++)
	{
		int row = part->rows[i];
		int place = part->places[i];

		if (tx_vector_isnull(own, row) != tx_vector_isnull(vector, place))
			return false;
		if (tx_vector_isnull(own, row))
			continue;
		if (as_integers ? own->values[row] != vector->values[place] :
						  !datum_image_eq(tx_vector_datum(own, row), tx_vector_datum(vector, place),
										  false, type->typlen))
			return false;
	}
	return true;
}
