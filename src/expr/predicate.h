/*
 * predicate.h
 *	  One test of a *subject*, applied to its vector or, if it is a column, to statistics.
 *
 * The clause is one of these, with the subject first: a NULL test, a comparison with an operand,
 * "= ANY" or "<> ALL" of an array, or [NOT] LIKE; a boolean column or its negation, or a comparison
 * of two columns.  It may also be an operand alone.  A predicate tells only where it is true, and
 * no value can make it raise an error, but see tx_predicate_may_fail().
 */
#ifndef TX_PREDICATE_H
#define TX_PREDICATE_H

#include "expr/comparison.h"
#include "expr/int_range.h"
#include "expr/kernels/like.h"
#include "expr/operand.h"
#include "vector/frame.h"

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

#define TX_UNTESTED 2

typedef struct TxPredicate
{
	TxPredicateKind kind;
	Expr *subject;	  /* or NULL */
	AttrNumber attno; /* if that is a column; else zero */
	Var *other;		  /* the second of two columns */
	bool negate;
	bool never_null;
	TxComparison comparison;
	Expr *operand_expr; /* or NULL */

	/* The rest is set up by tx_predicate_init(). */
	TxOperand operand;
	Oid collation;
	FmgrInfo function; /* btree support, or LIKE */
	FmgrInfo order;	   /* of an array's elements */
	FmgrInfo hash;	   /* of operands, if the column has Bloom filters */
	bool integers;
	bool strings;		  /* text or char(n), which are equal if their bytes are */
	TxCollator *collator; /* unless their bytes order them too */

	bool awaits_row; /* see tx_expr_pool_await_rows() */

	/* From the operand's value in this pass, all in `context`. */
	MemoryContext context;
	bool evaluated;
	TxVerdict settled;	   /* for every row, NULLs included */
	bool has_null_operand; /* among an array's elements */
	int nvalues;
	Datum *values; /* ascending */
	uint64 *hashes;
	TxLikePattern pattern;

	/* The same as integers, or as decimals of this scale. */
	int scale;
	TxIntRange range;
	int nmembers;
	int64 *members;

	/* For the entries of the last dictionary: 1, 0 or TX_UNTESTED. */
	TxDictionaryId dictionary;
	uint8 *answers;
	int answers_allocated;
	int nuntested;
} TxPredicate;

/* The rows of a frame that a filter works on: those from first to end - 1 that a mask keeps. */
typedef struct TxFilterRows
{
	TxFrame *frame;
	int first;
	int end;
} TxFilterRows;

/* A comparison whose left side reads no column, turned round if it can be. */
extern Expr *tx_subject_first(Expr *clause);

/* Takes the clause apart; false if it is not of these forms.  Operands are not examined. */
extern bool tx_predicate_parse(TxPredicate *predicate, Expr *clause);

/* The schema may be NULL.  `context` is the one that is reset at each tx_predicate_reset(). */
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
extern TxVerdict tx_predicate_judge(TxPredicate *predicate, TxFileReader *file, int group,
									AttrNumber attno);

/*
 * These clear the mask (vector/mask.h) for the rows that fail.  It has been evaluated, and is not
 * settled.  The first is for a subject that is a column.  The second takes the subject's vector,
 * and the other column's or NULL; unless `whole`, they are valid only where the mask is set.
 */
extern void tx_predicate_apply(TxPredicate *predicate, const TxFilterRows *rows, uint8 *mask);
extern void tx_predicate_test(TxPredicate *predicate, const TxVector *vector, const TxVector *other,
							  int first, int count, bool whole, uint8 *mask);

/* The server's LIKE may come to a stray escape in an evaluated pattern. */
static inline bool
tx_predicate_may_fail(const TxPredicate *predicate)
{
	return predicate->kind == TX_PREDICATE_LIKE && !predicate->pattern.understood;
}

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
