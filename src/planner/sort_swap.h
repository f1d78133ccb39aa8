/*
 * sort_swap.h
 *	  Puts the vector sort in the place of Sorts that the server has planned for its own nodes.
 */
#ifndef TX_SORT_SWAP_H
#define TX_SORT_SWAP_H

#include "nodes/plannodes.h"

/* For each node of a finished plan; it may get another outer plan. */
extern void tx_swap_sort_below(Plan *plan);

#endif
