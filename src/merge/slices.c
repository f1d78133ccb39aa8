/*
 * slices.c
 *	  Gathers the live rows that a merge finds into slices.
 */
#include "postgres.h"

#include "merge/engine.h"
#include "merge/folded.h"
#include "merge/pairs.h"
#include "merge/slices.h"

/* Batches of folded rows start small and double, since most passes fold few. */
#define FIRST_FOLDED_ROWS 32

/*
 * Layered rows keep their groups in memory.  So a batch of them spans only as many groups as have
 * this many columns in all, which should stay in the processor's cache.
 */
#define LAYERED_SPAN_COLUMNS 16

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

/* Then any rows of a batch can stand for its survivors. */
static inline bool
only_counts(const TxReadSpec *spec)
{
	return spec->shuffles && spec->without_keys && !spec->all_columns &&
		   bms_is_empty(spec->columns);
}

/* Takes over the batch's only reference. */
static void
queue_counted_survivors(TxSlices *slices, TxBatch *batch, int count)
{
	const uint64 *survivors = batch->state->survivors;
	int nwords = (batch->nrows + 63) / 64;
	uint16 *rows;

	Assert(batch->state->refcount == 1);
	if (count == 0)
	{
		tx_batch_release(batch);
		return;
	}
	if (count == batch->nrows || only_counts(slices->spec) ||
		(slices->spec->shuffles && batch->file != NULL && tx_batch_pack(batch, count)))
	{
		*append_slice(slices) = (TxSlice){batch, count, 0, NULL};
		return;
	}
	rows = MemoryContextAlloc(batch->context, nwords * 64 * sizeof(uint16));
	tx_list_bits(survivors, batch->nrows, rows);
	if (rows[count - 1] - rows[0] == count - 1)
		*append_slice(slices) = (TxSlice){batch, count, rows[0], NULL};
	else
		*append_slice(slices) = (TxSlice){batch, count, 0, rows};
}

static void
queue_survivors(void *arg, TxBatch *batch)
{
	batch->state->awaits_slice = false;
	queue_counted_survivors(arg, batch, tx_count_bits(batch->state->survivors, batch->nrows));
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

int
tx_slices_add_group(TxSlices *slices, TxBatch *batch, const uint64 *but, const uint64 *nor)
{
	TxBatchState *state = batch->state;
	int nrows = batch->nrows;
	int count;

	Assert(!slices->spec->ordered && state->survivors == NULL);
	state->survivors = MemoryContextAlloc(batch->context, (nrows + 63) / 64 * sizeof(uint64));
	tx_set_bits_but(state->survivors, nrows, but, nor);
	count = tx_count_bits(state->survivors, nrows);
	queue_counted_survivors(slices, batch, is_skipped(slices, batch) ? 0 : count);
	return nrows - count;
}

static void
seal_batch(TxSlices *slices, TxBatch **batch)
{
	if (*batch == NULL)
		return;
	if (!slices->spec->ordered)
		queue_rows(slices, *batch, 0, (*batch)->nrows);
	tx_batch_release(*batch);
	*batch = NULL;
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
		seal_batch(slices, &slices->folded);
}

static inline bool
skips_layers(const TxSlices *slices, const TxLayer *layers, int nlayers)
{
	const TxReadSpec *spec = slices->spec;
	TxBatch *batch = layers[0].batch;

	if (spec->skip_patched == NULL || batch->file == NULL)
		return false;
	if (batch->state->skip_patched == TX_SKIP_UNKNOWN)
	{
		bool skip = spec->skip_patched == spec->skip_group ?
						is_skipped(slices, batch) :
						spec->skip_patched(spec->skip_arg, batch->file, batch->group);

		batch->state->skip_patched = skip ? TX_SKIP_YES : TX_SKIP_NO;
	}
	if (batch->state->skip_patched == TX_SKIP_NO)
		return false;
	for (int attno = 0; (attno = bms_next_member(spec->skip_columns, attno)) > 0;)
		for (int i = 1; i < nlayers; i++)
			if (layers[i].mask != NULL && tx_mask_names(layers[i].mask, attno))
				return false;
	return true;
}

/* The batch has room for `nrows` rows that have their layers in the same batches. */
static inline TxBatch *
layered_batch(TxSlices *slices, const TxFolder *folder, int nrows)
{
	if (slices->layered == NULL || slices->pool->ncreated >= slices->layered_until ||
		!tx_layered_has_room(slices->layered, nrows))
	{
		seal_batch(slices, &slices->layered);
		slices->layered = tx_batch_for_layered(slices->pool, folder);
		slices->layered_until =
			slices->pool->ncreated + Max(LAYERED_SPAN_COLUMNS / Max(folder->ncolumns, 1), 1);
	}
	return slices->layered;
}

bool
tx_slices_add_layered(TxSlices *slices, const TxFolder *folder, const TxLayer *layers, int nlayers,
					  int32 nfolded)
{
	if (skips_layers(slices, layers, nlayers))
		return false;
	tx_batch_add_layered(layered_batch(slices, folder, 1), layers, nlayers, nfolded);
	if (slices->spec->ordered)
		queue_rows(slices, slices->layered, slices->layered->nrows - 1, 1);
	return true;
}

int
tx_slices_add_pairs(TxSlices *slices, const TxFolder *folder, const TxPairs *pairs,
					const bytea *mask)
{
	TxLayer layers[] = {{pairs->base}, {pairs->newer, 0, mask}};

	Assert(!slices->spec->ordered);
	if (skips_layers(slices, layers, lengthof(layers)))
		return 0;
	tx_batch_add_pairs(layered_batch(slices, folder, pairs->count), pairs, mask);
	return pairs->count;
}

void
tx_slices_add_listed(TxSlices *slices, TxBatch *batch, const uint16 *rows, int count)
{
	uint64 *survivors = tx_slices_survivors(slices, batch);

	for (int i = 0; survivors != NULL && i < count; i++)
		tx_set_bit(survivors, rows[i]);
}

void
tx_slices_seal(TxSlices *slices)
{
	seal_batch(slices, &slices->folded);
	seal_batch(slices, &slices->layered);
}

bool
tx_slices_take(TxSlices *slices, TxSlice *slice)
{
	if (slices->first == slices->end)
	{
		slices->first = slices->end = 0;
		return false;
	}
	Assert((slices->folded == NULL && slices->layered == NULL) || !slices->spec->ordered);
	*slice = slices->queue[slices->spec->backward ? --slices->end : slices->first++];
	return true;
}
