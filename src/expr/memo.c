/*
 * memo.c
 *	  A table of results by the bytes of their argument, in which a newcomer replaces the old.
 */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "expr/memo.h"
#include "vector/dense.h"
#include "vector/hash.h"

#define NENTRIES 4096
#define MAX_KEPT_BYTES (512 * 1024)
#define MAX_VALUE_BYTES 1024

/* Clearing the table costs as much as so many cheap calls. */
#define MIN_ROWS 64

/* After a trial in which under an eighth of the rows were found, it sits out sixteen as long. */
#define TRIAL_ROWS (2 * NENTRIES)
#define MIN_HITS (TRIAL_ROWS / 8)
#define REST_ROWS (16 * TRIAL_ROWS)

typedef struct Entry
{
	Datum key;
	Datum value;
	uint32 run;	 /* the last that used it, or zero if it is empty */
	uint16 code; /* of its value among that run's results */
	uint8 check; /* more bits of the hash */
	bool isnull;
} Entry;

StaticAssertDecl(NENTRIES * sizeof(Entry) == TX_MEMO_BYTES, "the planner's estimate is off");

struct TxMemo
{
	int16 key_len;
	bool key_byval;
	int16 value_len;
	bool value_byval;

	MemoryContext context;
	Entry *entries; /* NULL while it is empty */
	uint32 run;
	int rows_to_rest;
	int lookups;
	int hits;
};

TxMemo *
tx_memo_create(MemoryContext parent, Oid key_type, Oid result_type)
{
	TxMemo *memo = MemoryContextAllocZero(parent, sizeof(TxMemo));

	get_typlenbyval(key_type, &memo->key_len, &memo->key_byval);
	get_typlenbyval(result_type, &memo->value_len, &memo->value_byval);
	memo->context = AllocSetContextCreate(parent, "txtable expression memo", 0,
										  ALLOCSET_SMALL_INITSIZE, MAX_KEPT_BYTES / 8);
	memo->rows_to_rest = MIN_ROWS;
	return memo;
}

void
tx_memo_clear(TxMemo *memo)
{
	MemoryContextReset(memo->context);
	memo->entries = NULL;
	memo->run = 0;
	memo->rows_to_rest = Max(memo->rows_to_rest, MIN_ROWS);
}

static inline Size
size_of(Datum value, bool byval, int16 typlen)
{
	if (byval)
		return 0;
	return typlen == -1 ? VARSIZE_ANY(DatumGetPointer(value)) : datumGetSize(value, false, typlen);
}

static inline Datum
copy_to(MemoryContext context, Datum value, Size size)
{
	if (size == 0)
		return value;
	return PointerGetDatum(memcpy(MemoryContextAlloc(context, size), DatumGetPointer(value), size));
}

static inline bool
has_key(const TxMemo *memo, const Entry *entry, Datum key, Size size)
{
	if (memo->key_byval)
		return entry->key == key;
	return size_of(entry->key, false, memo->key_len) == size &&
		   memcmp(DatumGetPointer(entry->key), DatumGetPointer(key), size) == 0;
}

static bool
is_full(const TxMemo *memo)
{
	return memo->context->mem_allocated > MAX_KEPT_BYTES;
}

/* Gives a result the next code. */
static inline uint16
add_result(TxVector *results, int *nresults, Datum value, bool isnull)
{
	results->values[*nresults] = value;
	if (isnull)
		tx_vector_set_null(results, *nresults);
	return (*nresults)++;
}

static uint16
code_for_row(TxMemo *memo, Datum key, int row, TxRowFunction function, void *arg, TxVector *results,
			 int *nresults)
{
	Size key_size = size_of(key, memo->key_byval, memo->key_len);
	uint64 hash = memo->key_byval ?
					  tx_hash_mix(0, key) :
					  tx_hash_bytes(DatumGetPointer(key), Min(key_size, MAX_VALUE_BYTES));
	Entry *entry = &memo->entries[hash % NENTRIES];
	Entry fresh = {.run = memo->run, .check = hash >> 56};
	Size size;

	if (entry->run != 0 && entry->check == fresh.check && has_key(memo, entry, key, key_size))
	{
		memo->hits++;
		if (entry->run == memo->run)
			return entry->code;
		size = entry->isnull ? 0 : size_of(entry->value, memo->value_byval, memo->value_len);
		entry->run = memo->run;
		return entry->code =
				   add_result(results, nresults, copy_to(CurrentMemoryContext, entry->value, size),
							  entry->isnull);
	}

	fresh.value = function(arg, row, &fresh.isnull);
	fresh.code = add_result(results, nresults, fresh.value, fresh.isnull);
	size = fresh.isnull ? 0 : size_of(fresh.value, memo->value_byval, memo->value_len);
	if (Max(key_size, size) <= MAX_VALUE_BYTES && !is_full(memo))
	{
		fresh.key = copy_to(memo->context, key, key_size);
		fresh.value = copy_to(memo->context, fresh.value, size);
		*entry = fresh;
	}
	return fresh.code;
}

const TxVector *
tx_memo_map(TxMemo *memo, const TxVector *keys, TxRowFunction function, void *arg)
{
	int count = keys->nrows;
	TxVector *results;
	uint16 *codes;
	int nresults = 0;
	int null_code = -1;

	if (memo->rows_to_rest > 0 && (memo->rows_to_rest -= count) > 0)
		return NULL;
	if (is_full(memo) || memo->run == PG_UINT32_MAX)
		tx_memo_clear(memo);
	if (memo->entries == NULL)
		memo->entries = MemoryContextAllocZero(memo->context, TX_MEMO_BYTES);
	memo->run++;

	results = tx_vector_create(count);
	codes = palloc(count * sizeof(uint16));
	for (int i = 0; i < count; i++)
	{
		if (!tx_vector_isnull(keys, i))
		{
			codes[i] = code_for_row(memo, keys->values[i], i, function, arg, results, &nresults);
			continue;
		}
		if (null_code < 0)
		{
			bool isnull;
			Datum value = function(arg, i, &isnull);

			null_code = add_result(results, &nresults, value, isnull);
		}
		codes[i] = null_code;
		memo->hits++;
	}

	if ((memo->lookups += count) >= TRIAL_ROWS)
	{
		memo->rows_to_rest = memo->hits < MIN_HITS ? REST_ROWS : 0;
		memo->lookups = memo->hits = 0;
	}
	results->nrows = nresults;
	return nresults == count ? results :
							   tx_vector_expand(results, codes, count, !memo->value_byval);
}
