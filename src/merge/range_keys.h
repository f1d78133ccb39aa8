/*
 * range_keys.h
 *	  Lists the keys of a short range, or the first few of a long one, for looking them up.
 *
 * For a handful of rows, that is several times quicker than a reader, which decodes whole chunks.
 * Files are opened through a lookup in the same view, which keeps them for the next call.
 */
#ifndef TX_RANGE_KEYS_H
#define TX_RANGE_KEYS_H

#include "merge/lookup.h"

#define TX_SHORT_RANGE_RECORDS 32

/*
 * The distinct keys of the records within the spec's buckets and bounds, ascending and one after
 * another; not all of them need be live.  Returns how many, or -1 if the sources have more than
 * TX_SHORT_RANGE_RECORDS together.  Sets `rows` if those are all the records.  Allocates in
 * the current memory context.
 */
extern int tx_range_keys(TxView *view, TxLookup *files, const TxReadSpec *spec, Datum **keys,
						 TxBaseRows *rows);

/*
 * The same for the first keys in the spec's direction: at least one and at most `wanted`, unless
 * the range has none.  They ascend all the same.  Sets whether the range may have more.
 */
extern int tx_first_keys(TxView *view, TxLookup *files, const TxReadSpec *spec, int wanted,
						 Datum **keys, bool *more);

#endif
