/*
 * like.c
 *	  Splits LIKE patterns into their literal parts, and matches those.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "compat.h"
#include "expr/like.h"

void
tx_like_compile(TxLikePattern *pattern, const text *source)
{
	const char *next = VARDATA_ANY(source);
	const char *end = next + VARSIZE_ANY_EXHDR(source);
	char *out = palloc(end - next + 1);
	int allocated = 4;
	TxLiteral *literal;

	*pattern = (TxLikePattern){.complete = true, .nliterals = 1};
	pattern->literals = literal = palloc(sizeof(TxLiteral) * allocated);
	*literal = (TxLiteral){out, 0};

	for (; next < end; next++)
	{
		if (*next == '%' || *next == '_')
		{
			pattern->complete &= *next == '%';
			if (pattern->nliterals == allocated)
				pattern->literals =
					repalloc_huge(pattern->literals, sizeof(TxLiteral) * (allocated *= 2));
			literal = &pattern->literals[pattern->nliterals++];
			*literal = (TxLiteral){out, 0};
			continue;
		}

		/* Only the server knows which rows make a dangling escape an error. */
		if (*next == '\\' && ++next == end)
		{
			*pattern = (TxLikePattern){0};
			return;
		}
		*out++ = *next;
		if (++literal->length > pattern->longest.length)
			pattern->longest = *literal;
	}

	/* In other encodings, a character's bytes can straddle two others. */
	pattern->bytewise = true;
	if (pg_database_encoding_max_length() > 1 && GetDatabaseEncoding() != PG_UTF8)
		*pattern = (TxLikePattern){0};
}

bool
tx_like_matches(const TxLikePattern *pattern, const char *bytes, int length)
{
	const TxLiteral *first = &pattern->literals[0];
	const TxLiteral *last = &pattern->literals[pattern->nliterals - 1];
	const char *end;

	if (first == last)
		return length == first->length && memcmp(bytes, first->bytes, length) == 0;
	if (length < first->length + last->length)
		return false;

	end = bytes + length - last->length;
	if ((first->length > 0 && memcmp(bytes, first->bytes, first->length) != 0) ||
		(last->length > 0 && memcmp(end, last->bytes, last->length) != 0))
		return false;

	bytes += first->length;
	for (const TxLiteral *literal = first + 1; literal < last; literal++)
	{
		bytes = memmem(bytes, end - bytes, literal->bytes, literal->length);
		if (bytes == NULL)
			return false;
		bytes += literal->length;
	}
	return true;
}

bool
tx_like_is_containment(const TxLikePattern *pattern)
{
	return pattern->complete && pattern->nliterals == 3 && pattern->literals[0].length == 0 &&
		   pattern->literals[2].length == 0;
}
