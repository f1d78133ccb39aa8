/*
 * regex.h
 *	  Regular expressions whose meaning is beyond doubt, matched by automata (README.md).
 */
#ifndef TX_REGEX_H
#define TX_REGEX_H

#include "expr/kernels/text.h"

/* The whole match, and the groups that a replacement can name. */
#define TX_REGEX_GROUPS 10

typedef struct TxRegex TxRegex;

typedef enum TxMatch
{
	TX_NO_MATCH,
	TX_MATCH,
	TX_MATCH_UNKNOWN /* only the server can tell, or tell where */
} TxMatch;

/*
 * NULL if the pattern has something that is not understood.  It need not be valid, but the server
 * must have accepted it before it is used.  `groups` has a bit for each of which the place is
 * wanted. It lives in the current memory context.
 */
extern TxRegex *tx_regex_compile(TxText pattern, bool ignore_case, Oid collation, int groups);

extern int tx_regex_ngroups(const TxRegex *regex);

extern TxMatch tx_regex_test(TxRegex *regex, TxText text);

/*
 * Finds the first match that starts at or after an offset, and sets the wanted groups that
 * the pattern has.  A search from zero starts on a new string.
 */
extern TxMatch tx_regex_search(TxRegex *regex, TxText text, int from, TxText *groups);

#endif
