/*
 * interpreter.h
 *	  The floor under the engine: has the server evaluate an expression for each row of vectors.
 *
 * A plain function is called directly; anything else goes through the server's interpreter.
 */
#ifndef TX_INTERPRETER_H
#define TX_INTERPRETER_H

#include "nodes/execnodes.h"

#include "format/vector.h"

typedef struct TxInterpreter TxInterpreter;

/*
 * `args` are the parts of the expression that will come as vectors, and cover all of its Vars.
 * Each result that is passed by reference is taken from `*room`.  Once that is negative nothing is
 * evaluated, and results are NULL.
 */
extern TxInterpreter *tx_interpreter_create(Expr *expr, List *args, PlanState *parent, int64 *room);

/*
 * Arguments are dense, or constants of one row.  If all are constants but one, `varying` may name
 * it, and recent results for its values are then reused; otherwise it is -1.
 */
extern const TxVector *tx_interpreter_run(TxInterpreter *interpreter, const TxVector *const *args,
										  int count, int varying);

/* Parameters may have changed. */
extern void tx_interpreter_forget(TxInterpreter *interpreter);

#endif
