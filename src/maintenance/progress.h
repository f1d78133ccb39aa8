/*
 * progress.h
 *	  What each process is maintaining right now, for the view txtable.jobs.
 */
#ifndef TX_PROGRESS_H
#define TX_PROGRESS_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

typedef enum TxTaskKind
{
	TX_TASK_FLUSH,
	TX_TASK_CLUSTER,
	TX_TASK_COMPACT,
	TX_TASK_EXPIRE,
	TX_TASK_SWEEP,
	TX_TASK_REWRITE,
	TX_TASK_INDEX,
	TX_TASK_TTL
} TxTaskKind;

typedef struct TxProgress
{
	int pid; /* zero in a slot that is not in use */
	bool background;
	Oid database;
	Oid relid;
	TxTaskKind kind;
	int bucket; /* negative for the whole table */
	TimestampTz started_at;
	int64 rows_done;
	int64 rows_total; /* records of the inputs, so at least as many as will be written */
	int64 bytes_written;
} TxProgress;

extern const char *tx_task_name(TxTaskKind kind);

/* An abort ends it too. */
extern void tx_progress_begin(Oid relid, TxTaskKind kind, int bucket);
extern void tx_progress_add(int64 rows_total, int64 rows_done, int64 bytes_written);
extern void tx_progress_end(void);

/* In place of tx_progress_begin(), in each transaction of a task that takes several. */
extern void tx_progress_resume(Oid relid, TxTaskKind kind, TimestampTz started_at, int64 rows_total,
							   int64 rows_done);

/* A TxProgress for each task that is running in this database. */
extern List *tx_progress_list(void);

extern void tx_progress_shmem_request(void);
extern void tx_progress_shmem_startup(void);

#endif
