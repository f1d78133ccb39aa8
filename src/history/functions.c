/*
 * functions.c
 *	  SQL functions that list versions, and historical reads that were not planned as scans.
 *
 * Versions are listed as the caller's snapshot sees them, so they agree with what it reads from
 * any other table.
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "history/functions.h"
#include "history/time_travel.h"
#include "history/versions.h"
#include "txn/commit_history.h"
#include "txn/privileges.h"
#include "txn/snapshot.h"

typedef struct HistoryListing
{
	ReturnSetInfo *result;
	TxVersion upto;
} HistoryListing;

/* Takes rows of one composite column, and stores the composites. */
typedef struct RowReceiver
{
	DestReceiver receiver;
	Tuplestorestate *store;
} RowReceiver;

void
tx_refuse_null_argument(FunctionCallInfo fcinfo, int number)
{
	if (PG_ARGISNULL(number))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument %d of txtable.%s() cannot be null", number + 1,
					   get_func_name(fcinfo->flinfo->fn_oid)));
}

void
tx_refuse_null_arguments(FunctionCallInfo fcinfo, int first)
{
	for (int i = first; i < PG_NARGS(); i++)
		tx_refuse_null_argument(fcinfo, i);
}

void
tx_check_name(const char *kind, const char *name)
{
	if (name[0] == '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("a %s's name cannot be empty", kind));
	if (strlen(name) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG),
				errmsg("a %s's name cannot be longer than %d bytes", kind, NAMEDATALEN - 1));
}

Oid
tx_table_of_call(FunctionCallInfo fcinfo)
{
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, 0);
	Oid relid = get_typ_typrelid(type);

	if (!OidIsValid(relid) || get_rel_relkind(relid) == RELKIND_COMPOSITE_TYPE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("type %s is not the row type of a table", format_type_be(type)),
				errhint("Name the table as in txtable.%s(NULL::my_table, ...).",
						get_func_name(fcinfo->flinfo->fn_oid)));
	return relid;
}

char *
tx_quoted_table_name(Oid relid)
{
	char *name = get_rel_name(relid);

	if (name == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relid));
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)), name);
}

static TxCommitInfo
nth_latest_commit(Oid relid, int64 n)
{
	Relation rel = tx_user_open(relid, TX_RIGHT_READ, AccessShareLock);
	TxCommitInfo commit;

	if (n < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("n must be at least 1, which is the latest version"));
	tx_declare_table_read(rel, GetActiveSnapshot());
	if (!tx_nth_latest_commit(rel, GetActiveSnapshot(), n, &commit))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg_plural("table \"%s\" does not have %lld readable version",
							  "table \"%s\" does not have %lld readable versions", n,
							  RelationGetRelationName(rel), (long long) n),
				tx_errdetail_readable(tx_table(rel)));
	table_close(rel, NoLock);
	return commit;
}

PG_FUNCTION_INFO_V1(txtable_latest_version);

Datum
txtable_latest_version(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(nth_latest_commit(PG_GETARG_OID(0), PG_GETARG_INT64(1)).version);
}

/* Stops short of any commit that the snapshot does not see, in whichever partition. */
static TimestampTz
latest_time_of_partitions(Oid relid)
{
	TimestampTz latest = DT_NOBEGIN;
	TimestampTz unseen = DT_NOEND;
	ListCell *cell;

	foreach(cell, tx_user_lock_tables(relid, TX_RIGHT_READ, AccessShareLock))
	{
		Relation rel = table_open(lfirst_oid(cell), NoLock);
		TxCommitInfo commit;
		TxVersion seen = 0;

		tx_declare_table_read(rel, GetActiveSnapshot());
		if (tx_nth_latest_commit(rel, GetActiveSnapshot(), 1, &commit))
		{
			latest = Max(latest, commit.committed_at);
			seen = commit.version;
		}
		if (tx_next_commit(rel, seen, &commit))
			unseen = Min(unseen, commit.committed_at);
		table_close(rel, NoLock);
	}
	return Min(latest, unseen - 1);
}

PG_FUNCTION_INFO_V1(txtable_latest_timestamp);

Datum
txtable_latest_timestamp(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	int64 n = PG_GETARG_INT64(1);

	if (n == 1 && get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE)
		PG_RETURN_TIMESTAMPTZ(latest_time_of_partitions(relid));
	PG_RETURN_TIMESTAMPTZ(nth_latest_commit(relid, n).committed_at);
}

PG_FUNCTION_INFO_V1(txtable_version_at);

Datum
txtable_version_at(PG_FUNCTION_ARGS)
{
	Relation rel = tx_user_open(PG_GETARG_OID(0), TX_RIGHT_READ, AccessShareLock);
	TxVersion version;

	tx_declare_table_read(rel, GetActiveSnapshot());
	version = tx_seen_version_at_time(rel, GetActiveSnapshot(), PG_GETARG_TIMESTAMPTZ(1));
	table_close(rel, NoLock);
	PG_RETURN_INT64(version);
}

static bool
list_commit(const TxCommitInfo *commit, void *arg)
{
	HistoryListing *listing = arg;
	Datum values[] = {Int64GetDatum(commit->version), TimestampTzGetDatum(commit->committed_at),
					  Int64GetDatum(commit->upserted), Int64GetDatum(commit->deleted)};
	bool isnull[lengthof(values)] = {false};

	if (commit->version > listing->upto)
		return false;
	tuplestore_putvalues(listing->result->setResult, listing->result->setDesc, values, isnull);
	return true;
}

PG_FUNCTION_INFO_V1(txtable_history);

Datum
txtable_history(PG_FUNCTION_ARGS)
{
	Relation rel = tx_user_open(PG_GETARG_OID(0), TX_RIGHT_READ, AccessShareLock);
	HistoryListing listing = {.result = (ReturnSetInfo *) fcinfo->resultinfo};
	TxCommitInfo latest;

	InitMaterializedSRF(fcinfo, 0);
	tx_declare_table_read(rel, GetActiveSnapshot());
	if (tx_nth_latest_commit(rel, GetActiveSnapshot(), 1, &latest))
	{
		listing.upto = latest.version;
		tx_history_walk(rel, Max(tx_oldest_readable(tx_table(rel)) - 1, 0), list_commit, &listing);
	}
	table_close(rel, NoLock);
	return (Datum) 0;
}

static bool
receive_row(TupleTableSlot *slot, DestReceiver *self)
{
	bool isnull;
	Datum row = slot_getattr(slot, 1, &isnull);
	HeapTupleData tuple = {.t_data = DatumGetHeapTupleHeader(row)};

	tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
	tuplestore_puttuple(((RowReceiver *) self)->store, &tuple);
	return true;
}

PG_FUNCTION_INFO_V1(txtable_time_travel);

/* Runs the scan as a query of its own, which checks privileges and applies row security. */
Datum
txtable_time_travel(PG_FUNCTION_ARGS)
{
	const TxTravelForm *form = tx_travel_form(fcinfo->flinfo->fn_oid);
	Oid relid = tx_table_of_call(fcinfo);
	RowReceiver rows = {.receiver = *None_Receiver};
	SPIExecuteOptions options = {.read_only = true, .dest = &rows.receiver};
	bool only;

	tx_refuse_null_arguments(fcinfo, 1);
	if (form == NULL)
		elog(ERROR, "function %u does not read history", fcinfo->flinfo->fn_oid);
	tx_time_travel_check_table(relid, form);
	only = !form->by_time;

	InitMaterializedSRF(fcinfo, 0);
	rows.receiver.receiveSlot = receive_row;
	rows.receiver.mydest = DestTuplestore;
	rows.store = ((ReturnSetInfo *) fcinfo->resultinfo)->setResult;
	options.params = makeParamList(PG_NARGS() - 1);
	for (int i = 1; i < PG_NARGS(); i++)
		options.params->params[i - 1] =
			(ParamExternData){.value = PG_GETARG_DATUM(i),
							  .pflags = PARAM_FLAG_CONST,
							  .ptype = form->by_time ? TIMESTAMPTZOID : INT8OID};

	/* COALESCE keeps r.* from being expanded, and a bare r could be a column. */
	SPI_connect();
	if (SPI_execute_extended(psprintf("SELECT COALESCE(r.*) FROM %s%s r TABLESAMPLE txtable.%s(%s)",
									  only ? "ONLY " : "", tx_quoted_table_name(relid), form->name,
									  form->between ? "$1, $2" : "$1"),
							 &options) < 0)
		elog(ERROR, "could not read the history of table \"%s\"", get_rel_name(relid));
	SPI_finish();
	return (Datum) 0;
}
