/*
 * commit_history.h
 *	  The record of which versions were committed, by whom and when.
 */
#ifndef TX_COMMIT_HISTORY_H
#define TX_COMMIT_HISTORY_H

#include "txn/table.h"

/*
 * Calls `visit` for each committed, settled version above `after` that is still on record (all
 * from the manifest's kept_version on are), oldest first, until it returns false.  Refreshes the
 * table; `visit` must not.
 */
typedef bool (*TxCommitVisitor)(const TxCommitInfo *commit, void *arg);

extern void tx_history_walk(Relation rel, TxVersion after, TxCommitVisitor visit, void *arg);

/* The same, but goes on past the settled ones, and takes those in flight for committed. */
extern void tx_history_walk_unsettled(Relation rel, TxVersion after, TxCommitVisitor visit,
									  void *arg);

/*
 * The committed ones that are not among the table's `commits`, settled or not, with no refresh.
 * False if the table's picture proved too old.
 */
extern bool tx_history_walk_flushed(Relation rel, const TxTable *table, TxVersion after,
									TxCommitVisitor visit, void *arg);

/* The last settled commit at or before the time; false if none is on record. */
extern bool tx_history_at_time(Relation rel, TimestampTz time, TxCommitInfo *commit);

/* The last version stamped at or before the time, even one in flight; zero if none is on record. */
extern TxVersion tx_history_version_at_time(Relation rel, TimestampTz time);

/*
 * The last settled commit up to which all xids are below the horizon.  It is never a gap, so that
 * the commit which an old snapshot calls the latest stays on record.
 */
extern TxVersion tx_history_visible_to_all(Relation rel, TransactionId horizon);

/* Adds a commit, later than the edit's `newest`, to those that it moves to the history ring. */
extern void tx_edit_record_commit(TxEdit *edit, const TxCommitInfo *commit);

#endif
