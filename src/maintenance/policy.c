/*
 * policy.c
 *	  When to flush, cluster and compact, and when writers must give way.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "maintenance/cluster.h"
#include "maintenance/compact.h"
#include "maintenance/decide.h"
#include "maintenance/inventory.h"
#include "maintenance/policy.h"
#include "maintenance/queue.h"
#include "maintenance/settings.h"

#define FLUSH_FILES_PER_BUCKET 4

/* With this much behind it, a commit in flight is passed however young it is. */
#define PASSING_BYTES (4 * TX_FLUSH_BYTES)

/*
 * Compacting when the deltas are a quarter of the base rewrites five bytes for each one written,
 * and keeps both disk space and the cost of merging on read well under twice the least.
 */
#define COMPACT_SHARE 0.25
#define COMPACT_MIN_BYTES (128 * 1024)
#define COMPACT_MIN_ROWS 8192
#define COMPACT_FILES 32 /* too large to cluster, and too many for lookups */

/*
 * A bucket is on disk twice while it is compacted.  Under steady writes all come due together, so
 * they take turns unless they are this far behind.
 */
#define OVERLAP_URGENCY 1.6

/* An idle table has time for less. */
#define IDLE_COMPACT_SHARE (1.0 / 32)
#define IDLE_COMPACT_BASE_BYTES (1024 * 1024)

#define CLUSTER_URGENT_FILES 12

#define TOLERABLE_SHARE 0.5
#define TOLERABLE_BYTES (16 * 1024 * 1024)
#define TOLERABLE_COMMITS_PER_BUCKET 48

/* If the clock has been set back, waiting for it could take any time. */
static TimestampTz
naps_after(TimestampTz time, int naps, TimestampTz now)
{
	return time > now ? now : time + tx_naps(naps);
}

/* Files wait less than the tail: they cannot be merged until they are flushed. */
static TimestampTz
flush_time(const TxTable *table, TimestampTz now)
{
	return naps_after(table->commits[table->nundecided].info.committed_at,
					  table->meta.pending_files > 0 ? 1 : TX_FLUSH_AGE, now);
}

bool
tx_policy_commit_lingers(const TxCommit *commit)
{
	TimestampTz now = GetCurrentTimestamp();

	return commit->state == TX_COMMIT_IN_FLIGHT &&
		   naps_after(commit->info.committed_at, TX_FLUSH_AGE, now) <= now;
}

/* Passing a commit costs files and a decision, so it is done only for the sake of later ones. */
int
tx_policy_flush_extent(const TxTable *table, bool by_hand)
{
	int64 bytes_behind = table->meta.tail_bytes;
	int extent = table->nundecided;

	for (int i = table->nundecided; i < table->ncommits; i++)
	{
		const TxCommit *commit = &table->commits[i];

		bytes_behind -= commit->tail_bytes;
		if (commit->state != TX_COMMIT_IN_FLIGHT)
			extent = i + 1;
		else if (bytes_behind < PASSING_BYTES && !tx_policy_commit_lingers(commit) &&
				 !(by_hand && tx_commit_is_prepared(commit)))
			break;
	}
	return extent;
}

bool
tx_policy_wants_flush(const TxTable *table)
{
	TimestampTz now = GetCurrentTimestamp();

	return tx_policy_flush_extent(table, false) > table->nundecided &&
		   (table->meta.tail_bytes >= TX_FLUSH_BYTES ||
			table->meta.pending_files >= FLUSH_FILES_PER_BUCKET * table->manifest->nbuckets ||
			flush_time(table, now) <= now);
}

/* By rows too, since deletes and partial rows take little space for what they cost readers. */
static double
delta_share(const TxBacklog *backlog)
{
	return Max((double) backlog->delta_bytes / Max(backlog->base_bytes, 1),
			   (double) backlog->delta_rows / Max(backlog->base_rows, 1));
}

static bool
outweighs_base(const TxBacklog *backlog)
{
	return delta_share(backlog) >= COMPACT_SHARE &&
		   (backlog->delta_bytes >= COMPACT_MIN_BYTES || backlog->delta_rows >= COMPACT_MIN_ROWS);
}

static bool
worth_compacting_when_idle(const TxBacklog *backlog)
{
	return backlog->ndeltas > 0 && (delta_share(backlog) >= IDLE_COMPACT_SHARE ||
									backlog->base_bytes <= IDLE_COMPACT_BASE_BYTES);
}

static bool
choose_chore(const TxTable *table, int bucket, const TxBacklog *backlog, TimestampTz now,
			 TxChore *chore)
{
	bool busy = naps_after(table->meta.last_time, 1, now) > now;
	bool idle = naps_after(table->meta.last_time, TX_IDLE_AGE, now) <= now;

	/* Even clustering leaves it alone, so that the decision can get its lock. */
	if (tx_bucket_awaits_decision(table, bucket))
		return false;

	*chore = (TxChore){TX_TASK_COMPACT, bucket};
	if (outweighs_base(backlog))
	{
		chore->urgency = Max(delta_share(backlog) / COMPACT_SHARE,
							 (double) backlog->ndeltas / CLUSTER_URGENT_FILES);
		chore->takes_turns = busy && chore->urgency < OVERLAP_URGENCY;
		return true;
	}

	chore->urgency = (double) backlog->ndeltas / CLUSTER_URGENT_FILES;
	if (idle && worth_compacting_when_idle(backlog))
		return true;
	if (tx_cluster_candidates(table->schema, table->manifest, bucket, TX_CLUSTER_TIERED) > 0)
	{
		chore->kind = TX_TASK_CLUSTER;
		return true;
	}
	return backlog->ndeltas >= COMPACT_FILES;
}

/* One large transaction makes many files, yet is no sign that writers outrun maintenance. */
static int
count_commits(const TxBacklog *backlog)
{
	int count = 0;

	for (int i = 0; i < backlog->ndeltas; i++)
		count += i == 0 || backlog->deltas[i].max_version != backlog->deltas[i - 1].max_version;
	return count;
}

static int
compare_chores(const void *a, const void *b)
{
	const TxChore *left = a;
	const TxChore *right = b;

	if (left->urgency != right->urgency)
		return left->urgency > right->urgency ? -1 : 1;
	return left->bucket - right->bucket;
}

/* What expiry waits for ends without notice.  Waits longer than a round are left to the rounds. */
static TimestampTz
next_expiry(const TxTable *table, TimestampTz now)
{
	const TxManifest *manifest = table->manifest;
	int64 delay = Max(table->options.retention / 8, tx_naps(1));

	if (manifest->ngarbage > 0 || manifest->kept_version < manifest->oldest_version)
		return now + tx_naps(1);
	if (manifest->oldest_version < tx_manifest_last_decided(manifest) &&
		delay < tx_naps(TX_ROUND_INTERVAL))
		return now + delay;
	return TX_NEVER;
}

void
tx_policy_plan(const TxTable *table, TxPlan *plan)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz idle_at = naps_after(table->meta.last_time, TX_IDLE_AGE, now);
	int64 base_bytes = 0;
	int64 delta_bytes = 0;

	*plan = (TxPlan){.chores = palloc(table->manifest->nbuckets * sizeof(TxChore)),
					 .next_look = next_expiry(table, now)};
	if (table->ncommits > table->nundecided)
		plan->next_look = Min(plan->next_look, flush_time(table, now));

	/* COMMIT PREPARED tells no one. */
	if (table->nundecided > 0)
		plan->next_look = Min(plan->next_look, now + tx_naps(TX_FLUSH_AGE));

	for (int bucket = 0; bucket < table->manifest->nbuckets; bucket++)
	{
		TxBacklog backlog;

		tx_backlog_of_bucket(table->manifest, bucket, &backlog);
		if (choose_chore(table, bucket, &backlog, now, &plan->chores[plan->nchores]))
			plan->nchores++;
		if (worth_compacting_when_idle(&backlog))
			plan->next_look = Min(plan->next_look, idle_at);

		/* A first load has nothing to be measured against. */
		base_bytes += backlog.base_bytes;
		delta_bytes += backlog.base != NULL ? backlog.delta_bytes : 0;
		plan->pressure =
			Max(plan->pressure, (double) count_commits(&backlog) / TOLERABLE_COMMITS_PER_BUCKET);
	}

	plan->pressure =
		Max(plan->pressure, delta_bytes / Max(base_bytes * TOLERABLE_SHARE, TOLERABLE_BYTES));
	if (plan->nchores == 0)
		plan->pressure = 0;
	qsort(plan->chores, plan->nchores, sizeof(TxChore), compare_chores);
	for (int i = 0; i < plan->nchores; i++)
		plan->nworkers += i == 0 || !plan->chores[i].takes_turns;
}

static bool
is_being_compacted(Oid relid)
{
	ListCell *cell;

	foreach(cell, tx_progress_list())
	{
		const TxProgress *task = lfirst(cell);

		if (task->relid == relid && task->kind == TX_TASK_COMPACT)
			return true;
	}
	return false;
}

/* Another process may have done the chore between the plan and the lock. */
static bool
run_chore(TxJob *job, const TxChore *chore)
{
	const TxTable *table;
	TxBacklog backlog;
	TxChore fresh;
	bool done = false;

	if ((chore->takes_turns && is_being_compacted(job->relid)) ||
		!tx_maintenance_lock(job->rel, TX_LOCK_BUCKET(chore->bucket), false))
	{
		job->skipped = true;
		return false;
	}
	table = tx_table_refresh(job->rel);
	tx_backlog_of_bucket(table->manifest, chore->bucket, &backlog);
	if (choose_chore(table, chore->bucket, &backlog, GetCurrentTimestamp(), &fresh))
		done = fresh.kind == TX_TASK_COMPACT ?
				   tx_compact_bucket(job, fresh.bucket) :
				   tx_cluster_bucket(job, fresh.bucket, TX_CLUSTER_TIERED);
	tx_maintenance_unlock(job->rel, TX_LOCK_BUCKET(chore->bucket));
	return done;
}

bool
tx_plan_run_one(TxJob *job, const TxPlan *plan, int start)
{
	for (int i = 0; i < plan->nchores; i++)
		if (run_chore(job, &plan->chores[(start + i) % plan->nchores]))
			return true;
	return false;
}
