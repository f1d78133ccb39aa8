/*
 * expire.c
 *	  Moves the oldest version forward, drops the files behind it, and unlinks garbage.
 */
#include "postgres.h"

#include "access/transam.h"
#include "common/int.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/inval.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "maintenance/expire.h"
#include "maintenance/inventory.h"
#include "maintenance/settings.h"
#include "maintenance/stream_places.h"
#include "storage/directory.h"
#include "support/wait_point.h"
#include "txn/commit_history.h"
#include "txn/pin.h"

/* Deltas smaller than this are quick to read, however small the base that would spare it. */
#define MIN_BYTES_BETWEEN_BASES (256 * 1024)

/* Unlinking can take milliseconds a file, and cannot be interrupted. */
#define UNLINK_BATCH 128

bool
tx_xid_has_ended(uint64 xid)
{
	uint64 next = U64FromFullTransactionId(ReadNextFullTransactionId());

	if (xid >= next || next - xid > MaxTransactionId / 2)
		return true;
	return !TransactionIdIsInProgress((TransactionId) xid);
}

static void
settle_tag(TxEdit *edit, const TxTag *old)
{
	TxTag tag = *old;
	bool gone = false;

	if (tag.created_by != 0 && tx_xid_has_ended(tag.created_by))
	{
		gone = !TransactionIdDidCommit((TransactionId) tag.created_by);
		tag.created_by = 0;
	}
	if (tag.dropped_by != 0 && tx_xid_has_ended(tag.dropped_by))
	{
		gone |= TransactionIdDidCommit((TransactionId) tag.dropped_by);
		tag.dropped_by = 0;
	}

	if (gone)
		tx_edit_drop_tag(edit, old);
	else if (tag.created_by != old->created_by || tag.dropped_by != old->dropped_by)
		tx_edit_put_tag(edit, &tag);
}

/* The version that the table had when the retention began. */
static TxVersion
version_at_retention(Relation rel, int64 retention)
{
	TimestampTz time;
	TxCommitInfo commit;

	if (retention == 0)
		return TX_VERSION_MAX;
	if (pg_sub_s64_overflow(GetCurrentTimestamp(), retention, &time))
		return 0;
	return tx_history_at_time(rel, time, &commit) ? commit.version : 0;
}

/* A stream that has fallen too far behind is lost in any case, and so keeps nothing. */
static TxVersion
version_of_streams(const TxJob *job, TxVersion oldest)
{
	TxVersion floor;

	if (tx_is_tree(job->rel))
		return TX_VERSION_MAX;
	floor = version_at_retention(job->rel, (int64) tx_max_stream_lag * USECS_PER_SEC);
	return tx_oldest_stream_place(RelationGetRelid(job->original),
								  Max(Max(oldest, tx_table(job->rel)->meta.first_version), floor));
}

void
tx_advance_versions(TxJob *job)
{
	TxTask *task = tx_task_begin(job, TX_TASK_EXPIRE, TX_LOCK_EXPIRY);
	const TxManifest *manifest;
	TxVersion oldest;
	TxVersion kept;
	TxEdit edit;

	if (task == NULL)
		return;
	tx_wait_point("expire-begin");

	manifest = task->view.manifest;
	oldest = manifest->oldest_version;
	if (oldest < tx_manifest_last_decided(manifest))
	{
		TxVersion wanted;
		TxVersion streamed;

		/* Raising the retention does not wait for this job, which may have begun long before. */
		AcceptInvalidationMessages();
		wanted = version_at_retention(job->rel, tx_table(job->rel)->options.retention);
		streamed = wanted > oldest ? version_of_streams(job, oldest) : oldest;
		oldest = Max(oldest, Min(Min(wanted, streamed), tx_manifest_last_decided(manifest)));
	}
	kept = manifest->kept_version;
	if (kept < oldest)
	{
		TransactionId horizon =
			GetOldestNonRemovableTransactionId(tx_is_tree(job->rel) ? NULL : job->original);
		TxVersion visible = tx_history_visible_to_all(job->rel, horizon);

		kept = Max(kept, Min(visible, oldest));
	}

	tx_edit_init(&edit);
	for (int i = 0; i < manifest->ntags; i++)
		settle_tag(&edit, &manifest->tags[i]);
	if (oldest > manifest->oldest_version || kept > manifest->kept_version)
		tx_edit_expire(&edit, oldest, kept);
	tx_task_publish(task, &edit);
	tx_wait_point("expire-advanced");
	tx_task_end(task);
}

/*
 * The next two count every tag in the manifest, even one whose drop has committed.  Only the
 * holder of the expiry lock can tell that nobody is tagging the same version again.
 */
static bool
tag_needs_base(const TxManifest *manifest, const TxBucket *bucket, const TxBase *base)
{
	for (int i = 0; i < manifest->ntags; i++)
		if (tx_bucket_base(bucket, manifest->tags[i].version) == base)
			return true;
	return false;
}

static bool
tag_needs_delta(const TxManifest *manifest, const TxBucket *bucket, const TxFile *delta)
{
	for (int i = 0; i < manifest->ntags; i++)
	{
		TxVersion version = manifest->tags[i].version;
		const TxBase *base;

		if (delta->min_version > version)
			continue;
		base = tx_bucket_base(bucket, version);
		if (base == NULL || delta->max_version > base->version)
			return true;
	}
	return false;
}

/* Between the oldest and the newest, a base only saves reading the deltas since the one before. */
static bool
base_earns_its_space(const TxBucket *bucket, const TxBase *base, TxVersion previous)
{
	int first = tx_bucket_deltas_after(bucket, previous);
	int end = tx_bucket_deltas_after(bucket, base->version);
	int64 delta_bytes = first < end ? tx_files_bytes(&bucket->deltas[first], end - first) : 0;

	return delta_bytes >= MIN_BYTES_BETWEEN_BASES && delta_bytes >= tx_base_bytes(base);
}

static void
plan_drops(const TxJob *job, const TxManifest *manifest, int number, TxEdit *edit)
{
	const TxBucket *bucket = &manifest->buckets[number];
	const TxBase *oldest = tx_bucket_base(bucket, manifest->kept_version);
	TxVersion start = oldest != NULL ? oldest->version : 0;
	TxVersion previous = start;

	/* A concurrent build's base has entries that no delta has. */
	if (oldest == NULL && tx_is_tree(job->rel))
		oldest = bucket->bases;

	for (int i = 0; i < bucket->nbases - 1; i++)
	{
		const TxBase *base = &bucket->bases[i];

		if (base == oldest || tag_needs_base(manifest, bucket, base) ||
			(base->version > start && base_earns_its_space(bucket, base, previous)))
			previous = Max(previous, base->version);
		else
			tx_edit_drop_base(edit, number, base->version);
	}
	for (int i = 0; i < bucket->ndeltas && bucket->deltas[i].max_version <= start; i++)
		if (!tag_needs_delta(manifest, bucket, &bucket->deltas[i]))
			tx_edit_drop_delta(edit, &bucket->deltas[i]);
}

static void
drop_unneeded_files(TxJob *job)
{
	const TxTable *table = tx_table_refresh(job->rel);
	TxEdit trial;

	tx_edit_init(&trial);
	for (int bucket = 0; bucket < table->manifest->nbuckets; bucket++)
	{
		TxTask *task;
		TxEdit edit;

		/* Most buckets have nothing to drop, and there is no need to wait for those. */
		resetStringInfo(&trial.steps);
		plan_drops(job, table->manifest, bucket, &trial);
		if (trial.steps.len == 0)
			continue;

		task = tx_task_begin(job, TX_TASK_EXPIRE, TX_LOCK_BUCKET(bucket));
		if (task == NULL)
			continue;
		tx_edit_init(&edit);
		plan_drops(job, task->view.manifest, bucket, &edit);
		tx_task_publish(task, &edit);
		tx_wait_point("expire-dropped");
		tx_task_end(task);
	}
}

static void
unlink_garbage(TxTask *task)
{
	TxJob *job = task->job;
	const TxManifest *manifest = task->view.manifest;
	uint64 now = tx_pin_clock_advance();
	uint64 next_xid = U64FromFullTransactionId(ReadNextFullTransactionId());
	uint64 horizon = job->unshared ? now : tx_pin_horizon(job->rel);
	bool replicated = RelationIsPermanent(job->rel) && !job->unshared;
	uint64 standby_horizon = replicated ? tx_pin_standby_horizon() : PG_UINT64_MAX;
	uint64 log_end = task->table->meta.log.end.offset;
	TxGarbage *files = palloc(manifest->ngarbage * sizeof(TxGarbage));
	int nfiles = 0;
	TxEdit edit;

	tx_edit_init(&edit);
	for (int i = 0; i < manifest->ngarbage; i++)
	{
		TxGarbage garbage = manifest->garbage[i];
		bool unstamped = !tx_pin_clock_has_shown(garbage.clock);

		if (unstamped)
			garbage = (TxGarbage){garbage.file, now, next_xid, garbage.log_offset};
		if (garbage.log_offset == 0)
			garbage.log_offset = log_end;

		if (garbage.clock <= horizon && garbage.xid < standby_horizon)
		{
			files[nfiles++] = garbage;
			tx_edit_drop_garbage(&edit, garbage.file.number);
			continue;
		}
		if (unstamped)
			tx_edit_put_garbage(&edit, &garbage);
		job->wants_xid |= garbage.xid >= standby_horizon && garbage.xid >= next_xid;
	}

	for (int done = 0; done < nfiles; done += UNLINK_BATCH)
	{
		CHECK_FOR_INTERRUPTS();
		tx_remove_garbage(&task->view.storage, replicated ? RelationGetRelid(job->rel) : InvalidOid,
						  &files[done], Min(nfiles - done, UNLINK_BATCH));
		tx_wait_point("expire-unlinked");
	}
	tx_task_publish(task, &edit);
}

/* SET TABLESPACE copies the log alone, so its rollback brings back a manifest of the same files. */
static bool
rollback_may_need_garbage(const TxJob *job)
{
	return !job->unshared && tx_relation_file_was_replaced(job->rel);
}

void
tx_collect_garbage(TxJob *job)
{
	TxTask *task = tx_task_begin(job, TX_TASK_EXPIRE, TX_LOCK_EXPIRY);

	if (task == NULL)
		return;
	if (task->view.manifest->ngarbage > 0 && !rollback_may_need_garbage(job))
		unlink_garbage(task);
	tx_task_end(task);
}

void
tx_expire(TxJob *job)
{
	tx_advance_versions(job);
	drop_unneeded_files(job);
	tx_collect_garbage(job);
}
