/*
 * recipe.c
 *	  Maps the server's aggregates to accumulators, and shares those that are alike.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "exec/aggregate/call.h"
#include "exec/aggregate/recipe.h"

/* One aggregate, while its accumulators are found. */
typedef struct Ingredients
{
	TxAggRecipe *recipe;
	Aggref *aggref;
	List *args;
	List *equalities; /* if only distinct arguments count, and they can be hashed */
	TxAggOutput *output;
} Ingredients;

bool
tx_agg_is_supported(const Aggref *aggref)
{
	return !contain_var_clause((Node *) aggref->aggdirectargs);
}

static List *
distinct_equalities(const Aggref *aggref)
{
	List *equalities = NIL;
	ListCell *cell;

	if (aggref->aggdistinct == NIL || !grouping_is_hashable(aggref->aggdistinct))
		return NIL;
	foreach(cell, aggref->args)
	{
		Index ref = lfirst_node(TargetEntry, cell)->ressortgroupref;

		equalities =
			lappend_oid(equalities, get_sortgroupref_clause(ref, aggref->aggdistinct)->eqop);
	}
	return equalities;
}

static int
find_feed(const Ingredients *in)
{
	List *equalities = in->equalities;
	TxAggFeed *feed;
	ListCell *cell;

	foreach(cell, in->recipe->feeds)
	{
		feed = lfirst(cell);
		if (equal(feed->filter, in->aggref->aggfilter) && equal(feed->equalities, equalities) &&
			(equalities == NIL || equal(feed->args, in->args)))
			return foreach_current_index(cell);
	}
	feed = palloc(sizeof(TxAggFeed));
	*feed = (TxAggFeed){in->aggref->aggfilter, equalities != NIL ? in->args : NIL, equalities};
	in->recipe->feeds = lappend(in->recipe->feeds, feed);
	return list_length(in->recipe->feeds) - 1;
}

static int
find_argument(TxAggFeed *feed, Expr *arg)
{
	ListCell *cell;

	foreach(cell, feed->args)
		if (equal(lfirst(cell), arg))
			return foreach_current_index(cell);
	feed->args = lappend(feed->args, arg);
	return list_length(feed->args) - 1;
}

static int
share_accumulator(TxAggRecipe *recipe, const TxAccumulator *wanted)
{
	ListCell *cell;

	foreach(cell, recipe->accumulators)
	{
		TxAccumulator *acc = lfirst(cell);

		if (acc->kind == wanted->kind && acc->feed == wanted->feed &&
			acc->aggref == wanted->aggref && acc->function == wanted->function &&
			acc->collation == wanted->collation && equal(acc->args, wanted->args))
			return foreach_current_index(cell);
	}
	recipe->accumulators =
		lappend(recipe->accumulators, memcpy(palloc(sizeof(*wanted)), wanted, sizeof(*wanted)));
	return list_length(recipe->accumulators) - 1;
}

/* Finds or adds an accumulator of the arguments.  It exports this type, or else its bare states. */
static int
accumulate(const Ingredients *in, TxAccumulator wanted, Oid exported)
{
	TxAggRecipe *recipe = in->recipe;
	ListCell *cell;

	wanted.feed = find_feed(in);
	foreach(cell, in->args)
		wanted.args = lappend_int(
			wanted.args, find_argument(list_nth(recipe->feeds, wanted.feed), lfirst(cell)));
	if (in->args != NIL)
		wanted.input_type = getBaseType(exprType(linitial(in->args)));
	wanted.collation = in->aggref->inputcollid;
	wanted.exported = (TxColumnType){(int16) wanted.kind->size, false};
	if (OidIsValid(exported))
		get_typlenbyval(exported, &wanted.exported.typlen, &wanted.exported.typbyval);
	return share_accumulator(recipe, &wanted);
}

static int
count_rows(const Ingredients *in)
{
	return accumulate(in, (TxAccumulator){&tx_count_kind}, INT8OID);
}

static int
fold(const Ingredients *in, const TxAccumulatorKind *kind, Oid function)
{
	return accumulate(in, (TxAccumulator){kind, .function = function}, in->aggref->aggtype);
}

/* 1 or -1 if the function adds or subtracts integers, and otherwise 0. */
static int
sign_of_operand(Oid function)
{
	static const Oid plus[] = {F_INT2PL,  F_INT24PL, F_INT28PL, F_INT42PL, F_INT4PL,
							   F_INT48PL, F_INT82PL, F_INT84PL, F_INT8PL};
	static const Oid minus[] = {F_INT2MI,  F_INT24MI, F_INT28MI, F_INT42MI, F_INT4MI,
								F_INT48MI, F_INT82MI, F_INT84MI, F_INT8MI};

	for (int i = 0; i < lengthof(plus); i++)
		if (function == plus[i] || function == minus[i])
			return function == plus[i] ? 1 : -1;
	return 0;
}

/* sum(x + c) is sum(x) + c * count(x), provided that no x + c would overflow. */
static void
factor_out_addend(Ingredients *in)
{
	OpExpr *op = linitial(in->args);
	int sign = IsA(op, OpExpr) && in->equalities == NIL ? sign_of_operand(get_opcode(op->opno)) : 0;
	TxAccumulator check = {&tx_range_check_kind, .low = PG_INT64_MIN, .high = PG_INT64_MAX};
	TxAccumulator *shared;
	Const *constant;
	int64 addend, greatest;
	int place;

	if (sign == 0)
		return;
	place = sign > 0 && IsA(linitial(op->args), Const) ? 0 : 1;
	constant = list_nth(op->args, place);
	if (!IsA(constant, Const) || constant->constisnull ||
		(int64) constant->constvalue != (int32) constant->constvalue)
		return;
	addend = in->output->addend = sign * (int64) constant->constvalue;
	in->args = list_make1(list_nth(op->args, 1 - place));

	check.function = op->opresulttype;
	place = accumulate(in, check, INT8OID);
	shared = list_nth(in->recipe->accumulators, place);
	greatest = op->opresulttype == INT2OID ? PG_INT16_MAX :
			   op->opresulttype == INT4OID ? PG_INT32_MAX :
											 PG_INT64_MAX;
	shared->low = (int64) Max(shared->low, (int128) -greatest - 1 - addend);
	shared->high = (int64) Min(shared->high, (int128) greatest - addend);
}

static void
describe_exact(Ingredients *in, TxAggFormula formula)
{
	TxAggOutput *output = in->output;

	output->formula = formula;
	if (formula != TX_AGG_VARIANCE)
		factor_out_addend(in);
	output->value = accumulate(in, (TxAccumulator){&tx_exact_sum_kind}, NUMERICOID);
	if (formula != TX_AGG_SUM || output->addend != 0)
		output->count = count_rows(in);
	if (formula == TX_AGG_VARIANCE)
		output->squares = accumulate(in, (TxAccumulator){&tx_square_sum_kind}, NUMERICOID);
}

static bool
sorts_as_word(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID || type == FLOAT4OID ||
		   type == FLOAT8OID || type == NUMERICOID || type == DATEOID || type == TIMEOID ||
		   type == TIMESTAMPOID || type == TIMESTAMPTZOID || type == BOOLOID;
}

/* min(), max(), bool_and() and bool_or() are the built-in aggregates with a sort operator. */
static bool
describe_extreme(Ingredients *in, const FormData_pg_aggregate *form)
{
	Oid type = in->aggref->aggtype;
	TxAccumulator acc = {sorts_as_word(type) ? &tx_extreme_kind : &tx_fold_extreme_kind};

	if (!OidIsValid(form->aggsortop) || form->aggtransfn != form->aggcombinefn)
		return false;
	in->equalities = NIL;
	acc.function = form->aggtransfn;
	acc.greatest = form->aggsortop == lookup_type_cache(type, TYPECACHE_GT_OPR)->gt_opr;
	in->output->value = accumulate(in, acc, type);
	return true;
}

static bool
describe_exact_variance(Ingredients *in, Oid final)
{
	bool var_samp = final == F_NUMERIC_VAR_SAMP || final == F_NUMERIC_POLY_VAR_SAMP;
	bool var_pop = final == F_NUMERIC_VAR_POP || final == F_NUMERIC_POLY_VAR_POP;
	bool stddev_samp = final == F_NUMERIC_STDDEV_SAMP || final == F_NUMERIC_POLY_STDDEV_SAMP;
	bool stddev_pop = final == F_NUMERIC_STDDEV_POP || final == F_NUMERIC_POLY_STDDEV_POP;

	if (!(var_samp || var_pop || stddev_samp || stddev_pop))
		return false;
	in->output->of_sample = var_samp || stddev_samp;
	in->output->square_root = stddev_samp || stddev_pop;
	describe_exact(in, TX_AGG_VARIANCE);
	return true;
}

/* For families of built-in aggregates. */
static bool
describe_by_functions(Ingredients *in, const FormData_pg_aggregate *form)
{
	TxAggOutput *output = in->output;

	switch (form->aggtransfn)
	{
		case F_FLOAT4_ACCUM:
		case F_FLOAT8_ACCUM:
		case F_FLOAT8_REGR_ACCUM:
			output->formula = TX_AGG_FINAL_FUNCTION;
			output->final_function = form->aggfinalfn;
			output->value = accumulate(in, (TxAccumulator){&tx_moments_kind}, InvalidOid);
			return true;
		case F_INT2AND:
		case F_INT4AND:
		case F_INT8AND:
			output->value = fold(in, &tx_bits_kind, F_INT8AND);
			return true;
		case F_INT2OR:
		case F_INT4OR:
		case F_INT8OR:
			output->value = fold(in, &tx_bits_kind, F_INT8OR);
			return true;
		case F_INT2XOR:
		case F_INT4XOR:
		case F_INT8XOR:
			output->value = fold(in, &tx_bits_kind, F_INT8XOR);
			return true;
		case F_FLOAT4PL:
		case F_CASH_PL:
			output->value = fold(in, &tx_fold_kind, form->aggtransfn);
			return true;
		default:
			return describe_exact_variance(in, form->aggfinalfn) || describe_extreme(in, form);
	}
}

static bool
describe_built_in(Ingredients *in)
{
	TxAggOutput *output = in->output;
	HeapTuple tuple;
	bool known;

	switch (in->aggref->aggfnoid)
	{
		case F_COUNT_:
		case F_COUNT_ANY:
		case F_REGR_COUNT:
			output->value = count_rows(in);
			return true;
		case F_SUM_INT2:
		case F_SUM_INT4:
		case F_SUM_INT8:
		case F_SUM_NUMERIC:
			describe_exact(in, TX_AGG_SUM);
			return true;
		case F_AVG_INT2:
		case F_AVG_INT4:
		case F_AVG_INT8:
		case F_AVG_NUMERIC:
			describe_exact(in, TX_AGG_AVG);
			return true;
		case F_SUM_FLOAT8:
			output->value = accumulate(in, (TxAccumulator){&tx_float_sum_kind}, InvalidOid);
			return true;
		case F_AVG_FLOAT4:
		case F_AVG_FLOAT8:
			output->value = accumulate(in, (TxAccumulator){&tx_float_mean_kind}, InvalidOid);
			return true;
		case F_SUM_INTERVAL:
			output->value = fold(in, &tx_fold_kind, F_INTERVAL_PL);
			return true;
		case F_AVG_INTERVAL:
			output->formula = TX_AGG_AVG_INTERVAL;
			output->value = fold(in, &tx_fold_kind, F_INTERVAL_PL);
			output->count = count_rows(in);
			return true;
	}

	tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(in->aggref->aggfnoid));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", in->aggref->aggfnoid);
	known = describe_by_functions(in, (Form_pg_aggregate) GETSTRUCT(tuple));
	ReleaseSysCache(tuple);
	return known;
}

/* count(DISTINCT (a, b)) counts the groups by a and b, NULLs and all. */
static bool
describe_distinct_rows(Ingredients in)
{
	TxAccumulator count = {&tx_count_kind, .exported = {sizeof(int64), true}};
	ListCell *cell;

	if (in.aggref->aggfnoid != F_COUNT_ANY || !IsA(linitial(in.args), RowExpr) ||
		exprType(linitial(in.args)) != RECORDOID || linitial_node(RowExpr, in.args)->args == NIL)
		return false;
	in.args = linitial_node(RowExpr, in.args)->args;
	in.equalities = NIL;
	foreach(cell, in.args)
	{
		Oid type = exprType(lfirst(cell));
		Oid equality = lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr;

		if (!OidIsValid(equality) || !op_hashjoinable(equality, type))
			return false;
		in.equalities = lappend_oid(in.equalities, equality);
	}
	count.feed = find_feed(&in);
	in.output->value = share_accumulator(in.recipe, &count);
	return true;
}

static bool
describe_by_kernels(Ingredients *in)
{
	Aggref *aggref = in->aggref;

	if (aggref->aggfnoid >= FirstGenbkiObjectId || aggref->aggorder != NIL)
		return false;
	if (aggref->aggdistinct != NIL && in->equalities == NIL)
		return describe_distinct_rows(*in);
	return describe_built_in(in);
}

static bool
is_simple_quantile(const Ingredients *in, bool *descending)
{
	Oid function = in->aggref->aggfnoid;
	TypeCacheEntry *type;
	Oid order;

	if (function != F_PERCENTILE_CONT_FLOAT8_FLOAT8 &&
		function != F_PERCENTILE_DISC_FLOAT8_ANYELEMENT)
		return false;
	type = lookup_type_cache(getBaseType(exprType(linitial(in->args))),
							 TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
	order = linitial_node(SortGroupClause, in->aggref->aggorder)->sortop;
	*descending = order == type->gt_opr;
	return sorts_as_word(type->type_id) && (order == type->lt_opr || order == type->gt_opr);
}

/* The server hands DISTINCT values over in order, and array_agg() shows it. */
static void
describe_call(Ingredients *in)
{
	TxAggRecipe *recipe = in->recipe;
	Aggref *aggref = in->aggref;
	bool sorted = aggref->aggkind != AGGKIND_NORMAL ?
					  recipe->grouped :
					  aggref->aggorder != NIL || aggref->aggdistinct != NIL;
	TxAccumulator acc = {sorted ? &tx_sorted_kind : &tx_call_kind, .aggref = aggref,
						 .many_groups = recipe->grouped};

	if (is_simple_quantile(in, &acc.greatest))
		acc.kind = &tx_quantile_kind;
	in->output->value = accumulate(in, acc, tx_agg_call_exported_type(aggref));
	recipe->mergeable &= !sorted && tx_agg_call_can_merge(aggref);
	recipe->calls = true;
}

TxAggRecipe *
tx_agg_recipe(List *aggregates, bool grouped, bool parallel)
{
	TxAggRecipe *recipe = palloc(sizeof(TxAggRecipe));
	ListCell *cell;

	*recipe = (TxAggRecipe){list_make1(palloc0(sizeof(TxAggFeed))), .grouped = grouped,
							.mergeable = true};
	foreach(cell, aggregates)
	{
		Aggref *aggref = lfirst(cell);
		Ingredients in = {recipe, aggref, get_tlist_exprs(aggref->args, true),
						  distinct_equalities(aggref), palloc0(sizeof(TxAggOutput))};

		Assert(tx_agg_is_supported(aggref));
		in.output->type = aggref->aggtype;
		if (!describe_by_kernels(&in))
			describe_call(&in);
		recipe->outputs = lappend(recipe->outputs, in.output);
	}
	recipe->mergeable &= parallel || !recipe->calls;
	return recipe;
}
