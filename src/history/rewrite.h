/*
 * rewrite.h
 *	  Turns calls of the history functions in FROM into scans of the table.
 *
 * A call that this misses (in a select list, a rule or a policy, or WITH ORDINALITY) runs as a
 * function, which gives the same rows but needs SELECT on every column.
 */
#ifndef TX_HISTORY_REWRITE_H
#define TX_HISTORY_REWRITE_H

#include "parser/parse_node.h"

/* Old rows may break a CHECK constraint that was added since.  Holds until the plan is made. */
extern void tx_distrust_constraints(void);

/* After parse analysis. */
extern void tx_rewrite_history_calls(ParseState *pstate, Query *query);

/* Before the planner: those that have had stand-ins, and those that can be read lazily. */
extern void tx_rewrite_late_history_calls(Query *query, int cursor_options);

/* Around the planner.  The second takes what the first returned; an error needs no ending. */
extern int tx_history_begin_planning(void);
extern void tx_history_end_planning(int token);

#endif
