/*
 * slices.h
 *	  Gathers the live rows that a merge finds into slices for the reader to hand out.
 *
 * In order, each stretch of rows is a slice.  Otherwise a batch's survivors are noted, and become
 * one slice when the merge has let go of the batch.
 */
#ifndef TX_SLICES_H
#define TX_SLICES_H

#include "merge/bits.h"
#include "merge/layered.h"
#include "merge/reader.h"

typedef struct TxSlices
{
	const TxReadSpec *spec;
	TxBatchPool *pool;
	TxSlice *queue; /* each holds a reference to its batch */
	int first;
	int end;
	int capacity;

	/* Still being filled.  In order, no slice may be taken until they are sealed. */
	TxBatch *folded;
	TxBatch *layered;
	int folded_rows;	 /* the capacity of the next */
	int64 layered_until; /* by the pool's count of batches */
} TxSlices;

extern void tx_slices_init(TxSlices *slices, TxBatchPool *pool, const TxReadSpec *spec);

/* Rows that are live as they are stored.  They are dropped if the spec skips their group. */
extern void tx_slices_add_stored(TxSlices *slices, TxBatch *batch, int first, int count);
extern void tx_slices_add_folded(TxSlices *slices, const TxFolder *folder, const TxRow *row,
								 const TxOrigin *origin);

/*
 * When not in order: the rows of a group that are in neither bitmap, and no others.  Takes over the
 * batch's only reference, and returns how many rows it left out.
 */
extern int tx_slices_add_group(TxSlices *slices, TxBatch *batch, const uint64 *but,
							   const uint64 *nor);

/* False if the spec skips the row. */
extern bool tx_slices_add_layered(TxSlices *slices, const TxFolder *folder, const TxLayer *layers,
								  int nlayers, int32 nfolded);

/* When not in order.  The second makes two layers of each pair, and returns how many are not
 * skipped. */
struct TxPairs;
extern void tx_slices_add_listed(TxSlices *slices, TxBatch *batch, const uint16 *rows, int count);
extern int tx_slices_add_pairs(TxSlices *slices, const TxFolder *folder,
							   const struct TxPairs *pairs, const bytea *mask);

extern void tx_slices_seal(TxSlices *slices);

/* When not in order: the batch's bitmap, for the caller to set bits in.  NULL if it is skipped. */
extern uint64 *tx_slices_survivors(TxSlices *slices, TxBatch *batch);

/* The first slice, or the last if the spec is backward.  The caller gets its reference. */
extern bool tx_slices_take(TxSlices *slices, TxSlice *slice);

#endif
