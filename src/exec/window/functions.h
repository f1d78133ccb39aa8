/*
 * functions.h
 *	  The window functions and aggregates that are computed on a sorted table.
 */
#ifndef TX_WINDOW_FUNCTIONS_H
#define TX_WINDOW_FUNCTIONS_H

#include "exec/window/bounds.h"

typedef struct TxWindowFunction TxWindowFunction;

/*
 * Whether it is one of them, given that its filter and the expression left in *argument (or NULL)
 * are columns of the table.
 */
extern bool tx_window_function_is_known(const WindowFunc *call, Expr **argument);

/* The call is from a finished plan.  The server's own node has checked the right to execute it. */
extern TxWindowFunction *tx_window_function_create(const WindowFunc *call,
												   const TxWindowBounds *bounds);

/*
 * Starts on a table, in a memory context that lasts as long.  False if its values are such that
 * only the server can be sure of the results or errors.
 */
extern bool tx_window_function_begin(TxWindowFunction *function, const TxSortTable *table);

/* The results for the bounds' rows, in the current memory context.  No rows may be left out. */
extern const TxVector *tx_window_function_next(TxWindowFunction *function);

#endif
