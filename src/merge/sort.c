/*
 * sort.c
 *	  Sorts records in memory by bucket, key and age.
 *
 * Each record becomes one word: its bucket, the leading bits in which the keys differ, and its
 * index.  A radix sort orders the words.  Records that tie are sorted again in the same way by the
 * keys' later digits, and by comparison once they are few or the digits give out.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "merge/sort.h"

#define INDEX_BITS TX_SORT_INDEX_BITS
#define INDEX_MASK ((UINT64CONST(1) << INDEX_BITS) - 1)
#define SORTED_BITS (64 - INDEX_BITS)
#define MAX_PASS_BITS 11
#define MIN_RADIX_RECORDS 48
#define MAX_DIGITS 6
#define KEYS_AHEAD 16

typedef struct KeyedRecord
{
	int64 digit;
	int32 index;
	const Datum *key;
} KeyedRecord;

static inline int
compare_keyed(const KeyedRecord *a, const KeyedRecord *b, const TxKeyDesc *desc)
{
	int order = 0;

	if (a->digit != b->digit)
		return a->digit < b->digit ? -1 : 1;
	if (!desc->prefix_is_key)
		order = tx_key_compare(desc, a->key, b->key, desc->ncolumns);
	return order != 0 ? order : a->index - b->index;
}

#define ST_SORT sort_keyed
#define ST_ELEMENT_TYPE KeyedRecord
#define ST_COMPARE(a, b, desc) compare_keyed(a, b, desc)
#define ST_COMPARE_ARG_TYPE const TxKeyDesc
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Records lie all over memory, so several are asked for before any is looked at. */
static void
read_keys(const TxSort *sort, const uint64 *words, int count, Datum *keys)
{
	const TxKeyDesc *desc = &sort->schema->key;

	for (int i = 0; i < count; i++)
		sort->read_key(sort->records, sort->schema, words[i] & INDEX_MASK,
					   keys + i * desc->ncolumns);
	for (int column = 0; column < desc->ncolumns; column++)
		for (int i = 0; i < count && !desc->columns[column].typbyval; i++)
			__builtin_prefetch(DatumGetPointer(keys[i * desc->ncolumns + column]));
}

/* Only the words' indexes mean anything afterwards. */
static void
sort_by_comparison(const TxSort *sort, uint64 *words, int count, int level)
{
	const TxKeyDesc *desc = &sort->schema->key;
	KeyedRecord *keyed = palloc_extended(
		count * (sizeof(KeyedRecord) + desc->ncolumns * sizeof(Datum)), MCXT_ALLOC_HUGE);
	Datum *key = (Datum *) (keyed + count);

	read_keys(sort, words, count, key);
	for (int i = 0; i < count; i++, key += desc->ncolumns)
		keyed[i] = (KeyedRecord){tx_key_digit(desc, key, level), words[i] & INDEX_MASK, key};
	sort_keyed(keyed, count, desc);
	for (int i = 0; i < count; i++)
		words[i] = keyed[i].index;
	pfree(keyed);
}

static pg_noinline void
read_digits(const TxSort *sort, uint64 *words, uint64 *digits, int count, int level)
{
	const TxKeyDesc *desc = &sort->schema->key;
	Datum keys[KEYS_AHEAD * TX_MAX_KEY_COLUMNS];

	for (int i = 0; i < count; i++)
	{
		if (i % KEYS_AHEAD == 0)
			read_keys(sort, words + i, Min(count - i, KEYS_AHEAD), keys);
		words[i] &= INDEX_MASK;
		digits[i] = tx_key_digit(desc, keys + i % KEYS_AHEAD * desc->ncolumns, level);
	}
}

static inline int
bits_needed(uint64 value)
{
	return value == 0 ? 0 : pg_leftmost_one_pos64(value) + 1;
}

/* A stable sort by nbits bits from `shift` up. */
static void
radix_sort(uint64 *words, uint64 *spare, int count, int shift, int nbits)
{
	int widest = Min(MAX_PASS_BITS, Max(bits_needed(count), 4));
	int npasses = (nbits + widest - 1) / widest;
	uint64 *from = words;
	uint64 *to = spare;

	for (; npasses > 0; npasses--)
	{
		int width = (nbits + npasses - 1) / npasses;
		uint32 mask = (1 << width) - 1;
		uint32 starts[1 << MAX_PASS_BITS];
		uint32 total = 0;
		uint64 *sorted = to;

		CHECK_FOR_INTERRUPTS();
		memset(starts, 0, (mask + 1) * sizeof(uint32));
		for (int i = 0; i < count; i++)
			starts[from[i] >> shift & mask]++;
		for (uint32 digit = 0; digit <= mask; digit++)
		{
			uint32 size = starts[digit];

			starts[digit] = total;
			total += size;
		}
		for (int i = 0; i < count; i++)
			to[starts[from[i] >> shift & mask]++] = from[i];
		to = from;
		from = sorted;
		shift += width;
		nbits -= width;
	}
	if (from != words)
		memcpy(words, from, count * sizeof(uint64));
}

static void sort_ties(const TxSort *sort, uint64 *words, uint64 *digits, int count, int level);

/*
 * Each word holds an index, with a bucket of bucket_bits bits above it.  `digits` holds the
 * records' digits of this level, and is overwritten.
 */
static void
sort_by_digits(const TxSort *sort, uint64 *words, uint64 *digits, int count, int level,
			   int bucket_bits)
{
	int64 least = digits[0];
	int64 greatest = digits[0];
	bool rising = true;
	int range_bits;
	int key_bits;
	int unsorted_bits;

	for (int i = 1; i < count; i++)
	{
		rising &= (int64) digits[i] >= greatest;
		least = Min(least, (int64) digits[i]);
		greatest = Max(greatest, (int64) digits[i]);
	}
	range_bits = bits_needed((uint64) greatest - (uint64) least);
	key_bits = Min(range_bits, SORTED_BITS - bucket_bits);
	for (int i = 0; i < count; i++)
	{
		uint64 leading = (digits[i] - (uint64) least) >> (range_bits - key_bits);
		uint64 bucket = words[i] >> INDEX_BITS;

		words[i] = (bucket << key_bits | leading) << INDEX_BITS | (words[i] & INDEX_MASK);
	}
	unsorted_bits = bucket_bits + (rising ? 0 : key_bits);
	radix_sort(words, digits, count, INDEX_BITS + bucket_bits + key_bits - unsorted_bits,
			   unsorted_bits);

	if (sort->schema->key.prefix_is_key && (key_bits == range_bits || rising))
		return;
	if (key_bits == range_bits)
		level++;
	for (int start = 0, end; start < count; start = end)
	{
		for (end = start + 1; end < count && (words[end] ^ words[start]) <= INDEX_MASK;)
			end++;
		if (end - start > 1)
			sort_ties(sort, words + start, digits + start, end - start, level);
	}
}

/* The records share a bucket and their digits below this level, and are in order of age. */
static void
sort_ties(const TxSort *sort, uint64 *words, uint64 *digits, int count, int level)
{
	if (count < MIN_RADIX_RECORDS || level == MAX_DIGITS)
	{
		sort_by_comparison(sort, words, count, level);
		return;
	}
	read_digits(sort, words, digits, count, level);
	sort_by_digits(sort, words, digits, count, level, 0);
}

void
tx_sort_begin(TxSort *sort, const TxSchema *schema, const void *records, TxKeyReader read_key,
			  int capacity)
{
	uint64 *words = palloc_extended(2 * (size_t) capacity * sizeof(uint64), MCXT_ALLOC_HUGE);

	*sort = (TxSort){schema, records, read_key, words, words + capacity};
}

int32 *
tx_sort_finish(TxSort *sort, int *count)
{
	int32 *indexes = palloc_extended(sort->count * sizeof(int32), MCXT_ALLOC_HUGE);

	*count = sort->count;
	if (*count > 1)
		sort_by_digits(sort, sort->words, sort->digits, *count, 0, bits_needed(sort->buckets));
	for (int i = 0; i < *count; i++)
		indexes[i] = sort->words[i] & INDEX_MASK;
	pfree(sort->words);
	return indexes;
}

static void
read_packed_key(const void *records, const TxSchema *schema, int index, Datum *key)
{
	tx_record_key(schema, ((TxRecord *const *) records)[index], key);
}

int32 *
tx_sort_records(const TxSchema *schema, TxRecord *const *records, int first, int end, int *count)
{
	TxSort sort;

	tx_sort_begin(&sort, schema, records, read_packed_key, end - first);
	for (int i = first; i < end; i++)
	{
		if (i + 16 < end)
			__builtin_prefetch(records[i + 16]);
		if (!records[i]->dead)
			tx_sort_add(&sort, i, records[i]->bucket, records[i]->prefix);
	}
	return tx_sort_finish(&sort, count);
}
