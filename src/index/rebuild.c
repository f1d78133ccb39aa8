/*
 * rebuild.c
 *	  Decides which indexes get trees, and lets go of the trees that they had.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/pg_am_d.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "compat.h"
#include "index/build.h"
#include "index/entry.h"
#include "index/rebuild.h"
#include "maintenance/writers.h"
#include "txn/lifecycle.h"
#include "txn/snapshot.h"
#include "txn/writeset.h"

/* By name, since ALTER COLUMN TYPE drops an index and makes it again. */
typedef struct Note
{
	Oid table;
	NameData name;
	Oid index;
	bool had_tree;
	TxStorage storage; /* its id is zero if it has none, or is damaged */
} Note;

static bool real_indexes = true;
static TxRebuildScope *innermost;
static List *notes;

void
tx_rebuild_scope_begin(TxRebuildScope *scope, const Node *statement)
{
	*scope = (TxRebuildScope){list_length(notes), IsA(statement, ReindexStmt), innermost};
	innermost = scope;
}

void
tx_rebuild_scope_end(TxRebuildScope *scope)
{
	notes = list_truncate(notes, scope->first_note);
	innermost = scope->outer;
}

static Note *
add_note(Relation index)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Note *note = palloc0(sizeof(Note));

	note->table = index->rd_index->indrelid;
	note->name = index->rd_rel->relname;
	note->index = RelationGetRelid(index);
	note->had_tree = tx_meta_has_tree(index);
	if (note->had_tree)
		(void) tx_meta_try_storage(index, &note->storage);
	notes = lappend(notes, note);
	MemoryContextSwitchTo(caller);
	return note;
}

static Note *
take_note(Relation index)
{
	for (int i = list_length(notes) - 1; i >= 0; i--)
	{
		Note *note = list_nth(notes, i);

		if (note->table == index->rd_index->indrelid &&
			namestrcmp(&note->name, RelationGetRelationName(index)) == 0)
		{
			note->table = InvalidOid;
			return note;
		}
	}
	return NULL;
}

/* One that this statement has made, but has not built, has the note of the one that it dropped. */
void
tx_indexes_expect_rebuild(Relation rel)
{
	ListCell *cell;

	foreach(cell, RelationGetIndexList(rel))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (index->rd_createSubid == InvalidSubTransactionId ||
			RelationGetNumberOfBlocks(index) > 0)
			add_note(index);
		index_close(index, NoLock);
	}
}

void
tx_indexes_abandon_trees(Relation rel)
{
	int first = list_length(notes);

	tx_indexes_expect_rebuild(rel);
	for (int i = first; i < list_length(notes); i++)
		if (((Note *) list_nth(notes, i))->storage.id != 0)
			tx_storage_remove_at_commit(&((Note *) list_nth(notes, i))->storage);
}

bool
tx_index_dropping(Oid index_oid, TxStorage *storage)
{
	Relation index;

	if (get_rel_relkind(index_oid) != RELKIND_INDEX ||
		!tx_relid_is_txtable(IndexGetRelation(index_oid, true)))
		return false;
	index = index_open(index_oid, AccessShareLock);
	*storage = add_note(index)->storage;
	index_close(index, AccessShareLock);
	return storage->id != 0;
}

/* REINDEX CONCURRENTLY builds a plain unique index, and only then makes it the key. */
static bool
is_copy_of_key(Relation rel, Relation index, const IndexInfo *info)
{
	Form_pg_index key = tx_primary_index(rel);
	Relation key_index;
	bool same;

	if (!info->ii_Concurrent || innermost == NULL || !innermost->reindexes || key == NULL ||
		!index->rd_index->indisunique || info->ii_Predicate != NIL ||
		index->rd_index->indnatts != key->indnatts ||
		index->rd_index->indnkeyatts != key->indnkeyatts)
		return false;
	key_index = index_open(key->indexrelid, AccessShareLock);
	same =
		memcmp(index->rd_index->indkey.values, key->indkey.values, key->indnatts * sizeof(int16)) ==
			0 &&
		memcmp(index->rd_opfamily, key_index->rd_opfamily, key->indnkeyatts * sizeof(Oid)) == 0 &&
		memcmp(index->rd_indcollation, key_index->rd_indcollation,
			   key->indnkeyatts * sizeof(Oid)) == 0 &&
		memcmp(index->rd_indoption, key_index->rd_indoption, key->indnkeyatts * sizeof(int16)) == 0;
	index_close(key_index, NoLock);
	return same;
}

bool
tx_new_index_gets_tree(Relation index)
{
	return index->rd_rel->relam == BTREE_AM_OID && !index->rd_index->indisprimary &&
		   (index->rd_index->indisunique || real_indexes);
}

void
tx_index_building(Relation rel, Relation index, const IndexInfo *info)
{
	const Note *note;

	/* Others that scan the table for an index, as amcheck does, find it with its first block. */
	if (index->rd_rel->relam != BTREE_AM_OID || RelationGetNumberOfBlocks(index) > 0)
		return;

	/* REINDEX leaves no note, so the sweep must find a former tree's directory. */
	note = take_note(index);
	if (note != NULL && note->index == RelationGetRelid(index) && note->storage.id != 0)
		tx_storage_remove_at_commit(&note->storage);
	else if (innermost != NULL && innermost->reindexes)
		tx_maintenance_notice(InvalidOid);

	if (index->rd_index->indisprimary || is_copy_of_key(rel, index, info))
		return;

	/* pg_upgrade brings the old file, but no init fork. */
	if (IsBinaryUpgrade && RelationIsPermanent(index))
		return;
	if (note != NULL ? !note->had_tree && !index->rd_index->indisunique :
					   !tx_new_index_gets_tree(index))
		return;
	tx_tree_create(rel, index, !info->ii_Concurrent, info->ii_Unique);

	/* An expression that fails on a row must do so before writers need it to delete that row. */
	if (info->ii_Concurrent && (info->ii_Expressions != NIL || info->ii_Predicate != NIL))
		(void) tx_index_each_entry(tx_index_describe(rel, index), tx_view_latest(rel), NULL, NULL);
}

/*
 * Where a column's new type sorts as the old one did, the server gives the dropped index's file to
 * its successor.  Own writes to the tree know only the former index, so they call for a rebuild.
 */
static bool
keeps_inherited_tree(Relation index)
{
	const TxStorage *storage = &tx_table(index)->storage;
	ListCell *cell;

	foreach(cell, storage->id != 0 ? notes : NIL)
	{
		Note *note = lfirst(cell);

		if (note->storage.id != storage->id || note->index == RelationGetRelid(index))
			continue;
		if (tx_write_set_find(storage) != NULL)
			return false;
		tx_storage_keep(storage);
	}
	return true;
}

/* Closes the index, which the server insists on. */
static void
rebuild(Relation index)
{
	Oid oid = RelationGetRelid(index);
	char persistence = index->rd_rel->relpersistence;

	add_note(index);
	relation_close(index, AccessShareLock);
	tx_reindex(oid, persistence);
	CommandCounterIncrement();
}

void
tx_index_rebuild_tree(Oid index_oid)
{
	Relation index = try_relation_open(index_oid, AccessShareLock);

	if (index != NULL && tx_index_has_tree(index))
		rebuild(index);
	else if (index != NULL)
		relation_close(index, AccessShareLock);
}

/* A damaged tree must not stand in the way of DDL that has not touched it. */
static bool
is_outdated(Relation rel, Relation index)
{
	TxStorage storage;

	/* One that was taken for a copy of the key has had no need of a tree, but the key may go. */
	if (!tx_meta_has_tree(index))
		return index->rd_index->indisunique && index->rd_index->indisvalid &&
			   !index->rd_index->indisprimary;
	if (index->rd_index->indisprimary)
		return true;
	return tx_meta_try_storage(index, &storage) &&
		   (!tx_tree_is_current(tx_table(index), tx_table(rel)) || !keeps_inherited_tree(index));
}

void
tx_indexes_catch_up(Relation rel)
{
	ListCell *cell;

	foreach(cell, IsBinaryUpgrade || RELATION_IS_OTHER_TEMP(rel) ? NIL : RelationGetIndexList(rel))
	{
		Relation index = try_relation_open(lfirst_oid(cell), AccessShareLock);

		if (index != NULL && is_outdated(rel, index))
			rebuild(index);
		else if (index != NULL)
			relation_close(index, AccessShareLock);
	}
}

void
tx_rebuilds_end_transaction(void)
{
	notes = NIL;
}

void
tx_rebuild_init(void)
{
	DefineCustomBoolVariable(
		"txtable.real_indexes", "Gives new B-tree indexes entries of their own.",
		"When it is off, an index that is not unique only asks for Bloom filters.", &real_indexes,
		true, PGC_USERSET, 0, NULL, NULL, NULL);
}
