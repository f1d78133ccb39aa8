/*
 * agg_path.h
 *	  Paths that aggregate by column vectors, or bucket by bucket.
 */
#ifndef TX_AGG_PATH_H
#define TX_AGG_PATH_H

#include "nodes/pathnodes.h"

extern void tx_agg_path_init(void);

extern void tx_add_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
							   RelOptInfo *output, void *extra);

#endif
