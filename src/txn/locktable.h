/*
 * locktable.h
 *	  The shared table of key locks.
 *
 * A lock is on the hash of a key, has one of heap's four modes, and is held by a subtransaction's
 * xid, through which others wait.  A transaction with too many locks takes a single lock on all
 * keys of the table instead.  That holds off newcomers, while the owner goes on checking each key
 * against those who were there first.
 *
 * A new lock is tentative until its holder has looked at the key, and may be given back.  Waiting
 * for the xid would outlast it, so others poll instead; the holder waits for nothing meanwhile.
 */
#ifndef TX_LOCKTABLE_H
#define TX_LOCKTABLE_H

#include "nodes/lockoptions.h"

#include "txn/log.h"

/* For assertions. */
#define tx_gate_is_held(storage)                                                                   \
	LWLockHeldByMeInMode(tx_gate(tx_gate_index((storage)->id)), LW_EXCLUSIVE)

/* Stands for the holder of a tentative lock. */
#define TX_TENTATIVE_BLOCKER FrozenTransactionId

typedef struct TxLockRequest
{
	uint64 hash;
	LockTupleMode mode;
	bool writes;	 /* the holder changes the row, and does not just lock it */
	bool only_check; /* take nothing, and heed only locks whose holders write */
	bool is_first;	 /* the transaction is unlikely to have such a lock already */
} TxLockRequest;

typedef struct TxLockResult
{
	TransactionId blocker; /* if invalid, the lock is held */
	bool upgrade;		   /* this transaction had some lock on the key before */
	bool added;			   /* a new, tentative lock was taken */
	uint64 gate_epoch; /* never zero; the same only while nothing is published under this gate */
} TxLockResult;

extern bool tx_lock_modes_conflict(LockTupleMode a, LockTupleMode b);
extern TxLockResult tx_lock_try(const TxTable *table, const TxLockRequest *request);

/* One of these must follow each lock added. */
extern void tx_lock_undo(void);
extern void tx_lock_keep(bool writes);
extern bool tx_lock_is_pending(void); /* whether neither has yet */

/* Whether so many more locks could end in one on a whole table, unless others have very many. */
extern bool tx_lock_may_escalate(int64 nkeys);

extern bool tx_holds_key_locks(void);

/* The only call that waits. */
extern void tx_wait_for_blocker(TransactionId blocker);

/* Another transaction's lock. */
typedef struct TxForeignLock
{
	uint64 hash;
	TransactionId xid;
	bool whole_table;
} TxForeignLock;

/*
 * For committers, with the gate held: locks that stand in the way of an upsert.  The first looks
 * at one key; the second returns all on the storage, palloc'd.
 */
extern bool tx_lock_gate_is_empty(const TxStorage *storage);
extern TransactionId tx_lock_upsert_blocker(const TxStorage *storage, uint64 hash,
											LockTupleMode mode);
extern int tx_lock_upsert_blockers(const TxStorage *storage, LockTupleMode mode,
								   TxForeignLock **locks);

/* Must go with each entry that a commit appends, under the same hold of the gate. */
extern void tx_lock_advance_epoch(const TxStorage *storage);

/*
 * So that a stream of lockers cannot starve a committer: until the deadline, transactions that
 * hold no key lock yet pause before they take one on this storage.  With the gate held.
 */
extern void tx_lock_set_barrier(const TxStorage *storage, TimestampTz deadline);

/* For PREPARE: the relations on which this transaction holds locks, and the locks, by hash. */
extern List *tx_locked_relations(void);
extern int tx_locks_held(const TxStorage *storage, TxHeldLock **locks);

extern void tx_lock_table_init(void);

extern void tx_locks_abort_subtransaction(SubTransactionId subid);

extern void tx_locks_end_transaction(void);

extern void tx_lock_table_shmem_request(void);
extern void tx_lock_table_shmem_startup(void);

#endif
