/*
 * lifecycle.c
 *	  Starts storages, and removes their directories when their transaction's fate is known.
 *
 * A crash or a prepared transaction leaves the removal to the background worker's sweep.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/predicate.h"
#include "utils/memutils.h"

#include "compat.h"
#include "storage/directory.h"
#include "support/wait_point.h"
#include "txn/commit_history.h"
#include "txn/lifecycle.h"
#include "txn/writeset.h"

#define INHERITED_HISTORY_BYTES (256 * 1024) /* in one entry */

typedef struct PendingRemoval
{
	TxStorage storage;
	SubTransactionId subid;
	bool at_commit;
	bool at_abort;
} PendingRemoval;

/* What tx_storage_replace() asks of the tx_storage_start() that core calls for it. */
typedef struct Replacement
{
	const TxLayout *layout;
	uint32 flags;
} Replacement;

static List *pending_removals;
static const Replacement *replacement;

static void
schedule_removal(const TxStorage *storage, bool at_commit)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	PendingRemoval *removal = palloc(sizeof(PendingRemoval));

	*removal = (PendingRemoval){*storage, GetCurrentSubTransactionId(), at_commit, !at_commit};
	pending_removals = lappend(pending_removals, removal);
	MemoryContextSwitchTo(caller);
	if (at_commit)
		tx_write_set_note_dropped(storage, true);
}

void
tx_storage_created(const TxStorage *storage)
{
	schedule_removal(storage, false);
}

void
tx_storage_remove_at_commit(const TxStorage *storage)
{
	schedule_removal(storage, true);
}

void
tx_storage_keep(const TxStorage *storage)
{
	ListCell *cell;

	Assert(tx_write_set_find(storage) == NULL);
	foreach(cell, pending_removals)
	{
		PendingRemoval *removal = lfirst(cell);

		removal->at_commit &= removal->storage.id != storage->id;
	}
}

void
tx_storage_dropped(Relation rel)
{
	TxStorage storage;

	if (tx_meta_try_storage(rel, &storage))
		schedule_removal(&storage, true);
}

/*
 * No version may be given twice, or whoever follows the table would skip changes.  Each one took a
 * transaction, so their count is a bound on the last, where a damaged metapage cannot tell.
 */
static TxVersion
version_past_all(void)
{
	return (TxVersion) U64FromFullTransactionId(ReadNextFullTransactionId());
}

void
tx_storage_start(Relation rel, SMgrRelation smgr, char persistence)
{
	TxStorage storage = {.database = MyDatabaseId, .persistence = persistence};
	bool is_new = RelationGetSmgr(rel) == smgr;
	TxLayout layout;
	TxMeta old = {0};
	TxMeta meta;

	if (is_new)
		tx_layout_default(&layout);
	else
	{
		/* TRUNCATE is a way out of damage, so it does not insist on the old metapage. */
		if (!tx_meta_try_read_for_write(rel, &old, &layout))
		{
			tx_layout_from_catalog(rel, &layout);
			old.last_version = version_past_all();
		}
		tx_storage_dropped(rel);
	}
	tx_meta_init(&meta, old.last_version);
	meta.last_time = old.last_time;
	meta.flags = replacement != NULL ? replacement->flags : 0;
	storage.id = meta.storage_id;
	tx_storage_created(&storage);
	tx_meta_create(smgr, persistence, &meta, replacement != NULL ? replacement->layout : &layout);

	/* The relation does not have its new file yet. */
	if (meta.first_version > 0)
		tx_write_set_for_storage(rel, &storage);
}

void
tx_storage_replace(Relation rel, const TxLayout *layout, uint32 meta_flags)
{
	Replacement wanted = {layout, meta_flags};

	replacement = &wanted;
	PG_TRY();
	{
		tx_new_relation_file(rel, rel->rd_rel->relpersistence);
	}
	PG_FINALLY();
	{
		replacement = NULL;
	}
	PG_END_TRY();
}

void
tx_storage_reset(Relation rel, const TxMeta *meta, const TxLayout *layout)
{
	TxStorage storage;
	TxStorage old;
	bool had_storage = tx_meta_try_storage(rel, &old);

	tx_storage_dropped(rel);
	tx_meta_storage(rel, meta, &storage);
	tx_storage_created(&storage);
	tx_meta_reset(rel, meta, layout);

	/* No abort undoes ON COMMIT DELETE ROWS, unless it brings back another relation file. */
	if (had_storage && tx_write_sets_closed() && !tx_relation_file_was_replaced(rel))
		schedule_removal(&old, false);
	tx_table_forget(RelationGetRelid(rel));
	if (meta->first_version > meta->last_version && !tx_write_sets_closed())
		tx_write_set_for_storage(rel, &storage);
}

typedef struct Inheritance
{
	Relation rel;
	TxEdit edit;
} Inheritance;

static void
publish_history(Inheritance *heir, TxVersion flushed_version)
{
	TxHistoryMark newest;

	heir->edit.flushed_version = flushed_version;
	tx_edit_publish(heir->rel, &heir->edit);
	newest = heir->edit.newest;
	pfree(heir->edit.history.data);
	tx_edit_init(&heir->edit);
	heir->edit.newest = newest;
}

static bool
inherit_commit(const TxCommitInfo *commit, void *arg)
{
	Inheritance *heir = arg;

	tx_edit_record_commit(&heir->edit, commit);
	if (heir->edit.history.len > INHERITED_HISTORY_BYTES)
		publish_history(heir, commit->version);
	return true;
}

void
tx_storage_inherit(Relation old_rel, Relation new_rel, const TxLayout *layout)
{
	const TxTable *old = tx_table_refresh(old_rel);
	TxWriteSet *needless = tx_write_set_find(&tx_table(new_rel)->storage);
	Inheritance heir = {new_rel};
	TxMeta meta;

	Assert(old->nsettled == old->ncommits);
	tx_meta_check_writable(old_rel);
	if (needless != NULL)
		tx_write_set_discard(needless);
	tx_meta_init(&meta, old->meta.last_version);
	meta.last_time = old->meta.last_time;
	meta.first_version = old->meta.first_version;
	meta.next_row_number = old->meta.next_row_number;
	meta.flags = old->meta.flags;
	tx_storage_reset(new_rel, &meta, layout);

	tx_edit_init(&heir.edit);
	tx_history_walk(old_rel, 0, inherit_commit, &heir);
	tx_edit_expire(&heir.edit, old->manifest->oldest_version, old->manifest->kept_version);
	publish_history(&heir, meta.last_version);
}

void
tx_storage_of_table_dropped(Oid relid)
{
	Relation rel = relation_open(relid, AccessExclusiveLock);

	tx_storage_dropped(rel);
	relation_close(rel, NoLock);
}

void
tx_storages_abort_subtransaction(SubTransactionId subid)
{
	for (int i = list_length(pending_removals) - 1; i >= 0; i--)
	{
		PendingRemoval *removal = list_nth(pending_removals, i);

		if (removal->subid < subid)
			break;
		if (removal->at_commit && !removal->at_abort)
			tx_write_set_note_dropped(&removal->storage, false);
		removal->at_commit = removal->at_abort;
	}
}

void
tx_storages_end_transaction(XactEvent event)
{
	List *removals = pending_removals;
	List *storages = NIL;
	ListCell *cell;

	pending_removals = NIL;
	if (removals == NIL || event == XACT_EVENT_PREPARE || IsBinaryUpgrade)
		return;
	if (event == XACT_EVENT_COMMIT)
		tx_wait_point("storage_before_removal");
	foreach(cell, removals)
	{
		PendingRemoval *removal = lfirst(cell);

		if (event == XACT_EVENT_COMMIT ? removal->at_commit : removal->at_abort)
			storages = lappend(storages, &removal->storage);
	}
	tx_remove_storages(storages);
}
