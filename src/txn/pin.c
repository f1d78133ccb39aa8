/*
 * pin.c
 *	  The shared clock, and each backend's time on it.
 *
 * The clock starts at the time of day, in microseconds, so that its ticks differ from those stored
 * before a restart, or by the primary that this server has replaced.
 */
#include "postgres.h"

#include "access/transam.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "storage/hot_standby.h"
#include "txn/pin.h"
#include "txn/table.h"

typedef union Pin
{
	pg_atomic_uint64 since; /* zero if none */
	char padding[PG_CACHE_LINE_SIZE];
} Pin;

typedef struct PinTable
{
	Pin clock;
	Pin first_tick;
	Pin pins[FLEXIBLE_ARRAY_MEMBER];
} PinTable;

static PinTable *shared;
static bool pinned;

void
tx_pin_files(void)
{
	if (pinned)
		return;
	pinned = true;
	tx_standby_begin_notes();
	pg_atomic_write_u64(&shared->pins[TX_MY_BACKEND_INDEX].since,
						pg_atomic_read_u64(&shared->clock.since));
	pg_memory_barrier(); /* before the manifest is read */
}

bool
tx_files_are_pinned(void)
{
	return pinned;
}

uint64
tx_pin_clock_advance(void)
{
	return pg_atomic_add_fetch_u64(&shared->clock.since, 1);
}

bool
tx_pin_clock_has_shown(uint64 tick)
{
	return tick >= pg_atomic_read_u64(&shared->first_tick.since) &&
		   tick <= pg_atomic_read_u64(&shared->clock.since);
}

static uint64
earlier(uint64 horizon, int backend)
{
	uint64 since = pg_atomic_read_u64(&shared->pins[backend].since);

	return since != 0 ? Min(horizon, since) : horizon;
}

/* Readers keep their lock on the table, so only its holders' pins count. */
uint64
tx_pin_horizon(Relation rel)
{
	uint64 horizon = earlier(PG_UINT64_MAX, TX_MY_BACKEND_INDEX);
	VirtualTransactionId *holders;
	LOCKTAG tag;
	int count;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, RelationGetRelid(rel));
	holders = GetLockConflicts(&tag, AccessExclusiveLock, &count);
	for (int i = 0; i < count; i++)
	{
		int backend = TX_VXID_BACKEND_INDEX(holders[i]);

		if (backend >= 0 && backend < MaxBackends)
			horizon = earlier(horizon, backend);
	}
	return horizon;
}

uint64
tx_pin_standby_horizon(void)
{
	TransactionId oldest;

	ProcArrayGetReplicationSlotXmin(&oldest, NULL);
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		const volatile PGPROC *proc = &ProcGlobal->allProcs[i];
		TransactionId xmin = proc->xmin;

		if (proc->pid != 0 && (proc->statusFlags & PROC_AFFECTS_ALL_HORIZONS) != 0 &&
			TransactionIdIsNormal(xmin) &&
			(!TransactionIdIsValid(oldest) || TransactionIdPrecedes(xmin, oldest)))
			oldest = xmin;
	}
	return TransactionIdIsValid(oldest) ? tx_full_xid(oldest) : PG_UINT64_MAX;
}

void
tx_unpin_files(void)
{
	if (pinned)
	{
		pg_atomic_write_u64(&shared->pins[TX_MY_BACKEND_INDEX].since, 0);
		tx_standby_end_notes();
		pinned = false;
	}
}

static Size
shared_size(void)
{
	return add_size(offsetof(PinTable, pins), mul_size(sizeof(Pin), MaxBackends));
}

void
tx_pin_shmem_request(void)
{
	RequestAddinShmemSpace(shared_size());
}

void
tx_pin_shmem_startup(void)
{
	bool found;
	uint64 now = (uint64) Max(GetCurrentTimestamp(), 1);

	shared = ShmemInitStruct("txtable pins", shared_size(), &found);
	if (found)
		return;
	for (int i = 0; i < MaxBackends; i++)
		pg_atomic_init_u64(&shared->pins[i].since, 0);
	pg_atomic_init_u64(&shared->clock.since, now);
	pg_atomic_init_u64(&shared->first_tick.since, now + 1);
}
