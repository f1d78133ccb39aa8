/*
 * hash_filter.c
 *	  Copies the keys of one side of a hash join into a bitmap, and tests vectors against it.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "executor/hashjoin.h"
#include "executor/nodeHash.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "exec/scan/hash_filter.h"
#include "exec/scan/state.h"

/* Copying a key costs this much less than probing with a row, so it waits for that many rows. */
#define KEYS_PER_ROW 8

#define BITS_PER_KEY 32
#define MIN_BITS (1 << 18)
#define MAX_KEYS (1 << 24)
#define SCRAMBLE UINT64CONST(0x9E3779B97F4A7C15)

struct TxHashFilter
{
	TxJoinSide side;
	AttrNumber attno;
	MemoryContext context;
	double rows_seen;
	bool abandoned; /* there were too many keys */

	/* A key's bit is ((key - low) * multiplier) >> shift: exact if the keys lie close enough. */
	uint8 *bits; /* NULL until built */
	int64 low;
	int64 high;
	uint64 multiplier;
	int shift;

	uint16 rows[TX_GROUP_ROWS];
};

typedef struct Keys
{
	int64 *values;
	size_t count;
	size_t allocated;
} Keys;

TxHashFilter *
tx_hash_filter_create(const TxJoinSide *side, AttrNumber attno)
{
	TxHashFilter *filter = palloc0(sizeof(TxHashFilter));

	filter->side = *side;
	filter->attno = attno;
	filter->context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable join keys", ALLOCSET_SMALL_SIZES);
	return filter;
}

static inline void
add_key(Keys *keys, Datum key)
{
	if (keys->count == keys->allocated)
		keys->values = repalloc(keys->values, sizeof(int64) * (keys->allocated *= 2));
	keys->values[keys->count++] = (int64) key;
}

static inline uint64
bit_of(const TxHashFilter *filter, int64 key)
{
	return (((uint64) key - (uint64) filter->low) * filter->multiplier) >> filter->shift;
}

static HashJoinTuple
first_in_bucket(HashJoinTable table, int bucket)
{
	if (table->parallel_state == NULL)
		return table->buckets.unshared[bucket];
	return dsa_get_address(table->area, dsa_pointer_atomic_read(&table->buckets.shared[bucket]));
}

static HashJoinTuple
next_in_bucket(HashJoinTable table, HashJoinTuple tuple)
{
	return table->parallel_state == NULL ? tuple->next.unshared :
										   dsa_get_address(table->area, tuple->next.shared);
}

static void
collect_inner_keys(const TxJoinSide *side, Keys *keys)
{
	HashJoinTable table = side->join->hj_HashTable;
	TupleTableSlot *slot = MakeSingleTupleTableSlot(
		side->join->hj_HashTupleSlot->tts_tupleDescriptor, &TTSOpsMinimalTuple);

	for (int bucket = 0; bucket < table->nbuckets; bucket++)
	{
		CHECK_FOR_INTERRUPTS();
		for (HashJoinTuple tuple = first_in_bucket(table, bucket); tuple != NULL;
			 tuple = next_in_bucket(table, tuple))
		{
			bool isnull;
			Datum key;

			ExecStoreMinimalTuple(HJTUPLE_MINTUPLE(tuple), slot, false);
			key = slot_getattr(slot, side->key, &isnull);
			if (!isnull)
				add_key(keys, key);
		}
	}
	ExecDropSingleTupleTableSlot(slot);
}

/* Runs a second instance of the outer scan, which has no qual.  False if the keys are too many. */
static bool
collect_outer_keys(const TxJoinSide *side, Keys *keys)
{
	EState *estate = side->join->js.ps.state;
	size_t limit = Min(get_hash_memory_limit() / sizeof(int64), MAX_KEYS);
	MemoryContext old = MemoryContextSwitchTo(estate->es_query_cxt);
	PlanState *scan = ExecInitNode(outerPlan(side->join->js.ps.plan), estate, 0);
	TxSlice slice;

	while (keys->count <= limit && tx_scanner_read(tx_scanner_of(scan), &slice))
	{
		const TxVector *column = tx_slice_column(&slice, side->key);

		for (int i = 0; i < slice.count; i++)
			if (!tx_vector_isnull(column, tx_slice_row(&slice, i)))
				add_key(keys, column->values[tx_slice_row(&slice, i)]);
	}
	ExecEndNode(scan);
	MemoryContextSwitchTo(old);
	return keys->count <= limit;
}

static void
set_bits(TxHashFilter *filter, const Keys *keys)
{
	uint64 nbits = pg_nextpower2_64(Max(keys->count * BITS_PER_KEY, MIN_BITS));
	uint64 width;

	filter->low = PG_INT64_MAX;
	filter->high = PG_INT64_MIN;
	for (size_t i = 0; i < keys->count; i++)
	{
		filter->low = Min(filter->low, keys->values[i]);
		filter->high = Max(filter->high, keys->values[i]);
	}

	width = (uint64) filter->high - (uint64) filter->low;
	filter->multiplier = width < nbits ? 1 : SCRAMBLE;
	filter->shift = width < nbits ? 0 : 64 - pg_leftmost_one_pos64(nbits);
	filter->bits = MemoryContextAllocZero(filter->context, Min(width, nbits) / BITS_PER_BYTE + 1);
	for (size_t i = 0; i < keys->count; i++)
	{
		uint64 bit = bit_of(filter, keys->values[i]);

		filter->bits[bit / BITS_PER_BYTE] |= 1 << (bit % BITS_PER_BYTE);
	}
}

static bool
is_time_to_build(const TxHashFilter *filter)
{
	HashJoinTable table = filter->side.join->hj_HashTable;

	if (filter->side.outer)
		return !filter->abandoned;

	/* The join may fetch its first outer row before it builds; it fetches the others after. */
	return table != NULL && table->nbatch == 1 && table->curbatch == 0 && !table->skewEnabled &&
		   table->totalTuples <= Min(filter->rows_seen * KEYS_PER_ROW, MAX_KEYS);
}

static void
build(TxHashFilter *filter)
{
	Keys keys = {MemoryContextAlloc(filter->context, sizeof(int64) * TX_GROUP_ROWS), 0,
				 TX_GROUP_ROWS};

	if (filter->side.outer)
		filter->abandoned = !collect_outer_keys(&filter->side, &keys);
	else
		collect_inner_keys(&filter->side, &keys);
	if (!filter->abandoned)
		set_bits(filter, &keys);
	pfree(keys.values);
}

static bool
bounds_rule_out(const TxHashFilter *filter, const TxBatch *batch)
{
	TxChunkStats stats;

	if (filter->low > filter->high)
		return true;
	if (batch->file == NULL)
		return false;
	tx_file_chunk_stats(batch->file, batch->group, filter->attno, &stats);
	return stats.has_bounds &&
		   ((int64) stats.min > filter->high || (int64) stats.max < filter->low);
}

bool
tx_hash_filter_apply(TxHashFilter *filter, TxSlice *slice)
{
	const Datum *values;
	uint64 width;
	int kept = 0;

	filter->rows_seen += slice->count;
	if (filter->bits == NULL && is_time_to_build(filter))
		build(filter);
	if (filter->bits == NULL)
		return true;
	if (bounds_rule_out(filter, slice->batch))
	{
		slice->count = 0;
		return false;
	}

	/* A NULL reads as zero, and is left to the join. */
	values = tx_slice_column(slice, filter->attno)->values;
	width = (uint64) filter->high - (uint64) filter->low;
	for (int i = 0; i < slice->count; i++)
	{
		int row = tx_slice_row(slice, i);
		bool within = (uint64) values[row] - (uint64) filter->low <= width;
		uint64 bit = within ? bit_of(filter, (int64) values[row]) : 0;

		filter->rows[kept] = row;
		kept += within & (filter->bits[bit / BITS_PER_BYTE] >> (bit % BITS_PER_BYTE));
	}
	if (kept < slice->count)
	{
		slice->rows = filter->rows;
		slice->count = kept;
	}
	return kept > 0;
}

void
tx_hash_filter_reset(TxHashFilter *filter)
{
	if (filter->side.outer)
		return;
	MemoryContextReset(filter->context);
	filter->bits = NULL;
	filter->rows_seen = 0;
}
