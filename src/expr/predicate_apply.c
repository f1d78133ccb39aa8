/*
 * predicate_apply.c
 *	  Applies a predicate to a column's vector, with the kernel that suits its form.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/float.h"

#include "compat.h"
#include "expr/predicate.h"
#include "vector/decimal.h"
#include "vector/mask.h"

/* If at most one row in so many is still kept, decoding only those is quicker. */
#define SPARSE_RATIO 8

/* So many are tried in turn, since their lengths rule most of them out. */
#define FEW_STRINGS 8

/* The column, valid at least for the rows that the mask keeps. */
static const TxVector *
read_column(const TxFilterRows *rows, const uint8 *mask, int column, bool *whole)
{
	TxBatch *batch = rows->frame->batch;
	uint16 kept[TX_GROUP_ROWS];

	*whole =
		batch != NULL &&
		tx_mask_count(mask + rows->first, rows->end - rows->first) * SPARSE_RATIO > batch->nrows;
	if (batch == NULL)
		return tx_frame_column(rows->frame, column);
	if (*whole)
		return tx_batch_column(batch, rows->frame->attnos[column]);
	return tx_batch_column_rows(batch, rows->frame->attnos[column], kept,
								tx_mask_to_rows(mask, rows->first, rows->end, kept));
}

static void
drop_nulls(const TxVector *vector, int first, int count, uint8 *mask)
{
	if (vector->isnull != NULL)
		tx_keep_flagged(mask + first, vector->isnull + first, count, true);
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

static inline TxText
string_of(const TxPredicate *predicate, Datum value)
{
	TxText string = tx_text_of(value);

	return predicate->comparison.compare == F_BPCHARCMP ? tx_text_unpadded(string) : string;
}

static inline bool
string_matches(const TxPredicate *predicate, TxText string)
{
	StrategyNumber strategy = predicate->comparison.strategy;
	const Datum *values = predicate->values;
	int count = predicate->nvalues;

	if (strategy != BTEqualStrategyNumber)
		return tx_order_satisfies(
			tx_text_collate(predicate->collator, string, string_of(predicate, values[0])),
			strategy);
	while (count > FEW_STRINGS)
	{
		int half = count / 2;

		values += tx_text_order(string, string_of(predicate, values[half])) >= 0 ? half : 0;
		count -= half;
	}
	for (int i = 0; i < count; i++)
		if (tx_text_equal(string, string_of(predicate, values[i])))
			return true;
	return false;
}

/* The test of one value that is not NULL, before negation. */
static inline bool
value_matches(TxPredicate *predicate, Datum value)
{
	int index = 0;

	if (predicate->strings)
		return string_matches(predicate, string_of(predicate, value));
	if (predicate->kind == TX_PREDICATE_LIKE)
	{
		if (predicate->pattern.understood)
			return tx_like_matches(&predicate->pattern, tx_text_of(value));
		return DatumGetBool(FunctionCall2Coll(&predicate->function, predicate->collation, value,
											  predicate->values[0]));
	}
	if (predicate->nvalues > 1 &&
		(index = tx_predicate_search(predicate, value)) == predicate->nvalues)
		return false;
	return tx_order_satisfies(tx_predicate_compare(predicate, value, predicate->values[index]),
							  predicate->comparison.strategy);
}

/* Answers are kept for as long as row groups share the dictionary. */
static uint8 *
answers_for(TxPredicate *predicate, const TxVector *vector)
{
	if (tx_vector_has_dictionary(vector, predicate->dictionary))
		return predicate->answers;
	if (predicate->answers_allocated < vector->nvalues)
	{
		predicate->answers_allocated = pg_nextpower2_32(vector->nvalues);
		predicate->answers = MemoryContextAlloc(predicate->context, predicate->answers_allocated);
	}
	predicate->dictionary = vector->dictionary;
	predicate->nuntested = vector->nvalues;
	return memset(predicate->answers, TX_UNTESTED, vector->nvalues);
}

static inline uint8
answer_for(TxPredicate *predicate, const TxVector *vector, int code)
{
	uint8 *answer = &predicate->answers[code];

	if (unlikely(*answer == TX_UNTESTED))
	{
		*answer = value_matches(predicate, vector->values[code]) != predicate->negate;
		predicate->nuntested--;
	}
	return *answer;
}

static void
keep_by_entries(TxPredicate *predicate, const TxVector *vector, int first, int count, bool whole,
				uint8 *mask)
{
	const uint8 *answers = answers_for(predicate, vector);

	/* Only a pattern that was not understood can raise an error, which dead rows must not. */
	if (whole && !tx_predicate_may_fail(predicate) &&
		predicate->nuntested <= tx_mask_count(mask + first, count))
	{
		for (int code = 0; predicate->nuntested > 0; code++)
			(void) answer_for(predicate, vector, code);
		tx_keep_codes(mask + first, vector->codes + first, count, answers, vector->nvalues);
		return;
	}
	for (int row = first; row < first + count; row++)
		if (mask[row])
			mask[row] = answer_for(predicate, vector, vector->codes[row]);
}

static void
keep_by_values(TxPredicate *predicate, const TxVector *vector, int first, int count, uint8 *mask)
{
	for (int row = first; row < first + count; row++)
		if (mask[row])
			mask[row] = value_matches(predicate, tx_vector_datum(vector, row)) != predicate->negate;
}

/* Comparing with '' needs only the headers, and no branch on the outcome. */
static bool
is_test_for_empty(const TxPredicate *predicate)
{
	return predicate->strings && predicate->nvalues == 1 &&
		   predicate->comparison.strategy == BTEqualStrategyNumber &&
		   predicate->comparison.compare != F_BPCHARCMP &&
		   tx_text_of(predicate->values[0]).length == 0;
}

static void
keep_empty(const Datum *values, int count, bool negate, uint8 *restrict mask)
{
	for (int i = 0; i < count; i++)
		if (mask[i])
			mask[i] = (tx_text_of(values[i]).length == 0) != negate;
}

static void
keep_decimals128(TxPredicate *predicate, const TxVector *vector, int first, int count, uint8 *mask)
{
	int128 operand;
	int scale;

	if (!tx_numeric_to_decimal128(predicate->values[0], &operand, &scale) ||
		scale > vector->scale ||
		tx_mul_s128_overflow(operand, tx_powers_of_ten[vector->scale - scale], &operand))
	{
		keep_by_values(predicate, vector, first, count, mask);
		return;
	}
	for (int row = first; row < first + count; row++)
	{
		int order = (vector->values128[row] > operand) - (vector->values128[row] < operand);

		mask[row] &= tx_order_satisfies(order, predicate->comparison.strategy) != predicate->negate;
	}
}

/*
 * Searches the encoded chunk for the pattern's longest literal.  Returns true if that settles
 * every row; otherwise it may have cleared some.
 */
static bool
search_chunk(TxPredicate *predicate, const TxFilterRows *rows, uint8 *mask)
{
	const TxLikePattern *pattern = &predicate->pattern;
	TxBatch *batch = rows->frame->batch;
	bool decisive = tx_like_is_containment(pattern);
	int count = rows->end - rows->first;
	uint16 hits[TX_GROUP_ROWS];
	uint8 found[TX_GROUP_ROWS];
	TxChunkStats stats;
	int nhits;

	if (batch == NULL || batch->file == NULL || pattern->longest.length == 0 ||
		tx_mask_count(mask + rows->first, count) * SPARSE_RATIO <= batch->nrows)
		return false;
	if (predicate->negate)
	{
		tx_file_chunk_stats(batch->file, batch->group, rows->frame->attnos[predicate->attno - 1],
							&stats);
		if (!decisive || stats.nnulls > 0)
			return false;
	}
	nhits = tx_batch_search_column(batch, rows->frame->attnos[predicate->attno - 1],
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
tx_predicate_test(TxPredicate *predicate, const TxVector *vector, const TxVector *other, int first,
				  int count, bool whole, uint8 *mask)
{
	Oid type = predicate->comparison.column_type;

	if (predicate->kind == TX_PREDICATE_NULL && !predicate->negate)
	{
		if (vector->isnull != NULL)
			tx_keep_flagged(mask + first, vector->isnull + first, count, false);
		else
			memset(mask + first, 0, count);
		return;
	}
	drop_nulls(vector, first, count, mask);
	if (predicate->kind == TX_PREDICATE_NULL)
		return;
	if (predicate->kind == TX_PREDICATE_COLUMNS)
	{
		drop_nulls(other, first, count, mask);
		tx_keep_int_pairs(mask + first, vector->values + first, predicate->comparison.strategy,
						  other->values + first, count, predicate->negate);
	}
	else if (predicate->integers || vector->form == TX_VECTOR_DECIMAL)
		keep_integers(predicate, predicate->integers ? 0 : vector->scale, vector->values + first,
					  count, mask + first);
	else if (vector->form == TX_VECTOR_DECIMAL128 && predicate->kind == TX_PREDICATE_COMPARE)
		keep_decimals128(predicate, vector, first, count, mask);
	else if (predicate->kind == TX_PREDICATE_COMPARE && (type == FLOAT4OID || type == FLOAT8OID))
		keep_floats(predicate, vector->values + first, count, mask + first);
	else if (vector->form == TX_VECTOR_DICTIONARY)
		keep_by_entries(predicate, vector, first, count, whole, mask);
	else if (is_test_for_empty(predicate))
		keep_empty(vector->values + first, count, predicate->negate, mask + first);
	else
		keep_by_values(predicate, vector, first, count, mask);
}

void
tx_predicate_apply(TxPredicate *predicate, const TxFilterRows *rows, uint8 *mask)
{
	const TxVector *other = NULL;
	const TxVector *vector;
	bool whole;

	Assert(predicate->attno > 0);
	if (predicate->kind == TX_PREDICATE_LIKE && search_chunk(predicate, rows, mask))
		return;
	if (predicate->other != NULL)
		other = read_column(rows, mask, predicate->other->varattno - 1, &whole);
	vector = read_column(rows, mask, predicate->attno - 1, &whole);
	tx_predicate_test(predicate, vector, other, rows->first, rows->end - rows->first, whole, mask);
}
