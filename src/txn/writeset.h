/*
 * writeset.h
 *	  What this transaction has written and not yet published.
 *
 * There is one write set for each storage.  All share one memory budget; past it, the largest
 * buffer is spilled as sorted delta files.  Records that no one is reading may be out of the
 * buffer, parked or kept by column, so `buffer` is whole only after tx_write_set_gather().
 */
#ifndef TX_WRITESET_H
#define TX_WRITESET_H

#include "lib/ilist.h"
#include "nodes/lockoptions.h"

#include "merge/column_run.h"
#include "txn/parking.h"
#include "txn/table.h"

/* How far a write set has reached the changelog; see changelog/README.md. */
typedef struct TxLogProgress
{
	CommandId below;   /* records of earlier commands are logged, or were passed over */
	bool behind;	   /* there are later ones */
	int first_spilled; /* and they start in this file or a later one, */
	int first_record;  /* or else at this record */
	bool passed_blind; /* some that were passed over have no lock */
} TxLogProgress;

/* Private to txn/. */
typedef struct TxWriteSet
{
	TxStorage storage;
	Oid relid;
	Oid rewrite_of;	  /* the table that will take this storage over, in a rewrite */
	TxSchema *schema; /* as of the last write; NULL before the first */
	TxMemRun *buffer;
	TxParked parked;	  /* records before the buffer's */
	TxColumnRun *columns; /* or NULL; the buffer's records, and later ones.  Not with parked ones */
	size_t bytes;		  /* of the buffer and the columns, as last counted */
	int unread;			  /* records added since the last gathering, up to a point */
	bool was_unparked;	  /* since the last spill */
	TxFile *spilled;	  /* views point into it, so it is never changed in place or freed */
	int nspilled;
	int spilled_allocated;
	int64 records_scanned; /* of the buffer */
	CommandId last_command;
	int64 generation; /* see TxView for these two */
	int64 lineage;
	int64 upserted;
	int64 deleted;
	TxLogProgress logged;
	bool blind;			   /* some records were written with no lock */
	bool deletes_blindly;  /* some of those delete, so they need the strongest locks */
	TimestampTz judged_at; /* its commit time will be no earlier; see tx_key_pin_own_writes() */
	bool has_folds;		   /* some of those may fail to merge */
	struct TxPending
		*pending;	/* some of those have yet to reach the indexes; see index/pending.h */
	bool dropped;	/* its storage goes at commit, and its columns' types may be gone already */
	bool listed;	/* for the commit */
	bool published; /* the log names the spilled files */
	TxVersion
		seen_upto; /* for isolation.c: the transaction's snapshot sees all versions up to this */
	int64 next_row_number;
	int64 end_row_number;
	int64 row_numbers_taken;
	List *marks;			  /* where each open subtransaction's writes start */
	SubTransactionId touched; /* the innermost subtransaction that may have a mark */
	dlist_node node;
} TxWriteSet;

/* The write set of the relation's present storage.  Creating one makes the commit a version. */
extern TxWriteSet *tx_write_set(Relation rel);

/* Creates one for a storage that the relation is about to get. */
extern TxWriteSet *tx_write_set_for_storage(Relation rel, const TxStorage *storage);

/* Appends a record with no lock and no check.  Its version is the command id. */
extern void tx_write_set_add(TxWriteSet *set, const TxRow *row);

/* The same, for a key that the transaction has locked. */
extern void tx_write_set_add_locked(TxWriteSet *set, const TxRow *row);

/* What its blind records must hold, or wait for, in the place of the lock that they did not take.
 */
static inline LockTupleMode
tx_blind_lock_mode(const TxWriteSet *set)
{
	return set->deletes_blindly ? LockTupleExclusive : LockTupleNoKeyExclusive;
}

/* All records so far are in the changelog, with their keys locked; or are never to be. */
extern void tx_write_set_note_logged(TxWriteSet *set);
extern void tx_write_set_pass_over(TxWriteSet *set);

extern int64 tx_write_set_next_row_number(TxWriteSet *set, Relation rel);

/* Whether this transaction has written to any txtable table. */
extern bool tx_have_writes(void);

extern TxWriteSet *tx_write_set_find(const TxStorage *storage); /* or NULL */
extern List *tx_write_sets(void);

/* False in the middle of a merge or of the commit, and while parallel workers run. */
extern bool tx_write_sets_may_spill(void);

/* Before a scan of the whole table.  Spills a large buffer once scans have cost as much as that. */
extern void tx_write_set_expect_scan(Relation rel);

/* Brings all records that are not in files into the buffer, or spills them if they are many. */
extern void tx_write_set_gather(TxWriteSet *set);

/* The same at commit, when a set that is sure to have more than `most_bytes` may as well spill. */
extern void tx_write_set_gather_for_commit(TxWriteSet *set, size_t most_bytes);

/* How many records are not in files, and about how much memory they would take. */
extern int tx_write_set_unspilled(const TxWriteSet *set, size_t *bytes);

/* Writes all those records out as files. */
extern void tx_write_set_spill(TxWriteSet *set);

/* At commit: the records added between these two calls replace all earlier ones. */
extern void tx_write_set_begin_replacing(TxWriteSet *set);
extern void tx_write_set_end_replacing(TxWriteSet *set);

/* For the storage's set, if it has one.  Only a rollback brings it back, and that cannot fail. */
extern void tx_write_set_note_dropped(const TxStorage *storage, bool dropped);

/* Forgets a write set that the current subtransaction made. */
extern void tx_write_set_discard(TxWriteSet *set);

/* Gathers the set, if any, and points the view at its records.  Takes no reference. */
extern void tx_write_set_show(TxWriteSet *set, TxView *view);

typedef struct TxOwnRecord
{
	const TxRow *row;
	const Datum *key;
	bool starts_key;
	bool may_recur; /* false if it is its key's last */
	int64 position; /* in the order written, as far as that is known; it rises within a key */
} TxOwnRecord;

typedef void (*TxRecordVisitor)(const TxOwnRecord *record, void *arg);
typedef void (*TxKeyVisitor)(const Datum *key, void *arg);

/* These go by bucket and key, and within a key from the oldest record. */
extern void tx_write_set_each_record(TxWriteSet *set, TxRecordVisitor visit, void *arg);
extern void tx_write_set_each_unlogged(TxWriteSet *set, TxRecordVisitor visit, void *arg);
extern void tx_write_set_each_key(TxWriteSet *set, TxKeyVisitor visit, void *arg);

/* No write may follow, since it would be lost. */
extern void tx_write_sets_close(void);
extern bool tx_write_sets_closed(void);

extern void tx_write_set_init(void);

extern void tx_write_sets_end_subtransaction(SubTransactionId subid, SubTransactionId parent,
											 bool commit);

extern void tx_write_sets_end_transaction(void);

#endif
