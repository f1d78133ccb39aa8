/*
 * repeat.h
 *	  Bounds the work of a subquery that is not a join, and so is run for each row.
 */
#ifndef TX_SUBQUERY_REPEAT_H
#define TX_SUBQUERY_REPEAT_H

#include "nodes/pathnodes.h"

/* For a table, CTE or subquery that has its paths: one that does not scan it anew for each outer
 * row. */
extern void tx_add_rescan_path(PlannerInfo *root, RelOptInfo *rel);

/* For a subquery's final relation: remembers its answers by the outer values that it uses. */
extern void tx_memoize_subquery(PlannerInfo *root, RelOptInfo *final);

#endif
