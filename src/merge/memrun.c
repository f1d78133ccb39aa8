/*
 * memrun.c
 *	  Records in memory, with their hash index and key order, and their way into delta files.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "format/writer.h"
#include "merge/memrun.h"
#include "merge/sort.h"
#include "storage/directory.h"

#define FIRST_BLOCK_SIZE 256
#define MAX_BLOCK_SIZE (64 * 1024)
#define MAX_RECORDS (PG_INT32_MAX / 4)

/* What `bytes` sets aside for each record: its pointer, the hash index and a sort. */
#define RECORD_OVERHEAD (sizeof(TxRecord *) + 4 * sizeof(int32) + TX_SORT_BYTES)

/* Finding a record's place in the order takes as long as sorting this many. */
#define INSERTION_COST 8

#define INDEXED_AHEAD 16

/*
 * Open addressing, with one slot for each distinct hash.  Above a record's number, a slot has some
 * bits of its hash, so that a search need not visit the records that it passes.
 */
typedef struct TxMemRunIndex
{
	int covered;
	int capacity;  /* of `older`, a power of two; there are twice as many slots */
	int32 *newest; /* by slot; -1 if free */
	int32 *older;  /* by record */
} TxMemRunIndex;

TxMemRun *
tx_memrun_create(MemoryContext parent)
{
	MemoryContext context = AllocSetContextCreate(parent, "txtable records", ALLOCSET_SMALL_SIZES);
	TxMemRun *run = MemoryContextAllocZero(context, sizeof(TxMemRun));

	run->context = context;
	run->refcount = 1;
	run->block_size = FIRST_BLOCK_SIZE;
	run->bytes = ALLOCSET_SMALL_INITSIZE;
	return run;
}

TxMemRun *
tx_memrun_retain(TxMemRun *run)
{
	run->refcount++;
	return run;
}

void
tx_memrun_release(TxMemRun *run)
{
	Assert(run->refcount > 0);
	if (--run->refcount == 0)
		MemoryContextDelete(run->context);
}

static void *
resize_array(TxMemRun *run, void *array, size_t size)
{
	return array == NULL ? MemoryContextAllocHuge(run->context, size) : repalloc_huge(array, size);
}

static pg_noinline void
grow_records(TxMemRun *run)
{
	int capacity = Max(run->capacity * 2, 8);

	if (capacity > MAX_RECORDS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("too many txtable rows in memory"), errhint("Lower txtable.write_buffer."));
	run->records = resize_array(run, run->records, capacity * sizeof(TxRecord *));
	run->capacity = capacity;
}

static pg_noinline TxRecord *
allocate_past_block(TxMemRun *run, size_t size)
{
	size_t block_size = Max(size, run->block_size);
	char *block;

	/* A large record gets a block to itself, so that little is left unused in the others. */
	if (size > MAX_BLOCK_SIZE / 8)
		block_size = size;
	block = MemoryContextAlloc(run->context, block_size);
	run->bytes += block_size;
	run->block_size = Min(run->block_size * 2, MAX_BLOCK_SIZE);
	if (block_size > size)
	{
		run->free = block + size;
		run->block_end = block + block_size;
	}
	return (TxRecord *) block;
}

/* Room for one more record, which append_record() then cannot fail to add. */
static inline TxRecord *
allocate_record(TxMemRun *run, size_t size)
{
	size += run->has_times ? sizeof(TimestampTz) : 0;
	if (unlikely(run->count == run->capacity))
		grow_records(run);
	if (unlikely(size > (size_t) (run->block_end - run->free)))
		return allocate_past_block(run, size);
	run->free += size;
	return (TxRecord *) (run->free - size);
}

static inline TxRecord *
append_record(TxMemRun *run, TxRecord *record)
{
	int natts = tx_record_natts(record);

	run->natts = run->count == 0 || run->natts == natts ? natts : -1;
	if (run->before_deletes == run->count && (record->flags & TX_RECORD_DELETE) == 0)
		run->before_deletes++;
	if (run->before_partials == run->count && (record->flags & TX_RECORD_PARTIAL) == 0)
		run->before_partials++;
	run->records[run->count++] = record;
	run->bytes += RECORD_OVERHEAD;
	return record;
}

void
tx_memrun_add_borrowed(TxMemRun *run, TxRecord *record)
{
	if (run->count == run->capacity)
		grow_records(run);
	append_record(run, record);
}

TxMemRun *
tx_memrun_excerpt(MemoryContext parent, const TxMemRun *run, int first, int end, int bucket)
{
	TxMemRun *excerpt = tx_memrun_create(parent);

	for (int i = first; i < end; i++)
		if (run->records[i]->bucket == bucket)
			tx_memrun_add_borrowed(excerpt, run->records[i]);
	return excerpt;
}

TxRecord *
tx_memrun_add(TxMemRun *run, const TxSchema *schema, const TxRow *row)
{
	TxRecordPlan plan;
	TxRecord *record;

	tx_record_plan(schema, row, &plan);
	record = allocate_record(run, plan.header.size);
	tx_record_pack(schema, row, &plan, record);
	if (unlikely(run->has_times))
		*tx_record_time(record) = row->row_number;
	return append_record(run, record);
}

TxRecord *
tx_memrun_add_packed(TxMemRun *run, const char *data, size_t size)
{
	TxRecord *record;
	uint32 length;

	if (size < sizeof(TxRecord) || (uint8) data[offsetof(TxRecord, dead)] > 1)
		return NULL;
	memcpy(&length, data + offsetof(TxRecord, size), sizeof(length));
	if (length < sizeof(TxRecord) || length > Min(size, MaxAllocSize) || length != MAXALIGN(length))
		return NULL;
	record = memcpy(allocate_record(run, length), data, length);
	return tx_record_is_sound(record) ? append_record(run, record) : NULL;
}

void
tx_memrun_roll_back(TxMemRun *run, int first)
{
	MemoryContext caller;

	if (first >= run->count)
		return;
	for (int i = first; i < run->count; i++)
		run->records[i]->dead = true;
	caller = MemoryContextSwitchTo(run->context);
	run->cuts = lappend_int(run->cuts, first);
	MemoryContextSwitchTo(caller);
}

static inline int32
tag_of(const TxMemRunIndex *index, uint64 hash)
{
	return (int32) (hash >> 33) & -index->capacity;
}

static inline int
record_in(const TxMemRunIndex *index, int32 slot)
{
	return slot < 0 ? -1 : slot & (index->capacity - 1);
}

static inline int32 *
find_slot(const TxMemRun *run, uint64 hash)
{
	const TxMemRunIndex *index = run->index;
	uint32 mask = 2 * index->capacity - 1;
	int32 tag = tag_of(index, hash);

	for (uint32 place = hash & mask;; place = (place + 1) & mask)
	{
		int32 *slot = &index->newest[place];

		if (*slot < 0 || ((*slot & -index->capacity) == tag &&
						  run->records[record_in(index, *slot)]->hash == hash))
			return slot;
	}
}

static void
extend_index(TxMemRun *run)
{
	TxMemRunIndex *index = run->index;

	if (index == NULL || index->capacity < run->count)
	{
		size_t capacity = pg_nextpower2_32(Max(run->count, 8));

		index = MemoryContextAllocHuge(run->context,
									   sizeof(TxMemRunIndex) + 3 * capacity * sizeof(int32));
		index->covered = 0;
		index->capacity = capacity;
		index->newest = memset(index + 1, -1, 2 * capacity * sizeof(int32));
		index->older = index->newest + 2 * capacity;
		if (run->index != NULL)
			pfree(run->index);
		run->index = index;
	}
	for (; index->covered < run->count; index->covered++)
	{
		uint64 hash = run->records[index->covered]->hash;
		int32 *slot = find_slot(run, hash);

		if (index->covered + INDEXED_AHEAD < run->count)
			__builtin_prefetch(run->records[index->covered + INDEXED_AHEAD]);
		index->older[index->covered] = record_in(index, *slot);
		*slot = tag_of(index, hash) | index->covered;
	}
}

int
tx_memrun_newest(TxMemRun *run, uint64 hash)
{
	if (run->count == 0)
		return -1;
	if (run->index == NULL || run->index->covered < run->count)
		extend_index(run);
	return record_in(run->index, *find_slot(run, hash));
}

/* Nothing comes back to life, so a loop that is rolled back again and again is passed just once. */
int
tx_memrun_older(TxMemRun *run, int index)
{
	int32 *older;

	if (run->index == NULL || run->index->covered <= index)
		extend_index(run);
	older = run->index->older;
	while (older[index] >= 0 && run->records[older[index]]->dead)
		older[index] = older[older[index]];
	return older[index];
}

int
tx_memrun_seek(const TxMemRun *run, const TxSchema *schema, int bucket, const Datum *key,
			   int ncolumns, int index)
{
	int64 prefix = ncolumns > 0 ? tx_key_prefix(&schema->key, key[0]) : 0;
	int low = 0;
	int high = run->order->count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;
		int found = run->order->indexes[middle];
		const TxRecord *record = run->records[found];
		int order = record->bucket - bucket;

		if (order == 0 && ncolumns > 0)
			order = (record->prefix > prefix) - (record->prefix < prefix);
		if (order == 0 && ncolumns > 0)
		{
			Datum found_key[TX_MAX_KEY_COLUMNS];

			tx_record_key(schema, record, found_key);
			order = tx_key_compare(&schema->key, found_key, key, ncolumns);
		}
		if (order < 0 || (order == 0 && found < index))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void
reserve_order(TxMemRun *run, int count)
{
	TxMemRunOrder *order = run->order;

	if (order->capacity >= count)
		return;
	order->indexes = resize_array(run, order->indexes, run->capacity * sizeof(int32));
	order->capacity = run->capacity;
}

/* Merges newer records, themselves sorted, into the order.  An error leaves it as it was. */
static void
insert_sorted(TxMemRun *run, const TxSchema *schema, const int32 *added, int nadded)
{
	TxMemRunOrder *order = run->order;
	int32 *places = palloc_extended(nadded * sizeof(int32), MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	int end = order->count;

	reserve_order(run, order->count + nadded);
	for (int i = 0; i < nadded && order->count > 0; i++)
	{
		const TxRecord *record = run->records[added[i]];
		Datum key[TX_MAX_KEY_COLUMNS];

		CHECK_FOR_INTERRUPTS();
		tx_record_key(schema, record, key);
		places[i] =
			tx_memrun_seek(run, schema, record->bucket, key, schema->key.ncolumns, added[i]);
	}
	for (int i = nadded - 1; i >= 0; i--)
	{
		int place = Min(places[i], end);

		memmove(&order->indexes[place + i + 1], &order->indexes[place],
				(end - place) * sizeof(int32));
		order->indexes[place + i] = added[i];
		end = place;
	}
	order->count += nadded;
	pfree(places);
}

static void
sort_anew(TxMemRun *run, const TxSchema *schema, int count)
{
	TxMemRunOrder *order = run->order;
	int nsorted;
	int32 *sorted = tx_sort_records(schema, run->records, 0, count, &nsorted);

	reserve_order(run, nsorted);
	if (nsorted > 0)
		memcpy(order->indexes, sorted, nsorted * sizeof(int32));
	order->count = nsorted;
	order->covered = count;
	pfree(sorted);
}

const TxMemRunOrder *
tx_memrun_order(TxMemRun *run, const TxSchema *schema, int count)
{
	Assert(count <= run->count);
	if (run->order == NULL)
		run->order = MemoryContextAllocZero(run->context, sizeof(TxMemRunOrder));
	if (run->order->covered < count &&
		(count - run->order->covered) * (int64) INSERTION_COST > count)
		sort_anew(run, schema, count);
	else if (run->order->covered < count)
	{
		int nadded;
		int32 *added = tx_sort_records(schema, run->records, run->order->covered, count, &nadded);

		insert_sorted(run, schema, added, nadded);
		run->order->covered = count;
		pfree(added);
	}
	return run->order;
}

static int
most_columns(const TxMemRun *run, int first, int end)
{
	int natts = 0;

	if (run->natts >= 0)
		return run->natts;
	for (int i = first; i < end; i++)
		if (!run->records[i]->dead)
			natts = Max(natts, tx_record_natts(run->records[i]));
	return natts;
}

/* Feeds the writer the leading records that share a bucket, and returns how many there were. */
static int
write_bucket(const TxMemRun *run, const TxSchema *schema, const int32 *indexes, int count,
			 TxWriter *writer, TxRow *row)
{
	int bucket = run->records[indexes[0]]->bucket;
	int i;

	for (i = 0; i < count && run->records[indexes[i]]->bucket == bucket; i++)
	{
		tx_memrun_prefetch(run, indexes, i, count);
		CHECK_FOR_INTERRUPTS();
		tx_record_unpack(schema, run->records[indexes[i]], row);
		if (run->has_times && schema->remembers)
			row->row_number = *tx_record_time(run->records[indexes[i]]);
		tx_writer_add_row(writer, row);
	}
	return i;
}

List *
tx_memrun_write(TxMemRun *run, int first, int end, TxSchema *schema, const TxStorage *storage,
				const TxWriterSpec *spec)
{
	TxWriterSpec delta = *spec;
	List *files = NIL;
	int count;
	int32 *indexes = tx_sort_records(schema, run->records, first, end, &count);
	TxRow row;

	tx_row_init(schema, &row);
	delta.kind = TX_FILE_DELTA;
	delta.sync_later = true;
	if (delta.natts < 0)
		delta.natts = most_columns(run, first, end);
	for (int done = 0; done < count;)
	{
		TxFile *file = palloc0(sizeof(TxFile));
		TxWriter *writer;

		delta.bucket = run->records[indexes[done]]->bucket;
		writer = tx_writer_begin(schema, storage, &delta);
		done += write_bucket(run, schema, indexes + done, count - done, writer, &row);
		if (tx_writer_finish(writer, file))
			files = lappend(files, file);
	}
	tx_sync_outputs();
	pfree(row.values);
	pfree(indexes);
	return files;
}
