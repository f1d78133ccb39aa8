/*
 * objects.c
 *	  Notes what a statement touches, and does what cannot wait for its end.
 *
 * When the hook reports a creation or a change, the command counter has not yet been incremented:
 * the caches still show the state before.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_amproc.h"
#include "catalog/pg_database.h"
#include "catalog/pg_inherits.h"
#include "catalog/toasting.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "access/afresh.h"
#include "ddl/checks.h"
#include "ddl/create.h"
#include "ddl/database.h"
#include "ddl/keep_history.h"
#include "ddl/objects.h"
#include "ddl/rekey.h"
#include "ddl/reloptions.h"
#include "ddl/same_rows.h"
#include "ddl/types.h"
#include "history/streams.h"
#include "index/rebuild.h"
#include "txn/lifecycle.h"
#include "txn/table.h"

/* These change no definition.  They may commit many times, and visit every table. */
static bool
keeps_definitions(const TxCommand *command)
{
	switch (nodeTag(command->statement))
	{
		case T_VacuumStmt:
		case T_ClusterStmt:
		case T_ReindexStmt:
		case T_RefreshMatViewStmt:
		case T_CallStmt:
		case T_DoStmt:
			return true;
		default:
			return false;
	}
}

/* Not so when temporary objects go, at a commit or at the end of a session. */
static bool
will_finish(const TxCommand *command)
{
	return command != NULL && !keeps_definitions(command);
}

/* Returns NULL if no one will look at it. */
static TxTouch *
touch(TxCommand *command, Oid relid, int flags)
{
	return will_finish(command) ? tx_command_touch(command, relid, flags) : NULL;
}

static bool
only_stages_rows(const TxCommand *command)
{
	return IsA(command->statement, RefreshMatViewStmt) &&
		   ((RefreshMatViewStmt *) command->statement)->concurrent;
}

/* By now the old table's catalog entries are as the statement wants them. */
static void
transient_created(TxCommand *command, Relation transient)
{
	Relation old = relation_open(transient->rd_rel->relrewrite, NoLock);
	int flags = TX_TOUCH_REWRITTEN;
	TxTouch *touched;
	TxLayout layout;

	/* A temporary one only stages a concurrent refresh. */
	if (transient->rd_rel->relpersistence == RELPERSISTENCE_UNLOGGED)
		tx_streams_refuse_conversion(RelationGetRelid(old));
	CommandCounterIncrement();
	tx_check_table(old, &layout);
	tx_rekey_transient(transient, old, &layout);

	if (!tx_is_txtable(old))
		flags |= TX_TOUCH_ADOPTED;
	if (old->rd_rel->relpersistence != transient->rd_rel->relpersistence)
		flags |= TX_TOUCH_JOINED;
	touched = touch(command, RelationGetRelid(old), flags);
	if (tx_is_txtable(old) && !only_stages_rows(command) &&
		!tx_try_keeping_history(command, touched, old, transient))
		tx_warn_of_fresh_start(old);
	relation_close(old, NoLock);
}

/*
 * SET ACCESS METHOD gives the new table a TOAST table only if the old one had one, and ours have
 * none.  Any OID marks it as part of a rewrite, which logical decoding must pass over.
 */
static void
successor_created(TxCommand *command, Relation transient)
{
	Oid old = transient->rd_rel->relrewrite;
	Relation old_rel = relation_open(old, NoLock);

	tx_streams_refuse_conversion(old);
	tx_indexes_abandon_trees(old_rel);
	CommandCounterIncrement();
	if (!only_stages_rows(command))
		tx_warn_of_fresh_start(old_rel);
	relation_close(old_rel, NoLock);
	NewHeapCreateToastTable(RelationGetRelid(transient), (Datum) 0, AccessExclusiveLock, old);
}

/* The options must be in place before CREATE TABLE AS writes its rows. */
static void
table_created(TxCommand *command, Relation rel)
{
	TxLayout layout;

	CommandCounterIncrement();
	tx_create_store_options(command->creation, rel);
	command->creation = NULL;
	tx_layout_from_catalog(rel, &layout);
	if (tx_is_txtable(rel))
		tx_rekey_if_needed(rel, &layout, NULL);
}

static void
relation_created(TxCommand *command, Oid relid)
{
	Relation rel = RelationIdGetRelation(relid);

	if (!RelationIsValid(rel))
		return;
	if (tx_is_txtable(rel) && rel->rd_rel->relpersistence != RELPERSISTENCE_TEMP)
		tx_ensure_database_directory();

	if (rel->rd_rel->relkind == RELKIND_INDEX)
		touch(command, relid, TX_TOUCH_NEW_INDEX);
	else if (tx_is_txtable(rel) && OidIsValid(rel->rd_rel->relrewrite))
	{
		Relation old = relation_open(rel->rd_rel->relrewrite, NoLock);

		if (tx_is_txtable(old))
			tx_indexes_expect_rebuild(old);
		relation_close(old, NoLock);

		/* These keep history, and ready the transient table themselves. */
		if (!IsA(command->statement, VacuumStmt) && !IsA(command->statement, ClusterStmt) &&
			!tx_is_changing_layout())
			transient_created(command, rel);
	}
	else if (tx_is_txtable(rel) || rel->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
	{
		if (command->creation != NULL)
			table_created(command, rel);
		touch(command, relid, TX_TOUCH_ADOPTED);
	}
	else if (rel->rd_rel->relkind != RELKIND_TOASTVALUE && OidIsValid(rel->rd_rel->relrewrite) &&
			 tx_relid_is_txtable(rel->rd_rel->relrewrite))
		successor_created(command, rel);
	RelationClose(rel);
}

static void
row_type_changing(TxCommand *command, Oid relid)
{
	ListCell *cell;

	tx_check_row_type_change(relid);
	foreach(cell, IsBinaryUpgrade ? NIL : tx_indexes_holding_row_type(relid))
		touch(command, lfirst_oid(cell), TX_TOUCH_RETYPED_INDEX);
}

void
tx_object_created(TxCommand *command, Oid class_id, Oid object_id, int sub_id)
{
	if (class_id == RelationRelationId && sub_id == 0)
		relation_created(command, object_id);
	else if (class_id == RelationRelationId)
		row_type_changing(command, object_id);
	else if (class_id == DatabaseRelationId && IsA(command->statement, CreatedbStmt))
		tx_database_created(object_id, (CreatedbStmt *) command->statement);
}

static void
read_altered_column(Oid relid, AttrNumber attno, FormData_pg_attribute *column)
{
	Relation catalog = table_open(AttributeRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_attribute_attrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	ScanKeyInit(&keys[1], Anum_pg_attribute_attnum, BTEqualStrategyNumber, F_INT2EQ,
				Int16GetDatum(attno));
	scan = systable_beginscan(catalog, AttributeRelidNumIndexId, true, SnapshotSelf, 2, keys);
	tuple = systable_getnext(scan);
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for attribute %d of relation %u", attno, relid);
	memcpy(column, GETSTRUCT(tuple), ATTRIBUTE_FIXED_PART_SIZE);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

/*
 * PostgreSQL changes a column's type or collation without a rewrite if the bytes stay the same.
 * Records that are not merged yet must still be merged as they would have been.
 */
static void
column_altered(TxCommand *command, Oid relid, AttrNumber attno)
{
	Relation rel = relation_open(relid, NoLock);
	FormData_pg_attribute after;

	read_altered_column(relid, attno, &after);
	if (tx_merges_differently(&tx_table(rel)->schema->layout,
							  TupleDescAttr(RelationGetDescr(rel), attno - 1), &after))
		tx_command_keep_view(command, rel);
	relation_close(rel, NoLock);
}

void
tx_object_altered(TxCommand *command, Oid class_id, Oid object_id, int sub_id)
{
	if (class_id == InheritsRelationId)
		touch(command, object_id, TX_TOUCH_REPARENTED);
	if (class_id == InheritsRelationId && tx_command_alters(command, AT_AttachPartition))
		touch(command, object_id, TX_TOUCH_JOINED);

	/* An index may have become the primary key. */
	if (class_id == IndexRelationId && tx_command_alters(command, AT_AddConstraint))
		touch(command, object_id, TX_TOUCH_NEW_INDEX);
	if (class_id != RelationRelationId)
		return;

	if (IsA(command->statement, RenameStmt))
	{
		RenameStmt *rename = (RenameStmt *) command->statement;

		if (sub_id > 0 && (tx_relid_is_txtable(object_id) || tx_relid_is_parent(object_id)))
			tx_reloptions_rename_column(object_id, rename->subname, rename->newname);
		return;
	}
	if (sub_id > 0 && tx_command_alters(command, AT_AlterColumnType) && !IsBinaryUpgrade &&
		tx_relid_is_txtable(object_id))
		column_altered(command, object_id, (AttrNumber) sub_id);
	touch(command, object_id,
		  IsA(command->statement, AlterObjectSchemaStmt) ? TX_TOUCH_JOINED : TX_TOUCH_ALTERED);
}

/*
 * Whether ALTER TABLE drops a column that the merge needs, now or in a later subcommand.  The rows
 * must be copied before any column goes, since a USING expression may still read it.
 */
static bool
drops_merged_column(const AlterTableStmt *alter, Relation rel)
{
	ListCell *cell;

	foreach(cell, alter->cmds)
	{
		AlterTableCmd *cmd = lfirst_node(AlterTableCmd, cell);
		AttrNumber attno = InvalidAttrNumber;

		if (cmd->subtype == AT_DropColumn)
			attno = get_attnum(RelationGetRelid(rel), cmd->name);
		if (attno > 0 && tx_layout_uses_column(&tx_table(rel)->schema->layout, attno))
			return true;
	}
	return false;
}

static void
rekey_for_drop(TxCommand *command, Relation rel, AttrNumber attno, bool cascade)
{
	if (!will_finish(command))
	{
		TxLayout layout;

		/* No index or option names the column any more. */
		tx_layout_from_catalog(rel, &layout);
		tx_rekey_if_needed(rel, &layout, NULL);
	}
	else if (tx_layout_uses_column(&tx_table(rel)->schema->layout, attno) ||
			 (!cascade && tx_command_alters(command, AT_AlterColumnType) &&
			  drops_merged_column((AlterTableStmt *) command->statement, rel)))
	{
		if (cascade)
			CheckTableNotInUse(rel, "DROP");
		tx_rekey_to_row_numbers(rel);
	}
}

/* Any column but one that ALTER TABLE drops goes by CASCADE, since its type or collation does. */
static void
column_dropping(TxCommand *command, Oid relid, AttrNumber attno)
{
	bool cascade = command == NULL || !tx_command_alters(command, AT_DropColumn);
	Relation rel = relation_open(relid, AccessExclusiveLock);

	tx_reloptions_drop_column(rel, attno, cascade);
	if (tx_is_txtable(rel) && !IsBinaryUpgrade && !RELATION_IS_OTHER_TEMP(rel))
		rekey_for_drop(command, rel, attno, cascade);
	relation_close(rel, NoLock);
	touch(command, relid, TX_TOUCH_ALTERED);
}

static void
index_dropping(TxCommand *command, Oid index_oid)
{
	HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index_oid));
	Form_pg_index index;
	TxStorage tree;

	if (!HeapTupleIsValid(tuple))
		return;
	index = (Form_pg_index) GETSTRUCT(tuple);
	if (index->indisprimary && tx_relid_is_txtable(index->indrelid))
		touch(command, index->indrelid, TX_TOUCH_KEY_DROPPED);
	ReleaseSysCache(tuple);

	if (!tx_index_dropping(index_oid, &tree))
		return;
	if (command != NULL && IsA(command->statement, DropStmt) &&
		((DropStmt *) command->statement)->concurrent)
		command->dropped_tree = tree;
	else
		tx_storage_remove_at_commit(&tree);
}

/*
 * A primary key goes before the support functions that it depends on.  Tables that have lost
 * theirs, and are still there, must be read while those functions exist.
 */
static void
support_function_dropping(TxCommand *command)
{
	ListCell *cell;

	foreach(cell, command->touched)
	{
		TxTouch *touched = lfirst(cell);
		Relation rel;

		if (!(touched->flags & TX_TOUCH_KEY_DROPPED))
			continue;
		touched->flags &= ~TX_TOUCH_KEY_DROPPED;
		rel = try_relation_open(touched->relid, AccessExclusiveLock);
		if (rel == NULL)
			continue;
		if (!RELATION_IS_OTHER_TEMP(rel))
			tx_rekey_to_row_numbers(rel);
		relation_close(rel, NoLock);
	}
}

/* Reads the tables while it still can.  Any that turn out to keep their columns fail their check.
 */
static void
rekey_tables_needing(TxCommand *command, Oid class_id, Oid object_id)
{
	ListCell *cell;

	foreach(cell, tx_tables_needing(class_id, object_id))
	{
		Relation rel = relation_open(lfirst_oid(cell), NoLock);

		CheckTableNotInUse(rel, "DROP");
		tx_rekey_to_row_numbers(rel);
		relation_close(rel, NoLock);
		touch(command, lfirst_oid(cell), TX_TOUCH_ALTERED);
	}
}

void
tx_object_dropping(TxCommand *command, Oid class_id, Oid object_id, int sub_id)
{
	if (class_id == RelationRelationId && sub_id != 0)
		row_type_changing(command, object_id);
	else if (!IsBinaryUpgrade)
		rekey_tables_needing(command, class_id, object_id);

	if (class_id == RelationRelationId && sub_id == 0 &&
		(tx_relid_is_txtable(object_id) || get_rel_relkind(object_id) == RELKIND_PARTITIONED_TABLE))
		tx_streams_table_dropping(object_id);
	else if (class_id == RelationRelationId && sub_id == 0)
		index_dropping(command, object_id);
	else if (class_id == RelationRelationId &&
			 (tx_relid_is_txtable(object_id) || tx_relid_is_parent(object_id)))
		column_dropping(command, object_id, (AttrNumber) sub_id);
	else if (class_id == AccessMethodProcedureRelationId && command != NULL)
		support_function_dropping(command);
	else if (class_id == DatabaseRelationId && command != NULL)
		command->dropped_database = object_id;
}
