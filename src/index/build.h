/*
 * build.h
 *	  Gives an index a tree with the entries of its table's rows.
 */
#ifndef TX_BUILD_H
#define TX_BUILD_H

#include "txn/tree.h"

/* For an index whose file is empty.  Writers are locked out, unless the tree is to be left empty.
 */
extern void tx_tree_create(Relation rel, Relation index, bool fill, bool check_uniqueness);

/* Once every writer keeps the tree up: puts the rows' entries under what they have written. */
extern void tx_tree_fill_concurrently(Relation rel, Relation index);

#endif
