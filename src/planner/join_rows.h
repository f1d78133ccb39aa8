/*
 * join_rows.h
 *	  Mends the commonest ways in which the server takes a large join to yield next to nothing.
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

/* Called for each pair of relations that makes up a join, after the server has added its paths. */
extern void tx_mend_join_rows(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer, JoinType type,
							  JoinPathExtraData *extra);

#endif
