/*
 * readers.c
 *	  Counts what scans lose to deltas and to the tail, and makes marks ahead of them.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "maintenance/policy.h"
#include "maintenance/queue.h"
#include "maintenance/readers.h"
#include "maintenance/settings.h"
#include "merge/mark_cache.h"
#include "merge/marks.h"
#include "txn/snapshot.h"

/* Either takes long enough to dwarf the lock of the queue. */
#define MIN_NOTED_GROUPS 32
#define MIN_NOTED_WASTE 4096

/* In naps. */
#define SCAN_MEMORY 600

/* A connection that stays reads each commit once, so only newcomers make a long tail costly. */
static bool
came_to_long_tail(const TxTable *table)
{
	int last = table->nundecided + TX_FLUSH_COMMITS - 1;

	return last < table->ncommits && table->commits[last].info.committed_at < MyStartTimestamp &&
		   !IsParallelWorker();
}

/* The executor's end is in no bracket of the budget, so the table would stay held. */
void
tx_maintenance_note_scan(Relation rel, const TxReadStats *stats)
{
	int mark = tx_budget_mark();
	const TxTable *table = tx_table(rel);

	if (!RelationUsesLocalBuffers(rel) && !RecoveryInProgress() && table->options.auto_maintenance)
	{
		if (came_to_long_tail(table))
			tx_queue_post(MyDatabaseId, RelationGetRelid(rel), GetCurrentTimestamp(), 0);
		if (stats->groups_read >= MIN_NOTED_GROUPS || stats->waste >= MIN_NOTED_WASTE)
			tx_queue_note_scan(RelationGetRelid(rel), stats->waste);
	}
	tx_budget_release(mark);
}

bool
tx_table_is_scanned(Oid relid)
{
	TxTableStatus status;

	tx_queue_status(relid, &status);
	return status.scanned_at != 0 &&
		   GetCurrentTimestamp() < status.scanned_at + tx_naps(SCAN_MEMORY);
}

void
tx_prepare_for_scans(TxJob *job, bool spare_room_only)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable scan ahead", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	/* Marks that push each other out would be made again and again. */
	tx_marks_prepare(tx_view_latest(job->rel),
					 spare_room_only ? tx_mark_cache_room() : tx_mark_cache_size() / 2);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
