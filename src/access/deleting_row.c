/*
 * deleting_row.c
 *	  Turns such a row into a DELETE record, blindly unless something must see the row that goes.
 *
 * Core takes the row for an inserted one.  It has checked its constraints, will fire INSERT
 * triggers for it, and skips its foreign keys because its TID says that it was never stored.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/acl.h"

#include "access/deleting_row.h"
#include "access/row.h"
#include "access/slot.h"
#include "access/tid.h"
#include "changelog/write.h"
#include "index/write.h"
#include "merge/engine.h"
#include "support/refuse.h"
#include "txn/isolation.h"

/* Made at the statement's first such row. */
typedef struct TxDeletePlan
{
	const bytea *retention; /* NULL unless deletes are remembered */
	bool locks;
	bool has_triggers;
	ResultRelInfo *result;
	ResultRelInfo *root; /* the table that the statement names, for its statement triggers */
	TransitionCaptureState *transitions;
} TxDeletePlan;

static bool
has_delete_triggers(Relation rel)
{
	const TriggerDesc *triggers = rel->trigdesc;

	return triggers != NULL &&
		   (triggers->trig_delete_before_row || triggers->trig_delete_after_row ||
			triggers->trig_delete_before_statement || triggers->trig_delete_after_statement);
}

static bool
must_lock(const TxInsertPlan *plan, Relation rel)
{
	const TxIndexes *indexes = tx_indexes(rel);

	return has_delete_triggers(rel) || has_delete_triggers(plan->root) || plan->returns_old ||
		   tx_insert_is_under_row_security(plan) || (indexes != NULL && indexes->has_unique);
}

bool
tx_deleting_rows_may_fail(const TxInsertPlan *plan, Relation rel)
{
	return plan->delete_column != InvalidAttrNumber && must_lock(plan, rel);
}

/* Through a view, both its owner and the role need the privilege, as for an overwrite. */
static void
check_privilege(const TxInsertPlan *plan)
{
	Oid root = RelationGetRelid(plan->root);

	if (pg_class_aclcheck(root, GetUserId(), ACL_DELETE) != ACLCHECK_OK ||
		(OidIsValid(plan->view_owner) &&
		 pg_class_aclcheck(root, plan->view_owner, ACL_DELETE) != ACLCHECK_OK))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for table %s", RelationGetRelationName(plan->root)),
			errdetail(
				"A row whose delete_column is true deletes its key, which needs the DELETE privilege."));
}

static void
begin_triggers(TxInsertPlan *plan, Relation rel)
{
	TxDeletePlan *deletes = plan->deletes;

	tx_insert_ready_executor(plan, rel);
	deletes->result = deletes->root = plan->result;
	if (plan->root != rel)
	{
		/* A copy, since checks of constraints would look for the root in a range table. */
		deletes->result =
			memcpy(palloc(sizeof(ResultRelInfo)), plan->result, sizeof(ResultRelInfo));
		deletes->root = makeNode(ResultRelInfo);
		InitResultRelInfo(deletes->root, plan->root, 0, NULL, 0);
		deletes->result->ri_RootResultRelInfo = deletes->root;
		(void) ExecGetChildToRootMap(deletes->result);
	}
	deletes->transitions = MakeTransitionCaptureState(deletes->root->ri_TrigDesc,
													  RelationGetRelid(plan->root), CMD_DELETE);
	ExecBSDeleteTriggers(plan->estate, deletes->root);
}

static pg_noinline void
plan_deletes(TxInsertPlan *plan, Relation rel)
{
	MemoryContext caller = MemoryContextSwitchTo(plan->context);
	const TxTable *table = tx_table_for_write(rel);
	TxDeletePlan *deletes = palloc0(sizeof(TxDeletePlan));

	check_privilege(plan);
	if (table->schema->remembers)
	{
		deletes->retention = tx_remembered_detail(table->options.retention);
		tx_meta_note_remembering(rel);
	}
	deletes->locks = must_lock(plan, rel);
	deletes->has_triggers = has_delete_triggers(rel) || has_delete_triggers(plan->root);
	plan->deletes = deletes;
	if (deletes->has_triggers)
		begin_triggers(plan, rel);
	MemoryContextSwitchTo(caller);
}

/* One that is remembered has yet to compete with what its key has. */
static TxRow
record_of(const TxDeletePlan *deletes, const TxSchema *schema, TupleTableSlot *slot,
		  CommandId command)
{
	AttrNumber version = schema->layout.version_column;
	TxRow record;
	const bool *given;

	tx_slot_to_row(slot, &record);
	record.version = command;
	record.flags = TX_RECORD_DELETE;
	if (deletes->retention == NULL)
		return record;

	given = record.isnull;
	record.isnull = memset(palloc(schema->desc->natts), true, schema->desc->natts);
	for (int i = 0; i < schema->layout.nkeys; i++)
		record.isnull[schema->layout.key_attno[i] - 1] = given[schema->layout.key_attno[i] - 1];
	record.isnull[version - 1] = given[version - 1];
	record.flags |= TX_RECORD_REMEMBERED | TX_RECORD_PARTIAL;
	record.detail = deletes->retention;
	return record;
}

static void
write_blindly(const TxInsertPlan *plan, Relation rel, TupleTableSlot *slot, CommandId command)
{
	MemoryContext caller = tx_row_context_enter();
	TxWriteSet *set = tx_write_set(rel);
	TxRow record = record_of(plan->deletes, set->schema, slot, command);

	if (IsolationUsesXactSnapshot())
		tx_check_blind_write(rel, set, &record);
	if (tx_indexes(rel) != NULL)
		tx_pending_add(rel, set, NULL, &record);
	tx_write_set_add(set, &record);
	MemoryContextSwitchTo(caller);
}

/* Locks the record's key, and returns the row that it deletes, or NULL. */
static const TxRow *
lock_victim(const TxInsertPlan *plan, Relation rel, const TxRow *record, TxKey *key)
{
	TxSchema *schema = tx_table(rel)->schema;
	Datum *values = palloc(sizeof(Datum) * schema->key.ncolumns);
	const TxRow *old;

	tx_row_checked_key(schema, record, values);
	tx_key_init(key, rel, values);
	if (tx_insert_is_under_row_security(plan))
	{
		tx_claim_key(
			key,
			"A plain INSERT or COPY does not delete rows when row security applies. Use DELETE.");
		return NULL;
	}
	tx_lock_as_first_writer(key, LockTupleExclusive);
	tx_declare_key_write(key);
	old = tx_key_copy_latest_row(key);
	if (old != NULL && plan->returns_old)
		tx_refuse(schema->name, "RETURNING old from a plain INSERT of an existing key",
				  "Use DELETE.");
	return old != NULL && (record->detail == NULL ||
						   tx_engine_accepts(schema, schema->layout.version_column, old, record)) ?
			   old :
			   NULL;
}

/* False if one of them keeps the row.  They may write the key, so it is read again afterwards. */
static bool
fire_before_triggers(TxInsertPlan *plan, Relation rel, TupleTableSlot *slot, CommandId command)
{
	MemoryContext caller = tx_row_context_enter();
	const TxSchema *schema = tx_table(rel)->schema;
	TxRow record = record_of(plan->deletes, schema, slot, command);
	TxKey key;
	const TxRow *old = lock_victim(plan, rel, &record, &key);
	HeapTuple tuple;
	bool proceeds;

	MemoryContextSwitchTo(caller);
	if (old == NULL)
		return true;
	tuple = heap_form_tuple(schema->desc, old->values, old->isnull);
	tuple->t_tableOid = RelationGetRelid(rel);
	tx_insert_ready_executor(plan, rel);
	proceeds = tx_before_delete_triggers(plan->estate, plan->deletes->result, tuple);
	heap_freetuple(tuple);
	return proceeds;
}

/* A record that deletes no row is written all the same: it may be remembered. */
static void
write_locked(TxInsertPlan *plan, Relation rel, TupleTableSlot *slot, CommandId command)
{
	MemoryContext caller = tx_row_context_enter();
	bool logs = tx_changelog_prepare_write(rel);
	TxRow record = record_of(plan->deletes, tx_table(rel)->schema, slot, command);
	ItemPointerData deleted = {0};
	TxRecordInfo own_write;
	TxKey key;
	const TxRow *old = lock_victim(plan, rel, &record, &key);

	if (old != NULL)
	{
		record.flags &= ~TX_RECORD_PARTIAL;
		if (logs)
			CheckCmdReplicaIdentity(rel, CMD_DELETE);
		if (plan->deletes->has_triggers)
			tx_tid_of_latest_row(key.table, &(TxNamedRow){*old, tx_key_own_write(&key, &own_write)},
								 &deleted);
		if (tx_indexes(rel) != NULL)
			tx_indexes_replace_row(rel, tx_indexes(rel), old, NULL, command);
	}
	tx_write_set_add_locked(tx_write_set(rel), &record);
	if (logs)
		tx_changelog_add_write(rel, NULL, old, NULL);
	MemoryContextSwitchTo(caller);

	if (ItemPointerIsValid(&deleted))
	{
		tx_insert_ready_executor(plan, rel);
		ExecARDeleteTriggers(plan->estate, plan->deletes->result, &deleted, NULL,
							 plan->deletes->transitions, false);
	}
}

void
tx_write_deleting_row(TxInsertPlan *plan, Relation rel, TupleTableSlot *slot, CommandId command)
{
	MemoryContext caller;
	TxRow row;

	if (unlikely(plan->deletes == NULL))
		plan_deletes(plan, rel);
	if (!plan->deletes->locks && tx_changelog_allows_blind(rel, command))
		write_blindly(plan, rel, slot, command);
	else if (rel->trigdesc == NULL || !rel->trigdesc->trig_delete_before_row ||
			 fire_before_triggers(plan, rel, slot, command))
		write_locked(plan, rel, slot, command);

	/* Each call takes back the last one's event, so they fire once, after all the rows' own. */
	if (plan->deletes->has_triggers)
		ExecASDeleteTriggers(plan->estate, plan->deletes->root, plan->deletes->transitions);

	caller = tx_row_context_enter();
	tx_slot_to_row(slot, &row);
	row.version = command;
	tx_name_deleting_row(rel, &row, slot);
	MemoryContextSwitchTo(caller);
}
