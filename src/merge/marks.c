/*
 * marks.c
 *	  Fetches segments' marks from the cache, and moves them to what a view sees.
 *
 * Committed writes and the transaction's own are separate layers, each with its own entries.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "merge/bits.h"
#include "merge/fresh.h"
#include "merge/mark_cache.h"
#include "merge/marks.h"
#include "merge/probe.h"
#include "merge/range.h"
#include "merge/standings.h"

/* A range of fewer row groups is merged about as soon as its segments' marks are fetched. */
#define MIN_GROUPS 8

/* Each record is sought in every older file.  Past this many on average, a plain merge is safer. */
#define MAX_SEARCHES_PER_RECORD 24

/* A file that has records newer than some of the tail's. */
typedef struct Rival
{
	const TxMergeSource *source;
	TxFileReader *reader;
} Rival;

struct TxMarker
{
	MemoryContext context;
	TxView *view;
	TxReadStats *stats;
	int bucket;
	bool cached;
	TxVisibility seen; /* the view's, up to the bucket's last record */
	TxExcerpt of_tail;
	TxExcerpt of_buffer;
	TxRunKeys tail_keys;
	TxRunKeys buffer_keys;
	List *rivals;
	bool rivals_have_partials;
	bool own_over_tail;
	TxRow header;
	MemoryContext scratch;
	TxStandings *standings; /* or NULL */
};

struct TxFileMarks
{
	TxMarker *marker;
	TxSegment committed;
	TxSegment own;
	const TxRowBits *losers; /* of the segment, if standings cover its file */
	TxGroupMarks both;
	TxRowBits both_bits[TX_MARKS];
};

static bool
is_short_range(TxView *view, const TxReadSpec *spec, const TxMergeSource *source)
{
	TxReadSpec uncounted = {.lower = spec->lower, .upper = spec->upper};
	TxFileRange range = {0};
	int64 ngroups = 0;

	if (spec->lower.ncolumns == 0 && spec->upper.ncolumns == 0)
		return false;
	while (ngroups < MIN_GROUPS && tx_range_next_file(view, source, &uncounted, &range))
		ngroups += range.end_group - range.group;
	return ngroups < MIN_GROUPS;
}

/* The sources are about in order of age. */
static bool
marks_pay(TxView *view, const TxReadSpec *spec, const List *sources)
{
	const TxMergeSource *largest = tx_merge_sources_largest_in_files(view, sources);
	double records = 0;
	double searches = 0;
	int nfiles = 0;
	const ListCell *cell;

	foreach(cell, sources)
	{
		const TxMergeSource *source = lfirst(cell);
		int64 rows = tx_merge_source_rows(view, source);

		records += (double) rows;
		searches += (double) rows * nfiles;
		nfiles += source->run == NULL;
	}
	return largest != NULL &&
		   (list_length(sources) > 1 || (largest->flags & TX_FILE_UNIQUE_KEYS) == 0) &&
		   tx_merge_source_rows(view, largest) > TX_GROUP_ROWS &&
		   searches <= MAX_SEARCHES_PER_RECORD * records && !is_short_range(view, spec, largest);
}

static void
find_rivals(TxMarker *marker, const List *sources)
{
	TxView *view = marker->view;
	const ListCell *cell;

	foreach(cell, sources)
	{
		const TxMergeSource *source = lfirst(cell);
		Rival *rival;

		if (source->run != NULL || source->base ||
			tx_merge_source_last_version(source) <= view->tail->records[0]->version)
			continue;
		rival = palloc(sizeof(Rival));
		*rival = (Rival){source, tx_view_open_file(view, source->files)};
		marker->rivals = lappend(marker->rivals, rival);
		marker->rivals_have_partials |= (source->flags & TX_FILE_NO_PARTIALS) == 0;
	}
	if (marker->rivals == NIL)
		return;
	tx_row_init(view->schema, &marker->header);
	marker->scratch =
		AllocSetContextCreate(marker->context, "txtable rivals", ALLOCSET_SMALL_SIZES);
}

TxMarker *
tx_marker_create(TxView *view, const TxReadSpec *spec, const List *sources)
{
	TxVersion last = 0;
	bool has_tail = false;
	bool has_own = false;
	TxMarker *marker;
	const ListCell *cell;

	if (spec->ordered || view->incremental || !marks_pay(view, spec, sources))
		return NULL;
	marker = palloc(sizeof(TxMarker));
	*marker = (TxMarker){CurrentMemoryContext,
						 view,
						 spec->stats,
						 ((const TxMergeSource *) linitial(sources))->bucket,
						 view->complete && tx_mark_cache_enabled(),
						 view->visibility};
	marker->of_tail.context = marker->of_buffer.context = marker->context;
	marker->tail_keys.parent = marker->buffer_keys.parent = marker->context;
	foreach(cell, sources)
	{
		const TxMergeSource *source = lfirst(cell);

		if (!source->own)
			last = Max(last, tx_merge_source_last_version(source));
		has_tail |= source->run != NULL && !source->own;
		has_own |= source->own;
	}
	marker->seen.upto = Min(marker->seen.upto, last);
	while (marker->seen.nhidden > 0 && marker->seen.hidden[marker->seen.nhidden - 1] > last)
		marker->seen.nhidden--;
	if (has_tail)
		find_rivals(marker, sources);
	marker->own_over_tail = has_tail && has_own;
	return marker;
}

bool
tx_marker_tail_may_be_patched(const TxMarker *marker)
{
	return marker->rivals_have_partials;
}

bool
tx_marker_run_is_newest(const TxMarker *marker, TxPartialsUse use)
{
	return !marker->own_over_tail && (!marker->rivals_have_partials || use == TX_PARTIALS_AS_WHOLE);
}

static double
bytes_of_marks(const TxView *view, const List *sources)
{
	const ListCell *cell;
	double rows = 0;

	foreach(cell, sources)
		rows += (double) tx_merge_source_rows(view, lfirst(cell));
	return rows * TX_MARKS / BITS_PER_BYTE;
}

bool
tx_marker_keeps_marks(const TxMarker *marker, const List *sources)
{
	return marker->cached &&
		   bytes_of_marks(marker->view, sources) <= (double) tx_mark_cache_size() / 4;
}

/* Only a read of all that it can get repays a merge of the whole bucket. */
static bool
takes_everything(const TxReadSpec *spec)
{
	return spec->shuffles && !spec->all_columns &&
		   (spec->lower.ncolumns == 0 || spec->lower.seam) &&
		   (spec->upper.ncolumns == 0 || spec->upper.seam);
}

bool
tx_marker_use_standings(TxMarker *marker, const TxReadSpec *spec, const List *sources)
{
	if (takes_everything(spec) && tx_marker_keeps_marks(marker, sources))
		marker->standings = tx_standings_find(marker->view, sources, marker->stats);
	return marker->standings != NULL;
}

bool
tx_marker_has_standings_of(const TxMarker *marker, const TxMergeSource *source)
{
	return marker->standings != NULL && tx_standings_cover(marker->standings, source);
}

static bool
replaces(TxMarker *marker, const Rival *rival, const TxRecord *record, TxPartialsUse use)
{
	const TxMergeSource *source = rival->source;
	TxRow *header = &marker->header;
	Datum key[TX_MAX_KEY_COLUMNS];
	int64 first;

	tx_record_key(marker->view->schema, record, key);
	for (int64 i = tx_file_find_key(rival->reader, key, record->hash, &first); i-- > 0;)
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(marker->scratch);
		tx_file_read_row(rival->reader, first + i, NULL, false, header);
		if (tx_merge_source_version(source, header->version) <= record->version)
			break;
		if (((header->flags & TX_RECORD_PARTIAL) == 0 || use == TX_PARTIALS_AS_WHOLE) &&
			(!source->filtered || tx_merge_source_shows(marker->view, source, header->version)))
			return true;
	}
	return false;
}

bool
tx_marker_finds_replacement(TxMarker *marker, const TxRecord *record, TxPartialsUse use)
{
	MemoryContext caller;
	bool found = false;

	if (marker->rivals == NIL)
		return false;
	caller = MemoryContextSwitchTo(marker->scratch);
	for (int i = 0; i < list_length(marker->rivals) && !found; i++)
	{
		const Rival *rival = list_nth(marker->rivals, i);

		found = tx_merge_source_last_version(rival->source) > record->version &&
				tx_file_may_have_hash(rival->reader, record->hash) &&
				replaces(marker, rival, record, use);
	}
	MemoryContextSwitchTo(caller);
	return found;
}

static const TxVisibility *
seen_by(const TxSegment *segment)
{
	return &((const TxMarkingStep *) llast(segment->steps))->seen;
}

static TxMarksName
name_of(const TxMarker *marker, const TxSegment *segment)
{
	const TxMergeSource *source = segment->source;

	return (TxMarksName){marker->view->storage.id, segment->file->number, segment->first_group,
						 source->standing ? tx_standings_version(marker->standings) :
						 source->base	  ? source->version :
						 source->own	  ? 0 :
											tx_merge_source_least_version(source) - 1};
}

/* Returns the entry's stamp. */
static uint64
fetch(const TxMarker *marker, TxSegment *segment, const TxMarksName *name)
{
	TxCachedMarks entry = marker->cached ? tx_mark_cache_get(name) : (TxCachedMarks){0};

	tx_segment_load(segment, entry.data, entry.size);
	return entry.stamp;
}

static void
store(const TxMarker *marker, const TxSegment *segment, const TxMarksName *name, uint64 stamp)
{
	StringInfoData stored;

	if (!marker->cached)
		return;
	initStringInfo(&stored);
	if (!tx_segment_store_step(segment, &stored) ||
		!tx_mark_cache_append(name, stamp, stored.data, stored.len))
	{
		tx_segment_store(segment, &stored);
		tx_mark_cache_put(name, stored.data, stored.len);
	}
	pfree(stored.data);
}

/* Goes back until nothing is marked for a write that the view does not see; false if it cannot. */
static bool
go_back(const TxMarker *marker, TxSegment *segment)
{
	while (list_length(segment->steps) > 1 && !tx_sees_all_of(&marker->seen, seen_by(segment)))
		tx_segment_undo_step(segment);
	return segment->steps == NIL || tx_sees_all_of(&marker->seen, seen_by(segment));
}

static void
mark_committed(TxMarker *marker, TxSegment *segment)
{
	TxMarksName name = name_of(marker, segment);
	TxVersion after = name.start;
	uint64 stamp = fetch(marker, segment, &name);
	bool keep = segment->steps == NIL || tx_sees_all_of(&marker->seen, seen_by(segment));
	List *sources;

	if (!go_back(marker, segment))
	{
		/* A view of the past has entries of its own. */
		name.variant = marker->seen.upto;
		stamp = fetch(marker, segment, &name);
		if (!go_back(marker, segment))
			tx_segment_load(segment, NULL, 0);
		keep = true;
	}

	marker->stats->maps_built += segment->steps == NIL;
	marker->stats->maps_reused += segment->steps != NIL;
	if (segment->steps != NIL)
		after = Max(after, tx_agreed_version(&marker->seen, seen_by(segment)));
	sources = after < marker->seen.upto ? tx_committed_sources_after(marker->view, marker->bucket,
																	 after, &marker->of_tail) :
										  NIL;
	if (sources == NIL && segment->steps != NIL)
		return;
	tx_segment_begin_step(segment, &marker->seen);
	if (sources != NIL)
		tx_probe_segment(marker->view, segment, sources, &marker->tail_keys);
	if (keep)
		store(marker, segment, &name, stamp);
}

/* An entry has the last command among the writes that it covers as its version. */
static void
mark_own(TxMarker *marker, TxSegment *segment)
{
	const TxView *view = marker->view;
	int64 progress = tx_own_progress(view);
	TxMarksName name = name_of(marker, segment);
	List *sources;
	uint64 stamp;

	name.writer = view->writer;
	name.variant = view->own_generation;
	stamp = fetch(marker, segment, &name);
	if (segment->steps != NIL &&
		(segment->own_progress > progress || seen_by(segment)->upto >= view->command))
		tx_segment_load(segment, NULL, 0);
	if (segment->own_progress == progress)
		return;

	sources = tx_own_sources_after(view, marker->bucket, segment->own_progress, &marker->of_buffer);
	segment->steps = NIL;
	segment->own_progress = progress;
	tx_segment_begin_step(segment, &(TxVisibility){view->last_own_command});
	if (sources != NIL)
		tx_probe_segment(marker->view, segment, sources, &marker->buffer_keys);
	if (view->last_own_command < view->command)
		store(marker, segment, &name, stamp);
}

TxFileMarks *
tx_file_marks_create(TxMarker *marker, const TxMergeSource *source)
{
	TxFileMarks *marks = palloc(sizeof(TxFileMarks));
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable marks", ALLOCSET_DEFAULT_SIZES);

	Assert(source->run == NULL);
	marks->marker = marker;
	marks->committed.source = marks->own.source = source;
	marks->committed.context = marks->own.context = context;
	marks->committed.file = NULL;
	marks->losers = NULL;
	return marks;
}

static void
place_segment(TxSegment *segment, const TxFile *file, TxFileReader *reader, int group)
{
	segment->file = file;
	segment->reader = reader;
	segment->first_group = group - group % TX_SEGMENT_GROUPS;
	segment->ngroups = Min(tx_file_ngroups(reader) - segment->first_group, TX_SEGMENT_GROUPS);
	tx_segment_load(segment, NULL, 0);
}

static void
enter_segment(TxFileMarks *marks, const TxFile *file, TxFileReader *reader, int group)
{
	TxMarker *marker = marks->marker;
	MemoryContext caller = MemoryContextSwitchTo(marks->committed.context);

	MemoryContextReset(marks->committed.context);
	place_segment(&marks->committed, file, reader, group);
	place_segment(&marks->own, file, reader, group);
	if (!marks->committed.source->own)
		mark_committed(marker, &marks->committed);
	if (marker->view->nspilled > 0 || marker->view->buffer != NULL)
		mark_own(marker, &marks->own);
	if (marks->committed.source->standing)
		marks->losers = tx_standings_losers(marker->standings, &marks->committed);
	MemoryContextSwitchTo(caller);
}

static const TxGroupMarks *
add_own_marks(TxFileMarks *marks, const TxGroupMarks *committed, const TxGroupMarks *own)
{
	if (own->bits[TX_MARK_DEAD] == NULL && own->bits[TX_MARK_PATCHED] == NULL)
		return committed;
	marks->both = *committed;
	for (int mark = 0; mark < TX_MARKS; mark++)
	{
		if (own->bits[mark] == NULL)
			continue;
		marks->both.bits[mark] = marks->both_bits[mark];
		for (int i = 0; i < TX_ROW_WORDS; i++)
			marks->both_bits[mark][i] =
				own->bits[mark][i] | (committed->bits[mark] != NULL ? committed->bits[mark][i] : 0);
	}
	if (own->bits[TX_MARK_PATCHED] != NULL)
		marks->both.keys = committed->bits[TX_MARK_PATCHED] == NULL ? own->keys : NULL;
	return &marks->both;
}

/* A key that a later record patches is merged from its first record on, so its losers stay. */
static const TxGroupMarks *
add_losers(TxFileMarks *marks, const TxGroupMarks *later, const uint64 *losers)
{
	const uint64 *dead = tx_marked_rows(later, TX_MARK_DEAD);
	const uint64 *patched = tx_marked_rows(later, TX_MARK_PATCHED);

	for (int i = 0; i < TX_ROW_WORDS; i++)
		marks->both_bits[TX_MARK_DEAD][i] = dead[i] | (losers[i] & ~patched[i]);
	marks->both = *later;
	marks->both.bits[TX_MARK_DEAD] = marks->both_bits[TX_MARK_DEAD];
	return &marks->both;
}

const TxGroupMarks *
tx_marks_of_group(TxFileMarks *marks, const TxFile *file, TxFileReader *reader, int group)
{
	int offset = group % TX_SEGMENT_GROUPS;
	const TxGroupMarks *found;

	if (marks->committed.file != file || marks->committed.first_group != group - offset)
		enter_segment(marks, file, reader, group);
	found = add_own_marks(marks, &marks->committed.groups[offset], &marks->own.groups[offset]);
	return marks->losers != NULL ? add_losers(marks, found, marks->losers[offset]) : found;
}

static void
prepare_sources(TxMarker *marker, const List *sources)
{
	const ListCell *cell;

	foreach(cell, sources)
	{
		TxMergeSource source = *(const TxMergeSource *) lfirst(cell);
		TxFileRange range = {0};
		TxFileMarks *marks;

		if (source.run != NULL)
			continue;
		source.standing = tx_marker_has_standings_of(marker, &source);
		marks = tx_file_marks_create(marker, &source);
		while (tx_range_next_file(marker->view, &source, &(TxReadSpec){0}, &range))
			for (int group = 0; group < range.end_group; group += TX_SEGMENT_GROUPS)
				enter_segment(marks, range.file, range.reader, group);
	}
}

void
tx_marks_prepare(TxView *view, size_t room)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context =
		AllocSetContextCreate(caller, "txtable marking", ALLOCSET_DEFAULT_SIZES);
	TxReadStats uncounted = {0};
	TxReadSpec spec = {.shuffles = true, .stats = &uncounted};
	double bytes = 0;

	MemoryContextSwitchTo(context);
	for (int bucket = 0; bucket < view->manifest->nbuckets; bucket++)
	{
		TxVersion limit = tx_view_base_limit(view);
		List *sources = tx_merge_sources_from_base(
			tx_merge_sources_remembered(NIL, view, bucket, limit), view, bucket, limit);
		TxMarker *marker = tx_marker_create(view, &spec, sources);

		if (marker != NULL && (bytes += bytes_of_marks(view, sources)) > (double) room)
			break;
		if (marker != NULL && tx_marker_use_standings(marker, &spec, sources))
			bytes += bytes_of_marks(view, sources) / TX_MARKS;
		if (marker != NULL)
			prepare_sources(marker, sources);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
