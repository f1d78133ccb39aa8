/*
 * helpers.c
 *	  Starts the helpers of a compaction, and is their main function.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "maintenance/compact.h"
#include "maintenance/helpers.h"
#include "maintenance/inventory.h"
#include "maintenance/settings.h"
#include "support/owner.h"

/* Less than this is compacted in a few times what a process takes to start. */
#define MIN_BYTES (8 * 1024 * 1024)

#define MOST_MS_TO_LEAVE 1000

typedef struct Assignment
{
	Oid database;
	Oid relid;
	uint64 storage_id;
	TxVersion version; /* later deltas are no reason to compact */
	int base_file_size;
	int maintenance_work_mem;
} Assignment;

StaticAssertDecl(sizeof(Assignment) <= BGW_EXTRALEN, "it is passed in bgw_extra");

/* Only as many as save a round: three processes would take as long over four buckets as two. */
static int
count_helpers(const TxManifest *manifest)
{
	int64 bytes = 0;
	int buckets = 0;
	int rounds;

	for (int bucket = 0; bucket < manifest->nbuckets; bucket++)
	{
		TxBacklog backlog;

		tx_backlog_of_bucket(manifest, bucket, &backlog);
		if (backlog.ndeltas == 0)
			continue;
		buckets++;
		bytes += backlog.base_bytes + backlog.delta_bytes;
	}
	if (buckets == 0 || bytes < MIN_BYTES)
		return 0;
	rounds = (buckets - 1) / (Min(max_parallel_maintenance_workers, max_parallel_workers) + 1) + 1;
	return (buckets - 1) / rounds;
}

static List *
start_helpers(TxJob *job)
{
	const TxTable *table = tx_table_refresh(job->rel);
	Assignment assignment = {MyDatabaseId,		job->relid,
							 table->storage.id, table->manifest->flushed_version,
							 tx_base_file_size, maintenance_work_mem};
	BackgroundWorker helper = {.bgw_name = "txtable helper",
							   .bgw_type = "txtable helper",
							   .bgw_flags =
								   BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
							   .bgw_start_time = BgWorkerStart_RecoveryFinished,
							   .bgw_restart_time = BGW_NEVER_RESTART,
							   .bgw_library_name = "txtable",
							   .bgw_function_name = "tx_helper_main",
							   .bgw_notify_pid = MyProcPid};
	BackgroundWorkerHandle *handle;
	List *handles = NIL;

	/*
	 * A helper would not see what this transaction has changed, and might wait for its locks.  And
	 * the caller waits for a helper's bucket as for any lock.
	 */
	if (job->unshared || RelationUsesLocalBuffers(job->rel) || LockTimeout > 0 ||
		TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return NIL;
	memcpy(helper.bgw_extra, &assignment, sizeof(assignment));
	for (int wanted = count_helpers(table->manifest);
		 wanted > 0 && RegisterDynamicBackgroundWorker(&helper, &handle); wanted--)
		handles = lappend(handles, handle);
	return handles;
}

static void
stop_helpers(int code, Datum handles)
{
	ListCell *cell;

	foreach(cell, (List *) DatumGetPointer(handles))
		TerminateBackgroundWorker(lfirst(cell));
}

/*
 * They have nothing left to do, but until they end they keep the table locked and its old files on
 * disk.  The deadlock detector cannot see this wait, so it is a short one.
 */
static void
await_helpers(const List *handles)
{
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), MOST_MS_TO_LEAVE);
	ListCell *cell;
	pid_t pid;
	long left;

	foreach(cell, handles)
		while (GetBackgroundWorkerPid(lfirst(cell), &pid) != BGWH_STOPPED &&
			   (left = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline)) > 0)
		{
			(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, left,
							 WAIT_EVENT_BGWORKER_SHUTDOWN);
			ResetLatch(MyLatch);
			CHECK_FOR_INTERRUPTS();
		}
}

void
tx_compact_with_helpers(TxJob *job, void (*command)(TxJob *job))
{
	List *handles = start_helpers(job);

	PG_ENSURE_ERROR_CLEANUP(stop_helpers, PointerGetDatum(handles));
	{
		command(job);
		await_helpers(handles);
	}
	PG_END_ENSURE_ERROR_CLEANUP(stop_helpers, PointerGetDatum(handles));
	list_free_deep(handles);
}

static void
help(Relation rel, const Assignment *assignment)
{
	TxIdentity identity;
	TxJob job;

	tx_become_owner(rel->rd_rel->relowner, &identity);
	tx_job_init(&job, rel, false);
	tx_base_file_size = assignment->base_file_size;
	maintenance_work_mem = assignment->maintenance_work_mem;

	/* The caller starts at the other end. */
	for (int bucket = job.schema->layout.nbuckets - 1; bucket >= 0; bucket--)
	{
		TxBacklog backlog;

		tx_backlog_of_bucket(tx_table_refresh(rel)->manifest, bucket, &backlog);
		if (backlog.ndeltas > 0 && backlog.deltas[0].min_version <= assignment->version)
			tx_compact_bucket(&job, bucket);
	}
	tx_restore_identity(&identity);
}

void
tx_helper_main(Datum arg)
{
	Assignment assignment;
	Relation rel;

	memcpy(&assignment, MyBgworkerEntry->bgw_extra, sizeof(assignment));
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(assignment.database, InvalidOid,
											  BGWORKER_BYPASS_ALLOWCONN);
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	XactIsoLevel = XACT_READ_COMMITTED;
	PushActiveSnapshot(GetTransactionSnapshot());
	pgstat_report_activity(STATE_RUNNING, "txtable: help to compact");

	/* It may start late, when the caller has gone on to change the table. */
	if (ConditionalLockRelationOid(assignment.relid, AccessShareLock) &&
		(rel = try_relation_open(assignment.relid, NoLock)) != NULL)
	{
		if (tx_is_txtable(rel) && tx_table(rel)->storage.id == assignment.storage_id)
			help(rel, &assignment);
		relation_close(rel, NoLock);
	}
	PopActiveSnapshot();
	CommitTransactionCommand();
	proc_exit(0);
}
