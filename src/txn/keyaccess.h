/*
 * keyaccess.h
 *	  What a reading write does to a key: lock it, learn what others did to it, read its newest row.
 *
 * Results live until the next call that is given the same table.
 */
#ifndef TX_KEYACCESS_H
#define TX_KEYACCESS_H

#include "nodes/lockoptions.h"
#include "utils/snapshot.h"

#include "merge/lookup.h"
#include "txn/table.h"

typedef struct TxKey
{
	Relation rel;
	TxTable *table;
	const Datum *values;
	uint64 hash;
	bool is_unwritten;	 /* known to have no own write */
	bool seems_unlocked; /* by this transaction; a hint, which at worst wastes a lock */
	bool spares_text;	 /* tx_key_latest_row() may leave it unread; the caller sets this */
	bool lock_added;	 /* by the last tx_key_lock() */

	/* Of the last tx_key_latest_row(). */
	int32 folded;					/* how many PARTIAL records made it */
	const struct TxUnread *unread;	/* or NULL */
	const TxRemembered *remembered; /* see tx_lookup_remembered() */
	bool hangs_on_time;				/* see tx_lookup_hangs_on_time() */
} TxKey;

extern void tx_key_init(TxKey *key, Relation rel, const Datum *values);

/*
 * Locks the key, whether or not it is live, and waits until no conflicting write to it is in
 * flight.  False if the policy is to skip.  The table is then as fresh as the lock.
 */
extern bool tx_key_lock(TxKey *key, LockTupleMode mode, bool writes, LockWaitPolicy policy);

/* Takes no lock, and waits only for transactions that have written the key. */
extern void tx_key_await_writers(TxKey *key);

/* One of these must follow tx_key_lock(), before anything that may wait or run a user's code. */
extern void tx_key_unlock(TxKey *key);
extern void tx_key_keep(TxKey *key, bool writes);

/* The row after all commits that the table knows of and all own writes, or NULL. */
extern const TxRow *tx_key_latest_row(TxKey *key);
extern const TxRow *tx_key_copy_latest_row(TxKey *key); /* in the current memory context */
extern bool tx_key_is_live(TxKey *key);

/* The same for many keys, with only some columns, and only own writes before a command. */
typedef struct TxFollower TxFollower;

extern TxFollower *tx_follower_create(const TxTable *table, const Bitmapset *columns,
									  bool all_columns);
extern TxLookup *tx_follower_aim(TxFollower *probe, const TxKey *key, CommandId command);

typedef enum TxMergeOutcome
{
	TX_MERGE_NO_ROW, /* the key is not live, so the record is the result */
	TX_MERGE_APPLIED,
	TX_MERGE_IGNORED,
	TX_MERGE_TOO_LATE /* it loses to a remembered delete */
} TxMergeOutcome;

/* What a PARTIAL record makes of that row; `merged` is in the current memory context. */
extern TxMergeOutcome tx_key_merge(TxKey *key, const TxRow *record, TxRow *merged);

/* With the key locked: writes what tx_key_latest_row() has just found, row or remembered delete. */
extern void tx_key_pin(TxKey *key, const TxRow *latest, CommandId command);

/*
 * An own write that loses to a remembered delete now may win by the time it commits.  Whoever is
 * about to rely on the outcome calls this, with the key locked, to make it last.  One that wins now
 * will still win then.  Returns the time by which they were judged.
 */
extern TimestampTz tx_key_pin_own_writes(TxKey *key);

/* The newest own write, with its command id as version. */
extern bool tx_key_own_write(TxKey *key, TxRecordInfo *record);

typedef enum TxFateKind
{
	TX_FATE_UNTOUCHED,
	TX_FATE_UPDATED,
	TX_FATE_DELETED,
	TX_FATE_MOVED,			/* to `new_key` */
	TX_FATE_MOVED_PARTITION /* to another table */
} TxFateKind;

typedef struct TxFate
{
	TxFateKind kind;
	TxVersion version; /* of the move */
	Datum *new_key;	   /* in the current memory context */
} TxFate;

/* What a DELETE record says of its row. */
extern TxFate tx_fate_of_deleted(const TxSchema *schema, const TxRecordInfo *record);

/*
 * What became of the row that the key had, through commits that are above `known` and that the
 * snapshot does not see.  If the row moved here in version `arrived`, that is where to start.
 */
extern TxFate tx_key_fate(TxKey *key, Snapshot snapshot, TxVersion known, TxVersion arrived);

/*
 * The key's records above a version, in flight or committed, and those of all undecided commits.
 * Aborted ones may be among them.
 */
extern int tx_key_published_records(TxKey *key, TxVersion after, const TxRecordInfo **records);

/* A prepared transaction whose stored locks conflict, or none. */
extern TransactionId tx_prepared_blocker(const TxTable *table, uint64 hash, LockTupleMode mode);

extern void tx_key_access_end_transaction(void);

#endif
