/*
 * join_cost.h
 *	  What hash joins cost.
 */
#ifndef TX_JOIN_COST_H
#define TX_JOIN_COST_H

#include "planner/frames.h"
#include "planner/join_plan.h"

/* What all ways of making one join have in common. */
typedef struct TxJoinEstimate
{
	double probe_rows;
	double build_rows;
	double pairs;	  /* with equal keys */
	double row_bytes; /* in the table */

	/* For one row or pair, but for cache misses. */
	Cost build_row;
	Cost probe_row;
	Cost spilled_build_row;
	Cost spilled_probe_row;
	Cost pair;
	Cost output_row;
} TxJoinEstimate;

extern void tx_estimate_join(PlannerInfo *root, const TxJoinQuery *query, double probe_rows,
							 double build_rows, TxJoinEstimate *estimate);

/*
 * A path with its rows and the cost of its frames.  The choice's probe path has a share of the
 * probe rows: that of a process, if it is partial, or of a part of a bucket-local join.
 */
extern CustomPath *tx_costed_join_path(PlannerInfo *root, TxJoinChoice *choice,
									   const TxJoinEstimate *estimate, bool partial);

#endif
