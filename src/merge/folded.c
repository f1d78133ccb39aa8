/*
 * folded.c
 *	  Fills the vectors of a batch of folded rows.
 */
#include "postgres.h"

#include "compat.h"

#include "merge/folded.h"

static TxVector *
add_vector(TxBatch *batch, AttrNumber attno)
{
	int capacity = batch->state->capacity;
	TxVector *vector = palloc(sizeof(TxVector) + capacity * sizeof(Datum));

	*vector = (TxVector){.form = TX_VECTOR_FLAT, .values = (Datum *) (vector + 1)};
	batch->state->columns[TX_COLUMN_INDEX(attno)] = vector;
	batch->state->bytes += capacity * sizeof(Datum);
	return vector;
}

TxBatch *
tx_batch_for_folded(TxBatchPool *pool, int capacity, const TxFolder *folder)
{
	int most = TX_BATCH_BYTES / 2 / sizeof(Datum) / (folder->ncolumns + 2);
	TxBatch *batch = tx_batch_create(pool, NULL, Min(capacity, most));
	MemoryContext caller = MemoryContextSwitchTo(batch->context);
	TxBatchState *state = batch->state;

	state->origins = palloc(state->capacity * sizeof(TxOrigin));
	state->columns = palloc0((pool->schema->desc->natts + TX_HIDDEN_COLUMNS) * sizeof(TxVector *));
	add_vector(batch, TX_ATTR_ROW_NUMBER);
	add_vector(batch, TX_ATTR_VERSION);
	for (int i = 0; i < folder->ncolumns; i++)
		add_vector(batch, folder->attnos[i]);
	MemoryContextSwitchTo(caller);
	return batch;
}

static inline TxVector *
append_entry(TxBatch *batch, AttrNumber attno, Datum value)
{
	TxVector *vector = unconstify(TxVector *, batch->state->columns[TX_COLUMN_INDEX(attno)]);

	vector->values[batch->nrows] = value;
	vector->nrows = vector->nvalues = batch->nrows + 1;
	return vector;
}

void
tx_batch_add_folded(TxBatch *batch, const TxFolder *folder, const TxRow *row,
					const TxOrigin *origin)
{
	TxBatchState *state = batch->state;

	Assert(!tx_batch_is_full(batch));
	append_entry(batch, TX_ATTR_ROW_NUMBER, Int64GetDatum(row->row_number));
	append_entry(batch, TX_ATTR_VERSION, Int64GetDatum(row->version));
	for (int i = 0; i < folder->ncolumns; i++)
	{
		int column = folder->attnos[i] - 1;
		size_t size = tx_referenced_size(batch->schema, row, column);
		Datum value = row->isnull[column] ? 0 : row->values[column];
		TxVector *vector;

		if (size > 0)
			value = PointerGetDatum(
				memcpy(MemoryContextAlloc(batch->context, size), DatumGetPointer(value), size));
		state->bytes += size;
		vector = append_entry(batch, column + 1, value);
		if (row->isnull[column] && vector->isnull == NULL)
			vector->isnull = MemoryContextAllocZero(batch->context, state->capacity);
		if (row->isnull[column])
			vector->isnull[batch->nrows] = true;
	}
	state->origins[batch->nrows++] = *origin;
}
