/*
 * silence.c
 *	  Stands between a reorder buffer and its callbacks.
 */
#include "postgres.h"

#include "catalog/partition.h"

#include "changelog/policy.h"
#include "changelog/silence.h"
#include "maintenance/stream_places.h"

/* These are the same for every reorder buffer. */
static struct
{
	ReorderBufferApplyChangeCB apply_change;
	ReorderBufferStreamChangeCB stream_change;
	ReorderBufferApplyTruncateCB apply_truncate;
	ReorderBufferStreamTruncateCB stream_truncate;
} server;

static void
apply_change(ReorderBuffer *reorder, ReorderBufferTXN *txn, Relation rel,
			 ReorderBufferChange *change)
{
	if (!tx_is_stream_places(rel))
		server.apply_change(reorder, txn, rel, change);
}

static void
stream_change(ReorderBuffer *reorder, ReorderBufferTXN *txn, Relation rel,
			  ReorderBufferChange *change)
{
	if (!tx_is_stream_places(rel))
		server.stream_change(reorder, txn, rel, change);
}

/*
 * Leaves out the tables that log nothing, and the partitioned ones that have only such partitions.
 * The catalog reads as it did at the TRUNCATE.
 */
static void
truncate_others(ReorderBufferApplyTruncateCB next, ReorderBuffer *reorder, ReorderBufferTXN *txn,
				int nrelations, Relation relations[], ReorderBufferChange *change)
{
	Relation *others = palloc(sizeof(Relation) * nrelations);
	List *above_silent = NIL;
	List *above_others = NIL;
	int count = 0;

	for (int i = 0; i < nrelations; i++)
	{
		Oid relid = RelationGetRelid(relations[i]);
		List **above = tx_changelog_is_off(relid) ? &above_silent : &above_others;

		if (relations[i]->rd_rel->relispartition &&
			relations[i]->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
			*above = list_concat_unique_oid(*above, get_partition_ancestors(relid));
	}
	for (int i = 0; i < nrelations; i++)
	{
		Oid relid = RelationGetRelid(relations[i]);

		if (list_member_oid(above_silent, relid) ? list_member_oid(above_others, relid) :
												   !tx_changelog_is_off(relid))
			others[count++] = relations[i];
	}
	if (count > 0)
		next(reorder, txn, count, others, change);
	pfree(others);
}

static void
apply_truncate(ReorderBuffer *reorder, ReorderBufferTXN *txn, int nrelations, Relation relations[],
			   ReorderBufferChange *change)
{
	truncate_others(server.apply_truncate, reorder, txn, nrelations, relations, change);
}

static void
stream_truncate(ReorderBuffer *reorder, ReorderBufferTXN *txn, int nrelations, Relation relations[],
				ReorderBufferChange *change)
{
	truncate_others(server.stream_truncate, reorder, txn, nrelations, relations, change);
}

#define INSTALL(callback) (server.callback = reorder->callback, reorder->callback = (callback))

void
tx_filter_silent_changes(ReorderBuffer *reorder)
{
	if (reorder->apply_change == apply_change)
		return;
	INSTALL(apply_change);
	INSTALL(stream_change);
	INSTALL(apply_truncate);
	INSTALL(stream_truncate);
}
