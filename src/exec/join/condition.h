/*
 * condition.h
 *	  Tests a join's frames against clauses: on vectors, and row by row from the first clause that
 *	  the expression engine does not take.
 */
#ifndef TX_JOIN_CONDITION_H
#define TX_JOIN_CONDITION_H

#include "expr/expr.h"

typedef struct TxJoinCondition TxJoinCondition;

/* The clauses read the node's scan tuple.  NULL if there are none. */
extern TxJoinCondition *tx_join_condition_create(ScanState *node, TxExprPool *pool, List *clauses);

/*
 * Narrows the frame's live rows, to a list that lasts until the next call, and returns how many are
 * left.  Leaves garbage in the current memory context.
 */
extern int tx_join_condition_apply(TxJoinCondition *condition, TxFrame *frame);

/* The columns of the scan tuple that an expression or a list reads, from zero. */
extern Bitmapset *tx_scan_tuple_columns(Node *expr);

#endif
