/*
 * insert.c
 *	  Writes inserted rows by the path that their statement's plan says.
 */
#include "postgres.h"

#include "access/genam.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "pgstat.h"
#include "utils/memutils.h"

#include "access/callbacks.h"
#include "access/copy_input.h"
#include "access/deleting_row.h"
#include "access/groups.h"
#include "access/insertplan.h"
#include "access/keyindex.h"
#include "access/row.h"
#include "access/slot.h"
#include "access/tid.h"
#include "access/transition.h"
#include "changelog/write.h"
#include "history/as_of.h"
#include "index/write.h"
#include "maintenance/row_counts.h"
#include "merge/fold.h"
#include "support/refuse.h"
#include "txn/folds.h"
#include "txn/isolation.h"

/* A generated key can depend on a kept column.  Only an UPDATE may move a row. */
static void
generate_columns(TxInsertPlan *plan, Relation rel, TupleTableSlot *slot)
{
	MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(plan->estate));
	const TxSchema *schema = tx_table(rel)->schema;
	Datum values[TX_MAX_KEY_COLUMNS];
	const Datum *locked;
	TxRow row;
	bool moves = false;

	tx_slot_to_row(slot, &row);
	tx_row_key(schema, &row, values);
	locked = tx_key_copy(&schema->key, values);
	ExecComputeStoredGenerated(plan->result, plan->estate, slot, CMD_INSERT);

	schema = tx_table(rel)->schema;
	tx_slot_to_row(slot, &row);
	for (int i = 0; i < schema->layout.nkeys; i++)
		moves |= row.isnull[schema->layout.key_attno[i] - 1];
	if (!moves)
		tx_row_key(schema, &row, values);
	if (moves || tx_key_compare(&schema->key, locked, values, schema->key.ncolumns) != 0)
		tx_refuse(
			schema->name, "an upsert that changes a generated key",
			"Name every column that the key is generated from, or use INSERT ... ON CONFLICT.");
	MemoryContextSwitchTo(caller);
}

/* Core did this for the proposed row.  It may run users' functions, which may write in turn. */
static void
complete_merged_row(TxInsertPlan *plan, Relation rel, TupleTableSlot *slot)
{
	const TupleConstr *constraints = RelationGetDescr(rel)->constr;

	tx_insert_ready_executor(plan, rel);
	if (constraints != NULL && constraints->has_generated_stored)
		generate_columns(plan, rel, slot);
	if (constraints != NULL)
		ExecConstraints(plan->result, slot, plan->estate);
	if (rel->rd_rel->relispartition)
		ExecPartitionCheck(plan->result, slot, plan->estate, true);
}

/* For a plain INSERT of a key that is not live. */
static void
leave_out_groups(TxInsertPlan *plan, Relation rel, TupleTableSlot *slot)
{
	if (!tx_groups_clear_new_row(plan, rel, slot))
		return;
	complete_merged_row(plan, rel, slot);
	tx_groups_check_policies(rel, slot);
	tx_transition_use_merged(plan, slot);
}

/* An own write of the key is what tells foreign keys not to check the row that came too late. */
static void
keep_deleted(TxKey *key, CommandId command)
{
	bool logs = tx_changelog_prepare_write(key->rel);

	if (tx_key_latest_row(key) == NULL && key->remembered != NULL)
		tx_key_pin(key, NULL, command);
	if (logs)
		tx_write_set_note_logged(tx_write_set(key->rel));
}

/* Locks the key, and leaves the merged row in the slot. */
static TxMergeOutcome
merge_with_latest(const TxInsertPlan *plan, Relation rel, TupleTableSlot *slot, CommandId command)
{
	TxSchema *schema = tx_table(rel)->schema;
	Datum values[TX_MAX_KEY_COLUMNS];
	TxRow proposed;
	TxRow merged;
	TxKey key;
	TxMergeOutcome outcome;

	tx_slot_to_row(slot, &proposed);
	tx_row_key(schema, &proposed, values);
	tx_key_init(&key, rel, values);
	tx_lock_as_first_writer(&key, LockTupleNoKeyExclusive);
	tx_declare_key_write(&key);
	if (plan->returns_old && tx_key_latest_row(&key) != NULL)
		tx_refuse(schema->name, "RETURNING old from a plain INSERT of an existing key",
				  "Use INSERT ... ON CONFLICT DO UPDATE.");
	proposed.flags = plan->flags;
	proposed.detail = plan->mask;
	outcome = plan->mask != NULL ? tx_key_merge(&key, &proposed, &merged) : TX_MERGE_NO_ROW;
	if (outcome == TX_MERGE_TOO_LATE)
		keep_deleted(&key, command);
	else if (outcome != TX_MERGE_NO_ROW)
		tx_slot_replace_row(slot, &merged);
	return outcome;
}

/*
 * With the key locked.  If the row that is overwritten may be referenced by a value that changes,
 * this locks it as an UPDATE would, and names it for the foreign keys to act on.
 */
static void
overwrite_entries(TxKey *key, TxIndexes *indexes, const TxRow *old, const TxRow *row,
				  ItemPointer referenced)
{
	Relation rel = key->rel;
	TxRecordInfo own_write;

	if (old != NULL && tx_changes_referable_column(indexes, old, row))
	{
		tx_key_lock(key, LockTupleExclusive, true, LockWaitBlock);
		tx_key_keep(key, true);
		if (rel->trigdesc != NULL && rel->trigdesc->trig_update_after_row)
			tx_tid_of_latest_row(key->table, &(TxNamedRow){*old, tx_key_own_write(key, &own_write)},
								 referenced);
	}
	tx_indexes_replace_row(rel, indexes, old, row, (CommandId) row->version);
}

static void
write_merged(Relation rel, TxIndexes *indexes, const TxRow *row, ItemPointer referenced)
{
	bool logs = tx_changelog_prepare_write(rel);
	Datum values[TX_MAX_KEY_COLUMNS];
	const TxRow *old = NULL;
	TxKey key;

	if (logs || indexes != NULL)
	{
		tx_row_key(tx_table(rel)->schema, row, values);
		tx_key_init(&key, rel, values);
		old = tx_key_copy_latest_row(&key);
	}
	if (logs && old != NULL)
		CheckCmdReplicaIdentity(rel, CMD_UPDATE);
	if (indexes != NULL)
		overwrite_entries(&key, indexes, old, row, referenced);
	tx_write_set_add_locked(tx_write_set(rel), row);
	if (logs)
		tx_changelog_add_write(rel, NULL, old, row);
}

static void
insert_merged(TxInsertPlan *plan, Relation rel, TupleTableSlot *slot, CommandId command)
{
	MemoryContext caller = tx_row_context_enter();
	TxMergeOutcome outcome = merge_with_latest(plan, rel, slot, command);
	ItemPointerData referenced = {0};
	TxRow row;

	MemoryContextSwitchTo(caller);

	/* As under DO NOTHING, a row that stays as it is answers to no constraint. */
	if (outcome == TX_MERGE_APPLIED)
		complete_merged_row(plan, rel, slot);
	if (outcome == TX_MERGE_APPLIED || outcome == TX_MERGE_IGNORED)
		tx_transition_use_merged(plan, slot);
	else if (outcome == TX_MERGE_NO_ROW)
		leave_out_groups(plan, rel, slot);

	tx_row_context_enter();
	tx_slot_to_row(slot, &row);
	row.version = command;
	if (outcome == TX_MERGE_APPLIED || outcome == TX_MERGE_NO_ROW)
		write_merged(rel, plan->effect.indexes, &row, &referenced);
	tx_name_new_row(rel, &row, slot);
	MemoryContextSwitchTo(caller);

	/* A table with UPDATE triggers of a user's own is not overwritten, so only foreign keys act. */
	if (ItemPointerIsValid(&referenced))
	{
		tx_insert_ready_executor(plan, rel);
		ExecARUpdateTriggers(plan->estate, plan->result, NULL, NULL, &referenced, NULL, slot, NIL,
							 NULL, false);
	}
}

/* False if the key is live, and ON CONFLICT is to look again. */
static bool
claim_key(const TxInsertPlan *plan, Relation rel, const TxRow *row, bool probed,
		  const TxLenience *lenience)
{
	Datum values[TX_MAX_KEY_COLUMNS];
	TxKey key;

	tx_row_key(tx_table(rel)->schema, row, values);
	tx_key_init(&key, rel, values);
	if (probed && tx_probe_claimed(rel, key.hash))
		tx_declare_key_write(&key);
	else if (lenience->oids != NIL && tx_find_or_claim_key(&key, false) != NULL &&
			 tx_is_lenient(lenience, tx_primary_index(rel)->indexrelid))
		return false;
	else
		tx_claim_key(&key, plan->back_door_hint);
	return true;
}

/* For a plain INSERT that may not overwrite, once it has claimed the key. */
static bool
comes_too_late(Relation rel, const TxRow *row)
{
	const TxSchema *schema = tx_table(rel)->schema;
	Datum values[TX_MAX_KEY_COLUMNS];
	TxRow record = *row;
	TxRow unused;
	TxKey key;

	if (likely(!schema->remembers))
		return false;
	tx_row_key(schema, row, values);
	tx_key_init(&key, rel, values);
	record.flags = TX_RECORD_PARTIAL;
	if (tx_key_merge(&key, &record, &unused) != TX_MERGE_TOO_LATE)
		return false;
	keep_deleted(&key, (CommandId) row->version);
	return true;
}

/*
 * For a key that is not live.  As on heap, ON CONFLICT looks again if someone has since taken a
 * value that it looked for; and once at any other duplicate, since the same row may have both.
 */
static bool
insert_new(TxInsertPlan *plan, Relation rel, TxRow *row, bool probed)
{
	TxLenience lenience = {plan->arbiters != NIL && !plan->retried, plan->arbiters};
	bool logs = tx_changelog_prepare_write(rel);
	TxIndexes *indexes = tx_indexes(rel);

	if (plan->path == TX_PATH_APPEND)
		row->row_number = tx_write_set_next_row_number(tx_write_set(rel), rel);
	plan->retried = plan->path != TX_PATH_APPEND && !claim_key(plan, rel, row, probed, &lenience);
	if (plan->back_door_hint != NULL && comes_too_late(rel, row))
		return true;
	if (!plan->retried && indexes != NULL)
		plan->retried =
			!tx_indexes_try_insert(rel, indexes, row, (CommandId) row->version, &lenience);
	list_free(plan->arbiters);
	plan->arbiters = NIL;
	if (plan->retried)
		return false;
	tx_write_set_add_locked(tx_write_set(rel), row);
	if (logs)
		tx_changelog_add_write(rel, plan->changes, NULL, row);
	return true;
}

static void
insert_blind(const TxInsertPlan *plan, Relation rel, TxRow *row)
{
	TxWriteSet *set = tx_write_set(rel);

	if (IsolationUsesXactSnapshot())
		tx_check_blind_write(rel, set, row);
	row->flags = plan->flags;
	row->detail = plan->mask;
	if (plan->may_fail)
		tx_try_fold(rel, set, row);
	if (plan->effect.indexes != NULL)
		tx_pending_add(rel, set, &plan->effect, row);
	tx_write_set_add(set, row);
}

static void
insert_row(TxInsertPlan *plan, Relation rel, TupleTableSlot *slot, CommandId command, bool probed)
{
	MemoryContext caller;
	TxRow row;

	if (tx_row_deletes(plan, slot))
	{
		tx_write_deleting_row(plan, rel, slot, command);
		return;
	}
	if (plan->path == TX_PATH_MERGE)
	{
		insert_merged(plan, rel, slot, command);
		return;
	}
	if (plan->back_door_hint != NULL)
		leave_out_groups(plan, rel, slot);
	caller = tx_row_context_enter();
	tx_slot_to_row(slot, &row);
	row.version = command;
	if (plan->path != TX_PATH_BLIND)
	{
		if (!insert_new(plan, rel, &row, probed))
			tx_statement->met_duplicate = true;
	}
	else if ((plan->given == NULL || tx_groups_clear_record(plan, rel, &row)) &&
			 (plan->effect.indexes == NULL || !tx_blind_row_claims(&plan->effect, &row)) &&
			 tx_changelog_allows_blind(rel, command))
		insert_blind(plan, rel, &row);
	else
	{
		MemoryContextSwitchTo(caller);
		insert_merged(plan, rel, slot, command);
		return;
	}
	tx_name_new_row(rel, &row, slot);
	MemoryContextSwitchTo(caller);
}

/* No user's code can write between these rows, so their changes may share a WAL record. */
static void
insert_logged_together(TxInsertPlan *plan, Relation rel, TupleTableSlot **slots, int nslots,
					   CommandId command)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable changelog", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TxChangeBatch changes;

	tx_change_batch_begin(&changes, rel);
	plan->changes = &changes;
	for (int i = 0; i < nslots; i++)
		insert_row(plan, rel, slots[i], command, false);
	plan->changes = NULL;
	tx_change_batch_flush(&changes);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/* Only a row that is sure to be new adds to the live ones. */
static void
count_rows(const TxInsertPlan *plan, Relation rel, TupleTableSlot **slots, int nslots)
{
	int upserts = plan->may_overwrite ? nslots : 0;

	for (int i = 0; plan->deletes != NULL && !plan->may_overwrite && i < nslots; i++)
		upserts += tx_row_deletes(plan, slots[i]);
	if (upserts > 0)
		tx_count_upserts(rel, upserts);
	if (upserts < nslots && !plan->retried)
		pgstat_count_heap_insert(rel, nslots - upserts);
}

static void
insert_rows(Relation rel, TupleTableSlot **slots, int nslots, CommandId command, bool probed)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch = NULL;
	TxStatement *statement = tx_writing_statement();
	TxInsertPlan *plan;

	/* Logical replication and Citus write with no statement, and so nothing to keep a plan in. */
	if (statement == NULL)
	{
		scratch = AllocSetContextCreate(caller, "txtable insert plan", ALLOCSET_SMALL_SIZES);
		MemoryContextSwitchTo(scratch);
	}
	plan = tx_insert_plan(statement, rel);
	MemoryContextSwitchTo(caller);

	/* The statement keeps the indexes open, and so their routines. */
	if (!plan->started)
	{
		tx_as_of_refuse_write(rel);
		tx_redirect_indexes(rel);
		tx_copy_use_shortcuts(statement != NULL ? tx_statement_copy_state(statement) : NULL);
		plan->started = true;
	}
	if (nslots > 1 && (plan->path == TX_PATH_APPEND || plan->path == TX_PATH_UNIQUE) &&
		plan->delete_column == InvalidAttrNumber && tx_logs_changes(rel))
		insert_logged_together(plan, rel, slots, nslots, command);
	else
		for (int i = 0; i < nslots; i++)
			insert_row(plan, rel, slots[i], command, probed);
	if (OidIsValid(rel->rd_rel->relrewrite))
		tx_write_set_pass_over(tx_write_set(rel));
	count_rows(plan, rel, slots, nslots);
	if (scratch != NULL)
		MemoryContextDelete(scratch);
}

void
tx_insert(Relation rel, TupleTableSlot *slot, CommandId command, int options,
		  struct BulkInsertStateData *bulk)
{
	if (likely(!tx_statement_has_filled(rel)))
		insert_rows(rel, &slot, 1, command, false);
}

static bool
rows_may_fail(Relation rel)
{
	const TxInsertPlan *plan = tx_insert_plan(tx_statement, rel);
	const TxIndexes *indexes = tx_indexes(rel);

	return plan->reason != NULL || plan->may_fail || plan->constrained != NULL ||
		   (indexes != NULL && indexes->may_refuse) || tx_deleting_rows_may_fail(plan, rel);
}

/* A table with no key may have only indexes that leave rows out. */
static bool
some_index_takes_all_rows(Relation rel)
{
	List *oids = RelationGetIndexList(rel);
	bool found = false;

	for (int i = 0; i < list_length(oids) && !found; i++)
	{
		Relation index = index_open(list_nth_oid(oids, i), RowExclusiveLock);

		found = index->rd_index->indisvalid &&
				heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL);
		index_close(index, NoLock);
	}
	list_free(oids);
	return found;
}

/*
 * COPY's errors name a row's line only while it makes that row's index entries, which it does next,
 * for each row in turn.  So rows that may well fail wait for tx_insert_waiting_row().
 */
void
tx_multi_insert(Relation rel, TupleTableSlot **slots, int nslots, CommandId command, int options,
				struct BulkInsertStateData *bulk)
{
	tx_finish_bulk_insert(rel, options);
	if (tx_writing_statement() == NULL || tx_statement->copy == NULL || !rows_may_fail(rel) ||
		!some_index_takes_all_rows(rel))
	{
		insert_rows(rel, slots, nslots, command, false);
		return;
	}
	tx_redirect_indexes(rel);
	for (int i = 0; i < nslots; i++)
	{
		slots[i]->tts_tableOid = RelationGetRelid(rel);
		tx_tid_unused(&slots[i]->tts_tid);
	}
	tx_statement->waiting = slots;
	tx_statement->nwaiting = nslots;
	tx_statement->command = command;
}

void
tx_insert_waiting_row(Relation rel, ItemPointer tid)
{
	TxStatement *statement = tx_statement;

	if (statement == NULL || statement->nwaiting == 0 || tid != &statement->waiting[0]->tts_tid)
		return;
	statement->nwaiting--;
	insert_rows(rel, statement->waiting++, 1, statement->command, false);
}

void
tx_finish_bulk_insert(Relation rel, int options)
{
	if (tx_statement != NULL && tx_statement->nwaiting > 0)
		elog(ERROR, "COPY did not offer its rows to an index of txtable table \"%s\"",
			 RelationGetRelationName(rel));
}

/* Keys are locked before the row is written, so one that meets a duplicate leaves nothing to undo.
 */
void
tx_insert_speculative(Relation rel, TupleTableSlot *slot, CommandId command, int options,
					  struct BulkInsertStateData *bulk, uint32 token)
{
	insert_rows(rel, &slot, 1, command, true);
}

void
tx_complete_speculative(Relation rel, TupleTableSlot *slot, uint32 token, bool succeeded)
{
	bool met_duplicate = tx_statement != NULL && tx_statement->met_duplicate;

	if (succeeded == met_duplicate)
		elog(ERROR, "the indexes of txtable table \"%s\" disagree with it about a conflict",
			 RelationGetRelationName(rel));
	if (met_duplicate)
		tx_statement->met_duplicate = false;
}
