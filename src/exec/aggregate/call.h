/*
 * call.h
 *	  Runs any aggregate by its own transition and final functions, as the server's Agg node does.
 */
#ifndef TX_AGG_CALL_H
#define TX_AGG_CALL_H

#include "nodes/execnodes.h"

typedef struct TxAggCall TxAggCall;

/* Zeros are the state of a group that has had no row. */
typedef struct TxCallState
{
	Datum value;
	bool isnull;
	bool started;
	bool has_value; /* or has had: a strict function takes its first input as the state */
} TxCallState;

/* Can partial states be combined, and be stored as bytes? */
extern bool tx_agg_call_can_merge(const Aggref *aggref);

/* The type in which they are stored. */
extern Oid tx_agg_call_exported_type(const Aggref *aggref);

/*
 * States are kept in the per-tuple memory of `memory`, which is also where the aggregate registers
 * its callbacks; ReScanExprContext() drops them all.  Checks the privileges of its owner.
 */
extern TxAggCall *tx_agg_call_create(Aggref *aggref, PlanState *parent, ExprContext *memory);

/* Where to put the arguments of the next row. */
extern NullableDatum *tx_agg_call_args(TxAggCall *call, int *nargs);
extern void tx_agg_call_advance(TxAggCall *call, TxCallState *state);

/* The result is a vector's entry, in the current memory context.  The state is used up. */
extern Datum tx_agg_call_finish(TxAggCall *call, TxCallState *state, bool *isnull);

#endif
