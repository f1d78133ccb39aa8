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
#include "maintenance/remember.h"
#include "maintenance/settings.h"

#define FLUSH_FILES_PER_BUCKET 4

/* With this much behind it, a commit in flight is passed however young it is. */
#define PASSING_BYTES (4 * TX_FLUSH_BYTES)

/*
 * Deltas of a quarter of the bases keep both disk space and the cost of merging on read well under
 * twice the least.  That is the whole table's share: while it is being written, a bucket waits for
 * it, up to twice as long.  The buckets so fall out of step, and each is compacted at about 0.4,
 * which rewrites 2.5 bytes for each one written where keeping step would rewrite 4.
 */
#define COMPACT_SHARE 0.25
#define MAX_BUCKET_SHARE (2 * COMPACT_SHARE)
#define COMPACT_MIN_BYTES (128 * 1024)
#define COMPACT_MIN_ROWS 8192
#define COMPACT_FILES 32 /* too large to cluster, and too many for lookups */

/* A bucket is on disk twice while it is compacted, so they take turns unless this far behind. */
#define OVERLAP_URGENCY 1.6

/* An idle table has time for less. */
#define IDLE_COMPACT_SHARE (1.0 / 32)
#define IDLE_COMPACT_BASE_BYTES (1024 * 1024)

#define CLUSTER_URGENT_FILES 16

/*
 * Readers pay for a compaction once they have passed this many needless records for each of its
 * rows.  That is a few times what it costs in processor time, since it costs WAL and space too.
 */
#define READ_PRICE_PER_ROW 128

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
			table->ncommits - table->nundecided >= TX_FLUSH_COMMITS ||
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

/* Not while a commit that may be older than the lapse has yet to reach the base. */
static TimestampTz
time_to_forget(const TxTable *table, const TxBacklog *backlog)
{
	TimestampTz lapse_at = tx_remembered_lapse_at(backlog->base);

	return lapse_at == DT_NOEND ||
				   (table->ncommits > 0 && table->commits[0].info.committed_at < lapse_at) ?
			   TX_NEVER :
			   lapse_at;
}

static int64
read_price(const TxBacklog *backlog)
{
	return READ_PRICE_PER_ROW * Max(backlog->base_rows, COMPACT_MIN_ROWS);
}

/* What the choice for one bucket needs to know of them all. */
typedef struct Overview
{
	TimestampTz now;
	double share;
	int dearest;	  /* the bucket whose deltas have the largest share, or -1 if none has any */
	int64 read_price; /* of that one */
	int64 read_waste;
} Overview;

static Overview
survey(Oid relid, const TxTable *table)
{
	Overview overview = {GetCurrentTimestamp(), .dearest = -1};
	TxBacklog total = {0};
	TxTableStatus status;
	double largest = 0;

	for (int bucket = 0; bucket < table->manifest->nbuckets; bucket++)
	{
		TxBacklog backlog;

		tx_backlog_of_bucket(table->manifest, bucket, &backlog);
		total.base_rows += backlog.base_rows;
		total.base_bytes += backlog.base_bytes;
		total.delta_rows += backlog.delta_rows;
		total.delta_bytes += backlog.delta_bytes;
		if (delta_share(&backlog) > largest)
		{
			largest = delta_share(&backlog);
			overview.dearest = bucket;
			overview.read_price = read_price(&backlog);
		}
	}
	overview.share = delta_share(&total);
	tx_queue_status(relid, &status);
	overview.read_waste = status.read_waste;
	return overview;
}

static bool
choose_chore(const TxTable *table, const Overview *overview, int bucket, const TxBacklog *backlog,
			 TxChore *chore)
{
	TimestampTz now = overview->now;
	bool busy = naps_after(table->meta.last_time, 1, now) > now;
	bool idle = naps_after(table->meta.last_time, TX_IDLE_AGE, now) <= now;
	double crowding = (double) backlog->ndeltas / CLUSTER_URGENT_FILES;

	/* Even clustering leaves it alone, so that the decision can get its lock. */
	if (tx_bucket_awaits_decision(table, bucket))
		return false;

	*chore = (TxChore){TX_TASK_COMPACT, bucket};
	if (outweighs_base(backlog) &&
		(overview->share >= COMPACT_SHARE || delta_share(backlog) >= MAX_BUCKET_SHARE))
	{
		chore->urgency = Max(delta_share(backlog) / COMPACT_SHARE, crowding);
		chore->takes_turns =
			busy && Max(overview->share / COMPACT_SHARE, crowding) < OVERLAP_URGENCY;
		return true;
	}

	chore->urgency = crowding;
	if (idle && worth_compacting_when_idle(backlog))
		return true;
	if (time_to_forget(table, backlog) <= now)
		return true;
	if (bucket == overview->dearest && overview->read_waste >= overview->read_price)
	{
		chore->takes_turns = true;
		return true;
	}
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
tx_policy_plan(Oid relid, const TxTable *table, TxPlan *plan)
{
	Overview overview = survey(relid, table);
	TimestampTz now = overview.now;
	TimestampTz idle_at = naps_after(table->meta.last_time, TX_IDLE_AGE, now);
	int64 base_bytes = 0;
	int64 delta_bytes = 0;

	*plan = (TxPlan){.chores = palloc(table->manifest->nbuckets * sizeof(TxChore)),
					 .read_price = overview.read_price,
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
		if (choose_chore(table, &overview, bucket, &backlog, &plan->chores[plan->nchores]))
			plan->nchores++;
		if (worth_compacting_when_idle(&backlog))
			plan->next_look = Min(plan->next_look, idle_at);
		if (time_to_forget(table, &backlog) < now + tx_naps(TX_ROUND_INTERVAL))
			plan->next_look = Min(plan->next_look, time_to_forget(table, &backlog));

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
	Overview overview;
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
	overview = survey(job->relid, table);
	if (choose_chore(table, &overview, chore->bucket, &backlog, &fresh))
	{
		if (fresh.kind == TX_TASK_CLUSTER)
			done = tx_cluster_bucket(job, fresh.bucket, TX_CLUSTER_TIERED);
		else if ((done = tx_compact_bucket(job, fresh.bucket)))
			tx_queue_spend_read_waste(job->relid, read_price(&backlog));
	}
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
