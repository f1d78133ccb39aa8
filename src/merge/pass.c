/*
 * pass.c
 *	  One forward merge: chooses its sources, and drives the merger until slices are ready.
 */
#include "postgres.h"

#include "merge/marks.h"
#include "merge/partials.h"
#include "merge/pass.h"
#include "merge/resolve.h"

/* In order, slices wait for the folded rows among them; this many batches may wait with them. */
#define MAX_WAITING_BATCHES 8
#define MAX_WAITING_SLICES 1024

/* Costs, in records merged: of a lookup, and of its probing one more source. */
#define LOOKUP_COST 40
#define PROBE_COST 2.0

/* A record that takes a step of the queue costs as much as this many that marks pass over. */
#define STEP_WASTE 4

struct TxPass
{
	TxReadSpec spec;
	TxBatchPool *pool;
	TxMerger *merger; /* NULL once it has run out */
	TxResolver *resolver;
	TxSlices slices;
	int slices_wanted;
};

/* The rows of the sources that lack some of these TX_FILE_* flags. */
static double
rows_without(const TxView *view, const List *sources, uint8 flags)
{
	const ListCell *cell;
	double rows = 0;

	foreach(cell, sources)
	{
		const TxMergeSource *source = lfirst(cell);

		if ((source->flags & flags) != flags)
			rows += tx_merge_source_rows(view, source);
	}
	return rows;
}

/*
 * An incremental read needs older records only where a PARTIAL one builds on them.  It looks those
 * keys up, unless they are so many that merging everything costs less.
 */
void
tx_pass_input(const TxView *view, int first, int end, TxPassInput *input)
{
	TxVersion base_version = tx_view_base_limit(view);
	List *changes = NIL;
	double lookups = 0;

	if (view->incremental)
	{
		base_version = Min(base_version, view->written_after);
		for (int bucket = first; bucket < end; bucket++)
			changes = tx_merge_sources_after(changes, view, bucket, view->written_after);
		lookups = rows_without(view, changes, TX_FILE_NO_PARTIALS);
	}

	*input = (TxPassInput){NIL, false};
	for (int bucket = first; bucket < end && (lookups > 0 || !view->incremental); bucket++)
		input->sources = tx_merge_sources_from_base(input->sources, view, bucket, base_version);
	if (view->schema->remembers && tx_pass_has_partials(input))
	{
		List *deletes = NIL;

		for (int bucket = first; bucket < end; bucket++)
			deletes = tx_merge_sources_remembered(deletes, view, bucket, base_version);
		input->sources = list_concat(deletes, input->sources);
	}

	/* No source has all eight flags, so the right side counts every row. */
	if (view->incremental &&
		lookups * (LOOKUP_COST + PROBE_COST * list_length(input->sources) / (end - first)) <=
			rows_without(view, input->sources, PG_UINT8_MAX))
		*input = (TxPassInput){changes, true};
}

bool
tx_pass_has_partials(const TxPassInput *input)
{
	const ListCell *cell;

	foreach(cell, input->sources)
		if ((((const TxMergeSource *) lfirst(cell))->flags & TX_FILE_NO_PARTIALS) == 0)
			return true;
	return false;
}

/*
 * With no PARTIAL records to merge, a source's skipped groups matter only to the older rows that
 * they hide. Marks see to those.  A base has none below it.  Nor has a bucket's next delta, if
 * nothing is left of those before.
 */
static void
add_sources(TxPass *pass, const TxView *view, const TxPassInput *input, const TxMarker *marker,
			bool merges_partials)
{
	bool skips = pass->spec.skip_group != NULL && !merges_partials;
	bool nothing_before = skips && !pass->spec.ordered && !view->incremental;
	const ListCell *cell;

	foreach(cell, input->sources)
	{
		TxMergeSource source = *(const TxMergeSource *) lfirst(cell);

		source.skippable = skips && (source.base || (marker != NULL && source.run == NULL));
		source.standing = marker != NULL && tx_marker_has_standings_of(marker, &source);
		if (nothing_before && !source.skippable)
			source.skippable =
				tx_merge_source_is_oldest(input->sources, foreach_current_index(cell));
		if (tx_merger_add_source(pass->merger, &source) || !source.skippable)
			nothing_before = false;
	}
}

static void
resolve_pairs(void *arg, const TxPairs *pairs)
{
	TxPass *pass = arg;

	tx_resolve_pairs(pass->resolver, pairs);
	pass->spec.stats->waste += (int64) STEP_WASTE * pairs->count;
}

TxPass *
tx_pass_begin(TxView *view, const TxReadSpec *spec, const TxPassInput *input)
{
	TxBatchPool *pool = tx_pool_create(view->schema);
	MemoryContext caller = MemoryContextSwitchTo(pool->context);
	TxPass *pass = palloc(sizeof(TxPass));
	bool has_partials = tx_pass_has_partials(input);
	TxPartialsUse use = TX_PARTIALS_MERGED;
	TxMarker *marker;

	Assert(spec->stats != NULL && (spec->ordered || !spec->backward));
	Assert(view->incremental || !input->changes_only);
	pass->spec = *spec;
	pass->pool = pool;
	pass->slices_wanted = 16; /* and doubling, so that a read that stops early has merged little */
	tx_slices_init(&pass->slices, pool, &pass->spec);
	pass->resolver = tx_resolver_create(view, &pass->slices, input->changes_only);
	pass->merger = tx_merger_begin_in(pool, view, spec);
	if ((marker = tx_marker_create(view, spec, input->sources)) != NULL)
	{
		if (has_partials)
		{
			tx_marker_use_standings(marker, spec, input->sources);
			use = tx_choose_partials_use(view, spec, input->sources, marker, pass->resolver);
		}
		tx_merger_use_marks(pass->merger, marker, use, &pass->slices, resolve_pairs, pass);
	}
	pass->spec.shuffles &= marker != NULL;
	add_sources(pass, view, input, marker, has_partials && use == TX_PARTIALS_MERGED);
	MemoryContextSwitchTo(caller);
	return pass;
}

static inline bool
has_enough(const TxPass *pass, int64 batches_before)
{
	const TxSlices *slices = &pass->slices;

	if (slices->end == 0 || pass->spec.backward)
		return false;
	if (!pass->spec.ordered || slices->end >= pass->slices_wanted)
		return true;

	/* Stopping seals the folded batch, so go on for longer if there is one to fill. */
	return pass->pool->ncreated - batches_before >=
		   (slices->folded != NULL || slices->layered != NULL ? MAX_WAITING_BATCHES : 1);
}

static void
merge_some(TxPass *pass)
{
	int64 batches_before = pass->pool->ncreated;
	TxRecords records;

	while (!has_enough(pass, batches_before))
	{
		if (!tx_merger_next(pass->merger, &records))
		{
			pass->merger = NULL;
			break;
		}
		if (records.count > 0)
			tx_resolve(pass->resolver, &records);
		if (records.count == 1)
			pass->spec.stats->waste += STEP_WASTE;
	}
	if (pass->spec.ordered || pass->merger == NULL)
		tx_slices_seal(&pass->slices);
	pass->slices_wanted = Min(pass->slices_wanted * 2, MAX_WAITING_SLICES);
}

bool
tx_pass_next(TxPass *pass, TxSlice *slice)
{
	while (!tx_slices_take(&pass->slices, slice))
	{
		if (pass->merger == NULL)
		{
			tx_pool_abandon(pass->pool);
			return false;
		}
		merge_some(pass);
	}
	return true;
}
