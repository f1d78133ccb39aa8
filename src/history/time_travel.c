/*
 * time_travel.c
 *	  The sampling methods that carry a version or a time, and the views that they name.
 */
#include "postgres.h"

#include <math.h>

#include "access/tsmapi.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "optimizer/plancat.h"
#include "optimizer/prep.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "history/as_of.h"
#include "history/rewrite.h"
#include "history/time_travel.h"
#include "history/versions.h"
#include "support/refuse.h"
#include "txn/pin.h"
#include "txn/snapshot.h"

/* A guess at the share of a table that an incremental query returns. */
#define INCREMENTAL_SELECTIVITY 0.01

/* The state of a plain sample scan. */
typedef struct SampleState
{
	Datum args[TX_TIME_TRAVEL_MAX_ARGS];
	TxView *view;
	MemoryContext context;	/* holds the view */
	MemoryContext previous; /* holds the one before, which the scan may not have let go of */
} SampleState;

static const TxTravelForm forms[] = {
	{.name = "version_as_of"},
	{.name = "version_between", .between = true},
	{.name = "timestamp_as_of", .by_time = true},
	{.name = "timestamp_between", .by_time = true, .between = true},
};

static bool
is_our_function(Form_pg_proc proc)
{
	return proc->prolang == ClanguageId &&
		   proc->pronamespace ==
			   GetSysCacheOid1(NAMESPACENAME, Anum_pg_namespace_oid, CStringGetDatum("txtable"));
}

bool
tx_is_history_function(Oid function, const char *name)
{
	HeapTuple tuple;
	bool matches;

	if (function < FirstNormalObjectId ||
		!HeapTupleIsValid(tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function))))
		return false;
	matches = strcmp(NameStr(((Form_pg_proc) GETSTRUCT(tuple))->proname), name) == 0 &&
			  is_our_function((Form_pg_proc) GETSTRUCT(tuple));
	ReleaseSysCache(tuple);
	return matches;
}

const TxTravelForm *
tx_travel_form(Oid function)
{
	const TxTravelForm *form = NULL;
	HeapTuple tuple;
	Form_pg_proc proc;

	if (function < FirstNormalObjectId)
		return NULL;
	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(tuple))
		return NULL;
	proc = (Form_pg_proc) GETSTRUCT(tuple);
	for (int i = 0; i < lengthof(forms); i++)
	{
		if (strcmp(NameStr(proc->proname), forms[i].name) == 0 && is_our_function(proc))
			form = &forms[i];
	}
	ReleaseSysCache(tuple);
	return form;
}

static const TxTravelForm *
form_of_entry(const RangeTblEntry *rte)
{
	if (rte->rtekind != RTE_RELATION || rte->tablesample == NULL)
		return NULL;
	return tx_travel_form(rte->tablesample->tsmhandler);
}

bool
tx_is_time_travel(const RangeTblEntry *rte)
{
	return form_of_entry(rte) != NULL;
}

static void
refuse_versions_of_parent(Oid relid, const TxTravelForm *form)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("txtable.%s() cannot span the partitions or children of table \"%s\"",
				   form->name, get_rel_name(relid)),
			errdetail("Each of them has its own versions."),
			errhint("Name one of them, or use txtable.timestamp_as_of() or "
					"txtable.timestamp_between()."));
}

void
tx_time_travel_check_table(Oid relid, const TxTravelForm *form)
{
	if (get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE)
	{
		if (!form->by_time)
			refuse_versions_of_parent(relid, form);
	}
	else if (!tx_relid_is_txtable(relid))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("\"%s\" is not a txtable table, and has no history", get_rel_name(relid)),
				errhint("A table keeps history once it is converted with ALTER TABLE ... SET "
						"ACCESS METHOD txtable."));
}

static TxView *
view_by_time(Relation rel, Snapshot snapshot, const TxTravelForm *form, const Datum *args)
{
	TimestampTz first = DatumGetTimestampTz(args[0]);
	TimestampTz last = DatumGetTimestampTz(args[form->between ? 1 : 0]);
	TxView *view;

	if (first > last)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("start time %s is after end time %s", pstrdup(timestamptz_to_str(first)),
					   pstrdup(timestamptz_to_str(last))));

	/* Commits that are still to come can change this answer, unlike a settled version's. */
	tx_declare_table_read(rel, snapshot);
	view = tx_view_at_time(rel, snapshot, last);

	/* Checked second: what is retained now was retained in the view's manifest too. */
	if (form->between)
		view->written_after = tx_version_at_time(rel, first);
	return view;
}

static TxView *
view_by_version(Relation rel, Snapshot snapshot, const TxTravelForm *form, const Datum *args)
{
	TxVersion first = DatumGetInt64(args[0]);
	TxTable *table;
	TxView *view;

	if (!form->between)
		return tx_view_of_version(rel, snapshot, first);
	tx_pin_files();
	table = tx_table_refresh(rel);
	tx_check_span(table, first, DatumGetInt64(args[1]));
	view = tx_view_at_version(table, DatumGetInt64(args[1]));
	view->written_after = first;
	return view;
}

TxView *
tx_time_travel_view(Relation rel, Snapshot snapshot, Oid method, const Datum *args,
					const bool *isnull)
{
	const TxTravelForm *form = tx_travel_form(method);
	TxView *view;

	/* A plain sample scan makes this check itself, with the same code. */
	if (isnull[0] || (form->between && isnull[1]))
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLESAMPLE_ARGUMENT),
				errmsg("the %s given to txtable.%s() cannot be null",
					   form->by_time ? "time" : "version", form->name));

	view = form->by_time ? view_by_time(rel, snapshot, form, args) :
						   view_by_version(rel, snapshot, form, args);
	view->incremental = form->between;
	return view;
}

static void
estimate_sample(PlannerInfo *root, RelOptInfo *rel, List *args, BlockNumber *pages, double *tuples)
{
	double share = list_length(args) == 2 ? INCREMENTAL_SELECTIVITY : 1.0;

	*pages = (BlockNumber) ceil(rel->pages * share);
	*tuples = ceil(rel->tuples * share);
}

static void
begin_sample(SampleScanState *node, Datum *args, int nargs, uint32 seed)
{
	EState *estate = node->ss.ps.state;
	Oid method = ((SampleScan *) node->ss.ps.plan)->tablesample->tsmhandler;
	const bool isnull[TX_TIME_TRAVEL_MAX_ARGS] = {false};
	SampleState *state = node->tsm_state;
	MemoryContext caller;

	if (state == NULL)
		node->tsm_state = state = MemoryContextAllocZero(estate->es_query_cxt, sizeof(*state));
	else if (memcmp(state->args, args, nargs * sizeof(Datum)) == 0)
		return;

	if (state->previous != NULL)
		MemoryContextDelete(state->previous);
	state->previous = state->context;
	state->context =
		AllocSetContextCreate(estate->es_query_cxt, "txtable time travel", ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(state->context);
	state->view =
		tx_time_travel_view(node->ss.ss_currentRelation, estate->es_snapshot, method, args, isnull);
	MemoryContextSwitchTo(caller);
	memcpy(state->args, args, nargs * sizeof(Datum));
}

static OffsetNumber
next_sample_tuple(SampleScanState *node, BlockNumber block, OffsetNumber max_offset)
{
	elog(ERROR, "a historical scan was run as a sample");
}

TxView *
tx_time_travel_sample_view(SampleScanState *node)
{
	if (node->tsmroutine->BeginSampleScan != begin_sample)
		return NULL;
	return ((SampleState *) node->tsm_state)->view;
}

PG_FUNCTION_INFO_V1(txtable_time_travel_method);

Datum
txtable_time_travel_method(PG_FUNCTION_ARGS)
{
	const TxTravelForm *form = tx_travel_form(fcinfo->flinfo->fn_oid);
	TsmRoutine *method = makeNode(TsmRoutine);
	Oid type;

	if (form == NULL)
		elog(ERROR, "function %u is not a sampling method of txtable", fcinfo->flinfo->fn_oid);
	type = form->by_time ? TIMESTAMPTZOID : INT8OID;
	method->parameterTypes = form->between ? list_make2_oid(type, type) : list_make1_oid(type);
	method->repeatable_across_scans = true;
	method->SampleScanGetSampleSize = estimate_sample;
	method->BeginSampleScan = begin_sample;
	method->NextSampleTuple = next_sample_tuple;
	PG_RETURN_POINTER(method);
}

void
tx_check_historical_relation(PlannerInfo *root, Oid relid, bool is_parent, RelOptInfo *rel)
{
	const TxTravelForm *form = form_of_entry(planner_rt_fetch(rel->relid, root));

	if (form != NULL)
	{
		PlanRowMark *mark = get_plan_rowmark(root->rowMarks, rel->relid);

		tx_time_travel_check_table(relid, form);
		if (is_parent && !form->by_time)
			refuse_versions_of_parent(relid, form);
		if (mark != NULL && mark->strength != LCS_NONE)
			tx_refuse(get_rel_name(relid), "locking rows of the past",
					  "Join to the table itself, and lock its rows with FOR UPDATE OF.");
		tx_distrust_constraints();
	}
	if (form != NULL || tx_as_of_is_set())
		tx_forget_not_null(rel);
}
