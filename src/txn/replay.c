/*
 * replay.c
 *	  Replays a table's log into this backend's manifest, tail and list of commits.
 *
 * A backend reads each entry once, so neither a commit nor a read costs more as commits pile up.
 */
#include "postgres.h"

#include "access/transam.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/memutils.h"

#include "storage/section.h"
#include "support/wait_point.h"
#include "txn/log.h"

void
tx_log_forget(TxTable *table)
{
	table->replayed = false;
	table->gate_epoch = 0;
	if (table->manifest != NULL)
		tx_manifest_release(table->manifest);
	if (table->tail != NULL)
		tx_memrun_release(table->tail);
	if (table->context != NULL)
		MemoryContextDelete(table->context);
	table->manifest = NULL;
	table->tail = NULL;
	table->context = NULL;
	table->commits = NULL;
	table->in_flight = NULL;
	table->aborted = NULL;
	table->naborted = 0;
	table->visibility_cache = NULL;
	table->ncommits = table->nundecided = table->nsettled = table->nin_flight =
		table->commits_allocated = 0;
}

static TxMemRun *
create_tail(void)
{
	TxMemRun *tail = tx_memrun_create(TopMemoryContext);

	tail->has_times = true;
	return tail;
}

static void *
resize_array(const TxTable *table, void *array, size_t size)
{
	return array == NULL ? MemoryContextAllocHuge(table->context, size) :
						   repalloc_huge(array, size);
}

static void
allocate_commits(TxTable *table, int count)
{
	count = Max(count, 4);
	table->commits = resize_array(table, table->commits, sizeof(TxCommit) * count);
	table->in_flight = resize_array(table, table->in_flight, sizeof(int) * count);
	table->aborted = resize_array(table, table->aborted, sizeof(TxVersion) * count);
	table->commits_allocated = count;
}

static void
copy_locks(const TxTable *table, TxCommit *commit, const char *locks, size_t size)
{
	commit->nlocks = (int) (size / sizeof(TxHeldLock));
	if (size > 0)
		commit->locks = memcpy(MemoryContextAlloc(table->context, size), locks, size);
}

static TxCommit *
new_commit(TxTable *table)
{
	if (table->ncommits == table->commits_allocated)
		allocate_commits(table, table->commits_allocated * 2);
	table->in_flight[table->nin_flight++] = table->ncommits;
	return memset(&table->commits[table->ncommits++], 0, sizeof(TxCommit));
}

static bool
add_files(TxTable *table, const TxEntry *entry, const char *data, uint32 nfiles)
{
	TxVersion version = entry->argument;

	for (uint32 i = 0; i < nfiles; i++)
	{
		TxFile file;

		memcpy(&file, data + i * sizeof(file), sizeof(file));
		if (file.bucket >= table->manifest->nbuckets)
			return false;
		file.min_version = file.max_version = version;
		table->manifest = tx_manifest_unshare(table->manifest);
		tx_manifest_add_delta(table->manifest, &file);
	}
	if (nfiles > 0 && table->schema->remembers)
		tx_manifest_add_file_time(table->manifest, (TxFileTime){version, entry->time});
	return true;
}

/* Also passes over the sections after them. */
static bool
add_records(TxTable *table, const TxCommit *commit, const char *data, const char *end)
{
	for (int i = 0; i < commit->nrecords; i++)
	{
		TxRecord *record = tx_memrun_add_packed(table->tail, data, end - data);

		if (record == NULL || record->bucket >= table->manifest->nbuckets)
			return false;
		record->version = commit->info.version;
		*tx_record_time(record) = commit->info.committed_at;
		data += record->size;
	}
	return tx_sections_skip(data, end, table->schema->name);
}

/* A checkpoint has the files of the commits before it, but not their records. */
static bool
replay_commit(TxTable *table, const TxEntry *entry, const TxRingPosition *position,
			  const char *data, bool with_files)
{
	const char *end = data + entry->size;
	uint64 max_xid = table->ncommits > 0 ? table->commits[table->ncommits - 1].max_xid :
										   table->manifest->newest.max_xid;
	TxCommitHeader header;
	TxCommit *commit;

	if (entry->size < sizeof(header))
		return false;
	memcpy(&header, data, sizeof(header));
	data += sizeof(header);
	if (header.nfiles * sizeof(TxFile) + header.nlocks * sizeof(TxHeldLock) +
			header.nrecords * sizeof(TxRecord) >
		(size_t) (end - data))
		return false;
	if (with_files && !add_files(table, entry, data, header.nfiles))
		return false;
	data += header.nfiles * sizeof(TxFile);

	commit = new_commit(table);
	commit->info =
		(TxCommitInfo){entry->argument, header.xid, entry->time, header.upserted, header.deleted};
	commit->max_xid = Max(max_xid, header.xid);
	commit->position = *position;
	commit->first_record = table->tail->count;
	commit->nrecords = (int) header.nrecords;
	commit->nfiles = (int) header.nfiles;
	commit->tail_bytes = (uint32) (sizeof(TxEntry) + entry->size);
	commit->locks_only = header.locks_only != 0;
	copy_locks(table, commit, data, sizeof(TxHeldLock) * header.nlocks);
	data += sizeof(TxHeldLock) * header.nlocks;
	return add_records(table, commit, data, end);
}

static void
forget_locks(TxCommit *commit)
{
	if (commit->locks != NULL)
		pfree(commit->locks);
	commit->locks = NULL;
	commit->nlocks = 0;
}

static void
note_if_aborted(TxTable *table, const TxCommit *commit)
{
	if (commit->state == TX_COMMIT_ABORTED && commit->nfiles > 0)
		table->aborted[table->naborted++] = commit->info.version;
}

/* Views keep the old tail for as long as they need it. */
static void
drop_records(TxTable *table, int count)
{
	TxMemRun *old = table->tail;

	if (count == 0)
		return;
	table->tail = create_tail();
	for (int i = count; i < old->count; i++)
	{
		const TxRecord *record = old->records[i];
		TxRecord *copy = tx_memrun_add_packed(table->tail, (const char *) record, record->size);

		copy->dead = record->dead;
		*tx_record_time(copy) = *tx_record_time(record);
	}
	tx_memrun_release(old);
}

/* How it has ended is looked up afresh, once the replay is over. */
static bool
restore_undecided(const TxTable *table, const TxUndecided *stored, TxCommit *commit)
{
	*commit = (TxCommit){.info = {stored->version, stored->xid, stored->committed_at,
								  stored->upserted, stored->deleted},
						 .max_xid = table->manifest->newest.max_xid,
						 .nfiles = stored->has_files != 0,
						 .state = TX_COMMIT_IN_FLIGHT,
						 .locks_only = stored->locks_only != 0};
	copy_locks(table, commit, stored->locks, stored->locks_size);
	return stored->locks_size % sizeof(TxHeldLock) == 0 &&
		   stored->version <= table->manifest->flushed_version;
}

/* The manifest's undecided commits take the place of all that a flush has covered. */
static bool
drop_flushed_commits(TxTable *table)
{
	const TxManifest *manifest = table->manifest;
	TxCommit *old = table->commits;
	int nflushed = 0;
	int nunflushed;
	int first_record;
	bool sound = true;

	while (nflushed < table->ncommits && old[nflushed].info.version <= manifest->flushed_version)
		nflushed++;

	/* Only a flush adds undecided commits, and a decision has an edit to itself. */
	if (nflushed == table->nundecided && manifest->nundecided == table->nundecided)
		return true;
	nunflushed = table->ncommits - nflushed;
	first_record = nunflushed > 0 ? old[nflushed].first_record : table->tail->count;
	drop_records(table, first_record);
	for (int i = 0; i < nflushed; i++)
		forget_locks(&old[i]);

	table->commits = NULL;
	table->ncommits = table->nundecided = table->nsettled = table->nin_flight = table->naborted = 0;
	allocate_commits(table, manifest->nundecided + nunflushed);
	for (int i = 0; i < manifest->nundecided; i++)
		sound &= restore_undecided(table, &manifest->undecided[i], new_commit(table));
	table->nundecided = manifest->nundecided;
	for (int i = 0; i < nunflushed; i++)
	{
		TxCommit *commit = &table->commits[table->ncommits];

		*commit = old[nflushed + i];
		commit->first_record -= first_record;
		if (commit->state == TX_COMMIT_IN_FLIGHT)
			table->in_flight[table->nin_flight++] = table->ncommits;
		note_if_aborted(table, commit);
		table->ncommits++;
	}
	pfree(old);
	return sound;
}

static bool
replay_edit(TxTable *table, const StringInfoData *body)
{
	table->manifest = tx_manifest_unshare(table->manifest);
	if (!tx_manifest_apply(table->manifest, body->data, body->len, table->schema->name))
		return false;
	return drop_flushed_commits(table);
}

/* Sets *covered to the log offset up to which the manifest needs no entries. */
static bool
start_over(Relation rel, TxTable *table, StringInfo body, uint64 *covered)
{
	TxRingPosition position = table->meta.checkpoint;
	TxEntry entry;

	tx_log_forget(table);
	table->context =
		AllocSetContextCreate(TopMemoryContext, "txtable commits", ALLOCSET_SMALL_SIZES);
	allocate_commits(table, 0);
	table->manifest = tx_manifest_create(table->schema->layout.nbuckets);
	table->tail = create_tail();
	table->position = table->meta.log.head;

	if (!BlockNumberIsValid(position.block))
		return true;
	if (!tx_entry_read(rel, TX_RING_LOG, &table->meta, &position, &entry, body))
		return false;
	if (entry.type != TX_ENTRY_CHECKPOINT || !replay_edit(table, body))
		tx_page_damaged(rel, table->meta.checkpoint.block, "the manifest is malformed");
	*covered = (uint64) entry.argument;
	return true;
}

static bool
replay_entry(Relation rel, TxTable *table, StringInfo body, uint64 covered)
{
	TxRingPosition start = table->position;
	bool is_new = start.offset >= covered;
	TxEntry entry;
	bool sound;

	if (!tx_entry_read(rel, TX_RING_LOG, &table->meta, &table->position, &entry, body))
		return false;
	if (entry.type == TX_ENTRY_COMMIT)
		sound = replay_commit(table, &entry, &start, body->data, is_new);
	else if (entry.type == TX_ENTRY_EDIT)
		sound = !is_new || replay_edit(table, body);
	else
		sound = entry.type == TX_ENTRY_CHECKPOINT || tx_entry_skip(rel, &entry);
	if (!sound)
		tx_page_damaged(rel, start.block, "a log entry is malformed");
	return true;
}

/* Most entries are small commits, of which one visit to a page yields many.  Stops at any other. */
static void
replay_page(Relation rel, TxTable *table, uint64 covered)
{
	char page[BLCKSZ];
	size_t size = tx_ring_peek(rel, TX_RING_LOG, table->position, table->meta.log.end.offset, page);
	TxEntry entry;

	for (size_t at = 0;
		 tx_entry_parse(page + at, size - at, &entry) && entry.type == TX_ENTRY_COMMIT;
		 at += sizeof(entry) + entry.size)
	{
		if (!replay_commit(table, &entry, &table->position, page + at + sizeof(entry),
						   table->position.offset >= covered))
			tx_page_damaged(rel, table->position.block, "a log entry is malformed");
		table->position.offset += sizeof(entry) + entry.size;
	}
}

bool
tx_log_replay(Relation rel, TxTable *table)
{
	const TxRing *log = &table->meta.log;
	StringInfoData body;
	uint64 covered = 0;
	bool complete = true;

	if (table->replayed && table->position.offset == log->end.offset)
		return true;
	tx_wait_point("log_before_replay");
	initStringInfo(&body);
	if (!table->replayed || table->position.offset <= log->head.offset)
		complete = start_over(rel, table, &body, &covered);

	/* An error may leave an entry half applied. */
	table->replayed = false;
	while (complete && table->position.offset < log->end.offset)
	{
		CHECK_FOR_INTERRUPTS();
		replay_page(rel, table, covered);
		if (table->position.offset < log->end.offset)
			complete = replay_entry(rel, table, &body, covered);
	}
	table->replayed = complete;
	pfree(body.data);
	return complete;
}

static void
settle_commit(TxTable *table, TxCommit *commit)
{
	TransactionId xid = (TransactionId) commit->info.xid;

	/* The commit log may say "committed" a moment before snapshots do. */
	if (commit->state != TX_COMMIT_IN_FLIGHT || TransactionIdIsInProgress(xid))
		return;
	commit->state = TransactionIdDidCommit(xid) ? TX_COMMIT_COMMITTED : TX_COMMIT_ABORTED;
	for (int i = 0; i < commit->nrecords && commit->state == TX_COMMIT_ABORTED; i++)
		table->tail->records[commit->first_record + i]->dead = true;
	note_if_aborted(table, commit);
	forget_locks(commit);
}

void
tx_log_settle(TxTable *table)
{
	int kept = 0;

	for (int i = 0; i < table->nin_flight; i++)
		settle_commit(table, &table->commits[table->in_flight[i]]);
	for (int i = 0; i < table->nin_flight; i++)
	{
		if (table->commits[table->in_flight[i]].state == TX_COMMIT_IN_FLIGHT)
			table->in_flight[kept++] = table->in_flight[i];
	}
	table->nin_flight = kept;
	table->nsettled = kept > 0 ? table->in_flight[0] : table->ncommits;
}
