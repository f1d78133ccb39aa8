/*
 * automaton.h
 *	  Deterministic automata for parts of a regular expression, built as strings need them.
 */
#ifndef TX_AUTOMATON_H
#define TX_AUTOMATON_H

#include "expr/kernels/regex.h"
#include "expr/kernels/regex_tree.h"

/* Sorts characters into classes that match the same atoms.  One serves all automata of a tree. */
typedef struct TxAlphabet TxAlphabet;
typedef struct TxAutomaton TxAutomaton;

/* These live in the current memory context. */
extern TxAlphabet *tx_alphabet_create(const TxRegexTree *tree, Oid collation);

/* For a sequence of nodes, which may start `anywhere` in a string.  NULL if it is too large. */
extern TxAutomaton *tx_automaton_create(TxAlphabet *alphabet, List *nodes, bool anywhere);

/* Whether some match starts at offset zero. */
extern TxMatch tx_automaton_test(TxAutomaton *automaton, TxText text);

/*
 * The end of the longest match from `start` that ends at `limit` or before.  Each byte that it
 * reads is taken from `*effort`; once that is negative, the answer is unknown.
 */
extern TxMatch tx_automaton_longest(TxAutomaton *automaton, TxText text, int start, int limit,
									int64 *effort, int *end);

/* The first offset from `start` on, past zero, at which a match may start; or the length. */
extern int tx_automaton_next_start(TxAutomaton *automaton, TxText text, int start);

#endif
