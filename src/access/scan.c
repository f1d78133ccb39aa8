/*
 * scan.c
 *	  The plain scan: every column of every row, bucket by bucket.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "access/callbacks.h"
#include "access/scan.h"
#include "access/statement.h"
#include "access/tid.h"
#include "history/as_of.h"
#include "maintenance/row_counts.h"
#include "support/refuse.h"
#include "txn/snapshot.h"

typedef struct ParallelScan
{
	ParallelBlockTableScanDescData base; /* core's own, since its fields vary by version */
	pg_atomic_uint32 next_bucket;
} ParallelScan;

/* Naming unmerged rows means copying them, which a dump should be spared. */
static bool
is_copy_to(Relation rel)
{
	const CopyStmt *copy = tx_statement != NULL ? tx_statement->copy : NULL;

	return copy != NULL && !copy->is_from && copy->relation != NULL &&
		   !rel->rd_rel->relrowsecurity &&
		   RangeVarGetRelid(copy->relation, NoLock, true) == RelationGetRelid(rel);
}

TableScanDesc
tx_scan_begin(Relation rel, Snapshot snapshot, int nkeys, ScanKey keys,
			  ParallelTableScanDesc parallel, uint32 flags)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable scan", ALLOCSET_DEFAULT_SIZES);
	TxScan *scan = MemoryContextAllocZero(context, sizeof(TxScan));

	if (nkeys > 0)
		tx_refuse(RelationGetRelationName(rel), "a scan with scan keys", "Use a query instead.");
	RelationIncrementReferenceCount(rel);
	scan->base.rs_rd = rel;
	scan->base.rs_snapshot = snapshot;
	scan->base.rs_flags = flags;
	scan->base.rs_parallel = parallel;
	scan->context = context;
	scan->row_context = AllocSetContextCreate(context, "txtable row", ALLOCSET_SMALL_SIZES);
	scan->spec.all_columns = true;
	scan->with_tids = (flags & SO_TYPE_ANALYZE) == 0 && !is_copy_to(rel);

	/* The caller reads these, to learn whom it should wait for. */
	if (snapshot != NULL && snapshot->snapshot_type == SNAPSHOT_DIRTY)
		snapshot->xmin = snapshot->xmax = InvalidTransactionId;
	if ((flags & SO_TYPE_SEQSCAN) != 0)
		pgstat_count_heap_scan(rel);
	return &scan->base;
}

void
tx_scan_prepare(TxScan *scan, TupleDesc desc)
{
	Relation rel = scan->base.rs_rd;
	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	if (scan->view == NULL)
	{
		tx_declare_table_read(rel, scan->base.rs_snapshot);
		scan->view = tx_view_for_query(rel, scan->base.rs_snapshot);
	}
	if (scan->view != &scan->metered_view)
		scan->view = tx_view_metered(scan->view, &scan->meter, &scan->metered_view);

	/* A rewrite reads the old rows when the catalog already describes the new ones. */
	if (desc != RelationGetDescr(rel) && !equalTupleDescs(desc, RelationGetDescr(rel)))
	{
		scan->view->schema = tx_schema_with_columns(scan->view->schema, desc);
		scan->with_tids = false;
	}
	tx_statement_attempt_takeover(rel, scan->view->schema);
	if (scan->columns == NULL)
		scan->columns = palloc(sizeof(TxVector *) * desc->natts);
	MemoryContextSwitchTo(caller);
}

static bool
next_slice(TxScan *scan)
{
	ParallelScan *parallel = (ParallelScan *) scan->base.rs_parallel;

	scan->decoded = NULL;
	while (scan->reader == NULL || !tx_reader_next(scan->reader, &scan->slice))
	{
		MemoryContext caller;

		if (scan->reader != NULL)
			tx_reader_end(scan->reader);
		scan->reader = NULL;
		scan->spec.bucket = parallel != NULL ?
								(int) pg_atomic_fetch_add_u32(&parallel->next_bucket, 1) :
								scan->next_bucket++;
		if (scan->spec.bucket >= scan->view->schema->layout.nbuckets)
			return false;
		caller = MemoryContextSwitchTo(scan->context);
		scan->reader = tx_reader_begin(scan->view, &scan->spec);
		MemoryContextSwitchTo(caller);
	}
	CHECK_FOR_INTERRUPTS();
	return true;
}

bool
tx_scan_advance(TxScan *scan, int64 count)
{
	while (!scan->finished)
	{
		int64 left = scan->reader != NULL ? scan->slice.count - 1 - scan->in_slice : 0;

		scan->position += Min(count, left);
		if (count <= left)
		{
			scan->in_slice += (int) count;
			return true;
		}
		count -= left;
		scan->in_slice = -1;
		scan->finished = !next_slice(scan);
	}
	return false;
}

void
tx_scan_restart(TxScan *scan)
{
	if (scan->reader != NULL)
		tx_reader_end(scan->reader);
	scan->reader = NULL;
	scan->next_bucket = 0;
	scan->position = 0;
	scan->finished = false;
}

static void
decode_columns(TxScan *scan, TupleDesc desc)
{
	for (int i = 0; i < desc->natts; i++)
		scan->columns[i] = TupleDescAttr(desc, i)->attisdropped ?
							   NULL :
							   tx_batch_column(scan->slice.batch, (AttrNumber) (i + 1));
	scan->decoded = scan->slice.batch;
}

void
tx_scan_store(TxScan *scan, TupleTableSlot *slot)
{
	TupleDesc desc = slot->tts_tupleDescriptor;
	int row = tx_slice_row(&scan->slice, scan->in_slice);
	MemoryContext caller;

	ExecClearTuple(slot);
	MemoryContextReset(scan->row_context);
	caller = MemoryContextSwitchTo(scan->row_context);
	if (scan->decoded == NULL)
		decode_columns(scan, desc);
	for (int i = 0; i < desc->natts; i++)
	{
		const TxVector *column = scan->columns[i];

		slot->tts_isnull[i] = column == NULL || tx_vector_isnull(column, row);
		slot->tts_values[i] = slot->tts_isnull[i] ? (Datum) 0 : tx_vector_datum(column, row);
	}
	ExecStoreVirtualTuple(slot);
	slot->tts_tableOid = RelationGetRelid(scan->base.rs_rd);
	if (scan->with_tids)
		tx_tid_of_batch_row(scan->view, scan->slice.batch, row, &slot->tts_tid);
	MemoryContextSwitchTo(caller);
}

/* The view is fixed, so a second pass meets the same rows; the store ends up at the current one. */
static void
collect_tids(TxScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	TupleDesc desc = CreateTemplateTupleDesc(1);
	int64 position = scan->position + (scan->finished ? 1 : 0);
	ItemPointerData tid;
	Datum value = PointerGetDatum(&tid);
	bool isnull = false;

	TupleDescInitEntry(desc, 1, "ctid", TIDOID, -1, 0);
	scan->tid_slot = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	scan->tids = tuplestore_begin_heap(true, false, work_mem);
	tx_scan_restart(scan);
	while (tx_scan_advance(scan, 1))
	{
		tx_tid_of_batch_row(scan->view, scan->slice.batch,
							tx_slice_row(&scan->slice, scan->in_slice), &tid);
		tuplestore_putvalues(scan->tids, desc, &value, &isnull);
	}
	tuplestore_skiptuples(scan->tids, position, true);
	MemoryContextSwitchTo(caller);
}

static bool
next_by_tid(TxScan *scan, bool forward, TupleTableSlot *slot)
{
	bool isnull;

	if (scan->tids == NULL)
		collect_tids(scan);
	return tuplestore_gettupleslot(scan->tids, forward, false, scan->tid_slot) &&
		   tx_fetch_row_version(
			   scan->base.rs_rd,
			   (ItemPointer) DatumGetPointer(slot_getattr(scan->tid_slot, 1, &isnull)), SnapshotAny,
			   slot);
}

bool
tx_scan_next(TableScanDesc base, ScanDirection direction, TupleTableSlot *slot)
{
	TxScan *scan = (TxScan *) base;
	bool found;

	if (scan->columns == NULL)
		tx_scan_prepare(scan, slot->tts_tupleDescriptor);
	if (unlikely(scan->tids != NULL || ScanDirectionIsBackward(direction)))
		found = next_by_tid(scan, !ScanDirectionIsBackward(direction), slot);
	else if ((found = tx_scan_advance(scan, 1)))
		tx_scan_store(scan, slot);

	if (found)
		pgstat_count_heap_getnext(base->rs_rd);
	else
		ExecClearTuple(slot);
	return found;
}

void
tx_scan_rescan(TableScanDesc base, ScanKey keys, bool set_params, bool allow_strategy,
			   bool allow_sync, bool allow_pagemode)
{
	TxScan *scan = (TxScan *) base;

	tx_scan_restart(scan);
	scan->sampling = false;
	if (scan->tids != NULL)
		tuplestore_rescan(scan->tids);

	/* Logical replication looks again because a row has changed. */
	if (base->rs_snapshot != NULL && !IsMVCCSnapshot(base->rs_snapshot))
	{
		scan->view = NULL;
		scan->columns = NULL;
	}
}

void
tx_scan_end(TableScanDesc base)
{
	TxScan *scan = (TxScan *) base;

	if (scan->tids != NULL)
		tuplestore_end(scan->tids);
	if ((base->rs_flags & SO_TEMP_SNAPSHOT) != 0)
		UnregisterSnapshot(base->rs_snapshot);
	tx_count_file_reads(base->rs_rd, &scan->meter);
	RelationDecrementReferenceCount(base->rs_rd);
	MemoryContextDelete(scan->context);
}

Size
tx_parallel_scan_estimate(Relation rel)
{
	return sizeof(ParallelScan);
}

Size
tx_parallel_scan_initialize(Relation rel, ParallelTableScanDesc parallel)
{
	table_block_parallelscan_initialize(rel, parallel);
	pg_atomic_init_u32(&((ParallelScan *) parallel)->next_bucket, 0);
	return sizeof(ParallelScan);
}

void
tx_parallel_scan_reinitialize(Relation rel, ParallelTableScanDesc parallel)
{
	pg_atomic_write_u32(&((ParallelScan *) parallel)->next_bucket, 0);
}
