/*
 * run_keys.c
 *	  Copies what a probe needs out of a run's records.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "merge/pool.h"
#include "merge/range.h"
#include "merge/run_keys.h"

/* Excerpts all end with the run, so those of one length have the same records. */
static bool
is_listed(const TxRunKeys *list, const TxMergeSource *source)
{
	return list->listed.run == source->run && list->listed.count == source->count &&
		   list->listed.after == source->after;
}

static void *
allocate_array(const TxRunKeys *list, size_t count, size_t size)
{
	return MemoryContextAllocHuge(list->context, count * size);
}

void
tx_run_keys_list(TxRunKeys *list, const TxView *view, const TxMergeSource *source)
{
	const TxMemRun *run = source->run;
	size_t ncolumns = view->schema->key.ncolumns;
	MemoryContext caller;
	int64 *prefixes;
	Datum *keys;
	int place;
	int end;

	if (is_listed(list, source))
		return;
	list->listed.run = NULL;
	if (list->context == NULL)
		list->context =
			AllocSetContextCreate(list->parent, "txtable run keys", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(list->context);
	caller = MemoryContextSwitchTo(list->context);

	tx_range_places(view, source, &(TxReadSpec){0}, &place, &end);
	prefixes = allocate_array(list, end - place, sizeof(int64));
	keys = allocate_array(list, end - place, ncolumns * sizeof(Datum));
	list->keys = (TxBatchKeys){prefixes, keys};
	list->versions = allocate_array(list, end - place, sizeof(TxVersion));
	list->flags = allocate_array(list, end - place, sizeof(uint8));
	for (list->count = 0; place < end; place++)
	{
		int index = run->order->indexes[place];
		const TxRecord *record = run->records[index];

		tx_memrun_prefetch(run, run->order->indexes, place, end);
		if (index >= source->count || record->dead ||
			!tx_merge_source_shows(view, source, record->version))
			continue;
		tx_record_key(view->schema, record, keys + list->count * ncolumns);
		prefixes[list->count] = record->prefix;
		list->versions[list->count] = tx_merge_source_version(source, record->version);
		list->flags[list->count++] = record->flags;
	}
	list->listed = *source;
	MemoryContextSwitchTo(caller);
}
