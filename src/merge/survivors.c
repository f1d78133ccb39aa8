/*
 * survivors.c
 *	  Builds, finds and reads by survivor maps.
 *
 * A bucket is cut into segments at the row groups of its largest source, with a map for each.  So
 * a read that stops early, or skips whole segments, does not pay for merging the rest.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "merge/map_cache.h"
#include "merge/pass.h"
#include "merge/range.h"
#include "merge/slices.h"
#include "merge/survivors.h"

/* Fewer row groups are merged about as soon as their map is named and found. */
#define MIN_GROUPS 8

/* Of the largest source; their maps take 32 kB. */
#define SEGMENT_GROUPS 128

/* Every segment opens every source. */
#define MAX_SOURCES 128

typedef uint64 GroupMap[TX_SURVIVOR_WORDS];

/* One file's row groups in the segment. */
typedef struct Piece
{
	const TxMergeSource *source;
	TxFileRange range;
	int first_map;
} Piece;

struct TxMappedRead
{
	MemoryContext context;
	TxView *view;
	const TxReadSpec *spec;
	List *sources;
	List *cuts; /* the keys at which segments after the first start */
	int next_segment;

	/* The present segment, in its pool's memory. */
	TxBatchPool *pool;
	TxReadSpec segment;
	List *pieces;
	int ngroups;
	GroupMap *maps; /* NULL until a group is wanted */
	int piece;
	int offset; /* of the next group, within the piece */
};

static bool
run_has_records(const TxView *view, const TxReadSpec *spec, const TxMergeSource *source)
{
	int place;
	int end;

	for (tx_range_places(view, source, spec, &place, &end); place < end; place++)
	{
		int index = source->run->order->indexes[place];
		const TxRecord *record = source->run->records[index];

		if (index < source->count && !record->dead &&
			tx_merge_source_shows(view, source, record->version))
			return true;
	}
	return false;
}

/* The largest of the sources, if maps can serve those that are files; otherwise NULL. */
static const TxMergeSource *
largest_source(const TxView *view, const List *sources)
{
	const TxMergeSource *largest = NULL;
	const ListCell *cell;
	int nsources = 0;

	foreach(cell, sources)
	{
		const TxMergeSource *source = lfirst(cell);

		if (source->run != NULL)
			continue;
		if (source->own || (source->flags & TX_FILE_NO_PARTIALS) == 0 || ++nsources > MAX_SOURCES)
			return NULL;
		if (largest == NULL ||
			tx_merge_source_rows(view, source) > tx_merge_source_rows(view, largest))
			largest = source;
	}
	if (nsources < 2 || tx_merge_source_rows(view, largest) <= (MIN_GROUPS - 1) * TX_GROUP_ROWS)
		return NULL;
	return largest;
}

/* Returns false if the source has few groups within the bounds. */
static bool
find_cuts(TxMappedRead *read, const TxMergeSource *source)
{
	TxReadSpec uncounted = {.lower = read->spec->lower, .upper = read->spec->upper};
	TxFileRange range = {0};
	int64 ngroups = 0;

	while (tx_range_next_file(read->view, source, &uncounted, &range))
		for (int group = range.group; group < range.end_group; group++, ngroups++)
			if (ngroups > 0 && ngroups % SEGMENT_GROUPS == 0)
				read->cuts = lappend(read->cuts,
									 unconstify(Datum *, tx_file_first_key(range.reader, group)));
	return ngroups >= MIN_GROUPS;
}

TxMappedRead *
tx_mapped_begin(TxView *view, const TxReadSpec *spec, const List *sources)
{
	const TxMergeSource *largest;
	const ListCell *cell;
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context;
	TxMappedRead *read;
	bool serves;

	if (spec->ordered || view->incremental || !tx_map_cache_enabled() ||
		(largest = largest_source(view, sources)) == NULL)
		return NULL;
	context = AllocSetContextCreate(caller, "txtable survivors", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(context);
	read = palloc(sizeof(TxMappedRead));
	*read = (TxMappedRead){.context = context, .view = view, .spec = spec};
	serves = find_cuts(read, largest);
	foreach(cell, sources)
	{
		TxMergeSource *source = lfirst(cell);

		if (source->run == NULL)
			read->sources = lappend(read->sources, source);
		else
			serves = serves && !run_has_records(view, spec, source);
	}
	MemoryContextSwitchTo(caller);
	if (serves)
		return read;
	MemoryContextDelete(context);
	return NULL;
}

static void
begin_segment(TxMappedRead *read)
{
	int ncolumns = read->view->schema->key.ncolumns;
	int number = read->next_segment++;
	MemoryContext caller = MemoryContextSwitchTo(MemoryContextGetParent(read->context));
	ListCell *cell;

	read->pool = tx_pool_create(read->view->schema);
	MemoryContextSwitchTo(read->pool->context);
	read->segment = *read->spec;
	if (number > 0)
		read->segment.lower = (TxKeyBound){ncolumns, true, list_nth(read->cuts, number - 1), true};
	if (number < list_length(read->cuts))
		read->segment.upper = (TxKeyBound){ncolumns, false, list_nth(read->cuts, number), true};
	read->pieces = NIL;
	read->maps = NULL;
	read->ngroups = read->piece = read->offset = 0;

	foreach(cell, read->sources)
	{
		/* A batch that is retained needs its source for as long as the pool lasts. */
		Piece piece = {memcpy(palloc(sizeof(TxMergeSource)), lfirst(cell), sizeof(TxMergeSource))};

		while (tx_range_next_file(read->view, piece.source, &read->segment, &piece.range))
		{
			piece.first_map = read->ngroups;
			read->ngroups += piece.range.end_group - piece.range.group;
			read->pieces =
				lappend(read->pieces, memcpy(palloc(sizeof(Piece)), &piece, sizeof(Piece)));
		}
	}
	MemoryContextSwitchTo(caller);
}

static void
append_number(StringInfo name, int64 number)
{
	appendBinaryStringInfo(name, (const char *) &number, sizeof(number));
}

static void
append_bound(StringInfo name, const TxKeyDesc *desc, const TxKeyBound *bound)
{
	TxKeyDesc leading = *desc;

	leading.ncolumns = bound->ncolumns;
	append_number(name, bound->ncolumns * 2 + bound->inclusive);
	tx_key_serialize(&leading, bound->key, name);
}

/* All that the segment's map depends on. */
static void
name_segment(const TxMappedRead *read, StringInfo name)
{
	const TxVisibility *visibility = &read->view->visibility;
	bool filtered = false;
	ListCell *cell;

	initStringInfo(name);
	append_number(name, read->view->storage.id);
	append_number(name, read->view->storage.database);
	append_bound(name, &read->view->schema->key, &read->segment.lower);
	append_bound(name, &read->view->schema->key, &read->segment.upper);
	append_number(name, list_length(read->pieces));
	foreach(cell, read->pieces)
	{
		const Piece *piece = lfirst(cell);

		append_number(name, piece->range.file->number);
		append_number(name, piece->source->version);
		append_number(name, piece->source->rank);
		append_number(name, piece->source->filtered ? piece->source->after : -1);
		filtered |= piece->source->filtered;
	}
	if (filtered)
		append_number(name, visibility->upto);
	for (int i = 0; filtered && i < visibility->nhidden; i++)
		append_number(name, visibility->hidden[i]);
}

static uint64 *
map_of_batch(const TxMappedRead *read, const TxBatch *batch)
{
	ListCell *cell;

	foreach(cell, read->pieces)
	{
		const Piece *piece = lfirst(cell);

		if (piece->range.file != batch->state->file)
			continue;
		Assert(batch->group >= piece->range.group && batch->group < piece->range.end_group);
		return read->maps[piece->first_map + batch->group - piece->range.group];
	}
	elog(ERROR, "the merge returned a row of an unknown file");
}

/* Skips no group, since the maps will serve reads with other filters. */
static void
build_maps(TxMappedRead *read)
{
	TxReadStats uncounted = {0};
	TxReadSpec spec = {
		.lower = read->segment.lower, .upper = read->segment.upper, .stats = &uncounted};
	TxPass *pass = tx_pass_begin(read->view, &spec, &(TxPassInput){read->sources, false});
	TxSlice slice;

	memset(read->maps, 0, read->ngroups * sizeof(GroupMap));
	while (tx_pass_next(pass, &slice))
	{
		uint64 *map = map_of_batch(read, slice.batch);

		/* A batch gives one slice, so a list of rows stands for all of its survivors. */
		Assert(slice.rows == NULL || slice.batch->state->survivors != NULL);
		if (slice.rows == NULL)
			tx_set_bits(map, slice.first, slice.first + slice.count);
		else
			memcpy(map, slice.batch->state->survivors,
				   (slice.batch->nrows + 63) / 64 * sizeof(uint64));
		tx_batch_release(slice.batch);
	}
}

static void
obtain_maps(TxMappedRead *read)
{
	MemoryContext caller = MemoryContextSwitchTo(read->pool->context);
	size_t size = read->ngroups * sizeof(GroupMap);
	StringInfoData name;

	name_segment(read, &name);
	read->maps = palloc_extended(size, MCXT_ALLOC_HUGE);
	if (tx_map_cache_get(&name, read->maps, size))
		read->spec->stats->maps_reused++;
	else
	{
		build_maps(read);
		tx_map_cache_put(&name, read->maps, size);
		read->spec->stats->maps_built++;
	}
	MemoryContextSwitchTo(caller);
}

/* False if the group is skipped or has no live row. */
static bool
read_group(TxMappedRead *read, const Piece *piece, int offset, TxSlice *slice)
{
	const TxReadSpec *spec = read->spec;
	const TxFileRange *range = &piece->range;
	TxBatch *batch;

	if (spec->skip_group != NULL &&
		spec->skip_group(spec->skip_arg, range->reader, range->group + offset))
	{
		spec->stats->groups_skipped++;
		return false;
	}
	if (read->maps == NULL)
		obtain_maps(read);
	spec->stats->groups_read++;
	batch = tx_batch_of_group(read->pool, piece->source, range->file, range->reader,
							  range->group + offset);
	tx_slice_of_survivors(batch, read->maps[piece->first_map + offset], slice);
	if (slice->count == 0)
		tx_batch_release(batch);
	return slice->count > 0;
}

bool
tx_mapped_next(TxMappedRead *read, TxSlice *slice)
{
	for (;;)
	{
		while (read->piece < list_length(read->pieces))
		{
			const Piece *piece = list_nth(read->pieces, read->piece);

			CHECK_FOR_INTERRUPTS();
			if (piece->range.group + read->offset == piece->range.end_group)
			{
				read->piece++;
				read->offset = 0;
			}
			else if (read_group(read, piece, read->offset++, slice))
				return true;
		}
		if (read->pool != NULL)
			tx_pool_abandon(read->pool);
		if (read->next_segment > list_length(read->cuts))
			break;
		begin_segment(read);
	}
	MemoryContextDelete(read->context);
	return false;
}
