/*
 * visibility.h
 *	  Which of a table's versions a snapshot sees.  Private to txn/.
 */
#ifndef TX_VISIBILITY_H
#define TX_VISIBILITY_H

#include "utils/snapshot.h"

#include "txn/table.h"

/* What decides an MVCC snapshot's view of other transactions. */
typedef struct TxSnapshotId
{
	TransactionId xmin;
	TransactionId xmax;
	int nrunning;
	TransactionId *running;
} TxSnapshotId;

extern void tx_snapshot_id(Snapshot snapshot, MemoryContext context, TxSnapshotId *id);
extern bool tx_snapshot_matches(Snapshot snapshot, const TxSnapshotId *id);

/*
 * An aborted commit's records are dead in the tail, but its files stay among the deltas until it is
 * flushed, so its version must be hidden.  These allocate in the current memory context.
 */
extern void tx_visibility_committed(const TxTable *table, TxVisibility *visibility);

/* What `seen` shows up to a version, less what the table now knows not to have committed. */
extern void tx_visibility_narrow(const TxTable *table, const TxVisibility *seen, TxVersion upto,
								 TxVisibility *visibility);

/* Whether a commit is one that the snapshot does not see.  Aborted ones are not asked about. */
extern bool tx_commit_is_concurrent(const TxCommitInfo *commit, Snapshot snapshot);

#endif
