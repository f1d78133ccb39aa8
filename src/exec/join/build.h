/*
 * build.h
 *	  Reads a join's build side, and makes its runtime filters and its table, or else spills.
 *
 * The rows are first *staged* in a block store.  Only then, with their count, size and ranges
 * known, is anything decided; so no estimate can be wrong, and no table ever grows.  Processes
 * that share a build decide alike, from the same totals.
 */
#ifndef TX_JOIN_BUILD_H
#define TX_JOIN_BUILD_H

#include "exec/join/spill.h"

typedef enum TxJoinStore
{
	TX_STORE_STAGED,
	TX_STORE_BUILD, /* the first level of a spill */
	TX_STORE_PROBE,
	TX_NUM_STORES
} TxJoinStore;

typedef struct TxBuild
{
	const TxJoinSide *side;
	const TxJoinSide *probe_side;
	TxJoinTable *table;
	TxJoinSpill *spill;				  /* NULL if the table has all rows */
	struct TxRuntimeFilter **filters; /* by key; NULL where nothing would use one */

	/* The rest is private. */
	MemoryContext context;
	Size hash_mem;
	TxColumnSummary *summaries;
	TxBlocks *stores[TX_NUM_STORES];
	struct TxSharedBuild *shared; /* or NULL */
	dsa_area *area;
} TxBuild;

extern TxBuild *tx_build_create(const TxJoinSide *side, const TxJoinSide *probe_side);

/* False if this process has nothing left to do: no row can come out, or it has come too late. */
extern bool tx_build_run(TxBuild *build);

/*
 * When this process has probed an unspilled table with all its rows: whether it is the one to
 * return the table's rows that come out alone.  Never waits.
 */
extern bool tx_build_leave(TxBuild *build);

/* Forgets this process's part, so that it can run again. */
extern void tx_build_reset(TxBuild *build);

/* What went to disk in this process. */
extern int64 tx_build_disk(const TxBuild *build);

/* For a build that is not private, from the operator's methods of the same names. */
extern Size tx_build_estimate_shared(TxBuild *build, ParallelContext *context);
extern void tx_build_initialize_shared(TxBuild *build, ParallelContext *context, void *memory);
extern void tx_build_reinitialize_shared(TxBuild *build);
extern void tx_build_attach_shared(TxBuild *build, void *memory);
extern void tx_build_shut_down(TxBuild *build);

#endif
