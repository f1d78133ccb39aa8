/*
 * ranking.h
 *	  Reads the most promising row groups ahead of the rest; see TxReadSpec.rank_group.
 *
 * Each gets a pass of its own over its keys, which yields only that group's live rows.  The read
 * that follows leaves those groups out, so every row still comes once.
 */
#ifndef TX_RANKING_H
#define TX_RANKING_H

#include "merge/reader.h"

typedef struct TxRanking TxRanking;

/*
 * For buckets first .. end - 1, in the current memory context.  Changes the spec to that of the
 * read that follows.  NULL if there is nothing to gain.
 */
extern TxRanking *tx_ranking_begin(TxView *view, TxReadSpec *spec, int first, int end);

/* The caller gets a reference to the batch.  Not to be called again after false. */
extern bool tx_ranking_next(TxRanking *ranking, TxSlice *slice);

#endif
