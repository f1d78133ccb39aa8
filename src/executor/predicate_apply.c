/*
 * predicate_apply.c
 *	  Applies a predicate to a column's vector, with the kernel that suits its form.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/float.h"

#include "compat.h"
#include "executor/kernels.h"
#include "executor/predicate.h"

/* If at most one row in so many is still kept, decoding only those is quicker. */
#define SPARSE_RATIO 8

/* The column, valid at least for the rows that the mask keeps. */
static const TxVector *
read_column(const TxFilterRows *rows, const uint8 *mask, AttrNumber attno, bool *whole)
{
	uint16 kept[TX_GROUP_ROWS];

	*whole = tx_mask_count(mask + rows->first, rows->end - rows->first) * SPARSE_RATIO >
			 rows->batch->nrows;
	if (*whole)
		return tx_batch_column(rows->batch, attno);
	return tx_batch_column_rows(rows->batch, attno, kept,
								tx_mask_to_rows(mask, rows->first, rows->end, kept));
}

static void
drop_nulls(const TxFilterRows *rows, const TxVector *vector, uint8 *mask)
{
	if (vector->isnull != NULL)
		tx_keep_flagged(mask + rows->first, vector->isnull + rows->first, rows->end - rows->first,
						true);
}

/* Restates the operand among the integers of the column, or its decimals of this scale. */
static void
convert_to_integers(TxPredicate *predicate, int scale)
{
	const TxComparison *comparison = &predicate->comparison;

	predicate->scale = scale;
	predicate->nmembers = 0;
	for (int i = 0; i < predicate->nvalues; i++)
	{
		TxIntRange range =
			predicate->integers ?
				tx_int_range(comparison->column_type, comparison->strategy,
							 comparison->operand_type, predicate->values[i], comparison->compare) :
				tx_decimal_range(scale, comparison->strategy, predicate->values[i]);

		CHECK_FOR_INTERRUPTS();
		predicate->range = range;
		if (predicate->kind == TX_PREDICATE_IN && range.low == range.high)
			predicate->members[predicate->nmembers++] = range.low;
	}
}

static void
keep_integers(TxPredicate *predicate, int scale, const Datum *values, int count, uint8 *mask)
{
	if (predicate->scale != scale)
		convert_to_integers(predicate, scale);
	if (predicate->kind == TX_PREDICATE_IN)
		tx_keep_int_set(mask, values, count, predicate->members, predicate->nmembers,
						predicate->negate);
	else
		tx_keep_int_range(mask, values, count, predicate->range, predicate->negate);
}

/* In SQL, NaN equals itself and is above all else; so "above" is tested as "not at or below". */
static void
keep_floats(TxPredicate *predicate, const Datum *values, int count, uint8 *mask)
{
	const TxComparison *comparison = &predicate->comparison;
	StrategyNumber strategy = comparison->strategy;
	float8 operand = comparison->operand_type == FLOAT4OID ? DatumGetFloat4(predicate->values[0]) :
															 DatumGetFloat8(predicate->values[0]);
	bool strictly = strategy == BTLessStrategyNumber || strategy == BTGreaterEqualStrategyNumber;
	bool negate = predicate->negate || strategy > BTEqualStrategyNumber;
	float8 infinity = get_float8_infinity();
	float8 low = -infinity;
	float8 high = operand;

	if (isnan(operand))
	{
		/* Every number is below it; the other tests are complements of that, or of nothing. */
		high = strictly || strategy == BTEqualStrategyNumber ? infinity : operand;
		negate ^= !strictly;
	}
	else if (strategy == BTEqualStrategyNumber)
		low = operand;
	else if (strictly)
		high = operand == -infinity ? get_float8_nan() : nextafter(operand, -infinity);

	tx_keep_float_range(mask, values, count, comparison->column_type == FLOAT4OID, low, high,
						negate);
}

static inline bool
same_bytes(const text *a, const text *b)
{
	Size length = VARSIZE_ANY_EXHDR(a);

	return length == VARSIZE_ANY_EXHDR(b) && memcmp(VARDATA_ANY(a), VARDATA_ANY(b), length) == 0;
}

/* The test of one value that is not NULL, before negation. */
static bool
value_matches(TxPredicate *predicate, Datum value)
{
	const text *string = (const text *) DatumGetPointer(value);
	int index = 0;

	if (predicate->kind == TX_PREDICATE_LIKE)
	{
		if (predicate->pattern.complete)
			return tx_like_matches(&predicate->pattern, VARDATA_ANY(string),
								   VARSIZE_ANY_EXHDR(string));
		return DatumGetBool(FunctionCall2Coll(&predicate->function, predicate->collation, value,
											  predicate->values[0]));
	}
	if (predicate->nvalues > 1 &&
		(index = tx_predicate_search(predicate, value)) == predicate->nvalues)
		return false;
	if (predicate->bytewise)
		return same_bytes(string, (const text *) DatumGetPointer(predicate->values[index]));
	return tx_order_satisfies(tx_predicate_compare(predicate, value, predicate->values[index]),
							  predicate->comparison.strategy);
}

static void
keep_by_entries(TxPredicate *predicate, const TxFilterRows *rows, const TxVector *vector,
				uint8 *mask)
{
	uint8 passes[TX_GROUP_ROWS];

	for (int i = 0; i < vector->nvalues; i++)
		passes[i] = value_matches(predicate, vector->values[i]) != predicate->negate;
	tx_keep_codes(mask + rows->first, vector->codes + rows->first, rows->end - rows->first, passes,
				  vector->nvalues);
}

static void
keep_by_values(TxPredicate *predicate, const TxFilterRows *rows, const TxVector *vector, bool whole,
			   uint8 *mask)
{
	/* Only a pattern that was not understood can raise an error, which dead rows must not. */
	bool may_fail = predicate->kind == TX_PREDICATE_LIKE && !predicate->pattern.bytewise;

	if (vector->form == TX_VECTOR_DICTIONARY && whole && !may_fail &&
		vector->nvalues <= tx_mask_count(mask + rows->first, rows->end - rows->first))
	{
		keep_by_entries(predicate, rows, vector, mask);
		return;
	}
	for (int row = rows->first; row < rows->end; row++)
		if (mask[row])
			mask[row] = value_matches(predicate, tx_vector_datum(vector, row)) != predicate->negate;
}

/*
 * Searches the encoded chunk for the pattern's longest literal.  Returns true if that settles
 * every row; otherwise it may have cleared some.
 */
static bool
search_chunk(TxPredicate *predicate, const TxFilterRows *rows, uint8 *mask)
{
	const TxLikePattern *pattern = &predicate->pattern;
	TxBatch *batch = rows->batch;
	bool decisive = tx_like_is_containment(pattern);
	int count = rows->end - rows->first;
	uint16 hits[TX_GROUP_ROWS];
	uint8 found[TX_GROUP_ROWS];
	TxChunkStats stats;
	int nhits;

	if (batch->file == NULL || pattern->longest.length == 0 ||
		tx_mask_count(mask + rows->first, count) * SPARSE_RATIO <= batch->nrows)
		return false;
	if (predicate->negate)
	{
		tx_file_chunk_stats(batch->file, batch->group, predicate->attno, &stats);
		if (!decisive || stats.nnulls > 0)
			return false;
	}
	nhits = tx_file_search_column(batch->file, batch->group, predicate->attno,
								  pattern->longest.bytes, pattern->longest.length, hits);
	if (nhits < 0)
		return false;

	memset(found, 0, batch->nrows);
	for (int i = 0; i < nhits; i++)
		found[hits[i]] = 1;
	tx_keep_flagged(mask + rows->first, found + rows->first, count, predicate->negate);
	return decisive || tx_mask_count(mask + rows->first, count) == 0;
}

void
tx_predicate_apply(TxPredicate *predicate, const TxFilterRows *rows, uint8 *mask)
{
	Oid type = predicate->comparison.column_type;
	int first = rows->first;
	int count = rows->end - first;
	const TxVector *vector;
	bool whole;

	if (predicate->kind == TX_PREDICATE_LIKE && search_chunk(predicate, rows, mask))
		return;

	vector = read_column(rows, mask, predicate->attno, &whole);
	if (predicate->kind == TX_PREDICATE_NULL && !predicate->negate)
	{
		if (vector->isnull != NULL)
			tx_keep_flagged(mask + first, vector->isnull + first, count, false);
		else
			memset(mask + first, 0, count);
	}
	else if (predicate->kind == TX_PREDICATE_COLUMNS)
	{
		const TxVector *other = read_column(rows, mask, predicate->other_attno, &whole);

		tx_keep_int_pairs(mask + first, vector->values + first, predicate->comparison.strategy,
						  other->values + first, count, predicate->negate);
		drop_nulls(rows, vector, mask);
		drop_nulls(rows, other, mask);
	}
	else
	{
		drop_nulls(rows, vector, mask);
		if (predicate->kind == TX_PREDICATE_NULL)
			return;
		if (predicate->integers || vector->form == TX_VECTOR_DECIMAL)
			keep_integers(predicate, predicate->integers ? 0 : vector->scale,
						  vector->values + first, count, mask + first);
		else if (predicate->kind == TX_PREDICATE_COMPARE &&
				 (type == FLOAT4OID || type == FLOAT8OID))
			keep_floats(predicate, vector->values + first, count, mask + first);
		else
			keep_by_values(predicate, rows, vector, whole, mask);
	}
}
