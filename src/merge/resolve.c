/*
 * resolve.c
 *	  Turns the records of each key, oldest first, into its live row or none.
 *
 * A row stays where it is stored for as long as possible.  When a PARTIAL record overwrites some,
 * but not all, of the columns that the read wants, it becomes another layer of the row.  Values
 * are copied out only if the engine must compute with them, or there would be too many layers.
 */
#include "postgres.h"

#include "merge/fold.h"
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
	TxLookup *lookup;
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
	return resolver;
}

/* Equal keys may be spelled differently, as 1.0 and 1.00 are, so few types are sure not to change.
 */
static bool
can_change(const TxResolver *resolver, AttrNumber attno)
{
	const TxSchema *schema = resolver->view->schema;

	for (int i = 0; i < schema->layout.nkeys && attno != schema->layout.version_column; i++)
	{
		const TxKeyColumn *column = &schema->key.columns[i];

		if (column->attno == attno)
			return !(i == 0 && schema->key.first_is_prefix) &&
				   bms_is_member(attno, resolver->slices->spec->columns);
	}
	return true;
}

static pg_noinline void
prepare_to_fold(TxResolver *resolver)
{
	MemoryContext caller = MemoryContextSwitchTo(resolver->context);
	const TxReadSpec *spec = resolver->slices->spec;
	TxFolder *folder = &resolver->folder;

	tx_folder_init(folder, resolver->view->schema, spec->columns, spec->all_columns,
				   !spec->without_keys);
	resolver->changing = palloc(folder->ncolumns * sizeof(AttrNumber));
	for (int i = 0; i < folder->ncolumns; i++)
		if (can_change(resolver, folder->attnos[i]))
			resolver->changing[resolver->nchanging++] = folder->attnos[i];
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

/* Whether the engine takes a record that is no overwrite onto the stored row. */
static bool
is_accepted(TxResolver *resolver, TxBatch *batch, int index)
{
	TxFolder *folder = &resolver->folder;
	AttrNumber attno = batch->schema->layout.version_column;
	const TxLayer *layer = &resolver->layers[resolver->nlayers - 1];
	MemoryContext caller = MemoryContextSwitchTo(folder->context);
	bool accepted;

	if (batch->schema->layout.engine == TX_ENGINE_VERSIONED)
	{
		while (layer > resolver->layers &&
			   (layer->mask == NULL || !tx_mask_names(layer->mask, attno)))
			layer--;
		tx_folder_reset(folder);
		tx_batch_read_value(layer->batch, layer->index, attno, &folder->row);
		tx_batch_read_value(batch, index, attno, &folder->record);
	}
	accepted = tx_engine_accepts(batch->schema, &folder->row, &folder->record);
	MemoryContextSwitchTo(caller);
	return accepted;
}

static inline bool
masks_are_equal(const bytea *a, const bytea *b)
{
	return a == b || (a != NULL && b != NULL && VARSIZE_ANY(a) == VARSIZE_ANY(b) &&
					  memcmp(a, b, VARSIZE_ANY(a)) == 0);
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

	if (engine == TX_ENGINE_AGGREGATION || mask == NULL || nlayers == TX_MAX_LAYERS)
		return false;
	if (engine != TX_ENGINE_LAST_ROW && !is_accepted(resolver, batch, index))
		mask = NULL;

	/* Writers tend to name the same columns each time, which leaves nothing of the last layer. */
	if (nlayers > 1 && masks_are_equal(resolver->layers[nlayers - 1].mask, mask))
		keep_layers(resolver, nlayers - 1);
	add_layer(resolver, batch, index, mask);
	return true;
}

/* What a PARTIAL record does to a live row, in the columns that the read wants. */
static inline TxEffect
effect_of(TxResolver *resolver, uint8 flags, const bytea *mask)
{
	if (resolver->changing == NULL)
		prepare_to_fold(resolver);

	/* Whole rows may be asked for their origin, which must be the one that a lookup gives. */
	if (resolver->folder.all_columns)
		return TX_EFFECT_FOLDS;
	return tx_engine_effect(resolver->view->schema, flags, mask, resolver->changing,
							resolver->nchanging);
}

bool
tx_resolver_wants_no_values(TxResolver *resolver)
{
	if (resolver->changing == NULL)
		prepare_to_fold(resolver);
	return !resolver->folder.all_columns && resolver->nchanging == 0;
}

bool
tx_resolver_ignores(TxResolver *resolver, const bytea *mask)
{
	/* What an overwrite leaves alone, every engine does. */
	return effect_of(resolver, TX_RECORD_PARTIAL | TX_RECORD_OVERWRITE, mask) == TX_EFFECT_NONE;
}

static inline void
apply_record(TxResolver *resolver, TxBatch *batch, int index)
{
	uint8 flags = tx_batch_flags(batch, index);
	TxEffect effect = TX_EFFECT_REPLACES;
	const bytea *mask = NULL;

	if (flags & TX_RECORD_DELETE)
	{
		set_state(resolver, ROW_ABSENT);
		return;
	}

	/* Onto no row, a PARTIAL record is the row: it carries the defaults of the other columns. */
	if ((flags & TX_RECORD_PARTIAL) && resolver->state != ROW_ABSENT)
		effect = effect_of(resolver, flags, mask = tx_batch_detail(batch, index));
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
	if (records->version != TX_VERSION_VARIES && is_too_old(resolver, records, first))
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

/* The newer records have these flags and this mask. */
static void
resolve_like_pairs(TxResolver *resolver, const TxPairs *pairs, uint8 flags, const bytea *mask)
{
	TxSlices *slices = resolver->slices;
	TxEffect effect =
		(flags & TX_RECORD_PARTIAL) ? effect_of(resolver, flags, mask) : TX_EFFECT_FOLDS;

	if (effect == TX_EFFECT_NONE)
		tx_slices_add_listed(slices, pairs->base, pairs->base_rows, pairs->count);
	else if (effect == TX_EFFECT_REPLACES)
		tx_slices_add_listed(slices, pairs->newer, pairs->newer_rows, pairs->count);
	else if ((flags & TX_RECORD_PARTIAL) && mask != NULL &&
			 engine_for(resolver, flags) == TX_ENGINE_LAST_ROW)
		slices->spec->stats->rows_folded +=
			tx_slices_add_pairs(slices, &resolver->folder, pairs, mask);
	else
		for (int i = 0; i < pairs->count; i++)
		{
			apply_record(resolver, pairs->base, pairs->base_rows[i]);
			apply_record(resolver, pairs->newer, pairs->newer_rows[i]);
			finish_key(resolver, &(TxRecords){pairs->newer}, pairs->newer_rows[i]);
		}
}

/* The end of the pairs from `first` on whose newer records have these flags and this mask. */
static inline int
end_of_like_pairs(const TxPairs *pairs, int first, uint8 flags, const bytea *mask)
{
	TxBatch *batch = pairs->newer;
	const TxVector *masks = batch->file != NULL ? tx_batch_column(batch, TX_ATTR_DETAIL) : NULL;
	const uint16 *rows = pairs->newer_rows;
	const uint16 *codes =
		masks != NULL && masks->form == TX_VECTOR_DICTIONARY && masks->isnull == NULL ?
			masks->codes :
			NULL;
	int end = first + 1;

	while (end < pairs->count && tx_batch_flags(batch, rows[end]) == flags &&
		   ((codes != NULL && codes[rows[end]] == codes[rows[first]]) ||
			masks_are_equal(tx_batch_detail(batch, rows[end]), mask)))
		end++;
	return end;
}

void
tx_resolve_pairs(TxResolver *resolver, const TxPairs *pairs)
{
	TxBatch *batch = pairs->newer;

	Assert(resolver->state == ROW_ABSENT && !resolver->view->incremental);
	for (int first = 0, end; first < pairs->count; first = end)
	{
		uint8 flags = tx_batch_flags(batch, pairs->newer_rows[first]);
		const bytea *mask = tx_batch_detail(batch, pairs->newer_rows[first]);

		end = end_of_like_pairs(pairs, first, flags, mask);
		resolve_like_pairs(resolver,
						   &(TxPairs){pairs->base, batch, end - first, pairs->base_rows + first,
									  pairs->newer_rows + first},
						   flags, mask);
	}
}
