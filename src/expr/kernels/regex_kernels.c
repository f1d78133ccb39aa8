/*
 * regex_kernels.c
 *	  Kernels for the operators and functions that take a constant regular expression.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/builtins.h"

#include "expr/kernels/regex.h"

/* As a kernel's detail. */
#define IGNORES_CASE 1

#define MAX_ARGS 4
#define MIN_ROWS 100

typedef struct RegexState
{
	TxRegex *regex; /* NULL if it is not understood */
	bool global;
	int rows_seen;
} RegexState;

/* Raises the error that any row would: for the pattern, the flags or the collation. */
static void
try_on_empty_string(const TxKernelCall *call)
{
	LOCAL_FCINFO(fcinfo, MAX_ARGS);
	FmgrInfo function;

	Assert(call->nargs <= MAX_ARGS);
	fmgr_info(call->kernel->function, &function);
	InitFunctionCallInfoData(*fcinfo, &function, call->nargs, call->collation, NULL, NULL);
	for (int i = 0; i < call->nargs; i++)
		fcinfo->args[i] = (NullableDatum){i == 0 ? CStringGetTextDatum("") : tx_arg(call, i, 0)};
	(void) FunctionCallInvoke(fcinfo);
}

/* NULL if the kernel must give way. */
static RegexState *
get_state(TxKernelCall *call, int flags_arg, int groups)
{
	TxText flags = flags_arg < call->nargs ? tx_text_arg(call, flags_arg, 0) : (TxText){"", 0};
	bool ignore_case = call->kernel->detail == IGNORES_CASE;
	RegexState *state = call->state;
	MemoryContext caller;

	if (state == NULL)
		state = call->state = MemoryContextAllocZero(call->context, sizeof(RegexState));
	if (state->rows_seen >= MIN_ROWS)
		return state->regex != NULL ? state : NULL;

	/* A pass of few rows, of which there may be many, does not repay the automata. */
	if ((state->rows_seen += call->count) < MIN_ROWS)
		return NULL;
	try_on_empty_string(call);
	for (int i = 0; i < flags.length; i++)
	{
		if (flags.bytes[i] == 'g')
			state->global = true;
		else if (flags.bytes[i] == 'i' || flags.bytes[i] == 'c')
			ignore_case = flags.bytes[i] == 'i';
		else
			return NULL;
	}
	caller = MemoryContextSwitchTo(call->context);
	state->regex = tx_regex_compile(tx_text_arg(call, 1, 0), ignore_case, call->collation, groups);
	MemoryContextSwitchTo(caller);
	return state->regex != NULL ? state : NULL;
}

/* The action says whether it is negated. */
static const TxVector *
test(TxKernelCall *call)
{
	const RegexState *state = get_state(call, 2, 0);
	TxVector *result = tx_vector_create(call->count);

	if (state == NULL)
		return NULL;
	for (int i = 0; i < call->count; i++)
	{
		TxMatch match = tx_regex_test(state->regex, tx_text_arg(call, 0, i));

		result->values[i] = match != TX_MATCH_UNKNOWN ?
								(match == TX_MATCH) != call->kernel->action :
								tx_defer(call, i);
	}
	return result;
}

/* The action says whether the first group, if there is one, is taken in place of the match. */
static const TxVector *
substring(TxKernelCall *call)
{
	const RegexState *state = get_state(call, 2, call->kernel->action ? 3 : 1);
	TxTextSink sink = tx_text_sink(call->count);
	TxText groups[TX_REGEX_GROUPS];
	int wanted;

	if (state == NULL)
		return NULL;
	wanted = call->kernel->action && tx_regex_ngroups(state->regex) > 0;
	for (int i = 0; i < call->count; i++)
	{
		TxMatch match = tx_regex_search(state->regex, tx_text_arg(call, 0, i), 0, groups);

		if (match == TX_MATCH)
			tx_text_put_part(&sink, call, i, groups[wanted]);
		else if (match == TX_NO_MATCH)
			tx_vector_set_null(sink.vector, i);
		else
			sink.vector->values[i] = tx_defer(call, i);
	}
	return sink.vector;
}

/* A replacement as runs of text, each followed by a group, or by -1. */
typedef struct Insertion
{
	TxText text;
	int group;
} Insertion;

/* Returns how many there are, and sets a bit for each group. */
static int
parse_replacement(TxText source, Insertion *insertions, int *groups)
{
	int count = 0;
	int start = 0;

	*groups = 1;
	for (int i = 0; i + 1 < source.length; i++)
	{
		char next = source.bytes[i + 1];
		int group = next == '&' ? 0 : next >= '1' && next <= '9' ? next - '0' : -1;

		if (source.bytes[i] != '\\' || (group < 0 && next != '\\'))
			continue;
		insertions[count++] =
			(Insertion){tx_text_between(source, start, group < 0 ? i + 1 : i), group};
		*groups |= 1 << Max(group, 0);
		start = ++i + 1;
	}
	if (start < source.length)
		insertions[count++] = (Insertion){tx_text_between(source, start, source.length), -1};
	return count;
}

static inline void
append(StringInfo out, TxText text)
{
	if (text.length > 0)
		appendBinaryStringInfoNT(out, text.bytes, text.length);
}

/* After an empty match, the search goes on a character later. */
static TxMatch
replace_matches(const RegexState *state, TxText text, const Insertion *insertions, int count,
				StringInfo out)
{
	TxText groups[TX_REGEX_GROUPS];
	TxMatch result = TX_NO_MATCH;
	int ngroups = tx_regex_ngroups(state->regex);
	int done = 0;

	resetStringInfo(out);
	for (int from = 0; from <= text.length; from = done + (groups[0].length == 0))
	{
		TxMatch match = tx_regex_search(state->regex, text, from, groups);

		if (match == TX_MATCH_UNKNOWN || out->len > TX_MAX_TEXT_BYTES)
			return TX_MATCH_UNKNOWN;
		if (match == TX_NO_MATCH)
			break;
		result = TX_MATCH;
		append(out, tx_text_between(text, done, (int) (groups[0].bytes - text.bytes)));
		for (int i = 0; i < count; i++)
		{
			append(out, insertions[i].text);
			if (insertions[i].group >= 0 && insertions[i].group <= ngroups)
				append(out, groups[insertions[i].group]);
		}
		done = (int) (groups[0].bytes - text.bytes) + groups[0].length;
		if (!state->global)
			break;
	}
	if (result == TX_MATCH)
		append(out, tx_text_between(text, done, text.length));
	return result;
}

static const TxVector *
replace(TxKernelCall *call)
{
	TxText replacement = tx_text_arg(call, 2, 0);
	Insertion *insertions = palloc((replacement.length / 2 + 1) * sizeof(Insertion));
	int groups;
	int count = parse_replacement(replacement, insertions, &groups);
	const RegexState *state = get_state(call, 3, groups);
	TxTextSink sink = tx_text_sink(call->count);
	StringInfoData out;

	if (state == NULL)
		return NULL;
	initStringInfo(&out);
	for (int i = 0; i < call->count; i++)
	{
		TxText text = tx_text_arg(call, 0, i);
		TxMatch match = replace_matches(state, text, insertions, count, &out);

		if (match == TX_MATCH)
			tx_text_put(&sink, i, (TxText){out.data, out.len});
		else if (match == TX_NO_MATCH)
			tx_text_put_part(&sink, call, i, text);
		else
			sink.vector->values[i] = tx_defer(call, i);
	}
	return sink.vector;
}

/* clang-format off */
#define PATTERN (TX_SAFE | TX_CONSTANT(1))
#define REPLACEMENT (PATTERN | TX_CONSTANT(2) | TX_GROWS(2))

const TxKernel tx_regex_kernels[] = {
	{F_TEXTREGEXEQ, test, PATTERN, false},
	{F_TEXTREGEXNE, test, PATTERN, true},
	{F_TEXTICREGEXEQ, test, PATTERN, false, IGNORES_CASE},
	{F_TEXTICREGEXNE, test, PATTERN, true, IGNORES_CASE},
	{F_BPCHARREGEXEQ, test, PATTERN, false},
	{F_BPCHARREGEXNE, test, PATTERN, true},
	{F_BPCHARICREGEXEQ, test, PATTERN, false, IGNORES_CASE},
	{F_BPCHARICREGEXNE, test, PATTERN, true, IGNORES_CASE},
	{F_REGEXP_LIKE_TEXT_TEXT, test, PATTERN, false},
	{F_REGEXP_LIKE_TEXT_TEXT_TEXT, test, PATTERN | TX_CONSTANT(2), false},
	{F_SUBSTRING_TEXT_TEXT, substring, PATTERN, true},
	{F_REGEXP_SUBSTR_TEXT_TEXT, substring, PATTERN, false},
	{F_REGEXP_REPLACE_TEXT_TEXT_TEXT, replace, REPLACEMENT},
	{F_REGEXP_REPLACE_TEXT_TEXT_TEXT_TEXT, replace, REPLACEMENT | TX_CONSTANT(3)},
	{F_REGEXP_MATCH_TEXT_TEXT, NULL, PATTERN},
	{InvalidOid},
};
/* clang-format on */
