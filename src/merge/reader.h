/*
 * reader.h
 *	  Merge on read: the live rows of a view, by batches.
 *
 * The merge looks at keys alone, and hands out the rows that survive where they lie, so a filter
 * on any column may skip a batch by its statistics.  Reading one view twice in the same way gives
 * the same rows in the same order.  Memory is about one row group for each source being merged.
 */
#ifndef TX_READER_H
#define TX_READER_H

#include "merge/batch.h"

#define TX_ALL_BUCKETS (-1)
#define TX_NO_RANK PG_UINT64_MAX

/* A bound on the first ncolumns key columns; none if that is zero. */
typedef struct TxKeyBound
{
	int ncolumns;
	bool inclusive;
	const Datum *key;
	bool seam; /* another reader takes what lies beyond, and counts it */
} TxKeyBound;

/* For EXPLAIN and maintenance.  Readers and lookups add to it. */
typedef struct TxReadStats
{
	int64 files_read;
	int64 files_skipped;
	int64 groups_read;
	int64 groups_skipped;
	int64 rows_folded;
	int64 keys_deleted; /* that a merge has passed */
	int64 maps_built;	/* segments' marks; see marks.h */
	int64 maps_reused;
	int64 waste; /* work that compaction would spare, in records passed over */
} TxReadStats;

/* A condition on one column that every wanted row meets.  Any record may be put to it. */
typedef struct TxSieve
{
	AttrNumber attno;

	/* True if the statistics show that no record of the group passes. */
	bool (*rules_out)(const struct TxSieve *sieve, TxFileReader *file, int group);

	/* Sets a byte for each of the batch's records; zero only if it fails. */
	void (*test)(const struct TxSieve *sieve, TxBatch *batch, uint8 *passes);
} TxSieve;

typedef struct TxReadSpec
{
	int bucket; /* or TX_ALL_BUCKETS */
	TxKeyBound lower;
	TxKeyBound upper;

	/* In key order, across buckets too.  Slices are then shorter, and cost more. */
	bool ordered;
	bool backward; /* slices in falling key order; the consumer walks each from its end */

	/* Within a slice, too, rows may come in any order.  Fewer slices then need a list. */
	bool shuffles;

	/* Folded rows have only these attribute numbers and the key, unless all_columns is set. */
	const Bitmapset *columns;
	bool all_columns;
	bool without_keys; /* then not the key either, unless it is among them */

	/*
	 * True if no row of the group, taken as it is stored, can matter.  No such row is returned,
	 * though the group's records still hide or patch others.  May be NULL.
	 */
	bool (*skip_group)(void *arg, TxFileReader *file, int group);
	void *skip_arg;

	/*
	 * The same for the group's rows that PARTIAL records change, but not in skip_columns.  May be
	 * NULL, and takes skip_arg.
	 */
	bool (*skip_patched)(void *arg, TxFileReader *file, int group);
	const Bitmapset *skip_columns;

	/*
	 * If set, a read in no order starts with the groups of the lowest ranks, in the hope that
	 * skip_group will then turn the others down.  A rank may only change to TX_NO_RANK, and those
	 * above it then do too.  Takes skip_arg.
	 */
	uint64 (*rank_group)(void *arg, TxFileReader *file, int group);

	/* By these, a read in no order may leave out ranges of keys; see narrowing.h. */
	const List *sieves;

	TxReadStats *stats; /* or NULL */
	bool is_counted;	/* the stats already have its files, and the groups beyond its bounds */
} TxReadSpec;

static inline TxKeyBound *
tx_starting_bound(TxReadSpec *spec)
{
	return spec->backward ? &spec->upper : &spec->lower;
}

static inline TxKeyBound *
tx_ending_bound(TxReadSpec *spec)
{
	return spec->backward ? &spec->lower : &spec->upper;
}

/* Live rows of a batch; valid until the reader's next step. */
typedef struct TxSlice
{
	TxBatch *batch;
	int count;			/* at least one */
	int first;			/* if rows is NULL: first .. first + count - 1 */
	const uint16 *rows; /* ascending; always NULL when ordered */
} TxSlice;

static inline int
tx_slice_row(const TxSlice *slice, int i)
{
	return slice->rows != NULL ? slice->rows[i] : slice->first + i;
}

typedef struct TxReader TxReader;

/* The reader lives in a child of the current memory context.  The spec's pointers must last. */
extern TxReader *tx_reader_begin(TxView *view, const TxReadSpec *spec);
extern bool tx_reader_next(TxReader *reader, TxSlice *slice);
extern void tx_reader_end(TxReader *reader);

/*
 * Up to nparts - 1 rising keys that cut the read of one bucket into ranges of about equal work,
 * going by its bounds and skip_group.  Any keys give right answers, so processes need not agree on
 * the files.
 */
extern List *tx_reader_split(TxView *view, const TxReadSpec *spec, int nparts);

/*
 * The records of the row groups that lie wholly within the spec's buckets and bounds, so that no
 * record counts for two disjoint ranges.  Reads only footers, and never changes for one view.
 */
extern int64 tx_reader_least_records(TxView *view, const TxReadSpec *spec);

#endif
