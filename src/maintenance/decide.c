/*
 * decide.c
 *	  Drops what an undecided commit's end has made wrong: its files, or the bases that lack them.
 */
#include "postgres.h"

#include "maintenance/decide.h"
#include "support/wait_point.h"

bool
tx_bucket_awaits_decision(const TxTable *table, int bucket)
{
	for (int i = 0; i < table->nundecided; i++)
	{
		const TxCommit *commit = &table->commits[i];

		if (commit->state == TX_COMMIT_COMMITTED &&
			tx_bucket_has_version(&table->manifest->buckets[bucket], commit->info.version))
			return true;
	}
	return false;
}

/* The lock is needed even if there is no such base: a compaction may be about to publish one. */
static bool
drop_lacking_bases(TxJob *job, int number, TxVersion version)
{
	TxTask *task = tx_task_begin(job, TX_TASK_EXPIRE, TX_LOCK_BUCKET(number));
	const TxBucket *bucket;
	TxEdit edit;

	if (task == NULL)
		return false;
	tx_edit_init(&edit);
	bucket = &task->view.manifest->buckets[number];

	/* If another process has decided it meanwhile, the bases made since are whole. */
	if (tx_manifest_undecided(task->view.manifest, version) != NULL)
	{
		Assert(task->view.manifest->kept_version < version);
		for (int i = bucket->nbases - 1; i >= 0 && bucket->bases[i].version >= version; i--)
			tx_edit_drop_base(&edit, number, bucket->bases[i].version);
	}
	tx_task_publish(task, &edit);
	tx_task_end(task);
	return true;
}

static bool
decide_commit(TxJob *job, const TxTable *table, TxVersion version, bool committed)
{
	bool buckets_are_ready = true;
	bool is_undecided;
	TxTask *task;

	for (int bucket = 0; committed && bucket < table->manifest->nbuckets; bucket++)
	{
		if (tx_bucket_has_version(&table->manifest->buckets[bucket], version))
			buckets_are_ready &= drop_lacking_bases(job, bucket, version);
	}
	if (!buckets_are_ready)
		return false;
	tx_wait_point("decide-begin");

	task = tx_task_begin(job, TX_TASK_FLUSH, TX_LOCK_FLUSH);
	if (task == NULL)
		return false;
	is_undecided = tx_manifest_undecided(task->view.manifest, version) != NULL;
	if (is_undecided)
	{
		TxEdit edit;

		tx_edit_init(&edit);
		tx_edit_decide(&edit, task->table, tx_table_commit(task->table, version));
		tx_task_publish(task, &edit);
		tx_wait_point("decide-published");
	}
	tx_task_end(task);
	return is_undecided;
}

static const TxCommit *
next_ended(const TxTable *table, TxVersion after)
{
	for (int i = 0; i < table->nundecided; i++)
	{
		if (table->commits[i].info.version > after &&
			table->commits[i].state != TX_COMMIT_IN_FLIGHT)
			return &table->commits[i];
	}
	return NULL;
}

bool
tx_decide(TxJob *job)
{
	const TxTable *table = tx_table_refresh(job->rel);
	const TxCommit *commit;
	TxVersion version = 0;
	bool decided = false;

	while ((commit = next_ended(table, version)) != NULL)
	{
		version = commit->info.version;
		decided |= decide_commit(job, table, version, commit->state == TX_COMMIT_COMMITTED);
	}
	return decided;
}
