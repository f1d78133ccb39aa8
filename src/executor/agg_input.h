/*
 * agg_input.h
 *	  What the vector aggregate reads: its child's output, by batches.
 *
 * Scans of txtable tables, directly below or under an Append, hand over their slices.  The rows of
 * any other plan are collected into batches.  Columns go by position in the child's target list.
 */
#ifndef TX_AGG_INPUT_H
#define TX_AGG_INPUT_H

#include "executor/source.h"

/* Some rows of the current batch; at least one. */
typedef struct TxRowSet
{
	int count;
	int first;			/* if rows is NULL: first .. first + count - 1 */
	const uint16 *rows; /* ascending */
	uint64 id;			/* different for each set */
} TxRowSet;

typedef struct TxAggInput
{
	PlanState *child;
	TupleDesc desc;
	TxRowSet current;
	MemoryContext scratch; /* lives as long as `current` */

	/* The rest is private. */
	MemoryContext context;
	TxRowSet rest; /* of the batch */
	uint64 nsets;
	bool exhausted;
	bool has_slice;
	bool slice_waits;
	TxSlice slice;
	List *slice_columns;
	const TxVector **columns;
} TxAggInput;

extern TxAggInput *tx_agg_input_create(PlanState *child);

/* Moves `current` on to the next rows, no more than `limit` and all of one batch. */
extern bool tx_agg_input_next(TxAggInput *input, int limit);

/* To be called when the child is rescanned. */
extern void tx_agg_input_restart(TxAggInput *input);

/* These allocate in the current memory context. */

/* The rows at these positions (ascending) of a set. */
extern TxRowSet tx_agg_input_subset(TxAggInput *input, const TxRowSet *set, const uint16 *positions,
									int count);

/* A vector with one entry for each row of the set. */
extern const TxVector *tx_agg_input_column(TxAggInput *input, int column, const TxRowSet *set);

/* Statistics of the chunk that holds the batch's rows, and maybe others.  False if it has none. */
extern bool tx_agg_input_stats(TxAggInput *input, int column, TxChunkStats *stats);

extern TxVector *tx_vector_create(int nrows);
extern TxVector *tx_vector_take(const TxVector *vector, const uint16 *rows, int count);

/* A numeric vector as a decimal one, if all values fit and have one scale; otherwise as it is. */
extern const TxVector *tx_vector_as_decimal(const TxVector *vector);

/* A value as a vector holds it: detoasted, and a copy if it is passed by reference. */
extern Datum tx_vector_entry(Datum value, int16 typlen, bool typbyval);

#endif
