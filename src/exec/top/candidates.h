/*
 * candidates.h
 *	  The rows that may yet be among the first `wanted` in some order.
 *
 * Rows are added without being ordered.  When they have grown by a quarter, a selection finds the
 * last one that is wanted and drops those after it, so a row costs the same whatever the limit.
 * Of a row that lies in a file only the sort keys and the place are kept.
 */
#ifndef TX_CANDIDATES_H
#define TX_CANDIDATES_H

#include "vector/frame.h"
#include "vector/order.h"

typedef struct TxCandidates TxCandidates;

/* In the current memory context.  `desc` describes the frames' columns. */
extern TxCandidates *tx_candidates_create(TupleDesc desc, TxSortKey *keys, int nkeys,
										  bool with_ties);

/* Starts, or starts again. */
extern void tx_candidates_reset(TxCandidates *candidates, int64 wanted);

/*
 * `keys` are dense vectors of the rows' sort keys.  Returns the keys of the last wanted row if it
 * has just been found, valid until the next call; otherwise NULL.  Leaves garbage in the current
 * memory context.
 */
extern const NullableDatum *tx_candidates_add(TxCandidates *candidates, const TxRowSet *rows,
											  const TxVector *const *keys);

extern int tx_candidates_compare(const TxCandidates *candidates, const NullableDatum *a,
								 const NullableDatum *b);
extern Size tx_candidates_memory(const TxCandidates *candidates);

/* Ends the adding.  Rows after `bound`, if that is given, are not wanted either. */
extern void tx_candidates_close(TxCandidates *candidates, const NullableDatum *bound);

/* The rows, in no order; NULL at the end. */
extern TxFrame *tx_candidates_next(TxCandidates *candidates);

#endif
