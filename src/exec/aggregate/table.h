/*
 * table.h
 *	  Groups and their accumulators' states, within a memory budget.
 *
 * Vectors are dense, and every function may allocate in the current memory context.
 */
#ifndef TX_AGG_TABLE_H
#define TX_AGG_TABLE_H

#include "exec/aggregate/keys.h"
#include "exec/aggregate/recipe.h"
#include "expr/expr.h"

typedef struct TxAggTable
{
	TxGroupKeys *keys;
	const TxAggRecipe *recipe;
	int naccumulators;
	TxAccumulator *accumulators;
	Size budget;
	int step; /* add no more rows than this at once */

	/* For EXPLAIN. */
	Size peak_bytes;
	int64 chunks_summarized;

	/* The rest is private. */
	MemoryContext context;
	ExprContext *memory; /* the accumulators' */
	Size state_bytes;	 /* of a group */
	uint32 nstarted;
	int max_step;
} TxAggTable;

/* The rows of a batch that belong to one feed. */
typedef struct TxFeedRows
{
	int feed;
	int count;				 /* not zero */
	const uint16 *positions; /* in the batch; NULL if it is all of them */
	const TxVector **args;

	/* An argument that is NULL is computed from these when needed; statistics may do instead. */
	TxExpr **exprs;
	TxRowSet set;
} TxFeedRows;

static inline const TxVector *
tx_feed_argument(TxFeedRows *rows, int number)
{
	if (rows->args[number] == NULL)
		rows->args[number] = tx_expr_eval(rows->exprs[number], &rows->set);
	return rows->args[number];
}

/* The first columns are the keys, one for each equality operator. */
extern TxAggTable *tx_agg_table_create(List *columns, List *equalities, const TxAggRecipe *recipe,
									   PlanState *parent, Size budget);

/* Drops every group.  `expected` is a guess at the number to come. */
extern void tx_agg_table_reset(TxAggTable *table, int64 expected);

/* What the groups take, without the room for more. */
extern Size tx_agg_table_bytes(const TxAggTable *table);

/*
 * Makes room for so many new groups.  False if that would break the budget; never with just one
 * group, nor if `must` is set.
 */
extern bool tx_agg_table_reserve(TxAggTable *table, int count, bool must);

/* Needs room for a group for each row.  `hashes` may be NULL. */
extern TxGroupIds tx_agg_table_find(TxAggTable *table, const TxVector *const *columns,
									const uint64 *hashes, int count);

/* `ids` are those of the whole batch. */
extern void tx_agg_table_feed(TxAggTable *table, const TxGroupIds *ids, TxFeedRows *rows);

/* Sets a vector for each column, and then for each accumulator's state.  For mergeable recipes. */
extern void tx_agg_table_export(TxAggTable *table, const uint32 *groups, int count,
								const TxVector **exported);

/* Takes in what a table of the same kind has exported; room and `hashes` are as for finding. */
extern void tx_agg_table_merge(TxAggTable *table, const TxVector *const *exported,
							   const uint64 *hashes, int count);

/* How many groups from this one on can have their results in memory together. */
extern int tx_agg_table_frame_size(const TxAggTable *table, uint32 first);

/* first, first + 1, ... */
extern uint32 *tx_group_run(uint32 first, int count);

#endif
