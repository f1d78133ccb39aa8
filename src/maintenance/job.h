/*
 * job.h
 *	  A process's maintenance of one table, and the tasks that it is made of.
 *
 * Maintenance is not transactional.  A task takes its lock, reads the manifest, writes files and
 * publishes an edit; it needs no xid and no snapshot.  An error before the edit leaves the table as
 * it was, and a rollback after it undoes nothing.
 */
#ifndef TX_JOB_H
#define TX_JOB_H

#include "maintenance/locks.h"
#include "maintenance/progress.h"
#include "txn/table.h"

typedef struct TxJob
{
	Relation rel; /* locked by the caller, in any mode */
	Relation
		original; /* in a rewrite, the old relation: only its horizon counts others' snapshots */
	Oid relid;	  /* under which the work is reported */
	TxSchema *schema;
	bool wait;		/* for tasks that others are running; otherwise they are skipped */
	bool unshared;	/* no other transaction can see the storage, and a rollback removes it */
	bool may_write; /* tx_job_may_write() has said so */
	bool skipped;	/* some task was skipped */
	bool wants_xid; /* garbage waits for standbys, whose feedback moves only if an xid is used */
} TxJob;

/* Refuses to run during recovery. */
extern void tx_job_init(TxJob *job, Relation rel, bool wait);

/* False if this transaction has altered a column: files would outlive its rollback. */
extern bool tx_job_may_write(TxJob *job);

/* Raises an error unless it may. */
extern void tx_job_check_write(TxJob *job);

typedef struct TxTask
{
	TxJob *job;
	int lock;
	TxTable *table;
	TxView view; /* every flushed version */
	MemoryContext caller_context;
} TxTask;

/*
 * Takes the lock, refreshes the table, and switches to a memory context that lasts for the task.
 * NULL if the task is skipped.
 */
extern TxTask *tx_task_begin(TxJob *job, TxTaskKind kind, int lock);

/* Reads the manifest again; pointers into the former one are then invalid. */
extern void tx_task_refresh(TxTask *task);

/* Publishes the edit unless it is empty, and refreshes. */
extern void tx_task_publish(TxTask *task, TxEdit *edit);
extern void tx_task_end(TxTask *task);

#endif
