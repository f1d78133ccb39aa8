/*
 * snapshot.h
 *	  Views of a table that agree with PostgreSQL's snapshots.
 *
 * A view lives until the current memory context is reset, or the transaction ends.  Its files stay
 * on disk to the end of the transaction.
 */
#ifndef TX_SNAPSHOT_H
#define TX_SNAPSHOT_H

#include "utils/snapshot.h"

#include "txn/table.h"

/*
 * What the snapshot sees, own writes included; any snapshot that is not MVCC sees the latest.
 * Scans of one statement share one view.  Queries use tx_view_for_query().
 */
extern TxView *tx_view_of_snapshot(Relation rel, Snapshot snapshot);

/* Which versions an MVCC snapshot sees.  Pins files, and refreshes. */
extern void tx_visibility_of_snapshot(Relation rel, Snapshot snapshot, TxVisibility *visibility);

/* Every commit so far and every own write. */
extern TxView *tx_view_latest(Relation rel);

/*
 * The table at a settled version, without own writes.  The caller has called tx_pin_files(), then
 * refreshed and checked that the version is readable; this does not refresh again.  Never shared.
 */
extern TxView *tx_view_at_version(TxTable *table, TxVersion version);

/* The same for what a snapshot was found to see up to any version, before that refresh or after. */
extern TxView *tx_view_of_visibility(TxTable *table, const TxVisibility *seen, TxVersion version);

/*
 * A SERIALIZABLE transaction must declare what it reads, before it uses the rows.  These do
 * nothing at other levels.
 */
extern void tx_declare_table_read(Relation rel, Snapshot snapshot);
extern void tx_declare_key_read(Relation rel, Snapshot snapshot, const Datum *key);
extern void tx_declare_entry_read(Relation rel, Relation index, Snapshot snapshot,
								  const Datum *key);

extern void tx_views_end_transaction(void);

#endif
