/*
 * agg_expr.c
 *	  Breaks expressions into parts that kernels know and parts for the interpreter.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "executor/agg_expr.h"
#include "executor/agg_operator.h"
#include "executor/agg_rowwise.h"

struct TxExpr
{
	Expr *source;
	TxAggInput *input;
	const TxVector *(*eval)(TxExpr *expr, const TxRowSet *set);
	List *args;
	const TxOperator *op;
	FmgrInfo function;
	TxRowwise *rowwise;

	uint64 last_set;
	const TxVector *last_result;
};

const TxVector *
tx_expr_eval(TxExpr *expr, const TxRowSet *set)
{
	if (expr->last_set != set->id)
	{
		check_stack_depth();
		expr->last_result = expr->eval(expr, set);
		expr->last_set = set->id;
	}
	return expr->last_result;
}

int
tx_expr_select(TxExpr *condition, const TxRowSet *set, uint16 **positions)
{
	const Datum *values = tx_expr_eval(condition, set)->values;
	uint16 *chosen = *positions = palloc(set->count * sizeof(uint16));
	int count = 0;

	for (int i = 0, n = set->count; i < n; i++)
	{
		chosen[count] = i;
		count += DatumGetBool(values[i]);
	}
	return count;
}

static const TxVector *
eval_column(TxExpr *expr, const TxRowSet *set)
{
	return tx_agg_input_column(expr->input, tx_expr_column(expr), set);
}

static const TxVector *
eval_rowwise(TxExpr *expr, const TxRowSet *set)
{
	return tx_rowwise_eval(expr->rowwise, set);
}

static const TxVector *
eval_operator(TxExpr *expr, const TxRowSet *set)
{
	const TxVector *left = tx_expr_eval(linitial(expr->args), set);
	const TxVector *right =
		list_length(expr->args) > 1 ? tx_expr_eval(lsecond(expr->args), set) : NULL;
	const TxVector *quick = tx_operator_apply(expr->op, left, right);
	TxVector *result;

	if (quick != NULL)
		return quick;
	result = tx_vector_create(set->count);
	result->isnull = palloc(set->count);
	for (int i = 0; i < set->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		result->isnull[i] = tx_vector_isnull(left, i) || (right && tx_vector_isnull(right, i));
		if (result->isnull[i])
			result->values[i] = 0;
		else if (right == NULL)
			result->values[i] = FunctionCall1(&expr->function, tx_vector_datum(left, i));
		else
			result->values[i] =
				FunctionCall2(&expr->function, tx_vector_datum(left, i), tx_vector_datum(right, i));
	}
	return result;
}

static uint16 *
every_position(int count)
{
	uint16 *positions = palloc(count * sizeof(uint16));

	for (int i = 0; i < count; i++)
		positions[i] = i;
	return positions;
}

/* AND and OR: each argument sees the rows that the earlier ones left open. */
static const TxVector *
eval_connective(TxExpr *expr, const TxRowSet *set)
{
	bool decisive = castNode(BoolExpr, expr->source)->boolop == OR_EXPR;
	TxVector *result = tx_vector_create(set->count);
	bool *isnull = result->isnull = palloc0(set->count);
	uint16 *open = every_position(set->count);
	int nopen = set->count;

	for (int a = 0; a < list_length(expr->args) && nopen > 0; a++)
	{
		TxRowSet subset = tx_agg_input_subset(expr->input, set, open, nopen);
		const TxVector *arg = tx_expr_eval(list_nth(expr->args, a), &subset);

		nopen = 0;
		for (int i = 0; i < subset.count; i++)
		{
			int position = open[i];
			bool unknown = tx_vector_isnull(arg, i);
			bool decided = !unknown & (DatumGetBool(arg->values[i]) == decisive);

			isnull[position] = !decided && (isnull[position] || unknown);
			result->values[position] = !isnull[position] & (decided == decisive);
			open[nopen] = position;
			nopen += !decided;
		}
	}
	return result;
}

/* What one arm of a CASE yields, and for which positions. */
typedef struct CaseArm
{
	const TxVector *values;
	uint16 *positions;
} CaseArm;

static const TxVector *
join_arms(const CaseArm *arms, int narms, int count)
{
	TxVector *result = tx_vector_create(count);
	bool decimal = true;

	for (int a = 0; a < narms; a++)
		decimal &= arms[a].values->form == TX_VECTOR_DECIMAL &&
				   arms[a].values->scale == arms[0].values->scale;
	if (decimal)
	{
		result->form = TX_VECTOR_DECIMAL;
		result->scale = arms[0].values->scale;
	}
	for (int a = 0; a < narms; a++)
	{
		const TxVector *from = arms[a].values;

		if (from->isnull != NULL && result->isnull == NULL)
			result->isnull = palloc0(count);
		for (int i = 0; i < from->nrows; i++)
		{
			int position = arms[a].positions[i];

			if (tx_vector_isnull(from, i))
			{
				result->isnull[position] = true;
				result->values[position] = 0;
			}
			else
				result->values[position] = decimal ? from->values[i] : tx_vector_datum(from, i);
		}
	}
	return result;
}

/* The arguments are pairs of a condition and a result, then the default. */
static const TxVector *
eval_case(TxExpr *expr, const TxRowSet *set)
{
	int nargs = list_length(expr->args);
	CaseArm *arms = palloc(nargs * sizeof(CaseArm));
	uint16 *open = every_position(set->count);
	int nopen = set->count;
	int narms = 0;

	for (int a = 0; nopen > 0; a += 2)
	{
		TxRowSet subset = tx_agg_input_subset(expr->input, set, open, nopen);
		uint16 *taken = palloc(nopen * sizeof(uint16));
		int ntaken = 0;
		const Datum *holds;

		if (a == nargs - 1)
		{
			arms[narms++] = (CaseArm){tx_expr_eval(llast(expr->args), &subset), open};
			break;
		}
		holds = tx_expr_eval(list_nth(expr->args, a), &subset)->values;
		nopen = 0;
		for (int i = 0; i < subset.count; i++)
		{
			taken[ntaken] = open[nopen] = open[i];
			ntaken += DatumGetBool(holds[i]);
			nopen += !DatumGetBool(holds[i]);
		}
		if (ntaken == 0)
			continue;
		subset = tx_agg_input_subset(expr->input, set, taken, ntaken);
		arms[narms++] = (CaseArm){tx_expr_eval(list_nth(expr->args, a + 1), &subset), taken};
	}
	return join_arms(arms, narms, set->count);
}

static const TxVector *
eval_null_test(TxExpr *expr, const TxRowSet *set)
{
	bool wanted = castNode(NullTest, expr->source)->nulltesttype == IS_NULL;
	const TxVector *arg = tx_expr_eval(linitial(expr->args), set);
	TxVector *result = tx_vector_create(set->count);

	for (int i = 0; i < set->count; i++)
		result->values[i] = BoolGetDatum(tx_vector_isnull(arg, i) == wanted);
	return result;
}

static List *
plan_call(TxExpr *expr, Oid function, List *args)
{
	expr->op = tx_operator_find(function);
	if (expr->op == NULL)
		return NIL;
	expr->eval = eval_operator;
	fmgr_info(function, &expr->function);
	return args;
}

static List *
plan_case(TxExpr *expr, CaseExpr *source)
{
	List *args = NIL;
	ListCell *lc;

	if (source->arg != NULL)
		return NIL;
	expr->eval = eval_case;
	foreach(lc, source->args)
	{
		CaseWhen *when = lfirst_node(CaseWhen, lc);

		args = lappend(lappend(args, when->expr), when->result);
	}
	return lappend(args, source->defresult);
}

/* Sets `eval` if a kernel knows the node, and returns its arguments. */
static List *
plan_node(TxExpr *expr)
{
	Expr *node = expr->source;

	switch (nodeTag(node))
	{
		case T_Var:
			expr->eval = eval_column;
			return NIL;
		case T_OpExpr:
			return plan_call(expr, ((OpExpr *) node)->opfuncid, ((OpExpr *) node)->args);
		case T_FuncExpr:
			return plan_call(expr, ((FuncExpr *) node)->funcid, ((FuncExpr *) node)->args);
		case T_CaseExpr:
			return plan_case(expr, (CaseExpr *) node);
		case T_BoolExpr:
			if (is_notclause(node))
				return NIL;
			expr->eval = eval_connective;
			return ((BoolExpr *) node)->args;
		case T_NullTest:
			if (((NullTest *) node)->argisrow)
				return NIL;
			expr->eval = eval_null_test;
			return list_make1(((NullTest *) node)->arg);
		default:
			return NIL;
	}
}

TxExpr *
tx_expr_compile(TxExprPool *pool, Expr *source)
{
	TxExpr *expr;
	ListCell *lc;

	check_stack_depth();
	while (IsA(source, RelabelType))
		source = ((RelabelType *) source)->arg;
	foreach(lc, pool->members)
		if (equal(((TxExpr *) lfirst(lc))->source, source))
			return lfirst(lc);

	expr = palloc0(sizeof(TxExpr));
	expr->source = source;
	expr->input = pool->input;
	if (contain_var_clause((Node *) source))
	{
		List *args = plan_node(expr);

		foreach(lc, args)
			expr->args = lappend(expr->args, tx_expr_compile(pool, lfirst(lc)));
	}
	if (expr->eval == NULL)
	{
		expr->eval = eval_rowwise;
		expr->rowwise = tx_rowwise_create(source, pool->input);
	}
	pool->members = lappend(pool->members, expr);
	return expr;
}

void
tx_expr_pool_forget(TxExprPool *pool)
{
	ListCell *lc;

	foreach(lc, pool->members)
		if (((TxExpr *) lfirst(lc))->rowwise != NULL)
			tx_rowwise_forget(((TxExpr *) lfirst(lc))->rowwise);
}

int
tx_expr_column(const TxExpr *expr)
{
	return IsA(expr->source, Var) ? ((Var *) expr->source)->varattno - 1 : -1;
}

bool
tx_expr_pool_is_wide(const TxExprPool *pool)
{
	ListCell *lc;

	foreach(lc, pool->members)
	{
		TxExpr *expr = lfirst(lc);
		Oid type = exprType((Node *) expr->source);

		if (expr->rowwise != NULL && type != NUMERICOID && get_typlen(type) < 0 &&
			contain_var_clause((Node *) expr->source))
			return true;
	}
	return false;
}
