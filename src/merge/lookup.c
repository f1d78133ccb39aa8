/*
 * lookup.c
 *	  Finds one key's records, newest first, as far back as the caller needs them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "compat.h"
#include "merge/lookup_state.h"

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

TxLookup *
tx_lookup_begin(TxView *view, const Bitmapset *columns, bool all_columns, TxReadStats *stats)
{
	TxLookup *lookup = palloc0(sizeof(TxLookup));

	lookup->view = view;
	lookup->columns = bms_copy(columns);
	lookup->folder.all_columns = lookup->expects_all_columns = all_columns;
	lookup->stats = stats != NULL ? stats : &lookup->unwanted_stats;
	lookup->parent = CurrentMemoryContext;
	return lookup;
}

void
tx_lookup_spare_reading(TxLookup *lookup, bool fetch_follows)
{
	lookup->expects_all_columns &= fetch_follows;
	lookup->spares_reading = lookup->folder.all_columns;
}

MemoryContext
tx_lookup_begin_call(TxLookup *lookup, const Datum *key, TxReach reach)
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
	lookup->spares_text = false;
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

void
tx_lookup_read_record(TxLookup *lookup, const TxStretch *stretch, int64 place, bool values,
					  TxRow *row)
{
	const TxFolder *folder = &lookup->folder;

	CHECK_FOR_INTERRUPTS();
	if (stretch->file != NULL)
		tx_file_read_row(tx_lookup_file(lookup, stretch->file), place,
						 values ? folder->columns : NULL, values && folder->all_columns, row);
	else
	{
		const TxRecord *record =
			stretch->source.run->records[tx_stretch_index_in_run(stretch, place)];

		/* The view may let go of the run while the result is in use. */
		if (values)
			record = memcpy(palloc(record->size), record, record->size);
		tx_record_unpack(folder->schema, record, row);
	}
}

bool
tx_lookup_read_header(TxLookup *lookup, const TxStretch *stretch, int64 place)
{
	MemoryContext caller = MemoryContextSwitchTo(lookup->folder.context);
	TxRow *record = &lookup->folder.record;

	tx_folder_reset(&lookup->folder);
	tx_lookup_read_record(lookup, stretch, place, false, record);
	MemoryContextSwitchTo(caller);
	return !stretch->source.filtered ||
		   tx_merge_source_shows(lookup->view, &stretch->source, record->version);
}

static inline int
compare_ages(const TxStretch *a, const TxStretch *b)
{
	if (a->version != b->version)
		return a->version < b->version ? -1 : 1;
	return (a->source.rank > b->source.rank) - (a->source.rank < b->source.rank);
}

static inline bool
ends_search(const TxLookup *lookup, uint8 flags, TxVersion stored_version)
{
	return lookup->reach == TX_REACH_NEWEST ||
		   (lookup->reach == TX_REACH_ROW && (flags & TX_RECORD_PARTIAL) == 0) ||
		   (lookup->reach == TX_REACH_COMMAND && stored_version < lookup->since);
}

void
tx_lookup_add_stretch(TxLookup *lookup, const TxStretch *found, bool replaces)
{
	TxStretch *stretch = memcpy(palloc(sizeof(TxStretch)), found, sizeof(TxStretch));

	Assert(found->first < found->end && !(replaces && lookup->reach == TX_REACH_ALL));
	lookup->stretches = lappend(lookup->stretches, stretch);
	if (replaces && (lookup->floor == NULL || compare_ages(stretch, lookup->floor) > 0))
		lookup->floor = stretch;
}

static void
search_run(TxLookup *lookup, const TxMergeSource *source)
{
	const TxSchema *schema = lookup->view->schema;
	TxStretch stretch = {.source = *source};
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
		tx_lookup_add_stretch(lookup, &stretch, replaces);
}

static void
search_file(TxLookup *lookup, const TxMergeSource *source, const TxFile *file)
{
	TxStretch stretch = {.source = *source, .file = file, .version = source->version};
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
		if (!tx_lookup_read_header(lookup, &stretch, place))
			continue;
		if (stretch.first == stretch.end)
			stretch.end = place + 1;
		stretch.first = place;
		stretch.version = tx_merge_source_version(source, record->version);
		replaces = ends_search(lookup, record->flags, record->version);
	}
	if (stretch.first < stretch.end)
		tx_lookup_add_stretch(lookup, &stretch, replaces);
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

static const TxFile *
file_of_key(TxLookup *lookup, const TxMergeSource *source)
{
	return &source->files[tx_lookup_find_file(lookup, source, lookup->key,
											  lookup->view->schema->key.ncolumns, false)];
}

static void
search_source(TxLookup *lookup, const TxMergeSource *source)
{
	if (source->run != NULL)
		search_run(lookup, source);
	else
		search_file(lookup, source, file_of_key(lookup, source));
}

void
tx_lookup_search_own_writes(TxLookup *lookup)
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
search_tail(TxLookup *lookup, TxVersion after)
{
	TxMergeSource source;

	if (lookup->floor == NULL &&
		tx_merge_source_of_tail(lookup->view, lookup->bucket, after, &source))
		search_run(lookup, &source);
}

static void
search_deltas(TxLookup *lookup, TxVersion after)
{
	const TxBucket *bucket = &lookup->view->manifest->buckets[lookup->bucket];
	TxMergeSource source;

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

void
tx_lookup_search_versions(TxLookup *lookup, TxVersion after)
{
	search_tail(lookup, after);
	search_deltas(lookup, after);
}

void
tx_lookup_search_undecided(TxLookup *lookup, TxVersion upto)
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

void
tx_lookup_search_committed(TxLookup *lookup)
{
	const TxView *view = lookup->view;
	const TxBase *base;
	const TxFile *file = NULL;
	TxMergeSource source;
	TxVersion after;

	if (lookup->floor != NULL)
		return;
	base = tx_bucket_base(&view->manifest->buckets[lookup->bucket], tx_view_base_limit(view));
	after = base != NULL ? base->version : 0;
	search_tail(lookup, after);

	/* The row is most likely in the base.  Its chunks can be on their way during the search. */
	if (lookup->floor == NULL && tx_merge_source_of_base(base, &source))
	{
		file = file_of_key(lookup, &source);
		if (lookup->reach == TX_REACH_ROW)
			tx_file_prefetch_key(tx_lookup_file(lookup, file), lookup->key, lookup->columns,
								 lookup->expects_all_columns);
	}
	search_deltas(lookup, after);
	if (lookup->floor == NULL && file != NULL)
		search_file(lookup, &source, file);
	if (lookup->floor == NULL && tx_merge_source_of_remembered(base, &source))
		search_source(lookup, &source);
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
		tx_lookup_search_committed(lookup);
		return;
	}
	search_source(lookup, &source);
	if (lookup->floor == NULL)
		tx_lookup_search_versions(lookup, base->version);
}

/*
 * Returns the flags of the key's newest record, or DELETE if there is none.  Leaves that record as
 * the floor, unless only DELETE is wanted.
 */
static uint8
find_newest(TxLookup *lookup, const Datum *key, uint8 flags_wanted)
{
	MemoryContext caller = tx_lookup_begin_call(lookup, key, TX_REACH_NEWEST);
	const TxStretch *newest;
	uint8 flags = TX_RECORD_DELETE;

	Assert(!lookup->view->incremental);
	tx_lookup_search_own_writes(lookup);
	if (flags_wanted == TX_RECORD_DELETE)
		search_committed_for_life(lookup);
	else
		tx_lookup_search_committed(lookup);
	if ((newest = lookup->floor) != NULL)
	{
		flags = ((newest->source.flags & TX_FILE_NO_DELETES) ? 0 : TX_RECORD_DELETE) |
				((newest->source.flags & TX_FILE_NO_PARTIALS) ? 0 : TX_RECORD_PARTIAL);
		if ((flags & flags_wanted) != 0)
		{
			tx_lookup_read_header(lookup, newest, newest->first);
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
	const TxStretch *newest = lookup->floor;

	if (flags != 0 || newest->file == NULL)
		return flags == TX_RECORD_DELETE ? TX_PLACE_NONE : TX_PLACE_OTHER;
	*origin = (TxOrigin){newest->file, newest->first, newest->source.own};
	return TX_PLACE_STORED;
}

/* Moves to the stretch's next record that counts; false if there is none. */
static bool
advance_stretch(TxLookup *lookup, TxStretch *stretch)
{
	TxRow *record = &lookup->folder.record;

	while (++stretch->first < stretch->end)
	{
		if (!stretch->source.filtered && stretch->source.version != TX_VERSION_VARIES)
			return true;
		tx_lookup_read_record(lookup, stretch, stretch->first, false, record);
		stretch->version = tx_merge_source_version(&stretch->source, record->version);
		if (tx_merge_source_shows(lookup->view, &stretch->source, record->version))
			return true;
	}
	return false;
}

static int
older_first(Datum a, Datum b, void *arg)
{
	return compare_ages((const TxStretch *) DatumGetPointer(b),
						(const TxStretch *) DatumGetPointer(a));
}

binaryheap *
tx_lookup_queue_stretches(const TxLookup *lookup)
{
	binaryheap *queue = binaryheap_allocate(list_length(lookup->stretches), older_first, NULL);
	ListCell *cell;

	foreach(cell, lookup->stretches)
		binaryheap_add(queue, PointerGetDatum(lfirst(cell)));
	return queue;
}

void
tx_lookup_pass_oldest_record(TxLookup *lookup, binaryheap *queue)
{
	Datum oldest = binaryheap_first(queue);

	if (advance_stretch(lookup, (TxStretch *) DatumGetPointer(oldest)))
		binaryheap_replace_first(queue, oldest);
	else
		binaryheap_remove_first(queue);
}
