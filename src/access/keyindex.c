/*
 * keyindex.c
 *	  Keeps indexes empty, hides them from the planner, and answers core's direct uses of them.
 *
 * A relcache entry has its own copy of the index routine, which is changed in place.  The entry can
 * outlive SET ACCESS METHOD heap, so each replacement first checks whose index it now is.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/genam.h"
#include "access/relscan.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "replication/logicalworker.h"
#include "storage/lock.h"
#include "utils/snapmgr.h"

#include "access/callbacks.h"
#include "access/conflict.h"
#include "access/insertplan.h"
#include "access/keyindex.h"
#include "access/lazy_value.h"
#include "access/row.h"
#include "access/tid.h"
#include "compat.h"
#include "history/as_of.h"
#include "index/write.h"
#include "merge/fold.h"
#include "support/refuse.h"
#include "txn/isolation.h"
#include "txn/snapshot.h"

typedef struct Probe
{
	bool done;
	TableScanDesc scan; /* for an index that is not the key */
	TupleTableSlot *slot;
} Probe;

static Oid claimed_relid;
static uint64 claimed_hash;

static void
restore_routine(Relation index)
{
	IndexAmRoutine *original = GetIndexAmRoutine(index->rd_amhandler);

	*index->rd_indam = *original;
	pfree(original);
}

static bool
insert_nothing(Relation index, Datum *values, bool *isnull, ItemPointer tid, Relation table,
			   IndexUniqueCheck check, bool unchanged, struct IndexInfo *info)
{
	if (tx_is_txtable(table))
	{
		tx_insert_waiting_row(table, tid);
		return check != UNIQUE_CHECK_PARTIAL || tx_statement == NULL ||
			   !tx_statement->met_duplicate;
	}
	restore_routine(index);
	return index->rd_indam->aminsert(index, values, isnull, tid, table, check, unchanged, info);
}

static IndexScanDesc
begin_probe(Relation index, int nkeys, int norderbys)
{
	IndexScanDesc scan;

	if (!tx_relid_is_txtable(index->rd_index->indrelid))
	{
		restore_routine(index);
		return index->rd_indam->ambeginscan(index, nkeys, norderbys);
	}
	scan = RelationGetIndexScan(index, nkeys, norderbys);
	scan->opaque = palloc0(sizeof(Probe));
	return scan;
}

static void
reset_probe(Probe *probe)
{
	if (probe->scan != NULL)
	{
		ExecDropSingleTupleTableSlot(probe->slot);
		table_endscan(probe->scan);
	}
	memset(probe, 0, sizeof(*probe));
}

static void
restart_probe(IndexScanDesc scan, ScanKey keys, int nkeys, ScanKey orderbys, int norderbys)
{
	if (keys != NULL && nkeys > 0)
		memmove(scan->keyData, keys, sizeof(ScanKeyData) * nkeys);
	reset_probe(scan->opaque);
}

static void
end_probe(IndexScanDesc scan)
{
	reset_probe(scan->opaque);
	pfree(scan->opaque);
}

static bool
scan_keys_are_the_key(IndexScanDesc scan, Datum *values)
{
	const TxLayout *layout = &tx_table(scan->heapRelation)->schema->layout;

	if (layout->nkeys == 0 || scan->numberOfKeys != layout->nkeys)
		return false;
	for (int i = 0; i < layout->nkeys; i++)
	{
		ScanKey key = &scan->keyData[i];
		AttrNumber attno = scan->indexRelation->rd_index->indkey.values[key->sk_attno - 1];

		if (attno != layout->key_attno[i] || (key->sk_flags & SK_ISNULL) != 0)
			return false;
		values[i] = key->sk_argument;
		if (tx_attr_len(RelationGetDescr(scan->heapRelation), attno - 1) == -1)
			values[i] = PointerGetDatum(PG_DETOAST_DATUM_PACKED(values[i]));
	}
	return true;
}

static void
name_found_row(TxKey *key, const TxRow *row, const TxRecordInfo *own_write, ItemPointer tid)
{
	TxNamedRow named = {*row, own_write != NULL, .known = key->table->meta.last_version,
						.command =
							own_write != NULL ? (CommandId) own_write->version + 1 : FirstCommandId,
						.folded = key->folded};

	if (key->spares_text && key->unread != NULL)
		named.unread = *key->unread;
	tx_tid_of_latest_row(key->table, &named, tid);
	if (IsolationIsSerializable())
		tx_declare_key_read(key->rel, GetTransactionSnapshot(), key->values);
}

/* With other unique indexes the row may never be inserted, so an absent key is not kept locked. */
static bool
probe_key(Relation rel, const Datum *values, bool claim, ItemPointer tid)
{
	TxRecordInfo own_write;
	const TxRow *row;
	TxKey key;
	bool own;

	tx_key_init(&key, rel, values);
	key.spares_text = tx_is_applying();
	own = tx_key_own_write(&key, &own_write);
	if (!claim)
		tx_key_await_writers(&key);
	row = claim ? tx_find_or_claim_key(&key, !tx_statement_ignores_conflicts()) :
				  tx_key_latest_row(&key);
	if (row != NULL)
		name_found_row(&key, row, own ? &own_write : NULL, tid);
	else if (claim)
	{
		claimed_relid = RelationGetRelid(rel);
		claimed_hash = key.hash;
	}

	/* Even after an own write: a blind one has not kept others from committing theirs. */
	if (claim || row != NULL)
		tx_check_first_writer(&key);
	return row != NULL;
}

static bool
probe_tree(IndexScanDesc scan, TxIndex *index)
{
	Datum values[INDEX_MAX_KEYS];
	bool isnull[INDEX_MAX_KEYS];
	TxRecordInfo own_write;
	const TxRow *found;
	TxRow row;
	TxKey key;

	for (int i = 0; i < scan->numberOfKeys; i++)
	{
		ScanKey condition = &scan->keyData[i];
		int column = condition->sk_attno - 1;

		values[column] = condition->sk_argument;
		isnull[column] = (condition->sk_flags & SK_ISNULL) != 0;
		if (!isnull[column] && tx_attr_len(index->tree->desc, column) == -1)
			values[column] = PointerGetDatum(PG_DETOAST_DATUM_PACKED(values[column]));
	}
	if ((found = tx_index_find_row(scan->heapRelation, index, values, isnull, &key)) == NULL)
		return false;
	tx_row_init(index->table, &row);
	tx_row_copy(index->table, found, &row);
	name_found_row(&key, &row, tx_key_own_write(&key, &own_write) ? &own_write : NULL,
				   &scan->xs_heaptid);
	tx_check_first_writer(&key);
	return true;
}

static TxIndex *
unique_tree_of(IndexScanDesc scan, const TxIndexes *indexes)
{
	Relation index = scan->indexRelation;
	ListCell *cell;

	if (indexes == NULL || !index->rd_index->indisunique ||
		scan->numberOfKeys != IndexRelationGetNumberOfKeyAttributes(index))
		return NULL;

	/* A subscription may seek a NULL, which any number of rows can have. */
	for (int i = 0; i < scan->numberOfKeys && !index->rd_index->indnullsnotdistinct; i++)
		if (scan->keyData[i].sk_flags & SK_ISNULL)
			return NULL;
	foreach(cell, indexes->list)
		if (((TxIndex *) lfirst(cell))->oid == RelationGetRelid(index))
			return lfirst(cell);
	return NULL;
}

/* The insertion that may follow has to know where a duplicate means that it came too late. */
static void
note_arbiter(Relation rel, Relation index, bool found)
{
	TxInsertPlan *plan;
	MemoryContext caller;

	if (tx_statement == NULL || tx_statement->modify == NULL)
		return;
	plan = tx_insert_plan(tx_statement, rel);
	caller = MemoryContextSwitchTo(plan->context);
	plan->arbiters = lappend_oid(plan->arbiters, RelationGetRelid(index));
	MemoryContextSwitchTo(caller);
	if (found)
	{
		list_free(plan->arbiters);
		plan->arbiters = NIL;
		plan->retried = false;
	}
}

/* False if the scan is not for one row.  Otherwise sets whether there is one. */
static bool
probe_unique(IndexScanDesc scan, bool *found)
{
	Relation rel = scan->heapRelation;
	TxIndexes *indexes = tx_indexes(rel);
	bool has_unique = indexes != NULL && indexes->has_unique;
	TxIndex *index = unique_tree_of(scan, indexes);
	Datum values[TX_MAX_KEY_COLUMNS];

	if (index == NULL && !scan_keys_are_the_key(scan, values))
		return false;
	tx_as_of_refuse_write(rel);
	*found = index != NULL ? probe_tree(scan, index) :
							 probe_key(rel, values, !has_unique, &scan->xs_heaptid);
	if (has_unique)
		note_arbiter(rel, scan->indexRelation, *found);
	return true;
}

bool
tx_probe_claimed(Relation rel, uint64 hash)
{
	bool claimed = claimed_relid == RelationGetRelid(rel) && claimed_hash == hash;

	claimed_relid = InvalidOid;
	return claimed;
}

static bool
row_matches(IndexScanDesc scan, TupleTableSlot *slot)
{
	for (int i = 0; i < scan->numberOfKeys; i++)
	{
		ScanKey key = &scan->keyData[i];
		AttrNumber attno = scan->indexRelation->rd_index->indkey.values[key->sk_attno - 1];
		bool isnull;
		Datum value = slot_getattr(slot, attno, &isnull);

		if (isnull != ((key->sk_flags & SK_ISNULL) != 0))
			return false;
		if (!isnull && !DatumGetBool(FunctionCall2Coll(&key->sk_func, key->sk_collation, value,
													   key->sk_argument)))
			return false;
	}
	return true;
}

/* A subscription with REPLICA IDENTITY FULL may pick any index, and leave out its expressions. */
static bool
search_table(IndexScanDesc scan, Probe *probe)
{
	if (scan->indexRelation->rd_index->indisunique && !IsLogicalWorker())
		tx_refuse(RelationGetRelationName(scan->heapRelation),
				  "using a primary key in the statement that adds it",
				  "Add the key in a statement of its own.");
	if (probe->scan == NULL)
	{
		probe->slot = table_slot_create(scan->heapRelation, NULL);
		probe->scan = table_beginscan(scan->heapRelation, scan->xs_snapshot, 0, NULL);
	}
	while (table_scan_getnextslot(probe->scan, ForwardScanDirection, probe->slot))
	{
		scan->xs_heaptid = probe->slot->tts_tid;
		if (row_matches(scan, probe->slot))
			return true;
	}
	return false;
}

static bool
next_match(IndexScanDesc scan, ScanDirection direction)
{
	Probe *probe = scan->opaque;
	MemoryContext caller;
	bool found = false;

	scan->xs_recheck = false;
	if (probe->done)
		return false;
	if (scan->xs_snapshot->snapshot_type != SNAPSHOT_DIRTY)
		tx_refuse(RelationGetRelationName(scan->heapRelation), "scanning an index",
				  "Its indexes are empty. Use a query instead.");
	if (probe->scan == NULL)
		pgstat_count_index_scan(scan->indexRelation);
	caller = tx_row_context_enter();
	probe->done = probe_unique(scan, &found);
	MemoryContextSwitchTo(caller);
	return probe->done ? found : search_table(scan, probe);
}

static void
redirect_if_open(Oid index_oid)
{
	Relation index;
	LOCKTAG tag;

	/* Without a lock, the index could be dropped while its entry is being read. */
	SET_LOCKTAG_RELATION(tag, MyDatabaseId, index_oid);
	if (!tx_lock_held_by_me(&tag, RowExclusiveLock))
		return;
	index = RelationIdGetRelation(index_oid);
	if (!RelationIsValid(index))
		return;
	index->rd_indam->aminsert = insert_nothing;
	index->rd_indam->ambeginscan = begin_probe;
	index->rd_indam->amrescan = restart_probe;
	index->rd_indam->amgettuple = next_match;
	index->rd_indam->amendscan = end_probe;
	RelationClose(index);
}

void
tx_redirect_indexes(Relation rel)
{
	List *indexes;
	ListCell *cell;

	if (!rel->rd_rel->relhasindex)
		return;
	indexes = RelationGetIndexList(rel);
	foreach(cell, indexes)
		redirect_if_open(lfirst_oid(cell));
	list_free(indexes);
}

/* The executor opens them on first use, unless there is an array already. */
void
tx_skip_indexes(ModifyTableState *modify)
{
	if (((ModifyTable *) modify->ps.plan)->onConflictAction != ONCONFLICT_NONE)
		return;
	for (int i = 0; i < modify->mt_nrels; i++)
	{
		ResultRelInfo *result = &modify->resultRelInfo[i];

		if (tx_is_txtable(result->ri_RelationDesc) && result->ri_IndexRelationDescs == NULL)
			result->ri_IndexRelationDescs = palloc0(sizeof(Relation));
	}
}

/* The server counts a build's workers by a query that it makes up, which has no FROM clause. */
void
tx_forbid_parallel_build(const PlannerInfo *root, Oid relid, RelOptInfo *rel)
{
	if (root->parse->jointree == NULL && tx_relid_is_txtable(relid))
		rel->rel_parallel_workers = 0;
}

void
tx_hide_indexes(Oid relid, RelOptInfo *rel)
{
	ListCell *cell;

	if (rel->indexlist == NIL || !tx_relid_is_txtable(relid))
		return;
	foreach(cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst(cell);

		index->amhasgettuple = false;
		index->amhasgetbitmap = false;
		index->amcanparallel = false;
		index->hypothetical = true;
	}
}
