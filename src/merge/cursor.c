/*
 * cursor.c
 *	  Moves through the files or the run of one source, batch by batch.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "merge/cursor.h"

/* A run's batches start small and double, since many reads want only a few rows. */
#define FIRST_BATCH_ROWS 32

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
	if ((cursor->source.flags & TX_FILE_UNIQUE_KEYS) == 0 && cursor->marks == NULL)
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

static bool
is_within_bounds(const TxCursor *cursor)
{
	const TxCursorShared *shared = cursor->shared;

	/* A group ends no higher than the next one starts, which spares decoding its last key. */
	return !tx_key_is_below(shared->desc, cursor->key, &shared->spec.lower) &&
		   (shared->spec.upper.ncolumns == 0 || cursor->range.group + 1 < cursor->range.end_group ||
			!tx_key_is_above(shared->desc,
							 tx_file_last_key(cursor->range.reader, cursor->range.group),
							 &shared->spec.upper));
}

/* Decodes all keys, and narrows rows first .. end - 1 to the bounds. */
static void
trim_to_bounds(TxCursor *cursor, int *first, int *end)
{
	const TxCursorShared *shared = cursor->shared;
	int low = *first;
	int high = *end;

	cursor->keys = tx_batch_keys(cursor->batch, NULL, cursor->batch->nrows);
	while (shared->spec.lower.ncolumns > 0 && low < high)
	{
		int middle = low + (high - low) / 2;

		if (tx_key_is_below(shared->desc, tx_cursor_key_at(cursor, middle), &shared->spec.lower))
			low = middle + 1;
		else
			high = middle;
	}
	*first = low;
	while (shared->spec.upper.ncolumns > 0 && low < *end)
	{
		int middle = low + (*end - low) / 2;

		if (tx_key_is_above(shared->desc, tx_cursor_key_at(cursor, middle), &shared->spec.upper))
			*end = middle;
		else
			low = middle + 1;
	}
}

static const TxGroupMarks *
marks_of_group(const TxCursor *cursor)
{
	return tx_marks_of_group(cursor->marks, cursor->range.file, cursor->range.reader,
							 cursor->range.group);
}

static const TxVersion *
stored_versions(TxBatch *batch)
{
	return (const TxVersion *) tx_batch_column(batch, TX_ATTR_VERSION)->values;
}

static void
drop_hidden(const TxCursor *cursor, int first, int end, uint64 *counting)
{
	const TxVersion *stored = stored_versions(cursor->batch);

	for (int i = first; i < end; i++)
		if (!tx_merge_source_shows(cursor->shared->view, &cursor->source, stored[i]))
			tx_clear_bit(counting, i);
}

static inline bool
has_only_whole_records(const TxMergeSource *source)
{
	return (source->flags & TX_FILE_NO_DELETES) && (source->flags & TX_FILE_NO_PARTIALS);
}

static inline void
tell_kinds(const TxCursor *cursor, const TxGroupMarks *marks, const uint64 *counting,
		   TxGroupKinds *restrict kinds)
{
	const uint64 *dead = tx_marked_rows(marks, TX_MARK_DEAD);
	const uint64 *patched = tx_marked_rows(marks, TX_MARK_PATCHED);

	for (int i = 0; i < TX_ROW_WORDS; i++)
	{
		kinds->alive[i] = counting[i] & ~dead[i];
		kinds->patched[i] = kinds->alive[i] & patched[i];
		kinds->partials[i] = 0;
	}
	if (!has_only_whole_records(&cursor->source))
	{
		TxRowBits deletes = {0};

		if ((cursor->source.flags & TX_FILE_NO_DELETES) == 0)
			tx_batch_find_flag(cursor->batch, TX_RECORD_DELETE, deletes);
		if ((cursor->source.flags & TX_FILE_NO_PARTIALS) == 0)
			tx_batch_find_flag(cursor->batch, TX_RECORD_PARTIAL, kinds->partials);
		for (int i = 0; i < TX_ROW_WORDS; i++)
		{
			/* A record that standings leave, and that is not patched, is a row. */
			if (cursor->source.standing)
				kinds->partials[i] &= kinds->patched[i];

			/* Those that compete by version, or whose older records have no marks, are merged. */
			if (cursor->batch->schema->remembers || cursor->source.standing)
				deletes[i] &= ~(kinds->partials[i] | kinds->patched[i]);
			kinds->alive[i] &= ~deletes[i];
			kinds->patched[i] &= kinds->alive[i];
			kinds->partials[i] &= kinds->alive[i];
		}
	}
}

/* Whether the marks tell all there is to know of the group's records. */
static inline bool
is_plain_group(const TxCursor *cursor)
{
	return (has_only_whole_records(&cursor->source) || cursor->source.standing) &&
		   !cursor->source.filtered && is_within_bounds(cursor);
}

int64
tx_cursor_pass_plain_groups(TxCursor *cursor)
{
	int64 npatched = 0;

	Assert(cursor->batch == NULL && cursor->key != NULL);
	Assert(!cursor->source.skippable && !cursor->source.standing);
	if (!is_plain_group(cursor))
		return -1;

	/* Only the last may go past the upper bound. */
	do
	{
		const TxGroupMarks *marks = marks_of_group(cursor);

		if (marks->bits[TX_MARK_PATCHED] != NULL)
			npatched += tx_count_bits_but(marks->bits[TX_MARK_PATCHED],
										  tx_marked_rows(marks, TX_MARK_DEAD));
	} while (++cursor->range.group + 1 < cursor->range.end_group);
	cursor->range.group--;
	tx_cursor_next_batch(cursor);
	return npatched;
}

void
tx_cursor_survey_group(TxCursor *cursor, TxGroupKinds *kinds)
{
	const TxGroupMarks *marks = marks_of_group(cursor);
	bool within = is_within_bounds(cursor);
	int first = 0;
	int end = tx_file_group_rows(cursor->range.reader, cursor->range.group);
	TxRowBits counting = {0};

	Assert(cursor->batch == NULL && cursor->key != NULL);
	if (!within || cursor->source.filtered || !has_only_whole_records(&cursor->source))
		cursor->batch = batch_of_group(cursor);
	if (!within)
		trim_to_bounds(cursor, &first, &end);
	tx_set_bits(counting, first, end);
	if (cursor->source.filtered)
		drop_hidden(cursor, first, end, counting);
	tell_kinds(cursor, marks, counting, kinds);
}

/*
 * Hands on the records that are rows, drops the dead, and leaves those that must be merged. Returns
 * whether any is left.
 */
static bool
sort_out_by_marks(TxCursor *cursor, const TxGroupMarks *marks, uint64 *counting)
{
	const TxCursorShared *shared = cursor->shared;
	uint64 *survivors = tx_slices_survivors(shared->slices, cursor->batch);
	const uint64 *no_rows = counting;
	TxGroupKinds kinds;
	uint64 any = 0;

	if (marks->bits[TX_MARK_DEAD] != NULL)
		shared->spec.stats->waste += tx_count_bits(marks->bits[TX_MARK_DEAD], TX_GROUP_ROWS);
	tell_kinds(cursor, marks, counting, &kinds);
	if (shared->partials == TX_PARTIALS_MERGED)
		for (int i = 0; i < TX_ROW_WORDS; i++)
		{
			counting[i] = kinds.partials[i] | kinds.patched[i];
			any |= counting[i];
		}
	else
	{
		no_rows = shared->partials == TX_PARTIALS_IGNORED ? kinds.partials : kinds.patched;
		if ((cursor->source.flags & TX_FILE_NO_PARTIALS) == 0)
			shared->spec.stats->waste += tx_count_bits(kinds.partials, TX_GROUP_ROWS);
	}
	if (survivors != NULL)
		for (int i = 0, nwords = (cursor->batch->nrows + 63) / 64; i < nwords; i++)
			survivors[i] |= kinds.alive[i] & ~no_rows[i];
	return any != 0;
}

/* Makes the cursor stop at just these records. */
static void
list_records(TxCursor *cursor, const uint64 *counting, const struct TxSparseKeys *sparse)
{
	const TxKeyDesc *desc = cursor->shared->desc;
	TxBatch *batch = cursor->batch;
	MemoryContext caller = MemoryContextSwitchTo(batch->context);
	uint16 rows[TX_GROUP_ROWS + TX_LIST_SLACK];
	int count = sparse != NULL ? tx_list_few_bits(counting, 0, batch->nrows, 0, rows) :
								 tx_list_bits(counting, batch->nrows, rows);

	cursor->end = count;
	cursor->rows = memcpy(palloc(count * sizeof(uint16)), rows, count * sizeof(uint16));
	if (sparse != NULL)
	{
		Datum *keys = palloc(count * desc->ncolumns * sizeof(Datum));

		tx_sparse_keys_read(sparse, desc, rows, count, keys);
		cursor->keys = tx_keys_with_prefixes(desc, keys, count);
	}
	else if (count > 0)
		cursor->keys = tx_batch_keys(batch, rows, count);
	MemoryContextSwitchTo(caller);
}

/* Hands on the live rows of a group that has nothing to merge, and moves on; else false. */
static bool
hand_on_group(TxCursor *cursor, const TxGroupMarks *marks)
{
	const TxCursorShared *shared = cursor->shared;

	if ((shared->partials == TX_PARTIALS_MERGED && marks->bits[TX_MARK_PATCHED] != NULL) ||
		!is_plain_group(cursor))
		return false;
	shared->spec.stats->waste += tx_slices_add_group(
		shared->slices, batch_of_group(cursor), tx_marked_rows(marks, TX_MARK_DEAD),
		shared->partials == TX_PARTIALS_AS_WHOLE ? tx_marked_rows(marks, TX_MARK_PATCHED) :
												   tx_no_bits);
	tx_cursor_next_batch(cursor);
	return true;
}

void
tx_cursor_load(TxCursor *cursor)
{
	const TxGroupMarks *marks = cursor->marks != NULL ? marks_of_group(cursor) : NULL;
	bool stops_at_all = marks == NULL && !cursor->source.filtered;
	int first = 0;

	Assert(cursor->batch == NULL && cursor->key != NULL);
	if (marks != NULL && hand_on_group(cursor, marks))
		return;
	cursor->batch = batch_of_group(cursor);
	cursor->end = cursor->batch->nrows;
	if (stops_at_all || !is_within_bounds(cursor))
		trim_to_bounds(cursor, &first, &cursor->end);
	if (!stops_at_all)
	{
		TxRowBits counting = {0};

		tx_set_bits(counting, first, cursor->end);
		if (cursor->source.filtered)
			drop_hidden(cursor, first, cursor->end, counting);
		first = cursor->end = 0;
		if (marks == NULL || sort_out_by_marks(cursor, marks, counting))
			list_records(cursor, counting, marks != NULL ? marks->keys : NULL);
	}
	if (cursor->source.version == TX_VERSION_VARIES && first < cursor->end)
		cursor->versions = stored_versions(cursor->batch);
	tx_cursor_move(cursor, first);
}

static bool
group_is_alone(const TxCursor *cursor, const TxCursor *rival)
{
	const TxKeyDesc *desc = cursor->shared->desc;

	if (cursor->marks != NULL)
	{
		const TxGroupMarks *marks = marks_of_group(cursor);
		TxPartialsUse use = cursor->shared->partials;

		if (marks->bits[TX_MARK_DEAD] != NULL ||
			(marks->bits[TX_MARK_PATCHED] != NULL && use != TX_PARTIALS_IGNORED))
			return false;
		if (cursor->source.flags & TX_FILE_NO_PARTIALS)
			return true;
		if (use != TX_PARTIALS_MERGED)
			return use == TX_PARTIALS_AS_WHOLE;
	}
	return (cursor->source.flags & TX_FILE_UNIQUE_KEYS) &&
		   (rival == NULL ||
			tx_key_compare(desc, tx_file_last_key(cursor->range.reader, cursor->range.group),
						   rival->key, desc->ncolumns) < 0);
}

TxBatch *
tx_cursor_take_group(TxCursor *cursor, const TxCursor *rival)
{
	TxBatch *batch;

	Assert(cursor->batch == NULL && cursor->source.run == NULL);
	if (cursor->source.filtered || !is_within_bounds(cursor) || !group_is_alone(cursor, rival))
		return NULL;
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
	TxMarker *marker = source->own ? NULL : cursor->shared->marker;
	uint8 ignored = cursor->shared->partials == TX_PARTIALS_IGNORED ? TX_RECORD_PARTIAL : 0;
	TxBatch *batch = NULL;

	if (cursor->place < cursor->end_place && cursor->covered != run->order->covered)
		find_places(cursor);
	for (; cursor->place < cursor->end_place; cursor->place++)
	{
		int index = run->order->indexes[cursor->place];
		const TxRecord *record = run->records[index];

		tx_memrun_prefetch(run, run->order->indexes, cursor->place, cursor->end_place);
		cursor->next_index = index;
		if (batch != NULL && tx_batch_is_full(batch))
			break;
		if (index >= source->count || record->dead ||
			!tx_merge_source_shows(cursor->shared->view, source, record->version) ||
			(marker != NULL &&
			 tx_marker_finds_replacement(marker, record, cursor->shared->partials)))
			continue;

		/* Only those that lie on a file's row are ignored. */
		if ((record->flags & ignored) &&
			!tx_records_share_key(cursor->shared->view->schema, cursor->last_taken, record))
			continue;
		cursor->last_taken = record;
		if (batch == NULL)
			batch =
				tx_batch_for_records(cursor->shared->pool, source,
									 Min(cursor->batch_rows, cursor->end_place - cursor->place));
		tx_batch_add_record(batch, index);
	}
	cursor->batch_rows = Min(cursor->batch_rows * 2, TX_GROUP_ROWS);
	return batch;
}

/*
 * In a run that nothing else follows, a key's only record needs no merging unless it is PARTIAL:
 * marks hide the others.  Hands on those rows, and lists the rest.  The last is always listed,
 * since its key may go on in the next batch.
 */
static int
sort_out_run(const TxCursor *cursor, TxBatch *batch, const TxRecord *previous, uint16 *rows)
{
	const TxCursorShared *shared = cursor->shared;
	uint64 *survivors = tx_slices_survivors(shared->slices, batch);
	uint8 merged = shared->partials == TX_PARTIALS_AS_WHOLE ? 0 : TX_RECORD_PARTIAL;
	int count = 0;

	for (int i = 0; i < batch->nrows; i++)
	{
		const TxRecord *record = tx_batch_record(batch, i);

		if ((record->flags & merged) || i + 1 == batch->nrows ||
			tx_batch_record(batch, i + 1)->hash == record->hash ||
			(previous != NULL && previous->hash == record->hash))
			rows[count++] = i;
		else if ((record->flags & TX_RECORD_DELETE) == 0)
			tx_set_bit(survivors, i);
		previous = record;
	}
	return count;
}

/* Under marks, the cursor gets a list of the batch's records that it stops at. */
static void
list_run_records(TxCursor *cursor, const TxRecord *previous)
{
	TxBatch *batch = cursor->batch;
	uint16 *rows = MemoryContextAlloc(batch->context, batch->nrows * sizeof(uint16));

	cursor->rows = rows;
	if (tx_marker_run_is_newest(cursor->shared->marker, cursor->shared->partials))
		cursor->end = sort_out_run(cursor, batch, previous, rows);
	else
		for (int i = 0; i < batch->nrows; i++)
			rows[i] = i;
}

static void
load_records(TxCursor *cursor)
{
	const TxRecord *previous = cursor->last_taken;
	TxBatch *batch = collect_records(cursor);
	int ncolumns = cursor->shared->desc->ncolumns;
	TxVersion *versions;
	Datum *flags;
	int64 *prefixes;
	Datum *keys;

	if (batch == NULL)
		return;
	cursor->batch = batch;
	cursor->end = batch->nrows;
	if (cursor->shared->marker != NULL)
		list_run_records(cursor, previous);

	/* The first two go by row, and are set only where the cursor stops. */
	versions = MemoryContextAlloc(
		batch->context, (2 * batch->nrows + cursor->end * (1 + ncolumns)) * sizeof(Datum));
	flags = (Datum *) (versions + batch->nrows);
	prefixes = (int64 *) (flags + batch->nrows);
	keys = (Datum *) (prefixes + cursor->end);
	for (int i = 0; i < cursor->end; i++)
	{
		int row = tx_cursor_row(cursor, i);
		const TxRecord *record = tx_batch_record(batch, row);

		versions[row] = tx_merge_source_version(&cursor->source, record->version);
		flags[row] = record->flags;
		prefixes[i] = record->prefix;
		tx_record_key(batch->schema, record, keys + i * ncolumns);
	}
	batch->state->record_flags = flags;
	cursor->keys = (TxBatchKeys){prefixes, keys};
	cursor->versions = versions;
	tx_cursor_move(cursor, 0);
}

void
tx_cursor_next_batch(TxCursor *cursor)
{
	if (cursor->batch != NULL)
		tx_batch_release(cursor->batch);
	cursor->batch = NULL;
	cursor->key = NULL;
	cursor->rows = NULL;
	cursor->versions = NULL;
	cursor->paired_until = 0;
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
	else if (shared->marker != NULL)
		cursor->marks = tx_file_marks_create(shared->marker, &cursor->source);
	tx_cursor_next_batch(cursor);
}

void
tx_cursor_copy_record(TxCursor *cursor, int from, int to)
{
	Assert(cursor->shared->marker != NULL && cursor->rows != NULL);
	unconstify(uint16 *, cursor->rows)[to] = cursor->rows[from];
	unconstify(int64 *, cursor->keys.prefixes)[to] = cursor->keys.prefixes[from];
	memmove(unconstify(Datum *, tx_cursor_key_at(cursor, to)), tx_cursor_key_at(cursor, from),
			cursor->shared->desc->ncolumns * sizeof(Datum));
}

int
tx_cursor_alone_until(const TxCursor *cursor, const TxCursor *rival)
{
	const TxKeyDesc *desc = cursor->shared->desc;
	const TxBatchKeys *keys = &cursor->keys;
	bool unique = (cursor->source.flags & TX_FILE_UNIQUE_KEYS) != 0;
	int end = cursor->position;
	int offset = tx_cursor_row(cursor, end) - end;

	Assert(cursor->batch != NULL && rival != cursor);
	if (unique && cursor->rows == NULL)
		return rival == NULL ? cursor->end :
							   tx_cursor_search(cursor, end, rival->prefix, rival->key);

	for (; end < cursor->end && tx_cursor_row(cursor, end) == end + offset; end++)
	{
		if (rival != NULL && tx_keys_compare(desc, keys, end, rival->prefix, rival->key) >= 0)
			break;

		/* The last key of a batch may go on in the next. */
		if (!unique &&
			(end + 1 == cursor->end || tx_keys_compare(desc, keys, end, keys->prefixes[end + 1],
													   tx_cursor_key_at(cursor, end + 1)) >= 0))
			break;
	}
	return end;
}
