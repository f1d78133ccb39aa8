/*
 * input.c
 *	  Evaluates keys and arguments, and deals the rows out to groupings.
 *
 * DISTINCT is a grouping of its own, by the keys and the arguments; each of its groups is then one
 * row for the accumulators.  Grouping sets repeat each row with some keys made NULL, or if states
 * can be merged, each group of a table by all the keys.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "exec/aggregate/input.h"
#include "vector/dense.h"

/* The table of all keys needs no more than the processor's cache holds. */
#define MAX_FINEST_BYTES (8 * 1024 * 1024)

/* Very many DISTINCT arguments may exceed work_mem, rather than crawl. */
#define MIN_SHARE (32 * 1024)

typedef struct Feed
{
	TxExpr *filter; /* or NULL */
	int nargs;
	TxExpr **args;
	TxGrouping *distinct; /* or NULL; its arguments come between the keys and the other columns */
} Feed;

static TxExpr **
compile_all(TxAggInput *input, List *exprs)
{
	TxExpr **compiled = palloc(list_length(exprs) * sizeof(TxExpr *));

	input->computes_wide |= tx_expr_is_wide((Node *) exprs);
	for (int i = 0; i < list_length(exprs); i++)
		compiled[i] = tx_expr_compile(input->pool, list_nth(exprs, i));
	return compiled;
}

static TxGrouping *
create_distinct(const TxAggSpec *spec, const TxAggFeed *feed, PlanState *parent, Size budget)
{
	int nkeys = list_length(spec->equalities);
	List *columns = list_concat(list_truncate(list_copy(spec->columns), nkeys), feed->args);

	return tx_grouping_create(list_concat(columns, list_copy_tail(spec->columns, nkeys)),
							  list_concat_copy(spec->equalities, feed->equalities),
							  tx_agg_recipe(NIL, true, false), parent, budget);
}

/* Shares of the budget: two for each DISTINCT, whose groups outnumber the result's. */
static int
count_shares(const TxAggRecipe *recipe)
{
	int shares = recipe->grouped ? 1 : 0;
	ListCell *cell;

	foreach(cell, recipe->feeds)
		shares += ((TxAggFeed *) lfirst(cell))->equalities != NIL ? 2 : 0;
	return Max(shares, 1);
}

TxAggInput *
tx_agg_input_create(const TxAggSpec *spec, PlanState *parent, PlanState *child)
{
	TxAggInput *input = palloc0(sizeof(TxAggInput));
	TxAggRecipe *recipe =
		tx_agg_recipe(spec->aggregates, tx_agg_is_grouped(spec), parent->plan->parallel_aware);
	Size budget = get_hash_memory_limit();
	bool distinct_sees_all = false;
	ListCell *cell;

	input->spec = spec;
	input->intake = tx_intake_create(child);
	input->pool = tx_expr_pool_create(parent, NULL);
	input->ncolumns = list_length(spec->columns);
	input->columns = compile_all(input, spec->columns);
	if (list_length(spec->sets) > 1 && recipe->mergeable)
	{
		Size share = Min(budget / 4, MAX_FINEST_BYTES);

		input->finest = tx_agg_table_create(spec->columns, spec->equalities, recipe, parent, share);
		budget -= share;
	}
	budget = Max(budget / count_shares(recipe), MIN_SHARE);

	input->nfeeds = list_length(recipe->feeds);
	input->feeds = palloc0(input->nfeeds * sizeof(Feed));
	foreach(cell, recipe->feeds)
	{
		TxAggFeed *source = lfirst(cell);
		Feed *feed = &input->feeds[foreach_current_index(cell)];

		if (source->filter != NULL)
			feed->filter = *compile_all(input, list_make1(source->filter));
		feed->nargs = list_length(source->args);
		feed->args = compile_all(input, source->args);
		if (source->equalities == NIL)
			continue;
		feed->distinct = create_distinct(spec, source, parent, 2 * budget);
		input->groupings = lappend(input->groupings, feed->distinct);
		distinct_sees_all |= source->filter == NULL;
	}
	input->result = tx_grouping_create(spec->columns, spec->equalities, recipe, parent, budget);
	input->groupings = lappend(input->groupings, input->result);

	input->feeds_result = !distinct_sees_all;
	foreach(cell, recipe->accumulators)
		input->feeds_result |=
			input->feeds[((TxAccumulator *) lfirst(cell))->feed].distinct == NULL;
	if (spec->any_count > 0)
		input->chosen = tx_agg_table_create(
			list_truncate(list_copy(spec->columns), list_length(spec->equalities)),
			spec->equalities, tx_agg_recipe(NIL, true, false), parent, budget);
	input->step = input->computes_wide ? 1 : TX_GROUP_ROWS;
	return input;
}

/* Grouping sets */

static const TxVector *
constant_vector(int value, int count)
{
	TxVector *vector = tx_vector_create(count);

	for (int i = 0; i < count; i++)
		vector->values[i] = Int32GetDatum(value == TX_SET_NULLS ? 0 : value);
	if (value == TX_SET_NULLS)
		vector->isnull = memset(palloc(count), true, count);
	return vector;
}

/* The columns as one set has them.  `length` may count vectors that follow the columns. */
static const TxVector **
columns_of_set(const TxAggInput *input, int number, const TxVector **columns, int length, int count)
{
	const TxVector **result;
	ListCell *cell;

	if (input->spec->sets == NIL)
		return columns;
	CHECK_FOR_INTERRUPTS();
	result = memcpy(palloc(length * sizeof(TxVector *)), columns, length * sizeof(TxVector *));
	foreach(cell, (List *) list_nth(input->spec->sets, number))
		if (lfirst_int(cell) != TX_SET_KEEPS)
			result[foreach_current_index(cell)] = constant_vector(lfirst_int(cell), count);
	return result;
}

static void
add_total_groups(TxAggInput *input)
{
	const TxVector **columns = palloc(input->ncolumns * sizeof(TxVector *));
	ListCell *cell;

	for (int i = 0; i < input->ncolumns; i++)
		columns[i] = constant_vector(TX_SET_NULLS, 1);
	foreach(cell, input->spec->total_sets)
		tx_grouping_add(input->result,
						columns_of_set(input, lfirst_int(cell), columns, input->ncolumns, 1), 1,
						NULL, 0);
}

static MemoryContext
enter_new_context(void)
{
	return MemoryContextSwitchTo(AllocSetContextCreate(CurrentMemoryContext, "txtable grouping set",
													   ALLOCSET_DEFAULT_SIZES));
}

static void
leave_context(MemoryContext caller)
{
	MemoryContextDelete(MemoryContextSwitchTo(caller));
}

static void
empty_finest(TxAggInput *input)
{
	TxAggTable *table = input->finest;
	int length = input->ncolumns + table->naccumulators;
	const TxVector **exported = palloc(length * sizeof(TxVector *));
	uint32 ngroups = table->keys->ngroups;

	for (uint32 first = 0, count; first < ngroups; first += count)
	{
		MemoryContext caller = enter_new_context();

		count = Min(ngroups - first, input->result->table->step);
		tx_agg_table_export(table, tx_group_run(first, count), count, exported);
		for (int set = 0; set < list_length(input->spec->sets); set++)
		{
			MemoryContext outer = enter_new_context();

			tx_grouping_merge(input->result, columns_of_set(input, set, exported, length, count),
							  count);
			leave_context(outer);
		}
		leave_context(caller);
	}
	tx_agg_table_reset(table, ngroups);
}

static void
add_to_finest(TxAggInput *input, const TxVector **columns, int count, TxFeedRows *feeds, int nfeeds)
{
	TxGroupIds ids;

	while (!tx_agg_table_reserve(input->finest, count, false))
		empty_finest(input);
	ids = tx_agg_table_find(input->finest, columns, NULL, count);
	for (int i = 0; i < nfeeds; i++)
		tx_agg_table_feed(input->finest, &ids, &feeds[i]);
}

/* DISTINCT */

static void
add_to_distinct(TxAggInput *input, const TxVector **columns, TxFeedRows *rows)
{
	const Feed *feed = &input->feeds[rows->feed];
	int nkeys = list_length(input->spec->equalities);
	const TxVector **all = palloc((input->ncolumns + feed->nargs) * sizeof(TxVector *));

	for (int i = 0; i < input->ncolumns; i++)
		all[i < nkeys ? i : i + feed->nargs] =
			rows->positions != NULL ? tx_vector_take(columns[i], rows->positions, rows->count) :
									  columns[i];
	for (int i = 0; i < feed->nargs; i++)
		all[nkeys + i] = tx_feed_argument(rows, i);
	tx_grouping_add(feed->distinct, all, rows->count, NULL, 0);
}

static void
pass_distinct_values(TxAggInput *input, int number, uint32 first, int count)
{
	const Feed *feed = &input->feeds[number];
	const TxGroupKeys *keys = feed->distinct->table->keys;
	int nkeys = list_length(input->spec->equalities);
	const TxVector **columns = palloc(keys->ncolumns * sizeof(TxVector *));
	TxFeedRows rows = {number, count, .args = columns + input->ncolumns};

	for (int i = 0; i < input->ncolumns; i++)
		columns[i] = tx_group_keys_run(keys, i < nkeys ? i : i + feed->nargs, first, count);
	for (int i = 0; i < feed->nargs; i++)
		rows.args[i] = tx_group_keys_run(keys, nkeys + i, first, count);
	tx_grouping_add(input->result, columns, count, &rows, 1);
}

static void
finish_distinct(TxAggInput *input, int number)
{
	TxGrouping *distinct = input->feeds[number].distinct;

	tx_grouping_end_input(distinct);
	while (tx_grouping_next(distinct))
		for (uint32 first = 0, count; first < distinct->table->keys->ngroups; first += count)
		{
			CHECK_FOR_INTERRUPTS();
			count = Min(distinct->table->keys->ngroups - first, input->result->table->step);
			pass_distinct_values(input, number, first, count);
			MemoryContextReset(input->intake->scratch);
		}
}

/* Rows */

/* False if none passes the feed's filter. */
static bool
choose_rows(const TxAggInput *input, int number, const TxRowSet *set, TxFeedRows *rows)
{
	const Feed *feed = &input->feeds[number];
	uint16 *positions = NULL;
	int count = feed->filter != NULL ? tx_expr_select(feed->filter, set, &positions) : set->count;

	if (count == 0)
		return false;
	*rows = (TxFeedRows){number,
						 count,
						 count < set->count ? positions : NULL,
						 palloc0(feed->nargs * sizeof(TxVector *)),
						 feed->args,
						 tx_rows_subset(set, positions, count)};
	return true;
}

/* The feeds that have rows in a batch. */
typedef struct FedRows
{
	TxFeedRows *feeds;
	int count;
} FedRows;

/* `plain` is NULL if the rows do not go to the result directly. */
static void
add_to_groupings(TxAggInput *input, const TxVector **columns, int count, FedRows *plain,
				 FedRows *distinct)
{
	if (plain != NULL)
		tx_grouping_add(input->result, columns, count, plain->feeds, plain->count);
	for (int i = 0; i < distinct->count; i++)
		add_to_distinct(input, columns, &distinct->feeds[i]);
}

static void
compute_arguments(const TxAggInput *input, FedRows *fed)
{
	for (int i = 0; fed != NULL && i < fed->count; i++)
		for (int a = 0; a < input->feeds[fed->feeds[i].feed].nargs; a++)
			tx_feed_argument(&fed->feeds[i], a);
}

static void
add_to_each_set(TxAggInput *input, const TxVector **columns, int count, FedRows *plain,
				FedRows *distinct)
{
	/* They must outlast the memory of the first set. */
	compute_arguments(input, plain);
	compute_arguments(input, distinct);
	for (int set = 0; set < list_length(input->spec->sets); set++)
	{
		MemoryContext caller = enter_new_context();

		add_to_groupings(input, columns_of_set(input, set, columns, input->ncolumns, count), count,
						 plain, distinct);
		leave_context(caller);
	}
}

static void
add_rows(TxAggInput *input, const TxRowSet *set)
{
	const TxVector **columns = palloc(input->ncolumns * sizeof(TxVector *));
	FedRows plain = {palloc(input->nfeeds * sizeof(TxFeedRows))};
	FedRows distinct = {palloc(input->nfeeds * sizeof(TxFeedRows))};
	bool direct = input->feeds_result && input->finest == NULL;

	for (int i = 0; i < input->ncolumns; i++)
		columns[i] = tx_expr_eval(input->columns[i], set);
	for (int i = 0; i < input->nfeeds; i++)
	{
		FedRows *fed = input->feeds[i].distinct != NULL ? &distinct : &plain;

		fed->count += choose_rows(input, i, set, &fed->feeds[fed->count]);
	}

	if (input->feeds_result && !direct)
		add_to_finest(input, columns, set->count, plain.feeds, plain.count);
	if (input->spec->sets == NIL)
		add_to_groupings(input, columns, set->count, direct ? &plain : NULL, &distinct);
	else if (direct || distinct.count > 0)
		add_to_each_set(input, columns, set->count, direct ? &plain : NULL, &distinct);
}

static bool
has_chosen_enough(const TxAggInput *input)
{
	return input->chosen != NULL && input->chosen->keys->ngroups >= input->spec->any_count;
}

/* Adds only the rows of the first groups. */
static void
add_chosen_rows(TxAggInput *input, const TxRowSet *set)
{
	TxGroupKeys *keys = input->chosen->keys;
	const TxVector **columns = palloc(keys->nkeys * sizeof(TxVector *));
	uint16 *positions = palloc(set->count * sizeof(uint16));
	TxGroupIds ids = {set->count};
	TxRowSet subset;
	int count = 0;

	for (int i = 0; i < keys->nkeys; i++)
		columns[i] = tx_expr_eval(input->columns[i], set);
	if (has_chosen_enough(input))
		ids.ids = tx_group_keys_look_up(keys, columns,
										tx_group_keys_hash(keys, columns, set->count), set->count);
	else
	{
		tx_agg_table_reserve(input->chosen, set->count, true);
		ids = tx_agg_table_find(input->chosen, columns, NULL, set->count);
	}
	for (int i = 0; i < set->count; i++)
	{
		positions[count] = i;
		count += tx_group_of(&ids, i) < input->spec->any_count;
	}
	if (count == 0)
		return;
	subset = tx_rows_subset(set, positions, count);
	add_rows(input, &subset);
}

static int
rows_at_once(const TxAggInput *input)
{
	int step = input->finest != NULL ? Min(input->step, input->finest->step) : input->step;
	ListCell *cell;

	foreach(cell, input->groupings)
		step = Min(step, ((TxGrouping *) lfirst(cell))->table->step);
	return step;
}

/* Computed values may be of any size, so steps start at one row, and grow while those stay small.
 */
static void
adapt_step(TxAggInput *input, int count, Size computed)
{
	Size budget = get_hash_memory_limit();

	if (computed > budget / 2)
		input->step = Max(count / 2, 1);
	else if (count == input->step && computed < budget / 4)
		input->step = Min(2 * count, TX_GROUP_ROWS);
}

/*
 * The processes wait for each other at the end of each grouping's input, in this same order.  So
 * one that is in time for a grouping is in time for all that follow.
 */
void
tx_agg_input_read(TxAggInput *input)
{
	MemoryContext scratch = input->intake->scratch;
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	bool in_time = true;
	ListCell *cell;

	foreach(cell, input->groupings)
		in_time &= tx_grouping_begin_input(lfirst(cell));
	if (input->chosen != NULL)
		tx_agg_table_reset(input->chosen, 0);
	if (in_time)
		add_total_groups(input);
	while (in_time && tx_intake_next(input->intake, rows_at_once(input)))
	{
		Size before = scratch->mem_allocated;

		(input->chosen != NULL ? add_chosen_rows : add_rows)(input, &input->intake->current);
		if (input->spec->aggregates == NIL && has_chosen_enough(input))
			break;
		if (input->computes_wide)
			adapt_step(input, input->intake->current.count, scratch->mem_allocated - before);
	}
	if (input->finest != NULL)
		empty_finest(input);
	for (int i = 0; i < input->nfeeds; i++)
		if (input->feeds[i].distinct != NULL)
			finish_distinct(input, i);
	tx_grouping_end_input(input->result);
	MemoryContextSwitchTo(caller);
}
