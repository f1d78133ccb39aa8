/*
 * hedge.h
 *	  Prefers the join that survives a wrong estimate.
 *
 * A nested loop is cheap only if its outer side is as small as estimated, and estimates after
 * several conditions or joins are often a thousand times too low.  Each further row then costs a
 * scan or a row group, where a hash join would spend nanoseconds.  So such a loop is charged for
 * more rows than estimated, unless a key or a LIMIT bounds them.
 */
#ifndef TX_HEDGE_H
#define TX_HEDGE_H

#include "nodes/pathnodes.h"

/* For the paths that the server has just made of this pair. */
extern void tx_hedge_nested_loops(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer,
								  RelOptInfo *inner, JoinType type, JoinPathExtraData *extra);

/* True while that has the server make the pair's other paths a second time. */
extern bool tx_is_hedging;

#endif
