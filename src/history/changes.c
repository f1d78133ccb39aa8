/*
 * changes.c
 *	  txtable.changes(): what each version did to each key.
 *
 * Only the records of the versions asked for are read, key by key.  A key's row at the start
 * comes from a lookup; its records are then replayed on that row, and the result is reported
 * whenever a version ends.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_operator.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/tuplesort.h"

#include "compat.h"
#include "history/functions.h"
#include "history/row_security.h"
#include "history/versions.h"
#include "merge/engine.h"
#include "merge/lookup.h"
#include "merge/merger.h"
#include "txn/commit_history.h"
#include "txn/pin.h"
#include "txn/privileges.h"
#include "txn/snapshot.h"

enum
{
	COLUMN_VERSION,
	COLUMN_COMMITTED_AT,
	COLUMN_OPERATION,
	COLUMN_OLD_ROW,
	COLUMN_NEW_ROW,
	COLUMNS
};

typedef struct Stamp
{
	TxVersion version;
	TimestampTz committed_at;
} Stamp;

typedef struct Changes
{
	TupleDesc desc; /* the table's */
	TxVersion after;
	TxVersion upto;
	TxView *view;	 /* at upto */
	TxLookup *start; /* at after */
	TxPolicy *policy;

	Stamp *stamps; /* of the versions in between, ascending */
	size_t nstamps;
	size_t stamps_allocated;

	ExprState **virtual_columns; /* by attribute number less one; NULL if there are none */
	ExprContext *econtext;

	/* The key in hand.  A row is NULL where the key is not live. */
	TxVersion version;
	HeapTuple old_row;
	HeapTuple new_row; /* the same pointer, until a record of this version takes effect */
	TxRow record;
	TxRow merged;

	MemoryContext context;
	MemoryContext record_context;
	ReturnSetInfo *result;
	TupleTableSlot *result_slot;
	Tuplesortstate *sort; /* by version; NULL if there is only one */
} Changes;

static void
check_privileges(Relation rel)
{
	Oid relid = RelationGetRelid(rel);

	if (pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) != ACLCHECK_OK &&
		pg_attribute_aclcheck_all(relid, GetUserId(), ACL_SELECT, ACLMASK_ALL) != ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for table %s", RelationGetRelationName(rel)),
				errdetail("txtable.changes() returns whole rows, so it needs SELECT on every "
						  "column."),
				errhint("txtable.version_between() needs only the columns that a query uses."));
}

static bool
remember_stamp(const TxCommitInfo *commit, void *arg)
{
	Changes *changes = arg;

	if (commit->version > changes->upto)
		return false;
	if (changes->nstamps == changes->stamps_allocated)
	{
		changes->stamps_allocated *= 2;
		changes->stamps = repalloc_huge(changes->stamps, changes->stamps_allocated * sizeof(Stamp));
	}
	changes->stamps[changes->nstamps++] = (Stamp){commit->version, commit->committed_at};
	return true;
}

static int
compare_stamps(const void *a, const void *b)
{
	TxVersion left = ((const Stamp *) a)->version;
	TxVersion right = ((const Stamp *) b)->version;

	return (left > right) - (left < right);
}

static TimestampTz
commit_time(const Changes *changes, TxVersion version)
{
	const Stamp *stamp = bsearch(&(Stamp){.version = version}, changes->stamps, changes->nstamps,
								 sizeof(Stamp), compare_stamps);

	if (stamp == NULL)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("table \"%s\" has rows of version %lld, but no record of its commit",
					   changes->view->schema->name, (long long) version));
	return stamp->committed_at;
}

static void
prepare_virtual_columns(Changes *changes, Relation rel)
{
	for (int i = 0; i < changes->desc->natts; i++)
	{
		Expr *expression = tx_virtual_column_expression(rel, i + 1);

		if (expression == NULL)
			continue;
		if (changes->virtual_columns == NULL)
		{
			changes->virtual_columns = palloc0_array(ExprState *, changes->desc->natts);
			changes->econtext = CreateStandaloneExprContext();
			changes->econtext->ecxt_scantuple =
				MakeSingleTupleTableSlot(CreateTupleDescCopy(changes->desc), &TTSOpsHeapTuple);
		}
		changes->virtual_columns[i] = ExecInitExpr(expression_planner(expression), NULL);
	}
}

static HeapTuple
with_virtual_columns(Changes *changes, HeapTuple row)
{
	TxRow *full = &changes->merged;

	heap_deform_tuple(row, changes->desc, full->values, full->isnull);
	ExecStoreHeapTuple(row, changes->econtext->ecxt_scantuple, false);
	ResetExprContext(changes->econtext);
	for (int i = 0; i < changes->desc->natts; i++)
	{
		if (changes->virtual_columns[i] != NULL)
			full->values[i] = ExecEvalExprSwitchContext(changes->virtual_columns[i],
														changes->econtext, &full->isnull[i]);
	}
	return heap_form_tuple(changes->desc, full->values, full->isnull);
}

/* False if there is no row, or none that the user may see. */
static bool
show_row(Changes *changes, HeapTuple row, Datum *value)
{
	if (row == NULL)
		return false;
	if (changes->virtual_columns != NULL)
		row = with_virtual_columns(changes, row);
	*value = PointerGetDatum(row->t_data);
	return changes->policy == NULL || tx_policy_allows(changes->policy, *value);
}

/* A row that enters or leaves the user's sight shows as an insert or a delete. */
static void
report_change(Changes *changes)
{
	TupleTableSlot *slot = ExecClearTuple(changes->result_slot);
	bool had = show_row(changes, changes->old_row, &slot->tts_values[COLUMN_OLD_ROW]);
	bool has = show_row(changes, changes->new_row, &slot->tts_values[COLUMN_NEW_ROW]);

	if (!had && !has)
		return;
	slot->tts_values[COLUMN_VERSION] = Int64GetDatum(changes->version);
	slot->tts_values[COLUMN_COMMITTED_AT] =
		TimestampTzGetDatum(commit_time(changes, changes->version));
	slot->tts_values[COLUMN_OPERATION] =
		CStringGetTextDatum(!had ? "insert" : (has ? "update" : "delete"));
	memset(slot->tts_isnull, false, COLUMNS * sizeof(bool));
	slot->tts_isnull[COLUMN_OLD_ROW] = !had;
	slot->tts_isnull[COLUMN_NEW_ROW] = !has;
	ExecStoreVirtualTuple(slot);

	if (changes->sort != NULL)
		tuplesort_puttupleslot(changes->sort, slot);
	else
		tuplestore_puttupleslot(changes->result->setResult, slot);
}

/* Takes a copy of the row, which may be NULL and may point into the one that it replaces. */
static void
set_new_row(Changes *changes, const TxRow *row)
{
	HeapTuple replaced = changes->new_row;

	changes->new_row = NULL;
	if (row != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(changes->context);
		bool *isnull = changes->merged.isnull;

		for (int i = 0; i < changes->desc->natts; i++)
			isnull[i] = row->isnull[i] || TupleDescAttr(changes->desc, i)->attisdropped;
		changes->new_row = heap_form_tuple(changes->desc, row->values, isnull);
		MemoryContextSwitchTo(caller);
	}
	if (replaced != NULL && replaced != changes->old_row)
		heap_freetuple(replaced);
}

static void
make_new_row_old(Changes *changes)
{
	if (changes->old_row != NULL && changes->old_row != changes->new_row)
		heap_freetuple(changes->old_row);
	changes->old_row = changes->new_row;
}

static void
end_version(Changes *changes)
{
	if (changes->new_row != changes->old_row)
		report_change(changes);
	make_new_row_old(changes);
}

static void
start_key(Changes *changes)
{
	Datum key[TX_MAX_KEY_COLUMNS];
	TxOrigin origin;

	tx_row_key(changes->view->schema, &changes->record, key);
	set_new_row(changes, tx_lookup_row(changes->start, key, &origin));
	make_new_row_old(changes);
}

static void
apply_record(Changes *changes)
{
	const TxRow *record = &changes->record;
	TxRow *merged = &changes->merged;

	if (record->flags & TX_RECORD_DELETE)
		set_new_row(changes, NULL);
	else if (changes->new_row == NULL || !(record->flags & TX_RECORD_PARTIAL))
		set_new_row(changes, record);
	else
	{
		heap_deform_tuple(changes->new_row, changes->desc, merged->values, merged->isnull);
		if (tx_engine_apply(changes->view->schema, merged, record, NULL, 0))
			set_new_row(changes, merged);
	}
}

static void
read_record(const TxRecords *records, int index, TxRow *record)
{
	TxBatch *batch = records->batch;
	const TxVector *detail = tx_batch_column(batch, TX_ATTR_DETAIL);

	tx_batch_row(batch, index, record);
	record->flags = (uint8) tx_vector_datum(tx_batch_column(batch, TX_ATTR_FLAGS), index);
	record->detail = tx_vector_isnull(detail, index) ?
						 NULL :
						 (const bytea *) DatumGetPointer(tx_vector_datum(detail, index));
	record->version = records->version;
	if (record->version < 0)
		record->version =
			DatumGetInt64(tx_vector_datum(tx_batch_column(batch, TX_ATTR_VERSION), index));
}

static void
replay_records(Changes *changes, const TxRecords *records)
{
	for (int i = records->first; i < records->first + records->count; i++)
	{
		MemoryContext caller = MemoryContextSwitchTo(changes->record_context);

		CHECK_FOR_INTERRUPTS();
		read_record(records, i, &changes->record);
		if (records->alone || records->starts_key)
			start_key(changes);
		else if (changes->record.version != changes->version)
			end_version(changes);
		changes->version = changes->record.version;
		apply_record(changes);
		if (records->alone || records->ends_key)
			end_version(changes);

		MemoryContextSwitchTo(caller);
		MemoryContextReset(changes->record_context);
	}
}

static void
replay_bucket(Changes *changes, int number)
{
	const TxBucket *bucket = &changes->view->manifest->buckets[number];
	TxReadSpec spec = {.bucket = number, .all_columns = true};
	TxMerger *merger = tx_merger_begin(changes->view, &spec);
	TxRecords records;

	for (int i = tx_bucket_deltas_after(bucket, changes->after); i < bucket->ndeltas; i++)
	{
		if (bucket->deltas[i].min_version <= changes->upto)
			tx_merger_add_delta(merger, &bucket->deltas[i], changes->after);
	}
	tx_merger_add_tail(merger, number, changes->after);
	while (tx_merger_next(merger, &records))
		replay_records(changes, &records);
	tx_merger_end(merger);
}

static void
open_history(Changes *changes, Relation rel)
{
	TxTable *table = tx_table_refresh(rel);

	/* Checked before the walk to refuse at once, and after it in case expiry came between. */
	tx_check_span(table, changes->after, changes->upto);
	changes->stamps_allocated = 64;
	changes->stamps = palloc_array(Stamp, changes->stamps_allocated);
	tx_history_walk(rel, changes->after, remember_stamp, changes);
	tx_pin_files();
	table = tx_table_refresh(rel);
	tx_check_span(table, changes->after, changes->upto);

	changes->view = tx_view_at_version(table, changes->upto);
	changes->start = tx_lookup_begin(tx_view_at_version(table, changes->after), NULL, true, NULL);
}

static TxRow
make_row(TupleDesc desc)
{
	return (TxRow){.values = palloc0_array(Datum, desc->natts),
				   .isnull = palloc0_array(bool, desc->natts)};
}

static void
begin_sort(Changes *changes)
{
	AttrNumber column = COLUMN_VERSION + 1;
	Oid order = Int8LessOperator;
	Oid collation = InvalidOid;
	bool nulls_first = false;

	changes->sort = tuplesort_begin_heap(changes->result->setDesc, 1, &column, &order, &collation,
										 &nulls_first, work_mem, NULL, TUPLESORT_NONE);
}

static void
finish_sort(Changes *changes)
{
	TupleTableSlot *slot = MakeSingleTupleTableSlot(changes->result->setDesc, &TTSOpsMinimalTuple);

	tuplesort_performsort(changes->sort);
	while (tuplesort_gettupleslot(changes->sort, true, false, slot, NULL))
	{
		CHECK_FOR_INTERRUPTS();
		tuplestore_puttupleslot(changes->result->setResult, slot);
	}
	ExecDropSingleTupleTableSlot(slot);
	tuplesort_end(changes->sort);
}

PG_FUNCTION_INFO_V1(txtable_changes);

Datum
txtable_changes(PG_FUNCTION_ARGS)
{
	Relation rel = tx_user_open(tx_table_of_call(fcinfo), TX_RIGHT_READ, AccessShareLock);
	Changes changes = {.desc = RelationGetDescr(rel),
					   .after = PG_GETARG_INT64(1),
					   .upto = PG_GETARG_INT64(2),
					   .result = (ReturnSetInfo *) fcinfo->resultinfo};
	MemoryContext caller;

	check_privileges(rel);
	InitMaterializedSRF(fcinfo, 0);
	changes.context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable changes", ALLOCSET_DEFAULT_SIZES);
	changes.record_context =
		AllocSetContextCreate(changes.context, "txtable change", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(changes.context);

	changes.policy = tx_policy_prepare(rel);
	prepare_virtual_columns(&changes, rel);
	open_history(&changes, rel);
	changes.record = make_row(changes.desc);
	changes.merged = make_row(changes.desc);
	changes.result_slot = MakeSingleTupleTableSlot(changes.result->setDesc, &TTSOpsVirtual);

	if (changes.nstamps > 1)
		begin_sort(&changes);
	for (int i = 0; i < changes.view->manifest->nbuckets && changes.nstamps > 0; i++)
		replay_bucket(&changes, i);
	if (changes.sort != NULL)
		finish_sort(&changes);

	ExecDropSingleTupleTableSlot(changes.result_slot);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(changes.context);
	table_close(rel, NoLock);
	return (Datum) 0;
}
