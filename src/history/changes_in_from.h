/*
 * changes_in_from.h
 *	  Lets a query take the first rows of txtable.changes() before the rest are made.
 *
 * The server runs a function in FROM to its end, but one in a select list a row at a time.  So the
 * call moves to a subquery's select list.  One that this misses gives the same rows, later.
 */
#ifndef TX_CHANGES_IN_FROM_H
#define TX_CHANGES_IN_FROM_H

#include "nodes/parsenodes.h"

/*
 * Just before planning, for an entry that is a function.  Unless it is `read_once`, and forward,
 * its rows are kept as they come, as a function's would be.
 */
extern void tx_read_changes_lazily(RangeTblEntry *rte, bool read_once);

#endif
