/*
 * stream_status.c
 *	  The rows of the view txtable.streams.
 */
#include "postgres.h"

#include "access/relation.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "history/streams.h"
#include "history/versions.h"
#include "maintenance/inventory.h"
#include "txn/citus.h"
#include "txn/privileges.h"

enum
{
	COLUMN_RELID,
	COLUMN_NAME,
	COLUMN_CONSUMER,
	COLUMN_PARTITION,
	COLUMN_STATUS,
	COLUMN_VERSION,
	COLUMN_LATEST_VERSION,
	COLUMN_LAG,
	COLUMN_HELD_BYTES,
	COLUMNS
};

typedef struct Row
{
	Datum values[COLUMNS];
	bool isnull[COLUMNS];
} Row;

static void
put(Row *row, int column, Datum value)
{
	row->values[column] = value;
	row->isnull[column] = false;
}

/* Counts each file once. */
static int64
take_old_files(const TxInventory *inventory, const TxFile *files, int count)
{
	int64 bytes = 0;

	for (int i = 0; i < count; i++)
	{
		TxListedFile *listed = tx_inventory_find(inventory, files[i].number);

		if (listed->role != TX_ROLE_OLD_BASE && listed->role != TX_ROLE_OLD_DELTA)
			continue;
		bytes += listed->file.bytes;
		listed->role = TX_ROLE_GARBAGE;
	}
	return bytes;
}

/* Of the files that reading on from the version needs, and that the present rows do not. */
static int64
held_bytes(const TxTable *table, TxVersion version)
{
	TxInventory inventory;
	int64 bytes = 0;

	tx_inventory_take(table, &inventory);
	for (int i = 0; i < table->manifest->nbuckets; i++)
	{
		const TxBucket *bucket = &table->manifest->buckets[i];
		const TxBase *base = tx_bucket_base(bucket, version);
		int first = tx_bucket_deltas_after(bucket, base != NULL ? base->version : 0);

		if (base != NULL)
			bytes += take_old_files(&inventory, base->files, base->nfiles) +
					 take_old_files(&inventory, base->remembered, base->nremembered);
		if (first < bucket->ndeltas)
			bytes += take_old_files(&inventory, &bucket->deltas[first], bucket->ndeltas - first);
	}
	return bytes;
}

static void
describe_progress(Row *row, Relation member, const TxStreamPlace *place)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz behind_since = now;
	const TxTable *table = tx_table_refresh(member);
	TxVersion latest = tx_latest_readable(table);
	TxCommitInfo unread;

	put(row, COLUMN_LATEST_VERSION, Int64GetDatum(latest));
	if (tx_place_has_expired(table, place))
		return;
	put(row, COLUMN_STATUS, CStringGetTextDatum(place->row.initial ? "initial rows" : "ok"));
	put(row, COLUMN_HELD_BYTES, Int64GetDatum(held_bytes(table, place->row.version)));
	if (place->row.version < latest && tx_next_commit(member, place->row.version, &unread))
		behind_since = Min(unread.committed_at, now);
	put(row, COLUMN_LAG,
		DirectFunctionCall2(timestamp_mi, TimestampTzGetDatum(now),
							TimestampTzGetDatum(behind_since)));
}

static void
describe_place(Row *row, const TxStreamPlace *place)
{
	Relation member =
		tx_place_is_lost(place) ? NULL : try_relation_open(place->row.member, AccessShareLock);

	put(row, COLUMN_STATUS, CStringGetTextDatum("lost"));
	put(row, COLUMN_VERSION, Int64GetDatum(place->row.version));
	if (member == NULL)
		return;
	put(row, COLUMN_PARTITION, ObjectIdGetDatum(place->row.member));
	if (tx_is_txtable(member) && tx_is_reachable(member) && !tx_is_citus_shell(place->row.member))
		describe_progress(row, member, place);
	relation_close(member, AccessShareLock);
}

/* A partitioned table with no partition yet gets one row that has only the stream. */
static void
list_stream(ReturnSetInfo *result, const TxStreamRow *stream, MemoryContext scratch)
{
	List *places = tx_places_find(stream->relid, NameStr(stream->name), InvalidOid);
	bool partitioned = get_rel_relkind(stream->relid) == RELKIND_PARTITIONED_TABLE;
	ListCell *cell;

	foreach(cell, places)
	{
		const TxStreamPlace *place = lfirst(cell);
		bool is_parent = partitioned && place->row.member == stream->relid;
		MemoryContext caller;
		Row row;

		if (is_parent && list_length(places) > 1)
			continue;
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(scratch);
		caller = MemoryContextSwitchTo(scratch);
		memset(row.isnull, true, sizeof(row.isnull));
		put(&row, COLUMN_RELID, ObjectIdGetDatum(stream->relid));
		put(&row, COLUMN_NAME, CStringGetTextDatum(NameStr(stream->name)));
		if (OidIsValid(stream->consumer))
			put(&row, COLUMN_CONSUMER, ObjectIdGetDatum(stream->consumer));
		if (is_parent)
			put(&row, COLUMN_STATUS, CStringGetTextDatum("ok"));
		else
			describe_place(&row, place);
		MemoryContextSwitchTo(caller);
		tuplestore_putvalues(result->setResult, result->setDesc, row.values, row.isnull);
	}
	list_free_deep(places);
}

PG_FUNCTION_INFO_V1(txtable_stream_status);

Datum
txtable_stream_status(PG_FUNCTION_ARGS)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "txtable stream status",
												  ALLOCSET_DEFAULT_SIZES);
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, tx_places_find(InvalidOid, NULL, InvalidOid))
	{
		const TxStreamRow *stream = &((TxStreamPlace *) lfirst(cell))->row;

		if (stream->member == stream->relid && tx_user_has_right(stream->relid, TX_RIGHT_INSPECT))
			list_stream((ReturnSetInfo *) fcinfo->resultinfo, stream, scratch);
	}
	MemoryContextDelete(scratch);
	return (Datum) 0;
}
