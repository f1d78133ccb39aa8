/*
 * slot_loader.h
 *	  Moves rows of a slice into a virtual slot, one at a time.
 */
#ifndef TX_SLOT_LOADER_H
#define TX_SLOT_LOADER_H

#include "executor/tuptable.h"

#include "merge/reader.h"

typedef struct TxLoadedColumn
{
	AttrNumber attno;
	int target; /* index in the slot */
	TxVector vector;
} TxLoadedColumn;

typedef struct TxSlotLoader
{
	TupleTableSlot *slot;
	int ncolumns;
	TxLoadedColumn *columns;
} TxSlotLoader;

/* The attribute numbers that an expression reads, a whole-row reference counting as all. */
extern Bitmapset *tx_columns_read(Node *expr, TupleDesc desc, bool *reads_tid);

/* Loads those columns of a slot that has the table's row type; the others are NULL. */
extern void tx_slot_loader_init(TxSlotLoader *loader, TupleTableSlot *slot,
								const Bitmapset *columns);

/* Loads a result slot directly.  False unless the target list is plain columns only. */
extern bool tx_slot_loader_init_result(TxSlotLoader *loader, TupleTableSlot *slot, List *tlist);

/* Decodes the columns for the slice's rows. */
extern void tx_slot_loader_bind(TxSlotLoader *loader, const TxSlice *slice);

extern void tx_slot_loader_store(TxSlotLoader *loader, const TxRow *row);

/* As ExecClearTuple() and ExecStoreVirtualTuple(), without an indirect call for each row. */
static inline void
tx_slot_mark_filled(TupleTableSlot *slot)
{
	if (unlikely(slot->tts_flags != TTS_FLAG_FIXED))
	{
		ExecClearTuple(slot);
		ExecStoreVirtualTuple(slot);
	}
}

/* Loads a row of the bound slice.  Numerics are built in the current memory context. */
static inline void
tx_slot_loader_load(TxSlotLoader *loader, int row)
{
	TupleTableSlot *slot = loader->slot;
	Datum *values = slot->tts_values;
	bool *nulls = slot->tts_isnull;
	const TxLoadedColumn *end = loader->columns + loader->ncolumns;

	tx_slot_mark_filled(slot);
	for (const TxLoadedColumn *column = loader->columns; column < end; column++)
	{
		bool isnull = tx_vector_isnull(&column->vector, row);

		values[column->target] = isnull ? (Datum) 0 : tx_vector_datum(&column->vector, row);
		nulls[column->target] = isnull;
	}
}

#endif
