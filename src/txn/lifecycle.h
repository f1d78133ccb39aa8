/*
 * lifecycle.h
 *	  Starts and ends storages along with the transactions that create and drop them.
 */
#ifndef TX_LIFECYCLE_H
#define TX_LIFECYCLE_H

#include "txn/table.h"

/* Its directory goes if the current subtransaction aborts. */
extern void tx_storage_created(const TxStorage *storage);

/* The relation's present directory goes if the current subtransaction commits. */
extern void tx_storage_dropped(Relation rel);

/*
 * Gives the relation a new, empty storage with this layout, transactionally.  Versions continue
 * from the old one's.  Views made before stay readable.  Needs AccessExclusiveLock.
 */
extern void tx_storage_replace(Relation rel, const TxLayout *layout, uint32 meta_flags);

extern void tx_lifecycle_init(void);

#endif
