/*
 * writeset_scan.c
 *	  Goes through a write set's records in key order, spilled ones included.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "merge/merger.h"
#include "txn/writeset.h"

static void
visit_records(TxWriteSet *set, const TxRecords *records, bool keys_only, TxRowVisitor visit,
			  void *arg)
{
	const TxKeyDesc *desc = &set->schema->key;
	Datum key[TX_MAX_KEY_COLUMNS];
	TxRow row;

	if (!keys_only)
		tx_row_init(set->schema, &row);
	for (int i = records->first; i < records->first + records->count; i++)
	{
		for (int c = 0; c < desc->ncolumns; c++)
			key[c] = tx_vector_datum(tx_batch_column(records->batch, desc->columns[c].attno), i);
		if (!keys_only)
		{
			const TxVector *detail = tx_batch_column(records->batch, TX_ATTR_DETAIL);

			tx_batch_row(records->batch, i, &row);
			row.flags = (uint8) tx_vector_datum(tx_batch_column(records->batch, TX_ATTR_FLAGS), i);
			row.detail = tx_vector_isnull(detail, i) ?
							 NULL :
							 (const bytea *) DatumGetPointer(tx_vector_datum(detail, i));
		}
		visit(keys_only ? NULL : &row, key, arg);
	}
}

static void
visit_set(TxWriteSet *set, bool keys_only, TxRowVisitor visit, void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch = AllocSetContextCreate(caller, "txtable visit", ALLOCSET_DEFAULT_SIZES);
	TxView view = {.schema = set->schema, .storage = set->storage, .command = InvalidCommandId};
	TxReadSpec spec = {.bucket = TX_ALL_BUCKETS};

	/* The visitor may cause a spill. */
	tx_write_set_show(set, &view);
	if (view.buffer != NULL)
		tx_memrun_retain(view.buffer);
	view.context = caller;
	for (int bucket = 0; bucket < set->schema->layout.nbuckets; bucket++)
	{
		TxMerger *merger = tx_merger_begin(&view, &spec);
		TxRecords records;

		tx_merger_add_own_writes(merger, bucket);
		while (tx_merger_next(merger, &records))
		{
			if (keys_only && !records.alone && !records.ends_key)
				continue;
			MemoryContextSwitchTo(scratch);
			visit_records(set, &records, keys_only, visit, arg);
			MemoryContextSwitchTo(caller);
			MemoryContextReset(scratch);
			CHECK_FOR_INTERRUPTS();
		}
		tx_merger_end(merger);
	}
	if (view.buffer != NULL)
		tx_memrun_release(view.buffer);
	MemoryContextDelete(scratch);
}

void
tx_write_set_each_record(TxWriteSet *set, TxRowVisitor visit, void *arg)
{
	visit_set(set, false, visit, arg);
}

void
tx_write_set_each_key(TxWriteSet *set, TxRowVisitor visit, void *arg)
{
	visit_set(set, true, visit, arg);
}
