/*
 * functions.c
 *	  Ranks, neighbours, and aggregates over frames that slide forward.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/syscache.h"

#include "exec/window/functions.h"
#include "expr/kernels/kernel.h"
#include "vector/decimal.h"
#include "vector/dense.h"

/* Sums of fewer than 2^31 smaller floats, and of their squares, cannot overflow. */
#define MAX_SUMMED_FLOAT 1e100

#define NO_PLACE (-1)

typedef enum Kind
{
	UNKNOWN_KIND,
	ROW_NUMBER,
	RANK,
	DENSE_RANK,
	PERCENT_RANK,
	CUME_DIST,
	NTILE,
	LAG,
	LEAD,
	FIRST_VALUE,
	LAST_VALUE,
	EXTREME,
	COUNT,
	SUM,
	AVERAGE
} Kind;

struct TxWindowFunction
{
	Kind kind;
	Oid type; /* of the result */
	const TxWindowBounds *bounds;
	int column;			   /* or -1 */
	int filter_column;	   /* or -1 */
	int64 number;		   /* of tiles, or of rows to look away */
	const Const *fallback; /* where there is no such row; or NULL */
	bool sums_numerics;
	TxSortKey order; /* an extreme comes first in it */

	const TxSortTable *table;
	const TxVector *values;
	const TxVector *filter;

	/* What the rows taken in so far come to. */
	TxPlaces taken;
	int64 count;
	int128 sum;
	float8 float_sum;

	/* The places that may yet be an extreme, in rising order, and so from best to worst. */
	int *queue;
	TxPlaces queued;
};

/* Invalid unless it is a min() or max() of the server's. */
static Oid
extreme_operator(const WindowFunc *call)
{
	HeapTuple tuple;
	Oid sortop;

	if (!call->winagg || call->winfnoid >= FirstGenbkiObjectId)
		return InvalidOid;
	if (!HeapTupleIsValid(tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(call->winfnoid))))
		elog(ERROR, "cache lookup failed for aggregate %u", call->winfnoid);
	sortop = ((Form_pg_aggregate) GETSTRUCT(tuple))->aggsortop;
	ReleaseSysCache(tuple);
	return sortop;
}

static Kind
kind_of(const WindowFunc *call)
{
	Oid sortop;

	switch (call->winfnoid)
	{
		case F_ROW_NUMBER:
			return ROW_NUMBER;
		case F_RANK_:
			return RANK;
		case F_DENSE_RANK_:
			return DENSE_RANK;
		case F_PERCENT_RANK_:
			return PERCENT_RANK;
		case F_CUME_DIST_:
			return CUME_DIST;
		case F_NTILE:
			return NTILE;
		case F_LAG_ANYELEMENT:
		case F_LAG_ANYELEMENT_INT4:
		case F_LAG_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE:
			return LAG;
		case F_LEAD_ANYELEMENT:
		case F_LEAD_ANYELEMENT_INT4:
		case F_LEAD_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE:
			return LEAD;
		case F_FIRST_VALUE:
			return FIRST_VALUE;
		case F_LAST_VALUE:
			return LAST_VALUE;
		case F_COUNT_:
		case F_COUNT_ANY:
			return COUNT;
		case F_SUM_INT2:
		case F_SUM_INT4:
		case F_SUM_INT8:
		case F_SUM_NUMERIC:
		case F_SUM_FLOAT8:
			return SUM;
		case F_AVG_INT2:
		case F_AVG_INT4:
		case F_AVG_INT8:
		case F_AVG_NUMERIC:
		case F_AVG_FLOAT8:
			return AVERAGE;
	}

	/* Of equal values these take the last, and char(n) the first. */
	sortop = extreme_operator(call);
	return OidIsValid(sortop) &&
				   tx_order_method(call->wintype, sortop, call->inputcollid) <= TX_ORDER_BYTES ?
			   EXTREME :
			   UNKNOWN_KIND;
}

static bool
is_given_constant(Node *node)
{
	return IsA(node, Const) && !((Const *) node)->constisnull;
}

bool
tx_window_function_is_known(const WindowFunc *call, Expr **argument)
{
	Kind kind = kind_of(call);
	Node *first = call->args != NIL ? linitial(call->args) : NULL;

	*argument = NULL;
	if (kind == UNKNOWN_KIND || (call->aggfilter != NULL && IsA(call->aggfilter, Const)))
		return false;
	if (kind == NTILE)
		return is_given_constant(first) && DatumGetInt32(((Const *) first)->constvalue) > 0;
	if (first == NULL || (kind == COUNT && is_given_constant(first)))
		return true;
	*argument = (Expr *) first;
	return !IsA(first, Const) &&
		   (list_length(call->args) < 2 || is_given_constant(lsecond(call->args))) &&
		   (list_length(call->args) < 3 || IsA(lthird(call->args), Const));
}

static int
column_of(Expr *expr)
{
	if (expr != NULL && !IsA(expr, Var))
		elog(ERROR, "an argument of a window function is not a column");
	return expr != NULL ? ((Var *) expr)->varattno - 1 : -1;
}

TxWindowFunction *
tx_window_function_create(const WindowFunc *call, const TxWindowBounds *bounds)
{
	TxWindowFunction *function = palloc(sizeof(TxWindowFunction));
	int nargs = list_length(call->args);
	Expr *argument;

	if (!tx_window_function_is_known(call, &argument))
		elog(ERROR, "window function %u cannot be computed on vectors", call->winfnoid);
	*function = (TxWindowFunction){
		kind_of(call), call->wintype, bounds, column_of(argument), column_of(call->aggfilter),
		.number = 1};
	if (function->kind == NTILE || nargs > 1)
		function->number = DatumGetInt32(list_nth_node(Const, call->args, nargs > 1)->constvalue);
	if (nargs > 2 && !lthird_node(Const, call->args)->constisnull)
		function->fallback = lthird(call->args);
	if (function->kind == EXTREME)
		tx_sort_key_init(&function->order, call->wintype, extreme_operator(call), call->inputcollid,
						 false);
	function->sums_numerics = argument != NULL && exprType((Node *) argument) == NUMERICOID;
	return function;
}

static bool
can_sum(const TxWindowFunction *function)
{
	const TxVector *values = function->values;

	if (function->sums_numerics)
		return values->form == TX_VECTOR_DECIMAL || values->nvalues == 0;
	for (int row = 0; function->type == FLOAT8OID && row < values->nrows; row++)
		if (!(fabs(DatumGetFloat8(values->values[row])) < MAX_SUMMED_FLOAT))
			return false;
	return true;
}

bool
tx_window_function_begin(TxWindowFunction *function, const TxSortTable *table)
{
	function->table = table;
	function->values = function->column >= 0 ? &table->columns[function->column] : NULL;
	function->filter =
		function->filter_column >= 0 ? &table->columns[function->filter_column] : NULL;
	function->taken = function->queued = (TxPlaces){0};
	function->sum = function->count = 0;
	if (function->kind == EXTREME)
		function->queue = palloc_extended(table->nrows * sizeof(int), MCXT_ALLOC_HUGE);
	return (function->kind != SUM && function->kind != AVERAGE) || can_sum(function);
}

/* The first tiles have one row more than the others. */
static int32
tile_of(int64 index, int64 nrows, int64 ntiles)
{
	int64 size = nrows / ntiles;
	int64 in_larger = nrows % ntiles * (size + 1);

	return (int32) (index < in_larger ? index / (size + 1) :
										nrows % ntiles + (index - in_larger) / size) +
		   1;
}

static pg_attribute_always_inline const TxVector *
rank_rows(TxWindowFunction *function, Kind kind)
{
	const TxWindowBounds *bounds = function->bounds;
	TxVector *out = tx_vector_create(bounds->count);

	for (int i = 0, place = bounds->first; i < bounds->count; i++, place++)
	{
		int start = bounds->partitions[i].start;
		int nrows = bounds->partitions[i].end - start;
		TxPlaces peers = bounds->peers[i];

		if (kind == ROW_NUMBER)
			out->values[i] = Int64GetDatum(place - start + 1);
		else if (kind == RANK)
			out->values[i] = Int64GetDatum(peers.start - start + 1);
		else if (kind == DENSE_RANK)
			out->values[i] = Int64GetDatum(
				function->count = (place == start ? 0 : function->count) + (place == peers.start));
		else if (kind == PERCENT_RANK)
			out->values[i] = Float8GetDatum((float8) (peers.start - start) / Max(nrows - 1, 1));
		else if (kind == CUME_DIST)
			out->values[i] = Float8GetDatum((float8) (peers.end - start) / nrows);
		else
			out->values[i] = Int32GetDatum(tile_of(place - start, nrows, function->number));
	}
	return out;
}

/* A NULL in a filter is a zero. */
static inline bool
counts(const TxWindowFunction *function, uint32 row)
{
	return (function->values == NULL || !tx_vector_isnull(function->values, (int) row)) &&
		   (function->filter == NULL || function->filter->values[row] != 0);
}

static inline bool
is_no_better(TxWindowFunction *function, Datum a, Datum b)
{
	if (function->order.method == TX_ORDER_INTEGER || function->values->form == TX_VECTOR_DECIMAL)
		return function->order.support.ssup_reverse ? (int64) a <= (int64) b :
													  (int64) a >= (int64) b;
	return ApplySortComparator(a, false, b, false, &function->order.support) >= 0;
}

static int
find_extreme(TxWindowFunction *function, TxPlaces frame)
{
	const uint32 *order = function->table->order;
	const Datum *values = function->values->values;
	TxPlaces *queued = &function->queued;
	int *queue = function->queue;

	for (; function->taken.end < frame.end; function->taken.end++)
	{
		uint32 row = order[function->taken.end];

		if (!counts(function, row))
			continue;
		while (queued->end > queued->start &&
			   is_no_better(function, values[order[queue[queued->end - 1]]], values[row]))
			queued->end--;
		queue[queued->end++] = function->taken.end;
	}
	while (queued->start < queued->end && queue[queued->start] < frame.start)
		queued->start++;
	return queued->start < queued->end ? queue[queued->start] : NO_PLACE;
}

static inline int
find_place(TxWindowFunction *function, int i)
{
	const TxWindowBounds *bounds = function->bounds;
	TxPlaces within = bounds->frames[i];
	int64 place;

	if (function->kind == EXTREME)
		return find_extreme(function, within);
	if (function->kind == LAG || function->kind == LEAD)
	{
		place = bounds->first + i + (function->kind == LAG ? -function->number : function->number);
		within = bounds->partitions[i];
	}
	else
		place = function->kind == FIRST_VALUE ? within.start : within.end - 1;
	return place >= within.start && place < within.end ? (int) place : NO_PLACE;
}

/* For the functions that return the value of some row. */
static const TxVector *
pick_values(TxWindowFunction *function)
{
	const Const *fallback = function->fallback;
	int count = function->bounds->count;
	uint32 *rows = palloc(count * sizeof(uint32));
	uint16 missing[TX_GROUP_ROWS];
	int nmissing = 0;
	TxVector *out;
	Datum value;

	for (int i = 0; i < count; i++)
	{
		int place = find_place(function, i);

		rows[i] = function->table->order[Max(place, 0)];
		missing[nmissing] = i;
		nmissing += place == NO_PLACE;
	}
	out = tx_sort_table_gather(function->table, function->column, rows, count);
	if (nmissing == 0 || fallback == NULL)
	{
		for (int i = 0; i < nmissing; i++)
			tx_vector_set_null(out, missing[i]);
		return out;
	}

	/* The default may have another scale. */
	for (int i = 0; out->form == TX_VECTOR_DECIMAL && i < count; i++)
		out->values[i] = tx_vector_value(out, i).value;
	out->form = TX_VECTOR_FLAT;
	value = tx_vector_entry(fallback->constvalue, (int16) fallback->constlen, fallback->constbyval);
	for (int i = 0; i < nmissing; i++)
	{
		out->values[missing[i]] = value;
		if (out->isnull != NULL)
			out->isnull[missing[i]] = false;
	}
	return out;
}

/* Floats are added in order and never taken out, as the server does, for the same rounding. */
static pg_attribute_always_inline void
slide(TxWindowFunction *function, TxPlaces frame, bool floats)
{
	const uint32 *order = function->table->order;
	const Datum *values = function->values != NULL ? function->values->values : NULL;
	TxPlaces taken = function->taken;
	int64 count = function->count;
	int128 sum = function->sum;

	if (frame.start >= taken.end || (floats && frame.start != taken.start))
	{
		taken = (TxPlaces){frame.start, frame.start};
		sum = count = 0;
	}
	for (; taken.start < frame.start; taken.start++)
		if (counts(function, order[taken.start]))
		{
			count--;
			sum -= values != NULL ? (int64) values[order[taken.start]] : 0;
		}
	for (; taken.end < frame.end; taken.end++)
		if (counts(function, order[taken.end]))
		{
			/* sum() starts with its first value, which may be minus zero; avg() with plus zero. */
			if (floats && count == 0)
				function->float_sum = function->kind == SUM ? -0.0 : 0.0;
			if (floats)
				function->float_sum += DatumGetFloat8(values[order[taken.end]]);
			else
				sum += values != NULL ? (int64) values[order[taken.end]] : 0;
			count++;
		}
	function->taken = taken;
	function->count = count;
	function->sum = sum;
}

static const TxVector *
sum_floats(TxWindowFunction *function)
{
	TxVector *out = tx_vector_create(function->bounds->count);

	for (int i = 0; i < out->nrows; i++)
	{
		CHECK_FOR_INTERRUPTS();
		slide(function, function->bounds->frames[i], true);
		if (function->count == 0)
			tx_vector_set_null(out, i);
		else
			out->values[i] = Float8GetDatum(
				function->float_sum / (function->kind == AVERAGE ? (float8) function->count : 1));
	}
	return out;
}

/* Peers, and often whole partitions, have one average.  Both vectors are changed. */
static const TxVector *
divide(TxVector *sums, TxVector *counts)
{
	int nrows = sums->nrows;
	uint16 entries[TX_GROUP_ROWS];
	const TxVector *quotients;
	TxVector *slow;
	int last = 0;

	for (int i = 0; i < nrows; i++)
	{
		last += sums->values128[i] != sums->values128[last] ||
				counts->values[i] != counts->values[last];
		sums->values128[last] = sums->values128[i];
		counts->values[last] = counts->values[i];
		if (sums->isnull != NULL)
			sums->isnull[last] = counts->values[i] == 0;
		entries[i] = last;
	}
	sums->nrows = counts->nrows = last + 1;
	counts->form = TX_VECTOR_DECIMAL;
	if ((quotients = tx_calculate_numerics(F_NUMERIC_DIV, sums, counts)) != NULL)
		return tx_vector_take(quotients, entries, nrows);

	slow = tx_vector_create(sums->nrows);
	slow->isnull = sums->isnull;
	for (int i = 0; i < slow->nrows; i++)
		if (!tx_vector_isnull(slow, i))
			slow->values[i] = DirectFunctionCall2(numeric_div, tx_vector_datum(sums, i),
												  tx_vector_datum(counts, i));
	return tx_vector_take(slow, entries, nrows);
}

static const TxVector *
sum_integers(TxWindowFunction *function)
{
	int nrows = function->bounds->count;
	int scale = function->values != NULL && function->values->form == TX_VECTOR_DECIMAL ?
					function->values->scale :
					0;
	TxVector *sums = tx_decimal128_create(nrows, scale);
	TxVector *counts = tx_vector_create(nrows);
	bool *isnull = palloc(nrows);

	for (int i = 0; i < nrows; i++)
	{
		slide(function, function->bounds->frames[i], false);
		sums->values128[i] = function->sum;
		counts->values[i] = Int64GetDatum(function->count);
		isnull[i] = function->count == 0;
	}
	if (function->kind == COUNT)
		return counts;
	counts->isnull = sums->isnull = memchr(isnull, true, nrows) != NULL ? isnull : NULL;
	if (function->kind == AVERAGE)
		return divide(sums, counts);
	if (function->type == NUMERICOID)
		return tx_decimal128_narrow(sums);
	for (int i = 0; i < nrows; i++)
		counts->values[i] = Int64GetDatum((int64) sums->values128[i]);
	return counts;
}

const TxVector *
tx_window_function_next(TxWindowFunction *function)
{
	if (function->kind == ROW_NUMBER)
		return rank_rows(function, ROW_NUMBER);
	if (function->kind <= NTILE)
		return rank_rows(function, function->kind);
	if (function->kind <= EXTREME)
		return pick_values(function);
	return function->type == FLOAT8OID ? sum_floats(function) : sum_integers(function);
}
