/*
 * status.c
 *	  The functions behind the views txtable.tables, txtable.indexes, txtable.buckets and
 *	  txtable.jobs.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/index.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "api/attempt.h"
#include "api/buckets.h"
#include "history/versions.h"
#include "maintenance/inventory.h"
#include "maintenance/policy.h"
#include "maintenance/progress.h"
#include "maintenance/queue.h"
#include "maintenance/settings.h"
#include "storage/layout.h"
#include "txn/citus.h"
#include "txn/privileges.h"
#include "txn/tree.h"

PG_FUNCTION_INFO_V1(txtable_table_status);
PG_FUNCTION_INFO_V1(txtable_index_status);
PG_FUNCTION_INFO_V1(txtable_bucket_status);
PG_FUNCTION_INFO_V1(txtable_running_jobs);

typedef enum Column
{
	TOTAL_BYTES,
	CURRENT_BYTES,
	HISTORY_BYTES,
	GARBAGE_BYTES,
	BASE_FILES,
	DELTA_FILES,
	DELTA_BYTES,
	TAIL_BYTES,
	UNFLUSHED_COMMITS,
	OLDEST_VERSION,
	LATEST_VERSION,
	WRITER_BYTES,
	MAINTENANCE_BYTES,
	STATUS,
	FAILURES,
	LAST_ERROR,
	LAST_ERROR_AT,
	RETRY_AT,
	NCOLUMNS
} Column;

typedef struct Report
{
	TxTableStatus queue;
	Datum values[NCOLUMNS];
	bool nulls[NCOLUMNS];
} Report;

static void
set(Report *report, Column column, Datum value)
{
	report->values[column] = value;
	report->nulls[column] = false;
}

static void
report_files(Report *report, const TxTable *table)
{
	int64 bytes[TX_ROLE_GARBAGE + 1] = {0};
	int64 count[TX_ROLE_GARBAGE + 1] = {0};
	TxInventory inventory;

	tx_inventory_take(table, &inventory);
	for (int i = 0; i < inventory.count; i++)
	{
		bytes[inventory.files[i].role] += inventory.files[i].file.bytes;
		count[inventory.files[i].role]++;
	}
	set(report, CURRENT_BYTES, Int64GetDatum(bytes[TX_ROLE_BASE] + bytes[TX_ROLE_DELTA]));
	set(report, HISTORY_BYTES, Int64GetDatum(bytes[TX_ROLE_OLD_BASE] + bytes[TX_ROLE_OLD_DELTA]));
	set(report, GARBAGE_BYTES, Int64GetDatum(bytes[TX_ROLE_GARBAGE]));
	set(report, BASE_FILES, Int64GetDatum(count[TX_ROLE_BASE]));
	set(report, DELTA_FILES, Int64GetDatum(count[TX_ROLE_DELTA]));
	set(report, DELTA_BYTES, Int64GetDatum(bytes[TX_ROLE_DELTA]));
}

/* The server gives its name only through SQL. */
static const char *
describe_prepared(TransactionId xid)
{
	MemoryContext caller = CurrentMemoryContext;
	const char *status = "waiting for a transaction, which is prepared";

	if (!DatumGetBool(DirectFunctionCall2(has_function_privilege_id,
										  ObjectIdGetDatum(F_PG_PREPARED_XACT),
										  CStringGetTextDatum("EXECUTE"))))
		return status;
	SPI_connect();
	if (SPI_execute_with_args(
			"SELECT gid FROM pg_catalog.pg_prepared_xact() WHERE transaction OPERATOR(pg_catalog.=) $1",
			1, &(Oid){XIDOID}, &(Datum){TransactionIdGetDatum(xid)}, NULL, true,
			1) != SPI_OK_SELECT)
		elog(ERROR, "could not list the prepared transactions");
	if (SPI_processed > 0)
		status = MemoryContextStrdup(
			caller, psprintf("waiting for a transaction, prepared as %s",
							 quote_literal_cstr(
								 SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1))));
	SPI_finish();
	return status;
}

/* The oldest commit in flight, if it has been so for long or has been passed; or NULL. */
static const char *
describe_lingering(const TxTable *table)
{
	const TxCommit *oldest = &table->commits[table->nsettled];

	if (table->nsettled == table->ncommits ||
		(table->nsettled >= table->nundecided && !tx_policy_commit_lingers(oldest)))
		return NULL;
	return tx_commit_is_prepared(oldest) ? describe_prepared((TransactionId) oldest->info.xid) :
										   "waiting for a transaction";
}

/* Says why the backlog is not shrinking, if it is not. */
static const char *
describe_status(Relation rel, const TxTable *table, const TxTableStatus *queue)
{
	const char *lingering;

	if (RecoveryInProgress())
		return "maintained by the primary";
	if (!table->options.auto_maintenance)
		return "auto_maintenance is off";
	if (RelationUsesLocalBuffers(rel))
		return "maintained at commit";
	if (queue->failures > 0 || queue->ttl.failures > 0)
		return "failed";
	if ((lingering = describe_lingering(table)) != NULL)
		return lingering;
	if (queue->nworkers > 0)
		return queue->pressure > 1 ? "running, writers slowed" : "running";
	if (tx_max_workers == 0)
		return "txtable.max_workers is 0";
	if (tx_queue_is_starved())
		return "no free worker slot";
	if (table->nsettled == 0 && table->ncommits > 0)
		return "waiting for a transaction";
	if (queue->due == TX_NEVER && table->ncommits == 0)
		return "idle";
	return queue->due <= GetCurrentTimestamp() ? "waiting for a worker" : "scheduled";
}

static void
report_table(Relation rel, void *arg)
{
	Report *report = arg;
	const TxTable *table;
	bool was_cached;

	set(report, TOTAL_BYTES, Int64GetDatum(tx_size_on_disk(rel)));
	was_cached = tx_table(rel)->manifest != NULL;
	table = tx_table_refresh(rel);
	report_files(report, table);
	set(report, TAIL_BYTES, Int64GetDatum(table->meta.tail_bytes));
	set(report, UNFLUSHED_COMMITS, Int64GetDatum(table->ncommits - table->nundecided));
	set(report, OLDEST_VERSION, Int64GetDatum(tx_oldest_readable(table)));
	set(report, LATEST_VERSION, Int64GetDatum(tx_latest_readable(table)));
	set(report, WRITER_BYTES,
		Int64GetDatum(report->queue.writer_bytes + tx_commits_bytes(table, table->ncommits)));
	set(report, STATUS, CStringGetTextDatum(describe_status(rel, table, &report->queue)));
	if (!was_cached)
		tx_table_forget(RelationGetRelid(rel));
}

static void
report_failure(Report *report, int failures, const char *error, TimestampTz at,
			   TimestampTz retry_at)
{
	set(report, FAILURES, Int32GetDatum(failures));
	if (failures == 0)
		return;
	set(report, LAST_ERROR, CStringGetTextDatum(error));
	set(report, LAST_ERROR_AT, TimestampTzGetDatum(at));
	set(report, RETRY_AT, TimestampTzGetDatum(retry_at));
}

static void
report_queue(Report *report, Oid relid)
{
	const TxTableStatus *queue = &report->queue;

	tx_queue_status(relid, &report->queue);
	set(report, MAINTENANCE_BYTES, Int64GetDatum(queue->maintenance_bytes));
	if (queue->failures > 0)
		report_failure(report, queue->failures, queue->last_error, queue->failed_at,
					   queue->not_before);
	else
		report_failure(report, queue->ttl.failures, queue->ttl.last_error, queue->ttl.failed_at,
					   queue->ttl.not_before);
}

static void
report_storage(Report *report, Relation rel)
{
	char *damage;

	if (tx_is_citus_shell(rel->rd_index != NULL ? rel->rd_index->indrelid : RelationGetRelid(rel)))
	{
		memset(report->nulls, true, sizeof(report->nulls));
		set(report, STATUS, CStringGetTextDatum("distributed by Citus"));
	}
	else if ((damage = tx_catch_damage(report_table, rel, report)) != NULL)
	{
		set(report, STATUS, CStringGetTextDatum("damaged"));
		set(report, LAST_ERROR, CStringGetTextDatum(damage));
	}
}

/* Monitoring must not queue up behind DDL, nor fill the lock table.  NULL if it is locked or gone.
 */
static Relation
open_if_unlocked(Report *report, Oid relid)
{
	Relation rel;

	if (!ConditionalLockRelationOid(relid, AccessShareLock))
	{
		set(report, STATUS, CStringGetTextDatum("locked"));
		return NULL;
	}
	if ((rel = try_relation_open(relid, NoLock)) == NULL)
		UnlockRelationOid(relid, AccessShareLock);
	return rel;
}

/* False unless it is a txtable table that the caller may inspect. */
static bool
begin_report(Report *report, FunctionCallInfo fcinfo, Oid table)
{
	InitMaterializedSRF(fcinfo, 0);
	*report = (Report){0};
	memset(report->nulls, true, sizeof(report->nulls));
	return tx_relid_is_txtable(table) && tx_user_has_right(table, TX_RIGHT_INSPECT);
}

/* One row, or none. */
Datum
txtable_table_status(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Oid relid = PG_GETARG_OID(0);
	Report report;
	Relation rel;

	if (!begin_report(&report, fcinfo, relid))
		return (Datum) 0;
	report_queue(&report, relid);
	if ((rel = open_if_unlocked(&report, relid)) != NULL)
	{
		if (tx_is_txtable(rel) && tx_is_reachable(rel))
			report_storage(&report, rel);
		relation_close(rel, AccessShareLock);
	}
	if (!report.nulls[STATUS])
		tuplestore_putvalues(result->setResult, result->setDesc, report.values, report.nulls);
	return (Datum) 0;
}

/* Returns its kind; NULL if it is locked or gone. */
static const char *
report_index(Report *report, Oid relid)
{
	Relation index = open_if_unlocked(report, relid);
	const char *kind;

	if (index == NULL)
		return NULL;
	if (index->rd_index->indisprimary)
		kind = "primary key";
	else if (tx_index_has_tree(index))
	{
		kind = "real";
		report_queue(report, relid);
		report_storage(report, index);
	}
	else
		kind = tx_index_wants_filters(index->rd_index) ? "bloom filter" : "none";
	relation_close(index, AccessShareLock);
	return kind;
}

/* One row, or none. */
Datum
txtable_index_status(PG_FUNCTION_ARGS)
{
	static const Column shown[] = {TOTAL_BYTES, CURRENT_BYTES, DELTA_BYTES,
								   TAIL_BYTES,	STATUS,		   LAST_ERROR};
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Oid table = IndexGetRelation(PG_GETARG_OID(0), true);
	const char *kind = NULL;
	Datum values[1 + lengthof(shown)];
	bool nulls[lengthof(values)];
	Report report;
	Relation rel;

	if (!begin_report(&report, fcinfo, table))
		return (Datum) 0;
	if ((rel = open_if_unlocked(&report, table)) != NULL)
	{
		if (tx_is_txtable(rel) && tx_is_reachable(rel))
			kind = report_index(&report, PG_GETARG_OID(0));
		relation_close(rel, AccessShareLock);
	}
	values[0] = kind != NULL ? CStringGetTextDatum(kind) : 0;
	nulls[0] = kind == NULL;
	for (size_t i = 0; i < lengthof(shown); i++)
	{
		values[1 + i] = report.values[shown[i]];
		nulls[1 + i] = report.nulls[shown[i]];
	}
	if (kind != NULL || !report.nulls[STATUS])
		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	return (Datum) 0;
}

static void
report_buckets(Relation rel, void *buckets)
{
	bool was_cached = tx_table(rel)->manifest != NULL;

	*(List **) buckets = tx_weigh_buckets(tx_table_refresh(rel));
	if (!was_cached)
		tx_table_forget(RelationGetRelid(rel));
}

/* No rows for a table that is locked, damaged or distributed; txtable.tables says which. */
Datum
txtable_bucket_status(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	List *buckets = NIL;
	ListCell *cell;
	Report report;
	Relation rel;

	if (!begin_report(&report, fcinfo, PG_GETARG_OID(0)) ||
		(rel = open_if_unlocked(&report, PG_GETARG_OID(0))) == NULL)
		return (Datum) 0;
	if (tx_is_txtable(rel) && tx_is_reachable(rel) && !tx_is_citus_shell(RelationGetRelid(rel)))
		(void) tx_catch_damage(report_buckets, rel, &buckets);
	relation_close(rel, AccessShareLock);

	foreach(cell, buckets)
	{
		const TxBucketWeight *bucket = lfirst(cell);
		Datum values[] = {
			Int32GetDatum(foreach_current_index(cell)),
			Int64GetDatum(bucket->base_rows),
			Int64GetDatum(bucket->delta_rows),
			Int32GetDatum(bucket->files),
			Int64GetDatum(bucket->bytes),
			DirectFunctionCall2(numeric_round,
								DirectFunctionCall1(float8_numeric, Float8GetDatum(bucket->skew)),
								Int32GetDatum(2)),
			bucket->advice != NULL ? CStringGetTextDatum(bucket->advice) : 0};
		bool nulls[lengthof(values)] = {[lengthof(values) - 1] = bucket->advice == NULL};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}

Datum
txtable_running_jobs(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, tx_progress_list())
	{
		const TxProgress *job = lfirst(cell);
		Oid table = IndexGetRelation(job->relid, true);
		Datum values[] = {Int32GetDatum(job->pid),
						  ObjectIdGetDatum(job->relid),
						  CStringGetTextDatum(tx_task_name(job->kind)),
						  Int32GetDatum(job->bucket),
						  TimestampTzGetDatum(job->started_at),
						  Int64GetDatum(job->rows_done),
						  Int64GetDatum(job->rows_total),
						  Int64GetDatum(job->bytes_written),
						  BoolGetDatum(job->background)};
		bool nulls[lengthof(values)] = {false, false, false, job->bucket < 0};

		if (tx_user_has_right(OidIsValid(table) ? table : job->relid, TX_RIGHT_INSPECT))
			tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}
