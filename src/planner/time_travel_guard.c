/*
 * time_travel_guard.c
 *	  Refuses the statements that must not run while txtable.as_of is set.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "tcop/utility.h"

#include "planner/time_travel_guard.h"
#include "txn/as_of.h"

static ExecutorStart_hook_type next_executor_start;
static ProcessUtility_hook_type next_process_utility;
static object_access_hook_type next_object_access;

static void
refuse_if_txtable(Oid relid)
{
	if (tx_as_of_is_set() && tx_relid_is_txtable(relid))
		tx_as_of_refuse_write(table_open(relid, AccessShareLock));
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
	next_process_utility = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
	next_object_access = object_access_hook;
	object_access_hook = object_access;
}
