/*
 * lookup.c
 *	  Finds one key's records, newest first, as far back as one that replaces the row.
 *
 * Each source that has the key gives a stretch of records.  The stretches are then folded oldest
 * first, a record at a time, so a key's history may be of any length.
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "compat.h"
#include "merge/engine.h"
#include "merge/fold.h"
#include "merge/fold_memo.h"
#include "merge/lookup.h"
#include "merge/source.h"
#include "merge/unread.h"

/* Bounds the memory of a long series of lookups; past it, all files are opened afresh. */
#define MAX_OPEN_FILES 1024

typedef struct OpenFile
{
	uint64 number;
	TxFileReader *reader;
	char status;
} OpenFile;

#define SH_PREFIX open_files
#define SH_ELEMENT_TYPE OpenFile
#define SH_KEY_TYPE uint64
#define SH_KEY number
#define SH_HASH_KEY(table, key) ((uint32) (key)) /* file numbers are random */
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "common/hashfn.h"
#include "lib/simplehash.h"

/* The key's records in one source: places first .. end - 1, not all of which need count. */
typedef struct Stretch
{
	TxMergeSource source;
	const TxFile *file;
	List *indexes; /* in a run, place i is record indexes[length - 1 - i] */
	int64 first;
	int64 end;
	TxVersion version; /* of the record at `first` */
} Stretch;

/* How far back a search goes. */
typedef enum Reach
{
	REACH_NEWEST,
	REACH_ROW,	   /* to a record that is not PARTIAL */
	REACH_COMMAND, /* to an own write of a command before `since` */
	REACH_ALL
} Reach;

struct TxLookup
{
	TxView *view;
	const Bitmapset *columns;
	bool spares_reading;
	TxReadStats *stats;
	TxReadStats unwanted_stats;
	MemoryContext parent;
	MemoryContext files_context;
	open_files_hash *files;
	TxFolder folder;

	/* For one call. */
	MemoryContext context;
	const Datum *key;
	uint64 hash;
	int bucket;
	Reach reach;
	CommandId since;
	List *stretches;
	const Stretch *floor;	/* it starts with the newest record found that ends the search */
	const TxFoldMemo *memo; /* stands for the own records up to its index; or NULL */
	bool passed_own_write;	/* one that the view hides, though it shows a later one */
	TxUnread unread;		/* of the folder's row */
	TxRemembered remembered;
	bool hangs_on_time;
};

TxLookup *
tx_lookup_begin(TxView *view, const Bitmapset *columns, bool all_columns, TxReadStats *stats)
{
	TxLookup *lookup = palloc0(sizeof(TxLookup));

	lookup->view = view;
	lookup->columns = bms_copy(columns);
	lookup->folder.all_columns = all_columns;
	lookup->stats = stats != NULL ? stats : &lookup->unwanted_stats;
	lookup->parent = CurrentMemoryContext;
	return lookup;
}

void
tx_lookup_spare_reading(TxLookup *lookup)
{
	lookup->spares_reading = lookup->folder.all_columns;
}

/* Switches to the call's memory context, and returns the caller's. */
static MemoryContext
begin_call(TxLookup *lookup, const Datum *key, Reach reach)
{
	MemoryContext caller = MemoryContextSwitchTo(lookup->parent);
	TxSchema *schema = lookup->view->schema;

	if (lookup->context == NULL)
		lookup->context =
			AllocSetContextCreate(lookup->parent, "txtable lookup", ALLOCSET_DEFAULT_SIZES);
	if (lookup->folder.schema == NULL)
	{
		if (schema->remembers)
			tx_remembered_init(&lookup->remembered, schema);
		tx_folder_init(&lookup->folder, schema, lookup->columns, lookup->folder.all_columns, true);
	}
	Assert(lookup->folder.schema == schema);
	MemoryContextReset(lookup->context);
	tx_folder_reset(&lookup->folder);
	MemoryContextSwitchTo(lookup->context);

	lookup->key = key;
	lookup->hash = tx_key_hash(&schema->key, key, &lookup->bucket);
	lookup->reach = reach;
	lookup->memo = NULL;
	lookup->passed_own_write = lookup->remembered.exists = lookup->hangs_on_time = false;
	lookup->stretches = NIL;
	lookup->floor = NULL;
	return caller;
}

TxFileReader *
tx_lookup_file(TxLookup *lookup, const TxFile *file)
{
	OpenFile *entry = lookup->files ? open_files_lookup(lookup->files, file->number) : NULL;
	MemoryContext caller;
	TxFileReader *reader;
	bool found;

	if (entry != NULL)
		return entry->reader;
	if (lookup->files_context == NULL)
		lookup->files_context =
			AllocSetContextCreate(lookup->parent, "txtable lookup files", ALLOCSET_DEFAULT_SIZES);
	if (lookup->files == NULL || lookup->files->members >= MAX_OPEN_FILES)
	{
		lookup->files = NULL;
		MemoryContextReset(lookup->files_context);
		lookup->files = open_files_create(lookup->files_context, 12, NULL);
	}
	caller = MemoryContextSwitchTo(lookup->files_context);
	reader = tx_view_open_file(lookup->view, file);
	open_files_insert(lookup->files, file->number, &found)->reader = reader;
	MemoryContextSwitchTo(caller);
	return reader;
}

static inline int
index_in_run(const Stretch *stretch, int64 place)
{
	return list_nth_int(stretch->indexes, list_length(stretch->indexes) - 1 - place);
}

/* With values, or with its hidden columns only.  Allocates in the current memory context. */
static void
read_record(TxLookup *lookup, const Stretch *stretch, int64 place, bool values, TxRow *row)
{
	const TxFolder *folder = &lookup->folder;

	CHECK_FOR_INTERRUPTS();
	if (stretch->file != NULL)
		tx_file_read_row(tx_lookup_file(lookup, stretch->file), place,
						 values ? folder->columns : NULL, values && folder->all_columns, row);
	else
	{
		const TxRecord *record = stretch->source.run->records[index_in_run(stretch, place)];

		/* The view may let go of the run while the result is in use. */
		if (values)
			record = memcpy(palloc(record->size), record, record->size);
		tx_record_unpack(folder->schema, record, row);
	}
}

/* Reads a record's hidden columns into the folder's `record`, and says whether it counts. */
static bool
read_header(TxLookup *lookup, const Stretch *stretch, int64 place)
{
	MemoryContext caller = MemoryContextSwitchTo(lookup->folder.context);
	TxRow *record = &lookup->folder.record;

	tx_folder_reset(&lookup->folder);
	read_record(lookup, stretch, place, false, record);
	MemoryContextSwitchTo(caller);
	return !stretch->source.filtered ||
		   tx_merge_source_shows(lookup->view, &stretch->source, record->version);
}

static inline int
compare_ages(const Stretch *a, const Stretch *b)
{
	if (a->version != b->version)
		return a->version < b->version ? -1 : 1;
	return (a->source.rank > b->source.rank) - (a->source.rank < b->source.rank);
}

static inline bool
ends_search(const TxLookup *lookup, uint8 flags, TxVersion stored_version)
{
	return lookup->reach == REACH_NEWEST ||
		   (lookup->reach == REACH_ROW && (flags & TX_RECORD_PARTIAL) == 0) ||
		   (lookup->reach == REACH_COMMAND && stored_version < lookup->since);
}

/* `replaces` says that its first record ends the search. */
static void
add_stretch(TxLookup *lookup, const Stretch *found, bool replaces)
{
	Stretch *stretch = memcpy(palloc(sizeof(Stretch)), found, sizeof(Stretch));

	Assert(found->first < found->end && !(replaces && lookup->reach == REACH_ALL));
	lookup->stretches = lappend(lookup->stretches, stretch);
	if (replaces && (lookup->floor == NULL || compare_ages(stretch, lookup->floor) > 0))
		lookup->floor = stretch;
}

static void
search_run(TxLookup *lookup, const TxMergeSource *source)
{
	const TxSchema *schema = lookup->view->schema;
	Stretch stretch = {.source = *source};
	bool replaces = false;

	for (int i = tx_memrun_newest(source->run, lookup->hash); i >= 0 && !replaces;
		 i = tx_memrun_older(source->run, i))
	{
		const TxRecord *record = source->run->records[i];
		Datum key[TX_MAX_KEY_COLUMNS];

		CHECK_FOR_INTERRUPTS();

		/* The tail is in order of version. */
		if (source->own ? lookup->memo != NULL && i == lookup->memo->index :
						  record->version <= source->after)
			break;
		if (i >= source->count || record->dead)
			continue;
		if (!tx_merge_source_shows(lookup->view, source, record->version))
		{
			lookup->passed_own_write |= source->own && stretch.indexes != NIL;
			continue;
		}
		tx_record_key(schema, record, key);
		if (tx_key_compare(&schema->key, key, lookup->key, schema->key.ncolumns) != 0)
			continue;
		stretch.indexes = lappend_int(stretch.indexes, i);
		stretch.version = tx_merge_source_version(source, record->version);
		replaces = ends_search(lookup, record->flags, record->version);
	}
	stretch.end = list_length(stretch.indexes);
	if (stretch.end > 0)
		add_stretch(lookup, &stretch, replaces);
}

static void
search_file(TxLookup *lookup, const TxMergeSource *source, const TxFile *file)
{
	Stretch stretch = {.source = *source, .file = file, .version = source->version};
	const TxRow *record = &lookup->folder.record;
	int64 first;
	int64 count = tx_file_find_key(tx_lookup_file(lookup, file), lookup->key, lookup->hash, &first);
	bool replaces = false;

	CHECK_FOR_INTERRUPTS();
	if (count == 0)
	{
		lookup->stats->files_skipped++;
		return;
	}
	lookup->stats->files_read++;
	lookup->stats->groups_read++;
	stretch.first = stretch.end = first + count;

	/* Then the key's last record is the answer, and no header need be read. */
	if (!source->filtered && source->version != TX_VERSION_VARIES &&
		ends_search(lookup, (source->flags & TX_FILE_NO_PARTIALS) ? 0 : TX_RECORD_PARTIAL,
					TX_VERSION_MAX))
	{
		stretch.first--;
		replaces = true;
	}
	for (int64 place = stretch.end - 1; place >= first && !replaces; place--)
	{
		if (!read_header(lookup, &stretch, place))
			continue;
		if (stretch.first == stretch.end)
			stretch.end = place + 1;
		stretch.first = place;
		stretch.version = tx_merge_source_version(source, record->version);
		replaces = ends_search(lookup, record->flags, record->version);
	}
	if (stretch.first < stretch.end)
		add_stretch(lookup, &stretch, replaces);
}

int
tx_lookup_find_file(TxLookup *lookup, const TxMergeSource *source, const Datum *key, int ncolumns,
					bool past)
{
	int low = 0;
	int high = source->nfiles - 1;

	while (low < high)
	{
		int middle = low + (high - low) / 2;
		TxFileReader *file = tx_lookup_file(lookup, &source->files[middle]);

		if (tx_file_compare_end(file, tx_file_ngroups(file) - 1, true, key, ncolumns) < past)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void
search_source(TxLookup *lookup, const TxMergeSource *source)
{
	if (source->run != NULL)
		search_run(lookup, source);
	else
	{
		const TxFile *file = &source->files[tx_lookup_find_file(
			lookup, source, lookup->key, lookup->view->schema->key.ncolumns, false)];

		/* The row is most likely there.  Its chunks can be on their way while the key is sought. */
		if (source->base && lookup->reach == REACH_ROW)
			tx_file_prefetch_key(tx_lookup_file(lookup, file), lookup->key, lookup->columns,
								 lookup->folder.all_columns && !lookup->spares_reading);
		search_file(lookup, source, file);
	}
}

static void
search_own_writes(TxLookup *lookup)
{
	const TxView *view = lookup->view;
	TxMergeSource source;

	for (int i = view->nspilled; i >= 0 && lookup->floor == NULL; i--)
	{
		if (tx_merge_source_of_own_writes(view, lookup->bucket, i, &source))
			search_source(lookup, &source);
		if (lookup->memo != NULL)
			break;
		lookup->passed_own_write |=
			i < view->nspilled && view->spilled[i].max_version >= (TxVersion) view->command;
	}
}

static void
search_versions(TxLookup *lookup, TxVersion after)
{
	const TxBucket *bucket = &lookup->view->manifest->buckets[lookup->bucket];
	TxMergeSource source;

	if (lookup->floor == NULL &&
		tx_merge_source_of_tail(lookup->view, lookup->bucket, after, &source))
		search_run(lookup, &source);
	for (int i = bucket->ndeltas - 1; i >= 0; i--)
	{
		const TxFile *file = &bucket->deltas[i];

		/* Deltas are in order of their last version, so no earlier one can be newer. */
		Assert(i == 0 || bucket->deltas[i - 1].max_version <= file->max_version);
		if (file->max_version <= after ||
			(lookup->floor != NULL && file->max_version < lookup->floor->version))
			break;
		if (tx_merge_source_of_delta(lookup->view, file, after, &source))
			search_file(lookup, &source, file);
	}
}

static void
search_committed(TxLookup *lookup)
{
	const TxView *view = lookup->view;
	const TxBase *base;
	TxMergeSource source;

	if (lookup->floor != NULL)
		return;
	base = tx_bucket_base(&view->manifest->buckets[lookup->bucket], tx_view_base_limit(view));
	search_versions(lookup, base != NULL ? base->version : 0);
	if (lookup->floor == NULL && tx_merge_source_of_base(base, &source))
		search_source(lookup, &source);
	if (lookup->floor == NULL && tx_merge_source_of_remembered(base, &source))
		search_source(lookup, &source);
}

/* A base has forgotten when its keys were written, so this asks the records themselves. */
static bool
was_written(TxLookup *lookup)
{
	bool written;

	search_own_writes(lookup);
	search_versions(lookup, lookup->view->written_after);
	written = lookup->stretches != NIL;
	lookup->stretches = NIL;
	lookup->floor = NULL;
	return written;
}

/* Moves to the stretch's next record that counts; false if there is none. */
static bool
advance_stretch(TxLookup *lookup, Stretch *stretch)
{
	TxRow *record = &lookup->folder.record;

	while (++stretch->first < stretch->end)
	{
		if (!stretch->source.filtered && stretch->source.version != TX_VERSION_VARIES)
			return true;
		read_record(lookup, stretch, stretch->first, false, record);
		stretch->version = tx_merge_source_version(&stretch->source, record->version);
		if (tx_merge_source_shows(lookup->view, &stretch->source, record->version))
			return true;
	}
	return false;
}

static void
note_origin(const Stretch *stretch, TxRow *row, TxOrigin *origin)
{
	row->version = tx_merge_source_row_version(&stretch->source, row->version);
	origin->file = stretch->file;
	origin->position = stretch->file ? stretch->first : index_in_run(stretch, stretch->first);
	origin->own = stretch->source.own;
}

static void
start_row(TxLookup *lookup, const Stretch *stretch, TxOrigin *origin)
{
	TxRow *row = &lookup->folder.row;

	if (!lookup->spares_reading || stretch->file == NULL)
		read_record(lookup, stretch, stretch->first, true, row);
	else if (list_length(lookup->stretches) == 1 && stretch->end - stretch->first == 1)
		tx_file_read_row(tx_lookup_file(lookup, stretch->file), stretch->first, lookup->columns,
						 false, row);
	else
		tx_read_small_values(lookup->folder.schema, tx_lookup_file(lookup, stretch->file),
							 stretch->first, lookup->columns, row, &lookup->unread);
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
apply_record(TxLookup *lookup, const Stretch *stretch, TxOrigin *origin)
{
	TxRow *record = &lookup->folder.record;

	read_record(lookup, stretch, stretch->first, true, record);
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
time_of_record(const Stretch *stretch, const TxRow *record)
{
	const TxMergeSource *source = &stretch->source;

	if (source->committed_at != 0)
		return (TxRecordTime){source->committed_at, source->own};
	return (TxRecordTime){
		stretch->file != NULL ?
			record->row_number :
			*tx_record_time(source->run->records[index_in_run(stretch, stretch->first)])};
}

/* Returns whether the record has been dealt with.  A delete that loses to a row is ignored like
 * any. */
static pg_noinline bool
settle_contest(TxLookup *lookup, const Stretch *stretch, bool *live)
{
	TxRemembered *remembered = &lookup->remembered;
	TxRow *record = &lookup->folder.record;

	if (!remembered->exists)
	{
		if (stretch->source.flags & TX_FILE_NO_DELETES)
			return false;
		read_record(lookup, stretch, stretch->first, false, record);
		if ((record->flags & TX_RECORD_REMEMBERED) == 0)
			return false;
	}
	read_record(lookup, stretch, stretch->first, true, record);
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

static int
older_first(Datum a, Datum b, void *arg)
{
	return compare_ages((const Stretch *) DatumGetPointer(b), (const Stretch *) DatumGetPointer(a));
}

/* Its top is the stretch with the oldest record. */
static binaryheap *
queue_of_stretches(const TxLookup *lookup)
{
	binaryheap *queue = binaryheap_allocate(list_length(lookup->stretches), older_first, NULL);
	ListCell *cell;

	foreach(cell, lookup->stretches)
		binaryheap_add(queue, PointerGetDatum(lfirst(cell)));
	return queue;
}

static void
pass_oldest_record(TxLookup *lookup, binaryheap *queue)
{
	Datum oldest = binaryheap_first(queue);

	if (advance_stretch(lookup, (Stretch *) DatumGetPointer(oldest)))
		binaryheap_replace_first(queue, oldest);
	else
		binaryheap_remove_first(queue);
}

/* Returns whether the key is live.  Every record past the floor is PARTIAL. */
static bool
fold_stretches(TxLookup *lookup, TxOrigin *origin)
{
	TxFolder *folder = &lookup->folder;
	binaryheap *queue = queue_of_stretches(lookup);
	bool past_floor = lookup->floor == NULL || lookup->memo != NULL;
	bool live = lookup->memo != NULL;

	MemoryContextSwitchTo(folder->context);
	origin->folded = 0;
	lookup->unread.count = 0;
	if (lookup->memo != NULL)
		start_from_memo(lookup, origin);
	while (!binaryheap_empty(queue))
	{
		Stretch *stretch = (Stretch *) DatumGetPointer(binaryheap_first(queue));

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
			Assert(live || lookup->unread.count == 0);
		}
		pass_oldest_record(lookup, queue);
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
		const Stretch *stretch = lfirst(cell);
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
	const Stretch *newest;
	int nown;

	lookup->stretches = NIL;
	lookup->floor = NULL;
	lookup->memo = memo;
	search_own_writes(lookup);
	nown = list_length(lookup->stretches);
	newest = nown > 0 ? linitial(lookup->stretches) : NULL;
	if (newest != NULL && newest->file == NULL)
		found.index = linitial_int(newest->indexes);
	if (lookup->floor != NULL)
		lookup->memo = NULL;
	else if (memo == NULL || memo->footing != 0)
	{
		search_committed(lookup);
		found.footing = nown > 0 || memo != NULL ? footing_from(lookup, nown) : 0;
		if (memo != NULL && memo->footing != found.footing)
			return search_for_row(lookup, NULL);
	}
	if (lookup->memo != NULL)
		lookup->stretches = list_truncate(lookup->stretches, nown);
	return found;
}

const TxRow *
tx_lookup_row(TxLookup *lookup, const Datum *key, TxOrigin *origin)
{
	MemoryContext caller = begin_call(lookup, key, REACH_ROW);
	TxRow *row = &lookup->folder.row;
	TxOrigin unwanted;
	bool live = false;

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
	MemoryContext caller = begin_call(lookup, key, REACH_ROW);
	Stretch stretch = {.source = rows->source,
					   .file = rows->file,
					   .first = rows->first + index,
					   .end = rows->first + index + 1,
					   .version = rows->source.version};
	TxRow *row = &lookup->folder.row;

	Assert(!lookup->view->incremental && (rows->source.flags & TX_FILE_NO_DELETES));
	add_stretch(lookup, &stretch, true);
	(void) fold_stretches(lookup, origin);
	MemoryContextSwitchTo(caller);
	row->flags = 0;
	row->detail = NULL;
	return row;
}

static bool
may_have_deletes(const TxView *view, const TxBucket *bucket, TxVersion after)
{
	if (view->tail != NULL && view->tail_count > view->tail->before_deletes)
		return true;
	for (int i = bucket->ndeltas - 1; i >= 0 && bucket->deltas[i].max_version > after; i--)
		if ((bucket->deltas[i].flags & TX_FILE_NO_DELETES) == 0)
			return true;
	return false;
}

/* If nothing after the base deletes, any record proves a key live, and the base has most keys. */
static void
search_committed_for_life(TxLookup *lookup)
{
	const TxView *view = lookup->view;
	const TxBucket *bucket = &view->manifest->buckets[lookup->bucket];
	const TxBase *base = tx_bucket_base(bucket, tx_view_base_limit(view));
	TxMergeSource source;

	if (lookup->floor != NULL || !tx_merge_source_of_base(base, &source) ||
		may_have_deletes(view, bucket, base->version))
	{
		search_committed(lookup);
		return;
	}
	search_source(lookup, &source);
	if (lookup->floor == NULL)
		search_versions(lookup, base->version);
}

/*
 * Returns the flags of the key's newest record, or DELETE if there is none.  Leaves that record as
 * the floor, unless only DELETE is wanted.
 */
static uint8
find_newest(TxLookup *lookup, const Datum *key, uint8 flags_wanted)
{
	MemoryContext caller = begin_call(lookup, key, REACH_NEWEST);
	const Stretch *newest;
	uint8 flags = TX_RECORD_DELETE;

	Assert(!lookup->view->incremental);
	search_own_writes(lookup);
	if (flags_wanted == TX_RECORD_DELETE)
		search_committed_for_life(lookup);
	else
		search_committed(lookup);
	if ((newest = lookup->floor) != NULL)
	{
		flags = ((newest->source.flags & TX_FILE_NO_DELETES) ? 0 : TX_RECORD_DELETE) |
				((newest->source.flags & TX_FILE_NO_PARTIALS) ? 0 : TX_RECORD_PARTIAL);
		if ((flags & flags_wanted) != 0)
		{
			read_header(lookup, newest, newest->first);
			flags = lookup->folder.record.flags;
		}
	}
	MemoryContextSwitchTo(caller);
	return flags & flags_wanted;
}

bool
tx_lookup_is_live(TxLookup *lookup, const Datum *key)
{
	TxPlace place;

	if (likely(!lookup->view->schema->remembers))
		return find_newest(lookup, key, TX_RECORD_DELETE) == 0;
	place = tx_lookup_place(lookup, key, &(TxOrigin){0});
	return place == TX_PLACE_OTHER ? tx_lookup_row(lookup, key, NULL) != NULL :
									 place == TX_PLACE_STORED;
}

TxPlace
tx_lookup_place(TxLookup *lookup, const Datum *key, TxOrigin *origin)
{
	uint8 flags = find_newest(lookup, key, TX_RECORD_DELETE | TX_RECORD_PARTIAL);
	const Stretch *newest = lookup->floor;

	if (flags != 0 || newest->file == NULL)
		return flags == TX_RECORD_DELETE ? TX_PLACE_NONE : TX_PLACE_OTHER;
	*origin = (TxOrigin){newest->file, newest->first, newest->source.own};
	return TX_PLACE_STORED;
}

/* Describes the record that read_header() read last. */
static void
describe_record(const TxLookup *lookup, const Stretch *stretch, TxRecordInfo *info)
{
	const TxRow *record = &lookup->folder.record;

	info->version = tx_merge_source_row_version(&stretch->source, record->version);
	info->flags = record->flags;
	info->detail = NULL;
	if (record->detail != NULL)
		info->detail = memcpy(palloc(VARSIZE_ANY(record->detail)), record->detail,
							  VARSIZE_ANY(record->detail));
}

static int
describe_stretches(TxLookup *lookup, const TxRecordInfo **records)
{
	TxRecordInfo *infos;
	binaryheap *queue;
	ListCell *cell;
	size_t most = 0;
	int count = 0;

	*records = NULL;
	if (lookup->stretches == NIL)
		return 0;
	foreach(cell, lookup->stretches)
		most += ((Stretch *) lfirst(cell))->end - ((Stretch *) lfirst(cell))->first;
	*records = infos = palloc_extended(most * sizeof(TxRecordInfo), MCXT_ALLOC_HUGE);
	for (queue = queue_of_stretches(lookup); !binaryheap_empty(queue);
		 pass_oldest_record(lookup, queue))
	{
		const Stretch *stretch = (const Stretch *) DatumGetPointer(binaryheap_first(queue));

		read_header(lookup, stretch, stretch->first);
		describe_record(lookup, stretch, &infos[count++]);
	}
	return count;
}

int
tx_lookup_records(TxLookup *lookup, const Datum *key, TxVersion after, const TxRecordInfo **records)
{
	MemoryContext caller = begin_call(lookup, key, REACH_ALL);
	int count;

	search_versions(lookup, after);
	count = describe_stretches(lookup, records);
	MemoryContextSwitchTo(caller);
	return count;
}

static void
search_undecided(TxLookup *lookup, TxVersion upto)
{
	const TxManifest *manifest = lookup->view->manifest;
	const TxBucket *bucket = &manifest->buckets[lookup->bucket];
	TxMergeSource source;

	for (int u = 0; u < manifest->nundecided && manifest->undecided[u].version <= upto; u++)
	{
		TxVersion version = manifest->undecided[u].version;

		for (int i = tx_bucket_deltas_after(bucket, version - 1);
			 i < bucket->ndeltas && bucket->deltas[i].max_version == version; i++)
		{
			if (tx_merge_source_of_delta(lookup->view, &bucket->deltas[i], 0, &source))
				search_file(lookup, &source, &bucket->deltas[i]);
		}
	}
}

int
tx_lookup_records_with_undecided(TxLookup *lookup, const Datum *key, TxVersion after,
								 const TxRecordInfo **records)
{
	MemoryContext caller = begin_call(lookup, key, REACH_ALL);
	int count;

	search_versions(lookup, after);
	search_undecided(lookup, after);
	count = describe_stretches(lookup, records);
	MemoryContextSwitchTo(caller);
	return count;
}

int
tx_lookup_own_records(TxLookup *lookup, const Datum *key, CommandId since,
					  const TxRecordInfo **records)
{
	MemoryContext caller = begin_call(lookup, key, REACH_COMMAND);
	int count;

	lookup->since = since;
	search_own_writes(lookup);
	count = describe_stretches(lookup, records);
	MemoryContextSwitchTo(caller);
	return count;
}

bool
tx_lookup_own_write(TxLookup *lookup, const Datum *key, TxRecordInfo *record)
{
	MemoryContext caller = begin_call(lookup, key, REACH_NEWEST);

	search_own_writes(lookup);
	if (lookup->stretches != NIL)
	{
		const Stretch *newest = linitial(lookup->stretches);

		read_header(lookup, newest, newest->end - 1);
		describe_record(lookup, newest, record);
	}
	MemoryContextSwitchTo(caller);
	return lookup->stretches != NIL;
}
