/*
 * key_ranges.c
 *	  Walks the key ranges that key conditions leave, and finds their buckets.
 *
 * The walk fixes the prefix's columns one after another, as an odometer does.  Where combinations
 * are many, it fixes a further column only if seeking each of its values costs less than reading
 * the rows under the columns fixed so far.  Those rows are different for each range of one depth,
 * so no depth costs more than a scan of the table.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "exec/scan/key_choices.h"
#include "exec/scan/key_ranges.h"

/* Past so many combinations for each bucket, hardly any bucket would be spared. */
#define COMBINATIONS_PER_BUCKET 16

/* Costs, in rows read and tested: of looking up a key, and of starting on a range of one bucket. */
#define LOOKUP_ROWS 16
#define SEEK_ROWS 64

/* Seeks that cost no more than a few row groups are not worth weighing. */
#define CHEAP_ROWS (4 * TX_GROUP_ROWS)

struct TxKeyRanges
{
	const TxScanSpec *spec;
	const TxKeyDesc *desc;
	TxKeyChoices choices;
	int bucket_depth; /* so many columns hold the whole bucket key */
	MemoryContext context;

	/* The walk. */
	bool started;
	bool finished;
	bool weighs;					   /* it may stop short of the whole prefix */
	int depth;						   /* how many columns the current range fixes */
	int positions[TX_MAX_KEY_COLUMNS]; /* zero from `depth` on */

	bool buckets_known;
	int nneeded;
	bool *needed; /* NULL if all buckets are, or none */
	int last_needed;

	/* For testing rows; made on demand. */
	MemoryContext scratch;
	uint16 *rows;
};

TxKeyRanges *
tx_key_ranges_create(const TxScanSpec *spec, const TxKeyDesc *desc, PlanState *parent)
{
	TxKeyRanges *ranges = palloc0(sizeof(TxKeyRanges));

	ranges->spec = spec;
	ranges->desc = desc;
	tx_key_choices_init(&ranges->choices, spec, desc, parent);
	ranges->bucket_depth = 1;
	for (int i = 0; i < desc->ncolumns; i++)
		if (desc->columns[i].in_bucket_key)
			ranges->bucket_depth = i + 1;
	return ranges;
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
	for (int i = 0; i < ranges->choices.columns[column].count; i++)
	{
		key[column] =
			ranges->choices.columns[column].values[i * ranges->choices.columns[column].stride];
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
	ranges->nneeded = ranges->choices.empty ? 0 : desc->nbuckets;
	ranges->last_needed = 0;
	if (ranges->choices.empty)
		return;

	for (int i = 0; i < desc->ncolumns; i++)
	{
		if (!desc->columns[i].in_bucket_key)
			continue;
		if (!ranges->choices.columns[i].restricted)
			return;
		combinations *= ranges->choices.columns[i].count;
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

/* What it costs to read a range that fixes so many columns, however few rows it has. */
static double
seek_cost(TxKeyRanges *ranges, int depth)
{
	if (depth == ranges->desc->ncolumns)
		return LOOKUP_ROWS;
	return SEEK_ROWS * (depth >= ranges->bucket_depth ? 1 : tx_key_ranges_count_buckets(ranges));
}

/* The cost of seeking every combination of the prefix's columns from `first` on. */
static double
cost_of_all(TxKeyRanges *ranges, int first)
{
	const TxColumnChoices *columns = ranges->choices.columns;
	double cost = seek_cost(ranges, ranges->spec->nprefix);

	for (int i = first; i < ranges->spec->nprefix; i += columns[i].stride)
		cost *= columns[i].count;
	return cost;
}

void
tx_key_ranges_evaluate(TxKeyRanges *ranges)
{
	const TxColumnChoices *columns = ranges->choices.columns;
	double nvalues = 0;
	int nlists = 0;

	ranges->context = CurrentMemoryContext;
	ranges->buckets_known = false;
	tx_key_choices_evaluate(&ranges->choices);
	for (int i = 0; i < ranges->spec->nprefix; i += columns[i].stride)
	{
		nvalues += columns[i].count;
		nlists += columns[i].count > 1;
	}

	/* A seek for each value given is in proportion to the job, and locks no more than those keys.
	 */
	ranges->weighs = nlists > 0 && cost_of_all(ranges, 0) > Max(nvalues * SEEK_ROWS, CHEAP_ROWS);
}

void
tx_key_ranges_rewind(TxKeyRanges *ranges)
{
	ranges->started = false;
	ranges->finished = ranges->choices.empty;
	ranges->depth = 0;
	memset(ranges->positions, 0, sizeof(int) * ranges->spec->nprefix);
}

/* Puts the current values of a column, and of those paired to it, in both bounds. */
static void
fix_column(TxKeyRanges *ranges, int column)
{
	TxKeyChoices *choices = &ranges->choices;
	const TxColumnChoices *own = &choices->columns[column];
	int position = ranges->positions[column];
	int index = ranges->spec->backward ? own->count - 1 - position : position;

	Assert(!own->paired && position < own->count);
	for (int i = 0; i < own->stride; i++)
		choices->lower.key[column + i] = choices->upper.key[column + i] =
			own->values[index * own->stride + i];
	ranges->depth = column + own->stride;
}

/* Moves the last fixed column that has values left on to its next; false if there is none. */
static bool
advance(TxKeyRanges *ranges)
{
	const TxColumnChoices *columns = ranges->choices.columns;

	for (int column = ranges->depth - 1; column >= 0; column--)
	{
		if (!columns[column].paired && ++ranges->positions[column] < columns[column].count)
		{
			fix_column(ranges, column);
			return true;
		}
		ranges->positions[column] = 0;
	}
	return false;
}

/* Short of the whole prefix, a range runs from the next column's least value to its greatest. */
static void
describe_range(TxKeyRanges *ranges, TxPart *range)
{
	const TxKeyEnd *lower = &ranges->choices.lower;
	const TxKeyEnd *upper = &ranges->choices.upper;
	int depth = ranges->depth;

	range->bucket = TX_ALL_BUCKETS;
	range->lower = (TxKeyBound){lower->ncolumns, lower->inclusive, lower->key};
	range->upper = (TxKeyBound){upper->ncolumns, upper->inclusive, upper->key};
	if (depth < ranges->spec->nprefix)
	{
		const TxColumnChoices *next = &ranges->choices.columns[depth];

		lower->key[depth] = next->values[0];
		upper->key[depth] = next->values[(next->count - 1) * next->stride];
		range->lower = (TxKeyBound){depth + 1, true, lower->key};
		range->upper = (TxKeyBound){depth + 1, true, upper->key};
	}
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

/* Gives the range its bucket, if it has only one.  False if nothing of it is in the part. */
static bool
place_range(TxKeyRanges *ranges, const TxPart *part, TxPart *range)
{
	if (ranges->depth >= ranges->bucket_depth)
		range->bucket = tx_key_bucket(ranges->desc, range->lower.key);
	else if (tx_key_ranges_count_buckets(ranges) == 1)
		range->bucket = ranges->last_needed;
	return cut_to_part(ranges, part, range);
}

/* Whether to fix the next column too, rather than to read the range and test its rows. */
static bool
should_go_deeper(TxKeyRanges *ranges, TxView *view, const TxPart *range)
{
	const TxColumnChoices *next = &ranges->choices.columns[ranges->depth];
	TxReadSpec spec = {.bucket = range->bucket, .lower = range->lower, .upper = range->upper};

	return next->count == 1 || cost_of_all(ranges, ranges->depth) <= CHEAP_ROWS / 8.0 ||
		   next->count * seek_cost(ranges, ranges->depth + next->stride) <
			   (double) tx_reader_least_records(view, &spec);
}

/* Fixes as many more columns as pays.  False if the range at which it stops is not in the part. */
static bool
descend(TxKeyRanges *ranges, TxView *view, const TxPart *part, TxPart *range)
{
	while (ranges->depth < ranges->spec->nprefix)
	{
		if (ranges->weighs)
		{
			describe_range(ranges, range);
			if (!place_range(ranges, part, range))
				return false;
			if (!should_go_deeper(ranges, view, range))
				return true;
		}
		fix_column(ranges, ranges->depth);
	}
	describe_range(ranges, range);

	/* A lookup hashes the key anyway. */
	if (ranges->spec->lookup && part->bucket == TX_ALL_BUCKETS && part->lower.ncolumns == 0 &&
		part->upper.ncolumns == 0)
		return true;
	return place_range(ranges, part, range);
}

bool
tx_key_ranges_next(TxKeyRanges *ranges, TxView *view, const TxPart *part, TxPart *range)
{
	do
	{
		CHECK_FOR_INTERRUPTS();
		if (ranges->started && !ranges->finished)
			ranges->finished = !advance(ranges);
		ranges->started = true;
	} while (!ranges->finished && !descend(ranges, view, part, range));
	return !ranges->finished;
}

bool
tx_key_ranges_is_loose(const TxKeyRanges *ranges)
{
	return ranges->depth < ranges->spec->nprefix;
}

bool
tx_key_ranges_allow(const TxKeyRanges *ranges, const Datum *key)
{
	return !tx_key_ranges_is_loose(ranges) ||
		   tx_key_choices_allow(&ranges->choices, key, ranges->depth);
}

void
tx_key_ranges_filter(TxKeyRanges *ranges, TxSlice *slice)
{
	const TxKeyDesc *desc = ranges->desc;
	const TxVector *vectors[TX_MAX_KEY_COLUMNS];
	Datum key[TX_MAX_KEY_COLUMNS];
	MemoryContext caller;
	int kept = 0;

	Assert(tx_key_ranges_is_loose(ranges));
	if (ranges->scratch == NULL)
	{
		MemoryContext home = GetMemoryChunkContext(ranges);

		ranges->rows = MemoryContextAlloc(home, TX_GROUP_ROWS * sizeof(uint16));
		ranges->scratch = AllocSetContextCreate(home, "txtable key test", ALLOCSET_DEFAULT_SIZES);
	}
	caller = MemoryContextSwitchTo(ranges->scratch);
	for (int column = ranges->depth; column < desc->ncolumns; column++)
		vectors[column] = tx_batch_column(slice->batch, desc->columns[column].attno);
	for (int i = 0; i < slice->count; i++)
	{
		int row = tx_slice_row(slice, i);

		for (int column = ranges->depth; column < desc->ncolumns; column++)
			key[column] = tx_vector_datum(vectors[column], row);
		ranges->rows[kept] = row;
		kept += tx_key_choices_allow(&ranges->choices, key, ranges->depth);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(ranges->scratch);

	if (kept < slice->count)
	{
		slice->rows = ranges->rows;
		slice->count = kept;
	}
}
