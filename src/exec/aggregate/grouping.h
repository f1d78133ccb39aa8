/*
 * grouping.h
 *	  Groups any number of rows within a memory budget, alone or with other processes.
 *
 * Rows go into a table.  What does not stay there is divided among partitions by hash, and each
 * partition later fills the table anew, so that its groups are complete.  README.md says more.
 *
 * Vectors are dense, and adding may allocate in the current memory context.
 */
#ifndef TX_AGG_GROUPING_H
#define TX_AGG_GROUPING_H

#include "exec/aggregate/table.h"

typedef struct TxGrouping
{
	TxAggTable *table;
	int64 peak_disk;

	/* The rest is private. */
	PlanState *parent;
	MemoryContext context;
	MemoryContext scratch;
	Size block_budget;
	int bits; /* of a hash, which choose its partition */
	int nstreams;
	struct Stream *streams;

	TxBlocks *first;	/* where the input overflows to; NULL until needed */
	bool shared;		/* then everything goes there */
	TxBlocks *overflow; /* the store that is being written, if any */
	List *stores;		/* those being read; each holds a partition of the one before */
	bool complete;		/* the table's groups are, and have yet to be handed out */
	int64 disk;

	struct TxPacing *pacing;
} TxGrouping;

/* The first columns are the keys, one for each equality operator. */
extern TxGrouping *tx_grouping_create(List *columns, List *equalities, const TxAggRecipe *recipe,
									  PlanState *parent, Size budget);

/* For sharing the work, by the functions of blocks.h; the size is a multiple of MAXALIGN. */
extern Size tx_grouping_estimate_shared(TxGrouping *grouping, ParallelContext *context);
extern void tx_grouping_initialize_shared(TxGrouping *grouping, ParallelContext *context,
										  void *shared);
extern void tx_grouping_reinitialize_shared(TxGrouping *grouping);
extern void tx_grouping_attach_shared(TxGrouping *grouping, void *shared);
extern void tx_grouping_shut_down(TxGrouping *grouping);

/* As tx_blocks_begin_writing(): if false, add nothing, but still call tx_grouping_end_input(). */
extern bool tx_grouping_begin_input(TxGrouping *grouping);

/* With no feeds, the rows only make their groups exist. */
extern void tx_grouping_add(TxGrouping *grouping, const TxVector *const *columns, int count,
							TxFeedRows *feeds, int nfeeds);

/* Adds what tx_agg_table_export() gives. */
extern void tx_grouping_merge(TxGrouping *grouping, const TxVector *const *exported, int count);

/* Waits for the other processes. */
extern void tx_grouping_end_input(TxGrouping *grouping);

/* Fills the table with complete groups, at least one; false if none is left for this process. */
extern bool tx_grouping_next(TxGrouping *grouping);

/* Drops all groups and files.  Input may begin again. */
extern void tx_grouping_reset(TxGrouping *grouping);

extern Size tx_grouping_peak_memory(const TxGrouping *grouping);

#endif
