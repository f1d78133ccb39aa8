/*
 * agg_rowwise.h
 *	  Evaluates an expression that has no kernel, with the server's interpreter.
 *
 * An expression of one column is evaluated once for each dictionary entry in use, and remembers
 * recent values; date_trunc() and its kin run once for each day, hour or minute.
 */
#ifndef TX_AGG_ROWWISE_H
#define TX_AGG_ROWWISE_H

#include "executor/agg_input.h"

typedef struct TxRowwise TxRowwise;

/* The expression is not volatile, and its Vars are OUTER_VARs that name the input's columns. */
extern TxRowwise *tx_rowwise_create(Expr *expr, TxAggInput *input);

/* The vector lives as long as the input's current rows. */
extern const TxVector *tx_rowwise_eval(TxRowwise *rowwise, const TxRowSet *set);

/* Parameters may have changed. */
extern void tx_rowwise_forget(TxRowwise *rowwise);

#endif
