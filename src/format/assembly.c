/*
 * assembly.c
 *	  Gives each part of a file its place, and writes the footer that lists them.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "format/assembly.h"
#include "format/crc.h"
#include "format/input.h"
#include "storage/directory.h"

/* A stripe ends when it reaches either.  Even a column of one byte a row then gets 128 kB. */
#define STRIPE_GROUPS 64
#define STRIPE_BYTES (4 * 1024 * 1024)

/* What the dictionaries that may be shared get: each, and all together. */
#define DICTIONARY_BYTES (64 * 1024)
#define ALL_DICTIONARIES_BYTES (4 * 1024 * 1024)

typedef struct Column
{
	TxSharing sharing; /* first, for store_shared_table() */
	TxAssembly *assembly;
	TxKind kind;

	/*
	 * While every group's entry is the same, only the first is kept.  The offsets of chunks and
	 * filters that are held back are places in `held`.
	 */
	TxChunkEntry first_chunk;
	StringInfo chunks;
	StringInfo filters;

	TxDictionaryId copied_symbols; /* the file and place of the table in force, if it is a copy */
} Column;

struct TxAssembly
{
	MemoryContext context;
	const TxSchema *schema;
	TxStorage storage;
	TxFile *file;
	int ncolumns;
	Column *columns; /* by TX_COLUMN_INDEX */

	TxOutput *output; /* NULL until there is something to write */
	uint64 written;

	/* The stripe is the groups from first_held on. */
	int ngroups;
	int first_held;
	StringInfoData held;
	bool is_huge; /* its one group is written chunk by chunk, and never held whole */
	bool is_last;

	StringInfoData groups;
	StringInfoData key_filters;
	StringInfoData shared_tables;
	StringInfoData literals;
};

/* Partial upserts can add up to a row that no single statement could have written. */
static void
report_too_large(const TxAssembly *assembly, const char *what)
{
	ereport(
		ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		errmsg("%s of txtable table \"%s\" is too large for a file", what, assembly->schema->name),
		errhint("Make the table's largest values or keys shorter."));
}

static void
open_output(TxAssembly *assembly)
{
	MemoryContext caller;

	if (assembly->output != NULL)
		return;
	caller = MemoryContextSwitchTo(assembly->context);
	assembly->output = tx_output_create(&assembly->storage, assembly->file);
	MemoryContextSwitchTo(caller);
}

/* Returns the offset. */
static uint64
write_bytes(TxAssembly *assembly, const char *data, size_t size)
{
	open_output(assembly);
	tx_output_write(assembly->output, data, size);
	assembly->written += size;
	return assembly->written - size;
}

static TxExtent
write_extent(TxAssembly *assembly, StringInfo bytes)
{
	return (TxExtent){write_bytes(assembly, bytes->data, bytes->len), bytes->len,
					  tx_crc(bytes->data, bytes->len)};
}

static void
store_shared_table(TxSharing *sharing, TxEncoding encoding, int first_group, StringInfo table)
{
	Column *column = (Column *) sharing;
	TxAssembly *assembly = column->assembly;
	TxSharedEntry entry = {
		.first_group = first_group, .column = column - assembly->columns, .encoding = encoding};

	if (tx_compress_whole(table, assembly->schema->compression_level))
		entry.flags = TX_CHUNK_ZSTD;
	if (encoding == TX_ENCODING_SYMBOLS)
		column->copied_symbols = (TxDictionaryId){0};
	entry.extent = write_extent(assembly, table);
	appendBinaryStringInfo(&assembly->shared_tables, (char *) &entry, sizeof(entry));
}

TxAssembly *
tx_assembly_begin(const TxSchema *schema, const TxStorage *storage, TxFile *file, int ncolumns)
{
	TxAssembly *assembly = palloc(sizeof(TxAssembly));
	TxSharing sharing = {CurrentMemoryContext, .store = store_shared_table};
	int nstrings = 0;

	*assembly = (TxAssembly){
		CurrentMemoryContext, schema, *storage, file, ncolumns, palloc(ncolumns * sizeof(Column))};
	for (int i = 0; i < ncolumns; i++)
		nstrings += !tx_column_type(schema, TX_ATTR_DETAIL + i).byval;
	sharing.max_bytes = Min(ALL_DICTIONARIES_BYTES / Max(nstrings, 1), DICTIONARY_BYTES);
	for (int i = 0; i < ncolumns; i++)
		assembly->columns[i] = (Column){sharing, assembly};
	initStringInfo(&assembly->held);
	initStringInfo(&assembly->groups);
	initStringInfo(&assembly->key_filters);
	initStringInfo(&assembly->shared_tables);
	initStringInfo(&assembly->literals);
	return assembly;
}

StringInfo
tx_assembly_literals(TxAssembly *assembly)
{
	return &assembly->literals;
}

int64
tx_assembly_bytes(const TxAssembly *assembly)
{
	return assembly->written + assembly->held.len;
}

static inline TxGroupEntry *
group_entry(TxAssembly *assembly, int group)
{
	return (TxGroupEntry *) assembly->groups.data + group;
}

/* Writes the column's filters in this stripe, and then its chunks. */
static void
write_column(TxAssembly *assembly, Column *column)
{
	for (int group = assembly->first_held; column->filters != NULL && group < assembly->ngroups;
		 group++)
	{
		TxExtent *filter = (TxExtent *) column->filters->data + group;

		filter->offset = write_bytes(assembly, assembly->held.data + filter->offset, filter->size);
	}
	for (int group = assembly->first_held; group < assembly->ngroups; group++)
	{
		TxChunkEntry *chunk = column->chunks != NULL ?
								  (TxChunkEntry *) column->chunks->data + group :
								  &column->first_chunk;
		uint64 offset = assembly->written - group_entry(assembly, group)->offset;

		if (chunk->size == 0)
			continue;
		if (offset > PG_UINT32_MAX)
			report_too_large(assembly, "a row");
		write_bytes(assembly, assembly->held.data + chunk->offset, chunk->size);
		chunk->offset = offset;
	}
}

static void
clear_held(TxAssembly *assembly)
{
	resetStringInfo(&assembly->held);
	if (assembly->held.maxlen > 2 * STRIPE_BYTES)
	{
		MemoryContext caller = MemoryContextSwitchTo(assembly->context);

		pfree(assembly->held.data);
		initStringInfo(&assembly->held);
		MemoryContextSwitchTo(caller);
	}
}

static void
end_stripe(TxAssembly *assembly)
{
	if (!assembly->is_huge && assembly->first_held < assembly->ngroups)
	{
		for (int group = assembly->first_held; group < assembly->ngroups; group++)
			group_entry(assembly, group)->offset = assembly->written;
		for (int i = 0; i < assembly->ncolumns; i++)
			write_column(assembly, &assembly->columns[i]);
		clear_held(assembly);
	}
	assembly->first_held = assembly->ngroups;
}

void
tx_assembly_begin_group(TxAssembly *assembly, const TxGroupEntry *group, size_t nbytes,
						bool is_last)
{
	bool is_huge = nbytes > 2 * STRIPE_BYTES;

	if (is_huge || assembly->is_huge || assembly->held.len >= STRIPE_BYTES ||
		assembly->ngroups - assembly->first_held == STRIPE_GROUPS)
		end_stripe(assembly);
	assembly->is_huge = is_huge;
	assembly->is_last = is_last;
	appendBinaryStringInfo(&assembly->groups, (const char *) group, sizeof(*group));
	group_entry(assembly, assembly->ngroups++)->offset = assembly->written;
}

static StringInfo
make_entries(TxAssembly *assembly)
{
	MemoryContext caller = MemoryContextSwitchTo(assembly->context);
	StringInfo entries = makeStringInfo();

	MemoryContextSwitchTo(caller);
	return entries;
}

/* The filter is what is held from `start` on. */
static void
add_filter_entry(TxAssembly *assembly, Column *column, int start)
{
	TxExtent entry = {start, assembly->held.len - start};

	entry.crc = tx_crc(assembly->held.data + entry.offset, entry.size);
	if (column->filters == NULL)
		column->filters = make_entries(assembly);
	appendBinaryStringInfo(column->filters, (char *) &entry, sizeof(entry));
}

static void
add_chunk_entry(TxAssembly *assembly, Column *column, int group, const TxChunkEntry *entry)
{
	if (group == 0)
		column->first_chunk = *entry;
	if (column->chunks == NULL)
	{
		if (group == 0 ||
			(entry->size == 0 && memcmp(entry, &column->first_chunk, sizeof(*entry)) == 0))
			return;
		column->chunks = make_entries(assembly);
		for (int i = 0; i < group; i++)
			appendBinaryStringInfo(column->chunks, (char *) &column->first_chunk, sizeof(*entry));
	}
	appendBinaryStringInfo(column->chunks, (const char *) entry, sizeof(*entry));
}

/* The chunk is what is held from `start` on. */
static void
end_chunk(TxAssembly *assembly, Column *column, TxChunkEntry *entry, int start)
{
	entry->offset = entry->size > 0 ? start : 0;
	add_chunk_entry(assembly, column, assembly->ngroups - 1, entry);
	if (assembly->is_huge)
	{
		write_column(assembly, column);
		clear_held(assembly);
	}
}

void
tx_assembly_add_chunk(TxAssembly *assembly, int index, TxColumnBuffer *buffer, int nrows)
{
	Column *column = &assembly->columns[index];
	int group = assembly->ngroups - 1;
	TxChunkEntry entry;
	int start = assembly->held.len;

	column->kind = buffer->kind;
	column->sharing.group = group;
	if (buffer->hash != NULL)
	{
		tx_column_write_filter(buffer, &assembly->held);
		add_filter_entry(assembly, column, start);
	}

	/* The only group of a file has nothing to share with. */
	start = assembly->held.len;
	tx_column_flush(buffer, nrows, group == 0 && assembly->is_last ? NULL : &column->sharing,
					&entry, &assembly->literals, &assembly->held);
	end_chunk(assembly, column, &entry, start);
}

/* Puts the chunk's table in force, so that the encoder must store its own again if it uses it. */
static void
copy_symbols(TxAssembly *assembly, int index, TxColumnBuffer *buffer, TxFileReader *file,
			 int stored_group)
{
	Column *column = &assembly->columns[index];
	const TxSharedEntry *stored =
		tx_footer_shared_table(file->footer, index, TX_ENCODING_SYMBOLS, stored_group);
	TxDictionaryId id;
	TxSharedEntry entry;
	const char *bytes;

	if (stored == NULL)
		tx_input_damaged(file, "no shared table");
	id = (TxDictionaryId){file->file.number, 1 + (stored - file->footer->shared)};
	if (memcmp(&id, &column->copied_symbols, sizeof(id)) == 0)
		return;
	tx_input_check(file, tx_input_stored(file, &stored->extent, index, -1, &bytes));
	entry = *stored;
	entry.first_group = assembly->ngroups - 1;
	entry.extent.offset = write_bytes(assembly, bytes, entry.extent.size);
	appendBinaryStringInfo(&assembly->shared_tables, (char *) &entry, sizeof(entry));
	column->copied_symbols = id;
	tx_symbols_note_displaced(&buffer->memory);
}

static int64
copy_bound(TxAssembly *assembly, const TxFileReader *file, int64 bound)
{
	uint32 length;
	const char *bytes = tx_footer_string(file->footer, bound, &length);

	if (bytes == NULL)
		tx_input_damaged(file, "a bound in its footer is malformed");
	appendBinaryStringInfo(&assembly->literals, bytes, length);
	return TX_LITERAL(assembly->literals.len - length, length);
}

void
tx_assembly_copy_chunk(TxAssembly *assembly, int index, TxColumnBuffer *buffer, TxFileReader *file,
					   int stored_group)
{
	Column *column = &assembly->columns[index];
	const TxFooter *footer = file->footer;
	const TxColumnEntry *stored = &footer->columns[index];
	TxChunkEntry entry = *tx_footer_chunk(footer, stored, stored_group);
	TxExtent extent = {footer->groups[stored_group].offset + entry.offset, entry.size, entry.crc};
	int start = assembly->held.len;
	const char *bytes;
	TxBytes filter;

	Assert(buffer->count == 0 && stored->kind == buffer->kind);
	column->kind = buffer->kind;
	if (buffer->hash != NULL)
	{
		tx_input_check(file,
					   tx_input_filter(file, &footer->filters[stored->first_filter + stored_group],
									   TX_ACCESS_SCAN, &filter));
		if (filter.end > filter.next)
			appendBinaryStringInfo(&assembly->held, filter.next, filter.end - filter.next);
		add_filter_entry(assembly, column, start);
	}
	if (entry.flags & TX_CHUNK_SHARED)
		copy_symbols(assembly, index, buffer, file, stored_group);
	if ((entry.flags & TX_CHUNK_BOUNDS) && !TX_KIND_BY_VALUE(stored->kind) &&
		tx_chunk_encoding(&entry) != TX_ENCODING_DECIMAL)
	{
		entry.min = copy_bound(assembly, file, entry.min);
		entry.max = copy_bound(assembly, file, entry.max);
	}
	start = assembly->held.len;
	if (entry.size > 0)
	{
		const char *problem = tx_input_stored(file, &extent, index, stored_group, &bytes);

		if (problem != NULL)
			tx_input_damaged(file, psprintf("%s (column %d, row group %d)", problem,
											TX_ATTR_DETAIL + index, stored_group));
		appendBinaryStringInfo(&assembly->held, bytes, entry.size);
		tx_input_release();
	}
	end_chunk(assembly, column, &entry, start);
}

void
tx_assembly_add_key_filter(TxAssembly *assembly, StringInfo filter)
{
	TxExtent entry = write_extent(assembly, filter);

	appendBinaryStringInfo(&assembly->key_filters, (char *) &entry, sizeof(entry));
}

/* Returns where the section starts, for end_section(). */
static int
begin_section(StringInfo footer)
{
	tx_put_space(footer, sizeof(TxSectionHead));
	return footer->len;
}

/* An empty section is left out. */
static void
end_section(StringInfo footer, int start, TxSectionTag tag, uint16 flags)
{
	TxSectionHead head = {tag, flags, footer->len - start};
	size_t padding = -head.size % TX_SECTION_ALIGNMENT;

	memcpy(footer->data + start - sizeof(head), &head, sizeof(head));
	memset(tx_put_space(footer, padding), 0, padding);
	if (head.size == 0)
		footer->len -= sizeof(head);
}

static void
put_section(StringInfo footer, TxSectionTag tag, uint16 flags, StringInfo contents)
{
	int start = begin_section(footer);

	appendBinaryStringInfo(footer, contents->data, contents->len);
	end_section(footer, start, tag, flags);
}

/* The sections of chunks, of the columns' filters and of the columns. */
static void
put_columns(TxAssembly *assembly, StringInfo footer)
{
	TxColumnEntry *entries = palloc(assembly->ncolumns * sizeof(TxColumnEntry));
	int start = begin_section(footer);

	for (int i = 0; i < assembly->ncolumns; i++)
	{
		Column *column = &assembly->columns[i];
		TxColumnType type = tx_column_type(assembly->schema, TX_ATTR_DETAIL + i);

		entries[i] =
			(TxColumnEntry){type.type, type.collation, (footer->len - start) / sizeof(TxChunkEntry),
							0,		   type.typlen,	   column->kind};
		entries[i].flags = (assembly->schema->compression_level + 1) << TX_COLUMN_LEVEL_SHIFT;
		if (column->chunks != NULL)
			appendBinaryStringInfo(footer, column->chunks->data, column->chunks->len);
		else
		{
			appendBinaryStringInfo(footer, (char *) &column->first_chunk, sizeof(TxChunkEntry));
			entries[i].flags |= TX_COLUMN_UNIFORM;
		}
	}
	end_section(footer, start, TX_SECTION_CHUNKS, TX_SECTION_REQUIRED);

	start = begin_section(footer);
	for (int i = 0; i < assembly->ncolumns; i++)
	{
		StringInfo filters = assembly->columns[i].filters;

		if (filters == NULL)
			continue;
		entries[i].flags |= TX_COLUMN_FILTERED;
		entries[i].first_filter = (footer->len - start) / sizeof(TxExtent);
		appendBinaryStringInfo(footer, filters->data, filters->len);
	}
	end_section(footer, start, TX_SECTION_COLUMN_FILTERS, TX_SECTION_REQUIRED);

	start = begin_section(footer);
	appendBinaryStringInfo(footer, (char *) entries, assembly->ncolumns * sizeof(TxColumnEntry));
	end_section(footer, start, TX_SECTION_COLUMNS, TX_SECTION_REQUIRED);
}

static int
compare_shared_entries(const void *a, const void *b)
{
	uint64 left = tx_shared_entry_order(a);
	uint64 right = tx_shared_entry_order(b);

	return (left > right) - (left < right);
}

static void
write_footer(TxAssembly *assembly)
{
	TxFooterHead head = {assembly->storage.id, assembly->file->number};
	TxTrailer trailer = {.format_version = TX_FILE_VERSION, .magic = TX_FILE_MAGIC};
	StringInfo footer = &assembly->held;

	qsort(assembly->shared_tables.data, assembly->shared_tables.len / sizeof(TxSharedEntry),
		  sizeof(TxSharedEntry), compare_shared_entries);
	appendBinaryStringInfo(footer, (char *) &head, sizeof(head));
	put_section(footer, TX_SECTION_GROUPS, TX_SECTION_REQUIRED, &assembly->groups);
	put_columns(assembly, footer);
	put_section(footer, TX_SECTION_LITERALS, TX_SECTION_REQUIRED, &assembly->literals);
	put_section(footer, TX_SECTION_KEY_FILTERS, 0, &assembly->key_filters);
	put_section(footer, TX_SECTION_SHARED_TABLES, TX_SECTION_REQUIRED, &assembly->shared_tables);

	trailer.footer_size = footer->len;
	if (trailer.footer_size > TX_MAX_FOOTER_SIZE)
		report_too_large(assembly, "a footer");
	appendBinaryStringInfo(footer, (char *) &trailer, offsetof(TxTrailer, crc));
	trailer.crc = tx_crc(footer->data, footer->len);
	appendBinaryStringInfo(footer, (char *) &trailer.crc,
						   sizeof(trailer) - offsetof(TxTrailer, crc));
	write_bytes(assembly, footer->data, footer->len);
}

void
tx_assembly_finish(TxAssembly *assembly)
{
	/* The footer needs the file's number. */
	open_output(assembly);
	end_stripe(assembly);
	for (int i = 0; i < assembly->ncolumns; i++)
	{
		CHECK_FOR_INTERRUPTS();
		tx_dictionary_retire(&assembly->columns[i].sharing);
	}
	write_footer(assembly);
	tx_output_finish(assembly->output, assembly->file);
}
