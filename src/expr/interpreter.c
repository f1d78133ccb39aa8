/*
 * interpreter.c
 *	  Runs the server's expression interpreter over vectors, as seldom as it can.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/scansup.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "expr/interpreter.h"
#include "expr/operand.h"
#include "vector/dense.h"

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

/* The results for a dictionary's entries, and last for NULL. */
typedef struct EntryMemo
{
	TxDictionaryId dictionary;
	bool *known;
	TxVector *results;
} EntryMemo;

struct TxInterpreter
{
	List *args;
	ExprState *state;
	ExprContext *econtext;
	TupleTableSlot *slot; /* a column for each argument */
	Oid type;
	int16 typlen;
	bool typbyval;

	/* For an expression of one argument. */
	MemoryContext memo_context;
	uint64 memo_frame;
	int64 step;		   /* the result changes only at multiples of this, in local time */
	MemoEntry *memo;   /* if it is passed by value */
	EntryMemo entries; /* if it comes as a dictionary */

	/* For an expression of none. */
	const TxVector *constant;
};

StaticAssertDecl(MEMO_ENTRIES * sizeof(MemoEntry) == TX_INTERPRETER_MEMO_BYTES,
				 "the planner's estimate is off");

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

/* Finds the shortest step among the uses of the arguments. */
static bool
survey(Node *node, TxInterpreter *interpreter)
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
		return expression_tree_walker(node, survey, interpreter);

	interpreter->step = Min(interpreter->step, step);
	return false;
}

static Node *
replace_arguments(Node *node, List *args)
{
	ListCell *cell;

	if (node == NULL)
		return NULL;
	foreach(cell, args)
	{
		if (equal(lfirst(cell), node))
			return (Node *) makeVar(OUTER_VAR, foreach_current_index(cell) + 1, exprType(node),
									exprTypmod(node), exprCollation(node), 0);
	}
	Assert(!IsA(node, Var));
	return expression_tree_mutator(node, replace_arguments, args);
}

TxInterpreter *
tx_interpreter_create(Expr *expr, List *args, EState *estate)
{
	TxInterpreter *interpreter = palloc0(sizeof(TxInterpreter));
	Node *call = replace_arguments((Node *) expr, args);

	interpreter->args = args;
	interpreter->state = ExecInitExprWithParams((Expr *) call, estate->es_param_list_info);
	interpreter->slot = MakeSingleTupleTableSlot(ExecTypeFromExprList(args), &TTSOpsVirtual);
	ExecStoreAllNullTuple(interpreter->slot);
	interpreter->econtext = CreateExprContext(estate);
	interpreter->econtext->ecxt_outertuple = interpreter->slot;
	interpreter->type = exprType(call);
	get_typlenbyval(interpreter->type, &interpreter->typlen, &interpreter->typbyval);
	interpreter->memo_context = AllocSetContextCreate(
		CurrentMemoryContext, "txtable expression memo", ALLOCSET_SMALL_SIZES);
	interpreter->step = USECS_PER_DAY;
	survey(call, interpreter);
	return interpreter;
}

bool
tx_interpreter_takes(const TxInterpreter *interpreter, int number, const Expr *arg)
{
	return number < list_length(interpreter->args) && list_nth(interpreter->args, number) == arg;
}

static Form_pg_attribute
only_argument(const TxInterpreter *interpreter)
{
	Assert(list_length(interpreter->args) == 1);
	return TupleDescAttr(interpreter->slot->tts_tupleDescriptor, 0);
}

void
tx_interpreter_forget(TxInterpreter *interpreter)
{
	MemoryContextReset(interpreter->memo_context);
	interpreter->memo = NULL;
	interpreter->entries = (EntryMemo){0};
	interpreter->constant = NULL;
}

/* Evaluates one row of the arguments, and leaves the result in the current memory context. */
static Datum
interpret(TxInterpreter *interpreter, const TxVector *const *args, int row, bool *isnull)
{
	TupleTableSlot *slot = interpreter->slot;
	MemoryContext caller;
	Datum value;

	CHECK_FOR_INTERRUPTS();
	ResetExprContext(interpreter->econtext);
	caller = MemoryContextSwitchTo(interpreter->econtext->ecxt_per_tuple_memory);
	for (int i = 0; i < list_length(interpreter->args); i++)
	{
		slot->tts_isnull[i] = tx_vector_isnull(args[i], row);
		slot->tts_values[i] = slot->tts_isnull[i] ? 0 : tx_vector_datum(args[i], row);
	}
	value = ExecEvalExpr(interpreter->state, interpreter->econtext, isnull);
	MemoryContextSwitchTo(caller);
	return *isnull ? 0 : tx_vector_entry(value, interpreter->typlen, interpreter->typbyval);
}

static TxVector *
eval_each_row(TxInterpreter *interpreter, const TxVector *const *args, int count)
{
	TxVector *result = tx_vector_create(count);

	for (int i = 0; i < count; i++)
	{
		bool isnull;

		result->values[i] = interpret(interpreter, args, i, &isnull);
		if (isnull)
			tx_vector_set_null(result, i);
	}
	return result;
}

static const TxVector *
eval_constant(TxInterpreter *interpreter, int count)
{
	TxVector *result = palloc(sizeof(TxVector));

	if (interpreter->constant == NULL || interpreter->constant->nrows < count)
	{
		MemoryContext caller = MemoryContextSwitchTo(interpreter->memo_context);
		const TxVector *one = eval_each_row(interpreter, NULL, 1);
		int length = count > 16 ? TX_GROUP_ROWS : 16;

		if (interpreter->type == NUMERICOID)
			one = tx_vector_as_decimal(one);
		interpreter->constant = tx_vector_take(one, palloc0(length * sizeof(uint16)), length);
		MemoryContextSwitchTo(caller);
	}
	*result = *interpreter->constant;
	result->nrows = count;
	return result;
}

static EntryMemo
create_entry_memo(const TxVector *arg)
{
	return (EntryMemo){arg->dictionary, palloc0(arg->nvalues + 1),
					   tx_vector_create(arg->nvalues + 1)};
}

/*
 * Entries that no row of the set uses are left alone: they might raise an error.  Results that are
 * passed by value are kept for as long as row groups share the dictionary.
 */
static TxVector *
eval_each_code(TxInterpreter *interpreter, const TxVector *arg)
{
	int null_code = arg->nvalues;
	uint16 *codes = palloc(arg->nrows * sizeof(uint16));
	EntryMemo memo;
	TxVector *result;

	if (!interpreter->typbyval || arg->dictionary.place == 0)
		memo = create_entry_memo(arg);
	else if (tx_vector_has_dictionary(arg, interpreter->entries.dictionary))
		memo = interpreter->entries;
	else
	{
		MemoryContext caller = MemoryContextSwitchTo(interpreter->memo_context);

		memo = interpreter->entries = create_entry_memo(arg);
		memo.results->isnull = palloc0(memo.results->nrows);
		MemoryContextSwitchTo(caller);
	}

	for (int i = 0; i < arg->nrows; i++)
	{
		int code = codes[i] = tx_vector_isnull(arg, i) ? null_code : arg->codes[i];
		bool isnull;

		if (likely(memo.known[code]))
			continue;
		memo.results->values[code] = interpret(interpreter, &arg, i, &isnull);
		memo.known[code] = true;
		if (isnull)
			tx_vector_set_null(memo.results, code);
	}
	result = tx_vector_take(memo.results, codes, arg->nrows);
	if (result->isnull != NULL && memchr(result->isnull, true, result->nrows) == NULL)
		result->isnull = NULL;
	if (!interpreter->typbyval)
	{
		result->form = TX_VECTOR_DICTIONARY;
		result->values = memo.results->values;
		result->nvalues = memo.results->nrows;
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
recall(TxInterpreter *interpreter, const TxVector *arg, int row)
{
	uint64 value = arg->values[row];
	uint64 step = interpreter->step;
	MemoEntry *entry = &interpreter->memo[(step == 1 ? value : value / step * 2) % MEMO_ENTRIES];
	Oid type = only_argument(interpreter)->atttypid;
	MemoEntry fresh;

	if (covers(entry, value))
		return entry[0];
	if (step > 1 && covers(entry + 1, value))
		return entry[1];

	fresh.value = interpret(interpreter, &arg, row, &fresh.isnull);
	find_span(value, type == TIMESTAMPTZOID, step, &fresh);
	if (!fresh.isnull && !interpreter->typbyval)
	{
		Size size = datumGetSize(fresh.value, false, interpreter->typlen);

		if (size > MEMO_MAX_VALUE_BYTES)
			return fresh;
		fresh.value = PointerGetDatum(memcpy(MemoryContextAlloc(interpreter->memo_context, size),
											 DatumGetPointer(fresh.value), size));
	}
	if (!covers(&fresh, value - value % step))
		entry++;
	*entry = fresh;
	return fresh;
}

static TxVector *
eval_with_memo(TxInterpreter *interpreter, const TxVector *arg)
{
	TxVector *result = tx_vector_create(arg->nrows);
	MemoEntry last = {0};
	MemoEntry of_null = {0};

	if (interpreter->memo == NULL)
		interpreter->memo =
			MemoryContextAllocZero(interpreter->memo_context, MEMO_ENTRIES * sizeof(MemoEntry));

	for (int i = 0; i < arg->nrows; i++)
	{
		if (unlikely(tx_vector_isnull(arg, i)))
		{
			if (of_null.span++ == 0)
				of_null.value = interpret(interpreter, &arg, i, &of_null.isnull);
			result->values[i] = of_null.value;
			if (of_null.isnull)
				tx_vector_set_null(result, i);
			continue;
		}
		if (!covers(&last, arg->values[i]))
			last = recall(interpreter, arg, i);
		result->values[i] = last.value;
		if (unlikely(last.isnull))
			tx_vector_set_null(result, i);
	}
	return result;
}

const TxVector *
tx_interpreter_run(TxInterpreter *interpreter, const TxVector *const *args, int count,
				   uint64 frame_id)
{
	int nargs = list_length(interpreter->args);
	TxVector *result;

	if (nargs == 0)
		return eval_constant(interpreter, count);

	/* Not within a frame, since its vectors may point into the memo. */
	if (interpreter->memo_frame != frame_id &&
		interpreter->memo_context->mem_allocated > MEMO_MAX_BYTES)
		tx_interpreter_forget(interpreter);
	interpreter->memo_frame = frame_id;

	if (nargs == 1 && args[0]->form == TX_VECTOR_DICTIONARY)
		result = eval_each_code(interpreter, args[0]);
	else if (nargs == 1 && only_argument(interpreter)->attbyval &&
			 (interpreter->memo != NULL || count > 16))
		result = eval_with_memo(interpreter, args[0]);
	else
		result = eval_each_row(interpreter, args, count);
	return interpreter->type == NUMERICOID ? tx_vector_as_decimal(result) : result;
}
