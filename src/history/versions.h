/*
 * versions.h
 *	  Which versions users may read.
 *
 * Readable are the versions from the oldest retained one to the latest settled one, and those
 * that a tag keeps.  A number that no commit has reads as the version before it.
 */
#ifndef TX_VERSIONS_H
#define TX_VERSIONS_H

#include "utils/snapshot.h"

#include "txn/table.h"

/* These go by the table's last refresh. */
extern TxVersion tx_oldest_readable(const TxTable *table);
extern TxVersion tx_latest_readable(const TxTable *table);
extern int tx_errdetail_readable(const TxTable *table);

/* Refreshes the table, and returns the highest readable version that the snapshot sees whole. */
extern TxVersion tx_readable_prefix(Relation rel, Snapshot snapshot);

/* Each raises an error that gives the readable range.  A span needs every version in it. */
extern void tx_check_version(const TxTable *table, TxVersion version);
extern void tx_check_span(const TxTable *table, TxVersion after, TxVersion upto);

/*
 * The n-th newest version that the snapshot sees together with all before it.  False if history
 * does not reach that far.  Version zero was committed at minus infinity.  Refreshes the table.
 */
extern bool tx_nth_latest_commit(Relation rel, Snapshot snapshot, int64 n, TxCommitInfo *commit);

/* The same, counting back from a settled version, and as far as commits are on record. */
extern bool tx_nth_commit_upto(Relation rel, TxVersion upto, int64 n, TxCommitInfo *commit);

/* The commit time of a readable version, or of the one before if it is in a gap. */
extern TimestampTz tx_commit_time(Relation rel, TxVersion version);

/*
 * The table at a version, which must be readable or else the latest that the snapshot sees: that
 * one does not expire under the snapshot.  The view is not shared.
 */
extern TxView *tx_view_of_version(Relation rel, Snapshot snapshot, TxVersion version);

/* The first commit above a settled version, even one in flight.  Refreshes the table. */
extern bool tx_next_commit(Relation rel, TxVersion after, TxCommitInfo *commit);

/*
 * The last version, settled or not, stamped at or before the time; an error if that has expired.
 * Refreshes the table.
 */
extern TxVersion tx_version_at_time(Relation rel, TimestampTz time);

/* The same, but no later than the last that the snapshot sees together with all before it. */
extern TxVersion tx_seen_version_at_time(Relation rel, Snapshot snapshot, TimestampTz time);

/*
 * What the snapshot sees of the commits up to the time, without own writes.  The snapshot keeps
 * the answer still while commits arrive.  The view is not shared.
 */
extern TxView *tx_view_at_time(Relation rel, Snapshot snapshot, TimestampTz time);

#endif
