/*
 * locks.h
 *	  The locks that keep tasks of maintenance on one table apart.
 *
 * No reader or writer waits for them.  Each is held for one task, not to the end of the
 * transaction, and nobody waits for one while holding another.  pg_locks shows them as locks on an
 * object of pg_class, with the table's OID and the lock's number.
 */
#ifndef TX_MAINTENANCE_LOCKS_H
#define TX_MAINTENANCE_LOCKS_H

#include "utils/relcache.h"

#define TX_LOCK_FLUSH 1

/* Covers the oldest readable version, the tags and the garbage: hold it to change a tag. */
#define TX_LOCK_EXPIRY 2

/* Covers the bucket's bases and flushed deltas, so none of them becomes garbage under its holder.
 */
#define TX_LOCK_BUCKET(bucket) (3 + (bucket))

/* False if the lock is busy and `wait` is not set.  An error releases it. */
extern bool tx_maintenance_lock(Relation rel, int lock, bool wait);
extern void tx_maintenance_unlock(Relation rel, int lock);

#endif
