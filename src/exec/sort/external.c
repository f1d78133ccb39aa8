/*
 * external.c
 *	  Turns blocks into tuples for a tuplesort, and its tuples into frames.
 */
#include "postgres.h"

#include "executor/tuptable.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"

#include "exec/sort/external.h"
#include "vector/dense.h"

/* A frame ends early when it takes this much memory. */
#define MAX_FRAME_BYTES (1024 * 1024)

struct TxExternalSort
{
	const TxSortSpec *spec;
	TxBlocks *blocks;
	Tuplesortstate *tuples; /* NULL after the end, and if there are no keys */
	TupleTableSlot *slot;
	TupleTableSlot *group; /* its first row, if only those are wanted */
};

static Tuplesortstate *
begin_tuplesort(const TxSortSpec *spec, TupleDesc desc, List *clauses)
{
	AttrNumber columns[TX_MAX_SORT_KEYS];
	Oid operators[TX_MAX_SORT_KEYS];
	Oid collations[TX_MAX_SORT_KEYS];
	bool nulls_first[TX_MAX_SORT_KEYS];

	Assert(spec->nkeys > 0);
	for (int i = 0; i < spec->nkeys; i++)
	{
		columns[i] = (AttrNumber) (spec->key_columns[i] + 1);
		operators[i] = list_nth_node(SortGroupClause, clauses, i)->sortop;
		collations[i] = spec->keys[i].support.ssup_collation;
		nulls_first[i] = spec->keys[i].support.ssup_nulls_first;
	}
	return tuplesort_begin_heap(desc, spec->nkeys, columns, operators, collations, nulls_first,
								work_mem, NULL, TUPLESORT_NONE);
}

static void
put_block(TxExternalSort *sort, const TxSortSpec *spec, const void *block, TupleTableSlot *slot)
{
	const TxVector **columns = palloc(spec->ncolumns * sizeof(TxVector *));
	int count = tx_block_unpack(block, spec->ncolumns, spec->types, columns);

	for (int row = 0; row < count; row++)
	{
		ExecClearTuple(slot);
		for (int i = 0; i < spec->ncolumns; i++)
		{
			NullableDatum value = tx_vector_value(columns[i], row);

			slot->tts_values[i] = value.value;
			slot->tts_isnull[i] = value.isnull;
		}
		tuplesort_puttupleslot(sort->tuples, ExecStoreVirtualTuple(slot));
	}
}

TxExternalSort *
tx_external_sort(const TxSortSpec *spec, TupleDesc desc, List *clauses, TxBlocks *blocks,
				 int partition)
{
	TxExternalSort *sort = palloc(sizeof(TxExternalSort));
	TupleTableSlot *slot;
	MemoryContext scratch;
	const void *block;
	Size size;

	*sort = (TxExternalSort){spec, blocks};
	tx_blocks_open(blocks, partition);
	if (spec->nkeys == 0)
		return sort;

	slot = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	scratch =
		AllocSetContextCreate(CurrentMemoryContext, "txtable sort block", ALLOCSET_DEFAULT_SIZES);
	sort->group = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	sort->tuples = begin_tuplesort(spec, desc, clauses);
	sort->slot = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	while ((block = tx_blocks_next(blocks, &size)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		put_block(sort, spec, block, slot);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		CHECK_FOR_INTERRUPTS();
	}
	ExecDropSingleTupleTableSlot(slot);
	tx_blocks_release(blocks, partition);
	tuplesort_performsort(sort->tuples);
	return sort;
}

static bool
starts_group(TxExternalSort *sort)
{
	const TxSortSpec *spec = sort->spec;
	bool starts = TTS_EMPTY(sort->group);

	for (int i = 0; !starts && i < spec->ngrouped; i++)
	{
		NullableDatum first;
		NullableDatum next;

		first.value = slot_getattr(sort->group, spec->key_columns[i] + 1, &first.isnull);
		next.value = slot_getattr(sort->slot, spec->key_columns[i] + 1, &next.isnull);
		starts = tx_order_compare(&spec->keys[i], first, next) != 0;
	}
	if (starts)
		ExecCopySlot(sort->group, sort->slot);
	return starts;
}

static bool
fill_unsorted(TxExternalSort *sort, TxFrame *frame)
{
	const TxVector **columns = palloc(frame->ncolumns * sizeof(TxVector *));
	Size size;
	const void *block = tx_blocks_next(sort->blocks, &size);

	if (block == NULL)
		return false;
	tx_frame_fill(frame, tx_block_unpack(block, frame->ncolumns, sort->spec->types, columns), 0,
				  NULL);
	memcpy(frame->columns, columns, frame->ncolumns * sizeof(TxVector *));
	return true;
}

bool
tx_external_sort_fill(TxExternalSort *sort, TxFrame *frame)
{
	TupleTableSlot *slot = sort->slot;
	TxVector **columns = palloc(frame->ncolumns * sizeof(TxVector *));
	Size limit;
	int count = 0;

	if (sort->spec->nkeys == 0)
		return fill_unsorted(sort, frame);
	for (int i = 0; i < frame->ncolumns; i++)
		columns[i] = tx_vector_create(TX_GROUP_ROWS);
	limit = CurrentMemoryContext->mem_allocated + MAX_FRAME_BYTES;
	while (sort->tuples != NULL && count < TX_GROUP_ROWS &&
		   (count == 0 || CurrentMemoryContext->mem_allocated < limit))
	{
		CHECK_FOR_INTERRUPTS();
		if (!tuplesort_gettupleslot(sort->tuples, true, false, slot, NULL))
			tx_external_sort_end(sort);
		else if (!sort->spec->first_only || starts_group(sort))
			tx_vectors_set_row(columns, count++, slot);
	}
	if (count == 0)
		return false;
	tx_frame_fill(frame, count, 0, NULL);
	for (int i = 0; i < frame->ncolumns; i++)
	{
		columns[i]->nrows = count;
		frame->columns[i] = columns[i];
	}
	return true;
}

void
tx_external_sort_end(TxExternalSort *sort)
{
	if (sort->tuples == NULL)
		return;
	ExecDropSingleTupleTableSlot(sort->slot);
	ExecDropSingleTupleTableSlot(sort->group);
	tuplesort_end(sort->tuples);
	sort->tuples = NULL;
}
