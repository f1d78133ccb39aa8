/*
 * write.h
 *	  Logs a table's writes in the order in which they take effect.  README.md says how.
 */
#ifndef TX_CHANGELOG_WRITE_H
#define TX_CHANGELOG_WRITE_H

#include "changelog/batch.h"
#include "changelog/policy.h"
#include "txn/writeset.h"

/* Whether a command may write blindly, which it may not once any of its records is logged. */
extern bool tx_changelog_allows_blind(Relation rel, CommandId command);

/*
 * Before a record that is not blind is added: settles the blind ones.  Returns whether the table is
 * logged, and then the record must be too.  Like all that settle, it uses keyaccess.h.
 */
extern bool tx_changelog_prepare_write(Relation rel);

/* After that record was added.  The batch is the caller's to flush, or NULL to log it at once. */
extern void tx_changelog_add_write(Relation rel, TxChangeBatch *batch, const TxRow *old,
								   const TxRow *new);

/*
 * Settles all tables if the statement may change what records mean, or which are logged.  No write
 * to a logged table is then blind until the end, which takes the result and must follow an error
 * too.
 */
extern bool tx_changelog_begin_utility(Node *statement);
extern void tx_changelog_end_utility(bool token);

/* Before the table gets a new storage. */
extern void tx_changelog_before_truncate(Relation rel);

/* At commit. */
extern bool tx_changelog_is_behind(Relation rel, TxWriteSet *set);
extern void tx_changelog_settle(Relation rel, TxWriteSet *set);

#endif
