/*
 * table.c
 *	  Keeps accumulators in step with the groups, and feeds them.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/memutils.h"

#include "exec/aggregate/table.h"

#define MAX_GROUPS (1 << 28)
#define MIN_STEP 16

static Size
array_bytes(const TxAggTable *table, uint32 capacity)
{
	return tx_group_keys_bytes(table->keys, capacity) + capacity * table->state_bytes;
}

static Size
value_bytes(const TxAggTable *table)
{
	MemoryContext context = table->memory->ecxt_per_tuple_memory;

	return table->keys->value_bytes +
		   (context->isReset ? 0 : MemoryContextMemAllocated(context, true));
}

TxAggTable *
tx_agg_table_create(List *columns, List *equalities, const TxAggRecipe *recipe, PlanState *parent,
					Size budget)
{
	TxAggTable *table = palloc0(sizeof(TxAggTable));

	table->keys = tx_group_keys_create(columns, equalities, budget);
	table->budget = budget - budget / 8;
	table->recipe = recipe;
	table->context = CurrentMemoryContext;
	table->memory = CreateWorkExprContext(parent->state);
	table->naccumulators = list_length(recipe->accumulators);
	table->accumulators = palloc(table->naccumulators * sizeof(TxAccumulator));
	for (int i = 0; i < table->naccumulators; i++)
	{
		TxAccumulator *acc = &table->accumulators[i];

		*acc = *(TxAccumulator *) list_nth(recipe->accumulators, i);
		acc->memory = table->memory;
		if (acc->kind->start != NULL)
			acc->kind->start(acc, parent);
		table->state_bytes += acc->kind->size;
	}

	table->max_step = TX_GROUP_ROWS;
	while (equalities != NIL && table->max_step > MIN_STEP &&
		   array_bytes(table, 3 * table->max_step) > table->budget)
		table->max_step /= 2;
	table->step = table->max_step;
	return table;
}

void
tx_agg_table_reset(TxAggTable *table, int64 expected)
{
	for (int i = 0; i < table->naccumulators; i++)
		if (table->accumulators[i].kind->reset != NULL)
			table->accumulators[i].kind->reset(&table->accumulators[i]);
	ReScanExprContext(table->memory);
	tx_group_keys_reset(table->keys, expected);
	table->nstarted = 0;
}

Size
tx_agg_table_bytes(const TxAggTable *table)
{
	return array_bytes(table, table->keys->ngroups) + value_bytes(table);
}

static void
grow(TxAggTable *table, uint32 capacity)
{
	tx_group_keys_grow(table->keys, capacity);
	for (int i = 0; i < table->naccumulators; i++)
	{
		TxAccumulator *acc = &table->accumulators[i];

		acc->states = tx_resize_array(table->context, acc->states, capacity * acc->kind->size);
	}
}

bool
tx_agg_table_reserve(TxAggTable *table, int count, bool must)
{
	TxGroupKeys *keys = table->keys;
	Size values = value_bytes(table);
	uint32 needed = keys->nkeys > 0 ? keys->ngroups + count : 1;
	uint32 capacity = keys->capacity;

	/* Expect the values of new groups to be like those of the present ones. */
	double per_group = keys->ngroups >= MIN_STEP ? (double) values / keys->ngroups : 0;

	if (per_group > 0)
		table->step = (int) Max(1, Min((double) table->budget / 8 / per_group, table->max_step));

	/* Giving up a single group would gain nothing. */
	must |= keys->ngroups <= 1;
	if (needed > capacity)
	{
		uint32 least = Max(needed, capacity + capacity / 16);

		if (needed > MAX_GROUPS && must)
			ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
							errmsg("too many groups have the same hash value")));
		if (needed > MAX_GROUPS)
			return false;
		capacity = Min(Max(least, 2 * capacity), MAX_GROUPS);
		while (array_bytes(table, capacity) + capacity * per_group > table->budget)
		{
			if (capacity > least)
				capacity = Max(least, capacity - capacity / 16 - 1);
			else if (!must)
				return false;
			else
			{
				capacity = Min(needed + needed / 4, MAX_GROUPS);
				break;
			}
		}
		grow(table, capacity);
	}
	table->peak_bytes = Max(table->peak_bytes, array_bytes(table, capacity) + values);
	return must || array_bytes(table, capacity) + values <= table->budget;
}

TxGroupIds
tx_agg_table_find(TxAggTable *table, const TxVector *const *columns, const uint64 *hashes,
				  int count)
{
	TxGroupIds ids = tx_group_keys_find(table->keys, columns, hashes, count);

	for (int i = 0; i < table->naccumulators && table->nstarted < ids.ngroups; i++)
	{
		TxAccumulator *acc = &table->accumulators[i];

		if (acc->kind->empty == NULL)
			memset(tx_accumulator_state(acc, table->nstarted), 0,
				   (ids.ngroups - table->nstarted) * acc->kind->size);
		else
			for (uint32 group = table->nstarted; group < ids.ngroups; group++)
				memcpy(tx_accumulator_state(acc, group), acc->kind->empty, acc->kind->size);
	}
	table->nstarted = ids.ngroups;
	return ids;
}

/* True if a column's statistics made it needless to decode it. */
static bool
feed_from_stats(TxAggTable *table, TxAccumulator *acc, TxGroupIds *ids, const TxFeedRows *rows)
{
	bool counting = acc->kind == &tx_count_kind;
	const TxFrame *frame = rows->set.frame;
	TxChunkStats stats;
	int column;

	if (rows->exprs == NULL || acc->kind->add_chunk == NULL || list_length(acc->args) != 1 ||
		(ids->ids != NULL && !counting))
		return false;
	column = tx_expr_column(rows->exprs[linitial_int(acc->args)]);
	if (column < 0 || !tx_frame_stats(frame, column, &stats))
		return false;
	if (ids->ids == NULL && rows->set.rows == NULL && rows->set.first == 0 &&
		(acc->kind == &tx_exact_sum_kind || (counting && stats.nnulls > 0)))
		tx_batch_narrow_stats(frame->batch, frame->attnos[column], ids->count, &stats);
	if (ids->ids == NULL && ids->count == stats.nrows &&
		acc->kind->add_chunk(acc, tx_accumulator_state(acc, ids->only), &stats))
	{
		table->chunks_summarized++;
		return true;
	}
	if (!counting || stats.nnulls > 0)
		return false;
	acc->kind->add(acc, ids, NULL);
	return true;
}

void
tx_agg_table_feed(TxAggTable *table, const TxGroupIds *batch, TxFeedRows *rows)
{
	TxGroupIds ids = *batch;

	ids.count = rows->count;
	if (rows->positions != NULL && ids.ids != NULL)
	{
		uint32 *chosen = palloc(rows->count * sizeof(uint32));

		for (int i = 0; i < rows->count; i++)
			chosen[i] = ids.ids[rows->positions[i]];
		ids.ids = chosen;
	}
	for (int i = 0; i < table->naccumulators; i++)
	{
		TxAccumulator *acc = &table->accumulators[i];
		const TxVector **args;

		if (acc->feed != rows->feed || feed_from_stats(table, acc, &ids, rows))
			continue;
		args = palloc(list_length(acc->args) * sizeof(TxVector *));
		for (int a = 0; a < list_length(acc->args); a++)
			args[a] = tx_feed_argument(rows, list_nth_int(acc->args, a));
		acc->kind->add(acc, &ids, args);
	}
}

void
tx_agg_table_export(TxAggTable *table, const uint32 *groups, int count, const TxVector **exported)
{
	Assert(table->recipe->mergeable);
	for (int i = 0; i < table->keys->ncolumns; i++)
		*exported++ = tx_group_keys_take(table->keys, i, groups, count);
	for (int i = 0; i < table->naccumulators; i++)
	{
		TxAccumulator *acc = &table->accumulators[i];

		*exported++ =
			(acc->kind->export != NULL ? acc->kind->export : acc->kind->result)(acc, groups, count);
	}
}

void
tx_agg_table_merge(TxAggTable *table, const TxVector *const *exported, const uint64 *hashes,
				   int count)
{
	TxGroupIds ids = tx_agg_table_find(table, exported, hashes, count);
	const TxVector *const *states = exported + table->keys->ncolumns;

	for (int i = 0; i < table->naccumulators; i++)
	{
		TxAccumulator *acc = &table->accumulators[i];

		if (acc->kind->merge != NULL)
			acc->kind->merge(acc, &ids, states[i]);
		else
			acc->kind->add(acc, &ids, &states[i]);
	}
}

int
tx_agg_table_frame_size(const TxAggTable *table, uint32 first)
{
	int count = Min(table->keys->ngroups - first, TX_GROUP_ROWS);

	/* Any other result is about as large as its state, which is in memory already. */
	for (int i = 0; i < table->naccumulators; i++)
	{
		const int64 *sizes = table->accumulators[i].states;
		Size bytes = 0;

		if (table->accumulators[i].kind != &tx_sorted_kind)
			continue;
		for (int n = 0; n < count; n++)
			if ((bytes += sizes[first + n]) > table->budget / 4)
				count = n + 1;
	}
	return count;
}

uint32 *
tx_group_run(uint32 first, int count)
{
	uint32 *groups = palloc(count * sizeof(uint32));

	for (int i = 0; i < count; i++)
		groups[i] = first + i;
	return groups;
}
