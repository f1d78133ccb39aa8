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
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "format/bloom.h"
#include "format/column.h"
#include "format/crc.h"
#include "format/input.h"
#include "storage/directory.h"

/* The first read of a file takes this much of its end, which is all of a small one. */
#define FIRST_READ 8192

#define MAX_KEPT_SCRATCH (1024 * 1024)
#define MAX_READ_AHEAD (128 * 1024)
#define READ_STEP (16 * 1024 * 1024)

/* No chunk starts here. */
#define FOOTER_BLOCK_OFFSET PG_UINT64_MAX

/* A footer's block: this, the footer and trailer, and then a small file's other bytes. */
typedef struct FooterBlock
{
	TxFooter footer;
	uint64 footer_offset;
	const char *contents;
	int64 file_size;
	char bytes[FLEXIBLE_ARRAY_MEMBER];
} FooterBlock;

typedef struct Scratch
{
	char *data;
	size_t size;
} Scratch;

static Scratch stored_scratch;
static Scratch inflated_scratch;

/* If this is set, the stored scratch holds those bytes of its file, read ahead and unchecked. */
static const TxFileReader *stored_reader;
static uint64 stored_start;
static uint64 stored_end;

static dlist_head open_readers = DLIST_STATIC_INIT(open_readers);

void
tx_input_damaged(const TxFileReader *reader, const char *problem)
{
	ereport(
		ERROR, errcode(ERRCODE_DATA_CORRUPTED),
		errmsg("file \"%s\" of txtable table \"%s\" is damaged: %s",
			   tx_file_path(&reader->storage, &reader->file), reader->schema->name, problem),
		errhint("txtable.verify() lists the damage. Restore the file from a backup or a standby."));
}

const char *
tx_input_malformed(int group, AttrNumber attno)
{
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
	return stored_scratch.size + inflated_scratch.size;
}

static void
evict_scratch(TxKept *kept)
{
	stored_reader = NULL;
	free_scratch(&stored_scratch);
	free_scratch(&inflated_scratch);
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

void
tx_input_release(void)
{
	if (unlikely(stored_scratch.size > MAX_KEPT_SCRATCH))
	{
		stored_reader = NULL;
		free_scratch(&stored_scratch);
	}
	if (unlikely(inflated_scratch.size > MAX_KEPT_SCRATCH))
		free_scratch(&inflated_scratch);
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
	tx_input_release();
}

static void
close_reader(void *arg)
{
	TxFileReader *reader = arg;

	if (stored_reader == reader)
		stored_reader = NULL;
	close_descriptor(reader);
	if (reader->footer_block != NULL)
		tx_cache_unpin(reader->footer_block);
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

static const char *
read_bytes(TxFileReader *reader, uint64 offset, size_t size, char *out)
{
	const char *problem = open_descriptor(reader);

	while (problem == NULL && size > 0)
	{
		int done = FileRead(reader->descriptor, out, Min(size, READ_STEP), offset,
							WAIT_EVENT_DATA_FILE_READ);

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
	bool known = trailer->format_version == TX_FORMAT_VERSION;

	if (tx_crc(block->bytes, trailer->footer_size + offsetof(TxTrailer, crc)) != trailer->crc)
		return known ? "its footer has a wrong checksum" :
					   psprintf("its footer has a wrong checksum, and claims format version %u",
								trailer->format_version);
	if (!known)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("file \"%s\" of txtable table \"%s\" has format version %u, but this release "
				   "reads version %d",
				   tx_file_path(&reader->storage, &reader->file), reader->schema->name,
				   trailer->format_version, TX_FORMAT_VERSION),
			errhint("Install the release of txtable that wrote it."));
	if (!tx_footer_open(&block->footer, block->bytes, trailer->footer_size))
		return "its footer is malformed";
	return NULL;
}

static const char *
check_identity(const TxFileReader *reader, const FooterBlock *block)
{
	const TxFooter *footer = &block->footer;

	if (footer->head.storage_id != reader->storage.id ||
		footer->head.file_number != reader->file.number)
		return "it holds the contents of another file";
	if (block->file_size != reader->file.bytes ||
		footer->groups[footer->head.ngroups - 1].end_row != reader->file.rows)
		return "its size or its number of rows is not what the table's manifest says";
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

const char *
tx_input_open(TxSchema *schema, const TxStorage *storage, const TxFile *file, bool use_cache,
			  TxFileReader **result)
{
	TxFileReader *reader = palloc(sizeof(TxFileReader));
	TxBlockId id = {file->number, FOOTER_BLOCK_OFFSET};
	TxBlock *cached = use_cache ? tx_cache_find(id) : NULL;
	FooterBlock *block = cached != NULL ? (FooterBlock *) cached->data : NULL;
	bool is_new = cached == NULL;
	const char *problem;

	*reader = (TxFileReader){
		schema, *storage, *file, CurrentMemoryContext, {close_reader, reader}, .descriptor = -1};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &reader->on_reset);
	*result = reader;

	if ((is_new && (problem = read_footer(reader, use_cache ? &cached : NULL, &block)) != NULL) ||
		(problem = check_identity(reader, block)) != NULL)
		return problem;
	if (use_cache)
	{
		if (is_new)
			tx_cache_insert(cached, id);
		tx_cache_pin(cached);
		reader->footer_block = cached;
	}
	reader->footer = &block->footer;
	reader->footer_offset = block->footer_offset;
	reader->contents = block->contents;
	if (reader->contents != NULL)
		close_descriptor(reader);
	return NULL;
}

/* Gets a part's bytes as they are on disk, with as few system calls as it can. */
static const char *
read_part(TxFileReader *reader, const TxExtent *part, const char **data)
{
	uint64 end = part->offset + part->size;

	tx_budget_hold(&kept_scratch);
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
	return tx_crc(*data, part->size) == part->crc ? NULL : "wrong checksum";
}

void
tx_input_read_ahead(TxFileReader *reader, uint64 end)
{
	reader->read_ahead_to = Min(end, reader->footer_offset);
	stored_reader = NULL;
}

static const char *
load_part(TxFileReader *reader, const TxExtent *part, bool compressed, TxAccess access,
		  TxBytes *bytes)
{
	TxBlockId id = {reader->file.number, part->offset};
	bool use_cache = reader->footer_block != NULL && (compressed || reader->contents == NULL);
	size_t size = part->size;
	const char *problem;
	const char *data;
	TxBlock *block;

	if (part->offset > reader->footer_offset || size > reader->footer_offset - part->offset)
		return "it points outside itself";
	if ((block = use_cache ? tx_cache_find(id) : NULL) != NULL)
	{
		*bytes = (TxBytes){block->data, block->data + block->size};
		return NULL;
	}
	if ((problem = read_part(reader, part, &data)) != NULL)
		return problem;
	if (compressed && !tx_chunk_inflated_size(data, part->size, &size))
		return "malformed zstd frame";

	if (use_cache && access == TX_ACCESS_RANDOM && tx_cache_wants(id, size))
		block = tx_cache_allocate(size);
	if (compressed)
	{
		char *space = block != NULL ? block->data : reserve_scratch(&inflated_scratch, size);

		if (!tx_chunk_inflate(data, part->size, space, size))
			return "malformed zstd frame";
		data = space;
	}
	else if (block != NULL)
		memcpy(block->data, data, size);
	if (block != NULL)
		tx_cache_insert(block, id);
	*bytes = (TxBytes){data, data + size};
	return NULL;
}

const char *
tx_input_chunk(TxFileReader *reader, int group, AttrNumber attno, TxAccess access, TxChunk *chunk)
{
	const TxFooter *footer = reader->footer;
	const TxColumnEntry *column = tx_input_column(reader, attno);
	const TxChunkEntry *entry = tx_footer_chunk(footer, column, group);
	TxColumnType type = tx_column_type(reader->schema, attno);
	TxExtent part = {footer->groups[group].offset + entry->offset, entry->size, entry->crc};
	const char *problem;

	Assert(group >= 0 && (uint32) group < footer->head.ngroups);
	if (column->typlen != type.typlen || TX_KIND_BY_VALUE(column->kind) != type.byval)
		return psprintf("column %d is not of the table's type", attno);
	*chunk = (TxChunk){entry, tx_footer_group_rows(footer, group), column->kind, type.typlen,
					   type.alignment};
	if (entry->size == 0)
		return NULL;
	problem = load_part(reader, &part, (entry->flags & TX_CHUNK_ZSTD) != 0, access, &chunk->bytes);
	return problem == NULL ? NULL : psprintf("%s (column %d, row group %d)", problem, attno, group);
}

const char *
tx_input_filter(TxFileReader *reader, int index, TxAccess access, TxBytes *filter)
{
	const TxExtent *entry = &reader->footer->filters[index];
	const char *problem = NULL;

	*filter = (TxBytes){0};
	if (entry->size > 0)
		problem = load_part(reader, entry, false, access, filter);
	if (problem == NULL && (filter->end - filter->next) % TX_BLOOM_BLOCK != 0)
		problem = "wrong size";
	return problem == NULL ? NULL : psprintf("%s (Bloom filter %d)", problem, index);
}

bool
tx_input_may_have(TxFileReader *reader, int index, uint64 hash)
{
	TxBytes filter;

	tx_input_check(reader, tx_input_filter(reader, index, TX_ACCESS_RANDOM, &filter));
	return tx_bloom_may_have(filter.next, filter.end - filter.next, hash);
}

const char *
tx_input_key(const TxFileReader *reader, uint32 place, Datum *key)
{
	const TxFooter *footer = reader->footer;
	const char *next = footer->literals + place;

	if (!tx_key_deserialize(&reader->schema->key, &next,
							footer->literals + footer->head.literals_size, key))
		return "a key in its footer is malformed";
	return NULL;
}
