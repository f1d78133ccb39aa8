/*
 * set_operations.h
 *	  Writes UNION, INTERSECT and EXCEPT as GROUP BY over UNION ALL.
 *
 * The server plans set operations apart from all else, with no parallel finish and no frames.  As
 * groupings they get whatever GROUP BY gets.
 */
#ifndef TX_SET_OPERATIONS_H
#define TX_SET_OPERATIONS_H

#include "nodes/pathnodes.h"

/* Changes, in place, those of a statement's set operations that read a txtable table. */
extern void tx_group_set_operations(Query *statement);

/* For a query's final relation: the server expects a thousand copies of each row that ALL repeats.
 */
extern void tx_estimate_set_operation(PlannerInfo *root, RelOptInfo *final);

#endif
