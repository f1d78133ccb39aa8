/*
 * launcher.c
 *	  Posts rounds of the databases, seats workers, and has them yield to those who wait for them.
 */
#include "postgres.h"

#include <signal.h>
#include <unistd.h>

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "postmaster/syslogger.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lock.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "maintenance/launcher.h"
#include "maintenance/queue.h"
#include "maintenance/settings.h"
#include "storage/backup.h"
#include "storage/directory.h"

#define WATCH_INTERVAL (50 * 1000) /* microseconds between looks at what workers hold up */
#define RESTART_SECONDS 5

static BackgroundWorkerHandle *handles[TX_MAX_WORKERS];
static TimestampTz starved_until = 0;

static void
describe_process(BackgroundWorker *process, const char *name, const char *function)
{
	memset(process, 0, sizeof(*process));
	process->bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
	process->bgw_start_time = BgWorkerStart_RecoveryFinished;
	strlcpy(process->bgw_library_name, "txtable", sizeof(process->bgw_library_name));
	strlcpy(process->bgw_function_name, function, sizeof(process->bgw_function_name));
	strlcpy(process->bgw_name, name, sizeof(process->bgw_name));
	strlcpy(process->bgw_type, name, sizeof(process->bgw_type));
}

void
tx_launcher_register(void)
{
	BackgroundWorker launcher;

	if (IsBinaryUpgrade)
		return;
	describe_process(&launcher, "txtable launcher", "tx_launcher_main");
	launcher.bgw_restart_time = RESTART_SECONDS;
	RegisterBackgroundWorker(&launcher);
}

/* Also forgets the requests of databases that have been dropped. */
static List *
list_databases(void)
{
	MemoryContext caller = CurrentMemoryContext;
	List *databases = NIL;
	Relation catalog;
	TableScanDesc scan;
	HeapTuple tuple;

	StartTransactionCommand();
	(void) GetTransactionSnapshot();
	catalog = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(catalog, 0, NULL);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database form = (Form_pg_database) GETSTRUCT(tuple);
		MemoryContext transaction = MemoryContextSwitchTo(caller);

		if (!database_is_invalid_form(form))
			databases = lappend_oid(databases, form->oid);
		MemoryContextSwitchTo(transaction);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);

	tx_queue_keep_databases(databases);
	return databases;
}

/* A database that never had a txtable table has no directory, and is never connected to. */
static void
post_rounds(TimestampTz now)
{
	ListCell *cell;

	foreach(cell, list_databases())
		if (access(tx_database_path(lfirst_oid(cell)), F_OK) == 0)
			tx_queue_post(lfirst_oid(cell), InvalidOid, now, 0);
}

/* A lock is refused when it conflicts with one that is held, and also with one that is awaited. */
static bool
is_contested(const LOCKTAG *tag, LOCKMODE mode)
{
	if (LockAcquire(tag, mode, true, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(tag, mode, true);
	return false;
}

/* Commands that need a database to themselves lock it against new connections first. */
static bool
database_is_contested(Oid database)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database, 0);
	return is_contested(&tag, RowExclusiveLock);
}

static bool
table_is_contested(Oid database, Oid relid)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, database, relid);
	return OidIsValid(relid) && is_contested(&tag, AccessShareLock);
}

static void
postpone(int seat, const char *error)
{
	TxOutcome outcome = {.due = GetCurrentTimestamp(), .hold_off = tx_naps(1), .error = error};

	tx_seat_free(seat, &outcome);
}

static bool
any_worker_running(void)
{
	for (int seat = 0; seat < TX_MAX_WORKERS; seat++)
		if (handles[seat] != NULL)
			return true;
	return false;
}

static void
watch_worker(int number)
{
	TxSeat seat;
	pid_t pid;

	if (GetBackgroundWorkerPid(handles[number], &pid) == BGWH_STOPPED)
	{
		postpone(number, "the worker exited before it had finished");
		pfree(handles[number]);
		handles[number] = NULL;
		return;
	}

	tx_seat_read(number, &seat);
	if (seat.pid == 0 || seat.pid != pid || !seat.has_request)
		return;
	if (database_is_contested(seat.database))
	{
		tx_seat_evict(number);
		(void) kill(pid, SIGINT);
	}
	else if (table_is_contested(seat.database, seat.locked_relid) ||
			 table_is_contested(seat.database, seat.locked_index))
		(void) kill(pid, SIGINT);
}

static void
start_worker(int number)
{
	BackgroundWorker worker;
	MemoryContext caller;
	TxSeat seat;
	bool started;

	tx_seat_read(number, &seat);
	if (!list_member_oid(list_databases(), seat.database))
	{
		tx_seat_free(number, &(TxOutcome){.due = TX_NEVER, .gone = true});
		return;
	}
	if (database_is_contested(seat.database))
	{
		postpone(number, NULL);
		return;
	}

	describe_process(&worker, "txtable worker", "tx_worker_main");
	worker.bgw_restart_time = BGW_NEVER_RESTART;
	worker.bgw_main_arg = Int32GetDatum(number);
	worker.bgw_notify_pid = MyProcPid;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	started = RegisterDynamicBackgroundWorker(&worker, &handles[number]);
	MemoryContextSwitchTo(caller);

	if (!started)
	{
		handles[number] = NULL;
		starved_until = GetCurrentTimestamp() + tx_naps(1);
		tx_seat_free(number, &(TxOutcome){.due = GetCurrentTimestamp()});
	}

	/* A smaller pool than was asked for is no cause for alarm. */
	if (!any_worker_running() && !tx_queue_is_starved())
		ereport(LOG, errmsg("txtable maintenance is waiting for a free worker slot"),
				errhint("Consider increasing max_worker_processes."));
	tx_queue_set_starved(!any_worker_running());
}

/* Returns when to look again. */
static TimestampTz
tend_pool(void)
{
	TimestampTz next = TX_NEVER;

	for (int seat = 0; seat < TX_MAX_WORKERS; seat++)
		if (handles[seat] != NULL)
			watch_worker(seat);

	for (int seat = 0; seat < tx_max_workers && next == TX_NEVER; seat++)
	{
		while (handles[seat] == NULL)
		{
			next = starved_until;
			if (starved_until > GetCurrentTimestamp() || !tx_seat_fill(seat, &next))
				break;
			next = TX_NEVER;
			start_worker(seat);
		}
	}
	return any_worker_running() ? Min(next, GetCurrentTimestamp() + WATCH_INTERVAL) : next;
}

/* Nobody would watch them otherwise, and the next launcher must find the seats free. */
static void
stop_workers(int code, Datum arg)
{
	LWLockReleaseAll();
	for (int seat = 0; seat < TX_MAX_WORKERS; seat++)
		if (handles[seat] != NULL)
			TerminateBackgroundWorker(handles[seat]);
	for (int seat = 0; seat < TX_MAX_WORKERS; seat++)
		if (handles[seat] == NULL || WaitForBackgroundWorkerShutdown(handles[seat]) == BGWH_STOPPED)
			postpone(seat, NULL);
}

void
tx_launcher_main(Datum arg)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "txtable launcher", ALLOCSET_DEFAULT_SIZES);
	TimestampTz last_round = 0;

	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGINT, SIG_IGN);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
	tx_queue_attach_launcher();
	before_shmem_exit(stop_workers, 0);

	/* The postmaster has said it too, but before the collector's log began. */
	if (Logging_collector)
		tx_log_backup_problems();

	while (!ShutdownRequestPending)
	{
		TimestampTz now = GetCurrentTimestamp();
		TimestampTz next;

		MemoryContextSwitchTo(context);
		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		if (now < last_round || now >= last_round + tx_naps(TX_ROUND_INTERVAL))
		{
			tx_remove_leftovers();
			post_rounds(now);
			last_round = now;
		}
		next = tend_pool();
		next = Min(next, last_round + tx_naps(TX_ROUND_INTERVAL));
		next = Min(next, now + USECS_PER_HOUR);
		MemoryContextReset(context);

		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 TimestampDifferenceMilliseconds(GetCurrentTimestamp(), next),
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
	}

	/* A status of zero would keep the postmaster from starting another. */
	proc_exit(1);
}
