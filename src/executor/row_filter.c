/*
 * row_filter.c
 *	  Filters a slice row by row, remembering the answer for each dictionary entry.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "access/tid.h"
#include "executor/row_filter.h"
#include "executor/slot_loader.h"

#define UNKNOWN 2

struct TxRowFilter
{
	ExprState *qual;
	ExprContext *econtext;
	TxSlotLoader loader;
	bool reads_tid;
	bool depends_on_one_value;
	bool may_change; /* from one rescan to the next */
	uint16 rows[TX_GROUP_ROWS];

	TxDictionaryId answered;
	uint8 answers[TX_GROUP_ROWS]; /* for its entries */
};

static bool
has_param(Node *node, void *context)
{
	return node != NULL && (IsA(node, Param) || expression_tree_walker(node, has_param, context));
}

TxRowFilter *
tx_row_filter_create(ScanState *scan, List *clauses, ExprState *qual, bool immutable)
{
	TxRowFilter *filter = palloc(sizeof(TxRowFilter));
	TupleDesc desc = scan->ss_ScanTupleSlot->tts_tupleDescriptor;
	TupleTableSlot *slot = ExecInitExtraTupleSlot(scan->ps.state, desc, &TTSOpsVirtual);

	slot->tts_tableOid = scan->ss_ScanTupleSlot->tts_tableOid;
	tx_slot_loader_init(&filter->loader, slot,
						tx_columns_read((Node *) clauses, desc, &filter->reads_tid));
	filter->qual = qual;
	filter->econtext = scan->ps.ps_ExprContext;
	filter->depends_on_one_value = immutable && filter->loader.ncolumns == 1 && !filter->reads_tid;
	filter->may_change = filter->depends_on_one_value && has_param((Node *) clauses, NULL);
	filter->answered = (TxDictionaryId){0};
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
	const TxVector *dictionary = NULL;
	uint8 *answers = filter->answers;
	MemoryContext old;
	int kept = 0;

	tx_slot_loader_bind(&filter->loader, slice);
	if (filter->depends_on_one_value && slice->count > 1 &&
		filter->loader.columns[0].vector.form == TX_VECTOR_DICTIONARY &&
		filter->loader.columns[0].vector.nvalues <= TX_GROUP_ROWS)
	{
		dictionary = &filter->loader.columns[0].vector;
		if (filter->may_change || !tx_vector_has_dictionary(dictionary, filter->answered))
			memset(answers, UNKNOWN, dictionary->nvalues);
		filter->answered = dictionary->dictionary;
	}

	filter->econtext->ecxt_scantuple = filter->loader.slot;
	old = MemoryContextSwitchTo(filter->econtext->ecxt_per_tuple_memory);
	for (int i = 0; i < slice->count; i++)
	{
		int row = tx_slice_row(slice, i);

		filter->rows[kept] = row;
		if (dictionary != NULL && !tx_vector_isnull(dictionary, row))
		{
			uint8 *answer = &answers[dictionary->codes[row]];

			if (unlikely(*answer == UNKNOWN))
				*answer = row_passes(filter, view, slice->batch, row);
			kept += *answer;
		}
		else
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
