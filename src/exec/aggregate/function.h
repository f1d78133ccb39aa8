/*
 * function.h
 *	  Which aggregates the vector aggregate knows, and how it computes them.
 */
#ifndef TX_AGG_FUNCTION_H
#define TX_AGG_FUNCTION_H

#include "nodes/primnodes.h"

#include "exec/aggregate/accum.h"

typedef struct TxAggFunction
{
	const TxAccumulatorKind *kind;
	Oid result_type; /* the accumulator's */
	Oid fold;
	bool greatest;
	bool as_int8;
	Datum (*divide)(Datum sum, int64 count); /* set if a count is needed as well */
} TxAggFunction;

/* Looks at the call, but not into its argument or filter.  False if it is unknown. */
extern bool tx_agg_function(const Aggref *aggref, TxAggFunction *function);

#endif
