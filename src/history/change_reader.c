/*
 * change_reader.c
 *	  Replays the records of some versions on the rows that their keys had before.
 *
 * Records lie by key, and changes are wanted by version.  So the range is read in windows of
 * versions.  A window of one version is handed out as it is merged, and any other is sorted first.
 * Each window may have to pass over the same files, so they grow quickly, and are few.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"

#include "compat.h"
#include "history/change_reader.h"
#include "history/versions.h"
#include "merge/engine.h"
#include "merge/fresh.h"
#include "merge/lookup.h"
#include "merge/lookup_batch.h"
#include "merge/merger.h"
#include "merge/pool.h"
#include "txn/commit_history.h"
#include "txn/pin.h"
#include "txn/snapshot.h"

#define FIRST_WINDOW_RECORDS 128
#define WINDOW_GROWTH 8
#define FIRST_LOOKAHEAD 16

/* In a clustered delta, each record of a version may lie in a row group of its own. */
#define MAX_WAITING_BATCHES 8

enum
{
	SORTED_VERSION,
	SORTED_OLD_ROW,
	SORTED_NEW_ROW,
	SORTED_EXPIRED,
	SORTED_COLUMNS
};

typedef struct Commit
{
	TxVersion version;
	TimestampTz committed_at;
	int64 records;
} Commit;

/* A record that has been merged, and waits to be replayed.  It holds a reference to its batch. */
typedef struct Waiting
{
	TxBatch *batch;
	int index;
	TxVersion version;
	bool starts_key;
	bool ends_key;
} Waiting;

struct TxChangeReader
{
	MemoryContext context;
	TxSchema *schema;
	const TxView *whole; /* at the end of the range */

	Commit *commits; /* in the range, ascending */
	size_t ncommits;
	size_t commits_allocated;
	size_t next_commit; /* the first after the window */
	size_t last_reported;

	/* The rows before the range, while they are wanted. */
	TxReader *initial; /* or NULL */
	TxSlice slice;
	int next_in_slice;
	TimestampTz initial_time;

	/* The window. */
	int64 window_records; /* for the next one */
	TxView before;
	TxView after;
	Tuplesortstate *sort; /* or NULL */
	TupleTableSlot *unsorted;
	TupleTableSlot *sorted;

	/* The bucket. */
	int next_bucket;
	MemoryContext bucket_context;
	TxMerger *merger;  /* or NULL */
	TxRecords records; /* what is left of its last step */
	TxLookupBatch *old_rows;
	TxLookup *old_deletes;

	MemoryContext keys_context;
	Waiting waiting[TX_LOOKUP_BATCH_KEYS];
	int nwaiting;
	int next_waiting;
	int lookahead;

	/* The key in hand.  A row is NULL where the key is not live. */
	TxVersion version;
	HeapTuple old_row;
	HeapTuple new_row; /* the same pointer, until a record of this version takes effect */
	bool expired;	   /* by the DELETE that last ended its life */
	TxRemembered remembered;
	TxRow record;
	TxRow merged;
	MemoryContext record_context;
};

typedef struct Listing
{
	TxChangeReader *reader;
	TxVersion upto;
} Listing;

static bool
list_commit(const TxCommitInfo *commit, void *arg)
{
	TxChangeReader *reader = ((Listing *) arg)->reader;

	if (commit->version > ((Listing *) arg)->upto)
		return false;
	if (reader->ncommits == reader->commits_allocated)
	{
		reader->commits_allocated *= 2;
		reader->commits =
			repalloc_huge(reader->commits, reader->commits_allocated * sizeof(Commit));
	}
	reader->commits[reader->ncommits++] =
		(Commit){commit->version, commit->committed_at, commit->upserted + commit->deleted};
	return true;
}

/* The whole view's manifest serves every version of the range, however long the reader lasts. */
static TxView
view_at(const TxChangeReader *reader, TxVersion version)
{
	TxView view = *reader->whole;
	TxVisibility *visibility = &view.visibility;

	visibility->upto = Min(visibility->upto, version);
	while (visibility->nhidden > 0 && visibility->hidden[visibility->nhidden - 1] > version)
		visibility->nhidden--;
	return view;
}

static void
open_history(TxChangeReader *reader, Relation rel, TxVersion after, TxVersion upto)
{
	TxTable *table = tx_table_refresh(rel);

	/* Checked before the walk to refuse at once, and after it in case expiry came between. */
	tx_check_span(table, after, upto);
	reader->commits_allocated = 64;
	reader->commits = palloc_array(Commit, reader->commits_allocated);
	tx_history_walk(rel, after, list_commit, &(Listing){reader, upto});
	tx_pin_files();
	table = tx_table_refresh(rel);
	tx_check_span(table, after, upto);

	reader->whole = tx_view_at_version(table, upto);
	reader->after = view_at(reader, after);
	reader->schema = reader->whole->schema;
}

TxChangeReader *
tx_change_reader_begin(Relation rel, TxVersion after, TxVersion upto, bool initial)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable changes", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TxChangeReader *reader = palloc0(sizeof(TxChangeReader));

	reader->context = context;
	reader->initial_time = initial ? tx_commit_time(rel, after) : 0;
	open_history(reader, rel, after, upto);
	if (initial)
		reader->initial = tx_reader_begin(
			&reader->after, &(TxReadSpec){.bucket = TX_ALL_BUCKETS, .all_columns = true});
	reader->window_records = FIRST_WINDOW_RECORDS;
	reader->lookahead = FIRST_LOOKAHEAD;
	reader->next_bucket = reader->schema->layout.nbuckets;
	reader->bucket_context =
		AllocSetContextCreate(context, "txtable changed bucket", ALLOCSET_DEFAULT_SIZES);
	reader->keys_context =
		AllocSetContextCreate(context, "txtable changed keys", ALLOCSET_DEFAULT_SIZES);
	reader->record_context =
		AllocSetContextCreate(context, "txtable change", ALLOCSET_DEFAULT_SIZES);
	tx_row_init(reader->schema, &reader->record);
	tx_row_init(reader->schema, &reader->merged);
	if (reader->schema->remembers)
		tx_remembered_init(&reader->remembered, reader->schema);
	MemoryContextSwitchTo(caller);
	return reader;
}

static void
begin_bucket(TxChangeReader *reader, int bucket)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->bucket_context);
	TxExcerpt excerpt = {reader->bucket_context};
	ListCell *cell;

	MemoryContextReset(reader->bucket_context);
	reader->merger =
		tx_merger_begin(&reader->after, &(TxReadSpec){.bucket = bucket, .all_columns = true});
	foreach(cell, tx_committed_sources_after(&reader->after, bucket, reader->before.visibility.upto,
											 &excerpt))
		tx_merger_add_source(reader->merger, lfirst(cell));
	reader->old_rows = tx_lookup_batch_create(&reader->before);
	reader->old_deletes = tx_lookup_begin(&reader->before, NULL, false, NULL);
	MemoryContextSwitchTo(caller);
}

static const Datum *
key_of_record(const TxKeyDesc *desc, TxBatch *batch, int index)
{
	Datum *key = palloc_array(Datum, desc->ncolumns);

	for (int i = 0; i < desc->ncolumns; i++)
		key[i] = tx_vector_datum(tx_batch_column(batch, desc->columns[i].attno), index);
	return key;
}

/* Takes the bucket's next records, so that their keys' old rows can be read together. */
static void
look_ahead(TxChangeReader *reader)
{
	TxRecords *records = &reader->records;
	MemoryContext caller = MemoryContextSwitchTo(reader->keys_context);
	const TxBatchPool *pool = NULL;
	int most_batches = 0;

	MemoryContextReset(reader->keys_context);
	while (reader->nwaiting < reader->lookahead && (pool == NULL || pool->nlive < most_batches))
	{
		Waiting *next = &reader->waiting[reader->nwaiting];

		if (records->count == 0 && !tx_merger_next(reader->merger, records))
		{
			reader->merger = NULL;
			break;
		}
		*next = (Waiting){
			records->batch, records->first, tx_batch_version(records->batch, records->first),
			records->alone || records->starts_key, records->alone || records->ends_key};
		records->first++;
		records->count--;
		tx_batch_retain(next->batch);
		if (pool == NULL)
		{
			pool = next->batch->state->pool;
			most_batches = pool->nlive + MAX_WAITING_BATCHES;
		}
		reader->nwaiting++;
		if (next->starts_key)
			tx_lookup_batch_add(reader->old_rows,
								key_of_record(&reader->schema->key, next->batch, next->index));
	}
	reader->lookahead = Min(reader->lookahead * 2, TX_LOOKUP_BATCH_KEYS);
	MemoryContextSwitchTo(caller);
}

/* NULL at the end of the window. */
static const Waiting *
peek_record(TxChangeReader *reader)
{
	while (reader->next_waiting == reader->nwaiting)
	{
		reader->next_waiting = reader->nwaiting = 0;
		if (reader->merger != NULL)
			look_ahead(reader);
		else if (reader->next_bucket < reader->schema->layout.nbuckets)
			begin_bucket(reader, reader->next_bucket++);
		else
			return NULL;
	}
	return &reader->waiting[reader->next_waiting];
}

/* Takes a copy of the row, which may be NULL and may point into the one that it replaces. */
static void
set_new_row(TxChangeReader *reader, const TxRow *row)
{
	TupleDesc desc = reader->schema->desc;
	HeapTuple replaced = reader->new_row;

	reader->new_row = NULL;
	if (row != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(reader->context);
		bool *isnull = reader->merged.isnull;

		for (int i = 0; i < desc->natts; i++)
			isnull[i] = row->isnull[i] || TupleDescAttr(desc, i)->attisdropped;
		reader->new_row = heap_form_tuple(desc, row->values, isnull);
		MemoryContextSwitchTo(caller);
	}
	if (replaced != NULL && replaced != reader->old_row)
		heap_freetuple(replaced);
}

static void
make_new_row_old(TxChangeReader *reader)
{
	if (reader->old_row != NULL && reader->old_row != reader->new_row)
		heap_freetuple(reader->old_row);
	reader->old_row = reader->new_row;
}

static void
apply_record(TxChangeReader *reader, TxBatch *batch, int index)
{
	uint8 flags = tx_batch_flags(batch, index);
	TxRow *record = &reader->record;
	TxRow *merged = &reader->merged;

	if (flags & TX_RECORD_DELETE)
	{
		if (reader->new_row != NULL)
			reader->expired = (flags & TX_RECORD_EXPIRED) != 0;
		set_new_row(reader, NULL);
		return;
	}
	tx_batch_row(batch, index, record);
	if (reader->new_row == NULL || !(flags & TX_RECORD_PARTIAL))
	{
		set_new_row(reader, record);
		return;
	}
	record->flags = flags;
	record->detail = tx_batch_detail(batch, index);
	heap_deform_tuple(reader->new_row, reader->schema->desc, merged->values, merged->isnull);
	if (tx_engine_apply(reader->schema, merged, record, NULL, 0))
		set_new_row(reader, merged);
}

/* Whether a delete and a row meet, and the record's side loses. */
static bool
loses_contest(TxChangeReader *reader, const Waiting *record)
{
	TxRow *row = reader->new_row != NULL ? &reader->merged : NULL;
	TxRecordTime time = tx_batch_read_rival(record->batch, record->index, &reader->record);

	if (record->starts_key)
	{
		const TxRemembered *before = NULL;

		if (row == NULL && (reader->record.flags & TX_RECORD_PARTIAL) != 0 &&
			tx_lookup_row(reader->old_deletes,
						  key_of_record(&reader->schema->key, record->batch, record->index),
						  NULL) == NULL)
			before = tx_lookup_remembered(reader->old_deletes);
		tx_remembered_copy(&reader->remembered, before);
	}
	if (row != NULL && tx_is_rival_delete(reader->record.flags))
		heap_deform_tuple(reader->new_row, reader->schema->desc, row->values, row->isnull);
	return !tx_remembered_contest(&reader->remembered, row, &reader->record, time);
}

static void
replay_record(TxChangeReader *reader, const Waiting *record)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->record_context);

	CHECK_FOR_INTERRUPTS();
	if (record->starts_key)
	{
		set_new_row(reader, tx_lookup_batch_take(reader->old_rows));
		make_new_row_old(reader);
	}
	reader->version = record->version;
	if (likely(!reader->schema->remembers) || !loses_contest(reader, record))
		apply_record(reader, record->batch, record->index);
	tx_batch_release(record->batch);
	reader->next_waiting++;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(reader->record_context);
}

/* The window's next change in order of bucket, key and version.  Its time is left out. */
static bool
next_by_key(TxChangeReader *reader, TxChange *change)
{
	const Waiting *record;

	make_new_row_old(reader);
	while ((record = peek_record(reader)) != NULL)
	{
		if (record->version != reader->version && reader->new_row != reader->old_row)
			break;
		replay_record(reader, record);
		if (record->ends_key && reader->new_row != reader->old_row)
			break;
	}
	if (record == NULL)
		return false;
	change->version = reader->version;
	change->old_row = PointerGetDatum(reader->old_row != NULL ? reader->old_row->t_data : NULL);
	change->new_row = PointerGetDatum(reader->new_row != NULL ? reader->new_row->t_data : NULL);
	change->expired = reader->new_row == NULL && reader->expired;
	return true;
}

static void
make_sort_slots(TxChangeReader *reader)
{
	static const Oid types[SORTED_COLUMNS] = {INT8OID, RECORDOID, RECORDOID, BOOLOID};
	TupleDesc desc = CreateTemplateTupleDesc(SORTED_COLUMNS);

	for (int i = 0; i < SORTED_COLUMNS; i++)
		TupleDescInitEntry(desc, i + 1, NULL, types[i], -1, 0);
	reader->unsorted = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	reader->sorted = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
}

static void
sort_window(TxChangeReader *reader)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->context);
	TxChange change;

	if (reader->sorted == NULL)
		make_sort_slots(reader);
	reader->sort =
		tuplesort_begin_heap(reader->sorted->tts_tupleDescriptor, 1,
							 &(AttrNumber){SORTED_VERSION + 1}, &(Oid){Int8LessOperator},
							 &(Oid){InvalidOid}, &(bool){false}, work_mem, NULL, TUPLESORT_NONE);
	MemoryContextSwitchTo(caller);

	while (next_by_key(reader, &change))
	{
		TupleTableSlot *slot = ExecClearTuple(reader->unsorted);

		slot->tts_values[SORTED_VERSION] = Int64GetDatum(change.version);
		slot->tts_values[SORTED_OLD_ROW] = change.old_row;
		slot->tts_values[SORTED_NEW_ROW] = change.new_row;
		slot->tts_values[SORTED_EXPIRED] = BoolGetDatum(change.expired);
		slot->tts_isnull[SORTED_VERSION] = slot->tts_isnull[SORTED_EXPIRED] = false;
		slot->tts_isnull[SORTED_OLD_ROW] = change.old_row == (Datum) 0;
		slot->tts_isnull[SORTED_NEW_ROW] = change.new_row == (Datum) 0;
		tuplesort_puttupleslot(reader->sort, ExecStoreVirtualTuple(slot));
	}
	tuplesort_performsort(reader->sort);
}

static bool
next_sorted(TxChangeReader *reader, TxChange *change)
{
	TupleTableSlot *slot = reader->sorted;

	if (!tuplesort_gettupleslot(reader->sort, true, false, slot, NULL))
	{
		tuplesort_end(reader->sort);
		reader->sort = NULL;
		return false;
	}
	slot_getallattrs(slot);
	change->version = DatumGetInt64(slot->tts_values[SORTED_VERSION]);
	change->old_row = slot->tts_isnull[SORTED_OLD_ROW] ? 0 : slot->tts_values[SORTED_OLD_ROW];
	change->new_row = slot->tts_isnull[SORTED_NEW_ROW] ? 0 : slot->tts_values[SORTED_NEW_ROW];
	change->expired = DatumGetBool(slot->tts_values[SORTED_EXPIRED]);
	return true;
}

static void
begin_window(TxChangeReader *reader)
{
	size_t first = reader->next_commit++;
	int64 records = reader->commits[first].records;

	while (reader->next_commit < reader->ncommits &&
		   (records += reader->commits[reader->next_commit].records) <= reader->window_records)
		reader->next_commit++;
	reader->window_records =
		Min(reader->window_records, PG_INT64_MAX / WINDOW_GROWTH) * WINDOW_GROWTH;

	/* The last one goes to the end of the range, so that records with no commit are noticed. */
	reader->before = reader->after;
	reader->after = reader->next_commit < reader->ncommits ?
						view_at(reader, reader->commits[reader->next_commit - 1].version) :
						*reader->whole;
	reader->next_bucket = 0;
	if (reader->next_commit - first > 1)
		sort_window(reader);
}

static TimestampTz
commit_time(TxChangeReader *reader, TxVersion version)
{
	while (reader->last_reported + 1 < reader->next_commit &&
		   reader->commits[reader->last_reported].version < version)
		reader->last_reported++;
	if (reader->commits[reader->last_reported].version != version)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("table \"%s\" has rows of version %lld, but no record of its commit",
					   reader->schema->name, (long long) version));
	return reader->commits[reader->last_reported].committed_at;
}

static bool
next_initial_row(TxChangeReader *reader, TxChange *change)
{
	if (reader->next_in_slice == reader->slice.count)
	{
		MemoryContext caller = MemoryContextSwitchTo(reader->context);

		CHECK_FOR_INTERRUPTS();
		reader->next_in_slice = 0;
		if (!tx_reader_next(reader->initial, &reader->slice))
		{
			tx_reader_end(reader->initial);
			reader->initial = NULL;
		}
		MemoryContextSwitchTo(caller);
	}
	if (reader->initial == NULL)
	{
		set_new_row(reader, NULL);
		return false;
	}
	tx_batch_row(reader->slice.batch, tx_slice_row(&reader->slice, reader->next_in_slice++),
				 &reader->record);
	set_new_row(reader, &reader->record);
	*change = (TxChange){reader->after.visibility.upto, reader->initial_time, (Datum) 0,
						 PointerGetDatum(reader->new_row->t_data)};
	return true;
}

bool
tx_change_reader_next(TxChangeReader *reader, TxChange *change)
{
	if (unlikely(reader->initial != NULL) && next_initial_row(reader, change))
		return true;
	while (!(reader->sort != NULL ? next_sorted : next_by_key)(reader, change))
	{
		if (reader->next_commit == reader->ncommits)
			return false;
		begin_window(reader);
	}
	change->committed_at = commit_time(reader, change->version);
	return true;
}

void
tx_change_reader_end(TxChangeReader *reader)
{
	if (reader->initial != NULL)
		tx_reader_end(reader->initial);
	if (reader->sort != NULL)
		tuplesort_end(reader->sort);
	MemoryContextDelete(reader->context);
}
