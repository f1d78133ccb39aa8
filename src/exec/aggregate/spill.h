/*
 * spill.h
 *	  Moves groups with their states out of a table and into another: from a parallel worker to its
 *	  leader, or through temporary files when they outgrow the budget.
 *
 * They travel in parcels, which mean something only to a table of the same spec.
 */
#ifndef TX_AGG_SPILL_H
#define TX_AGG_SPILL_H

#include "exec/aggregate/table.h"

/* Packs some groups, from *next on, and advances *next.  Allocates in the current memory context.
 */
extern bytea *tx_parcel_pack(TxAggTable *table, uint32 *next);

extern int tx_parcel_groups(const bytea *parcel);

/* The table must have room.  Leaves garbage in the current memory context. */
extern void tx_parcel_merge(TxAggTable *table, const bytea *parcel);

/*
 * A pass reads some input into the table, and calls tx_spill_table() whenever that is full.  That
 * divides the groups among partitions by hash.  Each partition is the input of a later pass.
 */
typedef struct TxSpill TxSpill;

extern TxSpill *tx_spill_create(TxAggTable *table);

/* Empties the table. */
extern void tx_spill_table(TxSpill *spill);

/* False if this pass cannot divide its groups any further. */
extern bool tx_spill_possible(const TxSpill *spill);

/* If the pass has spilled, the rest follows.  Otherwise the table now holds final groups. */
extern void tx_spill_end_pass(TxSpill *spill);

/* False if no partition is left. */
extern bool tx_spill_next_pass(TxSpill *spill);

/* The next parcel of this pass, in the current memory context, or NULL. */
extern bytea *tx_spill_read(TxSpill *spill);

/* Removes the files, and starts again with the first pass. */
extern void tx_spill_reset(TxSpill *spill);

extern int64 tx_spill_peak_bytes(const TxSpill *spill);

#endif
