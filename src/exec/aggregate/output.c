/*
 * output.c
 *	  Computes aggregates from their accumulators, with the scales that the server gives them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/numeric.h"

#include "exec/aggregate/recipe.h"
#include "expr/kernels/kernel.h"
#include "vector/dense.h"

/* Calls a strict function on each row.  `right` is NULL if it has one argument. */
static const TxVector *
call_on_rows(Oid function, const TxVector *left, const TxVector *right)
{
	TxVector *result = tx_vector_create(left->nrows);
	LOCAL_FCINFO(fcinfo, 2);
	FmgrInfo flinfo;

	fmgr_info(function, &flinfo);
	for (int i = 0; i < left->nrows; i++)
	{
		CHECK_FOR_INTERRUPTS();
		InitFunctionCallInfoData(*fcinfo, &flinfo, right != NULL ? 2 : 1, InvalidOid, NULL, NULL);
		fcinfo->isnull = tx_vector_isnull(left, i) || (right != NULL && tx_vector_isnull(right, i));
		if (!fcinfo->isnull)
		{
			fcinfo->args[0] = (NullableDatum){tx_vector_datum(left, i)};
			fcinfo->args[1] = (NullableDatum){right != NULL ? tx_vector_datum(right, i) : 0};
			result->values[i] = FunctionCallInvoke(fcinfo);
		}
		if (fcinfo->isnull)
			tx_vector_set_null(result, i);
	}
	return result;
}

/* An operator on numerics, by its kernel if that takes them. */
static const TxVector *
compute(Oid function, const TxVector *left, const TxVector *right)
{
	const TxVector *result = tx_calculate_numerics(function, left, right);

	return result != NULL ? result : call_on_rows(function, left, right);
}

static TxVector *
whole_numerics(int count)
{
	TxVector *vector = tx_vector_create(count);

	vector->form = TX_VECTOR_DECIMAL;
	return vector;
}

static const TxVector *
repeated(int64 value, int count)
{
	TxVector *vector = whole_numerics(count);

	for (int i = 0; i < count; i++)
		vector->values[i] = Int64GetDatum(value);
	return vector;
}

/* counts - less, as numerics; NULL where that is not positive. */
static const TxVector *
divisors(const TxVector *counts, int less)
{
	TxVector *vector = whole_numerics(counts->nrows);

	for (int i = 0; i < counts->nrows; i++)
	{
		vector->values[i] = Int64GetDatum(DatumGetInt64(counts->values[i]) - less);
		if (DatumGetInt64(vector->values[i]) <= 0)
			tx_vector_set_null(vector, i);
	}
	return vector;
}

static const TxVector *
as_int8(const TxVector *sums)
{
	TxVector *words;

	if (sums->form != TX_VECTOR_DECIMAL)
		return call_on_rows(F_INT8_NUMERIC, sums, NULL);
	Assert(sums->scale == 0);
	words = tx_vector_run(sums, 0, sums->nrows);
	words->form = TX_VECTOR_FLAT;
	return words;
}

/* The root at the variance's own scale.  sqrt() gives more digits, and rounds the last. */
static Datum
standard_deviation(Datum variance)
{
	Datum root = DirectFunctionCall1(numeric_sqrt, variance);
	Datum scale, rounded, half, boundary;

	if (numeric_is_nan(DatumGetNumeric(variance)))
		return root;
	scale = DirectFunctionCall1(numeric_scale, variance);
	if (DatumGetInt32(DirectFunctionCall1(numeric_scale, root)) == DatumGetInt32(scale))
		return root;
	rounded = DirectFunctionCall2(numeric_round, root, scale);

	/* Rounding twice goes wrong if the first time rounded up to a half. */
	half = NumericGetDatum(int64_div_fast_to_numeric(5, DatumGetInt32(scale) + 1));
	boundary = DirectFunctionCall2(numeric_sub, rounded, half);
	if (DatumGetBool(DirectFunctionCall2(numeric_eq, root, boundary)) &&
		DatumGetBool(DirectFunctionCall2(numeric_gt, DirectFunctionCall2(numeric_mul, root, root),
										 variance)))
		return DirectFunctionCall2(numeric_trunc, root, scale);
	return rounded;
}

static const TxVector *
variance(const TxAggOutput *output, const TxVector *sums, const TxVector *squares,
		 const TxVector *counts)
{
	const TxVector *n = divisors(counts, 0);
	const TxVector *spread = compute(F_NUMERIC_SUB, compute(F_NUMERIC_MUL, n, squares),
									 compute(F_NUMERIC_MUL, sums, sums));
	const TxVector *quotient = compute(
		F_NUMERIC_DIV, spread, compute(F_NUMERIC_MUL, n, divisors(counts, output->of_sample)));
	TxVector *result = tx_vector_create(counts->nrows);
	Datum zero = tx_decimal_to_numeric(0, 0);

	for (int i = 0; i < counts->nrows; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (tx_vector_isnull(quotient, i))
			tx_vector_set_null(result, i);
		else if (DatumGetBool(DirectFunctionCall2(numeric_le, tx_vector_datum(spread, i), zero)))
			result->values[i] = zero;
		else if (output->square_root)
			result->values[i] = standard_deviation(tx_vector_datum(quotient, i));
		else
			result->values[i] = tx_vector_datum(quotient, i);
	}
	return result;
}

static const TxVector *
result_of(TxAccumulator *acc, const uint32 *groups, int count)
{
	return acc->kind->result(acc, groups, count);
}

const TxVector *
tx_agg_output(const TxAggOutput *output, TxAccumulator *accumulators, const uint32 *groups,
			  int count)
{
	const TxVector *values = result_of(&accumulators[output->value], groups, count);
	const TxVector *counts = NULL;

	if (output->formula == TX_AGG_AS_IT_IS)
		return values;
	if (output->formula == TX_AGG_FINAL_FUNCTION)
		return call_on_rows(output->final_function, values, NULL);
	if (output->formula != TX_AGG_SUM || output->addend != 0)
		counts = result_of(&accumulators[output->count], groups, count);
	if (output->addend != 0)
		values =
			compute(F_NUMERIC_ADD, values,
					compute(F_NUMERIC_MUL, divisors(counts, 0), repeated(output->addend, count)));

	switch (output->formula)
	{
		case TX_AGG_SUM:
			return output->type == INT8OID ? as_int8(values) : values;
		case TX_AGG_AVG:
			return compute(F_NUMERIC_DIV, values, divisors(counts, 0));
		case TX_AGG_AVG_INTERVAL:
			return call_on_rows(F_INTERVAL_DIV, values, call_on_rows(F_FLOAT8_INT8, counts, NULL));
		default:
			Assert(output->formula == TX_AGG_VARIANCE);
			return variance(output, values,
							result_of(&accumulators[output->squares], groups, count), counts);
	}
}
