/*
 * maintain.c
 *	  txtable.flush, cluster, compact and expire.
 */
#include "postgres.h"

#include "access/relation.h"
#include "fmgr.h"

#include "maintenance/commands.h"
#include "maintenance/row_counts.h"
#include "maintenance/writers.h"
#include "support/owner.h"
#include "txn/privileges.h"
#include "txn/tree.h"

PG_FUNCTION_INFO_V1(txtable_flush);
PG_FUNCTION_INFO_V1(txtable_cluster);
PG_FUNCTION_INFO_V1(txtable_compact);
PG_FUNCTION_INFO_V1(txtable_expire);

typedef struct Command
{
	void (*run)(TxJob *job);
} Command;

static void
maintain(Relation rel, void *command)
{
	TxIdentity identity;
	TxJob job;

	tx_job_init(&job, rel, true);
	tx_become_owner(rel->rd_rel->relowner, &identity);
	((Command *) command)->run(&job);
	tx_restore_identity(&identity);
	tx_correct_row_counts(rel);

	/* Some files may be left to remove, and an earlier failure may now be past. */
	if (tx_table(rel)->options.auto_maintenance && !RelationUsesLocalBuffers(rel))
		tx_maintenance_notice(RelationGetRelid(rel));
}

static Datum
run_command(Oid relid, void (*run)(TxJob *job))
{
	Command command = {run};
	ListCell *cell;

	foreach(cell, tx_user_lock_tables(relid, TX_RIGHT_MAINTAIN, AccessShareLock))
	{
		Relation rel = relation_open(lfirst_oid(cell), NoLock);

		maintain(rel, &command);
		tx_each_tree(rel, AccessShareLock, maintain, &command);
		relation_close(rel, NoLock);
	}
	PG_RETURN_VOID();
}

Datum
txtable_flush(PG_FUNCTION_ARGS)
{
	return run_command(PG_GETARG_OID(0), tx_flush_table);
}

Datum
txtable_cluster(PG_FUNCTION_ARGS)
{
	return run_command(PG_GETARG_OID(0), tx_cluster_table);
}

Datum
txtable_compact(PG_FUNCTION_ARGS)
{
	return run_command(PG_GETARG_OID(0), tx_compact_table);
}

Datum
txtable_expire(PG_FUNCTION_ARGS)
{
	return run_command(PG_GETARG_OID(0), tx_expire_table);
}
