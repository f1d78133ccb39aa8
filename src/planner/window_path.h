/*
 * window_path.h
 *	  Offers the planner windows over the vector sort, serial and parallel.
 */
#ifndef TX_WINDOW_PATH_H
#define TX_WINDOW_PATH_H

#include "nodes/pathnodes.h"

extern void tx_add_window_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output);

/*
 * For an operator in a finished plan.  Its scan tuple only gives types and names, but from version
 * 18 on EXPLAIN cannot print a window function outside a WindowAgg.
 */
extern void tx_make_window_calls_printable(CustomScan *plan);

#endif
