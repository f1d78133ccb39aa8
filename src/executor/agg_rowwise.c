/*
 * agg_rowwise.c
 *	  Runs the server's expression interpreter over a batch, as seldom as it can.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/scansup.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "executor/agg_rowwise.h"

#define MEMO_ENTRIES 4096
#define MEMO_MAX_BYTES (512 * 1024)

/* Wider results stay among the batch's vectors, whose memory decides how many rows come at once. */
#define MEMO_MAX_VALUE_BYTES (MEMO_MAX_BYTES / TX_GROUP_ROWS)

/* The result for the `span` inputs from `start` on.  Unused if span is zero. */
typedef struct MemoEntry
{
	uint64 start;
	uint64 span;
	Datum value;
	bool isnull;
} MemoEntry;

struct TxRowwise
{
	TxAggInput *input;
	ExprState *state;
	ExprContext *econtext;
	TupleTableSlot *slot;
	Oid type;
	int16 typlen;
	bool typbyval;
	List *columns;

	/* For an expression of at most one column, passed by value. */
	int64 step; /* the result changes only at multiples of this, in local time */
	MemoEntry *memo;
	MemoryContext memo_context;
	uint64 memo_set;

	/* For an expression of no column. */
	const TxVector *constant;
};

/* How long a field of a timestamp, or what precedes the field, stays the same. */
static int64
step_of_unit(Node *node)
{
	Const *unit = (Const *) node;
	char *name;
	int field;

	if (!IsA(unit, Const) || unit->constisnull)
		return 1;
	name = TextDatumGetCString(unit->constvalue);
	if (DecodeUnits(0, downcase_truncate_identifier(name, strlen(name), false), &field) != UNITS)
		return pg_strcasecmp(name, "dow") == 0 || pg_strcasecmp(name, "isodow") == 0 ||
					   pg_strcasecmp(name, "doy") == 0 ?
				   USECS_PER_DAY :
				   1;
	switch (field)
	{
		case DTK_MILLENNIUM:
		case DTK_CENTURY:
		case DTK_DECADE:
		case DTK_YEAR:
		case DTK_QUARTER:
		case DTK_MONTH:
		case DTK_WEEK:
		case DTK_DAY:
			return USECS_PER_DAY;
		case DTK_HOUR:
			return USECS_PER_HOUR;
		case DTK_MINUTE:
			return USECS_PER_MINUTE;
		default:
			return 1;
	}
}

/* The step of a call whose last argument is a column. */
static int64
step_of_call(FuncExpr *call)
{
	switch (call->funcid)
	{
		case F_DATE_TIMESTAMP:
		case F_DATE_TIMESTAMPTZ:
			return USECS_PER_DAY;
		case F_DATE_TRUNC_TEXT_TIMESTAMP:
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
		case F_DATE_PART_TEXT_TIMESTAMP:
		case F_DATE_PART_TEXT_TIMESTAMPTZ:
		case F_EXTRACT_TEXT_TIMESTAMP:
		case F_EXTRACT_TEXT_TIMESTAMPTZ:
			return step_of_unit(linitial(call->args));
		default:
			return 1;
	}
}

/* Finds the columns, and the shortest step among their uses. */
static bool
survey(Node *node, TxRowwise *rowwise)
{
	int64 step = 1;

	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr))
	{
		FuncExpr *call = (FuncExpr *) node;

		if (call->args != NIL && IsA(llast(call->args), Var) && (step = step_of_call(call)) > 1)
			node = llast(call->args);
	}
	if (!IsA(node, Var))
		return expression_tree_walker(node, survey, rowwise);
	rowwise->columns = list_append_unique_int(rowwise->columns, ((Var *) node)->varattno - 1);
	rowwise->step = Min(rowwise->step, step);
	return false;
}

TxRowwise *
tx_rowwise_create(Expr *expr, TxAggInput *input)
{
	TxRowwise *rowwise = palloc0(sizeof(TxRowwise));
	EState *estate = input->child->state;

	rowwise->input = input;
	rowwise->state = ExecInitExprWithParams(expr, estate->es_param_list_info);
	rowwise->slot = ExecInitExtraTupleSlot(estate, input->desc, &TTSOpsVirtual);
	ExecStoreAllNullTuple(rowwise->slot);
	rowwise->econtext = CreateExprContext(estate);
	rowwise->econtext->ecxt_outertuple = rowwise->slot;
	rowwise->type = exprType((Node *) expr);
	get_typlenbyval(rowwise->type, &rowwise->typlen, &rowwise->typbyval);
	rowwise->memo_context = AllocSetContextCreate(CurrentMemoryContext, "txtable expression memo",
												  ALLOCSET_SMALL_SIZES);
	rowwise->step = USECS_PER_DAY;
	survey((Node *) expr, rowwise);
	return rowwise;
}

void
tx_rowwise_forget(TxRowwise *rowwise)
{
	MemoryContextReset(rowwise->memo_context);
	rowwise->memo = NULL;
	rowwise->constant = NULL;
}

/* Evaluates one row of the arguments, and leaves the result in the current memory context. */
static Datum
interpret(TxRowwise *rowwise, const TxVector *const *args, int row, bool *isnull)
{
	TupleTableSlot *slot = rowwise->slot;
	MemoryContext caller;
	Datum value;
	ListCell *lc;

	CHECK_FOR_INTERRUPTS();
	ResetExprContext(rowwise->econtext);
	caller = MemoryContextSwitchTo(rowwise->econtext->ecxt_per_tuple_memory);
	foreach(lc, rowwise->columns)
	{
		const TxVector *arg = args[foreach_current_index(lc)];
		int column = lfirst_int(lc);

		slot->tts_isnull[column] = tx_vector_isnull(arg, row);
		slot->tts_values[column] = slot->tts_isnull[column] ? 0 : tx_vector_datum(arg, row);
	}
	value = ExecEvalExpr(rowwise->state, rowwise->econtext, isnull);
	MemoryContextSwitchTo(caller);
	return *isnull ? 0 : tx_vector_entry(value, rowwise->typlen, rowwise->typbyval);
}

static inline void
set_null(TxVector *vector, int row)
{
	if (vector->isnull == NULL)
		vector->isnull = palloc0(vector->nrows);
	vector->isnull[row] = true;
}

static TxVector *
eval_each_row(TxRowwise *rowwise, const TxVector *const *args, int count)
{
	TxVector *result = tx_vector_create(count);

	for (int i = 0; i < count; i++)
	{
		bool isnull;

		result->values[i] = interpret(rowwise, args, i, &isnull);
		if (isnull)
			set_null(result, i);
	}
	return result;
}

static const TxVector *
eval_constant(TxRowwise *rowwise, int count)
{
	TxVector *result = palloc(sizeof(TxVector));

	if (rowwise->constant == NULL || rowwise->constant->nrows < count)
	{
		MemoryContext caller = MemoryContextSwitchTo(rowwise->memo_context);
		const TxVector *one = eval_each_row(rowwise, NULL, 1);
		int length = count > 16 ? TX_GROUP_ROWS : 16;

		if (rowwise->type == NUMERICOID)
			one = tx_vector_as_decimal(one);
		rowwise->constant = tx_vector_take(one, palloc0(length * sizeof(uint16)), length);
		MemoryContextSwitchTo(caller);
	}
	*result = *rowwise->constant;
	result->nrows = count;
	return result;
}

/* Entries that no row of the set uses are left alone: they might raise an error. */
static TxVector *
eval_each_code(TxRowwise *rowwise, const TxVector *arg)
{
	int null_code = arg->nvalues;
	TxVector *by_code = tx_vector_create(null_code + 1);
	bool *known = palloc0(null_code + 1);
	uint16 *codes = palloc(arg->nrows * sizeof(uint16));
	TxVector *result;

	for (int i = 0; i < arg->nrows; i++)
	{
		int code = codes[i] = tx_vector_isnull(arg, i) ? null_code : arg->codes[i];
		bool isnull;

		if (likely(known[code]))
			continue;
		known[code] = true;
		by_code->values[code] = interpret(rowwise, &arg, i, &isnull);
		if (isnull)
			set_null(by_code, code);
	}
	result = tx_vector_take(by_code, codes, arg->nrows);
	if (!rowwise->typbyval)
	{
		result->form = TX_VECTOR_DICTIONARY;
		result->values = by_code->values;
		result->nvalues = by_code->nrows;
		result->codes = codes;
	}
	return result;
}

/* The times around this one that share its step of local time and its offset from UTC. */
static void
find_span(Timestamp time, bool zoned, int64 step, MemoEntry *entry)
{
	const int64 epoch = (int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY;
	struct pg_tm tm;
	fsec_t fsec;
	int offset;
	Timestamp start;
	Timestamp end;

	entry->start = time;
	entry->span = 1;
	if (step == 1 || TIMESTAMP_NOT_FINITE(time) ||
		timestamp2tm(time, zoned ? &offset : NULL, &tm, &fsec, NULL, NULL) != 0)
		return;
	start = time - (tm.tm_hour * USECS_PER_HOUR + tm.tm_min * USECS_PER_MINUTE +
					tm.tm_sec * USECS_PER_SEC + fsec) %
					   step;
	end = start + step;
	while (zoned)
	{
		pg_time_t from = start / USECS_PER_SEC + epoch;
		pg_time_t change;
		long before, after;
		int dst_before, dst_after;
		int found = pg_next_dst_boundary(&from, &before, &dst_before, &change, &after, &dst_after,
										 session_timezone);

		if (found == 0 || (found > 0 && change - epoch >= end / USECS_PER_SEC))
			break;
		if (found < 0 || change <= from)
			return;
		if ((change - epoch) * USECS_PER_SEC > time)
			end = (change - epoch) * USECS_PER_SEC;
		else
			start = (change - epoch) * USECS_PER_SEC;
	}
	entry->start = start;
	entry->span = end - start;
}

static inline bool
covers(const MemoEntry *entry, uint64 value)
{
	return value - entry->start < entry->span;
}

/*
 * Steps of local time do not line up with the grid by which entries are found, so each cell of the
 * grid has two: for the step that covers its start, and for the one that begins within it.
 */
static MemoEntry
recall(TxRowwise *rowwise, const TxVector *arg, int row)
{
	uint64 value = arg->values[row];
	uint64 step = rowwise->step;
	MemoEntry *entry = &rowwise->memo[(step == 1 ? value : value / step * 2) % MEMO_ENTRIES];
	Oid type = TupleDescAttr(rowwise->input->desc, linitial_int(rowwise->columns))->atttypid;
	MemoEntry fresh;

	if (covers(entry, value))
		return entry[0];
	if (step > 1 && covers(entry + 1, value))
		return entry[1];

	fresh.value = interpret(rowwise, &arg, row, &fresh.isnull);
	find_span(value, type == TIMESTAMPTZOID, step, &fresh);
	if (!fresh.isnull && !rowwise->typbyval)
	{
		Size size = datumGetSize(fresh.value, false, rowwise->typlen);

		if (size > MEMO_MAX_VALUE_BYTES)
			return fresh;
		fresh.value = PointerGetDatum(memcpy(MemoryContextAlloc(rowwise->memo_context, size),
											 DatumGetPointer(fresh.value), size));
	}
	if (!covers(&fresh, value - value % step))
		entry++;
	*entry = fresh;
	return fresh;
}

static TxVector *
eval_with_memo(TxRowwise *rowwise, const TxVector *arg)
{
	TxVector *result = tx_vector_create(arg->nrows);
	MemoEntry last = {0};
	MemoEntry of_null = {0};

	/* Vectors of the current rows may point into the memo. */
	if (rowwise->memo_set != rowwise->input->current.id &&
		rowwise->memo_context->mem_allocated > MEMO_MAX_BYTES)
		tx_rowwise_forget(rowwise);
	rowwise->memo_set = rowwise->input->current.id;
	if (rowwise->memo == NULL)
		rowwise->memo =
			MemoryContextAllocZero(rowwise->memo_context, MEMO_ENTRIES * sizeof(MemoEntry));

	for (int i = 0; i < arg->nrows; i++)
	{
		if (unlikely(tx_vector_isnull(arg, i)))
		{
			if (of_null.span++ == 0)
				of_null.value = interpret(rowwise, &arg, i, &of_null.isnull);
			result->values[i] = of_null.value;
			if (of_null.isnull)
				set_null(result, i);
			continue;
		}
		if (!covers(&last, arg->values[i]))
			last = recall(rowwise, arg, i);
		result->values[i] = last.value;
		if (unlikely(last.isnull))
			set_null(result, i);
	}
	return result;
}

const TxVector *
tx_rowwise_eval(TxRowwise *rowwise, const TxRowSet *set)
{
	TxAggInput *input = rowwise->input;
	int nargs = list_length(rowwise->columns);
	const TxVector **args;
	TxVector *result;

	if (nargs == 0)
		return eval_constant(rowwise, set->count);
	args = palloc(nargs * sizeof(TxVector *));
	for (int i = 0; i < nargs; i++)
		args[i] = tx_agg_input_column(input, list_nth_int(rowwise->columns, i), set);

	if (nargs == 1 && args[0]->form == TX_VECTOR_DICTIONARY)
		result = eval_each_code(rowwise, args[0]);
	else if (nargs == 1 && TupleDescAttr(input->desc, linitial_int(rowwise->columns))->attbyval &&
			 (rowwise->memo != NULL || set->count > 16))
		result = eval_with_memo(rowwise, args[0]);
	else
		result = eval_each_row(rowwise, args, set->count);
	return rowwise->type == NUMERICOID ? tx_vector_as_decimal(result) : result;
}
