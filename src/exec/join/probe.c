/*
 * probe.c
 *	  Walks the chains of a frame's rows side by side, and tests the pairs a batch at a time.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "exec/join/output.h"
#include "exec/join/probe.h"

#define BLOCK_BYTES (64 * 1024)

/*
 * A batch may refer to one large value many times, and whoever reads it may copy each.  So it has
 * only as many pairs as these bytes allow; the probe rows count once they have been repeated much.
 */
#define BATCH_BYTES (4 * 1024 * 1024)
#define UNCOUNTED_ROUNDS 4

/* The last two are for keys whose NULL matches all. */
typedef enum Search
{
	SEARCH_EQUAL,
	SEARCH_BUILD_NULLS,
	SEARCH_PROBE_NULLS,
	SEARCH_DONE
} Search;

/* Positions among the input's rows, each with a row of the table. */
typedef struct Pairs
{
	int count;
	uint16 positions[TX_GROUP_ROWS];
	uint32 rows[TX_GROUP_ROWS];
} Pairs;

struct TxProbe
{
	ScanState *node;
	const TxJoinSide *side;
	TxJoinRules rules;
	TxJoinTable *table;
	TxJoinCondition *match;
	TxJoinOutput *output;
	MemoryContext input_context;
	MemoryContext batch_context;

	bool in_input;
	TxRowSet input;
	const TxVector **keys; /* by place */
	bool *matched;		   /* by position, unless the probe side is plain */
	bool *finished;		   /* by position, if more pairs can tell nothing new; else NULL */
	bool has_history;
	bool last_table;

	Search next_search;
	const TxJoinIndex *index;
	Pairs *open; /* where each chain has got to */
	Pairs *batch;
	int64 rounds_taken;
	Size *input_bytes; /* by position; NULL until they count */
	int rounds;		   /* how many steps along the chains the next batch may take */
	bool whole;		   /* the batch has all pairs of the input, in its order */

	uint32 next_build_row; /* or TX_NO_ROW */
};

TxProbe *
tx_probe_create(ScanState *node, const TxJoinSide *side, TxJoinTable *table, TxJoinCondition *match)
{
	TxProbe *probe = palloc(sizeof(TxProbe));

	*probe = (TxProbe){node, side, tx_join_rules[side->spec->type], table, match};
	probe->output =
		tx_join_output_create(table, node->ss_ScanTupleSlot->tts_tupleDescriptor->natts);
	probe->input_context = AllocSetContextCreate(CurrentMemoryContext, "txtable join keys", 0,
												 BLOCK_BYTES, BLOCK_BYTES);
	probe->batch_context = AllocSetContextCreate(CurrentMemoryContext, "txtable join pairs", 0,
												 BLOCK_BYTES, BLOCK_BYTES);
	probe->keys = palloc(side->ncolumns * sizeof(TxVector *));
	probe->open = palloc(sizeof(Pairs));
	probe->batch = palloc(sizeof(Pairs));
	return probe;
}

void
tx_probe_stop(TxProbe *probe)
{
	probe->in_input = false;
	probe->next_build_row = TX_NO_ROW;
}

void
tx_probe_start(TxProbe *probe, const TxRowSet *input, bool *history, bool last_table)
{
	const TxJoinSide *side = probe->side;
	MemoryContext caller = MemoryContextSwitchTo(probe->input_context);

	MemoryContextReset(probe->input_context);
	probe->in_input = true;
	probe->input = *input;
	for (int k = 0; k < side->spec->nkeys; k++)
		probe->keys[side->key_places[k]] = tx_join_side_column(side, input, side->key_places[k]);

	probe->has_history = history != NULL;
	probe->last_table = last_table;
	probe->matched = probe->finished = NULL;
	if (side->rule != TX_SIDE_PLAIN)
		probe->matched = history != NULL ? history : palloc0(input->count);
	if (tx_join_needs_one_match(&probe->rules, side->rule))
		probe->finished = probe->matched;
	else if (tx_join_needs_one_match(&probe->rules, probe->rules.build) && probe->match == NULL)
		probe->finished = palloc0(input->count);
	probe->rounds_taken = 0;
	probe->input_bytes = NULL;
	probe->next_search = SEARCH_EQUAL;
	probe->open->count = 0;
	MemoryContextSwitchTo(caller);
}

static pg_attribute_always_inline void
keep_pair_if(Pairs *pairs, int i, int *kept, bool keep)
{
	pairs->positions[*kept] = pairs->positions[i];
	pairs->rows[*kept] = pairs->rows[i];
	*kept += keep;
}

static void
close_finished(TxProbe *probe)
{
	Pairs *open = probe->open;
	int kept = 0;

	if (probe->finished == NULL)
		return;
	for (int i = 0; i < open->count; i++)
		keep_pair_if(open, i, &kept, !probe->finished[open->positions[i]]);
	open->count = kept;
}

/* NULL if the search can find nothing. */
static const TxJoinIndex *
index_for(TxProbe *probe, Search search)
{
	const TxJoinSide *side = probe->side;

	if (search == SEARCH_EQUAL)
		return &probe->table->index;
	if (search == SEARCH_PROBE_NULLS &&
		tx_join_side_nulls(side, probe->keys, TX_NULL_MATCHES_ALL, probe->input.count) == NULL)
		return NULL;
	return tx_join_table_loose_index(probe->table, search == SEARCH_BUILD_NULLS);
}

static void
start_search(TxProbe *probe)
{
	const TxJoinSide *side = probe->side;
	Search search = probe->next_search;
	int nkeys = search == SEARCH_EQUAL ? side->spec->nkeys : side->nexact;
	bool of_nulls = search == SEARCH_PROBE_NULLS;
	int count = probe->input.count;
	Pairs *open = probe->open;
	const uint64 *words;

	probe->next_search = side->nexact < side->spec->nkeys ? search + 1 : SEARCH_DONE;
	if ((probe->index = index_for(probe, search)) == NULL)
		return;
	words = probe->index->direct ? (const uint64 *) probe->keys[side->key_places[0]]->values :
								   tx_join_side_hash(side, probe->keys, nkeys, count);
	open->count = tx_index_find(probe->index, words,
								tx_join_skipped_rows(side, probe->keys, count, !of_nulls, of_nulls),
								count, open->positions, open->rows);
	if (search != SEARCH_EQUAL || probe->has_history)
		close_finished(probe);
	probe->rounds = 1;
	probe->whole = true;
}

/* Lets the input's unread columns be decoded for only the rows that have a chain. */
static void
narrow_input(TxProbe *probe)
{
	MemoryContext caller;

	if (probe->side->rule == TX_SIDE_PRESERVED)
		return;
	caller = MemoryContextSwitchTo(probe->input_context);
	probe->input.frame->live =
		tx_rows_subset(&probe->input, probe->open->positions, probe->open->count);
	MemoryContextSwitchTo(caller);
}

/* Measures the input's rows whose chains are still open, and keeps that if any is wide. */
static void
measure_input(TxProbe *probe)
{
	const TxJoinSide *side = probe->side;
	const Pairs *open = probe->open;
	Size *bytes = MemoryContextAllocZero(probe->input_context, probe->input.count * sizeof(Size));
	bool wide = false;

	for (int place = 0; place < side->ncolumns; place++)
		for (int i = 0; side->types[place].typlen == -1 && i < open->count; i++)
		{
			int position = open->positions[i];

			bytes[position] += tx_varying_bytes(
				side->types[place], tx_frame_column(probe->input.frame, side->columns[place]),
				tx_row_at(&probe->input, position));
			wide |= bytes[position] > BATCH_BYTES / TX_GROUP_ROWS;
		}
	probe->input_bytes = wide ? bytes : NULL;
}

static bool
has_wide_rows(const TxProbe *probe)
{
	return probe->input_bytes != NULL || probe->table->widest_row > BATCH_BYTES / TX_GROUP_ROWS;
}

/* How many of the open pairs to take, which is at least one; takes their bytes off `room`. */
static int
count_affordable(TxProbe *probe, int64 *room)
{
	const TxJoinTable *table = probe->table;
	const Pairs *open = probe->open;
	int count = 0;

	if (++probe->rounds_taken == UNCOUNTED_ROUNDS)
		measure_input(probe);
	if (!has_wide_rows(probe))
		return open->count;
	for (; count<open->count && * room> 0; count++)
	{
		for (int place = 0; place < table->side->ncolumns; place++)
			*room -= (int64) tx_join_column_bytes(&table->columns[place], open->rows[count]);
		if (probe->input_bytes != NULL)
			*room -= (int64) probe->input_bytes[open->positions[count]];
	}
	return count;
}

/* Adds the first so many open pairs to the batch, and moves each along its chain. */
static void
take_round(Pairs *restrict batch, Pairs *restrict open, int count, const uint32 *next)
{
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		uint16 position = batch->positions[batch->count + i] = open->positions[i];
		uint32 row = batch->rows[batch->count + i] = open->rows[i];

		open->positions[kept] = position;
		open->rows[kept] = next[row];
		kept += next[row] != TX_NO_ROW;
	}
	for (int i = count; i < open->count; i++)
		keep_pair_if(open, i, &kept, true);
	batch->count += count;
	open->count = kept;
}

/* A chain that may end at its first match is taken in stretches that double. */
static void
take_batch(TxProbe *probe)
{
	Pairs *open = probe->open;
	Pairs *batch = probe->batch;
	int rounds = probe->finished != NULL ? probe->rounds : TX_GROUP_ROWS;
	int64 room = BATCH_BYTES;

	if (probe->whole && (probe->match != NULL || (probe->rules.pairs && *probe->index->has_chains)))
		narrow_input(probe);
	batch->count = 0;
	if (!*probe->index->has_chains && !has_wide_rows(probe))
	{
		probe->batch = open;
		probe->open = batch;
		return;
	}
	do
	{
		probe->whole &= batch->count == 0;
		take_round(batch, open, count_affordable(probe, &room), probe->index->next);
	} while (--rounds > 0 && room > 0 && open->count > 0 &&
			 batch->count + open->count <= TX_GROUP_ROWS);
	probe->rounds = Min(2 * probe->rounds, TX_GROUP_ROWS);
}

static bool
values_match(TxHashKey *key, TxNullRule nulls, const TxVector *left, int position,
			 const TxVector *right, int i)
{
	bool left_null = tx_vector_isnull(left, position);
	bool right_null = tx_vector_isnull(right, i);

	if (left_null || right_null)
		return nulls == TX_NULL_MATCHES_ALL ||
			   (nulls == TX_NULL_MATCHES_NULL && left_null && right_null);
	return tx_keys_equal(key, tx_vector_datum(left, position), tx_vector_datum(right, i));
}

static void
keep_equal_keys(TxProbe *probe, int k)
{
	TxHashKey *key = &probe->side->keys[k];
	TxNullRule nulls = probe->side->spec->keys[k].nulls;
	Pairs *batch = probe->batch;
	int count = batch->count;
	const TxVector *left = probe->keys[probe->side->key_places[k]];
	const TxVector *right =
		tx_join_column_gather(&probe->table->columns[probe->table->side->key_places[k]],
							  batch->rows, &(TxRowSet){.count = count}, false);
	bool as_words = key->method == TX_KEY_WORD ||
					(left->form == TX_VECTOR_DECIMAL && right->form == TX_VECTOR_DECIMAL &&
					 left->scale == right->scale);
	int kept = 0;

	/* A NULL that matches nothing was neither linked nor sought. */
	if (as_words &&
		(nulls == TX_NULL_MATCHES_NOTHING || (left->isnull == NULL && right->isnull == NULL)))
		for (int i = 0; i < count; i++)
			keep_pair_if(batch, i, &kept, left->values[batch->positions[i]] == right->values[i]);
	else
		for (int i = 0; i < count; i++)
			keep_pair_if(batch, i, &kept,
						 values_match(key, nulls, left, batch->positions[i], right, i));
	batch->count = kept;
}

static void
keep_matching(TxProbe *probe)
{
	Pairs *batch = probe->batch;
	TxFrame *frame;
	int kept = 0;

	if (tx_join_needs_one_match(&probe->rules, probe->rules.build))
	{
		for (int i = 0; i < batch->count; i++)
			keep_pair_if(batch, i, &kept, !probe->table->matched[batch->rows[i]]);
		if ((batch->count = kept) == 0)
			return;
	}
	frame = tx_join_output_unordered(probe->output, &probe->input, batch->positions, batch->rows,
									 batch->count);
	kept = tx_join_condition_apply(probe->match, frame);
	InstrCountFiltered1(probe->node, batch->count - kept);
	for (int i = 0; kept < batch->count && i < kept; i++)
	{
		batch->positions[i] = batch->positions[frame->live.rows[i]];
		batch->rows[i] = batch->rows[frame->live.rows[i]];
	}
	batch->count = kept;
}

static void
flag_probe_rows(TxProbe *probe)
{
	Pairs *batch = probe->batch;
	bool *matched = probe->matched;
	bool once = probe->side->rule == TX_SIDE_ONCE;
	int count = batch->count;
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		int position = batch->positions[i];

		keep_pair_if(batch, i, &kept, !(once & matched[position]));
		matched[position] = true;
	}
	batch->count = kept;
}

/*
 * With nothing but keys to match, whoever flags a build row goes on to the rest of its chain.  So a
 * probe row that finds one flagged is finished, and must flag no more; many equal keys on both
 * sides then take linear time.
 */
static void
flag_build_rows(TxProbe *probe)
{
	Pairs *batch = probe->batch;
	bool once = probe->rules.build == TX_SIDE_ONCE;
	bool contested = once && probe->table->index.shared;
	int count = batch->count;
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		bool *flag = &probe->table->matched[batch->rows[i]];
		bool *finished = probe->finished != NULL ? &probe->finished[batch->positions[i]] : NULL;
		bool first = !*flag && (finished == NULL || !*finished);

		if (first && contested)
			first = !__atomic_exchange_n(flag, true, __ATOMIC_RELAXED);
		else if (first)
			*flag = true;
		if (finished != NULL)
			*finished = !first;
		keep_pair_if(batch, i, &kept, first | !once);
	}
	batch->count = kept;
}

/* Leaves the next matches, perhaps none, in the batch; false if the input has no more. */
static bool
match_batch(TxProbe *probe)
{
	while (probe->open->count == 0)
	{
		if (probe->next_search == SEARCH_DONE)
			return false;
		start_search(probe);
	}
	take_batch(probe);
	for (int k = 0; !probe->index->direct && k < probe->side->spec->nkeys; k++)
		if (probe->batch->count > 0)
			keep_equal_keys(probe, k);
	if (probe->match != NULL && probe->batch->count > 0)
		keep_matching(probe);
	if (probe->matched != NULL)
		flag_probe_rows(probe);
	if (probe->table->matched != NULL)
		flag_build_rows(probe);
	close_finished(probe);
	probe->whole &= probe->open->count == 0;
	return true;
}

static TxFrame *
output_pairs(TxProbe *probe)
{
	const Pairs *batch = probe->batch;

	if (!probe->whole || probe->has_history)
		return tx_join_output_unordered(probe->output, &probe->input, batch->positions, batch->rows,
										batch->count);
	probe->in_input = false;
	return tx_join_output_rising(probe->output, &probe->input, batch->positions, batch->rows,
								 batch->count, probe->side->rule == TX_SIDE_PRESERVED);
}

static TxFrame *
output_probe_rows(TxProbe *probe)
{
	uint16 *positions = probe->batch->positions;
	int count = 0;

	probe->in_input = false;
	if (probe->side->rule != TX_SIDE_PRESERVED || !probe->last_table)
		return NULL;
	for (int i = 0; i < probe->input.count; i++)
	{
		positions[count] = i;
		count += !probe->matched[i];
	}
	return count > 0 ? tx_join_output_probe_rows(probe->output, &probe->input, positions, count) :
					   NULL;
}

void
tx_probe_start_build_rows(TxProbe *probe)
{
	Assert(!probe->in_input && probe->rules.build == TX_SIDE_PRESERVED);
	probe->next_build_row = 1;
}

static TxFrame *
output_build_rows(TxProbe *probe)
{
	const TxJoinTable *table = probe->table;
	uint32 *rows = probe->batch->rows;
	uint32 row = probe->next_build_row;
	int count = 0;

	for (; row <= table->nrows && count < TX_GROUP_ROWS; row++)
	{
		rows[count] = row;
		count += !table->matched[row];
	}
	probe->next_build_row = count > 0 ? row : TX_NO_ROW;
	return count > 0 ? tx_join_output_build_rows(probe->output, rows, count) : NULL;
}

TxFrame *
tx_probe_next(TxProbe *probe)
{
	while (probe->in_input)
	{
		MemoryContext caller = MemoryContextSwitchTo(probe->batch_context);
		bool more;

		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(probe->batch_context);
		more = match_batch(probe);
		MemoryContextSwitchTo(caller);
		if (!more)
			return output_probe_rows(probe);
		if (probe->rules.pairs && probe->batch->count > 0)
			return output_pairs(probe);
	}
	return probe->next_build_row != TX_NO_ROW ? output_build_rows(probe) : NULL;
}
