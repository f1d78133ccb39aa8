/*
 * fetch.c
 *	  Callbacks that read one row by its TID.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "access/callbacks.h"
#include "access/lazy_value.h"
#include "access/row.h"
#include "access/slot.h"
#include "access/tid.h"
#include "history/as_of.h"
#include "txn/snapshot.h"

/* What a snapshot sees of a named row, in a memory context of its own. */
typedef struct Sighting
{
	MemoryContext context;
	TxView *view;
	const TxRow *row; /* its newest version, or NULL if it is gone */
	TxOrigin origin;
	bool changed;
} Sighting;

/* A statement's triggers and functions can write a key before it does, with later command ids. */
static int
first_later_record(const TxNamedRow *named, const TxRecordInfo *records, int count)
{
	int first = named->own ? count : 0;

	while (first > 0 && records[first - 1].version >= named->command)
		first--;
	return first;
}

/* Follows the row through this transaction's later writes.  Returns its key, or NULL. */
static const Datum *
follow_own_writes(Sighting *sighting, TxLookup *lookup, const Datum *key, const TxNamedRow *named)
{
	const TxRecordInfo *records;
	int count =
		tx_lookup_own_records(lookup, key, named->own ? named->command : FirstCommandId, &records);
	TxVersion command = named->command;
	bool arriving = false;

	for (int i = first_later_record(named, records, count); i < count; i++)
	{
		TxFate fate;

		if (records[i].version < command)
			continue;
		sighting->changed = true;

		/* Under a new key, the records before the row's arrival were about some other row. */
		if (arriving)
			arriving = records[i].flags != TX_RECORD_MOVED;
		if (arriving || (records[i].flags & TX_RECORD_DELETE) == 0 ||
			tx_is_rival_delete(records[i].flags))
			continue;
		fate = tx_fate_of_deleted(sighting->view->schema, &records[i]);
		if (fate.kind != TX_FATE_MOVED)
			return NULL;
		key = fate.new_key;
		command = fate.version;
		arriving = true;
		count = tx_lookup_own_records(lookup, key, FirstCommandId, &records);
		i = -1;
		CHECK_FOR_INTERRUPTS();
	}
	return key;
}

static void
sight_row(Relation rel, const TxNamedRow *named, Snapshot snapshot, Sighting *sighting)
{
	MemoryContext caller = CurrentMemoryContext;
	Datum first_key[TX_MAX_KEY_COLUMNS];
	const Datum *key;
	TxLookup *lookup;

	memset(sighting, 0, sizeof(*sighting));
	sighting->context = AllocSetContextCreate(caller, "txtable fetch", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(sighting->context);
	tx_row_key(tx_table(rel)->schema, &named->row, first_key);
	tx_declare_key_read(rel, snapshot, first_key);
	sighting->view = tx_view_for_query(rel, snapshot);
	lookup = tx_lookup_begin(sighting->view, NULL, true, NULL);
	key = follow_own_writes(sighting, lookup, first_key, named);
	if (key != NULL)
		sighting->row = tx_lookup_row(lookup, key, &sighting->origin);
	sighting->changed |= sighting->row == NULL ||
						 !tx_rows_identical(sighting->view->schema, sighting->row, &named->row);
	MemoryContextSwitchTo(caller);
}

bool
tx_fetch_row_version(Relation rel, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
	bool lazy = snapshot->snapshot_type == SNAPSHOT_ANY && tx_slot_takes_lazy_values(slot);
	const TxNamedRow *named = (lazy ? tx_tid_fetch_small : tx_tid_fetch)(rel, tid);

	if (snapshot->snapshot_type != SNAPSHOT_ANY)
	{
		Sighting sighting;

		sight_row(rel, named, snapshot, &sighting);
		MemoryContextDelete(sighting.context);
		if (sighting.changed)
			return false;
	}
	tx_slot_store(slot, rel, &named->row, tid, named->own);
	if (named->unread.count > 0)
		tx_slot_add_lazy_values(slot, rel, &named->unread);
	return true;
}

/*
 * Fetching is what refuses a stale TID; saying "invalid" here would silently match no row.  But a
 * query on a parent offers each TID to all of the family's tables.
 */
bool
tx_tid_valid(TableScanDesc scan, ItemPointer tid)
{
	Relation rel = scan->rs_rd;

	if (!ItemPointerIsValid(tid))
		return false;
	return !tx_tid_is_of_other_storage(rel, tid) ||
		   !(rel->rd_rel->relispartition || rel->rd_rel->relhassubclass ||
			 has_superclass(RelationGetRelid(rel)));
}

void
tx_get_latest_tid(TableScanDesc scan, ItemPointer tid)
{
	Sighting sighting;

	sight_row(scan->rs_rd, tx_tid_fetch(scan->rs_rd, tid), scan->rs_snapshot, &sighting);
	if (sighting.changed && sighting.row != NULL)
		tx_tid_of_row(sighting.view, sighting.row, &sighting.origin, tid);
	MemoryContextDelete(sighting.context);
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
	if (named->deletes)
		return false;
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

/* A row that is not the latest is compared with that when it is locked, so it must be whole. */
static bool
fetch_lazily(Relation rel, ItemPointer tid, TupleTableSlot *slot)
{
	const TxNamedRow *named = tx_tid_fetch_small(rel, tid);

	if (!named->latest)
		return false;
	tx_slot_store(slot, rel, &named->row, tid, named->own);
	tx_slot_make_lazy(slot, rel, &named->unread);
	return true;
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
	if (tx_is_applying() && slot->tts_ops == tx_slot_ops() && fetch_lazily(fetch->rel, tid, slot))
		return true;
	return tx_fetch_row_version(fetch->rel, tid, SnapshotAny, slot);
}
