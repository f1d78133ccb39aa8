/*
 * job.c
 *	  What all tasks of maintenance share: their lock, their view of the table and their memory.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_attribute.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "maintenance/job.h"

void
tx_job_init(TxJob *job, Relation rel, bool wait)
{
	Assert(!RELATION_IS_OTHER_TEMP(rel));
	if (RecoveryInProgress())
		ereport(
			ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
			errmsg("cannot maintain table \"%s\" during recovery", RelationGetRelationName(rel)),
			errhint("Maintenance on the primary reaches its standbys."));
	tx_meta_check_writable(rel);

	*job = (TxJob){.rel = rel,
				   .original = rel,
				   .relid = RelationGetRelid(rel),
				   .schema = tx_table(rel)->schema,
				   .wait = wait};
}

static bool
columns_altered_here(Relation rel)
{
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool altered = false;

	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return false;

	catalog = table_open(AttributeRelationId, AccessShareLock);
	ScanKeyInit(&key, Anum_pg_attribute_attrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationGetRelid(rel)));
	scan = systable_beginscan(catalog, AttributeRelidNumIndexId, true, NULL, 1, &key);
	while (!altered && HeapTupleIsValid(tuple = systable_getnext(scan)))
		altered = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(tuple->t_data));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return altered;
}

/* An index never has its columns altered: it is made anew. */
bool
tx_job_may_write(TxJob *job)
{
	if (!job->may_write)
		job->may_write = job->unshared || tx_is_tree(job->rel) || !columns_altered_here(job->rel);
	return job->may_write;
}

void
tx_job_check_write(TxJob *job)
{
	if (!tx_job_may_write(job))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"cannot maintain txtable table \"%s\" in a transaction that has altered its columns",
				RelationGetRelationName(job->rel)),
			errdetail("Maintenance is not undone by a rollback."),
			errhint("Commit the change first."));
}

static void
release_manifest(void *arg)
{
	TxTask *task = arg;

	if (task->view.manifest != NULL)
		tx_manifest_release(task->view.manifest);
	task->view.manifest = NULL;
}

TxTask *
tx_task_begin(TxJob *job, TxTaskKind kind, int lock)
{
	MemoryContext context;
	MemoryContextCallback *cleanup;
	TxTask *task;

	CHECK_FOR_INTERRUPTS();
	if (!tx_maintenance_lock(job->rel, lock, job->wait))
	{
		job->skipped = true;
		return NULL;
	}

	context = AllocSetContextCreate(CurrentMemoryContext, "txtable task", ALLOCSET_DEFAULT_SIZES);
	task = MemoryContextAllocZero(context, sizeof(TxTask));
	task->job = job;
	task->lock = lock;
	task->view.schema = job->schema;
	task->view.context = context;
	task->caller_context = MemoryContextSwitchTo(context);

	cleanup = palloc(sizeof(MemoryContextCallback));
	cleanup->func = release_manifest;
	cleanup->arg = task;
	MemoryContextRegisterResetCallback(context, cleanup);

	tx_progress_begin(job->relid, kind, lock - TX_LOCK_BUCKET(0));
	tx_task_refresh(task);
	return task;
}

void
tx_task_refresh(TxTask *task)
{
	/* Letting go first spares the table a copy of the manifest. */
	release_manifest(task);
	task->table = tx_table_refresh(task->job->rel);
	task->view.storage = task->table->storage;
	task->view.manifest = tx_manifest_retain(task->table->manifest);
	task->view.visibility.upto = task->view.manifest->flushed_version;
}

void
tx_task_publish(TxTask *task, TxEdit *edit)
{
	release_manifest(task);
	if (edit->steps.len > 0 || edit->flushed_version > 0)
		tx_edit_publish(task->job->rel, edit);
	tx_task_refresh(task);
}

void
tx_task_end(TxTask *task)
{
	tx_progress_end();
	tx_maintenance_unlock(task->job->rel, task->lock);
	MemoryContextSwitchTo(task->caller_context);
	MemoryContextDelete(task->view.context);
}
