/*
 * state.h
 *	  The scanner inside a scan node, as the files that make up the node see it.
 */
#ifndef TX_SCAN_STATE_H
#define TX_SCAN_STATE_H

#include "access/parallel.h"

#include "compat.h"
#include "exec/runtime_filter.h"
#include "exec/scan/key_ranges.h"
#include "exec/scan/row_filter.h"
#include "exec/scan/sort_bound.h"
#include "expr/expr.h"
#include "expr/operand.h"
#include "history/time_travel.h"
#include "merge/lookup.h"

/* For EXPLAIN, over all passes.  Nothing but int64s, which are summed as an array. */
typedef struct TxScanCounters
{
	TxReadStats read;
	int64 buckets_read;
	int64 buckets_skipped;
	int64 lookups;
	int64 removed_by_bound;
	int64 removed_by_vector;
	int64 removed_by_join;
	int64 removed_by_batch;
	int64 bytes_read; /* these two are as of the last tx_scanner_tally() */
	int64 bytes_cached;
} TxScanCounters;

/* Keys that are looked up one by one, in place of a reader. */
typedef struct TxListedKeys
{
	const Datum *keys;
	int count;
	int remaining;
	TxBaseRows base_rows; /* whose keys they are, if that is known */
	bool tested;		  /* they are those of a slice's rows, which have passed the filters */
	TxLookup *lookup;
	TxRowFilter *filter; /* the vector and batch clauses, or NULL */

	bool may_list_ranges; /* rows then need not come in the same order at each pass */
	int ranges_to_skip;
	MemoryContext context;
} TxListedKeys;

/* How a read in key order gets under way. */
typedef struct TxOrderedStart
{
	MemoryContext context;
	TxReadSpec whole; /* read_spec, before its starting bound was moved */
	int64 deleted_before;
	bool before_first_row;
	int step;	  /* how many keys to list next */
	bool goes_on; /* the range may have keys past those listed */
	int reads_to_skip;
} TxOrderedStart;

typedef struct TxArms TxArms;

struct TxScanner
{
	ScanState *scan;
	Relation table;
	Relation rel; /* that is read: the table, or one of its indexes */
	TxSchema *schema;
	TxScanSpec spec;
	Bitmapset *columns; /* that any stage or the target list reads */
	bool needs_tids;
	Bitmapset *tested_columns; /* those that the filters of slices and of joins go by */
	bool tests_tids;

	TxKeyRanges *ranges;
	TxKeyRanges *planned_ranges; /* while `ranges` are those of a join's few keys; else NULL */
	MemoryContext join_keys_context;
	TxFrame frame;	  /* of the table's columns; set up with the first filter, or the first frame */
	TxExprPool *pool; /* NULL if there are neither vector nor batch clauses */
	TxExpr *vector_filter;	   /* or NULL */
	List *sieves;			   /* what the merge can use of it */
	List *join_filters;		   /* TxFilterUses */
	TxExpr *batch_filter;	   /* or NULL */
	TxBoundColumn *sort_bound; /* or NULL */
	Bitmapset *judged_columns; /* whose statistics may rule out a row group */
	int64 vector_tested;
	int64 vector_passed;
	MemoryContext filter_context;
	uint16 *passing;		  /* the rows that the last filter left */
	TxRowFilter *qual_filter; /* the plan's qual, once slices have been asked for */

	/* Operands' values, which hold until a parameter changes. */
	MemoryContext operand_context;
	bool evaluated;

	TxView *view; /* NULL, or metered_view */
	TxView metered_view;
	bool read_declared;
	MemoryContext history_context; /* holds a historical view */
	TxOperand *history_operands;
	Datum history_args[TX_TIME_TRAVEL_MAX_ARGS];

	/* Where the pass is: in a part, at one of its key ranges, in one of that range's buckets. */
	TxPart restriction;
	TxPart part;
	TxPart range;
	bool started;
	bool in_part;
	bool at_key;	 /* the range is one whole key, to be looked up */
	int next_bucket; /* of a range that is read bucket by bucket, else nbuckets */
	TxReadSpec read_spec;
	TxReader *reader;
	bool reads_keys; /* the reader's slices give only keys and tested_columns; see TxScanSpec.by_key
					  */
	TxListedKeys listed;
	TxOrderedStart ordered;
	TxArms *arms;		/* if set, all rows come from those */
	bool tests_entries; /* the tree has candidates; see index/pending.h */

	struct TxParallelScan *parallel; /* or NULL */
	TxScanCounters counters;

	/* For the cumulative statistics. */
	int64 passes;
	bool continues_pass; /* a consumer that reads part by part makes one pass of them all */
	int64 rows_read;
	TxFileMeter meter;		 /* of `rel` */
	TxFileMeter fetch_meter; /* of the table's rows that arms name */
	int64 tallied_read;
	int64 tallied_cached;
};

/* scanner.c */
extern void tx_scanner_begin(TxScanner *scanner, ScanState *scan);

/* Only what it takes to read by the spec, which is set, with no filter. */
extern void tx_scanner_begin_reading(TxScanner *scanner, ScanState *scan, Relation table);
extern void tx_scanner_init_filtering(TxScanner *scanner);
extern void tx_scanner_rescan(TxScanner *scanner, bool parameters_changed);
extern void tx_scanner_end(TxScanner *scanner);

/* As tx_reader_split(), for what the scanner will read.  Not during a pass. */
extern List *tx_scanner_split(TxScanner *scanner, int bucket, int nparts);

/* The next rows that pass the plan's qual too. */
extern TxFrame *tx_scanner_next_frame(TxScanner *scanner);

/*
 * The next slice that passes all but the plan's qual; or, where that is quicker, a single row. *row
 * is NULL for a slice.
 */
extern bool tx_scanner_step(TxScanner *scanner, TxSlice *slice, const TxRow **row,
							TxOrigin *origin);

/* Whether its rows come one by one from the table.  A scan of a covering index can tell only now.
 */
extern bool tx_scanner_has_arms(TxScanner *scanner);

/* scanner_index.c */
extern TxView *tx_scanner_open_tree(TxScanner *scanner);
extern void tx_scanner_ready_tree(TxScanner *scanner);
extern void tx_scanner_begin_arms(TxScanner *scanner);
extern const TxRow *tx_scanner_next_of_arms(TxScanner *scanner, TxOrigin *origin);
extern void tx_scanner_rescan_arms(TxScanner *scanner, bool parameters_changed);
extern TxScanner *tx_scanner_arm(const TxScanner *scanner, int number); /* NULL past the last */

/* The TID of the single row that the scanner has just yielded. */
extern void tx_scanner_name_row(TxScanner *scanner, const TxRow *row, const TxOrigin *origin,
								ItemPointer tid);

/* scanner_join.c: runtime filters.  The second narrows the slice, and returns how many rows went.
 */
extern bool tx_scanner_take_filter(TxScanner *scanner, TxRuntimeFilter *filter, int column);
extern int tx_scanner_apply_join_filters(TxScanner *scanner, TxSlice *slice);

/* Whether they should come before the vector filter. */
extern bool tx_scanner_joins_filter_best(const TxScanner *scanner);

/* At the start of a pass, reads only the keys that a filter lists, if that pays; and takes that
 * back. */
extern void tx_scanner_seek_join_keys(TxScanner *scanner);
extern void tx_scanner_forget_join_keys(TxScanner *scanner);

/* scanner_ordered.c: these may move read_spec's starting bound.  The last is false if a reader must
 * do. */
extern void tx_scanner_start_in_order(TxScanner *scanner);
extern void tx_scanner_reach_first_row(TxScanner *scanner);
extern bool tx_scanner_list_first_keys(TxScanner *scanner);

/* scanner_lookup.c: lists the key of scanner->range, a slice's, or if few those of read_spec. */
extern void tx_scanner_list_key(TxScanner *scanner);
extern void tx_scanner_list_slice(TxScanner *scanner, const TxSlice *slice);
extern bool tx_scanner_list_range(TxScanner *scanner);
extern TxLookup *tx_scanner_lookup(TxScanner *scanner);
extern const TxRow *tx_scanner_next_listed(TxScanner *scanner, TxOrigin *origin);

/* scan.c: forgets the slice that rows were being fetched from. */
extern void tx_scan_forget_position(ScanState *scan);

/* exec/scan/parallel.c */
extern void tx_parallel_begin(TxScanner *scanner);
extern Size tx_parallel_estimate(TxScanner *scanner, ParallelContext *context);
extern void tx_parallel_initialize(TxScanner *scanner, void *shared);
extern void tx_parallel_reinitialize(void *shared);
extern void tx_parallel_attach(TxScanner *scanner, void *shared);
extern void tx_parallel_shutdown(TxScanner *scanner);

/* Whether this pass shares its parts with other processes; and if so, the next one. */
extern bool tx_parallel_divides(const TxScanner *scanner);
extern bool tx_parallel_next_part(TxScanner *scanner, TxPart *part);

/* exec/scan/report.c.  The first adds to the counters what the meters have gained, arms' too. */
extern void tx_scanner_tally(TxScanner *scanner);
extern void tx_scanner_report_usage(const TxScanner *scanner);
extern void tx_scanner_explain(TxScanner *scanner, List *ancestors, ExplainState *es);

#endif
