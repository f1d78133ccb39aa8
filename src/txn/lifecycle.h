/*
 * lifecycle.h
 *	  Starts and ends storages along with the transactions that create and drop them.
 */
#ifndef TX_LIFECYCLE_H
#define TX_LIFECYCLE_H

#include "access/xact.h"

#include "txn/table.h"

/* Its directory goes if the current subtransaction aborts. */
extern void tx_storage_created(const TxStorage *storage);

/* The relation's present directory goes if the current subtransaction commits. */
extern void tx_storage_dropped(Relation rel);
extern void tx_storage_of_table_dropped(Oid relid);
extern void tx_storage_remove_at_commit(const TxStorage *storage);

/* Takes that back, in the same subtransaction. */
extern void tx_storage_keep(const TxStorage *storage);

/*
 * Gives the relation a new, empty storage with this layout, transactionally.  Versions continue
 * from the old one's.  Views made before stay readable.  Needs AccessExclusiveLock.
 */
extern void tx_storage_replace(Relation rel, const TxLayout *layout, uint32 meta_flags);

/* The same in place, for a relation file that no other transaction can ever see as it was. */
extern void tx_storage_reset(Relation rel, const TxMeta *meta, const TxLayout *layout);

/* Fills a relation file that the table access method has just made, continuing any old one. */
extern void tx_storage_start(Relation rel, SMgrRelation smgr, char persistence);

/*
 * For a rewrite that keeps history: gives the empty new_rel this layout, and the versions of
 * old_rel with the record of their commits, all flushed; but no files, tags or own writes.
 */
extern void tx_storage_inherit(Relation old_rel, Relation new_rel, const TxLayout *layout);

extern void tx_storages_abort_subtransaction(SubTransactionId subid);

extern void tx_storages_end_transaction(XactEvent event);

#endif
