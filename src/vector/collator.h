/*
 * collator.h
 *	  Orders strings as a collation does, mostly without asking it.
 *
 * A collation first compares strings by the *ranks* of their characters, in which case and accents
 * play no part.  So where two strings first differ in ASCII characters of different ranks, those
 * decide, unless the language takes some run of characters as one.  The ranks, and that it takes no
 * such runs, are learned by trial once a process has compared enough strings to repay that.
 */
#ifndef TX_COLLATOR_H
#define TX_COLLATOR_H

#include "utils/sortsupport.h"

typedef struct TxCollator TxCollator;

/* It lasts as long as the process.  The collation must be valid. */
extern TxCollator *tx_collator(Oid collation);

/* As varstr_cmp(). */
extern int tx_collate(TxCollator *collator, const char *a, int a_length, const char *b,
					  int b_length);

/* Puts that in the place of the comparator for text. */
extern void tx_collator_support(SortSupport support);

#endif
