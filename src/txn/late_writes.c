/*
 * late_writes.c
 *	  Locks the keys of blind writes, and pins those whose outcome hangs on the time of the commit.
 */
#include "postgres.h"

#include "access/relation.h"

#include "txn/commit.h"
#include "txn/isolation.h"
#include "txn/late_writes.h"
#include "txn/writeset.h"

typedef struct Settlement
{
	Relation rel;
	LockTupleMode mode;
} Settlement;

static void
settle_key(const Datum *values, void *arg)
{
	const Settlement *settlement = arg;
	TxKey key;

	tx_key_init(&key, settlement->rel, values);
	tx_lock_as_first_writer(&key, settlement->mode);
	(void) tx_key_pin_own_writes(&key);
}

static bool
may_rely_on_rows(const Node *statement)
{
	/* A new partition checks that the default one has none of its rows. */
	if (IsA(statement, CreateStmt) || IsA(statement, CreateForeignTableStmt))
		return ((const CreateStmt *) statement)->partbound != NULL;
	return IsA(statement, IndexStmt) || IsA(statement, AlterTableStmt) ||
		   IsA(statement, ReindexStmt) || IsA(statement, ClusterStmt) ||
		   IsA(statement, AlterDomainStmt);
}

void
tx_settle_late_writes_before(const Node *statement)
{
	ListCell *cell;

	if (!tx_have_writes() || !tx_write_sets_may_spill() || !may_rely_on_rows(statement))
		return;
	foreach(cell, tx_write_sets())
	{
		TxWriteSet *set = lfirst(cell);
		Relation rel = set->blind && set->schema->remembers ? tx_write_set_open_owner(set) : NULL;

		if (rel == NULL)
			continue;
		tx_write_set_each_key(tx_write_set(rel), settle_key,
							  &(Settlement){rel, tx_blind_lock_mode(set)});
		relation_close(rel, NoLock);
	}
}
