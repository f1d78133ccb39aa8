/*
 * like.c
 *	  Splits LIKE patterns into their literal parts, and matches those; the kernels for ILIKE.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/formatting.h"

#include "expr/kernels/like.h"

void
tx_like_compile(TxLikePattern *pattern, TxText source)
{
	const char *next = source.bytes;
	const char *end = next + source.length;
	char *out = palloc(source.length + 1);
	int allocated = 4;
	TxLikePiece *piece;

	*pattern = (TxLikePattern){.utf8 = GetDatabaseEncoding() == PG_UTF8, .npieces = 1};
	pattern->pieces = piece = palloc(sizeof(TxLikePiece) * allocated);
	*piece = (TxLikePiece){.literal = {out, 0}};

	for (; next < end; next++)
	{
		if (*next == '%' || *next == '_')
		{
			if (pattern->npieces == 1 || piece->literal.length > 0)
			{
				if (pattern->npieces == allocated)
					pattern->pieces =
						repalloc_huge(pattern->pieces, sizeof(TxLikePiece) * (allocated *= 2));
				piece = &pattern->pieces[pattern->npieces++];
				*piece = (TxLikePiece){.literal = {out, 0}};
			}
			piece->after_percent |= *next == '%';
			piece->underscores += *next == '_';
			continue;
		}

		/* Only the server knows which rows make a dangling escape an error. */
		if (*next == '\\' && ++next == end)
		{
			*pattern = (TxLikePattern){0};
			return;
		}
		*out++ = *next;
		if (++piece->literal.length > pattern->longest.length)
			pattern->longest = piece->literal;
	}
	pattern->understood = true;
	if (!tx_encoding_is_simple())
		*pattern = (TxLikePattern){0};
}

/* The offset after so many characters, or -1. */
static inline int
skip_characters(TxText text, int at, int count, bool utf8)
{
	for (; count > 0; count--)
	{
		if (at == text.length)
			return -1;
		do
			at++;
		while (utf8 && at < text.length && (text.bytes[at] & 0xC0) == 0x80);
	}
	return at;
}

static inline bool
has_at(TxText text, int at, TxText literal)
{
	return literal.length <= text.length - at &&
		   (literal.length == 0 || (text.bytes[at] == literal.bytes[0] &&
									memcmp(text.bytes + at, literal.bytes, literal.length) == 0));
}

/* Matches the pieces up to the next percent sign, and moves past them; returns the offset or -1. */
static inline int
match_rigid(const TxLikePattern *pattern, const TxLikePiece **piece, TxText text, int at)
{
	for (; *piece < pattern->pieces + pattern->npieces && !(*piece)->after_percent; (*piece)++)
	{
		at = skip_characters(text, at, (*piece)->underscores, pattern->utf8);
		if (at < 0 || !has_at(text, at, (*piece)->literal))
			return -1;
		at += (*piece)->literal.length;
	}
	return at;
}

/* What lies between two percent signs is best matched as early as it can be. */
bool
tx_like_matches(const TxLikePattern *pattern, TxText text)
{
	const TxLikePiece *end = pattern->pieces + pattern->npieces;
	const TxLikePiece *piece = pattern->pieces;
	int at = match_rigid(pattern, &piece, text, 0);

	while (at >= 0 && piece < end)
	{
		const TxLikePiece *loose = piece;
		int from = skip_characters(text, at, loose->underscores, pattern->utf8);

		if (from < 0)
			return false;
		if (loose + 1 == end)
			return text.length - from >= loose->literal.length &&
				   has_at(text, text.length - loose->literal.length, loose->literal);
		do
		{
			if ((from = tx_text_find(text, loose->literal, from)) < 0)
				return false;
			CHECK_FOR_INTERRUPTS();
			piece = loose + 1;
			at = match_rigid(pattern, &piece, text, from++ + loose->literal.length);
		} while (at < 0 || (piece == end && at < text.length));
	}
	return at == text.length;
}

bool
tx_like_is_containment(const TxLikePattern *pattern)
{
	const TxLikePiece *pieces = pattern->pieces;

	return pattern->npieces == 3 && pieces[0].literal.length == 0 &&
		   pieces[2].literal.length == 0 && pieces[1].underscores + pieces[2].underscores == 0;
}

typedef struct LikeState
{
	TxLikePattern pattern;
	bool only_ascii_has_case;
} LikeState;

/* The server puts both sides in lower case.  In encodings of one byte its releases differ on how.
 */
static const LikeState *
get_state(TxKernelCall *call)
{
	TxText source = tx_text_arg(call, 1, 0);
	MemoryContext caller;
	LikeState *state;

	if (call->state != NULL)
		return call->state;
	state = call->state = MemoryContextAllocZero(call->context, sizeof(LikeState));
	if (!tx_collation_is_bytewise(call->collation) ||
		!tx_collation_has_ascii_case(call->collation) ||
		(GetDatabaseEncoding() != PG_UTF8 && !tx_text_is_ascii(source)))
		return state;
	source.bytes = str_tolower(source.bytes, source.length, call->collation);
	source.length = (int) strlen(source.bytes);
	state->only_ascii_has_case = tx_collation_has_c_case(call->collation);
	caller = MemoryContextSwitchTo(call->context);
	tx_like_compile(&state->pattern, source);
	MemoryContextSwitchTo(caller);
	return state;
}

/* The action says whether it is negated. */
static const TxVector *
ilike(TxKernelCall *call)
{
	const LikeState *state = get_state(call);
	TxVector *result = tx_vector_create(call->count);
	TxTextSink scratch = tx_text_sink(1);

	if (!state->pattern.understood)
		return NULL;
	for (int i = 0; i < call->count; i++)
	{
		TxText text = tx_text_arg(call, 0, i);
		char *lower = tx_text_reserve(&scratch, pg_nextpower2_32(text.length + 1));

		if (tx_text_fold_ascii(text, false, lower) || state->only_ascii_has_case)
			result->values[i] = tx_like_matches(&state->pattern, (TxText){lower, text.length}) !=
								call->kernel->action;
		else
			result->values[i] = tx_defer(call, i);
	}
	return result;
}

/* Plain LIKE with a constant pattern is a predicate (expr/predicate.h). */
const TxKernel tx_like_kernels[] = {
	{F_TEXTICLIKE, ilike, TX_SAFE | TX_CONSTANT(1), false},
	{F_TEXTICNLIKE, ilike, TX_SAFE | TX_CONSTANT(1), true},
	{F_BPCHARICLIKE, ilike, TX_SAFE | TX_CONSTANT(1), false},
	{F_BPCHARICNLIKE, ilike, TX_SAFE | TX_CONSTANT(1), true},
	{InvalidOid},
};
