/*
 * standings.c
 *	  Chooses the files that standings cover, merges them once, and caches the outcome by segment.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "merge/engine.h"
#include "merge/mark_cache.h"
#include "merge/pass.h"
#include "merge/pool.h"
#include "merge/standings.h"

/* Fewer PARTIAL records than one in so many take many scans to repay a merge of all keys. */
#define MIN_SHARE 256

/* The number of records to cover keeps so many of its top bits, and so changes only now and then.
 */
#define ROUNDING_BITS 3

typedef struct FileLosers
{
	uint64 number;
	int ngroups;
	TxRowBits *groups;
} FileLosers;

struct TxStandings
{
	MemoryContext context;
	TxView *view;
	TxReadStats *stats;
	List *sources;
	TxVersion version;
	uint64 fingerprint;

	/* By number.  NULL unless this read had to merge them. */
	FileLosers *files;
	int nfiles;
};

static inline int64
contested_rows(const TxView *view, const TxMergeSource *source)
{
	return (source->flags & TX_FILE_NO_PARTIALS) ? 0 : tx_merge_source_rows(view, source);
}

/* Whether the first `count` sources are files, and all their records are older than the others'. */
static bool
is_clean_cut(const TxView *view, const List *sources, int count, const TxVersion *least_from)
{
	const TxMergeSource *last = list_nth(sources, count - 1);

	return last->run == NULL && !last->own &&
		   tx_merge_source_last_version(last) <= tx_view_base_limit(view) &&
		   tx_merge_source_last_version(last) < least_from[count];
}

/* How many of the sources to cover.  Files come first, in order of their last version. */
static int
choose_cut(const TxView *view, const List *sources)
{
	int nsources = list_length(sources);
	TxVersion *least_from = palloc((nsources + 1) * sizeof(TxVersion));
	int64 all = 0;
	int64 contested = 0;
	int64 wanted = 0;
	int spare_bits;

	least_from[nsources] = TX_VERSION_MAX;
	for (int i = nsources - 1; i >= 0; i--)
		least_from[i] = Min(least_from[i + 1], tx_merge_source_least_version(list_nth(sources, i)));
	for (int i = 0; i < nsources; i++)
	{
		all += tx_merge_source_rows(view, list_nth(sources, i));
		contested += contested_rows(view, list_nth(sources, i));
		if (is_clean_cut(view, sources, i + 1, least_from))
			wanted = contested;
	}
	if (wanted <= all / MIN_SHARE)
		return 0;

	spare_bits = Max(pg_leftmost_one_pos64(wanted) + 1 - ROUNDING_BITS, 0);
	wanted = wanted >> spare_bits << spare_bits;
	for (int count = 1;; count++)
		if ((wanted -= contested_rows(view, list_nth(sources, count - 1))) <= 0 &&
			is_clean_cut(view, sources, count, least_from))
			return count;
}

static inline uint64
mix(uint64 hash, const void *bytes, size_t size)
{
	return hash_bytes_extended(bytes, (int) size, hash);
}

/* Of all that the outcome depends on: the files, and what DDL can change without replacing them. */
static uint64
take_fingerprint(const TxSchema *schema, const List *sources)
{
	int natts = schema->desc->natts;
	int64 rules[] = {schema->layout.engine, schema->layout.version_column, schema->remembers};
	uint64 hash = mix(0, rules, sizeof(rules));
	const ListCell *cell;

	for (int i = 0; i < natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(schema->desc, i);
		Oid facts[] = {column->atttypid, column->attcollation, schema->layout.group_version[i]};

		hash = mix(hash, facts, sizeof(facts));
	}
	foreach(cell, sources)
	{
		const TxMergeSource *source = lfirst(cell);

		hash = mix(hash, &source->after, sizeof(source->after));
		for (int i = 0; i < source->nfiles; i++)
			hash = mix(hash, &source->files[i].number, sizeof(uint64));
	}
	return hash;
}

/* File zero has the entry that says whether there are standings.  Marks have no negative variant.
 */
static TxMarksName
name_of(const TxStandings *standings, uint64 file, int first_group)
{
	return (TxMarksName){standings->view->storage.id, file, first_group, standings->version,
						 .variant = (int64) standings->fingerprint | PG_INT64_MIN};
}

static int
compare_numbers(const void *a, const void *b)
{
	uint64 left = ((const FileLosers *) a)->number;
	uint64 right = ((const FileLosers *) b)->number;

	return (left > right) - (left < right);
}

static FileLosers *
losers_of(const TxStandings *standings, const TxFile *file)
{
	FileLosers *losers = bsearch(&(FileLosers){file->number}, standings->files, standings->nfiles,
								 sizeof(FileLosers), compare_numbers);

	Assert(losers != NULL);
	return losers;
}

static FileLosers
all_of_file(const TxStandings *standings, const TxFile *file)
{
	TxFileReader *reader = tx_view_open_file(standings->view, file);
	FileLosers losers = {file->number, tx_file_ngroups(reader)};

	losers.groups = MemoryContextAllocZero(standings->context, losers.ngroups * sizeof(TxRowBits));
	for (int group = 0; group < losers.ngroups; group++)
		tx_set_bits(losers.groups[group], 0, tx_file_group_rows(reader, group));
	return losers;
}

static void
make_all_losers(TxStandings *standings)
{
	const ListCell *cell;
	int count = 0;

	foreach(cell, standings->sources)
		count += ((const TxMergeSource *) lfirst(cell))->nfiles;
	standings->files = MemoryContextAlloc(standings->context, count * sizeof(FileLosers));
	foreach(cell, standings->sources)
	{
		const TxMergeSource *source = lfirst(cell);

		for (int i = 0; i < source->nfiles; i++)
			standings->files[standings->nfiles++] = all_of_file(standings, &source->files[i]);
	}
	qsort(standings->files, standings->nfiles, sizeof(FileLosers), compare_numbers);
}

/* Those within the bounds.  False at the first row that is not one record as it lies. */
static bool
acquit_rows(TxStandings *standings, TxKeyBound lower, TxKeyBound upper)
{
	TupleDesc desc = standings->view->schema->desc;
	TxReadStats uncounted = {0};
	TxReadSpec spec = {
		.lower = lower, .upper = upper, .ordered = true, .without_keys = true, .stats = &uncounted};
	Bitmapset *columns = NULL;
	TxSlice slice;
	TxPass *pass;

	for (int attno = 1; attno <= desc->natts; attno++)
		if (!TupleDescAttr(desc, attno - 1)->attisdropped)
			columns = bms_add_member(columns, attno);
	spec.columns = columns;
	pass = tx_pass_begin(standings->view, &spec, &(TxPassInput){standings->sources});
	while (tx_pass_next(pass, &slice))
	{
		if (slice.batch->file == NULL)
			return false;
		Assert(slice.rows == NULL);
		tx_clear_bits(losers_of(standings, slice.batch->state->file)->groups[slice.batch->group],
					  slice.first, slice.first + slice.count);
		tx_batch_release(slice.batch);
	}
	return true;
}

static void
store_segment(const TxStandings *standings, const FileLosers *losers, int first_group)
{
	TxMarksName name = name_of(standings, losers->number, first_group);

	tx_mark_cache_put(&name, (const char *) losers->groups[first_group],
					  Min(losers->ngroups - first_group, TX_SEGMENT_GROUPS) * sizeof(TxRowBits));
}

/* Returns whether there are standings. */
static bool
merge_and_store(TxStandings *standings)
{
	MemoryContext scratch =
		AllocSetContextCreate(standings->context, "txtable standings", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	TxMarksName name = name_of(standings, 0, 0);
	bool exist;

	make_all_losers(standings);
	exist = acquit_rows(standings, (TxKeyBound){0}, (TxKeyBound){0});
	for (int i = 0; exist && i < standings->nfiles; i++)
		for (int group = 0; group < standings->files[i].ngroups; group += TX_SEGMENT_GROUPS)
			store_segment(standings, &standings->files[i], group);
	tx_mark_cache_put(&name, (const char *) &exist, sizeof(exist));
	standings->stats->maps_built += exist;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return exist;
}

TxStandings *
tx_standings_find(TxView *view, const List *sources, TxReadStats *stats)
{
	TxStandings *standings;
	TxCachedMarks entry;
	TxMarksName name;
	int count;

	Assert(view->complete && !view->incremental && tx_mark_cache_enabled());
	if (!tx_engine_chooses(view->schema) || (count = choose_cut(view, sources)) == 0)
		return NULL;
	standings = palloc(sizeof(TxStandings));
	*standings =
		(TxStandings){CurrentMemoryContext, view, stats, list_truncate(list_copy(sources), count),
					  tx_merge_source_last_version(list_nth(sources, count - 1))};
	standings->fingerprint = take_fingerprint(view->schema, standings->sources);
	name = name_of(standings, 0, 0);
	entry = tx_mark_cache_get(&name);
	return (entry.data != NULL ? *(bool *) entry.data : merge_and_store(standings)) ? standings :
																					  NULL;
}

TxVersion
tx_standings_version(const TxStandings *standings)
{
	return standings->version;
}

bool
tx_standings_cover(const TxStandings *standings, const TxMergeSource *source)
{
	return source->run == NULL && tx_merge_source_last_version(source) <= standings->version;
}

static void
check_repeated_merge(const TxStandings *standings, bool exist)
{
	if (!exist)
		elog(ERROR, "two merges of the same files of \"%s\" differ", standings->view->schema->name);
}

/* Merges only the segment's keys, into the current memory context. */
static const FileLosers *
mend_segment(const TxStandings *standings, const TxSegment *segment)
{
	int ncolumns = standings->view->schema->key.ncolumns;
	const Datum *first = tx_file_first_key(segment->reader, segment->first_group);
	const Datum *last =
		tx_file_last_key(segment->reader, segment->first_group + segment->ngroups - 1);
	TxStandings part = *standings;

	part.context = CurrentMemoryContext;
	make_all_losers(&part);
	check_repeated_merge(standings, acquit_rows(&part, (TxKeyBound){ncolumns, true, first},
												(TxKeyBound){ncolumns, true, last}));
	store_segment(standings, losers_of(&part, segment->file), segment->first_group);
	return losers_of(&part, segment->file);
}

const TxRowBits *
tx_standings_losers(TxStandings *standings, const TxSegment *segment)
{
	if (standings->files == NULL)
	{
		TxMarksName name = name_of(standings, segment->file->number, segment->first_group);
		TxCachedMarks entry = tx_mark_cache_get(&name);

		if (entry.data != NULL)
			return (const TxRowBits *) entry.data;

		/* Another source's segment may well span the whole bucket. */
		if (tx_merge_source_is_base_rows(segment->source))
			return (const TxRowBits *) mend_segment(standings, segment)->groups +
				   segment->first_group;
		check_repeated_merge(standings, merge_and_store(standings));
	}
	return (const TxRowBits *) losers_of(standings, segment->file)->groups + segment->first_group;
}
