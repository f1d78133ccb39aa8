/*
 * transfer.c
 *	  Copies tags, files, the tail and own writes to another storage.
 *
 * No file is written to the old storage, which a rollback brings back with its own columns.  The
 * server forgets the missing values of added columns after a rewrite, so every record is written
 * anew, with today's columns.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "maintenance/commands.h"
#include "maintenance/decide.h"
#include "maintenance/filesink.h"
#include "maintenance/inventory.h"
#include "maintenance/rebucket.h"
#include "maintenance/sorter.h"
#include "maintenance/transfer.h"
#include "maintenance/writers.h"
#include "merge/merger.h"
#include "support/wait_point.h"
#include "txn/lifecycle.h"
#include "txn/snapshot.h"
#include "txn/writeset.h"

typedef struct Transfer
{
	TxTask *task;
	TxView old; /* all commits, and no own writes */
	TxRefit refit;
	TxInventory inventory;
	TxFile *copies; /* parallel to the inventory: a file is copied once */
} Transfer;

/* The new storage counts only if this transaction commits, so its own tags are settled too. */
static void
copy_tags(Transfer *transfer)
{
	const TxManifest *manifest = transfer->old.manifest;
	TxEdit edit;

	tx_edit_init(&edit);
	for (int i = 0; i < manifest->ntags; i++)
	{
		TxTag tag = manifest->tags[i];

		if (!tx_tag_exists(&tag))
			continue;
		tag.created_by = tag.dropped_by = 0;
		tx_edit_put_tag(&edit, &tag);
	}
	tx_task_publish(transfer->task, &edit);
}

static void
copy_by_record(Transfer *transfer, const TxFile *file, TxFileSink *sink)
{
	TxReadSpec spec = {.bucket = file->bucket, .ordered = true, .all_columns = true};
	TxMerger *merger = tx_merger_begin(&transfer->old, &spec);
	TxRecords records;

	tx_progress_add(file->rows, 0, 0);
	tx_merger_add_delta(merger, file, 0);
	while (tx_merger_next(merger, &records))
		for (int i = records.first; i < records.first + records.count; i++)
			tx_filesink_add_row(sink, tx_refit_record(&transfer->refit, records.batch, i));
	tx_merger_end(merger);
}

static const TxFile *
copy_file(Transfer *transfer, const TxFile *file)
{
	const TxInventory *inventory = &transfer->inventory;
	TxFile *copy = &transfer->copies[tx_inventory_find(inventory, file->number) - inventory->files];
	MemoryContext caller;
	TxFileSink *sink;

	if (copy->number != 0)
		return copy;

	caller = MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "txtable copy", ALLOCSET_DEFAULT_SIZES));
	sink = tx_filesink_begin(transfer->task, file->kind, file->bucket, file->sequence);
	if (tx_refit_changes_file(&transfer->refit, file))
		copy_by_record(transfer, file, sink);
	else
		tx_filesink_add_merged(sink, &transfer->old, file, 1);
	tx_filesink_cut(sink);
	if (sink->nfiles != 1 || sink->files[0].rows != file->rows)
		elog(ERROR, "rewriting table \"%s\" would change its records", transfer->old.schema->name);
	*copy = sink->files[0];
	MemoryContextDelete(MemoryContextSwitchTo(caller));
	return copy;
}

static void
copy_files(Transfer *transfer, const TxTable *old)
{
	const TxManifest *manifest = transfer->old.manifest;
	TxEdit edit;

	tx_inventory_take(old, &transfer->inventory);
	transfer->copies = palloc0(transfer->inventory.count * sizeof(TxFile));
	tx_edit_init(&edit);
	for (int number = 0; number < manifest->nbuckets; number++)
	{
		const TxBucket *bucket = &manifest->buckets[number];

		for (int i = 0; i < bucket->nbases; i++)
		{
			TxBase base = bucket->bases[i];

			base.files = palloc(base.nfiles * sizeof(TxFile));
			base.remembered = palloc(base.nremembered * sizeof(TxFile));
			for (int f = 0; f < tx_base_all_files(&base); f++)
				*tx_base_file(&base, f) = *copy_file(transfer, tx_base_file(&bucket->bases[i], f));
			tx_edit_add_base(&edit, number, &base);
		}
		for (int i = 0; i < bucket->ndeltas; i++)
			if (tx_inventory_find(&transfer->inventory, bucket->deltas[i].number)->role !=
				TX_ROLE_UNCOMMITTED)
				tx_edit_add_delta(&edit, copy_file(transfer, &bucket->deltas[i]));
	}
	tx_task_publish(transfer->task, &edit);
}

static void
copy_tail(Transfer *transfer)
{
	TxSorter *sorter = tx_sorter_begin(transfer->task);

	for (int i = 0; i < transfer->old.tail_count; i++)
		if (!transfer->old.tail->records[i]->dead)
			tx_sorter_add(sorter,
						  tx_refit_packed(&transfer->refit, transfer->old.tail->records[i]));
	tx_sorter_end_as_deltas(sorter);
}

/* They have reached the changelog already, and indexes are about to be built with them. */
static void
copy_own_writes(Transfer *transfer, TxView *view, Relation new_rel)
{
	const TxWriteSet *old_set = tx_write_set_find(&view->storage);
	TxWriteSet *set;

	if (old_set == NULL)
		return;
	set = tx_write_set(new_rel);
	set->has_folds = old_set->has_folds;
	for (int bucket = 0; bucket < view->manifest->nbuckets; bucket++)
	{
		TxMerger *merger = tx_merger_begin(view, &(TxReadSpec){.bucket = bucket});
		TxRecords records;

		tx_merger_add_own_writes(merger, bucket);
		while (tx_merger_next(merger, &records))
			for (int i = records.first; i < records.first + records.count; i++)
			{
				TxRow *record = tx_refit_record(&transfer->refit, records.batch, i);

				record->version = FirstCommandId;
				if (view->schema->remembers)
					record->row_number = 0;
				tx_write_set_add(set, record);
			}
		tx_merger_end(merger);
	}
	tx_write_set_pass_over(set);
}

/* Integers of any width hash alike, as text and varchar do. */
static bool
has_same_buckets(const TxLayout *a, const TxLayout *b)
{
	return a->nbuckets == b->nbuckets && a->bucket_key == b->bucket_key && a->flags == b->flags;
}

/* Returns whether the new storage should be compacted. */
static bool
copy_contents(TxJob *job, TxSchema *stored)
{
	Transfer transfer = {tx_task_begin(job, TX_TASK_REWRITE, TX_LOCK_FLUSH)};
	TxView latest = *tx_view_latest(job->original);
	bool has_backlog = false;

	latest.schema = stored;
	latest.complete = false;
	transfer.old = latest;
	tx_write_set_show(NULL, &transfer.old);
	tx_refit_init(&transfer.refit, stored, job->schema);

	copy_tags(&transfer);
	if (has_same_buckets(&stored->layout, &job->schema->layout))
	{
		copy_files(&transfer, tx_table(job->original));
		copy_tail(&transfer);
	}
	else
		has_backlog = tx_rebucket(transfer.task, &transfer.old, &transfer.refit);
	copy_own_writes(&transfer, &latest, job->rel);
	tx_task_end(transfer.task);
	return has_backlog;
}

static void
decide_all(Relation rel)
{
	const TxTable *table;
	TxJob job;

	tx_job_init(&job, rel, true);
	tx_decide(&job);

	/* A transaction in flight, even a prepared one, would hold a lock on the table. */
	table = tx_table_refresh(rel);
	if (table->nsettled != table->ncommits || table->nundecided > 0)
		elog(ERROR, "table \"%s\" has a commit in flight", RelationGetRelationName(rel));
}

void
tx_transfer(TxJob *job, Relation old_rel, TxSchema *stored, Relation new_rel,
			const TxLayout *layout)
{
	bool has_backlog;

	decide_all(old_rel);
	tx_storage_inherit(old_rel, new_rel, layout);
	tx_job_init(job, new_rel, true);
	job->schema = tx_schema_with_columns(job->schema, job->schema->desc);
	job->schema->name = stored->name;
	job->original = old_rel;
	job->relid = RelationGetRelid(old_rel);
	job->unshared = true;

	has_backlog = copy_contents(job, stored);
	tx_wait_point("rewrite-copied");
	if (has_backlog)
		tx_compact_table(job);
	tx_maintenance_notice(RelationGetRelid(old_rel));
}
