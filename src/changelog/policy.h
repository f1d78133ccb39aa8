/*
 * policy.h
 *	  Which tables log their changes for logical decoding.
 */
#ifndef TX_CHANGELOG_POLICY_H
#define TX_CHANGELOG_POLICY_H

#include "access/xlog.h"

#include "txn/table.h"

/* Rises whenever any publication may have changed. */
extern uint64 tx_publications_generation;

/* A syscache callback. */
extern void tx_publications_invalidate(Datum arg, int cache, uint32 hash);

/* Whether a publication that sends rows covers the table, of whatever access method. */
extern bool tx_is_published(Relation rel);

extern bool tx_decide_logging(Relation rel, TxTable *table);

/* Of a txtable table or a tree. */
static inline bool
tx_logs_changes(Relation rel)
{
	TxTable *table;

	if (likely(!XLogLogicalInfoActive()))
		return false;
	table = tx_table(rel);
	return table->logging_known_at == tx_publications_generation ? table->logs_changes :
																   tx_decide_logging(rel, table);
}

/* Whether it is a txtable table that no publication may carry.  Needs no lock on it. */
extern bool tx_changelog_is_off(Oid relid);

#endif
