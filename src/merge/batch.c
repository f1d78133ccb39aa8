/*
 * batch.c
 *	  Batches: their making, their columns and rows, and their end.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "merge/layered.h"
#include "merge/packing.h"
#include "merge/pool.h"

/* Thousands of tiny deltas may be open at once, each with a batch. */
#define TINY_BATCH_ROWS 64

/* Short slices of one group come one after another, so a few rows are decoded with their like. */
#define NEARBY_ROWS 96

/* Decoding all of a group is as quick as picking out more than one row in so many. */
#define ROWS_PER_PICK 16

typedef struct TxColumnPart
{
	const TxVector *vector;
	int first; /* rows first .. end - 1 are sure to be valid */
	int end;
} TxColumnPart;

typedef struct WholeBatch
{
	TxBatch batch;
	TxBatchState state;
} WholeBatch;

TxBatchPool *
tx_pool_create(TxSchema *schema)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable merge", ALLOCSET_DEFAULT_SIZES);
	TxBatchPool *pool = MemoryContextAllocZero(context, sizeof(TxBatchPool));

	pool->context = context;
	pool->schema = schema;
	return pool;
}

void
tx_pool_abandon(TxBatchPool *pool)
{
	pool->abandoned = true;
	if (pool->nlive == 0)
		MemoryContextDelete(pool->context);
}

TxBatch *
tx_batch_create(TxBatchPool *pool, const TxMergeSource *from, int capacity)
{
	MemoryContext context;
	WholeBatch *whole;

	Assert(capacity > 0 && capacity <= TX_GROUP_ROWS);
	if (capacity < TINY_BATCH_ROWS)
		context = AllocSetContextCreate(pool->context, "txtable batch", ALLOCSET_SMALL_SIZES);
	else
		context = AllocSetContextCreate(pool->context, "txtable batch", ALLOCSET_DEFAULT_SIZES);
	whole = MemoryContextAlloc(context, sizeof(WholeBatch));
	whole->batch = (TxBatch){.schema = pool->schema, .context = context, .state = &whole->state};
	whole->state = (TxBatchState){.pool = pool,
								  .refcount = 1,
								  .flags = TX_FILE_NO_DELETES | TX_FILE_NO_PARTIALS,
								  .from = from,
								  .capacity = capacity};
	pool->nlive++;
	pool->ncreated++;
	return &whole->batch;
}

TxBatch *
tx_batch_of_group(TxBatchPool *pool, const TxMergeSource *from, const TxFile *file,
				  TxFileReader *reader, int group)
{
	int nrows = tx_file_group_rows(reader, group);
	TxBatch *batch = tx_batch_create(pool, from, nrows);

	batch->nrows = nrows;
	batch->file = reader;
	batch->group = group;
	batch->state->file = file;
	batch->state->flags = from->flags;
	return batch;
}

TxBatch *
tx_batch_for_records(TxBatchPool *pool, const TxMergeSource *from, int capacity)
{
	TxBatch *batch = tx_batch_create(pool, from, capacity);

	batch->state->indexes = MemoryContextAlloc(batch->context, capacity * sizeof(int32));
	return batch;
}

static inline size_t
unpacked_size(const TxSchema *schema)
{
	return MAXALIGN(schema->desc->natts * (sizeof(Datum) + sizeof(bool)));
}

void
tx_batch_add_record(TxBatch *batch, int index)
{
	TxBatchState *state = batch->state;
	const TxRecord *record = state->from->run->records[index];

	Assert(!tx_batch_is_full(batch));
	state->indexes[batch->nrows++] = index;
	state->bytes += record->size + unpacked_size(batch->schema);
	if (record->flags & TX_RECORD_DELETE)
		state->flags &= ~TX_FILE_NO_DELETES;
	if (record->flags & TX_RECORD_PARTIAL)
		state->flags &= ~TX_FILE_NO_PARTIALS;
}

void
tx_batch_retain(TxBatch *batch)
{
	Assert(batch->state->refcount > 0);
	batch->state->refcount++;
}

static void
free_batch(TxBatch *batch)
{
	TxBatchPool *pool = batch->state->pool;

	if (batch->state->layered != NULL)
		tx_layered_return_batches(batch);
	MemoryContextDelete(batch->context);
	if (--pool->nlive == 0 && pool->abandoned)
		MemoryContextDelete(pool->context);
}

void
tx_batch_give_back(TxBatch *batch)
{
	Assert(batch->state->nborrowers > 0);
	if (--batch->state->nborrowers == 0 && batch->state->refcount == 0)
		free_batch(batch);
}

void
tx_batch_release(TxBatch *batch)
{
	TxBatchState *state = batch->state;
	TxBatchPool *pool = state->pool;

	Assert(state->refcount > 0);
	if (state->refcount > 1)
		state->refcount--;
	else if (state->awaits_slice)
		pool->finished(pool->finished_arg, batch);
	else
	{
		state->refcount = 0;
		if (state->nborrowers == 0)
			free_batch(batch);
	}
}

/* The rows of a batch of a run. */
static const TxRow *
unpacked_rows(TxBatch *batch)
{
	TxBatchState *state = batch->state;

	if (state->rows == NULL)
	{
		size_t size = unpacked_size(batch->schema);
		TxRow *rows = MemoryContextAlloc(batch->context, batch->nrows * (sizeof(TxRow) + size));
		char *arrays = (char *) (rows + batch->nrows);

		for (int i = 0; i < batch->nrows; i++, arrays += size)
		{
			tx_memrun_prefetch(state->from->run, state->indexes, i, batch->nrows);
			rows[i].values = (Datum *) arrays;
			rows[i].isnull = (bool *) (rows[i].values + batch->schema->desc->natts);
			tx_record_unpack(batch->schema, tx_batch_record(batch, i), &rows[i]);
		}
		state->rows = rows;
	}
	return state->rows;
}

static inline Datum
row_value(const TxRow *row, AttrNumber attno, bool *isnull)
{
	*isnull = attno > 0 ? row->isnull[attno - 1] : attno == TX_ATTR_DETAIL && row->detail == NULL;
	if (*isnull)
		return (Datum) 0;
	switch (attno)
	{
		case TX_ATTR_ROW_NUMBER:
			return Int64GetDatum(row->row_number);
		case TX_ATTR_VERSION:
			return Int64GetDatum(row->version);
		case TX_ATTR_FLAGS:
			return Int16GetDatum(row->flags);
		case TX_ATTR_DETAIL:
			return PointerGetDatum(row->detail);
		default:
			return row->values[attno - 1];
	}
}

static const TxVector *
gather_column(TxBatch *batch, AttrNumber attno)
{
	const TxRow *rows = unpacked_rows(batch);
	int nrows = batch->nrows;
	TxVector *vector = palloc(sizeof(TxVector) + nrows * (sizeof(Datum) + sizeof(bool)));
	Datum *values = (Datum *) (vector + 1);
	bool *isnull = (bool *) (values + nrows);
	bool has_nulls = false;

	for (int i = 0; i < nrows; i++)
	{
		values[i] = row_value(&rows[i], attno, &isnull[i]);
		has_nulls |= isnull[i];
	}
	*vector = (TxVector){.form = TX_VECTOR_FLAT,
						 .nrows = nrows,
						 .nvalues = nrows,
						 .values = values,
						 .isnull = has_nulls ? isnull : NULL};
	return vector;
}

static const TxVector *
null_column(int nrows)
{
	TxVector *vector = palloc0(sizeof(TxVector) + nrows * sizeof(Datum));

	vector->form = TX_VECTOR_FLAT;
	vector->nrows = vector->nvalues = nrows;
	vector->values = (Datum *) (vector + 1);
	vector->isnull = memset(palloc(nrows), true, nrows);
	return vector;
}

static inline const TxVector *
decoded_column(const TxBatch *batch, AttrNumber attno)
{
	Assert(attno >= TX_ATTR_DETAIL && attno <= batch->schema->desc->natts);
	return batch->state->columns != NULL ? batch->state->columns[TX_COLUMN_INDEX(attno)] : NULL;
}

bool
tx_batch_has_column(const TxBatch *batch, AttrNumber attno)
{
	return decoded_column(batch, attno) != NULL;
}

bool
tx_batch_pack(TxBatch *batch, int count)
{
	TxBatchState *state = batch->state;
	MemoryContext caller = MemoryContextSwitchTo(batch->context);
	int ncolumns = batch->schema->desc->natts + TX_HIDDEN_COLUMNS;

	Assert(batch->file != NULL && state->packing == NULL && state->refcount == 1);
	state->packing = tx_packing_create(state->survivors, batch->nrows, count);
	MemoryContextSwitchTo(caller);
	if (state->packing == NULL)
		return false;
	for (int i = 0; state->columns != NULL && i < ncolumns; i++)
		if (state->columns[i] != NULL)
			tx_packing_apply(state->packing, unconstify(TxVector *, state->columns[i]));
	state->parts = NULL;
	return true;
}

int
tx_batch_stored_row(const TxBatch *batch, int index)
{
	return batch->state->packing != NULL ? tx_packing_map(batch->state->packing, index) : index;
}

void
tx_batch_narrow_stats(TxBatch *batch, AttrNumber attno, int count, TxChunkStats *stats)
{
	const TxPacking *packing = batch->state->packing;
	uint16 dead[TX_GROUP_ROWS / ROWS_PER_PICK + TX_LIST_SLACK];
	int ndead = batch->nrows - count;
	const TxVector *vector;
	int128 sum = stats->sum;

	if (packing == NULL || packing->count != count || ndead > batch->nrows / ROWS_PER_PICK ||
		!stats->has_sum || tx_batch_has_column(batch, attno))
		return;
	tx_list_few_bits(packing->live, 0, batch->nrows, PG_UINT64_MAX, dead);
	vector = tx_file_read_column(batch->file, batch->group, attno, dead, ndead);
	if (vector->form == TX_VECTOR_DECIMAL ?
			vector->scale != stats->scale :
			!TupleDescAttr(batch->schema->desc, attno - 1)->attbyval)
		return;
	for (int i = 0; i < ndead; i++)
	{
		if (tx_vector_isnull(vector, dead[i]))
			stats->nnulls--;
		else
			sum -=
				DatumGetInt64(vector->form == TX_VECTOR_DECIMAL ? vector->values[dead[i]] :
																  tx_vector_datum(vector, dead[i]));
	}
	stats->nrows = count;
	stats->exact_bounds = false;
	stats->has_sum = sum >= PG_INT64_MIN && sum <= PG_INT64_MAX;
	stats->sum = (int64) sum;
}

int
tx_batch_search_column(TxBatch *batch, AttrNumber attno, const char *needle, int length,
					   uint16 *rows)
{
	int count = tx_file_search_column(batch->file, batch->group, attno, needle, length, rows);

	if (count > 0 && batch->state->packing != NULL)
		tx_packing_map_rows(batch->state->packing, rows, count, rows);
	return count;
}

/* Of a row group or layered rows.  Given `rows`, only those entries need be valid. */
static const TxVector *
read_column(TxBatch *batch, AttrNumber attno, const uint16 *rows, int nrows)
{
	const TxPacking *packing = batch->state->packing;
	uint16 stored[TX_GROUP_ROWS];
	const TxVector *vector;

	if (batch->state->layered != NULL)
		return tx_layered_column(batch, attno, rows, nrows);
	if (packing != NULL && rows != NULL)
	{
		tx_packing_map_rows(packing, rows, nrows, stored);
		rows = stored;
	}
	vector = tx_file_read_column(batch->file, batch->group, attno, rows, nrows);
	if (packing != NULL)
		tx_packing_apply(packing, unconstify(TxVector *, vector));
	return vector;
}

static pg_noinline const TxVector *
decode_column(TxBatch *batch, AttrNumber attno)
{
	TxBatchState *state = batch->state;
	MemoryContext caller = MemoryContextSwitchTo(batch->context);
	const TxVector *vector;

	if (state->columns == NULL)
		state->columns =
			palloc0((batch->schema->desc->natts + TX_HIDDEN_COLUMNS) * sizeof(TxVector *));
	if (batch->file != NULL || state->layered != NULL)
		vector = read_column(batch, attno, NULL, 0);
	else
		vector = state->from != NULL ? gather_column(batch, attno) : null_column(batch->nrows);
	state->columns[TX_COLUMN_INDEX(attno)] = vector;
	MemoryContextSwitchTo(caller);
	return vector;
}

const TxVector *
tx_batch_column(TxBatch *batch, AttrNumber attno)
{
	const TxVector *vector = decoded_column(batch, attno);

	return vector != NULL ? vector : decode_column(batch, attno);
}

static void
decode_part(TxBatch *batch, AttrNumber attno, const uint16 *rows, int nrows, TxColumnPart *part)
{
	MemoryContext caller = MemoryContextSwitchTo(batch->context);
	int span = rows[nrows - 1] - rows[0] + 1;
	uint16 nearby[NEARBY_ROWS];

	Assert((batch->nrows > NEARBY_ROWS || batch->file == NULL) && span >= nrows);
	if (span <= NEARBY_ROWS && batch->file != NULL)
	{
		part->first = Max(rows[0] - (NEARBY_ROWS - span) / 2, 0);
		part->first = Min(part->first, batch->nrows - NEARBY_ROWS);
		part->end = part->first + NEARBY_ROWS;
		for (int i = 0; i < NEARBY_ROWS; i++)
			nearby[i] = part->first + i;
		rows = nearby;
		nrows = NEARBY_ROWS;
	}
	part->vector = read_column(batch, attno, rows, nrows);
	MemoryContextSwitchTo(caller);
}

const TxVector *
tx_batch_column_rows(TxBatch *batch, AttrNumber attno, const uint16 *rows, int nrows)
{
	TxBatchState *state = batch->state;
	const TxVector *vector = decoded_column(batch, attno);
	TxColumnPart *part;

	if (vector != NULL)
		return vector;

	/* Picking out more than half of the rows costs as much as decoding them all. */
	if (rows == NULL || nrows == 0 || nrows > batch->nrows / 2 ||
		(state->layered == NULL && (batch->file == NULL || batch->nrows <= NEARBY_ROWS)))
		return decode_column(batch, attno);

	if (state->parts == NULL)
		state->parts = MemoryContextAllocZero(batch->context,
											  (batch->schema->desc->natts + TX_HIDDEN_COLUMNS) *
												  sizeof(TxColumnPart));
	part = &state->parts[TX_COLUMN_INDEX(attno)];

	/* A second part would be one of many, so then the column is decoded once and for all. */
	if (part->vector == NULL)
		decode_part(batch, attno, rows, nrows, part);
	else if (rows[0] < part->first || rows[nrows - 1] >= part->end)
		return decode_column(batch, attno);
	return part->vector;
}

const Datum *
tx_batch_decode_flags(TxBatch *batch)
{
	return batch->state->record_flags = tx_batch_column(batch, TX_ATTR_FLAGS)->values;
}

void
tx_batch_find_flag(TxBatch *batch, uint8 flag, uint64 *bits)
{
	TxChunkStats stats;

	tx_file_chunk_stats(batch->file, batch->group, TX_ATTR_FLAGS, &stats);
	if (!stats.has_bounds || stats.min != stats.max)
		tx_bits_of_flag(tx_batch_decode_flags(batch), batch->nrows, flag, bits);
	else if (stats.min & flag)
		tx_set_bits(bits, 0, batch->nrows);
}

const bytea *
tx_batch_detail(TxBatch *batch, int index)
{
	const TxVector *vector;

	if (batch->file == NULL)
		return tx_record_detail(tx_batch_record(batch, index));
	vector = tx_batch_column(batch, TX_ATTR_DETAIL);
	if (tx_vector_isnull(vector, index))
		return NULL;
	return (const bytea *) DatumGetPointer(tx_vector_datum(vector, index));
}

TxVersion
tx_batch_version(TxBatch *batch, int index)
{
	const TxMergeSource *from = batch->state->from;

	if (from != NULL && !from->own && from->version != TX_VERSION_VARIES)
		return from->version;
	if (from != NULL && batch->file == NULL)
		return tx_batch_record(batch, index)->version;
	return DatumGetInt64(tx_batch_column(batch, TX_ATTR_VERSION)->values[index]);
}

TxRecordTime
tx_batch_read_rival(TxBatch *batch, int index, TxRow *record)
{
	record->flags = tx_batch_flags(batch, index);
	record->detail = (record->flags & TX_RECORD_DELETE) ? tx_batch_detail(batch, index) : NULL;
	tx_batch_read_value(batch, index, batch->schema->layout.version_column, record);
	return (TxRecordTime){tx_batch_commit_time(batch, index), batch->state->from->own};
}

TimestampTz
tx_batch_commit_time(TxBatch *batch, int index)
{
	const TxMergeSource *from = batch->state->from;

	Assert(batch->schema->remembers);
	if (from->committed_at != 0)
		return from->committed_at;
	if (batch->file == NULL)
		return *tx_record_time(tx_batch_record(batch, index));
	return DatumGetInt64(tx_vector_datum(tx_batch_column(batch, TX_ATTR_ROW_NUMBER), index));
}

void
tx_batch_read_value(TxBatch *batch, int index, AttrNumber attno, TxRow *row)
{
	const TxVector *vector = tx_batch_column(batch, attno);
	bool isnull = tx_vector_isnull(vector, index);

	row->isnull[attno - 1] = isnull;
	row->values[attno - 1] = isnull ? (Datum) 0 : tx_vector_datum(vector, index);
}

static void
read_identity(TxBatch *batch, int index, TxRow *row)
{
	row->version = tx_batch_version(batch, index);
	row->row_number = 0;
	if (batch->schema->layout.nkeys == 0)
		row->row_number = DatumGetInt64(tx_batch_column(batch, TX_ATTR_ROW_NUMBER)->values[index]);
}

void
tx_batch_read(TxBatch *batch, int index, const TxFolder *folder, TxRow *row)
{
	const AttrNumber *columns = folder->attnos;
	int ncolumns = folder->ncolumns;

	if (batch->file != NULL)
	{
		for (int i = 0; i < ncolumns; i++)
			tx_batch_read_value(batch, index, columns[i], row);
		if (folder->with_keys)
			read_identity(batch, index, row);
		row->flags = tx_batch_flags(batch, index);
		row->detail = row->flags != 0 ? tx_batch_detail(batch, index) : NULL;
	}
	else
	{
		TxRow whole = unpacked_rows(batch)[index];

		for (int i = 0; i < ncolumns; i++)
		{
			row->values[columns[i] - 1] = whole.values[columns[i] - 1];
			row->isnull[columns[i] - 1] = whole.isnull[columns[i] - 1];
		}
		whole.values = row->values;
		whole.isnull = row->isnull;
		*row = whole;
	}
}

void
tx_batch_row(TxBatch *batch, int index, TxRow *row)
{
	TupleDesc desc = batch->schema->desc;

	if (batch->file == NULL && batch->state->from != NULL)
		tx_record_unpack(batch->schema, tx_batch_record(batch, index), row);
	else
	{
		MemoryContext caller = MemoryContextSwitchTo(batch->context);

		for (int i = 0; i < desc->natts; i++)
			tx_batch_read_value(batch, index, i + 1, row);
		read_identity(batch, index, row);
		MemoryContextSwitchTo(caller);
	}
	row->flags = 0;
	row->detail = NULL;
}

void
tx_batch_origin(TxBatch *batch, int index, TxOrigin *origin)
{
	const TxBatchState *state = batch->state;

	if (state->layered != NULL)
	{
		tx_layered_origin(batch, index, origin);
		return;
	}
	if (state->from == NULL)
	{
		*origin = state->origins[index];
		return;
	}
	origin->file = state->file;
	origin->position = batch->file != NULL ? tx_file_group_start(batch->file, batch->group) +
												 tx_batch_stored_row(batch, index) :
											 state->indexes[index];
	origin->own = state->from->own;
	origin->folded = 0;
	origin->unread = NULL;
}
