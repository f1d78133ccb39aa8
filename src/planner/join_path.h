/*
 * join_path.h
 *	  Offers the hash join for every join that reads a txtable table.
 */
#ifndef TX_JOIN_PATH_H
#define TX_JOIN_PATH_H

#include "nodes/pathnodes.h"

extern void tx_add_join_paths(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer,
							  RelOptInfo *inner, JoinType type, JoinPathExtraData *extra);

extern void tx_join_path_init(void);

#endif
