/*
 * remembered_scan.c
 *	  Merges a base's remembered deletes with the records since, and looks up the keys in doubt.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "merge/lookup.h"
#include "merge/merger.h"
#include "merge/pool.h"
#include "merge/remembered.h"
#include "merge/remembered_scan.h"

typedef struct Listing
{
	TxSchema *schema;
	TxLookup *lookup;
	TxRemembered alone;
	TxRow record;
	MemoryContext scratch;
} Listing;

/* What the key of this record, which is its newest, ends with. */
static const TxRemembered *
outcome_of_key(Listing *listing, const TxRecords *records, int index, const Datum *key)
{
	TxBatch *batch = records->batch;

	if (!records->alone || tx_is_rival_delete(tx_batch_flags(batch, index)))
		return tx_lookup_row(listing->lookup, key, NULL) == NULL ?
				   tx_lookup_remembered(listing->lookup) :
				   NULL;
	listing->alone.exists = false;
	(void) tx_remembered_contest(&listing->alone, NULL, &listing->record,
								 tx_batch_read_rival(batch, index, &listing->record));
	return &listing->alone;
}

static TxMerger *
begin_merge(TxView *view, int bucket)
{
	TxVersion limit = tx_view_base_limit(view);
	const TxBase *base = tx_bucket_base(&view->manifest->buckets[bucket], limit);
	List *sources = tx_merge_sources_after(tx_merge_sources_remembered(NIL, view, bucket, limit),
										   view, bucket, base != NULL ? base->version : 0);
	TxMerger *merger = tx_merger_begin(view, &(TxReadSpec){.bucket = bucket});
	ListCell *cell;

	foreach(cell, tx_merge_sources_have_deletes(sources) ? sources : NIL)
		tx_merger_add_source(merger, lfirst(cell));
	return merger;
}

void
tx_each_remembered(TxView *view, int bucket, TimestampTz from, TxRememberedVisitor visit, void *arg)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "txtable remembered deletes", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	const TxKeyDesc *desc = &view->schema->key;
	TxMerger *merger = begin_merge(view, bucket);
	Listing listing = {view->schema, tx_lookup_begin(view, NULL, false, NULL)};
	uint8 flags = 0; /* of the key's records so far */
	TxRecords records;

	Assert(!view->incremental);
	tx_remembered_init(&listing.alone, listing.schema);
	tx_row_init(listing.schema, &listing.record);
	listing.scratch =
		AllocSetContextCreate(context, "txtable remembered delete", ALLOCSET_SMALL_SIZES);
	MemoryContextSwitchTo(listing.scratch);
	while (tx_merger_next(merger, &records))
		for (int i = records.first; i < records.first + records.count; i++)
		{
			const TxRemembered *remembered;
			Datum key[TX_MAX_KEY_COLUMNS];

			flags = (records.starts_key ? 0 : flags) | tx_batch_flags(records.batch, i);
			if (!records.ends_key || (flags & TX_RECORD_REMEMBERED) == 0)
				continue;
			for (int c = 0; c < desc->ncolumns; c++)
				key[c] = tx_vector_datum(tx_batch_column(records.batch, desc->columns[c].attno), i);
			remembered = outcome_of_key(&listing, &records, i, key);
			if (remembered != NULL && (remembered->until >= from || remembered->own_retention >= 0))
				visit(tx_remembered_record(remembered, key), remembered->until, arg);
			MemoryContextReset(listing.scratch);
		}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
