/*
 * agg_input.c
 *	  Turns the output of the vector aggregate's child into batches.
 *
 * Slices travel through ExecProcNode(), so that Append, with its pruning and its parallel
 * scheduling, passes them on unchanged: a scan returns a marker slot, and leaves the slice
 * beside it.
 */
#include "postgres.h"

#include "compat.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "executor/agg_input.h"
#include "executor/bucket_loop.h"
#include "executor/join_node.h"

/* A batch of collected rows ends early when it takes this much memory. */
#define MAX_COLLECTED_BYTES (1024 * 1024)

#define SCRATCH_BLOCK_BYTES (64 * 1024)

static TupleTableSlot offer_marker;
static TxOffer offer;

TupleTableSlot *
tx_offer_batch(PlanState *sender, const TxSlice *slice, TxColumnReader read_column)
{
	offer = (TxOffer){sender, *slice, read_column};
	tx_offer_relay(&offer_marker, sender);
	return &offer_marker;
}

bool
tx_offer_relay(TupleTableSlot *slot, PlanState *relay)
{
	if (slot != &offer_marker)
		return false;
	offer.tlist = relay->plan->targetlist;
	if (relay->instrument)
		relay->instrument->tuplecount += offer.slice.count - 1;
	return true;
}

static TupleTableSlot *
offer_slice(PlanState *scan)
{
	TxSlice slice;

	return tx_scanner_fetch(tx_scanner_of(scan), &slice) ? tx_offer_batch(scan, &slice, NULL) :
														   NULL;
}

static void
ask_for_slices(PlanState *node)
{
	PlanState *in_loop = tx_loop_child(node);
	ListCell *lc;

	foreach(lc, node->plan->targetlist)
	{
		Var *var = (Var *) lfirst_node(TargetEntry, lc)->expr;

		if (!IsA(var, Var) || var->varattno <= 0 || (IS_SPECIAL_VARNO(var->varno) && !in_loop))
			return;
	}
	if (in_loop != NULL)
		tx_join_ask_for_batches(in_loop);
	else if (tx_scanner_of(node) != NULL)
		ExecSetExecProcNode(node, offer_slice);
}

TxAggInput *
tx_agg_input_create(PlanState *child)
{
	TxAggInput *input = palloc0(sizeof(TxAggInput));

	input->child = child;
	input->desc = ExecGetResultType(child);
	input->context = AllocSetContextCreate(CurrentMemoryContext, "txtable aggregate input",
										   ALLOCSET_DEFAULT_SIZES);
	input->scratch = AllocSetContextCreate(CurrentMemoryContext, "txtable aggregate vectors", 0,
										   SCRATCH_BLOCK_BYTES, SCRATCH_BLOCK_BYTES);
	input->columns = palloc0(input->desc->natts * sizeof(TxVector *));
	if (IsA(child, AppendState))
	{
		AppendState *append = (AppendState *) child;

		for (int i = 0; i < append->as_nplans; i++)
			ask_for_slices(append->appendplans[i]);
	}
	else
		ask_for_slices(child);
	return input;
}

void
tx_rescan_child(PlanState *child, Bitmapset *changed)
{
	if (changed != NULL)
		UpdateChangedParamSet(child, changed);

	/* Otherwise its next call does this. */
	if (child->chgParam == NULL)
		ExecReScan(child);
}

void
tx_agg_input_rescan(TxAggInput *input, Bitmapset *changed)
{
	tx_rescan_child(input->child, changed);
	input->rest.count = 0;
	input->exhausted = false;
	input->slice_waits = false;
}

/* The next row, or NULL at the end and when a slice has come instead. */
static TupleTableSlot *
pull(TxAggInput *input)
{
	MemoryContext caller = MemoryContextSwitchTo(input->child->state->es_query_cxt);
	TupleTableSlot *slot = ExecProcNode(input->child);

	MemoryContextSwitchTo(caller);
	if (TupIsNull(slot))
		input->exhausted = true;
	else if (slot == &offer_marker)
	{
		input->offer = offer;
		input->slice_waits = true;
		if (IsA(input->child, AppendState) && input->child->instrument)
			input->child->instrument->tuplecount += offer.slice.count - 1;
	}
	else
		return slot;
	return NULL;
}

static void
collect_row(TxAggInput *input, TupleTableSlot *slot, int row)
{
	slot_getallattrs(slot);
	for (int i = 0; i < input->desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(input->desc, i);
		TxVector *vector = unconstify(TxVector *, input->columns[i]);

		vector->nrows = row + 1;
		if (slot->tts_isnull[i])
		{
			if (vector->isnull == NULL)
				vector->isnull = palloc0(TX_GROUP_ROWS);
			vector->isnull[row] = true;
			vector->values[row] = 0;
		}
		else
			vector->values[row] =
				tx_vector_entry(slot->tts_values[i], attr->attlen, attr->attbyval);
	}
}

static int
collect_rows(TxAggInput *input, TupleTableSlot *slot)
{
	MemoryContext caller = MemoryContextSwitchTo(input->context);
	Size limit;
	int count = 0;

	for (int i = 0; i < input->desc->natts; i++)
		input->columns[i] = tx_vector_create(TX_GROUP_ROWS);
	limit = input->context->mem_allocated + MAX_COLLECTED_BYTES;
	do
		collect_row(input, slot, count++);
	while (count < TX_GROUP_ROWS && input->context->mem_allocated < limit &&
		   (slot = pull(input)) != NULL);
	MemoryContextSwitchTo(caller);
	return count;
}

static bool
next_batch(TxAggInput *input)
{
	TupleTableSlot *slot = NULL;

	MemoryContextReset(input->context);
	if (!input->slice_waits && !input->exhausted)
		slot = pull(input);

	input->has_slice = slot == NULL;
	if (slot != NULL)
		input->rest = (TxRowSet){.count = collect_rows(input, slot)};
	else if (input->slice_waits)
	{
		input->slice_waits = false;
		input->rest =
			(TxRowSet){input->offer.slice.count, input->offer.slice.first, input->offer.slice.rows};
		memset(input->columns, 0, input->desc->natts * sizeof(TxVector *));
	}
	else
		return false;
	return true;
}

bool
tx_agg_input_next(TxAggInput *input, int limit)
{
	TxRowSet *rest = &input->rest;
	int count;

	CHECK_FOR_INTERRUPTS();
	MemoryContextReset(input->scratch);
	if (rest->count == 0 && !next_batch(input))
		return false;
	count = Min(rest->count, limit);
	input->current = (TxRowSet){count, rest->first, rest->rows, ++input->nsets};
	rest->count -= count;
	rest->first += count;
	if (rest->rows != NULL)
		rest->rows += count;
	return true;
}

TxRowSet
tx_agg_input_subset(TxAggInput *input, const TxRowSet *set, const uint16 *positions, int count)
{
	uint16 *rows;

	Assert(count > 0);
	if (count == set->count)
		return *set;
	rows = palloc(count * sizeof(uint16));
	for (int i = 0; i < count; i++)
		rows[i] = set->rows != NULL ? set->rows[positions[i]] : set->first + positions[i];
	return (TxRowSet){count, 0, rows, ++input->nsets};
}

static AttrNumber
slice_attno(TxAggInput *input, int column)
{
	return castNode(Var, list_nth_node(TargetEntry, input->offer.tlist, column)->expr)->varattno;
}

const TxVector *
tx_agg_input_column(TxAggInput *input, int column, const TxRowSet *set)
{
	const TxVector *whole = input->columns[column];
	TxVector *part;

	if (whole == NULL && input->offer.read_column != NULL)
		whole = input->offer.read_column(input->offer.sender, slice_attno(input, column) - 1);
	else if (whole == NULL)
		whole = tx_slice_column(&input->offer.slice, slice_attno(input, column));
	input->columns[column] = whole;

	if (set->rows != NULL)
		part = tx_vector_take(whole, set->rows, set->count);
	else
	{
		part = palloc(sizeof(TxVector));
		*part = *whole;
		part->nrows = set->count;
		if (part->form == TX_VECTOR_DICTIONARY)
			part->codes += set->first;
		else
			part->values += set->first;
		if (part->isnull != NULL)
			part->isnull += set->first;
	}
	if (TupleDescAttr(input->desc, column)->atttypid == NUMERICOID)
		return tx_vector_as_decimal(part);
	return part;
}

const TxVector **
tx_agg_input_columns(TxAggInput *input, List *columns)
{
	const TxVector **vectors = palloc(list_length(columns) * sizeof(TxVector *));

	for (int i = 0; i < list_length(columns); i++)
		vectors[i] = tx_agg_input_column(input, list_nth_int(columns, i), &input->current);
	return vectors;
}

bool
tx_agg_input_stats(TxAggInput *input, int column, TxChunkStats *stats)
{
	TxBatch *batch = input->offer.slice.batch;

	if (!input->has_slice || batch == NULL || batch->file == NULL)
		return false;
	tx_file_chunk_stats(batch->file, batch->group, slice_attno(input, column), stats);
	return true;
}

TxVector *
tx_vector_create(int nrows)
{
	TxVector *vector = palloc(sizeof(TxVector) + nrows * sizeof(Datum));

	*vector = (TxVector){.form = TX_VECTOR_FLAT, .nrows = nrows, .values = (Datum *) (vector + 1)};
	return vector;
}

TxVector *
tx_vector_take(const TxVector *vector, const uint16 *rows, int count)
{
	TxVector *part = palloc(sizeof(TxVector));

	*part = *vector;
	part->nrows = count;
	if (vector->form == TX_VECTOR_DICTIONARY)
	{
		const uint16 *from = vector->codes;
		uint16 *to = part->codes = palloc(count * sizeof(uint16));

#pragma GCC unroll 8
		for (int i = 0; i < count; i++)
			to[i] = from[rows[i]];
	}
	else
	{
		const Datum *from = vector->values;
		Datum *to = part->values = palloc(count * sizeof(Datum));

#pragma GCC unroll 8
		for (int i = 0; i < count; i++)
			to[i] = from[rows[i]];
	}
	if (vector->isnull != NULL)
	{
		const bool *from = vector->isnull;
		bool *to = part->isnull = palloc(count);

#pragma GCC unroll 8
		for (int i = 0; i < count; i++)
			to[i] = from[rows[i]];
	}
	return part;
}

const TxVector *
tx_vector_as_decimal(const TxVector *vector)
{
	TxVector *decimal;
	int common_scale = -1;
	Datum previous = 0;
	int64 value = 0;

	if (vector->form == TX_VECTOR_DECIMAL)
		return vector;
	decimal = tx_vector_create(vector->nrows);
	for (int i = 0; i < vector->nrows; i++)
	{
		bool isnull = tx_vector_isnull(vector, i);
		int scale;

		if (!isnull && tx_vector_datum(vector, i) != previous)
		{
			previous = tx_vector_datum(vector, i);
			if (!tx_numeric_to_decimal(previous, &value, &scale) ||
				(scale != common_scale && common_scale >= 0))
			{
				pfree(decimal);
				return vector;
			}
			common_scale = scale;
		}
		decimal->values[i] = isnull ? 0 : Int64GetDatum(value);
	}
	decimal->form = TX_VECTOR_DECIMAL;
	decimal->scale = Max(common_scale, 0);
	decimal->isnull = vector->isnull;
	return decimal;
}

Datum
tx_vector_entry(Datum value, int16 typlen, bool typbyval)
{
	if (typbyval)
	{
		/* An oid or a "char" may come with or without its sign extended. */
		if (typlen == sizeof(char))
			return CharGetDatum(DatumGetChar(value));
		return typlen == sizeof(int32) ? Int32GetDatum(DatumGetInt32(value)) : value;
	}
	if (typlen == -1 && (VARATT_IS_EXTERNAL(DatumGetPointer(value)) ||
						 VARATT_IS_COMPRESSED(DatumGetPointer(value))))
		return PointerGetDatum(PG_DETOAST_DATUM(value));
	return datumCopy(value, false, typlen);
}
