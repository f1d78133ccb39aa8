/*
 * call.c
 *	  Applies a function to vectors, for as few rows as will do.
 *
 * Dictionaries are cut down to the entries in use, and rows with a NULL are set aside.  The kernel
 * then does what it can, and the server does the rest.
 */
#include "postgres.h"

#include "expr/node.h"
#include "format/simd.h"

/* With more entries than this for each row, finding those in use costs more than it saves. */
#define MAX_ENTRIES_PER_ROW 4

TxInterpreter *
tx_expr_interpreter(TxExpr *expr)
{
	if (expr->interpreter == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(expr->pool->context);
		List *sources = NIL;
		ListCell *cell;

		foreach(cell, expr->args)
			sources = lappend(sources, ((TxExpr *) lfirst(cell))->source);
		expr->interpreter =
			tx_interpreter_create(expr->source, sources, expr->pool->parent, &expr->pool->room);
		MemoryContextSwitchTo(caller);
	}
	return expr->interpreter;
}

/* The one argument on which the result depends, or -1. */
static int
only_varying(const TxExpr *expr)
{
	int found = -1;
	ListCell *cell;

	foreach(cell, expr->args)
	{
		if (((TxExpr *) lfirst(cell))->constant != NULL)
			continue;
		if (found >= 0 || expr->unsteady)
			return -1;
		found = foreach_current_index(cell);
	}
	return found;
}

static const TxVector **
take_rows(const TxExpr *expr, const TxVector **args, const uint16 *rows, int count)
{
	const TxVector **taken = palloc(list_length(expr->args) * sizeof(TxVector *));

	for (int a = 0; a < list_length(expr->args); a++)
		taken[a] = args[a]->nrows > 1 ? tx_vector_take(args[a], rows, count) : args[a];
	return taken;
}

static const TxVector *
ask_server(TxExpr *expr, const TxVector **args, int count)
{
	return tx_interpreter_run(tx_expr_interpreter(expr), args, count, only_varying(expr));
}

static TX_KERNEL void
add_nulls(bool *restrict isnull, const bool *restrict more, int count)
{
	for (int i = 0; i < count; i++)
		isnull[i] |= more[i];
}

/* The rows in which some argument is NULL, or NULL if there are none. */
static const bool *
find_nulls(const TxExpr *expr, const TxVector **args, int count)
{
	const bool *found = NULL;
	bool *merged = NULL;

	for (int a = 0; a < list_length(expr->args); a++)
	{
		const bool *isnull = args[a]->isnull;

		if (isnull == NULL || memchr(isnull, true, args[a]->nrows) == NULL)
			continue;
		if (args[a]->nrows < count)
			return memset(palloc(count), true, count);
		if (found != NULL && merged == NULL)
			found = merged = memcpy(palloc(count), found, count);
		if (merged != NULL)
			add_nulls(merged, isnull, count);
		else
			found = isnull;
	}
	return found;
}

static const TxVector *
run_kernel(TxExpr *expr, const TxVector **args, int count)
{
	TxKernelCall *call = expr->call;
	uint16 deferred[TX_GROUP_ROWS];
	const TxVector *result;
	TxVectorPart parts[2];

	for (int a = 0; a < call->nargs; a++)
		call->args[a] =
			args[a]->form == TX_VECTOR_DICTIONARY ? tx_vector_as_flat(args[a]) : args[a];
	call->count = count;
	call->deferred = deferred;
	call->ndeferred = 0;
	result = call->kernel->apply(call);
	call->deferred = NULL;
	if (result == NULL || call->ndeferred == count)
		return ask_server(expr, args, count);
	Assert(result->nrows == count);
	if (call->ndeferred == 0)
		return result;

	parts[0] = (TxVectorPart){result, NULL, count};
	parts[1] = (TxVectorPart){
		ask_server(expr, take_rows(expr, args, deferred, call->ndeferred), call->ndeferred),
		deferred, call->ndeferred};
	return tx_vector_merge(parts, lengthof(parts), count, false);
}

static const TxVector *
apply_around_nulls(TxExpr *expr, const TxVector **args, int count, const bool *isnull)
{
	uint16 *rows = palloc(count * sizeof(uint16));
	TxVectorPart parts[2] = {{tx_vector_of_nulls(1), NULL, count}, {NULL, rows}};
	int nrows = 0;

	for (int i = 0; i < count; i++)
	{
		rows[nrows] = i;
		nrows += !isnull[i];
	}
	parts[1].vector = run_kernel(expr, take_rows(expr, args, rows, nrows), nrows);
	parts[1].count = nrows;
	return tx_vector_merge(parts, lengthof(parts), count, false);
}

static const TxVector *
apply(TxExpr *expr, const TxVector **args, int count)
{
	const bool *isnull;

	if (expr->call == NULL)
		return ask_server(expr, args, count);
	if ((isnull = find_nulls(expr, args, count)) == NULL)
		return run_kernel(expr, args, count);
	if (memchr(isnull, false, count) == NULL)
		return tx_vector_of_nulls(count);
	if (expr->call->kernel->flags & TX_LIGHT)
		return tx_vector_with_nulls(run_kernel(expr, args, count), isnull);
	return apply_around_nulls(expr, args, count, isnull);
}

/*
 * How many combinations the varying arguments' entries have, a NULL being one more entry; or zero
 * unless they are all dictionaries, and that is few enough.
 */
static int
count_combinations(const TxExpr *expr, const TxVector **args, int count)
{
	int64 combinations = 1;
	int ndictionaries = 0;

	for (int a = 0; a < list_length(expr->args); a++)
	{
		if (args[a]->nrows == 1)
			continue;
		combinations *= args[a]->nvalues + (args[a]->isnull != NULL);
		if (args[a]->form != TX_VECTOR_DICTIONARY ||
			combinations > (++ndictionaries == 1 ? MAX_ENTRIES_PER_ROW * count : count / 2))
			return 0;
	}
	return ndictionaries > 0 && !expr->unsteady ? (int) combinations : 0;
}

static TX_KERNEL void
add_codes(uint16 *restrict combined, const TxVector *coded)
{
	const uint8 *isnull = (const uint8 *) coded->isnull;
	const uint16 *codes = coded->codes;
	uint16 nvalues = coded->nvalues;

	if (isnull == NULL)
		for (int i = 0, count = coded->nrows; i < count; i++)
			combined[i] = combined[i] * nvalues + codes[i];
	else
		for (int i = 0, count = coded->nrows; i < count; i++)
			combined[i] = combined[i] * (nvalues + 1) + (isnull[i] ? nvalues : codes[i]);
}

/* One row stands for each combination.  Entries that no row uses might raise an error, or leak. */
static const TxVector *
apply_to_entries(TxExpr *expr, const TxVector **args, int count, int ncombinations)
{
	uint16 *codes = palloc0(count * sizeof(uint16));
	uint16 *numbers = palloc0(ncombinations * sizeof(uint16));
	uint16 *rows = palloc((ncombinations + 1) * sizeof(uint16));
	int nrows = 0;

	for (int a = 0; a < list_length(expr->args); a++)
		if (args[a]->nrows > 1)
			add_codes(codes, args[a]);
	for (int i = 0; i < count; i++)
		numbers[codes[i]] = i + 1;
	for (int code = 0; code < ncombinations; code++)
	{
		bool used = numbers[code] != 0;

		rows[nrows] = numbers[code] - 1;
		numbers[code] = nrows;
		nrows += used;
	}
	if (nrows < ncombinations)
		for (int i = 0; i < count; i++)
			codes[i] = numbers[codes[i]];
	return tx_vector_expand(apply(expr, take_rows(expr, args, rows, nrows), nrows), codes, count,
							expr->by_reference);
}

const TxVector *
tx_eval_call(TxExpr *expr, const TxRowSet *set)
{
	const TxVector **args = palloc(list_length(expr->args) * sizeof(TxVector *));
	int ncombinations;
	ListCell *cell;

	foreach(cell, expr->args)
		args[foreach_current_index(cell)] = tx_expr_operand(lfirst(cell), set);
	if ((ncombinations = count_combinations(expr, args, set->count)) > 0)
		return apply_to_entries(expr, args, set->count, ncombinations);
	return apply(expr, args, set->count);
}
