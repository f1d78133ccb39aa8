/*
 * sort_input.h
 *	  Makes the input of ORDER BY safe to look at.
 *
 * The server hands the input's paths that are in order to the ordered relation, which frees those
 * that lose there.  The input's list, and even its cheapest path, then point to freed memory.
 */
#ifndef TX_SORT_INPUT_H
#define TX_SORT_INPUT_H

#include "nodes/pathnodes.h"

/* Leaves the input just one sound path.  False if it reads no txtable table, or needs no sort. */
extern bool tx_recover_sort_input(PlannerInfo *root, RelOptInfo *input, RelOptInfo *ordered);

#endif
