/*
 * privileges.c
 *	  Opens tables for SQL functions, and checks the caller's right to them.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "txn/citus.h"
#include "txn/privileges.h"
#include "txn/table.h"

bool
tx_user_has_right(Oid relid, TxRight right)
{
	Oid user = GetUserId();

	if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)))
		return false;

	switch (right)
	{
		case TX_RIGHT_NONE:
			return true;
		case TX_RIGHT_INSPECT:
			return has_privs_of_role(user, ROLE_PG_READ_ALL_STATS) ||
				   tx_user_has_right(relid, TX_RIGHT_READ) ||
				   tx_user_has_right(relid, TX_RIGHT_MAINTAIN);
		case TX_RIGHT_READ:
			return pg_class_aclcheck(relid, user, ACL_SELECT) == ACLCHECK_OK ||
				   pg_attribute_aclcheck_all(relid, user, ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK;
		case TX_RIGHT_MAINTAIN:
			return tx_owns_relation(relid, user) || tx_has_maintain_privilege(relid, user);
		case TX_RIGHT_OWN:
			return tx_owns_relation(relid, user);
	}
	pg_unreachable();
}

/* The check comes first, so that nobody can lock a table that they have no right to. */
Relation
tx_open_with_right(Oid relid, TxRight right, LOCKMODE lockmode)
{
	char *name = get_rel_name(relid);
	Relation rel = NULL;

	if (name != NULL && !tx_user_has_right(relid, right))
		aclcheck_error(right >= TX_RIGHT_MAINTAIN ? ACLCHECK_NOT_OWNER : ACLCHECK_NO_PRIV,
					   get_relkind_objtype(get_rel_relkind(relid)), name);
	if (name != NULL)
		rel = try_relation_open(relid, lockmode);
	if (rel == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relid));
	return rel;
}

bool
tx_is_reachable(Relation rel)
{
	return !RELATION_IS_OTHER_TEMP(rel) && (RelationIsPermanent(rel) || !RecoveryInProgress());
}

void
tx_check_is_reachable(Relation rel)
{
	const char *name = RelationGetRelationName(rel);

	if (RELATION_IS_OTHER_TEMP(rel))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot access temporary table \"%s\" of another session", name),
				errhint("Call the function in the session that made the table."));
	if (!tx_is_reachable(rel))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot access unlogged table \"%s\" during recovery", name),
				errhint("Call the function on the primary."));
}

void
tx_check_is_reachable_txtable(Relation rel)
{
	const char *name = RelationGetRelationName(rel);

	if (rel->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is a partitioned table", name),
				errhint("Name one of its partitions."));
	if (!tx_is_txtable(rel))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a txtable table", name),
				rel->rd_rel->relkind == RELKIND_RELATION ?
					errhint("Convert it with ALTER TABLE ... SET ACCESS METHOD txtable.") :
					0);
	tx_check_is_reachable(rel);
}

Relation
tx_user_open(Oid relid, TxRight right, LOCKMODE lockmode)
{
	Relation rel = tx_open_with_right(relid, right, lockmode);

	tx_citus_refuse_function(relid);
	tx_check_is_reachable_txtable(rel);
	return rel;
}

Relation
tx_user_open_any(Oid relid, TxRight right, LOCKMODE lockmode)
{
	Relation rel = tx_open_with_right(relid, right, lockmode);

	tx_citus_refuse_function(relid);
	if (rel->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		tx_check_is_reachable_txtable(rel);
	return rel;
}

List *
tx_user_lock_tables(Oid relid, TxRight right, LOCKMODE lockmode)
{
	Relation parent = tx_user_open_any(relid, right, lockmode);
	List *tables = NIL;
	ListCell *cell;

	if (parent->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
	{
		relation_close(parent, NoLock);
		return list_make1_oid(relid);
	}

	foreach(cell, find_all_inheritors(relid, lockmode, NULL))
	{
		Relation rel = relation_open(lfirst_oid(cell), NoLock);

		if (rel->rd_rel->relkind == RELKIND_RELATION && tx_is_txtable(rel))
		{
			tx_check_is_reachable_txtable(rel);
			tables = lappend_oid(tables, RelationGetRelid(rel));
		}
		relation_close(rel, NoLock);
	}
	relation_close(parent, NoLock);
	return tables;
}
