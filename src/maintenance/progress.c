/*
 * progress.c
 *	  A slot of shared memory for each process, in which it shows its task of maintenance.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/timestamp.h"

#include "maintenance/progress.h"

typedef struct Slot
{
	slock_t mutex;
	TxProgress progress;
} Slot;

static Slot *slots;
static Slot *my_slot = NULL; /* while a task runs */

const char *
tx_task_name(TxTaskKind kind)
{
	static const char *const names[] = {
		[TX_TASK_FLUSH] = "flush",	 [TX_TASK_CLUSTER] = "cluster", [TX_TASK_COMPACT] = "compact",
		[TX_TASK_EXPIRE] = "expire", [TX_TASK_SWEEP] = "sweep",		[TX_TASK_REWRITE] = "rewrite",
		[TX_TASK_INDEX] = "index",	 [TX_TASK_TTL] = "ttl"};

	return names[kind];
}

static void
show(TxProgress progress)
{
	progress.pid = MyProcPid;
	progress.background = MyBackendType == B_BG_WORKER;
	progress.database = MyDatabaseId;

	Assert(MyProc - ProcGlobal->allProcs < MaxBackends);
	my_slot = &slots[MyProc - ProcGlobal->allProcs];
	SpinLockAcquire(&my_slot->mutex);
	my_slot->progress = progress;
	SpinLockRelease(&my_slot->mutex);
}

void
tx_progress_begin(Oid relid, TxTaskKind kind, int bucket)
{
	show((TxProgress){
		.relid = relid, .kind = kind, .bucket = bucket, .started_at = GetCurrentTimestamp()});
}

void
tx_progress_resume(Oid relid, TxTaskKind kind, TimestampTz started_at, int64 rows_total,
				   int64 rows_done)
{
	show((TxProgress){.relid = relid,
					  .kind = kind,
					  .bucket = -1,
					  .started_at = started_at,
					  .rows_done = rows_done,
					  .rows_total = rows_total});
}

void
tx_progress_add(int64 rows_total, int64 rows_done, int64 bytes_written)
{
	if (my_slot == NULL)
		return;
	SpinLockAcquire(&my_slot->mutex);
	my_slot->progress.rows_total += rows_total;
	my_slot->progress.rows_done += rows_done;
	my_slot->progress.bytes_written += bytes_written;
	SpinLockRelease(&my_slot->mutex);
}

void
tx_progress_end(void)
{
	if (my_slot == NULL)
		return;
	SpinLockAcquire(&my_slot->mutex);
	my_slot->progress.pid = 0;
	SpinLockRelease(&my_slot->mutex);
	my_slot = NULL;
}

List *
tx_progress_list(void)
{
	List *list = NIL;

	for (int i = 0; i < MaxBackends; i++)
	{
		TxProgress progress;

		SpinLockAcquire(&slots[i].mutex);
		progress = slots[i].progress;
		SpinLockRelease(&slots[i].mutex);
		if (progress.pid != 0 && progress.database == MyDatabaseId)
			list = lappend(list, memcpy(palloc(sizeof(progress)), &progress, sizeof(progress)));
	}
	return list;
}

static Size
shared_size(void)
{
	return mul_size(MaxBackends, sizeof(Slot));
}

void
tx_progress_shmem_request(void)
{
	RequestAddinShmemSpace(shared_size());
}

void
tx_progress_shmem_startup(void)
{
	bool found;

	slots = ShmemInitStruct("txtable jobs", shared_size(), &found);
	for (int i = 0; !found && i < MaxBackends; i++)
	{
		SpinLockInit(&slots[i].mutex);
		slots[i].progress.pid = 0;
	}
}
