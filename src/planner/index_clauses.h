/*
 * index_clauses.h
 *	  Turns what the server has matched to an index into conditions on the key of its tree.
 */
#ifndef TX_INDEX_CLAUSES_H
#define TX_INDEX_CLAUSES_H

#include "nodes/pathnodes.h"

#include "planner/scan_clauses.h"

/* The match's `enforced` and `bounding` are among the IndexClauses' own RestrictInfos. */
extern void tx_match_tree(TxKeyMatch *match, const IndexPath *path, const TxKeyDesc *key);

#endif
