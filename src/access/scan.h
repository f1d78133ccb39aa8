/*
 * scan.h
 *	  The state of a plain scan, which sampling builds on.
 */
#ifndef TX_ACCESS_SCAN_H
#define TX_ACCESS_SCAN_H

#include "access/relscan.h"
#include "executor/tuptable.h"
#include "utils/tuplestore.h"

#include "merge/reader.h"

typedef struct TxScan
{
	TableScanDescData base;
	MemoryContext context;
	MemoryContext row_context;
	TxView *view; /* once prepared, metered_view */
	TxView metered_view;
	TxFileMeter meter;
	TxReadSpec spec;
	TxReader *reader;
	int next_bucket;
	TxSlice slice;
	int in_slice;	/* the current row */
	int64 position; /* its number, from one; zero before the first */
	bool finished;
	bool with_tids;
	TxBatch *decoded; /* the batch of `columns` */
	const TxVector **columns;

	/* After a first backward fetch: the TIDs of all rows. */
	Tuplestorestate *tids;
	TupleTableSlot *tid_slot;

	/* Sampling. */
	bool sampling;
	bool whole_view;
	int64 nrows;
	BlockNumber nblocks;
	BlockNumber block;
	double sample_rate;
} TxScan;

/* Takes the snapshot's view, unless the scan has one.  The slot says how to read the columns. */
extern void tx_scan_prepare(TxScan *scan, TupleDesc desc);

/* Moves on by so many rows; false at the end, where `position` is the number of rows. */
extern bool tx_scan_advance(TxScan *scan, int64 count);
extern void tx_scan_restart(TxScan *scan);

/* Stores the current row, which lasts until the scan moves. */
extern void tx_scan_store(TxScan *scan, TupleTableSlot *slot);

#endif
