/*
 * command.c
 *	  At the end of a utility statement, checks and re-keys the tables that it touched.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "compat.h"
#include "ddl/checks.h"
#include "ddl/command.h"
#include "ddl/delete_column.h"
#include "ddl/keep_history.h"
#include "ddl/publication.h"
#include "ddl/rekey.h"
#include "ddl/reloptions.h"
#include "history/streams.h"
#include "index/rebuild.h"
#include "support/refuse.h"
#include "txn/snapshot.h"
#include "txn/writeset.h"

TxTouch *
tx_command_touch(TxCommand *command, Oid relid, int flags)
{
	TxTouch *touch = command->touched != NIL ? llast(command->touched) : NULL;

	if (touch == NULL || touch->relid != relid)
	{
		MemoryContext caller = MemoryContextSwitchTo(command->context);

		touch = palloc0(sizeof(TxTouch));
		touch->relid = relid;
		command->touched = lappend(command->touched, touch);
		MemoryContextSwitchTo(caller);
	}
	touch->flags |= flags;
	return touch;
}

static int64
count_own_writes(Relation rel)
{
	const TxWriteSet *set = tx_write_set_find(&tx_table(rel)->storage);

	return set != NULL ? set->upserted + set->deleted : 0;
}

void
tx_command_keep_view(TxCommand *command, Relation rel)
{
	MemoryContext caller;
	TxTouch *touch;
	ListCell *cell;

	foreach(cell, command->touched)
	{
		touch = lfirst(cell);
		if (touch->relid == RelationGetRelid(rel) && touch->old_view != NULL)
			return;
	}
	caller = MemoryContextSwitchTo(command->context);
	touch = tx_command_touch(command, RelationGetRelid(rel), TX_TOUCH_ALTERED);
	touch->old_view = tx_view_latest(rel);
	touch->old_writes = count_own_writes(rel);
	MemoryContextSwitchTo(caller);
}

/* A rewrite may have replaced the storage since, or an event trigger may have written to it. */
static TxView *
kept_view(Relation rel, const TxTouch *touch)
{
	if (touch->old_view == NULL || touch->old_view->storage.id != tx_table(rel)->storage.id)
		return NULL;
	if (count_own_writes(rel) != touch->old_writes)
		tx_refuse(RelationGetRelationName(rel),
				  "writing during the statement that changes how rows are merged",
				  "Disable the event trigger that writes to the table for this statement.");
	return touch->old_view;
}

bool
tx_command_alters(const TxCommand *command, AlterTableType subtype)
{
	ListCell *cell;

	if (!IsA(command->statement, AlterTableStmt))
		return false;
	foreach(cell, ((AlterTableStmt *) command->statement)->cmds)
		if (lfirst_node(AlterTableCmd, cell)->subtype == subtype)
			return true;
	return false;
}

bool
tx_subcommand_has_expression(const AlterTableCmd *cmd)
{
	return TX_SETS_EXPRESSION(cmd->subtype) ||
		   (cmd->subtype == AT_AlterColumnType &&
			(castNode(ColumnDef, cmd->def)->raw_default != NULL ||
			 castNode(ColumnDef, cmd->def)->cooked_default != NULL));
}

static void
finish_index(TxCommand *command, Oid index_oid)
{
	Oid relid = IndexGetRelation(index_oid, true);

	if (!OidIsValid(relid) || !tx_relid_is_txtable(relid))
		return;
	tx_command_touch(command, relid, TX_TOUCH_ALTERED);
	tx_depend_on_key_hashes(index_oid);

	/* One notice serves all partitions, and an index that ALTER TABLE rebuilds needs none. */
	if (!command->noticed_index && !IsA(command->statement, AlterTableStmt))
		command->noticed_index = tx_warn_of_useless_index(index_oid);
}

static void
finish_table(TxCommand *command, Relation rel, const TxTouch *touch)
{
	TxLayout layout;
	TxView *old_view;

	tx_check_table(rel, &layout);
	tx_reloptions_tidy(rel);
	if (!tx_is_txtable(rel))
		return;

	if (touch->flags & TX_TOUCH_ADOPTED && touch->flags & TX_TOUCH_REWRITTEN)
	{
		ListCell *cell;

		foreach(cell, RelationGetIndexList(rel))
		{
			tx_depend_on_key_hashes(lfirst_oid(cell));
			(void) tx_warn_of_useless_index(lfirst_oid(cell));
		}
	}
	if (touch->flags & TX_TOUCH_ADOPTED || tx_command_alters(command, AT_SetTableSpace) ||
		IsA(command->statement, AlterTableMoveAllStmt))
		tx_warn_of_tablespace(rel);

	if (touch->flags & TX_TOUCH_REWRITTEN)
		tx_reject_duplicates(rel);
	old_view = kept_view(rel, touch);
	if (old_view == NULL)
		tx_change_layout_if_harmless(rel, &layout);
	tx_rekey_if_needed(rel, &layout, old_view);
	tx_indexes_catch_up(rel);
	if (touch->flags & TX_TOUCH_DELETE_COLUMN)
		tx_check_delete_column(rel);
}

static void
finish_relation(TxCommand *command, const TxTouch *touch)
{
	if (tx_relid_is_txtable(touch->relid) || tx_relid_is_parent(touch->relid))
	{
		Relation rel = try_relation_open(touch->relid, AccessShareLock);

		if (rel == NULL)
			return;
		finish_table(command, rel, touch);
		relation_close(rel, AccessShareLock);
	}
	if (touch->flags & TX_TOUCH_RETYPED_INDEX)
		tx_index_rebuild_tree(touch->relid);
	if (touch->flags & (TX_TOUCH_ADOPTED | TX_TOUCH_JOINED | TX_TOUCH_SILENCED))
		tx_check_joined_publications(touch->relid, (touch->flags & TX_TOUCH_SILENCED) != 0);
}

static int
compare_touches(const ListCell *a, const ListCell *b)
{
	Oid left = ((const TxTouch *) lfirst(a))->relid;
	Oid right = ((const TxTouch *) lfirst(b))->relid;

	return (left > right) - (left < right);
}

/* Merges the notes on one relation, which start at *position in the sorted list. */
static TxTouch
take_touch(List *touched, int *position)
{
	TxTouch merged = *(TxTouch *) list_nth(touched, *position);

	while (++*position < list_length(touched))
	{
		const TxTouch *next = list_nth(touched, *position);

		if (next->relid != merged.relid)
			break;
		merged.flags |= next->flags;
		if (merged.old_view == NULL)
		{
			merged.old_view = next->old_view;
			merged.old_writes = next->old_writes;
		}
	}
	return merged;
}

void
tx_command_finish(TxCommand *command)
{
	MemoryContext scratch;
	MemoryContext caller;
	ListCell *cell;
	List *touched;

	if (command->touched == NIL)
		return;
	CommandCounterIncrement();
	if (!OidIsValid(tx_access_method_oid()))
		return;

	scratch = AllocSetContextCreate(command->context, "txtable DDL", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(scratch);
	foreach(cell, command->touched)
		if (((TxTouch *) lfirst(cell))->flags & TX_TOUCH_NEW_INDEX)
			finish_index(command, ((TxTouch *) lfirst(cell))->relid);

	/* What our own changes touch needs no second look. */
	touched = command->touched;
	command->touched = NIL;
	list_sort(touched, compare_touches);
	for (int position = 0; position < list_length(touched);)
	{
		TxTouch touch = take_touch(touched, &position);

		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(scratch);
		finish_relation(command, &touch);
	}

	/* Last, since any of the partitions may have been re-keyed. */
	foreach(cell, touched)
		if (((TxTouch *) lfirst(cell))->flags & TX_TOUCH_REPARENTED)
			tx_streams_follow_partitions(((TxTouch *) lfirst(cell))->relid);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}
