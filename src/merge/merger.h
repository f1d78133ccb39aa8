/*
 * merger.h
 *	  Records of several sources, unmerged, in order of key and then of age.
 *
 * The reader folds this stream into rows; clustering writes it out as it is.
 */
#ifndef TX_MERGER_H
#define TX_MERGER_H

#include "merge/marks.h"

/* Consecutive records of one batch; valid until the merger's next step. */
typedef struct TxRecords
{
	TxBatch *batch;
	int first;
	int count;

	/*
	 * Each is the only record of its key in the whole stream.  Otherwise count is one, and
	 * starts_key and ends_key say where it stands among its key's records.
	 */
	bool alone;
	bool starts_key;
	bool ends_key;

	/* Their version, or -1 if the version column has it.  Own writes have TX_VERSION_MAX. */
	TxVersion version;
} TxRecords;

typedef struct TxMerger TxMerger;

/* Of the spec, this uses the bounds and the statistics. */
extern TxMerger *tx_merger_begin(TxView *view, const TxReadSpec *spec);

/*
 * Sources are added before the first step: the records that are above `after` and that the view's
 * visibility shows.
 */
extern void tx_merger_add_delta(TxMerger *merger, const TxFile *file, TxVersion after);
extern void tx_merger_add_tail(TxMerger *merger, int bucket, TxVersion after);
extern void tx_merger_add_own_writes(TxMerger *merger, int bucket);

extern bool tx_merger_next(TxMerger *merger, TxRecords *records);
extern void tx_merger_end(TxMerger *merger);

/* For the reader: a merger in the pool's memory, which ends with the pool. */
struct TxBatchPool;
struct TxMergeSource;
extern TxMerger *tx_merger_begin_in(struct TxBatchPool *pool, TxView *view, const TxReadSpec *spec);

/* False if it is clear at once that the source has nothing to merge. */
extern bool tx_merger_add_source(TxMerger *merger, const struct TxMergeSource *source);

/*
 * Before any source is added.  The stream then has only the records that marks leave to be merged.
 * A step may yield none, so that the caller gets to see what has gone straight to the slices, or to
 * the consumer of pairs.
 */
struct TxPairs;
struct TxSlices;
extern void tx_merger_use_marks(TxMerger *merger, TxMarker *marker, TxPartialsUse partials,
								struct TxSlices *slices,
								void (*consume_pairs)(void *arg, const struct TxPairs *pairs),
								void *arg);

#endif
