/*
 * merge.c
 *	  Makes one vector of several that each hold some of its rows, in the best form that all allow.
 */
#include "postgres.h"

#include "format/simd.h"
#include "vector/decimal.h"
#include "vector/dense.h"

/* Sets to[row] for each row of a part, given the expression for its index `i` there. */
/* clang-format off */
#define PAINT(to, part, entry) \
	do { \
		const uint16 *rows = (part)->rows; \
		const int nrows = (part)->count; \
		if ((part)->vector->nrows == 1) { \
			const int i pg_attribute_unused() = 0; \
			const __typeof__(*(to)) only = (entry); \
			if (rows == NULL) for (int j = 0; j < nrows; j++) (to)[j] = only; \
			else for (int j = 0; j < nrows; j++) (to)[rows[j]] = only; \
		} \
		else if (rows == NULL) for (int i = 0; i < nrows; i++) (to)[i] = (entry); \
		else for (int i = 0; i < nrows; i++) (to)[rows[i]] = (entry); \
	} while (0)
/* clang-format on */

static bool
is_all_null(const TxVector *vector)
{
	return vector->isnull != NULL && memchr(vector->isnull, false, vector->nrows) == NULL;
}

static TX_KERNEL bool *
merge_nulls(const TxVectorPart *parts, int nparts, int count)
{
	bool *isnull = NULL;

	for (const TxVectorPart *part = parts; part < parts + nparts; part++)
	{
		if (isnull == NULL && part->vector->isnull != NULL)
			isnull = palloc0(count);
		if (isnull != NULL)
			PAINT(isnull, part, tx_vector_isnull(part->vector, i));
	}
	return isnull != NULL && memchr(isnull, true, count) != NULL ? isnull : NULL;
}

static TX_KERNEL TxVector *
merge_words(const TxVectorPart *parts, int nparts, int count, bool as_decimals)
{
	TxVector *result = tx_vector_create(count);
	Datum *to = result->values;

	result->padded = !as_decimals;
	for (const TxVectorPart *part = parts; part < parts + nparts; part++)
	{
		const TxVector *vector = part->vector;
		const Datum *from;

		if (!as_decimals || vector->form != TX_VECTOR_DECIMAL)
			vector = tx_vector_as_flat(vector);
		from = vector->values;
		PAINT(to, part, from[i]);
		result->padded &= vector->padded || is_all_null(vector);
	}
	return result;
}

/* NULL if some value does not fit. */
static TX_KERNEL TxVector *
merge_decimals(const TxVectorPart *parts, int nparts, int count)
{
	const TxVector **vectors = palloc(nparts * sizeof(TxVector *));
	TxVector *result = tx_decimal128_create(count, 0);
	int128 *to = result->values128;
	uint8 *scales = result->scales = palloc(count);

	for (int p = 0; p < nparts; p++)
	{
		if ((vectors[p] = tx_vector_as_decimal128(parts[p].vector)) == NULL)
			return NULL;
		result->scale = Max(result->scale, vectors[p]->scale);
	}
	for (int p = 0; p < nparts; p++)
	{
		const int128 *from = tx_decimal128_at_scale(vectors[p], result->scale);
		const uint8 *own_scales = vectors[p]->scales;
		uint8 scale = vectors[p]->scale;

		if (from == NULL)
			return NULL;
		PAINT(to, &parts[p], from[i]);
		PAINT(scales, &parts[p], own_scales != NULL ? own_scales[i] : scale);
	}
	return result;
}

/* NULL unless each part is a dictionary or one value, and their entries are few. */
static TX_KERNEL TxVector *
merge_dictionaries(const TxVectorPart *parts, int nparts, int count)
{
	TxVector *result;
	uint16 *codes;
	int nvalues = 0;

	for (int p = 0; p < nparts; p++)
	{
		const TxVector *vector = parts[p].vector;

		if (vector->form != TX_VECTOR_DICTIONARY && vector->nrows > 1)
			return NULL;
		nvalues += vector->nrows > 1 ? vector->nvalues : !tx_vector_isnull(vector, 0);
	}
	if (nvalues == 0 || nvalues > count)
		return NULL;

	result = tx_vector_create(nvalues);
	result->form = TX_VECTOR_DICTIONARY;
	result->nrows = count;
	result->codes = codes = palloc(count * sizeof(uint16));
	for (const TxVectorPart *part = parts; part < parts + nparts; part++)
	{
		const TxVector *vector = part->vector;
		int first = result->nvalues;

		if (vector->nrows > 1)
		{
			memcpy(result->values + first, vector->values, vector->nvalues * sizeof(Datum));
			result->nvalues += vector->nvalues;
			PAINT(codes, part, first + vector->codes[i]);
			continue;
		}
		if (tx_vector_isnull(vector, 0))
			first = 0;
		else
			result->values[result->nvalues++] = tx_vector_datum(vector, 0);
		PAINT(codes, part, first);
	}
	return result;
}

const TxVector *
tx_vector_merge(const TxVectorPart *parts, int nparts, int count, bool allow_dictionary)
{
	TxVector *result = NULL;
	int scale = -1;
	bool any_decimals = false;
	bool one_scale = true;

	if (nparts == 1 && parts[0].vector->nrows == count)
		return parts[0].vector;
	for (int p = 0; p < nparts; p++)
	{
		const TxVector *vector = parts[p].vector;

		if (is_all_null(vector))
			continue;
		any_decimals |= vector->form == TX_VECTOR_DECIMAL || vector->form == TX_VECTOR_DECIMAL128;
		one_scale &= vector->form == TX_VECTOR_DECIMAL && (scale < 0 || vector->scale == scale);
		scale = vector->scale;
	}

	if (any_decimals && one_scale)
	{
		result = merge_words(parts, nparts, count, true);
		result->form = TX_VECTOR_DECIMAL;
		result->scale = scale;
	}
	else if (any_decimals)
		result = merge_decimals(parts, nparts, count);
	else if (allow_dictionary)
		result = merge_dictionaries(parts, nparts, count);
	if (result == NULL)
		result = merge_words(parts, nparts, count, false);
	result->isnull = merge_nulls(parts, nparts, count);
	return result->form == TX_VECTOR_DECIMAL128 ? tx_decimal128_narrow(result) : result;
}
