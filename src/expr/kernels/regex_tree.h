/*
 * regex_tree.h
 *	  A parsed regular expression.
 */
#ifndef TX_REGEX_TREE_H
#define TX_REGEX_TREE_H

#include "nodes/pg_list.h"

#include "expr/kernels/text.h"

#define TX_MAX_ATOMS 128
#define TX_UNBOUNDED (-1)

/* What matches one character: a plain one, a dot, a class or a bracket expression. */
typedef struct TxRegexAtom
{
	TxText source;
	enum
	{
		TX_ATOM_LITERAL, /* just the bytes of `source` */
		TX_ATOM_ANY,
		TX_ATOM_OTHER /* the server is asked about each character */
	} kind;
} TxRegexAtom;

typedef enum TxRegexNodeKind
{
	TX_REGEX_ATOM,
	TX_REGEX_BEGIN,
	TX_REGEX_END,
	TX_REGEX_SEQUENCE,
	TX_REGEX_CHOICE,
	TX_REGEX_REPEAT,
	TX_REGEX_GROUP /* one that captures */
} TxRegexNodeKind;

typedef struct TxRegexNode
{
	TxRegexNodeKind kind;
	List *children;
	int number; /* of an atom or a group */
	int min;
	int max;
} TxRegexNode;

typedef struct TxRegexTree
{
	TxRegexNode *root; /* a sequence or a choice */
	TxRegexAtom atoms[TX_MAX_ATOMS];
	int natoms;
	int ngroups;
	bool ignore_case;
	bool loose;	 /* constraints were left out, so that it matches more than the pattern */
	bool greedy; /* the longest match is always the one */
} TxRegexTree;

/* False if something in the pattern is not understood.  The tree points into the pattern. */
extern bool tx_regex_parse(TxRegexTree *tree, TxText pattern, bool ignore_case);

#endif
