/*
 * accum.c
 *	  Accumulators for counts, extremes, and folds of any type.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/float.h"

#include "exec/aggregate/accum.h"
#include "vector/dense.h"

const int32 *
tx_group_sizes(TxGroupIds *groups)
{
	const uint32 *ids = groups->ids;
	int count = groups->count;
	int32(*lanes)[4];
	int i = 0;

	Assert(ids != NULL && groups->ngroups <= TX_FEW_GROUPS);
	if (groups->sizes != NULL)
		return groups->sizes;

	/* Neighbours go to different counters, so that one need not wait for the other. */
	lanes = palloc0(groups->ngroups * sizeof(*lanes));
	for (; i + 4 <= count; i += 4)
	{
		lanes[ids[i]][0]++;
		lanes[ids[i + 1]][1]++;
		lanes[ids[i + 2]][2]++;
		lanes[ids[i + 3]][3]++;
	}
	for (; i < count; i++)
		lanes[ids[i]][0]++;
	groups->sizes = palloc(groups->ngroups * sizeof(int32));
	for (uint32 g = 0; g < groups->ngroups; g++)
		groups->sizes[g] = lanes[g][0] + lanes[g][1] + lanes[g][2] + lanes[g][3];
	return groups->sizes;
}

static void
count_add(TxAccumulator *acc, TxGroupIds *groups, const TxVector *values)
{
	const bool *isnull = values != NULL ? values->isnull : NULL;
	const uint32 *ids = groups->ids;
	int64 *counts = acc->states;
	int count = groups->count;

	if (ids == NULL)
	{
		int nulls = 0;

		for (int i = 0; isnull != NULL && i < count; i++)
			nulls += isnull[i];
		counts[groups->only] += count - nulls;
	}
	else if (isnull != NULL)
		for (int i = 0; i < count; i++)
			counts[ids[i]] += !isnull[i];
	else if (groups->ngroups <= TX_FEW_GROUPS)
	{
		const int32 *sizes = tx_group_sizes(groups);

		for (uint32 g = 0; g < groups->ngroups; g++)
			counts[g] += sizes[g];
	}
	else
		for (int i = 0; i < count; i++)
			counts[ids[i]]++;
}

static bool
count_add_chunk(TxAccumulator *acc, void *state, const TxChunkStats *stats)
{
	*(int64 *) state += stats->nrows - stats->nnulls;
	return true;
}

static void
count_merge(TxAccumulator *acc, void *state, const void *other)
{
	*(int64 *) state += *(const int64 *) other;
}

static bool
count_result(TxAccumulator *acc, const void *state, Datum *value)
{
	*value = Int64GetDatum(*(const int64 *) state);
	return true;
}

const TxAccumulatorKind tx_count_kind = {.size = sizeof(int64),
										 .add = count_add,
										 .add_chunk = count_add_chunk,
										 .merge = count_merge,
										 .result = count_result};

static void
fold_value(TxAccumulator *acc, TxCell *cell, Datum value)
{
	MemoryContext caller;
	Datum old;

	if (acc->kind->result(acc, cell, &old))
		value = FunctionCall2Coll(&acc->fold, acc->collation, old, value);
	if (cell->form == TX_CELL_BOXED && value == old)
		return;

	caller = MemoryContextSwitchTo(acc->context);
	value = datumCopy(value, acc->typbyval, acc->typlen);
	MemoryContextSwitchTo(caller);
	if (cell->form == TX_CELL_BOXED && !acc->typbyval)
		pfree(DatumGetPointer(old));
	*cell = (TxCell){(int64) value, TX_CELL_BOXED};
}

static void
fold_add(TxAccumulator *acc, TxGroupIds *groups, const TxVector *values)
{
	TxCell *cells = acc->states;

	for (int i = 0; i < groups->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (!tx_vector_isnull(values, i))
			fold_value(acc, &cells[tx_group_of(groups, i)], tx_vector_datum(values, i));
	}
}

static void
fold_merge(TxAccumulator *acc, void *state, const void *other)
{
	Assert(((const TxCell *) other)->form == TX_CELL_EMPTY);
}

static bool
fold_result(TxAccumulator *acc, const void *state, Datum *value)
{
	const TxCell *cell = state;

	*value = (Datum) cell->value;
	return cell->form != TX_CELL_EMPTY;
}

const TxAccumulatorKind tx_fold_kind = {.size = sizeof(TxCell),
										.add = fold_add,
										.merge = fold_merge,
										.result = fold_result,
										.add_result = fold_value};

/* Extremes are kept as words.  A float's is its bits, rearranged so that words sort as floats do.
 */

static inline bool
is_float(const TxAccumulator *acc)
{
	return acc->input_type == FLOAT4OID || acc->input_type == FLOAT8OID;
}

static inline int64
flip_negative(int64 bits)
{
	return bits < 0 ? bits ^ PG_INT64_MAX : bits;
}

static inline int64
float_to_word(Oid type, Datum datum)
{
	float8 value = type == FLOAT4OID ? DatumGetFloat4(datum) : DatumGetFloat8(datum);

	return isnan(value) ? PG_INT64_MAX : flip_negative((int64) Float8GetDatum(value));
}

static bool
extreme_result(TxAccumulator *acc, const void *state, Datum *value)
{
	const TxCell *cell = state;

	if (!fold_result(acc, state, value))
		return false;
	if (is_float(acc))
	{
		float8 number = cell->value == PG_INT64_MAX ? get_float8_nan() :
													  DatumGetFloat8(flip_negative(cell->value));

		*value =
			acc->input_type == FLOAT4OID ? Float4GetDatum((float4) number) : Float8GetDatum(number);
	}
	else if (acc->input_type == NUMERICOID && cell->form != TX_CELL_BOXED)
		*value = tx_decimal_to_numeric(cell->value, TX_CELL_SCALE(cell));
	return true;
}

static inline void
extreme_add_word(TxAccumulator *acc, TxCell *cell, int64 value, int scale)
{
	if (likely(cell->form == TX_CELL_FORM(scale)))
		cell->value = acc->greatest ? Max(cell->value, value) : Min(cell->value, value);
	else if (cell->form == TX_CELL_EMPTY)
		*cell = (TxCell){value, TX_CELL_FORM(scale)};
	else
		fold_value(acc, cell, tx_decimal_to_numeric(value, scale));
}

static void
extreme_add_value(TxAccumulator *acc, TxCell *cell, Datum value)
{
	int64 word = is_float(acc) ? float_to_word(acc->input_type, value) : (int64) value;
	int scale = 0;

	if (acc->input_type == NUMERICOID && !tx_numeric_to_decimal(value, &word, &scale))
		fold_value(acc, cell, value);
	else
		extreme_add_word(acc, cell, word, scale);
}

static const TxVector *
floats_to_words(Oid type, const TxVector *floats)
{
	TxVector *words = tx_vector_create(floats->nrows);

	words->isnull = floats->isnull;
	for (int i = 0; i < floats->nrows; i++)
		words->values[i] = float_to_word(type, floats->values[i]);
	return words;
}

static void
extreme_add(TxAccumulator *acc, TxGroupIds *groups, const TxVector *values)
{
	int scale = values->form == TX_VECTOR_DECIMAL ? values->scale : 0;
	TxCell *cells = acc->states;

	if (acc->input_type == NUMERICOID && values->form != TX_VECTOR_DECIMAL)
	{
		for (int i = 0; i < groups->count; i++)
			if (!tx_vector_isnull(values, i))
				extreme_add_value(acc, &cells[tx_group_of(groups, i)], tx_vector_datum(values, i));
		return;
	}
	if (is_float(acc))
		values = floats_to_words(acc->input_type, values);
	if (groups->ids == NULL)
	{
		int64 min, max;

		tx_vector_range(values, &min, &max);
		if (min <= max)
			extreme_add_word(acc, &cells[groups->only], acc->greatest ? max : min, scale);
		return;
	}
	for (int i = 0; i < groups->count; i++)
		if (!tx_vector_isnull(values, i))
			extreme_add_word(acc, &cells[groups->ids[i]], (int64) values->values[i], scale);
}

static bool
extreme_add_chunk(TxAccumulator *acc, void *state, const TxChunkStats *stats)
{
	if (!stats->has_bounds || !stats->exact_bounds)
		return false;
	extreme_add_value(acc, state, acc->greatest ? stats->max : stats->min);
	return true;
}

static void
extreme_merge(TxAccumulator *acc, void *state, const void *other)
{
	const TxCell *from = other;

	if (from->form != TX_CELL_EMPTY)
		extreme_add_word(acc, state, from->value, TX_CELL_SCALE(from));
}

const TxAccumulatorKind tx_extreme_kind = {.size = sizeof(TxCell),
										   .add = extreme_add,
										   .add_chunk = extreme_add_chunk,
										   .merge = extreme_merge,
										   .result = extreme_result,
										   .add_result = extreme_add_value};
