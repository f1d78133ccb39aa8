/*
 * foreign.c
 *	  Writes and reads the note on the columns that a write through postgres_fdw did not name.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "foreign/fdwapi.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "utils/acl.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "access/foreign.h"
#include "compat.h"

/* Between them come numbers from 1, each followed by a space.  Other releases read this. */
#define NOTE_START "/* txtable unnamed: "
#define NOTE_END "*/ "

/* How postgres_fdw's private state for a result relation begins, in every supported release. */
typedef struct RemoteInsert
{
	Relation rel;
	void *input_functions;
	void *connection;
	void *connection_state;
	char *prepared_name; /* NULL until the first row is sent */
	char *text;			 /* for the current size of batch */
	char *text_of_one_row;
	List *columns;
	int end_of_values; /* an offset in text_of_one_row */
} RemoteInsert;

/* postgres_fdw's own, once its handler has been called. */
static struct
{
	PGFunction handler;
	BeginForeignModify_function begin_modify;
	BeginForeignInsert_function begin_insert;
} original;

static bool
starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool
is_unnamed(Relation rel, AttrNumber attno, const Bitmapset *inserted)
{
	Form_pg_attribute column = TupleDescAttr(RelationGetDescr(rel), attno - 1);

	return !column->attisdropped && !column->attgenerated &&
		   !bms_is_member(attno - FirstLowInvalidHeapAttributeNumber, inserted);
}

static bool
is_partial(Relation rel, const Bitmapset *inserted)
{
	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		if (is_unnamed(rel, i + 1, inserted))
			return true;
	}
	return false;
}

static void
write_note(ResultRelInfo *result, const Bitmapset *inserted)
{
	RemoteInsert *remote = result->ri_FdwState;
	StringInfoData note;
	ListCell *cell;

	if (remote->rel != result->ri_RelationDesc || remote->prepared_name != NULL ||
		!starts_with(remote->text, "INSERT") || strcmp(remote->text, remote->text_of_one_row) != 0)
		elog(ERROR, "postgres_fdw's state for \"%s\" is not as txtable expects",
			 RelationGetRelationName(result->ri_RelationDesc));

	initStringInfo(&note);
	appendStringInfoString(&note, NOTE_START);
	foreach(cell, remote->columns)
	{
		if (is_unnamed(remote->rel, lfirst_int(cell), inserted))
			appendStringInfo(&note, "%d ", foreach_current_index(cell) + 1);
	}
	appendStringInfoString(&note, NOTE_END);
	remote->end_of_values += note.len;
	remote->text = psprintf("%s%s", note.data, remote->text);
	remote->text_of_one_row = pstrdup(remote->text);
}

/* COPY has no plan.  When a library runs it, it lists no columns either, and its rows are whole. */
static void
note_if_partial(ModifyTableState *modify, ResultRelInfo *result)
{
	const ModifyTable *plan = (const ModifyTable *) modify->ps.plan;
	const Bitmapset *inserted;

	if (modify->operation != CMD_INSERT || result->ri_FdwState == NULL ||
		(plan != NULL && plan->onConflictAction != ONCONFLICT_NONE))
		return;
	inserted = ExecGetInsertedCols(result, modify->ps.state);
	if ((plan != NULL || !bms_is_empty(inserted)) && is_partial(result->ri_RelationDesc, inserted))
		write_note(result, inserted);
}

/* For the table that an INSERT names. */
static void
begin_modify(ModifyTableState *modify, ResultRelInfo *result, List *fdw_private, int index,
			 int eflags)
{
	original.begin_modify(modify, result, fdw_private, index, eflags);
	note_if_partial(modify, result);
}

/* For the table that a COPY names, and for a partition as its first row comes. */
static void
begin_insert(ModifyTableState *modify, ResultRelInfo *result)
{
	original.begin_insert(modify, result);
	note_if_partial(modify, result);
}

static Datum
handler(PG_FUNCTION_ARGS)
{
	FdwRoutine *routine = castNode(FdwRoutine, DatumGetPointer(original.handler(fcinfo)));

	original.begin_modify = routine->BeginForeignModify;
	original.begin_insert = routine->BeginForeignInsert;
	routine->BeginForeignModify = begin_modify;
	routine->BeginForeignInsert = begin_insert;
	PG_RETURN_POINTER(routine);
}

/* Only a superuser can make a function of this type. */
bool
tx_is_postgres_fdw_handler(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc form;
	bool result;

	if (!HeapTupleIsValid(tuple))
		return false;
	form = (Form_pg_proc) GETSTRUCT(tuple);
	result = form->prorettype == FDW_HANDLEROID && form->prolang == ClanguageId &&
			 strcmp(NameStr(form->proname), "postgres_fdw_handler") == 0;
	ReleaseSysCache(tuple);
	return result;
}

/* The server gives a wrapper's callbacks to no hook, but shows this one the call that gets them. */
void
tx_foreign_watch_call(FmgrInfo *call)
{
	if (call->fn_nargs != 0 || !tx_is_postgres_fdw_handler(call->fn_oid))
		return;
	if (original.handler == NULL)
		original.handler = call->fn_addr;
	if (call->fn_addr == original.handler)
		call->fn_addr = handler;
}

/* The places that the text's note lists; none if it has no well-formed one. */
static Bitmapset *
parse_note(const char *text)
{
	Bitmapset *places = NULL;

	if (text == NULL || !starts_with(text, NOTE_START))
		return NULL;
	for (text += strlen(NOTE_START); !starts_with(text, NOTE_END);)
	{
		char *end;
		long place = strtol(text, &end, 10);

		if (place < 1 || place > MaxHeapAttributeNumber || *end != ' ')
			return NULL;
		places = bms_add_member(places, (int) place);
		text = end + 1;
	}
	return places;
}

/*
 * A column that is not listed as inserted still gives its value to a new row, but the executor
 * checks no privilege on it.  So that is checked here, and views, whose owner's would count as
 * well, are left as they are.
 */
void
tx_foreign_read_note(const ParseState *pstate, Query *query)
{
	Bitmapset *places = query->commandType == CMD_INSERT ? parse_note(pstate->p_sourcetext) : NULL;
	RangeTblEntry *target;
	Bitmapset **inserted;
	bool may_insert_all;
	ListCell *cell;

	if (places == NULL)
		return;
	target = rt_fetch(query->resultRelation, query->rtable);
	if (target->relkind == RELKIND_VIEW)
		return;
	inserted = tx_rte_inserted_columns(query, target);
	may_insert_all = pg_class_aclcheck(target->relid, GetUserId(), ACL_INSERT) == ACLCHECK_OK;
	foreach(cell, query->targetList)
	{
		AttrNumber attno = lfirst_node(TargetEntry, cell)->resno;

		if (bms_is_member(foreach_current_index(cell) + 1, places) &&
			(may_insert_all ||
			 pg_attribute_aclcheck(target->relid, attno, GetUserId(), ACL_INSERT) == ACLCHECK_OK))
			*inserted = bms_del_member(*inserted, attno - FirstLowInvalidHeapAttributeNumber);
	}
}
