/*
 * commit.h
 *	  Publishes write sets when their transaction commits or prepares.
 */
#ifndef TX_COMMIT_H
#define TX_COMMIT_H

#include "txn/table.h"

/*
 * How maintenance hears of writers.  `before` runs for each table ahead of publishing, with no
 * lightweight lock held, and may flush or sleep.  `after` runs once the transaction has committed,
 * prepared or aborted, if it published; it must not fail.
 */
typedef void (*TxBeforePublishHook)(Relation rel, const TxTable *table, const TxMeta *meta);
typedef void (*TxAfterCommitHook)(Oid relid, const TxStorage *storage, const TxMeta *meta);

extern TxBeforePublishHook tx_before_publish_hook;
extern TxAfterCommitHook tx_after_commit_hook;

/* Every reader keeps a copy of the tail, so past this size commits write files instead. */
#define TX_TAIL_MAX_BYTES (64 * 1024 * 1024)

extern void tx_commit_init(void);

#endif
