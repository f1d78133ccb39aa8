/*
 * join_path.h
 *	  Bucket-local joins.
 */
#ifndef TX_JOIN_PATH_H
#define TX_JOIN_PATH_H

#include "nodes/pathnodes.h"

extern void tx_add_join_paths(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer,
							  RelOptInfo *inner, JoinType type, JoinPathExtraData *extra);

#endif
