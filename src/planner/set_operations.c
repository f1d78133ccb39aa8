/*
 * set_operations.c
 *	  Rewrites set operations before planning.
 *
 *	  a UNION b      SELECT x FROM (a UNION ALL b) GROUP BY x
 *	  a EXCEPT b     SELECT x FROM (SELECT x, 1 FROM a UNION ALL SELECT x, 0 FROM b) u(x, is_left)
 *					 GROUP BY x HAVING <no row is from the right>
 *
 * INTERSECT is like EXCEPT.  With ALL, a hidden generate_series() repeats each group.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "parser/parse_coerce.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"

#include "planner/bucket_path.h"
#include "planner/scan_path.h"
#include "planner/set_operations.h"
#include "txn/table.h"

/* The time to plan nested subqueries and UNION ALL grows faster than their number. */
#define MAX_INPUTS 64
#define MAX_COUNTING_OPERATIONS 8

#define NO_FLAG (-1)
#define COPIES_COLUMN "txtable copies"

/* Building queries.  `depth` is how many levels below `top` a new one will lie. */

static Query *build(Query *top, SetOperationStmt *op, int depth);

static Expr *
make_int8(int64 value)
{
	return (Expr *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(value), false,
							  true);
}

static Expr *
make_call(Oid function, Oid type, Expr *left, Expr *right)
{
	return (Expr *) makeFuncExpr(function, type, list_make2(copyObject(left), copyObject(right)),
								 InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
}

/* `arg` is an integer, or NULL for count(*). */
static Expr *
make_total(Expr *arg)
{
	Aggref *aggref = makeNode(Aggref);

	aggref->aggfnoid = arg != NULL ? F_SUM_INT4 : F_COUNT_;
	aggref->aggtype = INT8OID;
	aggref->aggstar = arg == NULL;
	aggref->aggkind = AGGKIND_NORMAL;
	aggref->aggno = aggref->aggtransno = aggref->location = -1;
	if (arg != NULL)
	{
		aggref->args = list_make1(makeTargetEntry(arg, 1, NULL, false));
		aggref->aggargtypes = list_make1_oid(INT4OID);
	}
	return (Expr *) aggref;
}

static TargetEntry *
add_output(Query *query, Expr *expr)
{
	int number = list_length(query->targetList) + 1;
	TargetEntry *entry = makeTargetEntry(expr, number, psprintf("column%d", number), false);

	query->targetList = lappend(query->targetList, entry);
	return entry;
}

static Query *
make_select(void)
{
	Query *query = makeNode(Query);

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->jointree = makeFromExpr(NIL, NULL);
	return query;
}

static Node *
make_reference(int index)
{
	RangeTblRef *reference = makeNode(RangeTblRef);

	reference->rtindex = index;
	return (Node *) reference;
}

static Node *
add_subquery(Query *query, Query *subquery)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);
	ListCell *cell;

	rte->rtekind = RTE_SUBQUERY;
	rte->subquery = subquery;
	rte->eref = makeAlias("*SELECT*", NIL);
	foreach(cell, subquery->targetList)
		if (!lfirst_node(TargetEntry, cell)->resjunk)
			rte->eref->colnames =
				lappend(rte->eref->colnames,
						makeString(psprintf("column%d", foreach_current_index(cell) + 1)));
	query->rtable = lappend(query->rtable, rte);
	return make_reference(list_length(query->rtable));
}

static Query *
make_select_from(Query *subquery)
{
	Query *query = make_select();

	query->jointree->fromlist = list_make1(add_subquery(query, subquery));
	return query;
}

/* A column of the query's first subquery. */
static Expr *
column_of(Query *query, int position)
{
	return (Expr *) makeVarFromTargetEntry(
		1, list_nth(rt_fetch(1, query->rtable)->subquery->targetList, position));
}

/* One input of an operation, with the operation's types. */
static Query *
build_arm(Query *top, const SetOperationStmt *op, Node *input, int flag, int depth)
{
	Query *source;
	Query *arm;

	if (IsA(input, RangeTblRef))
	{
		source = rt_fetch(((RangeTblRef *) input)->rtindex, top->rtable)->subquery;
		IncrementVarSublevelsUp((Node *) source, depth, 1);
	}
	else
		source = build(top, (SetOperationStmt *) input, depth + 1);

	arm = make_select_from(source);
	for (int i = 0; i < list_length(op->colTypes); i++)
	{
		Node *column =
			coerce_to_common_type(NULL, (Node *) column_of(arm, i), list_nth_oid(op->colTypes, i),
								  "UNION/INTERSECT/EXCEPT");

		add_output(arm, (Expr *) applyRelabelType(column, exprType(column), exprTypmod(column),
												  list_nth_oid(op->colCollations, i),
												  COERCE_IMPLICIT_CAST, -1, false));
	}
	if (flag != NO_FLAG)
		add_output(arm, (Expr *) makeConst(INT4OID, -1, InvalidOid, sizeof(int32),
										   Int32GetDatum(flag), false, true));
	return arm;
}

/* A UNION takes in those below it that would remove no other rows than it does. */
static List *
union_inputs(const SetOperationStmt *op, Node *input)
{
	SetOperationStmt *inner = (SetOperationStmt *) input;

	check_stack_depth();
	if (!IsA(input, SetOperationStmt) || inner->op != SETOP_UNION || (op->all && !inner->all) ||
		!equal(inner->colTypes, op->colTypes) || !equal(inner->colCollations, op->colCollations))
		return list_make1(input);
	return list_concat(union_inputs(op, inner->larg), union_inputs(op, inner->rarg));
}

static Query *
build_union_all(Query *top, SetOperationStmt *op, int depth)
{
	bool flagged = op->op != SETOP_UNION;
	List *inputs = flagged ? list_make2(op->larg, op->rarg) : union_inputs(op, (Node *) op);
	SetOperationStmt each = {T_SetOperationStmt, SETOP_UNION, true};
	Query *query = make_select();
	ListCell *cell;

	each.colTypes = flagged ? lappend_oid(list_copy(op->colTypes), INT4OID) : op->colTypes;
	each.colTypmods = flagged ? lappend_int(list_copy(op->colTypmods), -1) : op->colTypmods;
	each.colCollations =
		flagged ? lappend_oid(list_copy(op->colCollations), InvalidOid) : op->colCollations;
	foreach(cell, inputs)
	{
		bool first = foreach_current_index(cell) == 0;

		each.larg = query->setOperations;
		each.rarg = add_subquery(
			query, build_arm(top, op, lfirst(cell), flagged ? first : NO_FLAG, depth + 1));
		query->setOperations =
			first ? each.rarg : memcpy(palloc(sizeof(each)), &each, sizeof(each));
	}
	for (int i = 0; i < list_length(each.colTypes); i++)
		add_output(query, (Expr *) makeVar(1, i + 1, list_nth_oid(each.colTypes, i),
										   list_nth_int(each.colTypmods, i),
										   list_nth_oid(each.colCollations, i), 0));
	return query;
}

/* Keeps, and with ALL repeats, the groups that have the right numbers of rows from each side. */
static void
count_sides(Query *query, const SetOperationStmt *op)
{
	Expr *left = make_total(column_of(query, list_length(op->colTypes)));
	Expr *right = make_call(F_INT8MI, INT8OID, make_total(NULL), left);
	Expr *copies;
	TargetEntry *series;

	if (op->op == SETOP_EXCEPT)
	{
		copies = make_call(F_INT8MI, INT8OID, left, right);
		query->havingQual = (Node *) (op->all ? make_call(F_INT8GT, BOOLOID, left, right) :
												make_call(F_INT8EQ, BOOLOID, right, make_int8(0)));
	}
	else
	{
		copies = make_call(F_INT8SMALLER, INT8OID, left, right);
		query->havingQual = (Node *) make_call(F_INT8GT, BOOLOID, copies, make_int8(0));
	}
	query->hasAggs = true;
	if (!op->all)
		return;
	series =
		add_output(query, make_call(F_GENERATE_SERIES_INT8_INT8, INT8OID, make_int8(1), copies));
	series->resname = pstrdup(COPIES_COLUMN);
	series->resjunk = true;
	castNode(FuncExpr, series->expr)->funcretset = query->hasTargetSRFs = true;
}

static Query *
build(Query *top, SetOperationStmt *op, int depth)
{
	Query *query;
	ListCell *cell;

	check_stack_depth();
	if (op->op == SETOP_UNION && op->all)
		return build_union_all(top, op, depth);
	query = make_select_from(build_union_all(top, op, depth + 1));
	foreach(cell, op->groupClauses)
	{
		SortGroupClause *clause = copyObject(lfirst_node(SortGroupClause, cell));
		TargetEntry *entry = add_output(query, column_of(query, foreach_current_index(cell)));

		entry->ressortgroupref = clause->tleSortGroupRef = entry->resno;
		query->groupClause = lappend(query->groupClause, clause);
	}
	if (op->op != SETOP_UNION)
		count_sides(query, op);
	return query;
}

typedef struct Survey
{
	List *leaves; /* the numbers of their entries, from the left */
	int ngrouping;
	int ncounting; /* INTERSECT and EXCEPT */
	bool excepts;
} Survey;

/* False if something cannot be hashed. */
static bool
take_survey(Node *node, Survey *survey)
{
	SetOperationStmt *op = (SetOperationStmt *) node;

	check_stack_depth();
	if (IsA(node, RangeTblRef))
	{
		survey->leaves = lappend_int(survey->leaves, ((RangeTblRef *) node)->rtindex);
		return true;
	}
	survey->ngrouping += op->groupClauses != NIL;
	survey->ncounting += op->op != SETOP_UNION;
	survey->excepts |= op->op == SETOP_EXCEPT;
	return grouping_is_hashable(op->groupClauses) && take_survey(op->larg, survey) &&
		   take_survey(op->rarg, survey);
}

/* Such as 'a' COLLATE "C", which can be given a type only once planning has made it a constant. */
static bool
has_untyped_column(const Query *query, List *leaves)
{
	ListCell *leaf;
	ListCell *cell;

	foreach(leaf, leaves)
		foreach(cell, rt_fetch(lfirst_int(leaf), query->rtable)->subquery->targetList)
			if (exprType((Node *) lfirst_node(TargetEntry, cell)->expr) == UNKNOWNOID)
				return true;
	return false;
}

/* Whether the server is sure to test outer conditions on the rows of each input. */
static bool
inputs_take_conditions(const Query *query, const Survey *survey)
{
	List *types = castNode(SetOperationStmt, query->setOperations)->colTypes;
	ListCell *cell;

	foreach(cell, survey->leaves)
	{
		Query *leaf = rt_fetch(lfirst_int(cell), query->rtable)->subquery;

		if (leaf->limitCount != NULL || leaf->limitOffset != NULL || leaf->groupingSets != NIL ||
			leaf->hasWindowFuncs || leaf->hasTargetSRFs || leaf->hasDistinctOn ||
			contain_volatile_functions((Node *) leaf->targetList) ||
			!tlist_same_datatypes(leaf->targetList, types, true))
			return false;
	}
	return !survey->excepts;
}

typedef struct Search
{
	Query *statement;
	bool in_statement; /* otherwise in one set operation */
} Search;

static bool
reads_txtable(Node *node, Search *search)
{
	RangeTblEntry *rte = (RangeTblEntry *) node;
	ListCell *cell;

	if (node != NULL && IsA(node, Query))
		return query_tree_walker((Query *) node, reads_txtable, search, QTW_EXAMINE_RTES_BEFORE);
	if (node == NULL || !IsA(node, RangeTblEntry))
		return expression_tree_walker(node, reads_txtable, search);
	if (rte->rtekind == RTE_CTE && !search->in_statement)
		return reads_txtable((Node *) search->statement, &(Search){search->statement, true});
	if (rte->rtekind != RTE_RELATION)
		return false;
	foreach(cell,
			rte->inh ? find_all_inheritors(rte->relid, NoLock, NULL) : list_make1_oid(rte->relid))
		if (tx_relid_is_txtable(lfirst_oid(cell)))
			return true;
	return false;
}

/* The query's output names its leftmost leaf, so the grouping takes that leaf's place. */
static void
rewrite(Query *query, Query *statement)
{
	Survey survey = {0};
	Query *grouping;
	ListCell *cell;

	if (!take_survey(query->setOperations, &survey) || survey.ngrouping == 0 ||
		list_length(survey.leaves) > MAX_INPUTS || survey.ncounting > MAX_COUNTING_OPERATIONS ||
		has_untyped_column(query, survey.leaves) ||
		!reads_txtable((Node *) query, &(Search){statement}))
		return;
	grouping = build(query, (SetOperationStmt *) query->setOperations, 1);

	/* OFFSET 0 keeps outer conditions from seeing the rows that the operation drops. */
	if (survey.ncounting > 0 && !inputs_take_conditions(query, &survey))
		grouping->limitOffset = (Node *) make_int8(0);
	foreach(cell, survey.leaves)
	{
		RangeTblEntry *rte = rt_fetch(lfirst_int(cell), query->rtable);

		if (foreach_current_index(cell) == 0)
			rte->subquery = grouping;
		else
			*rte = (RangeTblEntry){T_RangeTblEntry, .rtekind = RTE_RESULT,
								   .eref = makeAlias("*RESULT*", NIL)};
	}
	query->jointree = makeFromExpr(list_make1(make_reference(linitial_int(survey.leaves))), NULL);
	query->setOperations = NULL;
}

static bool
visit(Node *node, Query *statement)
{
	Query *query = (Query *) node;
	ListCell *cell;

	if (node != NULL && IsA(node, CommonTableExpr) && ((CommonTableExpr *) node)->cterecursive)
		return false;
	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, visit, statement);

	/* Every statement comes this way, so expressions are walked only if they can matter. */
	check_stack_depth();
	if (query->hasSubLinks || query->cteList != NIL)
		query_tree_walker(query, visit, statement, 0);
	else
		foreach(cell, query->rtable)
			if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_SUBQUERY)
				visit((Node *) lfirst_node(RangeTblEntry, cell)->subquery, statement);
	if (query->setOperations != NULL)
		rewrite(query, statement);
	return false;
}

void
tx_group_set_operations(Query *statement)
{
	if (tx_enable_custom_scan && tx_enable_vector_agg && enable_hashagg)
		visit((Node *) statement, statement);
}

void
tx_estimate_set_operation(PlannerInfo *root, RelOptInfo *final)
{
	TargetEntry *last =
		root->parse->hasTargetSRFs && root->parse->hasAggs ? llast(root->parse->targetList) : NULL;
	ListCell *cell;

	if (last == NULL || !last->resjunk || last->resname == NULL ||
		strcmp(last->resname, COPIES_COLUMN) != 0)
		return;
	foreach(cell, list_concat_copy(final->pathlist, final->partial_pathlist))
	{
		Path *path = lfirst(cell);
		Path *groups = IsA(path, ProjectSetPath) ? ((ProjectSetPath *) path)->subpath : path;

		path->rows = groups->rows;
		path->total_cost = groups->total_cost + 2 * cpu_tuple_cost * groups->rows;
	}
}
