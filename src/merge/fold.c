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
tx_folder_init(TxFolder *folder, TxSchema *schema, const Bitmapset *columns, bool all_columns)
{
	folder->schema = schema;
	folder->all_columns = all_columns;
	folder->columns = NULL;
	if (!all_columns)
	{
		folder->columns = tx_engine_columns(schema, bms_copy(columns));
		for (int i = 0; i < schema->layout.nkeys; i++)
			folder->columns = bms_add_member(folder->columns, schema->key.columns[i].attno);
	}
	tx_row_init(schema, &folder->row);
	tx_row_init(schema, &folder->record);
	folder->context = create_context(CurrentMemoryContext);
	folder->move_at = MIN_LITTER;
}

void
tx_folder_reset(TxFolder *folder)
{
	MemoryContextReset(folder->context);
	folder->move_at = MIN_LITTER;
}

void
tx_folder_apply(TxFolder *folder)
{
	Assert(CurrentMemoryContext == folder->context);
	tx_engine_apply(folder->schema, &folder->row, &folder->record, folder->columns,
					folder->all_columns);
	folder->row.version = folder->record.version;
	if (MemoryContextMemAllocated(folder->context, false) > folder->move_at)
		tx_folder_move(folder);
}

void
tx_folder_move(TxFolder *folder)
{
	MemoryContext old = folder->context;
	MemoryContext context = create_context(MemoryContextGetParent(old));
	TxRow copy;
	size_t size = tx_row_copy(folder->schema, &folder->row, &copy, context);

	memcpy(folder->row.values, copy.values, folder->schema->desc->natts * sizeof(Datum));
	folder->row.detail = NULL;
	folder->context = context;
	folder->move_at = MIN_LITTER + 2 * size;
	MemoryContextSwitchTo(context);
	MemoryContextDelete(old);
}

/* Zero if the value is all in its Datum. */
static inline size_t
referenced_size(const TxSchema *schema, const TxRow *row, int column)
{
	Form_pg_attribute attribute;

	if (row->isnull[column])
		return 0;
	attribute = TupleDescAttr(schema->desc, column);
	if (attribute->attbyval)
		return 0;
	return attribute->attlen > 0 ? (size_t) attribute->attlen :
								   VARSIZE_ANY(DatumGetPointer(row->values[column]));
}

size_t
tx_row_copy(const TxSchema *schema, const TxRow *row, TxRow *copy, MemoryContext context)
{
	int natts = schema->desc->natts;
	size_t arrays_size = MAXALIGN(natts * (sizeof(Datum) + sizeof(bool)));
	size_t size = arrays_size;
	char *next;

	for (int i = 0; i < natts; i++)
		size += MAXALIGN(referenced_size(schema, row, i));
	next = MemoryContextAllocHuge(context, size);
	*copy = (TxRow){.values = (Datum *) next,
					.isnull = (bool *) (next + natts * sizeof(Datum)),
					.row_number = row->row_number,
					.version = row->version};
	memcpy(copy->values, row->values, natts * sizeof(Datum));
	memcpy(copy->isnull, row->isnull, natts * sizeof(bool));
	next += arrays_size;
	for (int i = 0; i < natts && size > arrays_size; i++)
	{
		size_t length = referenced_size(schema, row, i);

		if (length > 0)
			copy->values[i] =
				PointerGetDatum(memcpy(next, DatumGetPointer(row->values[i]), length));
		next += MAXALIGN(length);
	}
	return size;
}
