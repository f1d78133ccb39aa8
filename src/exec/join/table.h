/*
 * table.h
 *	  A join's table: rows of the build side, stored by column, with an index on their keys.
 *
 * It is made from blocks (exec/partitions.h) whose totals are known, so it is one piece of memory
 * of just the right size, which may be shared.  This struct is one process's view of it.
 */
#ifndef TX_JOIN_TABLE_H
#define TX_JOIN_TABLE_H

#include "port/atomics.h"
#include "storage/barrier.h"
#include "utils/dsa.h"

#include "exec/join/column.h"
#include "exec/join/index.h"
#include "exec/join/side.h"

/* The steps of making a table, which are the first phases of a shared one's barrier. */
typedef enum TxTableStep
{
	TX_TABLE_ALLOCATE,
	TX_TABLE_STORE,
	TX_TABLE_RANK,
	TX_TABLE_LINK,
	TX_TABLE_READY
} TxTableStep;

/* How the makers of a table divide the work. */
typedef struct TxTableWork
{
	Barrier barrier;
	pg_atomic_uint32 claims[TX_TABLE_READY];
	pg_atomic_uint32 rows_used;
	pg_atomic_uint64 heap_used;
	dsa_pointer memory;
} TxTableWork;

typedef struct TxJoinTable
{
	const TxJoinSide *side;
	MemoryContext context; /* emptied with the table */
	MemoryContext scratch;

	uint32 nrows;
	Size bytes;
	Size widest_row;	   /* a bound on the bytes that a row refers to */
	TxJoinColumn *columns; /* by place */
	TxJoinIndex index;	   /* has no row with a NULL that matches nothing or all */
	bool *matched;		   /* by row, unless the side is plain */

	Size *column_bytes;
	Size index_bytes;
	Size heap_bytes;
	char *heap;
	TxJoinIndex *loose[2];
} TxJoinTable;

extern TxJoinTable *tx_join_table_create(const TxJoinSide *side);
extern void tx_join_table_reset(TxJoinTable *table);

/* Lays the table out for blocks with these totals, and says whether it would keep to the budget. */
extern bool tx_join_table_plan(TxJoinTable *table, const TxColumnSummary *summaries, int64 nrows,
							   int64 block_bytes, Size budget);

/* Makes the planned table in private memory, from the next `nblocks` of the open partition. */
extern void tx_join_table_fill(TxJoinTable *table, TxBlocks *blocks, int64 nblocks);

/*
 * Makes it in shared memory from a partition that is open in shares, together with whoever else
 * comes in time.  Leaves this process attached to the barrier, and returns the phase that it is in.
 */
extern void tx_table_work_init(TxTableWork *work);
extern int tx_join_table_fill_shared(TxJoinTable *table, TxBlocks *blocks, TxTableWork *work,
									 dsa_area *area);

/*
 * For keys whose NULL matches all: an index on the other keys, of all rows or of those with such a
 * NULL.  It is private, and made on demand.  NULL if there can be no such row.
 */
extern const TxJoinIndex *tx_join_table_loose_index(TxJoinTable *table, bool only_nulls);

/*
 * Flags the rows that an index leaves out, or that must not be sought in it: those with a NULL that
 * matches nothing; and those with, or those without, a NULL that matches all.  NULL stands for
 * none.
 */
extern const bool *tx_join_skipped_rows(const TxJoinSide *side, const TxVector *const *columns,
										int count, bool with_null, bool without_null);

#endif
