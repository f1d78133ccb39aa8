/*
 * flush.c
 *	  Writes the tail out as one delta file for each bucket.
 */
#include "postgres.h"

#include "format/writer.h"
#include "maintenance/decide.h"
#include "maintenance/flush.h"
#include "maintenance/inventory.h"
#include "maintenance/policy.h"
#include "maintenance/queue.h"
#include "support/wait_point.h"

static void
write_records(TxTask *task, const TxTable *table, int first, int end, TxEdit *edit)
{
	TxWriterSpec spec = {.kind = TX_FILE_DELTA, .stamped = true};
	ListCell *cell;

	if (first == end)
		return;

	tx_job_check_write(task->job);
	tx_progress_add(end - first, 0, 0);
	foreach(cell,
			tx_memrun_write(table->tail, first, end, task->view.schema, &task->view.storage, &spec))
	{
		const TxFile *file = lfirst(cell);

		tx_edit_add_delta(edit, file);
		tx_progress_add(0, file->rows, file->bytes);
		tx_queue_count_bytes(task->job->relid, 0, file->bytes);
	}
}

static void
flush_tail(TxTask *task, const TxTable *table, int ncommits, TxEdit *edit)
{
	int first = 0;
	int end = 0;

	for (int i = table->nundecided; i < ncommits; i++)
	{
		const TxCommit *commit = &table->commits[i];

		end = commit->first_record + commit->nrecords;

		/* If it aborts, its files must be all that has to go. */
		if (commit->state == TX_COMMIT_IN_FLIGHT && commit->nrecords > 0)
		{
			write_records(task, table, first, commit->first_record, edit);
			write_records(task, table, commit->first_record, end, edit);
			first = end;
		}
	}
	write_records(task, table, first, end, edit);
}

static bool
flush_commits(TxJob *job)
{
	TxTask *task = tx_task_begin(job, TX_TASK_FLUSH, TX_LOCK_FLUSH);
	int ncommits;
	bool any;

	if (task == NULL)
		return false;

	ncommits = tx_policy_flush_extent(task->table, job->wait);
	any = ncommits > task->table->nundecided;
	if (any)
	{
		int64 writer_bytes = tx_commits_bytes(task->table, ncommits);
		TxEdit edit;

		tx_wait_point("flush-begin");
		tx_edit_init(&edit);
		flush_tail(task, task->table, ncommits, &edit);
		tx_edit_flush(&edit, task->table, ncommits);
		tx_wait_point("flush-written");
		tx_task_publish(task, &edit);
		tx_queue_count_bytes(job->relid, writer_bytes, 0);
		tx_wait_point("flush-published");
	}
	tx_task_end(task);
	return any;
}

bool
tx_flush(TxJob *job)
{
	bool flushed = flush_commits(job);

	return tx_decide(job) || flushed;
}
