/*
 * join_rows.h
 *	  Mends the two commonest ways in which the server takes a large join to yield next to nothing.
 *
 * All that follows such a join would look free, and so be planned badly.  An estimate that is too
 * high does far less harm.
 */
#ifndef TX_JOIN_ROWS_H
#define TX_JOIN_ROWS_H

#include "nodes/pathnodes.h"

/*
 * The columns of a key are not independent.  So a join on all of a table's key is estimated as if a
 * foreign key had been declared.  Called for each table, before any join is.
 */
extern void tx_assume_foreign_keys(PlannerInfo *root, RelOptInfo *rel);

/* Whoever asks for the rows that have no partner expects some, whatever the statistics say. */
extern void tx_expect_unmatched_rows(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer,
									 JoinType type);

#endif
