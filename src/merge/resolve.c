/*
 * resolve.c
 *	  Turns the records of each key, oldest first, into its live row or none.
 *
 * A row stays where it is stored for as long as possible.  When a PARTIAL record overwrites some,
 * but not all, of the columns that the read wants, it becomes another layer of the row.  Values
 * are copied out only if the engine must compute with them, or there would be too many layers.  A
 * versioned table's record is first judged, and is then an overwrite of the columns that won.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "merge/fold.h"
#include "merge/judge.h"
#include "merge/lookup.h"
#include "merge/resolve.h"

typedef enum RowState
{
	ROW_ABSENT,
	ROW_STORED, /* in the layers, of which there is usually one */
	ROW_FOLDED, /* in the folder; its values point into the layers' batches */
	ROW_UNKNOWN /* it depends on records that are not in the stream */
} RowState;

struct TxResolver
{
	TxView *view;
	TxSlices *slices;
	MemoryContext context;
	bool changes_only;
	bool checks_versions; /* an incremental read of a stream that has older records too */

	RowState state;
	int32 nfolded;
	TxLayer layers[TX_MAX_LAYERS]; /* each holds a reference */
	int nlayers;

	/* The rest is made when first needed. */
	TxFolder folder;
	AttrNumber *changing; /* the folder's columns whose values can differ between records */
	int nchanging;
	int nwanted; /* the first of those; only the engine needs the rest, to judge later records */
	TxJudge judge;
	TxJudge last_judge; /* for a key's last record */
	TxLookup *lookup;
	TxRemembered remembered;
};

TxResolver *
tx_resolver_create(TxView *view, TxSlices *slices, bool changes_only)
{
	TxResolver *resolver = palloc0(sizeof(TxResolver));

	resolver->view = view;
	resolver->slices = slices;
	resolver->context = CurrentMemoryContext;
	resolver->changes_only = changes_only;
	resolver->checks_versions = view->incremental && !changes_only;
	if (view->schema->remembers)
		tx_remembered_init(&resolver->remembered, view->schema);
	return resolver;
}

static inline bool
is_wanted(const TxResolver *resolver, AttrNumber attno)
{
	const TxReadSpec *spec = resolver->slices->spec;

	return spec->all_columns || bms_is_member(attno, spec->columns);
}

/* Equal keys may be spelled differently, as 1.0 and 1.00 are, so few types are sure not to change.
 */
static bool
can_change(const TxResolver *resolver, AttrNumber attno)
{
	const TxSchema *schema = resolver->view->schema;

	for (int i = 0; i < schema->layout.nkeys; i++)
	{
		const TxKeyColumn *column = &schema->key.columns[i];

		if (column->attno == attno)
			return !(i == 0 && schema->key.first_is_prefix) && is_wanted(resolver, attno);
	}
	return true;
}

static pg_noinline void
prepare_to_fold(TxResolver *resolver)
{
	MemoryContext caller = MemoryContextSwitchTo(resolver->context);
	const TxReadSpec *spec = resolver->slices->spec;
	TxSchema *schema = resolver->view->schema;
	TxFolder *folder = &resolver->folder;

	tx_folder_init(folder, schema, spec->columns, spec->all_columns, !spec->without_keys);
	resolver->changing = palloc(folder->ncolumns * sizeof(AttrNumber));
	for (int i = 0; i < folder->ncolumns; i++)
		if (is_wanted(resolver, folder->attnos[i]) && can_change(resolver, folder->attnos[i]))
			resolver->changing[resolver->nwanted++] = folder->attnos[i];

	/* With only an unchanging key to give, there is nothing to judge but deletes. */
	resolver->nchanging = resolver->nwanted;
	for (int i = 0; i < folder->ncolumns && (resolver->nwanted > 0 || schema->remembers); i++)
		if (!is_wanted(resolver, folder->attnos[i]) && can_change(resolver, folder->attnos[i]))
			resolver->changing[resolver->nchanging++] = folder->attnos[i];
	tx_judge_init(&resolver->judge, schema, resolver->changing, resolver->nchanging);
	tx_judge_init(&resolver->last_judge, schema, resolver->changing, resolver->nwanted);
	MemoryContextSwitchTo(caller);
}

static inline void
add_layer(TxResolver *resolver, TxBatch *batch, int index, const bytea *mask)
{
	Assert(resolver->nlayers < TX_MAX_LAYERS);
	resolver->layers[resolver->nlayers++] = (TxLayer){batch, index, mask};
	batch->state->refcount++;
}

static inline void
keep_layers(TxResolver *resolver, int count)
{
	while (resolver->nlayers > count)
	{
		TxBatch *batch = resolver->layers[--resolver->nlayers].batch;

		if (likely(batch->state->refcount > 1))
			batch->state->refcount--;
		else
			tx_batch_release(batch);
	}
}

static inline void
set_state(TxResolver *resolver, RowState state)
{
	keep_layers(resolver, 0);
	resolver->state = state;
	resolver->nfolded = 0;
}

/* The engine is not asked again: the row on which it judged a layer may have lost a layer since. */
static void
fold_layers(TxResolver *resolver)
{
	TxFolder *folder = &resolver->folder;
	const TxLayer *layers = resolver->layers;

	tx_folder_reset(folder);
	tx_batch_read(layers[0].batch, layers[0].index, folder, &folder->row);
	for (int i = 1; i < resolver->nlayers; i++)
	{
		if (layers[i].mask == NULL)
			continue;
		tx_batch_read(layers[i].batch, layers[i].index, folder, &folder->record);
		folder->record.flags |= TX_RECORD_OVERWRITE;
		folder->record.detail = layers[i].mask;
		tx_folder_apply(folder);
	}
	resolver->state = ROW_FOLDED;
}

static void
fold_record(TxResolver *resolver, TxBatch *batch, int index)
{
	TxFolder *folder = &resolver->folder;
	MemoryContext caller = MemoryContextSwitchTo(folder->context);
	const TxLayer *layers = resolver->layers;

	Assert((resolver->state == ROW_STORED || resolver->state == ROW_FOLDED) &&
		   resolver->nlayers > 0);
	if (resolver->state == ROW_STORED)
		fold_layers(resolver);
	if (layers[resolver->nlayers - 1].batch != batch)
	{
		if (resolver->nlayers == TX_MAX_LAYERS)
		{
			tx_folder_move(folder);
			keep_layers(resolver, 0);
		}
		add_layer(resolver, batch, index, NULL);
	}
	tx_batch_read(batch, index, folder, &folder->record);
	tx_folder_apply(folder);
	MemoryContextSwitchTo(caller);
}

/* Compares a version column of some stored rows with that of as many records. */
static void
compare_versions(TxResolver *resolver, const TxContest *contest, int place, const TxPairs *pairs,
				 uint8 *verdicts)
{
	AttrNumber attno = contest->versions[place];
	TxSchema *schema = resolver->view->schema;
	TxBatch *base = pairs->base;
	TxVersionValues proposed = {tx_batch_column(pairs->newer, attno), pairs->newer_rows};
	bool is_undecoded = base->file != NULL && !tx_batch_has_column(base, attno);
	MemoryContext caller;
	TxChunkStats stats;

	Assert(resolver->state != ROW_FOLDED);
	tx_folder_reset(&resolver->folder);
	caller = MemoryContextSwitchTo(resolver->folder.context);
	if (is_undecoded)
		tx_file_chunk_stats(base->file, base->group, attno, &stats);
	if (!is_undecoded || !tx_engine_accept_by_bounds(schema, attno, contest->mask, &stats, proposed,
													 pairs->count, 1 << place, verdicts))
		tx_engine_accept_many(schema, attno, contest->mask,
							  (TxVersionValues){tx_batch_column(base, attno), pairs->base_rows},
							  proposed, pairs->count, 1 << place, verdicts);
	MemoryContextSwitchTo(caller);
}

/* What a versioned record does to the stored row.  NULL if it has to be folded. */
static const TxOutcome *
judge_record(TxResolver *resolver, TxBatch *batch, uint16 index, const bytea *mask)
{
	TxContest *contest = tx_judge_contest(&resolver->judge, mask);
	uint8 verdict = 0;

	if (contest == NULL)
		return NULL;
	for (int i = 0; i < contest->nversions; i++)
	{
		const TxLayer *layer = &resolver->layers[resolver->nlayers - 1];
		uint16 stored;

		while (layer > resolver->layers &&
			   (layer->mask == NULL || !tx_mask_names(layer->mask, contest->versions[i])))
			layer--;
		stored = layer->index;
		compare_versions(resolver, contest, i, &(TxPairs){layer->batch, batch, 1, &stored, &index},
						 &verdict);
	}
	return tx_judge_outcome(&resolver->judge, contest, verdict);
}

static inline TxEngine
engine_for(const TxResolver *resolver, uint8 flags)
{
	TxEngine engine = resolver->view->schema->layout.engine;

	return (flags & TX_RECORD_OVERWRITE) || engine == TX_ENGINE_STRICT ? TX_ENGINE_LAST_ROW :
																		 engine;
}

/* Makes the record a layer of the stored row, unless it has to be folded. */
static inline bool
lay_record(TxResolver *resolver, TxBatch *batch, int index, uint8 flags, const bytea *mask)
{
	TxEngine engine = engine_for(resolver, flags);
	int nlayers = resolver->nlayers;

	if (engine == TX_ENGINE_AGGREGATION || engine == TX_ENGINE_VERSIONED || mask == NULL ||
		nlayers == TX_MAX_LAYERS)
		return false;
	if (engine == TX_ENGINE_FIRST_ROW)
		mask = NULL;

	/* Writers tend to name the same columns each time, which leaves nothing of the last layer. */
	if (nlayers > 1 && tx_masks_are_equal(resolver->layers[nlayers - 1].mask, mask))
		keep_layers(resolver, nlayers - 1);
	add_layer(resolver, batch, index, mask);
	return true;
}

/* Whole rows may be asked for their origin, which must be the one that a lookup gives. */
static inline TxEffect
for_this_read(const TxResolver *resolver, TxEffect effect)
{
	return resolver->folder.all_columns ? TX_EFFECT_FOLDS : effect;
}

/* What a PARTIAL record does to a live row, in the columns that the read needs from here on. */
static inline TxEffect
effect_of(TxResolver *resolver, uint8 flags, const bytea *mask, bool is_last)
{
	if (resolver->changing == NULL)
		prepare_to_fold(resolver);
	return for_this_read(resolver,
						 tx_engine_effect(resolver->view->schema, flags, mask, resolver->changing,
										  is_last ? resolver->nwanted : resolver->nchanging));
}

bool
tx_resolver_wants_no_values(TxResolver *resolver)
{
	if (resolver->changing == NULL)
		prepare_to_fold(resolver);
	return !resolver->folder.all_columns && resolver->nwanted == 0;
}

bool
tx_resolver_ignores(TxResolver *resolver, const bytea *mask)
{
	/* What an overwrite leaves alone, every engine does. */
	return effect_of(resolver, TX_RECORD_PARTIAL | TX_RECORD_OVERWRITE, mask, true) ==
		   TX_EFFECT_NONE;
}

/* The live row, with at least its version column. */
static const TxRow *
row_to_beat(TxResolver *resolver)
{
	AttrNumber version = resolver->view->schema->layout.version_column;
	const TxLayer *layer = &resolver->layers[resolver->nlayers - 1];

	if (resolver->state == ROW_STORED)
	{
		while (layer > resolver->layers &&
			   (layer->mask == NULL || !tx_mask_names(layer->mask, version)))
			layer--;
		tx_batch_read_value(layer->batch, layer->index, version, &resolver->folder.row);
	}
	return &resolver->folder.row;
}

/* Where a remembered delete is involved.  Returns whether that is all there is to the record. */
static pg_noinline bool
settle_contest(TxResolver *resolver, TxBatch *batch, int index, uint8 flags)
{
	TxFolder *folder = &resolver->folder;
	bool is_live = resolver->state == ROW_STORED || resolver->state == ROW_FOLDED;
	MemoryContext caller;
	TxRecordTime time;
	bool wins;

	if (resolver->state == ROW_UNKNOWN && tx_is_rival_delete(flags))
		return true;
	if (resolver->changing == NULL)
		prepare_to_fold(resolver);
	if (resolver->state != ROW_FOLDED)
		tx_folder_reset(folder);
	caller = MemoryContextSwitchTo(folder->context);
	time = tx_batch_read_rival(batch, index, &folder->record);
	wins = tx_remembered_contest(&resolver->remembered, is_live ? row_to_beat(resolver) : NULL,
								 &folder->record, time);
	MemoryContextSwitchTo(caller);

	if (wins && (flags & TX_RECORD_DELETE) != 0)
		set_state(resolver, ROW_ABSENT);
	else if (!wins && is_live && folder->all_columns)
	{
		/* As in a lookup, the engine ignores it, but it is the row's origin. */
		resolver->nfolded += resolver->nfolded < PG_INT32_MAX;
		fold_record(resolver, batch, index);
	}
	return !wins || (flags & TX_RECORD_DELETE) != 0;
}

static inline void
apply_record(TxResolver *resolver, TxBatch *batch, int index)
{
	uint8 flags = tx_batch_flags(batch, index);
	TxEffect effect = TX_EFFECT_REPLACES;
	const bytea *mask = NULL;

	if (unlikely((flags & TX_RECORD_REMEMBERED) || resolver->remembered.exists))
	{
		if (settle_contest(resolver, batch, index, flags))
			return;
	}
	else if (flags & TX_RECORD_DELETE)
	{
		set_state(resolver, ROW_ABSENT);
		return;
	}

	/* Onto no row, a PARTIAL record is the row: it carries the defaults of the other columns. */
	if ((flags & TX_RECORD_PARTIAL) && resolver->state != ROW_ABSENT)
		effect = effect_of(resolver, flags, mask = tx_batch_detail(batch, index), false);
	if (effect == TX_EFFECT_FOLDS && resolver->state == ROW_STORED &&
		engine_for(resolver, flags) == TX_ENGINE_VERSIONED)
	{
		const TxOutcome *outcome = judge_record(resolver, batch, index, mask);

		if (outcome != NULL)
		{
			flags |= TX_RECORD_OVERWRITE;
			mask = outcome->mask;
			effect = for_this_read(resolver, outcome->effect);
		}
	}
	if (effect == TX_EFFECT_REPLACES)
	{
		set_state(resolver, ROW_STORED);
		add_layer(resolver, batch, index, NULL);
	}
	else if (effect == TX_EFFECT_FOLDS && resolver->state != ROW_UNKNOWN)
	{
		resolver->nfolded += resolver->nfolded < PG_INT32_MAX;
		if (resolver->state != ROW_STORED || !lay_record(resolver, batch, index, flags, mask))
			fold_record(resolver, batch, index);
	}
}

static void
look_up_row(TxResolver *resolver, TxBatch *batch, int index)
{
	const TxReadSpec *spec = resolver->slices->spec;
	MemoryContext caller = MemoryContextSwitchTo(resolver->context);
	Datum key[TX_MAX_KEY_COLUMNS];
	const TxRow *row;
	TxOrigin origin;

	if (resolver->changing == NULL)
		prepare_to_fold(resolver);
	if (resolver->lookup == NULL)
		resolver->lookup = tx_lookup_begin(resolver->view, spec->columns, spec->all_columns, NULL);
	MemoryContextSwitchTo(batch->context);
	for (int i = 0; i < batch->schema->key.ncolumns; i++)
		key[i] =
			tx_vector_datum(tx_batch_column(batch, batch->schema->key.columns[i].attno), index);
	MemoryContextSwitchTo(caller);

	row = tx_lookup_row(resolver->lookup, key, &origin);
	if (row != NULL)
	{
		tx_slices_add_folded(resolver->slices, &resolver->folder, row, &origin);
		spec->stats->rows_folded += origin.folded > 0;
	}
}

static inline bool
is_too_old(const TxResolver *resolver, const TxRecords *records, int index)
{
	return resolver->checks_versions && (records->version == TX_VERSION_VARIES ?
											 tx_batch_version(records->batch, index) :
											 records->version) <= resolver->view->written_after;
}

/* The record is its key's newest, and has been applied. */
static inline void
finish_key(TxResolver *resolver, const TxRecords *records, int index)
{
	TxOrigin origin;

	switch (is_too_old(resolver, records, index) ? ROW_ABSENT : resolver->state)
	{
		case ROW_ABSENT:
			resolver->slices->spec->stats->keys_deleted++;
			break;
		case ROW_STORED:
			if (resolver->nlayers == 1)
				tx_slices_add_stored(resolver->slices, resolver->layers[0].batch,
									 resolver->layers[0].index, 1);
			else
				resolver->slices->spec->stats->rows_folded +=
					tx_slices_add_layered(resolver->slices, &resolver->folder, resolver->layers,
										  resolver->nlayers, resolver->nfolded);
			break;
		case ROW_FOLDED:
			tx_batch_origin(records->batch, index, &origin);
			origin.folded = resolver->nfolded;
			tx_slices_add_folded(resolver->slices, &resolver->folder, &resolver->folder.row,
								 &origin);
			resolver->slices->spec->stats->rows_folded++;
			break;
		case ROW_UNKNOWN:
			look_up_row(resolver, records->batch, index);
			break;
	}
	set_state(resolver, ROW_ABSENT);
	resolver->remembered.exists = false;
}

/* Each record is its key's only one, so all but a few kinds are live as they stand. */
static inline void
resolve_alone(TxResolver *resolver, const TxRecords *records)
{
	TxBatch *batch = records->batch;
	uint8 unusual = 0;
	int first = records->first;
	int end = first + records->count;

	if ((batch->state->flags & TX_FILE_NO_DELETES) == 0)
		unusual |= TX_RECORD_DELETE;
	if ((batch->state->flags & TX_FILE_NO_PARTIALS) == 0 && resolver->changes_only)
		unusual |= TX_RECORD_PARTIAL;
	if ((records->version != TX_VERSION_VARIES && is_too_old(resolver, records, first)) ||
		(batch->state->from->base && unusual != 0))
		return;

	if (unusual != 0 || (resolver->checks_versions && records->version == TX_VERSION_VARIES))
	{
		for (int i = first; i < end; i++)
		{
			if ((tx_batch_flags(batch, i) & unusual) == 0 && !is_too_old(resolver, records, i))
				continue;
			tx_slices_add_stored(resolver->slices, batch, first, i - first);
			first = i + 1;
			resolver->slices->spec->stats->keys_deleted += !resolver->changes_only;
			if (resolver->changes_only)
			{
				resolver->state = ROW_UNKNOWN;
				apply_record(resolver, batch, i);
				finish_key(resolver, records, i);
			}
		}
	}
	tx_slices_add_stored(resolver->slices, batch, first, end - first);
}

void
tx_resolve(TxResolver *resolver, const TxRecords *records)
{
	Assert(records->alone ? records->starts_key && records->ends_key : records->count == 1);
	Assert(!records->starts_key || (resolver->state == ROW_ABSENT && resolver->nlayers == 0));
	if (records->alone)
	{
		resolve_alone(resolver, records);
		return;
	}
	if (records->starts_key && resolver->changes_only)
		resolver->state = ROW_UNKNOWN;
	apply_record(resolver, records->batch, records->first);
	if (records->ends_key)
		finish_key(resolver, records, records->first);
}

/* The newer records overwrite the columns in the mask. */
static void
overwrite_pairs(TxResolver *resolver, const TxPairs *pairs, TxEffect effect, const bytea *mask)
{
	TxSlices *slices = resolver->slices;

	if (effect == TX_EFFECT_NONE)
		tx_slices_add_listed(slices, pairs->base, pairs->base_rows, pairs->count);
	else if (effect == TX_EFFECT_REPLACES)
		tx_slices_add_listed(slices, pairs->newer, pairs->newer_rows, pairs->count);
	else
		slices->spec->stats->rows_folded +=
			tx_slices_add_pairs(slices, &resolver->folder, pairs, mask);
}

/* Sorts the pairs by verdict, of which there are seldom more than two. */
static void
judge_pairs(TxResolver *resolver, const TxPairs *pairs, TxContest *contest)
{
	uint8 verdicts[TX_MAX_PAIRS];
	uint64 seen = 0;

	StaticAssertStmt(1 << TX_MAX_JUDGED <= 64, "a bit for each verdict");
	memset(verdicts, 0, pairs->count);
	for (int i = 0; i < contest->nversions; i++)
		compare_versions(resolver, contest, i, pairs, verdicts);
	for (int i = 0; i < pairs->count; i++)
		seen |= UINT64CONST(1) << verdicts[i];
	for (; seen != 0; seen &= seen - 1)
	{
		uint8 verdict = pg_rightmost_one_pos64(seen);
		const TxOutcome *outcome = tx_judge_outcome(&resolver->last_judge, contest, verdict);
		uint16 base_rows[TX_MAX_PAIRS];
		uint16 newer_rows[TX_MAX_PAIRS];
		TxPairs alike = {pairs->base, pairs->newer, 0, base_rows, newer_rows};

		for (int i = 0; i < pairs->count; i++)
		{
			base_rows[alike.count] = pairs->base_rows[i];
			newer_rows[alike.count] = pairs->newer_rows[i];
			alike.count += verdicts[i] == verdict;
		}
		overwrite_pairs(resolver, &alike, for_this_read(resolver, outcome->effect), outcome->mask);
	}
}

/* The newer records are deletes that compete by version. */
static void
keep_pairs_that_outlast(TxResolver *resolver, const TxPairs *pairs)
{
	TxContest contest = {.versions = {resolver->view->schema->layout.version_column}};
	uint8 deleted[TX_MAX_PAIRS];
	uint16 rows[TX_MAX_PAIRS];
	int count = 0;

	if (resolver->changing == NULL)
		prepare_to_fold(resolver);
	memset(deleted, 0, pairs->count);
	compare_versions(resolver, &contest, 0, pairs, deleted);
	for (int i = 0; i < pairs->count; i++)
	{
		rows[count] = pairs->base_rows[i];
		count += deleted[i] == 0;
	}
	if (count > 0)
		tx_slices_add_listed(resolver->slices, pairs->base, rows, count);
}

/* The newer records have these flags and this mask. */
static void
resolve_like_pairs(TxResolver *resolver, const TxPairs *pairs, uint8 flags, const bytea *mask)
{
	bool partial =
		(flags & (TX_RECORD_PARTIAL | TX_RECORD_DELETE)) == TX_RECORD_PARTIAL && mask != NULL;
	TxEffect effect = partial ? effect_of(resolver, flags, mask, true) : TX_EFFECT_FOLDS;
	TxEngine engine = engine_for(resolver, flags);
	TxContest *contest;

	if (effect != TX_EFFECT_FOLDS || (partial && engine == TX_ENGINE_LAST_ROW))
		overwrite_pairs(resolver, pairs, effect, mask);
	else if (partial && engine == TX_ENGINE_VERSIONED &&
			 (contest = tx_judge_contest(&resolver->last_judge, mask)) != NULL)
		judge_pairs(resolver, pairs, contest);
	else if (tx_is_rival_delete(flags) && !resolver->slices->spec->all_columns)
		keep_pairs_that_outlast(resolver, pairs);
	else
		for (int i = 0; i < pairs->count; i++)
		{
			apply_record(resolver, pairs->base, pairs->base_rows[i]);
			apply_record(resolver, pairs->newer, pairs->newer_rows[i]);
			finish_key(resolver, &(TxRecords){pairs->newer}, pairs->newer_rows[i]);
		}
}

/* Takes the pairs a kind at a time, by the newer record's flags and mask.  Kinds are few. */
void
tx_resolve_pairs(TxResolver *resolver, const TxPairs *pairs)
{
	TxBatch *batch = pairs->newer;
	const TxVector *masks = batch->file != NULL ? tx_batch_column(batch, TX_ATTR_DETAIL) : NULL;
	const uint16 *codes =
		masks != NULL && masks->form == TX_VECTOR_DICTIONARY && masks->isnull == NULL ?
			masks->codes :
			NULL;
	uint16 base_rows[2][TX_MAX_PAIRS];
	uint16 newer_rows[2][TX_MAX_PAIRS];
	TxPairs left = *pairs;

	Assert(resolver->state == ROW_ABSENT && !resolver->view->incremental);
	while (left.count > 0)
	{
		int first = left.newer_rows[0];
		uint8 flags = tx_batch_flags(batch, first);
		const bytea *mask = tx_batch_detail(batch, first);
		int nalike = 0;
		int nothers = 0;

		for (int i = 0; i < left.count; i++)
		{
			int base_row = left.base_rows[i];
			int row = left.newer_rows[i];
			bool is_alike = (tx_batch_flags(batch, row) == flags) &
							(codes != NULL ? codes[row] == codes[first] :
											 tx_masks_are_equal(tx_batch_detail(batch, row), mask));

			base_rows[0][nalike] = base_rows[1][nothers] = base_row;
			newer_rows[0][nalike] = newer_rows[1][nothers] = row;
			nalike += is_alike;
			nothers += !is_alike;
		}
		resolve_like_pairs(resolver,
						   &(TxPairs){pairs->base, batch, nalike, base_rows[0], newer_rows[0]},
						   flags, mask);
		left = (TxPairs){pairs->base, batch, nothers, base_rows[1], newer_rows[1]};
	}
}
