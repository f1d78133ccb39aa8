/*
 * interpreter.c
 *	  Runs the server's functions and its expression interpreter over vectors.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "pgstat.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "expr/interpreter.h"
#include "expr/memo.h"
#include "expr/operand.h"
#include "vector/dense.h"

/* A function's garbage is freed after so many calls, or when it is this much. */
#define CALLS_PER_RESET 32
#define MAX_GARBAGE_BYTES ALLOCSET_DEFAULT_INITSIZE

struct TxInterpreter
{
	List *arg_exprs;
	Oid type;
	int16 typlen;
	bool typbyval;
	int64 *room;
	ExprContext *econtext;
	int ncalls;

	/* One of these is set.  The state reads its arguments from the outer slot. */
	FunctionCallInfo fcinfo;
	ExprState *state;

	const TxVector **args; /* of this run; all flat */
	TxMemo *memo;		   /* made when first needed */
};

static Node *
replace_arguments(Node *node, List *args)
{
	ListCell *cell;

	if (node == NULL)
		return NULL;
	foreach(cell, args)
	{
		if (equal(lfirst(cell), node))
			return (Node *) makeVar(OUTER_VAR, foreach_current_index(cell) + 1, exprType(node),
									exprTypmod(node), exprCollation(node), 0);
	}
	Assert(!IsA(node, Var));
	return expression_tree_mutator(node, replace_arguments, args);
}

/* NULL unless the expression is a call of just these arguments, and its time is not tracked. */
static FunctionCallInfo
prepare_function(Expr *expr, List *args)
{
	List *own = tx_call_arguments(expr);
	FunctionCallInfo fcinfo;
	FmgrInfo *function;

	if (own == NIL || list_length(own) != list_length(args) || list_length(own) > FUNC_MAX_ARGS)
		return NULL;
	for (int i = 0; i < list_length(own); i++)
		if (!equal(tx_strip_relabel(list_nth(own, i)), list_nth(args, i)))
			return NULL;
	function = palloc(sizeof(FmgrInfo));
	fmgr_info(tx_call_function(expr), function);
	fmgr_info_set_expr((Node *) expr, function);
	if (pgstat_track_functions > function->fn_stats)
		return NULL;
	fcinfo = palloc(SizeForFunctionCallInfo(list_length(args)));
	InitFunctionCallInfoData(*fcinfo, function, list_length(args),
							 exprInputCollation((Node *) expr), NULL, NULL);
	return fcinfo;
}

static ExprState *
prepare_expression(Expr *expr, List *args, PlanState *parent)
{
	Expr *replaced = (Expr *) replace_arguments((Node *) expr, args);
	List *subplans = parent->subPlan;
	ExprState *state;

	if (!contain_subplans((Node *) expr))
		return ExecInitExprWithParams(replaced, parent->state->es_param_list_info);

	/* The node lists these subplans already, for its own qual and target list. */
	parent->subPlan = NIL;
	state = ExecInitExpr(replaced, parent);
	parent->subPlan = subplans;
	return state;
}

TxInterpreter *
tx_interpreter_create(Expr *expr, List *args, PlanState *parent, int64 *room)
{
	TxInterpreter *interpreter = palloc0(sizeof(TxInterpreter));

	interpreter->arg_exprs = args;
	interpreter->args = palloc(list_length(args) * sizeof(TxVector *));
	interpreter->room = room;
	interpreter->type = exprType((Node *) expr);
	get_typlenbyval(interpreter->type, &interpreter->typlen, &interpreter->typbyval);
	interpreter->econtext = CreateExprContext(parent->state);
	if ((interpreter->fcinfo = prepare_function(expr, args)) != NULL)
		return interpreter;
	interpreter->state = prepare_expression(expr, args, parent);
	interpreter->econtext->ecxt_outertuple =
		ExecStoreAllNullTuple(MakeSingleTupleTableSlot(ExecTypeFromExprList(args), &TTSOpsVirtual));
	return interpreter;
}

void
tx_interpreter_forget(TxInterpreter *interpreter)
{
	if (interpreter->memo != NULL)
		tx_memo_clear(interpreter->memo);
}

static pg_attribute_always_inline Datum
call_function(TxInterpreter *interpreter, int row, bool *isnull)
{
	FunctionCallInfo fcinfo = interpreter->fcinfo;
	Datum value;

	for (int i = 0; i < fcinfo->nargs; i++)
	{
		const TxVector *arg = interpreter->args[i];
		int at = arg->nrows > 1 ? row : 0;

		fcinfo->args[i].value = arg->values[at];
		fcinfo->args[i].isnull = tx_vector_isnull(arg, at);
		if (unlikely(fcinfo->args[i].isnull) && fcinfo->flinfo->fn_strict)
		{
			*isnull = true;
			return 0;
		}
	}
	fcinfo->isnull = false;
	value = FunctionCallInvoke(fcinfo);
	*isnull = fcinfo->isnull;
	return value;
}

static Datum
interpret(TxInterpreter *interpreter, int row, bool *isnull)
{
	TupleTableSlot *slot = interpreter->econtext->ecxt_outertuple;

	for (int i = 0; i < list_length(interpreter->arg_exprs); i++)
	{
		const TxVector *arg = interpreter->args[i];
		int at = arg->nrows > 1 ? row : 0;

		slot->tts_values[i] = arg->values[at];
		slot->tts_isnull[i] = tx_vector_isnull(arg, at);
	}
	return ExecEvalExpr(interpreter->state, interpreter->econtext, isnull);
}

/* Leaves the result in the current memory context. */
static pg_attribute_always_inline Datum
evaluate_row(TxInterpreter *interpreter, int row, bool *isnull)
{
	MemoryContext garbage = interpreter->econtext->ecxt_per_tuple_memory;
	MemoryContext caller;
	Datum value;

	CHECK_FOR_INTERRUPTS();
	if ((*isnull = *interpreter->room < 0))
		return 0;
	if (++interpreter->ncalls == CALLS_PER_RESET || garbage->mem_allocated > MAX_GARBAGE_BYTES)
	{
		MemoryContextReset(garbage);
		interpreter->ncalls = 0;
	}
	caller = MemoryContextSwitchTo(garbage);
	value = interpreter->fcinfo != NULL ? call_function(interpreter, row, isnull) :
										  interpret(interpreter, row, isnull);
	MemoryContextSwitchTo(caller);
	if (*isnull)
		return 0;
	if (interpreter->typbyval)
		return tx_vector_word(value, interpreter->typlen);
	value = tx_vector_entry(value, interpreter->typlen, false);
	*interpreter->room -= datumGetSize(value, false, interpreter->typlen);
	return value;
}

static Datum
evaluate_for_memo(void *arg, int row, bool *isnull)
{
	return evaluate_row(arg, row, isnull);
}

static const TxVector *
run_with_memo(TxInterpreter *interpreter, int varying)
{
	const TxVector *result;

	if (interpreter->memo == NULL)
		interpreter->memo =
			tx_memo_create(GetMemoryChunkContext(interpreter),
						   exprType(list_nth(interpreter->arg_exprs, varying)), interpreter->type);
	result =
		tx_memo_map(interpreter->memo, interpreter->args[varying], evaluate_for_memo, interpreter);
	if (*interpreter->room < 0)
		tx_memo_clear(interpreter->memo);
	return result;
}

const TxVector *
tx_interpreter_run(TxInterpreter *interpreter, const TxVector *const *args, int count, int varying)
{
	const TxVector *result;

	for (int i = 0; i < list_length(interpreter->arg_exprs); i++)
		interpreter->args[i] = tx_vector_as_flat(args[i]);
	if (varying < 0 || (result = run_with_memo(interpreter, varying)) == NULL)
	{
		TxVector *each = tx_vector_create(count);

		for (int i = 0; i < count; i++)
		{
			bool isnull;

			each->values[i] = evaluate_row(interpreter, i, &isnull);
			if (unlikely(isnull))
				tx_vector_set_null(each, i);
		}
		result = each;
	}
	return interpreter->type == NUMERICOID ? tx_vector_as_decimal(result) : result;
}
