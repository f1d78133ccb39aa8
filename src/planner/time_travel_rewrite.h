/*
 * time_travel_rewrite.h
 *	  Turns calls of the history functions in FROM into scans of the table.
 *
 * A call that this misses (in a select list, a rule or a policy, or WITH ORDINALITY) runs as a
 * function, which gives the same rows but needs SELECT on every column.
 */
#ifndef TX_TIME_TRAVEL_REWRITE_H
#define TX_TIME_TRAVEL_REWRITE_H

/* Old rows may break a CHECK constraint that was added since.  Holds until the plan is made. */
extern void tx_distrust_constraints(void);

extern void tx_time_travel_rewrite_init(void);

#endif
