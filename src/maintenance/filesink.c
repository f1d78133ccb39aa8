/*
 * filesink.c
 *	  Feeds batches to file writers, and accounts for what they write.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "maintenance/filesink.h"
#include "maintenance/queue.h"
#include "merge/merger.h"

TxFileSink *
tx_filesink_begin(TxTask *task, TxFileKind kind, int bucket, uint32 sequence)
{
	TxFileSink *sink = palloc0(sizeof(TxFileSink));

	sink->task = task;
	sink->spec =
		(TxWriterSpec){.kind = kind, .bucket = bucket, .sequence = sequence, .stamped = true};
	sink->file_bytes = PG_INT64_MAX;
	sink->regrouper = tx_regrouper_create(task->view.schema);
	sink->context = CurrentMemoryContext;
	sink->files = palloc(sizeof(TxFile));
	return sink;
}

static void
report_progress(TxFileSink *sink, int64 file_bytes)
{
	tx_progress_add(0, sink->unreported_rows, file_bytes - sink->reported_bytes);
	sink->unreported_rows = 0;
	sink->reported_bytes = file_bytes;
}

static void
start_file(TxFileSink *sink)
{
	MemoryContext caller = MemoryContextSwitchTo(sink->context);

	tx_job_check_write(sink->task->job);
	sink->writer = tx_writer_begin(sink->task->view.schema, &sink->task->view.storage, &sink->spec);
	sink->reported_bytes = 0;
	MemoryContextSwitchTo(caller);
}

void
tx_filesink_add(TxFileSink *sink, TxEntries entries)
{
	while (entries.count > 0)
	{
		bool passed_on;

		if (sink->writer == NULL)
			start_file(sink);
		sink->unreported_rows += entries.count;
		passed_on = tx_regrouper_add(sink->regrouper, sink->writer, &entries);
		sink->unreported_rows -= entries.count;
		if (!passed_on)
			continue;
		CHECK_FOR_INTERRUPTS();
		report_progress(sink, tx_writer_bytes(sink->writer));
		if (tx_writer_bytes(sink->writer) >= sink->file_bytes)
			tx_filesink_cut(sink);
	}
}

void
tx_filesink_add_row(TxFileSink *sink, const TxRow *row)
{
	if (sink->writer == NULL)
		start_file(sink);
	tx_writer_add_row(sink->writer, row);
	if (++sink->unreported_rows == TX_GROUP_ROWS)
		report_progress(sink, tx_writer_bytes(sink->writer));
}

void
tx_filesink_add_merged(TxFileSink *sink, TxView *view, const TxFile *files, int nfiles)
{
	TxReadSpec spec = {.bucket = sink->spec.bucket, .ordered = true, .all_columns = true};
	TxMerger *merger = tx_merger_begin(view, &spec);
	TxRecords records;

	for (int i = 0; i < nfiles; i++)
	{
		tx_merger_add_delta(merger, &files[i], 0);
		tx_progress_add(files[i].rows, 0, 0);
	}
	while (tx_merger_next(merger, &records))
		tx_filesink_add(
			sink, (TxEntries){records.batch, records.first, records.count, records.version, true});
	tx_regrouper_drain(sink->regrouper, sink->writer);
	tx_merger_end(merger);
}

static void
list_file(TxFileSink *sink, const TxFile *file)
{
	sink->files = repalloc(sink->files, pg_nextpower2_32(sink->nfiles + 1) * sizeof(TxFile));
	sink->files[sink->nfiles++] = *file;
}

void
tx_filesink_cut(TxFileSink *sink)
{
	TxFile file;

	tx_regrouper_drain(sink->regrouper, sink->writer);
	if (sink->writer != NULL && tx_writer_finish(sink->writer, &file))
	{
		list_file(sink, &file);
		report_progress(sink, file.bytes);
		tx_queue_count_bytes(sink->task->job->relid, 0, file.bytes);
	}
	sink->writer = NULL;
}

void
tx_filesink_reuse(TxFileSink *sink, const TxFile *file)
{
	tx_filesink_cut(sink);
	list_file(sink, file);
}
