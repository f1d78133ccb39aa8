/*
 * changes.c
 *	  txtable.changes(): a change reader's rows, as the caller may see them.
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "history/change_reader.h"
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
	COLUMNS
};

typedef struct Changes
{
	Relation rel; /* it stays open, so that no statement alters it under a cursor */
	TxChangeReader *reader;
	TxPolicy *policy;
	Datum operations[2][2]; /* by whether there is an old row, and a new one */

	ExprState **virtual_columns; /* by attribute number less one; NULL if there are none */
	ExprContext *econtext;
	MemoryContext row_context;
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

static void
prepare_virtual_columns(Changes *changes)
{
	TupleDesc desc = RelationGetDescr(changes->rel);

	for (int i = 0; i < desc->natts; i++)
	{
		Expr *expression = tx_virtual_column_expression(changes->rel, i + 1);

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

/* False if there is no row, or none that the user may see. */
static bool
show_row(Changes *changes, Datum *row)
{
	if (*row == (Datum) 0)
		return false;
	if (changes->virtual_columns != NULL)
		*row = with_virtual_columns(changes, *row);
	return changes->policy == NULL || tx_policy_allows(changes->policy, *row);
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

	while (!had && !has && tx_change_reader_next(changes->reader, &change))
	{
		MemoryContextReset(changes->row_context);
		had = show_row(changes, &change.old_row);
		has = show_row(changes, &change.new_row);
	}
	MemoryContextSwitchTo(caller);
	if (!had && !has)
		return NULL;
	values[COLUMN_VERSION] = Int64GetDatum(change.version);
	values[COLUMN_COMMITTED_AT] = TimestampTzGetDatum(change.committed_at);
	values[COLUMN_OPERATION] = changes->operations[had][has];
	values[COLUMN_OLD_ROW] = change.old_row;
	values[COLUMN_NEW_ROW] = change.new_row;
	isnull[COLUMN_OLD_ROW] = !had;
	isnull[COLUMN_NEW_ROW] = !has;
	return heap_form_tuple(desc, values, isnull);
}

/* Also runs if the query stops early, or starts again. */
static void
end_changes(Datum arg)
{
	Changes *changes = (Changes *) DatumGetPointer(arg);

	tx_change_reader_end(changes->reader);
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
begin_changes(FunctionCallInfo fcinfo, FuncCallContext *call)
{
	MemoryContext caller = MemoryContextSwitchTo(call->multi_call_memory_ctx);
	Changes *changes = call->user_fctx = palloc0(sizeof(Changes));

	changes->rel = tx_user_open(tx_table_of_call(fcinfo), TX_RIGHT_READ, AccessShareLock);
	check_privileges(changes->rel);
	if (get_call_result_type(fcinfo, NULL, &call->tuple_desc) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	call->tuple_desc = with_unpacked_rows(BlessTupleDesc(call->tuple_desc));
	changes->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable shown change", ALLOCSET_DEFAULT_SIZES);
	changes->operations[false][true] = CStringGetTextDatum("insert");
	changes->operations[true][true] = CStringGetTextDatum("update");
	changes->operations[true][false] = CStringGetTextDatum("delete");
	changes->policy = tx_policy_prepare(changes->rel);
	prepare_virtual_columns(changes);
	changes->reader = tx_change_reader_begin(changes->rel, PG_GETARG_INT64(1), PG_GETARG_INT64(2));
	RegisterExprContextCallback(((ReturnSetInfo *) fcinfo->resultinfo)->econtext, end_changes,
								PointerGetDatum(changes));
	MemoryContextSwitchTo(caller);
}

PG_FUNCTION_INFO_V1(txtable_changes);

Datum
txtable_changes(PG_FUNCTION_ARGS)
{
	FuncCallContext *call;
	HeapTuple change;

	if (SRF_IS_FIRSTCALL())
		begin_changes(fcinfo, SRF_FIRSTCALL_INIT());
	call = SRF_PERCALL_SETUP();
	if ((change = next_change(call->user_fctx, call->tuple_desc)) != NULL)
		SRF_RETURN_NEXT(call, PointerGetDatum(change->t_data));

	UnregisterExprContextCallback(((ReturnSetInfo *) fcinfo->resultinfo)->econtext, end_changes,
								  PointerGetDatum(call->user_fctx));
	end_changes(PointerGetDatum(call->user_fctx));
	SRF_RETURN_DONE(call);
}
