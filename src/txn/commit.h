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
typedef void (*TxAfterPublish)(Oid relid, const TxMeta *meta, int entry_bytes);

/* What the layers above do for each table that is written. */
typedef struct TxCommitSteps
{
	TxBeforePublish before;

	/* These lock the keys of blind records, and hand their rows on. */
	bool (*changelog_is_behind)(Relation rel, TxWriteSet *set);
	void (*settle_changelog)(Relation rel, TxWriteSet *set);
	void (*settle_indexes)(Relation rel, TxWriteSet *set);
} TxCommitSteps;

/* The table or tree that has the set's storage now, opened; or NULL. */
extern Relation tx_write_set_open_owner(const TxWriteSet *set);

/* Only the first call in a transaction does anything.  README.md lists what it may do. */
extern void tx_commit_publish(bool prepare, const TxCommitSteps *steps);
extern void tx_commit_end_transaction(TxAfterPublish after);

/* Every reader keeps a copy of the tail, so past this size commits write files instead. */
#define TX_TAIL_MAX_BYTES (64 * 1024 * 1024)

extern void tx_commit_init(void);

#endif
