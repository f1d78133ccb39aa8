/*
 * agg_operator.h
 *	  Arithmetic, casts and comparisons on whole vectors.
 *
 * A kernel gives exactly what the server's function would, or gives up: on overflow, and on vectors
 * of a form that it does not know.  Calling the function on each row then yields the result, or the
 * server's own error.
 */
#ifndef TX_AGG_OPERATOR_H
#define TX_AGG_OPERATOR_H

#include "format/vector.h"

#define TX_MAX_DECIMAL_SCALE 18

typedef struct TxOperator TxOperator;

/* NULL if there is no kernel for the function.  Those that have one are strict. */
extern const TxOperator *tx_operator_find(Oid function);

/* `right` is NULL for a function of one argument.  NULL if the kernel gives up. */
extern const TxVector *tx_operator_apply(const TxOperator *op, const TxVector *left,
										 const TxVector *right);

/* Adds digits after the point.  False on overflow. */
extern bool tx_decimal_widen(int64 value, int digits, int64 *result);

/* The least and greatest entry that is not NULL, as int64.  If there is none, min > max. */
extern void tx_vector_range(const TxVector *vector, int64 *min, int64 *max);

#endif
