/*
 * probe.c
 *	  Looks for the keys of other sources in a segment, group by group.
 *
 * For each key of a group, the search notes the *age* of the newest record of either kind that it
 * meets.  The key's records in the group get the marks for which their own age is lower.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "merge/cursor.h"
#include "merge/probe.h"

#define SEARCH_LANES 8

/* So few keys are put to the Bloom filter before a group is decoded for them; fewer if they are
 * integers. */
#define MAX_FILTERED_KEYS 32
#define MAX_FILTERED_INTEGERS 8

/* So few are sought in a group by comparing whole keys, before all its prefixes are worked out. */
#define MAX_BARE_SEARCHES 16

/* So few are sought in a group without decoding it; fewer if each reads its chunks anew. */
#define MAX_SEEKS 16
#define MAX_SLOW_SEEKS 2

typedef struct Ages
{
	uint64 newest[TX_MARKS]; /* zero if there is no such record */
} Ages;

typedef struct Match
{
	uint16 sought; /* counted from the first key of the search */
	uint16 row;	   /* the first of the group that has the key */
} Match;

typedef struct Probe
{
	TxSegment *segment;
	const TxKeyDesc *desc;
	TxCursorShared shared;
	TxReadStats uncounted;

	/* The run among the sources, if there is one, and how many of its keys have been passed. */
	const TxRunKeys *run;
	int run_position;

	/* The group at hand.  The batch is NULL until its keys are needed. */
	int group;
	TxBatch *batch;
	TxBatchKeys keys; /* the prefixes are NULL until they pay */
	int nseeks;
	int nfound;
	TxKeyedRow found[MAX_SEEKS]; /* by those seeks */
	int nbare_searches;
	bool newly_patched;

	/* By the first row of each key; `met` lists the rows that have any. */
	Ages ages[TX_GROUP_ROWS];
	uint16 met[TX_GROUP_ROWS];
	int nmet;
} Probe;

/* Of one version, the segment's own records are the older if their rank is lower. */
static inline uint64
age_of(TxVersion version, bool outranks)
{
	return (uint64) version * 2 + outranks;
}

static inline TxMark
mark_left_by(uint8 flags)
{
	return (flags & TX_RECORD_PARTIAL) ? TX_MARK_PATCHED : TX_MARK_DEAD;
}

static void
load_group(Probe *probe)
{
	const TxSegment *segment = probe->segment;

	if (probe->batch != NULL)
		return;
	probe->batch = tx_batch_of_group(probe->shared.pool, segment->source, segment->file,
									 segment->reader, probe->group);
	probe->keys = (TxBatchKeys){NULL, tx_batch_bare_keys(probe->batch, NULL, probe->batch->nrows)};
	probe->nbare_searches = 0;
}

static void
add_prefixes(Probe *probe)
{
	MemoryContext caller = MemoryContextSwitchTo(probe->batch->context);

	if (probe->keys.prefixes == NULL)
		probe->keys = tx_keys_with_prefixes(probe->desc, probe->keys.keys, probe->batch->nrows);
	MemoryContextSwitchTo(caller);
}

static inline int
compare_bare(const Probe *probe, int row, const Datum *key)
{
	int ncolumns = probe->desc->ncolumns;

	return tx_key_compare(probe->desc, probe->keys.keys + row * ncolumns, key, ncolumns);
}

static void
unload_group(Probe *probe)
{
	TxSegment *segment = probe->segment;

	/* A file with PARTIAL records of its own has its keys decoded for them. */
	if (probe->newly_patched && (segment->source->flags & TX_FILE_NO_PARTIALS))
	{
		int offset = probe->group - segment->first_group;

		if (probe->batch != NULL)
			tx_segment_keep_keys(segment, offset, probe->desc, probe->keys.keys);
		else
			tx_segment_add_keys(segment, offset, probe->desc, probe->found, probe->nfound);
	}
	if (probe->batch != NULL)
		tx_batch_release(probe->batch);
	probe->batch = NULL;
	probe->nseeks = probe->nfound = 0;
	probe->newly_patched = false;
}

static inline void
set_mark(Probe *probe, int row, TxMark mark)
{
	if (tx_segment_mark(probe->segment, probe->group - probe->segment->first_group, row, mark))
		probe->newly_patched |= mark == TX_MARK_PATCHED;
}

static inline bool
repeats_key(const Probe *probe, int row)
{
	const Datum *key;

	if (probe->segment->source->flags & TX_FILE_UNIQUE_KEYS)
		return false;
	key = probe->keys.keys + row * probe->desc->ncolumns;
	if (probe->keys.prefixes == NULL)
		return compare_bare(probe, row - 1, key) == 0;
	return tx_keys_compare(probe->desc, &probe->keys, row - 1, probe->keys.prefixes[row], key) == 0;
}

/* Whether the group's last key is also the next one's first. */
static bool
runs_on(const Probe *probe, int group)
{
	TxFileReader *reader = probe->segment->reader;

	return (probe->segment->source->flags & TX_FILE_UNIQUE_KEYS) == 0 &&
		   group + 1 < tx_file_ngroups(reader) &&
		   tx_key_compare(probe->desc, tx_file_last_key(reader, group),
						  tx_file_first_key(reader, group + 1), probe->desc->ncolumns) == 0;
}

/*
 * For each of `sought`, the first of the rows that is not below it, or else the last.  Several
 * searches run in step and without branches, so that their loads overlap.
 */
static void
search_prefixes(const int64 *rows, int nrows, const int64 *sought, int count, uint16 *places)
{
	for (int start = 0; start < count; start += SEARCH_LANES)
	{
		int64 values[SEARCH_LANES];
		size_t found[SEARCH_LANES] = {0};

		for (int lane = 0; lane < SEARCH_LANES; lane++)
			values[lane] = sought[Min(start + lane, count - 1)];
		for (size_t length = nrows; length > 1; length -= length / 2)
		{
			size_t half = length / 2;
			const int64 *probes = rows + half - 1;

#pragma GCC unroll 8
			for (int lane = 0; lane < SEARCH_LANES; lane++)
				found[lane] += half & -(size_t) (probes[found[lane]] < values[lane]);
		}
		for (int lane = 0; lane < Min(SEARCH_LANES, count - start); lane++)
			places[start + lane] = found[lane];
	}
}

static inline void
meet(Probe *probe, int row, TxMark mark, uint64 age)
{
	uint64 *newest = probe->ages[row].newest;

	if ((newest[TX_MARK_DEAD] | newest[TX_MARK_PATCHED]) == 0)
		probe->met[probe->nmet++] = row;
	newest[mark] = Max(newest[mark], age);
}

static int
search_bare_keys(const Probe *probe, const Datum *keys, int count, Match *matches)
{
	int nmatches = 0;

	for (int i = 0, low = 0; i < count; i++, keys += probe->desc->ncolumns)
	{
		for (int high = probe->batch->nrows - 1; low < high;)
		{
			int middle = low + (high - low) / 2;

			if (compare_bare(probe, middle, keys) < 0)
				low = middle + 1;
			else
				high = middle;
		}
		if (compare_bare(probe, low, keys) == 0)
			matches[nmatches++] = (Match){i, low};
	}
	return nmatches;
}

static int
most_seeks(const Probe *probe)
{
	if ((probe->segment->source->flags & TX_FILE_UNIQUE_KEYS) == 0 || probe->desc->scratch != NULL)
		return 0;
	return probe->desc->prefix_is_key ? MAX_SEEKS : MAX_SLOW_SEEKS;
}

/* Without decoding the group; returns -1 if that would be slower. */
static int
seek_keys(Probe *probe, const Datum *keys, int count, Match *matches)
{
	TxFileReader *reader = probe->segment->reader;
	int ncolumns = probe->desc->ncolumns;
	int ncandidates = 0;
	int nmatches = 0;

	/* A base tends to have the key, and an integer is found as soon as it is filtered. */
	bool filters = !(probe->segment->source->base && probe->desc->prefix_is_key);

	if (probe->batch != NULL || count > (!filters					? MAX_SEEKS :
										 probe->desc->prefix_is_key ? MAX_FILTERED_INTEGERS :
																	  MAX_FILTERED_KEYS))
		return -1;
	for (int i = 0; i < count; i++)
	{
		if (filters && !tx_file_group_may_have(reader, probe->group, keys + i * ncolumns))
			continue;
		if (++probe->nseeks > most_seeks(probe))
			return -1;
		matches[ncandidates++].sought = i;
	}
	for (int i = 0; i < ncandidates; i++)
	{
		const Datum *key = keys + matches[i].sought * ncolumns;
		int row = tx_file_find_in_group(reader, probe->group, key);

		if (row < 0)
			continue;
		matches[nmatches++] = (Match){matches[i].sought, row};
		probe->found[probe->nfound++] = (TxKeyedRow){row, tx_key_copy(probe->desc, key)};
	}
	return nmatches;
}

/* Keys first .. end - 1 lie within the group's range.  Returns how many of them it has. */
static int
search_keys(Probe *probe, const TxBatchKeys *keys, int first, int end, Match *matches)
{
	const Datum *sought = keys->keys + (size_t) first * probe->desc->ncolumns;
	uint16 places[TX_GROUP_ROWS];
	int nmatches;
	int place = 0;
	int nrows;

	Assert(end - first <= TX_GROUP_ROWS);
	if (first == end)
		return 0;
	if ((nmatches = seek_keys(probe, sought, end - first, matches)) >= 0)
		return nmatches;
	load_group(probe);
	if (probe->keys.prefixes == NULL && !probe->desc->first_is_prefix &&
		(probe->nbare_searches += end - first) <= MAX_BARE_SEARCHES)
		return search_bare_keys(probe, sought, end - first, matches);
	add_prefixes(probe);
	nrows = probe->batch->nrows;
	nmatches = 0;
	search_prefixes(probe->keys.prefixes, nrows, keys->prefixes + first, end - first, places);
	for (int i = first; i < end; i++)
	{
		int64 prefix = keys->prefixes[i];
		const Datum *key = keys->keys + (size_t) i * probe->desc->ncolumns;

		place = Max(place, places[i - first]);
		if (!probe->desc->prefix_is_key)
			place = tx_keys_search(probe->desc, &probe->keys, place, nrows - 1, prefix, key);
		matches[nmatches] = (Match){i - first, place};
		nmatches += tx_keys_compare(probe->desc, &probe->keys, place, prefix, key) == 0;
	}
	return nmatches;
}

/* Narrows *first .. *end - 1 to the keys within the group's range. */
static void
keep_to_group(const Probe *probe, const TxBatchKeys *keys, int *first, int *end)
{
	const TxKeyDesc *desc = probe->desc;
	const Datum *low = tx_file_first_key(probe->segment->reader, probe->group);
	const Datum *high = tx_file_last_key(probe->segment->reader, probe->group);
	int64 high_prefix = tx_key_prefix(desc, high[0]);
	int past;

	*first = tx_keys_search(desc, keys, *first, *end, tx_key_prefix(desc, low[0]), low);
	past = tx_keys_search(desc, keys, *first, *end, high_prefix, high);
	while (past < *end && tx_keys_compare(desc, keys, past, high_prefix, high) == 0)
		past++;
	*end = past;
}

/* Moves the cursor past the group's last key. */
static void
search_for_cursor(Probe *probe, TxCursor *cursor)
{
	const Datum *high = tx_file_last_key(probe->segment->reader, probe->group);
	int64 high_prefix = tx_key_prefix(probe->desc, high[0]);
	bool outranks = cursor->source.rank > probe->segment->source->rank;
	Match matches[TX_GROUP_ROWS];

	while (cursor->key != NULL &&
		   tx_compare_prefixed(probe->desc, cursor->prefix, cursor->key, high_prefix, high) <= 0)
	{
		int first = cursor->position;
		int end = cursor->end;

		if (cursor->batch == NULL)
		{
			tx_cursor_load(cursor);
			continue;
		}
		keep_to_group(probe, &cursor->keys, &first, &end);
		for (int i = search_keys(probe, &cursor->keys, first, end, matches); i-- > 0;)
		{
			int position = first + matches[i].sought;

			meet(probe, matches[i].row,
				 mark_left_by(tx_batch_flags(cursor->batch, tx_cursor_row(cursor, position))),
				 age_of(tx_cursor_version_at(cursor, position), outranks));
		}
		tx_cursor_move(cursor, end);
	}
}

/* The same for the run. */
static void
search_for_run(Probe *probe)
{
	const TxRunKeys *run = probe->run;
	bool outranks = run->listed.rank > probe->segment->source->rank;
	int first = probe->run_position;
	int end = run->count;
	Match matches[TX_GROUP_ROWS];

	keep_to_group(probe, &run->keys, &first, &end);
	for (; first < end; first += TX_GROUP_ROWS)
	{
		int count = search_keys(probe, &run->keys, first, Min(first + TX_GROUP_ROWS, end), matches);

		for (const Match *match = matches; match < matches + count; match++)
			meet(probe, match->row, mark_left_by(run->flags[first + match->sought]),
				 age_of(run->versions[first + match->sought], outranks));
	}
	probe->run_position = end;
}

/* The age of one of the group's records, or any that compares alike with these. */
static inline uint64
age_of_row(Probe *probe, int row, const Ages *ages)
{
	const TxSegment *segment = probe->segment;
	uint64 greatest = age_of(segment->file->max_version, false);

	if (segment->source->version != TX_VERSION_VARIES)
		return age_of(segment->source->version, false);
	for (int mark = 0; mark < TX_MARKS; mark++)
		if (ages->newest[mark] > 0 && ages->newest[mark] <= greatest)
		{
			load_group(probe);
			return age_of(tx_batch_version(probe->batch, row), false);
		}
	return greatest;
}

/* Returns the ages of the group's last key. */
static Ages
mark_met_keys(Probe *probe)
{
	int nrows = tx_file_group_rows(probe->segment->reader, probe->group);
	Ages of_last_key = {0};

	for (int i = 0; i < probe->nmet; i++)
	{
		int row = probe->met[i];
		Ages ages = probe->ages[row];

		probe->ages[row] = (Ages){0};
		do
		{
			uint64 age = age_of_row(probe, row, &ages);

			for (int mark = 0; mark < TX_MARKS; mark++)
				if (ages.newest[mark] > age)
					set_mark(probe, row, mark);
		} while (++row < nrows && repeats_key(probe, row));
		if (row == nrows)
			of_last_key = ages;
	}
	probe->nmet = 0;
	return of_last_key;
}

/* The first group from this one on that may have a key which is still sought. */
static int
next_group(const Probe *probe, const TxCursor *cursors, int ncursors, int group)
{
	TxFileReader *reader = probe->segment->reader;
	const TxRunKeys *run = probe->run;
	const Datum *least = NULL;
	int64 prefix = 0;

	if (run != NULL && probe->run_position < run->count)
	{
		least = run->keys.keys + (size_t) probe->run_position * probe->desc->ncolumns;
		prefix = run->keys.prefixes[probe->run_position];
	}
	for (const TxCursor *cursor = cursors; cursor < cursors + ncursors; cursor++)
		if (cursor->key != NULL &&
			(least == NULL ||
			 tx_compare_prefixed(probe->desc, cursor->prefix, cursor->key, prefix, least) < 0))
		{
			least = cursor->key;
			prefix = cursor->prefix;
		}
	if (least == NULL || group == tx_file_ngroups(reader))
		return tx_file_ngroups(reader);
	if (tx_file_compare_end(reader, group, true, least, probe->desc->ncolumns) >= 0)
		return group;
	return tx_file_find_group(reader, least);
}

static void
apply_others(Probe *probe, TxCursor *cursors, int ncursors)
{
	const TxSegment *segment = probe->segment;
	Ages carried = {0};

	for (probe->group = segment->first_group;; probe->group++)
	{
		CHECK_FOR_INTERRUPTS();
		if ((carried.newest[TX_MARK_DEAD] | carried.newest[TX_MARK_PATCHED]) == 0)
			probe->group = next_group(probe, cursors, ncursors, probe->group);
		if (probe->group >= segment->first_group + segment->ngroups)
			break;
		for (int mark = 0; mark < TX_MARKS; mark++)
			if (carried.newest[mark] > 0 && runs_on(probe, probe->group - 1))
			{
				load_group(probe);
				meet(probe, 0, mark, carried.newest[mark]);
			}
		for (int i = 0; i < ncursors; i++)
			if (cursors[i].key != NULL)
				search_for_cursor(probe, &cursors[i]);
		if (probe->run != NULL && probe->run_position < probe->run->count)
			search_for_run(probe);
		carried = mark_met_keys(probe);
		unload_group(probe);
	}
}

/* A file has each key's records oldest first, so this goes backward from the last key's end. */
static void
apply_own_file(Probe *probe, const TxMergeSource *as_source)
{
	const TxSegment *segment = probe->segment;
	int end_group = segment->first_group + segment->ngroups;
	int group = end_group - 1;
	bool later[TX_MARKS] = {0};

	while (runs_on(probe, group) &&
		   tx_key_compare(probe->desc, tx_file_last_key(segment->reader, end_group - 1),
						  tx_file_last_key(segment->reader, group), probe->desc->ncolumns) == 0)
		group++;
	for (; group >= segment->first_group; group--)
	{
		CHECK_FOR_INTERRUPTS();
		probe->group = group;
		load_group(probe);
		add_prefixes(probe);
		for (int row = probe->batch->nrows - 1; row >= 0; row--)
		{
			if (!(row + 1 < probe->batch->nrows ? repeats_key(probe, row + 1) :
												  runs_on(probe, group)))
				memset(later, false, sizeof(later));
			for (int mark = 0; mark < TX_MARKS && group < end_group; mark++)
				if (later[mark])
					set_mark(probe, row, mark);
			if ((row == 0 || repeats_key(probe, row)) &&
				(!as_source->filtered ||
				 tx_merge_source_shows(probe->shared.view, as_source,
									   tx_batch_version(probe->batch, row))))
				later[mark_left_by(tx_batch_flags(probe->batch, row))] = true;
		}
		unload_group(probe);
	}
}

void
tx_probe_segment(TxView *view, TxSegment *segment, const List *sources, TxRunKeys *run_keys)
{
	TxBatchPool *pool = tx_pool_create(view->schema);
	MemoryContext caller = MemoryContextSwitchTo(pool->context);
	const TxKeyDesc *desc = &view->schema->key;
	int last_group = segment->first_group + segment->ngroups - 1;
	TxCursor *cursors = palloc(list_length(sources) * sizeof(TxCursor));
	Probe *probe = palloc(sizeof(Probe));
	int ncursors = 0;
	const ListCell *cell;

	memset(probe, 0, offsetof(Probe, ages));
	probe->nmet = 0;
	probe->segment = segment;
	probe->desc = desc;
	probe->shared = (TxCursorShared){
		view, desc,
		(TxReadSpec){.lower = {desc->ncolumns, true,
							   tx_file_first_key(segment->reader, segment->first_group)},
					 .upper = {desc->ncolumns, true, tx_file_last_key(segment->reader, last_group)},
					 .stats = &probe->uncounted},
		pool};

	foreach(cell, sources)
	{
		const TxMergeSource *source = lfirst(cell);

		if (source->run != NULL)
		{
			Assert(probe->run == NULL);
			tx_run_keys_list(run_keys, view, source);
			probe->run = run_keys;
		}
		else if (source->files->number != segment->file->number)
		{
			tx_cursor_start(&cursors[ncursors], &probe->shared, source);
			ncursors += cursors[ncursors].key != NULL;
		}
		else if ((source->flags & TX_FILE_UNIQUE_KEYS) == 0)
			apply_own_file(probe, source);
	}
	if (ncursors > 0 || probe->run != NULL)
	{
		memset(probe->ages, 0, sizeof(probe->ages));
		apply_others(probe, cursors, ncursors);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(pool->context);
}
