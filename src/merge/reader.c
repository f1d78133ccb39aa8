/*
 * reader.c
 *	  Reads a view as a series of passes.
 *
 * In no order, there is a pass for each bucket, or for each of the ranges that narrowing and
 * ranking leave of it; in key order, one over all of them.  A backward read takes windows of keys
 * from the end, and merges each of them forward.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "merge/fences.h"
#include "merge/narrowing.h"
#include "merge/pass.h"
#include "merge/ranking.h"

/*
 * Windows start at one piece and double, up to this many or two for each source: every window
 * decodes a row group of each source afresh, and that should be no more than its own pieces cost.
 */
#define WINDOW_PIECES 16

struct TxReader
{
	MemoryContext context;
	TxView *view;
	TxReadSpec spec;
	TxReadStats unwanted_stats;
	int bucket; /* the first that no pass has started on */
	int end_bucket;
	TxRanking *ranking; /* or NULL */
	bool is_visiting;	/* until that has run out */
	TxPassInput input;
	List *narrowed; /* specs of the passes over that input which are yet to come */
	TxPass *pass;
	TxBatch *held; /* the last slice's */

	/* Reading backward.  The spec's upper bound falls as windows are taken. */
	TxFences *fences;
	int window_pieces;
	bool window_is_new;
	Size least_bytes; /* what the smallest window took: mostly the sources' own row groups */
};

TxReader *
tx_reader_begin(TxView *view, const TxReadSpec *spec)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable reader", ALLOCSET_DEFAULT_SIZES);
	TxReader *reader = MemoryContextAllocZero(context, sizeof(TxReader));
	bool all_buckets = spec->bucket == TX_ALL_BUCKETS;

	Assert(all_buckets || (spec->bucket >= 0 && spec->bucket < view->schema->layout.nbuckets));
	Assert(spec->lower.ncolumns <= view->schema->key.ncolumns);
	Assert(spec->upper.ncolumns <= view->schema->key.ncolumns);
	reader->context = context;
	reader->view = view;
	reader->spec = *spec;
	reader->spec.ordered |= spec->backward;
	if (spec->stats == NULL)
		reader->spec.stats = &reader->unwanted_stats;
	reader->bucket = all_buckets ? 0 : spec->bucket;
	reader->end_bucket = all_buckets ? view->schema->layout.nbuckets : spec->bucket + 1;
	if (spec->rank_group != NULL && !reader->spec.ordered)
	{
		MemoryContext caller = MemoryContextSwitchTo(context);

		reader->ranking = tx_ranking_begin(view, &reader->spec, reader->bucket, reader->end_bucket);
		reader->is_visiting = reader->ranking != NULL;
		MemoryContextSwitchTo(caller);
	}
	return reader;
}

void
tx_reader_end(TxReader *reader)
{
	MemoryContextDelete(reader->context);
}

static TxPass *
begin_window(TxReader *reader)
{
	TxReadSpec window = reader->spec;
	const TxFence *fence = NULL;

	if (reader->fences == NULL)
	{
		tx_pass_input(reader->view, reader->bucket, reader->end_bucket, &reader->input);
		reader->fences = tx_fences_collect(reader->view, &reader->spec, reader->input.sources);
		reader->window_pieces = 1;
	}
	for (int i = 0; i < reader->window_pieces; i++)
		fence = tx_fences_pop(reader->fences);
	reader->window_is_new = true;

	if (fence == NULL)
		reader->bucket = reader->end_bucket;
	else
	{
		window.lower = (TxKeyBound){reader->view->schema->key.ncolumns, true, fence->key, true};
		reader->spec.upper = (TxKeyBound){window.lower.ncolumns, false, fence->key, true};
	}
	return tx_pass_begin(reader->view, &window, &reader->input);
}

/* A window is merged whole before its first slice, so this is when it takes the most memory. */
static void
size_next_window(TxReader *reader)
{
	Size bytes = MemoryContextMemAllocated(reader->context, true);
	Size budget = (Size) work_mem * 1024;

	reader->window_is_new = false;
	if (reader->window_pieces == 1)
		reader->least_bytes = bytes;
	bytes -= Min(bytes, reader->least_bytes);
	if (bytes > budget)
		reader->window_pieces /= 2;
	else if (bytes <= budget / 2 &&
			 reader->window_pieces < Max(WINDOW_PIECES, 2 * list_length(reader->input.sources)))
		reader->window_pieces *= 2;
	Assert(reader->window_pieces >= 1);
}

static void
begin_next_part(TxReader *reader)
{
	int first = reader->bucket;

	if (reader->spec.backward)
	{
		reader->pass = begin_window(reader);
		return;
	}
	if (reader->narrowed != NIL)
	{
		reader->pass = tx_pass_begin(reader->view, linitial(reader->narrowed), &reader->input);
		reader->narrowed = list_delete_first(reader->narrowed);
		return;
	}
	reader->bucket = reader->spec.ordered ? reader->end_bucket : first + 1;
	list_free_deep(reader->input.sources);
	tx_pass_input(reader->view, first, reader->bucket, &reader->input);
	if (reader->input.sources == NIL)
		return;
	if (!tx_narrow_read(reader->view, &reader->spec, &reader->input, &reader->narrowed))
		reader->narrowed = list_make1(&reader->spec);
	if (reader->ranking != NULL)
		reader->narrowed = tx_ranking_leave_out(reader->ranking, first, reader->narrowed);
}

static inline bool
next_of_part(TxReader *reader, TxSlice *slice)
{
	if (reader->is_visiting)
		return tx_ranking_next(reader->ranking, slice);
	if (reader->pass != NULL)
		return tx_pass_next(reader->pass, slice);
	return false;
}

bool
tx_reader_next(TxReader *reader, TxSlice *slice)
{
	if (reader->held != NULL)
		tx_batch_release(reader->held);
	reader->held = NULL;

	while (!next_of_part(reader, slice))
	{
		MemoryContext caller;

		if (reader->window_is_new)
			size_next_window(reader);
		reader->is_visiting = false;
		reader->pass = NULL;
		if (reader->bucket == reader->end_bucket && reader->narrowed == NIL)
			return false;
		CHECK_FOR_INTERRUPTS();
		caller = MemoryContextSwitchTo(reader->context);
		begin_next_part(reader);
		MemoryContextSwitchTo(caller);
	}
	Assert(slice->count > 0 && tx_slice_row(slice, slice->count - 1) < slice->batch->nrows);
	Assert(slice->rows == NULL || !reader->spec.ordered);
	if (unlikely(reader->window_is_new))
		size_next_window(reader);
	reader->held = slice->batch;
	return true;
}
