/*
 * compile.c
 *	  Turns the server's expressions into the engine's, and shares their equal parts.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "expr/node.h"
#include "expr/privilege.h"

/* Enough to tell the arms of a long CASE or OR apart. */
#define HASHED_NODES 8

typedef struct Hasher
{
	uint32 hash;
	int nodes;
} Hasher;

TxExprPool *
tx_expr_pool_create(PlanState *parent, const TxSchema *schema)
{
	TxExprPool *pool = palloc(sizeof(TxExprPool));

	*pool = (TxExprPool){parent, schema, CurrentMemoryContext};
	pool->room = PG_INT64_MAX;
	pool->rows_that_fit = TX_GROUP_ROWS;
	pool->pass_context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable expressions", ALLOCSET_SMALL_SIZES);
	return pool;
}

void
tx_expr_pool_forget(TxExprPool *pool)
{
	ListCell *cell;

	foreach(cell, pool->members)
	{
		TxExpr *expr = lfirst(cell);

		expr->last_set.id = 0;
		expr->constant = expr->repeated = NULL;
		if (expr->predicate != NULL)
			tx_predicate_reset(expr->predicate);
		if (expr->call != NULL)
			expr->call->state = NULL;
		if (expr->interpreter != NULL)
			tx_interpreter_forget(expr->interpreter);
	}
	MemoryContextReset(pool->pass_context);
}

void
tx_expr_pool_await_rows(TxExprPool *pool)
{
	ListCell *cell;

	foreach(cell, pool->members)
	{
		TxPredicate *predicate = ((TxExpr *) lfirst(cell))->predicate;

		if (predicate != NULL && predicate->operand_expr != NULL)
			predicate->awaits_row = predicate->operand.state != NULL;
	}
}

static bool
hash_node(Node *node, Hasher *hasher)
{
	if (node == NULL)
		return false;
	hasher->hash = hash_combine(hasher->hash, nodeTag(node));
	if (IsA(node, Var))
		hasher->hash = hash_combine(hasher->hash, ((Var *) node)->varattno);
	else if (IsA(node, Const) && ((Const *) node)->constbyval && !((Const *) node)->constisnull)
		hasher->hash = hash_combine(hasher->hash, (uint32) ((Const *) node)->constvalue);
	return ++hasher->nodes == HASHED_NODES || expression_tree_walker(node, hash_node, hasher);
}

static TxExpr *
find_member(const TxExprPool *pool, const Expr *source, uint32 hash)
{
	ListCell *cell;

	foreach(cell, pool->members)
	{
		TxExpr *member = lfirst(cell);

		if (member->hash == hash && !member->unsteady && equal(member->source, source))
			return member;
	}
	return NULL;
}

static TxExpr *compile(TxExprPool *pool, Expr *source);

static TxExpr *
make_node(TxExprPool *pool, const TxExprShape *shape)
{
	TxExpr *expr = palloc0(sizeof(TxExpr));
	ListCell *cell;

	expr->kind = shape->kind;
	expr->pool = pool;
	expr->harmless = tx_shape_is_harmless(shape);
	foreach(cell, shape->args)
	{
		TxExpr *arg = compile(pool, lfirst(cell));

		expr->args = lappend(expr->args, arg);
		expr->harmless &= arg->harmless;
	}
	return expr;
}

static TxKernelCall *
prepare_call(TxExprPool *pool, Expr *source, const TxExprShape *shape)
{
	TxKernelCall *call = palloc0(sizeof(TxKernelCall));

	call->kernel = shape->kernel;
	call->nargs = list_length(shape->args);
	call->args = palloc(call->nargs * sizeof(TxVector *));
	call->collation = exprInputCollation((Node *) source);
	call->context = pool->pass_context;
	return call;
}

static TxExpr *
add_member(TxExprPool *pool, Expr *source, const TxExprShape *shape)
{
	TxExpr *expr = make_node(pool, shape);
	Oid type = exprType((Node *) source);

	expr->source = source;
	expr->by_reference = shape->kind != TX_EXPR_COLUMN && type != BOOLOID && type != NUMERICOID &&
						 !get_typbyval(type);
	if (shape->kernel != NULL && shape->kernel->apply != NULL)
		expr->call = prepare_call(pool, source, shape);
	else if (shape->kind == TX_EXPR_PREDICATE)
	{
		expr->predicate = palloc(sizeof(TxPredicate));
		*expr->predicate = shape->predicate;
		tx_predicate_init(expr->predicate, pool->schema, pool->parent, pool->pass_context);
	}
	pool->members = lappend(pool->members, expr);
	return expr;
}

static TxExpr *
compile(TxExprPool *pool, Expr *source)
{
	Hasher hasher = {0};
	TxExprShape shape;
	TxExpr *expr;

	source = tx_strip_relabel(source);
	hash_node((Node *) source, &hasher);
	if ((expr = find_member(pool, source, hasher.hash)) != NULL)
		return expr;

	tx_expr_shape(source, &shape);
	expr = add_member(pool, source, &shape);
	expr->hash = hasher.hash;
	return expr;
}

static TxExpr *
compile_root(TxExprPool *pool, Expr *source)
{
	TxExprShape shape;
	TxExpr *expr;

	Assert(CurrentMemoryContext == pool->context);
	if (!tx_expr_is_unsteady((Node *) source))
		return compile(pool, source);
	source = tx_strip_relabel(source);
	tx_expr_shape_unsteady(source, &shape);
	expr = add_member(pool, source, &shape);
	expr->unsteady = true;
	return expr;
}

TxExpr *
tx_expr_compile(TxExprPool *pool, Expr *expr)
{
	Assert(tx_expr_suits_columns(list_make1(expr)));
	tx_check_calls((Node *) expr);
	return compile_root(pool, expr);
}

TxExpr *
tx_expr_compile_qual(TxExprPool *pool, List *clauses)
{
	TxExpr *qual = make_node(pool, &(TxExprShape){TX_EXPR_QUAL});
	ListCell *cell;

	Assert(tx_expr_suits_columns(clauses));
	tx_check_calls((Node *) clauses);
	foreach(cell, tx_as_conditions(clauses))
		qual->args = lappend(qual->args, compile_root(pool, lfirst(cell)));
	return qual;
}

int
tx_expr_column(const TxExpr *expr)
{
	return expr->kind == TX_EXPR_COLUMN ? ((Var *) expr->source)->varattno - 1 : -1;
}
