/*
 * shape.c
 *	  Decides how each node of an expression is evaluated, and what follows from that for memory.
 */
#include "postgres.h"

#include "catalog/pg_operator_d.h"
#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "expr/node.h"

/* A node's values, with their nulls and the list of their rows. */
#define VECTOR_BYTES (TX_GROUP_ROWS * (sizeof(Datum) + sizeof(bool) + sizeof(uint16)))

static bool
is_unsupported(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varattno <= 0;
	return IsA(node, SubPlan) || IsA(node, AlternativeSubPlan) || IsA(node, SubLink) ||
		   IsA(node, CurrentOfExpr) || IsA(node, GroupingFunc) || IsA(node, WindowFunc) ||
		   IsA(node, PlaceHolderVar) || expression_tree_walker(node, is_unsupported, context);
}

bool
tx_expr_is_supported(Node *expr)
{
	return !is_unsupported(expr, NULL) && !contain_volatile_functions(expr) &&
		   !expression_returns_set(expr);
}

static bool
has_unbounded_type(Expr *node)
{
	Oid type = exprType((Node *) node);

	return type != NUMERICOID && type != BOOLOID && get_typlen(type) < 0;
}

static const TxKernel *
kernel_of(Expr *node)
{
	if (IsA(node, FuncExpr))
		return tx_kernel_find(((FuncExpr *) node)->funcid);
	if (!IsA(node, OpExpr))
		return NULL;
	set_opfuncid((OpExpr *) node);
	return tx_kernel_find(((OpExpr *) node)->opfuncid);
}

static List *
arguments_of_call(Expr *node)
{
	return IsA(node, FuncExpr) ? ((FuncExpr *) node)->args : ((OpExpr *) node)->args;
}

/* "CASE x WHEN 1" as "CASE WHEN x = 1"; NULL if a coercion or an inlined operator hides the test.
 */
static Expr *
spell_out_test(CaseExpr *node, CaseWhen *when)
{
	OpExpr *test = (OpExpr *) when->expr;
	Expr *tested;

	if (node->arg == NULL || IsA(test, Const))
		return when->expr;
	if (!IsA(test, OpExpr) || list_length(test->args) != 2 ||
		!IsA(tx_strip_relabel(linitial(test->args)), CaseTestExpr))
		return NULL;
	test = copyObject(test);
	tested = linitial(test->args);
	if (IsA(tested, RelabelType))
		((RelabelType *) tested)->arg = node->arg;
	else
		linitial(test->args) = node->arg;
	return (Expr *) test;
}

static List *
arms_of_case(CaseExpr *node)
{
	List *args = NIL;
	ListCell *cell;

	foreach(cell, node->args)
	{
		CaseWhen *when = lfirst_node(CaseWhen, cell);
		Expr *test = spell_out_test(node, when);

		if (test == NULL)
			return NIL;
		args = lappend(lappend(args, test), when->result);
	}
	return lappend(args, node->defresult);
}

bool
tx_expr_is_wide(Node *expr)
{
	Expr *node = (Expr *) expr;
	ListCell *cell;

	check_stack_depth();
	if (expr == NULL)
		return false;
	if (IsA(expr, List))
	{
		foreach(cell, (List *) expr)
			if (tx_expr_is_wide(lfirst(cell)))
				return true;
		return false;
	}
	node = tx_strip_relabel(IsA(node, TargetEntry) ? ((TargetEntry *) node)->expr : node);
	if (IsA(node, Var) || IsA(node, Const) || !has_unbounded_type(node) ||
		!contain_var_clause((Node *) node))
		return false;

	/* These make nothing much larger than their arguments. */
	if (kernel_of(node) != NULL)
		return tx_expr_is_wide((Node *) arguments_of_call(node));
	if (IsA(node, CoalesceExpr))
		return tx_expr_is_wide((Node *) ((CoalesceExpr *) node)->args);
	if (IsA(node, CaseExpr))
	{
		List *arms = arms_of_case((CaseExpr *) node);

		return arms == NIL || tx_expr_is_wide((Node *) arms);
	}
	return true;
}

static bool
shape_predicate(Expr *node, TxExprShape *shape)
{
	TxPredicate *predicate = &shape->predicate;

	if (exprType((Node *) node) != BOOLOID ||
		!tx_predicate_parse(predicate, tx_subject_first(node)) ||
		(predicate->operand_expr != NULL && contain_var_clause((Node *) predicate->operand_expr)) ||
		tx_expr_is_wide((Node *) predicate->subject))
		return false;
	shape->kind = TX_EXPR_PREDICATE;
	shape->args = predicate->subject != NULL ? list_make1(predicate->subject) : NIL;
	if (predicate->other != NULL)
		shape->args = lappend(shape->args, predicate->other);
	return true;
}

List *
tx_as_conditions(List *clauses)
{
	List *conditions = NIL;
	ListCell *cell;

	foreach(cell, clauses)
	{
		Expr *clause = lfirst(cell);

		if (IsA(tx_strip_relabel(clause), Var))
		{
			clause = make_opclause(BooleanEqualOperator, BOOLOID, false, clause,
								   (Expr *) makeBoolConst(true, false), InvalidOid, InvalidOid);
			((OpExpr *) clause)->opfuncid = F_BOOLEQ;
		}
		conditions = lappend(conditions, clause);
	}
	return conditions;
}

/* False if the node is left to the interpreter. */
static bool
shape_known_node(Expr *node, TxExprShape *shape)
{
	static const TxExprKind connectives[] = {
		[AND_EXPR] = TX_EXPR_AND, [OR_EXPR] = TX_EXPR_OR, [NOT_EXPR] = TX_EXPR_NOT};

	*shape = (TxExprShape){.kind = TX_EXPR_COLUMN};
	if (IsA(node, Var))
		return true;
	if (shape_predicate(node, shape))
		return true;
	if (!contain_var_clause((Node *) node))
		return false;
	if (IsA(node, BoolExpr))
	{
		shape->kind = connectives[((BoolExpr *) node)->boolop];
		shape->args = tx_as_conditions(((BoolExpr *) node)->args);
		return true;
	}
	if (IsA(node, CaseExpr))
	{
		shape->kind = TX_EXPR_CASE;
		return (shape->args = arms_of_case((CaseExpr *) node)) != NIL;
	}
	if (IsA(node, CoalesceExpr))
	{
		shape->kind = TX_EXPR_COALESCE;
		shape->args = ((CoalesceExpr *) node)->args;
		return true;
	}
	if ((shape->kernel = kernel_of(node)) == NULL)
		return false;
	shape->kind = TX_EXPR_KERNEL;
	shape->args = arguments_of_call(node);
	return !tx_expr_is_wide((Node *) shape->args);
}

static bool
add_columns(Node *node, List **columns)
{
	if (node != NULL && IsA(node, Var))
		*columns = list_append_unique(*columns, node);
	return expression_tree_walker(node, add_columns, columns);
}

static int
count_columns(Node *node)
{
	List *columns = NIL;

	add_columns(node, &columns);
	return list_length(columns);
}

/* Whether the server evaluates all of the node's arguments whenever it evaluates the node. */
static bool
is_unconditional(Node *node)
{
	return IsA(node, List) || IsA(node, FuncExpr) || IsA(node, OpExpr) || IsA(node, DistinctExpr) ||
		   IsA(node, NullIfExpr) || IsA(node, ScalarArrayOpExpr) || IsA(node, MinMaxExpr) ||
		   IsA(node, CoerceViaIO) || IsA(node, RelabelType) || IsA(node, NullTest) ||
		   IsA(node, BooleanTest);
}

typedef struct ArgumentSearch
{
	int ncolumns; /* that the whole reads */
	List *args;
} ArgumentSearch;

/*
 * A part gets a vector of its own if the engine knows it, or if it reads fewer columns than the
 * whole: the interpreter remembers results only for expressions of one argument.
 */
static bool
find_arguments(Node *node, ArgumentSearch *search)
{
	TxExprShape shape;

	if (node == NULL || !contain_var_clause(node))
		return false;
	if (!IsA(node, List) && !IsA(node, RelabelType) && !tx_expr_is_wide(node) &&
		(count_columns(node) < search->ncolumns || shape_known_node((Expr *) node, &shape)))
	{
		search->args = list_append_unique(search->args, node);
		return false;
	}
	return is_unconditional(node) ? expression_tree_walker(node, find_arguments, search) :
									add_columns(node, &search->args);
}

void
tx_expr_shape(Expr *node, TxExprShape *shape)
{
	ArgumentSearch search = {0};

	Assert(!IsA(node, RelabelType));
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (shape_known_node(node, shape))
		return;
	search.ncolumns = count_columns((Node *) node);
	if (is_unconditional((Node *) node))
		expression_tree_walker((Node *) node, find_arguments, &search);
	else
		add_columns((Node *) node, &search.args);
	*shape = (TxExprShape){.kind = TX_EXPR_INTERPRETED, .args = search.args};
}

/* Takes the memory of each node from what is left, and stops when that is gone. */
static bool
exceeds(Node *node, double *left)
{
	TxExprShape shape;

	if (node == NULL)
		return false;
	if (IsA(node, List) || IsA(node, TargetEntry) || IsA(node, RelabelType) || IsA(node, Aggref))
		return expression_tree_walker(node, exceeds, left);

	/* A whole column is the scan's own vector, which any plan would decode. */
	if (IsA(node, Var) || IsA(node, SortGroupClause))
		return false;
	tx_expr_shape((Expr *) node, &shape);
	*left -= VECTOR_BYTES * (1 + list_length(shape.args));
	if (shape.kind == TX_EXPR_INTERPRETED && list_length(shape.args) == 1)
		*left -= TX_INTERPRETER_MEMO_BYTES;
	return *left < 0 || exceeds((Node *) shape.args, left);
}

bool
tx_expr_fits_memory(Node *expr)
{
	double left = tx_vector_budget();

	return !exceeds(expr, &left);
}
