/*
 * visibility.c
 *	  Turns a snapshot into a set of versions, at a cost that depends on how old it is.
 *
 * A version is visible when its xid is.  Each commit, and each mark in the history, knows the
 * highest xid up to it, so the search goes back only to where all xids are surely visible.
 */
#include "postgres.h"

#include "access/transam.h"
#include "lib/qunique.h"
#include "utils/snapmgr.h"

#include "txn/commit_history.h"
#include "txn/pin.h"
#include "txn/snapshot.h"
#include "txn/visibility.h"

/* After so many commits, it pays to ask the commit log for a better horizon than xmin. */
#define COMMITS_BEFORE_REFINING 16

typedef struct TxVisibilityCache
{
	TxSnapshotId snapshot;
	TxVisibility visibility;
} TxVisibilityCache;

typedef struct Search
{
	Snapshot snapshot;
	uint64 xmin;
	uint64 horizon; /* committed xids below it are visible */
	bool refined;
	TxVersion highest_visible;
	TxVersion lowest_committed_hidden;
	StringInfoData hidden;
} Search;

/* A standby keeps every running xid among the subtransactions. */
static const TransactionId *
running_xids(Snapshot snapshot, int *count)
{
	*count = snapshot->takenDuringRecovery ? snapshot->subxcnt : (int) snapshot->xcnt;
	return snapshot->takenDuringRecovery ? snapshot->subxip : snapshot->xip;
}

void
tx_snapshot_id(Snapshot snapshot, MemoryContext context, TxSnapshotId *id)
{
	const TransactionId *running = running_xids(snapshot, &id->nrunning);

	id->xmin = snapshot->xmin;
	id->xmax = snapshot->xmax;
	id->running = MemoryContextAlloc(context, sizeof(TransactionId) * id->nrunning);
	if (id->nrunning > 0)
		memcpy(id->running, running, sizeof(TransactionId) * id->nrunning);
}

bool
tx_snapshot_matches(Snapshot snapshot, const TxSnapshotId *id)
{
	int count;
	const TransactionId *running = running_xids(snapshot, &count);

	return id->xmin == snapshot->xmin && id->xmax == snapshot->xmax && id->nrunning == count &&
		   (count == 0 || memcmp(id->running, running, sizeof(TransactionId) * count) == 0);
}

bool
tx_commit_is_concurrent(const TxCommitInfo *commit, Snapshot snapshot)
{
	return commit->xid >= tx_full_xid(snapshot->xmin) &&
		   XidInMVCCSnapshot((TransactionId) commit->xid, snapshot);
}

/*
 * A transaction that runs for hours holds xmin back, but hides nothing until it commits.  The table
 * was refreshed first, so whatever it knows to have committed, the commit log does too.
 */
static void
refine_horizon(Search *search)
{
	Snapshot snapshot = search->snapshot;
	TransactionId horizon = snapshot->xmax;
	int count;
	const TransactionId *running = running_xids(snapshot, &count);

	for (int i = 0; i < count; i++)
	{
		if (TransactionIdPrecedes(running[i], horizon) && TransactionIdDidCommit(running[i]))
			horizon = running[i];
	}
	search->horizon = search->xmin + (horizon - snapshot->xmin);
	search->refined = true;
}

static void
hide(StringInfo hidden, TxVersion version)
{
	if (hidden->data == NULL)
		initStringInfo(hidden);
	appendBinaryStringInfoNT(hidden, (const char *) &version, sizeof(version));
}

static bool
judge_committed(const TxCommitInfo *commit, void *arg)
{
	Search *search = arg;

	if (commit->xid < search->horizon ||
		!XidInMVCCSnapshot((TransactionId) commit->xid, search->snapshot))
		search->highest_visible = Max(search->highest_visible, commit->version);
	else
	{
		hide(&search->hidden, commit->version);
		search->lowest_committed_hidden = Min(search->lowest_committed_hidden, commit->version);
	}
	return true;
}

/* Those in flight, and those that aborted but left files. */
static void
hide_uncommitted(const TxTable *table, StringInfo hidden)
{
	for (int i = 0; i < table->nin_flight; i++)
	{
		if (!table->commits[table->in_flight[i]].locks_only)
			hide(hidden, table->commits[table->in_flight[i]].info.version);
	}
	for (int i = 0; i < table->naborted; i++)
		hide(hidden, table->aborted[i]);
}

static bool
judge_flushed(Relation rel, const TxTable *table, Search *search)
{
	const TxManifest *manifest = table->manifest;
	TxVersion after = 0;

	if (manifest->newest.max_xid >= search->horizon && !search->refined)
		refine_horizon(search);
	if (manifest->newest.max_xid < search->horizon)
		after = manifest->newest.version;
	for (int i = 0; i < manifest->nmarks && manifest->marks[i].max_xid < search->horizon; i++)
		after = Max(after, manifest->marks[i].version);

	/*
	 * Only a standby's snapshot can miss a commit that is off the record; it then sees too little
	 * to go on.  On a primary, another database's transactions can make xmin as old, harmlessly.
	 */
	if (after == 0 && table->meta.history.head.offset > 0 && search->snapshot->takenDuringRecovery)
	{
		hide(&search->hidden, 1);
		return true;
	}
	search->highest_visible = Max(search->highest_visible, after);
	return tx_history_walk_flushed(rel, table, after, judge_committed, search);
}

static bool
judge_commits(Relation rel, const TxTable *table, Search *search)
{
	for (int i = 0; i < table->nundecided; i++)
	{
		if (tx_commit_is_version(&table->commits[i]))
			judge_committed(&table->commits[i].info, search);
	}
	for (int i = table->ncommits - 1; i >= table->nundecided; i--)
	{
		const TxCommit *commit = &table->commits[i];

		if (table->ncommits - i == COMMITS_BEFORE_REFINING)
			refine_horizon(search);
		if (commit->max_xid < search->horizon)
		{
			search->highest_visible = Max(search->highest_visible, commit->info.version);
			return true;
		}
		if (tx_commit_is_version(commit))
			judge_committed(&commit->info, search);
	}
	return judge_flushed(rel, table, search);
}

static int
compare_versions(const void *a, const void *b)
{
	TxVersion left = *(const TxVersion *) a;
	TxVersion right = *(const TxVersion *) b;

	return (left > right) - (left < right);
}

/* Hidden versions above every visible one need no list: `upto` stops short of them. */
static void
finish(const TxTable *table, const StringInfoData *hidden, TxVersion highest_visible,
	   TxVisibility *visibility)
{
	TxVersion *versions = (TxVersion *) hidden->data;
	int count = hidden->len / (int) sizeof(TxVersion);

	if (count > 1)
	{
		qsort(versions, count, sizeof(TxVersion), compare_versions);
		count = (int) qunique(versions, count, sizeof(TxVersion), compare_versions);
	}
	visibility->upto = table->meta.last_version;
	while (count > 0 && versions[count - 1] > highest_visible)
		visibility->upto = versions[--count] - 1;
	visibility->nhidden = count;
	visibility->hidden = versions;
}

void
tx_visibility_committed(const TxTable *table, TxVisibility *visibility)
{
	StringInfoData hidden = {0};

	hide_uncommitted(table, &hidden);
	finish(table, &hidden, TX_VERSION_MAX, visibility);
}

void
tx_visibility_narrow(const TxTable *table, const TxVisibility *seen, TxVersion upto,
					 TxVisibility *visibility)
{
	StringInfoData hidden = {0};

	for (int i = 0; i < seen->nhidden; i++)
		hide(&hidden, seen->hidden[i]);
	hide_uncommitted(table, &hidden);
	finish(table, &hidden, TX_VERSION_MAX, visibility);
	visibility->upto = Min(seen->upto, upto);
	while (visibility->nhidden > 0 &&
		   visibility->hidden[visibility->nhidden - 1] > visibility->upto)
		visibility->nhidden--;
}

static void
copy_visibility(MemoryContext context, const TxVisibility *from, TxVisibility *to)
{
	*to = *from;
	to->hidden = MemoryContextAlloc(context, sizeof(TxVersion) * from->nhidden);
	if (from->nhidden > 0)
		memcpy(to->hidden, from->hidden, sizeof(TxVersion) * from->nhidden);
}

static void
remember(TxTable *table, Snapshot snapshot, const TxVisibility *visibility)
{
	TxVisibilityCache *old = table->visibility_cache;
	TxVisibilityCache *cache = MemoryContextAlloc(table->context, sizeof(TxVisibilityCache));

	tx_snapshot_id(snapshot, table->context, &cache->snapshot);
	copy_visibility(table->context, visibility, &cache->visibility);
	table->visibility_cache = cache;
	if (old != NULL)
	{
		pfree(old->snapshot.running);
		pfree(old->visibility.hidden);
		pfree(old);
	}
}

static bool
cache_serves(const TxTable *table, Snapshot snapshot)
{
	const TxVisibilityCache *cache = table->visibility_cache;

	/* Expiry may have overtaken the snapshot on a standby, or passed a version that aborted. */
	if (cache == NULL || !tx_snapshot_matches(snapshot, &cache->snapshot) ||
		tx_visible_prefix(&cache->visibility) < table->manifest->kept_version)
		return false;

	/* A flush that found a commit still in flight may give it files after we saw it abort. */
	for (int i = 0; i < table->naborted; i++)
	{
		if (tx_version_visible(&cache->visibility, table->aborted[i]))
			return false;
	}
	return true;
}

void
tx_visibility_of_snapshot(Relation rel, Snapshot snapshot, TxVisibility *visibility)
{
	TxTable *table;
	uint64 xmin;
	Search search;

	tx_pin_files();
	table = tx_table_refresh(rel);
	Assert(snapshot->snapshot_type == SNAPSHOT_MVCC);

	if (cache_serves(table, snapshot))
	{
		copy_visibility(CurrentMemoryContext, &table->visibility_cache->visibility, visibility);
		return;
	}
	xmin = tx_full_xid(snapshot->xmin);
	for (;;)
	{
		search = (Search){snapshot, xmin, xmin, .lowest_committed_hidden = TX_VERSION_MAX};
		if (judge_commits(rel, table, &search))
			break;
		table = tx_table_refresh(rel);
	}
	hide_uncommitted(table, &search.hidden);
	finish(table, &search.hidden, search.highest_visible, visibility);

	if (tx_visible_prefix(visibility) < table->manifest->kept_version)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("canceling statement due to conflict with recovery"),
				errdetail("Versions of txtable table \"%s\" that this snapshot needs have expired.",
						  RelationGetRelationName(rel)),
				errhint("Retry the transaction, or turn on hot_standby_feedback."));

	/*
	 * An old snapshot is costly to judge, and its answer never changes.  But expiry may pass a
	 * version that aborts, so the answer is kept only if a committed one bounds it.
	 */
	if (search.lowest_committed_hidden == tx_table_seen_prefix(table, visibility) + 1)
		remember(table, snapshot, visibility);
}
