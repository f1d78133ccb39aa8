/*
 * table.c
 *	  Joins a partition's blocks into long columns.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "exec/sort/radix.h"
#include "exec/sort/table.h"
#include "vector/dense.h"

Size
tx_sort_row_bytes(int ncolumns)
{
	return ncolumns * (sizeof(Datum) + sizeof(bool)) + 2 * sizeof(TxSortItem) + sizeof(uint8);
}

static void *
allocate(Size size)
{
	return palloc_extended(size, MCXT_ALLOC_HUGE);
}

static void
decimals_to_numerics(TxVector *column, int first, int count, int scale)
{
	for (int row = first; row < first + count; row++)
		if (!tx_vector_isnull(column, row))
			column->values[row] = tx_decimal_to_numeric((int64) column->values[row], scale);
}

/* Until it has a value a column has no nvalues, and takes the form of whatever comes. */
static void
append_vector(TxVector *column, int first, const TxVector *vector)
{
	bool is_decimal = vector->form == TX_VECTOR_DECIMAL;

	if (vector->isnull != NULL && column->isnull == NULL)
		column->isnull = palloc_extended(column->nrows, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	memcpy(column->values + first, vector->values, vector->nrows * sizeof(Datum));
	if (vector->isnull != NULL)
	{
		memcpy(column->isnull + first, vector->isnull, vector->nrows);
		for (int i = 0; i < vector->nrows; i++)
			column->values[first + i] &= (Datum) vector->isnull[i] - 1;
		if (memchr(vector->isnull, false, vector->nrows) == NULL)
			return;
	}

	if (column->nvalues == 0)
	{
		column->form = vector->form;
		column->scale = vector->scale;
		column->nvalues = column->nrows;
	}
	if (column->form == TX_VECTOR_DECIMAL && (!is_decimal || vector->scale != column->scale))
	{
		decimals_to_numerics(column, 0, first, column->scale);
		column->form = TX_VECTOR_FLAT;
	}
	if (is_decimal && column->form == TX_VECTOR_FLAT)
		decimals_to_numerics(column, first, vector->nrows, vector->scale);
}

/* A decimal's word is in the usual order only. */
static void
prepare_key(const TxSortKey *key, TxVector *column)
{
	if (column->form != TX_VECTOR_DECIMAL || key->method == TX_ORDER_NUMERIC)
		return;
	decimals_to_numerics(column, 0, column->nrows, column->scale);
	column->form = TX_VECTOR_FLAT;
}

/* Unpacks into `scratch`.  A block that values point into is copied to the current context. */
static int
unpack_block(const TxSortSpec *spec, const void *block, Size size, const TxVector **vectors,
			 MemoryContext scratch)
{
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	int count = tx_block_unpack(block, spec->ncolumns, spec->types, vectors);

	for (int i = 0; i < spec->ncolumns; i++)
		if (!spec->types[i].typbyval && vectors[i]->form == TX_VECTOR_FLAT)
		{
			block = memcpy(MemoryContextAllocHuge(caller, size), block, size);
			tx_block_unpack(block, spec->ncolumns, spec->types, vectors);
			break;
		}
	MemoryContextSwitchTo(caller);
	return count;
}

/* Strings are grouped sooner by a hash than by their order, let alone a collation's. */
static bool
groups_by_hash(const TxSortSpec *spec)
{
	for (int i = 0; i < spec->ngrouped; i++)
		if (spec->keys[i].method != TX_ORDER_INTEGER)
			return true;
	return false;
}

static void
hash_rows(const TxSortSpec *spec, const TxVector **vectors, int count, TxSortItem *items)
{
	uint64 *hashes = palloc0(count * sizeof(uint64));

	for (int i = 0; i < spec->ngrouped; i++)
		tx_hash_vector(&spec->hash_keys[i], vectors[spec->key_columns[i]], hashes);
	for (int i = 0; i < count; i++)
		items[i].word = hashes[i];
}

TxSortTable *
tx_sort_table_make(const TxSortSpec *spec, TxBlocks *blocks, int partition, Size budget)
{
	MemoryContext context = CurrentMemoryContext;
	int64 nrows = tx_blocks_rows(blocks, partition);
	bool hashed = groups_by_hash(spec);
	const TxVector **vectors;
	MemoryContext scratch;
	TxSortTable *table;
	TxSortItem *items;
	const void *block;
	Size size;

	if (nrows > PG_INT32_MAX / 2 || nrows * tx_sort_row_bytes(spec->ncolumns) > budget)
		return NULL;
	scratch = AllocSetContextCreate(context, "txtable sort block", ALLOCSET_DEFAULT_SIZES);
	vectors = palloc(spec->ncolumns * sizeof(TxVector *));
	table = palloc0(sizeof(TxSortTable));
	table->columns = palloc(spec->ncolumns * sizeof(TxVector));
	for (int i = 0; i < spec->ncolumns; i++)
		table->columns[i] =
			(TxVector){.nrows = (int) nrows, .values = allocate(nrows * sizeof(Datum))};
	items = allocate(2 * nrows * sizeof(TxSortItem));
	table->shared = allocate(nrows);

	tx_blocks_open(blocks, partition);
	while ((block = tx_blocks_next(blocks, &size)) != NULL)
	{
		int count = unpack_block(spec, block, size, vectors, scratch);

		for (int i = 0; i < spec->ncolumns; i++)
			append_vector(&table->columns[i], table->nrows, vectors[i]);
		MemoryContextSwitchTo(scratch);
		if (hashed)
			hash_rows(spec, vectors, count, items + table->nrows);
		MemoryContextSwitchTo(context);
		MemoryContextReset(scratch);
		table->nrows += count;
		if (context->mem_allocated > budget)
			return NULL;
		CHECK_FOR_INTERRUPTS();
	}
	Assert(table->nrows == nrows);
	for (int i = 0; i < spec->nkeys; i++)
		prepare_key(&spec->keys[i], &table->columns[spec->key_columns[i]]);
	if (context->mem_allocated > budget)
		return NULL;
	tx_radix_sort(spec, table, items, hashed);
	return table;
}

TxVector *
tx_sort_table_gather(const TxSortTable *table, int column, const uint32 *rows, int count)
{
	const TxVector *whole = &table->columns[column];
	TxVector *vector = tx_vector_create(count);

	vector->form = whole->form;
	vector->scale = whole->scale;
	for (int i = 0; i < count; i++)
		vector->values[i] = whole->values[rows[i]];
	if (whole->isnull != NULL)
	{
		vector->isnull = palloc(count);
		for (int i = 0; i < count; i++)
			vector->isnull[i] = whole->isnull[rows[i]];
	}
	return vector;
}
