/*
 * tree.h
 *	  An index's tree: a storage like a table's, in the index's own file and directory.
 *
 * Its rows are entries.  Their columns are the index's, INCLUDE ones too; then a rank for each of
 * the index's key columns; then the table's key.  tx_table(), views, write sets, key locks and
 * maintenance all take the index in place of a table.  src/index/README.md has the whole picture.
 */
#ifndef TX_TREE_H
#define TX_TREE_H

#include "txn/table.h"

/* The OIDs of the table's indexes that have trees, ascending.  They last as long as its schema. */
extern const List *tx_table_trees(Relation rel);

/* Whether this is such an index. */
extern bool tx_index_has_tree(Relation index);

/* Calls the action on each of those, locked in this mode. */
extern void tx_each_tree(Relation rel, LOCKMODE mode, void (*action)(Relation index, void *arg),
						 void *arg);

/* Whether the tree is of the table's present storage.  Only in the middle of DDL is it not. */
static inline bool
tx_tree_is_current(const TxTable *tree, const TxTable *table)
{
	/* A crash emptied both.  Of what gives a table another storage, only re-keying keeps trees. */
	if (tree->source.table_storage_id == 0)
		return (table->meta.flags & TX_META_REKEYED) == 0;
	return tree->source.table_storage_id == table->storage.id;
}

/* This transaction has just filled the tree with that storage, from the table's newest rows. */
extern void tx_tree_note_build(Relation rel, const TxStorage *storage);

/* Own writes of the commands before this one were there when the tree was built. */
extern CommandId tx_tree_built_before(const TxStorage *storage);

extern void tx_trees_end_transaction(void);

/* Whether the tree has all that the snapshot sees: it lacks what had gone before it was built. */
extern bool tx_tree_serves(const TxTable *tree, Relation rel, Snapshot snapshot);

/* For a tree that the index is about to get. */
extern TxTreeHashing tx_tree_choose_hashing(Relation rel, Relation index);

/* For table.c: fills in the columns, layout and key of a schema. */
extern void tx_tree_describe(TxSchema *schema, Relation index, const TxSchema *table,
							 TxTreeHashing hashing);

#endif
