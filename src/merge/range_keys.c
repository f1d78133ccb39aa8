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
	const TxKeyDesc *desc;
	TxReadSpec spec;
	int count;
	Datum *keys;
	int room; /* for the source at hand */
} Collector;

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

/* The group's first row that is not below the lower bound; or, backward, its last not above. */
static int
find_start(Collector *collector, TxFileReader *file, int group)
{
	const TxKeyDesc *desc = collector->desc;
	bool backward = collector->spec.backward;
	const TxKeyBound *bound = tx_starting_bound(&collector->spec);
	int low = 0;
	int high = tx_file_group_rows(file, group);

	if (backward ? !tx_key_is_above(desc, tx_file_last_key(file, group), bound) :
				   !tx_key_is_below(desc, tx_file_first_key(file, group), bound))
		return backward ? high - 1 : 0;
	while (low < high)
	{
		int middle = (low + high) / 2;

		read_key(collector, file, group, middle, 0, bound->ncolumns);
		if (backward ? !tx_key_is_above(desc, next_key(collector), bound) :
					   tx_key_is_below(desc, next_key(collector), bound))
			low = middle + 1;
		else
			high = middle;
	}
	return low - backward;
}

static void
collect_group(Collector *collector, TxFileReader *file, int group)
{
	const TxKeyBound *end = tx_ending_bound(&collector->spec);
	bool backward = collector->spec.backward;
	int nrows = tx_file_group_rows(file, group);

	collector->spec.stats->groups_read++;
	for (int row = find_start(collector, file, group);
		 row >= 0 && row < nrows && collector->room > 0; row += backward ? -1 : 1)
	{
		read_key(collector, file, group, row, 0, end->ncolumns);
		if ((backward ? tx_key_is_below : tx_key_is_above)(collector->desc, next_key(collector),
														   end))
			break;
		read_key(collector, file, group, row, end->ncolumns, collector->desc->ncolumns);
		collector->count++;
		collector->room--;
	}
}

static void
collect_forward(Collector *collector, const TxMergeSource *source)
{
	TxFileRange range = {0};

	while (collector->room > 0 &&
		   tx_range_next_file(collector->view, source, &collector->spec, &range))
		for (int group = range.group; group < range.end_group && collector->room > 0; group++)
			collect_group(collector, range.reader, group);
}

static void
collect_backward(Collector *collector, const TxMergeSource *source)
{
	TxMergeSource one = *source;

	one.nfiles = 1;
	for (int i = tx_range_last_file(collector->view, source, &collector->spec.upper);
		 i >= 0 && collector->room > 0; i--)
	{
		TxFileRange range = {0};

		one.files = &source->files[i];
		if (tx_range_next_file(collector->view, &one, &collector->spec, &range))
			for (int group = range.end_group - 1; group >= range.group && collector->room > 0;
				 group--)
				collect_group(collector, range.reader, group);
		if (range.group > 0)
			break;
	}
}

/* Records that the view hides are taken too, since a key that is not live does no harm. */
static void
collect_run(Collector *collector, const TxMergeSource *source)
{
	int first;
	int end;

	tx_range_places(collector->view, source, &collector->spec, &first, &end);
	for (; first < end && collector->room > 0; collector->room--, collector->count++)
	{
		int index = source->run->order->indexes[collector->spec.backward ? --end : first++];

		tx_record_key(collector->view->schema, source->run->records[index], next_key(collector));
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
		(collector->spec.backward ? collect_backward : collect_forward)(collector, source);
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
tx_range_keys(TxView *view, const TxReadSpec *spec, Datum **keys)
{
	TxReadStats stats = spec->stats != NULL ? *spec->stats : (TxReadStats){0};
	Collector collector = {view, &view->schema->key, *spec, .room = TX_SHORT_RANGE_RECORDS + 1};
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
	sort_keys(&collector);
	*keys = collector.keys;
	return collector.count;
}

/* A source that had more records than room leaves the keys after its last one uncertain. */
int
tx_first_keys(TxView *view, const TxReadSpec *spec, int wanted, Datum **keys, bool *more)
{
	TxReadStats uncounted = {0};
	Collector collector = {view, &view->schema->key, *spec};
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
