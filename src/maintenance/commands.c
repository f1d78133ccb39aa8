/*
 * commands.c
 *	  Runs one kind of maintenance over all of a table's buckets.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/timestamp.h"

#include "maintenance/cluster.h"
#include "maintenance/commands.h"
#include "maintenance/compact.h"
#include "maintenance/expire.h"
#include "maintenance/flush.h"
#include "maintenance/helpers.h"
#include "maintenance/inventory.h"
#include "maintenance/orphans.h"
#include "maintenance/remember.h"

typedef void (*BucketCommand)(TxJob *job, const TxManifest *manifest, int bucket);

/* Takes the free buckets before it waits for any, so that several processes share the work. */
static void
for_each_bucket(TxJob *job, BucketCommand command)
{
	const TxTable *table = tx_table_refresh(job->rel);
	List *busy = NIL;
	ListCell *cell;

	Assert(job->wait);
	job->wait = false;
	for (int bucket = 0; bucket < table->manifest->nbuckets; bucket++)
	{
		job->skipped = false;
		command(job, table->manifest, bucket);
		if (job->skipped)
			busy = lappend_int(busy, bucket);
	}

	job->wait = true;
	foreach(cell, busy)
		command(job, table->manifest, lfirst_int(cell));
}

static void
cluster_if_needed(TxJob *job, const TxManifest *manifest, int bucket)
{
	if (tx_cluster_candidates(job->schema, manifest, bucket, TX_CLUSTER_ALL) > 0)
		tx_cluster_bucket(job, bucket, TX_CLUSTER_ALL);
}

static void
compact_if_needed(TxJob *job, const TxManifest *manifest, int bucket)
{
	TxBacklog backlog;

	tx_backlog_of_bucket(manifest, bucket, &backlog);
	if (backlog.ndeltas > 0 || tx_remembered_lapse_at(backlog.base) <= GetCurrentTimestamp())
		tx_compact_bucket(job, bucket);
}

void
tx_flush_table(TxJob *job)
{
	tx_flush(job);
}

void
tx_cluster_table(TxJob *job)
{
	tx_flush(job);
	for_each_bucket(job, cluster_if_needed);
	tx_collect_garbage(job);
}

static void
compact_buckets(TxJob *job)
{
	for_each_bucket(job, compact_if_needed);
}

void
tx_compact_table(TxJob *job)
{
	tx_flush(job);
	tx_compact_with_helpers(job, compact_buckets);
	tx_collect_garbage(job);
}

void
tx_expire_table(TxJob *job)
{
	/* Flushing needs disk space, so what can be freed without it goes first. */
	tx_expire(job);
	if (tx_flush(job))
		tx_expire(job);
	tx_sweep_table(job);
	if (job->wants_xid)
		(void) GetTopTransactionId();
}
