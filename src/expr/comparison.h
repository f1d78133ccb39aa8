/*
 * comparison.h
 *	  What an operator means for a column, as far as scans can make use of it.
 */
#ifndef TX_COMPARISON_H
#define TX_COMPARISON_H

#include "access/stratnum.h"

typedef struct TxComparison
{
	Oid column_type; /* its base type */
	Oid operand_type;
	Oid family; /* the default btree family of the column's type */
	Oid collation;
	StrategyNumber strategy;
	bool negate;   /* <>, with the strategy of = */
	Oid equality;  /* the operator, or its negator for <> */
	Oid compare;   /* the family's support function for the two types */
	bool one_type; /* the operand is of the column's type, or can be read as such */

	/* The result is the same under "C", the collation of stored keys and bounds. */
	bool collation_free;
} TxComparison;

/*
 * Describes "column <operator> operand".  False unless the operator, or its negator, is in the
 * default btree family of the column's type.  `operand_type` is that of the expression.
 */
extern bool tx_comparison_describe(TxComparison *comparison, Oid column_type, Oid operator,
								   Oid operand_type, Oid collation);

/* Whether the two sides are ordered as the int64s in their Datums. */
extern bool tx_compares_as_integers(const TxComparison *comparison);

#endif
