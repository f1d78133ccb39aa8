/*
 * key_ranges.h
 *	  The key ranges and buckets that a scan's key conditions leave.
 *
 * There is one range for each combination of the prefix's values, except where seeking them all
 * would cost more than reading the rows among them.  There a loose range covers many, and its rows
 * must be tested.  Ranges are disjoint, and come in key order, or against it in a backward scan.
 */
#ifndef TX_KEY_RANGES_H
#define TX_KEY_RANGES_H

#include "exec/scan/scanner.h"
#include "exec/scan/spec.h"

typedef struct TxKeyRanges TxKeyRanges;

extern TxKeyRanges *tx_key_ranges_create(const TxScanSpec *spec, const TxKeyDesc *desc,
										 PlanState *parent);

/* Evaluates the operands.  What follows holds until the current memory context is reset. */
extern void tx_key_ranges_evaluate(TxKeyRanges *ranges);

extern void tx_key_ranges_rewind(TxKeyRanges *ranges);

/*
 * The next range that meets the part, cut to it.  It has a bucket if the part or the conditions
 * leave only one, and is valid until the next call.  One view always gives the same ranges.
 */
extern bool tx_key_ranges_next(TxKeyRanges *ranges, TxView *view, const TxPart *part,
							   TxPart *range);

/* Whether that range is loose; and whether a key in it is one that the conditions allow. */
extern bool tx_key_ranges_is_loose(const TxKeyRanges *ranges);
extern bool tx_key_ranges_allow(const TxKeyRanges *ranges, const Datum *key);

/* Leaves the allowed rows, perhaps none, of a slice of a loose range. */
extern void tx_key_ranges_filter(TxKeyRanges *ranges, TxSlice *slice);

/* Whether any range may have rows in the bucket; and how many buckets may. */
extern bool tx_key_ranges_need_bucket(TxKeyRanges *ranges, int bucket);
extern int tx_key_ranges_count_buckets(TxKeyRanges *ranges);

#endif
