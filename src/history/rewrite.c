/*
 * rewrite.c
 *	  Turns calls of the history functions in FROM into scans of the table.
 *
 * This happens right after parse analysis, so PostgreSQL's own rewriter and plan cache see an
 * ordinary table, and take care of views' owners, row security, locks and invalidation.
 *
 * A view is stored as it stands then, and must print as SQL that can be restored.  SQL has no way
 * to write TABLESAMPLE with a lateral reference, so such a call stays a call for now.  It gets a
 * stand-in: an entry for the table that is in no FROM list, which the rewriter treats like any
 * other, and which takes the call's place just before planning.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_proc.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/planner.h"
#include "parser/analyze.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "history/as_of.h"
#include "history/changes_in_from.h"
#include "history/rewrite.h"
#include "history/time_travel.h"

/* A call that can become a scan. */
typedef struct Call
{
	const TxTravelForm *form;
	Oid relid;
	Oid method;
	List *args; /* less the one that names the table */
} Call;

typedef struct ColumnSearch
{
	Query *query;
	int rti;
	int depth;
	Relation rel;
	Bitmapset *columns;
} ColumnSearch;

typedef struct QueryWalk
{
	void (*visit)(Query *query, bool may_be_stored);
	bool may_be_stored;
} QueryWalk;

static Oid
method_of(Form_pg_proc proc)
{
	Oid internal = INTERNALOID;

	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, NameGetDatum(&proc->proname),
						   PointerGetDatum(buildoidvector(&internal, 1)),
						   ObjectIdGetDatum(proc->pronamespace));
}

static bool
recognize_call(const RangeTblEntry *rte, Call *call)
{
	FuncExpr *function;
	HeapTuple tuple;
	char relkind;

	if (rte->rtekind != RTE_FUNCTION || rte->funcordinality || list_length(rte->functions) != 1)
		return false;
	function = (FuncExpr *) linitial_node(RangeTblFunction, rte->functions)->funcexpr;
	if (!IsA(function, FuncExpr) || (call->form = tx_travel_form(function->funcid)) == NULL)
		return false;

	/* The function itself explains what is wrong with any other type. */
	call->relid = get_typ_typrelid(function->funcresulttype);
	relkind = get_rel_relkind(call->relid);
	if (relkind != RELKIND_RELATION && relkind != RELKIND_PARTITIONED_TABLE &&
		relkind != RELKIND_MATVIEW)
		return false;

	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function->funcid));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function->funcid);
	call->method = method_of((Form_pg_proc) GETSTRUCT(tuple));
	call->args = list_copy_tail(
		expand_function_arguments(function->args, false, function->funcresulttype, tuple), 1);
	ReleaseSysCache(tuple);
	return OidIsValid(call->method);
}

/* The parser took the columns from the row type, before anyone had locked the table. */
static void
check_column(Relation rel, const Var *var)
{
	TupleDesc desc = RelationGetDescr(rel);

	if (var->varattno > desc->natts || TupleDescAttr(desc, var->varattno - 1)->attisdropped ||
		TupleDescAttr(desc, var->varattno - 1)->atttypid != var->vartype)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("table \"%s\" was altered concurrently", RelationGetRelationName(rel)),
				errhint("Run the statement again."));
}

static bool
find_columns(Node *node, ColumnSearch *search)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
	{
		search->depth++;
		query_tree_walker((Query *) node, find_columns, search, QTW_IGNORE_JOINALIASES);
		search->depth--;
		return false;
	}
	if (IsA(node, Var) && ((Var *) node)->varlevelsup == search->depth)
	{
		Var *var = (Var *) node;
		RangeTblEntry *rte = rt_fetch(var->varno, search->query->rtable);

		if (var->varno == search->rti)
		{
			if (var->varattno > 0)
				check_column(search->rel, var);
			search->columns =
				bms_add_member(search->columns, var->varattno - FirstLowInvalidHeapAttributeNumber);
		}
		else if (rte->rtekind == RTE_JOIN)
		{
			int depth = search->depth;

			search->depth = 0;
			find_columns(var->varattno == InvalidAttrNumber ?
							 (Node *) rte->joinaliasvars :
							 list_nth(rte->joinaliasvars, var->varattno - 1),
						 search);
			search->depth = depth;
		}
		return false;
	}
	return expression_tree_walker(node, find_columns, search);
}

/* Makes `scan` need SELECT on the columns that the query takes from its entry `rti`. */
static void
require_used_columns(Query *query, int rti, RangeTblEntry *scan)
{
	ColumnSearch search = {.query = query, .rti = rti, .depth = -1};

	search.rel = table_open(scan->relid, AccessShareLock);
	search.columns = *tx_rte_selected_columns(query, scan);
	find_columns((Node *) query, &search);
	*tx_rte_selected_columns(query, scan) = search.columns;
	table_close(search.rel, NoLock);
}

/* An entry for the call's table, whose clause has no arguments yet. */
static RangeTblEntry *
make_scan(Query *query, int rti, const Call *call)
{
	RangeTblEntry *scan = makeNode(RangeTblEntry);

	scan->rtekind = RTE_RELATION;
	scan->relid = call->relid;
	scan->relkind = get_rel_relkind(call->relid);
	scan->rellockmode = AccessShareLock;
	scan->inh = call->form->by_time || scan->relkind == RELKIND_PARTITIONED_TABLE;
	scan->eref = copyObject(rt_fetch(rti, query->rtable)->eref);
	scan->tablesample = makeNode(TableSampleClause);
	scan->tablesample->tsmhandler = call->method;
	tx_rte_require_select(query, scan);
	require_used_columns(query, rti, scan);
	return scan;
}

/*
 * A function's arguments are evaluated once, but a scan's again at each rescan and in each parallel
 * worker, and clock_timestamp() would give them different answers.  A subquery gives just one.
 */
static Node *
evaluate_once(Query *query, Node *arg)
{
	SubLink *link;
	Query *select;

	if (IsA(arg, SubLink) || contain_vars_of_level(arg, 0) || !contain_mutable_functions(arg))
		return arg;
	IncrementVarSublevelsUp(arg, 1, 0);
	select = makeNode(Query);
	select->commandType = CMD_SELECT;
	select->canSetTag = true;
	select->jointree = makeFromExpr(NIL, NULL);
	select->targetList = list_make1(makeTargetEntry((Expr *) arg, 1, pstrdup("bound"), false));
	select->hasSubLinks = checkExprHasSubLink(arg);

	link = makeNode(SubLink);
	link->subLinkType = EXPR_SUBLINK;
	link->subselect = (Node *) select;
	link->location = -1;
	query->hasSubLinks = true;
	return (Node *) link;
}

static void
evaluate_arguments_once(Query *query, TableSampleClause *clause)
{
	ListCell *cell;

	foreach(cell, clause->args)
		lfirst(cell) = evaluate_once(query, lfirst(cell));
}

static void
replace_call(Query *query, int rti, const Call *call, RangeTblEntry *scan)
{
	RangeTblEntry *rte = rt_fetch(rti, query->rtable);

	scan->alias = rte->alias != NULL ? rte->alias : makeAlias(rte->eref->aliasname, NIL);
	scan->eref = rte->eref;
	scan->inFromCl = rte->inFromCl;
	scan->lateral = contain_vars_of_level((Node *) call->args, 0);
	scan->tablesample->args = call->args;
	evaluate_arguments_once(query, scan->tablesample);
	*rte = *scan;
}

static bool
is_stand_in(const RangeTblEntry *rte)
{
	return rte->rtekind == RTE_RELATION && rte->tablesample != NULL &&
		   rte->tablesample->args == NIL && tx_is_time_travel(rte);
}

static void
convert_calls(Query *query, bool may_be_stored)
{
	int nentries = list_length(query->rtable);

	/* EXPLAIN shows its query to the hook a second time. */
	if (nentries == 0 || is_stand_in(llast(query->rtable)))
		return;

	for (int rti = 1; rti <= nentries; rti++)
	{
		RangeTblEntry *rte = rt_fetch(rti, query->rtable);
		RangeTblEntry *scan;
		Call call;

		if (tx_is_time_travel(rte))
			evaluate_arguments_once(query, rte->tablesample);
		if (!recognize_call(rte, &call))
			continue;
		scan = make_scan(query, rti, &call);
		if (may_be_stored && contain_vars_of_level((Node *) call.args, 0))
			query->rtable = lappend(query->rtable, scan);
		else
			replace_call(query, rti, &call, scan);
	}
}

/* Stand-ins are in the order of their calls. */
static void
use_stand_in(Query *query, int rti, const Call *call)
{
	for (int other = rti + 1; other <= list_length(query->rtable); other++)
	{
		RangeTblEntry *scan = rt_fetch(other, query->rtable);

		if (is_stand_in(scan) && scan->relid == call->relid &&
			scan->tablesample->tsmhandler == call->method)
		{
			/* A rule can bring in calls that were never seen, and mix up the pairs. */
			require_used_columns(query, rti, scan);
			ChangeVarNodes((Node *) scan->securityQuals, other, rti, 0);
			replace_call(query, rti, call, scan);
			*scan = (RangeTblEntry){
				.type = T_RangeTblEntry, .rtekind = RTE_RESULT, .eref = makeAlias("*RESULT*", NIL)};
			return;
		}
	}
}

static void
convert_late_calls(Query *query, bool may_be_stored)
{
	for (int rti = 1; rti <= list_length(query->rtable); rti++)
	{
		RangeTblEntry *rte = rt_fetch(rti, query->rtable);
		Call call;

		if (rte->rtekind != RTE_FUNCTION)
			continue;
		if (recognize_call(rte, &call))
			use_stand_in(query, rti, &call);
		else
			tx_read_changes_lazily(rte, false);
	}
}

/* The entry that the whole statement reads, through any subqueries, with no join; or NULL. */
static RangeTblEntry *
only_source(const Query *query)
{
	List *from = query->jointree != NULL ? query->jointree->fromlist : NIL;
	RangeTblEntry *rte;

	if (query->commandType == CMD_MERGE || list_length(from) != 1 ||
		!IsA(linitial(from), RangeTblRef) || query->hasSubLinks)
		return NULL;
	rte = rt_fetch(linitial_node(RangeTblRef, from)->rtindex, query->rtable);
	return rte->rtekind == RTE_SUBQUERY ? only_source(rte->subquery) : rte;
}

/* Whether a query can hold another.  Most cannot, and then their expressions are not walked. */
static bool
may_hold_queries(const Query *query)
{
	ListCell *cell;

	foreach(cell, query->rtable)
	{
		if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_SUBQUERY)
			return true;
	}
	return query->hasSubLinks || query->cteList != NIL;
}

static bool
walk_queries(Node *node, QueryWalk *walk)
{
	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, walk_queries, walk);
	walk->visit((Query *) node, walk->may_be_stored);
	return may_hold_queries((Query *) node) &&
		   query_tree_walker((Query *) node, walk_queries, walk, 0);
}

static void
convert_statement(Query *query, bool may_be_stored)
{
	Node *utility = query->utilityStmt;

	if (query->commandType != CMD_UTILITY)
		walk_queries((Node *) query, &(QueryWalk){convert_calls, may_be_stored});
	else if (IsA(utility, ExplainStmt))
		convert_statement(castNode(Query, ((ExplainStmt *) utility)->query), may_be_stored);
	else if (IsA(utility, DeclareCursorStmt))
		convert_statement(castNode(Query, ((DeclareCursorStmt *) utility)->query), may_be_stored);
	else if (IsA(utility, CreateTableAsStmt))
	{
		CreateTableAsStmt *create = (CreateTableAsStmt *) utility;

		convert_statement(castNode(Query, create->query), may_be_stored);
		if (create->into->viewQuery != NULL)
			convert_statement(castNode(Query, create->into->viewQuery), true);
	}
}

void
tx_rewrite_history_calls(ParseState *pstate, Query *query)
{
	/*
	 * A statement with parameters is never a view's.  That covers SQL functions, which the planner
	 * inlines too late for stand-ins.
	 */
	convert_statement(query, pstate->p_paramref_hook == NULL);
}

void
tx_distrust_constraints(void)
{
	if (constraint_exclusion != CONSTRAINT_EXCLUSION_OFF)
		(void) set_config_option("constraint_exclusion", "off", PGC_USERSET, PGC_S_SESSION,
								 GUC_ACTION_SAVE, true, 0, false);
}

void
tx_rewrite_late_history_calls(Query *query, int cursor_options)
{
	RangeTblEntry *source = only_source(query);

	/* A cursor that is not declared SCROLL may still move backward, if its plan can. */
	if (source != NULL && source->rtekind == RTE_FUNCTION)
		tx_read_changes_lazily(source,
							   (cursor_options & (CURSOR_OPT_FAST_PLAN | CURSOR_OPT_NO_SCROLL)) !=
								   CURSOR_OPT_FAST_PLAN);
	walk_queries((Node *) query, &(QueryWalk){convert_late_calls});
}

int
tx_history_begin_planning(void)
{
	/* Any query may turn out to read history, once the planner has inlined its functions. */
	int guc_level = NewGUCNestLevel();

	if (tx_as_of_is_set())
		tx_distrust_constraints();
	return guc_level;
}

void
tx_history_end_planning(int token)
{
	AtEOXact_GUC(true, token);
}
