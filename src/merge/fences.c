/*
 * fences.c
 *	  Keys that cut sources into pieces: for reading backward, and for dividing and weighing work.
 */
#include "postgres.h"

#include "lib/binaryheap.h"

#include "utils/memutils.h"

#include "merge/cursor.h"
#include "merge/fences.h"
#include "merge/pass.h"
#include "merge/range.h"

/* A run's pieces are small at its end, where a backward read starts and often stops. */
#define LAST_PIECE_ROWS 2

/* To divide work, this many fences for each part will do. */
#define FENCES_PER_PART 3

/* Judging a row group by its statistics is about this much less work than reading it. */
#define SKIPPING_GAIN 32

struct TxFences
{
	const TxKeyDesc *desc;
	TxFence *all;
	int count;
	int capacity;
	int64 rows;
	int64 base_rows;
	binaryheap *queue;
};

static void
add_fence(TxFences *fences, const TxReadSpec *spec, const Datum *key, int rows, bool in_base)
{
	if (tx_key_is_below(fences->desc, key, &spec->lower))
		return;
	if (fences->count == fences->capacity)
	{
		fences->capacity *= 2;
		fences->all = repalloc_huge(fences->all, fences->capacity * sizeof(TxFence));
	}
	fences->all[fences->count++] =
		(TxFence){tx_key_prefix(fences->desc, key[0]), key, rows, in_base};
	fences->rows += rows;
	fences->base_rows += in_base ? rows : 0;
}

/* About `wanted` fences, whose rows stand for work; or with zero, one for each row group. */
static void
add_file_fences(TxFences *fences, TxView *view, const TxReadSpec *spec, const TxMergeSource *source,
				int wanted)
{
	TxReadSpec uncounted = {.lower = spec->lower, .upper = spec->upper};
	TxFileRange range = {0};
	int64 ngroups = 0;
	int stride;

	while (wanted > 0 && tx_range_next_file(view, source, &uncounted, &range))
		ngroups += range.end_group - range.group;
	stride = (int) Max(Min(ngroups / Max(wanted, 1), PG_INT32_MAX / TX_GROUP_ROWS), 1);
	for (range = (TxFileRange){0}; tx_range_next_file(view, source, &uncounted, &range);)
		for (int group = range.group; group < range.end_group; group += stride)
		{
			int last = Min(group + stride, range.end_group) - 1;
			int rows = (int) (tx_file_group_start(range.reader, last) -
							  tx_file_group_start(range.reader, group)) +
					   tx_file_group_rows(range.reader, last);

			if (wanted > 0 && spec->skip_group != NULL &&
				spec->skip_group(spec->skip_arg, range.reader, (group + last) / 2))
				rows = rows / SKIPPING_GAIN + 1;
			add_fence(fences, spec, tx_file_first_key(range.reader, group), rows, source->base);
		}
}

static void
add_run_fences(TxFences *fences, TxView *view, const TxReadSpec *spec, const TxMergeSource *source)
{
	int first;
	int end;

	tx_range_places(view, source, spec, &first, &end);
	for (int rows = LAST_PIECE_ROWS; end > first; rows = Min(rows * 4, TX_GROUP_ROWS))
	{
		int place = Max(end - rows, first);
		Datum *key = palloc(fences->desc->ncolumns * sizeof(Datum));

		tx_record_key(view->schema, source->run->records[source->run->order->indexes[place]], key);
		add_fence(fences, spec, key, end - place, false);
		end = place;
	}
}

static int
compare_fences(Datum a, Datum b, void *arg)
{
	const TxFence *left = (const TxFence *) DatumGetPointer(a);
	const TxFence *right = (const TxFence *) DatumGetPointer(b);

	return tx_compare_prefixed(((const TxFences *) arg)->desc, left->prefix, left->key,
							   right->prefix, right->key);
}

static TxFences *
collect_fences(TxView *view, const TxReadSpec *spec, const List *sources, int wanted)
{
	TxFences *fences = palloc0(sizeof(TxFences));
	const ListCell *cell;

	fences->desc = &view->schema->key;
	fences->capacity = 32;
	fences->all = palloc(fences->capacity * sizeof(TxFence));
	foreach(cell, sources)
	{
		const TxMergeSource *source = lfirst(cell);

		if (source->run != NULL)
			add_run_fences(fences, view, spec, source);
		else
			add_file_fences(fences, view, spec, source, wanted);
	}

	/* A priority queue, since most backward reads stop after the first few. */
	fences->queue = binaryheap_allocate(fences->count, compare_fences, fences);
	for (int i = fences->count - 1; i >= 0; i--)
		binaryheap_add_unordered(fences->queue, PointerGetDatum(&fences->all[i]));
	binaryheap_build(fences->queue);
	return fences;
}

TxFences *
tx_fences_collect(TxView *view, const TxReadSpec *spec, const List *sources)
{
	return collect_fences(view, spec, sources, 0);
}

const TxFence *
tx_fences_pop(TxFences *fences)
{
	if (binaryheap_empty(fences->queue))
		return NULL;
	return (const TxFence *) DatumGetPointer(binaryheap_remove_first(fences->queue));
}

List *
tx_reader_split(TxView *view, const TxReadSpec *spec, int nparts)
{
	const TxKeyDesc *desc = &view->schema->key;
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext work = AllocSetContextCreate(caller, "txtable split", ALLOCSET_DEFAULT_SIZES);
	TxPassInput input;
	TxFences *fences;
	const TxFence *fence;
	List *keys = NIL;
	int64 rows_above = 0;

	MemoryContextSwitchTo(work);
	tx_pass_input(view, spec->bucket, spec->bucket + 1, &input);
	fences = collect_fences(view, spec, input.sources, nparts * FENCES_PER_PART);
	MemoryContextSwitchTo(caller);

	while (list_length(keys) < nparts - 1 && (fence = tx_fences_pop(fences)) != NULL)
	{
		rows_above += fence->rows;
		if (rows_above == fences->rows ||
			rows_above < (double) fences->rows * (list_length(keys) + 1) / nparts)
			continue;

		/* Where the base has most of the rows, leave its groups whole. */
		if (!fence->in_base && fences->base_rows > fences->rows / 2)
			continue;
		if (keys == NIL || tx_key_compare(desc, fence->key, linitial(keys), desc->ncolumns) < 0)
			keys = lcons(tx_key_copy(desc, fence->key), keys);
	}
	MemoryContextDelete(work);
	return keys;
}

static int64
inner_records(TxView *view, const TxReadSpec *spec, const TxMergeSource *source)
{
	const TxKeyDesc *desc = &view->schema->key;
	TxFileRange range = {0};
	int64 records = 0;

	while (tx_range_next_file(view, source, spec, &range))
	{
		int first = range.group;
		int last = range.end_group - 1;

		first += tx_key_is_below(desc, tx_file_first_key(range.reader, first), &spec->lower);
		last -= tx_key_is_above(desc, tx_file_last_key(range.reader, last), &spec->upper);
		if (first <= last)
			records += tx_file_group_start(range.reader, last) +
					   tx_file_group_rows(range.reader, last) -
					   tx_file_group_start(range.reader, first);
	}
	return records;
}

/* Runs are left out: their order takes in later writes, and so would change the answer. */
int64
tx_reader_least_records(TxView *view, const TxReadSpec *spec)
{
	MemoryContext caller = MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "txtable range size", ALLOCSET_DEFAULT_SIZES));
	bool all_buckets = spec->bucket == TX_ALL_BUCKETS;
	TxPassInput input;
	ListCell *cell;
	int64 records = 0;

	Assert(spec->stats == NULL);
	tx_pass_input(view, all_buckets ? 0 : spec->bucket,
				  all_buckets ? view->schema->layout.nbuckets : spec->bucket + 1, &input);
	foreach(cell, input.sources)
		if (((const TxMergeSource *) lfirst(cell))->run == NULL)
			records += inner_records(view, spec, lfirst(cell));
	MemoryContextDelete(MemoryContextSwitchTo(caller));
	return records;
}
