/*
 * ctid.h
 *	  What a plan may do with the ctid of a txtable table.
 */
#ifndef TX_CTID_H
#define TX_CTID_H

#include "nodes/pathnodes.h"

/* Refuses ranges of ctids, and keeps a relation whose ctid is read out of parallel workers. */
extern void tx_restrict_ctid_use(RelOptInfo *rel, Oid relid);

#endif
