/*
 * slices.c
 *	  Gathers the live rows that a merge finds into slices.
 */
#include "postgres.h"

#include "merge/folded.h"
#include "merge/slices.h"

/* Batches of folded rows start small and double, since most passes fold few. */
#define FIRST_FOLDED_ROWS 32

static inline TxSlice *
append_slice(TxSlices *slices)
{
	if (unlikely(slices->end == slices->capacity))
	{
		slices->queue = repalloc_huge(slices->queue, 2 * slices->capacity * sizeof(TxSlice));
		slices->capacity *= 2;
	}
	return &slices->queue[slices->end++];
}

static void
queue_survivors(void *arg, TxBatch *batch)
{
	uint16 *rows = MemoryContextAlloc(batch->context, TYPEALIGN(64, batch->nrows) * sizeof(uint16));
	int count = tx_list_bits(batch->state->survivors, batch->nrows, rows);

	Assert(batch->state->refcount == 1);
	batch->state->awaits_slice = false;
	if (count == 0)
		tx_batch_release(batch);
	else if (rows[count - 1] - rows[0] == count - 1)
		*append_slice(arg) = (TxSlice){batch, count, rows[0], NULL};
	else
		*append_slice(arg) = (TxSlice){batch, count, 0, rows};
}

void
tx_slices_init(TxSlices *slices, TxBatchPool *pool, const TxReadSpec *spec)
{
	*slices =
		(TxSlices){.spec = spec, .pool = pool, .capacity = 16, .folded_rows = FIRST_FOLDED_ROWS};
	slices->queue = MemoryContextAlloc(pool->context, slices->capacity * sizeof(TxSlice));
	pool->finished = queue_survivors;
	pool->finished_arg = slices;
}

static inline void
queue_rows(TxSlices *slices, TxBatch *batch, int first, int count)
{
	TxSlice *last = slices->end > slices->first ? &slices->queue[slices->end - 1] : NULL;

	if (last != NULL && last->batch == batch && last->first + last->count == first)
		last->count += count;
	else
	{
		*append_slice(slices) = (TxSlice){batch, count, first, NULL};
		batch->state->refcount++;
	}
}

static inline bool
is_skipped(const TxSlices *slices, TxBatch *batch)
{
	const TxReadSpec *spec = slices->spec;

	if (batch->state->skip == TX_SKIP_UNKNOWN)
	{
		bool skip = spec->skip_group != NULL && batch->file != NULL &&
					spec->skip_group(spec->skip_arg, batch->file, batch->group);

		batch->state->skip = skip ? TX_SKIP_YES : TX_SKIP_NO;
		spec->stats->groups_read -= skip;
		spec->stats->groups_skipped += skip;
	}
	return batch->state->skip == TX_SKIP_YES;
}

uint64 *
tx_slices_survivors(TxSlices *slices, TxBatch *batch)
{
	TxBatchState *state = batch->state;

	Assert(!slices->spec->ordered);
	if (state->survivors == NULL && !is_skipped(slices, batch))
	{
		state->survivors =
			MemoryContextAllocZero(batch->context, (batch->nrows + 63) / 64 * sizeof(uint64));
		state->awaits_slice = true;
	}
	return state->survivors;
}

void
tx_slices_add_stored(TxSlices *slices, TxBatch *batch, int first, int count)
{
	Assert(first >= 0 && count >= 0 && first + count <= batch->nrows);
	if (count == 0 || is_skipped(slices, batch))
		return;
	if (slices->spec->ordered || count == batch->nrows)
		queue_rows(slices, batch, first, count);
	else
		tx_set_bits(tx_slices_survivors(slices, batch), first, first + count);
}

void
tx_slices_add_folded(TxSlices *slices, const TxFolder *folder, const TxRow *row,
					 const TxOrigin *origin)
{
	if (slices->folded == NULL)
	{
		slices->folded = tx_batch_for_folded(slices->pool, slices->folded_rows, folder);
		slices->folded_rows = Min(slices->folded_rows * 2, TX_GROUP_ROWS);
	}
	tx_batch_add_folded(slices->folded, folder, row, origin);
	if (slices->spec->ordered)
		queue_rows(slices, slices->folded, slices->folded->nrows - 1, 1);
	if (tx_batch_is_full(slices->folded))
		tx_slices_seal(slices);
}

void
tx_slices_seal(TxSlices *slices)
{
	if (slices->folded == NULL)
		return;
	if (!slices->spec->ordered)
		queue_rows(slices, slices->folded, 0, slices->folded->nrows);
	tx_batch_release(slices->folded);
	slices->folded = NULL;
}

bool
tx_slices_take(TxSlices *slices, TxSlice *slice)
{
	if (slices->first == slices->end)
	{
		slices->first = slices->end = 0;
		return false;
	}
	Assert(slices->folded == NULL || !slices->spec->ordered);
	*slice = slices->queue[slices->spec->backward ? --slices->end : slices->first++];
	return true;
}
