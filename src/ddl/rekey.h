/*
 * rekey.h
 *	  Gives a table's storage the layout that the catalog asks for.
 *
 * A layout is fixed for the life of a storage, so a new key or merge engine means copying the
 * merged rows into a new one, whose history starts afresh; keep_history.h has the changes that do
 * better.  During pg_upgrade, which brings the old storage along
 * afterwards, none of this happens.
 */
#ifndef TX_REKEY_H
#define TX_REKEY_H

#include "utils/rel.h"

#include "merge/view.h"

/* Whether the table has contents that would have to be copied for it to get this layout. */
extern bool tx_layout_needs_copy(Relation rel, const TxLayout *layout);

/*
 * Re-keys if the storage has another layout, or if old_view is given: that is how the rows must be
 * read, because the merge would treat the same records differently under the new column types.
 */
extern void tx_rekey_if_needed(Relation rel, const TxLayout *layout, TxView *old_view);

/* In the middle of a statement that is about to drop something which the merge needs. */
extern void tx_rekey_to_row_numbers(Relation rel);

/*
 * Readies the transient table of a rewrite.  It gets the layout at once, so that the rows are
 * written only once, and its versions follow the old table's.
 */
extern void tx_rekey_transient(Relation transient, Relation old, const TxLayout *layout);

/* Raises 23505 if this transaction has written a key twice to the relation's storage. */
extern void tx_reject_duplicates(Relation rel);

#endif
