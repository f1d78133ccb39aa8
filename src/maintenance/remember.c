/*
 * remember.c
 *	  Writes a base's remembered deletes, and leaves out those that no commit can lose to any more.
 *
 * They are small, and are written anew with each base.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "format/writer.h"
#include "maintenance/queue.h"
#include "maintenance/remember.h"
#include "maintenance/settings.h"
#include "merge/remembered_scan.h"

typedef struct Output
{
	TxTask *task;
	TxWriterSpec spec;
	TxWriter *writer;  /* or NULL, between files */
	TimestampTz until; /* the latest in the present file */
	MemoryContext context;
	TxBase *base;
} Output;

TimestampTz
tx_earliest_unseen_commit(TxTask *task)
{
	LWLock *gate = tx_gate(tx_gate_index(task->view.storage.id));
	const TxTable *table;
	TimestampTz now;

	/* A committer reads the clock and appends its entry under one hold of the gate. */
	LWLockAcquire(gate, LW_SHARED);
	now = GetCurrentTimestamp();
	LWLockRelease(gate);
	tx_task_refresh(task);
	table = task->table;
	return table->ncommits > 0 ? Min(now, table->commits[0].info.committed_at) : now;
}

static void
finish_file(Output *output)
{
	TxBase *base = output->base;
	TxFile *file;

	if (output->writer == NULL)
		return;
	base->remembered = repalloc(base->remembered, sizeof(TxFile) * (base->nremembered + 1));
	file = &base->remembered[base->nremembered++];
	(void) tx_writer_finish(output->writer, file);
	tx_remembered_set_lapse(file, output->until);
	tx_queue_count_bytes(output->task->job->relid, 0, file->bytes);
	output->writer = NULL;
	output->until = 0;
}

static void
add_record(TxRow *record, TimestampTz until, void *arg)
{
	Output *output = arg;
	TxTask *task = output->task;
	MemoryContext caller = MemoryContextSwitchTo(output->context);

	Assert((record->flags & TX_RECORD_DATED) != 0);
	if (output->writer == NULL)
	{
		tx_job_check_write(task->job);
		output->writer = tx_writer_begin(task->view.schema, &task->view.storage, &output->spec);
	}
	record->version = output->base->version;
	tx_writer_add_row(output->writer, record);
	output->until = Max(output->until, until);
	if (tx_writer_bytes(output->writer) >= (int64) tx_base_file_size * 1024)
		finish_file(output);
	MemoryContextSwitchTo(caller);
}

void
tx_write_remembered(TxTask *task, TxView *view, int bucket, TimestampTz from, TxBase *base)
{
	Output output = {task,
					 {.kind = TX_FILE_BASE, .bucket = bucket, .stamped = true},
					 .context = CurrentMemoryContext,
					 .base = base};

	base->nremembered = 0;
	base->remembered = palloc(sizeof(TxFile));
	tx_each_remembered(view, bucket, from, add_record, &output);
	finish_file(&output);
}

void
tx_remembered_set_lapse(TxFile *file, TimestampTz until)
{
	file->sequence = (uint32) Min(Max(until, 0) / USECS_PER_SEC + 1, PG_UINT32_MAX);
}

TimestampTz
tx_remembered_lapse_at(const TxBase *base)
{
	TimestampTz first = DT_NOEND;

	for (int i = 0; base != NULL && i < base->nremembered; i++)
		if (base->remembered[i].sequence < PG_UINT32_MAX)
			first = Min(first, base->remembered[i].sequence * USECS_PER_SEC);
	return first;
}
