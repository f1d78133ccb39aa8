/*
 * fences.h
 *	  Keys that cut sources into pieces of about a row group, found without reading any rows.
 */
#ifndef TX_FENCES_H
#define TX_FENCES_H

#include "merge/reader.h"

/* Where a piece starts. */
typedef struct TxFence
{
	int64 prefix;
	const Datum *key;
	int rows;
	bool in_base;
} TxFence;

typedef struct TxFences TxFences;

/* The fences of a list of TxMergeSource within the spec's bounds, in the current memory context. */
extern TxFences *tx_fences_collect(TxView *view, const TxReadSpec *spec, const List *sources);

/* Removes and returns the highest, or NULL. */
extern const TxFence *tx_fences_pop(TxFences *fences);

#endif
