/*
 * chunks.c
 *	  txtable.chunks: how each column of each row group is stored.
 */
#include "postgres.h"

#include "access/relation.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

#include "format/file.h"
#include "maintenance/inventory.h"
#include "storage/directory.h"
#include "txn/pin.h"
#include "txn/privileges.h"

PG_FUNCTION_INFO_V1(txtable_chunks);

enum
{
	OUT_PATH,
	OUT_ROW_GROUP,
	OUT_ATTNUM,
	OUT_ATTNAME,
	OUT_ENCODING,
	OUT_COMPRESSED,
	OUT_ROWS,
	OUT_NULLS,
	OUT_POSITION,
	OUT_BYTES,
	OUT_FILTER_BYTES,
	OUT_MIN,
	OUT_MAX,
	OUT_EXACT,
	OUT_SUM,
	NOUTPUTS
};

static Datum
as_text(Datum value, Oid type)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(type, &output, &is_varlena);
	return CStringGetTextDatum(OidOutputFunctionCall(output, value));
}

static void
describe_chunk(TxFileReader *reader, int group, Form_pg_attribute attr, Datum path,
			   ReturnSetInfo *result)
{
	Datum values[NOUTPUTS] = {0};
	bool nulls[NOUTPUTS] = {0};
	TxChunkLayout layout;
	TxChunkStats stats;

	if (attr->attisdropped || !tx_file_chunk_layout(reader, group, attr->attnum, &layout))
		return;
	tx_file_chunk_stats(reader, group, attr->attnum, &stats);

	values[OUT_PATH] = path;
	values[OUT_ROW_GROUP] = Int32GetDatum(group);
	values[OUT_ATTNUM] = Int16GetDatum(attr->attnum);
	values[OUT_ATTNAME] = NameGetDatum(&attr->attname);
	values[OUT_ENCODING] = CStringGetTextDatum(layout.encoding);
	values[OUT_COMPRESSED] = BoolGetDatum(layout.compressed);
	values[OUT_ROWS] = Int32GetDatum(stats.nrows);
	values[OUT_NULLS] = Int32GetDatum(stats.nnulls);
	values[OUT_POSITION] = Int64GetDatum(layout.offset);
	values[OUT_BYTES] = Int32GetDatum(layout.bytes);
	values[OUT_FILTER_BYTES] = Int32GetDatum(layout.filter_bytes);
	nulls[OUT_POSITION] = layout.bytes == 0;
	nulls[OUT_MIN] = nulls[OUT_MAX] = nulls[OUT_EXACT] = !stats.has_bounds;
	nulls[OUT_SUM] = !stats.has_sum;
	if (stats.has_bounds)
	{
		values[OUT_MIN] = as_text(stats.min, attr->atttypid);
		values[OUT_MAX] = as_text(stats.max, attr->atttypid);
		values[OUT_EXACT] = BoolGetDatum(stats.exact_bounds);
	}
	if (stats.has_sum)
		values[OUT_SUM] = tx_decimal_to_numeric(stats.sum, stats.scale);
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

static void
describe_file(TxSchema *schema, const TxStorage *storage, const TxFile *file, ReturnSetInfo *result)
{
	MemoryContext file_context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable chunks", ALLOCSET_DEFAULT_SIZES);
	MemoryContext group_context =
		AllocSetContextCreate(file_context, "txtable chunks group", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(file_context);
	TxFileReader *reader = tx_file_open(schema, storage, file);
	Datum path = CStringGetTextDatum(tx_file_path(storage, file));

	MemoryContextSwitchTo(group_context);
	for (int group = 0; group < tx_file_ngroups(reader); group++)
	{
		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < schema->desc->natts; i++)
			describe_chunk(reader, group, TupleDescAttr(schema->desc, i), path, result);
		MemoryContextReset(group_context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(file_context);
}

static void
describe_table(Relation rel, ReturnSetInfo *result)
{
	const TxTable *table = tx_table_refresh(rel);
	TxSchema *schema = table->schema;
	TxStorage storage = table->storage;
	TxInventory inventory;

	tx_inventory_take(table, &inventory);
	for (int i = 0; i < inventory.count; i++)
		if (inventory.files[i].role == TX_ROLE_BASE || inventory.files[i].role == TX_ROLE_DELTA)
			describe_file(schema, &storage, &inventory.files[i].file, result);
}

/* Bounds are values of the table, whatever row security says, so only its owner may see them. */
Datum
txtable_chunks(PG_FUNCTION_ARGS)
{
	List *tables = tx_user_lock_tables(PG_GETARG_OID(0), TX_RIGHT_OWN, AccessShareLock);
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	tx_pin_files();
	foreach(cell, tables)
	{
		Relation rel = relation_open(lfirst_oid(cell), NoLock);

		describe_table(rel, (ReturnSetInfo *) fcinfo->resultinfo);
		relation_close(rel, NoLock);
	}
	return (Datum) 0;
}
