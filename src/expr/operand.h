/*
 * operand.h
 *	  An expression that has one value for a whole pass of a scan.
 */
#ifndef TX_OPERAND_H
#define TX_OPERAND_H

#include "nodes/execnodes.h"

typedef struct TxOperand
{
	Expr *expr;
	ExprState *state; /* NULL for a constant or a plain parameter */
	ExprContext *econtext;
	int16 typlen;
	bool typbyval;
} TxOperand;

extern void tx_operand_init(TxOperand *operand, Expr *expr, int16 typlen, bool typbyval,
							PlanState *parent);

/* False if it is NULL.  The value is detoasted, and lasts as long as the current memory context. */
extern bool tx_operand_evaluate(const TxOperand *operand, Datum *value);

/* True if evaluating it runs no function and no query, so that it cannot fail. */
extern bool tx_operand_is_known(const TxOperand *operand);

/* The elements of an array, and how many they are. */
extern int tx_array_contents(Datum array, Datum **elements, bool **isnull);

/* Only those that are not NULL. */
extern int tx_array_elements(Datum array, Datum **elements, bool *has_null);

/* For a function or an operator; otherwise InvalidOid and NIL. */
extern Oid tx_call_function(Expr *expr);
extern List *tx_call_arguments(Expr *expr);

/* The expression under any binary-compatible casts. */
static inline Expr *
tx_strip_relabel(Expr *expr)
{
	while (IsA(expr, RelabelType))
		expr = ((RelabelType *) expr)->arg;
	return expr;
}

#endif
