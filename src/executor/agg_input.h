/*
 * agg_input.h
 *	  What the vector aggregate and the vector join read: a child's output, by batches.
 *
 * Scans of txtable tables and vector joins, directly below or under an Append, offer their batches.
 * The rows of any other plan are collected into batches.  Columns go by position in the child's
 * target list.
 */
#ifndef TX_AGG_INPUT_H
#define TX_AGG_INPUT_H

#include "executor/scanner.h"

/* Some rows of the current batch; at least one. */
typedef struct TxRowSet
{
	int count;
	int first;			/* if rows is NULL: first .. first + count - 1 */
	const uint16 *rows; /* ascending */
	uint64 id;			/* different for each set */
} TxRowSet;

/* Yields a column of the sender's current batch, by position in its target list. */
typedef const TxVector *(*TxColumnReader)(PlanState *sender, int column);

/* What a node hands over instead of a row. */
typedef struct TxOffer
{
	PlanState *sender;
	TxSlice slice;
	TxColumnReader read_column; /* NULL if the slice has a batch */
	List *tlist;				/* Vars that say where the consumer's columns are */
} TxOffer;

/* Returns a marker, which the sender returns as its slot. */
extern TupleTableSlot *tx_offer_batch(PlanState *sender, const TxSlice *slice,
									  TxColumnReader read_column);

/* If the slot is the marker, a node between sender and consumer passes it on as its own. */
extern bool tx_offer_relay(TupleTableSlot *slot, PlanState *relay);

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
	TxOffer offer;
	const TxVector **columns;
} TxAggInput;

extern TxAggInput *tx_agg_input_create(PlanState *child);

/* Moves `current` on to the next rows, no more than `limit` and all of one batch. */
extern bool tx_agg_input_next(TxAggInput *input, int limit);

/* Starts again.  `changed` is the consumer's chgParam. */
extern void tx_agg_input_rescan(TxAggInput *input, Bitmapset *changed);

/* The same for a child that is not read by batches. */
extern void tx_rescan_child(PlanState *child, Bitmapset *changed);

/* These allocate in the current memory context. */

/* The rows at these positions (ascending) of a set. */
extern TxRowSet tx_agg_input_subset(TxAggInput *input, const TxRowSet *set, const uint16 *positions,
									int count);

/* A vector with one entry for each row of the set. */
extern const TxVector *tx_agg_input_column(TxAggInput *input, int column, const TxRowSet *set);

/* The same for a list of columns, and the current rows. */
extern const TxVector **tx_agg_input_columns(TxAggInput *input, List *columns);

/* Statistics of the chunk that holds the batch's rows, and maybe others.  False if it has none. */
extern bool tx_agg_input_stats(TxAggInput *input, int column, TxChunkStats *stats);

extern TxVector *tx_vector_create(int nrows);
extern TxVector *tx_vector_take(const TxVector *vector, const uint16 *rows, int count);

/* A numeric vector as a decimal one, if all values fit and have one scale; otherwise as it is. */
extern const TxVector *tx_vector_as_decimal(const TxVector *vector);

/* A value as a vector holds it: detoasted, and a copy if it is passed by reference. */
extern Datum tx_vector_entry(Datum value, int16 typlen, bool typbyval);

#endif
