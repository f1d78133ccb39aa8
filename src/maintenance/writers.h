/*
 * writers.h
 *	  The part that ordinary backends play in maintenance.
 *
 * A commit asks for a worker, is slowed if the workers are behind, and flushes a tail that has
 * grown too long.  No worker can see a temporary table, so its commits do everything.
 */
#ifndef TX_WRITERS_H
#define TX_WRITERS_H

#include "txn/table.h"

/* Has a worker look at the table once this transaction commits: its options or tags changed. */
extern void tx_maintenance_notice(Oid relid);

/* For tx_commit_publish(). */
extern void tx_writer_before_publish(Relation rel, const TxTable *table, const TxMeta *meta);

/* For tx_commit_end_transaction(). */
extern void tx_writer_after_publish(Oid relid, const TxMeta *meta, int entry_bytes);

/* Once the transaction has committed. */
extern void tx_maintenance_post_notices(void);

/* For a worker, which would hold key locks while it waited for itself to catch up. */
extern void tx_writer_never_rest(void);

#endif
