/*
 * int_range.h
 *	  Turns a comparison with a value of any compatible type into a range of integers.
 *
 * This serves every column whose values are ordered as the int64 in their Datum, and decimals.
 */
#ifndef TX_INT_RANGE_H
#define TX_INT_RANGE_H

#include "access/stratnum.h"
#include "fmgr.h"

#include "vector/mask.h"

/* Whether the column's type is of this kind, and comparisons with the other type follow it. */
extern bool tx_int_range_supports(Oid column_type, Oid operand_type);

/*
 * The values of the column's type for which "value <strategy> operand" holds.  `compare` is the
 * btree support function of the two types.
 */
extern TxIntRange tx_int_range(Oid column_type, StrategyNumber strategy, Oid operand_type,
							   Datum operand, Oid compare);

/* The same for decimals of this scale, and a numeric. */
extern TxIntRange tx_decimal_range(int scale, StrategyNumber strategy, Datum numeric);

#endif
