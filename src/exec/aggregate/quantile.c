/*
 * quantile.c
 *	  The accumulator for percentile_cont() and percentile_disc() of words, floats and decimals.
 *
 * It collects the values as words, and picks each group's answer without sorting them.  Whatever it
 * cannot do, for lack of work_mem above all, it leaves to the aggregate's own functions.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

#include "exec/aggregate/accum.h"
#include "exec/aggregate/call.h"
#include "exec/aggregate/float_word.h"
#include "exec/aggregate/map.h"
#include "vector/dense.h"

#define MAX_DIGIT_BITS 11

/* A word, its group, and its place once they are put in order of groups. */
#define VALUE_BYTES (2 * sizeof(int64) + sizeof(uint32))

typedef struct Collection
{
	MemoryContext context;
	int64 count;
	int64 capacity;
	int64 *words;
	uint32 *groups; /* NULL if there is only one */
	uint32 ngroups; /* of those that may have values */
	int64 *ends;	/* of each group's words, once they are in order */
	int scale;

	bool given_up;
	TxCallState lone_state;
} Collection;

typedef struct Quantile
{
	Collection collection;
	ExprState *fraction;
	ExprContext *econtext;
	TxAccumulator fallback;
} Quantile;

static void
quantile_start(TxAccumulator *acc, PlanState *parent)
{
	Quantile *quantile = acc->private = palloc0(sizeof(Quantile));

	quantile->collection.context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable quantile", ALLOCSET_SMALL_SIZES);
	quantile->fraction = ExecInitExpr(linitial(acc->aggref->aggdirectargs), parent);
	quantile->econtext = CreateExprContext(parent->state);
	quantile->fallback = *acc;
	quantile->fallback.kind = acc->many_groups ? &tx_sorted_kind : &tx_call_kind;
	quantile->fallback.kind->start(&quantile->fallback, parent);
}

static TxAccumulator *
fallback_of(TxAccumulator *acc)
{
	Quantile *quantile = acc->private;

	quantile->fallback.states = acc->many_groups ? acc->states : &quantile->collection.lone_state;
	return &quantile->fallback;
}

static void
empty(Collection *collection)
{
	MemoryContextReset(collection->context);
	*collection = (Collection){collection->context};
}

static void
quantile_reset(TxAccumulator *acc)
{
	Quantile *quantile = acc->private;

	empty(&quantile->collection);
	ResetExprContext(quantile->econtext);
	if (quantile->fallback.kind->reset != NULL)
		quantile->fallback.kind->reset(&quantile->fallback);
}

/* Words sort in the aggregate's order, which is descending if `greatest` is set. */
static inline Datum
word_to_entry(const TxAccumulator *acc, int64 word)
{
	word = acc->greatest ? ~word : word;
	return tx_is_float(acc->input_type) ? tx_word_to_float(acc->input_type, word) :
										  Int64GetDatum(word);
}

static TxVector *
create_entries(const TxAccumulator *acc, int count)
{
	TxVector *vector = tx_vector_create(count);

	if (acc->input_type == NUMERICOID)
	{
		vector->form = TX_VECTOR_DECIMAL;
		vector->scale = ((Quantile *) acc->private)->collection.scale;
	}
	return vector;
}

static void
give_up(TxAccumulator *acc)
{
	Collection *collection = &((Quantile *) acc->private)->collection;
	TxAccumulator *fallback = fallback_of(acc);
	MemoryContext context =
		AllocSetContextCreate(collection->context, "txtable vectors", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TxCallState state;

	for (int64 first = 0; first < collection->count; first += TX_GROUP_ROWS)
	{
		int count = (int) Min(collection->count - first, TX_GROUP_ROWS);
		TxGroupIds ids = {count, collection->ngroups,
						  acc->many_groups ? collection->groups + first : NULL};
		const TxVector *values = create_entries(acc, count);

		for (int i = 0; i < count; i++)
			values->values[i] = word_to_entry(acc, collection->words[first + i]);
		fallback->kind->add(fallback, &ids, &values);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	state = collection->lone_state;
	empty(collection);
	collection->lone_state = state;
	collection->given_up = true;
}

/* False if the values cannot be collected. */
static bool
make_room(TxAccumulator *acc, Collection *collection, const TxVector *values)
{
	int64 limit = work_mem * 1024L / (acc->many_groups ? VALUE_BYTES : sizeof(int64));
	int64 needed = collection->count + values->nrows;

	if (acc->input_type == NUMERICOID)
	{
		if (collection->count == 0)
			collection->scale = values->scale;
		if (values->form != TX_VECTOR_DECIMAL || values->scale != collection->scale)
			return false;
	}
	if (needed > collection->capacity && needed <= limit)
	{
		collection->capacity = Min(2 * needed, limit);
		collection->words = tx_resize_array(collection->context, collection->words,
											collection->capacity * sizeof(int64));
		if (acc->many_groups)
			collection->groups = tx_resize_array(collection->context, collection->groups,
												 collection->capacity * sizeof(uint32));
	}
	return needed <= collection->capacity;
}

static void
quantile_add(TxAccumulator *acc, TxGroupIds *groups, const TxVector *const *args)
{
	Collection *collection = &((Quantile *) acc->private)->collection;
	const TxVector *values = args[0];
	int64 count;

	if (!collection->given_up && !make_room(acc, collection, values))
		give_up(acc);
	if (collection->given_up)
	{
		fallback_of(acc)->kind->add(fallback_of(acc), groups, args);
		return;
	}
	count = collection->count;
	for (int i = 0; i < groups->count; i++)
	{
		int64 word = tx_is_float(acc->input_type) ?
						 tx_float_to_word(acc->input_type, values->values[i]) :
						 DatumGetInt64(values->values[i]);

		collection->words[count] = acc->greatest ? ~word : word;
		if (acc->many_groups)
			collection->groups[count] = tx_group_of(groups, i);
		count += !tx_vector_isnull(values, i);
	}
	collection->count = count;
	collection->ngroups = groups->ngroups;
}

static void
order_by_group(Collection *collection)
{
	int64 *ends =
		MemoryContextAllocExtended(collection->context, (collection->ngroups + 1) * sizeof(int64),
								   MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	int64 *ordered;

	collection->ends = ends;
	if (collection->groups == NULL)
	{
		ends[0] = collection->count;
		return;
	}
	ordered = MemoryContextAllocHuge(collection->context, collection->count * sizeof(int64));
	for (int64 i = 0; i < collection->count; i++)
		ends[collection->groups[i] + 1]++;
	for (uint32 group = 1; group < collection->ngroups; group++)
		ends[group] += ends[group - 1];
	CHECK_FOR_INTERRUPTS();
	for (int64 i = 0; i < collection->count; i++)
		ordered[ends[collection->groups[i]]++] = collection->words[i];
	pfree(collection->words);
	collection->words = ordered;
}

/*
 * The word that would be at `rank` if they were sorted; they are left in another order.  Each round
 * keeps those that share the answer's next digit, so no input can make it slow.
 */
static int64
select_word(int64 *words, int64 count, int64 rank)
{
	int64 sizes[1 << MAX_DIGIT_BITS];

	for (;;)
	{
		int bits = Min(pg_leftmost_one_pos64(count) + 1, MAX_DIGIT_BITS);
		int64 least = words[0];
		int64 greatest = words[0];
		uint64 digit = 0;
		int64 kept = 0;
		int shift;

		CHECK_FOR_INTERRUPTS();
		for (int64 i = 1; i < count; i++)
		{
			least = Min(least, words[i]);
			greatest = Max(greatest, words[i]);
		}
		if (least == greatest)
			return least;
		shift = Max(pg_leftmost_one_pos64((uint64) greatest - least) + 1 - bits, 0);
		memset(sizes, 0, sizeof(int64) << bits);
		for (int64 i = 0; i < count; i++)
			sizes[((uint64) words[i] - least) >> shift]++;
		while (rank >= sizes[digit])
			rank -= sizes[digit++];
		for (int64 i = 0; i < count; i++)
			if (((uint64) words[i] - least) >> shift == digit)
			{
				int64 word = words[i];

				words[i] = words[kept];
				words[kept++] = word;
			}
		count = kept;
	}
}

static Datum
pick(const TxAccumulator *acc, int64 *words, int64 count, float8 fraction)
{
	float8 place = fraction * (count - 1);
	float8 low, high;

	if (acc->aggref->aggfnoid == F_PERCENTILE_DISC_FLOAT8_ANYELEMENT)
		return word_to_entry(acc,
							 select_word(words, count, Max((int64) ceil(fraction * count), 1) - 1));
	low = DatumGetFloat8(word_to_entry(acc, select_word(words, count, (int64) floor(place))));
	if (floor(place) == place)
		return Float8GetDatum(low);
	high = DatumGetFloat8(word_to_entry(acc, select_word(words, count, (int64) ceil(place))));
	return Float8GetDatum(low + (place - floor(place)) * (high - low));
}

static const TxVector *
quantile_result(TxAccumulator *acc, const uint32 *groups, int count)
{
	Quantile *quantile = acc->private;
	Collection *collection = &quantile->collection;
	bool isnull;
	float8 fraction =
		DatumGetFloat8(ExecEvalExprSwitchContext(quantile->fraction, quantile->econtext, &isnull));
	TxVector *vector;

	if (!collection->given_up && (isnull || !(fraction >= 0 && fraction <= 1)))
		give_up(acc);
	if (collection->given_up)
		return fallback_of(acc)->kind->result(fallback_of(acc), groups, count);

	if (collection->ends == NULL)
		order_by_group(collection);
	vector = create_entries(acc, count);
	for (int i = 0; i < count; i++)
	{
		bool known = groups[i] < collection->ngroups;
		int64 start = known && groups[i] > 0 ? collection->ends[groups[i] - 1] : 0;
		int64 end = known ? collection->ends[groups[i]] : 0;

		if (start == end)
			tx_vector_set_null(vector, i);
		else
			vector->values[i] = pick(acc, collection->words + start, end - start, fraction);
	}
	return vector;
}

/* The states are the fallback's. */
const TxAccumulatorKind tx_quantile_kind = {.size = sizeof(int64),
											.start = quantile_start,
											.reset = quantile_reset,
											.add = quantile_add,
											.result = quantile_result};
