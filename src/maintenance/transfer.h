/*
 * transfer.h
 *	  Fills the transient table of a rewrite with all that the old table has, history included.
 *
 * The new storage has the same versions, with their times and xids, so it reads alike at every
 * version and under every snapshot.  The rewrite itself is no version.
 */
#ifndef TX_TRANSFER_H
#define TX_TRANSFER_H

#include "maintenance/job.h"

/*
 * `stored` reads the old table's records, and has as many columns as the new table.  The caller
 * holds AccessExclusiveLock, and has made sure that the records mean the same under the new layout
 * and types.  Nothing expires.  Leaves a job for more work on the new storage.
 */
extern void tx_transfer(TxJob *job, Relation old_rel, TxSchema *stored, Relation new_rel,
						const TxLayout *layout);

#endif
