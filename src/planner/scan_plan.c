/*
 * scan_plan.c
 *	  From a choice to a CustomPath, and from that to a CustomScan.
 *
 * A path holds no expressions, so the planner may translate it for a partition's join.  Its plan
 * matches the clauses again, and must be right with whatever it then finds.
 */
#include "postgres.h"

#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"

#include "exec/scan/node.h"
#include "expr/expr.h"
#include "history/time_travel.h"
#include "planner/scan_path.h"
#include "planner/scan_plan.h"

/* So that a volatile function or a subplan slows only its own clause. */
static bool
may_overtake(RelOptInfo *rel, RestrictInfo *clause)
{
	return restriction_is_securely_promotable(clause, rel) && tx_expr_is_harmless(clause->clause);
}

List *
tx_assign_clauses(PlannerInfo *root, RelOptInfo *rel, TxScanSpec *spec, const TxKeyMatch *match,
				  List *clauses, bool ordered)
{
	List *qual = NIL;
	ListCell *cell;

	foreach(cell, clauses)
	{
		RestrictInfo *clause = lfirst_node(RestrictInfo, cell);
		Expr *vector;

		if (clause->pseudoconstant)
			continue;
		if (list_member_ptr(match->bounding, clause))
			spec->key_clauses = lappend(spec->key_clauses, clause->clause);
		if (list_member_ptr(match->enforced, clause))
			continue;
		if (!spec->lookup && (vector = tx_vector_clause(root, rel, clause)) != NULL)
			spec->vector_clauses = lappend(spec->vector_clauses, vector);
		else if (!spec->lookup && tx_is_batch_clause(root, clause, ordered) &&
				 (qual == NIL || may_overtake(rel, clause)))
			spec->batch_clauses = lappend(spec->batch_clauses, clause->clause);
		else
			qual = lappend(qual, clause->clause);
	}
	return qual;
}

static Plan *
plan_scan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
		  List *children)
{
	RangeTblEntry *rte = planner_rt_fetch(rel->relid, root);
	CustomScan *plan = makeNode(CustomScan);
	TxScanSpec spec = {.ordered = lsecond_int(path->custom_private),
					   .backward = lthird_int(path->custom_private),
					   .by_key = lfourth_int(path->custom_private)};
	TxKeyMatch match;

	tx_match_key(&match, root, rel, &tx_rel_schema(root, rel)->key, clauses,
				 linitial_int(path->custom_private));
	spec.rows_wanted = spec.ordered ? tx_few_rows_wanted(root, rel) : 0;
	spec.lookup = match.lookup;
	spec.nprefix = match.nprefix;
	spec.key_conditions = match.conditions;
	if (tx_is_time_travel(rte))
	{
		spec.history_method = rte->tablesample->tsmhandler;
		spec.history_args = rte->tablesample->args;
	}

	plan->scan.plan.targetlist = tlist;
	plan->scan.plan.qual = tx_assign_clauses(root, rel, &spec, &match, clauses, spec.ordered);
	plan->scan.scanrelid = rel->relid;
	plan->flags = path->flags;
	plan->methods = &tx_scan_methods;
	tx_scan_spec_store(&spec, plan);
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {
	.CustomName = TX_SCAN_NAME,
	.PlanCustomPath = plan_scan,
};

Path *
tx_make_scan_path(PlannerInfo *root, RelOptInfo *rel, const TxKeyDesc *key, PathTarget *target,
				  Relids required_outer, int workers, const TxScanChoice *choice, TxKeyMatch *match)
{
	CustomPath *custom = makeNode(CustomPath);
	Path *path = &custom->path;
	List *clauses = rel->baserestrictinfo;

	path->pathtype = T_CustomScan;
	path->parent = rel;
	path->pathtarget = target;
	path->param_info = get_baserel_parampathinfo(root, rel, required_outer);
	path->parallel_aware = workers > 0;
	path->parallel_safe = rel->consider_parallel;
	path->parallel_workers = workers;

	custom->flags = CUSTOMPATH_SUPPORT_BACKWARD_SCAN | CUSTOMPATH_SUPPORT_PROJECTION;
	custom->custom_private =
		list_make4_int(choice->use_arrays, choice->ordered, choice->backward, choice->by_key);
	custom->methods = &path_methods;

	if (path->param_info != NULL)
		clauses = list_concat_copy(clauses, path->param_info->ppi_clauses);
	tx_match_key(match, root, rel, key, clauses, choice->use_arrays);
	tx_cost_scan(root, path, key, choice, match, clauses);
	return path;
}
