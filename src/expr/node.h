/*
 * node.h
 *	  A compiled expression, as the files of the engine see it.
 */
#ifndef TX_EXPR_NODE_H
#define TX_EXPR_NODE_H

#include "expr/expr.h"
#include "expr/interpreter.h"
#include "expr/kernels/kernel.h"
#include "expr/predicate.h"

/* With their arguments. */
typedef enum TxExprKind
{
	TX_EXPR_COLUMN,
	TX_EXPR_CONSTANT,	 /* for one pass */
	TX_EXPR_PREDICATE,	 /* its subject and other column, if it has them */
	TX_EXPR_CALL,		 /* all of the function's */
	TX_EXPR_INTERPRETED, /* the parts that are worth vectors of their own */
	TX_EXPR_QUAL,		 /* an AND that stops at NULL too */
	TX_EXPR_AND,
	TX_EXPR_OR,
	TX_EXPR_NOT,
	TX_EXPR_TRUTH_TEST, /* IS TRUE and its kin */
	TX_EXPR_DISTINCT,	/* two values, and their equality */
	TX_EXPR_CASE,		/* pairs of a condition and a result, then the default */
	TX_EXPR_COALESCE,
	TX_EXPR_NULLIF,	 /* the value, and the equality */
	TX_EXPR_EXTREME, /* two values of GREATEST or LEAST, and whether the second wins */
} TxExprKind;

/* What the engine makes of one node of the server's. */
typedef struct TxExprShape
{
	TxExprKind kind;
	List *args; /* of Expr */
	const TxKernel *kernel;
	TxPredicate predicate;
} TxExprShape;

/* These take no RelabelType.  The second is for one that must run once for each row, in order. */
extern void tx_expr_shape(Expr *node, TxExprShape *shape);
extern void tx_expr_shape_unsteady(Expr *node, TxExprShape *shape);

/* As tx_expr_is_harmless(), leaving the arguments aside. */
extern bool tx_shape_is_harmless(const TxExprShape *shape);

/* Writes each boolean column among the clauses as "column = true", which is a predicate. */
extern List *tx_as_conditions(List *clauses);

struct TxExprPool
{
	PlanState *parent;
	const TxSchema *schema;
	MemoryContext context;
	MemoryContext pass_context; /* for what depends on parameters */
	List *members;
	uint64 turn; /* counts the calls from outside the engine */

	/* While tx_expr_eval_first() runs, the bytes that are left; if negative, results are void. */
	int64 room;
	int rows_that_fit;
};

struct TxExpr
{
	TxExprKind kind;
	Expr *source;
	uint32 hash; /* of the source */
	TxExprPool *pool;
	List *args;		   /* of TxExpr */
	bool harmless;	   /* no row can make it raise an error */
	bool unsteady;	   /* see expr.h */
	bool by_reference; /* and not numeric, so that a dictionary suits it */

	TxPredicate *predicate;
	TxKernelCall *call;			/* if there is a kernel */
	TxInterpreter *interpreter; /* made when first needed */

	/* If it reads no column: one row, and that repeated. */
	const TxVector *constant;
	const TxVector *repeated;

	TxRowSet last_set;
	uint64 last_turn;
	const TxVector *last_result;
};

/* As tx_expr_eval() and tx_expr_select(), from within the engine. */
extern const TxVector *tx_expr_values(TxExpr *expr, const TxRowSet *set);
extern int tx_expr_positions(TxExpr *condition, const TxRowSet *set, uint16 **positions);

/* The same, but a constant has only one row. */
extern const TxVector *tx_expr_operand(TxExpr *expr, const TxRowSet *set);

/* For a call, an interpreted node, or a predicate that gives way. */
extern const TxVector *tx_eval_call(TxExpr *expr, const TxRowSet *set);
extern TxInterpreter *tx_expr_interpreter(TxExpr *expr);

extern const TxVector *tx_eval_connective(TxExpr *expr, const TxRowSet *set);
extern const TxVector *tx_eval_case(TxExpr *expr, const TxRowSet *set);
extern const TxVector *tx_eval_coalesce(TxExpr *expr, const TxRowSet *set);
extern const TxVector *tx_eval_nullif(TxExpr *expr, const TxRowSet *set);
extern const TxVector *tx_eval_extreme(TxExpr *expr, const TxRowSet *set);

#endif
