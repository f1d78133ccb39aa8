/*
 * changes_in_from.c
 *	  Turns FROM txtable.changes(...) into FROM (SELECT (c).* FROM (SELECT txtable.changes(...) c)).
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "rewrite/rewriteManip.h"

#include "history/changes_in_from.h"
#include "history/time_travel.h"

#define NAME "changes"

static Query *
make_select(RangeTblEntry *from)
{
	Query *query = makeNode(Query);

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->jointree = makeFromExpr(NIL, NULL);
	if (from != NULL)
	{
		RangeTblRef *reference = makeNode(RangeTblRef);

		reference->rtindex = 1;
		query->rtable = list_make1(from);
		query->jointree->fromlist = list_make1(reference);
	}
	return query;
}

/* The call's arguments are then two levels further from the columns that they name. */
static Query *
select_call(FuncExpr *call)
{
	Query *query = make_select(NULL);

	IncrementVarSublevelsUp((Node *) call, 2, 0);
	query->targetList = list_make1(makeTargetEntry((Expr *) call, 1, pstrdup("change"), false));
	query->hasTargetSRFs = true;
	query->hasSubLinks = checkExprHasSubLink((Node *) call);
	return query;
}

static Query *
select_from(Query *calling, bool keep_rows)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);
	Query *query = make_select(rte);
	CommonTableExpr *cte;

	rte->eref = makeAlias(NAME, list_make1(makeString(pstrdup("change"))));
	rte->inFromCl = true;
	if (!keep_rows)
	{
		rte->rtekind = RTE_SUBQUERY;
		rte->subquery = calling;
		return query;
	}
	cte = makeNode(CommonTableExpr);
	cte->ctematerialized = CTEMaterializeAlways;
	cte->ctequery = (Node *) calling;
	cte->location = -1;
	cte->cterefcount = 1;
	cte->ctecolnames = rte->eref->colnames;
	rte->rtekind = RTE_CTE;
	rte->ctename = cte->ctename = pstrdup(NAME);
	rte->coltypes = cte->ctecoltypes = list_make1_oid(RECORDOID);
	rte->coltypmods = cte->ctecoltypmods = list_make1_int(-1);
	rte->colcollations = cte->ctecolcollations = list_make1_oid(InvalidOid);
	query->cteList = list_make1(cte);
	return query;
}

static List *
fields_of_change(TupleDesc desc)
{
	List *targets = NIL;

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);
		FieldSelect *field = makeNode(FieldSelect);

		field->arg = (Expr *) makeVar(1, 1, RECORDOID, -1, InvalidOid, 0);
		field->fieldnum = i + 1;
		field->resulttype = column->atttypid;
		field->resulttypmod = column->atttypmod;
		field->resultcollid = column->attcollation;
		targets = lappend(targets, makeTargetEntry((Expr *) field, i + 1,
												   pstrdup(NameStr(column->attname)), false));
	}
	return targets;
}

static bool
returns_changes(Oid function)
{
	static const char *const names[] = {NAME, "timestamp_changes", "read_stream", "peek_stream"};

	for (int i = 0; i < lengthof(names); i++)
		if (tx_is_history_function(function, names[i]))
			return true;
	return false;
}

void
tx_read_changes_lazily(RangeTblEntry *rte, bool read_once)
{
	Node *call = linitial_node(RangeTblFunction, rte->functions)->funcexpr;
	TupleDesc desc;

	if (rte->funcordinality || list_length(rte->functions) != 1 || !IsA(call, FuncExpr) ||
		!returns_changes(((FuncExpr *) call)->funcid))
		return;
	desc = get_expr_result_tupdesc(call, false);
	rte->subquery = select_from(select_call((FuncExpr *) call), !read_once);
	rte->subquery->targetList = fields_of_change(desc);
	rte->rtekind = RTE_SUBQUERY;
	rte->functions = NIL;
}
