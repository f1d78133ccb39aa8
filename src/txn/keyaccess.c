/*
 * keyaccess.c
 *	  Locks keys, and reads their newest state.
 *
 * A locker enters the lock table and then reads the log; a blind committer checks the lock table
 * and appends to the log under one hold of the gate.  So one of the two always sees the other.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "merge/engine.h"
#include "merge/fold.h"
#include "support/wait_point.h"
#include "txn/keyaccess.h"
#include "txn/locktable.h"
#include "txn/pin.h"
#include "txn/snapshot.h"
#include "txn/visibility.h"
#include "txn/wait.h"
#include "txn/writeset.h"

#define PROBES 8

/* A view that follows the table and the write set, and holds no reference to their parts. */
struct TxFollower
{
	MemoryContext context;
	MemoryContext scratch;
	TxView view;
	TxLookup *lookup;
};

static TxFollower probes[PROBES];
static int next_probe;

void
tx_key_init(TxKey *key, Relation rel, const Datum *values)
{
	tx_pin_files();
	key->rel = rel;
	key->table = tx_table_for_write(rel);
	key->values = values;
	key->hash = tx_key_hash(&key->table->schema->key, values, NULL);
	key->is_unwritten = key->seems_unlocked = false;
	key->spares_text = key->lock_added = false;
	key->folded = 0;
	key->unread = NULL;
}

/* Makes its memory a child of the current context. */
static void
init_probe(TxFollower *probe, const TxTable *table, const Bitmapset *columns, bool all_columns)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable probe", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	probe->scratch = AllocSetContextCreate(context, "txtable probe scratch", ALLOCSET_SMALL_SIZES);
	probe->view = (TxView){.schema = table->schema,
						   .storage = table->storage,
						   .manifest = table->manifest,
						   .command = InvalidCommandId,
						   .context = context};
	probe->lookup = tx_lookup_begin(&probe->view, columns, all_columns, NULL);
	probe->context = context;
	MemoryContextSwitchTo(caller);
}

TxFollower *
tx_follower_create(const TxTable *table, const Bitmapset *columns, bool all_columns)
{
	TxFollower *probe = palloc(sizeof(TxFollower));

	init_probe(probe, table, columns, all_columns);
	return probe;
}

static TxFollower *
find_probe(const TxTable *table)
{
	MemoryContext caller;
	TxFollower *probe;

	for (probe = probes; probe < probes + PROBES; probe++)
	{
		if (probe->context != NULL && probe->view.schema == table->schema)
			return probe;
	}
	probe = &probes[next_probe];
	next_probe = (next_probe + 1) % PROBES;
	if (probe->context != NULL)
		MemoryContextDelete(probe->context);
	probe->context = NULL;

	caller = MemoryContextSwitchTo(TopTransactionContext);
	init_probe(probe, table, NULL, true);
	MemoryContextSwitchTo(caller);
	return probe;
}

static const TxTable *
replayed_table(const TxKey *key)
{
	return key->table->replayed ? key->table : tx_table_refresh(key->rel);
}

static TxLookup *
follow_table(TxFollower *probe, const TxTable *table, bool committed_only)
{
	TxWriteSet *set = tx_write_set_find(&table->storage);
	TxView *view = &probe->view;

	Assert(tx_files_are_pinned());

	view->manifest = table->manifest;
	view->tail = table->tail->count > 0 ? table->tail : NULL;
	view->tail_count = table->tail->count;
	view->visibility = (TxVisibility){table->meta.last_version};
	if (committed_only)
	{
		MemoryContext caller = MemoryContextSwitchTo(probe->scratch);

		MemoryContextReset(probe->scratch);
		tx_visibility_committed(table, &view->visibility);
		MemoryContextSwitchTo(caller);
	}
	tx_write_set_show(set, view);
	if (unlikely(view->schema->remembers) && set != NULL)
		view->own_time = set->judged_at = Max(set->judged_at, GetCurrentTimestamp());
	return probe->lookup;
}

static TxLookup *
lookup_in(const TxKey *key, bool committed_only)
{
	const TxTable *table = replayed_table(key);

	return follow_table(find_probe(table), table, committed_only);
}

TxLookup *
tx_follower_aim(TxFollower *probe, const TxKey *key, CommandId command)
{
	TxLookup *lookup = follow_table(probe, replayed_table(key), true);

	probe->view.command = command;
	if (command == FirstCommandId)
		tx_write_set_show(NULL, &probe->view);
	return lookup;
}

const TxRow *
tx_key_latest_row(TxKey *key)
{
	TxOrigin origin = {0};
	TxLookup *lookup = lookup_in(key, true);
	const TxRow *row =
		(key->spares_text ? tx_lookup_row_but_text : tx_lookup_row)(lookup, key->values, &origin);

	key->remembered = tx_lookup_remembered(lookup);
	key->hangs_on_time = tx_lookup_hangs_on_time(lookup);
	key->folded = origin.folded;
	key->unread = origin.unread;
	return row;
}

const TxRow *
tx_key_copy_latest_row(TxKey *key)
{
	const TxRow *latest = tx_key_latest_row(key);
	TxRow *copy;

	if (latest == NULL)
		return NULL;
	tx_row_init(key->table->schema, copy = palloc(sizeof(TxRow)));
	tx_row_copy(key->table->schema, latest, copy);
	return copy;
}

bool
tx_key_is_live(TxKey *key)
{
	return tx_lookup_is_live(lookup_in(key, true), key->values);
}

TxMergeOutcome
tx_key_merge(TxKey *key, const TxRow *record, TxRow *merged)
{
	TxSchema *schema = key->table->schema;
	const TxRow *latest = tx_key_latest_row(key);

	if (latest == NULL)
		return key->remembered != NULL &&
					   tx_remembered_beats(key->remembered, record, GetCurrentTimestamp()) ?
				   TX_MERGE_TOO_LATE :
				   TX_MERGE_NO_ROW;
	tx_row_init(schema, merged);
	memcpy(merged->values, latest->values, sizeof(Datum) * schema->desc->natts);
	memcpy(merged->isnull, latest->isnull, sizeof(bool) * schema->desc->natts);
	return tx_engine_apply(schema, merged, record, NULL, 0) ? TX_MERGE_APPLIED : TX_MERGE_IGNORED;
}

void
tx_key_pin(TxKey *key, const TxRow *latest, CommandId command)
{
	TxRow *record;

	if (latest != NULL)
	{
		tx_row_init(key->table->schema, record = palloc(sizeof(TxRow)));
		tx_row_copy(key->table->schema, latest, record);
	}
	else
		record = tx_remembered_record(key->remembered, key->values);
	record->version = command;
	tx_write_set_add_locked(tx_write_sets_closed() ? tx_write_set_find(&key->table->storage) :
													 tx_write_set(key->rel),
							record);
}

TimestampTz
tx_key_pin_own_writes(TxKey *key)
{
	TxRecordInfo last;
	const TxRow *latest;
	TimestampTz judged_at;

	if (!tx_key_own_write(key, &last))
		elog(ERROR, "a key of txtable table \"%s\" has lost its own write",
			 key->table->schema->name);
	latest = tx_key_latest_row(key);
	judged_at = tx_write_set_find(&key->table->storage)->judged_at;
	if (key->hangs_on_time)
		tx_key_pin(key, latest, (CommandId) last.version);
	return judged_at;
}

bool
tx_key_own_write(TxKey *key, TxRecordInfo *record)
{
	return !key->is_unwritten && tx_write_set_find(&key->table->storage) != NULL &&
		   tx_lookup_own_write(lookup_in(key, false), key->values, record);
}

int
tx_key_published_records(TxKey *key, TxVersion after, const TxRecordInfo **records)
{
	if (after >= key->table->meta.last_version && key->table->nundecided == 0)
		return 0;
	return tx_lookup_records(lookup_in(key, false), key->values, after, true, records);
}

static bool
stored_locks_conflict(const TxCommit *commit, uint64 hash, LockTupleMode mode)
{
	const TxHeldLock *locks = commit->locks;
	int low = 0;
	int high = commit->nlocks;

	for (; low < high && locks[low].whole_table; low++)
	{
		if (tx_lock_modes_conflict(locks[low].mode, mode))
			return true;
	}
	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (locks[middle].hash < hash)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < commit->nlocks && locks[low].hash == hash; low++)
	{
		if (tx_lock_modes_conflict(locks[low].mode, mode))
			return true;
	}
	return false;
}

TransactionId
tx_prepared_blocker(const TxTable *table, uint64 hash, LockTupleMode mode)
{
	for (int i = 0; i < table->nin_flight; i++)
	{
		const TxCommit *commit = &table->commits[table->in_flight[i]];

		if (stored_locks_conflict(commit, hash, mode))
			return (TransactionId) commit->info.xid;
	}
	return InvalidTransactionId;
}

/* A statement that locks many keys need not read the metapage for each. */
static const TxTable *
refresh_after_lock(Relation rel, uint64 gate_epoch)
{
	TxTable *table = tx_table(rel);

	/* An emptied unlogged table gets its id, and with it another gate, from its next writer. */
	if (gate_epoch == 0 || table->gate_epoch != gate_epoch || table->nin_flight > 0 ||
		table->storage.id == 0)
		tx_table_refresh(rel)->gate_epoch = gate_epoch;
	Assert(table->replayed);
	return table;
}

/* A transaction that has published, and is now committing or prepared, stands for its locks. */
static TransactionId
published_blocker(TxKey *key, const TxLockRequest *request, uint64 gate_epoch)
{
	const TxTable *table = refresh_after_lock(key->rel, gate_epoch);
	const TxRecordInfo *records;
	int count;

	if (table->nin_flight == 0)
		return InvalidTransactionId;
	count = tx_key_published_records(
		key, Max(tx_table_settled_version(table), table->manifest->flushed_version), &records);
	for (int i = 0; i < count; i++)
	{
		const TxCommit *commit = tx_table_commit(table, records[i].version);

		Assert(commit != NULL); /* it is unflushed or undecided */
		if (commit->state == TX_COMMIT_IN_FLIGHT &&
			(request->mode != LockTupleKeyShare || (records[i].flags & TX_RECORD_DELETE) != 0))
			return (TransactionId) commit->info.xid;
	}
	return request->only_check ? InvalidTransactionId :
								 tx_prepared_blocker(table, key->hash, request->mode);
}

static bool
cannot_wait(const TxKey *key, LockWaitPolicy policy)
{
	if (policy == LockWaitError)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("could not obtain lock on row in relation \"%s\"",
					   RelationGetRelationName(key->rel)));
	return false;
}

/*
 * As on heap, waiters line up on a tuple lock, so that they are served in turn; one that has a
 * weaker lock on the key already must not, or it would deadlock with those who wait for it.
 */
static bool
acquire(TxKey *key, const TxLockRequest *request, LockWaitPolicy policy)
{
	static const LOCKMODE queue_modes[] = {AccessShareLock, RowShareLock, ExclusiveLock,
										   AccessExclusiveLock};
	bool is_shared = key->table->storage.persistence != RELPERSISTENCE_TEMP;
	ItemPointerData place;
	bool queued = false;

	ItemPointerSet(&place, (BlockNumber) (key->hash >> 33), (key->hash & 0x7fff) + 1);
	for (;;)
	{
		TxLockResult result = is_shared ? tx_lock_try(key->table, request) : (TxLockResult){0};

		key->lock_added = result.added;
		if (!TransactionIdIsValid(result.blocker))
		{
			/* A test that stops this process wants others to be seen waiting. */
			if (unlikely(tx_wait_points_enabled) && result.added)
				tx_lock_keep(request->writes);
			tx_wait_point("lock_after_acquire");
			result.blocker = published_blocker(key, request, result.gate_epoch);
		}
		if (!TransactionIdIsValid(result.blocker))
			break;

		tx_key_unlock(key);
		if (result.blocker == TX_TENTATIVE_BLOCKER)
			tx_wait_for_blocker(result.blocker);
		else if (policy != LockWaitBlock)
		{
			if (!tx_try_wait_for_xid(result.blocker))
				return cannot_wait(key, policy);
		}
		else if (!queued && !result.upgrade && !request->only_check)
		{
			tx_wait_in_queue(key->rel, &place, queue_modes[request->mode]);
			queued = true;
		}
		else
			tx_wait_for_blocker(result.blocker);
	}
	if (queued)
		UnlockTuple(key->rel, &place, queue_modes[request->mode]);
	return true;
}

bool
tx_key_lock(TxKey *key, LockTupleMode mode, bool writes, LockWaitPolicy policy)
{
	return acquire(
		key,
		&(TxLockRequest){key->hash, mode, writes,
						 .is_first = writes && (key->is_unwritten || key->seems_unlocked)},
		policy);
}

void
tx_key_await_writers(TxKey *key)
{
	acquire(key, &(TxLockRequest){key->hash, LockTupleShare, .only_check = true}, LockWaitBlock);
}

void
tx_key_unlock(TxKey *key)
{
	if (key->lock_added)
		tx_lock_undo();
	key->lock_added = false;
}

void
tx_key_keep(TxKey *key, bool writes)
{
	if (key->lock_added)
		tx_lock_keep(writes);
	key->lock_added = false;
}

TxFate
tx_fate_of_deleted(const TxSchema *schema, const TxRecordInfo *record)
{
	const TxKeyDesc *desc = &schema->key;
	TxFate fate = {TX_FATE_DELETED, record->version};
	const char *data;

	if ((record->flags & TX_RECORD_MOVED) == 0)
		return fate;
	fate.kind = record->detail != NULL ? TX_FATE_MOVED : TX_FATE_MOVED_PARTITION;
	if (record->detail == NULL)
		return fate;

	data = VARDATA_ANY(record->detail);
	fate.new_key = palloc(sizeof(Datum) * desc->ncolumns);
	if (!tx_key_deserialize(desc, &data, data + VARSIZE_ANY_EXHDR(record->detail), fate.new_key))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("a record of txtable table \"%s\" has a malformed key", schema->name));
	fate.new_key = tx_key_copy(desc, fate.new_key);
	return fate;
}

TxFate
tx_key_fate(TxKey *key, Snapshot snapshot, TxVersion known, TxVersion arrived)
{
	TxFate fate = {TX_FATE_UNTOUCHED};
	TxVisibility visibility;
	const TxRecordInfo *records;
	TxVersion after;
	bool may_be_deleted = false;
	int count;

	tx_visibility_of_snapshot(key->rel, snapshot, &visibility);
	after = Max(Max(known, arrived - 1), tx_table_seen_prefix(key->table, &visibility));
	count = after < key->table->meta.last_version ?
				tx_lookup_records(lookup_in(key, true), key->values, after, false, &records) :
				0;
	for (int i = 0; i < count && fate.kind <= TX_FATE_UPDATED; i++)
	{
		const TxRecordInfo *record = &records[i];

		/* The key's earlier records in that version were about some other row. */
		if (record->version == arrived)
		{
			if ((record->flags & (TX_RECORD_MOVED | TX_RECORD_DELETE)) == TX_RECORD_MOVED)
				arrived = 0;
			fate.kind = TX_FATE_UPDATED;
		}
		else if (tx_version_visible(&visibility, record->version))
			continue;
		else if ((record->flags & TX_RECORD_DELETE) != 0 && !tx_is_rival_delete(record->flags))
			fate = tx_fate_of_deleted(key->table->schema, record);
		else
		{
			fate.kind = TX_FATE_UPDATED;
			may_be_deleted |= tx_is_rival_delete(record->flags);
		}
	}
	if (may_be_deleted && fate.kind == TX_FATE_UPDATED && !tx_key_is_live(key))
		fate.kind = TX_FATE_DELETED;
	if (visibility.hidden != NULL)
		pfree(visibility.hidden);
	return fate;
}

void
tx_key_access_end_transaction(void)
{
	/* Their memory goes with the transaction's. */
	for (int i = 0; i < PROBES; i++)
		probes[i].context = NULL;
}
