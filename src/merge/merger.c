/*
 * merger.c
 *	  Merges the cursors of several sources through a priority queue.
 *
 * The cursor on top runs until it meets the key of the next, so a step costs the logarithm of the
 * number of sources and may yield anything up to a whole row group.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "merge/cursor.h"
#include "merge/merger.h"
#include "merge/pairs.h"

struct TxMerger
{
	TxCursorShared shared;
	TxReadStats unwanted_stats;
	TxCursor **queue;
	int64 *prefixes; /* copies, as the cursors lie far apart; settle_top() renews the first */
	int count;
	int capacity;
	TxBatch *held;				   /* what the last step returned */
	bool within_key;			   /* the top cursor has another record of the last step's key */
	TxPairsConsumer consume_pairs; /* with marks */
	void *pairs_arg;
};

/* Among equal keys, cursors that are not loaded come first, and then the oldest record. */
static inline bool
precedes(const TxMerger *merger, const TxCursor *a, const TxCursor *b)
{
	int order = tx_compare_prefixed(merger->shared.desc, a->prefix, a->key, b->prefix, b->key);

	if (order != 0)
		return order < 0;
	if (a->version != b->version)
		return a->version < b->version;
	return a->source.rank < b->source.rank;
}

static inline bool
place_precedes(const TxMerger *merger, int place, int64 prefix, const TxCursor *cursor)
{
	Assert(merger->prefixes[place] == merger->queue[place]->prefix && prefix == cursor->prefix);
	if (likely(merger->prefixes[place] != prefix))
		return merger->prefixes[place] < prefix;
	return precedes(merger, merger->queue[place], cursor);
}

/* The one of these two siblings that comes first. */
static inline int
first_of_siblings(const TxMerger *merger, int left)
{
	return left + place_precedes(merger, left + 1, merger->prefixes[left], merger->queue[left]);
}

static inline void
put_cursor(TxMerger *merger, int place, int64 prefix, TxCursor *cursor)
{
	merger->queue[place] = cursor;
	merger->prefixes[place] = prefix;
}

/* Restores the queue after its top cursor has moved. */
static inline void
settle_top(TxMerger *merger)
{
	TxCursor **queue = merger->queue;
	TxCursor *cursor = queue[0]->key != NULL ? queue[0] : queue[--merger->count];
	int64 prefix = cursor->prefix;
	int hole = 0;

	for (int child = 1; child < merger->count; child = 2 * hole + 1)
	{
		if (child + 1 < merger->count)
			child = first_of_siblings(merger, child);
		if (!place_precedes(merger, child, prefix, cursor))
			break;
		put_cursor(merger, hole, merger->prefixes[child], queue[child]);
		hole = child;
	}
	put_cursor(merger, hole, prefix, cursor);
}

static void
insert_cursor(TxMerger *merger, TxCursor *cursor)
{
	int hole = merger->count++;

	Assert(cursor->key != NULL && merger->count <= merger->capacity);
	while (hole > 0)
	{
		int parent = (hole - 1) / 2;

		if (!precedes(merger, cursor, merger->queue[parent]))
			break;
		put_cursor(merger, hole, merger->prefixes[parent], merger->queue[parent]);
		hole = parent;
	}
	put_cursor(merger, hole, cursor->prefix, cursor);
}

static inline const TxCursor *
runner_up(const TxMerger *merger)
{
	if (merger->count < 3)
		return merger->count == 2 ? merger->queue[1] : NULL;
	return merger->queue[first_of_siblings(merger, 1)];
}

TxMerger *
tx_merger_begin_in(TxBatchPool *pool, TxView *view, const TxReadSpec *spec)
{
	TxMerger *merger = MemoryContextAllocZero(pool->context, sizeof(TxMerger));

	merger->shared = (TxCursorShared){view, &view->schema->key, *spec, pool};
	if (spec->stats == NULL)
		merger->shared.spec.stats = &merger->unwanted_stats;
	merger->capacity = 16;
	merger->queue = MemoryContextAlloc(pool->context, merger->capacity * sizeof(TxCursor *));
	merger->prefixes = MemoryContextAlloc(pool->context, merger->capacity * sizeof(int64));
	return merger;
}

void
tx_merger_use_marks(TxMerger *merger, TxMarker *marker, TxPartialsUse partials, TxSlices *slices,
					TxPairsConsumer consume_pairs, void *arg)
{
	Assert(merger->count == 0);
	merger->shared.marker = marker;
	merger->shared.slices = slices;
	merger->shared.partials = partials;
	merger->consume_pairs = consume_pairs;
	merger->pairs_arg = arg;
}

TxMerger *
tx_merger_begin(TxView *view, const TxReadSpec *spec)
{
	return tx_merger_begin_in(tx_pool_create(view->schema), view, spec);
}

void
tx_merger_end(TxMerger *merger)
{
	MemoryContextDelete(merger->shared.pool->context);
}

bool
tx_merger_add_source(TxMerger *merger, const TxMergeSource *source)
{
	MemoryContext caller = MemoryContextSwitchTo(merger->shared.pool->context);
	TxCursor *cursor = palloc(sizeof(TxCursor));

	if (merger->count == merger->capacity)
	{
		merger->capacity *= 2;
		merger->queue = repalloc(merger->queue, merger->capacity * sizeof(TxCursor *));
		merger->prefixes = repalloc(merger->prefixes, merger->capacity * sizeof(int64));
	}
	tx_cursor_start(cursor, &merger->shared, source);
	if (cursor->key != NULL)
		insert_cursor(merger, cursor);
	MemoryContextSwitchTo(caller);
	return cursor->key != NULL;
}

void
tx_merger_add_delta(TxMerger *merger, const TxFile *file, TxVersion after)
{
	TxMergeSource source;

	if (tx_merge_source_of_delta(merger->shared.view, file, after, &source))
		tx_merger_add_source(merger, &source);
}

void
tx_merger_add_tail(TxMerger *merger, int bucket, TxVersion after)
{
	TxMergeSource source;

	if (tx_merge_source_of_tail(merger->shared.view, bucket, after, &source))
		tx_merger_add_source(merger, &source);
}

void
tx_merger_add_own_writes(TxMerger *merger, int bucket)
{
	TxMergeSource source;

	for (int i = 0; i <= merger->shared.view->nspilled; i++)
		if (tx_merge_source_of_own_writes(merger->shared.view, bucket, i, &source))
			tx_merger_add_source(merger, &source);
}

/* Hands out the top cursor's records up to `end`, and moves it there. */
static inline void
take_records(TxMerger *merger, int end, TxRecords *records)
{
	TxCursor *top = merger->queue[0];

	Assert(merger->held == NULL && top->position < end && end <= top->end);
	*records = (TxRecords){top->batch,
						   tx_cursor_row(top, top->position),
						   end - top->position,
						   true,
						   true,
						   true,
						   top->source.version};
	merger->held = top->batch;
	top->batch->state->refcount++;
	tx_cursor_move(top, end);
	settle_top(merger);
}

/* Whether any cursor has a record of this key, which none has passed. */
static inline bool
has_more_of(TxMerger *merger, int64 prefix, const Datum *key)
{
	while (merger->count > 0)
	{
		TxCursor *top = merger->queue[0];

		if (tx_compare_prefixed(merger->shared.desc, top->prefix, top->key, prefix, key) != 0)
			break;
		if (top->batch != NULL)
			return true;
		tx_cursor_load(top);
		settle_top(merger);
	}
	return false;
}

static inline void
take_one_of_key(TxMerger *merger, TxRecords *records)
{
	const TxCursor *top = merger->queue[0];
	int64 prefix = top->prefix;
	const Datum *key = top->key;

	/* `key` points into the batch, which `held` keeps even if the cursor leaves it. */
	take_records(merger, top->position + 1, records);
	records->starts_key = !merger->within_key;
	merger->within_key = has_more_of(merger, prefix, key);
	records->ends_key = !merger->within_key;
	records->alone = records->starts_key && records->ends_key;
}

/* False if it took none. */
static bool
take_pairs(TxMerger *merger)
{
	const TxCursor *top = merger->queue[0];
	int count = merger->count;

	if (merger->consume_pairs == NULL || !tx_merge_source_is_base_rows(&top->source) ||
		merger->within_key || top->position < top->paired_until ||
		!tx_take_pairs(merger->queue, count, merger->consume_pairs, merger->pairs_arg))
		return false;
	merger->count = 0;
	for (int i = 0; i < count; i++)
		if (merger->queue[i]->key != NULL)
			insert_cursor(merger, merger->queue[i]);
	return true;
}

bool
tx_merger_next(TxMerger *merger, TxRecords *records)
{
	TxCursor *top;
	int end;

	CHECK_FOR_INTERRUPTS();
	if (merger->held != NULL)
		tx_batch_release(merger->held);
	merger->held = NULL;

	while (merger->count > 0 && (top = merger->queue[0])->batch == NULL)
	{
		TxBatch *group = tx_cursor_take_group(top, runner_up(merger));

		Assert(!merger->within_key);
		if (group == NULL)
			tx_cursor_load(top);
		settle_top(merger);
		if (group != NULL)
		{
			*records = (TxRecords){group, 0, group->nrows, true, true, true, top->source.version};
			merger->held = group;
			return true;
		}
		if (merger->shared.marker != NULL)
		{
			*records = (TxRecords){0};
			return true;
		}
	}
	if (merger->count == 0)
		return false;
	if (take_pairs(merger))
	{
		*records = (TxRecords){0};
		return true;
	}

	top = merger->queue[0];
	end = merger->within_key ? top->position : tx_cursor_alone_until(top, runner_up(merger));
	if (end > top->position)
		take_records(merger, end, records);
	else
		take_one_of_key(merger, records);
	return true;
}
