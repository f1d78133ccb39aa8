/*
 * top_path.h
 *	  Offers the planner a top-N (exec/top/node.h) under the Sort of ORDER BY ... LIMIT.
 */
#ifndef TX_TOP_PATH_H
#define TX_TOP_PATH_H

#include "nodes/pathnodes.h"

extern void tx_add_top_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *ordered);

#endif
