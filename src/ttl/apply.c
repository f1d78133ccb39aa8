/*
 * apply.c
 *	  txtable.apply_ttl(): one DELETE for each table, in the caller's transaction.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "history/as_of.h"
#include "maintenance/progress.h"
#include "maintenance/writers.h"
#include "ttl/query.h"
#include "txn/privileges.h"
#include "txn/writeset.h"

PG_FUNCTION_INFO_V1(txtable_apply_ttl);

/* The owner of a parent may lack the rights of a partition's, and then deletes as itself. */
static int64
delete_due_rows(Relation rel, const TxCutoff *cutoff)
{
	Oid owner = rel->rd_rel->relowner;
	bool switches = GetUserId() != owner && has_privs_of_role(GetUserId(), owner);
	TxIdentity former;
	int64 deleted;

	if (switches)
		tx_ttl_become_owner(rel, &former);
	tx_progress_begin(RelationGetRelid(rel), TX_TASK_TTL, -1);
	deleted = tx_ttl_delete(rel, cutoff, NULL, NULL);
	tx_ttl_raise_floor(rel, cutoff);
	tx_progress_end();
	if (switches)
		tx_restore_identity(&former);
	return deleted;
}

static int64
apply_ttl(Relation rel, const TxCutoff *cutoff)
{
	tx_as_of_refuse_write(rel);

	/* An earlier failure may now be past. */
	if (tx_table(rel)->options.auto_maintenance && !RelationUsesLocalBuffers(rel))
		tx_maintenance_notice(RelationGetRelid(rel));
	if (tx_write_set_find(&tx_table(rel)->storage) == NULL &&
		tx_ttl_floor(rel, cutoff) >= cutoff->limit)
		return 0;
	return delete_due_rows(rel, cutoff);
}

Datum
txtable_apply_ttl(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable ttl", ALLOCSET_DEFAULT_SIZES);
	bool has_ttl = false;
	int64 deleted = 0;
	List *tables;
	ListCell *cell;

	PreventCommandDuringRecovery("txtable.apply_ttl()");
	if (!isTempNamespace(get_rel_namespace(relid)))
		PreventCommandIfReadOnly("txtable.apply_ttl()");
	tables = tx_user_lock_tables(relid, TX_RIGHT_OWN, RowExclusiveLock);
	foreach(cell, tables)
	{
		MemoryContext caller = MemoryContextSwitchTo(context);
		Relation rel = table_open(lfirst_oid(cell), NoLock);
		TxCutoff cutoff = tx_ttl_cutoff(rel, GetCurrentTransactionStartTimestamp());

		if (cutoff.column != InvalidAttrNumber)
		{
			has_ttl = true;
			deleted += apply_ttl(rel, &cutoff);
		}
		table_close(rel, NoLock);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(context);
	}
	MemoryContextDelete(context);

	if (tables != NIL && !has_ttl)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("table \"%s\" has no ttl", get_rel_name(relid)),
			errhint("Give it one with ALTER TABLE ... SET (ttl = '30 days', ttl_column = ...)."));
	PG_RETURN_INT64(deleted);
}
