/*
 * node.h
 *	  The window operator: computes window functions on a sort's tables, a frame at a time.
 *
 * Below it is the plan that it stands in for, and falls back on: one WindowAgg for each window,
 * over a vector sort (exec/sort/node.h).  It takes the sort's parts itself.  A part that is too
 * large for memory, or has values that no function here can be sure of, goes through the WindowAggs
 * instead.
 *
 * Each WindowAgg yields the columns below it and then its functions, whose arguments and filters
 * are constants or columns of the sort.  The scan tuple is what the topmost yields.
 */
#ifndef TX_WINDOW_NODE_H
#define TX_WINDOW_NODE_H

#include "nodes/extensible.h"

#define TX_WINDOW_NAME "TxWindow"

extern const CustomScanMethods tx_window_methods;

/*
 * For each window, from the topmost: a list of two integers, which say how many of the sort's keys
 * make its partitions, and how many its peers.
 */
extern void tx_window_describe(CustomScan *plan, List *windows);

#endif
