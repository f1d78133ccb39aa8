/*
 * function.c
 *	  Maps the server's aggregates to accumulators.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "exec/aggregate/function.h"

static Datum
divide_numeric(Datum sum, int64 count)
{
	return DirectFunctionCall2(numeric_div, sum, tx_decimal_to_numeric(count, 0));
}

static Datum
divide_interval(Datum sum, int64 count)
{
	return DirectFunctionCall2(interval_div, sum, Float8GetDatum((float8) count));
}

static bool
sorts_as_word(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID || type == FLOAT4OID ||
		   type == FLOAT8OID || type == NUMERICOID || type == DATEOID || type == TIMEOID ||
		   type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

/* min(), max(), bool_and() and bool_or() are the built-in aggregates with a sort operator. */
static bool
describe_extreme(const Aggref *aggref, TxAggFunction *function)
{
	HeapTuple tuple;
	Form_pg_aggregate form;

	if (aggref->aggfnoid >= FirstGenbkiObjectId)
		return false;
	tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggref->aggfnoid));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", aggref->aggfnoid);
	form = (Form_pg_aggregate) GETSTRUCT(tuple);
	if (OidIsValid(form->aggsortop) && form->aggtransfn == form->aggcombinefn)
	{
		function->kind = sorts_as_word(aggref->aggtype) ? &tx_extreme_kind : &tx_fold_kind;
		function->fold = form->aggtransfn;
		function->greatest =
			form->aggsortop == lookup_type_cache(aggref->aggtype, TYPECACHE_GT_OPR)->gt_opr;
	}
	ReleaseSysCache(tuple);
	return function->kind != NULL;
}

bool
tx_agg_function(const Aggref *aggref, TxAggFunction *function)
{
	*function = (TxAggFunction){.result_type = aggref->aggtype};
	if (aggref->aggdistinct != NIL || aggref->aggorder != NIL ||
		aggref->aggkind != AGGKIND_NORMAL || list_length(aggref->args) > 1)
		return false;

	switch (aggref->aggfnoid)
	{
		case F_COUNT_:
		case F_COUNT_ANY:
			function->kind = &tx_count_kind;
			return true;
		case F_SUM_INT2:
		case F_SUM_INT4:
			*function = (TxAggFunction){&tx_exact_sum_kind, NUMERICOID, .as_int8 = true};
			return true;
		case F_SUM_INT8:
		case F_SUM_NUMERIC:
			function->kind = &tx_exact_sum_kind;
			return true;
		case F_AVG_INT2:
		case F_AVG_INT4:
		case F_AVG_INT8:
		case F_AVG_NUMERIC:
			*function = (TxAggFunction){&tx_exact_sum_kind, NUMERICOID, .divide = divide_numeric};
			return true;
		case F_SUM_FLOAT4:
			*function = (TxAggFunction){&tx_fold_kind, FLOAT4OID, F_FLOAT4PL};
			return true;
		case F_SUM_FLOAT8:
			function->kind = &tx_float_sum_kind;
			return true;
		case F_AVG_FLOAT4:
		case F_AVG_FLOAT8:
			function->kind = &tx_float_mean_kind;
			return true;
		case F_SUM_MONEY:
			*function = (TxAggFunction){&tx_fold_kind, aggref->aggtype, F_CASH_PL};
			return true;
		case F_SUM_INTERVAL:
			*function = (TxAggFunction){&tx_fold_kind, INTERVALOID, F_INTERVAL_PL};
			return true;
		case F_AVG_INTERVAL:
			*function = (TxAggFunction){&tx_fold_kind, INTERVALOID, F_INTERVAL_PL,
										.divide = divide_interval};
			return true;
		default:
			return describe_extreme(aggref, function);
	}
}
