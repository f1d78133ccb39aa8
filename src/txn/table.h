/*
 * table.h
 *	  This backend's picture of a table: its schema, and its log replayed so far.
 */
#ifndef TX_TABLE_H
#define TX_TABLE_H

#include "merge/view.h"
#include "storage/meta.h"
#include "storage/options.h"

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

/* A commit that has not been flushed. */
typedef struct TxCommit
{
	TxCommitInfo info;
	uint64 max_xid; /* of this and all earlier commits */
	TxRingPosition position;
	int first_record; /* in the tail */
	int nrecords;
	int nfiles;
	int nlocks;
	struct TxHeldLock *locks; /* of a prepared transaction, sorted by hash */
	uint32 tail_bytes;
	uint8 state;
	bool locks_only; /* it changes nothing, and is no version to users */
} TxCommit;

/* Valid while the relation is locked, to the end of the transaction; refreshing moves its parts. */
typedef struct TxTable
{
	Oid relid;
	TxStorage storage;
	TxSchema *schema;
	TxOptions options;

	/* These are as of the last tx_table_refresh(). */
	TxMeta meta;
	TxManifest *manifest;
	TxMemRun *tail; /* the records of `commits`, in order; aborted ones are dead */
	TxCommit *commits;
	int ncommits;
	int nsettled; /* commits before this one have committed or aborted */

	/* The rest is private to txn/. */
	bool schema_valid;
	bool replayed;
	int commits_allocated;
	int nprepared;
	TxRingPosition position;
	MemoryContext context;
	struct TxVisibilityCache *visibility_cache;
} TxTable;

extern bool tx_is_txtable(Relation rel);
extern bool tx_relid_is_txtable(Oid relid);

/* Storage, schema and options only; does not read the log. */
extern TxTable *tx_table(Relation rel);

/* Also replays what is new in the log, and finds out how its commits ended. */
extern TxTable *tx_table_refresh(Relation rel);

/* Frees what was replayed, as a process that visits many tables should. */
extern void tx_table_forget(Oid relid);

/* The highest version with nothing in flight at or below it; it may itself have aborted. */
extern TxVersion tx_table_settled_version(const TxTable *table);

/*
 * Adds to the edit that the first ncommits commits (all settled) are flushed: they move to the
 * history ring, and the files of the aborted ones become garbage.  The caller adds delta files for
 * their tail records, and sees to it that flushes of one table do not overlap.
 */
extern void tx_edit_flush(TxEdit *edit, const TxTable *table, int ncommits);

/* Appends the edit to the log, and recycles the pages that are no longer needed. */
extern void tx_edit_publish(Relation rel, TxEdit *edit);

/* The oldest 64-bit xid whose outcome must still be looked up, or zero.  VACUUM keeps it. */
extern uint64 tx_table_oldest_xid(const TxTable *table);

extern void tx_table_init(void);

#endif
