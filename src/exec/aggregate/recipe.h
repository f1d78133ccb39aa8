/*
 * recipe.h
 *	  How a list of aggregates is computed: by which accumulators, from which rows.
 *
 * The planner reads a recipe to cost a path, and the executor to run it.
 */
#ifndef TX_AGG_RECIPE_H
#define TX_AGG_RECIPE_H

#include "exec/aggregate/accum.h"

/*
 * The rows that some accumulators see: those that pass a filter, and with DISTINCT only one for
 * each value of the arguments in a group.  The first feed is that of all rows.
 */
typedef struct TxAggFeed
{
	Expr *filter; /* or NULL */
	List *args;
	List *equalities; /* with DISTINCT, an operator for each argument */
} TxAggFeed;

typedef enum TxAggFormula
{
	TX_AGG_AS_IT_IS,
	TX_AGG_SUM,		 /* of integers or numerics, each plus `addend` */
	TX_AGG_AVG,		 /* the same */
	TX_AGG_VARIANCE, /* the same, with no addend */
	TX_AGG_AVG_INTERVAL,
	TX_AGG_FINAL_FUNCTION
} TxAggFormula;

/* How an aggregate follows from accumulators, which are given by number. */
typedef struct TxAggOutput
{
	TxAggFormula formula;
	Oid type;
	int value;
	int count;
	int squares;
	int64 addend;
	bool of_sample;
	bool square_root;
	Oid final_function;
} TxAggOutput;

typedef struct TxAggRecipe
{
	List *feeds;		/* of TxAggFeed */
	List *accumulators; /* of TxAccumulator, with no states */
	List *outputs;		/* of TxAggOutput, one for each aggregate */
	bool grouped;
	bool mergeable; /* every accumulator can export and merge its states */
	bool calls;		/* some accumulator has no kernel */
} TxAggRecipe;

/* Looks at the call, but not into its arguments or filter. */
extern bool tx_agg_is_supported(const Aggref *aggref);

/*
 * `grouped` is false if there is just one group.  An aggregate's own combine function is used only
 * if `parallel`, as the server does: it may give another order, or count the initial state twice.
 */
extern TxAggRecipe *tx_agg_recipe(List *aggregates, bool grouped, bool parallel);

/* An aggregate's values for these groups, as an accumulator's `result` would give them. */
extern const TxVector *tx_agg_output(const TxAggOutput *output, TxAccumulator *accumulators,
									 const uint32 *groups, int count);

#endif
