/*
 * wait.h
 *	  Every wait for another transaction.
 *
 * The server turns statement_timeout off before it commits, but a blind write waits only then, for
 * what a write to heap waits for in its statement.  So the waits of one commit, together, get what
 * the last statement left of its time.  The commit's own work is not counted: it is that of many
 * statements, each of which had its own time.
 */
#ifndef TX_WAIT_H
#define TX_WAIT_H

#include "storage/itemptr.h"
#include "storage/lock.h"
#include "utils/relcache.h"

/* These obey lock_timeout, and are seen by the deadlock detector. */
extern void tx_wait_for_xid(TransactionId xid);
extern void tx_wait_in_queue(Relation rel, ItemPointer place, LOCKMODE mode);
extern void tx_wait_for_lock(const LOCKTAG *tag, LOCKMODE mode);

/* For what ends by itself. */
extern void tx_wait_briefly(long microseconds);

/* How much of a pause that the commit can do without, in microseconds, fits in half its time. */
extern int64 tx_wait_affordable(int64 pause);

/* From the start of a commit to the end of its transaction. */
extern void tx_wait_begin_commit(void);
extern void tx_wait_end_transaction(void);

#endif
