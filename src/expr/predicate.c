/*
 * predicate.c
 *	  Recognizes predicates, evaluates their operands, and judges row groups by them.
 */
#include "postgres.h"

#include "access/hash.h"
#include "access/nbtree.h"
#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "expr/predicate.h"

/* With more values than this, one of them is a false positive in most Bloom filters. */
#define MAX_BLOOM_PROBES 64

static Var *
as_column(Expr *expr)
{
	expr = tx_strip_relabel(expr);
	return IsA(expr, Var) && ((Var *) expr)->varattno > 0 ? (Var *) expr : NULL;
}

static bool
set_subject(TxPredicate *predicate, Expr *expr)
{
	Var *column = as_column(expr);

	predicate->subject = tx_strip_relabel(expr);
	predicate->attno = column != NULL ? column->varattno : InvalidAttrNumber;
	return contain_var_clause((Node *) expr);
}

Expr *
tx_subject_first(Expr *clause)
{
	OpExpr *op = (OpExpr *) clause;
	Oid commutator;

	if (!IsA(op, OpExpr) || list_length(op->args) != 2 || contain_var_clause(linitial(op->args)) ||
		!contain_var_clause(lsecond(op->args)) ||
		!OidIsValid(commutator = get_commutator(op->opno)))
		return clause;
	return make_opclause(commutator, op->opresulttype, false, lsecond(op->args), linitial(op->args),
						 op->opcollid, op->inputcollid);
}

/* Predicates run out of order and on values that no row reaches, which only these can bear. */
static bool
is_harmless(const TxComparison *comparison)
{
	return tx_int_range_supports(comparison->column_type, comparison->operand_type) ||
		   comparison->column_type == NUMERICOID || comparison->operand_type == ANYENUMOID ||
		   (comparison->equality < FirstNormalObjectId && get_func_leakproof(comparison->compare));
}

static bool
parse_comparison(TxPredicate *predicate, Expr *left, Oid operator, Expr * right, Oid right_type,
				 Oid collation)
{
	if (!set_subject(predicate, left) ||
		!tx_comparison_describe(&predicate->comparison,
								exprType((Node *) predicate->subject), operator, right_type,
								collation) ||
		!is_harmless(&predicate->comparison))
		return false;
	predicate->negate = predicate->comparison.negate;
	predicate->operand_expr = right;
	return true;
}

static bool
parse_like(TxPredicate *predicate, OpExpr *clause)
{
	Oid function = get_opcode(clause->opno);

	if (function != F_TEXTLIKE && function != F_TEXTNLIKE && function != F_BPCHARLIKE &&
		function != F_BPCHARNLIKE)
		return false;
	if (!set_subject(predicate, linitial(clause->args)) || !OidIsValid(clause->inputcollid) ||
		!get_collation_isdeterministic(clause->inputcollid))
		return false;
	predicate->kind = TX_PREDICATE_LIKE;
	predicate->negate = function == F_TEXTNLIKE || function == F_BPCHARNLIKE;
	predicate->operand_expr = lsecond(clause->args);
	predicate->comparison.column_type = getBaseType(exprType((Node *) predicate->subject));
	predicate->comparison.compare = F_TEXTLIKE;
	predicate->comparison.collation = clause->inputcollid;
	return true;
}

static bool
parse_operator(TxPredicate *predicate, OpExpr *clause)
{
	const TxComparison *comparison = &predicate->comparison;
	Expr *right;
	Var *other;

	if (list_length(clause->args) != 2)
		return false;
	if (parse_like(predicate, clause))
		return true;
	right = lsecond(clause->args);
	predicate->kind = TX_PREDICATE_COMPARE;
	if (!parse_comparison(predicate, linitial(clause->args), clause->opno, right,
						  exprType((Node *) right), clause->inputcollid))
		return false;

	other = as_column(right);
	if (other == NULL || predicate->attno == InvalidAttrNumber ||
		other->varno != ((Var *) predicate->subject)->varno)
		return true;
	predicate->kind = TX_PREDICATE_COLUMNS;
	predicate->other = other;
	predicate->operand_expr = NULL;
	return tx_compares_as_integers(comparison);
}

static bool
parse_array(TxPredicate *predicate, ScalarArrayOpExpr *clause)
{
	const TxComparison *comparison = &predicate->comparison;
	Expr *array = lsecond(clause->args);

	predicate->kind = TX_PREDICATE_IN;
	return parse_comparison(predicate, linitial(clause->args), clause->opno, array,
							get_base_element_type(exprType((Node *) array)), clause->inputcollid) &&
		   comparison->strategy == BTEqualStrategyNumber && comparison->negate != clause->useOr &&
		   (comparison->one_type || comparison->family == INTEGER_BTREE_FAM_OID ||
			comparison->column_type == FLOAT4OID || comparison->column_type == FLOAT8OID);
}

static bool
parse_boolean(TxPredicate *predicate, Expr *column, bool wanted)
{
	predicate->kind = TX_PREDICATE_COMPARE;
	return as_column(column) != NULL &&
		   parse_comparison(predicate, column, BooleanEqualOperator,
							(Expr *) makeBoolConst(wanted, false), BOOLOID, InvalidOid);
}

static bool
parse_null_test(TxPredicate *predicate, NullTest *clause)
{
	if (clause->argisrow || !set_subject(predicate, clause->arg))
		return false;
	predicate->kind = TX_PREDICATE_NULL;
	predicate->never_null = true;
	predicate->negate = clause->nulltesttype == IS_NOT_NULL;
	return true;
}

bool
tx_predicate_parse(TxPredicate *predicate, Expr *clause)
{
	memset(predicate, 0, sizeof(TxPredicate));
	if (!contain_var_clause((Node *) clause))
	{
		predicate->kind = TX_PREDICATE_OPERAND;
		predicate->operand_expr = clause;
		return true;
	}
	if (IsA(clause, OpExpr))
		return parse_operator(predicate, (OpExpr *) clause);
	if (IsA(clause, ScalarArrayOpExpr))
		return parse_array(predicate, (ScalarArrayOpExpr *) clause);
	if (IsA(clause, NullTest))
		return parse_null_test(predicate, (NullTest *) clause);
	if (is_notclause(clause))
		return parse_boolean(predicate, get_notclausearg(clause), false);
	if (IsA(clause, BooleanTest))
	{
		BooleanTest *test = (BooleanTest *) clause;

		predicate->never_null = true;
		return (test->booltesttype == IS_TRUE || test->booltesttype == IS_FALSE) &&
			   parse_boolean(predicate, test->arg, test->booltesttype == IS_TRUE);
	}
	return parse_boolean(predicate, clause, true);
}

/* Finds the function that hashes an operand as the column's Bloom filters hashed equal values. */
static void
init_hash(TxPredicate *predicate, const TxSchema *schema)
{
	const TxComparison *comparison = &predicate->comparison;
	Oid stored = TupleDescAttr(schema->desc, predicate->attno - 1)->attcollation;
	Oid family = lookup_type_cache(comparison->column_type, TYPECACHE_HASH_OPFAMILY)->hash_opf;
	Oid function;

	if (predicate->negate || comparison->strategy != BTEqualStrategyNumber ||
		!op_in_opfamily(comparison->equality, family))
		return;
	if (OidIsValid(stored) && stored != comparison->collation &&
		!(comparison->collation_free && get_collation_isdeterministic(stored)))
		return;
	function = get_opfamily_proc(family, comparison->operand_type, comparison->operand_type,
								 HASHEXTENDED_PROC);
	if (OidIsValid(function))
		fmgr_info(function, &predicate->hash);
}

void
tx_predicate_init(TxPredicate *predicate, const TxSchema *schema, PlanState *parent,
				  MemoryContext context)
{
	const TxComparison *comparison = &predicate->comparison;
	int16 typlen;
	bool typbyval;

	predicate->context = context;
	if (predicate->operand_expr == NULL)
		return;
	get_typlenbyval(exprType((Node *) predicate->operand_expr), &typlen, &typbyval);
	tx_operand_init(&predicate->operand, predicate->operand_expr, typlen, typbyval, parent);
	if (predicate->kind == TX_PREDICATE_OPERAND)
		return;

	fmgr_info(comparison->compare, &predicate->function);
	predicate->collation = comparison->collation_free ? C_COLLATION_OID : comparison->collation;
	if (predicate->kind == TX_PREDICATE_LIKE)
		return;

	predicate->integers = tx_int_range_supports(comparison->column_type, comparison->operand_type);
	predicate->strings =
		(comparison->compare == F_BTTEXTCMP || comparison->compare == F_BPCHARCMP) &&
		get_collation_isdeterministic(predicate->collation);
	if (predicate->strings && !comparison->collation_free)
		predicate->collator = tx_collator(predicate->collation);
	if (predicate->kind == TX_PREDICATE_IN)
		fmgr_info(get_opfamily_proc(comparison->family, comparison->operand_type,
									comparison->operand_type, BTORDER_PROC),
				  &predicate->order);
	if (schema != NULL && predicate->attno > 0 &&
		bms_is_member(predicate->attno, schema->indexed_columns))
		init_hash(predicate, schema);
}

void
tx_predicate_reset(TxPredicate *predicate)
{
	predicate->evaluated = false;
	predicate->answers = NULL;
	predicate->answers_allocated = 0;
	predicate->dictionary = (TxDictionaryId){0};
}

static int
order_elements(const void *a, const void *b, void *arg)
{
	TxPredicate *predicate = arg;

	CHECK_FOR_INTERRUPTS();
	return DatumGetInt32(FunctionCall2Coll(&predicate->order, predicate->collation,
										   *(const Datum *) a, *(const Datum *) b));
}

static void
take_array(TxPredicate *predicate, Datum array)
{
	predicate->nvalues = tx_array_elements(array, &predicate->values, &predicate->has_null_operand);
	if (predicate->negate && predicate->has_null_operand)
		predicate->settled = TX_PASS_NONE;
	else if (predicate->nvalues == 0)
		predicate->settled = predicate->negate ? TX_PASS_ALL : TX_PASS_NONE;
	qsort_arg(predicate->values, predicate->nvalues, sizeof(Datum), order_elements, predicate);
	predicate->members = palloc(sizeof(int64) * predicate->nvalues);
}

static void
take_value(TxPredicate *predicate, Datum value)
{
	if (predicate->kind == TX_PREDICATE_OPERAND)
		predicate->settled = DatumGetBool(value) ? TX_PASS_ALL : TX_PASS_NONE;
	else if (predicate->kind == TX_PREDICATE_IN)
		take_array(predicate, value);
	else
	{
		predicate->values = palloc(sizeof(Datum));
		predicate->values[0] = value;
		predicate->nvalues = 1;
		if (predicate->kind == TX_PREDICATE_LIKE)
			tx_like_compile(&predicate->pattern, tx_text_of(value));
	}

	if (!OidIsValid(predicate->hash.fn_oid))
		return;
	predicate->hashes = palloc(sizeof(uint64) * predicate->nvalues);
	for (int i = 0; i < predicate->nvalues; i++)
		predicate->hashes[i] = DatumGetUInt64(FunctionCall2Coll(
			&predicate->hash, predicate->collation, predicate->values[i], UInt64GetDatum(0)));
}

bool
tx_predicate_evaluate(TxPredicate *predicate, bool reached)
{
	MemoryContext old;
	Datum value;

	if (predicate->awaits_row && !reached)
		return false;
	predicate->awaits_row = false;
	if (predicate->evaluated)
		return true;
	predicate->settled = TX_PASS_SOME;
	predicate->scale = -1;
	if (predicate->operand_expr != NULL)
	{
		if (!reached && !tx_operand_is_known(&predicate->operand))
			return false;
		old = MemoryContextSwitchTo(predicate->context);
		if (tx_operand_evaluate(&predicate->operand, &value))
			take_value(predicate, value);
		else
			predicate->settled = TX_PASS_NONE;
		MemoryContextSwitchTo(old);
	}
	predicate->evaluated = true;
	return true;
}

int
tx_predicate_search(TxPredicate *predicate, Datum value)
{
	int low = 0;
	int high = predicate->nvalues;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (tx_predicate_compare(predicate, value, predicate->values[middle]) > 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* These three judge the values that are not NULL, and leave negation to the caller. */

static TxVerdict
judge_equality(TxPredicate *predicate, const TxChunkStats *stats, TxFileReader *file, int group)
{
	int first = 0;
	int end = predicate->nvalues;

	if (stats->has_bounds && predicate->comparison.collation_free)
	{
		first = tx_predicate_search(predicate, stats->min);
		if (first == end ||
			tx_predicate_compare(predicate, stats->max, predicate->values[first]) < 0)
			return TX_PASS_NONE;
		if (tx_predicate_compare(predicate, stats->min, predicate->values[first]) == 0 &&
			tx_predicate_compare(predicate, stats->max, predicate->values[first]) == 0)
			return TX_PASS_ALL;
	}
	if (predicate->hashes == NULL || end - first > MAX_BLOOM_PROBES)
		return TX_PASS_SOME;
	for (int i = first; i < end; i++)
		if (tx_file_chunk_may_have(file, group, predicate->attno, predicate->hashes[i]))
			return TX_PASS_SOME;
	return TX_PASS_NONE;
}

static TxVerdict
judge_inequality(TxPredicate *predicate, const TxChunkStats *stats)
{
	StrategyNumber strategy = predicate->comparison.strategy;
	Datum operand = predicate->values[0];
	bool min_passes;
	bool max_passes;

	if (!stats->has_bounds || !predicate->comparison.collation_free)
		return TX_PASS_SOME;
	min_passes = tx_order_satisfies(tx_predicate_compare(predicate, stats->min, operand), strategy);
	max_passes = tx_order_satisfies(tx_predicate_compare(predicate, stats->max, operand), strategy);
	if (min_passes != max_passes)
		return TX_PASS_SOME;
	return min_passes ? TX_PASS_ALL : TX_PASS_NONE;
}

static int
compare_with_prefix(Datum bound, const TxText *prefix)
{
	const text *value = (const text *) DatumGetPointer(bound);
	int length = VARSIZE_ANY_EXHDR(value);
	int order = memcmp(VARDATA_ANY(value), prefix->bytes, Min(length, prefix->length));

	return order == 0 && length < prefix->length ? -1 : order;
}

static TxVerdict
judge_like(TxPredicate *predicate, const TxChunkStats *stats)
{
	Oid type = predicate->comparison.column_type;
	const TxLikePiece *first = predicate->pattern.pieces;

	/* Other types are not ordered by their bytes: char(n) ignores trailing spaces. */
	if (!stats->has_bounds || !predicate->pattern.understood ||
		(type != TEXTOID && type != VARCHAROID))
		return TX_PASS_SOME;
	if (compare_with_prefix(stats->min, &first->literal) > 0 ||
		compare_with_prefix(stats->max, &first->literal) < 0)
		return TX_PASS_NONE;
	return TX_PASS_SOME;
}

static TxVerdict
negated(TxVerdict verdict, bool negate)
{
	return negate ? (TxVerdict) (TX_PASS_ALL - verdict) : verdict;
}

TxVerdict
tx_predicate_judge(TxPredicate *predicate, TxFileReader *file, int group, AttrNumber attno)
{
	TxChunkStats stats;
	TxVerdict verdict;

	if (predicate->settled != TX_PASS_SOME || predicate->kind == TX_PREDICATE_COLUMNS)
		return predicate->settled;

	Assert(predicate->hashes == NULL || attno == predicate->attno);
	tx_file_chunk_stats(file, group, attno, &stats);
	if (predicate->kind == TX_PREDICATE_NULL)
	{
		if (stats.nnulls > 0 && stats.nnulls < stats.nrows)
			return TX_PASS_SOME;
		return negated(stats.nnulls > 0 ? TX_PASS_ALL : TX_PASS_NONE, predicate->negate);
	}
	if (stats.nnulls == stats.nrows)
		return TX_PASS_NONE;

	if (predicate->kind == TX_PREDICATE_LIKE)
		verdict = judge_like(predicate, &stats);
	else if (predicate->comparison.strategy == BTEqualStrategyNumber)
		verdict = judge_equality(predicate, &stats, file, group);
	else
		verdict = judge_inequality(predicate, &stats);
	verdict = negated(verdict, predicate->negate);
	return verdict == TX_PASS_ALL && stats.nnulls > 0 ? TX_PASS_SOME : verdict;
}
