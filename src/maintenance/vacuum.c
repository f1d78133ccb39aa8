/*
 * vacuum.c
 *	  VACUUM flushes and expires, so that the table stops referring to old xids.  VACUUM FULL and
 *	  CLUSTER move everything that history needs to a new storage, and compact it there.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/transam.h"
#include "catalog/pg_class.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/procarray.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "maintenance/commands.h"
#include "maintenance/decide.h"
#include "maintenance/expire.h"
#include "maintenance/flush.h"
#include "maintenance/inventory.h"
#include "maintenance/transfer.h"
#include "maintenance/vacuum.h"
#include "merge/reader.h"
#include "support/wait_point.h"
#include "txn/snapshot.h"
#include "txn/tree.h"

/* Negative unless the bases hold the whole table: otherwise only a merge could tell. */
static double
count_compacted_rows(const TxTable *table)
{
	double rows = 0;

	for (int bucket = 0; bucket < table->manifest->nbuckets; bucket++)
	{
		TxBacklog backlog;

		tx_backlog_of_bucket(table->manifest, bucket, &backlog);
		if (backlog.ndeltas > 0 || table->ncommits > 0)
			return -1;
		rows += backlog.base_rows;
	}
	return rows;
}

/* Reads only keys, and only where there is something to merge. */
static double
count_rows(Relation rel)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "txtable count", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	TxReadSpec spec = {.bucket = TX_ALL_BUCKETS};
	TxReader *reader = tx_reader_begin(tx_view_latest(rel), &spec);
	TxSlice slice;
	double rows = 0;

	while (tx_reader_next(reader, &slice))
	{
		CHECK_FOR_INTERRUPTS();
		rows += slice.count;
	}
	tx_reader_end(reader);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return rows;
}

/* A negative number of rows leaves the counts as they are. */
static void
report_vacuum(Relation rel, double rows, TransactionId frozen_xid, TimestampTz started)
{
	PgStat_StatTabEntry *counters = pgstat_fetch_stat_tabentry(RelationGetRelid(rel));
	PgStat_Counter live = counters != NULL ? tx_pgstat_live_tuples(counters) : 0;

	tx_vac_update_relstats(rel, RelationGetNumberOfBlocks(rel),
						   rows >= 0 ? rows : rel->rd_rel->reltuples, frozen_xid,
						   GetOldestMultiXactId());
	tx_pgstat_report_vacuum(RelationGetRelid(rel), rows >= 0 ? (PgStat_Counter) rows : live,
							started);
}

typedef struct Freezing
{
	bool routine;
	TransactionId frozen_xid;
} Freezing;

/* For a table, and for each of its trees, whose xids count as the table's. */
static void
let_go_of_xids(Relation rel, void *arg)
{
	Freezing *freezing = arg;
	uint64 oldest_xid;

	if (!freezing->routine || tx_table(rel)->options.auto_maintenance)
	{
		TxJob job;

		tx_job_init(&job, rel, !freezing->routine);
		tx_flush(&job);
		tx_advance_versions(&job);

		/* The rest has no bearing on xids, and is not worth waiting for a compaction. */
		job.wait = false;
		tx_expire(&job);
	}
	oldest_xid = tx_table_oldest_xid(tx_table_refresh(rel));
	if (oldest_xid != 0 && TransactionIdPrecedes((TransactionId) oldest_xid, freezing->frozen_xid))
		freezing->frozen_xid = (TransactionId) oldest_xid;
}

void
tx_relation_vacuum(Relation rel, struct VacuumParams *params, BufferAccessStrategy strategy)
{
	TimestampTz started = GetCurrentTimestamp();
	bool routine = MyBackendType == B_AUTOVAC_WORKER && !params->is_wraparound;

	/* Taken before the log is read: whoever adds to it later has an xid from here on. */
	Freezing freezing = {routine, GetOldestNonRemovableTransactionId(rel)};
	const TxTable *table;
	double rows;

	let_go_of_xids(rel, &freezing);
	tx_each_tree(rel, AccessShareLock, let_go_of_xids, &freezing);
	table = tx_table_refresh(rel);

	/* No damaged file may stand in the way of freezing, so that is recorded before any is read. */
	rows = count_compacted_rows(table);
	if (rows < 0 && !params->is_wraparound)
	{
		tx_vac_update_relstats(rel, rel->rd_rel->relpages, rel->rd_rel->reltuples,
							   freezing.frozen_xid, GetOldestMultiXactId());
		rows = count_rows(rel);
	}
	report_vacuum(rel, rows, freezing.frozen_xid, started);

	ereport(
		params->options & VACOPT_VERBOSE ? INFO : DEBUG2,
		errmsg(
			"vacuumed txtable table \"%s\": oldest version %lld, %d commits not flushed, %d files awaiting removal",
			RelationGetRelationName(rel), (long long) table->manifest->oldest_version,
			table->ncommits - table->nundecided, table->manifest->ngarbage));
}

void
tx_relation_copy_for_cluster(Relation old_rel, Relation new_rel, Relation old_index, bool use_sort,
							 TransactionId oldest_xmin, TransactionId *xid_cutoff,
							 MultiXactId *multi_cutoff, double *num_tuples, double *tups_vacuumed,
							 double *tups_recently_dead)
{
	TxSchema *stored;
	TxJob job;

	/* What has expired need not be copied. */
	tx_job_init(&job, old_rel, true);
	tx_decide(&job);
	tx_expire(&job);

	stored = tx_table(old_rel)->schema;
	tx_transfer(&job, old_rel, stored, new_rel, &stored->layout);
	tx_compact_table(&job);
	tx_expire(&job);
	tx_wait_point("rewrite-compacted");

	/* The new storage has no xid left to look up, so the server's cutoffs hold. */
	*num_tuples = count_compacted_rows(tx_table_refresh(new_rel));
	*tups_vacuumed = 0;
	*tups_recently_dead = 0;
}
