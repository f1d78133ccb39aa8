/*
 * scroll.c
 *	  A tuplestore that also keeps each row's TID.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/tuplestore.h"

#include "exec/scan/scroll.h"

struct TxScroll
{
	TupleTableSlot *slot;
	TupleTableSlot *stored; /* the slot's columns, then the TID */
	Tuplestorestate *store;
	Datum *values;
	bool *isnull;
	bool on_appended_row;
};

TxScroll *
tx_scroll_begin(TupleTableSlot *slot)
{
	TxScroll *scroll = palloc0(sizeof(TxScroll));
	int natts = slot->tts_tupleDescriptor->natts;
	TupleDesc desc = CreateTemplateTupleDesc(natts + 1);

	for (int attno = 1; attno <= natts; attno++)
		TupleDescCopyEntry(desc, attno, slot->tts_tupleDescriptor, attno);
	TupleDescInitEntry(desc, natts + 1, "ctid", TIDOID, -1, 0);

	scroll->slot = slot;
	scroll->stored = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	scroll->store = tuplestore_begin_heap(true, false, work_mem);
	scroll->values = palloc(sizeof(Datum) * (natts + 1));
	scroll->isnull = palloc0(sizeof(bool) * (natts + 1));
	return scroll;
}

void
tx_scroll_append(TxScroll *scroll)
{
	TupleTableSlot *slot = scroll->slot;
	int natts = slot->tts_tupleDescriptor->natts;

	/* The read pointer stays past the end, as it does for a Material node. */
	if (!tuplestore_ateof(scroll->store))
		tuplestore_advance(scroll->store, true);
	memcpy(scroll->values, slot->tts_values, sizeof(Datum) * natts);
	memcpy(scroll->isnull, slot->tts_isnull, sizeof(bool) * natts);
	scroll->values[natts] = PointerGetDatum(&slot->tts_tid);
	tuplestore_putvalues(scroll->store, scroll->stored->tts_tupleDescriptor, scroll->values,
						 scroll->isnull);
	scroll->on_appended_row = true;
}

bool
tx_scroll_move(TxScroll *scroll, bool forward)
{
	TupleTableSlot *slot = scroll->slot;
	TupleTableSlot *stored = scroll->stored;
	int natts = slot->tts_tupleDescriptor->natts;

	/* From past the end, a step back would give the row that is current. */
	if (scroll->on_appended_row && !forward)
		tuplestore_advance(scroll->store, false);
	scroll->on_appended_row = false;

	ExecClearTuple(slot);
	if (!tuplestore_gettupleslot(scroll->store, forward, false, stored))
		return false;
	slot_getallattrs(stored);
	memcpy(slot->tts_values, stored->tts_values, sizeof(Datum) * natts);
	memcpy(slot->tts_isnull, stored->tts_isnull, sizeof(bool) * natts);
	slot->tts_tid = *(ItemPointer) DatumGetPointer(stored->tts_values[natts]);
	ExecStoreVirtualTuple(slot);
	return true;
}

void
tx_scroll_end(TxScroll *scroll)
{
	ExecClearTuple(scroll->slot);
	ExecDropSingleTupleTableSlot(scroll->stored);
	tuplestore_end(scroll->store);
	pfree(scroll->values);
	pfree(scroll->isnull);
	pfree(scroll);
}
