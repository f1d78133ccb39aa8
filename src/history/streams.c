/*
 * streams.c
 *	  Creates and drops streams, and keeps a place for each partition as they come and go.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "history/change_rows.h"
#include "history/functions.h"
#include "history/streams.h"
#include "history/versions.h"
#include "maintenance/locks.h"
#include "maintenance/writers.h"
#include "support/refuse.h"
#include "txn/citus.h"
#include "txn/privileges.h"
#include "txn/writeset.h"

const char *
tx_stream_name_of_call(FunctionCallInfo fcinfo)
{
	const char *name;

	tx_refuse_null_argument(fcinfo, 1);
	name = text_to_cstring(PG_GETARG_TEXT_PP(1));
	tx_check_name("stream", name);
	return name;
}

/* Two streams of one table whose names hash alike would only wait needlessly. */
void
tx_stream_lock(Oid relid, const char *name)
{
	LockDatabaseObject(tx_stream_places_oid(), relid,
					   (uint16) hash_bytes((const unsigned char *) name, (int) strlen(name)),
					   ExclusiveLock);
}

TxStreamPlace *
tx_stream_get(Relation rel, const char *name)
{
	List *found = tx_places_find(RelationGetRelid(rel), name, RelationGetRelid(rel));

	if (found == NIL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("stream \"%s\" of table \"%s\" does not exist", name,
					   RelationGetRelationName(rel)),
				errhint("The view txtable.streams lists the streams."));
	return linitial(found);
}

bool
tx_place_has_expired(const TxTable *table, const TxStreamPlace *place)
{
	return place->row.version < tx_oldest_readable(table);
}

/* After a crash, an unlogged table would give old numbers to new versions. */
static void
check_is_durable(Relation rel)
{
	if (!RelationIsPermanent(rel))
		tx_refuse(RelationGetRelationName(rel), "a stream of a temporary or unlogged table",
				  "Follow the table with txtable.changes(), or make it a logged one.");
}

/* Expiry waits until it can see the place. */
static void
add_place(Oid member, TxStreamRow row)
{
	Relation rel = tx_user_open(member, TX_RIGHT_NONE, AccessShareLock);
	const TxTable *table;

	check_is_durable(rel);
	tx_maintenance_lock(rel, TX_LOCK_EXPIRY, true);
	table = tx_table_refresh(rel);
	row.member = member;
	row.version = Max(tx_latest_readable(table), tx_oldest_readable(table));

	/* This transaction has rewritten the table, and its commit will be the first version. */
	row.initial |= row.version > tx_latest_readable(table);
	row.initial &= row.version > 0;
	tx_place_insert(&row);
	tx_maintenance_unlock(rel, TX_LOCK_EXPIRY);
	table_close(rel, NoLock);
}

/* No partition may come or go until the change is seen.  Writers and maintenance go on. */
static Relation
begin_change(FunctionCallInfo fcinfo, const char *name, bool drops)
{
	const char *command = drops ? "txtable.drop_stream()" : "txtable.create_stream()";
	Relation rel;
	List *parents = NIL;

	PreventCommandDuringRecovery(command);
	PreventCommandIfReadOnly(command);
	tx_refuse_null_argument(fcinfo, 0);
	if (drops && tx_is_citus_shell(PG_GETARG_OID(0)))
		rel = tx_open_with_right(PG_GETARG_OID(0), TX_RIGHT_OWN, AccessShareLock);
	else
		rel = tx_user_open_any(PG_GETARG_OID(0), TX_RIGHT_OWN, AccessShareLock);
	if (rel->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
		parents = list_make1_oid(RelationGetRelid(rel));
	for (int i = 0; i < list_length(parents); i++)
	{
		ListCell *cell;

		LockRelationOid(list_nth_oid(parents, i), ShareUpdateExclusiveLock);
		foreach(cell, find_inheritance_children(list_nth_oid(parents, i), NoLock))
			if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_PARTITIONED_TABLE)
				parents = lappend_oid(parents, lfirst_oid(cell));
	}
	tx_stream_lock(RelationGetRelid(rel), name);
	return rel;
}

PG_FUNCTION_INFO_V1(txtable_create_stream);

Datum
txtable_create_stream(PG_FUNCTION_ARGS)
{
	const char *name = tx_stream_name_of_call(fcinfo);
	Relation rel = begin_change(fcinfo, name, false);
	TxStreamRow row = {RelationGetRelid(rel), .member = RelationGetRelid(rel)};
	ListCell *cell;

	tx_refuse_null_argument(fcinfo, 2);
	check_is_durable(rel);
	if (tx_places_find(row.relid, name, row.relid) != NIL)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("stream \"%s\" of table \"%s\" already exists", name,
					   RelationGetRelationName(rel)));
	namestrcpy(&row.name, name);
	row.consumer = PG_ARGISNULL(3) ? InvalidOid : PG_GETARG_OID(3);
	if (!PG_ARGISNULL(3))
		(void) GetUserNameFromId(row.consumer, false);
	if (rel->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
	{
		tx_place_insert(&row);
		row.consumer = InvalidOid;
	}
	row.initial = PG_GETARG_BOOL(2);
	foreach(cell, tx_lock_all_members(rel))
		add_place(lfirst_oid(cell), row);
	table_close(rel, NoLock);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(txtable_drop_stream);

Datum
txtable_drop_stream(PG_FUNCTION_ARGS)
{
	const char *name = tx_stream_name_of_call(fcinfo);
	Relation rel = begin_change(fcinfo, name, true);
	ListCell *cell;

	(void) tx_stream_get(rel, name);
	foreach(cell, tx_places_find(RelationGetRelid(rel), name, InvalidOid))
	{
		const TxStreamPlace *place = lfirst(cell);

		tx_place_delete(place);
		if (tx_relid_is_txtable(place->row.member))
			tx_maintenance_notice(place->row.member);
	}
	table_close(rel, NoLock);
	PG_RETURN_VOID();
}

/* The partition is locked against all others. */
static void
partition_leaves(TxStreamPlace *place)
{
	Relation rel = table_open(place->row.member, NoLock);
	const TxTable *table = tx_table_refresh(rel);

	if (place->row.initial || place->row.version < tx_latest_readable(table) ||
		tx_write_set_find(&table->storage) != NULL)
	{
		place->row.lost = rel->rd_rel->relname;
		tx_place_update(place);
	}
	else
		tx_place_delete(place);
	table_close(rel, NoLock);
}

static void
partition_joins(Oid member, const TxStreamRow *stream)
{
	if (!tx_relid_is_txtable(member))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a txtable table", get_rel_name(member)),
				errdetail("Stream \"%s\" follows the partitions of table \"%s\".",
						  NameStr(stream->name), get_rel_name(stream->relid)),
				errhint("Make the partition a txtable table, or drop the stream."));
	add_place(member, (TxStreamRow){stream->relid, stream->name, .initial = true});
}

static void
follow_partition(Oid member)
{
	List *ancestors = get_rel_relispartition(member) ? get_partition_ancestors(member) : NIL;
	ListCell *ancestor;
	ListCell *cell;

	foreach(cell, tx_places_of_member(member))
	{
		TxStreamPlace *place = lfirst(cell);

		if (place->row.relid != member && !tx_place_is_lost(place) &&
			!list_member_oid(ancestors, place->row.relid))
			partition_leaves(place);
	}
	foreach(ancestor, ancestors)
	{
		foreach(cell, tx_places_of_member(lfirst_oid(ancestor)))
		{
			const TxStreamPlace *stream = lfirst(cell);

			if (!tx_place_is_lost(stream) &&
				tx_places_find(stream->row.relid, NameStr(stream->row.name), member) == NIL)
				partition_joins(member, &stream->row);
		}
	}
}

void
tx_streams_follow_partitions(Oid relid)
{
	ListCell *cell;

	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
		follow_partition(relid);
	else
		foreach(cell, find_all_inheritors(relid, NoLock, NULL))
			if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_PARTITIONED_TABLE)
				follow_partition(lfirst_oid(cell));
}

void
tx_streams_table_dropping(Oid relid)
{
	ListCell *cell;

	foreach(cell, tx_places_find(relid, NULL, InvalidOid))
		tx_place_delete(lfirst(cell));
	foreach(cell, tx_places_of_member(relid))
		if (!tx_place_is_lost(lfirst(cell)))
			partition_leaves(lfirst(cell));
}

void
tx_streams_refuse_conversion(Oid relid)
{
	ListCell *cell;

	foreach(cell, tx_places_of_member(relid))
	{
		const TxStreamPlace *place = lfirst(cell);

		if (!tx_place_is_lost(place))
			ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
					errmsg("\"%s\" must stay a logged txtable table while stream \"%s\" follows it",
						   get_rel_name(relid), NameStr(place->row.name)),
					errhint("Drop the stream of table \"%s\" with txtable.drop_stream() first.",
							get_rel_name(place->row.relid)));
	}
}
