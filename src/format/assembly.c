/*
 * assembly.c
 *	  Gives each part of a file its place, and writes the footer that lists them.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "format/assembly.h"
#include "format/crc.h"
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

	if (tx_chunk_compress_table(table, assembly->schema->compression_level))
		entry.flags = TX_CHUNK_ZSTD;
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

static void
add_filter(TxAssembly *assembly, Column *column, TxColumnBuffer *buffer)
{
	TxExtent entry = {assembly->held.len};

	tx_column_write_filter(buffer, &assembly->held);
	entry.size = assembly->held.len - entry.offset;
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

void
tx_assembly_add_chunk(TxAssembly *assembly, int index, TxColumnBuffer *buffer, int nrows)
{
	Column *column = &assembly->columns[index];
	int group = assembly->ngroups - 1;
	TxChunkEntry entry;
	int start;

	column->kind = buffer->kind;
	column->sharing.group = group;
	if (buffer->hash != NULL)
		add_filter(assembly, column, buffer);

	/* The only group of a file has nothing to share with. */
	start = assembly->held.len;
	tx_column_flush(buffer, nrows, group == 0 && assembly->is_last ? NULL : &column->sharing,
					&entry, &assembly->literals, &assembly->held);
	if (entry.size > 0)
		entry.offset = start;
	add_chunk_entry(assembly, column, group, &entry);
	if (assembly->is_huge)
	{
		write_column(assembly, column);
		clear_held(assembly);
	}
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
