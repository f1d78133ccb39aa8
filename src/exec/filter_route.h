/*
 * filter_route.h
 *	  Takes a join's runtime filter down the plan, to the scans that its probe key comes from.
 *
 * The join drops every row that the filter would, so the nodes below may drop them or not.  A
 * filter passes a node only if leaving a row of its input out does nothing but remove rows with
 * that key: it must add none, as it would under an outer join, and change no value, since the nodes
 * above might raise errors for rows that should not exist.  Nor does it pass a volatile function.
 */
#ifndef TX_FILTER_ROUTE_H
#define TX_FILTER_ROUTE_H

#include "exec/intake.h"
#include "exec/runtime_filter.h"

/* `column` is in the node's target list, from zero.  Returns whether any node will use it. */
extern bool tx_filter_route(TxRuntimeFilter *filter, PlanState *node, int column);

/*
 * For an operator that combines the rows of a key, and so must get all of them or none.  The intake
 * itself drops those that the nodes below leave.
 */
extern void tx_filter_route_steadily(TxRuntimeFilter *filter, TxIntake *intake, int column);

/*
 * Clears a filter before a rescan, and makes the nodes on its route forget the rows that they have
 * kept, which are too few for other keys.
 */
extern void tx_filter_withdraw(TxRuntimeFilter *filter);

#endif
