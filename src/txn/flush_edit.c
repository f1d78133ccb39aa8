/*
 * flush_edit.c
 *	  Builds the edits that take commits out of the log, and that decide those left undecided.
 */
#include "postgres.h"

#include "txn/commit_history.h"
#include "txn/log.h"

/* The undecided ones stay as the manifest has them, whatever this backend knows of their end. */
static bool
stays_undecided(const TxTable *table, int index)
{
	return index < table->nundecided || table->commits[index].state == TX_COMMIT_IN_FLIGHT;
}

/*
 * Brings the history ring up to a commit that has committed.  An undecided one enters only on the
 * way to such a commit, so that the newest in the ring, and every mark, is sure to exist.
 */
static void
record_upto(TxEdit *edit, const TxTable *table, int last)
{
	Assert(tx_commit_is_version(&table->commits[last]));
	for (int i = 0; i <= last; i++)
	{
		const TxCommit *commit = &table->commits[i];

		if (commit->info.version > edit->newest.version && !commit->locks_only &&
			(commit->state == TX_COMMIT_COMMITTED || stays_undecided(table, i)))
			tx_edit_record_commit(edit, &commit->info);
	}
}

static void
drop_files(TxEdit *edit, const TxManifest *manifest, TxVersion version)
{
	for (int b = 0; b < manifest->nbuckets; b++)
	{
		const TxBucket *bucket = &manifest->buckets[b];

		for (int i = tx_bucket_deltas_after(bucket, version - 1);
			 i < bucket->ndeltas && bucket->deltas[i].max_version == version; i++)
			tx_edit_drop_delta(edit, &bucket->deltas[i]);
	}
}

/* Committers go on looking for the locks of undecided commits, but for the one being decided. */
static void
begin_flush(TxEdit *edit, const TxManifest *manifest, TxVersion flushed_version, TxVersion decided)
{
	Assert(edit->flushed_version == 0 && flushed_version >= manifest->flushed_version);
	edit->flushed_version = flushed_version;
	edit->newest = manifest->newest;
	for (int i = 0; i < manifest->nundecided; i++)
	{
		if (manifest->undecided[i].locks_size > 0 && manifest->undecided[i].version != decided)
			edit->locks_version = manifest->undecided[i].version;
	}
}

static void
leave_undecided(TxEdit *edit, const TxCommit *commit, const TxCommitInfo *previous)
{
	const TxCommitInfo *info = &commit->info;

	tx_edit_add_undecided(edit,
						  &(TxUndecided){.version = info->version,
										 .xid = info->xid,
										 .committed_at = info->committed_at,
										 .upserted = info->upserted,
										 .deleted = info->deleted,
										 .previous = previous->version,
										 .previous_at = previous->committed_at,
										 .has_files = commit->nfiles > 0 || commit->nrecords > 0,
										 .locks_only = commit->locks_only,
										 .locks = (char *) commit->locks,
										 .locks_size = sizeof(TxHeldLock) * commit->nlocks});

	/* Later commits take their max_xid from here, and it must hold once this one is decided. */
	edit->newest.max_xid = Max(edit->newest.max_xid, info->xid);
	if (commit->nlocks > 0)
		edit->locks_version = info->version;
}

/* A void is needed for as long as the history ring has its place. */
static void
drop_recycled_voids(TxEdit *edit, const TxTable *table)
{
	const TxManifest *manifest = table->manifest;

	if (manifest->nmarks == 0 ||
		manifest->marks[0].position.offset > table->meta.history.head.offset)
		return;
	for (int i = 0; i < manifest->nvoids && manifest->voids[i] < manifest->marks[0].version; i++)
		tx_edit_drop_void(edit, manifest->voids[i]);
}

void
tx_edit_flush(TxEdit *edit, const TxTable *table, int ncommits)
{
	const TxManifest *manifest = table->manifest;
	TxCommitInfo previous = {.version = manifest->newest.version,
							 .committed_at = manifest->newest.committed_at};
	int last_committed = -1;

	Assert(ncommits > table->nundecided && ncommits <= table->ncommits);
	begin_flush(edit, manifest, table->commits[ncommits - 1].info.version, 0);
	for (int i = table->nundecided; i < ncommits; i++)
	{
		const TxCommit *commit = &table->commits[i];

		edit->flushed_tail_bytes += commit->tail_bytes;
		edit->flushed_files += commit->nfiles;
		if (commit->state == TX_COMMIT_IN_FLIGHT)
			leave_undecided(edit, commit, &previous);
		else if (commit->state == TX_COMMIT_ABORTED && commit->nfiles > 0)
			drop_files(edit, manifest, commit->info.version);
		else if (tx_commit_is_version(commit))
		{
			previous = commit->info;
			last_committed = i;
		}
	}
	if (last_committed >= 0)
		record_upto(edit, table, last_committed);
	drop_recycled_voids(edit, table);
}

void
tx_edit_decide(TxEdit *edit, const TxTable *table, const TxCommit *commit)
{
	const TxManifest *manifest = table->manifest;
	TxVersion version = commit->info.version;

	Assert(commit - table->commits < table->nundecided && commit->state != TX_COMMIT_IN_FLIGHT);
	begin_flush(edit, manifest, manifest->flushed_version, version);
	tx_edit_drop_undecided(edit, version, commit->state == TX_COMMIT_COMMITTED);
	if (commit->locks_only)
		return;
	if (commit->state == TX_COMMIT_COMMITTED)
		record_upto(edit, table, (int) (commit - table->commits));
	else
	{
		drop_files(edit, manifest, version);
		if (version < manifest->newest.version)
			tx_edit_put_void(edit, version);
	}
}
