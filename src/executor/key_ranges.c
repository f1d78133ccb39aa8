/*
 * key_ranges.c
 *	  Evaluates key conditions into key ranges and buckets.
 */
#include "postgres.h"

#include "lib/qunique.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "executor/int_range.h"
#include "executor/key_ranges.h"
#include "executor/operand.h"

/* Past so many combinations for each bucket, hardly any bucket would be spared. */
#define COMBINATIONS_PER_BUCKET 16

/* The values that a key column may equal.  With those paired to them, they rise and are distinct.
 */
typedef struct Choices
{
	bool restricted;
	bool paired; /* its position is that of the column before */
	int count;
	int position;
	Datum *values;
	int stride;
} Choices;

/* One end of the ranges.  Its key starts with the prefix of the current range. */
typedef struct End
{
	Datum *key;
	int ncolumns;
	bool inclusive;
	bool complete; /* further columns of a row comparison would exclude too much */
} End;

struct TxKeyRanges
{
	const TxScanSpec *spec;
	const TxKeyDesc *desc;
	TxOperand *operands; /* one for each condition */
	Choices *choices;	 /* one for each key column */
	End lower;
	End upper;
	bool prefix_has_bucket_key;

	bool empty;
	bool started;
	bool finished;
	MemoryContext context;

	bool buckets_known;
	int nneeded;
	bool *needed; /* NULL if all buckets are, or none */
	int last_needed;
};

TxKeyRanges *
tx_key_ranges_create(const TxScanSpec *spec, const TxKeyDesc *desc, PlanState *parent)
{
	TxKeyRanges *ranges = palloc0(sizeof(TxKeyRanges));
	ListCell *cell;

	ranges->spec = spec;
	ranges->desc = desc;
	ranges->operands = palloc(sizeof(TxOperand) * list_length(spec->key_conditions));
	ranges->choices = palloc0(sizeof(Choices) * desc->ncolumns);
	ranges->lower.key = palloc0(sizeof(Datum) * desc->ncolumns * 2);
	ranges->upper.key = ranges->lower.key + desc->ncolumns;

	foreach(cell, spec->key_conditions)
	{
		TxKeyCondition *condition = lfirst(cell);
		const TxKeyColumn *column = &desc->columns[condition->column];

		/* Operands of another type than the column's are by-value, as it is. */
		tx_operand_init(&ranges->operands[foreach_current_index(cell)], condition->operand,
						condition->is_array ? -1 : column->typlen,
						!condition->is_array && column->typbyval, parent);
	}

	ranges->prefix_has_bucket_key = spec->nprefix > 0;
	for (int i = spec->nprefix; i < desc->ncolumns; i++)
		if (desc->columns[i].in_bucket_key)
			ranges->prefix_has_bucket_key = false;
	return ranges;
}

static int
compare_tuples(const void *a, const void *b, void *desc)
{
	CHECK_FOR_INTERRUPTS();
	return tx_key_compare(desc, a, b, ((TxKeyDesc *) desc)->ncolumns);
}

/* Sorts `count` tuples of `width` values, and makes them the choices of the columns from `first`.
 */
static void
set_choices(TxKeyRanges *ranges, int first, int width, Datum *tuples, int count)
{
	if (count > 1)
	{
		TxKeyDesc columns = *ranges->desc;

		columns.columns += first;
		columns.ncolumns = width;
		qsort_arg(tuples, count, sizeof(Datum) * width, compare_tuples, &columns);
		count = qunique_arg(tuples, count, sizeof(Datum) * width, compare_tuples, &columns);
	}
	for (int i = 0; i < width; i++)
		ranges->choices[first + i] = (Choices){.restricted = true,
											   .paired = i > 0,
											   .count = count,
											   .values = tuples + i,
											   .stride = width};
	ranges->empty |= count == 0;
}

static TxIntRange
equal_integers(const TxKeyRanges *ranges, const TxKeyCondition *condition, Datum operand)
{
	return tx_int_range(ranges->desc->columns[condition->column].type, BTEqualStrategyNumber,
						condition->type, operand, condition->compare);
}

/* Even for the same type: the hash functions, for one, return an int4 without extending its sign.
 */
static bool
needs_conversion(const TxKeyRanges *ranges, const TxKeyCondition *condition)
{
	return tx_int_range_supports(ranges->desc->columns[condition->column].type, condition->type);
}

/* Replaces the values with those of the column's own type that equal them. */
static int
convert_values(TxKeyRanges *ranges, const TxKeyCondition *condition, Datum **values, int count)
{
	Datum *converted = palloc(sizeof(Datum) * count * 2);
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		TxIntRange equal = equal_integers(ranges, condition, (*values)[i]);

		/* Two dates begin at once where a time zone skipped one; infinity is an end, too. */
		if (equal.low <= equal.high)
			converted[kept++] = Int64GetDatum(equal.low);
		if (equal.low < equal.high)
			converted[kept++] = Int64GetDatum(equal.high);
	}
	*values = converted;
	return kept;
}

static void
evaluate_equality(TxKeyRanges *ranges, const TxKeyCondition *condition, const TxOperand *operand)
{
	Datum *values = palloc(sizeof(Datum));
	int count = tx_operand_evaluate(operand, values) ? 1 : 0;
	bool has_null;

	if (count > 0 && condition->is_array)
		count = tx_array_elements(values[0], &values, &has_null);
	if (needs_conversion(ranges, condition))
		count = convert_values(ranges, condition, &values, count);
	set_choices(ranges, condition->column, 1, values, count);
}

/* Evaluates `width` conditions from the prefix's column `first` on, whose arrays are paired. */
static void
evaluate_paired(TxKeyRanges *ranges, int first, int width)
{
	Datum *elements[TX_MAX_KEY_COLUMNS];
	bool *isnull[TX_MAX_KEY_COLUMNS];
	Datum *tuples;
	int count = 0;
	int kept = 0;

	for (int i = 0; i < width; i++)
	{
		Datum array;

		tx_operand_evaluate(&ranges->operands[first + i], &array);
		count = tx_array_contents(array, &elements[i], &isnull[i]);
	}
	tuples = palloc(sizeof(Datum) * width * count);
	for (int tuple = 0; tuple < count; tuple++)
	{
		bool possible = true;

		for (int i = 0; possible && i < width; i++)
		{
			TxKeyCondition *condition = list_nth(ranges->spec->key_conditions, first + i);
			Datum *value = &tuples[kept * width + i];

			*value = elements[i][tuple];
			possible = !isnull[i][tuple];
			if (possible && needs_conversion(ranges, condition))
			{
				TxIntRange equal = equal_integers(ranges, condition, *value);

				*value = Int64GetDatum(equal.low);
				possible = equal.low == equal.high;
			}
		}
		kept += possible;
	}
	set_choices(ranges, first, width, tuples, kept);
}

/* Extends one end by a column. */
static void
evaluate_bound(TxKeyRanges *ranges, const TxKeyCondition *condition, const TxOperand *operand)
{
	Oid type = ranges->desc->columns[condition->column].type;
	bool is_lower = condition->strategy > BTEqualStrategyNumber;
	End *end = is_lower ? &ranges->lower : &ranges->upper;
	bool inclusive = condition->strategy != BTLessStrategyNumber &&
					 condition->strategy != BTGreaterStrategyNumber;
	bool satisfiable;
	bool exact = true;
	Datum value;

	if (end->complete)
		return;
	satisfiable = tx_operand_evaluate(operand, &value);
	if (satisfiable && tx_int_range_supports(type, condition->type))
	{
		TxIntRange range =
			tx_int_range(type, condition->strategy, condition->type, value, condition->compare);
		TxIntRange equal =
			tx_int_range(type, BTEqualStrategyNumber, condition->type, value, condition->compare);

		satisfiable = range.low <= range.high;
		exact = equal.low == equal.high;
		value = Int64GetDatum(is_lower ? range.low : range.high);
		inclusive = true;
	}

	end->complete = !satisfiable || !exact;
	if (satisfiable)
	{
		end->key[end->ncolumns++] = value;
		end->inclusive = inclusive;
	}
	else if (condition->column == ranges->spec->nprefix)
		ranges->empty = true;
}

void
tx_key_ranges_evaluate(TxKeyRanges *ranges)
{
	List *conditions = ranges->spec->key_conditions;

	ranges->context = CurrentMemoryContext;
	ranges->empty = false;
	ranges->buckets_known = false;
	ranges->lower = (End){ranges->lower.key, ranges->spec->nprefix, true, false};
	ranges->upper = (End){ranges->upper.key, ranges->spec->nprefix, true, false};

	for (int i = 0, width; i < list_length(conditions); i += width)
	{
		TxKeyCondition *condition = list_nth(conditions, i);

		width = 1;
		while (i + width < ranges->spec->nprefix &&
			   ((TxKeyCondition *) list_nth(conditions, i + width))->paired)
			width++;
		if (width > 1)
			evaluate_paired(ranges, i, width);
		else if (condition->strategy == BTEqualStrategyNumber)
			evaluate_equality(ranges, condition, &ranges->operands[i]);
		else
			evaluate_bound(ranges, condition, &ranges->operands[i]);
	}
}

/* Hashes each combination of the values of the bucket key's columns from `column` on. */
static void
mark_buckets(TxKeyRanges *ranges, Datum *key, int column)
{
	const TxKeyDesc *desc = ranges->desc;

	while (column < desc->ncolumns && !desc->columns[column].in_bucket_key)
		column++;
	if (column == desc->ncolumns)
	{
		ranges->last_needed = tx_key_bucket(desc, key);
		ranges->nneeded += !ranges->needed[ranges->last_needed];
		ranges->needed[ranges->last_needed] = true;
		return;
	}
	for (int i = 0; i < ranges->choices[column].count; i++)
	{
		key[column] = ranges->choices[column].values[i * ranges->choices[column].stride];
		mark_buckets(ranges, key, column + 1);
	}
}

static void
find_buckets(TxKeyRanges *ranges)
{
	const TxKeyDesc *desc = ranges->desc;
	Datum key[TX_MAX_KEY_COLUMNS] = {0};
	double combinations = 1;

	if (ranges->buckets_known)
		return;
	ranges->buckets_known = true;
	ranges->needed = NULL;
	ranges->nneeded = ranges->empty ? 0 : desc->nbuckets;
	ranges->last_needed = 0;
	if (ranges->empty)
		return;

	for (int i = 0; i < desc->ncolumns; i++)
	{
		if (!desc->columns[i].in_bucket_key)
			continue;
		if (!ranges->choices[i].restricted)
			return;
		combinations *= ranges->choices[i].count;
	}
	if (combinations > (double) desc->nbuckets * COMBINATIONS_PER_BUCKET)
		return;

	ranges->needed = MemoryContextAllocZero(ranges->context, desc->nbuckets);
	ranges->nneeded = 0;
	mark_buckets(ranges, key, 0);
}

int
tx_key_ranges_count_buckets(TxKeyRanges *ranges)
{
	find_buckets(ranges);
	return ranges->nneeded;
}

bool
tx_key_ranges_need_bucket(TxKeyRanges *ranges, int bucket)
{
	find_buckets(ranges);
	return ranges->needed != NULL ? ranges->needed[bucket] : ranges->nneeded > 0;
}

void
tx_key_ranges_rewind(TxKeyRanges *ranges)
{
	ranges->started = false;
	ranges->finished = ranges->empty;
	for (int i = 0; i < ranges->spec->nprefix; i++)
		ranges->choices[i].position = 0;
}

/* Moves on to the next combination of the prefix's values, as an odometer does. */
static bool
next_prefix(TxKeyRanges *ranges)
{
	int nprefix = ranges->spec->nprefix;

	if (ranges->started && !ranges->finished)
	{
		int column = nprefix - 1;

		while (column >= 0 && (ranges->choices[column].paired ||
							   ++ranges->choices[column].position == ranges->choices[column].count))
			ranges->choices[column--].position = 0;
		ranges->finished = column < 0;
	}
	ranges->started = true;
	if (ranges->finished)
		return false;

	for (int i = 0, index = 0; i < nprefix; i++)
	{
		const Choices *choices = &ranges->choices[i];

		if (!choices->paired)
			index =
				ranges->spec->backward ? choices->count - 1 - choices->position : choices->position;
		ranges->lower.key[i] = ranges->upper.key[i] = choices->values[index * choices->stride];
	}
	return true;
}

/* A bound cuts the key order just before (-1) or just after (1) the keys that start with it. */
static int
side_of(const TxKeyBound *bound, bool is_lower)
{
	return (bound->ncolumns == 0 || bound->inclusive) == is_lower ? -1 : 1;
}

static int
compare_bounds(const TxKeyDesc *desc, const TxKeyBound *a, bool a_is_lower, const TxKeyBound *b,
			   bool b_is_lower)
{
	int shared = Min(a->ncolumns, b->ncolumns);
	int order = shared > 0 ? tx_key_compare(desc, a->key, b->key, shared) : 0;

	if (order != 0)
		return order;
	return (a->ncolumns == shared ? side_of(a, a_is_lower) : 0) -
		   (b->ncolumns == shared ? side_of(b, b_is_lower) : 0);
}

/* False if nothing is left of the range. */
static bool
cut_to_part(TxKeyRanges *ranges, const TxPart *part, TxPart *range)
{
	const TxKeyDesc *desc = ranges->desc;

	if (part->bucket != TX_ALL_BUCKETS)
	{
		if (range->bucket != TX_ALL_BUCKETS && range->bucket != part->bucket)
			return false;
		range->bucket = part->bucket;
	}
	if (compare_bounds(desc, &part->lower, true, &range->lower, true) > 0)
	{
		range->lower = part->lower;
		range->lower.seam = true;
	}
	if (compare_bounds(desc, &part->upper, false, &range->upper, false) < 0)
	{
		range->upper = part->upper;
		range->upper.seam = true;
	}
	return compare_bounds(desc, &range->lower, true, &range->upper, false) < 0;
}

bool
tx_key_ranges_next(TxKeyRanges *ranges, const TxPart *part, TxPart *range)
{
	bool whole_table =
		part->bucket == TX_ALL_BUCKETS && part->lower.ncolumns == 0 && part->upper.ncolumns == 0;

	while (next_prefix(ranges))
	{
		const End *lower = &ranges->lower;
		const End *upper = &ranges->upper;

		CHECK_FOR_INTERRUPTS();
		range->lower = (TxKeyBound){lower->ncolumns, lower->inclusive, lower->key};
		range->upper = (TxKeyBound){upper->ncolumns, upper->inclusive, upper->key};
		range->bucket = TX_ALL_BUCKETS;

		/* A lookup hashes the key anyway. */
		if (ranges->spec->lookup && whole_table)
			return true;

		if (ranges->prefix_has_bucket_key)
			range->bucket = tx_key_bucket(ranges->desc, lower->key);
		else if (tx_key_ranges_count_buckets(ranges) == 1)
			range->bucket = ranges->last_needed;
		if (cut_to_part(ranges, part, range))
			return true;
	}
	return false;
}
