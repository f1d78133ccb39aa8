/*
 * row_filter.c
 *	  Filters a slice row by row.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "access/tid.h"
#include "exec/scan/row_filter.h"
#include "exec/scan/slot_loader.h"

struct TxRowFilter
{
	ExprState *qual;
	ExprContext *econtext;
	TxSlotLoader loader;
	bool reads_tid;

	uint16 rows[TX_GROUP_ROWS];
};

TxRowFilter *
tx_row_filter_create(ScanState *scan, List *clauses, ExprState *qual)
{
	TxRowFilter *filter = palloc(sizeof(TxRowFilter));
	TupleDesc desc = scan->ss_ScanTupleSlot->tts_tupleDescriptor;
	TupleTableSlot *slot = ExecInitExtraTupleSlot(scan->ps.state, desc, &TTSOpsVirtual);

	slot->tts_tableOid = scan->ss_ScanTupleSlot->tts_tableOid;
	tx_slot_loader_init(&filter->loader, slot,
						tx_columns_read((Node *) clauses, desc, &filter->reads_tid));
	filter->qual = qual;
	filter->econtext = scan->ps.ps_ExprContext;

	return filter;
}

/* Runs in the per-tuple memory context. */
static bool
row_passes(TxRowFilter *filter, TxView *view, TxBatch *batch, int row)
{
	CHECK_FOR_INTERRUPTS();
	ResetExprContext(filter->econtext);
	tx_slot_loader_load(&filter->loader, row);
	if (filter->reads_tid)
		tx_tid_of_batch_row(view, batch, row, &filter->loader.slot->tts_tid);
	return ExecQual(filter->qual, filter->econtext);
}

bool
tx_row_filter_apply(TxRowFilter *filter, TxView *view, TxSlice *slice)
{

	MemoryContext old;
	int kept = 0;

	tx_slot_loader_bind(&filter->loader, slice);

	filter->econtext->ecxt_scantuple = filter->loader.slot;
	old = MemoryContextSwitchTo(filter->econtext->ecxt_per_tuple_memory);
	for (int i = 0; i < slice->count; i++)
	{
		int row = tx_slice_row(slice, i);

		filter->rows[kept] = row;

		kept += row_passes(filter, view, slice->batch, row);
	}
	MemoryContextSwitchTo(old);

	if (kept < slice->count)
	{
		slice->rows = filter->rows;
		slice->count = kept;
	}
	return kept > 0;
}

bool
tx_row_filter_test(TxRowFilter *filter, TxView *view, const TxRow *row, const TxOrigin *origin)
{
	ResetExprContext(filter->econtext);
	tx_slot_loader_store(&filter->loader, row);
	if (filter->reads_tid)
		tx_tid_of_row(view, row, origin, &filter->loader.slot->tts_tid);
	filter->econtext->ecxt_scantuple = filter->loader.slot;
	return ExecQual(filter->qual, filter->econtext);
}
