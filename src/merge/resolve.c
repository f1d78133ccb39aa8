/*
 * resolve.c
 *	  Turns the records of each key, oldest first, into its live row or none.
 *
 * A row stays where it is stored for as long as possible.  It is copied out only when a PARTIAL
 * record changes some, but not all, of the columns that the read wants.
 */
#include "postgres.h"

#include "merge/fold.h"
#include "merge/lookup.h"
#include "merge/resolve.h"

/* A folded row's values point into at most this many batches. */
#define MAX_HELD 4

typedef enum RowState
{
	ROW_ABSENT,
	ROW_STORED, /* at `index` in held[0] */
	ROW_FOLDED,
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
	int index;
	int32 nfolded;
	TxBatch *held[MAX_HELD];
	int nheld;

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
hold_batch(TxResolver *resolver, TxBatch *batch)
{
	Assert(resolver->nheld < MAX_HELD);
	resolver->held[resolver->nheld++] = batch;
	tx_batch_retain(batch);
}

static inline void
release_batches(TxResolver *resolver)
{
	while (resolver->nheld > 0)
		tx_batch_release(resolver->held[--resolver->nheld]);
}

static inline void
set_state(TxResolver *resolver, RowState state)
{
	release_batches(resolver);
	resolver->state = state;
}

static void
fold_record(TxResolver *resolver, TxBatch *batch, int index)
{
	TxFolder *folder = &resolver->folder;
	MemoryContext caller = MemoryContextSwitchTo(folder->context);

	Assert((resolver->state == ROW_STORED || resolver->state == ROW_FOLDED) && resolver->nheld > 0);
	if (resolver->state == ROW_STORED)
	{
		tx_folder_reset(folder);
		tx_batch_read(resolver->held[0], resolver->index, folder, &folder->row);
		resolver->state = ROW_FOLDED;
		resolver->nfolded = 0;
	}
	resolver->nfolded += resolver->nfolded < PG_INT32_MAX;
	if (resolver->held[resolver->nheld - 1] != batch)
	{
		if (resolver->nheld == MAX_HELD)
		{
			tx_folder_move(folder);
			release_batches(resolver);
		}
		hold_batch(resolver, batch);
	}
	tx_batch_read(batch, index, folder, &folder->record);
	tx_folder_apply(folder);
	MemoryContextSwitchTo(caller);
}

/* What a PARTIAL record does to a live row, in the columns that the read wants. */
static TxEffect
effect_of(TxResolver *resolver, TxBatch *batch, int index)
{
	if (resolver->changing == NULL)
		prepare_to_fold(resolver);

	/* Whole rows may be asked for their origin, which must be the one that a lookup gives. */
	if (resolver->folder.all_columns)
		return TX_EFFECT_FOLDS;
	return tx_engine_effect(batch->schema, tx_batch_flags(batch, index),
							tx_batch_detail(batch, index), resolver->changing, resolver->nchanging);
}

static inline void
apply_record(TxResolver *resolver, TxBatch *batch, int index)
{
	uint8 flags = tx_batch_flags(batch, index);
	TxEffect effect = TX_EFFECT_REPLACES;

	if (flags & TX_RECORD_DELETE)
	{
		set_state(resolver, ROW_ABSENT);
		return;
	}

	/* Onto no row, a PARTIAL record is the row: it carries the defaults of the other columns. */
	if ((flags & TX_RECORD_PARTIAL) && resolver->state != ROW_ABSENT)
		effect = effect_of(resolver, batch, index);
	if (effect == TX_EFFECT_REPLACES)
	{
		set_state(resolver, ROW_STORED);
		hold_batch(resolver, batch);
		resolver->index = index;
	}
	else if (effect == TX_EFFECT_FOLDS && resolver->state != ROW_UNKNOWN)
		fold_record(resolver, batch, index);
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
			tx_slices_add_stored(resolver->slices, resolver->held[0], resolver->index, 1);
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
	Assert(!records->starts_key || (resolver->state == ROW_ABSENT && resolver->nheld == 0));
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
