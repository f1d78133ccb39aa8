/*
 * ranking.h
 *	  Reads the most promising row groups ahead of the rest; see TxReadSpec.rank_group.
 *
 * Each gets a pass of its own over its keys, which yields only that group's live rows.  The read
 * that follows leaves those groups out, so every row still comes once.
 *
 * Under an engine that chooses among records, two passes may take the same row from different ones,
 * or only one of them may fold it.  There a visit yields all rows in the group's range of keys, and
 * the read that follows leaves out that range.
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

/* After that: what is left to read of some specs of one bucket.  In the current memory context. */
extern List *tx_ranking_leave_out(const TxRanking *ranking, int bucket, List *specs);

#endif
