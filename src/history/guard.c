/*
 * guard.c
 *	  Refuses the statements that must not run while txtable.as_of is set, and holds each cursor to
 *	  the value that it was opened under.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "utils/guc.h"

#include "compat.h"
#include "history/as_of.h"
#include "history/guard.h"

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

void
tx_guard_write(Oid relid)
{
	if (tx_as_of_is_set() && tx_relid_is_txtable(relid))
		tx_as_of_refuse_write(table_open(relid, AccessShareLock));
}

static void
forget_past_query(void *arg)
{
	dlist_delete(&((PastQuery *) arg)->node);
}

void
tx_guard_remember_query(const QueryDesc *query)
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
void
tx_guard_plan(const QueryDesc *query)
{
	ListCell *cell;

	foreach(cell, query->plannedstmt->rtable)
	{
		const RangeTblEntry *rte = lfirst(cell);

		if (rte->rtekind == RTE_RELATION && rte->rellockmode > AccessShareLock)
			tx_guard_write(rte->relid);
	}
}

/* A scan opens its view at its first row, which for a cursor may be many statements later. */
int
tx_guard_resume_query(const QueryDesc *query)
{
	const char *as_of = former_as_of(query);
	int guc_level;

	if (as_of == NULL)
		return 0;
	guc_level = NewGUCNestLevel();
	(void) set_config_option(SETTING, as_of, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
							 false);
	return guc_level;
}

void
tx_guard_suspend_query(int token)
{
	if (token != 0)
		AtEOXact_GUC(true, token);
}

/* A new partition has the default partition's rows checked. */
bool
tx_utility_needs_present(const Node *statement)
{
	return IsA(statement, AlterTableStmt) || IsA(statement, AlterDomainStmt) ||
		   IsA(statement, CreateStmt) || IsA(statement, CreateForeignTableStmt) ||
		   IsA(statement, IndexStmt);
}
