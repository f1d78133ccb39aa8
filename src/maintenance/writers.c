/*
 * writers.c
 *	  What maintenance does when a transaction commits.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "maintenance/commands.h"
#include "maintenance/expire.h"
#include "maintenance/policy.h"
#include "maintenance/queue.h"
#include "maintenance/row_counts.h"
#include "maintenance/settings.h"
#include "maintenance/writers.h"
#include "txn/commit.h"
#include "txn/wait.h"

/* Past a pressure of 1, a writer rests for a multiple of the time that it has worked. */
#define REST_PER_PRESSURE 4.0
#define MAX_REST_FACTOR 8.0
#define MAX_REST (5 * USECS_PER_SEC)
#define REST_SLICE_MS 20

/* A long tail calls for a worker whenever it has grown by this much. */
#define CALL_BYTES (TX_FLUSH_BYTES / 4)

/* The tables that this transaction has touched. */
typedef struct Touched
{
	List *noticed;
	List *unattended; /* written, but no concern of the workers */
	MemoryContextCallback cleanup;
} Touched;

static Touched *touched = NULL;
static int64 rest_owed = 0; /* microseconds; short transactions run up a debt */
static TimestampTz rested_at = 0;
static bool may_rest = true;

static void
forget_touched(void *arg)
{
	touched = NULL;
}

static Touched *
get_touched(void)
{
	if (touched == NULL)
	{
		touched = MemoryContextAllocZero(TopTransactionContext, sizeof(Touched));
		touched->cleanup.func = forget_touched;
		MemoryContextRegisterResetCallback(TopTransactionContext, &touched->cleanup);
	}
	return touched;
}

static void
remember(List **list, Oid relid)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	*list = list_append_unique_oid(*list, relid);
	MemoryContextSwitchTo(caller);
}

void
tx_maintenance_notice(Oid relid)
{
	remember(&get_touched()->noticed, relid);
}

void
tx_writer_never_rest(void)
{
	may_rest = false;
}

static void
slow_down(Oid relid)
{
	double pressure = tx_queue_pressure(relid);
	int64 worked;

	if (pressure <= 1 || !may_rest)
		return;

	worked = GetCurrentTimestamp() - Max(GetCurrentTransactionStartTimestamp(), rested_at);
	rest_owed +=
		(int64) (Max(worked, 0) * Min((pressure - 1) * REST_PER_PRESSURE, MAX_REST_FACTOR));
	rest_owed = tx_wait_affordable(Min(rest_owed, MAX_REST));
	while (rest_owed >= 1000)
	{
		long slice = Min(rest_owed / 1000, REST_SLICE_MS);

		(void) WaitLatch(MyLatch, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, slice, PG_WAIT_EXTENSION);
		CHECK_FOR_INTERRUPTS();
		rest_owed = tx_queue_pressure(relid) > 1 ? rest_owed - slice * 1000 : 0;
	}
	rested_at = GetCurrentTimestamp();
}

static void
maintain_temporary_table(TxJob *job)
{
	TxPlan plan;

	tx_flush_table(job);
	do
		tx_policy_plan(job->relid, tx_table_refresh(job->rel), &plan);
	while (tx_plan_run_one(job, &plan, 0));
	tx_expire(job);
}

/* Neither waits nor refuses: whatever is left undone falls to the next commit. */
static void
try_command(Relation rel, void (*command)(TxJob *job))
{
	TxJob job;

	tx_job_init(&job, rel, false);
	if (!tx_job_may_write(&job))
		return;
	PushActiveSnapshot(GetTransactionSnapshot());
	command(&job);
	tx_correct_row_counts(rel);
	PopActiveSnapshot();
}

void
tx_writer_before_publish(Relation rel, const TxTable *table, const TxMeta *meta)
{
	Oid relid = RelationGetRelid(rel);
	bool automatic = table->options.auto_maintenance;
	bool temporary = RelationUsesLocalBuffers(rel);

	if (temporary && automatic && (meta->tail_bytes >= TX_FLUSH_BYTES || meta->pending_files > 0))
		try_command(rel, maintain_temporary_table);
	else if (meta->tail_bytes >= TX_TAIL_MAX_BYTES / 2)
		try_command(rel, tx_flush_table);

	if (temporary || !automatic)
		remember(&get_touched()->unattended, relid);
	else
		slow_down(relid);
}

void
tx_writer_after_publish(Oid relid, const TxMeta *meta, int entry_bytes)
{
	double urgency = (double) meta->tail_bytes / TX_FLUSH_BYTES;
	int naps = urgency >= 1 || meta->pending_files > 0 ? 1 : TX_FLUSH_AGE;

	/* The tail stays long during its flush, when each call would start a worker for nothing. */
	if (urgency >= 1 &&
		meta->tail_bytes / CALL_BYTES != (meta->tail_bytes - entry_bytes) / CALL_BYTES)
		naps = 0;
	if (touched == NULL || !list_member_oid(touched->unattended, relid))
		tx_queue_post(MyDatabaseId, relid, GetCurrentTimestamp() + tx_naps(naps), urgency);
}

void
tx_maintenance_post_notices(void)
{
	ListCell *cell;

	if (touched == NULL)
		return;
	foreach(cell, touched->noticed)
	{
		tx_queue_post(MyDatabaseId, lfirst_oid(cell), GetCurrentTimestamp() + tx_naps(1), 0);
		tx_queue_retry_now(lfirst_oid(cell));
	}
}
