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

/* Walks over those of a source's files that have row groups within a spec's bounds. */
typedef struct TxFileRange
{
	const TxFile *file;
	TxFileReader *reader;
	int group; /* groups from this one up to end_group may have keys within the bounds */
	int end_group;
} TxFileRange;

/*
 * The range starts zeroed, and must not be stepped again after false.  Files are opened in the
 * current memory context.  What is left out is counted in the spec's stats, if it has any.
 */
extern bool tx_range_next_file(const TxView *view, const TxMergeSource *source,
							   const TxReadSpec *spec, TxFileRange *range);

/* Places first .. end - 1 in a run's order, which this brings up to date, are within the bounds. */
extern void tx_range_places(const TxView *view, const TxMergeSource *source, const TxReadSpec *spec,
							int *first, int *end);

#endif
