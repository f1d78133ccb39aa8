/*
 * spec.h
 *	  What a vector aggregate computes.
 */
#ifndef TX_AGG_SPEC_H
#define TX_AGG_SPEC_H

#include "nodes/pg_list.h"

/* What a grouping set makes of a column, unless it is an integer that takes the column's place. */
#define TX_SET_KEEPS (-1)
#define TX_SET_NULLS (-2)

#define TX_MAX_TOP_COUNT 1000

/* In a plan, Vars are OUTER_VARs that name the columns of the input. */
typedef struct TxAggSpec
{
	List *columns;	  /* the keys, then columns that depend on them */
	List *equalities; /* an operator for each key */
	List *aggregates;

	/*
	 * Each row counts once for each grouping set; one of the keys tells the sets apart.  A set has
	 * an integer for each column.  NIL stands for one set that keeps all.
	 */
	List *sets;

	/* Sets that have a group even with no rows, by number.  They keep no column. */
	List *total_sets;

	/* Keys that follow from the others.  Here Vars name `columns`. */
	List *derived;

	/* If top_count is positive, only the groups that sort first by one aggregate are needed. */
	int top_count;
	int top_aggregate;
	bool top_descending;
	bool top_needs_ties;

	/* If positive, any so many groups will do.  Processes could not agree which, and yield all. */
	int any_count;
} TxAggSpec;

/* False if there is exactly one group. */
static inline bool
tx_agg_is_grouped(const TxAggSpec *spec)
{
	return spec->equalities != NIL || spec->total_sets == NIL;
}

#endif
