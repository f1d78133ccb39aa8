/*
 * accum.h
 *	  Accumulators: the running counts, sums and extremes from which aggregates are made.
 *
 * An accumulator has an array of fixed-size states, one for each group.  Several aggregates may
 * share one: avg(x) is the sum and the count that sum(x) and count(x) use.
 */
#ifndef TX_AGG_ACCUM_H
#define TX_AGG_ACCUM_H

#include "format/file.h"

/* The group of each row of a set. */
typedef struct TxGroupIds
{
	int count;
	uint32 ngroups;	   /* every id is below this */
	const uint32 *ids; /* NULL if all rows are in group `only` */
	uint32 only;
	int32 *sizes; /* see tx_group_sizes() */
} TxGroupIds;

/* With no more groups than this, a batch is totalled by group before any state is touched. */
#define TX_FEW_GROUPS 256

/* How many of the rows each group has.  Only for few groups. */
extern const int32 *tx_group_sizes(TxGroupIds *groups);

/* The state of sums and extremes: nothing, a decimal, or a Datum or pointer ("boxed"). */
typedef struct TxCell
{
	int64 value;
	int64 form;
} TxCell;

#define TX_CELL_EMPTY 0
#define TX_CELL_BOXED (-1)
#define TX_CELL_FORM(scale) ((scale) + 1)
#define TX_CELL_SCALE(cell) ((int) (cell)->form - 1)

typedef struct TxAccumulator TxAccumulator;

/* Methods are called in a short-lived memory context. */
typedef struct TxAccumulatorKind
{
	Size size;
	const void *empty; /* the first state; NULL for zeros */

	/* `values` is NULL for count(*). */
	void (*add)(TxAccumulator *acc, TxGroupIds *groups, const TxVector *values);

	/* Adds a whole chunk, if its statistics suffice.  May be NULL. */
	bool (*add_chunk)(TxAccumulator *acc, void *state, const TxChunkStats *stats);

	/* The other state is not boxed. */
	void (*merge)(TxAccumulator *acc, void *state, const void *other);

	/* False for NULL. */
	bool (*result)(TxAccumulator *acc, const void *state, Datum *value);

	/* Set if states are cells.  A boxed one is merged by adding its result. */
	void (*add_result)(TxAccumulator *acc, TxCell *cell, Datum value);
} TxAccumulatorKind;

struct TxAccumulator
{
	const TxAccumulatorKind *kind;
	void *states;
	MemoryContext context; /* for what boxed states point to */

	Oid input_type;
	int16 typlen; /* of a result */
	bool typbyval;
	bool greatest; /* max() rather than min() */
	bool careful;  /* a sum of floats has met a huge one */
	Oid collation;
	FmgrInfo fold; /* (state, value) -> state */
};

extern const TxAccumulatorKind tx_count_kind;
extern const TxAccumulatorKind tx_fold_kind;	   /* applies `fold` to each value */
extern const TxAccumulatorKind tx_extreme_kind;	   /* of words, floats and numerics */
extern const TxAccumulatorKind tx_exact_sum_kind;  /* of integers and numerics; yields numeric */
extern const TxAccumulatorKind tx_float_sum_kind;  /* of float8 */
extern const TxAccumulatorKind tx_float_mean_kind; /* of float4 and float8 */

static inline void *
tx_accumulator_state(const TxAccumulator *acc, uint32 group)
{
	return (char *) acc->states + group * acc->kind->size;
}

static inline uint32
tx_group_of(const TxGroupIds *groups, int row)
{
	return groups->ids != NULL ? groups->ids[row] : groups->only;
}

/* A sum of integers, which must not be empty. */
extern int64 tx_exact_sum_int8(const TxCell *cell);

#endif
