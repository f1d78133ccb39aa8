/*
 * writeset_scan.c
 *	  Goes through a write set's records in key order, spilled ones included.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "merge/merger.h"
#include "merge/sort.h"
#include "txn/writeset.h"

typedef struct Visit
{
	TxRecordVisitor visit_record; /* one of these two is set */
	TxKeyVisitor visit_key;
	void *arg;
	TxLogProgress from;

	TxView view;
	MemoryContext scratch; /* for one record */
	TxRow row;
	Datum key[TX_MAX_KEY_COLUMNS];
	bool key_is_new; /* none of its records has been visited yet */
} Visit;

/* The key is filled in, and so is the row unless only keys are wanted. */
static void
visit_one(Visit *visit, bool starts_key, bool ends_key, int64 position)
{
	MemoryContext caller = MemoryContextSwitchTo(visit->scratch);

	visit->key_is_new |= starts_key;
	if (visit->visit_key != NULL)
		visit->visit_key(visit->key, visit->arg);
	else if (visit->row.version >= (TxVersion) visit->from.below)
	{
		visit->visit_record(
			&(TxOwnRecord){&visit->row, visit->key, visit->key_is_new, !ends_key, position},
			visit->arg);
		visit->key_is_new = false;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(visit->scratch);
	CHECK_FOR_INTERRUPTS();
}

/* With no merger to set up, this costs a commit of one row next to nothing. */
static void
visit_buffer(Visit *visit)
{
	const TxSchema *schema = visit->view.schema;
	const TxMemRun *buffer = visit->view.buffer;
	bool starts_key = true;
	int count;
	int32 *order = tx_sort_records(schema, buffer->records, visit->from.first_record,
								   visit->view.buffer_count, &count);

	for (int i = 0; i < count; i++)
	{
		const TxRecord *record = buffer->records[order[i]];
		bool ends_key =
			i + 1 == count || !tx_records_share_key(schema, record, buffer->records[order[i + 1]]);

		tx_memrun_prefetch(buffer, order, i, count);
		if (visit->visit_record != NULL)
		{
			tx_record_unpack(schema, record, &visit->row);
			tx_row_key(schema, &visit->row, visit->key);
		}
		else
			tx_record_key(schema, record, visit->key);
		if (visit->visit_record != NULL || ends_key)
			visit_one(visit, starts_key, ends_key, order[i]);
		starts_key = ends_key;
	}
	pfree(order);
}

static void
visit_merged(Visit *visit, const TxRecords *records)
{
	const TxKeyDesc *desc = &visit->view.schema->key;
	TxBatch *batch = records->batch;
	bool ends_key = records->alone || records->ends_key;

	if (visit->visit_key != NULL && !ends_key)
		return;
	for (int i = records->first; i < records->first + records->count; i++)
	{
		for (int c = 0; c < desc->ncolumns; c++)
			visit->key[c] = tx_vector_datum(tx_batch_column(batch, desc->columns[c].attno), i);
		if (visit->visit_record != NULL)
		{
			const TxVector *detail = tx_batch_column(batch, TX_ATTR_DETAIL);

			tx_batch_row(batch, i, &visit->row);
			visit->row.flags = (uint8) tx_vector_datum(tx_batch_column(batch, TX_ATTR_FLAGS), i);
			visit->row.detail = tx_vector_isnull(detail, i) ?
									NULL :
									(const bytea *) DatumGetPointer(tx_vector_datum(detail, i));
		}
		visit_one(visit, records->alone || records->starts_key, ends_key, 0);
	}
}

static void
visit_files_and_buffer(Visit *visit)
{
	TxReadSpec spec = {.bucket = TX_ALL_BUCKETS};

	for (int bucket = 0; bucket < visit->view.schema->layout.nbuckets; bucket++)
	{
		TxMerger *merger = tx_merger_begin(&visit->view, &spec);
		TxRecords records;

		tx_merger_add_own_writes(merger, bucket);
		while (tx_merger_next(merger, &records))
			visit_merged(visit, &records);
		tx_merger_end(merger);
	}
}

static void
visit_set(TxWriteSet *set, bool only_unlogged, Visit *visit)
{
	TxView *view = &visit->view;

	*view = (TxView){.schema = set->schema,
					 .storage = set->storage,
					 .command = InvalidCommandId,
					 .context = CurrentMemoryContext};

	/* Gathering may spill, which moves the start. */
	tx_write_set_show(set, view);
	if (only_unlogged)
		visit->from = set->logged;
	view->nspilled -= visit->from.first_spilled;
	if (view->nspilled > 0)
		view->spilled += visit->from.first_spilled;

	/* So may the visitor. */
	if (view->buffer != NULL)
		tx_memrun_retain(view->buffer);
	visit->scratch = AllocSetContextCreate(view->context, "txtable visit", ALLOCSET_DEFAULT_SIZES);
	tx_row_init(set->schema, &visit->row);
	if (view->nspilled > 0)
		visit_files_and_buffer(visit);
	else if (view->buffer != NULL)
		visit_buffer(visit);
	if (view->buffer != NULL)
		tx_memrun_release(view->buffer);
	pfree(visit->row.values);
	MemoryContextDelete(visit->scratch);
}

void
tx_write_set_each_record(TxWriteSet *set, TxRecordVisitor visit, void *arg)
{
	visit_set(set, false, &(Visit){.visit_record = visit, .arg = arg});
}

void
tx_write_set_each_unlogged(TxWriteSet *set, TxRecordVisitor visit, void *arg)
{
	Assert(set->logged.behind);
	visit_set(set, true, &(Visit){.visit_record = visit, .arg = arg});
}

void
tx_write_set_each_key(TxWriteSet *set, TxKeyVisitor visit, void *arg)
{
	visit_set(set, false, &(Visit){.visit_key = visit, .arg = arg});
}
