/*
 * sum.c
 *	  Accumulators for sums: exact ones of integers and numerics, and those of floats.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "common/int.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/float.h"
#include "utils/fmgrprotos.h"
#include "utils/numeric.h"

#include "exec/aggregate/accum.h"
#include "format/simd.h"
#include "vector/dense.h"

/* A batch of values below this magnitude cannot overflow an int64. */
#define SMALL_WORD (PG_INT64_MAX / TX_GROUP_ROWS)

/* Neither can any number of floats below this overflow their sum, or the sum of its squares. */
#define SMALL_FLOAT 1e130

/* A sum that outgrew its cell: (carry * 2^64 + low) / 10^scale + rest. */
typedef struct WideSum
{
	int64 low;
	int64 carry;
	int scale;
	Datum rest; /* a numeric, or zero */
} WideSum;

static Datum
wide_decimal(const WideSum *wide)
{
	Datum sum = tx_decimal_to_numeric(wide->low, wide->scale);
	Datum half_word = tx_decimal_to_numeric(INT64CONST(1) << 32, 0);
	Datum carried;

	if (wide->carry == 0)
		return sum;
	carried = tx_decimal_to_numeric(wide->carry, wide->scale);
	carried = DirectFunctionCall2(numeric_mul, carried, half_word);
	carried = DirectFunctionCall2(numeric_mul, carried, half_word);
	return DirectFunctionCall2(numeric_add, sum, carried);
}

static WideSum *
widen(TxAccumulator *acc, TxCell *cell)
{
	if (cell->form != TX_CELL_BOXED)
	{
		WideSum *wide = MemoryContextAlloc(acc->context, sizeof(WideSum));

		*wide = (WideSum){.low = cell->value, .scale = Max(TX_CELL_SCALE(cell), 0)};
		*cell = (TxCell){(int64) PointerGetDatum(wide), TX_CELL_BOXED};
	}
	return (WideSum *) cell->value;
}

static void
add_to_rest(TxAccumulator *acc, WideSum *wide, Datum numeric)
{
	Datum old = wide->rest;
	MemoryContext caller;

	CHECK_FOR_INTERRUPTS();
	if (old != 0)
		numeric = DirectFunctionCall2(numeric_add, old, numeric);
	caller = MemoryContextSwitchTo(acc->context);
	wide->rest = datumCopy(numeric, false, -1);
	MemoryContextSwitchTo(caller);
	if (old != 0)
	{
		pfree(DatumGetPointer(old));
		pfree(DatumGetPointer(numeric));
	}
}

static void
add_to_wide(TxAccumulator *acc, WideSum *wide, int64 value, int scale)
{
	int64 widened = value;
	int64 sum;

	if (scale > wide->scale)
	{
		add_to_rest(acc, wide, wide_decimal(wide));
		wide->low = wide->carry = 0;
		wide->scale = scale;
	}
	if (scale < wide->scale && !tx_decimal_widen(value, wide->scale - scale, &widened))
	{
		add_to_rest(acc, wide, tx_decimal_to_numeric(value, scale));
		return;
	}
	if (pg_add_s64_overflow(wide->low, widened, &sum))
		wide->carry += widened > 0 ? 1 : -1;
	wide->low = (int64) ((uint64) wide->low + (uint64) widened);
}

/* A sum has the greatest scale among its terms. */
static pg_noinline void
add_unlike(TxAccumulator *acc, TxCell *cell, int64 value, int scale)
{
	int common = Max(scale, TX_CELL_SCALE(cell));
	int64 a, b, sum;

	if (cell->form == TX_CELL_EMPTY)
		*cell = (TxCell){value, TX_CELL_FORM(scale)};
	else if (cell->form != TX_CELL_BOXED &&
			 tx_decimal_widen(cell->value, common - TX_CELL_SCALE(cell), &a) &&
			 tx_decimal_widen(value, common - scale, &b) && !pg_add_s64_overflow(a, b, &sum))
		*cell = (TxCell){sum, TX_CELL_FORM(common)};
	else
		add_to_wide(acc, widen(acc, cell), value, scale);
}

static pg_attribute_always_inline void
add_decimal(TxAccumulator *acc, TxCell *cell, int64 value, int scale)
{
	int64 sum;

	if (likely(cell->form == TX_CELL_FORM(scale) && !pg_add_s64_overflow(cell->value, value, &sum)))
		cell->value = sum;
	else
		add_unlike(acc, cell, value, scale);
}

static void
add_numeric(TxAccumulator *acc, TxCell *cell, Datum numeric)
{
	int64 value;
	int scale;

	if (tx_numeric_to_decimal(numeric, &value, &scale))
		add_decimal(acc, cell, value, scale);
	else
		add_to_rest(acc, widen(acc, cell), numeric);
}

/* False if the values are so large that their sum, or that of some of them, might overflow. */
static TX_KERNEL bool
sum_small_words(const int64 *values, int count, int64 *result)
{
	uint64 sum = 0;
	uint64 bits = 0;

	for (int i = 0; i < count; i++)
	{
		sum += values[i];
		bits |= (uint64) values[i] + SMALL_WORD / 2;
	}
	*result = (int64) sum;
	return bits <= SMALL_WORD;
}

static void
add_to_few_groups(TxAccumulator *acc, TxGroupIds *groups, const int64 *values, int scale)
{
	const int32 *sizes = tx_group_sizes(groups);
	int64(*lanes)[4] = palloc0(groups->ngroups * sizeof(*lanes));
	const uint32 *ids = groups->ids;
	int count = groups->count;
	int i = 0;

	for (; i + 4 <= count; i += 4)
	{
		lanes[ids[i]][0] += values[i];
		lanes[ids[i + 1]][1] += values[i + 1];
		lanes[ids[i + 2]][2] += values[i + 2];
		lanes[ids[i + 3]][3] += values[i + 3];
	}
	for (; i < count; i++)
		lanes[ids[i]][0] += values[i];
	for (uint32 g = 0; g < groups->ngroups; g++)
		if (sizes[g] > 0)
			add_decimal(acc, tx_accumulator_state(acc, g),
						lanes[g][0] + lanes[g][1] + lanes[g][2] + lanes[g][3], scale);
}

static void
exact_add(TxAccumulator *acc, TxGroupIds *groups, const TxVector *vector)
{
	int scale = vector->form == TX_VECTOR_DECIMAL ? vector->scale : 0;
	const int64 *values = (const int64 *) vector->values;
	const bool *isnull = vector->isnull;
	const uint32 *ids = groups->ids;
	TxCell *cells = acc->states;
	int count = groups->count;
	int64 sum;

	if (acc->input_type == NUMERICOID && vector->form != TX_VECTOR_DECIMAL)
	{
		for (int i = 0; i < count; i++)
			if (!tx_vector_isnull(vector, i))
				add_numeric(acc, &cells[tx_group_of(groups, i)], tx_vector_datum(vector, i));
	}
	else if (ids == NULL && sum_small_words(values, count, &sum))
	{
		if (isnull == NULL || memchr(isnull, false, count) != NULL)
			add_decimal(acc, &cells[groups->only], sum, scale);
	}
	else if (ids == NULL || isnull != NULL)
	{
		for (int i = 0; i < count; i++)
			if (!tx_vector_isnull(vector, i))
				add_decimal(acc, &cells[tx_group_of(groups, i)], values[i], scale);
	}
	else if (groups->ngroups <= TX_FEW_GROUPS && sum_small_words(values, count, &sum))
		add_to_few_groups(acc, groups, values, scale);
	else
		for (int i = 0; i < count; i++)
			add_decimal(acc, &cells[ids[i]], values[i], scale);
}

static bool
exact_add_chunk(TxAccumulator *acc, void *state, const TxChunkStats *stats)
{
	if (stats->has_sum && stats->nnulls < stats->nrows)
		add_decimal(acc, state, stats->sum, stats->scale);
	return stats->has_sum;
}

static void
exact_merge(TxAccumulator *acc, void *state, const void *other)
{
	const TxCell *from = other;

	if (from->form != TX_CELL_EMPTY)
		add_decimal(acc, state, from->value, TX_CELL_SCALE(from));
}

static bool
exact_result(TxAccumulator *acc, const void *state, Datum *value)
{
	const TxCell *cell = state;
	const WideSum *wide = (const WideSum *) cell->value;

	if (cell->form == TX_CELL_EMPTY)
		return false;
	if (cell->form != TX_CELL_BOXED)
		*value = tx_decimal_to_numeric(cell->value, TX_CELL_SCALE(cell));
	else if (wide->rest == 0)
		*value = wide_decimal(wide);
	else
		*value = DirectFunctionCall2(numeric_add, wide_decimal(wide), wide->rest);
	return true;
}

int64
tx_exact_sum_int8(const TxCell *cell)
{
	Datum sum = 0;

	if (cell->form != TX_CELL_BOXED)
		return cell->value;
	exact_result(NULL, cell, &sum);
	return DatumGetInt64(DirectFunctionCall1(numeric_int8, sum));
}

const TxAccumulatorKind tx_exact_sum_kind = {.size = sizeof(TxCell),
											 .add = exact_add,
											 .add_chunk = exact_add_chunk,
											 .merge = exact_merge,
											 .result = exact_result,
											 .add_result = add_numeric};

/*
 * The server's avg() also sums squared deviations, and raises an error when they overflow.  So they
 * are summed here too, but only once huge values appear; those of the others would not count.
 */
typedef struct FloatSum
{
	float8 sum;
	int64 count;
	float8 squares;
} FloatSum;

/* Adding to minus zero changes nothing, not even a minus zero. */
static const FloatSum empty_float_sum = {-0.0};

static void
float_merge(TxAccumulator *acc, void *state, const void *other)
{
	const FloatSum *from = other;
	FloatSum *to = state;

	if (acc->kind == &tx_float_mean_kind && to->count > 0 && from->count > 0 && isfinite(to->sum) &&
		isfinite(from->sum))
	{
		float8 n = (float8) to->count;
		float8 m = (float8) from->count;
		float8 deviation = from->sum / m * n - to->sum;

		to->squares += deviation * deviation / (n * (n + m)) * m;
	}
	to->squares += from->squares;
	if (isinf(to->squares))
		float_overflow_error();
	to->sum = float8_pl(to->sum, from->sum);
	to->count += from->count;
}

/* False if some value is finite and huge. */
static TX_KERNEL bool
sum_small_floats(const float8 *values, int count, float8 *result)
{
	float8 lanes[16] = {0};
	int64 huge = 0;
	int i = 0;

	for (; i + 16 <= count; i += 16)
		for (int lane = 0; lane < 16; lane++)
			lanes[lane] += values[i + lane];
	for (; i < count; i++)
		lanes[0] += values[i];
	for (int lane = 1; lane < 16; lane++)
		lanes[0] += lanes[lane];
	*result = lanes[0];

	for (i = 0; i < count; i++)
		huge |= (fabs(values[i]) > SMALL_FLOAT) & (fabs(values[i]) != INFINITY) ? 1 : 0;
	return huge == 0;
}

static const float8 *
as_float8(TxAccumulator *acc, const TxVector *vector)
{
	float8 *values;

	if (acc->input_type == FLOAT8OID)
		return (const float8 *) vector->values;
	values = palloc(vector->nrows * sizeof(float8));
	for (int i = 0; i < vector->nrows; i++)
		values[i] = DatumGetFloat4(vector->values[i]);
	return values;
}

static void
float_add(TxAccumulator *acc, TxGroupIds *groups, const TxVector *vector)
{
	const float8 *values = as_float8(acc, vector);
	const bool *isnull = vector->isnull;
	FloatSum *sums = acc->states;
	int count = groups->count;
	float8 sum;

	acc->careful |= !sum_small_floats(values, count, &sum);
	if (acc->careful)
	{
		for (int i = 0; i < count; i++)
			if (!tx_vector_isnull(vector, i))
				float_merge(acc, &sums[tx_group_of(groups, i)], &(FloatSum){values[i], 1});
	}
	else if (groups->ids == NULL && sum != 0) /* the kernel loses the sign of a zero */
	{
		int nulls = 0;

		for (int i = 0; isnull != NULL && i < count; i++)
			nulls += isnull[i];
		sums[groups->only].sum += sum;
		sums[groups->only].count += count - nulls;
	}
	else
	{
		TxGroupIds rows = *groups;

		for (int i = 0; i < count; i++)
			if (isnull == NULL || !isnull[i])
			{
				FloatSum *state = &sums[tx_group_of(&rows, i)];

				state->sum += values[i];
				state->count++;
			}
	}
}

static bool
float_result(TxAccumulator *acc, const void *state, Datum *value)
{
	const FloatSum *sum = state;

	if (sum->count == 0)
		return false;

	/* avg() starts from plus zero. */
	*value =
		Float8GetDatum(acc->kind == &tx_float_sum_kind ? sum->sum : (sum->sum + 0.0) / sum->count);
	return true;
}

const TxAccumulatorKind tx_float_sum_kind = {.size = sizeof(FloatSum),
											 .empty = &empty_float_sum,
											 .add = float_add,
											 .merge = float_merge,
											 .result = float_result};

const TxAccumulatorKind tx_float_mean_kind = {.size = sizeof(FloatSum),
											  .empty = &empty_float_sum,
											  .add = float_add,
											  .merge = float_merge,
											  .result = float_result};
