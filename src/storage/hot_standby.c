/*
 * hot_standby.c
 *	  What each transaction on a standby has read, and recovery conflicts with it.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "storage/standby.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "compat.h"
#include "storage/hot_standby.h"

/* Of any further storage, a transaction may have read every state, if it has the table locked. */
#define NOTES_PER_READER 32

#define FIRST_PAUSE_US 1000
#define LONGEST_PAUSE_US 100000

typedef struct Note
{
	uint64 storage_id;
	uint64 first_log_end;
	TxVersion last_version;
} Note;

typedef struct Reader
{
	slock_t mutex;
	bool overflowed;
	int count;
	Note notes[NOTES_PER_READER];
} Reader;

static Reader *readers;
static Reader *me; /* NULL unless this transaction takes notes */

void
tx_standby_begin_notes(void)
{
	if (RecoveryInProgress())
		me = &readers[TX_MY_BACKEND_INDEX];
}

void
tx_standby_end_notes(void)
{
	if (me == NULL)
		return;
	SpinLockAcquire(&me->mutex);
	me->count = 0;
	me->overflowed = false;
	SpinLockRelease(&me->mutex);
	me = NULL;
}

static Note *
find_note(Reader *reader, uint64 storage_id)
{
	for (int i = 0; i < reader->count; i++)
	{
		if (reader->notes[i].storage_id == storage_id)
			return &reader->notes[i];
	}
	return NULL;
}

void
tx_standby_note_read(uint64 storage_id, uint64 log_end, TxVersion last_version)
{
	Note *note;

	if (likely(me == NULL))
		return;
	note = find_note(me, storage_id);
	SpinLockAcquire(&me->mutex);
	if (note != NULL)
		note->last_version = last_version;
	else if (me->count < NOTES_PER_READER)
		me->notes[me->count++] = (Note){storage_id, log_end, last_version};
	else
		me->overflowed = true;
	SpinLockRelease(&me->mutex);
}

static bool
may_know_files(VirtualTransactionId transaction, const TxRemoval *removal)
{
	int backend = TX_VXID_BACKEND_INDEX(transaction);
	const Note *note;
	Reader copy;

	if (backend < 0 || backend >= MaxBackends)
		return false;
	SpinLockAcquire(&readers[backend].mutex);
	copy = readers[backend];
	SpinLockRelease(&readers[backend].mutex);

	note = find_note(&copy, removal->storage.id);
	if (note == NULL)
		return copy.overflowed;
	for (int i = 0; i < removal->nlives; i++)
	{
		if (note->last_version >= removal->lives[i].version &&
			note->first_log_end < removal->lives[i].log_offset)
			return true;
	}
	return removal->nlives == 0;
}

/* The server's lists of transactions end with an invalid one. */
static bool
is_listed(const VirtualTransactionId *list, VirtualTransactionId transaction)
{
	while (VirtualTransactionIdIsValid(*list) && !VirtualTransactionIdEquals(*list, transaction))
		list++;
	return VirtualTransactionIdIsValid(*list);
}

/* Narrows the server's list, which lasts until it is next asked for one. */
static VirtualTransactionId *
find_conflicts(const TxRemoval *removal, TransactionId xid)
{
	VirtualTransactionId *list = GetConflictingVirtualXIDs(xid, removal->storage.database);
	const VirtualTransactionId *lockers = NULL;
	int count = 0;

	for (int i = 0; VirtualTransactionIdIsValid(list[i]); i++)
	{
		if (!may_know_files(list[i], removal))
			continue;
		if (lockers == NULL && OidIsValid(removal->relid))
		{
			LOCKTAG tag;

			SET_LOCKTAG_RELATION(tag, removal->storage.database, removal->relid);
			lockers = GetLockConflicts(&tag, AccessExclusiveLock, NULL);
		}
		if (lockers == NULL || is_listed(lockers, list[i]))
			list[count++] = list[i];
	}
	SetInvalidVirtualTransactionId(list[count]);
	return list;
}

static bool
patience_is_over(TimestampTz now)
{
	TimestampTz received;
	bool streamed;
	int delay;

	GetXLogReceiptTime(&received, &streamed);
	delay = streamed ? max_standby_streaming_delay : max_standby_archive_delay;
	return delay >= 0 && now >= TimestampTzPlusMilliseconds(received, delay);
}

/* As the server waits for a conflict with snapshots; it offers that only for all that are old. */
static void
wait_or_cancel(VirtualTransactionId *list)
{
	const ProcSignalReason reason = PROCSIG_RECOVERY_CONFLICT_SNAPSHOT;
	TimestampTz start = GetCurrentTimestamp();
	long pause = FIRST_PAUSE_US;
	bool logged = false;

	while (VirtualTransactionIdIsValid(*list))
	{
		TimestampTz now = GetCurrentTimestamp();

		CHECK_FOR_INTERRUPTS();
		if (VirtualXactLock(*list, false))
		{
			list++;
			pause = FIRST_PAUSE_US;
			continue;
		}
		if (log_recovery_conflict_waits && !logged &&
			TimestampDifferenceExceeds(start, now, DeadlockTimeout))
		{
			LogRecoveryConflict(reason, start, now, list, true);
			logged = true;
		}
		if (patience_is_over(now))
			(void) CancelVirtualTransaction(*list, reason);

		pgstat_report_wait_start(WAIT_EVENT_RECOVERY_CONFLICT_SNAPSHOT);
		pg_usleep(pause);
		pgstat_report_wait_end();
		pause = Min(pause * 2, LONGEST_PAUSE_US);
	}
	if (logged)
		LogRecoveryConflict(reason, start, GetCurrentTimestamp(), NULL, false);
}

void
tx_standby_resolve_conflict(const TxRemoval *removal)
{
	uint64 next_xid = U64FromFullTransactionId(ReadNextFullTransactionId());

	/* An xid that no WAL has mentioned yet stands for every snapshot; none is as old as an epoch.
	 */
	uint64 xid = Min(removal->xid, next_xid);

	Assert(AmStartupProcess() && removal->xid != 0);
	if (next_xid - xid < MaxTransactionId / 2)
		wait_or_cancel(find_conflicts(removal, (TransactionId) xid));
}

void
tx_standby_shmem_request(void)
{
	RequestAddinShmemSpace(mul_size(sizeof(Reader), MaxBackends));
}

void
tx_standby_shmem_startup(void)
{
	bool found;

	readers = ShmemInitStruct("txtable readers", mul_size(sizeof(Reader), MaxBackends), &found);
	for (int i = 0; i < MaxBackends && !found; i++)
	{
		memset(&readers[i], 0, sizeof(Reader));
		SpinLockInit(&readers[i].mutex);
	}
}
