/*
 * table.h
 *	  This backend's picture of a table: its schema, and its log replayed so far.
 */
#ifndef TX_TABLE_H
#define TX_TABLE_H

#include "merge/view.h"
#include "storage/meta.h"
#include "storage/options.h"
#include "support/budget.h"

typedef enum TxCommitState
{
	TX_COMMIT_IN_FLIGHT, /* when last looked at */
	TX_COMMIT_COMMITTED,
	TX_COMMIT_ABORTED
} TxCommitState;

/* What history remembers of a commit. */
typedef struct TxCommitInfo
{
	TxVersion version;
	uint64 xid;
	TimestampTz committed_at;
	int64 upserted;
	int64 deleted;
} TxCommitInfo;

/* A commit that has not been flushed, or that a flush has passed and left undecided. */
typedef struct TxCommit
{
	TxCommitInfo info;
	uint64 max_xid; /* of this and all earlier commits */
	TxRingPosition position;
	int first_record; /* in the tail */
	int nrecords;
	int nfiles; /* of an undecided one, only whether it has any */
	int nlocks;
	struct TxHeldLock *locks; /* of a prepared transaction, sorted by hash */
	uint32 tail_bytes;
	uint8 state;
	bool locks_only; /* it changes nothing, and is no version to users */
} TxCommit;

static inline bool
tx_commit_is_version(const TxCommit *commit)
{
	return commit->state == TX_COMMIT_COMMITTED && !commit->locks_only;
}

/*
 * Valid while the relation is locked, to the end of the transaction; refreshing moves its parts.
 * What was replayed may be evicted between statements, and between planning, starting and running
 * one: each must refresh for itself, or keep a view.
 */
typedef struct TxTable
{
	Oid relid;
	TxStorage storage;
	TxSchema *schema;
	TxOptions options;
	TxTreeSource source; /* only of a tree; see tree.h */
	struct TxIndexes
		*indexes;			 /* belongs to index/entry.c; goes with the schema or the transaction */
	uint64 logging_known_at; /* these two belong to changelog/policy.c */
	bool logs_changes;

	/* These are as of the last tx_table_refresh(). */
	TxMeta meta;
	TxManifest *manifest;
	TxMemRun *tail; /* the records of `commits`, in order; aborted ones are dead */
	TxCommit *commits;
	int ncommits;
	int nundecided; /* the first commits are the manifest's undecided ones, with nothing in the tail
					 */
	int nsettled;	/* commits before this one have committed or aborted */

	/* The rest is private to txn/. */
	bool schema_valid;
	bool knows_trees;
	List *trees;
	Oid tablespace; /* these two name the relation file whose log was replayed */
	Oid relation_file;
	bool replayed; /* false while the log's picture is missing or half made */
	int commits_allocated;
	int nin_flight;
	int *in_flight; /* indexes in `commits`, ascending */
	int naborted;
	TxVersion *aborted; /* `commits` that aborted and have files */
	TxRingPosition position;
	uint64 gate_epoch; /* if not zero, the last refresh began in it or later */
	MemoryContext context;
	struct TxVisibilityCache *visibility_cache;
	TxKept kept_log;	 /* all that was replayed */
	TxKept kept_schema;	 /* and this entry itself */
	bool in_transaction; /* this one has used it, and `used` is in a list */
	slist_node used;
} TxTable;

/* Filled in by access/handler.c; only its address matters here. */
extern const struct TableAmRoutine tx_table_am;

extern bool tx_is_txtable(Relation rel);
extern bool tx_relid_is_txtable(Oid relid);

/* Storage, schema and options only; does not read the log. */
extern TxTable *tx_table(Relation rel);

/* Also replays what is new in the log, and finds out how its commits ended. */
extern TxTable *tx_table_refresh(Relation rel);

/* The same as tx_table(), but first gives an emptied unlogged table a storage id. */
extern TxTable *tx_table_for_write(Relation rel);

/* A copy of the schema, in the current memory context, that reads the columns as `desc` has them.
 */
extern TxSchema *tx_schema_with_columns(const TxSchema *schema, TupleDesc desc);

/* Makes the next use read the schema again, after this process has changed what it is made from. */
extern void tx_table_reread(Relation rel);

/* Frees what was replayed, as a process that visits many tables should. */
extern void tx_table_forget(Oid relid);

/* The highest version with nothing in flight at or below it; it may itself have aborted. */
extern TxVersion tx_table_settled_version(const TxTable *table);

/* The unflushed or undecided commit with this version, or NULL. */
extern const TxCommit *tx_table_commit(const TxTable *table, TxVersion version);

/*
 * As tx_visible_prefix(), but goes past undecided commits that have not committed, so that those
 * who look at all later versions do not pay for the age of one.  Holds until the next refresh.
 */
extern TxVersion tx_table_seen_prefix(const TxTable *table, const TxVisibility *visibility);

/* Whether it is in flight with no process, as a prepared transaction is. */
extern bool tx_commit_is_prepared(const TxCommit *commit);

/* Whether the tag's creation has committed, or is ours, and its dropping has not and is not. */
extern bool tx_tag_exists(const TxTag *tag);

/* The 64-bit form of an xid that is recent, as those in snapshots are. */
extern uint64 tx_full_xid(TransactionId xid);

/*
 * Adds to the edit that the first ncommits commits are flushed: they move to the history ring, the
 * files of the aborted ones become garbage, and those in flight become undecided.  The caller adds
 * delta files for their tail records, and sees to it that flushes of one table do not overlap.
 */
extern void tx_edit_flush(TxEdit *edit, const TxTable *table, int ncommits);

/*
 * Makes an undecided commit that has ended like any flushed one.  This counts as a flush, and needs
 * an edit to itself.  If it committed, the caller has dropped the bases that lack it.
 */
extern void tx_edit_decide(TxEdit *edit, const TxTable *table, const TxCommit *commit);

/* Appends the edit to the log, and recycles the pages that are no longer needed. */
extern void tx_edit_publish(Relation rel, TxEdit *edit);

/* The oldest 64-bit xid whose outcome must still be looked up, or zero.  VACUUM keeps it. */
extern uint64 tx_table_oldest_xid(const TxTable *table);

extern void tx_table_init(void);

/* A relcache callback. */
extern void tx_table_invalidate(Datum arg, Oid relid);

/* Whether this process has ever had a TxTable, and so may have anything that is made from one. */
extern bool tx_has_used_tables;

extern void tx_tables_abort_subtransaction(void);
extern void tx_tables_end_transaction(void);

#endif
