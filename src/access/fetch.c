/*
 * fetch.c
 *	  Callbacks that read one row by its TID.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "access/callbacks.h"
#include "access/row.h"
#include "access/slot.h"
#include "access/tid.h"
#include "txn/snapshot.h"

/* The row that the snapshot sees under the named row's key, or NULL.  It lives with the view. */
static const TxRow *
row_in_snapshot(Relation rel, const TxNamedRow *named, Snapshot snapshot, TxView **view,
				TxOrigin *origin)
{
	Datum key[TX_MAX_KEY_COLUMNS];

	tx_row_key(tx_table(rel)->schema, &named->row, key);
	tx_declare_key_read(rel, snapshot, key);
	*view = tx_view_of_snapshot(rel, snapshot);
	return tx_lookup_row(tx_lookup_begin(*view, NULL, true, NULL), key, origin);
}

bool
tx_fetch_row_version(Relation rel, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
	const TxNamedRow *named = tx_tid_fetch(rel, tid);
	bool visible = true;

	if (snapshot->snapshot_type != SNAPSHOT_ANY)
	{
		MemoryContext scratch =
			AllocSetContextCreate(CurrentMemoryContext, "txtable fetch", ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		TxOrigin origin;
		TxView *view;
		const TxRow *row = row_in_snapshot(rel, named, snapshot, &view, &origin);

		visible = row != NULL && tx_rows_identical(view->schema, row, &named->row);
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(scratch);
	}
	if (visible)
		tx_slot_store(slot, rel, &named->row, tid, named->own);
	return visible;
}

/* Fetching is what refuses a stale TID; saying "invalid" here would silently match no row. */
bool
tx_tid_valid(TableScanDesc scan, ItemPointer tid)
{
	return ItemPointerIsValid(tid);
}

void
tx_get_latest_tid(TableScanDesc scan, ItemPointer tid)
{
	const TxNamedRow *named = tx_tid_fetch(scan->rs_rd, tid);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "txtable fetch", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	TxOrigin origin;
	TxView *view;
	const TxRow *row = row_in_snapshot(scan->rs_rd, named, scan->rs_snapshot, &view, &origin);

	if (row != NULL && !tx_rows_identical(view->schema, row, &named->row))
		tx_tid_of_row(view, row, &origin, tid);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/*
 * Foreign key checks ask, with SnapshotSelf, whether this transaction has since replaced a row that
 * it wrote.  ON CONFLICT asks with its snapshot, but the probe has refused what that cannot see.
 */
bool
tx_satisfies_snapshot(Relation rel, TupleTableSlot *slot, Snapshot snapshot)
{
	Datum values[TX_MAX_KEY_COLUMNS];
	const TxNamedRow *named;
	const TxRow *latest;
	TxRecordInfo own_write;
	TxKey key;

	if (snapshot->snapshot_type != SNAPSHOT_SELF || !ItemPointerIsValid(&slot->tts_tid))
		return true;
	named = tx_tid_fetch(rel, &slot->tts_tid);
	tx_row_key(tx_table(rel)->schema, &named->row, values);
	tx_key_init(&key, rel, values);
	if (!tx_key_own_write(&key, &own_write))
		return true;
	latest = tx_key_latest_row(&key);
	return latest != NULL && tx_rows_identical(key.table->schema, latest, &named->row);
}

IndexFetchTableData *
tx_index_fetch_begin(Relation rel)
{
	IndexFetchTableData *fetch = palloc0(sizeof(IndexFetchTableData));

	fetch->rel = rel;
	return fetch;
}

void
tx_index_fetch_reset(IndexFetchTableData *fetch)
{
}

void
tx_index_fetch_end(IndexFetchTableData *fetch)
{
	pfree(fetch);
}

/* The TID comes from keyindex.c, which has already waited and chosen the row. */
bool
tx_index_fetch_tuple(IndexFetchTableData *fetch, ItemPointer tid, Snapshot snapshot,
					 TupleTableSlot *slot, bool *call_again, bool *all_dead)
{
	*call_again = false;
	if (all_dead != NULL)
		*all_dead = false;
	if (snapshot->snapshot_type == SNAPSHOT_DIRTY)
		snapshot->xmin = snapshot->xmax = InvalidTransactionId;
	return tx_fetch_row_version(fetch->rel, tid, SnapshotAny, slot);
}
