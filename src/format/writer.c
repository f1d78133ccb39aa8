/*
 * writer.c
 *	  Cuts sorted records into row groups, writes their chunks and filters, and then the footer.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "format/bloom.h"
#include "format/column.h"
#include "format/crc.h"
#include "format/writer.h"
#include "storage/directory.h"

/*
 * A group's variable-length values get this much for each such column, within the next two limits.
 * Reading one row costs as much as reading its chunks, so they should be small.
 */
#define GROUP_BYTES_PER_COLUMN (64 * 1024)
#define MIN_GROUP_BYTES (256 * 1024)
#define MAX_GROUP_BYTES (8 * 1024 * 1024)

#define OUTPUT_BYTES (64 * 1024)

typedef struct Column
{
	TxColumnBuffer buffer;
	bool skipped; /* dropped, and written as NULLs */

	/* While every group's entry is the same, only the first is kept. */
	TxChunkEntry first_chunk;
	StringInfo chunks;
	StringInfo filters;
} Column;

struct TxWriter
{
	MemoryContext context;
	MemoryContext scratch; /* reset after each group */
	TxSchema *schema;
	TxStorage storage;
	TxFile file;

	int natts;
	int ncolumns;
	Column *columns; /* by TX_COLUMN_INDEX */
	int nvarlenas;
	AttrNumber *varlenas; /* the attribute numbers of variable length */

	/* The group being collected. */
	int nrows;
	int capacity;
	int max_rows;
	size_t nbytes;
	size_t max_bytes;
	TxGroupEntry group;

	/* The last record's key, and buffers for its by-reference values. */
	Datum last_key[TX_MAX_KEY_COLUMNS];
	StringInfo last_key_space[TX_MAX_KEY_COLUMNS];
	StringInfoData key_hashes; /* since the last filter of keys */

	TxOutput *output; /* NULL until there is something to write */
	uint64 written;
	StringInfoData pending; /* follows what was written */

	int ngroups;
	StringInfoData groups;
	StringInfoData key_filters;
	StringInfoData literals;
};

static inline TxColumnBuffer *
buffer_of(TxWriter *writer, AttrNumber attno)
{
	return &writer->columns[TX_COLUMN_INDEX(attno)].buffer;
}

static void
init_columns(TxWriter *writer, bool keep_dropped)
{
	size_t row_width = 0;

	writer->ncolumns = writer->natts + TX_HIDDEN_COLUMNS;
	writer->columns = palloc0(writer->ncolumns * sizeof(Column));
	writer->varlenas = palloc(writer->natts * sizeof(AttrNumber));
	for (int attno = TX_ATTR_DETAIL; attno <= writer->natts; attno++)
	{
		Column *column = &writer->columns[TX_COLUMN_INDEX(attno)];

		tx_column_init(&column->buffer, writer->schema, attno);
		column->skipped = !keep_dropped && !OidIsValid(column->buffer.base_type);
		if (column->buffer.hash != NULL)
			column->filters = makeStringInfo();
		if (attno > 0 && !column->skipped && column->buffer.typlen < 0)
			writer->varlenas[writer->nvarlenas++] = attno;
		row_width +=
			sizeof(int64) + (column->buffer.kind == TX_KIND_FIXED ? column->buffer.typlen : 0);
	}
	writer->max_rows = Max(Min(MAX_GROUP_BYTES / row_width, TX_GROUP_ROWS), 1);
	writer->max_bytes =
		Min(Max(writer->nvarlenas * GROUP_BYTES_PER_COLUMN, MIN_GROUP_BYTES), MAX_GROUP_BYTES);
}

TxWriter *
tx_writer_begin(TxSchema *schema, const TxStorage *storage, const TxWriterSpec *spec)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable writer", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TxWriter *writer = palloc0(sizeof(TxWriter));

	writer->context = context;
	writer->scratch = AllocSetContextCreate(context, "txtable row group", ALLOCSET_DEFAULT_SIZES);
	writer->schema = schema;
	writer->storage = *storage;
	writer->file = (TxFile){
		.writer = spec->writer,
		.min_version = TX_VERSION_MAX,
		.sequence = spec->sequence,
		.bucket = spec->bucket,
		.kind = spec->kind,
		.flags = TX_FILE_UNIQUE_KEYS | TX_FILE_NO_DELETES | TX_FILE_NO_PARTIALS |
				 (spec->stamped ? TX_FILE_STAMPED : 0),
	};
	if (spec->natts < 0 || spec->natts > schema->desc->natts)
		elog(ERROR, "cannot write %d of the %d columns of \"%s\"", spec->natts, schema->desc->natts,
			 schema->name);
	writer->natts = spec->natts > 0 ? spec->natts : schema->desc->natts;
	init_columns(writer, spec->natts > 0);

	for (int i = 0; i < schema->key.ncolumns; i++)
		if (!schema->key.columns[i].typbyval)
			writer->last_key_space[i] = makeStringInfo();
	initStringInfo(&writer->key_hashes);
	initStringInfo(&writer->pending);
	initStringInfo(&writer->groups);
	initStringInfo(&writer->key_filters);
	initStringInfo(&writer->literals);
	MemoryContextSwitchTo(caller);
	return writer;
}

int64
tx_writer_bytes(const TxWriter *writer)
{
	return writer->written + writer->pending.len;
}

static void
write_pending(TxWriter *writer)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->context);

	if (writer->output == NULL)
		writer->output = tx_output_create(&writer->storage, &writer->file);
	if (writer->pending.len > 0)
		tx_output_write(writer->output, writer->pending.data, writer->pending.len);
	writer->written += writer->pending.len;
	resetStringInfo(&writer->pending);
	if (writer->pending.maxlen > MAX_GROUP_BYTES)
	{
		pfree(writer->pending.data);
		initStringInfo(&writer->pending);
	}
	MemoryContextSwitchTo(caller);
}

/* Describes the filter that starts at this place in the pending bytes. */
static void
add_filter_entry(TxWriter *writer, int start, StringInfo entries)
{
	uint32 size = writer->pending.len - start;
	TxExtent entry = {writer->written + start, size, tx_crc(writer->pending.data + start, size)};

	appendBinaryStringInfo(entries, (char *) &entry, sizeof(entry));
}

static void
flush_key_filter(TxWriter *writer)
{
	int start = writer->pending.len;

	if (writer->file.kind != TX_FILE_DELTA)
		return;
	tx_bloom_write((uint64 *) writer->key_hashes.data, writer->key_hashes.len / sizeof(uint64),
				   &writer->pending);
	add_filter_entry(writer, start, &writer->key_filters);
	resetStringInfo(&writer->key_hashes);
}

static void
add_chunk_entry(TxWriter *writer, Column *column, const TxChunkEntry *entry)
{
	if (writer->ngroups == 0)
		column->first_chunk = *entry;
	if (column->chunks == NULL)
	{
		MemoryContext caller;

		if (writer->ngroups == 0 ||
			(entry->size == 0 && memcmp(entry, &column->first_chunk, sizeof(*entry)) == 0))
			return;
		caller = MemoryContextSwitchTo(writer->context);
		column->chunks = makeStringInfo();
		MemoryContextSwitchTo(caller);
		for (int i = 0; i < writer->ngroups; i++)
			appendBinaryStringInfo(column->chunks, (char *) &column->first_chunk, sizeof(*entry));
	}
	appendBinaryStringInfo(column->chunks, (const char *) entry, sizeof(*entry));
}

/* Works out the file's flags and its range of versions. */
static void
note_hidden_columns(TxWriter *writer)
{
	const int64 *flags = buffer_of(writer, TX_ATTR_FLAGS)->integers;
	const int64 *versions = buffer_of(writer, TX_ATTR_VERSION)->integers;
	TxVersion min = writer->file.min_version;
	TxVersion max = writer->file.max_version;
	int64 any = 0;

	for (int i = 0; i < writer->nrows; i++)
	{
		any |= flags[i];
		min = Min(min, versions[i]);
		max = Max(max, versions[i]);
	}
	writer->file.min_version = min;
	writer->file.max_version = max;
	if (any & TX_RECORD_DELETE)
		writer->file.flags &= ~TX_FILE_NO_DELETES;
	if (any & TX_RECORD_PARTIAL)
		writer->file.flags &= ~TX_FILE_NO_PARTIALS;
}

/* Partial upserts can add up to a row that no single statement could have written. */
static void
report_too_large(const TxWriter *writer, const char *what)
{
	ereport(
		ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		errmsg("%s of txtable table \"%s\" is too large for a file", what, writer->schema->name),
		errhint("Make the table's largest values or keys shorter."));
}

static void
flush_column(TxWriter *writer, Column *column)
{
	TxChunkEntry entry;
	uint64 offset;

	if (column->filters != NULL)
	{
		int start = writer->pending.len;

		tx_column_write_filter(&column->buffer, &writer->pending);
		add_filter_entry(writer, start, column->filters);
	}
	offset = tx_writer_bytes(writer) - writer->group.offset;
	tx_column_flush(&column->buffer, writer->nrows, &entry, &writer->literals, &writer->pending);
	if (offset > PG_UINT32_MAX)
		report_too_large(writer, "a row");
	if (entry.size > 0)
		entry.offset = offset;
	add_chunk_entry(writer, column, &entry);
	if (writer->pending.len >= OUTPUT_BYTES)
		write_pending(writer);
}

static void
put_group_key(TxWriter *writer, const Datum *key, uint32 *place, int64 *prefix)
{
	*place = writer->literals.len;
	*prefix = tx_key_prefix(&writer->schema->key, key[0]);
	tx_key_serialize(&writer->schema->key, key, &writer->literals);
}

static void
flush_group(TxWriter *writer)
{
	TxGroupEntry *group = &writer->group;

	Assert(CurrentMemoryContext == writer->scratch && writer->nrows > 0);
	note_hidden_columns(writer);
	group->offset = tx_writer_bytes(writer);
	group->end_row = writer->file.rows;
	put_group_key(writer, writer->last_key, &group->last_key, &group->last_prefix);
	for (int i = 0; i < writer->ncolumns; i++)
	{
		CHECK_FOR_INTERRUPTS();
		flush_column(writer, &writer->columns[i]);
	}
	appendBinaryStringInfo(&writer->groups, (char *) group, sizeof(*group));
	if (++writer->ngroups % TX_KEY_FILTER_GROUPS == 0)
		flush_key_filter(writer);
	writer->nrows = 0;
	writer->nbytes = 0;
	MemoryContextReset(writer->scratch);
}

/* Buffers start small, for the sake of small files of many columns. */
static pg_noinline void
reserve_rows(TxWriter *writer, int nrows)
{
	int capacity = TYPEALIGN(8, Min(Max(nrows, writer->capacity * 4), writer->max_rows));

	for (int i = 0; i < writer->ncolumns; i++)
		tx_column_reserve(&writer->columns[i].buffer, writer->capacity, capacity);
	writer->capacity = capacity;
}

/* Takes note of the key of the group's next record. */
static void
add_key(TxWriter *writer, const Datum *key, int row)
{
	const TxKeyDesc *desc = &writer->schema->key;
	int order =
		writer->file.rows++ > 0 ? tx_key_compare(desc, writer->last_key, key, desc->ncolumns) : -1;

	if (unlikely(order > 0))
		elog(ERROR, "records of txtable table \"%s\" are out of order", writer->schema->name);
	if (order == 0)
		writer->file.flags &= ~TX_FILE_UNIQUE_KEYS;
	if (row == 0)
		put_group_key(writer, key, &writer->group.first_key, &writer->group.first_prefix);

	if (writer->file.kind == TX_FILE_DELTA && (order != 0 || row == 0))
	{
		StringInfo hashes = &writer->key_hashes;

		if (unlikely(hashes->len + (int) sizeof(uint64) >= hashes->maxlen))
			enlargeStringInfo(hashes, sizeof(uint64));
		*(uint64 *) (hashes->data + hashes->len) = tx_key_hash(desc, key, NULL);
		hashes->len += sizeof(uint64);
	}

	for (int i = 0; i < desc->ncolumns; i++)
	{
		StringInfo space = writer->last_key_space[i];

		writer->last_key[i] = key[i];
		if (space == NULL)
			continue;
		space->len = 0;
		appendBinaryStringInfoNT(space, DatumGetPointer(key[i]),
								 datumGetSize(key[i], false, desc->columns[i].typlen));
		writer->last_key[i] = PointerGetDatum(space->data);
	}
}

/* A record that would take the group past its limit starts a new one. */
static inline bool
group_has_room(const TxWriter *writer, int nrows, size_t nbytes)
{
	return nrows == 0 || (nrows < writer->max_rows && nbytes <= writer->max_bytes);
}

void
tx_writer_add_row(TxWriter *writer, const TxRow *row)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->scratch);
	Column *columns = &writer->columns[TX_COLUMN_INDEX(1)];
	const Datum *values = row->values;
	const bool *isnull = row->isnull;
	size_t nbytes = row->detail != NULL ? VARSIZE_ANY(row->detail) : 0;
	Datum key[TX_MAX_KEY_COLUMNS];

	for (int i = 0; i < writer->nvarlenas; i++)
		if (!isnull[writer->varlenas[i] - 1])
			nbytes += VARSIZE_ANY(DatumGetPointer(values[writer->varlenas[i] - 1]));
	if (!group_has_room(writer, writer->nrows, writer->nbytes + nbytes))
		flush_group(writer);
	if (writer->nrows == writer->capacity)
		reserve_rows(writer, writer->nrows + 1);

	tx_row_key(writer->schema, row, key);
	add_key(writer, key, writer->nrows);
	tx_column_add(buffer_of(writer, TX_ATTR_ROW_NUMBER), Int64GetDatum(row->row_number));
	tx_column_add(buffer_of(writer, TX_ATTR_VERSION), Int64GetDatum(row->version));
	tx_column_add(buffer_of(writer, TX_ATTR_FLAGS), Int16GetDatum(row->flags));
	if (row->detail != NULL)
		tx_column_add(buffer_of(writer, TX_ATTR_DETAIL), PointerGetDatum(row->detail));
	else
		tx_column_add_null(buffer_of(writer, TX_ATTR_DETAIL), writer->nrows);
	for (int i = 0, natts = writer->natts; i < natts; i++)
	{
		if (unlikely(isnull[i] | columns[i].skipped))
			tx_column_add_null(&columns[i].buffer, writer->nrows);
		else
			tx_column_add(&columns[i].buffer, values[i]);
	}
	writer->nrows++;
	writer->nbytes += nbytes;
	MemoryContextSwitchTo(caller);
}

static void
add_sizes(const TxVector *vector, int first, int count, size_t *sizes)
{
	if (vector == NULL || vector->form == TX_VECTOR_DECIMAL)
		return;
	for (int i = 0; i < count; i++)
		if (!tx_vector_isnull(vector, first + i))
			sizes[i] += VARSIZE_ANY(DatumGetPointer(tx_vector_datum(vector, first + i)));
}

/* Adds rows that the group has room for. */
static void
add_slice(TxWriter *writer, const TxVector *const *vectors, int first, int count, TxVersion version)
{
	const TxKeyDesc *desc = &writer->schema->key;
	Datum key[TX_MAX_KEY_COLUMNS];

	if (writer->nrows + count > writer->capacity)
		reserve_rows(writer, writer->nrows + count);
	for (int row = 0; row < count; row++)
	{
		for (int i = 0; i < desc->ncolumns; i++)
			key[i] = tx_vector_datum(vectors[TX_COLUMN_INDEX(desc->columns[i].attno)], first + row);
		add_key(writer, key, writer->nrows + row);
	}

	for (int i = 0; i < writer->ncolumns; i++)
	{
		TxColumnBuffer *buffer = &writer->columns[i].buffer;

		if (vectors[i] != NULL && !writer->columns[i].skipped)
			tx_column_add_vector(buffer, writer->nrows, vectors[i], first, count);
		else if (i == TX_COLUMN_INDEX(TX_ATTR_DETAIL) || i >= TX_HIDDEN_COLUMNS)
			for (int row = 0; row < count; row++)
				tx_column_add_null(buffer, writer->nrows + row);
		else
			tx_column_add_constant(buffer, i == TX_COLUMN_INDEX(TX_ATTR_VERSION) ? version : 0,
								   count);
	}
	writer->nrows += count;
}

void
tx_writer_add_vectors(TxWriter *writer, const TxVector *const *columns, int first, int count,
					  TxVersion version)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->scratch);
	size_t sizes[TX_GROUP_ROWS];

	Assert(count <= TX_GROUP_ROWS);
	memset(sizes, 0, count * sizeof(size_t));
	add_sizes(columns[TX_COLUMN_INDEX(TX_ATTR_DETAIL)], first, count, sizes);
	for (int i = 0; i < writer->nvarlenas; i++)
		add_sizes(columns[TX_COLUMN_INDEX(writer->varlenas[i])], first, count, sizes);

	for (int done = 0; done < count;)
	{
		int fit = 0;

		while (done + fit < count &&
			   group_has_room(writer, writer->nrows + fit, writer->nbytes + sizes[done + fit]))
			writer->nbytes += sizes[done + fit++];
		if (fit > 0)
			add_slice(writer, columns, first + done, fit, version);
		else
			flush_group(writer);
		done += fit;
	}
	MemoryContextSwitchTo(caller);
}

/* Appends the footer's arrays of chunks, filters and columns, and counts them in its head. */
static void
put_columns(TxWriter *writer, TxFooterHead *head, StringInfo out)
{
	TxColumnEntry *entries = palloc0(writer->ncolumns * sizeof(TxColumnEntry));

	for (int i = 0; i < writer->ncolumns; i++)
	{
		Column *column = &writer->columns[i];
		TxColumnType type = tx_column_type(writer->schema, TX_ATTR_DETAIL + i);

		entries[i] = (TxColumnEntry){type.type, type.collation, head->nchunks,
									 0,			type.typlen,	column->buffer.kind};
		if (column->chunks != NULL)
			appendBinaryStringInfo(out, column->chunks->data, column->chunks->len);
		else
		{
			appendBinaryStringInfo(out, (char *) &column->first_chunk, sizeof(TxChunkEntry));
			entries[i].flags |= TX_COLUMN_UNIFORM;
		}
		head->nchunks += column->chunks != NULL ? writer->ngroups : 1;
	}

	appendBinaryStringInfo(out, writer->key_filters.data, writer->key_filters.len);
	head->nfilters = head->nkey_filters = writer->key_filters.len / sizeof(TxExtent);
	for (int i = 0; i < writer->ncolumns; i++)
	{
		StringInfo filters = writer->columns[i].filters;

		if (filters == NULL)
			continue;
		appendBinaryStringInfo(out, filters->data, filters->len);
		entries[i].flags |= TX_COLUMN_FILTERED;
		entries[i].first_filter = head->nfilters;
		head->nfilters += writer->ngroups;
	}
	appendBinaryStringInfo(out, (char *) entries, writer->ncolumns * sizeof(TxColumnEntry));
}

static void
put_footer(TxWriter *writer, StringInfo out)
{
	int start = out->len;
	TxFooterHead head = {.storage_id = writer->storage.id,
						 .file_number = writer->file.number,
						 .ngroups = writer->ngroups,
						 .ncolumns = writer->ncolumns,
						 .literals_size = writer->literals.len};
	TxTrailer trailer = {.format_version = TX_FORMAT_VERSION, .magic = TX_FILE_MAGIC};

	tx_put_space(out, sizeof(head));
	appendBinaryStringInfo(out, writer->groups.data, writer->groups.len);
	put_columns(writer, &head, out);
	appendBinaryStringInfo(out, writer->literals.data, writer->literals.len);
	memcpy(out->data + start, &head, sizeof(head));

	trailer.footer_size = out->len - start;
	if (trailer.footer_size > TX_MAX_FOOTER_SIZE)
		report_too_large(writer, "a footer");
	appendBinaryStringInfo(out, (char *) &trailer, offsetof(TxTrailer, crc));
	trailer.crc = tx_crc(out->data + start, out->len - start);
	appendBinaryStringInfo(out, (char *) &trailer.crc, sizeof(trailer) - offsetof(TxTrailer, crc));
}

bool
tx_writer_finish(TxWriter *writer, TxFile *file)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->scratch);
	bool has_records = writer->file.rows > 0;

	if (has_records)
	{
		flush_group(writer);
		if (writer->ngroups % TX_KEY_FILTER_GROUPS != 0)
			flush_key_filter(writer);

		/* The footer needs the file's number. */
		MemoryContextSwitchTo(writer->context);
		if (writer->output == NULL)
			writer->output = tx_output_create(&writer->storage, &writer->file);
		put_footer(writer, &writer->pending);
		write_pending(writer);
		tx_output_finish(writer->output, &writer->file);
		*file = writer->file;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(writer->context);
	return has_records;
}
