/*
 * isolation.c
 *	  First committer wins, and the read-write conflicts of SERIALIZABLE.
 *
 * A reader takes its predicate lock and then reads the log; a writer publishes and then looks for
 * predicate locks.  So one of the two always sees the other.  A key's predicate lock is on a
 * "page" numbered by its hash.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "storage/predicate.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "support/owner.h"
#include "txn/commit_history.h"
#include "txn/isolation.h"
#include "txn/pin.h"
#include "txn/snapshot.h"
#include "txn/visibility.h"
#include "txn/wait.h"

/* Reports the commits that a read did not see: all of them, or those that wrote one key. */
typedef struct Read
{
	Relation rel;
	Snapshot snapshot;
	const TxRecordInfo *next; /* the key's first record that is yet to be reported */
	const TxRecordInfo *end;
	TxVersion next_mark; /* past this version, starting afresh is quicker than walking on */
} Read;

/* A table that this transaction has read whole. */
typedef struct TableRead
{
	uint64 storage_id;
	TxVersion reported; /* every unseen commit up to this has been */
} TableRead;

typedef struct Validation
{
	Relation rel;
	TxVisibility visibility;
	TxVersion version;
} Validation;

static HTAB *table_reads;

static BlockNumber
page_of_hash(uint64 hash)
{
	return (BlockNumber) (hash >> 33);
}

static bool
report_if_unseen(const TxCommitInfo *commit, void *arg)
{
	const Read *read = arg;

	if (tx_commit_is_concurrent(commit, read->snapshot))
		CheckForSerializableConflictOut(read->rel, (TransactionId) commit->xid, read->snapshot);
	return true;
}

static void
report_unflushed(const TxCommit *commit, Read *read)
{
	if (commit->state != TX_COMMIT_ABORTED && !commit->locks_only)
		(void) report_if_unseen(&commit->info, read);
}

static bool
report_if_it_wrote_key(const TxCommitInfo *commit, void *arg)
{
	Read *read = arg;

	for (; read->next < read->end && read->next->version <= commit->version; read->next++)
	{
		if (read->next->version == commit->version)
			(void) report_if_unseen(commit, read);
	}
	return read->next < read->end && read->next->version <= read->next_mark;
}

static TxVersion
first_mark_from(const TxManifest *manifest, TxVersion version)
{
	for (int i = 0; i < manifest->nmarks; i++)
	{
		if (manifest->marks[i].version >= version)
			return manifest->marks[i].version;
	}
	return TX_VERSION_MAX;
}

/* A walk leaves undecided commits out, so it must stop short of each. */
static TxVersion
end_of_walk(const TxManifest *manifest, TxVersion version)
{
	TxVersion mark = first_mark_from(manifest, version);

	for (int i = 0; i < manifest->nundecided; i++)
	{
		if (manifest->undecided[i].version > version)
			return Min(mark, manifest->undecided[i].version - 1);
	}
	return mark;
}

/* What the snapshot does not see stays on record while it lives, so no walk is overtaken. */
static void
report_writers_of_key(const TxTable *table, Read *read)
{
	while (read->next < read->end)
	{
		const TxRecordInfo *record = read->next;
		const TxCommit *commit = tx_table_commit(table, record->version);

		if (commit != NULL)
			report_unflushed(commit, read);
		else
		{
			read->next_mark = end_of_walk(table->manifest, record->version);
			(void) tx_history_walk_flushed(read->rel, table, record->version - 1,
										   report_if_it_wrote_key, read);
		}
		if (read->next == record)
			read->next++;
	}
}

static void
report_writers_of_table(const TxTable *table, TxVersion after, Read *read)
{
	int first = table->ncommits;

	(void) tx_history_walk_flushed(read->rel, table, after, report_if_unseen, read);
	while (first > 0 && table->commits[first - 1].info.version > after)
		first--;
	for (int i = first; i < table->ncommits; i++)
		report_unflushed(&table->commits[i], read);
}

static TableRead *
find_table_read(const TxTable *table)
{
	TableRead *entry;
	bool found;

	if (table_reads == NULL)
	{
		HASHCTL control = {.keysize = sizeof(uint64),
						   .entrysize = sizeof(TableRead),
						   .hcxt = TopTransactionContext};

		table_reads =
			hash_create("txtable table reads", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	entry = hash_search(table_reads, &table->storage.id, HASH_ENTER, &found);
	if (!found)
		entry->reported = 0;
	return entry;
}

void
tx_isolation_end_transaction(void)
{
	table_reads = NULL;
}

static bool
is_tracked(Relation rel, Snapshot snapshot)
{
	return IsolationIsSerializable() && snapshot != NULL &&
		   CheckForSerializableConflictOutNeeded(rel, snapshot);
}

/* Undecided commits below it may be unseen, and must be asked about as well. */
static TxVersion
seen_prefix(Relation rel, Snapshot snapshot)
{
	TxVisibility visibility;
	TxVersion prefix;

	tx_visibility_of_snapshot(rel, snapshot, &visibility);
	prefix = tx_table_seen_prefix(tx_table(rel), &visibility);
	if (visibility.hidden != NULL)
		pfree(visibility.hidden);
	return prefix;
}

/* A foreign key's check reads with a later one, to which fewer commits are concurrent. */
static bool
is_transaction_snapshot(Snapshot snapshot)
{
	Snapshot own = GetTransactionSnapshot();

	return snapshot->xmax == own->xmax && snapshot->xcnt == own->xcnt;
}

/* A conflict, once reported, lasts for the transaction, whatever becomes of its savepoints. */
void
tx_declare_table_read(Relation rel, Snapshot snapshot)
{
	const TxTable *table;
	TableRead *earlier;
	TxVersion after;

	if (!is_tracked(rel, snapshot))
		return;
	PredicateLockRelation(rel, snapshot);
	after = seen_prefix(rel, snapshot);
	table = tx_table(rel);
	for (int i = 0; i < table->nundecided && table->commits[i].info.version <= after; i++)
		report_unflushed(&table->commits[i], &(Read){rel, snapshot});
	if (after >= table->meta.last_version)
		return;
	earlier = find_table_read(table);
	report_writers_of_table(table, Max(after, earlier->reported), &(Read){rel, snapshot});
	if (is_transaction_snapshot(snapshot))
		earlier->reported = table->meta.last_version;
}

void
tx_declare_key_read(Relation rel, Snapshot snapshot, const Datum *values)
{
	const TxRecordInfo *records;
	TxKey key;
	int count;

	if (!is_tracked(rel, snapshot))
		return;

	/* The merge that called out may be using the probe that a lookup here would take. */
	if (tx_callout != NULL)
	{
		tx_declare_table_read(rel, snapshot);
		return;
	}
	tx_key_init(&key, rel, values);
	PredicateLockPage(rel, page_of_hash(key.hash), snapshot);
	count = tx_key_published_records(&key, seen_prefix(rel, snapshot), &records);
	if (count > 0)
		report_writers_of_key(key.table, &(Read){rel, snapshot, records, records + count});
}

/* A writer with too many entries to tell looks only at the locks on the table, so there must be
 * one. */
void
tx_declare_entry_read(Relation rel, Relation index, Snapshot snapshot, const Datum *values)
{
	if (!is_tracked(rel, snapshot))
		return;
	PredicateLockPage(rel, 0, snapshot);
	tx_declare_key_read(index, snapshot, values);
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

void
tx_lock_as_first_writer(TxKey *key, LockTupleMode mode)
{
	tx_key_lock(key, mode, true, LockWaitBlock);
	tx_key_keep(key, true);
	tx_check_first_writer(key);
}

void
tx_check_blind_write(Relation rel, TxWriteSet *set, const TxRow *row)
{
	Datum values[TX_MAX_KEY_COLUMNS];
	TxVersion seen;
	TxMeta meta;
	TxKey key;

	Assert(IsolationUsesXactSnapshot());

	/* Mostly no one has committed since the snapshot, which the metapage is enough to tell. */
	tx_meta_read(rel, &meta);
	if (meta.last_version <= set->seen_upto)
		return;
	seen = seen_prefix(rel, GetTransactionSnapshot());

	/* An undecided commit may commit with no new version to show for it. */
	set->seen_upto = Min(seen, tx_table_settled_version(tx_table(rel)));
	if (meta.last_version <= seen)
		return;
	tx_row_key(set->schema, row, values);
	tx_key_init(&key, rel, values);
	tx_check_first_writer(&key);
}

/* Those that published earlier have done all their waiting, so this cannot deadlock. */
static void
validate_key(const Datum *values, void *arg)
{
	const Validation *validation = arg;
	TxVersion after;
	const TxRecordInfo *records;
	TxKey key;
	int count;

	tx_key_init(&key, validation->rel, values);
	after = tx_table_seen_prefix(key.table, &validation->visibility);
	count = tx_key_published_records(&key, after, &records);
	for (int i = 0; i < count && records[i].version < validation->version; i++)
	{
		const TxCommit *commit = tx_table_commit(key.table, records[i].version);

		if (tx_version_visible(&validation->visibility, records[i].version) ||
			(commit != NULL && commit->state == TX_COMMIT_ABORTED))
			continue;
		if (commit == NULL || commit->state == TX_COMMIT_COMMITTED)
			second_writer();
		tx_wait_for_xid((TransactionId) commit->info.xid);
		after = tx_table_seen_prefix(tx_table_refresh(validation->rel), &validation->visibility);
		count = tx_key_published_records(&key, after, &records);
		i = -1;
	}
}

void
tx_check_published_writes(Relation rel, TxWriteSet *set, const TxMemRun *records, TxVersion version)
{
	Assert(set->published && IsolationUsesXactSnapshot());
	if (set->blind)
	{
		Validation validation = {rel, .version = version};

		tx_pin_files();
		tx_visibility_of_snapshot(rel, GetActiveSnapshot(), &validation.visibility);
		if (tx_visible_prefix(&validation.visibility) < version - 1)
			tx_write_set_each_key(set, validate_key, &validation);
	}

	/* Only a unique tree is read by key; any other read of an index declares its whole table. */
	if (!IsolationIsSerializable() || (tx_is_tree(rel) && !rel->rd_index->indisunique))
		return;
	if (records == NULL)
	{
		Relation table = relation_open(
			tx_is_tree(rel) ? rel->rd_index->indrelid : RelationGetRelid(rel), NoLock);

		CheckTableForSerializableConflictIn(table);
		relation_close(table, NoLock);
	}
	for (int i = 0; records != NULL && i < records->count; i++)
	{
		const TxRecord *record = records->records[i];

		if (!record->dead)
			CheckForSerializableConflictIn(rel, NULL, page_of_hash(record->hash));
	}
}
