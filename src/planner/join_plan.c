/*
 * join_plan.c
 *	  From a choice to a CustomPath, and from that to a CustomScan.
 *
 * From PostgreSQL 16 on, a column above an outer join is marked as nullable by it, and one in the
 * join's own clauses is not.  The scan tuple can have only one spelling, so it gets that of the
 * output, and the clauses are respelled to agree.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"

#include "compat.h"
#include "exec/join/node.h"
#include "planner/join_plan.h"

static bool
is_same_column(const Node *a, const Node *b)
{
	if (IsA(a, Var) && IsA(b, Var))
		return ((Var *) a)->varno == ((Var *) b)->varno &&
			   ((Var *) a)->varattno == ((Var *) b)->varattno;
	return IsA(a, PlaceHolderVar) && IsA(b, PlaceHolderVar) &&
		   ((PlaceHolderVar *) a)->phid == ((PlaceHolderVar *) b)->phid;
}

static ListCell *
find_column(List *columns, const Node *node)
{
	ListCell *cell;

	foreach(cell, columns)
		if (is_same_column(lfirst(cell), node))
			return cell;
	return NULL;
}

typedef struct Spelling
{
	List *columns;
	List *settled;
} Spelling;

/* Gives the columns their spelling in an output.  True if one has two. */
static bool
adopt_spelling(Node *node, Spelling *spelling)
{
	ListCell *column;
	ListCell *settled;

	if (node == NULL)
		return false;
	if ((column = find_column(spelling->columns, node)) == NULL)
		return expression_tree_walker(node, adopt_spelling, spelling);
	if ((settled = find_column(spelling->settled, node)) != NULL)
		return !equal(lfirst(settled), node);
	lfirst(column) = node;
	spelling->settled = lappend(spelling->settled, node);
	return false;
}

static bool
list_scan_columns(const TxJoinQuery *query, List **columns)
{
	Spelling spelling = {
		list_concat(list_truncate(list_copy(query->probe_target->exprs), query->probe_width),
					list_truncate(list_copy(query->build_target->exprs), query->build_width))};

	*columns = spelling.columns;
	return !adopt_spelling((Node *) query->outputs, &spelling);
}

/* Only a placeholder that is computed here can bring a second spelling. */
bool
tx_join_can_be_planned(PlannerInfo *root, const TxJoinQuery *query)
{
	List *columns;

	return root->placeholder_list == NIL || list_scan_columns(query, &columns);
}

static Node *
respell(Node *node, List *columns)
{
	ListCell *column = node != NULL ? find_column(columns, node) : NULL;

	return column != NULL ? copyObject(lfirst(column)) :
							expression_tree_mutator(node, respell, columns);
}

static List *
plan_clauses(List *clauses, List *columns)
{
	return (List *) respell((Node *) get_actual_clauses(clauses), columns);
}

/* Equalities are turned so that the probe side comes first, as they are tested. */
static List *
plan_key_clauses(List *keys, List *columns)
{
	const RestrictInfo *last = NULL;
	List *clauses = NIL;
	ListCell *cell;

	foreach(cell, keys)
	{
		const TxQueryKey *key = lfirst(cell);

		if (key->clause == last)
			continue;
		last = key->clause;
		clauses = lappend(clauses, respell((Node *) last->clause, columns));
		if (key->commuted && is_opclause(last->clause))
			CommuteOpExpr(llast(clauses));
	}
	return clauses;
}

static Plan *
plan_join(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *scan_clauses,
		  List *children)
{
	const TxJoinChoice *choice = tx_join_choice_of(&path->path);
	const TxJoinQuery *query = choice->query;
	CustomScan *plan = makeNode(CustomScan);
	TxJoinSpec spec = {query->type, choice->mode, query->probe_width, list_length(query->keys)};
	List *columns;
	ListCell *cell;

	list_scan_columns(query, &columns);
	foreach(cell, columns)
		plan->custom_scan_tlist = lappend(
			plan->custom_scan_tlist, makeTargetEntry(copyObject(lfirst(cell)),
													 foreach_current_index(cell) + 1, NULL, false));
	spec.keys = palloc(spec.nkeys * sizeof(TxJoinKey));
	foreach(cell, query->keys)
		spec.keys[foreach_current_index(cell)] = ((TxQueryKey *) lfirst(cell))->key;
	spec.key_clauses = plan_key_clauses(query->keys, columns);
	spec.match_clauses = plan_clauses(query->match_clauses, columns);
	spec.output_clauses = plan_clauses(query->output_clauses, columns);

	plan->scan.plan.targetlist = tlist;
	plan->flags = path->flags;
	plan->custom_plans = children;
	plan->methods = &tx_join_methods;
	tx_join_spec_store(&spec, plan);
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {TX_JOIN_NAME, plan_join};

CustomPath *
tx_join_path(const TxJoinChoice *choice)
{
	RelOptInfo *rel = choice->query->rel;
	CustomPath *custom = makeNode(CustomPath);
	Path *path = &custom->path;

	path->pathtype = T_CustomScan;
	path->parent = rel;
	path->pathtarget = rel->reltarget;
	path->parallel_safe =
		rel->consider_parallel && choice->probe->parallel_safe && choice->build->parallel_safe;
	tx_inherit_disabled(path, choice->probe);
	tx_add_disabled(path, choice->build);

	custom->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	custom->custom_paths = list_make2(choice->probe, choice->build);
	custom->custom_private =
		list_make1(memcpy(palloc(sizeof(TxJoinChoice)), choice, sizeof(TxJoinChoice)));
	custom->methods = &path_methods;
	return custom;
}

const TxJoinChoice *
tx_join_choice_of(const Path *path)
{
	const CustomPath *custom = (const CustomPath *) path;

	return IsA(path, CustomPath) && custom->methods == &path_methods ?
			   linitial(custom->custom_private) :
			   NULL;
}
