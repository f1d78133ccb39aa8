/*
 * agg_expr.h
 *	  Evaluates expressions on sets of rows.
 *
 * Each part of an expression is evaluated for just the rows for which the server would evaluate it,
 * so results and errors are the server's.  Equal parts are evaluated once.
 */
#ifndef TX_AGG_EXPR_H
#define TX_AGG_EXPR_H

#include "executor/agg_input.h"

typedef struct TxExpr TxExpr;

/* The expressions over one input. */
typedef struct TxExprPool
{
	TxAggInput *input;
	List *members;
} TxExprPool;

/* The expression is not volatile, and its Vars are OUTER_VARs that name the input's columns. */
extern TxExpr *tx_expr_compile(TxExprPool *pool, Expr *expr);

/* Parameters may have changed. */
extern void tx_expr_pool_forget(TxExprPool *pool);

/* The input column that the expression is, or -1. */
extern int tx_expr_column(const TxExpr *expr);

/* Does the server's interpreter make values of a type that has no bound on its width? */
extern bool tx_expr_pool_is_wide(const TxExprPool *pool);

/* These are called in the input's scratch context. */
extern const TxVector *tx_expr_eval(TxExpr *expr, const TxRowSet *set);

/* The positions in the set at which a condition is true; returns how many. */
extern int tx_expr_select(TxExpr *condition, const TxRowSet *set, uint16 **positions);

#endif
