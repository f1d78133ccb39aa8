/*
 * query.h
 *	  The statements that a ttl runs.
 *
 * They are planned and executed as any others, and need the privileges of the table's owner.  But
 * they never meet the rewriter, so no rule and no policy applies.  The caller has locked the table
 * in RowExclusiveLock mode.
 */
#ifndef TX_TTL_QUERY_H
#define TX_TTL_QUERY_H

#include "storage/itemptr.h"
#include "utils/snapshot.h"

#include "maintenance/ttl.h"
#include "support/owner.h"

/* For a table that may have triggers: as tx_become_owner(), but they find what they name. */
extern void tx_ttl_become_owner(Relation rel, TxIdentity *former);

/* The key lasts for the call.  False stops the search. */
typedef bool (*TxDueKeyVisitor)(const Datum *key, ItemPointer tid, void *arg);

extern void tx_ttl_find_keys(Relation rel, const TxCutoff *cutoff, TxDueKeyVisitor visit,
							 void *arg);

/* Names the next row to delete, as the snapshot sees it, and locks it.  False if there is none. */
typedef bool (*TxDueRowSource)(Snapshot snapshot, ItemPointer tid, void *arg);

/* Deletes the source's rows, or with none all that are due.  Returns how many went. */
extern int64 tx_ttl_delete(Relation rel, const TxCutoff *cutoff, TxDueRowSource source, void *arg);

/* Finds the oldest row, so that none is read again until that one is due. */
extern void tx_ttl_raise_floor(Relation rel, const TxCutoff *cutoff);

#endif
