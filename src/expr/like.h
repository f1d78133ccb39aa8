/*
 * like.h
 *	  LIKE patterns that are literal text and percent signs, matched byte by byte.
 */
#ifndef TX_LIKE_H
#define TX_LIKE_H

typedef struct TxLiteral
{
	const char *bytes;
	int length;
} TxLiteral;

typedef struct TxLikePattern
{
	bool bytewise; /* the database's encoding allows it; if not, nothing else is set */
	bool complete; /* it has no underscore, so tx_like_matches() may be used */
	int nliterals; /* the text between wildcards; the first and the last may be empty */
	TxLiteral *literals;
	TxLiteral longest; /* every match contains it */
} TxLikePattern;

/* Allocates in the current memory context. */
extern void tx_like_compile(TxLikePattern *pattern, const text *source);

extern bool tx_like_matches(const TxLikePattern *pattern, const char *bytes, int length);

/* Whether containing the longest literal is all that the pattern asks. */
extern bool tx_like_is_containment(const TxLikePattern *pattern);

#endif
