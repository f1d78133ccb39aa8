/*
 * table.c
 *	  Sets up the accumulators that a list of aggregates needs, and feeds them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "exec/aggregate/function.h"
#include "exec/aggregate/table.h"

#define MAX_GROUPS (1 << 30)
#define MIN_STEP 16

/* Where an accumulator's values come from.  Either part may be missing. */
typedef struct Feed
{
	Expr *arg_source;
	Expr *filter_source;
	TxExpr *arg;
	TxExpr *filter;
} Feed;

typedef struct Output
{
	TxAggFunction function;
	TxAccumulator *value;
	TxAccumulator *count;
} Output;

static TxExpr *
compile(TxAggTable *table, Expr *expr)
{
	if (expr == NULL || table->input == NULL)
		return NULL;
	table->computes_text |= tx_expr_is_wide((Node *) expr);
	return tx_expr_compile(table->pool, expr);
}

static TxAccumulator *
accumulator_for(TxAggTable *table, const Aggref *aggref, const TxAggFunction *function)
{
	Expr *arg = aggref->args != NIL ? linitial_node(TargetEntry, aggref->args)->expr : NULL;
	TxAccumulator *acc = table->accumulators;
	Feed *feed = table->feeds;

	for (int i = 0; i < table->naccumulators; i++, acc++, feed++)
		if (acc->kind == function->kind && acc->fold.fn_oid == function->fold &&
			acc->collation == aggref->inputcollid && equal(feed->arg_source, arg) &&
			equal(feed->filter_source, aggref->aggfilter))
			return acc;

	table->naccumulators++;
	*feed = (Feed){arg, aggref->aggfilter, compile(table, arg), compile(table, aggref->aggfilter)};
	acc->kind = function->kind;
	acc->context = table->value_context;
	acc->input_type = arg != NULL ? getBaseType(exprType((Node *) arg)) : InvalidOid;
	acc->greatest = function->greatest;
	acc->collation = aggref->inputcollid;
	get_typlenbyval(function->result_type, &acc->typlen, &acc->typbyval);
	if (OidIsValid(function->fold))
		fmgr_info(function->fold, &acc->fold);
	return acc;
}

static void
set_up_outputs(TxAggTable *table)
{
	static const TxAggFunction counting = {&tx_count_kind, INT8OID};
	int count = list_length(table->spec.aggregates);

	table->outputs = palloc0(count * sizeof(Output));
	table->accumulators = palloc0(2 * count * sizeof(TxAccumulator));
	table->feeds = palloc(2 * count * sizeof(Feed));
	for (int i = 0; i < count; i++)
	{
		Aggref *aggref = list_nth_node(Aggref, table->spec.aggregates, i);
		Output *output = &table->outputs[i];

		if (!tx_agg_function(aggref, &output->function))
			elog(ERROR, "aggregate %u has no vector implementation", aggref->aggfnoid);
		output->value = accumulator_for(table, aggref, &output->function);
		if (output->function.divide != NULL)
			output->count = accumulator_for(table, aggref, &counting);
	}
}

static Size
array_bytes(const TxAggTable *table, uint32 capacity)
{
	Size bytes = tx_groups_bytes(table->groups, capacity);

	for (int i = 0; i < table->naccumulators; i++)
		bytes += capacity * table->accumulators[i].kind->size;
	return bytes;
}

static bool
keeps_references(const TxAggTable *table)
{
	for (int i = 0; i < table->groups->ncolumns; i++)
		if (!table->groups->columns[i].typbyval)
			return true;
	for (int i = 0; i < table->naccumulators; i++)
		if (table->accumulators[i].kind == &tx_fold_kind && !table->accumulators[i].typbyval)
			return true;
	return false;
}

TxAggTable *
tx_agg_table_create(const TxAggSpec *spec, PlanState *parent, TxIntake *input, Size budget)
{
	TxAggTable *table = palloc0(sizeof(TxAggTable));
	int ncolumns = list_length(spec->columns);

	table->spec = *spec;
	table->input = input;
	table->pool = tx_expr_pool_create(parent, NULL);
	table->context = CurrentMemoryContext;
	table->value_context = tx_value_context_create(budget);

	/* An eighth of the budget is for finding groups faster. */
	table->budget = budget - budget / 8;
	table->groups =
		tx_groups_create(spec->columns, spec->operators, table->value_context, budget / 8);
	table->column_exprs = palloc(ncolumns * sizeof(TxExpr *));
	for (int i = 0; i < ncolumns; i++)
		table->column_exprs[i] = compile(table, list_nth(spec->columns, i));
	set_up_outputs(table);

	table->max_step = TX_GROUP_ROWS;
	while (spec->grouped && table->max_step > MIN_STEP &&
		   array_bytes(table, 3 * table->max_step) > table->budget)
		table->max_step /= 2;

	table->step = table->max_step;
	if (table->computes_text || (spec->grouped && keeps_references(table)))
		table->step = 1;
	tx_agg_table_reset(table);
	return table;
}

void
tx_agg_table_reset(TxAggTable *table)
{
	tx_groups_reset(table->groups);
	MemoryContextReset(table->value_context);
	table->nstarted = 0;
	if (!table->spec.grouped)
	{
		TxGroupIds ids;

		tx_agg_table_reserve(table, 1, true);
		tx_agg_table_find(table, NULL, 1, &ids);
	}
}

void
tx_agg_table_forget(TxAggTable *table)
{
	tx_expr_pool_forget(table->pool);
}

static void
grow(TxAggTable *table, uint32 capacity)
{
	tx_groups_grow(table->groups, capacity);
	for (int i = 0; i < table->naccumulators; i++)
	{
		TxAccumulator *acc = &table->accumulators[i];

		acc->states = tx_agg_resize(table->context, acc->states, capacity * acc->kind->size);
	}
}

bool
tx_agg_table_reserve(TxAggTable *table, int count, bool must)
{
	TxGroups *groups = table->groups;
	Size value_bytes = table->value_context->mem_allocated;
	uint32 needed = table->spec.grouped ? groups->ngroups + count : 1;
	uint32 capacity = groups->capacity;
	Size bytes;

	/* Giving up a single group would gain nothing. */
	must |= groups->ngroups <= 1;
	if (needed > capacity)
	{
		/* Expect the values of new groups to be like those of the present ones. */
		double per_group = groups->ngroups >= MIN_STEP ? (double) value_bytes / groups->ngroups : 0;
		uint32 least = Max(needed, capacity + capacity / 16);

		if (needed > MAX_GROUPS)
			return false;
		capacity = Min(Max(least, 2 * capacity), MAX_GROUPS);
		while (array_bytes(table, capacity) + capacity * per_group > table->budget)
		{
			if (capacity > least)
				capacity = Max(least, capacity - capacity / 16 - 1);
			else if (must)
				break;
			else
				return false;
		}
		grow(table, capacity);
	}
	bytes = array_bytes(table, capacity) + value_bytes;
	table->peak_bytes = Max(table->peak_bytes, bytes);
	return must || bytes <= table->budget;
}

void
tx_agg_table_find(TxAggTable *table, const TxVector *const *columns, int count, TxGroupIds *ids)
{
	if (!table->spec.grouped && table->nstarted > 0)
	{
		*ids = (TxGroupIds){.count = count, .ngroups = 1};
		return;
	}
	tx_groups_find(table->groups, columns, count, ids);
	for (int i = 0; i < table->naccumulators && table->nstarted < ids->ngroups; i++)
	{
		TxAccumulator *acc = &table->accumulators[i];

		if (acc->kind->empty == NULL)
			memset(tx_accumulator_state(acc, table->nstarted), 0,
				   (ids->ngroups - table->nstarted) * acc->kind->size);
		else
			for (uint32 group = table->nstarted; group < ids->ngroups; group++)
				memcpy(tx_accumulator_state(acc, group), acc->kind->empty, acc->kind->size);
	}
	table->nstarted = ids->ngroups;
}

/* True if a column's statistics made it needless to decode it. */
static bool
feed_from_stats(TxAggTable *table, TxAccumulator *acc, int column, TxGroupIds *ids)
{
	bool counting = acc->kind == &tx_count_kind;
	TxChunkStats stats;

	if (column < 0 || acc->kind->add_chunk == NULL || (ids->ids != NULL && !counting) ||
		!tx_frame_stats(table->input->current.frame, column, &stats))
		return false;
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

/* Feeds the accumulators from `first` on that have its filter, and notes them as done. */
static void
feed_accumulators(TxAggTable *table, int first, TxRowSet set, TxGroupIds ids, bool *done)
{
	TxExpr *filter = table->feeds[first].filter;
	uint16 *positions = NULL;
	int count = filter != NULL ? tx_expr_select(filter, &set, &positions) : set.count;

	if (count > 0 && count < set.count)
	{
		set = tx_rows_subset(&set, positions, count);
		ids.count = count;
		if (ids.ids != NULL)
		{
			uint32 *chosen = palloc(count * sizeof(uint32));

			for (int i = 0; i < count; i++)
				chosen[i] = ids.ids[positions[i]];
			ids.ids = chosen;
		}
	}
	for (int i = first; i < table->naccumulators; i++)
	{
		TxAccumulator *acc = &table->accumulators[i];
		TxExpr *arg = table->feeds[i].arg;

		if (table->feeds[i].filter != filter)
			continue;
		done[i] = true;
		if (count > 0 && (arg == NULL || !feed_from_stats(table, acc, tx_expr_column(arg), &ids)))
			acc->kind->add(acc, &ids, arg != NULL ? tx_expr_eval(arg, &set) : NULL);
	}
}

/*
 * Values passed by reference may be of any size, so steps start at one row.  They grow while the
 * values computed for a step, and those that it may add to the groups, stay small.
 */
static void
adapt_step(TxAggTable *table, int count, Size computed)
{
	Size bytes = table->value_context->mem_allocated - ALLOCSET_SMALL_INITSIZE;
	Size per_group = bytes / table->groups->ngroups + 1;
	Size limit = table->spec.grouped ? table->budget / 8 / per_group : TX_GROUP_ROWS;

	if (table->computes_text && computed > table->budget / 2)
		table->step = count / 2;
	else if (count == table->step && (!table->computes_text || computed < table->budget / 4))
		table->step = 2 * count;
	table->step = Max(1, Min(table->step, Min(limit, table->max_step)));
}

void
tx_agg_table_add_rows(TxAggTable *table, const TxRowSet *set)
{
	MemoryContext scratch = table->input->scratch;
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	int ncolumns = table->groups->ncolumns;
	const TxVector **columns = palloc(ncolumns * sizeof(TxVector *));
	bool *done = palloc0(table->naccumulators);
	Size before = scratch->mem_allocated;
	TxGroupIds ids;

	for (int i = 0; i < ncolumns; i++)
		columns[i] = tx_expr_eval(table->column_exprs[i], set);
	tx_agg_table_find(table, columns, set->count, &ids);
	for (int i = 0; i < table->naccumulators; i++)
		if (!done[i])
			feed_accumulators(table, i, *set, ids, done);
	if (table->computes_text || table->spec.grouped)
		adapt_step(table, set->count, scratch->mem_allocated - before);
	MemoryContextSwitchTo(caller);
}

const TxAccumulator *
tx_agg_table_accumulator(const TxAggTable *table, int aggregate)
{
	return table->outputs[aggregate].value;
}

static bool
output_value(const Output *output, uint32 group, Datum *value)
{
	const void *state = tx_accumulator_state(output->value, group);

	if (output->function.as_int8 && ((const TxCell *) state)->form != TX_CELL_EMPTY)
		*value = Int64GetDatum(tx_exact_sum_int8(state));
	else if (!output->value->kind->result(output->value, state, value))
		return false;
	if (output->count != NULL)
		*value = output->function.divide(*value, ((int64 *) output->count->states)[group]);
	return true;
}

void
tx_agg_table_result(TxAggTable *table, uint32 group, Datum *values, bool *isnull)
{
	int ncolumns = table->groups->ncolumns;

	for (int i = 0; i < ncolumns; i++)
	{
		values[i] = table->groups->columns[i].values[group];
		isnull[i] = table->groups->columns[i].isnull[group];
	}
	for (int i = 0; i < list_length(table->spec.aggregates); i++)
		isnull[ncolumns + i] = !output_value(&table->outputs[i], group, &values[ncolumns + i]);
}
