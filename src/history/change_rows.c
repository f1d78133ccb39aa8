/*
 * change_rows.c
 *	  Reads spans of changes, and applies row security and the named table's row type to them.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tupconvert.h"
#include "catalog/pg_inherits.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "history/change_reader.h"
#include "history/change_rows.h"
#include "history/functions.h"
#include "history/row_security.h"
#include "txn/privileges.h"

enum
{
	COLUMN_VERSION,
	COLUMN_COMMITTED_AT,
	COLUMN_OPERATION,
	COLUMN_OLD_ROW,
	COLUMN_NEW_ROW,
	COLUMN_PARTITION, /* only streams have it */
	COLUMNS
};

typedef struct Changes
{
	Relation rel;
	TxPolicy *policy;
	Datum operations[2][2]; /* by whether there is an old row, and a new one */
	Datum expire;
	List *spans;
	int next_span;
	MemoryContext row_context;

	/* Of the span in hand. */
	MemoryContext span_context;
	TxChangeSpan *span;
	Relation member; /* it stays open, so that no statement alters it under a cursor */
	TxChangeReader *reader;
	int64 rows;
	TupleConversionMap *to_root; /* or NULL */
	ExprState **virtual_columns; /* by attribute number less one; NULL if there are none */
	ExprContext *econtext;
} Changes;

static void
check_privileges(Relation rel, Oid function)
{
	Oid relid = RelationGetRelid(rel);

	if (pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) != ACLCHECK_OK &&
		pg_attribute_aclcheck_all(relid, GetUserId(), ACL_SELECT, ACLMASK_ALL) != ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for table %s", RelationGetRelationName(rel)),
				errdetail("txtable.%s() returns whole rows, so it needs SELECT on every column.",
						  get_func_name(function)),
				errhint("txtable.version_between() needs only the columns that a query uses."));
}

List *
tx_lock_all_members(Relation rel)
{
	List *members = NIL;
	ListCell *cell;

	if (rel->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		return list_make1_oid(RelationGetRelid(rel));
	foreach(cell, find_all_inheritors(RelationGetRelid(rel), AccessShareLock, NULL))
	{
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_PARTITIONED_TABLE)
			continue;
		table_close(tx_user_open(lfirst_oid(cell), TX_RIGHT_NONE, NoLock), NoLock);
		members = lappend_oid(members, lfirst_oid(cell));
	}
	return members;
}

static void
prepare_virtual_columns(Changes *changes)
{
	TupleDesc desc = RelationGetDescr(changes->member);

	for (int i = 0; i < desc->natts; i++)
	{
		Expr *expression = tx_virtual_column_expression(changes->member, i + 1);

		if (expression == NULL)
			continue;
		if (changes->virtual_columns == NULL)
		{
			changes->virtual_columns = palloc0_array(ExprState *, desc->natts);
			changes->econtext = CreateStandaloneExprContext();
			changes->econtext->ecxt_scantuple =
				MakeSingleTupleTableSlot(CreateTupleDescCopy(desc), &TTSOpsVirtual);
		}
		changes->virtual_columns[i] = ExecInitExpr(expression_planner(expression), NULL);
	}
}

static Datum
with_virtual_columns(Changes *changes, Datum row)
{
	TupleTableSlot *slot = changes->econtext->ecxt_scantuple;
	TupleDesc desc = slot->tts_tupleDescriptor;

	ExecStoreHeapTupleDatum(PointerGetDatum(DatumGetHeapTupleHeader(row)), slot);
	ResetExprContext(changes->econtext);
	for (int i = 0; i < desc->natts; i++)
	{
		if (changes->virtual_columns[i] != NULL)
			slot->tts_values[i] = ExecEvalExprSwitchContext(
				changes->virtual_columns[i], changes->econtext, &slot->tts_isnull[i]);
	}
	return PointerGetDatum(heap_form_tuple(desc, slot->tts_values, slot->tts_isnull)->t_data);
}

/* A value of a row type names its type, even where the columns are the same. */
static Datum
as_row_of_root(const Changes *changes, Datum row)
{
	HeapTupleData tuple = {.t_data = DatumGetHeapTupleHeader(row)};

	tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
	if (changes->to_root != NULL)
		return PointerGetDatum(execute_attr_map_tuple(&tuple, changes->to_root)->t_data);
	return heap_copy_tuple_as_datum(&tuple, RelationGetDescr(changes->rel));
}

/* False if there is no row, or none that the user may see. */
static bool
show_row(Changes *changes, Datum *row)
{
	if (*row == (Datum) 0)
		return false;
	if (changes->virtual_columns != NULL)
		*row = with_virtual_columns(changes, *row);
	if (changes->member != changes->rel)
		*row = as_row_of_root(changes, *row);
	return changes->policy == NULL || tx_policy_allows(changes->policy, *row, changes->span->relid);
}

static void
begin_reading(Changes *changes)
{
	const TxChangeSpan *span = changes->span;
	MemoryContext caller = MemoryContextSwitchTo(changes->span_context);

	changes->reader =
		tx_change_reader_begin(changes->member, span->after, span->upto, span->initial);
	MemoryContextSwitchTo(caller);
}

static void
begin_span(Changes *changes, TxChangeSpan *span)
{
	MemoryContext caller = MemoryContextSwitchTo(changes->span_context);

	MemoryContextReset(changes->span_context);
	changes->span = span;
	changes->member = table_open(span->relid, NoLock);
	changes->rows = 0;
	changes->to_root = convert_tuples_by_name(
		CreateTupleDescCopy(RelationGetDescr(changes->member)), RelationGetDescr(changes->rel));
	changes->virtual_columns = NULL;
	prepare_virtual_columns(changes);
	MemoryContextSwitchTo(caller);
	begin_reading(changes);
}

static void
end_span(Changes *changes)
{
	if (changes->reader != NULL)
		tx_change_reader_end(changes->reader);
	if (changes->member != NULL)
		table_close(changes->member, NoLock);
	changes->reader = NULL;
	changes->member = NULL;
}

static bool
read_change(Changes *changes, TxChange *change)
{
	while (changes->reader == NULL || !tx_change_reader_next(changes->reader, change))
	{
		if (changes->reader != NULL && changes->span->go_on != NULL &&
			changes->span->go_on(changes->span, changes->rows))
		{
			tx_change_reader_end(changes->reader);
			changes->reader = NULL;
			begin_reading(changes);
			continue;
		}
		end_span(changes);
		if (changes->next_span == list_length(changes->spans))
			return false;
		begin_span(changes, list_nth(changes->spans, changes->next_span++));
	}
	return true;
}

/* A row that enters or leaves the user's sight shows as an insert or a delete. */
static HeapTuple
next_change(Changes *changes, TupleDesc desc)
{
	MemoryContext caller = MemoryContextSwitchTo(changes->row_context);
	bool isnull[COLUMNS] = {0};
	Datum values[COLUMNS];
	TxChange change;
	bool had = false;
	bool has = false;

	while (!had && !has && read_change(changes, &change))
	{
		MemoryContextReset(changes->row_context);
		had = show_row(changes, &change.old_row);
		has = show_row(changes, &change.new_row);
	}
	if ((had || has) && changes->span->before_row != NULL)
		changes->span->before_row(changes->span);
	MemoryContextSwitchTo(caller);
	if (!had && !has)
		return NULL;
	values[COLUMN_VERSION] = Int64GetDatum(change.version);
	values[COLUMN_COMMITTED_AT] = TimestampTzGetDatum(change.committed_at);
	values[COLUMN_OPERATION] = change.expired ? changes->expire : changes->operations[had][has];
	values[COLUMN_OLD_ROW] = change.old_row;
	values[COLUMN_NEW_ROW] = change.new_row;
	values[COLUMN_PARTITION] = ObjectIdGetDatum(changes->span->relid);
	isnull[COLUMN_OLD_ROW] = !had;
	isnull[COLUMN_NEW_ROW] = !has;
	changes->rows++;
	return heap_form_tuple(desc, values, isnull);
}

/* Also runs if the query stops early, or starts again. */
static void
end_changes(Datum arg)
{
	Changes *changes = (Changes *) DatumGetPointer(arg);

	end_span(changes);
	table_close(changes->rel, NoLock);
}

/* A row that was given a short header would be copied again at each use of one of its fields. */
static TupleDesc
with_unpacked_rows(TupleDesc desc)
{
	TupleDesc copy = CreateTupleDescCopy(desc);

	TupleDescAttr(copy, COLUMN_OLD_ROW)->attstorage = TYPSTORAGE_PLAIN;
	TupleDescAttr(copy, COLUMN_NEW_ROW)->attstorage = TYPSTORAGE_PLAIN;

	/* From PostgreSQL 18 on, only copying brings what is derived from the attributes up to date. */
	return CreateTupleDescCopy(copy);
}

static void
begin_changes(FunctionCallInfo fcinfo, FuncCallContext *call, TxSpanFinder find_spans)
{
	MemoryContext caller = MemoryContextSwitchTo(call->multi_call_memory_ctx);
	Changes *changes = call->user_fctx = palloc0(sizeof(Changes));

	changes->rel = tx_user_open_any(tx_table_of_call(fcinfo), TX_RIGHT_READ, AccessShareLock);
	check_privileges(changes->rel, fcinfo->flinfo->fn_oid);
	if (get_call_result_type(fcinfo, NULL, &call->tuple_desc) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	call->tuple_desc = with_unpacked_rows(BlessTupleDesc(call->tuple_desc));
	changes->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable shown change", ALLOCSET_DEFAULT_SIZES);
	changes->span_context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable span", ALLOCSET_SMALL_SIZES);
	changes->operations[false][true] = CStringGetTextDatum("insert");
	changes->operations[true][true] = CStringGetTextDatum("update");
	changes->operations[true][false] = CStringGetTextDatum("delete");
	changes->expire = CStringGetTextDatum("expire");
	changes->policy = tx_policy_prepare(changes->rel);
	changes->spans = find_spans(fcinfo, changes->rel);
	RegisterExprContextCallback(((ReturnSetInfo *) fcinfo->resultinfo)->econtext, end_changes,
								PointerGetDatum(changes));
	MemoryContextSwitchTo(caller);
}

Datum
tx_return_changes(FunctionCallInfo fcinfo, TxSpanFinder find_spans)
{
	FuncCallContext *call;
	HeapTuple change;

	if (SRF_IS_FIRSTCALL())
		begin_changes(fcinfo, SRF_FIRSTCALL_INIT(), find_spans);
	call = SRF_PERCALL_SETUP();
	if ((change = next_change(call->user_fctx, call->tuple_desc)) != NULL)
		SRF_RETURN_NEXT(call, PointerGetDatum(change->t_data));

	UnregisterExprContextCallback(((ReturnSetInfo *) fcinfo->resultinfo)->econtext, end_changes,
								  PointerGetDatum(call->user_fctx));
	end_changes(PointerGetDatum(call->user_fctx));
	SRF_RETURN_DONE(call);
}
