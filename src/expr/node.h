/*
 * node.h
 *	  A compiled expression, as the files of the engine see it.
 */
#ifndef TX_EXPR_NODE_H
#define TX_EXPR_NODE_H

#include "expr/expr.h"
#include "expr/interpreter.h"
#include "expr/kernel.h"
#include "expr/predicate.h"

typedef enum TxExprKind
{
	TX_EXPR_COLUMN,
	TX_EXPR_PREDICATE, /* its arguments are its subject and other column, if it has them */
	TX_EXPR_KERNEL,	   /* a call */
	TX_EXPR_QUAL,	   /* an AND that stops at NULL too */
	TX_EXPR_AND,
	TX_EXPR_OR,
	TX_EXPR_NOT,
	TX_EXPR_CASE, /* pairs of a condition and a result, then the default */
	TX_EXPR_COALESCE,
	TX_EXPR_INTERPRETED /* its arguments are the parts that are worth vectors of their own */
} TxExprKind;

/* What the engine makes of one node of the server's. */
typedef struct TxExprShape
{
	TxExprKind kind;
	List *args; /* of Expr */
	const TxKernel *kernel;
	TxPredicate predicate;
} TxExprShape;

/* The node must be no RelabelType. */
extern void tx_expr_shape(Expr *node, TxExprShape *shape);

/* Writes each boolean column among the clauses as "column = true", which is a predicate. */
extern List *tx_as_conditions(List *clauses);

struct TxExprPool
{
	PlanState *parent;
	const TxSchema *schema;
	MemoryContext context;
	MemoryContext pass_context; /* for what depends on parameters */
	List *members;
};

struct TxExpr
{
	TxExprKind kind;
	Expr *source;
	uint32 hash; /* of the source */
	TxExprPool *pool;
	List *args;	   /* of TxExpr */
	bool harmless; /* no row can make it raise an error */

	TxPredicate *predicate;
	TxKernelCall *call;
	TxInterpreter *interpreter; /* made when first needed, also where a kernel gives way */

	uint64 last_set;
	const TxVector *last_result;
};

#endif
