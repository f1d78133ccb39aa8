/*
 * foreign.c
 *	  Writes and reads the note on the columns that an INSERT through postgres_fdw did not name.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "executor/execPartition.h"
#include "executor/executor.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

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

static bool
starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool
is_postgres_fdw(Relation rel)
{
	ForeignServer *server = GetForeignServer(GetForeignTable(RelationGetRelid(rel))->serverid);

	return strcmp(get_func_name(GetForeignDataWrapper(server->fdwid)->fdwhandler),
				  "postgres_fdw_handler") == 0;
}

static bool
is_unnamed(Relation rel, AttrNumber attno, const Bitmapset *inserted)
{
	Form_pg_attribute column = TupleDescAttr(RelationGetDescr(rel), attno - 1);

	return !column->attisdropped && !column->attgenerated &&
		   !bms_is_member(attno - FirstLowInvalidHeapAttributeNumber, inserted);
}

static bool
is_partial(ResultRelInfo *result, EState *estate)
{
	const Bitmapset *inserted = ExecGetInsertedCols(result, estate);

	for (int i = 0; i < RelationGetNumberOfAttributes(result->ri_RelationDesc); i++)
	{
		if (is_unnamed(result->ri_RelationDesc, i + 1, inserted))
			return true;
	}
	return false;
}

static void
write_note(ResultRelInfo *result, EState *estate)
{
	RemoteInsert *remote = result->ri_FdwState;
	const Bitmapset *inserted;
	StringInfoData note;
	ListCell *cell;

	if (remote == NULL || !is_postgres_fdw(result->ri_RelationDesc))
		return;
	if (remote->rel != result->ri_RelationDesc || remote->prepared_name != NULL ||
		!starts_with(remote->text, "INSERT") || strcmp(remote->text, remote->text_of_one_row) != 0)
		elog(ERROR, "postgres_fdw's state for \"%s\" is not as txtable expects",
			 RelationGetRelationName(result->ri_RelationDesc));

	inserted = ExecGetInsertedCols(result, estate);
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

/* Core sets a partition up for its first row and sends that row at once, with no hook between. */
static TupleTableSlot *
route_ahead(PlanState *source)
{
	TxStatement *statement = tx_statement;
	ModifyTableState *modify = statement->modify;
	EState *estate = modify->ps.state;
	TupleTableSlot *row = statement->run_unrouted(source);
	int nopened = list_length(estate->es_tuple_routing_result_relations);
	ResultRelInfo *partition;

	if (TupIsNull(row))
		return row;
	partition = ExecFindPartition(modify, modify->rootResultRelInfo,
								  modify->mt_partition_tuple_routing, row, estate);
	if (list_length(estate->es_tuple_routing_result_relations) > nopened)
		write_note(partition, estate);
	return row;
}

void
tx_foreign_watch_insert(TxStatement *statement)
{
	ModifyTableState *modify = statement->modify;
	PlanState *source = outerPlanState(modify);
	ResultRelInfo *target = modify->rootResultRelInfo;
	bool routes = modify->mt_partition_tuple_routing != NULL;

	if (modify->operation != CMD_INSERT || !(routes || target->ri_FdwState != NULL) ||
		((ModifyTable *) modify->ps.plan)->onConflictAction != ONCONFLICT_NONE ||
		!is_partial(target, modify->ps.state))
		return;
	if (!routes)
		write_note(target, modify->ps.state);
	else if (OidIsValid(get_foreign_data_wrapper_oid("postgres_fdw", true)))
	{
		statement->run_unrouted = source->ExecProcNodeReal;
		ExecSetExecProcNode(source, route_ahead);
	}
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
