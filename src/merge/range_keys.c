/*
 * range_keys.c
 *	  Collects a range's keys from each source, by the same cached reads as a lookup makes.
 */
#include "postgres.h"

#include "lib/qunique.h"
#include "miscadmin.h"

#include "merge/range.h"
#include "merge/range_keys.h"

typedef struct Collector
{
	TxView *view;
	TxLookup *files;
	const TxKeyDesc *desc;
	TxReadSpec spec;
	int count;
	Datum *keys;
	int room;		/* for the source at hand */
	int last_group; /* that was counted, of the file at hand */
	TxBaseRows base_rows;
	int nbase_rows; /* the first keys are theirs */
} Collector;

typedef enum Stop
{
	STOP_FOR_GOOD, /* the range or the room has ended */
	STOP_AT_GROUP_END,
	STOP_AT_REPEAT /* the last key has another record, and perhaps very many */
} Stop;

static Datum *
key_at(const Collector *collector, int index)
{
	return collector->keys + index * collector->desc->ncolumns;
}

static Datum *
next_key(const Collector *collector)
{
	return key_at(collector, collector->count);
}

static void
read_key(Collector *collector, TxFileReader *file, int group, int row, int first, int end)
{
	bool isnull;

	for (int i = first; i < end; i++)
		next_key(collector)[i] =
			tx_file_read_value(file, group, row, collector->desc->columns[i].attno, &isnull);
}

/* Whether a key, of this order against the ending bound, lies beyond it. */
static inline bool
is_beyond(const Collector *collector, const TxKeyBound *end, int order)
{
	return (collector->spec.backward ? -order : order) >= (end->inclusive ? 1 : 0);
}

/* Takes the group's keys from this row on. */
static Stop
collect_group(Collector *collector, TxFileReader *file, int group, int row)
{
	const TxKeyBound *end = tx_ending_bound(&collector->spec);
	bool backward = collector->spec.backward;
	bool may_repeat = (tx_file_info(file)->flags & TX_FILE_UNIQUE_KEYS) == 0;
	int nrows = tx_file_group_rows(file, group);
	int count_before = collector->count;

	if (end->ncolumns > 0 && row == (backward ? nrows - 1 : 0) &&
		is_beyond(collector, end,
				  tx_file_compare_end(file, group, backward, end->key, end->ncolumns)))
		return STOP_FOR_GOOD;
	collector->spec.stats->groups_read += group != collector->last_group;
	collector->last_group = group;
	for (; row >= 0 && row < nrows && collector->room > 0; row += backward ? -1 : 1)
	{
		read_key(collector, file, group, row, 0, end->ncolumns);
		if (end->ncolumns > 0 && is_beyond(collector, end,
										   tx_key_compare(collector->desc, next_key(collector),
														  end->key, end->ncolumns)))
			return STOP_FOR_GOOD;
		read_key(collector, file, group, row, end->ncolumns, collector->desc->ncolumns);
		if (may_repeat && collector->count > count_before &&
			tx_key_compare(collector->desc, next_key(collector),
						   key_at(collector, collector->count - 1), collector->desc->ncolumns) == 0)
			return STOP_AT_REPEAT;
		collector->count++;
		collector->room--;
	}
	return collector->room > 0 ? STOP_AT_GROUP_END : STOP_FOR_GOOD;
}

/* Takes the keys after a place between two records, or backward those before it. */
static Stop
collect_file(Collector *collector, TxFileReader *file, int64 place)
{
	TxReadStats *stats = collector->spec.stats;
	int64 groups_before = stats->groups_read;
	bool backward = collector->spec.backward;
	Stop stop = STOP_AT_GROUP_END;

	collector->last_group = -1;
	while (stop != STOP_FOR_GOOD && place != (backward ? 0 : tx_file_info(file)->rows))
	{
		int group = tx_file_group_of_row(file, place - backward);
		int64 start = tx_file_group_start(file, group);

		stop = collect_group(collector, file, group, (int) (place - backward - start));
		if (stop == STOP_AT_REPEAT)
			place = tx_file_seek(file, key_at(collector, collector->count - 1),
								 collector->desc->ncolumns, !backward);
		else
			place = start + (backward ? 0 : tx_file_group_rows(file, group));
	}
	stats->groups_skipped += tx_file_ngroups(file) - (stats->groups_read - groups_before);
	stats->files_read += stats->groups_read > groups_before;
	stats->files_skipped -= stats->groups_read > groups_before;
	return stop;
}

static void
collect_files(Collector *collector, const TxMergeSource *source)
{
	const TxKeyBound *start = tx_starting_bound(&collector->spec);
	bool backward = collector->spec.backward;
	bool past = start->inclusive == backward;
	bool seeks = start->ncolumns > 0;
	int index = backward ? source->nfiles - 1 : 0;

	collector->spec.stats->files_skipped += source->nfiles;
	if (seeks)
		index = tx_lookup_find_file(collector->files, source, start->key, start->ncolumns, past);
	for (; index >= 0 && index < source->nfiles; index += backward ? -1 : 1, seeks = false)
	{
		TxFileReader *file = tx_lookup_file(collector->files, &source->files[index]);
		int64 place = seeks	   ? tx_file_seek(file, start->key, start->ncolumns, past) :
					  backward ? source->files[index].rows :
								 0;
		bool is_first = collector->count == 0;
		Stop stop = collect_file(collector, file, place);

		if (is_first && source->base)
		{
			collector->base_rows = (TxBaseRows){*source, &source->files[index], place};
			collector->nbase_rows = collector->count;
		}
		if (stop == STOP_FOR_GOOD)
			break;
	}
}

/* Records that the view hides are taken too, since a key that is not live does no harm. */
static void
collect_run(Collector *collector, const TxMergeSource *source)
{
	const TxSchema *schema = collector->view->schema;
	const TxMemRun *run = source->run;
	bool backward = collector->spec.backward;
	int first;
	int end;

	tx_range_places(collector->view, source, &collector->spec, &first, &end);
	for (; first < end && collector->room > 0; collector->room--, collector->count++)
	{
		const TxRecord *record = run->records[run->order->indexes[backward ? --end : first++]];

		tx_record_key(schema, record, next_key(collector));
		if (first < end &&
			run->records[run->order->indexes[backward ? end - 1 : first]]->hash == record->hash)
			*(backward ? &end : &first) =
				tx_memrun_seek(run, schema, source->bucket, next_key(collector),
							   schema->key.ncolumns, backward ? 0 : PG_INT32_MAX);
	}
}

/* Takes the source's first records, as many as there is room for. */
static void
collect(Collector *collector, const TxMergeSource *source)
{
	CHECK_FOR_INTERRUPTS();
	if (source->run != NULL)
		collect_run(collector, source);
	else
		collect_files(collector, source);
}

static List *
sources_of(TxView *view, const TxReadSpec *spec)
{
	bool all_buckets = spec->bucket == TX_ALL_BUCKETS;
	int end = all_buckets ? view->schema->key.nbuckets : spec->bucket + 1;
	List *sources = NIL;

	for (int bucket = all_buckets ? 0 : spec->bucket; bucket < end; bucket++)
		sources = tx_merge_sources_from_base(sources, view, bucket, tx_view_base_limit(view));
	return sources;
}

static int
compare_keys(const void *a, const void *b, void *desc)
{
	return tx_key_compare(desc, a, b, ((TxKeyDesc *) desc)->ncolumns);
}

static void
sort_keys(Collector *collector)
{
	void *desc = unconstify(TxKeyDesc *, collector->desc);
	size_t key_size = sizeof(Datum) * collector->desc->ncolumns;

	qsort_arg(collector->keys, collector->count, key_size, compare_keys, desc);
	collector->count =
		(int) qunique_arg(collector->keys, collector->count, key_size, compare_keys, desc);
}

int
tx_range_keys(TxView *view, TxLookup *files, const TxReadSpec *spec, Datum **keys, TxBaseRows *rows)
{
	TxReadStats stats = spec->stats != NULL ? *spec->stats : (TxReadStats){0};
	Collector collector = {view, files, &view->schema->key, *spec,
						   .room = TX_SHORT_RANGE_RECORDS + 1};
	ListCell *cell;

	collector.keys = palloc(sizeof(Datum) * collector.desc->ncolumns * collector.room);
	collector.spec.stats = &stats;
	collector.spec.backward = false;
	foreach(cell, sources_of(view, spec))
	{
		collect(&collector, lfirst(cell));
		if (collector.room == 0)
			return -1;
	}
	if (spec->stats != NULL)
		*spec->stats = stats;
	if (collector.nbase_rows == collector.count && !view->incremental)
		*rows = collector.base_rows;
	else
		sort_keys(&collector);
	*keys = collector.keys;
	return collector.count;
}

/* A source that had more records than room leaves the keys after its last one uncertain. */
int
tx_first_keys(TxView *view, TxLookup *files, const TxReadSpec *spec, int wanted, Datum **keys,
			  bool *more)
{
	TxReadStats uncounted = {0};
	Collector collector = {view, files, &view->schema->key, *spec};
	int ncolumns = collector.desc->ncolumns;
	List *sources = sources_of(view, spec);
	ListCell *cell;

	collector.keys = palloc(sizeof(Datum) * ncolumns * wanted * list_length(sources));
	collector.spec.stats = &uncounted;
	*more = false;
	foreach(cell, sources)
	{
		collector.room = wanted;
		collect(&collector, lfirst(cell));
		if (collector.room > 0)
			continue;
		*more = true;
		*tx_ending_bound(&collector.spec) =
			(TxKeyBound){ncolumns, true,
						 memcpy(palloc(sizeof(Datum) * ncolumns),
								key_at(&collector, collector.count - 1), sizeof(Datum) * ncolumns)};
	}
	sort_keys(&collector);
	for (; collector.count > 0; collector.count--, collector.keys += spec->backward ? ncolumns : 0)
	{
		const Datum *last = key_at(&collector, spec->backward ? 0 : collector.count - 1);

		if (collector.count <= wanted &&
			!tx_key_is_below(collector.desc, last, &collector.spec.lower) &&
			!tx_key_is_above(collector.desc, last, &collector.spec.upper))
			break;
		*more = true;
	}
	*keys = collector.keys;
	return collector.count;
}
