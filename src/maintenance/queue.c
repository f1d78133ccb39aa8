/*
 * queue.c
 *	  The shared memory through which writers, workers and the launcher speak.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/hsearch.h"
#include "utils/timestamp.h"

#include "maintenance/queue.h"
#include "maintenance/settings.h"

#define QUEUE_SIZE 4096
#define QUEUE_NAME "txtable queue"

/* A second of waiting counts as one unit of urgency, so the cap bounds how long others starve. */
#define MAX_URGENCY 8.0

/* The launcher would have seated a request by now, had there been room. */
#define SEATING_DELAY (200 * 1000)

#define PRESSURE_LIFETIME (5 * USECS_PER_SEC)

typedef struct Key
{
	Oid database;
	Oid relid;
} Key;

typedef struct Entry
{
	Key key;
	TxTableStatus status;
} Entry;

typedef struct Pool
{
	Latch *launcher;
	bool starved;
	TxSeat seats[TX_MAX_WORKERS];
} Pool;

static const TxTableStatus idle_status = {.due = TX_NEVER};

static LWLock *lock; /* covers the two below */
static HTAB *entries;
static Pool *pool;

static TxTableStatus *
find_status(Oid database, Oid relid)
{
	Key key = {database, relid};
	Entry *entry = hash_search(entries, &key, HASH_FIND, NULL);

	return entry != NULL ? &entry->status : NULL;
}

/* Removes an idle table's entry.  A round finds the others' work, so it displaces any request. */
static bool
make_room(bool for_round)
{
	HASH_SEQ_STATUS scan;
	Entry *entry;

	hash_seq_init(&scan, entries);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		if (entry->status.nworkers == 0 &&
			(entry->status.due == TX_NEVER || (for_round && OidIsValid(entry->key.relid))))
		{
			hash_seq_term(&scan);
			hash_search(entries, &entry->key, HASH_REMOVE, NULL);
			return true;
		}
	}
	return false;
}

/* NULL if the queue is full. */
static TxTableStatus *
enter_status(Oid database, Oid relid)
{
	Key key = {database, relid};
	TxTableStatus *status = find_status(database, relid);
	Entry *entry;

	if (status != NULL)
		return status;
	if (hash_get_num_entries(entries) >= QUEUE_SIZE && !make_room(!OidIsValid(relid)))
		return NULL;
	entry = hash_search(entries, &key, HASH_ENTER_NULL, NULL);
	if (entry == NULL)
		return NULL;
	entry->status = idle_status;
	return &entry->status;
}

static void
unlock_and_wake_launcher(void)
{
	Latch *launcher = pool->launcher;

	LWLockRelease(lock);
	if (launcher != NULL)
		SetLatch(launcher);
}

void
tx_queue_post(Oid database, Oid relid, TimestampTz due, double urgency)
{
	TxTableStatus *status;
	bool known;

	/* Every commit comes here, and nearly always finds its request made. */
	LWLockAcquire(lock, LW_SHARED);
	status = find_status(database, relid);
	known = status != NULL && status->due <= due;
	LWLockRelease(lock);
	if (known)
		return;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	status = enter_status(database, relid);
	if (status != NULL)
	{
		status->due = Min(status->due, due);
		status->urgency = Max(status->urgency, urgency);
	}
	unlock_and_wake_launcher();
}

void
tx_queue_retry_now(Oid relid)
{
	TxTableStatus *status;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	status = find_status(MyDatabaseId, relid);
	if (status != NULL)
		status->not_before = status->ttl.not_before = 0;
	unlock_and_wake_launcher();
}

void
tx_queue_count_bytes(Oid relid, int64 writer_bytes, int64 maintenance_bytes)
{
	TxTableStatus *status;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	status = enter_status(MyDatabaseId, relid);
	if (status != NULL)
	{
		status->writer_bytes += writer_bytes;
		status->maintenance_bytes += maintenance_bytes;
	}
	LWLockRelease(lock);
}

void
tx_queue_set_backlog(Oid relid, double urgency, double pressure, int64 read_price)
{
	TxTableStatus *status;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	status = find_status(MyDatabaseId, relid);
	if (status != NULL)
	{
		status->urgency = urgency;
		status->pressure = pressure;
		status->read_price = read_price;

		/* With no deltas it was old snapshots that had the waste, and nothing can help those. */
		if (read_price == 0)
			status->read_waste = 0;
	}
	LWLockRelease(lock);
}

void
tx_queue_note_scan(Oid relid, int64 waste)
{
	TimestampTz now = GetCurrentTimestamp();
	TxTableStatus *status;
	TimestampTz due = TX_NEVER;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	status = enter_status(MyDatabaseId, relid);
	if (status != NULL)
	{
		status->scanned_at = now;
		status->read_waste += waste;

		/* A worker that finds nothing to do is not called back at once. */
		if (waste > 0 && status->read_waste >= status->read_price)
			due = Max(now, status->visited_at + tx_naps(TX_IDLE_AGE));
	}
	LWLockRelease(lock);
	if (due != TX_NEVER)
		tx_queue_post(MyDatabaseId, relid, due, 0);
}

void
tx_queue_spend_read_waste(Oid relid, int64 price)
{
	TxTableStatus *status;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	status = find_status(MyDatabaseId, relid);
	if (status != NULL)
		status->read_waste = Max(status->read_waste - price, 0);
	LWLockRelease(lock);
}

static void
copy_error(char *copy, const char *error)
{
	strlcpy(copy, error, pg_mbcliplen(error, (int) strlen(error), TX_ERROR_BYTES - 1) + 1);
}

static void
record_failure(TxTableStatus *status, const char *error, TimestampTz now)
{
	copy_error(status->last_error, error);
	status->failed_at = now;
	status->not_before = now + tx_naps(Min(1 << Min(status->failures, 16), TX_LONGEST_BACKOFF));
	status->due = Min(status->due, now);
	status->failures++;
}

static void
record_outcome(Oid database, Oid relid, const TxOutcome *outcome)
{
	TimestampTz now = GetCurrentTimestamp();
	bool has_news = outcome->due != TX_NEVER || outcome->error != NULL;
	TxTableStatus *status = has_news ? enter_status(database, relid) : find_status(database, relid);

	if (status == NULL)
		return;
	status->visited_at = now;
	status->due = Min(status->due, outcome->due);
	if (outcome->hold_off > 0)
	{
		status->not_before = Max(status->not_before, now + outcome->hold_off);
		if (status->nworkers == 0)
			status->pressure = 0;
	}

	if (outcome->error != NULL)
		record_failure(status, outcome->error, now);
	else if (outcome->caught_up ||
			 (outcome->hold_off == 0 && now > status->failed_at + tx_naps(2 * TX_LONGEST_BACKOFF)))
		status->failures =
			0; /* a busy table never catches up, but a lasting fault would have recurred */

	/* A table that is being created looks gone too, but its commit posts a request. */
	if (outcome->gone && status->nworkers == 0 && status->due == TX_NEVER)
		hash_search(entries, &(Key){database, relid}, HASH_REMOVE, NULL);
}

void
tx_queue_report(Oid relid, const TxOutcome *outcome)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	record_outcome(MyDatabaseId, relid, outcome);
	unlock_and_wake_launcher();
}

void
tx_queue_set_ttl_floor(Oid relid, const TxTtlFloor *floor)
{
	TxTableStatus *status;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	status = enter_status(MyDatabaseId, relid);
	if (status != NULL)
		status->ttl.floor = *floor;
	LWLockRelease(lock);
}

static void
record_ttl_outcome(TxTtlStatus *ttl, const TxTtlOutcome *outcome)
{
	if (outcome->error != NULL)
	{
		copy_error(ttl->last_error, outcome->error);
		ttl->failed_at = GetCurrentTimestamp();
		ttl->failures++;
	}
	else if (!outcome->goes_on && !ttl->cycle_has_failed)
		ttl->failures = 0;
	ttl->cycle_has_failed = outcome->goes_on && (ttl->cycle_has_failed || outcome->error != NULL);
	ttl->nleft = outcome->goes_on ? ttl->nleft + outcome->nleft : 0;
	ttl->not_before = outcome->not_before;
}

void
tx_queue_report_ttl(Oid relid, const TxTtlOutcome *outcome)
{
	TxTableStatus *status;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	status = find_status(MyDatabaseId, relid);
	if (status != NULL)
		record_ttl_outcome(&status->ttl, outcome);
	LWLockRelease(lock);
}

void
tx_queue_status(Oid relid, TxTableStatus *copy)
{
	const TxTableStatus *status;

	LWLockAcquire(lock, LW_SHARED);
	status = find_status(MyDatabaseId, relid);
	*copy = status != NULL ? *status : idle_status;
	LWLockRelease(lock);
}

double
tx_queue_pressure(Oid relid)
{
	const TxTableStatus *status;
	double pressure = 0;

	LWLockAcquire(lock, LW_SHARED);
	status = find_status(MyDatabaseId, relid);
	if (status != NULL && status->pressure > 0 && status->failures == 0 &&
		(status->nworkers > 0 || GetCurrentTimestamp() < status->visited_at + PRESSURE_LIFETIME))
		pressure = status->pressure;
	LWLockRelease(lock);
	return pressure;
}

void
tx_seat_read(int seat, TxSeat *copy)
{
	LWLockAcquire(lock, LW_SHARED);
	*copy = pool->seats[seat];
	LWLockRelease(lock);
}

void
tx_seat_announce(int seat, Oid locked_relid, Oid locked_index)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	pool->seats[seat].pid = MyProcPid;
	pool->seats[seat].locked_relid = locked_relid;
	pool->seats[seat].locked_index = locked_index;
	LWLockRelease(lock);
}

void
tx_seat_evict(int seat)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	pool->seats[seat].must_leave = true;
	LWLockRelease(lock);
}

bool
tx_seat_claim_ttl(int seat)
{
	TxSeat *mine = &pool->seats[seat];
	bool claimed;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	Assert(mine->has_request && !mine->applies_ttl);
	claimed = find_status(mine->database, mine->relid)->ttl.not_before <= GetCurrentTimestamp();
	for (const TxSeat *other = pool->seats; other < pool->seats + TX_MAX_WORKERS; other++)
		if (other->applies_ttl && other->database == mine->database && other->relid == mine->relid)
			claimed = false;
	mine->applies_ttl = claimed;
	LWLockRelease(lock);
	return claimed;
}

/* The most pressing request that is due.  Those of other databases must be overdue to count. */
static Entry *
choose_request(Oid database, TimestampTz *next_due)
{
	TimestampTz now = GetCurrentTimestamp();
	HASH_SEQ_STATUS scan;
	Entry *entry;
	Entry *best = NULL;
	double best_score = -1;

	*next_due = TX_NEVER;
	hash_seq_init(&scan, entries);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		TimestampTz due = Max(entry->status.due, entry->status.not_before);
		bool elsewhere = OidIsValid(database) && entry->key.database != database;
		double score;

		*next_due = Min(*next_due, due);
		if (due > now - (elsewhere ? SEATING_DELAY : 0))
			continue;
		score = Min(entry->status.urgency, MAX_URGENCY) + (double) (now - due) / USECS_PER_SEC;
		if (score > best_score)
		{
			best = entry;
			best_score = score;
		}
	}
	return best;
}

static void
take_request(TxSeat *seat, Entry *entry)
{
	entry->status.due = TX_NEVER;
	entry->status.nworkers++;
	seat->database = entry->key.database;
	seat->relid = entry->key.relid;
	seat->has_request = true;
}

static void
end_request(TxSeat *seat, const TxOutcome *outcome)
{
	if (!seat->has_request)
		return;
	find_status(seat->database, seat->relid)->nworkers--;
	record_outcome(seat->database, seat->relid, outcome);
	seat->has_request = seat->applies_ttl = false;
	seat->locked_relid = seat->locked_index = InvalidOid;
}

bool
tx_seat_fill(int seat, TimestampTz *next_due)
{
	Entry *entry;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	Assert(!OidIsValid(pool->seats[seat].database));
	entry = choose_request(InvalidOid, next_due);
	if (entry != NULL)
		take_request(&pool->seats[seat], entry);
	LWLockRelease(lock);
	return entry != NULL;
}

bool
tx_seat_advance(int seat, const TxOutcome *outcome)
{
	TxSeat *mine = &pool->seats[seat];
	TimestampTz next_due;
	Entry *entry;
	bool stays;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	end_request(mine, outcome);
	entry = choose_request(mine->database, &next_due);
	stays = entry != NULL && entry->key.database == mine->database && !mine->must_leave &&
			seat < tx_max_workers;
	if (stays)
		take_request(mine, entry);
	unlock_and_wake_launcher();
	return stays;
}

void
tx_seat_free(int seat, const TxOutcome *outcome)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	end_request(&pool->seats[seat], outcome);
	pool->seats[seat] = (TxSeat){0};
	LWLockRelease(lock);
}

static void
detach_launcher(int code, Datum arg)
{
	LWLockReleaseAll();
	LWLockAcquire(lock, LW_EXCLUSIVE);
	pool->launcher = NULL;
	LWLockRelease(lock);
}

void
tx_queue_attach_launcher(void)
{
	before_shmem_exit(detach_launcher, 0);
	LWLockAcquire(lock, LW_EXCLUSIVE);
	pool->launcher = MyLatch;
	LWLockRelease(lock);
}

void
tx_queue_keep_databases(List *databases)
{
	HASH_SEQ_STATUS scan;
	Entry *entry;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	hash_seq_init(&scan, entries);
	while ((entry = hash_seq_search(&scan)) != NULL)
		if (entry->status.nworkers == 0 && !list_member_oid(databases, entry->key.database))
			hash_search(entries, &entry->key, HASH_REMOVE, NULL);
	LWLockRelease(lock);
}

void
tx_queue_set_starved(bool starved)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	pool->starved = starved;
	LWLockRelease(lock);
}

bool
tx_queue_is_starved(void)
{
	bool starved;

	LWLockAcquire(lock, LW_SHARED);
	starved = pool->starved || pool->launcher == NULL;
	LWLockRelease(lock);
	return starved;
}

void
tx_queue_shmem_request(void)
{
	RequestAddinShmemSpace(add_size(sizeof(Pool), hash_estimate_size(QUEUE_SIZE, sizeof(Entry))));
	RequestNamedLWLockTranche(QUEUE_NAME, 1);
}

void
tx_queue_shmem_startup(void)
{
	HASHCTL control = {.keysize = sizeof(Key), .entrysize = sizeof(Entry)};
	bool found;

	lock = &GetNamedLWLockTranche(QUEUE_NAME)->lock;
	entries = ShmemInitHash(QUEUE_NAME, QUEUE_SIZE, QUEUE_SIZE, &control,
							HASH_ELEM | HASH_BLOBS | HASH_FIXED_SIZE);
	pool = ShmemInitStruct("txtable pool", sizeof(Pool), &found);
	if (!found)
		memset(pool, 0, sizeof(Pool));
}
