/*
 * changes.c
 *	  txtable.changes() and txtable.timestamp_changes().
 */
#include "postgres.h"

#include "access/table.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "history/change_rows.h"
#include "history/functions.h"
#include "history/versions.h"
#include "txn/privileges.h"
#include "txn/snapshot.h"

static List *
add_span(List *spans, Relation rel, TxVersion after, TxVersion upto)
{
	TxChangeSpan *span = palloc(sizeof(TxChangeSpan));

	*span = (TxChangeSpan){RelationGetRelid(rel), after, upto};
	return lappend(spans, span);
}

static List *
span_of_versions(FunctionCallInfo fcinfo, Relation rel)
{
	tx_refuse_null_arguments(fcinfo, 1);
	tx_check_is_reachable_txtable(rel);
	return add_span(NIL, rel, PG_GETARG_INT64(1), PG_GETARG_INT64(2));
}

PG_FUNCTION_INFO_V1(txtable_changes);

Datum
txtable_changes(PG_FUNCTION_ARGS)
{
	return tx_return_changes(fcinfo, span_of_versions);
}

static List *
spans_of_times(FunctionCallInfo fcinfo, Relation rel)
{
	List *spans = NIL;
	ListCell *cell;

	tx_refuse_null_arguments(fcinfo, 1);
	if (PG_GETARG_TIMESTAMPTZ(1) > PG_GETARG_TIMESTAMPTZ(2))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("start time %s is after end time %s",
					   pstrdup(timestamptz_to_str(PG_GETARG_TIMESTAMPTZ(1))),
					   pstrdup(timestamptz_to_str(PG_GETARG_TIMESTAMPTZ(2)))));
	foreach(cell, tx_lock_all_members(rel))
	{
		Relation member = table_open(lfirst_oid(cell), NoLock);
		TxVersion after;
		TxVersion upto;

		tx_declare_table_read(member, GetActiveSnapshot());
		after = tx_seen_version_at_time(member, GetActiveSnapshot(), PG_GETARG_TIMESTAMPTZ(1));
		upto = tx_seen_version_at_time(member, GetActiveSnapshot(), PG_GETARG_TIMESTAMPTZ(2));
		if (after < upto)
			spans = add_span(spans, member, after, upto);
		table_close(member, NoLock);
	}
	return spans;
}

PG_FUNCTION_INFO_V1(txtable_timestamp_changes);

Datum
txtable_timestamp_changes(PG_FUNCTION_ARGS)
{
	return tx_return_changes(fcinfo, spans_of_times);
}
