/*
 * callbacks.h
 *	  The table access method's callbacks; access/tableam.h says what each must do.
 */
#ifndef TX_CALLBACKS_H
#define TX_CALLBACKS_H

#include "access/skey.h"
#include "access/tableam.h"

#include "compat.h"

/* scan.c */
extern TableScanDesc tx_scan_begin(Relation rel, Snapshot snapshot, int nkeys, ScanKey keys,
								   ParallelTableScanDesc parallel, uint32 flags);
extern void tx_scan_end(TableScanDesc scan);
extern void tx_scan_rescan(TableScanDesc scan, ScanKey keys, bool set_params, bool allow_strategy,
						   bool allow_sync, bool allow_pagemode);
extern bool tx_scan_next(TableScanDesc scan, ScanDirection direction, TupleTableSlot *slot);
extern Size tx_parallel_scan_estimate(Relation rel);
extern Size tx_parallel_scan_initialize(Relation rel, ParallelTableScanDesc parallel);
extern void tx_parallel_scan_reinitialize(Relation rel, ParallelTableScanDesc parallel);

/* analyze.c */
extern uint64 tx_relation_size(Relation rel, ForkNumber fork);
extern bool tx_analyze_next_block(TableScanDesc scan, TX_ANALYZE_BLOCK_PARAMS);
extern bool tx_analyze_next_tuple(TableScanDesc scan, TransactionId oldest_xmin, double *live_rows,
								  double *dead_rows, TupleTableSlot *slot);

/* sample.c */
extern bool tx_sample_next_block(TableScanDesc scan, struct SampleScanState *state);
extern bool tx_sample_next_tuple(TableScanDesc scan, struct SampleScanState *state,
								 TupleTableSlot *slot);

/* fetch.c */
extern bool tx_fetch_row_version(Relation rel, ItemPointer tid, Snapshot snapshot,
								 TupleTableSlot *slot);
extern bool tx_tid_valid(TableScanDesc scan, ItemPointer tid);
extern void tx_get_latest_tid(TableScanDesc scan, ItemPointer tid);
extern bool tx_satisfies_snapshot(Relation rel, TupleTableSlot *slot, Snapshot snapshot);
extern IndexFetchTableData *tx_index_fetch_begin(Relation rel);
extern void tx_index_fetch_reset(IndexFetchTableData *fetch);
extern void tx_index_fetch_end(IndexFetchTableData *fetch);
extern bool tx_index_fetch_tuple(IndexFetchTableData *fetch, ItemPointer tid, Snapshot snapshot,
								 TupleTableSlot *slot, bool *call_again, bool *all_dead);

/* insert.c */
extern void tx_insert(Relation rel, TupleTableSlot *slot, CommandId command, int options,
					  struct BulkInsertStateData *bulk);
extern void tx_multi_insert(Relation rel, TupleTableSlot **slots, int nslots, CommandId command,
							int options, struct BulkInsertStateData *bulk);
extern void tx_finish_bulk_insert(Relation rel, int options);
extern void tx_insert_waiting_row(Relation rel, ItemPointer tid); /* for keyindex.c */
extern void tx_insert_speculative(Relation rel, TupleTableSlot *slot, CommandId command,
								  int options, struct BulkInsertStateData *bulk, uint32 token);
extern void tx_complete_speculative(Relation rel, TupleTableSlot *slot, uint32 token,
									bool succeeded);

/* modify.c */
extern TM_Result tx_delete(Relation rel, ItemPointer tid, CommandId command, Snapshot snapshot,
						   Snapshot crosscheck, bool wait, TM_FailureData *failure,
						   bool changing_partition);
extern TM_Result tx_update(Relation rel, ItemPointer tid, TupleTableSlot *slot, CommandId command,
						   Snapshot snapshot, Snapshot crosscheck, bool wait,
						   TM_FailureData *failure, LockTupleMode *mode,
						   TxUpdateIndexes *update_indexes);
extern TM_Result tx_lock(Relation rel, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot,
						 CommandId command, LockTupleMode mode, LockWaitPolicy policy, uint8 flags,
						 TM_FailureData *failure);

/* relation.c */
extern void tx_set_new_file(Relation rel, const RelFileLocator *locator, char persistence,
							TransactionId *frozen_xid, MultiXactId *min_multi);
extern void tx_truncate_in_place(Relation rel);
extern void tx_copy_data(Relation rel, const RelFileLocator *locator);
extern void tx_estimate_size(Relation rel, int32 *widths, BlockNumber *pages, double *tuples,
							 double *all_visible);

#endif
