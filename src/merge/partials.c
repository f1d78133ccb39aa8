/*
 * partials.c
 *	  Tells by counting, without matching keys, whether every PARTIAL record has a row beneath it.
 *
 * The records of a key that are not dead are at most one whole record, and PARTIAL ones after it.
 * A key that has such a PARTIAL record has just one that is not patched.  If it has the whole
 * record too, that is patched.  So the two counts are equal only if no key lacks its whole record.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "merge/cursor.h"
#include "merge/partials.h"

/* So few distinct masks are all tried, whichever records have them. */
#define MAX_TRIED_MASKS 16

typedef struct Census
{
	TxCursorShared shared;
	TxResolver *resolver;
	int64 baseless; /* keys with PARTIAL records, less those with a whole record under them */
} Census;

static bool
ignores_dictionary(Census *census, const TxVector *masks)
{
	if (masks->form != TX_VECTOR_DICTIONARY || masks->nvalues > MAX_TRIED_MASKS)
		return false;
	for (int i = 0; i < masks->nvalues; i++)
		if (!tx_resolver_ignores(census->resolver,
								 (const bytea *) DatumGetPointer(masks->values[i])))
			return false;
	return true;
}

static bool
group_changes_nothing(Census *census, TxBatch *batch, const uint64 *partials)
{
	const TxVector *masks;
	const uint16 *codes;
	uint16 rows[TX_GROUP_ROWS];
	int count;

	if (tx_count_bits(partials, batch->nrows) == 0)
		return true;
	masks = tx_batch_column(batch, TX_ATTR_DETAIL);
	if (masks->isnull == NULL && ignores_dictionary(census, masks))
		return true;
	codes = masks->form == TX_VECTOR_DICTIONARY && masks->isnull == NULL ? masks->codes : NULL;
	count = tx_list_bits(partials, batch->nrows, rows);
	for (int i = 0; i < count; i++)
		if ((i == 0 || codes == NULL || codes[rows[i]] != codes[rows[i - 1]]) &&
			!tx_resolver_ignores(census->resolver, tx_batch_detail(batch, rows[i])))
			return false;
	return true;
}

/* This and the next return false at a PARTIAL record that matters to the read. */
static bool
count_in_files(Census *census, const TxMergeSource *source)
{
	bool harmless = true;
	TxCursor cursor;

	tx_cursor_start(&cursor, &census->shared, source);
	while (harmless && cursor.key != NULL)
	{
		TxGroupKinds kinds;
		int64 npatched = tx_cursor_pass_plain_groups(&cursor);

		if (npatched >= 0)
		{
			census->baseless -= npatched;
			continue;
		}
		tx_cursor_survey_group(&cursor, &kinds);
		census->baseless -= tx_count_bits_but(kinds.patched, kinds.partials);
		if ((source->flags & TX_FILE_NO_PARTIALS) == 0)
		{
			census->baseless += tx_count_bits_but(kinds.partials, kinds.patched);
			harmless = group_changes_nothing(census, cursor.batch, kinds.partials);
		}
		tx_cursor_next_batch(&cursor);
	}
	return harmless;
}

/*
 * No file patches the run.  Once it has a whole record or a DELETE of a key, nothing older
 * matters, and its records from there on are merged as ever.  Only other keys count here.
 */
static bool
count_in_run(Census *census, const TxMergeSource *source)
{
	const TxView *view = census->shared.view;
	const TxMemRun *run = source->run;
	const TxRecord *previous = NULL;
	bool only_partials = false; /* of the key at hand, so far */
	int place;
	int end;

	for (tx_range_places(view, source, &census->shared.spec, &place, &end); place < end; place++)
	{
		int index = run->order->indexes[place];
		const TxRecord *record = run->records[index];

		CHECK_FOR_INTERRUPTS();
		tx_memrun_prefetch(run, run->order->indexes, place, end);
		if (index >= source->count || record->dead ||
			!tx_merge_source_shows(view, source, record->version) ||
			(!source->own &&
			 tx_marker_finds_replacement(census->shared.marker, record, TX_PARTIALS_IGNORED)))
			continue;
		if (!tx_records_share_key(view->schema, previous, record))
		{
			only_partials = true;
			census->baseless++;
		}
		if (only_partials && (record->flags & TX_RECORD_PARTIAL) == 0)
		{
			only_partials = false;
			census->baseless--;
		}
		if (only_partials && !tx_resolver_ignores(census->resolver, tx_record_detail(record)))
			return false;
		previous = record;
	}
	return true;
}

static bool
can_be_ignored(TxView *view, const TxReadSpec *spec, const List *sources, TxMarker *marker,
			   TxResolver *resolver)
{
	TxBatchPool *pool = tx_pool_create(view->schema);
	MemoryContext caller = MemoryContextSwitchTo(pool->context);
	TxReadStats uncounted = {0};
	Census census = {{view, &view->schema->key,
					  (TxReadSpec){.lower = spec->lower, .upper = spec->upper, .stats = &uncounted},
					  pool, marker},
					 resolver};
	bool harmless = true;

	/* The sources without PARTIAL records are the large ones, and come last. */
	for (int plain = 0; plain <= 1; plain++)
		for (int i = list_length(sources) - 1; i >= 0 && harmless; i--)
		{
			const TxMergeSource *source = list_nth(sources, i);

			if (((source->flags & TX_FILE_NO_PARTIALS) != 0) == plain)
				harmless = source->run != NULL ? count_in_run(&census, source) :
												 count_in_files(&census, source);
		}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(pool->context);
	Assert(!harmless || census.baseless >= 0);
	return harmless && census.baseless == 0;
}

TxPartialsUse
tx_choose_partials_use(TxView *view, const TxReadSpec *spec, const List *sources, TxMarker *marker,
					   TxResolver *resolver)
{
	const ListCell *cell;
	int nruns = 0;

	if (spec->all_columns)
		return TX_PARTIALS_MERGED;

	/* Then a PARTIAL record is no proof that its key is live. */
	if (view->schema->remembers && tx_merge_sources_have_deletes(sources))
		return TX_PARTIALS_MERGED;
	if (tx_resolver_wants_no_values(resolver))
		return TX_PARTIALS_AS_WHOLE;

	/* The census needs marks for all records, and standings leave little to spare. */
	if (tx_marker_tail_may_be_patched(marker) ||
		tx_marker_has_standings_of(marker, linitial(sources)))
		return TX_PARTIALS_MERGED;

	foreach(cell, sources)
		nruns += ((const TxMergeSource *) lfirst(cell))->run != NULL;
	if (nruns <= 1 && tx_marker_keeps_marks(marker, sources) &&
		can_be_ignored(view, spec, sources, marker, resolver))
		return TX_PARTIALS_IGNORED;
	return TX_PARTIALS_MERGED;
}
