/*
 * build.c
 *	  Sorts entries in runs, and merges those into a tree's base.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/nbtree.h"
#include "access/xact.h"
#include "commands/progress.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "index/build.h"
#include "index/entry.h"
#include "maintenance/decide.h"
#include "maintenance/filesink.h"
#include "maintenance/flush.h"
#include "maintenance/settings.h"
#include "merge/merger.h"
#include "storage/directory.h"
#include "support/wait_point.h"
#include "txn/lifecycle.h"
#include "txn/snapshot.h"
#include "txn/wait.h"
#include "txn/writeset.h"

/* About what a merge holds of each run; and the fewest runs that it takes at once. */
#define BYTES_PER_RUN (512 * 1024)
#define MIN_FAN_IN 8

typedef struct Build
{
	Relation rel;
	TxTask *task;
	TxColumnRun *entries; /* that are not in a run yet; NULL if there are none */
	TxView runs;		  /* shows them as own writes */
	TxFile *files;
	List *levels; /* how many merges each file has been through; they never rise along the list */
	bool check_uniqueness;
	int64 count;
} Build;

static void
report_duplicate(const Build *build, TxBatch *batch, int position)
{
	Relation index = build->task->job->rel;
	char *description;
	TxRow row;

	tx_row_init(batch->schema, &row);
	tx_batch_row(batch, position, &row);
	description = BuildIndexValueDescription(index, row.values, row.isnull);
	ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
			errmsg("could not create unique index \"%s\"", RelationGetRelationName(index)),
			description ? errdetail("Key %s is duplicated.", description) :
						  errdetail("Duplicate keys exist."),
			errtableconstraint(build->rel, RelationGetRelationName(index)));
}

/* Merges the files from `first` on, and removes those. */
static TxFileSink *
merge_runs(Build *build, int first, TxFileKind kind, TxVersion version)
{
	TxFileSink *sink = tx_filesink_begin(build->task, kind, 0, 0);
	TxReadSpec spec = {.ordered = true, .all_columns = true};
	TxView *view = &build->runs;
	TxMerger *merger;
	TxRecords records;
	int64 done = 0;

	if (kind == TX_FILE_BASE)
		sink->file_bytes = (int64) tx_base_file_size * 1024;
	view->spilled = build->files + first;
	view->nspilled = list_length(build->levels) - first;
	merger = tx_merger_begin(view, &spec);
	tx_merger_add_own_writes(merger, 0);
	while (tx_merger_next(merger, &records))
	{
		if (records.alone || records.starts_key)
			tx_filesink_add(sink,
							(TxEntries){records.batch, records.first, records.count, version});
		else if (build->check_uniqueness)
			report_duplicate(build, records.batch, records.first);
		if (kind == TX_FILE_BASE)
			pgstat_progress_update_param(PROGRESS_CREATEIDX_TUPLES_DONE, done += records.count);
	}
	tx_filesink_cut(sink);
	tx_merger_end(merger);

	tx_remove_files(&view->storage, view->spilled, view->nspilled);
	build->levels = list_truncate(build->levels, first);
	return sink;
}

static void
add_run(Build *build, const TxFile *file, int level)
{
	build->files = repalloc(build->files, sizeof(TxFile) * (list_length(build->levels) + 1));
	build->files[list_length(build->levels)] = *file;
	build->levels = lappend_int(build->levels, level);
}

/* Runs are merged as a counter carries, so each entry is written a logarithmic number of times. */
static void
spill(Build *build)
{
	MemoryContext caller = MemoryContextSwitchTo(build->runs.context);
	int fan_in = (int) Max(MIN_FAN_IN, maintenance_work_mem * INT64CONST(1024) / 4 / BYTES_PER_RUN);
	TxStorage *storage = &build->task->view.storage;
	char persistence = storage->persistence;
	int first;

	/* Runs need no WAL. */
	storage->persistence = build->runs.storage.persistence;
	add_run(build,
			linitial(tx_column_run_write(build->entries, 0, build->entries->count,
										 build->runs.schema, storage, &(TxWriterSpec){0})),
			0);
	tx_column_run_free(build->entries);
	build->entries = NULL;
	for (int level = 0; (first = list_length(build->levels) - fan_in) >= 0 &&
						list_nth_int(build->levels, first) == level;
		 level++)
		add_run(build, merge_runs(build, first, TX_FILE_DELTA, FirstCommandId)->files, level + 1);
	storage->persistence = persistence;
	MemoryContextSwitchTo(caller);
}

static void
add_entry(const TxIndexEntry *entry, void *arg)
{
	Build *build = arg;

	if (build->entries == NULL)
		build->entries = tx_column_run_create(build->runs.context, build->runs.schema,
											  &(TxMemRun){0}, TX_GROUP_ROWS);
	tx_column_run_add(build->entries, &entry->row);

	/* The arrays grow by doubling, and writing them out takes a quarter more. */
	if (build->entries->bytes > Min((size_t) maintenance_work_mem * 1024 / 2, MaxAllocSize))
		spill(build);
	if (++build->count % TX_GROUP_ROWS == 0)
		pgstat_progress_update_param(PROGRESS_CREATEIDX_TUPLES_DONE, build->count);
}

static void
report_phase(int64 phase, double total)
{
	const int which[] = {PROGRESS_CREATEIDX_SUBPHASE, PROGRESS_CREATEIDX_TUPLES_TOTAL,
						 PROGRESS_CREATEIDX_TUPLES_DONE};
	const int64 values[] = {phase, (int64) Max(total, 0), 0};

	pgstat_progress_update_multi_param(lengthof(which), which, values);
}

/* Of the table's newest rows.  The task has the lock that keeps compaction out. */
static void
write_base(Relation rel, TxTask *task, TxVersion version, bool check_uniqueness)
{
	Build build = {rel, task, .runs = task->view, palloc(sizeof(TxFile)),
				   .check_uniqueness = check_uniqueness};
	const TxBucket *bucket;
	TxFileSink *sink;
	TxEdit edit;

	build.runs.command = InvalidCommandId;
	if (build.runs.storage.persistence == RELPERSISTENCE_PERMANENT)
		build.runs.storage.persistence = RELPERSISTENCE_UNLOGGED;

	report_phase(PROGRESS_BTREE_PHASE_INDEXBUILD_TABLESCAN, rel->rd_rel->reltuples);
	tx_index_each_entry(tx_index_describe(rel, task->job->rel), tx_view_latest(rel), add_entry,
						&build);
	if (build.entries != NULL)
		spill(&build);
	tx_progress_add(build.count, 0, 0);
	tx_wait_point("index-scanned");
	report_phase(PROGRESS_BTREE_PHASE_LEAF_LOAD, (double) build.count);
	sink = merge_runs(&build, 0, TX_FILE_BASE, version);

	/*
	 * Compaction's bases so far lack these rows, and expiry keeps a tree's first.  They share no
	 * file with this one, and go before it is added, since one may have its version.
	 */
	tx_edit_init(&edit);
	bucket = task->view.manifest->buckets;
	for (int i = 0; i < bucket->nbases; i++)
		tx_edit_drop_base(&edit, 0, bucket->bases[i].version);
	tx_edit_add_base(&edit, 0, &(TxBase){version, sink->nfiles, sink->files});
	tx_task_publish(task, &edit);
	tx_wait_point("index-built");
}

void
tx_tree_create(Relation rel, Relation index, bool fill, bool check_uniqueness)
{
	TxTreeSource source = {tx_table_for_write(rel)->storage.id};
	bool has_own_writes = tx_write_set_find(&tx_table(rel)->storage) != NULL;
	TxStorage storage;
	TxMeta meta;
	TxJob job;
	TxTask *task;

	/* Release 1.0 would write to the table and not to the tree, so it must be kept out. */
	tx_meta_upgrade(rel);
	tx_meta_read(rel, &meta);
	fill = fill && (has_own_writes || meta.log.end.offset > 0);
	if (fill)
		source.built_by = U64FromFullTransactionId(GetTopFullTransactionId());
	if (fill && !has_own_writes)
		source.table_version = meta.last_version;

	source.hashing = tx_tree_choose_hashing(rel, index);
	tx_meta_init(&meta, 0);
	tx_meta_storage(index, &meta, &storage);
	tx_storage_created(&storage);
	tx_meta_create_tree(index, &meta, &source);
	tx_table_invalidate(0, RelationGetRelid(index));
	tx_table_invalidate(0, RelationGetRelid(rel));
	if (!fill)
		return;

	tx_job_init(&job, index, true);
	job.unshared = true;
	task = tx_task_begin(&job, TX_TASK_INDEX, TX_LOCK_BUCKET(0));
	write_base(rel, task, 0, check_uniqueness);
	tx_task_end(task);
	tx_tree_note_build(rel, &storage);
}

/*
 * Begins a task at which every commit so far is flushed and decided.  A base at the last of them is
 * then under only what writers have added who knew of the index, and over anything that is wrong.
 */
static TxTask *
begin_past_all_commits(TxJob *job)
{
	TxVersion last = tx_table_refresh(job->rel)->meta.last_version;
	bool is_flushed = false;

	for (;;)
	{
		TxTask *task;
		const TxTable *tree;

		/* Each further flush might leave another prepared transaction to wait for. */
		if (is_flushed)
			tx_decide(job);
		else
			tx_flush(job);
		task = tx_task_begin(job, TX_TASK_INDEX, TX_LOCK_BUCKET(0));
		tree = task->table;
		is_flushed = tree->manifest->flushed_version >= last;
		if (is_flushed && tree->nundecided == 0)
			return task;
		tx_task_end(task);
		if (tree->nin_flight > 0)
			tx_wait_for_xid((TransactionId) tree->commits[tree->in_flight[0]].info.xid);
	}
}

/* Two rows with one unique value have one entry between them. */
static bool
has_entry_for_each_row(Relation rel, Relation index)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	int64 entries = tx_count_entries(tx_view_of_snapshot(index, snapshot));
	int64 rows = tx_index_each_entry(tx_index_describe(rel, index),
									 tx_view_of_snapshot(rel, snapshot), NULL, NULL);

	UnregisterSnapshot(snapshot);
	return rows == entries;
}

/* A writer that looked before the base was there may have taken a value that the base has. */
void
tx_tree_fill_concurrently(Relation rel, Relation index)
{
	TxTreeSource source = tx_table(index)->source;
	TxVersion version;
	LOCKTAG table_lock;
	TxJob job;

	SET_LOCKTAG_RELATION(table_lock, MyDatabaseId, RelationGetRelid(rel));
	tx_job_init(&job, index, true);
	do
	{
		TxTask *task = begin_past_all_commits(&job);

		version = task->view.manifest->flushed_version;
		write_base(rel, task, version, true);
		tx_task_end(task);
		if (!index->rd_index->indisunique)
			break;
		WaitForLockers(table_lock, ShareLock, false);
	} while (tx_table_refresh(index)->meta.last_version > version &&
			 !has_entry_for_each_row(rel, index));

	source.built_by = U64FromFullTransactionId(GetTopFullTransactionId());
	tx_meta_set_tree_source(index, &source);
}
