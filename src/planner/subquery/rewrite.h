/*
 * rewrite.h
 *	  Walks a statement, and rewrites each subquery that can be a join and each CTE that can be
 *	  inlined.
 */
#ifndef TX_SUBQUERY_REWRITE_H
#define TX_SUBQUERY_REWRITE_H

#include "nodes/parsenodes.h"

/* Places in a statement, by numbers that are the same whatever is skipped. */
typedef struct TxChanges
{
	Bitmapset *places;
	int nctes; /* how many of them are inlined CTEs */
} TxChanges;

/* Changes the statement in place, but for the places in `skipped`. */
extern TxChanges tx_rewrite_subqueries(Query *statement, const Bitmapset *skipped);

#endif
