/*
 * hash_filter.c
 *	  Links hash joins to the scans on their outer side, and filters those by the joins' keys.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "executor/hashjoin.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "executor/comparison.h"
#include "executor/hash_filter.h"
#include "executor/scan_state.h"

/* Copying a key costs this much less than probing with a row, so it waits for that many rows. */
#define KEYS_PER_ROW 8

#define BITS_PER_KEY 32
#define MIN_BITS (1 << 18)
#define MAX_KEYS (1 << 24)
#define SCRAMBLE UINT64CONST(0x9E3779B97F4A7C15)

struct TxHashFilter
{
	HashJoinState *join;
	AttrNumber key; /* in the join's inner tuples */
	AttrNumber attno;
	MemoryContext context;
	double rows_seen;

	/* A key's bit is ((key - low) * multiplier) >> shift: exact if the keys lie close enough. */
	uint8 *bits; /* NULL until built */
	int64 low;
	int64 high;
	uint64 multiplier;
	int shift;

	uint16 rows[TX_GROUP_ROWS];
};

static bool filters_wanted = false;
static ExecutorStart_hook_type next_executor_start;

static inline uint64
bit_of(const TxHashFilter *filter, int64 key)
{
	return (((uint64) key - (uint64) filter->low) * filter->multiplier) >> filter->shift;
}

static HashJoinTuple
first_in_bucket(HashJoinTable table, int bucket)
{
	if (table->parallel_state == NULL)
		return table->buckets.unshared[bucket];
	return dsa_get_address(table->area, dsa_pointer_atomic_read(&table->buckets.shared[bucket]));
}

static HashJoinTuple
next_in_bucket(HashJoinTable table, HashJoinTuple tuple)
{
	return table->parallel_state == NULL ? tuple->next.unshared :
										   dsa_get_address(table->area, tuple->next.shared);
}

/* Returns the table's keys, and sets the filter's bounds. */
static int64 *
collect_keys(TxHashFilter *filter, HashJoinTable table, size_t *count)
{
	TupleTableSlot *slot = MakeSingleTupleTableSlot(
		filter->join->hj_HashTupleSlot->tts_tupleDescriptor, &TTSOpsMinimalTuple);
	size_t allocated = table->totalTuples + 1;
	int64 *keys = palloc(sizeof(int64) * allocated);

	*count = 0;
	filter->low = PG_INT64_MAX;
	filter->high = PG_INT64_MIN;
	for (int bucket = 0; bucket < table->nbuckets; bucket++)
	{
		CHECK_FOR_INTERRUPTS();
		for (HashJoinTuple tuple = first_in_bucket(table, bucket); tuple != NULL;
			 tuple = next_in_bucket(table, tuple))
		{
			bool isnull;
			int64 key;

			ExecStoreMinimalTuple(HJTUPLE_MINTUPLE(tuple), slot, false);
			key = (int64) slot_getattr(slot, filter->key, &isnull);
			if (isnull)
				continue;
			if (*count == allocated)
				keys = repalloc(keys, sizeof(int64) * (allocated *= 2));
			keys[(*count)++] = key;
			filter->low = Min(filter->low, key);
			filter->high = Max(filter->high, key);
		}
	}
	ExecDropSingleTupleTableSlot(slot);
	return keys;
}

static void
build(TxHashFilter *filter, HashJoinTable table)
{
	MemoryContext old = MemoryContextSwitchTo(filter->context);
	size_t count;
	int64 *keys = collect_keys(filter, table, &count);
	uint64 nbits = pg_nextpower2_64(Max(count * BITS_PER_KEY, MIN_BITS));
	uint64 width = (uint64) filter->high - (uint64) filter->low;

	filter->multiplier = width < nbits ? 1 : SCRAMBLE;
	filter->shift = width < nbits ? 0 : 64 - pg_leftmost_one_pos64(nbits);
	filter->bits = palloc0(Min(width, nbits) / BITS_PER_BYTE + 1);
	for (size_t i = 0; i < count; i++)
	{
		uint64 bit = bit_of(filter, keys[i]);

		filter->bits[bit / BITS_PER_BYTE] |= 1 << (bit % BITS_PER_BYTE);
	}
	pfree(keys);
	MemoryContextSwitchTo(old);
}

/* The join fetches its first outer row before it builds, and its others after. */
static bool
is_ready(TxHashFilter *filter, int rows)
{
	HashJoinTable table = filter->join->hj_HashTable;

	if (filter->bits != NULL)
		return true;
	filter->rows_seen += rows;
	if (table == NULL || table->nbatch != 1 || table->curbatch != 0 || table->skewEnabled ||
		table->totalTuples > Min(filter->rows_seen * KEYS_PER_ROW, MAX_KEYS))
		return false;
	build(filter, table);
	return true;
}

static bool
bounds_rule_out(const TxHashFilter *filter, const TxBatch *batch)
{
	TxChunkStats stats;

	if (filter->low > filter->high)
		return true;
	if (batch->file == NULL)
		return false;
	tx_file_chunk_stats(batch->file, batch->group, filter->attno, &stats);
	return stats.has_bounds &&
		   ((int64) stats.min > filter->high || (int64) stats.max < filter->low);
}

bool
tx_hash_filter_apply(TxHashFilter *filter, TxSlice *slice)
{
	const Datum *values;
	uint64 width;
	int kept = 0;

	if (!is_ready(filter, slice->count))
		return true;
	if (bounds_rule_out(filter, slice->batch))
	{
		slice->count = 0;
		return false;
	}

	/* A NULL reads as zero, and is left to the join. */
	values = tx_slice_column(slice, filter->attno)->values;
	width = (uint64) filter->high - (uint64) filter->low;
	for (int i = 0; i < slice->count; i++)
	{
		int row = tx_slice_row(slice, i);
		bool within = (uint64) values[row] - (uint64) filter->low <= width;
		uint64 bit = within ? bit_of(filter, (int64) values[row]) : 0;

		filter->rows[kept] = row;
		kept += within & (filter->bits[bit / BITS_PER_BYTE] >> (bit % BITS_PER_BYTE));
	}
	if (kept < slice->count)
	{
		slice->rows = filter->rows;
		slice->count = kept;
	}
	return kept > 0;
}

void
tx_hash_filter_reset(TxHashFilter *filter)
{
	MemoryContextReset(filter->context);
	filter->bits = NULL;
	filter->rows_seen = 0;
}

static Var *
plain_var(Expr *expr)
{
	expr = tx_strip_relabel(expr);
	return IsA(expr, Var) && ((Var *) expr)->varattno > 0 ? (Var *) expr : NULL;
}

static void
add_filter(TxSource *source, HashJoinState *join, AttrNumber key, AttrNumber attno)
{
	TxHashFilter *filter = palloc0(sizeof(TxHashFilter));

	filter->join = join;
	filter->key = key;
	filter->attno = attno;
	filter->context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable join keys", ALLOCSET_SMALL_SIZES);
	source->hash_filters = lappend(source->hash_filters, filter);
}

/* Whether each row of this join comes from one outer row, whatever the other outer rows are. */
static bool
follows_outer_rows(PlanState *node)
{
	JoinType type;

	if (!IsA(node, HashJoinState) && !IsA(node, NestLoopState))
		return false;
	type = ((JoinState *) node)->jointype;
	return (type == JOIN_INNER || type == JOIN_SEMI || type == JOIN_LEFT || type == JOIN_ANTI) &&
		   !contain_volatile_functions((Node *) ((Join *) node->plan)->joinqual);
}

/* Follows a column of the node's output down to the scans that it comes from. */
static void
link_scans(HashJoinState *join, AttrNumber key, PlanState *node, AttrNumber column)
{
	Plan *plan = node->plan;
	Var *var = plain_var(list_nth_node(TargetEntry, plan->targetlist, column - 1)->expr);
	TxSource *source = tx_scan_source(node);

	check_stack_depth();
	if (var == NULL ||
		contain_volatile_functions((Node *) list_make2(plan->qual, plan->targetlist)))
		return;
	if (source != NULL && !source->spec.lookup)
		add_filter(source, join, key, var->varattno);
	else if (IsA(node, AppendState))
	{
		for (int i = 0; i < ((AppendState *) node)->as_nplans; i++)
			link_scans(join, key, ((AppendState *) node)->appendplans[i], column);
	}
	else if (follows_outer_rows(node) && var->varno == OUTER_VAR)
		link_scans(join, key, outerPlanState(node), var->varattno);
}

static void
link_join(HashJoinState *join)
{
	HashJoin *plan = (HashJoin *) join->js.ps.plan;
	JoinType type = plan->join.jointype;
	ListCell *operator;
	ListCell *outer_key;
	ListCell *inner_key;

	if (type == JOIN_LEFT || type == JOIN_FULL || type == JOIN_ANTI)
		return;
	forthree(operator, plan->hashoperators, outer_key, plan->hashkeys, inner_key,
			 castNode(Hash, innerPlan(plan))->hashkeys)
	{
		Var *outer = plain_var(lfirst(outer_key));
		Var *inner = plain_var(lfirst(inner_key));
		TxComparison comparison;

		if (outer != NULL && inner != NULL &&
			tx_comparison_describe(&comparison, outer->vartype, lfirst_oid(operator),
								   inner->vartype, InvalidOid) &&
			comparison.strategy == BTEqualStrategyNumber && !comparison.negate &&
			tx_compares_as_integers(&comparison))
			link_scans(join, inner->varattno, outerPlanState(join), outer->varattno);
	}
}

static bool
link_joins(PlanState *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, HashJoinState))
		link_join((HashJoinState *) node);
	return planstate_tree_walker(node, link_joins, context);
}

static void
start_executor(QueryDesc *query, int eflags)
{
	(next_executor_start != NULL ? next_executor_start : standard_ExecutorStart)(query, eflags);
	if (filters_wanted)
	{
		MemoryContext old = MemoryContextSwitchTo(query->estate->es_query_cxt);

		filters_wanted = false;
		link_joins(query->planstate, NULL);
		MemoryContextSwitchTo(old);
	}
}

void
tx_hash_filter_wanted(void)
{
	filters_wanted = true;
}

void
tx_hash_filter_init(void)
{
	next_executor_start = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
}
