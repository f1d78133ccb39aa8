/*
 * accum.c
 *	  What accumulators share, and the simplest ones: counts, bits and range checks.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/fmgroids.h"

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

TxVector *
tx_cells_as_words(const TxCell *cells, const uint32 *groups, int count, bool decimal)
{
	TxVector *vector = tx_vector_create(count);
	Datum *restrict values = vector->values;
	int64 any = 0;	/* the bits that some form has */
	int64 all = -1; /* and that each has */

	for (int i = 0; i < count; i++)
	{
		const TxCell *cell = &cells[groups[i]];

		values[i] = Int64GetDatum(cell->value);
		any |= cell->form;
		all &= cell->form;
	}
	if (any == TX_CELL_BOXED)
		return NULL;
	if (all != any || any == TX_CELL_EMPTY)
	{
		vector->isnull = palloc(count);
		for (int i = 0; i < count; i++)
		{
			if (!tx_cell_takes(&cells[groups[i]], any))
				return NULL;
			vector->isnull[i] = cells[groups[i]].form == TX_CELL_EMPTY;
		}
	}
	if (decimal)
	{
		vector->form = TX_VECTOR_DECIMAL;
		vector->scale = (int) Max(any - 1, 0);
	}
	return vector;
}

/* `args` is NULL if none has a NULL. */
static const bool *
any_null(const TxAccumulator *acc, const TxVector *const *args, int count)
{
	bool *isnull;

	if (args == NULL || acc->args == NIL)
		return NULL;
	if (list_length(acc->args) == 1)
		return args[0]->isnull;
	isnull = palloc(count);
	for (int i = 0; i < count; i++)
		isnull[i] = tx_vector_isnull(args[0], i) | tx_vector_isnull(args[1], i);
	return isnull;
}

static void
count_add(TxAccumulator *acc, TxGroupIds *groups, const TxVector *const *args)
{
	const bool *isnull = any_null(acc, args, groups->count);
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
count_merge(TxAccumulator *acc, TxGroupIds *groups, const TxVector *exported)
{
	const Datum *values = exported->values;
	int64 *counts = acc->states;
	TxGroupIds rows = *groups;

	for (int i = 0; i < rows.count; i++)
		counts[tx_group_of(&rows, i)] += DatumGetInt64(values[i]);
}

static const TxVector *
count_result(TxAccumulator *acc, const uint32 *groups, int count)
{
	TxVector *vector = tx_vector_create(count);
	const int64 *counts = acc->states;
	Datum *values = vector->values;

	for (int i = 0; i < count; i++)
		values[i] = Int64GetDatum(counts[groups[i]]);
	return vector;
}

const TxAccumulatorKind tx_count_kind = {.size = sizeof(int64),
										 .add = count_add,
										 .add_chunk = count_add_chunk,
										 .merge = count_merge,
										 .result = count_result};

static void
bits_add(TxAccumulator *acc, TxGroupIds *groups, const TxVector *const *args)
{
	TxCell *cells = acc->states;
	Oid function = acc->function;

	for (int i = 0; i < groups->count; i++)
	{
		TxCell *cell = &cells[tx_group_of(groups, i)];
		int64 value = DatumGetInt64(args[0]->values[i]);

		if (tx_vector_isnull(args[0], i))
			continue;
		if (function == F_INT8XOR)
			value ^= cell->value;
		else if (function == F_INT8OR)
			value |= cell->value;
		else if (cell->form != TX_CELL_EMPTY)
			value &= cell->value;
		*cell = (TxCell){value, TX_CELL_FORM(0)};
	}
}

static const TxVector *
bits_result(TxAccumulator *acc, const uint32 *groups, int count)
{
	return tx_cells_as_words(acc->states, groups, count, false);
}

const TxAccumulatorKind tx_bits_kind = {
	.size = sizeof(TxCell), .add = bits_add, .result = bits_result};

static void
range_check_add(TxAccumulator *acc, TxGroupIds *groups, const TxVector *const *args)
{
	int64 min, max;

	tx_vector_range(args[0], &min, &max);
	if (min > max || (min >= acc->low && max <= acc->high))
		return;
	ereport(ERROR, (errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
					acc->function == INT2OID ? errmsg("smallint out of range") :
					acc->function == INT4OID ? errmsg("integer out of range") :
											   errmsg("bigint out of range")));
}

static bool
range_check_add_chunk(TxAccumulator *acc, void *state, const TxChunkStats *stats)
{
	return stats->has_bounds && DatumGetInt64(stats->min) >= acc->low &&
		   DatumGetInt64(stats->max) <= acc->high;
}

static const TxVector *
range_check_export(TxAccumulator *acc, const uint32 *groups, int count)
{
	TxVector *vector = tx_vector_create(count);

	memset(vector->values, 0, count * sizeof(Datum));
	return vector;
}

static void
range_check_merge(TxAccumulator *acc, TxGroupIds *groups, const TxVector *exported)
{
}

const TxAccumulatorKind tx_range_check_kind = {.add = range_check_add,
											   .add_chunk = range_check_add_chunk,
											   .export = range_check_export,
											   .merge = range_check_merge};
