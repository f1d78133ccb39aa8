/*
 * snapshot.c
 *	  Makes, shares and frees views.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "utils/memutils.h"

#include "txn/pin.h"
#include "txn/salvage.h"
#include "txn/snapshot.h"
#include "txn/visibility.h"
#include "txn/writeset.h"
#include "txn/writeset_export.h"

typedef struct HeldView
{
	TxView view;
	int refcount;
	bool live; /* false once its transaction has ended */
	dlist_node node;
	Snapshot snapshot; /* set if it may be shared; only ever compared */
	TxSnapshotId snapshot_id;
} HeldView;

static dlist_head live_views = DLIST_STATIC_INIT(live_views);

static void
end_view(HeldView *held)
{
	TxView *view = &held->view;

	if (!held->live)
		return;
	held->live = false;
	dlist_delete(&held->node);
	tx_manifest_release(view->manifest);
	if (view->tail != NULL)
		tx_memrun_release(view->tail);
	if (view->buffer != NULL)
		tx_memrun_release(view->buffer);
}

static void
release_view(void *arg)
{
	HeldView *held = arg;

	if (--held->refcount > 0)
		return;
	end_view(held);
	MemoryContextDelete(held->view.context);
}

static TxView *
hold_view(HeldView *held)
{
	MemoryContextCallback *callback = palloc(sizeof(MemoryContextCallback));

	callback->func = release_view;
	callback->arg = held;
	MemoryContextRegisterResetCallback(CurrentMemoryContext, callback);
	held->refcount++;
	return &held->view;
}

static HeldView *
new_view(const TxTable *table, const TxVisibility *visibility)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "txtable view", ALLOCSET_START_SMALL_SIZES);
	HeldView *held = MemoryContextAllocZero(context, sizeof(HeldView));
	TxView *view = &held->view;

	view->context = context;
	view->schema = table->schema;
	view->storage = table->storage;
	view->visibility = *visibility;
	view->complete = true;
	if (visibility->nhidden > 0)
	{
		size_t size = sizeof(TxVersion) * visibility->nhidden;

		view->visibility.hidden =
			memcpy(MemoryContextAlloc(context, size), visibility->hidden, size);
	}
	view->manifest = tx_manifest_retain(table->manifest);
	view->tail_count = table->tail->count;
	if (view->tail_count > 0)
		view->tail = tx_memrun_retain(table->tail);
	held->live = true;
	dlist_push_head(&live_views, &held->node);
	hold_view(held);
	return held;
}

static TxView *
add_own_writes(TxView *view, CommandId command)
{
	if (IsParallelWorker())
		tx_write_set_show_exported(view);
	else
		tx_write_set_show(tx_write_set_find(&view->storage), view);
	view->command = command;
	if (view->buffer != NULL)
		tx_memrun_retain(view->buffer);
	return view;
}

TxView *
tx_view_of_visibility(TxTable *table, const TxVisibility *seen, TxVersion version)
{
	TxVisibility visibility;

	Assert(tx_files_are_pinned());
	tx_visibility_narrow(table, seen, version, &visibility);
	return &new_view(table, &visibility)->view;
}

TxView *
tx_view_at_version(TxTable *table, TxVersion version)
{
	return tx_view_of_visibility(table, &(TxVisibility){version}, version);
}

TxView *
tx_view_latest(Relation rel)
{
	TxVisibility visibility;
	TxTable *table;

	tx_pin_files();
	table = tx_table_refresh(rel);
	tx_visibility_committed(table, &visibility);
	return add_own_writes(&new_view(table, &visibility)->view, InvalidCommandId);
}

static HeldView *
find_shared_view(const TxTable *table, Snapshot snapshot)
{
	dlist_iter iter;

	dlist_foreach(iter, &live_views)
	{
		HeldView *held = dlist_container(HeldView, node, iter.cur);

		if (held->snapshot == snapshot && held->view.storage.id == table->storage.id &&
			held->view.schema->desc->natts == table->schema->desc->natts &&
			held->view.schema->desc->tdtypeid == table->schema->desc->tdtypeid &&
			held->view.command == snapshot->curcid &&
			tx_snapshot_matches(snapshot, &held->snapshot_id))
			return held;
	}
	return NULL;
}

/* PostgreSQL's own rewrites show such a snapshot an empty table; adding a key on heap does not. */
static void
check_rekey_is_visible(const TxTable *table, const TxVisibility *visibility)
{
	if ((table->meta.flags & TX_META_REKEYED) != 0 &&
		tx_visible_prefix(visibility) < table->meta.first_version &&
		table->meta.last_version >= table->meta.first_version)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent rewrite of table \"%s\"",
					   table->schema->name),
				errhint("The transaction might succeed if retried."));
}

TxView *
tx_view_of_snapshot(Relation rel, Snapshot snapshot)
{
	TxVisibility visibility;
	TxTable *table;
	HeldView *held;

	if (snapshot == NULL || snapshot->snapshot_type != SNAPSHOT_MVCC)
		return tx_view_latest(rel);
	tx_pin_files();
	table = tx_table(rel);

	held = find_shared_view(table, snapshot);
	if (held != NULL)
		return hold_view(held);
	tx_visibility_of_snapshot(rel, snapshot, &visibility);
	check_rekey_is_visible(table, &visibility);
	held = new_view(table, &visibility);
	if (visibility.hidden != NULL)
		pfree(visibility.hidden);
	tx_salvage_view(rel, add_own_writes(&held->view, snapshot->curcid));
	tx_snapshot_id(snapshot, held->view.context, &held->snapshot_id);
	held->snapshot = snapshot;
	return &held->view;
}

/* A failed query's memory, and so its views, can outlast the transaction. */
void
tx_views_end_transaction(void)
{
	while (!dlist_is_empty(&live_views))
		end_view(dlist_head_element(HeldView, node, &live_views));
}
