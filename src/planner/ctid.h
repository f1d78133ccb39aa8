/*
 * ctid.h
 *	  What a plan may do with the ctid of a txtable table.
 */
#ifndef TX_CTID_H
#define TX_CTID_H

#include "nodes/pathnodes.h"

/* Refuses ranges of ctids, and keeps a relation whose ctid is read out of parallel workers. */
extern void tx_restrict_ctid_use(RelOptInfo *rel, Oid relid);

/*
 * The TID scan for a relation that is restricted to given ctids, or NULL.  It must be the only
 * path: another scan may give the row a new ctid, and so miss it.
 */
extern Path *tx_ctid_path(PlannerInfo *root, RelOptInfo *rel);

#endif
