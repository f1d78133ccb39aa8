/*
 * row_security.c
 *	  Row security for rows that do not come from a scan.
 *
 * The rewriter says which conditions a scan of the table would get.  They become the query
 * SELECT WHERE <conditions>, with the row and its table as parameters.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "tcop/tcopprot.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "history/as_of.h"
#include "history/row_security.h"
#include "support/refuse.h"

#define QUERY_TEXT "row security of txtable.changes()"

struct TxPolicy
{
	const char *table;
	PlannedStmt *plan;
	ParamListInfo row;
};

static Query *
make_select(List *from, Node *where)
{
	Query *query = makeNode(Query);

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->jointree = makeFromExpr(from, where);
	return query;
}

static List *
conditions_of_scan(Relation rel)
{
	RangeTblRef *reference = makeNode(RangeTblRef);
	RangeTblEntry *rte = makeNode(RangeTblEntry);
	Query *query = make_select(list_make1(reference), NULL);

	reference->rtindex = 1;
	rte->rtekind = RTE_RELATION;
	rte->relid = RelationGetRelid(rel);
	rte->relkind = rel->rd_rel->relkind;
	rte->rellockmode = AccessShareLock;
	rte->eref = makeAlias(RelationGetRelationName(rel), NIL);
	query->rtable = list_make1(rte);
	tx_rte_require_select(query, rte);

	query = linitial_node(Query, QueryRewrite(query));
	return rt_fetch(1, query->rtable)->securityQuals;
}

static Param *
make_parameter(int number, Oid type)
{
	Param *param = makeNode(Param);

	param->paramkind = PARAM_EXTERN;
	param->paramid = number;
	param->paramtype = type;
	param->paramtypmod = -1;
	param->location = -1;
	return param;
}

static Node *
take_from_parameter(Var *var, replace_rte_variables_context *context)
{
	Relation rel = context->callback_arg;
	Param *row = make_parameter(1, rel->rd_rel->reltype);
	FieldSelect *field = makeNode(FieldSelect);

	if (var->varattno == TableOidAttributeNumber)
		return (Node *) make_parameter(2, OIDOID);
	if (var->varattno < 0)
		tx_refuse(RelationGetRelationName(rel),
				  "txtable.changes() under a policy that reads system columns",
				  "Use txtable.version_between().");
	if (var->varattno == InvalidAttrNumber)
		return (Node *) row;

	field->arg = (Expr *) row;
	field->fieldnum = var->varattno;
	field->resulttype = var->vartype;
	field->resulttypmod = var->vartypmod;
	field->resultcollid = var->varcollid;
	return (Node *) field;
}

TxPolicy *
tx_policy_prepare(Relation rel)
{
	TxPolicy *policy;
	Query *query;
	bool has_sublinks = false;

	if (check_enable_rls(RelationGetRelid(rel), InvalidOid, false) != RLS_ENABLED)
		return NULL;

	query =
		make_select(NIL, replace_rte_variables((Node *) make_ands_explicit(conditions_of_scan(rel)),
											   1, 0, take_from_parameter, rel, &has_sublinks));
	query->hasSubLinks = checkExprHasSubLink(query->jointree->quals);

	policy = palloc(sizeof(*policy));
	policy->table = pstrdup(RelationGetRelationName(rel));
	policy->plan = pg_plan_query(query, QUERY_TEXT, 0, NULL);
	policy->row = makeParamList(2);
	policy->row->params[0] = (ParamExternData){.ptype = rel->rd_rel->reltype};
	policy->row->params[1] = (ParamExternData){.ptype = OIDOID};
	return policy;
}

bool
tx_policy_allows(TxPolicy *policy, Datum row, Oid member)
{
	QueryDesc *query;
	MemoryContext caller;
	TupleTableSlot *result;
	bool allowed;

	/* A policy that reads another table would find privileges there that have been revoked. */
	if (tx_as_of_is_set())
		tx_refuse(policy->table, "txtable.changes() under row security while txtable.as_of is set",
				  "Run RESET txtable.as_of first.");

	policy->row->params[0].value = row;
	policy->row->params[1].value = ObjectIdGetDatum(member);
	query = CreateQueryDesc(policy->plan, QUERY_TEXT, GetActiveSnapshot(), InvalidSnapshot,
							None_Receiver, policy->row, NULL, 0);
	ExecutorStart(query, 0);
	caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	result = ExecProcNode(query->planstate);
	allowed = !TupIsNull(result);
	MemoryContextSwitchTo(caller);
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
	return allowed;
}
