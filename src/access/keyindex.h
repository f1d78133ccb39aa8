/*
 * keyindex.h
 *	  The seam between txtable tables and their indexes, which exist in the catalog and stay empty.
 */
#ifndef TX_KEYINDEX_H
#define TX_KEYINDEX_H

#include "nodes/execnodes.h"
#include "nodes/pathnodes.h"

/*
 * Makes the table's indexes that are open for writing take no entries, and answer scans from the
 * table.  Core calls the table access method between opening an index and using it.
 */
extern void tx_redirect_indexes(Relation rel);

/* Spares a statement from opening indexes that would take no entries. */
extern void tx_skip_indexes(ModifyTableState *modify);

/* Whether ON CONFLICT's probe has just found this key absent, and so holds its lock. */
extern bool tx_probe_claimed(Relation rel, uint64 hash);

/* A tree is built by one process; and for an empty B-tree, workers would have nothing to do. */
extern void tx_forbid_parallel_build(const PlannerInfo *root, Oid relid, RelOptInfo *rel);

/* The planner may still conclude from the key that rows are unique, but never scans an index. */
extern void tx_hide_indexes(Oid relid, RelOptInfo *rel);

#endif
