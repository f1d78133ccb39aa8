/*
 * scan_cost.h
 *	  What scans cost.
 */
#ifndef TX_SCAN_COST_H
#define TX_SCAN_COST_H

#include "optimizer/optimizer.h"

#include "planner/scan_clauses.h"

/* Decoding one value of a vector, or testing it. */
#define TX_VALUE_COST (0.1 * cpu_operator_cost)

/* How a path reads its table. */
typedef struct TxScanChoice
{
	bool use_arrays; /* see tx_match_key() */
	bool ordered;
	bool backward;
	bool by_key; /* see TxScanSpec */
	bool slices; /* its consumer takes slices, not rows */
} TxScanChoice;

/* Sets the costs and rows of a path whose other fields are set.  `clauses` are all of its own. */
extern void tx_cost_scan(PlannerInfo *root, Path *path, const TxKeyDesc *key,
						 const TxScanChoice *choice, const TxKeyMatch *match, List *clauses);

/* What a scan through indexes reads, over all its arms. */
typedef struct TxIndexWork
{
	double ranges;
	double entries;
	bool covers;
	const TxKeyMatch *only; /* NULL if there are several arms */
} TxIndexWork;

/* As tx_cost_scan(), with the cost of frames. */
extern void tx_cost_index_scan(PlannerInfo *root, Path *path, const TxIndexWork *work,
							   List *clauses);

/* Whether another relation's row gives a column both its bounds. */
extern bool tx_is_joined_band(const TxKeyMatch *match);

/* How many key ranges the match gives. */
extern double tx_estimate_ranges(PlannerInfo *root, const TxKeyMatch *match);

/* How many buckets one key range is read in. */
extern double tx_buckets_per_range(PlannerInfo *root, const TxKeyDesc *key,
								   const TxScanChoice *choice, const TxKeyMatch *match);

/* How many processes' worth of work that many workers and their leader do. */
extern double tx_parallel_divisor(int workers);

/* How many rows the query takes, if those are best found one by one in key order; else zero. */
extern int tx_few_rows_wanted(PlannerInfo *root, const RelOptInfo *rel);

#endif
