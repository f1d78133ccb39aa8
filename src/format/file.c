/*
 * file.c
 *	  Reads a file's statistics, columns and rows under the table's present schema.
 *
 * Chunks are decoded by what the file says they are.  ALTER TYPE may have relabelled a column
 * since: its bytes still serve, but its bounds and hashes may not.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "common/int.h"
#include "utils/datum.h"

#include "format/chunk_cache.h"
#include "format/column.h"
#include "format/input.h"

/* A system call takes as long as copying this much. */
#define SYSTEM_CALL_BYTES 8192

#define MAX_PREFETCHED_COLUMNS 32

TxFileReader *
tx_file_open(TxSchema *schema, const TxStorage *storage, const TxFile *file)
{
	TxFileReader *reader;
	const char *problem = tx_input_open(schema, storage, file, true, &reader);

	tx_input_check(reader, problem);
	return reader;
}

TxFileReader *
tx_file_reopen(const TxFileReader *reader)
{
	return tx_file_metered(tx_file_open(reader->schema, &reader->storage, &reader->file),
						   reader->meter);
}

TxFileReader *
tx_file_metered(TxFileReader *reader, TxFileMeter *meter)
{
	reader->meter = meter;
	return reader;
}

const TxFile *
tx_file_info(const TxFileReader *reader)
{
	return &reader->file;
}

int
tx_file_ngroups(const TxFileReader *reader)
{
	return reader->footer->ngroups;
}

int
tx_file_group_rows(const TxFileReader *reader, int group)
{
	return tx_footer_group_rows(reader->footer, group);
}

int64
tx_file_group_start(const TxFileReader *reader, int group)
{
	return tx_footer_group_start(reader->footer, group);
}

int
tx_file_group_of_row(const TxFileReader *reader, int64 row)
{
	const TxGroupEntry *groups = reader->footer->groups;
	int high = tx_file_ngroups(reader) - 1;
	int low;

	if (row < 0 || row >= reader->file.rows)
		elog(ERROR, "a file of \"%s\" has no row " INT64_FORMAT, reader->schema->name, row);

	/* This is it if the groups before it are full. */
	low = row / TX_GROUP_ROWS;
	if (groups[low].end_row > row)
		return low;
	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (groups[middle].end_row <= row)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool
tx_input_type_is_unchanged(const TxFileReader *reader, const TxColumnEntry *column,
						   AttrNumber attno)
{
	TxColumnType type = tx_column_type(reader->schema, attno);

	return OidIsValid(type.type) && column->type == type.type &&
		   column->collation == type.collation && column->typlen == type.typlen &&
		   TX_KIND_BY_VALUE(column->kind) == type.byval;
}

/* The value of a column that was added after the file was written. */
static Datum
missing_value(const TxFileReader *reader, AttrNumber attno, bool *isnull)
{
	TupleDesc desc = reader->schema->desc;
	Form_pg_attribute attr = TupleDescAttr(desc, attno - 1);
	Datum value = getmissingattr(desc, attno, isnull);

	if (*isnull)
		return (Datum) 0;
	if (attr->attlen == -1)
		return PointerGetDatum(PG_DETOAST_DATUM_COPY(value));
	return datumCopy(value, attr->attbyval, attr->attlen);
}

static Datum
bound_datum(TxFileReader *reader, const TxColumnEntry *column, const TxChunkEntry *entry,
			int64 bound)
{
	int header = column->kind == TX_KIND_FIXED ? 0 : VARHDRSZ;
	const char *bytes;
	uint32 length;
	char *datum;

	if (TX_KIND_BY_VALUE(column->kind))
	{
		Datum value = (Datum) bound;

		tx_input_convert_bytes(column, &value, 1);
		return value;
	}
	if (column->kind == TX_KIND_NUMERIC && tx_chunk_encoding(entry) == TX_ENCODING_DECIMAL)
		return tx_decimal_to_numeric(bound, entry->encoding - TX_CHUNK_DECIMAL);

	bytes = tx_footer_string(reader->footer, bound, &length);
	if (bytes == NULL || (column->kind == TX_KIND_FIXED && length != (uint32) column->typlen))
		tx_input_damaged(reader, "a bound in its footer is malformed");
	datum = palloc(header + length);
	if (header > 0)
		SET_VARSIZE(datum, header + length);
	memcpy(datum + header, bytes, length);
	return PointerGetDatum(datum);
}

void
tx_file_chunk_stats(TxFileReader *reader, int group, AttrNumber attno, TxChunkStats *stats)
{
	const TxColumnEntry *column = tx_input_column(reader, attno);
	const TxChunkEntry *entry;

	*stats = (TxChunkStats){.nrows = tx_file_group_rows(reader, group)};
	if (column == NULL)
	{
		bool isnull;

		(void) getmissingattr(reader->schema->desc, attno, &isnull);
		stats->nnulls = isnull ? stats->nrows : 0;
		return;
	}

	entry = tx_footer_chunk(reader->footer, column, group);
	if (entry->nnulls >= stats->nrows ||
		entry->encoding > TX_CHUNK_DECIMAL + TX_MAX_DECIMAL_SCALE ||
		entry->encoding == TX_ENCODING_DECIMAL)
		tx_input_damaged(reader, tx_input_malformed(reader, group, attno));
	stats->nnulls = entry->flags & TX_CHUNK_ALL_NULL ? stats->nrows : entry->nnulls;
	if (!tx_input_type_is_unchanged(reader, column, attno))
		return;

	if (entry->flags & TX_CHUNK_BOUNDS)
	{
		stats->has_bounds = true;
		stats->exact_bounds = (entry->flags & TX_CHUNK_EXACT_BOUNDS) != 0;
		stats->min = bound_datum(reader, column, entry, entry->min);
		stats->max = bound_datum(reader, column, entry, entry->max);
	}
	if (entry->flags & TX_CHUNK_SUM)
	{
		stats->has_sum =
			!pg_mul_s64_overflow(entry->sum, entry->size == 0 ? stats->nrows : 1, &stats->sum);
		stats->scale = entry->encoding & TX_CHUNK_DECIMAL ? entry->encoding - TX_CHUNK_DECIMAL : 0;
	}
}

bool
tx_file_chunk_layout(TxFileReader *reader, int group, AttrNumber attno, TxChunkLayout *layout)
{
	const TxColumnEntry *column = tx_input_column(reader, attno);
	const TxChunkEntry *entry;

	if (column == NULL)
		return false;
	entry = tx_footer_chunk(reader->footer, column, group);
	layout->encoding =
		entry->flags & TX_CHUNK_ALL_NULL ? "null" : tx_encoding_name(tx_chunk_encoding(entry));
	layout->compressed = (entry->flags & TX_CHUNK_ZSTD) != 0;
	layout->offset = reader->footer->groups[group].offset + entry->offset;
	layout->bytes = entry->size;
	layout->filter_bytes = column->flags & TX_COLUMN_FILTERED ?
							   reader->footer->filters[column->first_filter + group].size :
							   0;
	return true;
}

static void
make_missing_vector(TxFileReader *reader, int nrows, AttrNumber attno, TxVector *vector)
{
	bool isnull;
	Datum value = missing_value(reader, attno, &isnull);

	*vector = (TxVector){.nrows = nrows, .nvalues = nrows};
	if (!isnull && !TupleDescAttr(reader->schema->desc, attno - 1)->attbyval)
	{
		vector->form = TX_VECTOR_DICTIONARY;
		vector->nvalues = 1;
		vector->codes = palloc0(nrows * sizeof(uint16));
	}
	vector->values = palloc(vector->nvalues * sizeof(Datum));
	for (int i = 0; i < vector->nvalues; i++)
		vector->values[i] = value;
	if (isnull)
		vector->isnull = memset(palloc(nrows), true, nrows);
}

static void
flatten_decimals(TxVector *vector)
{
	for (int row = 0; row < vector->nrows; row++)
		if (!tx_vector_isnull(vector, row))
			vector->values[row] = tx_vector_datum(vector, row);
	vector->form = TX_VECTOR_FLAT;
}

const TxVector *
tx_file_read_column(TxFileReader *reader, int group, AttrNumber attno, const uint16 *rows,
					int nrows)
{
	const TxColumnEntry *column = tx_input_column(reader, attno);
	TxVector *vector = palloc(sizeof(TxVector));
	TxChunk chunk;

	if (column == NULL)
	{
		make_missing_vector(reader, tx_file_group_rows(reader, group), attno, vector);
		return vector;
	}
	tx_input_check(reader, tx_input_chunk(reader, group, attno, TX_ACCESS_SCAN, &chunk));
	if (!tx_chunk_decode(&chunk, rows, nrows, vector))
		tx_input_damaged(reader, tx_input_malformed(reader, group, attno));
	tx_input_release();
	tx_input_convert_bytes(column, vector->values, vector->nrows);
	if (vector->form == TX_VECTOR_DICTIONARY && chunk.shared_place != 0)
		vector->dictionary = (TxDictionaryId){reader->file.number, chunk.shared_place};
	if (vector->form == TX_VECTOR_DECIMAL && !tx_input_type_is_unchanged(reader, column, attno))
		flatten_decimals(vector);
	return vector;
}

int
tx_file_search_column(TxFileReader *reader, int group, AttrNumber attno, const char *needle,
					  int length, uint16 *rows)
{
	const TxColumnEntry *column = tx_input_column(reader, attno);
	TxNeedle sought = {needle, length};
	TxChunk chunk;
	int nrows;

	if (length == 0 || column == NULL || column->kind != TX_KIND_VARLENA ||
		tx_chunk_is_mostly_codes(tx_footer_chunk(reader->footer, column, group)))
		return -1;
	tx_input_check(reader, tx_input_chunk(reader, group, attno, TX_ACCESS_SCAN, &chunk));
	if (!tx_chunk_search(&chunk, &sought, rows, &nrows))
		tx_input_damaged(reader, tx_input_malformed(reader, group, attno));
	tx_input_release();
	return nrows;
}

Datum
tx_file_read_value(TxFileReader *reader, int group, int row, AttrNumber attno, bool *isnull)
{
	const TxColumnEntry *column = tx_input_column(reader, attno);
	TxChunk chunk;
	Datum value;

	if (column == NULL)
		return missing_value(reader, attno, isnull);
	tx_input_check(reader, tx_input_chunk(reader, group, attno, TX_ACCESS_RANDOM, &chunk));
	if (!tx_chunk_fetch(&chunk, row, &value, isnull))
		tx_input_damaged(reader, tx_input_malformed(reader, group, attno));
	tx_input_release();
	tx_input_convert_bytes(column, &value, 1);
	return value;
}

void
tx_file_read_values(TxFileReader *reader, int group, AttrNumber attno, const uint16 *rows,
					int nrows, Datum *values, bool *isnull)
{
	const TxColumnEntry *column = tx_input_column(reader, attno);
	TxChunk chunk;

	if (column == NULL)
	{
		values[0] = missing_value(reader, attno, &isnull[0]);
		for (int i = 1; i < nrows; i++)
			values[i] = values[0];
		memset(isnull, isnull[0], nrows);
		return;
	}
	tx_input_check(reader, tx_input_chunk(reader, group, attno, TX_ACCESS_SCAN, &chunk));
	if (!tx_chunk_fetch_rows(&chunk, rows, nrows, values, isnull))
		tx_input_damaged(reader, tx_input_malformed(reader, group, attno));
	tx_input_release();
	tx_input_convert_bytes(column, values, nrows);
}

static inline bool
is_wanted(const TxFileReader *reader, AttrNumber attno, const Bitmapset *columns, bool all_columns)
{
	return (all_columns || bms_is_member(attno, columns)) &&
		   !TupleDescAttr(reader->schema->desc, attno - 1)->attisdropped;
}

/* Where the last wanted chunk ends, if one read up to there beats one for each; or else zero. */
static uint64
end_of_wanted_chunks(const TxFileReader *reader, int group, const Bitmapset *columns,
					 bool all_columns)
{
	const TxFooter *footer = reader->footer;
	uint64 worth = 0;
	uint64 end = 0;

	if (!tx_footer_group_is_alone(footer, group))
		return 0;
	if (all_columns)
		return group + 1 < tx_file_ngroups(reader) ? footer->groups[group + 1].offset :
													 reader->footer_offset;
	for (int attno = 0;
		 (attno = bms_next_member(columns, attno)) > 0 && tx_input_column(reader, attno) != NULL;)
	{
		const TxChunkEntry *entry = tx_footer_chunk(footer, tx_input_column(reader, attno), group);

		if (entry->size == 0)
			continue;
		worth += entry->size + SYSTEM_CALL_BYTES;
		end = (uint64) entry->offset + entry->size;
	}
	return end <= worth ? footer->groups[group].offset + end : 0;
}

/* Each value is a few misses of the processor's cache away, so all set out together. */
static void
prefetch_row(const TxFileReader *reader, int group, int row, const Bitmapset *columns,
			 bool all_columns)
{
	const TxFooter *footer = reader->footer;
	int natts = Min(reader->schema->desc->natts, (int) footer->ncolumns - TX_HIDDEN_COLUMNS);
	int nrows = tx_footer_group_rows(footer, group);
	const TxChunkEntry *entries[MAX_PREFETCHED_COLUMNS];
	int count = 0;

	for (int attno = 1; attno <= natts && count < MAX_PREFETCHED_COLUMNS; attno++)
		if (all_columns || bms_is_member(attno, columns))
		{
			entries[count] = tx_footer_chunk(footer, tx_input_column(reader, attno), group);
			__builtin_prefetch(entries[count++]);
		}
	if (count < 3)
		return;
	for (int i = 0; i < count; i++)
		tx_chunk_cache_prefetch_slot(
			(TxBlockId){reader->file.number, footer->groups[group].offset + entries[i]->offset});
	for (int i = 0; i < count; i++)
		tx_chunk_cache_prefetch_bytes(
			(TxBlockId){reader->file.number, footer->groups[group].offset + entries[i]->offset},
			entries[i]->nnulls > 0 ? nrows / BITS_PER_BYTE : 0, row, nrows);
}

void
tx_file_prefetch_key(TxFileReader *reader, const Datum *key, const Bitmapset *columns,
					 bool all_columns)
{
	int64 prefix = tx_key_prefix(&reader->schema->key, key[0]);
	const TxGroupEntry *entry;
	double share;
	int group;

	if (!tx_chunk_cache_enabled() ||
		(group = tx_file_find_group(reader, key)) == tx_file_ngroups(reader))
		return;
	entry = &reader->footer->groups[group];
	if (prefix < entry->first_prefix || prefix > entry->last_prefix)
		return;
	share = (double) ((uint64) prefix - entry->first_prefix) /
			((double) ((uint64) entry->last_prefix - entry->first_prefix) + 1);
	prefetch_row(reader, group, (int) (share * tx_file_group_rows(reader, group)), columns,
				 all_columns);
}

/* Most files have one value for each hidden column, which is in the footer. */
static inline Datum
read_hidden_value(TxFileReader *reader, int group, int row, AttrNumber attno)
{
	const TxColumnEntry *column = tx_input_column(reader, attno);
	const TxChunkEntry *entry =
		column != NULL ? tx_footer_chunk(reader->footer, column, group) : NULL;
	bool isnull;

	if (entry != NULL && entry->size == 0 &&
		(attno != TX_ATTR_DETAIL || (entry->flags & TX_CHUNK_ALL_NULL)))
		return (entry->flags & TX_CHUNK_ALL_NULL) ? (Datum) 0 : (Datum) entry->min;
	return tx_file_read_value(reader, group, row, attno, &isnull);
}

void
tx_file_read_row(TxFileReader *reader, int64 position, const Bitmapset *columns, bool all_columns,
				 TxRow *row)
{
	TupleDesc desc = reader->schema->desc;
	int group = tx_file_group_of_row(reader, position);
	int index = position - tx_file_group_start(reader, group);

	if (tx_chunk_cache_enabled())
		prefetch_row(reader, group, index, columns, all_columns);
	tx_input_read_ahead(reader, end_of_wanted_chunks(reader, group, columns, all_columns));
	row->row_number = read_hidden_value(reader, group, index, TX_ATTR_ROW_NUMBER);
	row->version = read_hidden_value(reader, group, index, TX_ATTR_VERSION);
	row->flags = read_hidden_value(reader, group, index, TX_ATTR_FLAGS);
	row->detail =
		(bytea *) DatumGetPointer(read_hidden_value(reader, group, index, TX_ATTR_DETAIL));

	for (int i = 0; i < desc->natts; i++)
	{
		row->values[i] = (Datum) 0;
		row->isnull[i] = true;
		if (is_wanted(reader, i + 1, columns, all_columns))
			row->values[i] = tx_file_read_value(reader, group, index, i + 1, &row->isnull[i]);
	}
	tx_input_read_ahead(reader, 0);
}

bool
tx_file_chunk_may_have(TxFileReader *reader, int group, AttrNumber attno, uint64 hash)
{
	const TxColumnEntry *column = tx_input_column(reader, attno);
	const TxChunkEntry *entry;

	if (column == NULL || !(column->flags & TX_COLUMN_FILTERED) ||
		!tx_input_type_is_unchanged(reader, column, attno))
		return true;

	/* The hash of a byte with its high bit set depends on the sign of the writer's char. */
	entry = tx_footer_chunk(reader->footer, column, group);
	if (column->typlen == 1 && column->kind == TX_KIND_INTEGER &&
		IS_HIGHBIT_SET(entry->min | entry->max))
		return true;
	if (reader->meter != NULL)
	{
		Assert(attno > 0 && attno <= MaxHeapAttributeNumber);
		reader->meter->probed_filters = true;
		reader->meter->probed[(attno - 1) / BITS_PER_BYTE] |= 1 << (attno - 1) % BITS_PER_BYTE;
	}
	return tx_input_may_have(reader, &reader->footer->filters[column->first_filter + group], hash);
}
