/*
 * spill.h
 *	  Joins inputs whose table would not fit in memory, one partition at a time.
 *
 * Both sides are dealt out by the hash of their keys, and then each process takes whole
 * partitions and joins them alone.  One that is still too large is dealt out again.  If that
 * does not help, because its rows share a key, they are loaded a tableful at a time, and the
 * partition's probe rows are read once for each.
 */
#ifndef TX_JOIN_SPILL_H
#define TX_JOIN_SPILL_H

#include "exec/join/probe.h"

typedef struct TxJoinSpill TxJoinSpill;

/* The stores of the first level, which may be shared, must have so many partitions. */
extern int tx_join_spill_fanout(Size hash_mem);

/* The table has been planned for all rows, and is too large.  The summaries must last. */
extern TxJoinSpill *tx_join_spill_begin(const TxJoinSide *probe_side, TxJoinTable *table,
										const TxColumnSummary *summaries, Size hash_mem);

/*
 * These deal out the build side, which is the one partition of `staged`, and then the probe side.
 * The first returns whether it will need the staged rows again.
 */
extern bool tx_join_spill_build(TxJoinSpill *spill, TxBlocks *staged, TxBlocks *to, int nprocesses);
extern void tx_join_spill_probe(TxJoinSpill *spill, TxBlocks *to);

/* Fills the table with the next rows; false if there are no more. */
extern bool tx_join_spill_next_table(TxJoinSpill *spill);

/* Starts the probe on the next rows that belong to that table; false if there are no more. */
extern bool tx_join_spill_next_input(TxJoinSpill *spill, TxProbe *probe);

/* So far: how many tables the build side is cut into, and what went to disk past the first level.
 */
extern int64 tx_join_spill_batches(const TxJoinSpill *spill);
extern int64 tx_join_spill_disk(const TxJoinSpill *spill);

/* Leaves the stores of the first level alone. */
extern void tx_join_spill_end(TxJoinSpill *spill);

#endif
