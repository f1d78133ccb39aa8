/*
 * locktable.c
 *	  The shared table of key locks.
 *
 * Each gate guards the hash chains of its storages, so a committer that holds the gate can check
 * its keys and publish with no locker in between.  Entries come from one pool, in which
 * each process has an allowance of its own, so that no transaction can take a small one's locks.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "txn/wait.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "txn/locktable.h"

#define CHAINS_PER_GATE 32768
#define OWN_ALLOWANCE 1000 /* a sink's batch */
#define FEW_KEYS 100
#define WHOLE_TABLE_RESERVE 16384
#define NO_ENTRY 0

/* The part of the pool that an entry counts against. */
typedef enum Account
{
	ACCOUNT_OWN,		 /* a transaction's first few locks, for which there is always room */
	ACCOUNT_SHARED,		 /* txtable.max_key_locks */
	ACCOUNT_WHOLE_TABLE, /* WHOLE_TABLE_RESERVE */
	NACCOUNTS
} Account;

typedef struct Entry
{
	uint64 storage;
	uint64 hash;
	TransactionId xid;
	uint32 next;
	int32 owner; /* a process id */
	uint8 mode;
	bool writes;
	bool whole_table;
	bool tentative;
} Entry;

typedef struct Gate
{
	uint32 nlocks;
	uint32 whole_table_chain;
	uint64 npublished;
	uint64 barrier_storage;
	TimestampTz barrier_deadline;
	uint32 chains[CHAINS_PER_GATE];
} Gate;

typedef struct LockTable
{
	slock_t pool_lock;
	uint32 free_entry;
	uint32 never_used; /* entries from here on have not been touched */
	int nused[NACCOUNTS];
	Gate gates[TX_GATES];
	Entry entries[FLEXIBLE_ARRAY_MEMBER];
} LockTable;

/* This transaction's locks on one storage. */
typedef struct LockedStorage
{
	uint64 storage;
	Gate *gate;
	LWLock *gate_lock;
	Oid relid;
	int count;
} LockedStorage;

typedef struct OwnLock
{
	LockedStorage *where;
	uint32 entry;
	SubTransactionId subid;
} OwnLock;

static int max_key_locks = 1000000;
static LockTable *lock_table;

static List *locked_storages;
static OwnLock *own_locks; /* oldest first */
static int nown_locks;
static int own_locks_allocated;

bool
tx_lock_modes_conflict(LockTupleMode a, LockTupleMode b)
{
	/* Key share yields only to exclusive, and share to the two exclusive modes. */
	return (int) a + (int) b >= (int) LockTupleExclusive;
}

/* A database made from a template has the template's storage ids. */
static uint64
storage_key(const TxStorage *storage)
{
	return storage->id ^ ((uint64) storage->database << 32);
}

static Gate *
gate_of(const TxStorage *storage)
{
	return &lock_table->gates[tx_gate_index(storage->id)];
}

static uint32 *
chain_of(Gate *gate, uint64 storage, uint64 hash)
{
	return &gate->chains[((hash ^ storage) >> 20) % CHAINS_PER_GATE];
}

static LockedStorage *
locked_storage(const TxTable *table)
{
	uint64 key = storage_key(&table->storage);
	MemoryContext caller;
	LockedStorage *where;

	if (nown_locks > 0 && own_locks[nown_locks - 1].where->storage == key)
		return own_locks[nown_locks - 1].where;
	for (int i = 0; i < list_length(locked_storages); i++)
	{
		where = list_nth(locked_storages, i);
		if (where->storage == key)
			return where;
	}
	caller = MemoryContextSwitchTo(TopTransactionContext);
	where = palloc(sizeof(LockedStorage));
	*where = (LockedStorage){key, gate_of(&table->storage),
							 tx_gate(tx_gate_index(table->storage.id)), table->relid};
	locked_storages = lappend(locked_storages, where);
	MemoryContextSwitchTo(caller);
	return where;
}

static int
own_allowance(void)
{
	return Min(OWN_ALLOWANCE, max_key_locks / 4);
}

/* Of the lock at this place among the transaction's own, which are released newest first. */
static Account
account_of(int place, bool whole_table)
{
	if (place < own_allowance())
		return ACCOUNT_OWN;
	return whole_table ? ACCOUNT_WHOLE_TABLE : ACCOUNT_SHARED;
}

/*
 * How full the shared account may be for the transaction to get another key lock from it.
 *
 * It may hold a quarter of what others have left, so the larger a transaction is, the sooner it
 * gives way.  But to lock all of a table for the sake of a few keys would stop many writers and
 * save little, so for those it may go on until half of the account is used.
 */
static int
shared_limit(const LockedStorage *where)
{
	int limit = max_key_locks - 3 * (nown_locks - own_allowance());

	return where->count < FEW_KEYS ? Max(limit, max_key_locks / 2) : limit;
}

static Size
pool_size(void)
{
	return NO_ENTRY + 1 + (Size) MaxBackends * own_allowance() + max_key_locks +
		   WHOLE_TABLE_RESERVE;
}

/* NO_ENTRY if the account has reached the limit. */
static uint32
take_entry(Account account, int limit)
{
	uint32 index = NO_ENTRY;

	SpinLockAcquire(&lock_table->pool_lock);
	if (account == ACCOUNT_OWN || lock_table->nused[account] < limit)
	{
		lock_table->nused[account]++;
		index = lock_table->free_entry;
		if (index != NO_ENTRY)
			lock_table->free_entry = lock_table->entries[index].next;
		else
			index = lock_table->never_used++;
	}
	SpinLockRelease(&lock_table->pool_lock);
	Assert(index < pool_size());
	return index;
}

static void
add_lock(LockedStorage *where, const TxLockRequest *request, TransactionId xid)
{
	uint32 index = where->count < max_key_locks / 4 ?
					   take_entry(account_of(nown_locks, false), shared_limit(where)) :
					   NO_ENTRY;
	bool whole_table = index == NO_ENTRY;
	uint32 *chain = whole_table ? &where->gate->whole_table_chain :
								  chain_of(where->gate, where->storage, request->hash);

	Assert(LWLockHeldByMeInMode(where->gate_lock, LW_EXCLUSIVE));
	Assert(TransactionIdIsNormal(xid) && nown_locks < own_locks_allocated);
	if (whole_table)
		index = take_entry(account_of(nown_locks, true), WHOLE_TABLE_RESERVE);
	if (index == NO_ENTRY)
		ereport(
			ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of shared memory for key locks"),
			errdetail("Open transactions have locked all the keys of %d tables.",
					  WHOLE_TABLE_RESERVE),
			errhint(
				"Increase txtable.max_key_locks, or write to fewer tables in one transaction."));
	lock_table->entries[index] =
		(Entry){where->storage, request->hash,	 xid,		  *chain, MyProcPid,
				request->mode,	request->writes, whole_table, true};
	*chain = index;
	where->gate->nlocks++;
	where->count++;
	own_locks[nown_locks++] = (OwnLock){where, index, GetCurrentSubTransactionId()};
}

static TransactionId
blocker_of(const Entry *entry)
{
	if (*(const volatile bool *) &entry->tentative)
		return TX_TENTATIVE_BLOCKER;
	return entry->xid;
}

static bool
covers_key(const Entry *entry, uint64 storage, uint64 hash)
{
	return entry->storage == storage && (entry->whole_table || entry->hash == hash);
}

/* Returns whether an own lock already grants the request. */
static bool
search_chain(uint32 index, uint64 storage, const TxLockRequest *request, TxLockResult *result)
{
	bool granted = false;

	for (; index != NO_ENTRY; index = lock_table->entries[index].next)
	{
		const Entry *entry = &lock_table->entries[index];

		if (!covers_key(entry, storage, request->hash))
			continue;
		if (entry->owner == MyProcPid)
		{
			result->upgrade = true;
			granted |= entry->mode >= request->mode && entry->writes >= request->writes;
		}
		else if (request->only_check ? entry->writes :
									   tx_lock_modes_conflict(entry->mode, request->mode))
			result->blocker = blocker_of(entry);
	}
	return granted;
}

/* Whether this transaction holds the key itself so strongly that no writer can have it. */
static bool
holds_key(uint32 index, uint64 storage, const TxLockRequest *request)
{
	for (; index != NO_ENTRY; index = lock_table->entries[index].next)
	{
		const Entry *entry = &lock_table->entries[index];

		if (entry->owner == MyProcPid && covers_key(entry, storage, request->hash) &&
			entry->mode >= request->mode)
			return true;
	}
	return false;
}

static void
pass_barrier(const LockedStorage *where)
{
	while (where->gate->barrier_storage == where->storage && nown_locks == 0 &&
		   GetCurrentTimestamp() < where->gate->barrier_deadline)
	{
		LWLockRelease(where->gate_lock);
		tx_wait_briefly(1000);
		LWLockAcquire(where->gate_lock, LW_EXCLUSIVE);
	}
}

static void
make_room_for_lock(void)
{
	int wanted = Max(own_locks_allocated * 2, 16);

	if (nown_locks < own_locks_allocated)
		return;
	own_locks = own_locks == NULL ?
					MemoryContextAlloc(TopTransactionContext, sizeof(OwnLock) * wanted) :
					repalloc_huge(own_locks, sizeof(OwnLock) * wanted);
	own_locks_allocated = wanted;
}

TxLockResult
tx_lock_try(const TxTable *table, const TxLockRequest *request)
{
	LockedStorage *where = locked_storage(table);
	TransactionId xid = request->only_check ? InvalidTransactionId : GetCurrentTransactionId();
	TxLockResult result = {0};
	uint32 chain;
	bool granted;

	/* Others poll for a tentative lock, unseen by the deadlock detector: it must not wait here. */
	Assert(!tx_lock_is_pending());
	make_room_for_lock();
	LWLockAcquire(where->gate_lock, LW_EXCLUSIVE);
	pass_barrier(where);
	result.gate_epoch = where->gate->npublished + 1;

	/* A bulk write that is alone here need not walk the chain, a cache miss at each step. */
	if (where->gate->nlocks == (uint32) where->count &&
		search_chain(where->gate->whole_table_chain, where->storage, request, &result))
	{
		LWLockRelease(where->gate_lock);
		return result;
	}
	chain = request->is_first && where->gate->nlocks == (uint32) where->count ?
				NO_ENTRY :
				*chain_of(where->gate, where->storage, request->hash);
	granted = search_chain(chain, where->storage, request, &result);

	/* A lock on the whole table does not take away a key that was locked before it. */
	if (where->gate->whole_table_chain != NO_ENTRY)
	{
		TxLockResult unheeded = {0};

		granted |= search_chain(where->gate->whole_table_chain, where->storage, request,
								holds_key(chain, where->storage, request) ? &unheeded : &result);
	}
	result.added = !granted && !request->only_check && !TransactionIdIsValid(result.blocker);
	if (result.added)
		add_lock(where, request, xid);
	LWLockRelease(where->gate_lock);
	return result;
}

static void
release_newest_lock(void)
{
	LockedStorage *where = own_locks[--nown_locks].where;
	uint32 index = own_locks[nown_locks].entry;
	Entry *entry = &lock_table->entries[index];
	uint32 *link = entry->whole_table ? &where->gate->whole_table_chain :
										chain_of(where->gate, entry->storage, entry->hash);

	Assert(LWLockHeldByMeInMode(where->gate_lock, LW_EXCLUSIVE));
	Assert(entry->owner == MyProcPid && entry->storage == where->storage && where->count > 0);
	while (*link != index)
		link = &lock_table->entries[*link].next;
	*link = entry->next;
	where->gate->nlocks--;
	where->count--;

	SpinLockAcquire(&lock_table->pool_lock);
	entry->next = lock_table->free_entry;
	lock_table->free_entry = index;
	lock_table->nused[account_of(nown_locks, entry->whole_table)]--;
	SpinLockRelease(&lock_table->pool_lock);
}

/* Keeps the oldest `keep` locks.  Lets others have the gate now and then. */
static void
release_locks(int keep)
{
	while (nown_locks > keep)
	{
		LockedStorage *where = own_locks[nown_locks - 1].where;
		int batch_end = Max(keep, nown_locks - 1024);

		LWLockAcquire(where->gate_lock, LW_EXCLUSIVE);
		while (nown_locks > batch_end && own_locks[nown_locks - 1].where == where)
			release_newest_lock();
		LWLockRelease(where->gate_lock);
	}
}

bool
tx_holds_key_locks(void)
{
	return nown_locks > 0;
}

bool
tx_lock_may_escalate(int64 nkeys)
{
	return nown_locks + nkeys > max_key_locks / 16;
}

bool
tx_lock_is_pending(void)
{
	return nown_locks > 0 && lock_table->entries[own_locks[nown_locks - 1].entry].tentative;
}

void
tx_lock_undo(void)
{
	Assert(nown_locks > 0);
	release_locks(nown_locks - 1);
}

/* Others only ever act on `tentative` by looking again, so clearing it needs no lock. */
void
tx_lock_keep(bool writes)
{
	const OwnLock *lock = &own_locks[nown_locks - 1];
	volatile Entry *entry = &lock_table->entries[lock->entry];

	Assert(nown_locks > 0 && entry->owner == MyProcPid);
	if (entry->writes != writes)
	{
		LWLockAcquire(lock->where->gate_lock, LW_EXCLUSIVE);
		entry->writes = writes;
		LWLockRelease(lock->where->gate_lock);
	}
	entry->tentative = false;
}

void
tx_wait_for_blocker(TransactionId blocker)
{
	Assert(TransactionIdIsValid(blocker) && !tx_lock_is_pending());
	if (blocker == TX_TENTATIVE_BLOCKER)
		tx_wait_briefly(50);
	else
		tx_wait_for_xid(blocker);
}

bool
tx_lock_gate_is_empty(const TxStorage *storage)
{
	Assert(tx_gate_is_held(storage));
	return gate_of(storage)->nlocks == 0;
}

TransactionId
tx_lock_upsert_blocker(const TxStorage *storage, uint64 hash, LockTupleMode mode)
{
	TxLockRequest request = {hash, mode};
	TxLockResult result = {0};
	uint64 key = storage_key(storage);
	Gate *gate = gate_of(storage);
	uint32 chain = *chain_of(gate, key, hash);

	Assert(tx_gate_is_held(storage));
	if (!search_chain(chain, key, &request, &result))
		search_chain(gate->whole_table_chain, key, &request, &result);
	return result.blocker;
}

int
tx_lock_upsert_blockers(const TxStorage *storage, LockTupleMode mode, TxForeignLock **locks)
{
	const Gate *gate = gate_of(storage);
	uint64 key = storage_key(storage);
	uint32 unseen = gate->nlocks;
	int count = 0;

	Assert(tx_gate_is_held(storage));
	*locks = palloc(sizeof(TxForeignLock) * gate->nlocks);
	for (int chain = -1; unseen > 0; chain++)
	{
		for (uint32 index = chain < 0 ? gate->whole_table_chain : gate->chains[chain];
			 index != NO_ENTRY; index = lock_table->entries[index].next, unseen--)
		{
			const Entry *entry = &lock_table->entries[index];

			if (entry->storage == key && entry->owner != MyProcPid &&
				tx_lock_modes_conflict(entry->mode, mode))
				(*locks)[count++] =
					(TxForeignLock){entry->hash, blocker_of(entry), entry->whole_table};
		}
	}
	return count;
}

void
tx_lock_advance_epoch(const TxStorage *storage)
{
	Assert(tx_gate_is_held(storage));
	gate_of(storage)->npublished++;
}

void
tx_lock_set_barrier(const TxStorage *storage, TimestampTz deadline)
{
	Gate *gate = gate_of(storage);

	Assert(tx_gate_is_held(storage));
	gate->barrier_storage = deadline != 0 ? storage_key(storage) : 0;
	gate->barrier_deadline = deadline;
}

List *
tx_locked_relations(void)
{
	List *relids = NIL;
	ListCell *cell;

	foreach(cell, locked_storages)
	{
		const LockedStorage *where = lfirst(cell);

		if (where->count > 0)
			relids = lappend_oid(relids, where->relid);
	}
	return relids;
}

/* Locks on the whole table come first. */
static int
compare_held_locks(const void *a, const void *b)
{
	const TxHeldLock *left = a;
	const TxHeldLock *right = b;

	if (left->whole_table != right->whole_table)
		return left->whole_table ? -1 : 1;
	return (left->hash > right->hash) - (left->hash < right->hash);
}

int
tx_locks_held(const TxStorage *storage, TxHeldLock **locks)
{
	int count = 0;

	*locks = palloc0(sizeof(TxHeldLock) * nown_locks);
	for (int i = 0; i < nown_locks; i++)
	{
		const Entry *entry = &lock_table->entries[own_locks[i].entry];

		if (entry->storage == storage_key(storage))
			(*locks)[count++] = (TxHeldLock){entry->hash, entry->mode, entry->whole_table};
	}
	qsort(*locks, count, sizeof(TxHeldLock), compare_held_locks);
	return count;
}

/* This runs before the lock on the xid is released, so waiters find the keys free. */
void
tx_locks_end_transaction(void)
{
	if (nown_locks > 0)
		release_locks(0);
	locked_storages = NIL;
	own_locks = NULL;
	own_locks_allocated = 0;
}

void
tx_locks_abort_subtransaction(SubTransactionId subid)
{
	int keep = nown_locks;

	while (keep > 0 && own_locks[keep - 1].subid >= subid)
		keep--;
	release_locks(keep);
}

static Size
shared_size(void)
{
	return add_size(offsetof(LockTable, entries), mul_size(sizeof(Entry), pool_size()));
}

void
tx_lock_table_shmem_request(void)
{
	RequestAddinShmemSpace(shared_size());
}

void
tx_lock_table_shmem_startup(void)
{
	bool found;

	lock_table = ShmemInitStruct("txtable key locks", shared_size(), &found);
	if (found)
		return;
	memset(lock_table, 0, offsetof(LockTable, entries));
	SpinLockInit(&lock_table->pool_lock);
	lock_table->never_used = NO_ENTRY + 1;
}

void
tx_lock_table_init(void)
{
	DefineCustomIntVariable(
		"txtable.max_key_locks", "Key locks that all sessions may hold at once.",
		"A transaction that holds a quarter of those left to it locks all of a table's keys instead.",
		&max_key_locks, max_key_locks, 16, 32 * 1000 * 1000, PGC_POSTMASTER, 0, NULL, NULL, NULL);
}
