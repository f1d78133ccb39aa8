/*
 * flush.c
 *	  Writes the tail out as one delta file for each bucket.
 */
#include "postgres.h"

#include "format/writer.h"
#include "maintenance/flush.h"
#include "maintenance/inventory.h"
#include "maintenance/queue.h"
#include "support/wait_point.h"

void
tx_flush_tail(TxTask *task, const TxTable *table, TxEdit *edit)
{
	TxWriterSpec spec = {.kind = TX_FILE_DELTA, .stamped = true};
	const TxCommit *last;
	int first;
	int end;
	ListCell *cell;

	if (table->nsettled == 0)
		return;
	last = &table->commits[table->nsettled - 1];
	first = table->commits[0].first_record;
	end = last->first_record + last->nrecords;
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

bool
tx_flush(TxJob *job)
{
	TxTask *task = tx_task_begin(job, TX_TASK_FLUSH, TX_LOCK_FLUSH);
	int ncommits;

	if (task == NULL)
		return false;

	ncommits = task->table->nsettled;
	if (ncommits > 0)
	{
		int64 writer_bytes = tx_commits_bytes(task->table, ncommits);
		TxEdit edit;

		tx_wait_point("flush-begin");
		tx_edit_init(&edit);
		tx_flush_tail(task, task->table, &edit);
		tx_edit_flush(&edit, task->table, ncommits);
		tx_wait_point("flush-written");
		tx_task_publish(task, &edit);
		tx_queue_count_bytes(job->relid, writer_bytes, 0);
		tx_wait_point("flush-published");
	}
	tx_task_end(task);
	return ncommits > 0;
}
