/*
 * index_path.h
 *	  Offers the planner the ways to read a table through its indexes' trees.
 */
#ifndef TX_INDEX_PATH_H
#define TX_INDEX_PATH_H

#include "nodes/pathnodes.h"

#include "format/schema.h"

/* An OR may be answered by lookups of the primary key too. */
extern void tx_add_index_paths(PlannerInfo *root, RelOptInfo *rel, const TxSchema *schema);

#endif
