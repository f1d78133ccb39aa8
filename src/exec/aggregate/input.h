/*
 * input.h
 *	  Reads an aggregate's whole input into its groups.
 *
 * This is where filters, DISTINCT arguments and grouping sets are dealt with, so that a grouping
 * (grouping.h) knows nothing of them.
 */
#ifndef TX_AGG_INPUT_H
#define TX_AGG_INPUT_H

#include "exec/aggregate/grouping.h"
#include "exec/aggregate/spec.h"
#include "exec/intake.h"

typedef struct TxAggInput
{
	TxIntake *intake;
	TxExprPool *pool;
	TxGrouping *result;
	List *groupings; /* one for each feed with DISTINCT, and then `result` */

	/* With grouping sets, the groups by all their keys at once.  May be NULL. */
	TxAggTable *finest;

	/* The rest is private. */
	const TxAggSpec *spec;
	int ncolumns;
	TxExpr **columns;
	int nfeeds;
	struct Feed *feeds;
	bool feeds_result;	/* rows go there directly, and not only through a DISTINCT */
	TxAggTable *chosen; /* if any few groups will do, the first ones; else NULL */
	bool computes_wide;
	int step;
} TxAggInput;

extern TxAggInput *tx_agg_input_create(const TxAggSpec *spec, PlanState *parent, PlanState *child);

/* Afterwards `result` hands out the groups.  Waits for the other processes, if it is shared. */
extern void tx_agg_input_read(TxAggInput *input);

#endif
