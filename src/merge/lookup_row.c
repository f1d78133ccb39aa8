/*
 * lookup_row.c
 *	  Folds the records that a lookup has found into the key's row.
 *
 * They are read oldest first, one at a time, so a key's history may be of any length.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "merge/engine.h"
#include "merge/lookup_state.h"

/* A base has forgotten when its keys were written, so this asks the records themselves. */
static bool
was_written(TxLookup *lookup)
{
	bool written;

	tx_lookup_search_own_writes(lookup);
	tx_lookup_search_versions(lookup, lookup->view->written_after);
	written = lookup->stretches != NIL;
	lookup->stretches = NIL;
	lookup->floor = NULL;
	return written;
}

static void
note_origin(const TxStretch *stretch, TxRow *row, TxOrigin *origin)
{
	row->version = tx_merge_source_row_version(&stretch->source, row->version);
	origin->file = stretch->file;
	origin->position =
		stretch->file ? stretch->first : tx_stretch_index_in_run(stretch, stretch->first);
	origin->own = stretch->source.own;
}

static void
start_row(TxLookup *lookup, const TxStretch *stretch, TxOrigin *origin)
{
	TxRow *row = &lookup->folder.row;

	Assert(lookup->unread.count == 0);
	if (lookup->spares_text && stretch->file != NULL)
		tx_read_all_but_text(lookup->folder.schema, tx_lookup_file(lookup, stretch->file),
							 stretch->first, row, &lookup->unread);
	else if (!lookup->spares_reading || stretch->file == NULL)
		tx_lookup_read_record(lookup, stretch, stretch->first, true, row);
	else if (list_length(lookup->stretches) == 1 && stretch->end - stretch->first == 1)
		tx_file_read_row(tx_lookup_file(lookup, stretch->file), stretch->first, lookup->columns,
						 false, row);
	else
		tx_read_small_values(lookup->folder.schema, tx_lookup_file(lookup, stretch->file),
							 stretch->first, lookup->columns, row, &lookup->unread);

	/* Even a DELETE has the defaults of columns that were added before it was flushed. */
	if (row->flags & TX_RECORD_DELETE)
		lookup->unread.count = 0;
	note_origin(stretch, row, origin);
}

static void
fill_unread(TxLookup *lookup, int index)
{
	tx_unread_fill(&lookup->unread, index, tx_lookup_file(lookup, &lookup->unread.file),
				   &lookup->folder.row);
}

static void
start_from_memo(TxLookup *lookup, TxOrigin *origin)
{
	tx_row_copy(lookup->folder.schema, &lookup->memo->row, &lookup->folder.row);
	*origin = (TxOrigin){NULL, lookup->memo->index, true, lookup->memo->folded};
	lookup->unread = lookup->memo->unread;
	for (int i = lookup->unread.count - 1; i >= 0; i--)
		if (!lookup->spares_reading || bms_is_member(lookup->unread.attnos[i], lookup->columns))
			fill_unread(lookup, i);
}

static void
apply_record(TxLookup *lookup, const TxStretch *stretch, TxOrigin *origin)
{
	TxRow *record = &lookup->folder.record;

	tx_lookup_read_record(lookup, stretch, stretch->first, true, record);
	note_origin(stretch, record, origin);
	for (int i = lookup->unread.count - 1; i >= 0; i--)
	{
		TxEffect effect = tx_engine_effect(lookup->folder.schema, record->flags, record->detail,
										   &lookup->unread.attnos[i], 1);

		if (effect == TX_EFFECT_REPLACES)
			tx_unread_forget(&lookup->unread, i);
		else if (effect == TX_EFFECT_FOLDS)
			fill_unread(lookup, i);
	}
	tx_folder_apply(&lookup->folder);
}

static TxRecordTime
time_of_record(const TxStretch *stretch, const TxRow *record)
{
	const TxMergeSource *source = &stretch->source;

	if (source->committed_at != 0)
		return (TxRecordTime){source->committed_at, source->own};
	return (TxRecordTime){
		stretch->file != NULL ?
			record->row_number :
			*tx_record_time(
				source->run->records[tx_stretch_index_in_run(stretch, stretch->first)])};
}

/* Returns whether the record has been dealt with.  A delete that loses to a row is ignored like
 * any. */
static pg_noinline bool
settle_contest(TxLookup *lookup, const TxStretch *stretch, bool *live)
{
	TxRemembered *remembered = &lookup->remembered;
	TxRow *record = &lookup->folder.record;

	if (!remembered->exists)
	{
		if (stretch->source.flags & TX_FILE_NO_DELETES)
			return false;
		tx_lookup_read_record(lookup, stretch, stretch->first, false, record);
		if ((record->flags & TX_RECORD_REMEMBERED) == 0)
			return false;
	}
	tx_lookup_read_record(lookup, stretch, stretch->first, true, record);
	if (!tx_remembered_contest(remembered, *live ? &lookup->folder.row : NULL, record,
							   time_of_record(stretch, record)))
	{
		if (*live)
			return false;
		lookup->hangs_on_time |= stretch->source.own && remembered->own_retention < 0;
	}
	else if ((record->flags & TX_RECORD_DELETE) == 0)
		return false;
	*live = false;
	lookup->unread.count = 0;
	return true;
}

/* Returns whether the key is live.  Every record past the floor is PARTIAL. */
static bool
fold_stretches(TxLookup *lookup, TxOrigin *origin)
{
	TxFolder *folder = &lookup->folder;
	binaryheap *queue = tx_lookup_queue_stretches(lookup);
	bool past_floor = lookup->floor == NULL || lookup->memo != NULL;
	bool live = lookup->memo != NULL;

	MemoryContextSwitchTo(folder->context);
	origin->folded = 0;
	lookup->unread.count = 0;
	if (lookup->memo != NULL)
		start_from_memo(lookup, origin);
	while (!binaryheap_empty(queue))
	{
		TxStretch *stretch = (TxStretch *) DatumGetPointer(binaryheap_first(queue));

		past_floor |= stretch == lookup->floor;
		if (!past_floor ||
			(unlikely(folder->schema->remembers) && settle_contest(lookup, stretch, &live)))
			tx_folder_reset(folder);
		else if (live)
		{
			origin->folded += origin->folded < PG_INT32_MAX;
			apply_record(lookup, stretch, origin);
		}
		else
		{
			origin->folded = 0;
			start_row(lookup, stretch, origin);
			live = (folder->row.flags & TX_RECORD_DELETE) == 0;
		}
		tx_lookup_pass_oldest_record(lookup, queue);
	}
	origin->unread = lookup->unread.count > 0 ? &lookup->unread : NULL;
	return live;
}

static const TxFoldMemo *
find_memo(const TxLookup *lookup)
{
	const TxSchema *schema = lookup->view->schema;
	const TxFoldMemo *memo = tx_fold_memo_find(lookup->view, &lookup->folder, lookup->hash);
	Datum key[TX_MAX_KEY_COLUMNS];

	if (memo == NULL)
		return NULL;
	tx_record_key(schema, lookup->view->buffer->records[memo->index], key);
	return tx_key_compare(&schema->key, key, lookup->key, schema->key.ncolumns) == 0 ? memo : NULL;
}

/* Never zero.  Of the stretches from this one on, and of the versions that they may hide. */
static uint64
footing_from(const TxLookup *lookup, int first)
{
	const TxVisibility *visibility = &lookup->view->visibility;
	uint64 footing = 0;
	ListCell *cell;

	for_each_from(cell, lookup->stretches, first)
	{
		const TxStretch *stretch = lfirst(cell);
		int64 facts[] = {(int64) footing, stretch->file != NULL ? (int64) stretch->file->number : 0,
						 stretch->version, stretch->end - stretch->first};

		footing = hash_bytes_extended((unsigned char *) facts, sizeof(facts), 0);
		if (stretch->file != NULL && stretch->source.filtered && visibility->nhidden > 0)
			footing = hash_bytes_extended((unsigned char *) visibility->hidden,
										  visibility->nhidden * (int) sizeof(TxVersion), footing);
	}
	return footing | 1;
}

/* Finds the records that make the row.  Returns what a memo of the result would need to say. */
static TxFoldMemo
search_for_row(TxLookup *lookup, const TxFoldMemo *memo)
{
	TxFoldMemo found = {-1, Min(lookup->view->command, lookup->view->last_own_command + 1)};
	const TxStretch *newest;
	int nown;

	lookup->stretches = NIL;
	lookup->floor = NULL;
	lookup->memo = memo;
	tx_lookup_search_own_writes(lookup);
	nown = list_length(lookup->stretches);
	newest = nown > 0 ? linitial(lookup->stretches) : NULL;
	if (newest != NULL && newest->file == NULL)
		found.index = linitial_int(newest->indexes);
	if (lookup->floor != NULL)
		lookup->memo = NULL;
	else if (memo == NULL || memo->footing != 0)
	{
		tx_lookup_search_committed(lookup);
		found.footing = nown > 0 || memo != NULL ? footing_from(lookup, nown) : 0;
		if (memo != NULL && memo->footing != found.footing)
			return search_for_row(lookup, NULL);
	}
	if (lookup->memo != NULL)
		lookup->stretches = list_truncate(lookup->stretches, nown);
	return found;
}

static const TxRow *
look_up_row(TxLookup *lookup, const Datum *key, bool spares_text, TxOrigin *origin)
{
	MemoryContext caller = tx_lookup_begin_call(lookup, key, TX_REACH_ROW);
	TxRow *row = &lookup->folder.row;
	TxOrigin unwanted;
	bool live = false;

	lookup->spares_text = spares_text;
	if (origin == NULL)
		origin = &unwanted;
	if (!lookup->view->incremental || was_written(lookup))
	{
		TxFoldMemo found = search_for_row(lookup, find_memo(lookup));
		int32 remembered = lookup->memo != NULL ? lookup->memo->folded : 0;

		live = (lookup->stretches != NIL || lookup->memo != NULL) && fold_stretches(lookup, origin);
		if (live && origin->folded - remembered >= TX_MIN_MEMO_CHAIN && found.index >= 0 &&
			!lookup->passed_own_write && !lookup->hangs_on_time)
		{
			found.folded = origin->folded;
			found.unread = lookup->unread;
			tx_fold_memo_keep(lookup->view, &lookup->folder, lookup->hash, &found);
		}
	}
	MemoryContextSwitchTo(caller);
	if (!live)
		return NULL;
	lookup->stats->rows_folded += origin->folded > 0;
	row->flags = 0;
	row->detail = NULL;
	return row;
}

const TxRow *
tx_lookup_row(TxLookup *lookup, const Datum *key, TxOrigin *origin)
{
	return look_up_row(lookup, key, false, origin);
}

const TxRow *
tx_lookup_row_but_text(TxLookup *lookup, const Datum *key, TxOrigin *origin)
{
	Assert(lookup->folder.all_columns && origin != NULL);
	return look_up_row(lookup, key, true, origin);
}

const TxRemembered *
tx_lookup_remembered(const TxLookup *lookup)
{
	return lookup->remembered.exists ? &lookup->remembered : NULL;
}

bool
tx_lookup_hangs_on_time(const TxLookup *lookup)
{
	return lookup->hangs_on_time;
}

const TxRow *
tx_lookup_base_row(TxLookup *lookup, const Datum *key, const TxBaseRows *rows, int index,
				   TxOrigin *origin)
{
	MemoryContext caller = tx_lookup_begin_call(lookup, key, TX_REACH_ROW);
	TxStretch stretch = {.source = rows->source,
						 .file = rows->file,
						 .first = rows->first + index,
						 .end = rows->first + index + 1,
						 .version = rows->source.version};
	TxRow *row = &lookup->folder.row;

	Assert(!lookup->view->incremental && (rows->source.flags & TX_FILE_NO_DELETES));
	tx_lookup_add_stretch(lookup, &stretch, true);
	(void) fold_stretches(lookup, origin);
	MemoryContextSwitchTo(caller);
	row->flags = 0;
	row->detail = NULL;
	return row;
}
