/*
 * row_counts.c
 *	  Keeps the cumulative statistics' counts of live and dead rows near the truth.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "utils/pgstat_internal.h"

#include "compat.h"
#include "maintenance/inventory.h"
#include "maintenance/row_counts.h"

typedef struct Bounds
{
	int64 least_live;
	int64 most_live;
	int64 most_dead; /* each record that is not compacted has replaced one row at most */
} Bounds;

/* The server's transactional counters would add to the live rows, so these count at once. */
void
tx_count_upserts(Relation rel, int count)
{
	if (!pgstat_should_count_relation(rel))
		return;
	tx_pending_count(rel, tuples_inserted) += count;
	tx_pending_count(rel, changed_tuples) += count;
}

void
tx_count_file_reads(Relation rel, const TxFileMeter *meter)
{
	int64 hit = (meter->cached_bytes + BLCKSZ - 1) / BLCKSZ;
	int64 read = (meter->bytes - meter->cached_bytes + BLCKSZ - 1) / BLCKSZ;

	if (meter->bytes == 0 || !pgstat_should_count_relation(rel))
		return;
	tx_pending_count(rel, blocks_fetched) += hit + read;
	tx_pending_count(rel, blocks_hit) += hit;
}

static void
add_bucket(Bounds *bounds, const TxBacklog *backlog, bool remembers)
{
	int64 least = backlog->base_rows;
	bool rows_may_be_late = backlog->base != NULL && backlog->base->nremembered > 0;

	for (int i = 0; i < backlog->ndeltas; i++)
	{
		const TxFile *file = &backlog->deltas[i];

		if ((file->flags & TX_FILE_NO_DELETES) == 0)
		{
			least = Max(least - (int64) file->rows, 0);
			rows_may_be_late |= remembers;
		}
		else if ((file->flags & TX_FILE_UNIQUE_KEYS) != 0 && !rows_may_be_late)
			least = Max(least, (int64) file->rows);
	}
	bounds->least_live += least;
	bounds->most_live += backlog->base_rows + backlog->delta_rows;
	bounds->most_dead += backlog->delta_rows;
}

static Bounds
find_bounds(const TxTable *table)
{
	Bounds bounds = {0};

	for (int bucket = 0; bucket < table->manifest->nbuckets; bucket++)
	{
		TxBacklog backlog;

		tx_backlog_of_bucket(table->manifest, bucket, &backlog);
		add_bucket(&bounds, &backlog, table->schema->remembers);
	}
	for (int i = 0; i < table->ncommits; i++)
	{
		const TxCommitInfo *commit = &table->commits[i].info;

		bounds.least_live = Max(bounds.least_live - commit->deleted, 0);
		bounds.most_live += commit->upserted;
		bounds.most_dead += commit->upserted + commit->deleted;
	}
	return bounds;
}

/*
 * What this process has yet to report is in the manifest already, so it is moved to the shared
 * counts first.  What others have yet to report may count twice, until the worker's next round.
 */
void
tx_correct_row_counts(Relation rel)
{
	Bounds bounds;
	PgStat_EntryRef *entry;
	PgStat_StatTabEntry *shared;
	PgStat_Counter live;
	PgStat_Counter dead;

	/* A rollback may yet bring back the former storage, which the counts are still of. */
	if (tx_is_tree(rel) || !pgstat_should_count_relation(rel) || tx_relation_file_was_replaced(rel))
		return;
	bounds = find_bounds(tx_table_refresh(rel));
	live = tx_pending_count(rel, delta_live_tuples);
	dead = tx_pending_count(rel, delta_dead_tuples);

	entry = pgstat_get_entry_ref_locked(PGSTAT_KIND_RELATION, MyDatabaseId, RelationGetRelid(rel),
										false);
	shared = &((PgStatShared_Relation *) entry->shared_stats)->stats;
	if (!tx_pending_count(rel, truncdropped))
	{
		live += tx_pgstat_live_tuples(shared);
		dead += tx_pgstat_dead_tuples(shared);
	}
	tx_pgstat_live_tuples(shared) = Min(Max(live, bounds.least_live), bounds.most_live);
	tx_pgstat_dead_tuples(shared) = Min(Max(dead, 0), bounds.most_dead);
	pgstat_unlock_entry(entry);

	tx_pending_count(rel, truncdropped) = false;
	tx_pending_count(rel, delta_live_tuples) = 0;
	tx_pending_count(rel, delta_dead_tuples) = 0;
}
