/*
 * rebuild.h
 *	  Follows the server as it builds, rebuilds and drops the indexes of txtable tables.
 *
 * Only an index's file says whether it has a tree, and the server replaces that file before it asks
 * for the rows.  So whatever leads to a rebuild first leaves a note, which lasts for its statement.
 */
#ifndef TX_REBUILD_H
#define TX_REBUILD_H

#include "nodes/execnodes.h"

#include "txn/tree.h"

/* A utility statement. */
typedef struct TxRebuildScope
{
	int first_note;
	bool reindexes;
	struct TxRebuildScope *outer;
} TxRebuildScope;

extern void tx_rebuild_scope_begin(TxRebuildScope *scope, const Node *statement);
extern void tx_rebuild_scope_end(TxRebuildScope *scope);

/* The table is getting another storage, after which its indexes may be rebuilt. */
extern void tx_indexes_expect_rebuild(Relation rel);

/* For one that is being created, or whose table is being converted. */
extern bool tx_new_index_gets_tree(Relation index);

/* The server builds an index's B-tree, which stays empty; the index may get a tree instead. */
extern void tx_index_building(Relation rel, Relation index, const IndexInfo *info);

/* False if it has no tree.  Otherwise the caller sees to the removal of `storage`. */
extern bool tx_index_dropping(Oid index_oid, TxStorage *storage);

/* The table is becoming a heap. */
extern void tx_indexes_abandon_trees(Relation rel);

/* Does nothing if the index has gone, or has no tree. */
extern void tx_index_rebuild_tree(Oid index_oid);

/* At the end of a statement that altered the table: rebuilds the trees that are of a former
 * storage. */
extern void tx_indexes_catch_up(Relation rel);

extern void tx_rebuilds_end_transaction(void);
extern void tx_rebuild_init(void);

#endif
