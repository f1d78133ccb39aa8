/*
 * evaluate.c
 *	  Computes the dense vector of an expression for a set of rows.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "expr/node.h"
#include "vector/dense.h"

/* What one arm of a CASE or a COALESCE yields, and for which positions. */
typedef struct Arm
{
	const TxVector *values;
	uint16 *positions;
} Arm;

/* Also for a kernel or a predicate that gives way.  Arguments that read no column stay inline. */
static const TxVector *
interpret(TxExpr *expr, const TxRowSet *set)
{
	const TxVector **args = palloc(list_length(expr->args) * sizeof(TxVector *));
	int nargs = 0;
	ListCell *cell;

	if (expr->interpreter == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(expr->pool->context);
		List *sources = NIL;

		foreach(cell, expr->args)
		{
			TxExpr *arg = lfirst(cell);

			if (contain_var_clause((Node *) arg->source))
				sources = lappend(sources, arg->source);
		}
		expr->interpreter = tx_interpreter_create(expr->source, sources, expr->pool->parent->state);
		MemoryContextSwitchTo(caller);
	}
	foreach(cell, expr->args)
	{
		TxExpr *arg = lfirst(cell);

		if (tx_interpreter_takes(expr->interpreter, nargs, arg->source))
			args[nargs++] = tx_expr_eval(arg, set);
	}
	return tx_interpreter_run(expr->interpreter, args, set->count, set->frame->live.id);
}

static const TxVector *
eval_kernel(TxExpr *expr, const TxRowSet *set)
{
	TxKernelCall *call = expr->call;
	const TxVector *result;
	ListCell *cell;

	foreach(cell, expr->args)
		call->args[foreach_current_index(cell)] = tx_expr_eval(lfirst(cell), set);
	call->count = set->count;
	result = call->kernel->apply(call);
	Assert(result == NULL || result->nrows == set->count);
	return result != NULL ? result : interpret(expr, set);
}

/* A predicate tells only where it is true; but with plain operands it is NULL where its subject is.
 */
static const TxVector *
eval_predicate(TxExpr *expr, const TxRowSet *set)
{
	TxPredicate *predicate = expr->predicate;
	const TxVector *subject;
	const TxVector *other;
	uint8 mask[TX_GROUP_ROWS];
	TxVector *result;

	if (predicate->kind == TX_PREDICATE_OPERAND)
		return interpret(expr, set);
	subject = tx_expr_eval(linitial(expr->args), set);
	other = predicate->other != NULL ? tx_expr_eval(lsecond(expr->args), set) : NULL;
	tx_predicate_evaluate(predicate, true);
	if (predicate->settled != TX_PASS_SOME || predicate->has_null_operand)
		return interpret(expr, set);

	memset(mask, 1, set->count);
	tx_predicate_test(predicate, subject, other, 0, set->count, false, mask);
	result = tx_vector_create(set->count);
	for (int i = 0; i < set->count; i++)
		result->values[i] = mask[i];
	if (!predicate->never_null)
		result->isnull = subject->isnull;
	if (other != NULL && other->isnull != NULL)
	{
		result->isnull = palloc(set->count);
		for (int i = 0; i < set->count; i++)
			result->isnull[i] = tx_vector_isnull(subject, i) | other->isnull[i];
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
	bool decisive = expr->kind == TX_EXPR_OR;
	TxVector *result = tx_vector_create(set->count);
	bool *isnull = result->isnull = palloc0(set->count);
	uint16 *open = every_position(set->count);
	int nopen = set->count;

	for (int a = 0; a < list_length(expr->args) && nopen > 0; a++)
	{
		TxRowSet subset = tx_rows_subset(set, open, nopen);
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

static const TxVector *
eval_not(TxExpr *expr, const TxRowSet *set)
{
	const TxVector *arg = tx_expr_eval(linitial(expr->args), set);
	TxVector *result = tx_vector_create(set->count);

	result->isnull = arg->isnull;
	for (int i = 0; i < set->count; i++)
		result->values[i] = !DatumGetBool(arg->values[i]) & !tx_vector_isnull(arg, i);
	return result;
}

/* The arms' positions do not overlap, and cover all. */
static const TxVector *
join_arms(const Arm *arms, int narms, int count)
{
	TxVector *result;
	bool decimal = true;

	if (narms == 1)
		return arms[0].values;
	result = tx_vector_create(count);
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

		for (int i = 0; i < from->nrows; i++)
		{
			int position = arms[a].positions[i];

			if (tx_vector_isnull(from, i))
				tx_vector_set_null(result, position);
			else
				result->values[position] = decimal ? from->values[i] : tx_vector_datum(from, i);
		}
	}
	return result;
}

/* Moves the open positions at these indexes (ascending) to a new list. */
static uint16 *
take_positions(uint16 *open, int *nopen, const uint16 *indexes, int count)
{
	uint16 *taken = palloc(count * sizeof(uint16));
	int ntaken = 0;
	int kept = 0;

	for (int i = 0; i < *nopen; i++)
	{
		if (ntaken < count && indexes[ntaken] == i)
			taken[ntaken++] = open[i];
		else
			open[kept++] = open[i];
	}
	*nopen = kept;
	return taken;
}

static const TxVector *
eval_case(TxExpr *expr, const TxRowSet *set)
{
	int nargs = list_length(expr->args);
	Arm *arms = palloc((nargs / 2 + 1) * sizeof(Arm));
	uint16 *open = every_position(set->count);
	TxRowSet rest = *set;
	int nopen = set->count;
	int narms = 0;

	for (int a = 0; a < nargs - 1 && nopen > 0; a += 2)
	{
		uint16 *indexes;
		int count = tx_expr_select(list_nth(expr->args, a), &rest, &indexes);
		TxRowSet chosen;

		if (count == 0)
			continue;
		chosen = tx_rows_subset(&rest, indexes, count);
		arms[narms].values = tx_expr_eval(list_nth(expr->args, a + 1), &chosen);
		arms[narms++].positions = take_positions(open, &nopen, indexes, count);
		if (nopen > 0)
			rest = tx_rows_subset(set, open, nopen);
	}
	if (nopen > 0)
		arms[narms++] = (Arm){tx_expr_eval(llast(expr->args), &rest), open};
	return join_arms(arms, narms, set->count);
}

static const TxVector *
eval_coalesce(TxExpr *expr, const TxRowSet *set)
{
	int nargs = list_length(expr->args);
	Arm *arms = palloc(nargs * sizeof(Arm));
	uint16 *open = every_position(set->count);
	uint16 *indexes = palloc(set->count * sizeof(uint16));
	int nopen = set->count;
	int narms = 0;

	for (int a = 0; nopen > 0; a++)
	{
		TxRowSet rest = tx_rows_subset(set, open, nopen);
		const TxVector *arg = tx_expr_eval(list_nth(expr->args, a), &rest);
		int count = 0;

		if (a == nargs - 1 || arg->isnull == NULL)
		{
			arms[narms++] = (Arm){arg, open};
			break;
		}
		for (int i = 0; i < nopen; i++)
		{
			indexes[count] = i;
			count += !arg->isnull[i];
		}
		if (count == 0)
			continue;
		arms[narms].values = tx_vector_take(arg, indexes, count);
		arms[narms++].positions = take_positions(open, &nopen, indexes, count);
	}
	return join_arms(arms, narms, set->count);
}

static const TxVector *
eval(TxExpr *expr, const TxRowSet *set)
{
	switch (expr->kind)
	{
		case TX_EXPR_COLUMN:
			return tx_rows_column(set, tx_expr_column(expr), ((Var *) expr->source)->vartype);
		case TX_EXPR_PREDICATE:
			return eval_predicate(expr, set);
		case TX_EXPR_KERNEL:
			return eval_kernel(expr, set);
		case TX_EXPR_AND:
		case TX_EXPR_OR:
			return eval_connective(expr, set);
		case TX_EXPR_NOT:
			return eval_not(expr, set);
		case TX_EXPR_CASE:
			return eval_case(expr, set);
		case TX_EXPR_COALESCE:
			return eval_coalesce(expr, set);
		case TX_EXPR_INTERPRETED:
			return interpret(expr, set);
		case TX_EXPR_QUAL:
			break;
	}
	elog(ERROR, "a qual has no value");
}

const TxVector *
tx_expr_eval(TxExpr *expr, const TxRowSet *set)
{
	if (expr->last_set != set->id)
	{
		check_stack_depth();
		CHECK_FOR_INTERRUPTS();
		expr->last_result = eval(expr, set);
		expr->last_set = set->id;
	}
	return expr->last_result;
}
