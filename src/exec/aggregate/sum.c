/*
 * sum.c
 *	  Accumulators for exact sums of integers and numerics, and of their squares.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/int.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/fmgrprotos.h"
#include "utils/numeric.h"

#include "exec/aggregate/accum.h"
#include "format/simd.h"
#include "vector/decimal.h"
#include "vector/dense.h"

/* The most digits that a numeric has after its point. */
#define MAX_NUMERIC_SCALE 16383

/* A batch of values below this magnitude cannot overflow an int64. */
#define SMALL_WORD (PG_INT64_MAX / TX_GROUP_ROWS)

/* A sum that outgrew its cell: value / 10^scale + rest. */
typedef struct WideSum
{
	int128 value;
	int scale;
	Datum rest; /* a numeric, or zero */
} WideSum;

static WideSum *
widen(TxAccumulator *acc, TxCell *cell)
{
	if (cell->form != TX_CELL_BOXED)
	{
		WideSum *wide = MemoryContextAlloc(tx_accumulator_context(acc), sizeof(WideSum));

		*wide = (WideSum){.value = cell->value, .scale = Max(TX_CELL_SCALE(cell), 0)};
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
	caller = MemoryContextSwitchTo(tx_accumulator_context(acc));
	wide->rest = datumCopy(numeric, false, -1);
	MemoryContextSwitchTo(caller);
	if (old != 0)
	{
		pfree(DatumGetPointer(old));
		pfree(DatumGetPointer(numeric));
	}
}

/* A sum has the greatest scale among its terms.  False on overflow. */
static inline bool
add_scaled(int128 *sum, int *sum_scale, int128 value, int scale)
{
	int128 kept = *sum;

	if ((scale > *sum_scale &&
		 tx_mul_s128_overflow(kept, tx_powers_of_ten[scale - *sum_scale], &kept)) ||
		(scale < *sum_scale &&
		 tx_mul_s128_overflow(value, tx_powers_of_ten[*sum_scale - scale], &value)) ||
		__builtin_add_overflow(kept, value, &kept))
		return false;
	*sum = kept;
	*sum_scale = Max(*sum_scale, scale);
	return true;
}

static pg_noinline void
add_wide(TxAccumulator *acc, TxCell *cell, int128 value, int scale)
{
	WideSum *wide;

	if (cell->form != TX_CELL_BOXED)
	{
		int128 sum = cell->value;
		int sum_scale = cell->form == TX_CELL_EMPTY ? scale : TX_CELL_SCALE(cell);

		if (add_scaled(&sum, &sum_scale, value, scale) && tx_fits_int64(sum) &&
			sum_scale <= TX_MAX_DECIMAL_SCALE)
		{
			*cell = (TxCell){(int64) sum, TX_CELL_FORM(sum_scale)};
			return;
		}
	}
	wide = widen(acc, cell);
	if (!add_scaled(&wide->value, &wide->scale, value, scale))
	{
		add_to_rest(acc, wide, tx_decimal128_to_numeric(wide->value, wide->scale, wide->scale));
		wide->value = value;
		wide->scale = scale;
	}
}

static pg_attribute_always_inline void
add_decimal(TxAccumulator *acc, TxCell *cell, int64 value, int scale)
{
	int64 sum;

	if (likely(tx_cell_takes(cell, TX_CELL_FORM(scale)) &&
			   !pg_add_s64_overflow(cell->value, value, &sum)))
		*cell = (TxCell){sum, TX_CELL_FORM(scale)};
	else
		add_wide(acc, cell, value, scale);
}

static void
add_numeric(TxAccumulator *acc, TxCell *cell, Datum numeric)
{
	int64 value;
	int128 large;
	int scale;

	if (tx_numeric_to_decimal(numeric, &value, &scale))
		add_decimal(acc, cell, value, scale);
	else if (tx_numeric_to_decimal128(numeric, &large, &scale))
		add_wide(acc, cell, large, scale);
	else
		add_to_rest(acc, widen(acc, cell), numeric);
}

/* Drops the zeros past the display scale. */
static inline int128
at_display_scale(int128 value, int scale, int display_scale)
{
	return scale == display_scale || value == 0 ? value :
												  value / tx_powers_of_ten[scale - display_scale];
}

/* Totals the batch by group first.  False, with nothing added, on overflow. */
static bool
add_decimal128s_to_few(TxAccumulator *acc, const TxGroupIds *groups, const TxVector *vector)
{
	uint32 ntotals = groups->ids != NULL ? groups->ngroups : 1;
	int128 *totals = palloc0(ntotals * sizeof(int128));
	int *forms = palloc0(ntotals * sizeof(int));

	for (int i = 0; i < groups->count; i++)
	{
		uint32 g = groups->ids != NULL ? groups->ids[i] : 0;
		int form = tx_vector_isnull(vector, i) ? TX_CELL_EMPTY :
												 TX_CELL_FORM(tx_vector_display_scale(vector, i));
		int128 total;

		if (__builtin_add_overflow(totals[g], vector->values128[i], &total))
			return false;
		totals[g] = total;
		if (unlikely(form > forms[g]))
			forms[g] = form;
	}
	for (uint32 g = 0; g < ntotals; g++)
		if (forms[g] != TX_CELL_EMPTY)
			add_wide(acc, tx_accumulator_state(acc, groups->ids != NULL ? g : groups->only),
					 at_display_scale(totals[g], vector->scale, forms[g] - 1), forms[g] - 1);
	return true;
}

static void
add_decimal128s(TxAccumulator *acc, const TxGroupIds *groups, const TxVector *vector)
{
	if ((groups->ids == NULL || groups->ngroups <= TX_FEW_GROUPS) &&
		add_decimal128s_to_few(acc, groups, vector))
		return;
	for (int i = 0; i < groups->count; i++)
	{
		int scale = tx_vector_display_scale(vector, i);

		if (!tx_vector_isnull(vector, i))
			add_wide(acc, tx_accumulator_state(acc, tx_group_of(groups, i)),
					 at_display_scale(vector->values128[i], vector->scale, scale), scale);
	}
}

/* The halves of the words are summed apart, so that neither sum can overflow. */
static TX_KERNEL int128
sum_words(const int64 *values, int count)
{
	uint64 low = 0;
	uint64 high = 0;

	for (int i = 0; i < count; i++)
	{
		uint64 biased = (uint64) values[i] ^ UINT64CONST(1) << 63;

		low += (uint32) biased;
		high += biased >> 32;
	}
	return ((int128) high << 32) + low - ((int128) count << 63);
}

/* Can no sum of some of the values overflow? */
static TX_KERNEL bool
are_small(const int64 *values, int count)
{
	uint64 bits = 0;

	for (int i = 0; i < count; i++)
		bits |= (uint64) values[i] + SMALL_WORD / 2;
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
add_words(TxAccumulator *acc, TxGroupIds *groups, const TxVector *vector)
{
	int scale = vector->form == TX_VECTOR_DECIMAL ? vector->scale : 0;
	const int64 *values = (const int64 *) vector->values;
	const bool *isnull = vector->isnull;
	const uint32 *ids = groups->ids;
	TxCell *cells = acc->states;
	int count = groups->count;

	if (ids == NULL)
	{
		if (isnull == NULL || memchr(isnull, false, count) != NULL)
			add_wide(acc, &cells[groups->only], sum_words(values, count), scale);
	}
	else if (isnull != NULL)
	{
		for (int i = 0; i < count; i++)
			if (!isnull[i])
				add_decimal(acc, &cells[ids[i]], values[i], scale);
	}
	else if (groups->ngroups <= TX_FEW_GROUPS && are_small(values, count))
		add_to_few_groups(acc, groups, values, scale);
	else
		for (int i = 0; i < count; i++)
			add_decimal(acc, &cells[ids[i]], values[i], scale);
}

static void
add_numerics(TxAccumulator *acc, TxGroupIds *groups, const TxVector *vector)
{
	if (vector->form == TX_VECTOR_DECIMAL)
		add_words(acc, groups, vector);
	else if (vector->form == TX_VECTOR_DECIMAL128)
		add_decimal128s(acc, groups, vector);
	else
		for (int i = 0; i < groups->count; i++)
			if (!tx_vector_isnull(vector, i))
				add_numeric(acc, tx_accumulator_state(acc, tx_group_of(groups, i)),
							tx_vector_datum(vector, i));
}

static void
exact_add(TxAccumulator *acc, TxGroupIds *groups, const TxVector *const *args)
{
	(acc->input_type == NUMERICOID ? add_numerics : add_words)(acc, groups, args[0]);
}

static bool
exact_add_chunk(TxAccumulator *acc, void *state, const TxChunkStats *stats)
{
	if (stats->has_sum && stats->nnulls < stats->nrows)
		add_decimal(acc, state, stats->sum, stats->scale);
	return stats->has_sum;
}

static Datum
cell_to_numeric(const TxCell *cell)
{
	const WideSum *wide = (const WideSum *) cell->value;
	Datum sum;

	if (cell->form != TX_CELL_BOXED)
		return tx_decimal_to_numeric(cell->value, TX_CELL_SCALE(cell));
	sum = tx_decimal128_to_numeric(wide->value, wide->scale, wide->scale);
	return wide->rest == 0 ? sum : DirectFunctionCall2(numeric_add, sum, wide->rest);
}

static const TxVector *
exact_result(TxAccumulator *acc, const uint32 *groups, int count)
{
	const TxCell *cells = acc->states;
	TxVector *vector = tx_cells_as_words(cells, groups, count, true);

	if (vector != NULL)
		return vector;
	vector = tx_vector_create(count);
	for (int i = 0; i < count; i++)
	{
		if (cells[groups[i]].form == TX_CELL_EMPTY)
			tx_vector_set_null(vector, i);
		else
			vector->values[i] = cell_to_numeric(&cells[groups[i]]);
	}
	return vector;
}

const TxAccumulatorKind tx_exact_sum_kind = {.size = sizeof(TxCell),
											 .add = exact_add,
											 .add_chunk = exact_add_chunk,
											 .merge = add_numerics,
											 .result = exact_result};

static const TxVector *
square_words(const TxVector *words)
{
	int scale = words->form == TX_VECTOR_DECIMAL ? 2 * words->scale : 0;
	const int64 *values = (const int64 *) words->values;
	TxVector *squares;
	int64 min, max;

	tx_vector_range(words, &min, &max);
	if (min >= PG_INT32_MIN && max <= PG_INT32_MAX && scale <= TX_MAX_DECIMAL_SCALE)
	{
		squares = tx_vector_create(words->nrows);
		squares->form = TX_VECTOR_DECIMAL;
		squares->scale = scale;
		for (int i = 0; i < words->nrows; i++)
			squares->values[i] = Int64GetDatum(values[i] * values[i]);
	}
	else
	{
		squares = tx_decimal128_create(words->nrows, scale);
		for (int i = 0; i < words->nrows; i++)
			squares->values128[i] = (int128) values[i] * values[i];
	}
	squares->isnull = words->isnull;
	return squares;
}

/* The server keeps its squares in a wider form than a numeric, which would round them silently. */
static Datum
square_numeric(Datum value)
{
	Numeric number = DatumGetNumeric(value);
	bool overflows = false;
	Numeric square = numeric_mul_opt_error(number, number, &overflows);

	if (overflows ||
		(!numeric_is_nan(number) && !numeric_is_inf(number) &&
		 DatumGetInt32(DirectFunctionCall1(numeric_scale, value)) > MAX_NUMERIC_SCALE / 2))
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("value has too many digits for a variance or standard deviation"),
				errhint("Set txtable.enable_vector_agg to off."));
	return NumericGetDatum(square);
}

static void
square_add(TxAccumulator *acc, TxGroupIds *groups, const TxVector *const *args)
{
	const TxVector *values = args[0];

	if (acc->input_type != NUMERICOID || values->form == TX_VECTOR_DECIMAL)
	{
		add_numerics(acc, groups, square_words(values));
		return;
	}
	for (int i = 0; i < groups->count; i++)
		if (!tx_vector_isnull(values, i))
			add_numeric(acc, tx_accumulator_state(acc, tx_group_of(groups, i)),
						square_numeric(tx_vector_datum(values, i)));
}

const TxAccumulatorKind tx_square_sum_kind = {
	.size = sizeof(TxCell), .add = square_add, .merge = add_numerics, .result = exact_result};
