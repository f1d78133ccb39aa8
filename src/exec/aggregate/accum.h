/*
 * accum.h
 *	  Accumulators: the running counts, sums and extremes from which aggregates are made.
 *
 * An accumulator has an array of fixed-size states, one for each group.  Several aggregates may
 * share one: avg(x) is the sum and the count that sum(x) and count(x) use.
 */
#ifndef TX_AGG_ACCUM_H
#define TX_AGG_ACCUM_H

#include "nodes/execnodes.h"

#include "exec/partitions.h"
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

/* Is the cell empty or of this form?  One branch, as new groups come at random. */
static inline bool
tx_cell_takes(const TxCell *cell, int64 form)
{
	return (cell->form ^ form) * cell->form == 0;
}

/* The cells' words, as decimals or plain; NULL if one is boxed or their scales differ. */
extern TxVector *tx_cells_as_words(const TxCell *cells, const uint32 *groups, int count,
								   bool decimal);

typedef struct TxAccumulator TxAccumulator;

/* Vectors are dense.  Methods other than `start` are called in a short-lived memory context. */
typedef struct TxAccumulatorKind
{
	Size size;
	const void *empty; /* the first state; NULL for zeros */

	void (*add)(TxAccumulator *acc, TxGroupIds *groups, const TxVector *const *args);

	/* For ascending groups, each of which is asked for once at most. */
	const TxVector *(*result)(TxAccumulator *acc, const uint32 *groups, int count);

	/* The rest may be NULL. */

	/* Adds a whole chunk of the only argument, if its statistics suffice. */
	bool (*add_chunk)(TxAccumulator *acc, void *state, const TxChunkStats *stats);

	/* States on their way to another table.  By default they are results, and are added. */
	const TxVector *(*export)(TxAccumulator *acc, const uint32 *groups, int count);
	void (*merge)(TxAccumulator *acc, TxGroupIds *groups, const TxVector *exported);

	void (*start)(TxAccumulator *acc, PlanState *parent);
	void (*reset)(TxAccumulator *acc);
} TxAccumulatorKind;

struct TxAccumulator
{
	const TxAccumulatorKind *kind;
	int feed;	/* see recipe.h */
	List *args; /* positions among the feed's arguments */
	Oid input_type;
	Oid collation;
	TxColumnType exported;

	/* What they mean is up to the kind. */
	Oid function;
	Aggref *aggref;
	bool greatest;
	bool many_groups;
	int64 low;
	int64 high;

	/* Set in a table's own copy. */
	void *states;
	ExprContext *memory; /* its per-tuple memory has what states point to */
	void *private;
	bool careful; /* a sum of floats has met a huge one */
};

/* accum.c */
extern const TxAccumulatorKind tx_count_kind; /* of rows in which no argument is NULL */
extern const TxAccumulatorKind tx_bits_kind;  /* `function` is int8and, int8or or int8xor */

/* Has no result, but raises the error of the integer type `function` outside low .. high. */
extern const TxAccumulatorKind tx_range_check_kind;

/* extreme.c */
extern const TxAccumulatorKind tx_fold_kind;		 /* state = function(state, value) */
extern const TxAccumulatorKind tx_extreme_kind;		 /* min() or max() of words, floats, numerics */
extern const TxAccumulatorKind tx_fold_extreme_kind; /* and of any other type */

/* sum.c: of integers and numerics; these yield numerics. */
extern const TxAccumulatorKind tx_exact_sum_kind;
extern const TxAccumulatorKind tx_square_sum_kind;

/* sum_float.c */
extern const TxAccumulatorKind tx_float_sum_kind;  /* of float8 */
extern const TxAccumulatorKind tx_float_mean_kind; /* of float4 and float8 */

/* Of one or two floats.  Yields the server's transition state for variances and regressions. */
extern const TxAccumulatorKind tx_moments_kind;

/* quantile.c: `aggref` is percentile_cont() or percentile_disc(), of one fraction. */
extern const TxAccumulatorKind tx_quantile_kind;

/* call.c and sorted.c: `aggref`, by its own functions. */
extern const TxAccumulatorKind tx_call_kind;
extern const TxAccumulatorKind tx_sorted_kind; /* its state is the size of the group's rows */

static inline void *
tx_accumulator_state(const TxAccumulator *acc, uint32 group)
{
	return (char *) acc->states + group * acc->kind->size;
}

static inline MemoryContext
tx_accumulator_context(const TxAccumulator *acc)
{
	return acc->memory->ecxt_per_tuple_memory;
}

static inline uint32
tx_group_of(const TxGroupIds *groups, int row)
{
	return groups->ids != NULL ? groups->ids[row] : groups->only;
}

#endif
