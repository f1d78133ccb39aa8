/*
 * writer.c
 *	  Cuts sorted records into row groups, and hands those to an assembly.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "format/assembly.h"
#include "format/bloom.h"
#include "format/input.h"
#include "format/writer.h"
#include "storage/directory.h"

/*
 * A group's variable-length values get this much for each such column, within the next two limits.
 * Reading one row costs as much as reading its chunks, so they should be small.
 */
#define GROUP_BYTES_PER_COLUMN (64 * 1024)
#define MIN_GROUP_BYTES (256 * 1024)
#define MAX_GROUP_BYTES (8 * 1024 * 1024)

/* A group may be ended early once it has this share of the rows or of the bytes. */
#define SMALLEST_GROUP_SHARE 3

/* About how much larger strings are than their chunks. */
#define STRING_EXPANSION 4

typedef struct Column
{
	TxColumnBuffer buffer;
	bool skipped; /* dropped, and written as NULLs */
} Column;

struct TxWriter
{
	MemoryContext context;
	MemoryContext scratch; /* reset after each group */
	TxSchema *schema;
	uint64 storage_id;
	bool sync_later;
	bool filters_keys;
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

	TxAssembly *assembly;
	int ngroups;
	int64 ncopied; /* chunks */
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
	writer->storage_id = storage->id;
	writer->sync_later = spec->sync_later;
	writer->filters_keys = spec->kind == TX_FILE_DELTA || schema->key.filters_bases;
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
	writer->assembly = tx_assembly_begin(schema, storage, &writer->file, writer->ncolumns);
	MemoryContextSwitchTo(caller);
	return writer;
}

int64
tx_writer_bytes(const TxWriter *writer)
{
	return tx_assembly_bytes(writer->assembly);
}

static void
flush_key_filter(TxWriter *writer)
{
	StringInfoData filter;

	if (!writer->filters_keys)
		return;
	initStringInfo(&filter);
	tx_bloom_write((uint64 *) writer->key_hashes.data, writer->key_hashes.len / sizeof(uint64),
				   &filter);
	tx_assembly_add_key_filter(writer->assembly, &filter);
	resetStringInfo(&writer->key_hashes);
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

static void
put_group_key(TxWriter *writer, const Datum *key, uint32 *place, int64 *prefix)
{
	StringInfo literals = tx_assembly_literals(writer->assembly);

	*place = literals->len;
	*prefix = tx_key_prefix(&writer->schema->key, key[0]);
	tx_key_serialize(&writer->schema->key, key, literals);
}

/* Where `copied` says, the chunks come from the stored group.  It may be NULL. */
static void
write_group(TxWriter *writer, bool is_last, TxFileReader *file, int stored_group,
			const bool *copied)
{
	TxGroupEntry *group = &writer->group;

	Assert(CurrentMemoryContext == writer->scratch && writer->nrows > 0);
	note_hidden_columns(writer);
	group->end_row = writer->file.rows;
	put_group_key(writer, writer->last_key, &group->last_key, &group->last_prefix);
	tx_assembly_begin_group(writer->assembly, group, writer->nbytes, is_last);
	for (int i = 0; i < writer->ncolumns; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (copied != NULL && copied[i])
		{
			tx_assembly_copy_chunk(writer->assembly, i, &writer->columns[i].buffer, file,
								   stored_group);
			writer->ncopied++;
		}
		else
			tx_assembly_add_chunk(writer->assembly, i, &writer->columns[i].buffer, writer->nrows);
	}
	if (++writer->ngroups % TX_KEY_FILTER_GROUPS == 0)
		flush_key_filter(writer);
	writer->nrows = 0;
	writer->nbytes = 0;
	MemoryContextReset(writer->scratch);
}

static void
flush_group(TxWriter *writer, bool is_last)
{
	write_group(writer, is_last, NULL, 0, NULL);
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

static void
report_disorder(const TxWriter *writer)
{
	elog(ERROR, "records of txtable table \"%s\" are out of order", writer->schema->name);
}

/* Takes note of the key of the group's next record. */
static inline void
add_key(TxWriter *writer, const Datum *previous, const Datum *key, int row)
{
	const TxKeyDesc *desc = &writer->schema->key;
	int order = writer->file.rows++ > 0 ? tx_key_compare(desc, previous, key, desc->ncolumns) : -1;

	if (unlikely(order > 0))
		report_disorder(writer);
	if (order == 0)
		writer->file.flags &= ~TX_FILE_UNIQUE_KEYS;
	if (row == 0)
		put_group_key(writer, key, &writer->group.first_key, &writer->group.first_prefix);

	if (writer->filters_keys && (order != 0 || row == 0))
	{
		StringInfo hashes = &writer->key_hashes;

		if (unlikely(hashes->len + (int) sizeof(uint64) >= hashes->maxlen))
			enlargeStringInfo(hashes, sizeof(uint64));
		*(uint64 *) (hashes->data + hashes->len) = tx_key_hash(desc, key, NULL);
		hashes->len += sizeof(uint64);
	}
}

/* The same for keys that are integers, after one that add_key() has seen. */
static void
add_integer_keys(TxWriter *writer, const Datum *keys, int count)
{
	const int64 *integers = (const int64 *) keys;
	bool falls = false;
	bool repeats = false;

	for (int i = 0; i < count; i++)
	{
		falls |= integers[i] < integers[i - 1];
		repeats |= integers[i] == integers[i - 1];
	}
	if (falls)
		report_disorder(writer);
	if (repeats)
		writer->file.flags &= ~TX_FILE_UNIQUE_KEYS;
	writer->file.rows += count;
	if (!writer->filters_keys)
		return;

	enlargeStringInfo(&writer->key_hashes, count * sizeof(uint64));
	for (int i = 0; i < count; i++)
	{
		StringInfo hashes = &writer->key_hashes;

		*(uint64 *) (hashes->data + hashes->len) =
			tx_key_hash(&writer->schema->key, &keys[i], NULL);
		hashes->len += integers[i] != integers[i - 1] ? sizeof(uint64) : 0;
	}
}

static inline void
keep_last_key(TxWriter *writer, const Datum *key)
{
	const TxKeyDesc *desc = &writer->schema->key;

	for (int i = 0; i < desc->ncolumns; i++)
	{
		StringInfo space = writer->last_key_space[i];

		writer->last_key[i] = key[i];
		if (space == NULL || tx_key_is_null(desc, key, i))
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
		flush_group(writer, false);
	if (writer->nrows == writer->capacity)
		reserve_rows(writer, writer->nrows + 1);

	tx_row_key(writer->schema, row, key);
	add_key(writer, writer->last_key, key, writer->nrows);
	keep_last_key(writer, key);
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

/* As if each had a short header, so that groups do not depend on where their values come from. */
static size_t
size_of_rows(const TxVector *vector, int first, int count)
{
	size_t size = 0;

	if (vector == NULL || vector->form == TX_VECTOR_DECIMAL)
		return 0;
	if (vector->isnull == NULL && vector->padded && vector->form == TX_VECTOR_FLAT)
		for (int row = first; row < first + count; row++)
		{
			const char *value = DatumGetPointer(vector->values[row]);

			/* Sorted records are scattered in memory, and are about to be copied. */
			__builtin_prefetch(value + TX_SLACK);
			size += VARSIZE(value) - VARHDRSZ + 1;
		}
	else if (vector->isnull == NULL && vector->padded)
		for (int row = first; row < first + count; row++)
			size += VARSIZE(DatumGetPointer(vector->values[vector->codes[row]])) - VARHDRSZ + 1;
	else
		for (int row = first; row < first + count; row++)
			if (!tx_vector_isnull(vector, row))
				size += VARSIZE_ANY_EXHDR(DatumGetPointer(tx_vector_datum(vector, row))) + 1;
	return size;
}

/* What counts toward the group's bytes. */
static size_t
size_of_records(const TxWriter *writer, const TxVector *const *vectors, int first, int count)
{
	size_t size = size_of_rows(vectors[TX_COLUMN_INDEX(TX_ATTR_DETAIL)], first, count);

	for (int i = 0; i < writer->nvarlenas; i++)
		size += size_of_rows(vectors[TX_COLUMN_INDEX(writer->varlenas[i])], first, count);
	return size;
}

static void
add_keys(TxWriter *writer, const TxVector *const *vectors, int first, int count)
{
	const TxKeyDesc *desc = &writer->schema->key;
	const Datum *previous = writer->last_key;
	Datum keys[2][TX_MAX_KEY_COLUMNS];

	for (int row = 0; row < (desc->prefix_is_key ? 1 : count); row++)
	{
		Datum *key = keys[row % 2];

		for (int i = 0; i < desc->ncolumns; i++)
			key[i] =
				tx_key_is_null(desc, key, i) ?
					0 :
					tx_vector_datum(vectors[TX_COLUMN_INDEX(desc->columns[i].attno)], first + row);
		add_key(writer, previous, key, writer->nrows + row);
		previous = key;
	}
	if (desc->prefix_is_key)
	{
		const Datum *integers = vectors[TX_COLUMN_INDEX(desc->columns[0].attno)]->values + first;

		add_integer_keys(writer, integers + 1, count - 1);
		previous = &integers[count - 1];
	}
	keep_last_key(writer, previous);
}

/* Adds rows that the group has room for, but not in the columns that are `copied`, if any. */
static void
add_slice(TxWriter *writer, const TxVector *const *vectors, int first, int count,
		  const bool *copied)
{
	if (writer->nrows + count > writer->capacity)
		reserve_rows(writer, writer->nrows + count);
	add_keys(writer, vectors, first, count);
	for (int i = 0; i < writer->ncolumns; i++)
	{
		TxColumnBuffer *buffer = &writer->columns[i].buffer;

		if (copied != NULL && copied[i])
			continue;
		if (vectors[i] != NULL && !writer->columns[i].skipped)
			tx_column_add_vector(buffer, writer->nrows, vectors[i], first, count);
		else if (i == TX_COLUMN_INDEX(TX_ATTR_DETAIL) || i >= TX_HIDDEN_COLUMNS)
			tx_column_add_nulls(buffer, writer->nrows, count);
		else
			tx_column_add_zeros(buffer, count);
	}
	writer->nrows += count;
}

/* How many of the records fit the group's bytes, to which they are added. */
static int
take_bytes(TxWriter *writer, const TxVector *const *vectors, int first, int count)
{
	int fit = 0;

	for (int step = Min(count, TX_GROUP_ROWS / 8); step > 0; step = Min(step, count - fit))
	{
		size_t size = size_of_records(writer, vectors, first + fit, step);

		if (writer->nbytes + size > writer->max_bytes && (writer->nrows + fit > 0 || step > 1))
			step /= 2;
		else
		{
			writer->nbytes += size;
			fit += step;
		}
	}
	return fit;
}

void
tx_writer_add_vectors(TxWriter *writer, const TxVector *const *columns, int first, int count)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->scratch);

	for (int end = first + count, fit; first < end; first += fit)
	{
		fit =
			take_bytes(writer, columns, first, Min(end - first, writer->max_rows - writer->nrows));
		if (fit > 0)
			add_slice(writer, columns, first, fit, NULL);
		else
			flush_group(writer, false);
	}
	MemoryContextSwitchTo(caller);
}

int
tx_writer_room(const TxWriter *writer)
{
	return writer->max_rows - writer->nrows % writer->max_rows;
}

bool
tx_writer_is_between_groups(const TxWriter *writer)
{
	return writer->nrows % writer->max_rows == 0;
}

bool
tx_writer_end_group(TxWriter *writer)
{
	if (writer->nrows > writer->max_rows / SMALLEST_GROUP_SHARE ||
		writer->nbytes > writer->max_bytes / SMALLEST_GROUP_SHARE)
	{
		MemoryContext caller = MemoryContextSwitchTo(writer->scratch);

		flush_group(writer, false);
		MemoryContextSwitchTo(caller);
	}
	return writer->nrows == 0;
}

/*
 * A rewrite into a new storage encodes everything anew.  Codes are quick to make again, and
 * scans gain from a dictionary that many groups share.
 */
bool
tx_writer_can_copy(TxWriter *writer, TxFileReader *file, int group, AttrNumber attno)
{
	const TxColumnBuffer *buffer = buffer_of(writer, attno);
	const TxColumnEntry *column = tx_input_column(file, attno);
	const TxChunkEntry *chunk;

	Assert(attno > 0 && attno <= writer->natts);
	if (file->storage.id != writer->storage_id || column == NULL ||
		column->flags >> TX_COLUMN_LEVEL_SHIFT != writer->schema->compression_level + 1 ||
		!tx_input_type_is_unchanged(file, column, attno) || column->kind != buffer->kind ||
		(buffer->hash != NULL && (column->flags & TX_COLUMN_FILTERED) == 0))
		return false;
	chunk = tx_footer_chunk(file->footer, column, group);
	return (chunk->flags & TX_CHUNK_SHARED) == 0 || chunk->encoding == TX_ENCODING_SYMBOLS;
}

bool
tx_writer_add_group(TxWriter *writer, const TxVector *const *columns, TxFileReader *file, int group,
					const bool *copied)
{
	int nrows = tx_file_group_rows(file, group);
	size_t added = size_of_rows(columns[TX_COLUMN_INDEX(TX_ATTR_DETAIL)], 0, nrows);
	size_t allowance = GROUP_BYTES_PER_COLUMN;
	size_t stored = 0;
	MemoryContext caller;

	Assert(tx_writer_is_between_groups(writer));
	for (int i = 0; i < writer->nvarlenas; i++)
	{
		AttrNumber attno = writer->varlenas[i];

		if (copied[TX_COLUMN_INDEX(attno)])
			stored += tx_footer_chunk(file->footer, tx_input_column(file, attno), group)->size;
		else
			added += size_of_rows(columns[TX_COLUMN_INDEX(attno)], 0, nrows);
	}
	if (stored * STRING_EXPANSION + allowance < writer->max_bytes)
		allowance = writer->max_bytes - stored * STRING_EXPANSION;
	if (nrows > writer->max_rows || added > allowance)
		return false;

	caller = MemoryContextSwitchTo(writer->scratch);
	if (writer->nrows > 0)
		flush_group(writer, false);
	add_slice(writer, columns, 0, nrows, copied);
	writer->nbytes = added + stored;
	write_group(writer, false, file, group, copied);
	MemoryContextSwitchTo(caller);
	return true;
}

bool
tx_writer_finish(TxWriter *writer, TxFile *file)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->scratch);
	bool has_records = writer->file.rows > 0;

	if (has_records)
	{
		if (writer->nrows > 0)
			flush_group(writer, true);
		if (writer->ngroups % TX_KEY_FILTER_GROUPS != 0)
			flush_key_filter(writer);
		tx_assembly_finish(writer->assembly);
		if (!writer->sync_later)
			tx_sync_outputs();
		*file = writer->file;
	}
	if (writer->ncopied > 0)
		elog(DEBUG1, "copied " INT64_FORMAT " of " INT64_FORMAT " chunks into a file of \"%s\"",
			 writer->ncopied, (int64) writer->ngroups * writer->natts, writer->schema->name);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(writer->context);
	return has_records;
}
