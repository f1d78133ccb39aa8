/*
 * like.h
 *	  LIKE patterns, matched byte by byte.
 */
#ifndef TX_LIKE_H
#define TX_LIKE_H

#include "expr/kernels/text.h"

/* The text between wildcards, and the wildcards before it. */
typedef struct TxLikePiece
{
	bool after_percent;
	int underscores;
	TxText literal; /* only the first and the last may be empty */
} TxLikePiece;

typedef struct TxLikePattern
{
	bool understood; /* if not, nothing else is set */
	bool utf8;
	int npieces;
	TxLikePiece *pieces; /* no wildcard comes before the first */
	TxText longest;		 /* every match contains it */
} TxLikePattern;

/* Allocates in the current memory context. */
extern void tx_like_compile(TxLikePattern *pattern, TxText source);

extern bool tx_like_matches(const TxLikePattern *pattern, TxText text);

/* Whether containing the longest literal is all that the pattern asks. */
extern bool tx_like_is_containment(const TxLikePattern *pattern);

#endif
