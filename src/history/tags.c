/*
 * tags.c
 *	  Tags: names that keep a version readable past the retention.
 *
 * Tags are in the manifest, whose edits do not roll back.  So each carries the subtransactions
 * that created and dropped it, and counts according to how they ended.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "history/as_of.h"
#include "history/functions.h"
#include "history/versions.h"
#include "maintenance/locks.h"
#include "maintenance/writers.h"
#include "support/refuse.h"
#include "txn/privileges.h"

static bool
has_name(const TxTag *tag, const char *name)
{
	return strcmp(NameStr(tag->name), name) == 0;
}

static const TxTag *
find_tag(const TxTable *table, const char *name)
{
	for (int i = 0; i < table->manifest->ntags; i++)
	{
		const TxTag *tag = &table->manifest->tags[i];

		if (has_name(tag, name) && tx_tag_exists(tag))
			return tag;
	}
	return NULL;
}

static TxTag
get_tag(const TxTable *table, const char *name)
{
	const TxTag *tag = find_tag(table, name);

	if (tag == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("tag \"%s\" of table \"%s\" does not exist", name, table->schema->name),
				errhint("txtable.tags() lists a table's tags."));
	return *tag;
}

static bool
is_running_elsewhere(uint64 xid)
{
	return xid != 0 && !TransactionIdIsCurrentTransactionId((TransactionId) xid) &&
		   TransactionIdIsInProgress((TransactionId) xid);
}

/* Another transaction that is creating or dropping a tag of this name, if any. */
static TransactionId
rival_for_name(const TxTable *table, const char *name)
{
	for (int i = 0; i < table->manifest->ntags; i++)
	{
		const TxTag *tag = &table->manifest->tags[i];

		if (has_name(tag, name) && is_running_elsewhere(tag->created_by))
			return (TransactionId) tag->created_by;
		if (has_name(tag, name) && is_running_elsewhere(tag->dropped_by))
			return (TransactionId) tag->dropped_by;
	}
	return InvalidTransactionId;
}

/* Returns with expiry locked out, the table refreshed, and the name's fate decided. */
static Relation
begin_change(Oid relid, const char *name, const char *command)
{
	Relation rel;

	PreventCommandDuringRecovery(command);
	PreventCommandIfReadOnly(command);
	rel = tx_user_open(relid, TX_RIGHT_OWN, RowExclusiveLock);
	tx_as_of_refuse_write(rel);
	(void) GetCurrentTransactionId();
	for (;;)
	{
		TransactionId rival;

		tx_maintenance_lock(rel, TX_LOCK_EXPIRY, true);
		rival = rival_for_name(tx_table_refresh(rel), name);
		if (!TransactionIdIsValid(rival))
			return rel;
		tx_maintenance_unlock(rel, TX_LOCK_EXPIRY);
		XactLockTableWait(rival, NULL, NULL, XLTW_None);
	}
}

static void
finish_change(Relation rel, const TxTag *tag)
{
	TxEdit edit;

	tx_edit_init(&edit);
	tx_edit_put_tag(&edit, tag);
	tx_edit_publish(rel, &edit);
	tx_maintenance_unlock(rel, TX_LOCK_EXPIRY);
	tx_maintenance_notice(RelationGetRelid(rel));
	table_close(rel, NoLock);
}

static uint64
current_subtransaction(void)
{
	return U64FromFullTransactionId(GetCurrentFullTransactionId());
}

/*
 * The new tag takes the place of any with its name and version.  If this transaction has dropped
 * that one, a rollback must bring it back, so the drop is undone instead.
 */
static void
undo_own_drop(const TxTable *table, TxTag *tag)
{
	for (int i = 0; i < table->manifest->ntags; i++)
	{
		const TxTag *old = &table->manifest->tags[i];

		if (!has_name(old, NameStr(tag->name)) || old->version != tag->version ||
			old->dropped_by == 0 || old->dropped_by == old->created_by ||
			!TransactionIdIsCurrentTransactionId((TransactionId) old->dropped_by))
			continue;
		if (old->dropped_by != tag->created_by)
			tx_refuse(table->schema->name,
					  "creating a tag again that was dropped under another savepoint",
					  "Commit after dropping the tag, or drop and create it under one savepoint.");
		tag->created_by = old->created_by;
	}
}

static char *
name_of_changed_tag(FunctionCallInfo fcinfo)
{
	tx_refuse_null_arguments(fcinfo, 0);
	return text_to_cstring(PG_GETARG_TEXT_PP(1));
}

PG_FUNCTION_INFO_V1(txtable_create_tag);

Datum
txtable_create_tag(PG_FUNCTION_ARGS)
{
	char *name = name_of_changed_tag(fcinfo);
	Relation rel;
	TxTable *table;
	TxTag tag = {0};

	tx_check_name("tag", name);
	rel = begin_change(PG_GETARG_OID(0), name, "txtable.create_tag()");
	table = tx_table(rel);
	if (find_tag(table, name) != NULL)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("tag \"%s\" of table \"%s\" already exists", name, table->schema->name));

	namestrcpy(&tag.name, name);
	tag.version = PG_NARGS() > 2 ? PG_GETARG_INT64(2) : tx_latest_readable(table);
	tag.created_by = current_subtransaction();
	tx_check_version(table, tag.version);
	tag.committed_at = tx_commit_time(rel, tag.version);
	undo_own_drop(table, &tag);
	finish_change(rel, &tag);
	PG_RETURN_INT64(tag.version);
}

PG_FUNCTION_INFO_V1(txtable_drop_tag);

Datum
txtable_drop_tag(PG_FUNCTION_ARGS)
{
	char *name = name_of_changed_tag(fcinfo);
	Relation rel = begin_change(PG_GETARG_OID(0), name, "txtable.drop_tag()");
	TxTag tag = get_tag(tx_table(rel), name);

	tag.dropped_by = current_subtransaction();
	finish_change(rel, &tag);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(txtable_tag_version);

Datum
txtable_tag_version(PG_FUNCTION_ARGS)
{
	Relation rel = tx_user_open(PG_GETARG_OID(0), TX_RIGHT_READ, AccessShareLock);
	TxTag tag = get_tag(tx_table_refresh(rel), text_to_cstring(PG_GETARG_TEXT_PP(1)));

	table_close(rel, NoLock);
	PG_RETURN_INT64(tag.version);
}

PG_FUNCTION_INFO_V1(txtable_tags);

Datum
txtable_tags(PG_FUNCTION_ARGS)
{
	Relation rel = tx_user_open(PG_GETARG_OID(0), TX_RIGHT_READ, AccessShareLock);
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	const TxManifest *manifest;

	InitMaterializedSRF(fcinfo, 0);
	manifest = tx_table_refresh(rel)->manifest;
	for (int i = 0; i < manifest->ntags; i++)
	{
		const TxTag *tag = &manifest->tags[i];
		Datum values[] = {CStringGetTextDatum(NameStr(tag->name)), Int64GetDatum(tag->version),
						  TimestampTzGetDatum(tag->committed_at)};
		bool isnull[lengthof(values)] = {false};

		if (tx_tag_exists(tag))
			tuplestore_putvalues(result->setResult, result->setDesc, values, isnull);
	}
	table_close(rel, NoLock);
	return (Datum) 0;
}
