/*
 * bucket_path.h
 *	  Paths that work on one bucket, or one key range of a bucket, at a time.
 */
#ifndef TX_BUCKET_PATH_H
#define TX_BUCKET_PATH_H

#include "nodes/pathnodes.h"

#include "exec/bucket_loop.h"
#include "format/key.h"

extern bool tx_enable_vector_agg;
extern bool tx_enable_bucket_local;

/* Is the expression this key column of the relation, and the operator its own equality? */
extern bool tx_is_key_equality(const RelOptInfo *rel, const TxKeyColumn *column, Node *expr,
							   Oid operator, Oid collation);

/* Sets nranges, given how many of the relation's rows are chosen and the memory for each. */
extern void tx_choose_ranges(TxLoopSpec *spec, const RelOptInfo *rel, double rows, double row_bytes,
							 int workers);

static inline double
tx_loop_parts(const TxLoopSpec *spec)
{
	return (double) tx_loop_lanes(spec) * spec->nranges;
}

/* A scan of one part, for rows or for slices.  NULL when tx_scanner_path() is. */
extern Path *tx_part_path(PlannerInfo *root, RelOptInfo *rel, PathTarget *target,
						  const TxLoopSpec *spec, bool for_rows);

/* Runs `child`, whose costs are those of one part, for every part; `rows` is the total. */
extern Path *tx_loop_path(RelOptInfo *rel, Path *child, const TxLoopSpec *spec, double rows,
						  int workers);

/* A custom path over one child, with the child's costs. */
extern CustomPath *tx_path_above(RelOptInfo *rel, Path *child, PathTarget *target,
								 const CustomPathMethods *methods);

/* The plan for such a path, less its methods, scan tuple and private data. */
extern CustomScan *tx_plan_above(CustomPath *path, List *tlist, List *children);

#endif
