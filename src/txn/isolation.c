/*
 * isolation.c
 *	  First committer wins, and the read-write conflicts of SERIALIZABLE.
 *
 * A reader takes its predicate lock and then reads the log; a writer publishes and then looks for
 * predicate locks.  So one of the two always sees the other.  A key's predicate lock is on a
 * "page" numbered by its hash.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/lmgr.h"
#include "storage/predicate.h"
#include "utils/snapmgr.h"

#include "txn/commit_history.h"
#include "txn/isolation.h"
#include "txn/pin.h"
#include "txn/snapshot.h"
#include "txn/visibility.h"

typedef struct Read
{
	Relation rel;
	Snapshot snapshot;
	const TxRecordInfo *records; /* if set, only these versions matter */
	int nrecords;
} Read;

typedef struct Validation
{
	Relation rel;
	TxVisibility visibility;
	TxVersion version;
} Validation;

static BlockNumber
page_of_hash(uint64 hash)
{
	return (BlockNumber) (hash >> 33);
}

static bool
note_unseen_commit(const TxCommitInfo *commit, void *arg)
{
	const Read *read = arg;
	bool matters = read->records == NULL;

	for (int i = 0; i < read->nrecords; i++)
		matters |= read->records[i].version == commit->version;
	if (matters && tx_commit_is_concurrent(commit, read->snapshot))
		CheckForSerializableConflictOut(read->rel, (TransactionId) commit->xid, read->snapshot);
	return true;
}

/* What the snapshot does not see stays on record while it lives, so no walk is overtaken. */
static void
note_unseen_commits(const TxTable *table, TxVersion after, Read *read)
{
	const TxCommit *first = tx_table_commit(table, after + 1);

	(void) tx_history_walk_flushed(read->rel, table, after, note_unseen_commit, read);
	if (after >= table->meta.last_version)
		return;
	for (int64 i = first != NULL ? first - table->commits : 0; i < table->ncommits; i++)
	{
		const TxCommit *commit = &table->commits[i];

		if (commit->state != TX_COMMIT_ABORTED && !commit->locks_only)
			note_unseen_commit(&commit->info, read);
	}
}

static bool
is_tracked(Relation rel, Snapshot snapshot)
{
	return IsolationIsSerializable() && snapshot != NULL &&
		   CheckForSerializableConflictOutNeeded(rel, snapshot);
}

static TxVersion
seen_prefix(Relation rel, Snapshot snapshot)
{
	TxVisibility visibility;
	TxVersion prefix;

	tx_visibility_of_snapshot(rel, snapshot, &visibility);
	prefix = tx_visible_prefix(&visibility);
	if (visibility.hidden != NULL)
		pfree(visibility.hidden);
	return prefix;
}

void
tx_declare_table_read(Relation rel, Snapshot snapshot)
{
	TxVersion after;

	if (!is_tracked(rel, snapshot))
		return;
	PredicateLockRelation(rel, snapshot);
	after = seen_prefix(rel, snapshot);
	note_unseen_commits(tx_table(rel), after, &(Read){rel, snapshot});
}

void
tx_declare_key_read(Relation rel, Snapshot snapshot, const Datum *values)
{
	Read read = {rel, snapshot};
	TxKey key;

	if (!is_tracked(rel, snapshot))
		return;
	tx_key_init(&key, rel, values);
	PredicateLockPage(rel, page_of_hash(key.hash), snapshot);
	read.nrecords = tx_key_published_records(&key, seen_prefix(rel, snapshot), &read.records);
	if (read.nrecords > 0)
		note_unseen_commits(key.table, read.records[0].version - 1, &read);
}

void
tx_declare_key_write(const TxKey *key)
{
	if (IsolationIsSerializable())
		CheckForSerializableConflictIn(key->rel, NULL, page_of_hash(key->hash));
}

static void
second_writer(void)
{
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("could not serialize access due to concurrent update"));
}

void
tx_check_first_writer(TxKey *key)
{
	if (IsolationUsesXactSnapshot() &&
		tx_key_fate(key, GetTransactionSnapshot(), 0, 0).kind != TX_FATE_UNTOUCHED)
		second_writer();
}

/* Those that published earlier have done all their waiting, so this cannot deadlock. */
static void
validate_key(const TxRow *row, const Datum *values, void *arg)
{
	const Validation *validation = arg;
	TxVersion after = tx_visible_prefix(&validation->visibility);
	const TxRecordInfo *records;
	TxKey key;
	int count;

	tx_key_init(&key, validation->rel, values);
	count = tx_key_published_records(&key, after, &records);
	for (int i = 0; i < count && records[i].version < validation->version; i++)
	{
		const TxCommit *commit = tx_table_commit(key.table, records[i].version);

		if (tx_version_visible(&validation->visibility, records[i].version) ||
			(commit != NULL && commit->state == TX_COMMIT_ABORTED))
			continue;
		if (commit == NULL || commit->state == TX_COMMIT_COMMITTED)
			second_writer();
		XactLockTableWait((TransactionId) commit->info.xid, NULL, NULL, XLTW_None);
		tx_table_refresh(validation->rel);
		count = tx_key_published_records(&key, after, &records);
		i = -1;
	}
}

void
tx_check_published_writes(Relation rel, TxWriteSet *set, const TxMemRun *records, TxVersion version)
{
	if (set->blind)
	{
		Validation validation = {rel, .version = version};

		tx_pin_files();
		tx_visibility_of_snapshot(rel, GetActiveSnapshot(), &validation.visibility);
		if (tx_visible_prefix(&validation.visibility) < version - 1)
			tx_write_set_each_key(set, validate_key, &validation);
	}
	if (!IsolationIsSerializable())
		return;
	if (records == NULL)
		CheckTableForSerializableConflictIn(rel);
	for (int i = 0; records != NULL && i < records->count; i++)
	{
		const TxRecord *record = records->records[i];

		if (!record->dead)
			CheckForSerializableConflictIn(rel, NULL, page_of_hash(record->hash));
	}
}
