/*
 * operator.c
 *	  Runs an operator as a CustomScan, whose output is frames or rows.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "utils/memutils.h"

#include "exec/operator.h"
#include "expr/expr.h"
#include "expr/operand.h"

/* Applies the qual and the target list to whole frames. */
typedef struct TxFrameOutput
{
	TupleTableSlot slot; /* only carries `frame` */
	TxFrame frame;
	TxFrame *inner; /* the operator's */
	bool started;
	TxExprPool *pool;
	TxExpr *qual;		   /* or NULL */
	int *columns;		   /* of `inner`, if the target list only picks some; else NULL */
	AttrNumber *attnos;	   /* for `frame` */
	TxExpr **targets;	   /* otherwise */
	List *unsteady;		   /* the numbers of targets that cannot wait to be asked for */
	List *wide;			   /* the targets whose values decide how many rows go at once */
	TxRowSet current;	   /* the rows of `inner` that `frame` has */
	TxRowSet rest;		   /* and those that wait */
	MemoryContext context; /* lasts for one frame */
	uint16 passing[TX_GROUP_ROWS];
} TxFrameOutput;

/* Takes frames apart, and leaves the target list to the server, one row at a time. */
typedef struct TxRowOutput
{
	TxFrameOutput *filter; /* for the qual; NULL if the server must run that too */
	TxFrame *frame;
	int next;
	int ncolumns;
	int columns[FLEXIBLE_ARRAY_MEMBER]; /* those that are read */
} TxRowOutput;

static const TupleTableSlotOps frame_slot_ops = {sizeof(TxFrameOutput)};
static const CustomExecMethods exec_methods;

TxOperator *
tx_operator_of(PlanState *node, const TxOperatorMethods *methods)
{
	TxOperator *op = (TxOperator *) node;

	if (!IsA(node, CustomScanState) || op->css.methods != &exec_methods)
		return NULL;
	return methods == NULL || op->methods == methods ? op : NULL;
}

TxFrame *
tx_frame_in_slot(TupleTableSlot *slot)
{
	return slot->tts_ops == &frame_slot_ops ? &((TxFrameOutput *) slot)->frame : NULL;
}

static const TxVector *
read_target(TxFrame *frame, int column)
{
	TxFrameOutput *output = frame->owner;
	MemoryContext caller;
	const TxVector *vector;

	if (output->columns != NULL)
	{
		TxFrame *inner = output->inner;

		/* Rows that the consumer has dropped need not be read. */
		if (frame->live.count < inner->live.count)
			inner->live = tx_rows_of(inner, frame->live.count, frame->live.first, frame->live.rows);
		return tx_frame_column(inner, output->columns[column]);
	}
	caller = MemoryContextSwitchTo(output->context);
	vector = tx_expr_eval(output->targets[column], &output->current);
	MemoryContextSwitchTo(caller);
	return vector;
}

/* NULL if some target is computed. */
static int *
picked_columns(List *targets)
{
	int *columns = palloc(list_length(targets) * sizeof(int));
	ListCell *cell;

	foreach(cell, targets)
	{
		Var *var = (Var *) tx_strip_relabel(lfirst(cell));

		if (!IsA(var, Var))
			return NULL;
		columns[foreach_current_index(cell)] = var->varattno - 1;
	}
	return columns;
}

static TxFrameOutput *
create_frame_output(PlanState *node, List *qual, List *targets)
{
	TxFrameOutput *output = palloc0(sizeof(TxFrameOutput));
	int ncolumns = list_length(targets);

	memcpy(&output->slot, &(TupleTableSlot){.type = T_TupleTableSlot, .tts_ops = &frame_slot_ops},
		   sizeof(TupleTableSlot));
	tx_frame_init(&output->frame, ncolumns, read_target, output);
	output->context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable output", ALLOCSET_DEFAULT_SIZES);
	output->pool = tx_expr_pool_create(node, NULL);
	output->qual = qual != NIL ? tx_expr_compile_qual(output->pool, qual) : NULL;
	output->columns = picked_columns(targets);
	output->frame.attnos = output->attnos = palloc(ncolumns * sizeof(AttrNumber));
	output->targets = palloc(ncolumns * sizeof(TxExpr *));
	for (int i = 0; output->columns == NULL && i < ncolumns; i++)
	{
		output->targets[i] = tx_expr_compile(output->pool, list_nth(targets, i));
		if (tx_expr_is_unsteady(list_nth(targets, i)))
			output->unsteady = lappend_int(output->unsteady, i);
		else if (tx_expr_is_wide(list_nth(targets, i)))
			output->wide = lappend(output->wide, output->targets[i]);
	}
	return output;
}

/* An unsteady target cannot be tried again with fewer rows, and must not race the plan's qual. */
static bool
suits_frames(List *qual, List *targets, List *plan_qual)
{
	List *both = list_concat_copy(qual, targets);
	ListCell *cell;

	foreach(cell, targets)
		if (tx_expr_is_unsteady(lfirst(cell)) &&
			(tx_expr_is_wide(lfirst(cell)) ||
			 !tx_expr_suits_columns(list_concat_copy(plan_qual, targets))))
			return false;
	return tx_expr_suits_columns(both) && tx_expr_fits_memory((Node *) both);
}

bool
tx_operator_ask_for_frames(PlanState *node)
{
	TxOperator *op = tx_operator_of(node, NULL);
	List *qual;
	List *targets;

	/* EvalPlanQual puts its rows in the place of a scan's, one at a time. */
	if (op == NULL || op->methods->next == NULL || node->state->es_epq_active != NULL)
		return false;
	Assert(op->frames == NULL && op->rows == NULL);
	qual = op->methods->next_applies_qual ? NIL : node->plan->qual;
	targets = get_tlist_exprs(node->plan->targetlist, true);
	if (!suits_frames(qual, targets, node->plan->qual) ||
		(op->methods->agree_to_frames != NULL && !op->methods->agree_to_frames(op)))
		return false;
	op->frames = create_frame_output(node, qual, targets);
	return true;
}

static bool
apply_qual(TxOperator *op, TxFrameOutput *output, TxFrame *frame)
{
	MemoryContext caller = MemoryContextSwitchTo(output->context);
	int before = frame->live.count;
	bool any = tx_expr_filter(output->qual, frame, output->passing);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(output->context);
	InstrCountFiltered1(op, before - (any ? frame->live.count : 0));
	return any;
}

static bool
pull_frame(TxOperator *op, TxFrameOutput *output)
{
	do
	{
		CHECK_FOR_INTERRUPTS();
		if ((output->inner = op->methods->next(op)) == NULL)
			return false;
	} while (output->qual != NULL && !apply_qual(op, output, output->inner));
	output->rest = output->inner->live;
	return true;
}

static void
compute_targets(TxFrameOutput *output)
{
	TxRowSet *rest = &output->rest;
	MemoryContext caller = MemoryContextSwitchTo(output->context);
	ListCell *cell;

	output->current = output->wide != NIL ? tx_expr_eval_first(output->wide, rest) : *rest;
	MemoryContextSwitchTo(caller);
	rest->count -= output->current.count;
	rest->first += output->current.count;
	if (rest->rows != NULL)
		rest->rows += output->current.count;

	tx_frame_fill(&output->frame, output->current.count, 0, NULL);
	foreach(cell, output->unsteady)
		(void) tx_frame_column(&output->frame, lfirst_int(cell));
}

static void
pick_columns(TxFrameOutput *output)
{
	TxFrame *inner = output->inner;

	output->rest.count = 0;
	tx_frame_fill(&output->frame, inner->live.count, inner->live.first, inner->live.rows);
	output->frame.batch = inner->batch;
	for (int i = 0; inner->batch != NULL && i < output->frame.ncolumns; i++)
		output->attnos[i] = inner->attnos[output->columns[i]];
}

static TupleTableSlot *
next_frame(TxOperator *op)
{
	TxFrameOutput *output = op->frames;

	MemoryContextReset(output->context);
	if (output->rest.count == 0 && !pull_frame(op, output))
		return NULL;
	if (output->columns == NULL)
		compute_targets(output);
	else
		pick_columns(output);

	/* The server counts the slot as one row. */
	if (op->css.ss.ps.instrument != NULL)
		op->css.ss.ps.instrument->tuplecount += output->frame.live.count - 1;
	return &output->slot;
}

static TxRowOutput *
create_row_output(PlanState *node, TupleTableSlot *slot)
{
	MemoryContext caller = MemoryContextSwitchTo(node->state->es_query_cxt);
	int natts = slot->tts_tupleDescriptor->natts;
	TxRowOutput *output = palloc0(offsetof(TxRowOutput, columns) + natts * sizeof(int));
	List *qual = node->plan->qual;
	Bitmapset *read = NULL;

	if (qual != NIL && tx_expr_is_supported((Node *) qual) && !tx_expr_is_wide((Node *) qual) &&
		tx_expr_fits_memory((Node *) qual))
		output->filter = create_frame_output(node, qual, NIL);
	else
		pull_varattnos((Node *) qual, INDEX_VAR, &read);
	pull_varattnos((Node *) node->plan->targetlist, INDEX_VAR, &read);
	for (int i = 0; i < natts; i++)
		if (bms_is_member(i + 1 - FirstLowInvalidHeapAttributeNumber, read))
			output->columns[output->ncolumns++] = i;
	memset(slot->tts_isnull, true, natts);
	MemoryContextSwitchTo(caller);
	return output;
}

/* Numerics are built in the per-tuple memory. */
static void
load_row(TxRowOutput *output, TupleTableSlot *slot, ExprContext *econtext)
{
	int row = tx_row_at(&output->frame->live, output->next++);
	MemoryContext caller;

	ExecClearTuple(slot);
	ResetExprContext(econtext);
	caller = MemoryContextSwitchTo(econtext->ecxt_per_tuple_memory);
	for (int i = 0; i < output->ncolumns; i++)
	{
		int column = output->columns[i];
		const TxVector *vector = tx_frame_column(output->frame, column);

		slot->tts_isnull[column] = tx_vector_isnull(vector, row);
		slot->tts_values[column] = slot->tts_isnull[column] ? 0 : tx_vector_datum(vector, row);
	}
	MemoryContextSwitchTo(caller);
	econtext->ecxt_scantuple = ExecStoreVirtualTuple(slot);
}

static TupleTableSlot *
next_row_of_frames(TxOperator *op)
{
	PlanState *node = &op->css.ss.ps;
	TupleTableSlot *slot = op->css.ss.ss_ScanTupleSlot;
	TxRowOutput *output = op->rows;

	Assert(((Scan *) node->plan)->scanrelid == 0 && !op->methods->next_applies_qual);
	if (unlikely(output == NULL))
		output = op->rows = create_row_output(node, slot);
	for (;;)
	{
		if (output->frame == NULL || output->next == output->frame->live.count)
		{
			CHECK_FOR_INTERRUPTS();
			output->next = 0;
			if ((output->frame = op->methods->next(op)) == NULL)
				return NULL;
			if (output->filter != NULL && !apply_qual(op, output->filter, output->frame))
			{
				output->frame = NULL;
				continue;
			}
		}
		load_row(output, slot, node->ps_ExprContext);
		if (output->filter != NULL || ExecQual(node->qual, node->ps_ExprContext))
			return node->ps_ProjInfo != NULL ? ExecProject(node->ps_ProjInfo) : slot;
		InstrCountFiltered1(node, 1);
	}
}

static TupleTableSlot *
exec_operator(CustomScanState *css)
{
	TxOperator *op = (TxOperator *) css;

	if (op->frames != NULL && unlikely(!op->frames->started))
	{
		op->frames->started = true;
		if (op->methods->insists_on_rows != NULL && op->methods->insists_on_rows(op))
			op->frames = NULL;
	}
	if (op->frames != NULL)
		return next_frame(op);
	return op->methods->next_row != NULL ? op->methods->next_row(op) : next_row_of_frames(op);
}

static void
begin_operator(CustomScanState *css, EState *estate, int eflags)
{
	int child_flags = eflags & ~(EXEC_FLAG_REWIND | EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK);
	ListCell *cell;

	foreach(cell, ((CustomScan *) css->ss.ps.plan)->custom_plans)
		css->custom_ps = lappend(css->custom_ps, ExecInitNode(lfirst(cell), estate, child_flags));
	outerPlanState(css) = ExecInitNode(outerPlan(css->ss.ps.plan), estate, child_flags);
	((TxOperator *) css)->methods->begin((TxOperator *) css, eflags);
}

void
tx_rescan_child(PlanState *child, Bitmapset *changed)
{
	if (changed != NULL)
		UpdateChangedParamSet(child, changed);
	if (child->chgParam == NULL)
		ExecReScan(child);
}

void
tx_pretend_change(PlanState *node)
{
	MemoryContext caller = MemoryContextSwitchTo(node->state->es_query_cxt);
	int unused = list_length(node->state->es_plannedstmt->paramExecTypes);

	node->chgParam = bms_add_member(node->chgParam, unused);
	MemoryContextSwitchTo(caller);
}

static void
rescan_operator(CustomScanState *css)
{
	TxOperator *op = (TxOperator *) css;

	if (op->frames != NULL && css->ss.ps.chgParam != NULL)
		tx_expr_pool_forget(op->frames->pool);
	if (op->rows != NULL && op->rows->filter != NULL && css->ss.ps.chgParam != NULL)
		tx_expr_pool_forget(op->rows->filter->pool);
	if (op->frames != NULL)
		op->frames->rest.count = 0;
	if (op->rows != NULL)
		op->rows->frame = NULL;
	if (op->methods->rescan != NULL)
		op->methods->rescan(op);
}

static void
end_operator(CustomScanState *css)
{
	TxOperator *op = (TxOperator *) css;
	ListCell *cell;

	if (op->methods->end != NULL)
		op->methods->end(op);
	foreach(cell, css->custom_ps)
		ExecEndNode(lfirst(cell));
	ExecEndNode(outerPlanState(css));
}

static void
explain_operator(CustomScanState *css, List *ancestors, ExplainState *es)
{
	TxOperator *op = (TxOperator *) css;

	if (op->methods->explain != NULL)
		op->methods->explain(op, ancestors, es);
}

static Size
estimate_shared(CustomScanState *css, ParallelContext *context)
{
	return ((TxOperator *) css)->methods->estimate_shared((TxOperator *) css, context);
}

static void
initialize_shared(CustomScanState *css, ParallelContext *context, void *shared)
{
	((TxOperator *) css)->methods->initialize_shared((TxOperator *) css, context, shared);
}

static void
reinitialize_shared(CustomScanState *css, ParallelContext *context, void *shared)
{
	((TxOperator *) css)->methods->reinitialize_shared((TxOperator *) css, context, shared);
}

static void
attach_shared(CustomScanState *css, shm_toc *toc, void *shared)
{
	((TxOperator *) css)->methods->attach_shared((TxOperator *) css, shared);
}

static void
shut_down(CustomScanState *css)
{
	TxOperator *op = (TxOperator *) css;

	if (op->methods->shut_down != NULL)
		op->methods->shut_down(op);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "TxOperator",
	.BeginCustomScan = begin_operator,
	.ExecCustomScan = exec_operator,
	.EndCustomScan = end_operator,
	.ReScanCustomScan = rescan_operator,
	.EstimateDSMCustomScan = estimate_shared,
	.InitializeDSMCustomScan = initialize_shared,
	.ReInitializeDSMCustomScan = reinitialize_shared,
	.InitializeWorkerCustomScan = attach_shared,
	.ShutdownCustomScan = shut_down,
	.ExplainCustomScan = explain_operator,
};

Node *
tx_operator_create(CustomScan *plan, const TxOperatorMethods *methods)
{
	TxOperator *op = palloc0(methods->size);

	Assert(methods->size >= sizeof(TxOperator));
	Assert(!plan->scan.plan.parallel_aware || methods->estimate_shared != NULL);
	NodeSetTag(op, T_CustomScanState);
	op->css.methods = &exec_methods;
	op->methods = methods;
	return (Node *) op;
}
