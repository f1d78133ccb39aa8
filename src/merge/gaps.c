/*
 * gaps.c
 *	  Keeps gaps in the mark cache: one for committed writes, and one that counts own writes too.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "compat.h"
#include "merge/cursor.h"
#include "merge/fresh.h"
#include "merge/gaps.h"
#include "merge/lookup.h"
#include "merge/mark_cache.h"
#include "merge/range_keys.h"

/* So many keys are looked up before a reader is started. */
#define KEYS_TO_TRY 4

/* The own writes that a gap counts. */
typedef struct OwnWrites
{
	int64 progress;
	TxVersion last_command;
	int64 generation;
	int64 ncuts;
} OwnWrites;

typedef struct Gap
{
	TxVisibility seen;
	OwnWrites own;
	TxKeyBound rest; /* a starting bound for what lies beyond the gap */
} Gap;

/* Followed by the hidden versions, the read's starting bound, and the gap's other end. */
typedef struct StoredGap
{
	TxVersion upto;
	int64 nhidden;
	OwnWrites own;
} StoredGap;

typedef struct Search
{
	TxView *view;
	const TxKeyDesc *desc;
	TxReadSpec spec; /* its buckets, direction and bounds only */
	StringInfoData start;
	TxMarksName name;
} Search;

static void
append_bound(const TxKeyDesc *desc, const TxKeyBound *bound, StringInfo out)
{
	TxKeyDesc leading = *desc;

	leading.ncolumns = bound->ncolumns;
	StaticAssertStmt(TX_MAX_KEY_COLUMNS <= PG_INT8_MAX, "a char must hold the number of columns");
	appendStringInfoChar(out, (char) bound->inclusive);
	appendStringInfoChar(out, (char) bound->ncolumns);
	tx_key_serialize(&leading, bound->key, out);
}

static TxKeyBound
read_bound(const TxKeyDesc *desc, const char *data, const char *end)
{
	TxKeyDesc leading = *desc;
	Datum *key = palloc(desc->ncolumns * sizeof(Datum));
	bool inclusive = *data++;

	leading.ncolumns = (uint8) *data++;
	if (!tx_key_deserialize(&leading, &data, end, key))
		elog(ERROR, "malformed key in the txtable merge cache");
	return (TxKeyBound){leading.ncolumns, inclusive, key};
}

/* False if gaps are not for this view, or the bound is too long to be read back as a key. */
static bool
begin_search(Search *search, const TxView *view, const TxReadSpec *spec)
{
	Assert(spec->ordered);
	if (!view->complete || view->incremental || !tx_mark_cache_enabled())
		return false;
	*search = (Search){unconstify(TxView *, view), &view->schema->key,
					   (TxReadSpec){spec->bucket, spec->lower, spec->upper, true, spec->backward}};
	initStringInfo(&search->start);
	append_bound(search->desc, tx_starting_bound(&search->spec), &search->start);
	if (search->start.len > TX_MAX_KEY_BYTES)
		return false;
	search->name = (TxMarksName){
		.storage = view->storage.id,
		.file = hash_bytes_extended((unsigned char *) search->start.data, search->start.len, 0),
		.first_group = -1 - spec->backward - 2 * (spec->bucket - TX_ALL_BUCKETS),
		.start = TX_MY_BACKEND_INDEX};
	return true;
}

static bool
fetch_gap(const Search *search, Gap *gap)
{
	TxCachedMarks entry = tx_mark_cache_get(&search->name);
	StoredGap *stored = (StoredGap *) entry.data;
	TxVersion *hidden;
	const char *start;

	if (stored == NULL)
		return false;
	hidden = (TxVersion *) (stored + 1);
	start = (const char *) (hidden + stored->nhidden);
	if (entry.data + entry.size - start <= search->start.len ||
		memcmp(start, search->start.data, search->start.len) != 0)
		return false;
	*gap = (Gap){{stored->upto, (int) stored->nhidden, hidden},
				 stored->own,
				 read_bound(search->desc, start + search->start.len, entry.data + entry.size)};
	return true;
}

static void
store_gap(const Search *search, const Gap *gap)
{
	StoredGap stored = {gap->seen.upto, gap->seen.nhidden, gap->own};
	StringInfoData out;

	initStringInfo(&out);
	appendBinaryStringInfo(&out, (char *) &stored, sizeof(stored));
	for (int i = 0; i < gap->seen.nhidden; i++)
		appendBinaryStringInfo(&out, (char *) &gap->seen.hidden[i], sizeof(TxVersion));
	appendBinaryStringInfo(&out, search->start.data, search->start.len);
	append_bound(search->desc, &gap->rest, &out);
	tx_mark_cache_put(&search->name, out.data, out.len);
}

/* An empty gap is true of any view, so this one claims to have seen no version. */
void
tx_gap_start(const TxView *view, const TxReadSpec *spec)
{
	Search search;
	Gap gap;

	if (begin_search(&search, view, spec) && !fetch_gap(&search, &gap))
		store_gap(&search, &(Gap){.rest = *tx_starting_bound(&search.spec)});
}

static bool
is_empty(const Search *search, const Gap *gap)
{
	StringInfoData rest;

	initStringInfo(&rest);
	append_bound(search->desc, &gap->rest, &rest);
	return rest.len == search->start.len && memcmp(rest.data, search->start.data, rest.len) == 0;
}

static TxKeyBound
bound_at(const Search *search, const Datum *key)
{
	return (TxKeyBound){search->desc->ncolumns, true, tx_key_copy(search->desc, key)};
}

static void
end_at_gap_end(TxReadSpec *spec, const Gap *gap)
{
	*tx_ending_bound(spec) = (TxKeyBound){gap->rest.ncolumns, !gap->rest.inclusive, gap->rest.key};
}

/* Ends the gap before the source's first record in it that is no DELETE. */
static void
cut_short(const Search *search, Gap *gap, const TxMergeSource *source)
{
	TxReadStats uncounted = {0};
	TxCursorShared shared = {search->view, search->desc, search->spec,
							 tx_pool_create(search->view->schema)};
	TxCursor cursor;

	shared.spec.stats = &uncounted;
	end_at_gap_end(&shared.spec, gap);
	for (tx_cursor_start(&cursor, &shared, source); cursor.key != NULL;)
	{
		if (cursor.batch == NULL)
		{
			tx_cursor_load(&cursor);
			continue;
		}
		for (int i = 0; i < cursor.end - cursor.position; i++)
		{
			int position = shared.spec.backward ? cursor.end - 1 - i : cursor.position + i;

			if (tx_batch_flags(cursor.batch, tx_cursor_row(&cursor, position)) & TX_RECORD_DELETE)
				continue;
			gap->rest = bound_at(search, tx_cursor_key_at(&cursor, position));
			if (!shared.spec.backward)
				cursor.key = NULL;
			break;
		}
		if (cursor.key != NULL)
			tx_cursor_next_batch(&cursor);
	}
	MemoryContextDelete(shared.pool->context);
}

static void
apply_fresh_writes(const Search *search, Gap *gap)
{
	const TxView *view = search->view;
	TxVersion after = tx_agreed_version(&view->visibility, &gap->seen);
	bool all = search->spec.bucket == TX_ALL_BUCKETS;

	for (int bucket = all ? 0 : search->spec.bucket;
		 bucket < (all ? search->desc->nbuckets : search->spec.bucket + 1); bucket++)
	{
		const TxBase *base =
			tx_bucket_base(&view->manifest->buckets[bucket], tx_view_base_limit(view));
		List *sources = list_concat(
			tx_committed_sources_after(view, bucket, Max(after, base != NULL ? base->version : 0),
									   &(TxExcerpt){CurrentMemoryContext}),
			tx_own_sources_after(view, bucket, gap->own.progress,
								 &(TxExcerpt){CurrentMemoryContext}));
		TxMergeSource of_base;
		ListCell *cell;

		/* A newer base has taken the place of the records since. */
		if (tx_merge_source_of_base(base, &of_base) && base->version > after)
			sources = lappend(sources, &of_base);
		foreach(cell, sources)
			if (gap->rest.ncolumns > 0)
				cut_short(search, gap, lfirst(cell));
	}
}

/* NULL if there is none within the spec's bounds. */
static const Datum *
first_live_key(const Search *search, TxLookup *lookup, TxReadSpec *spec)
{
	int ncolumns = search->desc->ncolumns;
	Datum *keys;
	bool more;
	int count = tx_first_keys(search->view, lookup, spec, KEYS_TO_TRY, &keys, &more);
	TxSlice slice;

	for (int i = 0; i < count; i++)
	{
		const Datum *key = keys + (spec->backward ? count - 1 - i : i) * ncolumns;

		if (tx_lookup_is_live(lookup, key))
			return key;
	}
	if (!more || !tx_reader_next(tx_reader_begin(search->view, spec), &slice))
		return NULL;
	return tx_batch_keys(slice.batch,
						 &(uint16){tx_slice_row(&slice, spec->backward ? slice.count - 1 : 0)}, 1)
		.keys;
}

/* With no live row at all, the gap reaches past the last record within the read's bounds. */
static void
extend(const Search *search, Gap *gap)
{
	TxLookup *lookup = tx_lookup_begin(search->view, NULL, false, NULL);
	TxReadSpec spec = search->spec;
	const Datum *key;
	Datum *last;

	*tx_starting_bound(&spec) = gap->rest;
	if ((key = first_live_key(search, lookup, &spec)) != NULL)
	{
		gap->rest = bound_at(search, key);
		return;
	}
	spec.backward = !spec.backward;
	if (tx_first_keys(search->view, lookup, &spec, 1, &last, &(bool){false}) > 0)
		gap->rest = (TxKeyBound){search->desc->ncolumns, false, last};
}

static void
bring_up_to_date(const Search *search, Gap *gap)
{
	const TxView *view = search->view;

	if (!is_empty(search, gap))
		apply_fresh_writes(search, gap);
	extend(search, gap);
	gap->seen = view->visibility;
	gap->own = (OwnWrites){tx_own_progress(view), view->last_own_command, view->own_generation,
						   view->buffer != NULL ? list_length(view->buffer->cuts) : 0};
}

static bool
serves(const Gap *gap, const TxView *view)
{
	return tx_sees_all_of(&view->visibility, &gap->seen) &&
		   gap->own.progress <= tx_own_progress(view) &&
		   (gap->own.progress == 0 || gap->own.last_command < view->command);
}

static bool
find_committed_gap(Search search, Gap *gap)
{
	TxView committed = *search.view;

	committed.nspilled = committed.buffer_count = 0;
	committed.buffer = NULL;
	search.view = &committed;
	if (!fetch_gap(&search, gap) || !serves(gap, &committed))
		return false;
	bring_up_to_date(&search, gap);
	store_gap(&search, gap);
	return true;
}

/* Ends the gap at the first key whose DELETE was rolled back.  False if that is unknown. */
static bool
apply_rollbacks(const Search *search, Gap *gap)
{
	const TxView *view = search->view;
	int end = (int32) gap->own.progress;
	int first = end;

	if (gap->own.progress >> 32 != view->nspilled)
		return gap->own.generation == view->own_generation;
	for (int i = gap->own.ncuts; end > 0 && i < list_length(view->buffer->cuts); i++)
		first = Min(first, list_nth_int(view->buffer->cuts, i));
	for (int i = first; i < end && gap->rest.ncolumns > 0; i++)
	{
		const TxRecord *record = view->buffer->records[i];
		TxReadSpec within = search->spec;
		Datum key[TX_MAX_KEY_COLUMNS];

		CHECK_FOR_INTERRUPTS();
		if ((record->flags & TX_RECORD_DELETE) == 0)
			continue;
		end_at_gap_end(&within, gap);
		tx_record_key(view->schema, record, key);
		if (!tx_key_is_below(search->desc, key, &within.lower) &&
			!tx_key_is_above(search->desc, key, &within.upper))
			gap->rest = bound_at(search, key);
	}
	return true;
}

static bool
find_gap(const Search *search, Gap *gap)
{
	const TxView *view = search->view;
	Search own = *search;

	if (tx_own_progress(view) == 0)
		return find_committed_gap(*search, gap);

	/* An own write that loses to a remembered delete may come to life as time passes. */
	if (view->schema->remembers)
		return false;
	own.name.writer = view->writer;
	own.name.variant = view->own_lineage;
	if (!(fetch_gap(&own, gap) && serves(gap, view) && apply_rollbacks(search, gap)) &&
		!find_committed_gap(*search, gap))
		return false;
	bring_up_to_date(&own, gap);
	if (view->last_own_command < view->command)
		store_gap(&own, gap);
	return true;
}

bool
tx_gap_skip(TxView *view, TxReadSpec *spec)
{
	Search search;
	Gap gap;

	if (!begin_search(&search, view, spec) || !find_gap(&search, &gap))
		return false;
	*tx_starting_bound(spec) = gap.rest;
	return true;
}
