/*
 * pairs.h
 *	  Takes from a merge, by the group, the keys that have a row in the base and one more record.
 *
 * Under marks, those are nearly all the keys that are left to merge.  The queue would take three
 * steps for each, whose branches cannot be predicted.  Joining source by source needs none.
 */
#ifndef TX_PAIRS_H
#define TX_PAIRS_H

#include "merge/cursor.h"

#define TX_MAX_PAIRS 256

/* Rows of a base's group, and the newer record that each has in one other batch. */
typedef struct TxPairs
{
	TxBatch *base;
	TxBatch *newer;
	int count;
	const uint16 *base_rows;
	const uint16 *newer_rows;
} TxPairs;

typedef void (*TxPairsConsumer)(void *arg, const TxPairs *pairs);

/*
 * cursors[0] is loaded and in a base, and no key is half merged.  The cursors have marks.  They
 * lose the records that are consumed, and any of them may move or end.  False if none did.
 */
extern bool tx_take_pairs(TxCursor **cursors, int ncursors, TxPairsConsumer consume, void *arg);

#endif
