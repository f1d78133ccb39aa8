/*
 * radix.c
 *	  A radix sort from the highest bit in which words differ.
 *
 * Each run of equal words goes on to the next word: more bytes of a string, or the next key.  So a
 * key is only read where those before it tie.  What has no words is sorted by comparisons.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "exec/sort/radix.h"
#include "vector/decimal.h"

#define MAX_INSERTION_ROWS 20
#define MAX_RADIX_BITS 11

/* Strings that agree in this many words are compared instead, which bounds the recursion. */
#define MAX_STRING_WORDS 8

/* Numerics that are not decimals are told apart to this many digits after the point. */
#define NUMERIC_WORD_SCALE 6

typedef struct Sorter
{
	const TxSortSpec *spec;
	TxSortTable *table;
	TxSortItem *items;
	TxSortItem *spare;
} Sorter;

typedef struct Comparison
{
	const Datum *values;
	SortSupport support;
} Comparison;

static inline int
compare_items(const TxSortItem *a, const TxSortItem *b, const Comparison *by)
{
	return ApplySortComparator(by->values[a->row], false, by->values[b->row], false, by->support);
}

#define ST_SORT sort_by_comparisons
#define ST_ELEMENT_TYPE TxSortItem
#define ST_COMPARE_ARG_TYPE const Comparison
#define ST_COMPARE(a, b, by) compare_items(a, b, by)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static inline void
insertion_sort(TxSortItem *items, int count)
{
	for (int i = 1; i < count; i++)
	{
		TxSortItem item = items[i];
		int hole = i;

		for (; hole > 0 && items[hole - 1].word > item.word; hole--)
			items[hole] = items[hole - 1];
		items[hole] = item;
	}
}

/* Leaves small buckets unsorted, for one insertion sort over all to finish. */
static void
distribute(TxSortItem *items, TxSortItem *spare, int count)
{
	uint32 ends[(1 << MAX_RADIX_BITS) + 1];
	uint64 least = items[0].word;
	uint64 greatest = least;
	bool sorted = true;
	int nbuckets;
	int shift;

	for (int i = 1; i < count; i++)
	{
		sorted &= items[i].word >= greatest;
		least = Min(least, items[i].word);
		greatest = Max(greatest, items[i].word);
	}
	if (sorted)
		return;
	CHECK_FOR_INTERRUPTS();
	shift = Max(pg_leftmost_one_pos64(greatest - least) + 1 -
					Min(pg_leftmost_one_pos32(count) + 1, MAX_RADIX_BITS),
				0);
	nbuckets = (int) ((greatest - least) >> shift) + 1;
	memset(ends, 0, (nbuckets + 1) * sizeof(uint32));
	for (int i = 0; i < count; i++)
		ends[((items[i].word - least) >> shift) + 1]++;
	for (int i = 1; i < nbuckets; i++)
		ends[i] += ends[i - 1];
	for (int i = 0; i < count; i++)
		spare[ends[(items[i].word - least) >> shift]++] = items[i];
	memcpy(items, spare, count * sizeof(TxSortItem));
	for (uint32 i = 0, start = 0; shift > 0 && i < (uint32) nbuckets; start = ends[i++])
		if (ends[i] - start > MAX_INSERTION_ROWS)
			distribute(items + start, spare, (int) (ends[i] - start));
}

static void sort_by_key(Sorter *sorter, TxSortItem *items, int count, int key);
static void sort_by_values(Sorter *sorter, TxSortItem *items, int count, int key, int depth);

/* Sorts by the words, and notes that their runs differ in this key. */
static void
sort_words(Sorter *sorter, TxSortItem *items, int count, int key)
{
	uint8 *shared = sorter->table->shared + (items - sorter->items);

	if (count > MAX_INSERTION_ROWS)
		distribute(items, sorter->spare, count);
	insertion_sort(items, count);
	for (int i = 1; i < count; i++)
		shared[i] = items[i].word != items[i - 1].word ? key : shared[i];
}

/* Moves `first` to the next run of several items that are not known to differ by this key. */
static inline bool
next_run(const Sorter *sorter, const TxSortItem *items, int count, int key, int *first, int *end)
{
	const uint8 *shared = sorter->table->shared + (items - sorter->items);

	for (*first = *end; *first + 1 < count && shared[*first + 1] <= key;)
		++*first;
	for (*end = *first + 1; *end < count && shared[*end] > key;)
		++*end;
	return *first + 1 < count;
}

/* Rounded down, and held within the range.  False if that cannot be worked out. */
static bool
numeric_word(Datum numeric, uint64 *word)
{
	int128 value;
	int scale;

	if (!tx_numeric_to_decimal128(numeric, &value, &scale))
		return false;
	if (scale > NUMERIC_WORD_SCALE)
	{
		int128 unit = tx_powers_of_ten[scale - NUMERIC_WORD_SCALE];

		value = (value - (value < 0 ? unit - 1 : 0)) / unit;
	}
	else if (tx_fits_int64(value))
		value *= tx_powers_of_ten[NUMERIC_WORD_SCALE - scale];
	*word = (uint64) (Max(Min(value, PG_INT64_MAX), PG_INT64_MIN) - PG_INT64_MIN);
	return true;
}

/* False if the values have no word at this depth. */
static bool
fill_words(const TxSortKey *key, const TxVector *column, TxSortItem *items, int count, int depth)
{
	uint64 flip = key->support.ssup_reverse ? PG_UINT64_MAX : 0;
	const Datum *values = column->values;

	if (key->method == TX_ORDER_INTEGER || column->form == TX_VECTOR_DECIMAL)
		for (int i = 0; i < count; i++)
			items[i].word = (values[items[i].row] - (uint64) PG_INT64_MIN) ^ flip;
	else if (key->method == TX_ORDER_FUNCTION || depth == MAX_STRING_WORDS ||
			 (key->method == TX_ORDER_NUMERIC && depth > 0))
		return false;
	else if (key->method == TX_ORDER_NUMERIC)
		for (int i = 0; i < count; i++)
		{
			if (!numeric_word(values[items[i].row], &items[i].word))
				return false;
			items[i].word ^= flip;
		}
	else
		for (int i = 0; i < count; i++)
			items[i].word = tx_order_word_at(key, values[items[i].row], depth);
	return true;
}

/* No value is NULL, and all agree in their words before this depth. */
static void
sort_by_values(Sorter *sorter, TxSortItem *items, int count, int key, int depth)
{
	TxSortKey *order = &sorter->spec->keys[key];
	const TxVector *column = &sorter->table->columns[sorter->spec->key_columns[key]];
	bool by_words = fill_words(order, column, items, count, depth);
	bool settled = !by_words || order->typbyval || column->form == TX_VECTOR_DECIMAL;

	if (by_words)
		sort_words(sorter, items, count, key);
	else
	{
		Comparison by = {column->values, &order->support};

		sort_by_comparisons(items, count, &by);
		for (int i = 1; i < count; i++)
			if (compare_items(&items[i - 1], &items[i], &by) != 0)
				sorter->table->shared[items + i - sorter->items] = key;
	}
	if (settled && key + 1 == sorter->spec->nkeys)
		return;
	for (int first, end = 0; next_run(sorter, items, count, key, &first, &end);)
		if (settled || tx_order_word_is_last(order, items[first].word))
			sort_by_key(sorter, items + first, end - first, key + 1);
		else
			sort_by_values(sorter, items + first, end - first, key, depth + 1);
}

/* All agree in the keys before this one. */
static void
sort_by_key(Sorter *sorter, TxSortItem *items, int count, int key)
{
	const bool *isnull;
	bool nulls_first;
	int nbefore = 0;

	if (count < 2 || key == sorter->spec->nkeys)
		return;
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if ((isnull = sorter->table->columns[sorter->spec->key_columns[key]].isnull) == NULL)
	{
		sort_by_values(sorter, items, count, key, 0);
		return;
	}

	nulls_first = sorter->spec->keys[key].support.ssup_nulls_first;
	for (int i = 0; i < count; i++)
	{
		TxSortItem item = items[i];

		items[i] = items[nbefore];
		items[nbefore] = item;
		nbefore += isnull[item.row] == nulls_first;
	}
	if (nbefore > 0 && nbefore < count)
		sorter->table->shared[items + nbefore - sorter->items] = key;
	sort_by_key(sorter, nulls_first ? items : items + nbefore,
				nulls_first ? nbefore : count - nbefore, key + 1);
	if ((count = nulls_first ? count - nbefore : nbefore) > 1)
		sort_by_values(sorter, nulls_first ? items + nbefore : items, count, key, 0);
}

void
tx_radix_sort(const TxSortSpec *spec, TxSortTable *table, TxSortItem *items, bool hashed)
{
	Sorter sorter = {spec, table, items, items + table->nrows};
	int count = table->nrows;

	Assert(count > 0 && spec->nkeys <= TX_MAX_SORT_KEYS);
	for (int i = 0; i < count; i++)
		items[i].row = i;
	memset(table->shared, spec->nkeys, count);
	table->shared[0] = 0;
	if (!hashed)
		sort_by_key(&sorter, items, count, 0);
	else
	{
		/* The keys themselves come next, and tell apart any that share a hash. */
		sort_words(&sorter, items, count, 0);
		for (int first, end = 0; next_run(&sorter, items, count, 0, &first, &end);)
			sort_by_key(&sorter, items + first, end - first, 0);
	}
	table->order = (uint32 *) sorter.spare;
	for (int i = 0; i < count; i++)
		table->order[i] = items[i].row;
}
