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
#include "format/writer.h"

/*
 * A group's variable-length values get this much for each such column, within the next two limits.
 * Reading one row costs as much as reading its chunks, so they should be small.
 */
#define GROUP_BYTES_PER_COLUMN (64 * 1024)
#define MIN_GROUP_BYTES (256 * 1024)
#define MAX_GROUP_BYTES (8 * 1024 * 1024)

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

	if (writer->file.kind != TX_FILE_DELTA)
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

static void
flush_group(TxWriter *writer, bool is_last)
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
		tx_assembly_add_chunk(writer->assembly, i, &writer->columns[i].buffer, writer->nrows);
	}
	if (++writer->ngroups % TX_KEY_FILTER_GROUPS == 0 || is_last)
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
		flush_group(writer, false);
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
			flush_group(writer, false);
		done += fit;
	}
	MemoryContextSwitchTo(caller);
}

bool
tx_writer_finish(TxWriter *writer, TxFile *file)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->scratch);
	bool has_records = writer->file.rows > 0;

	if (has_records)
	{
		flush_group(writer, true);
		tx_assembly_finish(writer->assembly);
		*file = writer->file;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(writer->context);
	return has_records;
}
