/*
 * mask.h
 *	  The inner loops of filters.
 *
 * A mask has a byte for each row: 1 while the row passes, then 0.  Each "keep" kernel clears the
 * bytes of the rows that fail its test, or that pass it if `negate` is set.  None can fail, and all
 * but the one on codes may be given entries that hold no valid value.
 */
#ifndef TX_MASK_H
#define TX_MASK_H

#include "access/stratnum.h"

#include "format/vector.h"

/* Both ends are included; empty if low > high. */
typedef struct TxIntRange
{
	int64 low;
	int64 high;
} TxIntRange;

extern void tx_keep_int_range(uint8 *mask, const Datum *values, int count, TxIntRange range,
							  bool negate);

/* The set is ascending. */
extern void tx_keep_int_set(uint8 *mask, const Datum *values, int count, const int64 *set, int size,
							bool negate);

extern void tx_keep_int_pairs(uint8 *mask, const Datum *left, StrategyNumber strategy,
							  const Datum *right, int count, bool negate);

/* low <= value <= high, which NaN never is.  The values are float4 if `narrow`. */
extern void tx_keep_float_range(uint8 *mask, const Datum *values, int count, bool narrow,
								float8 low, float8 high, bool negate);

/* `passes` is a mask of the dictionary's entries. */
extern void tx_keep_codes(uint8 *mask, const uint16 *codes, int count, const uint8 *passes,
						  int nentries);

/* The test is that the row's byte in `flags`, a mask or a vector's isnull, is set. */
extern void tx_keep_flagged(uint8 *mask, const void *flags, int count, bool negate);

extern int tx_mask_count(const uint8 *mask, int count);

extern void tx_mask_from_booleans(uint8 *mask, int count, const Datum *values);
extern void tx_mask_to_booleans(const uint8 *mask, int count, Datum *values);

/* Sets the rows, or else `count` from `first` on, and clears the others between them. */
extern void tx_mask_from_rows(uint8 *mask, int first, const uint16 *rows, int count);

/* Lists the rows in first .. end - 1 that are set, and returns how many. */
#define TX_MASK_SLACK 4 /* entries that it may write past those, if some row is not set */
extern int tx_mask_to_rows(const uint8 *mask, int first, int end, uint16 *rows);

#endif
