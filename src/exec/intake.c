/*
 * intake.c
 *	  Pulls frames from a child, and makes frames of rows.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "exec/intake.h"
#include "exec/operator.h"
#include "exec/runtime_filter.h"
#include "vector/dense.h"

/* A frame of collected rows ends early when it takes this much memory. */
#define MAX_COLLECTED_BYTES (1024 * 1024)
#define SCRATCH_BLOCK_BYTES (64 * 1024)

static void
ask_for_frames(PlanState *node)
{
	if (!IsA(node, AppendState))
	{
		(void) tx_operator_ask_for_frames(node);
		return;
	}
	for (int i = 0; i < ((AppendState *) node)->as_nplans; i++)
		ask_for_frames(((AppendState *) node)->appendplans[i]);
}

TxIntake *
tx_intake_create(PlanState *child)
{
	TxIntake *intake = palloc0(sizeof(TxIntake));

	intake->child = child;
	intake->desc = ExecGetResultType(child);
	intake->collected_context = AllocSetContextCreate(
		CurrentMemoryContext, "txtable collected rows", ALLOCSET_DEFAULT_SIZES);
	intake->scratch = AllocSetContextCreate(CurrentMemoryContext, "txtable vectors", 0,
											SCRATCH_BLOCK_BYTES, SCRATCH_BLOCK_BYTES);
	tx_frame_init(&intake->collected, intake->desc->natts, NULL, NULL);
	ask_for_frames(child);
	return intake;
}

void
tx_intake_rescan(TxIntake *intake, Bitmapset *changed)
{
	tx_rescan_child(intake->child, changed);
	intake->rest.count = 0;
	intake->waiting = NULL;
	intake->exhausted = false;
}

/* The next row, or NULL at the end and when a frame has come instead. */
static TupleTableSlot *
pull(TxIntake *intake)
{
	MemoryContext caller = MemoryContextSwitchTo(intake->child->state->es_query_cxt);
	TupleTableSlot *slot = ExecProcNode(intake->child);

	MemoryContextSwitchTo(caller);
	if (TupIsNull(slot))
		intake->exhausted = true;
	else if ((intake->waiting = tx_frame_in_slot(slot)) == NULL)
		return slot;
	else if (IsA(intake->child, AppendState) && intake->child->instrument != NULL)
		intake->child->instrument->tuplecount += intake->waiting->live.count - 1;
	return NULL;
}

static void
collect_rows(TxIntake *intake, TupleTableSlot *slot)
{
	MemoryContext context = intake->collected_context;
	MemoryContext caller = MemoryContextSwitchTo(context);
	TxVector **columns = palloc(intake->desc->natts * sizeof(TxVector *));
	Size limit;
	int count = 0;

	for (int i = 0; i < intake->desc->natts; i++)
		columns[i] = tx_vector_create(TX_GROUP_ROWS);
	limit = context->mem_allocated + MAX_COLLECTED_BYTES;
	do
		tx_vectors_set_row(columns, count++, slot);
	while (count < TX_GROUP_ROWS && context->mem_allocated < limit &&
		   (slot = pull(intake)) != NULL);

	tx_frame_fill(&intake->collected, count, 0, NULL);
	for (int i = 0; i < intake->desc->natts; i++)
	{
		columns[i]->nrows = count;
		intake->collected.columns[i] = columns[i];
	}
	MemoryContextSwitchTo(caller);
}

static bool
next_frame(TxIntake *intake)
{
	TupleTableSlot *slot = NULL;

	MemoryContextReset(intake->collected_context);
	if (intake->waiting == NULL && !intake->exhausted)
		slot = pull(intake);
	if (slot != NULL)
	{
		collect_rows(intake, slot);
		intake->rest = intake->collected.live;
		return true;
	}
	if (intake->waiting == NULL)
		return false;
	intake->rest = intake->waiting->live;
	intake->waiting = NULL;
	return true;
}

/* May leave no row. */
static void
apply_filters(TxIntake *intake)
{
	TxFrame *frame = intake->rest.frame;
	MemoryContext caller;
	uint16 *rows;
	bool any;

	if (intake->filters == NIL)
		return;
	rows = MemoryContextAlloc(intake->collected_context, TX_GROUP_ROWS * sizeof(uint16));
	caller = MemoryContextSwitchTo(intake->scratch);
	any = tx_filters_apply(intake->filters, frame, rows);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(intake->scratch);
	intake->rest = frame->live;
	if (!any)
		intake->rest.count = 0;
}

bool
tx_intake_next(TxIntake *intake, int limit)
{
	TxRowSet *rest = &intake->rest;
	int count;

	CHECK_FOR_INTERRUPTS();
	MemoryContextReset(intake->scratch);
	while (rest->count == 0)
	{
		if (!next_frame(intake))
			return false;
		apply_filters(intake);
	}
	count = Min(rest->count, limit);
	intake->current = tx_rows_of(rest->frame, count, rest->first, rest->rows);
	rest->count -= count;
	rest->first += count;
	if (rest->rows != NULL)
		rest->rows += count;
	return true;
}

const TxVector *
tx_intake_column(TxIntake *intake, int column)
{
	return tx_rows_column(&intake->current, column, TupleDescAttr(intake->desc, column)->atttypid);
}

const TxVector **
tx_intake_columns(TxIntake *intake, List *columns)
{
	const TxVector **vectors = palloc(list_length(columns) * sizeof(TxVector *));

	for (int i = 0; i < list_length(columns); i++)
		vectors[i] = tx_intake_column(intake, list_nth_int(columns, i));
	return vectors;
}
