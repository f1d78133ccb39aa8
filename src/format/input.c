/*
 * input.c
 *	  Reads parts of files and checks their checksums.
 *
 * Files are read, not mapped: a mapped file that is cut short or unreadable kills the process.
 */
#include "postgres.h"

#include <fcntl.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "portability/instr_time.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "format/bloom.h"
#include "format/chunk_cache.h"
#include "format/column.h"
#include "format/crc.h"
#include "format/input.h"
#include "storage/directory.h"

/* The first read of a file takes this much of its end, which is all of a small one. */
#define FIRST_READ 8192

#define MAX_KEPT_SCRATCH (1024 * 1024)
#define MAX_READ_AHEAD (128 * 1024)
#define READ_STEP (16 * 1024 * 1024)

/* Linux drops what a request has beyond the device's read-ahead, which is seldom less than this. */
#define PREFETCH_STEP (128 * 1024)

/*
 * Prefetching what is cached would slow a scan by a twentieth.  So it goes on for this many reads
 * after one that took longer than copying could: so many microseconds, and one for each kilobyte.
 */
#define PREFETCHED_READS 1024
#define SLOW_READ_MICROSECONDS 25

/* No chunk starts here. */
#define FOOTER_BLOCK_OFFSET PG_UINT64_MAX

/* Reading a smaller footer costs a process little more than opening its file. */
#define MIN_SHARED_FOOTER (2 * FIRST_READ)

/* A footer's block: this, the footer and trailer, and then a small file's other bytes. */
typedef struct FooterBlock
{
	TxFooter footer;
	const char *origin; /* what that points into: `bytes`, unless the block is a copy */
	uint64 footer_offset;
	const char *contents;
	int64 file_size;
	int64 rows; /* as its last row group says, which is far away in memory */
	char bytes[FLEXIBLE_ARRAY_MEMBER];
} FooterBlock;

typedef enum PartUse
{
	FOR_ONCE,	/* uses the cache, but does not add to it */
	FOR_SCAN,	/* the same, for a chunk whose successors may be wanted next */
	FOR_LOOKUP, /* is cached if the cache wants it */
	FOR_SHARING /* must outlast the loading of a chunk */
} PartUse;

typedef struct Part
{
	TxExtent extent;
	bool compressed;
	PartUse use;
	int column; /* these two are for FOR_SCAN */
	int group;
} Part;

typedef struct Scratch
{
	char *data;
	size_t size;
} Scratch;

static Scratch stored_scratch;
static Scratch inflated_scratch;
static Scratch shared_scratch;

/* If this is set, the stored scratch holds those bytes of its file, read ahead and unchecked. */
static const TxFileReader *stored_reader;
static uint64 stored_start;
static uint64 stored_end;

/* The last chunk's shared table, pinned so that loading the chunk itself cannot evict it. */
static TxBlock *shared_block;

static int reads_to_prefetch;

static dlist_head open_readers = DLIST_STATIC_INIT(open_readers);

void
tx_input_damaged(const TxFileReader *reader, const char *problem)
{
	ereport(
		ERROR, errcode(ERRCODE_DATA_CORRUPTED),
		errmsg("file \"%s\" of txtable %s \"%s\" is damaged: %s",
			   tx_file_path(&reader->storage, &reader->file),
			   reader->schema->key.is_tree ? "index" : "table", reader->schema->name, problem),
		reader->schema->key.is_tree ?
			errhint("Run REINDEX on it.") :
			errhint(
				"txtable.verify() lists the damage. Restore the file from a backup or a standby."));
}

static void
report_newer_format(const TxFileReader *reader, const char *what, uint32 number)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("file \"%s\" of txtable table \"%s\" has %s %u, which this release cannot read",
				   tx_file_path(&reader->storage, &reader->file), reader->schema->name, what,
				   number),
			errhint("Install the release of txtable that wrote it, or a later one."));
}

const char *
tx_input_malformed(const TxFileReader *reader, int group, AttrNumber attno)
{
	int encoding = tx_take_unknown_encoding();

	if (encoding >= 0)
		report_newer_format(reader, "encoding", encoding);
	return psprintf("column %d of row group %d is malformed", attno, group);
}

static void
free_scratch(Scratch *scratch)
{
	if (scratch->data != NULL)
		pfree(scratch->data);
	*scratch = (Scratch){0};
}

static size_t
measure_scratch(TxKept *kept)
{
	return stored_scratch.size + inflated_scratch.size + shared_scratch.size;
}

static void
evict_scratch(TxKept *kept)
{
	stored_reader = NULL;
	free_scratch(&stored_scratch);
	free_scratch(&inflated_scratch);
	free_scratch(&shared_scratch);
}

static const TxKeptKind scratch_kind = {measure_scratch, evict_scratch};
static TxKept kept_scratch = {&scratch_kind};

static char *
reserve_scratch(Scratch *scratch, size_t size)
{
	if (scratch->data == NULL || size > scratch->size)
	{
		size += Min(size, MAX_KEPT_SCRATCH / 8);
		free_scratch(scratch);
		scratch->data = MemoryContextAllocHuge(TopMemoryContext, size + TX_SLACK);
		scratch->size = size;
	}
	return scratch->data;
}

static inline void
unpin_shared_table(void)
{
	if (shared_block != NULL)
		tx_cache_unpin(shared_block);
	shared_block = NULL;
}

void
tx_input_release(void)
{
	unpin_shared_table();
	tx_chunk_cache_release();
	if (unlikely(stored_scratch.size > MAX_KEPT_SCRATCH))
	{
		stored_reader = NULL;
		free_scratch(&stored_scratch);
	}
	if (unlikely(inflated_scratch.size > MAX_KEPT_SCRATCH))
		free_scratch(&inflated_scratch);
	if (unlikely(shared_scratch.size > MAX_KEPT_SCRATCH))
		free_scratch(&shared_scratch);
}

static void
close_descriptor(TxFileReader *reader)
{
	File descriptor = reader->descriptor;

	if (descriptor < 0)
		return;
	reader->descriptor = -1;
	dlist_delete(&reader->open_node);
	FileClose(descriptor);
}

/* An open descriptor would keep a removed file's space from being given back. */
void
tx_files_end_transaction(void)
{
	while (!dlist_is_empty(&open_readers))
		close_descriptor(dlist_head_element(TxFileReader, open_node, &open_readers));
	tx_scan_buffers_empty_all();
	tx_input_release();
}

static void
close_reader(void *arg)
{
	TxFileReader *reader = arg;

	if (stored_reader == reader)
		stored_reader = NULL;
	for (uint32 i = 0; reader->buffers != NULL && i < reader->footer->ncolumns; i++)
		if (reader->buffers[i] != NULL)
			tx_scan_buffer_empty(reader->buffers[i]);
	close_descriptor(reader);
	if (reader->footer_block != NULL)
		tx_cache_unpin(reader->footer_block);
	tx_chunk_cache_unpin(&reader->footer_pin);
}

static const char *
open_descriptor(TxFileReader *reader)
{
	char *path;

	if (reader->descriptor >= 0)
		return NULL;
	path = tx_file_path(&reader->storage, &reader->file);
	reader->descriptor = PathNameOpenFile(path, O_RDONLY | PG_BINARY);
	if (reader->descriptor < 0)
	{
		if (errno == ENOENT)
			return "it is missing";
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not open file \"%s\" of txtable table \"%s\": %m", path,
					   reader->schema->name));
	}
	dlist_push_head(&open_readers, &reader->open_node);
	pfree(path);
	return NULL;
}

static void
report_read_failure(const TxFileReader *reader)
{
	ereport(ERROR, errcode_for_file_access(),
			errmsg("could not read file \"%s\" of txtable table \"%s\": %m",
				   FilePathName(reader->descriptor), reader->schema->name));
}

/* Notes whether it had to wait for the disk. */
static int
read_and_time(File descriptor, char *out, int size, uint64 offset)
{
	instr_time start;
	instr_time elapsed;
	int done;

	INSTR_TIME_SET_CURRENT(start);
	done = (int) FileRead(descriptor, out, size, (off_t) offset, WAIT_EVENT_DATA_FILE_READ);
	if (done < 0)
		return done;
	INSTR_TIME_SET_CURRENT(elapsed);
	INSTR_TIME_SUBTRACT(elapsed, start);
	if (INSTR_TIME_GET_MICROSEC(elapsed) > SLOW_READ_MICROSECONDS + (uint64) size / 1024)
		reads_to_prefetch = effective_io_concurrency > 0 ? PREFETCHED_READS : 0;
	else if (reads_to_prefetch > 0)
		reads_to_prefetch--;
	return done;
}

static const char *
read_bytes(TxFileReader *reader, uint64 offset, size_t size, char *out)
{
	const char *problem = open_descriptor(reader);

	while (problem == NULL && size > 0)
	{
		int done = read_and_time(reader->descriptor, out, (int) Min(size, READ_STEP), offset);

		if (done < 0)
			report_read_failure(reader);
		if (done == 0)
			return psprintf("it is shorter than " INT64_FORMAT " bytes", reader->file.bytes);
		out += done;
		offset += done;
		size -= done;
		CHECK_FOR_INTERRUPTS();
	}
	return problem;
}

const char *
tx_input_check_size(TxFileReader *reader)
{
	const char *problem = open_descriptor(reader);
	int64 size;

	if (problem != NULL)
		return problem;
	if ((size = FileSize(reader->descriptor)) < 0)
		report_read_failure(reader);
	if (size == reader->file.bytes)
		return NULL;
	return psprintf("it has " INT64_FORMAT " bytes instead of " INT64_FORMAT, size,
					reader->file.bytes);
}

static const char *
check_footer(const TxFileReader *reader, const TxTrailer *trailer, FooterBlock *block)
{
	bool known = trailer->format_version >= 1 && trailer->format_version <= TX_FILE_VERSION;
	int unknown_tag;

	if (tx_crc(block->bytes, trailer->footer_size + offsetof(TxTrailer, crc)) != trailer->crc)
		return known ? "its footer has a wrong checksum" :
					   psprintf("its footer has a wrong checksum, and claims format version %u",
								trailer->format_version);
	if (!known)
		report_newer_format(reader, "format version", trailer->format_version);
	if (tx_footer_open(&block->footer, trailer->format_version, block->bytes, trailer->footer_size,
					   &unknown_tag))
	{
		block->rows = block->footer.groups[block->footer.ngroups - 1].end_row;
		return NULL;
	}
	if (unknown_tag >= 0)
		report_newer_format(reader, "required section", unknown_tag);
	return "its footer is malformed";
}

static const char *
use_footer(TxFileReader *reader, const FooterBlock *block)
{
	const TxFooter *footer = &block->footer;

	if (block->origin != block->bytes)
	{
		reader->shared_footer = block->footer;
		tx_footer_move(&reader->shared_footer, block->origin, block->bytes);
		footer = &reader->shared_footer;
	}
	if (footer->head.storage_id != reader->storage.id ||
		footer->head.file_number != reader->file.number)
		return "it holds the contents of another file";
	if (block->file_size != reader->file.bytes || block->rows != reader->file.rows)
		return "its size or its number of rows is not what the table's manifest says";
	reader->footer = footer;
	reader->footer_offset = block->footer_offset;
	reader->contents = block->contents;
	if (reader->contents != NULL)
		close_descriptor(reader);
	return NULL;
}

/* The result is in a new, unfinished block of the cache if `cached` is given. */
static const char *
read_footer(TxFileReader *reader, TxBlock **cached, FooterBlock **result)
{
	char tail[FIRST_READ];
	int64 file_size = reader->file.bytes;
	size_t tail_size = Min(file_size, FIRST_READ);
	size_t size; /* of footer and trailer */
	size_t space;
	TxTrailer trailer;
	FooterBlock *block;
	const char *problem;

	if (file_size < (int64) sizeof(trailer))
		return "it is too short to have a footer";
	if ((problem = read_bytes(reader, file_size - tail_size, tail_size, tail)) != NULL)
		return problem;
	memcpy(&trailer, tail + tail_size - sizeof(trailer), sizeof(trailer));
	size = trailer.footer_size + sizeof(trailer);
	if (trailer.magic != TX_FILE_MAGIC || size > (size_t) file_size ||
		trailer.footer_size > TX_MAX_FOOTER_SIZE)
		return "it does not end in a footer";

	space = offsetof(FooterBlock, bytes) + (file_size <= FIRST_READ ? file_size : size);
	if (cached != NULL)
		block = (FooterBlock *) (*cached = tx_cache_allocate(space))->data;
	else
		block = palloc(space + TX_SLACK);
	*result = block;
	block->origin = block->bytes;
	block->file_size = file_size;
	block->footer_offset = file_size - size;
	block->contents = NULL;
	if (file_size <= FIRST_READ)
		block->contents = memcpy(block->bytes + size, tail, block->footer_offset);
	if (size <= tail_size)
		memcpy(block->bytes, tail + tail_size - size, size);
	else if ((problem = read_bytes(reader, block->footer_offset, size, block->bytes)) != NULL)
		return problem;
	return check_footer(reader, &trailer, block);
}

static const FooterBlock *
pin_shared_footer(TxFileReader *reader, TxBlockId id)
{
	if (reader->file.bytes < MIN_SHARED_FOOTER || !tx_chunk_cache_enabled())
		return NULL;
	return (const FooterBlock *) tx_chunk_cache_pin(id, &reader->footer_pin);
}

/* Takes the footer from either cache, or else from the file.  Only a sound one is cached. */
static const char *
use_cached_footer(TxFileReader *reader)
{
	TxBlockId id = {reader->file.number, FOOTER_BLOCK_OFFSET};
	TxBlock *cached = tx_cache_find(id);
	const FooterBlock *shared;
	FooterBlock *block;
	const char *problem;

	if (cached == NULL)
	{
		if ((shared = pin_shared_footer(reader, id)) != NULL)
			return use_footer(reader, shared);
		if ((problem = read_footer(reader, &cached, &block)) != NULL ||
			(problem = use_footer(reader, block)) != NULL)
			return problem;
		if (cached->size >= MIN_SHARED_FOOTER && tx_chunk_cache_enabled())
		{
			Assert(block->contents == NULL);
			tx_chunk_cache_offer(id, cached->data, cached->size, true);
			if ((shared = pin_shared_footer(reader, id)) != NULL)
			{
				tx_cache_abandon(cached);
				return use_footer(reader, shared);
			}
		}
		tx_cache_insert(cached, id);
	}
	tx_cache_pin(cached);
	reader->footer_block = cached;
	return use_footer(reader, (const FooterBlock *) cached->data);
}

const char *
tx_input_open(TxSchema *schema, const TxStorage *storage, const TxFile *file, bool use_cache,
			  TxFileReader **result)
{
	TxFileReader *reader = palloc(sizeof(TxFileReader));
	FooterBlock *block;
	const char *problem;

	*reader = (TxFileReader){schema,
							 *storage,
							 *file,
							 CurrentMemoryContext,
							 {close_reader, reader},
							 .uses_cache = use_cache,
							 .descriptor = -1};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &reader->on_reset);
	*result = reader;

	if (use_cache)
		return use_cached_footer(reader);
	problem = read_footer(reader, NULL, &block);
	return problem != NULL ? problem : use_footer(reader, block);
}

static TxScanBuffer *
buffer_of(TxFileReader *reader, int column)
{
	if (reader->buffers == NULL)
		reader->buffers = MemoryContextAllocZero(reader->context,
												 reader->footer->ncolumns * sizeof(TxScanBuffer *));
	if (reader->buffers[column] == NULL)
		reader->buffers[column] = tx_scan_buffer_create(reader->context, reader->footer, column);
	return reader->buffers[column];
}

static const char *
prefetch(TxFileReader *reader, TxScanBuffer *buffer)
{
	const char *problem = open_descriptor(reader);
	uint64 offset;
	size_t size;

	while (problem == NULL && reads_to_prefetch > 0 &&
		   tx_scan_buffer_foresee(buffer, &offset, &size))
		for (size_t done = 0; done < size; done += PREFETCH_STEP)
			(void) FilePrefetch(reader->descriptor, (off_t) (offset + done),
								(int) Min(size - done, PREFETCH_STEP),
								WAIT_EVENT_DATA_FILE_PREFETCH);
	return problem;
}

/* Sets *data if a scan's chunk is in its column's buffer, or is worth filling that for. */
static const char *
read_through_buffer(TxFileReader *reader, const Part *part, const char **data)
{
	TxScanBuffer *buffer = buffer_of(reader, part->column);
	const char *problem;
	size_t size;
	char *space;

	if ((*data = tx_scan_buffer_find(buffer, part->group, &part->extent)) != NULL)
		return NULL;
	if ((problem = prefetch(reader, buffer)) != NULL ||
		(space = tx_scan_buffer_move(buffer, part->group, reader->footer_offset, &size)) == NULL)
		return problem;
	if ((problem = read_bytes(reader, part->extent.offset, size, space)) != NULL)
		return problem;
	tx_scan_buffer_filled(buffer, part->extent.offset, size);
	*data = space;
	return NULL;
}

/* Gets bytes as they are on disk, with as few system calls as it can. */
static const char *
read_extent(TxFileReader *reader, const TxExtent *part, const char **data)
{
	uint64 end = part->offset + part->size;

	if (reader->contents != NULL)
		*data = reader->contents + part->offset;
	else if (stored_reader == reader && part->offset >= stored_start && end <= stored_end)
		*data = stored_scratch.data + (part->offset - stored_start);
	else
	{
		size_t size = Max(end, reader->read_ahead_to) - part->offset;
		char *space;
		const char *problem;

		size = size <= MAX_READ_AHEAD ? size : part->size;
		space = reserve_scratch(&stored_scratch, size);
		stored_reader = NULL;
		if ((problem = read_bytes(reader, part->offset, size, space)) != NULL)
			return problem;
		if (size > part->size)
			stored_reader = reader;
		stored_start = part->offset;
		stored_end = part->offset + size;
		*data = space;
	}
	return NULL;
}

static const char *
read_part(TxFileReader *reader, const Part *part, const char **data)
{
	const char *problem = NULL;

	tx_budget_hold(&kept_scratch);
	*data = NULL;
	if (part->use == FOR_SCAN && reader->contents == NULL &&
		!tx_footer_group_is_alone(reader->footer, part->group))
		problem = read_through_buffer(reader, part, data);
	if (problem == NULL && *data == NULL)
		problem = read_extent(reader, &part->extent, data);
	if (problem == NULL && tx_crc(*data, part->extent.size) != part->extent.crc)
		problem = "wrong checksum";
	return problem;
}

void
tx_input_read_ahead(TxFileReader *reader, uint64 end)
{
	reader->read_ahead_to = Min(end, reader->footer_offset);
	stored_reader = NULL;
}

/* If so, the caches could spare only its checksum, and asking them costs more than that. */
static inline bool
was_read_ahead(const TxFileReader *reader, const Part *part)
{
	return part->use == FOR_SCAN && !part->compressed && reader->buffers != NULL &&
		   reader->buffers[part->column] != NULL &&
		   tx_scan_buffer_holds(reader->buffers[part->column], &part->extent);
}

/* Every chunk asks for its shared table, so that counts only when it is not at hand. */
static inline void
count_part(TxFileReader *reader, const Part *part, bool cached)
{
	if (reader->meter == NULL || (cached && part->use == FOR_SHARING))
		return;
	reader->meter->bytes += part->extent.size;
	reader->meter->cached_bytes += cached ? part->extent.size : 0;
}

/* Gives the checked and inflated bytes, and the block of the cache that has them, or NULL. */
static const char *
load_part(TxFileReader *reader, const Part *part, TxBytes *bytes, TxBlock **block)
{
	const TxExtent *extent = &part->extent;
	TxBlockId id = {reader->file.number, extent->offset};
	bool use_cache = reader->uses_cache && (part->compressed || reader->contents == NULL) &&
					 !was_read_ahead(reader, part);
	bool use_shared = use_cache && part->use != FOR_SHARING && tx_chunk_cache_enabled();
	size_t size = extent->size;
	const char *problem;
	const char *data;
	char *space = NULL;

	if (extent->offset > reader->footer_offset || size > reader->footer_offset - extent->offset)
		return "it points outside itself";
	*block = NULL;
	if (use_shared && tx_chunk_cache_find(id, bytes))
	{
		count_part(reader, part, true);
		return NULL;
	}
	use_cache &= !use_shared;
	if ((*block = use_cache ? tx_cache_find(id) : NULL) != NULL)
	{
		*bytes = (TxBytes){(*block)->data, (*block)->data + (*block)->size};
		count_part(reader, part, true);
		return NULL;
	}
	count_part(reader, part, reader->contents != NULL);
	if ((problem = read_part(reader, part, &data)) != NULL)
		return problem;
	if (part->compressed && !tx_chunk_inflated_size(data, extent->size, &size))
		return "malformed zstd frame";

	if (use_cache &&
		(part->use == FOR_SHARING || (part->use == FOR_LOOKUP && tx_cache_wants(id, size))))
		space = (*block = tx_cache_allocate(size))->data;
	else if (part->use == FOR_SHARING)
		space = reserve_scratch(&shared_scratch, size);
	else if (part->compressed)
		space = reserve_scratch(&inflated_scratch, size);

	if (part->compressed && !tx_chunk_inflate(data, extent->size, space, size))
		return "malformed zstd frame";
	if (!part->compressed && space != NULL)
		memcpy(space, data, size);
	if (*block != NULL)
		tx_cache_insert(*block, id);
	data = space != NULL ? space : data;
	if (use_shared && part->use == FOR_LOOKUP)
		tx_chunk_cache_offer(id, data, size, part->compressed);
	*bytes = (TxBytes){data, data + size};
	return NULL;
}

static const char *
load_shared_table(TxFileReader *reader, int group, AttrNumber attno, TxChunk *chunk)
{
	const TxSharedEntry *entry = tx_footer_shared_table(reader->footer, TX_COLUMN_INDEX(attno),
														chunk->entry->encoding, group);
	const char *problem;
	TxBlock *block;

	unpin_shared_table();
	if (entry == NULL || entry->extent.size == 0)
		return "no shared table";
	problem =
		load_part(reader, &(Part){entry->extent, (entry->flags & TX_CHUNK_ZSTD) != 0, FOR_SHARING},
				  &chunk->shared, &block);
	if (problem != NULL)
		return psprintf("%s in a shared table", problem);
	if ((shared_block = block) != NULL)
		tx_cache_pin(block);
	chunk->shared_place = 1 + (entry - reader->footer->shared);
	return NULL;
}

const char *
tx_input_chunk(TxFileReader *reader, int group, AttrNumber attno, TxAccess access, TxChunk *chunk)
{
	const TxFooter *footer = reader->footer;
	const TxColumnEntry *column = tx_input_column(reader, attno);
	const TxChunkEntry *entry = tx_footer_chunk(footer, column, group);
	TxColumnType type = tx_column_type(reader->schema, attno);
	const char *problem = NULL;
	TxBlock *block;
	Part part;

	Assert(group >= 0 && (uint32) group < footer->ngroups);
	if (column->typlen != type.typlen || TX_KIND_BY_VALUE(column->kind) != type.byval)
		return psprintf("column %d is not of the table's type", attno);
	*chunk = (TxChunk){entry, tx_footer_group_rows(footer, group), column->kind, type.typlen,
					   type.alignment};
	if (entry->size == 0)
		return NULL;

	part = (Part){{footer->groups[group].offset + entry->offset, entry->size, entry->crc},
				  (entry->flags & TX_CHUNK_ZSTD) != 0,
				  access == TX_ACCESS_SCAN ? FOR_SCAN : FOR_LOOKUP,
				  TX_COLUMN_INDEX(attno),
				  group};
	if (entry->flags & TX_CHUNK_SHARED)
		problem = load_shared_table(reader, group, attno, chunk);
	if (problem == NULL)
		problem = load_part(reader, &part, &chunk->bytes, &block);
	return problem == NULL ? NULL : psprintf("%s (column %d, row group %d)", problem, attno, group);
}

const char *
tx_input_stored(TxFileReader *reader, const TxExtent *extent, int column, int group,
				const char **data)
{
	Part part = {*extent, false, group >= 0 ? FOR_SCAN : FOR_ONCE, column, group};

	if (extent->offset > reader->footer_offset ||
		extent->size > reader->footer_offset - extent->offset)
		return "it points outside itself";
	return read_part(reader, &part, data);
}

const char *
tx_input_filter(TxFileReader *reader, const TxExtent *entry, TxAccess access, TxBytes *filter)
{
	Part part = {*entry, false, access == TX_ACCESS_SCAN ? FOR_ONCE : FOR_LOOKUP};
	const char *problem = NULL;
	TxBlock *block;

	*filter = (TxBytes){0};
	if (entry->size > 0)
		problem = load_part(reader, &part, filter, &block);
	if (problem == NULL && (filter->end - filter->next) % TX_BLOOM_BLOCK != 0)
		problem = "wrong size";
	return problem == NULL ?
			   NULL :
			   psprintf("%s (Bloom filter at offset " UINT64_FORMAT ")", problem, entry->offset);
}

bool
tx_input_may_have(TxFileReader *reader, const TxExtent *entry, uint64 hash)
{
	TxBytes filter;

	tx_input_check(reader, tx_input_filter(reader, entry, TX_ACCESS_RANDOM, &filter));
	return tx_bloom_may_have(filter.next, filter.end - filter.next, hash);
}

const char *
tx_input_key(const TxFileReader *reader, uint32 place, Datum *key)
{
	const TxFooter *footer = reader->footer;
	const char *next = footer->literals + place;

	if (!tx_key_deserialize(&reader->schema->key, &next, footer->literals + footer->literals_size,
							key))
		return "a key in its footer is malformed";
	return NULL;
}
