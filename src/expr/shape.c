/*
 * shape.c
 *	  Decides how each node of an expression is evaluated, and what follows from that for memory.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_operator_d.h"
#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "expr/memo.h"
#include "expr/node.h"

/* A node's values, with their nulls and the list of their rows. */
#define VECTOR_BYTES (TX_GROUP_ROWS * (sizeof(Datum) + sizeof(bool) + sizeof(uint16)))

/* A kernel that makes text grow is trusted with constants up to this length. */
#define MAX_GROWTH_BYTES 128

/* "x op ANY (array)" is spelled out if it has no more elements than this. */
#define MAX_SPELLED_ELEMENTS 32

static bool
is_unsupported(Node *node, const bool *allow_subplans)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varattno <= 0;
	if (IsA(node, SubPlan) && (!*allow_subplans || ((SubPlan *) node)->setParam != NIL))
		return true;
	return IsA(node, AlternativeSubPlan) || IsA(node, SubLink) || IsA(node, CurrentOfExpr) ||
		   IsA(node, GroupingFunc) || IsA(node, WindowFunc) || IsA(node, PlaceHolderVar) ||
		   expression_tree_walker(node, is_unsupported, unconstify(bool *, allow_subplans));
}

bool
tx_expr_is_supported(Node *expr)
{
	return !is_unsupported(expr, &(bool){false}) && !contain_volatile_functions(expr) &&
		   !expression_returns_set(expr);
}

bool
tx_expr_is_unsteady(Node *expr)
{
	return !IsA(expr, Var) && (contain_subplans(expr) || contain_volatile_functions(expr));
}

bool
tx_expr_suits_columns(List *exprs)
{
	int nvolatile = 0;
	int nmutable = 0;
	ListCell *cell;

	if (is_unsupported((Node *) exprs, &(bool){true}) || expression_returns_set((Node *) exprs))
		return false;
	foreach(cell, contain_volatile_functions((Node *) exprs) ? exprs : NIL)
	{
		nvolatile += contain_volatile_functions(lfirst(cell));
		nmutable += contain_mutable_functions(lfirst(cell)) || contain_subplans(lfirst(cell));
	}
	return nvolatile == 0 || nmutable == 1;
}

static bool
has_unbounded_type(Expr *node)
{
	Oid type = exprType((Node *) node);

	return type != NUMERICOID && type != BOOLOID && get_typlen(type) < 0;
}

/* A cast to or from text stands for the other type's output or input function. */
static Oid
function_of_cast(CoerceViaIO *cast)
{
	Oid from = exprType((Node *) cast->arg);
	Oid function = InvalidOid;
	Oid parameter;
	bool is_varlena;

	if (cast->resulttype == TEXTOID || cast->resulttype == VARCHAROID)
		getTypeOutputInfo(from, &function, &is_varlena);
	else if (from == TEXTOID || from == VARCHAROID)
		getTypeInputInfo(cast->resulttype, &function, &parameter);
	return function;
}

static List *
arguments_of(Expr *node)
{
	return IsA(node, CoerceViaIO) ? list_make1(((CoerceViaIO *) node)->arg) :
									tx_call_arguments(node);
}

static bool
is_short_literal(Expr *node)
{
	Const *literal = (Const *) tx_strip_relabel(node);

	return IsA(literal, Const) &&
		   (literal->constisnull || literal->constlen != -1 ||
			toast_raw_datum_size(literal->constvalue) <= VARHDRSZ + MAX_GROWTH_BYTES);
}

/* NULL also if the call's arguments do not suit it. */
static const TxKernel *
kernel_of(Expr *node)
{
	bool is_cast = IsA(node, CoerceViaIO);
	const TxKernel *kernel =
		tx_kernel_find(is_cast ? function_of_cast((CoerceViaIO *) node) : tx_call_function(node));
	ListCell *cell;

	if (kernel == NULL || is_cast != ((kernel->flags & TX_CAST) != 0))
		return NULL;
	foreach(cell, arguments_of(node))
	{
		bool varies = contain_var_clause(lfirst(cell));

		if (varies ? kernel->flags & TX_CONSTANT(foreach_current_index(cell)) :
					 (kernel->flags & TX_GROWS(foreach_current_index(cell))) &&
						 !is_short_literal(lfirst(cell)))
			return NULL;
	}
	return kernel;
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
	if (IsA(node, Var) || IsA(node, Const) || !has_unbounded_type(node))
		return false;
	if (!contain_var_clause((Node *) node))
		return tx_expr_is_unsteady((Node *) node);

	/* These make nothing much larger than their arguments. */
	if (kernel_of(node) != NULL)
		return tx_expr_is_wide((Node *) arguments_of(node));
	if (IsA(node, NullIfExpr))
		return tx_expr_is_wide(linitial(((NullIfExpr *) node)->args));
	if (IsA(node, MinMaxExpr))
		return tx_expr_is_wide((Node *) ((MinMaxExpr *) node)->args);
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

static Expr *
make_test(Oid operator, Expr * left, Expr *right, Oid collation)
{
	Expr *test = make_opclause(operator, BOOLOID, false, left, right, InvalidOid, collation);

	set_opfuncid((OpExpr *) test);
	return test;
}

/* IS DISTINCT FROM and NULLIF, by way of their operator, which is never given a NULL. */
static bool
shape_equality(OpExpr *node, TxExprShape *shape)
{
	Expr *left = linitial(node->args);
	Expr *right = lsecond(node->args);
	Expr *test = make_test(node->opno, left, right, node->inputcollid);

	shape->kind = IsA(node, DistinctExpr) ? TX_EXPR_DISTINCT : TX_EXPR_NULLIF;
	shape->args = IsA(node, DistinctExpr) ? list_make3(left, right, test) : list_make2(left, test);
	return op_strict(node->opno) && !tx_expr_is_wide((Node *) node->args);
}

/* The last argument against the extreme of the others, which wins a tie. */
static bool
shape_extreme(MinMaxExpr *node, TxExprShape *shape)
{
	int nargs = list_length(node->args);
	Oid less = lookup_type_cache(node->minmaxtype, TYPECACHE_LT_OPR)->lt_opr;
	Expr *last = llast(node->args);
	Expr *others = linitial(node->args);

	if (nargs < 2 || nargs > MAX_SPELLED_ELEMENTS || !OidIsValid(less) ||
		tx_kernel_find(get_opcode(less)) == NULL || tx_expr_is_wide((Node *) node->args))
		return false;
	if (nargs > 2)
	{
		others = memcpy(palloc(sizeof(MinMaxExpr)), node, sizeof(MinMaxExpr));
		((MinMaxExpr *) others)->args = list_truncate(list_copy(node->args), nargs - 1);
	}
	shape->kind = TX_EXPR_EXTREME;
	shape->args =
		list_make3(others, last,
				   node->op == IS_GREATEST ? make_test(less, others, last, node->inputcollid) :
											 make_test(less, last, others, node->inputcollid));
	return true;
}

/* "x LIKE ANY ('{a%,b%}')" as "x LIKE 'a%' OR x LIKE 'b%'". */
static bool
shape_quantified(ScalarArrayOpExpr *node, TxExprShape *shape)
{
	Const *array = lsecond(node->args);
	Datum *elements;
	bool *isnull;
	Oid type;
	int count;

	if (!IsA(array, Const) || array->constisnull || tx_expr_is_wide(linitial(node->args)))
		return false;
	type = get_base_element_type(array->consttype);
	count = tx_array_contents(array->constvalue, &elements, &isnull);
	shape->kind = node->useOr ? TX_EXPR_OR : TX_EXPR_AND;
	shape->args = NIL;
	for (int i = 0; i < count && count <= MAX_SPELLED_ELEMENTS; i++)
	{
		Const *element = makeConst(type, -1, array->constcollid, get_typlen(type), elements[i],
								   isnull[i], get_typbyval(type));

		shape->args = lappend(shape->args, make_test(node->opno, linitial(node->args),
													 (Expr *) element, node->inputcollid));
	}
	return shape->args != NIL;
}

static bool
shape_call(Expr *node, TxExprShape *shape)
{
	shape->kind = TX_EXPR_CALL;
	shape->kernel = kernel_of(node);
	shape->args = arguments_of(node);
	return shape->kernel != NULL && shape->kernel->apply != NULL &&
		   !tx_expr_is_wide((Node *) shape->args);
}

/* False if the node is left to the server. */
static bool
shape_known_node(Expr *node, TxExprShape *shape)
{
	static const TxExprKind connectives[] = {
		[AND_EXPR] = TX_EXPR_AND, [OR_EXPR] = TX_EXPR_OR, [NOT_EXPR] = TX_EXPR_NOT};

	*shape = (TxExprShape){.kind = TX_EXPR_COLUMN};
	if (IsA(node, Var))
		return true;
	shape->kind = TX_EXPR_CONSTANT;
	if (IsA(node, Const) || shape_predicate(node, shape) || !contain_var_clause((Node *) node))
		return true;
	switch (nodeTag(node))
	{
		case T_BoolExpr:
			shape->kind = connectives[((BoolExpr *) node)->boolop];
			shape->args = tx_as_conditions(((BoolExpr *) node)->args);
			return true;
		case T_BooleanTest:
			shape->kind = TX_EXPR_TRUTH_TEST;
			shape->args = list_make1(((BooleanTest *) node)->arg);
			return true;
		case T_CaseExpr:
			shape->kind = TX_EXPR_CASE;
			return (shape->args = arms_of_case((CaseExpr *) node)) != NIL;
		case T_CoalesceExpr:
			shape->kind = TX_EXPR_COALESCE;
			shape->args = ((CoalesceExpr *) node)->args;
			return true;
		case T_DistinctExpr:
		case T_NullIfExpr:
			return shape_equality((OpExpr *) node, shape);
		case T_MinMaxExpr:
			return shape_extreme((MinMaxExpr *) node, shape);
		case T_ScalarArrayOpExpr:
			return shape_quantified((ScalarArrayOpExpr *) node, shape);
		default:
			return shape_call(node, shape);
	}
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
	bool unsteady;
	List *args;
} ArgumentSearch;

/*
 * A part gets a vector of its own if the engine knows it, or if it reads fewer columns than the
 * whole: results are remembered only for expressions of one argument.
 */
static bool
deserves_vector(Node *node, const ArgumentSearch *search)
{
	TxExprShape shape;

	if (IsA(node, List) || IsA(node, RelabelType) || tx_expr_is_wide(node))
		return false;
	if (search->unsteady)
		return !tx_expr_is_unsteady(node);
	return count_columns(node) < search->ncolumns || shape_known_node((Expr *) node, &shape) ||
		   OidIsValid(tx_call_function((Expr *) node));
}

static bool
find_arguments(Node *node, ArgumentSearch *search)
{
	if (node == NULL || !contain_var_clause(node))
		return false;
	if (deserves_vector(node, search))
	{
		search->args = list_append_unique(search->args, node);
		return false;
	}
	return is_unconditional(node) ? expression_tree_walker(node, find_arguments, search) :
									add_columns(node, &search->args);
}

static void
shape_interpreted(Node *node, bool unsteady, TxExprShape *shape)
{
	ArgumentSearch search = {count_columns(node), unsteady};

	if (is_unconditional(node))
		expression_tree_walker(node, find_arguments, &search);
	else
		add_columns(node, &search.args);
	*shape = (TxExprShape){.kind = TX_EXPR_INTERPRETED, .args = search.args};
}

void
tx_expr_shape(Expr *node, TxExprShape *shape)
{
	List *args = tx_call_arguments(node);

	Assert(!IsA(node, RelabelType));
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (shape_known_node(node, shape))
		return;
	if (args != NIL && !tx_expr_is_wide((Node *) args))
		*shape = (TxExprShape){.kind = TX_EXPR_CALL, .args = args};
	else
		shape_interpreted((Node *) node, false, shape);
}

void
tx_expr_shape_unsteady(Expr *node, TxExprShape *shape)
{
	shape_interpreted((Node *) node, true, shape);
}

bool
tx_shape_is_harmless(const TxExprShape *shape)
{
	if (shape->kind == TX_EXPR_CALL)
		return shape->kernel != NULL && (shape->kernel->flags & TX_SAFE);
	return shape->kind != TX_EXPR_INTERPRETED;
}

bool
tx_expr_is_harmless(Expr *expr)
{
	TxExprShape shape;
	ListCell *cell;

	tx_expr_shape(tx_strip_relabel(expr), &shape);
	foreach(cell, shape.args)
		if (!tx_expr_is_harmless(lfirst(cell)))
			return false;
	return tx_shape_is_harmless(&shape);
}

/* Takes the memory of each node from what is left, and stops when that is gone. */
static bool
exceeds(Node *node, double *left)
{
	TxExprShape shape;
	int nvarying = 0;
	ListCell *cell;

	if (node == NULL)
		return false;
	if (IsA(node, List) || IsA(node, TargetEntry) || IsA(node, RelabelType) || IsA(node, Aggref))
		return expression_tree_walker(node, exceeds, left);

	/* A whole column is the scan's own vector, which any plan would decode. */
	if (IsA(node, Var) || IsA(node, SortGroupClause))
		return false;
	tx_expr_shape((Expr *) node, &shape);
	foreach(cell, shape.args)
		nvarying += contain_var_clause(lfirst(cell));
	*left -= VECTOR_BYTES * (nvarying > 0 ? 1 + nvarying : 0);
	if ((shape.kind == TX_EXPR_INTERPRETED || shape.kind == TX_EXPR_CALL) && shape.kernel == NULL &&
		nvarying == 1)
		*left -= TX_MEMO_BYTES;
	return *left < 0 || exceeds((Node *) shape.args, left);
}

bool
tx_expr_fits_memory(Node *expr)
{
	double left = tx_vector_budget();

	return !exceeds(expr, &left);
}
