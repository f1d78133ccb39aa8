/*
 * join_vector.h
 *	  Paths of the vector join.
 */
#ifndef TX_JOIN_VECTOR_H
#define TX_JOIN_VECTOR_H

#include "nodes/pathnodes.h"

/* Can it make this join of two tables?  The clauses are all of the join's, and all hashable. */
extern bool tx_vector_join_possible(RelOptInfo *rel, RelOptInfo *outer, RelOptInfo *inner,
									JoinType type, List *clauses);

/* About how much memory an inner row takes. */
extern double tx_vector_join_row_bytes(const RelOptInfo *inner);

/* The children are scans that yield slices. */
extern Path *tx_vector_join_path(RelOptInfo *rel, Path *outer, Path *inner, JoinType type,
								 List *clauses, double rows);

/* Is the path a bucket-local join that can offer batches? */
extern bool tx_path_offers_batches(Path *path);

#endif
