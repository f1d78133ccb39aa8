/*
 * handler.c
 *	  The table access method's routine.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_am_d.h"
#include "fmgr.h"

#include "access/callbacks.h"
#include "access/keyindex.h"
#include "access/slot.h"
#include "index/build.h"
#include "index/rebuild.h"
#include "maintenance/vacuum.h"

PG_FUNCTION_INFO_V1(txtable_handler);

static const TupleTableSlotOps *
slot_callbacks(Relation rel)
{
	tx_redirect_indexes(rel);
	return tx_slot_ops();
}

/* The server's indexes get no rows.  The result goes to pg_class.reltuples, which must stay as it
 * is. */
static double
index_build_range_scan(Relation rel, Relation index, struct IndexInfo *info, bool allow_sync,
					   bool any_visible, bool progress, BlockNumber first, BlockNumber count,
					   IndexBuildCallback callback, void *state, TableScanDesc scan)
{
	/* See tx_forbid_parallel_build(). */
	if (IsInParallelMode() && index->rd_rel->relam == BTREE_AM_OID &&
		RelationGetNumberOfBlocks(index) == 0)
		elog(ERROR, "index \"%s\" cannot be built in parallel", RelationGetRelationName(index));
	if (scan != NULL)
		table_endscan(scan);
	tx_index_building(rel, index, info);
	return rel->rd_rel->reltuples;
}

static void
index_validate_scan(Relation rel, Relation index, struct IndexInfo *info, Snapshot snapshot,
					struct ValidateIndexState *state)
{
	if (tx_index_has_tree(index))
		tx_tree_fill_concurrently(rel, index);
}

static TransactionId
index_delete_tuples(Relation rel, TM_IndexDeleteOp *operation)
{
	operation->ndeltids = 0;
	return InvalidTransactionId;
}

static bool
needs_toast_table(Relation rel)
{
	return false;
}

const TableAmRoutine tx_table_am = {
	.type = T_TableAmRoutine,
	.slot_callbacks = slot_callbacks,

	.scan_begin = tx_scan_begin,
	.scan_end = tx_scan_end,
	.scan_rescan = tx_scan_rescan,
	.scan_getnextslot = tx_scan_next,
	.parallelscan_estimate = tx_parallel_scan_estimate,
	.parallelscan_initialize = tx_parallel_scan_initialize,
	.parallelscan_reinitialize = tx_parallel_scan_reinitialize,
	.scan_analyze_next_block = tx_analyze_next_block,
	.scan_analyze_next_tuple = tx_analyze_next_tuple,
	.scan_sample_next_block = tx_sample_next_block,
	.scan_sample_next_tuple = tx_sample_next_tuple,

	.index_fetch_begin = tx_index_fetch_begin,
	.index_fetch_reset = tx_index_fetch_reset,
	.index_fetch_end = tx_index_fetch_end,
	.index_fetch_tuple = tx_index_fetch_tuple,
	.index_delete_tuples = index_delete_tuples,
	.index_build_range_scan = index_build_range_scan,
	.index_validate_scan = index_validate_scan,

	.tuple_fetch_row_version = tx_fetch_row_version,
	.tuple_tid_valid = tx_tid_valid,
	.tuple_get_latest_tid = tx_get_latest_tid,
	.tuple_satisfies_snapshot = tx_satisfies_snapshot,

	.tuple_insert = tx_insert,
	.tuple_insert_speculative = tx_insert_speculative,
	.tuple_complete_speculative = tx_complete_speculative,
	.multi_insert = tx_multi_insert,
	.finish_bulk_insert = tx_finish_bulk_insert,
	.tuple_delete = tx_delete,
	.tuple_update = tx_update,
	.tuple_lock = tx_lock,

	.TX_NEW_RELATION_FILE = tx_set_new_file,
	.relation_nontransactional_truncate = tx_truncate_in_place,
	.relation_copy_data = tx_copy_data,
	.relation_copy_for_cluster = tx_relation_copy_for_cluster,
	.relation_vacuum = tx_relation_vacuum,
	.relation_size = tx_relation_size,
	.relation_needs_toast_table = needs_toast_table,
	.relation_estimate_size = tx_estimate_size,
};

Datum
txtable_handler(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(&tx_table_am);
}
