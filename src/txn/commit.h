/*
 * commit.h
 *	  Publishes write sets when their transaction commits or prepares.
 */
#ifndef TX_COMMIT_H
#define TX_COMMIT_H

#include "txn/writeset.h"

/* Runs for each table ahead of publishing, with no lightweight lock held.  It may flush or sleep.
 */
typedef void (*TxBeforePublish)(Relation rel, const TxTable *table, const TxMeta *meta);

/* Runs for each table that got an entry, however the transaction ended.  It must not fail. */
typedef void (*TxAfterPublish)(Oid relid, const TxStorage *storage, const TxMeta *meta);

/* Runs for each table whose blind records have yet to reach its indexes. */
typedef void (*TxSettle)(Relation rel, TxWriteSet *set);

/* Only the first call in a transaction does anything.  README.md lists what it may do. */
extern void tx_commit_publish(bool prepare, TxBeforePublish before, TxSettle settle);
extern void tx_commit_end_transaction(TxAfterPublish after);

/* Every reader keeps a copy of the tail, so past this size commits write files instead. */
#define TX_TAIL_MAX_BYTES (64 * 1024 * 1024)

extern void tx_commit_init(void);

#endif
