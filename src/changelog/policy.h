/*
 * policy.h
 *	  Which tables log their changes for logical decoding.
 */
#ifndef TX_CHANGELOG_POLICY_H
#define TX_CHANGELOG_POLICY_H

#include "access/xlog.h"

#include "txn/table.h"

extern bool tx_decide_logging(Relation rel, TxTable *table);

/* Of a txtable table or a tree. */
static inline bool
tx_logs_changes(Relation rel)
{
	TxTable *table;

	if (likely(!XLogLogicalInfoActive()))
		return false;
	table = tx_table(rel);
	return table->knows_logging ? table->logs_changes : tx_decide_logging(rel, table);
}

/* Whether it is a txtable table that no publication may carry.  Needs no lock on it. */
extern bool tx_changelog_is_off(Oid relid);

#endif
