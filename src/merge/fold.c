/*
 * fold.c
 *	  Makes one row of a key's records as they stream by, in bounded memory.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "compat.h"
#include "merge/engine.h"
#include "merge/fold.h"
#include "merge/record.h"

/* How much a fold may leave behind before the row is moved away from it. */
#define MIN_LITTER (256 * 1024)

static MemoryContext
create_context(MemoryContext parent)
{
	return AllocSetContextCreate(parent, "txtable fold", ALLOCSET_DEFAULT_SIZES);
}

void
tx_folder_init(TxFolder *folder, TxSchema *schema, const Bitmapset *columns, bool all_columns,
			   bool with_keys)
{
	folder->schema = schema;
	folder->all_columns = all_columns;
	folder->with_keys = with_keys || all_columns;
	folder->columns = NULL;
	if (!all_columns)
	{
		folder->columns = tx_engine_columns(schema, bms_copy(columns));
		for (int i = 0; with_keys && i < schema->layout.nkeys; i++)
			folder->columns = bms_add_member(folder->columns, schema->key.columns[i].attno);
	}
	folder->attnos = palloc(schema->desc->natts * sizeof(AttrNumber));
	folder->ncolumns = 0;
	for (int attno = 1; attno <= schema->desc->natts; attno++)
		if (all_columns || bms_is_member(attno, folder->columns))
			folder->attnos[folder->ncolumns++] = attno;
	tx_row_init(schema, &folder->row);
	tx_row_init(schema, &folder->record);
	folder->context = create_context(CurrentMemoryContext);
	folder->move_at = MIN_LITTER;
}

void
tx_folder_reset(TxFolder *folder)
{
	if (!folder->context->isReset)
		MemoryContextReset(folder->context);
	folder->move_at = MIN_LITTER;
}

void
tx_folder_apply(TxFolder *folder)
{
	Assert(CurrentMemoryContext == folder->context);
	tx_engine_apply(folder->schema, &folder->row, &folder->record, folder->attnos,
					folder->ncolumns);
	folder->row.version = folder->record.version;
	if (folder->context->mem_allocated > folder->move_at)
		tx_folder_move(folder);
}

void
tx_row_copy(const TxSchema *schema, const TxRow *from, TxRow *to)
{
	for (int i = 0; i < schema->desc->natts; i++)
	{
		size_t size = tx_referenced_size(schema, from, i);
		Datum value = from->values[i];

		to->isnull[i] = from->isnull[i];
		to->values[i] =
			size > 0 ? PointerGetDatum(memcpy(palloc(size), DatumGetPointer(value), size)) : value;
	}
	*to = (TxRow){to->values, to->isnull, from->row_number, from->version};
}

void
tx_folder_move(TxFolder *folder)
{
	MemoryContext old = folder->context;

	folder->context = create_context(MemoryContextGetParent(old));
	MemoryContextSwitchTo(folder->context);
	tx_row_copy(folder->schema, &folder->row, &folder->row);
	folder->move_at = MIN_LITTER + 2 * folder->context->mem_allocated;
	MemoryContextDelete(old);
}
