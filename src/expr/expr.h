/*
 * expr.h
 *	  The expression engine: evaluates expressions on sets of rows, and selects rows by them.
 *
 * Each part of an expression is evaluated for just the rows for which the server would evaluate it,
 * so results and errors are the server's.  Equal parts are evaluated once.  A part that no kernel
 * knows goes to the server's interpreter, with vectors as its arguments, and slows only itself.
 * README.md says how the pieces fit.
 *
 * A Var names a column of the frame by its varattno, whatever its varno.
 */
#ifndef TX_EXPR_H
#define TX_EXPR_H

#include "nodes/execnodes.h"

#include "vector/frame.h"

typedef struct TxExpr TxExpr;

/* The expressions of one plan node over one kind of frame. */
typedef struct TxExprPool TxExprPool;

/*
 * These take an expression or a list, planned or not.  The engine takes none that is volatile,
 * returns a set, or has a subplan, a system column or a whole row.
 */
extern bool tx_expr_is_supported(Node *expr);

/*
 * Whether it takes a node's qual and targets all the same.  Such a part is then *unsteady*: it must
 * be evaluated exactly once for each row.  Functions in it are called column by column rather than
 * row by row, so it is not taken if another part could notice.
 */
extern bool tx_expr_suits_columns(List *exprs);

/* Whether it has a volatile function, or a subplan, which may hide one. */
extern bool tx_expr_is_unsteady(Node *expr);

/* Whether it is quick, and no row's values can make it raise an error that others would not. */
extern bool tx_expr_is_harmless(Expr *expr);

/* Whether a value may be of any size, however small the input: its vector then has no bound. */
extern bool tx_expr_is_wide(Node *expr);

/* Whether the vectors of all parts together keep to work_mem, or else to 8 MB. */
extern bool tx_expr_fits_memory(Node *expr);

/* Given a schema, the frames are a table's own (tx_frame_init_stored()), and its filters serve. */
extern TxExprPool *tx_expr_pool_create(PlanState *parent, const TxSchema *schema);

/* Parameters may have changed. */
extern void tx_expr_pool_forget(TxExprPool *pool);

/*
 * Until a row reaches them, computed operands rule nothing out, even if their values are at hand.
 * So a pass that starts with this leaves out the same as the last one that did.
 */
extern void tx_expr_pool_await_rows(TxExprPool *pool);

/* Also checks the right to execute its functions. */
extern TxExpr *tx_expr_compile(TxExprPool *pool, Expr *expr);

/* A qual: each clause sees only the rows that passed those before.  It can only select. */
extern TxExpr *tx_expr_compile_qual(TxExprPool *pool, List *clauses);

/* The frame's column that the expression is, or -1. */
extern int tx_expr_column(const TxExpr *expr);

/*
 * These allocate in the current memory context, which must not be reset while the set is in use:
 * results are remembered by its id.
 */

/* A dense vector. */
extern const TxVector *tx_expr_eval(TxExpr *expr, const TxRowSet *set);

/*
 * For wide expressions of one pool: evaluates them for as many of the set's first rows as keep to
 * the budget of vectors, and at least one.  Returns those rows, for tx_expr_eval().
 */
extern TxRowSet tx_expr_eval_first(List *exprs, const TxRowSet *set);

/* The positions in the set at which a condition is true; returns how many. */
extern int tx_expr_select(TxExpr *condition, const TxRowSet *set, uint16 **positions);

/*
 * Narrows the frame's live rows to those for which it is true; false if there are none.  `rows` has
 * room for TX_GROUP_ROWS, and may be the list that the frame has now.
 */
extern bool tx_expr_filter(TxExpr *condition, TxFrame *frame, uint16 *rows);

/* True if statistics show that it holds for no row of the group.  The pool has a schema. */
extern bool tx_expr_rules_out(TxExpr *condition, TxFileReader *file, int group);

/* The TxPredicates on one column each that must all be true for the condition to be. */
extern List *tx_expr_column_predicates(TxExpr *condition);

#endif
