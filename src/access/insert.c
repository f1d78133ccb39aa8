/*
 * insert.c
 *	  Writes inserted rows by the path that their statement's plan says.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "pgstat.h"
#include "utils/memutils.h"

#include "access/callbacks.h"
#include "access/copy_input.h"
#include "access/insertplan.h"
#include "access/keyindex.h"
#include "access/row.h"
#include "access/slot.h"
#include "access/tid.h"
#include "access/transition.h"
#include "history/as_of.h"
#include "maintenance/row_counts.h"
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

	if (plan->estate == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(plan->context);

		plan->result = makeNode(ResultRelInfo);
		InitResultRelInfo(plan->result, rel, 0, NULL, 0);
		plan->estate = CreateExecutorState();
		MemoryContextSwitchTo(caller);
	}
	ResetPerTupleExprContext(plan->estate);
	if (constraints != NULL && constraints->has_generated_stored)
		generate_columns(plan, rel, slot);
	if (constraints != NULL)
		ExecConstraints(plan->result, slot, plan->estate);
	if (rel->rd_rel->relispartition)
		ExecPartitionCheck(plan->result, slot, plan->estate, true);
}

/* The slot may own the proposed row's values, so they are copied before it is cleared. */
static void
store_merged_row(TupleTableSlot *slot, const TxRow *merged)
{
	HeapTuple tuple = heap_form_tuple(slot->tts_tupleDescriptor, merged->values, merged->isnull);

	ExecForceStoreHeapTuple(tuple, slot, false);
	ExecMaterializeSlot(slot);
}

/* Locks the key, and leaves the merged row in the slot. */
static TxMergeOutcome
merge_with_latest(const TxInsertPlan *plan, Relation rel, TupleTableSlot *slot)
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
	tx_key_lock(&key, LockTupleNoKeyExclusive, true, LockWaitBlock);
	tx_key_keep(&key, true);
	tx_check_first_writer(&key);
	tx_declare_key_write(&key);
	if (plan->returns_old && tx_key_latest_row(&key) != NULL)
		tx_refuse(schema->name, "RETURNING old from a plain INSERT of an existing key",
				  "Use INSERT ... ON CONFLICT DO UPDATE.");
	proposed.flags = plan->flags;
	proposed.detail = plan->mask;
	outcome = plan->mask != NULL ? tx_key_merge(&key, &proposed, &merged) : TX_MERGE_NO_ROW;
	if (outcome != TX_MERGE_NO_ROW)
		store_merged_row(slot, &merged);
	return outcome;
}

static void
insert_merged(TxInsertPlan *plan, Relation rel, TupleTableSlot *slot, CommandId command)
{
	MemoryContext caller = tx_row_context_enter();
	TxMergeOutcome outcome = merge_with_latest(plan, rel, slot);
	TxRow row;

	MemoryContextSwitchTo(caller);

	/* As under DO NOTHING, a row that stays as it is answers to no constraint. */
	if (outcome != TX_MERGE_NO_ROW && outcome != TX_MERGE_IGNORED)
		complete_merged_row(plan, rel, slot);
	if (outcome != TX_MERGE_NO_ROW)
		tx_transition_use_merged(plan, slot);

	tx_row_context_enter();
	tx_slot_to_row(slot, &row);
	row.version = command;
	if (outcome != TX_MERGE_IGNORED)
		tx_write_set_add_locked(tx_write_set(rel), &row);
	tx_name_new_row(rel, &row, slot);
	MemoryContextSwitchTo(caller);
}

static void
insert_unique(const TxInsertPlan *plan, Relation rel, const TxRow *row, bool probed)
{
	Datum values[TX_MAX_KEY_COLUMNS];
	TxKey key;

	tx_row_key(tx_table(rel)->schema, row, values);
	tx_key_init(&key, rel, values);
	if (probed && tx_probe_claimed(rel, key.hash))
		tx_declare_key_write(&key);
	else
		tx_claim_key(&key, plan->back_door ? plan->reason : NULL);
	tx_write_set_add_locked(tx_write_set(rel), row);
}

static void
insert_row(TxInsertPlan *plan, Relation rel, TupleTableSlot *slot, CommandId command, bool probed)
{
	MemoryContext caller;
	TxRow row;

	if (plan->path == TX_PATH_MERGE)
	{
		insert_merged(plan, rel, slot, command);
		return;
	}
	caller = tx_row_context_enter();
	tx_slot_to_row(slot, &row);
	row.version = command;
	if (plan->path == TX_PATH_UNIQUE)
		insert_unique(plan, rel, &row, probed);
	else
	{
		TxWriteSet *set = tx_write_set(rel);

		if (plan->path == TX_PATH_APPEND)
			row.row_number = tx_write_set_next_row_number(set, rel);
		else if (IsolationUsesXactSnapshot())
			tx_check_blind_write(rel, set, &row);
		row.flags = plan->flags;
		row.detail = plan->mask;
		if (plan->may_fail)
			tx_try_fold(rel, set, &row);
		tx_write_set_add(set, &row);
	}
	tx_name_new_row(rel, &row, slot);
	MemoryContextSwitchTo(caller);
}

static void
insert_rows(Relation rel, TupleTableSlot **slots, int nslots, CommandId command, bool probed)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch = NULL;
	TxInsertPlan *plan;

	/* Logical replication writes with no statement, and so nothing to keep a plan in. */
	if (tx_statement == NULL)
	{
		scratch = AllocSetContextCreate(caller, "txtable insert plan", ALLOCSET_SMALL_SIZES);
		MemoryContextSwitchTo(scratch);
	}
	plan = tx_insert_plan(tx_statement, rel);
	MemoryContextSwitchTo(caller);

	/* The statement keeps the indexes open, and so their routines. */
	if (!plan->started)
	{
		tx_as_of_refuse_write(rel);
		tx_redirect_indexes(rel);
		tx_copy_use_shortcuts(tx_statement_copy_state(tx_statement));
		plan->started = true;
	}
	for (int i = 0; i < nslots; i++)
		insert_row(plan, rel, slots[i], command, probed);
	if (plan->may_overwrite)
		tx_count_upserts(rel, nslots);
	else
		pgstat_count_heap_insert(rel, nslots);
	if (scratch != NULL)
		MemoryContextDelete(scratch);
}

void
tx_insert(Relation rel, TupleTableSlot *slot, CommandId command, int options,
		  struct BulkInsertStateData *bulk)
{
	insert_rows(rel, &slot, 1, command, false);
}

/*
 * COPY's errors name a row's line only while it makes that row's index entries, which it does next,
 * for each row in turn.  So rows that may well fail wait for tx_insert_waiting_row().
 */
void
tx_multi_insert(Relation rel, TupleTableSlot **slots, int nslots, CommandId command, int options,
				struct BulkInsertStateData *bulk)
{
	const TxInsertPlan *plan = NULL;

	tx_finish_bulk_insert(rel, options);
	if (tx_statement != NULL && tx_statement->copy != NULL)
		plan = tx_insert_plan(tx_statement, rel);
	if (plan == NULL || (plan->reason == NULL && !plan->may_fail))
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
		elog(ERROR, "COPY did not offer its rows to the primary key of txtable table \"%s\"",
			 RelationGetRelationName(rel));
}

/* The probe has locked the key, so there is nothing to speculate about. */
void
tx_insert_speculative(Relation rel, TupleTableSlot *slot, CommandId command, int options,
					  struct BulkInsertStateData *bulk, uint32 token)
{
	insert_rows(rel, &slot, 1, command, true);
}

void
tx_complete_speculative(Relation rel, TupleTableSlot *slot, uint32 token, bool succeeded)
{
	if (!succeeded)
		elog(ERROR, "an index of txtable table \"%s\" reported a conflict",
			 RelationGetRelationName(rel));
}
