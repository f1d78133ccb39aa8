/*
 * cursor.c
 *	  Moves through the files or the run of one source, batch by batch.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "merge/cursor.h"

/* A run's batches start small and double, since many reads want only a few rows. */
#define FIRST_BATCH_ROWS 32

StaticAssertDecl(sizeof(Datum) == sizeof(int64), "integer keys serve as their own prefixes");

static bool
open_next_file(TxCursor *cursor)
{
	const TxCursorShared *shared = cursor->shared;
	MemoryContext caller = MemoryContextSwitchTo(shared->pool->context);
	bool found = tx_range_next_file(shared->view, &cursor->source, &shared->spec, &cursor->range);

	MemoryContextSwitchTo(caller);
	return found;
}

static void
find_next_group(TxCursor *cursor)
{
	const TxReadSpec *spec = &cursor->shared->spec;

	for (cursor->range.group++;; cursor->range.group++)
	{
		CHECK_FOR_INTERRUPTS();
		if (cursor->range.group >= cursor->range.end_group && !open_next_file(cursor))
			return;
		if (!cursor->source.skippable ||
			!spec->skip_group(spec->skip_arg, cursor->range.reader, cursor->range.group))
			break;
		spec->stats->groups_skipped++;
	}

	/* The next group may hide a record of this one's last key. */
	if ((cursor->source.flags & TX_FILE_UNIQUE_KEYS) == 0)
		cursor->source.skippable = false;
	cursor->key = tx_file_first_key(cursor->range.reader, cursor->range.group);
	cursor->prefix = tx_key_prefix(cursor->shared->desc, cursor->key[0]);
	cursor->version = PG_INT64_MIN; /* so it is loaded before any record of this key is taken */
}

static TxBatch *
batch_of_group(const TxCursor *cursor)
{
	TxBatch *batch = tx_batch_of_group(cursor->shared->pool, &cursor->source, cursor->range.file,
									   cursor->range.reader, cursor->range.group);

	if (cursor->source.skippable)
		batch->state->skip = TX_SKIP_NO;
	cursor->shared->spec.stats->groups_read++;
	return batch;
}

static const TxVector *
key_column(TxBatch *batch, int column)
{
	const TxVector *vector = tx_batch_column(batch, batch->schema->key.columns[column].attno);

	if (vector->isnull != NULL && memchr(vector->isnull, true, batch->nrows) != NULL)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("a file of txtable table \"%s\" holds a null key", batch->schema->name),
				errhint("Run txtable.verify() on the table."));
	return vector;
}

static void
decode_keys(TxCursor *cursor)
{
	const TxKeyDesc *desc = cursor->shared->desc;
	TxBatch *batch = cursor->batch;
	const TxVector *leading = key_column(batch, 0);

	/* A single flat column is already in the form of keys, and an integer in that of prefixes. */
	cursor->keys = leading->values;
	if (desc->ncolumns > 1 || leading->form != TX_VECTOR_FLAT)
	{
		Datum *keys = palloc(batch->nrows * desc->ncolumns * sizeof(Datum));

		for (int column = 0; column < desc->ncolumns; column++)
		{
			const TxVector *vector = key_column(batch, column);

			for (int i = 0; i < batch->nrows; i++)
				keys[i * desc->ncolumns + column] = tx_vector_datum(vector, i);
		}
		cursor->keys = keys;
	}

	cursor->prefixes = (const int64 *) leading->values;
	if (!desc->first_is_prefix)
	{
		int64 *prefixes = palloc(batch->nrows * sizeof(int64));

		for (int i = 0; i < batch->nrows; i++)
			prefixes[i] = tx_key_prefix(desc, cursor->keys[i * desc->ncolumns]);
		cursor->prefixes = prefixes;
	}
}

static void
decode_versions(TxCursor *cursor)
{
	const TxMergeSource *source = &cursor->source;
	const Datum *stored = NULL;

	if (source->filtered || source->version == TX_VERSION_VARIES)
		stored = tx_batch_column(cursor->batch, TX_ATTR_VERSION)->values;
	cursor->version = source->version;
	cursor->versions = source->version == TX_VERSION_VARIES ? stored : NULL;
	if (source->filtered)
	{
		bool *hidden = palloc(cursor->batch->nrows * sizeof(bool));

		for (int i = 0; i < cursor->batch->nrows; i++)
			hidden[i] =
				!tx_merge_source_shows(cursor->shared->view, source, DatumGetInt64(stored[i]));
		cursor->hidden = hidden;
	}
}

/* Narrows the batch to the bounds, and returns where it then starts. */
static int
trim_to_bounds(TxCursor *cursor)
{
	const TxCursorShared *shared = cursor->shared;
	int low = 0;
	int high = cursor->end;
	int first;

	while (shared->spec.lower.ncolumns > 0 && low < high)
	{
		int middle = low + (high - low) / 2;

		if (tx_key_is_below(shared->desc, tx_cursor_key_at(cursor, middle), &shared->spec.lower))
			low = middle + 1;
		else
			high = middle;
	}
	first = low;
	while (shared->spec.upper.ncolumns > 0 && low < cursor->end)
	{
		int middle = low + (cursor->end - low) / 2;

		if (tx_key_is_above(shared->desc, tx_cursor_key_at(cursor, middle), &shared->spec.upper))
			cursor->end = middle;
		else
			low = middle + 1;
	}
	return first;
}

void
tx_cursor_load(TxCursor *cursor)
{
	MemoryContext caller;

	Assert(cursor->batch == NULL && cursor->key != NULL);
	cursor->batch = batch_of_group(cursor);
	cursor->end = cursor->batch->nrows;
	caller = MemoryContextSwitchTo(cursor->batch->context);
	decode_keys(cursor);
	decode_versions(cursor);
	MemoryContextSwitchTo(caller);
	tx_cursor_move(cursor, trim_to_bounds(cursor));
}

TxBatch *
tx_cursor_take_group(TxCursor *cursor, const TxCursor *rival)
{
	const TxCursorShared *shared = cursor->shared;
	TxBatch *batch;

	Assert(cursor->batch == NULL && cursor->source.run == NULL);
	if (cursor->source.filtered || (cursor->source.flags & TX_FILE_UNIQUE_KEYS) == 0 ||
		tx_key_is_below(shared->desc, cursor->key, &shared->spec.lower))
		return NULL;
	if (rival != NULL || shared->spec.upper.ncolumns > 0)
	{
		const Datum *last = tx_file_last_key(cursor->range.reader, cursor->range.group);

		if (tx_key_is_above(shared->desc, last, &shared->spec.upper) ||
			(rival && tx_key_compare(shared->desc, last, rival->key, shared->desc->ncolumns) >= 0))
			return NULL;
	}
	batch = batch_of_group(cursor);
	tx_cursor_next_batch(cursor);
	return batch;
}

/* Another read of the run may have extended its order since the last batch. */
static void
find_places(TxCursor *cursor)
{
	const TxView *view = cursor->shared->view;
	const TxMergeSource *source = &cursor->source;

	tx_range_places(view, source, &cursor->shared->spec, &cursor->place, &cursor->end_place);
	cursor->covered = source->run->order->covered;
	if (cursor->next_index >= 0)
	{
		Datum key[TX_MAX_KEY_COLUMNS];

		tx_record_key(view->schema, source->run->records[cursor->next_index], key);
		cursor->place = tx_memrun_seek(source->run, view->schema, source->bucket, key,
									   view->schema->key.ncolumns, cursor->next_index);
	}
}

static TxBatch *
collect_records(TxCursor *cursor)
{
	const TxMergeSource *source = &cursor->source;
	const TxMemRun *run = source->run;
	TxBatch *batch = NULL;

	if (cursor->place < cursor->end_place && cursor->covered != run->order->covered)
		find_places(cursor);
	for (; cursor->place < cursor->end_place; cursor->place++)
	{
		int index = run->order->indexes[cursor->place];
		const TxRecord *record = run->records[index];

		cursor->next_index = index;
		if (batch != NULL && tx_batch_is_full(batch))
			break;
		if (index >= source->count || record->dead ||
			!tx_merge_source_shows(cursor->shared->view, source, record->version))
			continue;
		if (batch == NULL)
			batch =
				tx_batch_for_records(cursor->shared->pool, source,
									 Min(cursor->batch_rows, cursor->end_place - cursor->place));
		tx_batch_add_record(batch, index);
	}
	cursor->batch_rows = Min(cursor->batch_rows * 2, TX_GROUP_ROWS);
	return batch;
}

static void
load_records(TxCursor *cursor)
{
	TxBatch *batch = collect_records(cursor);
	int ncolumns = cursor->shared->desc->ncolumns;
	int64 *prefixes;
	Datum *versions;
	Datum *keys;

	if (batch == NULL)
		return;
	prefixes = MemoryContextAlloc(batch->context, batch->nrows * (2 + ncolumns) * sizeof(Datum));
	versions = (Datum *) prefixes + batch->nrows;
	keys = versions + batch->nrows;
	for (int i = 0; i < batch->nrows; i++)
	{
		const TxRecord *record = tx_batch_record(batch, i);

		prefixes[i] = record->prefix;
		versions[i] = Int64GetDatum(tx_merge_source_version(&cursor->source, record->version));
		tx_record_key(batch->schema, record, keys + i * ncolumns);
	}
	cursor->batch = batch;
	cursor->end = batch->nrows;
	cursor->prefixes = prefixes;
	cursor->versions = versions;
	cursor->keys = keys;
	tx_cursor_move(cursor, 0);
}

void
tx_cursor_next_batch(TxCursor *cursor)
{
	if (cursor->batch != NULL)
		tx_batch_release(cursor->batch);
	cursor->batch = NULL;
	cursor->key = NULL;
	cursor->hidden = NULL;
	if (cursor->source.run != NULL)
		load_records(cursor);
	else
		find_next_group(cursor);
}

void
tx_cursor_start(TxCursor *cursor, const TxCursorShared *shared, const TxMergeSource *source)
{
	*cursor = (TxCursor){
		.shared = shared, .source = *source, .next_index = -1, .batch_rows = FIRST_BATCH_ROWS};
	Assert((source->run != NULL) != (source->nfiles > 0));
	Assert(!source->skippable || (source->run == NULL && shared->spec.skip_group != NULL));
	if (source->run != NULL)
		find_places(cursor);
	tx_cursor_next_batch(cursor);
}

static inline bool
is_before(const TxCursor *cursor, int position, int64 prefix, const Datum *key)
{
	if (cursor->prefixes[position] != prefix)
		return cursor->prefixes[position] < prefix;
	return tx_compare_prefixed(cursor->shared->desc, prefix, tx_cursor_key_at(cursor, position),
							   prefix, key) < 0;
}

/* Gallops, so that the cost goes by the logarithm of the distance. */
int
tx_cursor_search(const TxCursor *cursor, int from, int64 prefix, const Datum *key)
{
	int low = from;
	int high = from;

	Assert(cursor->batch != NULL && from <= cursor->end);
	for (int step = 1; high < cursor->end && is_before(cursor, high, prefix, key); step *= 2)
	{
		low = high + 1;
		high += step;
	}
	high = Min(high, cursor->end);
	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (is_before(cursor, middle, prefix, key))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int
tx_cursor_alone_until(const TxCursor *cursor, const TxCursor *rival)
{
	bool unique = (cursor->source.flags & TX_FILE_UNIQUE_KEYS) != 0;
	int end = cursor->position;

	Assert(cursor->batch != NULL && rival != cursor);
	if (unique && cursor->hidden == NULL)
		return rival == NULL ? cursor->end :
							   tx_cursor_search(cursor, end, rival->prefix, rival->key);

	for (; end < cursor->end; end++)
	{
		if ((cursor->hidden != NULL && cursor->hidden[end]) ||
			(rival != NULL && !is_before(cursor, end, rival->prefix, rival->key)))
			break;

		/* The last key of a batch may go on in the next. */
		if (!unique && (end + 1 == cursor->end || !is_before(cursor, end, cursor->prefixes[end + 1],
															 tx_cursor_key_at(cursor, end + 1))))
			break;
	}
	return end;
}
