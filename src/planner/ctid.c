/*
 * ctid.c
 *	  Holds plans to what TIDs are: names that last one transaction, in one process.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_operator.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "planner/ctid.h"
#include "support/refuse.h"

static bool
is_ctid(Node *node)
{
	return IsA(node, Var) && ((Var *) node)->varattno == SelfItemPointerAttributeNumber;
}

static bool
mentions_ctid(Node *node, void *context)
{
	return node != NULL && (is_ctid(node) || expression_tree_walker(node, mentions_ctid, context));
}

static bool
bounds_ctid(Node *node, void *context)
{
	OpExpr *op = (OpExpr *) node;

	if (node == NULL)
		return false;
	if (IsA(node, OpExpr) && (op->opno == TIDLessOperator || op->opno == TIDLessEqOperator ||
							  op->opno == TIDGreaterOperator || op->opno == TIDGreaterEqOperator))
		return is_ctid(linitial(op->args)) || is_ctid(lsecond(op->args));
	return expression_tree_walker(node, bounds_ctid, context);
}

void
tx_restrict_ctid_use(RelOptInfo *rel, Oid relid)
{
	List *clauses = extract_actual_clauses(rel->baserestrictinfo, false);
	ListCell *cell;

	/* Tools that copy a table in ranges of pages would silently miss its rows. */
	if (bounds_ctid((Node *) clauses, NULL))
		tx_refuse(get_rel_name(relid), "a range of ctids", "Use ranges of the primary key.");

	if (!rel->consider_parallel ||
		!mentions_ctid((Node *) list_make2(clauses, rel->reltarget->exprs), NULL))
		return;
	rel->consider_parallel = false;
	rel->partial_pathlist = NIL;
	foreach(cell, rel->pathlist)
		((Path *) lfirst(cell))->parallel_safe = false;
}

/* Core made this path before, but may have dropped it for a cheaper one. */
Path *
tx_ctid_path(PlannerInfo *root, RelOptInfo *rel)
{
	List *others = rel->pathlist;
	Path *found = NULL;
	ListCell *cell;

	if (planner_rt_fetch(rel->relid, root)->tablesample != NULL ||
		!mentions_ctid((Node *) extract_actual_clauses(rel->baserestrictinfo, false), NULL))
		return NULL;
	rel->pathlist = NIL;
	create_tidscan_paths(root, rel);
	foreach(cell, rel->pathlist)
	{
		Path *path = lfirst(cell);

		if (IsA(path, TidPath) && bms_equal(PATH_REQ_OUTER(path), rel->lateral_relids))
			found = path;
	}
	rel->pathlist = others;
	return found;
}
