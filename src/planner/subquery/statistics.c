/*
 * statistics.c
 *	  Estimates a derived column's distinct values within the query that makes it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_statistic.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/rel.h"

#include "compat.h"
#include "planner/frames.h"
#include "planner/subquery/statistics.h"

/* Zero stands for unknown, here and below. */
static double
count_distinct(PlannerInfo *root, Node *expr, double rows)
{
	EstimationInfo info = {0};
	double count;

	check_stack_depth();
	if (contain_aggs_of_level(expr, 0) || contain_windowfuncs(expr) || rows < 1)
		return 0;
	count = estimate_num_groups(root, list_make1(expr), rows, NULL, &info);
	return (info.flags & SELFLAG_USED_DEFAULT) ? 0 : count;
}

/* The arms are taken to have the same values, except for the constants that tell them apart. */
static double
distinct_in_arms(PlannerInfo *root, RelOptInfo *rel, AttrNumber attno)
{
	List *constants = NIL;
	double most = 0;
	ListCell *cell;

	foreach(cell, tx_child_rels(root, rel))
	{
		RelOptInfo *arm = lfirst(cell);
		Node *expr = list_nth(root->append_rel_array[arm->relid]->translated_vars, attno - 1);
		Var *var = (Var *) expr;

		/* It may also be a whole row, or a lateral reference. */
		if (var != NULL && IsA(var, Var) && var->varno == arm->relid && var->varattno > 0 &&
			arm->subroot != NULL && arm->subroot->parse->setOperations == NULL)
		{
			TargetEntry *entry = get_tle_by_resno(arm->subroot->parse->targetList, var->varattno);

			if (IsA(entry->expr, Const))
				expr = (Node *) entry->expr;
		}
		if (expr != NULL && IsA(expr, Const))
			constants = list_append_unique(constants, expr);
		else
		{
			double count = expr != NULL ? count_distinct(root, expr, arm->rows) : 0;

			if (count == 0 && arm->rows > 1)
				return 0;
			most = Max(most, count);
		}
	}
	return most + list_length(constants);
}

static double
distinct_in_output(PlannerInfo *subroot, AttrNumber attno)
{
	Query *query = subroot->parse;
	TargetEntry *entry = get_tle_by_resno(query->targetList, attno);
	RelOptInfo *final = fetch_upper_rel(subroot, UPPERREL_FINAL, NULL);

	if (query->commandType != CMD_SELECT || query->setOperations != NULL ||
		query->groupingSets != NIL || final->cheapest_total_path == NULL)
		return 0;
	return count_distinct(subroot, (Node *) entry->expr, final->cheapest_total_path->rows);
}

/* Whether the server hands on a column's own statistics, which say more. */
static bool
is_seen_through(const RangeTblEntry *rte, const Query *query)
{
	return (rte->rtekind == RTE_SUBQUERY || TX_CTES_HAVE_STATISTICS) && !rte->security_barrier &&
		   query->groupClause == NIL && query->distinctClause == NIL;
}

static HeapTuple
form_statistics(double distinct)
{
	Relation catalog = table_open(StatisticRelationId, AccessShareLock);
	Datum values[Natts_pg_statistic] = {0};
	bool isnull[Natts_pg_statistic] = {false};
	HeapTuple tuple;

	values[Anum_pg_statistic_stadistinct - 1] = Float4GetDatum((float4) distinct);
	for (int i = Anum_pg_statistic_stanumbers1 - 1; i < Natts_pg_statistic; i++)
		isnull[i] = true;
	tuple = heap_form_tuple(RelationGetDescr(catalog), values, isnull);
	table_close(catalog, AccessShareLock);
	return tuple;
}

static RelOptInfo *
rel_of_entry(PlannerInfo *root, const RangeTblEntry *rte)
{
	for (int i = 1; i < root->simple_rel_array_size; i++)
		if (root->simple_rte_array[i] == rte)
			return root->simple_rel_array[i];
	return NULL;
}

bool
tx_derive_statistics(PlannerInfo *root, RangeTblEntry *rte, AttrNumber attno,
					 VariableStatData *data)
{
	RelOptInfo *rel;
	PlannerInfo *subroot = NULL;
	double distinct;

	if ((rte->rtekind != RTE_SUBQUERY && rte->rtekind != RTE_CTE) || attno <= 0 ||
		(rel = rel_of_entry(root, rte)) == NULL)
		return false;

	/* A subquery must have been planned before anyone asks what it reads. */
	if (rte->inh ? rel->rows == 0 : (subroot = tx_subquery_root(root, rel)) == NULL)
		return false;
	if ((subroot != NULL && is_seen_through(rte, subroot->parse)) ||
		!tx_rel_reads_txtable(root, rel))
		return false;
	distinct = rte->inh ? distinct_in_arms(root, rel, attno) : distinct_in_output(subroot, attno);
	if (distinct == 0)
		return false;
	data->statsTuple = form_statistics(distinct);
	data->freefunc = heap_freetuple;
	data->acl_ok = true;
	return true;
}
