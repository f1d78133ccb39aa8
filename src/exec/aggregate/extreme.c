/*
 * extreme.c
 *	  Accumulators whose state is one value of the input's type: min(), max() and other folds.
 */
#include "postgres.h"

#include "compat.h"

#include "catalog/pg_type.h"
#include "exec/aggregate/float_word.h"
#include "miscadmin.h"
#include "utils/datum.h"

#include "exec/aggregate/accum.h"
#include "expr/kernels/text.h"
#include "support/collation.h"
#include "vector/dense.h"

/* Pairs of a group and a dictionary code that a batch remembers having seen. */
#define SEEN_PAIRS 1024

static void
fold_start(TxAccumulator *acc, PlanState *parent)
{
	acc->private = palloc(sizeof(FmgrInfo));
	fmgr_info(acc->function, acc->private);
}

/* The cell must not be empty, nor hold the word of a float. */
static Datum
cell_datum(const TxCell *cell)
{
	return cell->form == TX_CELL_BOXED ? (Datum) cell->value :
										 tx_decimal_to_numeric(cell->value, TX_CELL_SCALE(cell));
}

static void
box(TxAccumulator *acc, TxCell *cell, Datum value)
{
	MemoryContext caller = MemoryContextSwitchTo(tx_accumulator_context(acc));

	value = datumCopy(value, acc->exported.typbyval, acc->exported.typlen);
	MemoryContextSwitchTo(caller);
	if (cell->form == TX_CELL_BOXED && !acc->exported.typbyval)
		pfree(DatumGetPointer((Datum) cell->value));
	*cell = (TxCell){(int64) value, TX_CELL_BOXED};
}

static void
fold_value(TxAccumulator *acc, TxCell *cell, Datum value)
{
	CHECK_FOR_INTERRUPTS();
	if (cell->form != TX_CELL_EMPTY)
		value = FunctionCall2Coll(acc->private, acc->collation, cell_datum(cell), value);
	if (cell->form != TX_CELL_BOXED || value != (Datum) cell->value)
		box(acc, cell, value);
}

static void
fold_add(TxAccumulator *acc, TxGroupIds *groups, const TxVector *const *args)
{
	TxCell *cells = acc->states;

	for (int i = 0; i < groups->count; i++)
		if (!tx_vector_isnull(args[0], i))
			fold_value(acc, &cells[tx_group_of(groups, i)], tx_vector_datum(args[0], i));
}

static const TxVector *
fold_result(TxAccumulator *acc, const uint32 *groups, int count)
{
	TxVector *vector = tx_vector_create(count);
	const TxCell *cells = acc->states;

	for (int i = 0; i < count; i++)
	{
		if (cells[groups[i]].form == TX_CELL_EMPTY)
			tx_vector_set_null(vector, i);
		else
			vector->values[i] = cell_datum(&cells[groups[i]]);
	}
	return vector;
}

const TxAccumulatorKind tx_fold_kind = {
	.size = sizeof(TxCell), .start = fold_start, .add = fold_add, .result = fold_result};

static inline void
keep_extreme_text(TxAccumulator *acc, TxCollator *collator, TxCell *cell, Datum value)
{
	if (cell->form != TX_CELL_EMPTY)
	{
		int order = tx_text_collate(collator, tx_text_of(value), tx_text_of((Datum) cell->value));

		if (acc->greatest ? order <= 0 : order >= 0)
			return;
	}
	box(acc, cell, value);
}

/* A value that a group has had cannot change its extreme, and collations are slow to say so. */
static void
fold_extreme_add(TxAccumulator *acc, TxGroupIds *groups, const TxVector *const *args)
{
	const TxVector *values = args[0];
	bool is_text = acc->input_type == TEXTOID && tx_collation_is_bytewise(acc->collation);
	TxCollator *collator =
		is_text && !tx_collation_sorts_bytes(acc->collation) ? tx_collator(acc->collation) : NULL;
	uint64 *seen =
		values->form == TX_VECTOR_DICTIONARY ? palloc0(SEEN_PAIRS * sizeof(uint64)) : NULL;
	TxCell *cells = acc->states;

	for (int i = 0; groups->ngroups > TX_FEW_GROUPS && i < groups->count; i++)
		__builtin_prefetch(DatumGetPointer((Datum) cells[tx_group_of(groups, i)].value));
	for (int i = 0; i < groups->count; i++)
	{
		uint32 group = tx_group_of(groups, i);

		if (tx_vector_isnull(values, i))
			continue;
		if (seen != NULL)
		{
			uint64 pair = (uint64) (group + 1) << 16 | values->codes[i];
			uint64 *slot = &seen[(group * 97 + values->codes[i]) % SEEN_PAIRS];

			if (*slot == pair)
				continue;
			*slot = pair;
		}
		if (is_text)
			keep_extreme_text(acc, collator, &cells[group], tx_vector_datum(values, i));
		else
			fold_value(acc, &cells[group], tx_vector_datum(values, i));
	}
}

const TxAccumulatorKind tx_fold_extreme_kind = {
	.size = sizeof(TxCell), .start = fold_start, .add = fold_extreme_add, .result = fold_result};

/* The rest keeps words. */

static const TxVector *
extreme_result(TxAccumulator *acc, const uint32 *groups, int count)
{
	TxVector *vector = tx_cells_as_words(acc->states, groups, count, acc->input_type == NUMERICOID);

	if (vector == NULL)
		return fold_result(acc, groups, count);
	for (int i = 0; tx_is_float(acc->input_type) && i < count; i++)
		vector->values[i] = tx_word_to_float(acc->input_type, (int64) vector->values[i]);
	return vector;
}

static pg_attribute_always_inline void
extreme_add_word(TxAccumulator *acc, TxCell *cell, int64 value, int scale, bool greatest)
{
	if (likely(tx_cell_takes(cell, TX_CELL_FORM(scale))))
	{
		int64 kept = cell->form == TX_CELL_EMPTY ? value : cell->value;

		*cell = (TxCell){greatest ? Max(kept, value) : Min(kept, value), TX_CELL_FORM(scale)};
	}
	else
		fold_value(acc, cell, tx_decimal_to_numeric(value, scale));
}

static void
extreme_add_value(TxAccumulator *acc, TxCell *cell, Datum value)
{
	int64 word =
		tx_is_float(acc->input_type) ? tx_float_to_word(acc->input_type, value) : (int64) value;
	int scale = 0;

	if (acc->input_type == NUMERICOID && !tx_numeric_to_decimal(value, &word, &scale))
		fold_value(acc, cell, value);
	else
		extreme_add_word(acc, cell, word, scale, acc->greatest);
}

static const TxVector *
floats_to_words(Oid type, const TxVector *floats)
{
	TxVector *words = tx_vector_create(floats->nrows);

	words->isnull = floats->isnull;
	for (int i = 0; i < floats->nrows; i++)
		words->values[i] = tx_float_to_word(type, floats->values[i]);
	return words;
}

static pg_attribute_always_inline void
extreme_add_words(TxAccumulator *acc, const uint32 *ids, TxVector words, int scale, bool greatest)
{
	TxCell *cells = acc->states;

	for (int i = 0; i < words.nrows; i++)
		if (!tx_vector_isnull(&words, i))
			extreme_add_word(acc, &cells[ids[i]], (int64) words.values[i], scale, greatest);
}

static void
extreme_add(TxAccumulator *acc, TxGroupIds *groups, const TxVector *const *args)
{
	const TxVector *values =
		tx_is_float(acc->input_type) ? floats_to_words(acc->input_type, args[0]) : args[0];
	int scale = values->form == TX_VECTOR_DECIMAL ? values->scale : 0;
	TxCell *cells = acc->states;

	if (acc->input_type == NUMERICOID && values->form != TX_VECTOR_DECIMAL)
	{
		for (int i = 0; i < groups->count; i++)
			if (!tx_vector_isnull(values, i))
				extreme_add_value(acc, &cells[tx_group_of(groups, i)], tx_vector_datum(values, i));
	}
	else if (groups->ids == NULL)
	{
		int64 min, max;

		tx_vector_range(values, &min, &max);
		if (min <= max)
			extreme_add_word(acc, &cells[groups->only], acc->greatest ? max : min, scale,
							 acc->greatest);
	}
	else if (acc->greatest)
		extreme_add_words(acc, groups->ids, *values, scale, true);
	else
		extreme_add_words(acc, groups->ids, *values, scale, false);
}

static bool
extreme_add_chunk(TxAccumulator *acc, void *state, const TxChunkStats *stats)
{
	if (!stats->has_bounds || !stats->exact_bounds)
		return false;
	extreme_add_value(acc, state, acc->greatest ? stats->max : stats->min);
	return true;
}

const TxAccumulatorKind tx_extreme_kind = {.size = sizeof(TxCell),
										   .start = fold_start,
										   .add = extreme_add,
										   .add_chunk = extreme_add_chunk,
										   .result = extreme_result};
