/*
 * frames.c
 *	  What frames and rows cost, and which operators are worth remembering.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/plancat.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "exec/operator.h"
#include "expr/kernels/kernel.h"
#include "planner/frames.h"
#include "planner/rel_notes.h"
#include "planner/scan_path.h"
#include "txn/table.h"

#define STEP_COST TX_NANOSECONDS(1)
#define TEXT_STEP_COST TX_NANOSECONDS(8)
#define INTERPRETER_COST TX_NANOSECONDS(20) /* besides the function's own */
#define ROW_COST TX_NANOSECONDS(15)
#define COLUMN_COST TX_NANOSECONDS(2)
#define NUMERIC_COST TX_NANOSECONDS(25) /* making one of a decimal */

typedef struct ExprCost
{
	PlannerInfo *root;
	Cost total;
} ExprCost;

static bool
is_text_like(Node *node)
{
	return exprType(node) != NUMERICOID && get_typlen(exprType(node)) < 0;
}

static Cost
call_cost(PlannerInfo *root, Node *call, Oid function, List *args)
{
	const TxKernel *kernel = tx_kernel_find(function);
	QualCost own = {0};

	if ((kernel != NULL && kernel->apply != NULL) || function == F_TEXTLIKE ||
		function == F_TEXTNLIKE)
		return is_text_like(call) || is_text_like(linitial(args)) ? TEXT_STEP_COST : STEP_COST;
	add_function_cost(root, function, call, &own);
	return INTERPRETER_COST + own.per_tuple;
}

/* An aggregate's result or a placeholder is a column of the frame, as a Var is. */
static bool
is_column(Node *node)
{
	return IsA(node, Var) || IsA(node, Aggref) || IsA(node, GroupingFunc) ||
		   IsA(node, WindowFunc) || IsA(node, PlaceHolderVar);
}

static bool
add_expr_cost(Node *node, ExprCost *cost)
{
	if (node == NULL || is_column(node) || IsA(node, Const) || IsA(node, Param))
		return false;
	if (IsA(node, RestrictInfo))
		return add_expr_cost((Node *) ((RestrictInfo *) node)->clause, cost);
	if (IsA(node, SubPlan) || IsA(node, AlternativeSubPlan))
	{
		QualCost own;

		cost_qual_eval_node(&own, node, cost->root);
		cost->total += own.per_tuple;
		return false;
	}

	if (IsA(node, FuncExpr))
		cost->total +=
			call_cost(cost->root, node, ((FuncExpr *) node)->funcid, ((FuncExpr *) node)->args);
	else if (IsA(node, OpExpr))
	{
		set_opfuncid((OpExpr *) node);
		cost->total +=
			call_cost(cost->root, node, ((OpExpr *) node)->opfuncid, ((OpExpr *) node)->args);
	}
	else if (IsA(node, CoerceViaIO))
		cost->total += 4 * INTERPRETER_COST;
	else if (!IsA(node, List) && !IsA(node, TargetEntry) && !IsA(node, RelabelType))
		cost->total += STEP_COST;
	return expression_tree_walker(node, add_expr_cost, cost);
}

Cost
tx_expr_cost(PlannerInfo *root, Node *expr)
{
	ExprCost cost = {root};

	add_expr_cost(expr, &cost);
	return cost.total;
}

Cost
tx_row_cost(const PathTarget *target)
{
	Cost cost = ROW_COST;
	ListCell *cell;

	foreach(cell, target->exprs)
		cost += exprType(lfirst(cell)) == NUMERICOID ? NUMERIC_COST : COLUMN_COST;
	return cost;
}

bool
tx_is_operator_path(const Path *path)
{
	return IsA(path, CustomPath) && tx_is_operator_name(((CustomPath *) path)->methods->CustomName);
}

Path *
tx_copy_operator_path(const Path *path)
{
	Assert(tx_is_operator_path(path));
	return memcpy(palloc(sizeof(CustomPath)), path, sizeof(CustomPath));
}

static Path *
charged_for_rows(const CustomPath *custom)
{
	Path *path = tx_copy_operator_path(&custom->path);
	PathTarget *target = path->pathtarget;

	path->total_cost += path->rows * (tx_row_cost(target) + target->cost.per_tuple);
	return path;
}

static void
remember(const CustomPath *custom, TxInputKind kind)
{
	Path **best = &tx_rel_notes(custom->path.parent)->operators[kind];
	Path *path = charged_for_rows(custom);

	if (*best == NULL || compare_path_costs(path, *best, TOTAL_COST) < 0)
		*best = path;
	else
		pfree(path);
}

void
tx_add_operator_path(PlannerInfo *root, CustomPath *path)
{
	if (path->path.param_info == NULL)
		remember(path, TX_INPUT_WHOLE);
	if (path->path.param_info == NULL && path->path.parallel_safe)
		remember(path, TX_INPUT_WHOLE_IN_WORKER);
	add_path(path->path.parent, charged_for_rows(path));
}

void
tx_add_partial_operator_path(PlannerInfo *root, CustomPath *path)
{
	remember(path, TX_INPUT_PARTIAL);
	add_partial_path(path->path.parent, charged_for_rows(path));
}

void
tx_offer_operators_again(RelOptInfo *rel)
{
	Path **operators = tx_rel_notes(rel)->operators;

	for (int kind = 0; kind < TX_INPUT_KINDS; kind++)
		if (operators[kind] != NULL)
			(kind == TX_INPUT_PARTIAL ? add_partial_path :
										add_path)(rel, tx_copy_operator_path(operators[kind]));
}

static bool
query_reads_txtable(PlannerInfo *root)
{
	for (int i = 1; root != NULL && i < root->simple_rel_array_size; i++)
	{
		RelOptInfo *rel = root->simple_rel_array[i];

		if (rel != NULL && rel->reloptkind == RELOPT_BASEREL && tx_rel_reads_txtable(root, rel))
			return true;
	}
	return false;
}

PlannerInfo *
tx_subquery_root(PlannerInfo *root, RelOptInfo *rel)
{
	RangeTblEntry *rte = planner_rt_fetch(rel->relid, root);
	ListCell *cte;
	ListCell *plan_id;

	if (rte->rtekind != RTE_CTE)
		return rel->subroot;
	if (rte->self_reference)
		return NULL;
	for (Index i = 0; i < rte->ctelevelsup; i++)
		root = root->parent_root;
	forboth(cte, root->parse->cteList, plan_id, root->cte_plan_ids)
		if (lfirst_int(plan_id) > 0 &&
			strcmp(lfirst_node(CommonTableExpr, cte)->ctename, rte->ctename) == 0)
			return list_nth(root->glob->subroots, lfirst_int(plan_id) - 1);
	return NULL;
}

static bool
children_read_txtable(PlannerInfo *root, RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, tx_child_rels(root, rel))
		if (tx_rel_reads_txtable(root, lfirst(cell)))
			return true;
	return false;
}

static bool
simple_rel_reads_txtable(PlannerInfo *root, RelOptInfo *rel)
{
	RangeTblEntry *rte = planner_rt_fetch(rel->relid, root);
	TxRelNotes *notes;

	if (rte->rtekind == RTE_RELATION && !rte->inh)
		return tx_relid_is_txtable(rte->relid);
	notes = tx_rel_notes(rel);
	if (notes->knows_tables)
		return notes->reads_txtable;

	check_stack_depth();
	if (rte->inh)
		notes->reads_txtable = children_read_txtable(root, rel);
	else
		notes->reads_txtable = query_reads_txtable(tx_subquery_root(root, rel));
	notes->knows_tables = true;
	return notes->reads_txtable;
}

bool
tx_rel_reads_txtable(PlannerInfo *root, RelOptInfo *rel)
{
	if (!tx_enable_custom_scan)
		return false;
	if (IS_UPPER_REL(rel))
		return query_reads_txtable(root);

	/* The number of an outer join has no relation. */
	for (int i = -1; (i = bms_next_member(rel->relids, i)) >= 0;)
		if (root->simple_rel_array[i] != NULL &&
			simple_rel_reads_txtable(root, root->simple_rel_array[i]))
			return true;
	return false;
}

List *
tx_child_rels(PlannerInfo *root, RelOptInfo *parent)
{
	List *children = NIL;
	ListCell *cell;

	for (int i = -1;
		 parent->part_rels != NULL && (i = bms_next_member(parent->live_parts, i)) >= 0;)
		if (!IS_DUMMY_REL(parent->part_rels[i]))
			children = lappend(children, parent->part_rels[i]);
	foreach(cell, parent->part_rels == NULL ? root->append_rel_list : NIL)
	{
		AppendRelInfo *info = lfirst(cell);
		RelOptInfo *child = root->simple_rel_array[info->child_relid];

		if (info->parent_relid == parent->relid && child != NULL && !IS_DUMMY_REL(child))
			children = lappend(children, child);
	}
	return children;
}
