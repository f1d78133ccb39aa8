/*
 * blocks.h
 *	  Keeps blocks of bytes by partition: in memory within a budget, and past it in temporary files.
 *
 * It is how operators spill, and how the processes of a parallel plan exchange rows.  A store is
 * first written, then read.  In a shared store every process writes its own blocks, and any process
 * may read those of all.  A block must hold no pointers.
 */
#ifndef TX_BLOCKS_H
#define TX_BLOCKS_H

#include "access/parallel.h"
#include "nodes/execnodes.h"

typedef struct TxBlocks TxBlocks;
typedef struct TxSharedBlocks TxSharedBlocks;

/* `budget` is the most memory that this process may fill with blocks; it may be zero. */
extern TxBlocks *tx_blocks_create(PlanState *parent, int npartitions, Size budget);

/*
 * Sharing, from an operator's methods of the same names; `initialize` and `attach` come before
 * anything is written.  If the leader gets no shared memory, the store stays private.  The size
 * is a multiple of MAXALIGN.
 */
extern Size tx_blocks_estimate_shared(int npartitions, ParallelContext *context);
extern void tx_blocks_initialize_shared(TxBlocks *blocks, ParallelContext *context,
										TxSharedBlocks *shared);
extern void tx_blocks_reinitialize_shared(TxBlocks *blocks);
extern void tx_blocks_attach_shared(TxBlocks *blocks, TxSharedBlocks *shared);

/* Lets go of shared memory, which is about to vanish.  A shared store is then private and empty. */
extern void tx_blocks_shut_down(TxBlocks *blocks);

/*
 * False if the others have finished writing: they have used up the partial plan below, and this
 * process must leave it alone.  Either way tx_blocks_end_writing() comes next.
 */
extern bool tx_blocks_begin_writing(TxBlocks *blocks);

/* MAXALIGNed room for a block, to be filled before the next call of any function here. */
extern void *tx_blocks_add(TxBlocks *blocks, int partition, Size size, int64 nrows);

/*
 * Waits for the other writers.  Between begin and end a process must not return a row, nor wait for
 * any process that is outside the plan below, or the plan could deadlock.
 */
extern void tx_blocks_end_writing(TxBlocks *blocks);

/* The rest is for after that.  Totals are over all writers, and count each block as MAXALIGNed. */
extern int64 tx_blocks_rows(const TxBlocks *blocks, int partition);
extern int64 tx_blocks_bytes(const TxBlocks *blocks, int partition);

/* A partition that nobody has claimed yet, maybe an empty one; or -1. */
extern int tx_blocks_claim(TxBlocks *blocks);

/* Starts at a partition's first block.  Several processes may read one, and more than once. */
extern void tx_blocks_open(TxBlocks *blocks, int partition);

/* The same, but each block goes to just one of the processes that do this.  Once for a store. */
extern void tx_blocks_open_share(TxBlocks *blocks, int partition);

/* Passes over so many blocks without reading them. */
extern void tx_blocks_skip(TxBlocks *blocks, int64 count);

/* Read-only, and valid until the next call; NULL at the end.  One writer's come in its order. */
extern const void *tx_blocks_next(TxBlocks *blocks, Size *size);

/* Frees the memory of a partition that nobody will read again. */
extern void tx_blocks_release(TxBlocks *blocks, int partition);

/* Makes the store ready for writing again.  A shared one also needs `reinitialize`. */
extern void tx_blocks_reset(TxBlocks *blocks);
extern void tx_blocks_destroy(TxBlocks *blocks);

/* The most that this process has had in memory, and in files. */
extern int64 tx_blocks_peak_memory(const TxBlocks *blocks);
extern int64 tx_blocks_peak_disk(const TxBlocks *blocks);

#endif
