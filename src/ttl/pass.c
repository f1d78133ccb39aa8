/*
 * pass.c
 *	  Lists the keys that are due, and deletes them in short transactions, around any that fail.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "access/tid.h"
#include "maintenance/progress.h"
#include "maintenance/settings.h"
#include "ttl/pass.h"
#include "ttl/query.h"
#include "txn/citus.h"
#include "txn/keyaccess.h"
#include "txn/locktable.h"
#include "txn/snapshot.h"

/* Either is about a second's work, after which other tables and tasks get their turn. */
#define MOST_KEYS (1024 * 1024)
#define MOST_KEYS_WITH_TRIGGERS (64 * 1024)

/*
 * A writer waits for at most one batch, and each costs three syncs.  What indexes and triggers cost
 * is found out by trying a few keys.
 */
#define BATCH_TIME (100 * 1000) /* microseconds */
#define MOST_BATCH_KEYS 65536
#define FIRST_BATCH_KEYS 16384
#define FIRST_BATCH_KEYS_WITH_TRIGGERS 64
#define BATCH_GROWTH 4

/* Triggers and foreign keys may wait for a lock, and writers may be waiting for the batch. */
#define LOCK_TIMEOUT_MS 50
#define MOST_LOCK_TIMEOUTS 100

/* Rows that keep failing get at most a fifth of a worker's time. */
#define REST_PER_WASTE 4

typedef struct DueKey
{
	Datum *values;
	int bucket;
	uint64 file; /* the number of the one whose record the row was, or zero */
	int64 position;
} DueKey;

typedef struct Pass
{
	Oid relid;
	const char *name;
	TimestampTz started_at;
	MemoryContext context;
	TxTtlOutcome *outcome;

	/* The list, and what it was made from. */
	uint64 storage;
	TxVersion listed_version; /* it saw all up to this */
	TxCutoff listed_cutoff;
	MemoryContext keys_context;
	DueKey *keys;
	int nkeys;
	int most_keys;
	int64 to_skip;
	bool is_whole; /* no due key follows the last */

	int next;		  /* the first key that has not been dealt with */
	int suspects_end; /* some key from `next` up to here has made a batch fail */
	int batch_keys;
	int nleft; /* keys before `next` that were due, and stay */
	int ntimeouts;
	int64 wasted; /* microseconds */

	/* The transaction in hand. */
	Relation rel;
	TxCutoff cutoff;
	TxView *view;
	TxLookup *lookup;
	const TxFile *file;	  /* the view's, in which the last listed row was found */
	TxVersion file_as_of; /* its listed records were their keys' rows at this version */
	int end;
	int reached; /* the first key that it has not come to */
	int ndue;
	int64 ndeleted;
} Pass;

typedef enum Result
{
	DONE,
	FAILED,
	TIMED_OUT,
	INTERRUPTED /* the table is wanted by DDL, or is not as it was */
} Result;

/* Returns whether to commit. */
typedef bool (*Step)(Pass *pass);

static void
describe_table(void *arg)
{
	const Pass *pass = arg;

	errcontext("deletion of rows past the ttl of txtable table %s", pass->name);
}

static bool
still_has_ttl(const Pass *pass)
{
	const TxTable *table = tx_is_txtable(pass->rel) ? tx_table(pass->rel) : NULL;

	return table != NULL && table->options.ttl_column != InvalidAttrNumber &&
		   table->options.auto_maintenance && !tx_citus_suspends_ttl(pass->relid) &&
		   (pass->keys == NULL || table->storage.id == pass->storage);
}

/*
 * The commit may wait too, for the keys of a trigger's blind writes.  Below deadlock_timeout, the
 * worker gives way before a user is made to.
 */
static void
limit_lock_waits(void)
{
	(void) set_config_option("lock_timeout",
							 psprintf("%d", Min(LOCK_TIMEOUT_MS, (DeadlockTimeout + 1) / 2)),
							 PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false);
}

static void
act_as_owner(Pass *pass, TxIdentity *former)
{
	Oid owner = pass->rel->rd_rel->relowner;

	tx_ttl_become_owner(pass->rel, former);
	tx_use_search_path(tx_default_setting(owner, "search_path"));
	tx_use_setting("TimeZone", tx_default_setting(owner, "TimeZone"));
}

static Result
run_transaction(Pass *pass, Step step)
{
	ErrorContextCallback context = {error_context_stack, describe_table, pass};
	TxIdentity former;
	bool has_ttl;
	bool commits;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	pass->rel = ConditionalLockRelationOid(pass->relid, RowExclusiveLock) ?
					try_relation_open(pass->relid, NoLock) :
					NULL;
	if (pass->rel == NULL || !still_has_ttl(pass))
	{
		AbortCurrentTransaction();
		return INTERRUPTED;
	}
	if (pass->name == NULL)
		pass->name = MemoryContextStrdup(
			pass->context,
			quote_qualified_identifier(get_namespace_name(RelationGetNamespace(pass->rel)),
									   RelationGetRelationName(pass->rel)));
	error_context_stack = &context;
	pgstat_report_activity(STATE_RUNNING, psprintf("txtable: apply the ttl of %s", pass->name));
	tx_progress_resume(pass->relid, TX_TASK_TTL, pass->started_at, pass->nkeys, pass->next);

	PushActiveSnapshot(GetTransactionSnapshot());
	limit_lock_waits();
	act_as_owner(pass, &former);
	pass->cutoff = tx_ttl_cutoff(pass->rel, GetCurrentTransactionStartTimestamp());
	has_ttl = pass->cutoff.column != InvalidAttrNumber;
	commits = has_ttl && step(pass);
	tx_restore_identity(&former);
	PopActiveSnapshot();
	relation_close(pass->rel, NoLock);

	if (commits)
		CommitTransactionCommand();
	else
		AbortCurrentTransaction();
	error_context_stack = context.previous;
	return has_ttl ? DONE : INTERRUPTED;
}

/* A trigger can raise any SQLSTATE, so a wait that was cut short is known by who reports it. */
static Result
result_of_error(const ErrorData *error)
{
	const char *reporter = error->funcname != NULL ? error->funcname : "";

	if (strcmp(reporter, "DeadLockReport") == 0)
		return TIMED_OUT;
	if (strcmp(reporter, "ProcessInterrupts") != 0)
		return FAILED;
	return error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE ? TIMED_OUT : INTERRUPTED;
}

/* Only the first error of a pass is reported, and only one that no smaller batch can get around. */
static Result
recover_from_error(Pass *pass, bool reports)
{
	ErrorData *error;
	Result result;

	HOLD_INTERRUPTS();
	MemoryContextSwitchTo(pass->context);
	error = CopyErrorData();
	result = result_of_error(error);
	if (result == FAILED && reports && pass->outcome->error == NULL)
	{
		pass->outcome->error = pstrdup(error->message);
		EmitErrorReport();
	}
	FreeErrorData(error);
	AbortOutOfAnyTransaction();
	FlushErrorState();
	RESUME_INTERRUPTS();
	return result;
}

static Result
attempt(Pass *pass, Step step, bool reports)
{
	volatile Result result = DONE;

	PG_TRY();
	{
		CHECK_FOR_INTERRUPTS();
		result = run_transaction(pass, step);
	}
	PG_CATCH();
	{
		result = recover_from_error(pass, reports);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(pass->context);
	return result;
}

static bool
add_key(const Datum *values, ItemPointer tid, void *arg)
{
	Pass *pass = arg;
	const TxKeyDesc *desc = &tx_table(pass->rel)->schema->key;
	const TxFile *file;
	MemoryContext caller;
	DueKey *due;

	if (pass->to_skip-- > 0)
		return true;
	if (pass->nkeys == pass->most_keys ||
		MemoryContextMemAllocated(pass->keys_context, false) > (Size) maintenance_work_mem * 1024)
		return pass->is_whole = false;
	due = &pass->keys[pass->nkeys++];
	caller = MemoryContextSwitchTo(pass->keys_context);
	due->values = tx_key_copy(desc, values);
	MemoryContextSwitchTo(caller);
	file = tx_tid_place(tid, &due->position);
	due->file = file != NULL ? file->number : 0;
	due->bucket = file != NULL ? file->bucket : tx_key_bucket(desc, values);
	return true;
}

static int
compare_keys(const void *a, const void *b, void *arg)
{
	const DueKey *left = a;
	const DueKey *right = b;
	const TxKeyDesc *desc = arg;

	if (left->bucket != right->bucket)
		return left->bucket - right->bucket;
	return tx_key_compare(desc, left->values, right->values, desc->ncolumns);
}

/* In the order of the files, lookups are quick and a batch writes to few buckets. */
static bool
list_keys(Pass *pass)
{
	bool has_triggers = pass->rel->trigdesc != NULL;

	pass->storage = tx_table(pass->rel)->storage.id;
	pass->listed_version =
		tx_visible_prefix(&tx_view_of_snapshot(pass->rel, GetActiveSnapshot())->visibility);
	pass->listed_cutoff = pass->cutoff;
	pass->batch_keys = has_triggers ? FIRST_BATCH_KEYS_WITH_TRIGGERS : FIRST_BATCH_KEYS;
	pass->most_keys = (int) Min(has_triggers ? MOST_KEYS_WITH_TRIGGERS : MOST_KEYS,
								(Size) maintenance_work_mem * 1024 / (2 * sizeof(DueKey)));
	pass->keys = MemoryContextAlloc(pass->keys_context, pass->most_keys * sizeof(DueKey));
	pass->is_whole = true;
	tx_ttl_find_keys(pass->rel, &pass->cutoff, add_key, pass);
	qsort_arg(pass->keys, pass->nkeys, sizeof(DueKey), compare_keys,
			  &tx_table(pass->rel)->schema->key);
	return true;
}

static void
begin_lookups(Pass *pass, Snapshot snapshot)
{
	pass->view = tx_view_of_snapshot(pass->rel, snapshot);
	pass->lookup = tx_lookup_begin(pass->view, bms_make_singleton(pass->cutoff.column), true, NULL);
	tx_lookup_spare_reading(pass->lookup, false);
	pass->file = NULL;
}

static const TxFile *
file_among(const TxFile *files, int count, uint64 number)
{
	for (int i = 0; i < count; i++)
		if (files[i].number == number)
			return &files[i];
	return NULL;
}

/* A base that is newer than the list has taken in the deltas that the list saw. */
static bool
find_listed_file(Pass *pass, const DueKey *due)
{
	const TxBucket *bucket = &pass->view->manifest->buckets[due->bucket];
	const TxBase *base = tx_bucket_base(bucket, tx_view_base_limit(pass->view));

	pass->file = base != NULL ? file_among(base->files, base->nfiles, due->file) : NULL;
	pass->file_as_of = Max(pass->listed_version, base != NULL ? base->version : 0);
	if (pass->file == NULL && pass->file_as_of == pass->listed_version)
		pass->file = file_among(bucket->deltas, bucket->ndeltas, due->file);
	return pass->file != NULL;
}

/* Most rows are still the record that the list saw, and then only newer ones need be searched. */
static bool
is_as_listed(Pass *pass, const DueKey *due)
{
	const TxRecordInfo *newer;

	return due->file != 0 && pass->cutoff.column == pass->listed_cutoff.column &&
		   pass->cutoff.limit >= pass->listed_cutoff.limit &&
		   ((pass->file != NULL && pass->file->number == due->file) ||
			find_listed_file(pass, due)) &&
		   tx_lookup_records(pass->lookup, due->values, pass->file_as_of, false, &newer) == 0;
}

/* The list is older than the snapshot.  What has changed since that, the DELETE rechecks. */
static bool
name_row_if_due(Pass *pass, const DueKey *due, ItemPointer tid)
{
	int column = pass->cutoff.column - 1;
	TxOrigin origin = {0};
	const TxRow *row = NULL;

	if (is_as_listed(pass, due))
		origin = (TxOrigin){pass->file, due->position};
	else
	{
		row = tx_lookup_row(pass->lookup, due->values, &origin);
		if (row == NULL || row->isnull[column] ||
			tx_ttl_number(&pass->cutoff, row->values[column]) >= pass->cutoff.limit)
			return false;
	}
	tx_tid_of_row(pass->view, row, &origin, tid);
	tx_tid_offer_key(pass->view, &origin, due->values);
	return true;
}

static bool
try_lock(Relation rel, const Datum *values)
{
	TxKey key;

	tx_key_init(&key, rel, values);
	key.seems_unlocked = true;
	if (!tx_key_lock(&key, LockTupleExclusive, true, LockWaitSkip))
		return false;
	tx_key_keep(&key, true);
	return true;
}

static bool
next_row(Snapshot snapshot, ItemPointer tid, void *arg)
{
	Pass *pass = arg;

	if (pass->lookup == NULL)
		begin_lookups(pass, snapshot);
	while (pass->reached < pass->end && (pass->ndue == 0 || !tx_lock_may_escalate(1)))
	{
		const DueKey *due = &pass->keys[pass->reached++];

		CHECK_FOR_INTERRUPTS();
		if (!name_row_if_due(pass, due, tid))
			continue;
		pass->ndue++;
		if (try_lock(pass->rel, due->values))
			return true;
	}
	return false;
}

static bool
delete_batch(Pass *pass)
{
	pass->lookup = NULL;
	pass->ndeleted = tx_ttl_delete(pass->rel, &pass->cutoff, next_row, pass);
	return true;
}

static bool
no_row(Snapshot snapshot, ItemPointer tid, void *arg)
{
	return false;
}

static bool
try_deleting_nothing(Pass *pass)
{
	(void) tx_ttl_delete(pass->rel, &pass->cutoff, no_row, NULL);
	return false;
}

static bool
raise_floor(Pass *pass)
{
	tx_ttl_raise_floor(pass->rel, &pass->cutoff);
	return true;
}

static void
advance(Pass *pass, int64 elapsed)
{
	int64 count = pass->reached - pass->next;

	pass->nleft += pass->ndue - (int) pass->ndeleted;
	pass->next = pass->reached;
	pass->batch_keys = (int) Min(Min(count * BATCH_GROWTH, MOST_BATCH_KEYS),
								 count * BATCH_TIME / Max(elapsed, 1) + 1);
}

/* Halves the suspects until one is left, and passes over that.  False if no key is to blame. */
static bool
close_in_on_failure(Pass *pass, Result result)
{
	if (result == TIMED_OUT && ++pass->ntimeouts > MOST_LOCK_TIMEOUTS)
		return false;
	if (pass->suspects_end == 0 && attempt(pass, try_deleting_nothing, true) != DONE)
		return false;

	pass->suspects_end = Max(pass->reached, pass->next + 1);
	if (pass->end == pass->next + 1)
	{
		pass->next++;
		pass->nleft++;
		pass->batch_keys = 1;
	}
	return true;
}

static Result
delete_keys(Pass *pass)
{
	while (pass->next < pass->nkeys)
	{
		TimestampTz began = GetCurrentTimestamp();
		int nsuspects = pass->suspects_end - pass->next;
		int count = nsuspects > 0 ? Min((nsuspects + 1) / 2, pass->batch_keys) : pass->batch_keys;
		Result result;

		pass->end = Min(pass->next + count, pass->nkeys);
		pass->reached = pass->next;
		pass->ndue = 0;
		result = attempt(pass, delete_batch, pass->end == pass->next + 1);
		if (result == DONE)
		{
			advance(pass, GetCurrentTimestamp() - began);
			continue;
		}
		pass->wasted += Max(GetCurrentTimestamp() - began, 0);
		if (result == INTERRUPTED || !close_in_on_failure(pass, result))
			return result;
	}
	return DONE;
}

void
tx_ttl_pass(Oid relid, TxTtlOutcome *outcome)
{
	Pass pass = {relid, .started_at = GetCurrentTimestamp(), .context = CurrentMemoryContext,
				 .outcome = outcome};
	TxTableStatus status;
	Result result;

	tx_queue_status(relid, &status);
	pass.to_skip = status.ttl.nleft;
	pass.keys_context =
		AllocSetContextCreate(pass.context, "txtable due keys", ALLOCSET_DEFAULT_SIZES);
	if ((result = attempt(&pass, list_keys, true)) == DONE)
		result = delete_keys(&pass);
	if (result == DONE && pass.is_whole)
		result = attempt(&pass, raise_floor, true);
	MemoryContextDelete(pass.keys_context);

	/* The rows that stay come first in the next list, which must get past them. */
	outcome->goes_on = result == INTERRUPTED || (result == DONE && !pass.is_whole);
	outcome->nleft = result == DONE ? pass.nleft : 0;
	outcome->not_before = GetCurrentTimestamp() + REST_PER_WASTE * pass.wasted;
	if (result == INTERRUPTED)
		outcome->not_before = GetCurrentTimestamp() + tx_naps(1);
	else if (!outcome->goes_on)
		outcome->not_before = Max(outcome->not_before, pass.started_at + tx_naps(TX_TTL_INTERVAL));
}
