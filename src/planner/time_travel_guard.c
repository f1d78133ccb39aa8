/*
 * time_travel_guard.c
 *	  Refuses the statements that must not run while txtable.as_of is set, and holds each cursor to
 *	  the value that it was opened under.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "tcop/utility.h"
#include "utils/guc.h"

#include "compat.h"
#include "planner/time_travel_guard.h"
#include "txn/as_of.h"

#define SETTING "txtable.as_of"

/* A query that was started while the setting had a value. */
typedef struct PastQuery
{
	const QueryDesc *query;
	const char *as_of;
	dlist_node node;
	MemoryContextCallback cleanup;
} PastQuery;

static dlist_head past_queries = DLIST_STATIC_INIT(past_queries);
static ExecutorStart_hook_type next_executor_start;
static ExecutorRun_hook_type next_executor_run;
static ProcessUtility_hook_type next_process_utility;
static object_access_hook_type next_object_access;

static void
refuse_if_txtable(Oid relid)
{
	if (tx_as_of_is_set() && tx_relid_is_txtable(relid))
		tx_as_of_refuse_write(table_open(relid, AccessShareLock));
}

static void
forget_past_query(void *arg)
{
	dlist_delete(&((PastQuery *) arg)->node);
}

static void
remember_past_query(const QueryDesc *query)
{
	MemoryContext context = query->estate->es_query_cxt;
	PastQuery *past = MemoryContextAlloc(context, sizeof(PastQuery));

	past->query = query;
	past->as_of = MemoryContextStrdup(context, GetConfigOption(SETTING, false, false));
	past->cleanup = (MemoryContextCallback){forget_past_query, past};
	MemoryContextRegisterResetCallback(context, &past->cleanup);
	dlist_push_head(&past_queries, &past->node);
}

/* The value that the query was started under, or NULL if the setting still has it. */
static const char *
former_as_of(const QueryDesc *query)
{
	dlist_iter iter;

	dlist_foreach(iter, &past_queries)
	{
		const PastQuery *past = dlist_container(PastQuery, node, iter.cur);

		if (past->query != query)
			continue;
		return strcmp(past->as_of, GetConfigOption(SETTING, false, false)) != 0 ? past->as_of :
																				  NULL;
	}
	return tx_as_of_is_set() ? "" : NULL;
}

/* Even a statement that finds no row to lock or change: the present may have one. */
static void
start_executor(QueryDesc *query, int eflags)
{
	ListCell *cell;

	foreach(cell, tx_as_of_is_set() ? query->plannedstmt->rtable : NIL)
	{
		const RangeTblEntry *rte = lfirst(cell);

		if (rte->rtekind == RTE_RELATION && rte->rellockmode > AccessShareLock)
			refuse_if_txtable(rte->relid);
	}
	(next_executor_start ? next_executor_start : standard_ExecutorStart)(query, eflags);
	if (tx_as_of_is_set())
		remember_past_query(query);
}

/* A scan opens its view at its first row, which for a cursor may be many statements later. */
static void
run_executor(QueryDesc *query, TX_EXECUTOR_RUN_PARAMS)
{
	const char *as_of = former_as_of(query);
	int guc_level = 0;

	if (as_of != NULL)
	{
		guc_level = NewGUCNestLevel();
		(void) set_config_option(SETTING, as_of, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true,
								 0, false);
	}
	(next_executor_run ? next_executor_run : standard_ExecutorRun)(query, TX_EXECUTOR_RUN_ARGS);
	if (as_of != NULL)
		AtEOXact_GUC(true, guc_level);
}

/* A new partition has the default partition's rows checked. */
static bool
may_check_or_copy_rows(const Node *statement)
{
	return IsA(statement, AlterTableStmt) || IsA(statement, AlterDomainStmt) ||
		   IsA(statement, CreateStmt) || IsA(statement, CreateForeignTableStmt) ||
		   IsA(statement, IndexStmt);
}

static void
process_utility(PlannedStmt *statement, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo params, QueryEnvironment *environment,
				DestReceiver *dest, QueryCompletion *completion)
{
	bool was_needed = tx_as_of_needs_present;

	tx_as_of_needs_present |= may_check_or_copy_rows(statement->utilityStmt);
	PG_TRY();
	{
		(next_process_utility ? next_process_utility : standard_ProcessUtility)(
			statement, text, read_only_tree, context, params, environment, dest, completion);
	}
	PG_FINALLY();
	{
		tx_as_of_needs_present = was_needed;
	}
	PG_END_TRY();
}

static void
object_access(ObjectAccessType access, Oid class, Oid object, int column, void *arg)
{
	if (access == OAT_TRUNCATE && class == RelationRelationId)
		refuse_if_txtable(object);
	if (next_object_access)
		next_object_access(access, class, object, column, arg);
}

void
tx_time_travel_guard_init(void)
{
	next_executor_start = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
	next_executor_run = ExecutorRun_hook;
	ExecutorRun_hook = run_executor;
	next_process_utility = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
	next_object_access = object_access_hook;
	object_access_hook = object_access;
}
