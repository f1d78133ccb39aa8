/*
 * worker.c
 *	  Visits tables, one short transaction for each task, and makes rounds of its database.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "maintenance/decide.h"
#include "maintenance/expire.h"
#include "maintenance/flush.h"
#include "maintenance/orphans.h"
#include "maintenance/policy.h"
#include "maintenance/queue.h"
#include "maintenance/readers.h"
#include "maintenance/row_counts.h"
#include "maintenance/settings.h"
#include "maintenance/ttl.h"
#include "maintenance/worker.h"
#include "maintenance/writers.h"
#include "support/owner.h"
#include "txn/tree.h"

#define TIDY_PAUSE_MS 10

typedef void (*Action)(Oid relid, TxOutcome *outcome);
typedef void (*TableAction)(TxJob *job, TxOutcome *outcome);

static int my_seat;
static MemoryContext request_context;
static Oid replayed_relid = InvalidOid;
static bool is_first_round; /* of this database, since the server started */
static TxTtlPass ttl_pass;
static bool rows_are_due; /* by the ttl of the table that was visited last */

void
tx_worker_init(TxTtlPass pass)
{
	ttl_pass = pass;
}

static void
come_back_later(TxOutcome *outcome, int64 delay)
{
	outcome->due = GetCurrentTimestamp();
	outcome->hold_off = delay;
}

/*
 * Comparing keys can run functions that need a snapshot.  As in VACUUM, the flag keeps ours from
 * holding back anything, however long the task takes; the transaction must then use no xid.
 */
static void
start_unobtrusive_transaction(void)
{
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	LWLockAcquire(ProcArrayLock, LW_EXCLUSIVE);
	MyProc->statusFlags |= PROC_IN_VACUUM;
	ProcGlobal->statusFlags[MyProc->pgxactoff] = MyProc->statusFlags;
	LWLockRelease(ProcArrayLock);
	PushActiveSnapshot(GetTransactionSnapshot());
}

static void
finish_transaction(void)
{
	PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(request_context);
}

static void
describe_table(void *name)
{
	errcontext("maintenance of txtable table %s", (const char *) name);
}

/* Returns whether an xid should be used up afterwards. */
static bool
act_as_owner(Relation rel, TableAction action, TxOutcome *outcome)
{
	char *name = quote_qualified_identifier(get_namespace_name(RelationGetNamespace(rel)),
											RelationGetRelationName(rel));
	ErrorContextCallback context = {error_context_stack, describe_table, name};
	TxIdentity identity;
	TxJob job;

	pgstat_report_activity(STATE_RUNNING, psprintf("txtable: maintain %s", name));
	error_context_stack = &context;
	tx_become_owner(rel->rd_rel->relowner, &identity);

	tx_job_init(&job, rel, false);
	action(&job, outcome);

	tx_restore_identity(&identity);
	error_context_stack = context.previous;
	return job.wants_xid;
}

static void
with_table(Oid relid, TableAction action, TxOutcome *outcome)
{
	Oid table;
	Relation rel;
	bool wants_xid = false;

	start_unobtrusive_transaction();
	if (OidIsValid(replayed_relid) && replayed_relid != relid)
		tx_table_forget(replayed_relid);
	replayed_relid = relid;

	table = IndexGetRelation(relid, true);
	if ((OidIsValid(table) && !ConditionalLockRelationOid(table, AccessShareLock)) ||
		!ConditionalLockRelationOid(relid, AccessShareLock))
		come_back_later(outcome, tx_naps(1));
	else
	{
		tx_seat_announce(my_seat, OidIsValid(table) ? table : relid, relid);
		rel = try_relation_open(relid, NoLock);
		if (rel != NULL && !RELATION_IS_OTHER_TEMP(rel) &&
			(tx_is_txtable(rel) || (OidIsValid(table) && tx_index_has_tree(rel))))
			wants_xid = act_as_owner(rel, action, outcome);
		else
			outcome->gone = true;
		if (rel != NULL)
			relation_close(rel, NoLock);
		tx_seat_announce(my_seat, InvalidOid, InvalidOid);
	}
	finish_transaction();

	if (wants_xid)
	{
		StartTransactionCommand();
		(void) GetTopTransactionId();
		CommitTransactionCommand();
		MemoryContextSwitchTo(request_context);
	}
}

/*
 * Queries that began during the chore hold its inputs on disk.  Most end soon, and waiting a little
 * for them keeps the next chore from needing room on top of that.
 */
static bool
run_chore_and_tidy(TxJob *job, const TxPlan *plan, int start)
{
	TimestampTz began = GetCurrentTimestamp();
	int64 patience;

	if (!tx_plan_run_one(job, plan, start))
		return false;

	patience = Min((GetCurrentTimestamp() - began) / 4, USECS_PER_SEC);
	tx_expire(job);
	for (; patience >= TIDY_PAUSE_MS * 1000 && tx_table_refresh(job->rel)->manifest->ngarbage > 0 &&
		   !job->wants_xid;
		 patience -= TIDY_PAUSE_MS * 1000)
	{
		(void) WaitLatch(MyLatch, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, TIDY_PAUSE_MS,
						 PG_WAIT_EXTENSION);
		tx_collect_garbage(job);
	}
	return true;
}

static void
look_at_ttl(TxJob *job, TxOutcome *outcome)
{
	TimestampTz next_look = tx_ttl_next_look(job->rel, &rows_are_due);

	outcome->due = Min(outcome->due, next_look);
}

/* Expiry comes first and often: it is cheap, and it frees the space that the rest needs. */
static void
maintain(TxJob *job, TxOutcome *outcome)
{
	Oid relid = job->relid;
	TxTableStatus status;
	TxPlan plan;
	bool progressed;
	int start = 0;

	if (!tx_table(job->rel)->options.auto_maintenance)
	{
		tx_queue_set_backlog(relid, 0, 0, 0);
		outcome->caught_up = true;
		return;
	}

	tx_expire(job);
	progressed = tx_policy_wants_flush(tx_table_refresh(job->rel)) ? tx_flush(job) : tx_decide(job);

	tx_policy_plan(relid, tx_table_refresh(job->rel), &plan);
	tx_queue_set_backlog(relid, plan.nchores > 0 ? plan.chores[0].urgency : 0, plan.pressure,
						 plan.read_price);
	tx_queue_status(relid, &status);

	/* After a failure, the most urgent bucket may be the damaged one: the rest get their turn. */
	if (status.failures > 0 && plan.nchores > 0)
		start = (int) pg_prng_uint64_range(&pg_global_prng_state, 0, plan.nchores - 1);
	else if (plan.nworkers > status.nworkers)
		tx_queue_post(MyDatabaseId, relid, GetCurrentTimestamp(), 0);
	progressed |= run_chore_and_tidy(job, &plan, start);
	tx_correct_row_counts(job->rel);
	if (progressed && plan.nchores <= 1 && tx_table_is_scanned(relid))
		tx_prepare_for_scans(job, false);

	if (progressed)
		outcome->due = GetCurrentTimestamp();
	else if (status.nworkers > 1)
		outcome->due = GetCurrentTimestamp() + tx_naps(1);
	else if (job->skipped || plan.next_look <= GetCurrentTimestamp())
		come_back_later(outcome, tx_naps(1));
	else
	{
		outcome->due = plan.next_look;
		outcome->caught_up = plan.nchores == 0;
	}
	look_at_ttl(job, outcome);
}

/* A round only finds work; the queue decides in which order it is done. */
static void
inspect(TxJob *job, TxOutcome *outcome)
{
	const TxTable *table;
	TxPlan plan;

	tx_sweep_table(job);
	if (!tx_table(job->rel)->options.auto_maintenance)
		return;

	tx_expire(job);
	tx_correct_row_counts(job->rel);
	table = tx_table_refresh(job->rel);
	tx_policy_plan(job->relid, table, &plan);
	outcome->due =
		plan.nchores > 0 || tx_policy_wants_flush(table) ? GetCurrentTimestamp() : plan.next_look;

	/* A restart has emptied the cache, and left no word of which tables are scanned. */
	if (is_first_round)
		tx_prepare_for_scans(job, true);
	look_at_ttl(job, outcome);
}

static void
recover_from_error(TxOutcome *outcome)
{
	ErrorData *error;

	HOLD_INTERRUPTS();
	MemoryContextSwitchTo(request_context);
	error = CopyErrorData();
	*outcome = (TxOutcome){.due = TX_NEVER};
	if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		come_back_later(outcome, tx_naps(1));
	else
	{
		EmitErrorReport();
		outcome->error = error->message;
	}
	AbortOutOfAnyTransaction();
	FlushErrorState();
	MemoryContextSwitchTo(request_context);
	RESUME_INTERRUPTS();
}

static TxOutcome
attempt(Action action, Oid relid)
{
	static TxOutcome outcome; /* static, to survive the jump */

	outcome = (TxOutcome){.due = TX_NEVER};
	PG_TRY();
	{
		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		action(relid, &outcome);
	}
	PG_CATCH();
	{
		recover_from_error(&outcome);
	}
	PG_END_TRY();
	return outcome;
}

static void
maintain_table(Oid relid, TxOutcome *outcome)
{
	rows_are_due = false;
	with_table(relid, maintain, outcome);
	if (rows_are_due && tx_seat_claim_ttl(my_seat))
	{
		TxTtlOutcome pass = {0};

		tx_seat_announce(my_seat, relid, InvalidOid);
		ttl_pass(relid, &pass);
		tx_seat_announce(my_seat, InvalidOid, InvalidOid);
		tx_queue_report_ttl(relid, &pass);
		outcome->due = Min(outcome->due, pass.not_before);
	}
}

static void
inspect_table(Oid relid, TxOutcome *outcome)
{
	with_table(relid, inspect, outcome);
}

static List *round_tables;

static void
list_and_sweep_database(Oid unused, TxOutcome *outcome)
{
	List *tables;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	pgstat_report_activity(STATE_RUNNING, "txtable: look for work");

	tables = tx_list_tables(GetActiveSnapshot());
	MemoryContextSwitchTo(request_context);
	round_tables = list_copy(tables);
	tx_sweep_database();
	finish_transaction();
}

static TxOutcome
make_round(void)
{
	TxTableStatus of_round;
	TxOutcome outcome;
	ListCell *cell;

	tx_queue_status(InvalidOid, &of_round);
	is_first_round = of_round.visited_at == 0;
	round_tables = NIL;
	outcome = attempt(list_and_sweep_database, InvalidOid);
	outcome.caught_up = true;
	foreach(cell, round_tables)
	{
		Oid relid = lfirst_oid(cell);
		TxTableStatus status;
		TxOutcome found;
		TxSeat seat;

		tx_seat_read(my_seat, &seat);
		if (seat.must_leave)
		{
			come_back_later(&outcome, tx_naps(1));
			break;
		}
		tx_queue_status(relid, &status);
		if (status.failures > 0 && status.not_before > GetCurrentTimestamp())
			continue;
		found = attempt(inspect_table, relid);
		tx_queue_report(relid, &found);
	}
	return outcome;
}

/* Settings meant for a database's users must not stop or mislead its maintenance. */
static void
override_settings(void)
{
	static const char *const settings[][2] = {{"zero_damaged_pages", "off"},
											  {"statement_timeout", "0"},
											  {"transaction_timeout", "0"},
											  {"lock_timeout", "0"},
											  {"default_transaction_isolation", "read committed"},
											  {"default_transaction_read_only", "off"},
											  {"session_replication_role", "origin"},
											  {"txtable.as_of", ""},
											  {"synchronous_commit", "local"}};

	for (size_t i = 0; i < lengthof(settings); i++)
		if (GetConfigOption(settings[i][0], true, false) != NULL)
			SetConfigOption(settings[i][0], settings[i][1], PGC_SUSET, PGC_S_OVERRIDE);
}

/* A table's owner falls back on the server's values of these, not on the first superuser's. */
static void
connect_to(Oid database)
{
	const char *search_path = pstrdup(GetConfigOption("search_path", false, false));
	const char *time_zone = pstrdup(GetConfigOption("TimeZone", false, false));

	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, BGWORKER_BYPASS_ALLOWCONN);
	SetConfigOption("search_path", search_path, PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("TimeZone", time_zone, PGC_SUSET, PGC_S_OVERRIDE);
	override_settings();
}

void
tx_worker_main(Datum arg)
{
	TxOutcome outcome;
	TxSeat seat;

	my_seat = DatumGetInt32(arg);
	pqsignal(SIGTERM, die);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	BackgroundWorkerUnblockSignals();

	tx_seat_read(my_seat, &seat);
	connect_to(seat.database);
	tx_writer_never_rest();
	request_context =
		AllocSetContextCreate(TopMemoryContext, "txtable request", ALLOCSET_DEFAULT_SIZES);
	tx_seat_announce(my_seat, InvalidOid, InvalidOid);

	do
	{
		MemoryContextReset(request_context);
		MemoryContextSwitchTo(request_context);
		tx_seat_read(my_seat, &seat);
		outcome = OidIsValid(seat.relid) ? attempt(maintain_table, seat.relid) : make_round();
		pgstat_report_stat(false);
	} while (tx_seat_advance(my_seat, &outcome));
	proc_exit(0);
}
