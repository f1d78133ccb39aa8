/*
 * security.c
 *	  Refuses reads under txtable.as_of that may be deciding what the user has access to.
 *
 * The test is made as each read begins, since the setting can change while a statement runs.  A
 * plan does not say which of its scans came from a policy, so the policies themselves are searched.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "rewrite/rowsecurity.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "compat.h"
#include "history/security.h"
#include "support/refuse.h"

#define ALL_COMMANDS '*'

#define HINT "Reset txtable.as_of, and read the past with txtable.timestamp_as_of()."

typedef struct ReadSearch
{
	Oid relid;
	bool in_function; /* any function may be the reader */
} ReadSearch;

const TxRunningQuery *tx_innermost_query;

static bool may_read(Node *node, ReadSearch *search);

static bool
may_run_queries(Oid function, void *context)
{
	return function >= FirstNormalObjectId && func_volatile(function) != PROVOLATILE_IMMUTABLE;
}

static bool
entry_may_read(RangeTblEntry *rte, ReadSearch *search)
{
	/* A function in FROM may have been inlined. */
	if (rte->rtekind == RTE_FUNCTION)
		return may_read((Node *) rte->functions, &(ReadSearch){search->relid, true});
	if (rte->rtekind != RTE_RELATION || !rte->inFromCl)
		return false;
	if (rte->relkind == RELKIND_VIEW)
	{
		Relation view = table_open(rte->relid, AccessShareLock);
		Query *query = copyObject(get_view_query(view));

		table_close(view, AccessShareLock);
		return may_read((Node *) query, search);
	}
	return list_member_oid(find_all_inheritors(rte->relid, NoLock, NULL), search->relid);
}

static bool
may_read(Node *node, ReadSearch *search)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
		return entry_may_read((RangeTblEntry *) node, search);
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, may_read, search, QTW_EXAMINE_RTES_BEFORE);
	if (search->in_function && check_functions_in_node(node, may_run_queries, NULL))
		return true;
	return expression_tree_walker(node, may_read, search);
}

/* Copies of the expressions of the policies that may apply to the entry, whatever their roles. */
static List *
policy_expressions(const RangeTblEntry *rte)
{
	List *expressions = NIL;
	Relation rel;
	ListCell *cell;

	if (rte->rtekind != RTE_RELATION ||
		check_enable_rls(rte->relid, InvalidOid, true) != RLS_ENABLED)
		return NIL;
	rel = table_open(rte->relid, AccessShareLock);
	foreach(cell, rel->rd_rsdesc != NULL ? rel->rd_rsdesc->policies : NIL)
	{
		const RowSecurityPolicy *policy = lfirst(cell);

		if (rte->rellockmode > AccessShareLock || policy->polcmd == ACL_SELECT_CHR ||
			policy->polcmd == ALL_COMMANDS)
			expressions =
				lappend(expressions, copyObject(list_make2(policy->qual, policy->with_check_qual)));
	}
	table_close(rel, AccessShareLock);
	return expressions;
}

/* A copy of the query of another role's security barrier view, or NULL. */
static Node *
barrier_conditions(const RangeTblEntry *rte)
{
	Query *query = NULL;
	Relation view;
	List *from;

	if (!OidIsValid(rte->relid) || get_rel_relkind(rte->relid) != RELKIND_VIEW)
		return NULL;
	view = table_open(rte->relid, AccessShareLock);
	if (RelationIsSecurityView(view) && !has_privs_of_role(GetUserId(), view->rd_rel->relowner))
		query = copyObject(get_view_query(view));
	table_close(view, AccessShareLock);
	if (query == NULL)
		return NULL;

	/* Leave a lone table out of the search: as under a policy, old rows are judged as they were. */
	from = query->jointree->fromlist;
	if (list_length(from) == 1 && IsA(linitial(from), RangeTblRef))
	{
		RangeTblEntry *only = rt_fetch(linitial_node(RangeTblRef, from)->rtindex, query->rtable);

		if (only->rtekind == RTE_RELATION && only->relkind != RELKIND_VIEW)
			only->inFromCl = false;
	}
	return (Node *) query;
}

void
tx_check_as_of_read(Relation rel)
{
	ListCell *cell;

	if (!has_privs_of_role(GetOuterUserId(), GetUserId()))
		tx_refuse(RelationGetRelationName(rel), "txtable.as_of in a security definer function",
				  HINT);

	for (const TxRunningQuery *running = tx_innermost_query; running != NULL;
		 running = running->outer)
	{
		ReadSearch search = {RelationGetRelid(rel), running != tx_innermost_query};

		foreach(cell, running->query->plannedstmt->rtable)
		{
			if (may_read(barrier_conditions(lfirst(cell)), &search))
				tx_refuse(RelationGetRelationName(rel),
						  "txtable.as_of while a security barrier view may be consulting it", HINT);
			if (may_read((Node *) policy_expressions(lfirst(cell)), &search))
				tx_refuse(RelationGetRelationName(rel),
						  "txtable.as_of while a row security policy may be consulting it", HINT);
		}
	}
}
