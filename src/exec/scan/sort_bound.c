/*
 * sort_bound.c
 *	  Tests row groups and rows against the bound of a top-N.
 *
 * Only comparisons that cannot fail are used, so they may run ahead of a security barrier.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/memutils.h"

#include "exec/join/node.h"
#include "exec/project.h"
#include "exec/scan/sort_bound.h"
#include "exec/scan/state.h"
#include "vector/dense.h"

static void
link_scan(const TxSortBound *bound, TxScanner *scanner, const Var *var)
{
	if (scanner->spec.ordered || scanner->spec.lookup || scanner->spec.arms != NIL ||
		scanner->sort_bound != NULL ||
		tx_order_method(var->vartype, InvalidOid, bound->key->support.ssup_collation) !=
			bound->key->method)
		return;
	scanner->sort_bound = palloc(sizeof(TxBoundColumn));
	scanner->sort_bound->bound = bound;
	scanner->sort_bound->attno = var->varattno;
	scanner->judged_columns = bms_add_member(scanner->judged_columns, var->varattno);
	scanner->sort_bound->comes_first =
		bound->key->typbyval || bound->key->method == TX_ORDER_NUMERIC;
	scanner->sort_bound->context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable sort bound", ALLOCSET_DEFAULT_SIZES);
}

/*
 * The child that a column comes from, or NULL.  The node must keep none of its rows for a rescan,
 * which has a bound of its own, nor make up others when some are left out.
 */
static PlanState *
streaming_source(PlanState *node, const Var *var)
{
	if (IsA(node, NestLoopState) || IsA(node, HashJoinState))
	{
		JoinType type = ((JoinState *) node)->jointype;
		bool streams =
			type == JOIN_INNER || type == JOIN_LEFT || type == JOIN_SEMI || type == JOIN_ANTI;

		return streams && var->varno == OUTER_VAR ? outerPlanState(node) : NULL;
	}
	if (IsA(node, CustomScanState) && ((CustomScan *) node->plan)->methods == &tx_project_methods)
		return outerPlanState(node);
	return tx_join_probe_source(node, var->varattno - 1);
}

/* Their results for the rows that stay might depend on the calls for the others. */
static bool
calls_volatile_functions(const Plan *plan)
{
	List *others = IsA(plan, CustomScan) ? ((const CustomScan *) plan)->custom_exprs :
				   IsA(plan, NestLoop) || IsA(plan, HashJoin) ? ((const Join *) plan)->joinqual :
																NIL;

	return contain_volatile_functions((Node *) list_make3(plan->targetlist, plan->qual, others));
}

void
tx_sort_bound_link(const TxSortBound *bound, PlanState *node, int column)
{
	const Var *var;

	check_stack_depth();
	if (node == NULL || bound->key->method == TX_ORDER_FUNCTION)
		return;
	if (IsA(node, AppendState))
	{
		for (int i = 0; i < ((AppendState *) node)->as_nplans; i++)
			tx_sort_bound_link(bound, ((AppendState *) node)->appendplans[i], column);
		return;
	}
	var =
		(Var *) tx_strip_relabel(list_nth_node(TargetEntry, node->plan->targetlist, column)->expr);
	if (!IsA(var, Var) || var->varattno <= 0 || calls_volatile_functions(node->plan))
		return;
	if (tx_scanner_of(node) != NULL)
		link_scan(bound, tx_scanner_of(node), var);
	else
		tx_sort_bound_link(bound, streaming_source(node, var), var->varattno - 1);
}

/* A value that none in the group comes before; false if statistics give none. */
static bool
find_best(const TxBoundColumn *column, TxFileReader *file, int group, bool with_nulls,
		  NullableDatum *best)
{
	const SortSupportData *order = &column->bound->key->support;
	MemoryContext caller;
	TxChunkStats stats;

	if (!column->context->isReset)
		MemoryContextReset(column->context);
	caller = MemoryContextSwitchTo(column->context);
	tx_file_chunk_stats(file, group, column->attno, &stats);
	MemoryContextSwitchTo(caller);
	best->isnull =
		stats.nnulls == stats.nrows || (with_nulls && stats.nnulls > 0 && order->ssup_nulls_first);
	best->value = order->ssup_reverse ? stats.max : stats.min;
	return best->isnull || stats.has_bounds;
}

static bool
is_unwanted(const TxSortBound *bound, NullableDatum value)
{
	return bound->is_set &&
		   tx_order_compare(bound->key, value, bound->value) >= (bound->wants_ties ? 1 : 0);
}

bool
tx_sort_bound_rules_out(TxBoundColumn *column, TxFileReader *file, int group)
{
	NullableDatum best;

	return column->bound->is_set && find_best(column, file, group, true, &best) &&
		   is_unwanted(column->bound, best);
}

uint64
tx_sort_bound_rank(TxBoundColumn *column, TxFileReader *file, int group)
{
	TxSortKey key = {column->bound->key->method};
	NullableDatum best;
	int64 digits;
	int scale;

	/* A DELETE record is all NULLs, and they promise nothing. */
	if (!find_best(column, file, group, tx_file_info(file)->flags & TX_FILE_NO_DELETES, &best) ||
		is_unwanted(column->bound, best))
		return TX_NO_RANK;

	/* Numerics have no words, but a rank need not be exact. */
	key.support.ssup_reverse = column->bound->key->support.ssup_reverse;
	key.support.ssup_nulls_first = column->bound->key->support.ssup_nulls_first;
	if (key.method == TX_ORDER_NUMERIC && !best.isnull &&
		tx_numeric_to_decimal(best.value, &digits, &scale))
	{
		key.method = TX_ORDER_FLOAT8;
		best.value = Float8GetDatum((float8) digits / tx_power_of_ten(scale));
	}
	return Min(tx_order_word(&key, best), TX_NO_RANK - 1);
}

int
tx_sort_bound_apply(TxBoundColumn *column, TxSlice *slice)
{
	const TxSortBound *bound = column->bound;
	uint16 positions[TX_GROUP_ROWS];
	int before = slice->count;
	const TxVector *vector;
	MemoryContext caller;
	int count;
	int ntied;

	if (!bound->is_set || before == 0)
		return 0;
	MemoryContextReset(column->context);
	caller = MemoryContextSwitchTo(column->context);
	vector = tx_slice_column(slice, column->attno);
	vector = slice->rows != NULL ? tx_vector_take(vector, slice->rows, before) :
								   tx_vector_run(vector, slice->first, before);
	count = tx_order_select(bound->key, vector, bound->value, positions,
							bound->wants_ties ? positions : NULL, &ntied);
	MemoryContextSwitchTo(caller);
	if (count == before)
		return 0;
	for (int i = 0; i < count; i++)
		column->rows[i] = tx_slice_row(slice, positions[i]);
	slice->rows = column->rows;
	slice->count = count;
	return before - count;
}
