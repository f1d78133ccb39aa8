/*
 * range.h
 *	  Which part of a sorted source lies within bounds on the key.
 */
#ifndef TX_RANGE_H
#define TX_RANGE_H

#include "merge/reader.h"
#include "merge/source.h"

static inline bool
tx_key_is_below(const TxKeyDesc *desc, const Datum *key, const TxKeyBound *lower)
{
	return lower->ncolumns > 0 &&
		   tx_key_compare(desc, key, lower->key, lower->ncolumns) < (lower->inclusive ? 0 : 1);
}

static inline bool
tx_key_is_above(const TxKeyDesc *desc, const Datum *key, const TxKeyBound *upper)
{
	return upper->ncolumns > 0 &&
		   tx_key_compare(desc, key, upper->key, upper->ncolumns) > (upper->inclusive ? 0 : -1);
}

/* The first of the source's files that is not wholly below the bound, or else the last. */
extern int tx_range_first_file(const TxView *view, const TxMergeSource *source,
							   const TxKeyBound *lower);

/* The groups first .. end - 1 of the file may have keys within the spec's bounds. */
extern void tx_range_groups(const TxKeyDesc *desc, TxFileReader *file, const TxReadSpec *spec,
							int *first, int *end);

/* Likewise for places in a run's order, which this brings up to date. */
extern void tx_range_places(const TxView *view, const TxMergeSource *source, const TxReadSpec *spec,
							int *first, int *end);

#endif
