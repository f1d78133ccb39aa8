/*
 * modify.c
 *	  UPDATE, DELETE and row locks: each locks the row's key, and answers the executor as heap
 * would.
 */
#include "postgres.h"

#include "access/xact.h"
#include "pgstat.h"
#include "replication/logicalworker.h"

#include "access/callbacks.h"
#include "access/conflict.h"
#include "access/row.h"
#include "access/slot.h"
#include "access/statement.h"
#include "access/tid.h"
#include "access/update_record.h"
#include "changelog/write.h"
#include "history/as_of.h"
#include "index/write.h"
#include "txn/isolation.h"

/* The row that a callback was asked about. */
typedef struct Target
{
	const TxNamedRow *named;
	Datum values[TX_MAX_KEY_COLUMNS];
	TxKey key;
	bool has_own_write;
	TxRecordInfo own_write;
	TxFate fate;
	TxAscent *ascent; /* of a statement's UPDATE or DELETE; else NULL */
} Target;

static void
aim_at_key(Target *target, Relation rel)
{
	tx_key_init(&target->key, rel, target->values);
	if (target->ascent != NULL)
		tx_ascent_reach(target->ascent, &target->key);
	target->has_own_write = tx_key_own_write(&target->key, &target->own_write);
}

static void
aim(Target *target, Relation rel, ItemPointer tid,
	const TxNamedRow *(*fetch)(Relation, ItemPointer), TM_FailureData *failure)
{
	tx_as_of_refuse_write(rel);
	target->named = fetch(rel, tid);
	tx_row_key(tx_table(rel)->schema, &target->named->row, target->values);
	aim_at_key(target, rel);
	target->fate.kind = TX_FATE_UNTOUCHED;
	*failure = (TM_FailureData){.ctid = *tid, .cmax = InvalidCommandId};
}

/* Whatever writes with a statement's snapshot is that statement's own node. */
static TxAscent *
ascent_of(Snapshot snapshot)
{
	const ModifyTableState *modify = tx_statement != NULL ? tx_statement->modify : NULL;

	return modify != NULL && modify->operation != CMD_INSERT &&
				   snapshot == modify->ps.state->es_snapshot ?
			   &tx_statement->ascent :
			   NULL;
}

static void
write_record(const Target *target, const TxRow *record)
{
	tx_write_set_add_locked(tx_write_set(target->key.rel), record);
	if (target->ascent != NULL)
		tx_ascent_count_write(target->ascent);
}

/* Whether this command, or a later one, has written the key. */
static bool
is_self_modified(const Target *target, CommandId command, TM_FailureData *failure)
{
	if (!target->has_own_write || target->own_write.version < command)
		return false;

	/* An ON CONFLICT that only copies EXCLUDED takes a key twice, as it does on the blind path. */
	if (target->named->latest && target->own_write.version == command &&
		tx_statement_copies_excluded())
		return false;
	failure->xmax = GetTopTransactionId();
	failure->cmax = (CommandId) target->own_write.version;
	return true;
}

/* With the key locked: what others did to the row that its reader did not see. */
static TM_Result
check_others(Target *target, Snapshot snapshot, TxVersion known, TxVersion arrived,
			 TM_FailureData *failure)
{
	/* The apply worker passes none once it has locked the row and read its newest version. */
	if (snapshot == InvalidSnapshot)
		return TM_Ok;
	target->fate = tx_key_fate(&target->key, snapshot, known, arrived);

	/* An own upsert follows every commit, and revives the key unless it loses to their delete. */
	if (target->has_own_write && target->fate.kind > TX_FATE_UPDATED &&
		tx_key_is_live(&target->key))
		target->fate.kind = TX_FATE_UPDATED;
	if (target->fate.kind == TX_FATE_MOVED_PARTITION)
		ItemPointerSetMovedPartitions(&failure->ctid);
	if (target->fate.kind == TX_FATE_UNTOUCHED)
		return TM_Ok;
	return target->fate.kind == TX_FATE_DELETED ? TM_Deleted : TM_Updated;
}

/* Where a changed row is an error anyway, heap reports it without waiting for the lock. */
static bool
lock_unless_doomed(Target *target, Snapshot snapshot, LockTupleMode mode, bool writes,
				   LockWaitPolicy policy)
{
	if (IsolationUsesXactSnapshot() && snapshot != InvalidSnapshot)
	{
		TxFateKind harmless = mode == LockTupleKeyShare ? TX_FATE_UPDATED : TX_FATE_UNTOUCHED;

		if (tx_key_lock(&target->key, mode, writes, LockWaitSkip) ||
			tx_key_fate(&target->key, snapshot, target->named->known, 0).kind > harmless)
			return true;
	}
	return tx_key_lock(&target->key, mode, writes, policy);
}

static TM_Result
prepare_write(Target *target, LockTupleMode mode, CommandId command, Snapshot snapshot,
			  Snapshot crosscheck, bool wait, TM_FailureData *failure)
{
	bool is_locked = target->ascent != NULL && tx_statement->has_locked_rows;
	TM_Result result;

	if (is_self_modified(target, command, failure))
		return TM_SelfModified;
	if (!is_locked &&
		!lock_unless_doomed(target, snapshot, mode, true, wait ? LockWaitBlock : LockWaitSkip))
		return TM_BeingModified;

	result = target->ascent != NULL && tx_ascent_sees_all(target->ascent, &target->key, snapshot) ?
				 TM_Ok :
				 check_others(target, snapshot, target->named->known, 0, failure);
	if (result == TM_Ok && crosscheck != InvalidSnapshot &&
		tx_key_fate(&target->key, crosscheck, 0, 0).kind != TX_FATE_UNTOUCHED)
		result = TM_Updated;

	/* If the row was updated, the caller will be back for its newest version. */
	if (result == TM_Ok || target->fate.kind == TX_FATE_UPDATED)
		tx_key_keep(&target->key, result == TM_Ok);
	else
		tx_key_unlock(&target->key);
	if (result == TM_Ok)
		tx_declare_key_write(&target->key);
	return result;
}

static void
write_delete(const Target *target, CommandId command, uint8 flags, const bytea *detail)
{
	const TxSchema *schema = target->key.table->schema;
	TxRow record = target->named->row;

	record.isnull = memset(palloc(schema->desc->natts), true, schema->desc->natts);
	for (int i = 0; i < schema->layout.nkeys; i++)
		record.isnull[schema->layout.key_attno[i] - 1] = false;
	record.version = command;
	record.flags = TX_RECORD_DELETE | flags;
	record.detail = detail;
	write_record(target, &record);
}

/* With the key locked and no one else's change since: whether no own write has followed either. */
static bool
knows_latest_row(const Target *target)
{
	return !target->has_own_write ||
		   (target->named->own && target->own_write.version < target->named->command);
}

static const TxNamedRow *
fetch_for_delete(Relation rel, ItemPointer tid)
{
	TxIndexes *indexes = tx_indexes(rel);

	return tx_tid_fetch_key(rel, tid, indexes != NULL ? indexes->inputs : NULL);
}

static const TxNamedRow *
fetch_for_logged_delete(Relation rel, ItemPointer tid)
{
	TxIndexes *indexes = tx_indexes(rel);

	return tx_tid_fetch_key(
		rel, tid,
		bms_add_members(tx_identity_columns(rel), indexes != NULL ? indexes->inputs : NULL));
}

/* Leaves large values unread, unless an index needs one. */
static const TxNamedRow *
fetch_for_update(Relation rel, ItemPointer tid)
{
	TxIndexes *indexes = tx_indexes(rel);
	const TxNamedRow *named = tx_tid_fetch_small(rel, tid);

	for (int i = 0; indexes != NULL && i < named->unread.count; i++)
		if (bms_is_member(named->unread.attnos[i], indexes->inputs))
			return tx_tid_fetch(rel, tid);
	return named;
}

/* The row that is about to be replaced, as far as it was fetched. */
static const TxRow *
locked_row(Target *target)
{
	return knows_latest_row(target) ? &target->named->row : tx_key_copy_latest_row(&target->key);
}

TM_Result
tx_delete(Relation rel, ItemPointer tid, CommandId command, Snapshot snapshot, Snapshot crosscheck,
		  bool wait, TM_FailureData *failure, bool changing_partition)
{
	MemoryContext caller = tx_row_context_enter();
	bool logs = tx_changelog_prepare_write(rel);
	TxIndexes *indexes = tx_indexes(rel);
	uint8 flags = changing_partition ? TX_RECORD_MOVED : 0;
	Target target;
	TM_Result result;

	target.ascent = ascent_of(snapshot);
	if (target.ascent != NULL && tx_statement->expiry != NULL)
		flags |= TX_RECORD_EXPIRED;
	aim(&target, rel, tid, logs ? fetch_for_logged_delete : fetch_for_delete, failure);
	result =
		prepare_write(&target, LockTupleExclusive, command, snapshot, crosscheck, wait, failure);
	if (result == TM_Ok)
	{
		const TxRow *old = logs || indexes != NULL ? locked_row(&target) : NULL;

		if (indexes != NULL)
			tx_indexes_replace_row(rel, indexes, old, NULL, command);
		write_delete(&target, command, flags, NULL);
		if (logs)
			tx_changelog_add_write(rel, NULL, old, NULL);
		pgstat_count_heap_delete(rel);
	}
	MemoryContextSwitchTo(caller);
	return result;
}

static void
claim_new_key(Relation rel, const Datum *values)
{
	TxKey key;

	tx_key_init(&key, rel, values);
	tx_claim_key(&key, NULL);
}

static void
move_row(const Target *target, const Datum *new_values, CommandId command)
{
	StringInfoData detail;

	initStringInfo(&detail);
	appendStringInfoSpaces(&detail, VARHDRSZ);
	tx_key_serialize(&target->key.table->schema->key, new_values, &detail);
	SET_VARSIZE(detail.data, detail.len);
	write_delete(target, command, TX_RECORD_MOVED, (const bytea *) detail.data);
}

TM_Result
tx_update(Relation rel, ItemPointer tid, TupleTableSlot *slot, CommandId command, Snapshot snapshot,
		  Snapshot crosscheck, bool wait, TM_FailureData *failure, LockTupleMode *mode,
		  TxUpdateIndexes *update_indexes)
{
	MemoryContext caller = tx_row_context_enter();
	bool logs = tx_changelog_prepare_write(rel);
	TxIndexes *indexes = tx_indexes(rel);
	Datum new_key[TX_MAX_KEY_COLUMNS];
	const TxSchema *schema;
	Target target;
	TM_Result result;
	TxRow row;
	TxUnread unread;
	TxRow record;
	bool moves;

	target.ascent = ascent_of(snapshot);
	aim(&target, rel, tid, logs ? tx_tid_fetch : fetch_for_update, failure);
	tx_slot_to_new_row(slot, &target.named->unread, &row, &unread);
	schema = target.key.table->schema;
	row.row_number = target.named->row.row_number;
	tx_row_key(schema, &row, new_key);
	moves = tx_key_compare(&schema->key, target.values, new_key, schema->key.ncolumns) != 0;

	*mode = moves || tx_changes_referable_column(indexes, &target.named->row, &row) ?
				LockTupleExclusive :
				LockTupleNoKeyExclusive;
	*update_indexes = TX_NO_INDEX_UPDATE;
	result = prepare_write(&target, *mode, command, snapshot, crosscheck, wait, failure);
	if (result == TM_Ok)
	{
		const TxRow *old = logs || indexes != NULL ? locked_row(&target) : NULL;

		if (moves)
			claim_new_key(rel, new_key);
		if (indexes != NULL)
			tx_indexes_replace_row(rel, indexes, old, &row, command);
		if (moves)
			move_row(&target, new_key, command);
		row.version = command;
		row.flags = moves ? TX_RECORD_MOVED : 0;
		record = tx_update_record(rel, moves || !knows_latest_row(&target) ? NULL : target.named,
								  &row, &unread);
		if (moves)
			target.ascent = NULL; /* it has not reached the new key */
		write_record(&target, &record);
		Assert(!logs || unread.count == 0);
		if (logs)
			tx_changelog_add_write(rel, NULL, old, &row);
		tx_name_updated_row(rel, &row, &unread, slot);
		tx_count_update(rel);
	}
	MemoryContextSwitchTo(caller);
	return result;
}

/* Stores the locked key's newest row, and makes the TID name it. */
static TM_Result
take_latest_row(Target *target, LockTupleMode mode, ItemPointer tid, TupleTableSlot *slot,
				TM_FailureData *failure)
{
	const TxTable *table = target->key.table;
	const TxRow *row = tx_key_latest_row(&target->key);

	/* A key-share lock has not waited for updates in flight. */
	TxVersion known =
		mode == LockTupleKeyShare ? tx_table_settled_version(table) : table->meta.last_version;

	if (row == NULL)
		return TM_Deleted;
	tx_tid_of_latest_row(table,
						 &(TxNamedRow){*row, target->has_own_write, .known = known,
									   .command = target->has_own_write ?
													  (CommandId) target->own_write.version + 1 :
													  FirstCommandId,
									   .folded = target->key.folded},
						 tid);
	tx_slot_store(slot, target->key.rel, row, tid, target->has_own_write);
	failure->ctid = *tid;
	failure->traversed = true;
	return TM_Ok;
}

/* The apply worker reads the row first and takes its snapshot afterwards. */
static bool
changed_since_apply_read(Target *target)
{
	const TxRow *row;

	if (!IsLogicalWorker() || target->named->latest)
		return false;
	row = tx_key_latest_row(&target->key);
	return row == NULL || !tx_rows_identical(target->key.table->schema, row, &target->named->row);
}

/* Only ON CONFLICT's probe finds a row that this command, or a later one, wrote. */
static bool
is_too_new(const TxNamedRow *named, CommandId command)
{
	return named->latest && named->command > command;
}

static bool
has_other_unique_values(Target *target)
{
	TxIndexes *indexes = tx_indexes(target->key.rel);
	const TxRow *latest;

	if (indexes == NULL || indexes->referable == NULL)
		return false;
	latest = tx_key_latest_row(&target->key);
	return latest == NULL || tx_changes_referable_column(indexes, &target->named->row, latest);
}

/*
 * An own blind delete that has lost to the row follows all commits, so it wins after all if another
 * transaction lowers the version.  A key-share lock must then keep updates away too.
 */
static LockTupleMode
mode_that_keeps_row(const Target *target, LockTupleMode mode)
{
	const TxTable *table = target->key.table;

	return mode == LockTupleKeyShare && target->has_own_write && table->schema->remembers &&
				   tx_write_set_find(&table->storage)->deletes_blindly ?
			   LockTupleShare :
			   mode;
}

/* Locks the row's key, and if asked the keys that it has moved to in turn. */
static TM_Result
lock_row(Target *target, Snapshot snapshot, CommandId command, LockTupleMode mode,
		 LockWaitPolicy policy, bool follow, TM_FailureData *failure)
{
	TxVersion known = target->named->known;
	TxVersion arrived = 0;
	TM_Result result;

	for (;;)
	{
		if (is_self_modified(target, command, failure))
			return is_too_new(target->named, command) && !follow ? TM_Invisible : TM_SelfModified;
		mode = mode_that_keeps_row(target, mode);
		if (!lock_unless_doomed(target, snapshot, mode, false, policy))
			return TM_WouldBlock;
		result = check_others(target, snapshot, known, arrived, failure);
		if (target->fate.kind != TX_FATE_MOVED || !follow)
			break;

		tx_key_unlock(&target->key);
		memcpy(target->values, target->fate.new_key,
			   sizeof(Datum) * target->key.table->schema->key.ncolumns);
		known = 0;
		arrived = target->fate.version;
		aim_at_key(target, target->key.rel);
	}
	if (target->fate.kind > TX_FATE_UPDATED)
		tx_key_unlock(&target->key);
	else
		tx_key_keep(&target->key, false);
	if (target->fate.kind == TX_FATE_MOVED_PARTITION && follow)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("tuple to be locked was already moved to another partition due to "
					   "concurrent update"));

	/* A key-share lock is content with any version of the row under the same keys. */
	if (mode == LockTupleKeyShare && target->fate.kind == TX_FATE_UPDATED && arrived == 0 &&
		!has_other_unique_values(target))
		return TM_Ok;
	return result;
}

TM_Result
tx_lock(Relation rel, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot, CommandId command,
		LockTupleMode mode, LockWaitPolicy policy, uint8 flags, TM_FailureData *failure)
{
	MemoryContext caller = tx_row_context_enter();
	bool follow = (flags & TUPLE_LOCK_FLAG_FIND_LAST_VERSION) != 0;
	bool has_row = mode != LockTupleKeyShare && tx_slot_is_lazy_row(slot, tid);
	Target target;
	TM_Result result;

	target.ascent = NULL;
	aim(&target, rel, tid, has_row ? tx_tid_fetch_small : tx_tid_fetch, failure);
	result = lock_row(&target, snapshot, command, mode, policy, follow, failure);
	if (result == TM_Ok && !follow && changed_since_apply_read(&target))
		result = TM_Updated;
	if (result == TM_Updated && follow)
		result = take_latest_row(&target, mode, tid, slot, failure);
	else if (!has_row)
		tx_slot_store(slot, rel, &target.named->row, tid, target.has_own_write);
	MemoryContextSwitchTo(caller);
	return result;
}
