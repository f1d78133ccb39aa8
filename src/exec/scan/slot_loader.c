/*
 * slot_loader.c
 *	  Works out which columns a slot needs, and decodes them.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "nodes/nodeFuncs.h"

#include "exec/scan/scanner.h"
#include "exec/scan/slot_loader.h"

/* A run of rows this much shorter than its batch is decoded by itself. */
#define SHORT_RUN_RATIO 8

typedef struct ColumnSearch
{
	TupleDesc desc;
	Bitmapset *columns;
	bool reads_tid;
} ColumnSearch;

/* In a finished plan, every Var of a scan is one of its table. */
static bool
find_columns(Node *node, ColumnSearch *search)
{
	AttrNumber attno;

	if (node == NULL)
		return false;
	if (!IsA(node, Var))
		return expression_tree_walker(node, find_columns, search);

	attno = ((Var *) node)->varattno;
	if (attno > 0)
		search->columns = bms_add_member(search->columns, attno);
	else if (attno == SelfItemPointerAttributeNumber)
		search->reads_tid = true;
	else if (attno == InvalidAttrNumber)
	{
		for (int i = 0; i < search->desc->natts; i++)
			if (!TupleDescAttr(search->desc, i)->attisdropped)
				search->columns = bms_add_member(search->columns, i + 1);
	}
	return false;
}

Bitmapset *
tx_columns_read(Node *expr, TupleDesc desc, bool *reads_tid)
{
	ColumnSearch search = {.desc = desc};

	find_columns(expr, &search);
	*reads_tid = search.reads_tid;
	return search.columns;
}

static void
start_loader(TxSlotLoader *loader, TupleTableSlot *slot, int ncolumns)
{
	loader->slot = slot;
	loader->ncolumns = 0;
	loader->columns = palloc(sizeof(TxLoadedColumn) * ncolumns);
}

void
tx_slot_loader_init(TxSlotLoader *loader, TupleTableSlot *slot, const Bitmapset *columns)
{
	int attno = -1;

	start_loader(loader, slot, bms_num_members(columns));
	memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts);
	while ((attno = bms_next_member(columns, attno)) >= 0)
		loader->columns[loader->ncolumns++] = (TxLoadedColumn){attno, attno - 1};
}

bool
tx_slot_loader_init_result(TxSlotLoader *loader, TupleTableSlot *slot, List *tlist)
{
	ListCell *cell;

	start_loader(loader, slot, list_length(tlist));
	foreach(cell, tlist)
	{
		Var *var = (Var *) lfirst_node(TargetEntry, cell)->expr;

		if (!IsA(var, Var) || var->varattno <= 0)
			return false;
		loader->columns[loader->ncolumns++] =
			(TxLoadedColumn){var->varattno, foreach_current_index(cell)};
	}
	return true;
}

void
tx_slot_loader_bind(TxSlotLoader *loader, const TxSlice *slice)
{
	uint16 run[TX_GROUP_ROWS / SHORT_RUN_RATIO];
	TxSlice wanted = *slice;

	if (slice->rows == NULL && slice->count * SHORT_RUN_RATIO <= slice->batch->nrows)
	{
		for (int i = 0; i < slice->count; i++)
			run[i] = slice->first + i;
		wanted.rows = run;
	}
	for (int i = 0; i < loader->ncolumns; i++)
		loader->columns[i].vector = *tx_slice_column(&wanted, loader->columns[i].attno);
}

void
tx_slot_loader_store(TxSlotLoader *loader, const TxRow *row)
{
	TupleTableSlot *slot = loader->slot;

	tx_slot_mark_filled(slot);
	for (int i = 0; i < loader->ncolumns; i++)
	{
		const TxLoadedColumn *column = &loader->columns[i];

		slot->tts_values[column->target] = row->values[column->attno - 1];
		slot->tts_isnull[column->target] = row->isnull[column->attno - 1];
	}
}
