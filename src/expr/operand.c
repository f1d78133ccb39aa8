/*
 * operand.c
 *	  Evaluates the constants, parameters and stable expressions that columns are compared with.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "expr/operand.h"

/* Whether it is a parameter whose value lies ready, as those of prepared statements do. */
static bool
is_plain_parameter(const Expr *expr, const EState *estate)
{
	ParamListInfo params = estate->es_param_list_info;
	const Param *param = (const Param *) expr;

	return IsA(expr, Param) && param->paramkind == PARAM_EXTERN && params != NULL &&
		   params->paramFetch == NULL && params->paramCompile == NULL && param->paramid > 0 &&
		   param->paramid <= params->numParams &&
		   params->params[param->paramid - 1].ptype == param->paramtype;
}

void
tx_operand_init(TxOperand *operand, Expr *expr, int16 typlen, bool typbyval, PlanState *parent)
{
	EState *estate = parent->state;
	int jit_flags = estate->es_jit_flags;

	operand->expr = tx_strip_relabel(expr);
	operand->econtext = parent->ps_ExprContext;
	operand->typlen = typlen;
	operand->typbyval = typbyval;

	/* It runs once a pass, which never repays compiling. */
	estate->es_jit_flags = 0;
	operand->state = IsA(operand->expr, Const) || is_plain_parameter(operand->expr, estate) ?
						 NULL :
						 ExecInitExpr(expr, parent);
	estate->es_jit_flags = jit_flags;
}

bool
tx_operand_evaluate(const TxOperand *operand, Datum *value)
{
	bool isnull;

	if (operand->state == NULL && IsA(operand->expr, Param))
	{
		const ParamExternData *param = &operand->econtext->ecxt_param_list_info
											->params[((Param *) operand->expr)->paramid - 1];

		*value = param->value;
		isnull = param->isnull;
	}
	else if (operand->state == NULL)
	{
		*value = castNode(Const, operand->expr)->constvalue;
		isnull = castNode(Const, operand->expr)->constisnull;
	}
	else
		*value = ExecEvalExpr(operand->state, operand->econtext, &isnull);

	if (isnull)
		return false;
	if (operand->typlen == -1)
		*value = PointerGetDatum(PG_DETOAST_DATUM_COPY(*value));
	else if (!operand->typbyval)
		*value = datumCopy(*value, false, operand->typlen);
	return true;
}

bool
tx_operand_is_known(const TxOperand *operand)
{
	const Param *param;

	if (!IsA(operand->expr, Param))
		return IsA(operand->expr, Const);
	param = (const Param *) operand->expr;
	return param->paramkind == PARAM_EXTERN ||
		   operand->econtext->ecxt_param_exec_vals[param->paramid].execPlan == NULL;
}

int
tx_array_contents(Datum array, Datum **elements, bool **isnull)
{
	ArrayType *contents = DatumGetArrayTypeP(array);
	int16 typlen;
	bool typbyval;
	char typalign;
	int count;

	get_typlenbyvalalign(ARR_ELEMTYPE(contents), &typlen, &typbyval, &typalign);
	deconstruct_array(contents, ARR_ELEMTYPE(contents), typlen, typbyval, typalign, elements,
					  isnull, &count);
	return count;
}

int
tx_array_elements(Datum array, Datum **elements, bool *has_null)
{
	bool *isnull;
	int count = tx_array_contents(array, elements, &isnull);
	int kept = 0;

	for (int i = 0; i < count; i++)
		if (!isnull[i])
			(*elements)[kept++] = (*elements)[i];
	*has_null = kept < count;
	return kept;
}

Oid
tx_call_function(Expr *expr)
{
	if (!IsA(expr, OpExpr))
		return IsA(expr, FuncExpr) ? ((FuncExpr *) expr)->funcid : InvalidOid;
	set_opfuncid((OpExpr *) expr);
	return ((OpExpr *) expr)->opfuncid;
}

List *
tx_call_arguments(Expr *expr)
{
	if (IsA(expr, OpExpr))
		return ((OpExpr *) expr)->args;
	return IsA(expr, FuncExpr) ? ((FuncExpr *) expr)->args : NIL;
}
