/*
 * slot.c
 *	  Moves rows between slots and records.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/xact.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "access/lazy_value.h"
#include "access/slot.h"
#include "compat.h"
#include "support/refuse.h"

/* Rows whose by-reference values, or whose heap tuple, fit this much need no allocation each. */
#define ROW_SPACE 256

typedef struct TxSlot
{
	VirtualTupleTableSlot base;
	TransactionId xmin; /* invalid unless the row was fetched by its TID */
	bool in_space;		/* it is materialized there */
	bool is_lazy;		/* it is materialized but for lazy values, which last as long as it does */
	char *space;
} TxSlot;

static TupleTableSlotOps slot_ops;

void
tx_refuse_system_column(Oid relid)
{
	tx_refuse(get_rel_name(relid), "reading xmin, xmax, cmin or cmax",
			  "Rows have versions instead: see txtable.changes(), or keep a version column.");
}

static void
clear_slot(TupleTableSlot *slot)
{
	((TxSlot *) slot)->xmin = InvalidTransactionId;
	((TxSlot *) slot)->in_space = ((TxSlot *) slot)->is_lazy = false;
	TTSOpsVirtual.clear(slot);
}

static void
release_slot(TupleTableSlot *slot)
{
	if (((TxSlot *) slot)->space != NULL)
		pfree(((TxSlot *) slot)->space);
}

static inline char *
space_of(TupleTableSlot *slot)
{
	TxSlot *own = (TxSlot *) slot;

	if (unlikely(own->space == NULL))
		own->space = MemoryContextAlloc(slot->tts_mcxt, ROW_SPACE);
	return own->space;
}

/*
 * COPY and INSERT materialize every row.  False if some value does not fit, or is toasted or lazy;
 * those before it have moved all the same.
 */
static bool
materialize_in_space(TupleTableSlot *slot)
{
	TxSlot *own = (TxSlot *) slot;
	TupleDesc desc = slot->tts_tupleDescriptor;
	size_t used = 0;

	if (own->in_space || own->is_lazy || TTS_SHOULDFREE(slot))
		return true;
	if (unlikely(tx_have_lazy_values()))
		return false;
	for (int i = 0; i < desc->natts; i++)
	{
		const char *value = DatumGetPointer(slot->tts_values[i]);
		int length = tx_attr_len(desc, i);
		size_t size;

		if (tx_attr_byval(desc, i) || slot->tts_isnull[i])
			continue;
		if (length < -1 || (length == -1 && VARATT_IS_EXTERNAL(value)))
			return false;
		size = length > 0 ? (size_t) length : VARSIZE_ANY(value);
		if (size > ROW_SPACE - used)
			return false;
		slot->tts_values[i] = PointerGetDatum(memcpy(space_of(slot) + used, value, size));
		used += MAXALIGN(size);
	}
	own->in_space = used > 0;
	return true;
}

/* Lazy values stay as they are: they outlast the slots of the row that is being updated. */
static void
materialize_slot(TupleTableSlot *slot)
{
	TupleDesc desc = slot->tts_tupleDescriptor;
	int lazy[TX_MAX_UNREAD];
	int count = 0;

	if (materialize_in_space(slot))
		return;
	if (unlikely(tx_have_lazy_values()))
		for (int i = 0; i < desc->natts && count < TX_MAX_UNREAD; i++)
			if (!slot->tts_isnull[i] && tx_attr_len(desc, i) == -1 &&
				tx_value_is_lazy(slot->tts_values[i]))
				slot->tts_isnull[lazy[count++] = i] = true;
	TTSOpsVirtual.materialize(slot);
	while (count > 0)
		slot->tts_isnull[lazy[--count]] = false;
}

/* Foreign keys and ON CONFLICT ask only so as to tell this transaction's rows from the rest. */
static Datum
get_system_column(TupleTableSlot *slot, int attnum, bool *isnull)
{
	TransactionId xmin = ((TxSlot *) slot)->xmin;

	if (attnum != MinTransactionIdAttributeNumber || !TransactionIdIsValid(xmin))
		tx_refuse_system_column(slot->tts_tableOid);
	*isnull = false;
	return TransactionIdGetDatum(xmin);
}

static bool
is_own_row(TupleTableSlot *slot)
{
	return TransactionIdIsNormal(((TxSlot *) slot)->xmin);
}

/* ANALYZE sorts its sample by TID. */
static HeapTuple
copy_heap_tuple(TupleTableSlot *slot)
{
	HeapTuple tuple = TTSOpsVirtual.copy_heap_tuple(slot);

	tuple->t_self = slot->tts_tid;
	tuple->t_tableOid = slot->tts_tableOid;
	return tuple;
}

/*
 * Sets the values, materialized by one copy of the tuple's data, if `from` is a small row of a heap
 * and they all lie in it.  The default of a column that was added later would not.
 */
static bool
take_heap_values(TupleTableSlot *to, const TupleTableSlot *from)
{
	TupleDesc desc = from->tts_tupleDescriptor;
	HeapTuple tuple = TTS_IS_BUFFERTUPLE(from) ? ((const HeapTupleTableSlot *) from)->tuple : NULL;
	Datum data;
	Datum copy;
	size_t size;

	if (tuple == NULL || tuple->t_len > ROW_SPACE)
		return false;
	data = PointerGetDatum(GETSTRUCT(tuple));
	size = tuple->t_len - tuple->t_data->t_hoff;
	copy = PointerGetDatum(memcpy(space_of(to), DatumGetPointer(data), size));
	for (int i = 0, natts = desc->natts; i < natts; i++)
	{
		Datum value = from->tts_values[i];

		if (tx_attr_byval(desc, i) || from->tts_isnull[i])
			to->tts_values[i] = value;
		else if (value - data < size)
			to->tts_values[i] = copy + (value - data);
		else
			return false;
	}
	((TxSlot *) to)->in_space = true;
	return true;
}

/* The apply worker copies the row that its scan found, and then locks the copy's TID. */
static void
copy_slot(TupleTableSlot *to, TupleTableSlot *from)
{
	int natts = from->tts_tupleDescriptor->natts;

	Assert(natts <= to->tts_tupleDescriptor->natts);
	clear_slot(to);
	slot_getallattrs(from);
	memcpy(to->tts_isnull, from->tts_isnull, natts * sizeof(bool));
	ExecStoreVirtualTuple(to);
	if (natts < to->tts_tupleDescriptor->natts || !take_heap_values(to, from))
	{
		memcpy(to->tts_values, from->tts_values, natts * sizeof(Datum));
		if (!materialize_in_space(to))
			TTSOpsVirtual.materialize(to);
	}
	if (from->tts_ops == &slot_ops)
		to->tts_tid = from->tts_tid;
}

const TupleTableSlotOps *
tx_slot_ops(void)
{
	if (slot_ops.base_slot_size == 0)
	{
		slot_ops = TTSOpsVirtual;
		slot_ops.base_slot_size = sizeof(TxSlot);
		slot_ops.release = release_slot;
		slot_ops.clear = clear_slot;
		slot_ops.materialize = materialize_slot;
		slot_ops.getsysattr = get_system_column;
		slot_ops.copyslot = copy_slot;
		slot_ops.copy_heap_tuple = copy_heap_tuple;
		TX_SLOT_OWNERSHIP_CALLBACK(slot_ops, is_own_row);
	}
	return &slot_ops;
}

void
tx_slot_store(TupleTableSlot *slot, Relation rel, const TxRow *row, ItemPointer tid, bool own)
{
	int natts = slot->tts_tupleDescriptor->natts;
	ItemPointerData self = *tid; /* it may be the slot's own */

	ExecClearTuple(slot);
	memcpy(slot->tts_values, row->values, sizeof(Datum) * natts);
	memcpy(slot->tts_isnull, row->isnull, sizeof(bool) * natts);
	ExecStoreVirtualTuple(slot);
	ExecMaterializeSlot(slot);
	slot->tts_tid = self;
	slot->tts_tableOid = RelationGetRelid(rel);
	if (slot->tts_ops == &slot_ops)
		((TxSlot *) slot)->xmin = own ? GetTopTransactionId() : FrozenTransactionId;
}

void
tx_slot_make_lazy(TupleTableSlot *slot, Relation rel, const TxUnread *unread)
{
	Assert(slot->tts_ops == &slot_ops);
	tx_slot_keep_lazy_values(slot, rel, unread);
	((TxSlot *) slot)->is_lazy = true;
}

bool
tx_slot_is_lazy_row(TupleTableSlot *slot, ItemPointer tid)
{
	return slot->tts_ops == &slot_ops && ((TxSlot *) slot)->is_lazy &&
		   ItemPointerEquals(&slot->tts_tid, tid);
}

static inline void
detoast_row(TupleTableSlot *slot, TxRow *row)
{
	TupleDesc desc = slot->tts_tupleDescriptor;

	for (int i = 0; i < desc->natts; i++)
	{
		struct varlena *value = (struct varlena *) DatumGetPointer(row->values[i]);

		if (tx_attr_len(desc, i) != -1 || row->isnull[i] ||
			likely(!VARATT_IS_EXTERNAL(value) && !VARATT_IS_COMPRESSED(value)))
			continue;
		if (row->values == slot->tts_values)
			row->values = memcpy(palloc(sizeof(Datum) * desc->natts), slot->tts_values,
								 sizeof(Datum) * desc->natts);
		row->values[i] = PointerGetDatum(detoast_attr(value));
	}
}

void
tx_slot_to_row(TupleTableSlot *slot, TxRow *row)
{
	slot_getallattrs(slot);
	*row = (TxRow){slot->tts_values, slot->tts_isnull};
	detoast_row(slot, row);
}

void
tx_slot_replace_row(TupleTableSlot *slot, const TxRow *row)
{
	HeapTuple tuple = heap_form_tuple(slot->tts_tupleDescriptor, row->values, row->isnull);

	ExecForceStoreHeapTuple(tuple, slot, false);
	ExecMaterializeSlot(slot);
}

void
tx_slot_to_new_row(TupleTableSlot *slot, const TxUnread *of_old_row, TxRow *row, TxUnread *unread)
{
	int natts = slot->tts_tupleDescriptor->natts;

	slot_getallattrs(slot);
	*row = (TxRow){slot->tts_values, slot->tts_isnull};
	tx_slot_find_lazy_values(slot, of_old_row, unread);
	if (unread->count > 0)
	{
		row->values = memcpy(palloc(natts * sizeof(Datum)), row->values, natts * sizeof(Datum));
		row->isnull = memcpy(palloc(natts), row->isnull, natts);
	}
	for (int i = 0; i < unread->count; i++)
		row->isnull[unread->attnos[i] - 1] = true;
	detoast_row(slot, row);
}
