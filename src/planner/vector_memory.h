/*
 * vector_memory.h
 *	  Whether a path's column vectors fit in memory, which they cannot spill from.
 *
 * The budget is tx_vector_budget().  Vectors are taken to be full however few rows a
 * table has now, since a cached plan may outlast that.
 */
#ifndef TX_VECTOR_MEMORY_H
#define TX_VECTOR_MEMORY_H

#include "planner/scan_cost.h"

typedef enum TxOrderedFit
{
	TX_FIT_ROWS,
	TX_FIT_KEYS, /* only if the scan merges keys, and looks their rows up */
	TX_FIT_NOTHING
} TxOrderedFit;

/* A scan in key order holds a row group of every source of every bucket that it reads. */
extern TxOrderedFit tx_ordered_scan_fit(PlannerInfo *root, const Path *path, const TxKeyDesc *key,
										const TxScanChoice *choice, const TxKeyMatch *match);

#endif
