/*
 * pending.c
 *	  Notes blind records, and adds their candidates once the transaction reads through an index.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "utils/memutils.h"

#include "index/pending.h"
#include "index/write.h"
#include "merge/engine.h"
#include "txn/keyaccess.h"
#include "txn/snapshot.h"

typedef struct Showing
{
	TxIndexes *indexes;
	TxLookup *lookup;
	bool hangs_on_time; /* so a later query may see other rows */
} Showing;

/* Those that have candidates. */
static List *shown;

void
tx_blind_effect(TxBlindEffect *effect, Relation rel, uint8 flags, const Bitmapset *columns)
{
	bool partial = (flags & TX_RECORD_PARTIAL) != 0;
	bool overwrites = (flags & TX_RECORD_OVERWRITE) != 0;
	ListCell *cell;

	*effect = (TxBlindEffect){tx_indexes(rel)};
	foreach(cell, effect->indexes != NULL ? effect->indexes->list : NIL)
	{
		TxIndex *index = lfirst(cell);

		if (partial ? !bms_overlap(index->inputs, columns) : bms_is_empty(index->inputs))
			continue;
		effect->named = lappend(effect->named, index);
		effect->names_unique |= index->tree->key.uniqueness != TX_NOT_UNIQUE;
		effect->mixes |=
			partial && (!bms_is_subset(index->inputs, columns) ||
						(!overwrites && tx_engine_mixes(tx_table(rel)->schema, index->inputs)));
	}
}

static bool
computes_from_a_value(const TxIndex *index, const TxRow *row)
{
	for (int attno = -1; index->computes && (attno = bms_next_member(index->inputs, attno)) >= 0;)
		if (!row->isnull[attno - 1] || index->may_fail_on_nulls)
			return true;
	return index->computes && bms_is_empty(index->inputs);
}

/* The row's inputs are defaults, so an expression that might fail on them must wait for a lock. */
bool
tx_blind_row_claims(const TxBlindEffect *effect, const TxRow *row)
{
	ListCell *cell;

	foreach(cell, effect->indexes->has_unique ? effect->indexes->list : NIL)
	{
		TxIndex *index = lfirst(cell);

		if (index->tree->key.uniqueness != TX_NOT_UNIQUE &&
			((index->may_fail && computes_from_a_value(index, row)) ||
			 tx_entry_is_exclusive(index, tx_index_entry(index, row))))
			return true;
	}
	return false;
}

/* Only locked writes make exclusive entries, and a false one would take the place of a true one. */
static void
add_candidate(TxIndex *index, const TxRow *row)
{
	const TxIndexEntry *entry = tx_index_entry(index, row);

	if (entry != NULL && !tx_entry_is_exclusive(index, entry))
		tx_index_put(index, entry, 0, FirstCommandId);
}

static void
add_candidates(const TxIndexes *indexes, const TxRow *row)
{
	ListCell *cell;

	foreach(cell, indexes->list)
		add_candidate(lfirst(cell), row);
}

static bool
may_fail_on_omitted(const TxIndex *index, const TxRow *record)
{
	if (!index->may_fail || (record->flags & TX_RECORD_PARTIAL) == 0)
		return false;
	for (int attno = -1; (attno = bms_next_member(index->inputs, attno)) >= 0;)
		if (!tx_mask_names(record->detail, attno))
			return computes_from_a_value(index, record);
	return false;
}

/* A blind record that might fail sets `mixes`, so such a one is an UPDATE's, and has its entry. */
static void
add_candidates_of_record(const TxIndexes *indexes, const TxRow *record)
{
	ListCell *cell;

	foreach(cell, indexes->list)
		if (!may_fail_on_omitted(lfirst(cell), record))
			add_candidate(lfirst(cell), record);
}

/* The row as it would be now; NULL if the record would change nothing. */
static const TxRow *
merged_row(Relation rel, const TxRow *record, TxPending *pending)
{
	Datum values[TX_MAX_KEY_COLUMNS];
	TxRow *merged = palloc(sizeof(TxRow));
	TxMergeOutcome outcome;
	TxKey key;

	tx_row_key(tx_table_refresh(rel)->schema, record, values);
	tx_key_init(&key, rel, values);
	outcome = tx_key_merge(&key, record, merged);
	if (outcome == TX_MERGE_TOO_LATE || key.hangs_on_time)
		pending->mixed_at = -1;

	/* One that is too late may yet commit after the delete has lapsed. */
	return outcome == TX_MERGE_APPLIED ? merged : outcome == TX_MERGE_IGNORED ? NULL : record;
}

/*
 * Where the record alone does not tell what the expressions will be given, this reads the row.
 * Returns whether it did so for an expression that might fail on the record.
 */
static bool
try_expressions(Relation rel, const TxBlindEffect *effect, const TxRow *record, TxPending *pending)
{
	const TxRow *merged = NULL;
	bool has_merged = false;
	bool may_fail = false;
	ListCell *cell;

	foreach(cell, effect->indexes->list)
	{
		TxIndex *index = lfirst(cell);
		bool named = list_member_ptr(effect->named, index);
		bool needs_row = (record->flags & TX_RECORD_PARTIAL) != 0 && (!named || effect->mixes);

		if (named ? !index->computes : !computes_from_a_value(index, record))
			continue;
		if (needs_row && !has_merged)
			merged = merged_row(rel, record, pending);
		has_merged |= needs_row;
		may_fail |= needs_row && index->may_fail;
		(void) tx_index_entry(index, needs_row ? merged : record);
	}
	return may_fail;
}

void
tx_pending_add(Relation rel, TxWriteSet *set, const TxBlindEffect *effect, const TxRow *record)
{
	TxPending *pending = set->pending;

	if (pending == NULL)
	{
		pending = set->pending = MemoryContextAllocZero(TopTransactionContext, sizeof(TxPending));
		pending->mixed_at = -1;
	}
	if ((record->flags & TX_RECORD_DELETE) != 0)
	{
		pending->changes_entries = true;
		return;
	}
	pending->changes_entries |= effect->named != NIL;
	pending->mixes |= effect->mixes;
	pending->mixes |= try_expressions(rel, effect, record, pending);
	if (pending->shown_in == InvalidSubTransactionId)
		return;

	if (!pending->mixes)
		add_candidates(effect->indexes, record);
	else
	{
		const TxTable *table = tx_table(rel);

		add_candidates(effect->indexes, merged_row(rel, record, pending));
		if (table->meta.last_version != pending->mixed_at || table->nin_flight > 0)
			pending->mixed_at = -1;
	}
}

static void
show_record(const TxOwnRecord *record, void *arg)
{
	if ((record->row->flags & TX_RECORD_DELETE) == 0)
		add_candidates_of_record(((Showing *) arg)->indexes, record->row);
}

static void
show_row(const Datum *key, void *arg)
{
	Showing *showing = arg;
	TxOrigin origin;

	add_candidates(showing->indexes, tx_lookup_row(showing->lookup, key, &origin));
	showing->hangs_on_time |= tx_lookup_hangs_on_time(showing->lookup);
}

static void
note_shown(TxPending *pending)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	pending->shown_in = Max(pending->shown_in, GetCurrentSubTransactionId());
	shown = list_append_unique_ptr(shown, pending);
	MemoryContextSwitchTo(caller);
}

bool
tx_pending_show(Relation rel, Snapshot snapshot)
{
	TxWriteSet *set;
	TxPending *pending;
	Showing showing = {0};
	TxView *view;
	bool plain;

	/* The leader has shown them, if there are any. */
	if (IsParallelWorker())
	{
		view = tx_view_of_snapshot(rel, snapshot);
		return view->nspilled > 0 || view->buffer != NULL;
	}
	set = tx_have_writes() ? tx_write_set_find(&tx_table(rel)->storage) : NULL;
	if (likely(set == NULL || set->pending == NULL))
		return false;
	pending = set->pending;
	if ((showing.indexes = tx_indexes(rel)) == NULL)
		return false;

	set->schema = tx_table(rel)->schema;
	pending->mixes |= showing.indexes->may_fail_on_earlier;
	if (!pending->mixes && pending->shown_in == InvalidSubTransactionId)
	{
		tx_write_set_each_record(set, show_record, &showing);
		note_shown(pending);
	}
	if (!pending->mixes)
		return true;

	view = tx_view_of_snapshot(rel, snapshot);
	plain = view->visibility.nhidden == 0;
	if (!plain || view->visibility.upto != pending->mixed_at || view->command < pending->mixed_from)
	{
		showing.lookup = tx_lookup_begin(view, NULL, true, NULL);
		tx_write_set_each_key(set, show_row, &showing);
		pending->mixed_at = plain && !showing.hangs_on_time && view->command > set->last_command ?
								view->visibility.upto :
								-1;
		pending->mixed_from = view->command;
		note_shown(pending);
	}
	return true;
}

void
tx_pending_abort_subtransaction(SubTransactionId subid)
{
	ListCell *cell;

	foreach(cell, shown)
	{
		TxPending *pending = lfirst(cell);

		if (pending->shown_in < subid)
			continue;
		pending->shown_in = InvalidSubTransactionId;
		pending->mixed_at = -1;
		shown = foreach_delete_current(shown, cell);
	}
}

void
tx_pending_end_transaction(void)
{
	shown = NIL;
}
