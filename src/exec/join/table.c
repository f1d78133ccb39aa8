/*
 * table.c
 *	  Stores and finds the inner rows of a vector join.
 */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/memutils.h"

#include "exec/join/table.h"
#include "vector/dense.h"

#define MAX_ROWS (1 << 30)

/* Numerics stay decimals for as long as they all come so, and with one scale. */
typedef struct KeptColumn
{
	int16 typlen;
	bool typbyval;
	bool has_nulls;
	bool decimal;
	int scale;
	Datum *values;
	bool *isnull;
} KeptColumn;

TxJoinTable *
tx_join_table_create(TxIntake *input, const TxJoinKeys *keys, List *kept, Size budget)
{
	TxJoinTable *table = palloc0(sizeof(TxJoinTable));

	table->input = input;
	table->key_columns = keys->columns;
	table->kept_columns = kept;
	table->budget = budget;
	table->context = CurrentMemoryContext;
	table->value_context = tx_value_context_create(budget);
	table->keys = tx_groups_create(keys->exprs, keys->operators, table->value_context, 0);
	table->columns = palloc0(input->desc->natts * sizeof(KeptColumn));
	for (int i = 0; i < input->desc->natts; i++)
	{
		table->columns[i].typlen = TupleDescAttr(input->desc, i)->attlen;
		table->columns[i].typbyval = TupleDescAttr(input->desc, i)->attbyval;
	}
	return table;
}

static Size
bytes_at(const TxJoinTable *table, uint32 capacity)
{
	Size row = 2 * sizeof(uint32) + list_length(table->kept_columns) * (sizeof(Datum) + 1);

	return tx_groups_bytes(table->keys, capacity) + capacity * row +
		   table->value_context->mem_allocated;
}

static void
grow(TxJoinTable *table, uint32 capacity)
{
	ListCell *lc;

	tx_groups_grow(table->keys, capacity);
	table->first = tx_agg_resize(table->context, table->first, capacity * sizeof(uint32));
	table->next = tx_agg_resize(table->context, table->next, capacity * sizeof(uint32));
	foreach(lc, table->kept_columns)
	{
		KeptColumn *column = &table->columns[lfirst_int(lc)];

		column->values = tx_agg_resize(table->context, column->values, capacity * sizeof(Datum));
		column->isnull = tx_agg_resize(table->context, column->isnull, capacity);
	}
}

/* How many more rows to take; at least one if there are none yet. */
static uint32
make_room(TxJoinTable *table)
{
	uint32 capacity = table->keys->capacity;
	uint32 larger = Max(capacity + capacity / 2, 256);

	if (table->nrows == capacity && larger <= MAX_ROWS &&
		(capacity == 0 || bytes_at(table, larger) <= table->budget))
		grow(table, capacity = larger);
	table->peak_bytes = Max(table->peak_bytes, bytes_at(table, capacity));
	if (table->nrows > 0 && bytes_at(table, capacity) > table->budget)
		return 0;
	return Min(capacity - table->nrows, TX_GROUP_ROWS);
}

/* Called in the value context. */
static void
keep_references(KeptColumn *column, uint32 nrows, const TxVector *vector, MemoryContext scratch)
{
	Datum *to = column->values + nrows;
	Datum *copies = NULL;

	for (uint32 row = 0; column->decimal && row < nrows; row++)
		column->values[row] = tx_decimal_to_numeric((int64) column->values[row], column->scale);
	column->decimal = false;

	if (vector->form == TX_VECTOR_DICTIONARY)
		copies = MemoryContextAllocZero(scratch, vector->nvalues * sizeof(Datum));
	for (int i = 0; i < vector->nrows; i++)
	{
		if (tx_vector_isnull(vector, i))
			to[i] = 0;
		else if (vector->form == TX_VECTOR_DECIMAL || vector->form == TX_VECTOR_DECIMAL128)
			to[i] = tx_vector_datum(vector, i);
		else if (copies == NULL)
			to[i] = datumCopy(vector->values[i], false, column->typlen);
		else if ((to[i] = copies[vector->codes[i]]) == 0)
			to[i] = copies[vector->codes[i]] =
				datumCopy(tx_vector_datum(vector, i), false, column->typlen);
	}
}

static void
keep_column(TxJoinTable *table, KeptColumn *column, const TxVector *vector)
{
	bool decimal = vector->form == TX_VECTOR_DECIMAL;

	if (table->nrows == 0)
	{
		column->has_nulls = false;
		column->decimal = decimal;
		column->scale = vector->scale;
	}
	if (column->typbyval || (decimal && column->decimal && vector->scale == column->scale))
		memcpy(column->values + table->nrows, vector->values, vector->nrows * sizeof(Datum));
	else
	{
		MemoryContext scratch = MemoryContextSwitchTo(table->value_context);

		keep_references(column, table->nrows, vector, scratch);
		MemoryContextSwitchTo(scratch);
	}

	column->has_nulls |= vector->isnull != NULL;
	if (vector->isnull != NULL)
		memcpy(column->isnull + table->nrows, vector->isnull, vector->nrows);
	else
		memset(column->isnull + table->nrows, false, vector->nrows);
}

static void
add_rows(TxJoinTable *table, const TxRowSet *set)
{
	uint32 known = table->keys->ngroups;
	uint32 *first = table->first;
	uint32 *next = table->next;
	TxGroupIds ids;
	ListCell *lc;

	tx_groups_find(table->keys, tx_intake_columns(table->input, table->key_columns), set->count,
				   &ids);
	memset(first + known, 0xFF, (ids.ngroups - known) * sizeof(uint32));
	for (uint32 i = 0, row = table->nrows; i < ids.count; i++, row++)
	{
		uint32 key = tx_group_of(&ids, i);

		next[row] = first[key];
		first[key] = row;
	}
	foreach(lc, table->kept_columns)
		keep_column(table, &table->columns[lfirst_int(lc)],
					tx_intake_column(table->input, lfirst_int(lc)));
	table->nrows += set->count;
}

bool
tx_join_table_fill(TxJoinTable *table)
{
	TxIntake *input = table->input;
	uint32 room;

	tx_groups_reset(table->keys);
	MemoryContextReset(table->value_context);
	table->nrows = 0;
	while ((room = make_room(table)) > 0 && tx_intake_next(input, room))
	{
		MemoryContext caller = MemoryContextSwitchTo(input->scratch);

		add_rows(table, &input->current);
		MemoryContextSwitchTo(caller);
	}
	table->unique = table->keys->ngroups == table->nrows;
	return room > 0;
}

uint32 *
tx_join_table_probe(TxJoinTable *table, const TxVector *const *keys, int count)
{
	uint32 *rows = tx_groups_look_up(table->keys, keys, count);

	/* Otherwise keys and rows are numbered alike. */
	if (!table->unique)
		for (int i = 0; i < count; i++)
			rows[i] = rows[i] == TX_NO_GROUP ? TX_NO_ROW : table->first[rows[i]];
	for (int k = 0; k < list_length(table->key_columns); k++)
		for (int i = 0; keys[k]->isnull != NULL && i < count; i++)
			if (keys[k]->isnull[i])
				rows[i] = TX_NO_ROW;
	return rows;
}

const TxVector *
tx_join_table_column(TxJoinTable *table, int column_number, const uint32 *rows, int count)
{
	const KeptColumn *column = &table->columns[column_number];
	TxVector *vector = tx_vector_create(count);
	const Datum *from = column->values;
	Datum *to = vector->values;
	bool missing = false;

	for (int i = 0; i < count; i++)
	{
		missing |= rows[i] == TX_NO_ROW;
		to[i] = rows[i] == TX_NO_ROW ? 0 : from[rows[i]];
	}
	if (missing || column->has_nulls)
	{
		vector->isnull = palloc(count);
		for (int i = 0; i < count; i++)
			vector->isnull[i] = rows[i] == TX_NO_ROW || column->isnull[rows[i]];
	}
	if (column->decimal)
	{
		vector->form = TX_VECTOR_DECIMAL;
		vector->scale = column->scale;
	}
	return vector;
}
