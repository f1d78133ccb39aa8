/*
 * frame.c
 *	  Fills frames, and picks rows and columns out of them.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "miscadmin.h"

#include "vector/dense.h"
#include "vector/frame.h"

/* Under the default work_mem, tables and queries of no unusual size would lose their plans. */
#define MIN_BUDGET (8.0 * 1024 * 1024)

double
tx_vector_budget(void)
{
	return Max(work_mem * 1024.0, MIN_BUDGET);
}

void
tx_frame_init(TxFrame *frame, int ncolumns, TxColumnReader read, void *owner)
{
	*frame = (TxFrame){.ncolumns = ncolumns, .read = read, .owner = owner};
	frame->columns = palloc0(ncolumns * sizeof(TxVector *));
}

static const TxVector *
read_stored(TxFrame *frame, int column)
{
	if (frame->live.rows == NULL)
		return tx_batch_column(frame->batch, frame->attnos[column]);
	return tx_batch_column_rows(frame->batch, frame->attnos[column], frame->live.rows,
								frame->live.count);
}

void
tx_frame_init_stored(TxFrame *frame, int natts)
{
	AttrNumber *attnos = palloc(natts * sizeof(AttrNumber));

	for (int i = 0; i < natts; i++)
		attnos[i] = (AttrNumber) (i + 1);
	tx_frame_init(frame, natts, read_stored, NULL);
	frame->attnos = attnos;
}

TxRowSet
tx_rows_of(TxFrame *frame, int count, int first, const uint16 *rows)
{
	static uint64 last_id;

	Assert(count > 0 && count <= TX_GROUP_ROWS);
	return (TxRowSet){frame, count, first, rows, ++last_id};
}

void
tx_frame_fill(TxFrame *frame, int count, int first, const uint16 *rows)
{
	frame->live = tx_rows_of(frame, count, first, rows);
	frame->batch = NULL;
	memset(frame->columns, 0, frame->ncolumns * sizeof(TxVector *));
}

void
tx_frame_fill_from_slice(TxFrame *frame, const TxSlice *slice)
{
	Assert(frame->read == read_stored);
	tx_frame_fill(frame, slice->count, slice->first, slice->rows);
	frame->batch = slice->batch;
}

bool
tx_frame_stats(const TxFrame *frame, int column, TxChunkStats *stats)
{
	if (frame->batch == NULL || frame->batch->file == NULL)
		return false;
	tx_file_chunk_stats(frame->batch->file, frame->batch->group, frame->attnos[column], stats);
	return true;
}

TxRowSet
tx_rows_subset(const TxRowSet *set, const uint16 *positions, int count)
{
	uint16 *rows;

	if (count == set->count)
		return *set;
	rows = palloc(count * sizeof(uint16));
	for (int i = 0; i < count; i++)
		rows[i] = tx_row_at(set, positions[i]);
	return tx_rows_of(set->frame, count, 0, rows);
}

const TxVector *
tx_rows_column(const TxRowSet *set, int column, Oid type)
{
	const TxVector *whole = tx_frame_column(set->frame, column);
	const TxVector *part = set->rows != NULL ? tx_vector_take(whole, set->rows, set->count) :
											   tx_vector_run(whole, set->first, set->count);

	return type == NUMERICOID ? tx_vector_as_decimal(part) : part;
}
