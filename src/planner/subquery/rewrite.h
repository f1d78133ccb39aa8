/*
 * rewrite.h
 *	  Walks a statement, and rewrites each subquery that can be a join and each CTE that can be
 *inlined.
 */
#ifndef TX_SUBQUERY_REWRITE_H
#define TX_SUBQUERY_REWRITE_H

#include "nodes/parsenodes.h"

/*
 * Changes the statement in place, and returns the numbers of the places that it changed.  Those in
 * `skipped` are left as they are; a place has the same number whatever is skipped.
 */
extern Bitmapset *tx_rewrite_subqueries(Query *statement, const Bitmapset *skipped);

#endif
