/*
 * table.h
 *	  Groups and their aggregates' states, within a memory budget.
 */
#ifndef TX_AGG_TABLE_H
#define TX_AGG_TABLE_H

#include "exec/hash/groups.h"
#include "exec/intake.h"
#include "expr/expr.h"

/* What to compute.  Vars are OUTER_VARs that name the columns of the first stage's input. */
typedef struct TxAggSpec
{
	bool grouped;	 /* otherwise there is one group, even with no rows */
	List *columns;	 /* the keys, then columns that depend on them */
	List *operators; /* equality of each key */
	List *aggregates;

	/* If top_count is positive, only the groups that sort first by one aggregate are needed. */
	int top_count;
	int top_aggregate;
	bool top_descending;
} TxAggSpec;

typedef struct TxAggTable
{
	TxGroups *groups;
	int naccumulators;
	TxAccumulator *accumulators;
	MemoryContext context;
	MemoryContext value_context; /* for keys and states passed by reference */
	Size budget;
	int max_step; /* add no more groups than this at once */
	int step;	  /* and no more rows than this */

	/* For EXPLAIN. */
	Size peak_bytes;
	int64 chunks_summarized;

	/* The rest is private. */
	TxAggSpec spec;
	TxIntake *input; /* or NULL */
	TxExprPool *pool;
	TxExpr **column_exprs;
	struct Feed *feeds; /* by accumulator */
	struct Output *outputs;
	uint32 nstarted;
	bool computes_text;
} TxAggTable;

/* The input is NULL if the table only merges the states of others with the same spec. */
extern TxAggTable *tx_agg_table_create(const TxAggSpec *spec, PlanState *parent, TxIntake *input,
									   Size budget);

/* Drops every group. */
extern void tx_agg_table_reset(TxAggTable *table);

/* Parameters may have changed. */
extern void tx_agg_table_forget(TxAggTable *table);

/*
 * Makes room for so many new groups.  False if that would break the budget; never for an empty
 * table, nor if `must` is set.
 */
extern bool tx_agg_table_reserve(TxAggTable *table, int count, bool must);

/* Both need room for a group for each row. */
extern void tx_agg_table_add_rows(TxAggTable *table, const TxRowSet *set);
extern void tx_agg_table_find(TxAggTable *table, const TxVector *const *columns, int count,
							  TxGroupIds *ids);

/* The accumulator that holds an aggregate's value. */
extern const TxAccumulator *tx_agg_table_accumulator(const TxAggTable *table, int aggregate);

/* The spec's columns, then its aggregates.  Allocates in the current memory context. */
extern void tx_agg_table_result(TxAggTable *table, uint32 group, Datum *values, bool *isnull);

#endif
