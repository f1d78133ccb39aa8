/*
 * pacing.h
 *	  Decides when a table is emptied into partitions though memory would let it grow.
 *
 * A table that the processor's cache holds is several times quicker than a large one, and so are
 * the partitions' tables.  Growing pays only if the same groups keep coming back.  No estimate is
 * trusted for that: a sketch counts the distinct groups among those that have left.
 */
#ifndef TX_AGG_PACING_H
#define TX_AGG_PACING_H

#include "exec/aggregate/table.h"

#define TX_SKETCH_BITS 8

typedef struct TxPacing
{
	int64 rows; /* added since the table was empty; its user counts them */

	/* The rest is private. */
	Size limit;
	int appends_left;
	double flushed;
	uint8 sketch[1 << TX_SKETCH_BITS];
} TxPacing;

/* `must_flush` if the groups will go to partitions in the end, however few. */
extern void tx_pacing_start(TxPacing *pacing, bool must_flush);
extern bool tx_pacing_wants_flush(TxPacing *pacing, const TxAggTable *table);

/* The table is about to be emptied.  True if looking keys up in the next one would not pay. */
extern bool tx_pacing_flushed(TxPacing *pacing, const TxAggTable *table);

#endif
