/*
 * int_range.c
 *	  Finds where an operand falls among a column's integers.
 *
 * If the operand is itself one of them, that is plain.  Otherwise (a date against a timestamp,
 * 1.005 against cents, NaN) the type's own comparison function is bisected, so no rule is restated
 * here.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/int.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "expr/int_range.h"
#include "format/vector.h"

static const TxIntRange empty_range = {1, 0};

typedef struct Probe
{
	Oid type;
	int scale;
	Datum operand;
	FmgrInfo compare;
} Probe;

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

bool
tx_int_range_supports(Oid column_type, Oid operand_type)
{
	if (is_integer(column_type))
		return is_integer(operand_type);
	switch (column_type)
	{
		case BOOLOID:
		case MONEYOID:
		case TIMEOID:
			return operand_type == column_type;
		case DATEOID:
		case TIMESTAMPTZOID:
			return operand_type == DATEOID || operand_type == TIMESTAMPOID ||
				   operand_type == TIMESTAMPTZOID;
		case TIMESTAMPOID:
			/* Not timestamptz: local times in a daylight-saving gap convert out of order. */
			return operand_type == DATEOID || operand_type == TIMESTAMPOID;
		default:
			return false;
	}
}

static TxIntRange
whole_range(Oid type)
{
	switch (type)
	{
		case BOOLOID:
			return (TxIntRange){0, 1};
		case INT2OID:
			return (TxIntRange){PG_INT16_MIN, PG_INT16_MAX};
		case INT4OID:
		case DATEOID:
			return (TxIntRange){PG_INT32_MIN, PG_INT32_MAX};
		default:
			return (TxIntRange){PG_INT64_MIN, PG_INT64_MAX};
	}
}

static int64
integer_of(Oid type, Datum value)
{
	switch (type)
	{
		case BOOLOID:
			return DatumGetBool(value);
		case INT2OID:
			return DatumGetInt16(value);
		case INT4OID:
		case DATEOID:
			return DatumGetInt32(value);
		default:
			return DatumGetInt64(value);
	}
}

static TxIntRange
range_around(TxIntRange range, StrategyNumber strategy, int64 value)
{
	if (strategy == BTLessStrategyNumber && pg_sub_s64_overflow(value, 1, &value))
		return empty_range;
	if (strategy == BTGreaterStrategyNumber && pg_add_s64_overflow(value, 1, &value))
		return empty_range;
	if (strategy <= BTEqualStrategyNumber)
		range.high = Min(range.high, value);
	if (strategy >= BTEqualStrategyNumber)
		range.low = Max(range.low, value);
	return range;
}

static int
probe_at(Probe *probe, int64 value)
{
	Datum datum = Int64GetDatum(value);

	if (probe->type == NUMERICOID)
		datum = tx_decimal_to_numeric(value, probe->scale);
	else if (probe->type == DATEOID && !IS_VALID_DATE(value))
		datum = DateADTGetDatum(value < 0 ? DATEVAL_NOBEGIN : DATEVAL_NOEND);
	return DatumGetInt32(FunctionCall2(&probe->compare, datum, probe->operand));
}

/* The part of the range above the operand, or below it; values equal to it count as above or not.
 */
static TxIntRange
bisect(Probe *probe, TxIntRange range, bool want_above, bool equal_is_above)
{
	int least_above = equal_is_above ? 0 : 1;
	int64 below = range.low;
	int64 above = range.high;

	if (range.low > range.high)
		return range;
	if (probe_at(probe, below) >= least_above)
		return want_above ? range : empty_range;
	if (probe_at(probe, above) < least_above)
		return want_above ? empty_range : range;
	while (below + 1 < above)
	{
		int64 middle = below + (int64) (((uint64) above - (uint64) below) / 2);

		if (probe_at(probe, middle) >= least_above)
			above = middle;
		else
			below = middle;
	}
	return want_above ? (TxIntRange){above, range.high} : (TxIntRange){range.low, below};
}

static TxIntRange
range_by_bisection(Probe *probe, Oid compare, StrategyNumber strategy)
{
	TxIntRange range = whole_range(probe->type);

	fmgr_info(compare, &probe->compare);
	if (strategy >= BTEqualStrategyNumber)
		range = bisect(probe, range, true, strategy != BTGreaterStrategyNumber);
	if (strategy <= BTEqualStrategyNumber)
		range = bisect(probe, range, false, strategy == BTLessStrategyNumber);
	return range;
}

TxIntRange
tx_int_range(Oid column_type, StrategyNumber strategy, Oid operand_type, Datum operand, Oid compare)
{
	Probe probe;

	if (column_type == operand_type || is_integer(column_type))
		return range_around(whole_range(column_type), strategy, integer_of(operand_type, operand));
	probe = (Probe){.type = column_type, .operand = operand};
	return range_by_bisection(&probe, compare, strategy);
}

TxIntRange
tx_decimal_range(int scale, StrategyNumber strategy, Datum numeric)
{
	Probe probe = {.type = NUMERICOID, .scale = scale, .operand = numeric};
	int64 value;
	int value_scale;

	if (tx_numeric_to_decimal(numeric, &value, &value_scale))
	{
		while (value_scale < scale && !pg_mul_s64_overflow(value, 10, &value))
			value_scale++;
		if (value_scale == scale)
			return range_around(whole_range(INT8OID), strategy, value);
	}
	return range_by_bisection(&probe, F_NUMERIC_CMP, strategy);
}
