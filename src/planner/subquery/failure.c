/*
 * failure.c
 *	  Knows the functions that raise no error, and proves from types that arithmetic does not
 *	  overflow.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "history/time_travel.h"
#include "planner/subquery/failure.h"

/* More rows than any aggregate will see. */
#define MOST_ROWS 1e15

/* The sum of the squares of that many such numbers still fits in a float8. */
#define LARGEST_NUMBER 1e100

/* Views upon views could make the search for a column's bound exponential. */
#define MAX_DEFINITIONS_FOLLOWED 8

typedef struct Proof
{
	const TxScope *scope;
	int flags;
	bool guarded;	/* only some rows get this far */
	bool in_policy; /* whose guards meet the same rows under any plan */
} Proof;

static double bound(Node *node, const TxScope *scope, int followed);
static bool may_fail(Node *node, Proof *proof);

/* Beside those that are marked leakproof, and comparisons. */
static const Oid harmless_functions[] = {
	F_LOWER_TEXT,
	F_UPPER_TEXT,
	F_LENGTH_TEXT,
	F_LENGTH_BPCHAR,
	F_CHAR_LENGTH_TEXT,
	F_TEXTCAT,
	F_TEXT_BPCHAR,
	F_BTRIM_TEXT,
	F_LTRIM_TEXT,
	F_RTRIM_TEXT,
	F_LEFT,
	F_RIGHT,
	F_SUBSTR_TEXT_INT4,
	F_SUBSTRING_TEXT_INT4,
	F_INT4_BOOL,
	F_JSONB_OBJECT_FIELD,
	F_JSONB_OBJECT_FIELD_TEXT,
	F_JSONB_EXISTS,
	F_JSONB_CONTAINS,
	F_NOW,
};

/* Numbers */

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

static bool
is_float(Oid type)
{
	return type == FLOAT4OID || type == FLOAT8OID;
}

static bool
is_number(Oid type)
{
	return is_integer(type) || is_float(type) || type == NUMERICOID;
}

/* No finite value of the type is further from zero. */
static double
type_bound(Oid type, int32 typmod)
{
	switch (getBaseTypeAndTypmod(type, &typmod))
	{
		case INT2OID:
			return -(double) PG_INT16_MIN;
		case INT4OID:
			return -(double) PG_INT32_MIN;
		case INT8OID:
			return -(double) PG_INT64_MIN;
		case FLOAT4OID:
			return FLT_MAX;
		case NUMERICOID:
			if (typmod >= VARHDRSZ)
			{
				int precision = (typmod - VARHDRSZ) >> 16;
				int scale = (((typmod - VARHDRSZ) & 0x7ff) ^ 1024) - 1024;

				/* With more digits, a value could be too small for a float8. */
				if (precision <= 100 && scale <= 100)
					return pow(10, precision - scale);
			}
			break;
	}
	return INFINITY;
}

/* Whether a result of this size, once rounded, is a value of the node's type. */
static bool
fits(double size, Node *node)
{
	return size * (1 + 1e-9) + 1 <
		   Min(type_bound(exprType(node), exprTypmod(node)), LARGEST_NUMBER);
}

/* The value of a constant number, also under a cast that keeps it; otherwise NaN. */
static double
constant_value(Node *node)
{
	Const *constant = (Const *) node;

	if (IsA(node, FuncExpr) && (((FuncExpr *) node)->funcid == F_NUMERIC_INT4 ||
								((FuncExpr *) node)->funcid == F_FLOAT8_INT4))
		return constant_value(linitial(((FuncExpr *) node)->args));
	if (!IsA(node, Const) || constant->constisnull)
		return NAN;
	switch (constant->consttype)
	{
		case INT4OID:
			return DatumGetInt32(constant->constvalue);
		case INT8OID:
			return (double) DatumGetInt64(constant->constvalue);
		case FLOAT8OID:
			return DatumGetFloat8(constant->constvalue);
		case NUMERICOID:
			return DatumGetFloat8(
				DirectFunctionCall1(numeric_float8_no_overflow, constant->constvalue));
	}
	return NAN;
}

static bool
are_numbers(List *args)
{
	ListCell *cell;

	foreach(cell, args)
		if (!is_number(exprType(lfirst(cell))))
			return false;
	return true;
}

/* How large the exact result can be; infinite if that is unknown, or if it can fail otherwise. */
static double
operator_bound(OpExpr *op, const TxScope *scope, int followed)
{
	const char *name;
	double left;
	double divisor;

	if (op->opno >= FirstGenbkiObjectId || !is_number(op->opresulttype) || !are_numbers(op->args))
		return INFINITY;
	name = get_opname(op->opno);
	left = bound(linitial(op->args), scope, followed);
	if (strcmp(name, "+") == 0 || strcmp(name, "-") == 0)
		return left + (list_length(op->args) > 1 ? bound(lsecond(op->args), scope, followed) : 0);

	/* Floats can underflow as well. */
	if (is_float(op->opresulttype) || list_length(op->args) != 2 || isinf(left))
		return INFINITY;
	if (strcmp(name, "*") == 0)
		return Max(left, 1) * bound(lsecond(op->args), scope, followed);
	divisor = constant_value(lsecond(op->args));
	if (divisor > 0 && strcmp(name, "/") == 0)
		return left / divisor + 1;
	return divisor > 0 && strcmp(name, "%") == 0 ? divisor : INFINITY;
}

static double
function_bound(FuncExpr *call, const TxScope *scope, int followed)
{
	Oid from;

	if (call->funcid == F_ABS_NUMERIC || call->funcid == F_ROUND_NUMERIC ||
		call->funcid == F_FLOOR_NUMERIC || call->funcid == F_CEIL_NUMERIC ||
		(call->funcid == F_ROUND_NUMERIC_INT4 && constant_value(lsecond(call->args)) >= 0))
		return bound(linitial(call->args), scope, followed);
	if (call->funcid >= FirstGenbkiObjectId || !is_number(call->funcresulttype) ||
		(call->funcformat != COERCE_IMPLICIT_CAST && call->funcformat != COERCE_EXPLICIT_CAST))
		return INFINITY;

	/* NaN has no integer, and infinity no numeric with a precision. */
	from = exprType(linitial(call->args));
	if (is_integer(from) || (from == NUMERICOID && call->funcresulttype == NUMERICOID) ||
		(is_number(from) && call->funcresulttype == FLOAT8OID))
		return bound(linitial(call->args), scope, followed);
	return INFINITY;
}

static bool
is_one_of(const char *name, const char *const *names)
{
	for (; name != NULL && *names != NULL; names++)
		if (strcmp(name, *names) == 0)
			return true;
	return false;
}

/* The name of a built-in, ordinary aggregate; otherwise an empty one. */
static const char *
aggregate_name(Aggref *aggregate)
{
	return aggregate->aggfnoid < FirstGenbkiObjectId && aggregate->aggkind == AGGKIND_NORMAL ?
			   get_func_name(aggregate->aggfnoid) :
			   "";
}

static double
aggregate_bound(Aggref *aggregate, const TxScope *scope, int followed)
{
	const char *name = aggregate_name(aggregate);
	double arg;

	if (strcmp(name, "count") == 0)
		return MOST_ROWS;
	if (list_length(aggregate->args) != 1 || !is_number(linitial_oid(aggregate->aggargtypes)))
		return INFINITY;
	arg = bound((Node *) linitial_node(TargetEntry, aggregate->args)->expr, scope, followed);
	if (is_one_of(name, (const char *const[]){"min", "max", "avg", NULL}))
		return arg;
	if (is_one_of(name, (const char *const[]){"stddev", "stddev_samp", "stddev_pop", NULL}))
		return 2 * arg;
	if (is_one_of(name, (const char *const[]){"variance", "var_samp", "var_pop", NULL}))
		return 2 * arg * arg;
	return strcmp(name, "sum") == 0 ? arg * MOST_ROWS : INFINITY;
}

static double
var_bound(Var *var, const TxScope *scope, int followed)
{
	Expr *definition;
	double largest = 0;
	ListCell *cell;

	if (scope == NULL || followed >= MAX_DEFINITIONS_FOLLOWED || var->varattno <= 0)
		return INFINITY;
	if ((definition = tx_var_definition(var, &scope)) != NULL)
		return bound((Node *) definition, scope, followed + 1);

	/* What is left of subqueries is a set operation, whose arms are in its range table. */
	scope = tx_scope_of_entry(rt_fetch(var->varno, scope->query->rtable), scope);
	if (scope == NULL)
		return INFINITY;
	foreach(cell, scope->query->rtable)
	{
		Var column = *var;

		column.varno = foreach_current_index(cell) + 1;
		column.varlevelsup = 0;
		if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_SUBQUERY)
			largest = fmax(largest, var_bound(&column, scope, followed + 1));
	}
	return largest;
}

static double
largest_bound(List *nodes, const TxScope *scope, int followed)
{
	double largest = 0;
	ListCell *cell;

	foreach(cell, nodes)
	{
		Node *node = lfirst(cell);

		if (IsA(node, CaseWhen))
			node = (Node *) ((CaseWhen *) node)->result;
		largest = fmax(largest, bound(node, scope, followed));
	}
	return largest;
}

/* No finite value of the expression is further from zero. */
static double
bound(Node *node, const TxScope *scope, int followed)
{
	double size = INFINITY;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (IsA(node, Const))
		size = ((Const *) node)->constisnull ? 0 : fabs(constant_value(node));
	else if (IsA(node, Var))
		size = var_bound((Var *) node, scope, followed);
	else if (IsA(node, OpExpr))
		size = operator_bound((OpExpr *) node, scope, followed);
	else if (IsA(node, FuncExpr))
		size = function_bound((FuncExpr *) node, scope, followed) + 1;
	else if (IsA(node, Aggref))
		size = aggregate_bound((Aggref *) node, scope, followed);
	else if (IsA(node, RelabelType))
		size = bound((Node *) ((RelabelType *) node)->arg, scope, followed);
	else if (IsA(node, CoalesceExpr))
		size = largest_bound(((CoalesceExpr *) node)->args, scope, followed);
	else if (IsA(node, CaseExpr))
		size = largest_bound(
			lcons(((CaseExpr *) node)->defresult, list_copy(((CaseExpr *) node)->args)), scope,
			followed);

	/* Of a number and NaN, this gives the number. */
	return fmin(size, type_bound(exprType(node), exprTypmod(node)));
}

/* Functions */

/* Comparing these calls on their elements' operators, which may be missing. */
static bool
is_container(Oid type)
{
	return type_is_rowtype(type) || OidIsValid(get_base_element_type(type));
}

static const char *
constant_text(Node *node)
{
	Const *constant = (Const *) node;

	return IsA(node, Const) && constant->consttype == TEXTOID && !constant->constisnull ?
			   TextDatumGetCString(constant->constvalue) :
			   NULL;
}

static bool
is_harmless_function(Oid function, List *args)
{
	switch (function)
	{
		/* Some of these can fail, but only in the first year of the calendar, 4714 BC. */
		case F_DATE_TIMESTAMP:
		case F_DATE_TIMESTAMPTZ:
			return true;
		case F_DATE_TRUNC_TEXT_TIMESTAMP:
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
		case F_EXTRACT_TEXT_TIMESTAMP:
		case F_EXTRACT_TEXT_TIMESTAMPTZ:
			return is_one_of(constant_text(linitial(args)),
							 (const char *const[]){"year", "quarter", "month", "week", "day",
												   "hour", "minute", NULL});
		case F_EXTRACT_TEXT_DATE:
			return is_one_of(
				constant_text(linitial(args)),
				(const char *const[]){"year", "quarter", "month", "week", "day", "dow", NULL});
		case F_SUBSTR_TEXT_INT4_INT4:
		case F_SUBSTRING_TEXT_INT4_INT4:
			return constant_value(llast(args)) >= 0;
		case F_TEXTLIKE:
		case F_TEXTNLIKE:
		case F_TEXTICLIKE:
		case F_TEXTICNLIKE:
		case F_BPCHARLIKE:
		case F_BPCHARNLIKE:
			/* A pattern must not end in the escape character. */
			return constant_text(llast(args)) != NULL &&
				   strchr(constant_text(llast(args)), '\\') == NULL;
	}
	for (int i = 0; i < lengthof(harmless_functions); i++)
		if (harmless_functions[i] == function)
			return true;
	return get_func_leakproof(function) && func_volatile(function) != PROVOLATILE_VOLATILE;
}

/* Whatever can order an index can compare any two values. */
bool
tx_is_harmless_operator(Oid operator, List * args)
{
	return is_harmless_function(get_opcode(operator), args) ||
		   (tx_btree_meanings(operator) != NIL && !is_container(exprType(linitial(args))));
}

static bool
is_harmless_aggregate(Aggref *aggregate, Proof *proof)
{
	const char *name = aggregate_name(aggregate);
	Oid type = aggregate->aggargtypes != NIL ? linitial_oid(aggregate->aggargtypes) : BOOLOID;
	double size;

	if (is_one_of(name, (const char *const[]){"count", "min", "max", "bool_and", "bool_or", "every",
											  NULL}))
		return !is_container(type);

	/* A sum of floats depends on the order of the rows. */
	if (is_float(type) && (proof->flags & TX_REPEATABLE))
		return false;

	/* The server does not check the sums of small integers for overflow. */
	size = aggregate_bound(aggregate, proof->scope, 0);
	return fits(size, (Node *) aggregate) || (aggregate->aggtype == INT8OID && isfinite(size));
}

/* Nodes */

static bool
is_computed_column(Var *var, const TxScope *scope)
{
	RangeTblEntry *rte = rt_fetch(var->varno, tx_scope_up(scope, var->varlevelsup)->query->rtable);

	return rte->rtekind == RTE_RELATION &&
		   get_attgenerated(rte->relid, var->varattno) == ATTRIBUTE_GENERATED_VIRTUAL;
}

static bool
gives_one_row(Query *query)
{
	return query->hasAggs && query->groupClause == NIL && query->groupingSets == NIL;
}

/* Whether the node itself cannot fail, whatever its arguments are. */
static bool
is_harmless(Node *node, Proof *proof)
{
	switch (nodeTag(node))
	{
		case T_Var:
			return ((Var *) node)->varattno > 0 &&
				   (proof->scope == NULL || !is_computed_column((Var *) node, proof->scope));
		case T_FuncExpr:
			return !((FuncExpr *) node)->funcretset &&
				   (is_harmless_function(((FuncExpr *) node)->funcid, ((FuncExpr *) node)->args) ||
					fits(function_bound((FuncExpr *) node, proof->scope, 0), node));
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
			return tx_is_harmless_operator(((OpExpr *) node)->opno, ((OpExpr *) node)->args) ||
				   fits(operator_bound((OpExpr *) node, proof->scope, 0), node);
		case T_ScalarArrayOpExpr:
			return tx_is_harmless_operator(((ScalarArrayOpExpr *) node)->opno,
										   ((ScalarArrayOpExpr *) node)->args);
		case T_Aggref:
			return is_harmless_aggregate((Aggref *) node, proof);
		case T_MinMaxExpr:
			return !is_container(exprType(node));
		case T_ArrayExpr:
			return !((ArrayExpr *) node)->multidims;
		case T_SubLink:
			return ((SubLink *) node)->subLinkType <= ANY_SUBLINK ||
				   (((SubLink *) node)->subLinkType == EXPR_SUBLINK &&
					gives_one_row((Query *) ((SubLink *) node)->subselect));
		case T_BoolExpr:
		case T_BooleanTest:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_CollateExpr:
		case T_CommonTableExpr:
		case T_Const:
		case T_FromExpr:
		case T_GroupingFunc:
		case T_JoinExpr:
		case T_List:
		case T_NullTest:
		case T_Param:
		case T_RangeTblRef:
		case T_RelabelType:
		case T_SetOperationStmt:
		case T_SQLValueFunction:
		case T_TableSampleClause:
		case T_TargetEntry:
			return true;
		default:
			return false;
	}
}

static bool
varies_by_row(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var) || IsA(node, Aggref) || IsA(node, GroupingFunc) || IsA(node, WindowFunc) ||
		IsA(node, CaseTestExpr))
		return true;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind != PARAM_EXTERN;
	if (IsA(node, Query))
		return tx_reaches_level(node, 1);
	return IsA(node, SubPlan) || expression_tree_walker(node, varies_by_row, NULL);
}

/* Such as now() - interval '1 day', which fails only beyond the ends of the calendar. */
static bool
is_calendar_arithmetic(Node *node, Proof *proof)
{
	TYPCATEGORY category;
	List *args;
	ListCell *cell;

	if (IsA(node, OpExpr) && ((OpExpr *) node)->opno < FirstGenbkiObjectId)
		args = ((OpExpr *) node)->args;
	else if (IsA(node, FuncExpr) &&
			 (((FuncExpr *) node)->funcformat == COERCE_IMPLICIT_CAST ||
			  ((FuncExpr *) node)->funcformat == COERCE_EXPLICIT_CAST) &&
			 ((FuncExpr *) node)->funcid < FirstGenbkiObjectId)
		args = ((FuncExpr *) node)->args;
	else
		return false;
	foreach(cell, args)
		if (TypeCategory(exprType(lfirst(cell))) == TYPCATEGORY_STRING)
			return false;
	category = TypeCategory(exprType(node));
	return category == TYPCATEGORY_DATETIME && !may_fail((Node *) args, proof);
}

static bool
waits_for_execution(Node *node, void *unused)
{
	return node != NULL && (IsA(node, Param) || IsA(node, SubLink) || IsA(node, CoerceToDomain) ||
							expression_tree_walker(node, waits_for_execution, NULL));
}

/* What the planner computes itself fails then, whatever guards it. */
static bool
is_folded(Node *node)
{
	return !waits_for_execution(node, NULL) && !contain_mutable_functions(node);
}

static bool
is_trusted_constant(Node *node, Proof *proof)
{
	bool trusted = proof->in_policy ||
				   ((proof->flags & TX_TRUST_CONSTANTS) && (!proof->guarded || is_folded(node)));

	return (trusted || is_calendar_arithmetic(node, proof)) && !varies_by_row(node, NULL) &&
		   !contain_volatile_functions(node) && !expression_returns_set(node);
}

bool
tx_guards_arguments(Node *node)
{
	return IsA(node, CaseExpr) || IsA(node, CoalesceExpr) || is_orclause(node) ||
		   (IsA(node, Aggref) && ((Aggref *) node)->aggfilter != NULL);
}

static bool
entry_may_fail(RangeTblEntry *rte, Proof *proof)
{
	CommonTableExpr *cte;
	const TxScope *scope;

	switch (rte->rtekind)
	{
		case RTE_RELATION:
			/* A policy's conditions come first for any row that is read at all. */
			return rte->relkind == RELKIND_FOREIGN_TABLE ||
				   (rte->tablesample != NULL && !tx_is_time_travel(rte)) ||
				   may_fail((Node *) rte->tablesample, proof) ||
				   may_fail((Node *) rte->securityQuals,
							&(Proof){proof->scope, proof->flags, .in_policy = true});
		case RTE_SUBQUERY:
			return may_fail((Node *) rte->subquery, proof);
		case RTE_VALUES:
			return may_fail((Node *) rte->values_lists, proof);
		case RTE_JOIN:
			return false;
		case RTE_CTE:
			/* A CTE that is computed apart is computed in full, if anyone reads it. */
			cte = tx_cte_of(rte, proof->scope);
			if ((scope = tx_scope_of_entry(rte, proof->scope)) == NULL)
				return true;
			if ((proof->flags & (TX_TRUST_CONSTANTS | TX_REPEATABLE)) && !proof->guarded &&
				(cte->ctematerialized == CTEMaterializeAlways ||
				 (cte->ctematerialized == CTEMaterializeDefault && cte->cterefcount > 1)))
				return contain_volatile_functions(cte->ctequery);
			return may_fail(cte->ctequery, &(Proof){scope->parent, proof->flags, proof->guarded,
													proof->in_policy});
		default:
			return tx_entry_group_exprs(rte) == NIL ||
				   may_fail((Node *) tx_entry_group_exprs(rte), proof);
	}
}

static bool
query_may_fail(Query *query, Proof *outer)
{
	Proof proof = {&(TxScope){query, outer->scope}, outer->flags, outer->guarded, outer->in_policy};
	ListCell *cell;

	if (query->commandType != CMD_SELECT || query->rowMarks != NIL || query->hasRecursive)
		return true;
	if ((proof.flags & TX_REPEATABLE) &&
		(query->limitCount != NULL || query->limitOffset != NULL || query->hasDistinctOn))
		return true;
	foreach(cell, query->rtable)
		if (entry_may_fail(lfirst(cell), &proof))
			return true;
	return query_tree_walker(query, may_fail, &proof, QTW_IGNORE_RANGE_TABLE);
}

static bool
may_fail(Node *node, Proof *proof)
{
	Proof below = *proof;

	if (node == NULL)
		return false;
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (IsA(node, Query))
		return query_may_fail((Query *) node, proof);
	if (!is_harmless(node, proof))
		return !is_trusted_constant(node, proof);
	below.guarded |= tx_guards_arguments(node);
	return expression_tree_walker(node, may_fail, &below);
}

bool
tx_cannot_fail(Node *node, const TxScope *scope, int flags)
{
	return !may_fail(node, &(Proof){scope, flags});
}
