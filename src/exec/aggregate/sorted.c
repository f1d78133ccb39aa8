/*
 * sorted.c
 *	  The accumulator for aggregates that must see a group's rows in order, or all at once.
 *
 * The rows of all groups go into one sort, by group and then by the aggregate's own order.  Each
 * group's state then lives only while its result is computed.  An ordered-set aggregate sorts for
 * itself, but needs far too much memory to have a state for every group.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "utils/datum.h"
#include "utils/tuplesort.h"

#include "exec/aggregate/accum.h"
#include "exec/aggregate/call.h"
#include "vector/dense.h"

typedef struct Sorter
{
	TxAggCall *call;
	ExprContext *group_memory;
	int nargs; /* the group comes after them */
	TupleTableSlot *in;
	TupleTableSlot *out; /* the next row, once sorted */
	Tuplesortstate *sort;
	bool sorted;

	/* For a DISTINCT that cannot be hashed, and so comes with its duplicates. */
	ExprState *same_row;
	ExprContext *pair; /* its inner tuple is the row before */

	int nkeys;
	AttrNumber *columns;
	Oid *operators;
	Oid *collations;
	bool *nulls_first;
} Sorter;

static void
add_sort_key(Sorter *sorter, AttrNumber column, Oid operator, Oid collation, bool nulls_first)
{
	sorter->columns[sorter->nkeys] = column;
	sorter->operators[sorter->nkeys] = operator;
	sorter->collations[sorter->nkeys] = collation;
	sorter->nulls_first[sorter->nkeys++] = nulls_first;
}

static void
prepare_for_duplicates(Sorter *sorter, List *clauses, PlanState *parent)
{
	TupleDesc desc = sorter->out->tts_tupleDescriptor;
	int count = list_length(clauses);
	int first = sorter->nkeys - count;

	sorter->same_row =
		execTuplesMatchPrepare(desc, count, sorter->columns + first, extract_grouping_ops(clauses),
							   sorter->collations + first, NULL);
	sorter->pair = CreateExprContext(parent->state);
	sorter->pair->ecxt_outertuple = sorter->out;
	sorter->pair->ecxt_innertuple =
		ExecInitExtraTupleSlot(parent->state, desc, &TTSOpsMinimalTuple);
}

static void
sorted_start(TxAccumulator *acc, PlanState *parent)
{
	Aggref *aggref = acc->aggref;
	List *order = aggref->aggkind != AGGKIND_NORMAL ? NIL :
				  aggref->aggdistinct != NIL		? aggref->aggdistinct :
													  aggref->aggorder;
	Sorter *sorter = acc->private = palloc0(sizeof(Sorter));
	int nargs = sorter->nargs = list_length(aggref->args);
	TargetEntry *group =
		makeTargetEntry((Expr *) makeNullConst(INT4OID, -1, InvalidOid), nargs + 1, NULL, false);
	TupleDesc desc = ExecTypeFromTL(lappend(list_copy(aggref->args), group));
	int nkeys = list_length(order) + 1;
	ListCell *cell;

	sorter->group_memory = CreateExprContext(parent->state);
	sorter->call = tx_agg_call_create(aggref, parent, sorter->group_memory);
	sorter->in = ExecInitExtraTupleSlot(parent->state, desc, &TTSOpsVirtual);
	sorter->out = ExecInitExtraTupleSlot(parent->state, desc, &TTSOpsMinimalTuple);
	sorter->columns = palloc(nkeys * sizeof(AttrNumber));
	sorter->operators = palloc(nkeys * sizeof(Oid));
	sorter->collations = palloc(nkeys * sizeof(Oid));
	sorter->nulls_first = palloc(nkeys * sizeof(bool));

	/* Only the first key is compared quickly, so a lone group is left out. */
	if (acc->many_groups)
		add_sort_key(sorter, group->resno, Int4LessOperator, InvalidOid, false);
	foreach(cell, order)
	{
		SortGroupClause *clause = lfirst(cell);
		TargetEntry *entry = get_sortgroupclause_tle(clause, aggref->args);

		add_sort_key(sorter, entry->resno, clause->sortop, exprCollation((Node *) entry->expr),
					 clause->nulls_first);
	}
	if (!grouping_is_hashable(aggref->aggdistinct))
		prepare_for_duplicates(sorter, order, parent);
}

static void
sorted_reset(TxAccumulator *acc)
{
	Sorter *sorter = acc->private;

	ExecClearTuple(sorter->out);
	if (sorter->sort != NULL)
		tuplesort_end(sorter->sort);
	sorter->sort = NULL;
	sorter->sorted = false;
}

static void
sorted_add(TxAccumulator *acc, TxGroupIds *groups, const TxVector *const *args)
{
	Sorter *sorter = acc->private;
	TupleTableSlot *slot = sorter->in;
	int64 *sizes = acc->states;

	if (sorter->sort == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(sorter));

		sorter->sort = tuplesort_begin_heap(slot->tts_tupleDescriptor, sorter->nkeys,
											sorter->columns, sorter->operators, sorter->collations,
											sorter->nulls_first, work_mem, NULL, TUPLESORT_NONE);
		MemoryContextSwitchTo(caller);
	}
	for (int i = 0; i < groups->count; i++)
	{
		uint32 group = tx_group_of(groups, i);

		ExecClearTuple(slot);
		for (int a = 0; a < sorter->nargs; a++)
		{
			Form_pg_attribute attr = TupleDescAttr(slot->tts_tupleDescriptor, a);

			slot->tts_isnull[a] = tx_vector_isnull(args[a], i);
			if (slot->tts_isnull[a])
				continue;
			slot->tts_values[a] = tx_vector_datum(args[a], i);
			sizes[group] += datumGetSize(slot->tts_values[a], attr->attbyval, attr->attlen);
		}
		slot->tts_values[sorter->nargs] = Int32GetDatum(group);
		slot->tts_isnull[sorter->nargs] = false;
		tuplesort_puttupleslot(sorter->sort, ExecStoreVirtualTuple(slot));
	}
}

static void
fetch_row(Sorter *sorter)
{
	CHECK_FOR_INTERRUPTS();
	if (tuplesort_gettupleslot(sorter->sort, true, false, sorter->out, NULL))
		slot_getallattrs(sorter->out);
}

static bool
is_duplicate(Sorter *sorter, bool first_of_group)
{
	if (sorter->same_row == NULL)
		return false;
	if (!first_of_group && ExecQualAndReset(sorter->same_row, sorter->pair))
		return true;
	ExecCopySlot(sorter->pair->ecxt_innertuple, sorter->out);
	return false;
}

static Datum
group_result(Sorter *sorter, uint32 group, bool *isnull)
{
	TupleTableSlot *slot = sorter->out;
	TxCallState state = {0};
	int nargs;
	NullableDatum *row = tx_agg_call_args(sorter->call, &nargs);
	Datum result;

	for (; !TTS_EMPTY(slot) && slot->tts_values[sorter->nargs] <= group; fetch_row(sorter))
	{
		/* Nobody has asked for the earlier groups. */
		if (slot->tts_values[sorter->nargs] < group || is_duplicate(sorter, !state.started))
			continue;
		for (int a = 0; a < nargs; a++)
			row[a] = (NullableDatum){slot->tts_values[a], slot->tts_isnull[a]};
		tx_agg_call_advance(sorter->call, &state);
	}
	result = tx_agg_call_finish(sorter->call, &state, isnull);
	ReScanExprContext(sorter->group_memory);
	return result;
}

static const TxVector *
sorted_result(TxAccumulator *acc, const uint32 *groups, int count)
{
	Sorter *sorter = acc->private;
	TxVector *vector = tx_vector_create(count);

	if (sorter->sort != NULL && !sorter->sorted)
	{
		tuplesort_performsort(sorter->sort);
		sorter->sorted = true;
		fetch_row(sorter);
	}
	for (int i = 0; i < count; i++)
	{
		bool isnull;

		vector->values[i] = group_result(sorter, groups[i], &isnull);
		if (isnull)
			tx_vector_set_null(vector, i);
	}
	return vector;
}

const TxAccumulatorKind tx_sorted_kind = {.size = sizeof(int64),
										  .start = sorted_start,
										  .reset = sorted_reset,
										  .add = sorted_add,
										  .result = sorted_result};
