/*
 * interpreter.h
 *	  The floor under the engine: runs any expression through the server's interpreter.
 *
 * An expression of one argument is evaluated once for each dictionary entry in use, and remembers
 * recent values; date_trunc() and its kin run once for each day, hour or minute.
 */
#ifndef TX_INTERPRETER_H
#define TX_INTERPRETER_H

#include "nodes/execnodes.h"

#include "format/vector.h"

/* What such an expression remembers, values passed by reference apart. */
#define TX_INTERPRETER_MEMO_BYTES (128 * 1024)

typedef struct TxInterpreter TxInterpreter;

/* `args` are the parts of the expression that will come as vectors.  They cover all of its Vars. */
extern TxInterpreter *tx_interpreter_create(Expr *expr, List *args, EState *estate);

/* Whether this is the argument with that number. */
extern bool tx_interpreter_takes(const TxInterpreter *interpreter, int number, const Expr *arg);

/* The arguments and the result are dense.  The result lasts until a call with another `frame_id`.
 */
extern const TxVector *tx_interpreter_run(TxInterpreter *interpreter, const TxVector *const *args,
										  int count, uint64 frame_id);

/* Parameters may have changed. */
extern void tx_interpreter_forget(TxInterpreter *interpreter);

#endif
