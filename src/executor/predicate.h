/*
 * predicate.h
 *	  One test of a column, applied to a row group's statistics or to its vector.
 *
 * The clause is one of these, with the column first: a boolean column or its negation, a NULL
 * test, a comparison with an operand or with another column, "= ANY" or "<> ALL" of an array, or
 * [NOT] LIKE.  It may also be an operand alone.  Only whether it is true matters.
 */
#ifndef TX_PREDICATE_H
#define TX_PREDICATE_H

#include "executor/comparison.h"
#include "executor/int_range.h"
#include "executor/like.h"
#include "executor/operand.h"
#include "merge/batch.h"

typedef enum TxPredicateKind
{
	TX_PREDICATE_OPERAND,
	TX_PREDICATE_NULL,
	TX_PREDICATE_COMPARE,
	TX_PREDICATE_IN,
	TX_PREDICATE_LIKE,
	TX_PREDICATE_COLUMNS
} TxPredicateKind;

typedef enum TxVerdict
{
	TX_PASS_NONE,
	TX_PASS_SOME, /* or unknown */
	TX_PASS_ALL
} TxVerdict;

typedef struct TxPredicate
{
	TxPredicateKind kind;
	AttrNumber attno;
	AttrNumber other_attno;
	bool negate;
	TxComparison comparison;
	Expr *operand_expr; /* or NULL */

	/* The rest is set up by tx_predicate_init(). */
	TxOperand operand;
	Oid collation;
	FmgrInfo function; /* btree support, or LIKE */
	FmgrInfo order;	   /* of an array's elements */
	FmgrInfo hash;	   /* of operands, if the column has Bloom filters */
	bool integers;
	bool bytewise; /* equality is that of the bytes */

	/* From the operand's value in this pass, all in `context`. */
	MemoryContext context;
	bool evaluated;
	TxVerdict settled; /* for every row, NULLs included */
	int nvalues;
	Datum *values; /* ascending */
	uint64 *hashes;
	TxLikePattern pattern;

	/* The same as integers, or as decimals of this scale. */
	int scale;
	TxIntRange range;
	int nmembers;
	int64 *members;
} TxPredicate;

/* The rows of a batch that a filter works on: those from first to end - 1 that a mask keeps. */
typedef struct TxFilterRows
{
	TxBatch *batch;
	int first;
	int end;
} TxFilterRows;

/* Takes the clause apart; false if it is not of these forms.  Operands are not examined. */
extern bool tx_predicate_parse(TxPredicate *predicate, Expr *clause);

/* `context` is the one that is reset at each tx_predicate_reset(). */
extern void tx_predicate_init(TxPredicate *predicate, const TxSchema *schema, PlanState *parent,
							  MemoryContext context);

/* Forgets the operand's value. */
extern void tx_predicate_reset(TxPredicate *predicate);

/*
 * Evaluates the operand, once a pass.  One that can fail is put off unless `reached`, which says
 * that a live row has come this far.  Returns whether it has been evaluated.
 */
extern bool tx_predicate_evaluate(TxPredicate *predicate, bool reached);

/* Which rows of the group pass, going by its statistics.  The predicate has been evaluated. */
extern TxVerdict tx_predicate_judge(TxPredicate *predicate, TxFileReader *file, int group);

/* Clears the mask (kernels.h) for the rows that fail.  It has been evaluated, and is not settled.
 */
extern void tx_predicate_apply(TxPredicate *predicate, const TxFilterRows *rows, uint8 *mask);

/* Orders a value of the column against an operand. */
static inline int
tx_predicate_compare(TxPredicate *predicate, Datum value, Datum operand)
{
	return DatumGetInt32(
		FunctionCall2Coll(&predicate->function, predicate->collation, value, operand));
}

/* Whether the result of a comparison function satisfies the strategy. */
static inline bool
tx_order_satisfies(int order, StrategyNumber strategy)
{
	if (order == 0)
		return strategy != BTLessStrategyNumber && strategy != BTGreaterStrategyNumber;
	return order < 0 ? strategy < BTEqualStrategyNumber : strategy > BTEqualStrategyNumber;
}

/* The index of the first of the operand's values that is not below this one of the column. */
extern int tx_predicate_search(TxPredicate *predicate, Datum value);

#endif
