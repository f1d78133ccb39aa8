/*
 * runtime_filter.c
 *	  Makes runtime filters, and tests frames and row groups against them.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "lib/qunique.h"
#include "port/pg_bitutils.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "exec/runtime_filter.h"

#define MAX_LISTED 1024

/* A bitmap is exact and follows the order of the rows, so it may be larger than a Bloom filter. */
#define BITMAP_BITS_PER_KEY 256
#define SMALL_BITMAP_BITS (1 << 18)

/* With three bits a key in one word, these pass under 1% and 15% of other keys. */
#define BLOOM_BITS_PER_KEY 16
#define MIN_BLOOM_BITS_PER_KEY 4
#define MIN_BLOOM_WORDS 512

/* So much of a bitmap is searched for a key of a row group. */
#define MAX_SEARCHED_WORDS 1024

#define TRIAL_ROWS 4096
#define RESTING_ROWS (32 * TRIAL_ROWS)
#define MAX_PASS_RATE 0.8

TxRuntimeFilter *
tx_filter_create(TxHashKey *key)
{
	TxRuntimeFilter *filter = palloc0(sizeof(TxRuntimeFilter));

	Assert(key->method != TX_KEY_FUNCTION);
	filter->key = key;
	filter->context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable runtime filter", ALLOCSET_SMALL_SIZES);
	return filter;
}

void
tx_filter_clear(TxRuntimeFilter *filter)
{
	MemoryContextReset(filter->context);
	filter->ready = false;
	filter->generation++;
	filter->listed = NULL;
	filter->nlisted = 0;
	filter->bits = NULL;
	filter->bloom_shift = 0;
}

static inline bool
has_words(const TxRuntimeFilter *filter)
{
	return filter->key->method == TX_KEY_WORD;
}

static void
allocate_bits(TxRuntimeFilter *filter, int64 nrows, Size budget)
{
	uint64 span = (uint64) filter->max - (uint64) filter->min;
	uint64 nwords = pg_nextpower2_64(Max(nrows * BLOOM_BITS_PER_KEY / 64, MIN_BLOOM_WORDS));

	nwords = Min(nwords, pg_prevpower2_64(Max(budget / sizeof(uint64), MIN_BLOOM_WORDS)));
	if (has_words(filter) && span / BITS_PER_BYTE <= budget &&
		span <= nrows * BITMAP_BITS_PER_KEY + SMALL_BITMAP_BITS)
		nwords = (span + 1) / 64 + 1;
	else if (nwords * 64 >= nrows * MIN_BLOOM_BITS_PER_KEY)
		filter->bloom_shift = 64 - pg_leftmost_one_pos64(nwords);
	else
		return;
	filter->bits = MemoryContextAllocExtended(filter->context, nwords * sizeof(uint64),
											  MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
}

bool
tx_filter_begin(TxRuntimeFilter *filter, int64 nrows, int64 min, int64 max, uint64 *bits,
				Size budget)
{
	tx_filter_clear(filter);

	/* There may be nothing but NULLs. */
	filter->min = min <= max ? min : 0;
	filter->max = min <= max ? max : 0;
	if (has_words(filter) && nrows <= MAX_LISTED)
		filter->listed = MemoryContextAlloc(filter->context, nrows * sizeof(int64));
	else if (bits != NULL)
	{
		filter->bits = bits;
		return false;
	}

	/* Adding a key costs about what dropping a row saves. */
	if (filter->listed != NULL || nrows <= filter->at_stake)
		allocate_bits(filter, nrows, budget);
	return filter->listed != NULL || filter->bits != NULL;
}

static pg_attribute_always_inline uint64
scramble(uint64 word)
{
	return (word ^ word >> 29) * UINT64CONST(0x9E3779B97F4A7C15);
}

/* The high bits choose the word, so these are from the middle. */
static pg_attribute_always_inline uint64
bloom_mask(uint64 hash)
{
	return UINT64CONST(1) << (hash >> 20 & 63) | UINT64CONST(1) << (hash >> 26 & 63) |
		   UINT64CONST(1) << (hash >> 32 & 63);
}

/* The words that stand for a dense vector's values. */
static const uint64 *
words_of(const TxRuntimeFilter *filter, const TxVector *vector)
{
	uint64 *hashes;

	if (has_words(filter))
		return (const uint64 *) vector->values;
	hashes = palloc0(vector->nrows * sizeof(uint64));
	tx_hash_vector(filter->key, vector, hashes);
	return hashes;
}

void
tx_filter_add(TxRuntimeFilter *filter, const TxVector *keys)
{
	const uint64 *words = words_of(filter, keys);
	uint64 *bits = filter->bits;

	for (int i = 0; i < keys->nrows; i++)
	{
		uint64 offset = words[i] - (uint64) filter->min;
		uint64 hash = scramble(words[i]);

		if (tx_vector_isnull(keys, i))
			continue;
		if (filter->listed != NULL)
			filter->listed[filter->nlisted++] = (int64) words[i];
		if (filter->bloom_shift > 0)
			bits[hash >> filter->bloom_shift] |= bloom_mask(hash);
		else if (bits != NULL)
			bits[offset / 64] |= UINT64CONST(1) << offset % 64;
	}
}

static int
compare_words(const void *a, const void *b)
{
	return (*(const int64 *) a > *(const int64 *) b) - (*(const int64 *) a < *(const int64 *) b);
}

void
tx_filter_finish(TxRuntimeFilter *filter)
{
	if (filter->listed != NULL)
	{
		qsort(filter->listed, filter->nlisted, sizeof(int64), compare_words);
		filter->nlisted = qunique(filter->listed, filter->nlisted, sizeof(int64), compare_words);
	}
	filter->ready = has_words(filter) || filter->bits != NULL;
}

TxFilterUse *
tx_filter_use(TxRuntimeFilter *filter, int column, Oid type, double rows)
{
	TxFilterUse *use = palloc0(sizeof(TxFilterUse));

	type = getBaseType(type);
	use->filter = filter;
	use->column = column;
	use->by_bounds = has_words(filter) &&
					 (type == INT2OID || type == INT4OID || type == INT8OID || type == DATEOID ||
					  type == TIMEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID);
	filter->at_stake += rows;
	return use;
}

static bool
lists_any(const TxRuntimeFilter *filter, int64 min, int64 max)
{
	int low = 0;
	int high = filter->nlisted;

	while (low < high)
	{
		int middle = (low + high) / 2;

		if (filter->listed[middle] < min)
			low = middle + 1;
		else
			high = middle;
	}
	return low < filter->nlisted && filter->listed[low] <= max;
}

/* False only if no word from `min` to `max` was added. */
static bool
may_have_any(const TxRuntimeFilter *filter, int64 min, int64 max)
{
	uint64 first;
	uint64 last;

	if (filter->listed != NULL)
		return lists_any(filter, min, max);
	if (min > filter->max || max < filter->min)
		return false;
	first = ((uint64) Max(min, filter->min) - (uint64) filter->min) / 64;
	last = ((uint64) Min(max, filter->max) - (uint64) filter->min) / 64;
	if (filter->bits == NULL || filter->bloom_shift > 0 || last - first > MAX_SEARCHED_WORDS)
		return true;
	while (first <= last && filter->bits[first] == 0)
		first++;
	return first <= last;
}

bool
tx_filters_rule_out(List *uses, TxFileReader *file, int group)
{
	ListCell *cell;

	foreach(cell, uses)
	{
		TxFilterUse *use = lfirst(cell);
		TxChunkStats stats;

		if (!use->filter->ready || !use->by_bounds)
			continue;
		tx_file_chunk_stats(file, group, (AttrNumber) (use->column + 1), &stats);
		if (stats.has_bounds && !may_have_any(use->filter, (int64) stats.min, (int64) stats.max))
			return true;
	}
	return false;
}

typedef enum Test
{
	TEST_RANGE,
	TEST_BITMAP,
	TEST_BLOOM
} Test;

/* `words` goes by row.  The rows are `from`, which may be `to`; or else a run from `first` on. */
static pg_attribute_always_inline int
select_words(const TxRuntimeFilter *filter, Test test, const uint64 *restrict words,
			 const uint16 *from, Size first, Size count, uint16 *to)
{
	const uint64 *restrict bits = filter->bits;
	uint64 min = has_words(filter) ? filter->min : 0;
	uint64 span = has_words(filter) ? (uint64) filter->max - min : PG_UINT64_MAX;
	int shift = filter->bloom_shift;
	Size kept = 0;

#pragma GCC unroll 4
	for (Size i = 0; i < count; i++)
	{
		Size row = from != NULL ? from[i] : first + i;
		uint64 offset = words[row] - min;
		uint64 hash = scramble(words[row]);

		to[kept] = row;
		if (test == TEST_RANGE)
			kept += offset <= span;
		else if (test == TEST_BLOOM)
			kept += (offset <= span) & ((bloom_mask(hash) & ~bits[hash >> shift]) == 0);
		else
		{
			offset = Min(offset, span + 1);
			kept += bits[offset / 64] >> offset % 64 & 1;
		}
	}
	return (int) kept;
}

static pg_attribute_always_inline int
select_set(const TxRuntimeFilter *filter, Test test, const uint64 *words, const TxRowSet *set,
		   uint16 *to)
{
	if (set->rows == NULL)
		return select_words(filter, test, words, NULL, set->first, set->count, to);
	return select_words(filter, test, words, set->rows, 0, set->count, to);
}

/* The words that stand for a column's values, by row. */
static const uint64 *
words_by_row(const TxRuntimeFilter *filter, TxFrame *frame, int column)
{
	const TxRowSet *live = &frame->live;
	const uint64 *hashes;
	uint64 *words;

	if (has_words(filter))
		return (const uint64 *) tx_frame_column(frame, column)->values;
	hashes = words_of(filter, tx_rows_column(live, column, InvalidOid));
	words = palloc((tx_row_at(live, live->count - 1) + 1) * sizeof(uint64));
	for (int i = 0; i < live->count; i++)
		words[tx_row_at(live, i)] = hashes[i];
	return words;
}

/* Lists the live rows that pass, and returns how many. */
static int
select_rows(const TxFilterUse *use, TxFrame *frame, uint16 *rows)
{
	const TxRuntimeFilter *filter = use->filter;
	const uint64 *words = words_by_row(filter, frame, use->column);
	const bool *isnull = tx_frame_column(frame, use->column)->isnull;
	bool exactly = use->steady && filter->listed != NULL;
	int count = filter->bits == NULL ? select_set(filter, TEST_RANGE, words, &frame->live, rows) :
				filter->bloom_shift > 0 ?
									   select_set(filter, TEST_BLOOM, words, &frame->live, rows) :
									   select_set(filter, TEST_BITMAP, words, &frame->live, rows);
	int kept = 0;

	if (isnull == NULL && !exactly)
		return count;
	for (int i = 0; i < count; i++)
	{
		int row = rows[kept] = rows[i];

		kept += (isnull == NULL || !isnull[row]) &
				(!exactly || lists_any(filter, (int64) words[row], (int64) words[row]));
	}
	return kept;
}

static bool
is_active(TxFilterUse *use, int count)
{
	if (use->generation != use->filter->generation)
	{
		use->generation = use->filter->generation;
		use->tested = use->passed = use->resting = 0;
	}
	if (use->resting <= 0)
		return use->filter->ready;
	use->resting -= count;
	return false;
}

static void
keep_score(TxFilterUse *use, int tested, int passed)
{
	use->tested += tested;
	use->passed += passed;
	if (use->tested < TRIAL_ROWS)
		return;
	use->pass_rate = (float4) use->passed / (float4) use->tested;
	use->tested = use->passed = 0;
	if (use->pass_rate > MAX_PASS_RATE && !use->steady)
		use->resting = RESTING_ROWS;
}

static void
put_best_first(List *uses)
{
	for (int i = list_length(uses) - 1; i > 0; i--)
	{
		TxFilterUse *earlier = list_nth(uses, i - 1);
		TxFilterUse *later = list_nth(uses, i);

		if (later->pass_rate < earlier->pass_rate)
		{
			lfirst(list_nth_cell(uses, i - 1)) = later;
			lfirst(list_nth_cell(uses, i)) = earlier;
		}
	}
}

bool
tx_filters_apply(List *uses, TxFrame *frame, uint16 *rows)
{
	ListCell *cell;

	put_best_first(uses);
	foreach(cell, uses)
	{
		TxFilterUse *use = lfirst(cell);
		int count = frame->live.count;
		int kept;

		if (!is_active(use, count))
			continue;
		kept = select_rows(use, frame, rows);
		keep_score(use, count, kept);
		if (kept == 0)
			return false;
		if (kept < count)
			frame->live = tx_rows_of(frame, kept, 0, rows);
	}
	return true;
}

double
tx_filters_pass_rate(List *uses)
{
	double best = 1;
	ListCell *cell;

	foreach(cell, uses)
		if (((TxFilterUse *) lfirst(cell))->filter->ready)
			best = Min(best, ((TxFilterUse *) lfirst(cell))->pass_rate);
	return best;
}
