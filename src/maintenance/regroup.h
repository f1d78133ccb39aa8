/*
 * regroup.h
 *	  Collects the slices that a merge yields into row groups, and writes those column by column.
 *
 * Where a new group is a stored one with at most some rows replaced, the chunks that stay the same
 * are copied without being encoded again, and mostly without being decoded.
 */
#ifndef TX_REGROUP_H
#define TX_REGROUP_H

#include "format/writer.h"
#include "merge/batch.h"

/* Consecutive entries of a batch.  All those of one batch come with the same last two. */
typedef struct TxEntries
{
	TxBatch *batch;
	int first;
	int count;
	TxVersion version; /* negative for their own */
	bool as_records;   /* they keep their flags and details, or else become plain upserts */
} TxEntries;

typedef struct TxRegrouper TxRegrouper;

/* Lives in the current memory context. */
extern TxRegrouper *tx_regrouper_create(const TxSchema *schema);

/*
 * Takes as many of the entries as fit the group, and moves past them.  True if it has passed all
 * that it has taken so far on to the writer.  If not, it holds their batches, which no other
 * regrouper may be given meanwhile.
 */
extern bool tx_regrouper_add(TxRegrouper *regrouper, TxWriter *writer, TxEntries *entries);

/* Passes on the rest.  Must come before the writer or the batches' reader ends. */
extern void tx_regrouper_drain(TxRegrouper *regrouper, TxWriter *writer);

#endif
