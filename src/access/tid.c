/*
 * tid.c
 *	  The registry of TIDs.
 *
 * A block number stands for 2,048 consecutive records of a file, or for 2,048 eight-byte steps of
 * the spool.  Numbers start at random and keep rising, so a TID from another session or an earlier
 * transaction is refused rather than taken for some other row.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "access/insertplan.h"
#include "access/spool.h"
#include "access/tid.h"
#include "compat.h"
#include "storage/directory.h"
#include "support/owner.h"
#include "support/refuse.h"

#define BLOCK_SLOTS 2048
#define SPOOL_STEP 8
#define MEMO_SLOTS 256
#define OPEN_FILES 16
#define FETCHES_BEFORE_DECODING 16
#define LOWEST_BLOCK (1U << 24)
#define HIGHEST_FIRST_BLOCK (1U << 30)

typedef struct ChunkKey
{
	uint64 source; /* a file's number, or one of the two below */
	int64 chunk;
} ChunkKey;

#define SOURCE_TAIL 0
#define SOURCE_BUFFER 1

/* A stretch of a file that has a block number. */
typedef struct FileChunk
{
	ChunkKey key;
	BlockNumber block;
	bool own;
	uint64 storage_id;
	TxFile file;
} FileChunk;

typedef struct TidBlock
{
	FileChunk *chunk; /* NULL for the spool */
	uint64 spool_step;
} TidBlock;

/* Where a view's rows went in the spool, by origin: the step plus one, or zero. */
typedef struct MemoChunk
{
	ChunkKey key;
	uint32 *steps;
} MemoChunk;

typedef struct TxTidMemo
{
	HTAB *chunks;
	MemoChunk *last;
	ChunkKey only_row; /* most views name a single row, and need no hash table */
	uint32 only_step;
} TxTidMemo;

/* In the spool, ahead of a MinimalTuple; and between them a TxUnread, if it says so. */
typedef struct SpooledRow
{
	uint64 storage_id;
	int64 row_number;
	TxVersion known;
	uint32 size;
	CommandId command;
	int32 folded;
	bool own;
	bool latest;
	bool has_unread;
	bool deletes;
} SpooledRow;

/* How much of a row is wanted. */
typedef enum Extent
{
	EXTENT_KEY,
	EXTENT_SMALL_VALUES,
	EXTENT_WHOLE
} Extent;

typedef struct OpenFile
{
	MemoryContext context;
	const TxSchema *schema;
	TxFileReader *reader;
} OpenFile;

/* The row group that the last keys were fetched from.  After many, all of its keys are decoded. */
typedef struct KeyGroup
{
	const TxSchema *schema;
	uint64 file_number;
	int64 start;
	int64 end;
	int nfetched;
	MemoryContext context;
	const TxVector *columns[TX_MAX_KEY_COLUMNS];
} KeyGroup;

typedef struct Registry
{
	TidBlock *blocks;
	uint32 nblocks;
	uint32 blocks_allocated;
	BlockNumber *spool_blocks; /* zero until used */
	uint32 spool_blocks_allocated;
	HTAB *chunks;
	FileChunk first_chunk;
	FileChunk *last_chunk;
	OpenFile files[OPEN_FILES];
	int next_file;
	KeyGroup keys;
	MemoryContext row_context;
	TxNamedRow row;
	ItemPointerData row_tid; /* invalid if `row` is */
	Extent row_extent;
	const TxSchema *row_schema;
} Registry;

static Registry *registry;
static BlockNumber first_block;
static uint64 spool_secret; /* so that no column's value can pass for a SpooledRow */

static Registry *
get_registry(void)
{
	if (likely(registry != NULL))
		return registry;
	if (first_block < LOWEST_BLOCK || first_block > HIGHEST_FIRST_BLOCK)
		first_block =
			(BlockNumber) pg_prng_uint64_range(&pg_global_prng_state, LOWEST_BLOCK, 1U << 29);
	registry = MemoryContextAllocZero(TopTransactionContext, sizeof(Registry));
	return registry;
}

/* Makes the element at `index` exist; new ones are zero. */
static void *
extend(void *array, uint32 *allocated, uint32 index, size_t size)
{
	uint32 wanted = Max(index * 2, 8);
	char *grown;

	if (index < *allocated)
		return array;
	grown = array == NULL ? MemoryContextAlloc(TopTransactionContext, size * wanted) :
							repalloc(array, size * wanted);
	memset(grown + size * *allocated, 0, size * (wanted - *allocated));
	*allocated = wanted;
	return grown;
}

static BlockNumber
new_block(TidBlock block)
{
	registry->blocks =
		extend(registry->blocks, &registry->blocks_allocated, registry->nblocks, sizeof(TidBlock));
	registry->blocks[registry->nblocks] = block;
	return first_block + registry->nblocks++;
}

static HTAB *
chunk_table(MemoryContext context, size_t entry_size)
{
	HASHCTL control = {.keysize = sizeof(ChunkKey), .entrysize = entry_size, .hcxt = context};

	return hash_create("txtable TIDs", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

static bool
same_chunk(const ChunkKey *a, const ChunkKey *b)
{
	return a->source == b->source && a->chunk == b->chunk;
}

static FileChunk *
find_file_chunk(const TxView *view, const TxOrigin *origin, const ChunkKey *key)
{
	FileChunk *chunk = &registry->first_chunk;
	bool found = chunk->block != 0;

	if (found && !same_chunk(&chunk->key, key))
	{
		if (registry->chunks == NULL)
			registry->chunks = chunk_table(TopTransactionContext, sizeof(FileChunk));
		chunk = hash_search(registry->chunks, key, HASH_ENTER, &found);
	}
	if (!found)
		*chunk = (FileChunk){*key, 0, origin->own, view->storage.id, *origin->file};
	if (chunk->block == 0)
		chunk->block = new_block((TidBlock){chunk});
	return chunk;
}

static void
name_file_record(const TxView *view, const TxOrigin *origin, ItemPointer tid)
{
	ChunkKey key = {origin->file->number, origin->position / BLOCK_SLOTS};
	FileChunk *chunk = get_registry()->last_chunk;

	if (chunk == NULL || !same_chunk(&chunk->key, &key))
		chunk = registry->last_chunk = find_file_chunk(view, origin, &key);
	ItemPointerSet(tid, chunk->block, origin->position % BLOCK_SLOTS + 1);
}

static uint32
spool_row(const TxSchema *schema, const TxRow *row, const TxUnread *unread, SpooledRow *header)
{
	struct
	{
		SpooledRow row;
		TxUnread unread;
	} headers;
	uint64 step = tx_spool_size() / SPOOL_STEP;
	MinimalTuple tuple;

	if (step >= PG_UINT32_MAX)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a transaction cannot keep track of more than 32 GB of unmerged rows of "
					   "txtable table \"%s\"",
					   schema->name),
				errhint("Run txtable.compact() first, or use several transactions."));
	tuple = tx_form_minimal_tuple(schema->desc, row->values, row->isnull);
	if (spool_secret == 0)
		spool_secret = tx_random_id();
	header->storage_id ^= spool_secret;
	header->row_number = row->row_number;
	header->size = tuple->t_len;
	header->has_unread = unread != NULL && unread->count > 0;
	headers.row = *header;
	if (header->has_unread)
		headers.unread = *unread;
	tx_spool_append(&headers, header->has_unread ? sizeof(headers) : sizeof(*header), tuple,
					tuple->t_len);
	pfree(tuple);
	return (uint32) step;
}

static void
name_spool_step(uint32 step, ItemPointer tid)
{
	uint32 index = step / BLOCK_SLOTS;

	get_registry();
	registry->spool_blocks = extend(registry->spool_blocks, &registry->spool_blocks_allocated,
									index, sizeof(BlockNumber));
	if (registry->spool_blocks[index] == 0)
		registry->spool_blocks[index] = new_block((TidBlock){NULL, (uint64) index * BLOCK_SLOTS});
	ItemPointerSet(tid, registry->spool_blocks[index], step % BLOCK_SLOTS + 1);
}

static uint32 *
memo_slot(TxView *view, const TxOrigin *origin)
{
	uint64 source = origin->own ? SOURCE_BUFFER : SOURCE_TAIL;
	ChunkKey row = {origin->file != NULL ? origin->file->number : source, origin->position};
	ChunkKey key = {row.source, row.chunk / MEMO_SLOTS};
	TxTidMemo *memo = view->tids;
	bool found;

	if (memo == NULL)
	{
		memo = view->tids = MemoryContextAllocZero(view->context, sizeof(TxTidMemo));
		memo->only_row = row;
	}
	if (same_chunk(&memo->only_row, &row))
		return &memo->only_step;
	if (memo->last == NULL || !same_chunk(&memo->last->key, &key))
	{
		if (memo->chunks == NULL)
			memo->chunks = chunk_table(view->context, sizeof(MemoChunk));
		memo->last = hash_search(memo->chunks, &key, HASH_ENTER, &found);
		if (!found)
			memo->last->steps = NULL;
	}
	if (memo->last->steps == NULL)
		memo->last->steps = MemoryContextAllocZero(view->context, sizeof(uint32) * MEMO_SLOTS);
	return &memo->last->steps[row.chunk % MEMO_SLOTS];
}

void
tx_tid_of_row(TxView *view, const TxRow *row, const TxOrigin *origin, ItemPointer tid)
{
	uint32 *slot;

	if (origin->file != NULL && !origin->folded)
	{
		name_file_record(view, origin, tid);
		return;
	}
	slot = memo_slot(view->original != NULL ? view->original : view, origin);
	if (*slot == 0)
		*slot = 1 + spool_row(view->schema, row, origin->unread,
							  &(SpooledRow){view->storage.id, .command = view->command,
											.folded = origin->folded, .own = origin->own});
	name_spool_step(*slot - 1, tid);
}

void
tx_tid_of_batch_row(TxView *view, TxBatch *batch, int index, ItemPointer tid)
{
	TxOrigin origin;
	TxRow row = {0};

	tx_batch_origin(batch, index, &origin);
	if (origin.file == NULL || origin.folded)
	{
		tx_row_init(view->schema, &row);
		tx_batch_row(batch, index, &row);
	}
	tx_tid_of_row(view, &row, &origin, tid);
	if (row.values != NULL)
		pfree(row.values);
}

const TxFile *
tx_tid_place(ItemPointer tid, int64 *position)
{
	uint32 index = ItemPointerGetBlockNumber(tid) - first_block;
	const FileChunk *chunk;

	Assert(registry != NULL && index < registry->nblocks);
	if ((chunk = registry->blocks[index].chunk) == NULL)
		return NULL;
	*position = chunk->key.chunk * BLOCK_SLOTS + ItemPointerGetOffsetNumber(tid) - 1;
	return &chunk->file;
}

void
tx_tid_of_latest_row(const TxTable *table, const TxNamedRow *named, ItemPointer tid)
{
	SpooledRow header = {table->storage.id,		   .known = named->known, .command = named->command,
						 .folded = named->folded,  .own = named->own,	  .latest = true,
						 .deletes = named->deletes};

	name_spool_step(spool_row(table->schema, &named->row, &named->unread, &header), tid);
}

void
tx_tid_unused(ItemPointer tid)
{
	ItemPointerSet(tid, 0, FirstOffsetNumber);
}

static void
refuse_tid(const TxTable *table)
{
	tx_refuse(table->schema->name, "a ctid from outside the current transaction",
			  "A ctid holds only in the transaction that read it. Use the primary key.");
}

static TxFileReader *
open_file(const TxTable *table, const TxFile *file)
{
	MemoryContext caller;
	OpenFile *open;

	for (open = registry->files; open < registry->files + OPEN_FILES; open++)
	{
		if (open->reader != NULL && open->schema == table->schema &&
			tx_file_info(open->reader)->number == file->number)
			return open->reader;
	}
	open = &registry->files[registry->next_file];
	registry->next_file = (registry->next_file + 1) % OPEN_FILES;
	open->reader = NULL;
	if (open->context == NULL)
		open->context = AllocSetContextCreate(TopTransactionContext, "txtable TID file",
											  ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(open->context);
	caller = MemoryContextSwitchTo(open->context);
	open->schema = table->schema;
	open->reader = tx_file_open(table->schema, &table->storage, file);
	MemoryContextSwitchTo(caller);
	return open->reader;
}

TxFileReader *
tx_tid_open_file(Relation rel, const TxFile *file)
{
	Assert(registry != NULL);
	return open_file(tx_table(rel), file);
}

static void
decode_keys(const TxTable *table, const TxFile *file, KeyGroup *keys)
{
	const TxKeyDesc *desc = &table->schema->key;
	TxFileReader *reader = open_file(table, file);
	int group = tx_file_group_of_row(reader, keys->start);
	MemoryContext caller;

	if (keys->context == NULL)
		keys->context = AllocSetContextCreate(TopTransactionContext, "txtable TID keys",
											  ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(keys->context);
	caller = MemoryContextSwitchTo(keys->context);
	for (int i = 0; i < desc->ncolumns; i++)
		keys->columns[i] = tx_file_read_column(reader, group, desc->columns[i].attno, NULL, 0);
	MemoryContextSwitchTo(caller);
}

/* False if the key is better read by itself. */
static bool
fetch_decoded_key(const TxTable *table, const TxFile *file, int64 position, TxRow *row)
{
	const TxKeyDesc *desc = &table->schema->key;
	KeyGroup *keys = &registry->keys;

	if (keys->file_number != file->number || position < keys->start || position >= keys->end ||
		keys->schema != table->schema)
	{
		TxFileReader *reader = open_file(table, file);
		int group = tx_file_group_of_row(reader, position);

		keys->schema = table->schema;
		keys->file_number = file->number;
		keys->start = tx_file_group_start(reader, group);
		keys->end = keys->start + tx_file_group_rows(reader, group);
		keys->nfetched = 0;
	}
	if (keys->nfetched == FETCHES_BEFORE_DECODING)
		decode_keys(table, file, keys);
	keys->nfetched += keys->nfetched <= FETCHES_BEFORE_DECODING;
	if (keys->nfetched <= FETCHES_BEFORE_DECODING)
		return false;
	for (int i = 0; i < desc->ncolumns; i++)
	{
		Datum value;

		if (keys->columns[i]->isnull != NULL)
			return false;
		value = tx_vector_datum(keys->columns[i], position - keys->start);
		if (desc->columns[i].attno == TX_ATTR_ROW_NUMBER)
			row->row_number = DatumGetInt64(value);
		else
		{
			row->values[desc->columns[i].attno - 1] = value;
			row->isnull[desc->columns[i].attno - 1] = false;
		}
	}
	return true;
}

static void
fetch_file_record(const TxTable *table, const FileChunk *chunk, int slot, Extent extent,
				  const Bitmapset *also, TxNamedRow *named)
{
	int64 position = chunk->key.chunk * BLOCK_SLOTS + slot;
	const TxLayout *layout = &table->schema->layout;
	Bitmapset *key_columns = bms_copy(also);

	if (chunk->storage_id != table->storage.id || position >= chunk->file.rows)
		refuse_tid(table);
	if (extent == EXTENT_KEY && also == NULL && !chunk->own &&
		(chunk->file.flags & TX_FILE_NO_DELETES) &&
		fetch_decoded_key(table, &chunk->file, position, &named->row))
		return;
	for (int i = 0; extent == EXTENT_KEY && i < layout->nkeys; i++)
		key_columns = bms_add_member(key_columns, layout->key_attno[i]);
	if (extent == EXTENT_KEY)
		tx_file_read_row(open_file(table, &chunk->file), position, key_columns, false, &named->row);
	else
		tx_read_small_values(table->schema, open_file(table, &chunk->file), position, NULL,
							 &named->row, &named->unread);
	if ((named->row.flags & TX_RECORD_DELETE) != 0)
		refuse_tid(table);
	named->own = chunk->own;
	named->command = chunk->own ? (CommandId) named->row.version + 1 : FirstCommandId;
}

/* A TID made up to point into the middle of a row fails on the storage id, which is disguised. */
static void
fetch_spooled_row(const TxTable *table, uint64 step, TxNamedRow *named)
{
	uint64 offset = step * SPOOL_STEP;
	HeapTupleData tuple = {0};
	SpooledRow header;
	char *body;

	if (!tx_spool_read(offset, &header, sizeof(header)) ||
		header.storage_id != (table->storage.id ^ spool_secret))
		refuse_tid(table);
	offset += sizeof(header);
	if (header.has_unread && !tx_spool_read(offset, &named->unread, sizeof(TxUnread)))
		refuse_tid(table);
	offset += header.has_unread ? sizeof(TxUnread) : 0;
	body = palloc(MINIMAL_TUPLE_OFFSET + header.size);
	if (!tx_spool_read(offset, body + MINIMAL_TUPLE_OFFSET, header.size))
		refuse_tid(table);
	tuple.t_data = (HeapTupleHeader) body;
	tuple.t_len = MINIMAL_TUPLE_OFFSET + header.size;
	heap_deform_tuple(&tuple, table->schema->desc, named->row.values, named->row.isnull);
	named->row.row_number = header.row_number;
	named->own = header.own;
	named->latest = header.latest;
	named->deletes = header.deletes;
	named->known = header.known;
	named->command = header.command;
	named->folded = header.folded;
}

/* Empties the registry's row, and switches to its memory.  Returns the caller's. */
static MemoryContext
begin_row(const TxSchema *schema)
{
	MemoryContext caller;

	registry->row_schema = NULL;
	if (registry->row_context == NULL)
		registry->row_context =
			AllocSetContextCreate(TopTransactionContext, "txtable TID row", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(registry->row_context);
	caller = MemoryContextSwitchTo(registry->row_context);
	memset(&registry->row, 0, sizeof(registry->row));
	tx_row_init(schema, &registry->row.row);
	return caller;
}

void
tx_tid_offer_key(const TxView *view, const TxOrigin *origin, const Datum *key)
{
	const TxSchema *schema = view->schema;
	MemoryContext caller;

	if (origin->file == NULL || origin->folded || origin->own || schema->layout.nkeys == 0 ||
		tx_callout != NULL)
		return;
	for (int i = 0; i < schema->layout.nkeys; i++)
		if (!tx_equal_means_identical(&schema->key.columns[i]))
			return;
	get_registry();
	caller = begin_row(schema);
	key = tx_key_copy(&schema->key, key);
	MemoryContextSwitchTo(caller);
	for (int i = 0; i < schema->layout.nkeys; i++)
	{
		registry->row.row.values[schema->layout.key_attno[i] - 1] = key[i];
		registry->row.row.isnull[schema->layout.key_attno[i] - 1] = false;
	}
	name_file_record(view, origin, &registry->row_tid);
	registry->row_extent = EXTENT_KEY;
	registry->row_schema = schema;
}

/* `also` adds columns to EXTENT_KEY. */
static const TxNamedRow *
fetch(Relation rel, ItemPointer tid, Extent extent, const Bitmapset *also)
{
	const TxTable *table = tx_table(rel);
	uint32 slot = ItemPointerGetOffsetNumberNoCheck(tid) - 1U;
	TxNamedRow *named = &get_registry()->row;
	uint32 index = ItemPointerGetBlockNumberNoCheck(tid) - first_block;
	MemoryContext caller;

	tx_callout_check_write(); /* the row of the last call may still be in use */
	if (index >= registry->nblocks || slot >= BLOCK_SLOTS)
		refuse_tid(table);
	if (registry->row_schema == table->schema && ItemPointerEquals(&registry->row_tid, tid) &&
		registry->row_extent >= (also != NULL ? EXTENT_WHOLE : extent))
		return named;

	caller = begin_row(table->schema);
	if (registry->blocks[index].chunk != NULL)
		fetch_file_record(table, registry->blocks[index].chunk, (int) slot, extent, also, named);
	else
		fetch_spooled_row(table, registry->blocks[index].spool_step + slot, named);
	for (int i = named->unread.count - 1; i >= 0; i--)
		if (extent == EXTENT_WHOLE || bms_is_member(named->unread.attnos[i], also))
			tx_unread_fill(&named->unread, i, open_file(table, &named->unread.file), &named->row);
	MemoryContextSwitchTo(caller);
	registry->row_tid = *tid;
	registry->row_extent = extent > EXTENT_KEY && named->unread.count == 0 ? EXTENT_WHOLE : extent;
	registry->row_schema = table->schema;
	return named;
}

const TxNamedRow *
tx_tid_fetch(Relation rel, ItemPointer tid)
{
	return fetch(rel, tid, EXTENT_WHOLE, NULL);
}

const TxNamedRow *
tx_tid_fetch_small(Relation rel, ItemPointer tid)
{
	return fetch(rel, tid, EXTENT_SMALL_VALUES, NULL);
}

const TxNamedRow *
tx_tid_fetch_key(Relation rel, ItemPointer tid, const Bitmapset *also)
{
	return fetch(rel, tid, EXTENT_KEY, also);
}

bool
tx_tid_is_of_other_storage(Relation rel, ItemPointer tid)
{
	uint64 storage_id = tx_table(rel)->storage.id;
	uint32 slot = ItemPointerGetOffsetNumberNoCheck(tid) - 1U;
	uint32 index = ItemPointerGetBlockNumberNoCheck(tid) - first_block;
	const TidBlock *block;
	SpooledRow header;

	if (registry == NULL || index >= registry->nblocks || slot >= BLOCK_SLOTS)
		return false;
	block = &registry->blocks[index];
	if (block->chunk != NULL)
		return block->chunk->storage_id != storage_id;
	return tx_spool_read((block->spool_step + slot) * SPOOL_STEP, &header, sizeof(header)) &&
		   header.storage_id != (storage_id ^ spool_secret);
}

void
tx_tids_end_transaction(void)
{
	if (registry != NULL)
		first_block += registry->nblocks;
	registry = NULL;
	tx_spool_reset();
}
