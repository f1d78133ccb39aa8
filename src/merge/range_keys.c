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
	Datum *keys; /* with room for one too many */
} Collector;

static Datum *
next_key(Collector *collector)
{
	return collector->keys + collector->count * collector->desc->ncolumns;
}

static void
read_key(Collector *collector, TxFileReader *file, int group, int row, int first, int end)
{
	bool isnull;

	for (int i = first; i < end; i++)
		next_key(collector)[i] =
			tx_file_read_value(file, group, row, collector->desc->columns[i].attno, &isnull);
}

/* These return false once there are too many. */
static bool
collect_group(Collector *collector, TxFileReader *file, int group)
{
	const TxReadSpec *spec = &collector->spec;
	int nrows = tx_file_group_rows(file, group);
	int low = 0;
	int high = nrows;

	while (low < high)
	{
		int middle = (low + high) / 2;

		read_key(collector, file, group, middle, 0, spec->lower.ncolumns);
		if (tx_key_is_below(collector->desc, next_key(collector), &spec->lower))
			low = middle + 1;
		else
			high = middle;
	}

	spec->stats->groups_read++;
	for (int row = low; row < nrows; row++)
	{
		read_key(collector, file, group, row, 0, spec->upper.ncolumns);
		if (tx_key_is_above(collector->desc, next_key(collector), &spec->upper))
			break;
		read_key(collector, file, group, row, spec->upper.ncolumns, collector->desc->ncolumns);
		if (++collector->count > TX_SHORT_RANGE_RECORDS)
			return false;
	}
	return true;
}

static bool
collect_files(Collector *collector, const TxMergeSource *source)
{
	TxFileRange range = {0};

	while (tx_range_next_file(collector->view, source, &collector->spec, &range))
	{
		if (range.end_group - range.group > 2)
			return false;
		for (int group = range.group; group < range.end_group; group++)
			if (!collect_group(collector, range.reader, group))
				return false;
	}
	return true;
}

static bool
collect_run(Collector *collector, const TxMergeSource *source)
{
	int place;
	int end;

	tx_range_places(collector->view, source, &collector->spec, &place, &end);
	if (collector->count + end - place > TX_SHORT_RANGE_RECORDS)
		return false;
	for (; place < end; place++)
	{
		const TxRecord *record = source->run->records[source->run->order->indexes[place]];

		if (record->dead)
			continue;
		tx_record_key(collector->view->schema, record, next_key(collector));
		collector->count++;
	}
	return true;
}

static int
compare_keys(const void *a, const void *b, void *desc)
{
	return tx_key_compare(desc, a, b, ((TxKeyDesc *) desc)->ncolumns);
}

int
tx_range_keys(TxView *view, const TxReadSpec *spec, Datum **keys)
{
	TxKeyDesc *desc = &view->schema->key;
	size_t key_size = sizeof(Datum) * desc->ncolumns;
	Collector collector = {view, desc, *spec, 0, palloc(key_size * (TX_SHORT_RANGE_RECORDS + 1))};
	TxReadStats stats = spec->stats != NULL ? *spec->stats : (TxReadStats){0};
	bool all_buckets = spec->bucket == TX_ALL_BUCKETS;
	int end = all_buckets ? desc->nbuckets : spec->bucket + 1;

	collector.spec.stats = &stats;
	for (int bucket = all_buckets ? 0 : spec->bucket; bucket < end; bucket++)
	{
		ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		foreach(cell, tx_merge_sources_from_base(NIL, view, bucket, tx_view_base_limit(view)))
		{
			const TxMergeSource *source = lfirst(cell);

			if (!(source->run != NULL ? collect_run : collect_files)(&collector, source))
				return -1;
		}
	}

	if (spec->stats != NULL)
		*spec->stats = stats;
	*keys = collector.keys;
	qsort_arg(*keys, collector.count, key_size, compare_keys, desc);
	return qunique_arg(*keys, collector.count, key_size, compare_keys, desc);
}
