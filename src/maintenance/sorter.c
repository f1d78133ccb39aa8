/*
 * sorter.c
 *	  Writes what memory holds as a run for each bucket, and merges each bucket's runs.
 *
 * A run's sequence is its age, which orders the records that share a key and a version.  So only
 * neighbours are merged.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "maintenance/cluster.h"
#include "maintenance/filesink.h"
#include "maintenance/inventory.h"
#include "maintenance/queue.h"
#include "maintenance/remember.h"
#include "maintenance/settings.h"
#include "maintenance/sorter.h"
#include "merge/merger.h"
#include "storage/directory.h"

/* A bucket's, oldest first. */
typedef struct Runs
{
	TxFile *files;
	List *levels; /* how many merges each has been through; they never rise along the list */
} Runs;

struct TxSorter
{
	MemoryContext context;
	MemoryContext scratch; /* for one merge */
	TxTask *task;
	TxTask unlogged; /* the same, for writing runs */
	TxMemRun *memory;
	int64 count;
	uint32 nspills;
	Runs *runs;
};

static void
empty_memory(TxSorter *sorter)
{
	sorter->memory = tx_memrun_create(sorter->context);
	sorter->memory->has_times = sorter->task->view.schema->remembers;
}

TxSorter *
tx_sorter_begin(TxTask *task)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable sorter", ALLOCSET_DEFAULT_SIZES);
	TxSorter *sorter = MemoryContextAllocZero(context, sizeof(TxSorter));

	sorter->context = context;
	sorter->scratch = AllocSetContextCreate(context, "txtable runs", ALLOCSET_DEFAULT_SIZES);
	sorter->task = task;
	empty_memory(sorter);
	sorter->runs =
		MemoryContextAllocZero(context, task->view.schema->layout.nbuckets * sizeof(Runs));
	return sorter;
}

static void
add_run(TxSorter *sorter, const TxFile *file, int level)
{
	MemoryContext caller = MemoryContextSwitchTo(sorter->context);
	Runs *runs = &sorter->runs[file->bucket];
	int count = list_length(runs->levels);
	size_t size = pg_nextpower2_32(count + 1) * sizeof(TxFile);

	runs->files = runs->files != NULL ? repalloc(runs->files, size) : palloc(size);
	runs->files[count] = *file;
	runs->levels = lappend_int(runs->levels, level);
	MemoryContextSwitchTo(caller);
}

/* Moves the runs from `first` on into the sink.  No key is split between two files. */
static void
merge_runs(TxSorter *sorter, int first, TxFileSink *sink, int64 file_bytes)
{
	Runs *runs = &sorter->runs[sink->spec.bucket];
	int count = list_length(runs->levels) - first;
	TxReadSpec spec = {.bucket = sink->spec.bucket, .ordered = true, .all_columns = true};
	TxMerger *merger = tx_merger_begin(&sorter->task->view, &spec);
	TxRecords records;

	tx_progress_add(tx_files_rows(runs->files + first, count), 0, 0);
	for (int i = first; i < first + count; i++)
		tx_merger_add_delta(merger, &runs->files[i], 0);
	while (tx_merger_next(merger, &records))
	{
		if ((records.alone || records.starts_key) && tx_filesink_bytes(sink) >= file_bytes)
			tx_filesink_cut(sink);
		tx_filesink_add(
			sink, (TxEntries){records.batch, records.first, records.count, records.version, true});
	}
	tx_filesink_cut(sink);
	tx_merger_end(merger);
	if (tx_files_rows(sink->files, sink->nfiles) != tx_files_rows(runs->files + first, count))
		elog(ERROR, "sorting would change the records of table \"%s\"",
			 sorter->task->view.schema->name);

	tx_remove_files(&sorter->unlogged.view.storage, runs->files + first, count);
	runs->levels = list_truncate(runs->levels, first);
}

/* Runs are merged as a counter carries, so each record is written a logarithmic number of times. */
static void
carry(TxSorter *sorter, int bucket)
{
	Runs *runs = &sorter->runs[bucket];

	for (;;)
	{
		int end = list_length(runs->levels);
		int level = llast_int(runs->levels);
		int first = end - 1;
		MemoryContext caller;
		TxFileSink *sink;

		while (first > 0 && list_nth_int(runs->levels, first - 1) == level)
			first--;
		if (end - first < tx_fan_in(sorter->task->view.schema, runs->files + first, end - first))
			return;
		caller = MemoryContextSwitchTo(sorter->scratch);
		sink = tx_filesink_begin(&sorter->unlogged, TX_FILE_DELTA, bucket,
								 runs->files[first].sequence);
		merge_runs(sorter, first, sink, PG_INT64_MAX);
		add_run(sorter, &sink->files[0], level + 1);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(sorter->scratch);
	}
}

/* Makes a run in each bucket that has records in memory, and returns those buckets. */
static List *
write_memory(TxSorter *sorter, TxTask *task)
{
	MemoryContext caller = MemoryContextSwitchTo(sorter->scratch);
	TxWriterSpec spec = {.sequence = sorter->nspills++, .stamped = true};
	List *files = tx_memrun_write(sorter->memory, 0, sorter->memory->count, task->view.schema,
								  &task->view.storage, &spec);
	List *buckets = NIL;
	ListCell *cell;

	MemoryContextSwitchTo(sorter->context);
	foreach(cell, files)
	{
		const TxFile *file = lfirst(cell);

		add_run(sorter, file, 0);
		buckets = lappend_int(buckets, file->bucket);
		tx_progress_add(file->rows, file->rows, file->bytes);
		tx_queue_count_bytes(task->job->relid, 0, file->bytes);
	}
	tx_memrun_release(sorter->memory);
	empty_memory(sorter);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(sorter->scratch);
	return buckets;
}

void
tx_sorter_break(TxSorter *sorter)
{
	List *buckets;
	ListCell *cell;

	if (sorter->memory->count == 0)
		return;
	sorter->unlogged = *sorter->task;
	if (sorter->unlogged.view.storage.persistence == RELPERSISTENCE_PERMANENT)
		sorter->unlogged.view.storage.persistence = RELPERSISTENCE_UNLOGGED;
	buckets = write_memory(sorter, &sorter->unlogged);
	foreach(cell, buckets)
		carry(sorter, lfirst_int(cell));
	list_free(buckets);
}

void
tx_sorter_add(TxSorter *sorter, const TxRow *record)
{
	Assert(record->version > 0 && record->version <= sorter->task->view.visibility.upto);
	tx_memrun_add(sorter->memory, sorter->task->view.schema, record);
	sorter->count++;
	if (sorter->memory->bytes > Min((size_t) maintenance_work_mem * 1024, MaxAllocSize))
		tx_sorter_break(sorter);
}

int64
tx_sorter_count(const TxSorter *sorter)
{
	return sorter->count;
}

/* Returns whether the runs are the result as they stand. */
static bool
finish_input(TxSorter *sorter)
{
	bool fitted_memory = sorter->nspills == 0;

	if (fitted_memory && sorter->count > 0)
		(void) write_memory(sorter, sorter->task);
	else
		tx_sorter_break(sorter);
	return fitted_memory;
}

/* They last until the next call. */
static TxFile *
files_of_bucket(TxSorter *sorter, bool fitted_memory, TxFileKind kind, int bucket, int *count)
{
	MemoryContext caller;
	TxFileSink *sink;

	*count = list_length(sorter->runs[bucket].levels);
	if (fitted_memory || *count == 0)
		return sorter->runs[bucket].files;
	MemoryContextReset(sorter->scratch);
	caller = MemoryContextSwitchTo(sorter->scratch);
	sink = tx_filesink_begin(sorter->task, kind, bucket, 0);
	merge_runs(sorter, 0, sink, (int64) tx_base_file_size * 1024);
	MemoryContextSwitchTo(caller);
	*count = sink->nfiles;
	return sink->files;
}

static void
free_sorter(TxSorter *sorter)
{
	tx_memrun_release(sorter->memory);
	MemoryContextDelete(sorter->context);
}

void
tx_sorter_end_as_deltas(TxSorter *sorter)
{
	MemoryContext caller = MemoryContextSwitchTo(sorter->context);
	bool fitted_memory = finish_input(sorter);
	TxEdit edit;

	tx_edit_init(&edit);
	for (int bucket = 0; bucket < sorter->task->view.schema->layout.nbuckets; bucket++)
	{
		int count;
		const TxFile *files = files_of_bucket(sorter, fitted_memory, TX_FILE_DELTA, bucket, &count);

		for (int i = 0; i < count; i++)
			tx_edit_add_delta(&edit, &files[i]);
	}
	tx_task_publish(sorter->task, &edit);
	MemoryContextSwitchTo(caller);
	free_sorter(sorter);
}

void
tx_sorter_end_as_base(TxSorter *rows, TxSorter *deletes, TimestampTz until, TxVersion version)
{
	MemoryContext caller = MemoryContextSwitchTo(rows->context);
	bool rows_fitted = finish_input(rows);
	bool deletes_fitted = finish_input(deletes);
	TxEdit edit;

	tx_edit_init(&edit);
	for (int bucket = 0; bucket < rows->task->view.schema->layout.nbuckets; bucket++)
	{
		TxBase base = {version};

		base.files = files_of_bucket(rows, rows_fitted, TX_FILE_BASE, bucket, &base.nfiles);
		base.remembered =
			files_of_bucket(deletes, deletes_fitted, TX_FILE_BASE, bucket, &base.nremembered);
		for (int i = 0; i < base.nremembered; i++)
			tx_remembered_set_lapse(&base.remembered[i], until);
		tx_edit_add_base(&edit, bucket, &base);
	}
	tx_task_publish(rows->task, &edit);
	MemoryContextSwitchTo(caller);
	free_sorter(deletes);
	free_sorter(rows);
}
