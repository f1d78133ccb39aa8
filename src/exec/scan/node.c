/*
 * node.c
 *	  The custom scan node: hands out a scanner's rows one at a time.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "tcop/pquery.h"

#include "access/tid.h"
#include "exec/operator.h"
#include "exec/scan/node.h"
#include "exec/scan/scroll.h"
#include "exec/scan/slot_loader.h"
#include "exec/scan/state.h"

#define NO_ROW (-1)

typedef struct TxScanState
{
	TxOperator op;
	TxScanner scanner;

	bool may_scroll;
	bool set_up;
	bool direct;	 /* rows go straight to the result slot: there is nothing to test or compute */
	bool tids_early; /* before the qual; otherwise only rows that pass it are given one */
	TxSlotLoader loader;

	TxSlice slice;
	int row;	   /* the last loaded of its batch, or NO_ROW */
	int remaining; /* of the slice's rows */

	/*
	 * Nothing is kept for a cursor until it first moves backward.  Then the rows so far are read
	 * again, which gives the same ones, and from there on all are kept.
	 */
	int64 nfetched;
	bool exhausted;
	TxScroll *scroll;

	/* For EvalPlanQual. */
	ExprState *pushed_qual;
	TupleTableSlot *recheck_slot;
} TxScanState;

static const TxOperatorMethods scan_methods;

static TxScanner *
scanner_of(TxOperator *node)
{
	return &((TxScanState *) node)->scanner;
}

TxScanner *
tx_scanner_of(PlanState *node)
{
	TxOperator *op = tx_operator_of(node, &scan_methods);

	return op != NULL ? scanner_of(op) : NULL;
}

static Node *
create_scan_state(CustomScan *plan)
{
	return tx_operator_create(plan, &scan_methods);
}

static void
begin_scan(TxOperator *node, int eflags)
{
	EState *estate = node->css.ss.ps.state;
	TxScanState *state = (TxScanState *) node;
	const TxScanSpec *spec = &state->scanner.spec;

	tx_scanner_begin(&state->scanner, &node->css.ss);
	state->may_scroll = (eflags & EXEC_FLAG_BACKWARD) != 0;

	/* A relation whose row may be tested again is read with its TID, and so through no covering
	 * index. */
	if (estate->es_epq_active != NULL && !OidIsValid(spec->index))
	{
		List *pushed = list_concat_copy(spec->key_clauses, spec->vector_clauses);

		state->pushed_qual =
			ExecInitQual(list_concat(pushed, spec->batch_clauses), &node->css.ss.ps);
		state->recheck_slot = table_slot_create(state->scanner.table, &estate->es_tupleTable);
	}

	/* WHERE CURRENT OF looks for its scan by this field, and must not update from the past. */
	if (OidIsValid(spec->history_method))
		node->css.ss.ss_currentRelation = NULL;
}

/* Whether WHERE CURRENT OF would find the scan under this node; see search_plan_tree(). */
static bool
leads_to(PlanState *node, PlanState *scan)
{
	if (node == NULL || node == scan)
		return node == scan;
	if (IsA(node, ResultState) || IsA(node, LimitState))
		return leads_to(outerPlanState(node), scan);
	if (IsA(node, SubqueryScanState))
		return leads_to(((SubqueryScanState *) node)->subplan, scan);
	if (IsA(node, AppendState))
	{
		AppendState *append = (AppendState *) node;

		for (int i = 0; i < append->as_nplans; i++)
			if (leads_to(append->appendplans[i], scan))
				return true;
	}
	return false;
}

static bool
may_be_current_of(ScanState *scan)
{
	return ActivePortal != NULL && ActivePortal->name[0] != '\0' &&
		   ActivePortal->queryDesc != NULL && scan->ss_currentRelation != NULL &&
		   leads_to(ActivePortal->queryDesc->planstate, &scan->ps);
}

/* Waits for the first row, since only then is it known whether a cursor runs the plan. */
static void
set_up_rows(TxScanState *state)
{
	ScanState *scan = &state->op.css.ss;
	Plan *plan = scan->ps.plan;
	MemoryContext old = MemoryContextSwitchTo(scan->ps.state->es_query_cxt);

	state->scanner.needs_tids |= may_be_current_of(scan);
	state->scanner.listed.may_list_ranges = !state->may_scroll;
	(void) tx_scanner_has_arms(&state->scanner);
	state->direct =
		scan->ps.qual == NULL && !state->scanner.needs_tids && !state->may_scroll &&
		state->recheck_slot == NULL &&
		tx_slot_loader_init_result(&state->loader, scan->ps.ps_ResultTupleSlot, plan->targetlist);
	if (!state->direct)
	{
		TupleDesc desc = scan->ss_ScanTupleSlot->tts_tupleDescriptor;
		bool reads_tid;

		tx_columns_read((Node *) plan->qual, desc, &reads_tid);
		state->tids_early = state->scanner.needs_tids &&
							(reads_tid || state->may_scroll || state->recheck_slot != NULL);
		tx_slot_loader_init(
			&state->loader, scan->ss_ScanTupleSlot,
			tx_columns_read((Node *) list_make2(plan->targetlist, plan->qual), desc, &reads_tid));
	}
	state->set_up = true;
	MemoryContextSwitchTo(old);
}

/* Either loads a single row, or leaves a slice's remaining. */
static bool
step_scanner(TxScanState *state)
{
	TxScanner *scanner = &state->scanner;
	const TxRow *row;
	TxOrigin origin;

	if (!tx_scanner_step(scanner, &state->slice, &row, &origin))
		return false;
	if (row == NULL)
	{
		tx_slot_loader_bind(&state->loader, &state->slice);
		state->remaining = state->slice.count;
		return true;
	}
	state->row = NO_ROW;
	tx_slot_loader_store(&state->loader, row);
	if (scanner->needs_tids)
		tx_scanner_name_row(scanner, row, &origin, &state->loader.slot->tts_tid);
	return true;
}

static void
set_tid(TxScanState *state)
{
	tx_tid_of_batch_row(state->scanner.view, state->slice.batch, state->row,
						&state->loader.slot->tts_tid);
}

/* Loads the scanner's next row into the loader's slot. */
static pg_attribute_always_inline bool
load_next_row(TxScanState *state)
{
	TxScanner *scanner = &state->scanner;
	TxSlice *slice = &state->slice;
	ExprContext *econtext = state->op.css.ss.ps.ps_ExprContext;
	MemoryContext old;
	int row;

	if (unlikely(state->remaining == 0))
	{
		if (!step_scanner(state))
			return false;
		if (state->remaining == 0)
			return true;
	}
	state->remaining--;
	row = tx_slice_row(slice, scanner->spec.backward ? state->remaining :
													   slice->count - 1 - state->remaining);

	old = MemoryContextSwitchTo(econtext->ecxt_per_tuple_memory);
	tx_slot_loader_load(&state->loader, row);
	MemoryContextSwitchTo(old);
	state->row = row;
	if (state->tids_early)
		set_tid(state);
	return true;
}

/* The order of rows depends on what is left unread, so each pass must start out the same. */
static void
begin_cursor_pass(TxScanState *state)
{
	if (state->scanner.pool != NULL)
		tx_expr_pool_await_rows(state->scanner.pool);
}

static void
start_scrolling(TxScanState *state)
{
	ScanState *scan = &state->op.css.ss;
	MemoryContext old = MemoryContextSwitchTo(scan->ps.state->es_query_cxt);

	state->scroll = tx_scroll_begin(scan->ss_ScanTupleSlot);
	state->remaining = 0;
	tx_scanner_rescan(&state->scanner, false);
	begin_cursor_pass(state);
	for (int64 i = 0; i < state->nfetched; i++)
	{
		CHECK_FOR_INTERRUPTS();
		ResetExprContext(scan->ps.ps_ExprContext);
		if (!load_next_row(state))
			elog(ERROR, "a cursor on \"%s\" has lost its rows", state->scanner.schema->name);
		tx_scroll_append(state->scroll);
	}
	if (state->exhausted)
		tx_scroll_move(state->scroll, true);
	MemoryContextSwitchTo(old);
}

static bool
load_cursor_row(TxScanState *state)
{
	bool forward = !ScanDirectionIsBackward(state->op.css.ss.ps.state->es_direction);

	if (!forward && state->scroll == NULL)
		start_scrolling(state);
	if (state->scroll != NULL && tx_scroll_move(state->scroll, forward))
		return true;
	if (!forward || state->exhausted)
		return false;

	if (state->nfetched == 0)
		begin_cursor_pass(state);
	state->exhausted = !load_next_row(state);
	if (state->exhausted)
		return false;
	state->nfetched++;
	if (state->scroll != NULL)
		tx_scroll_append(state->scroll);
	return true;
}

/* The next row in the scan slot, before the plan's qual. */
static TupleTableSlot *
next_row(ScanState *scan)
{
	TxScanState *state = (TxScanState *) scan;

	if (state->may_scroll ? load_cursor_row(state) : load_next_row(state))
		return state->loader.slot;
	return ExecClearTuple(state->loader.slot);
}

static bool
accept_row(ScanState *scan, TupleTableSlot *slot)
{
	return true;
}

/*
 * Under EvalPlanQual, ExecScan() substitutes the row to be tested, in a slot of the table's kind.
 * Our expressions were compiled for a virtual slot, so it is kept from running them.
 */
static TupleTableSlot *
next_row_or_substitute(TxScanState *state)
{
	ScanState *scan = &state->op.css.ss;
	ExprContext *econtext = scan->ps.ps_ExprContext;
	TupleTableSlot *slot = scan->ss_ScanTupleSlot;
	ExprState *qual = scan->ps.qual;
	ProjectionInfo *projection = scan->ps.ps_ProjInfo;
	TupleTableSlot *found;

	scan->ps.qual = NULL;
	scan->ps.ps_ProjInfo = NULL;
	scan->ss_ScanTupleSlot = state->recheck_slot;
	found = ExecScan(scan, next_row, accept_row);
	scan->ps.qual = qual;
	scan->ps.ps_ProjInfo = projection;
	scan->ss_ScanTupleSlot = slot;

	if (TupIsNull(found))
		return ExecClearTuple(slot);
	if (found == slot)
		return slot;
	ExecCopySlot(slot, found);
	slot->tts_tid = found->tts_tid;
	econtext->ecxt_scantuple = slot;
	return ExecQual(state->pushed_qual, econtext) ? slot : ExecClearTuple(slot);
}

static TupleTableSlot *
exec_with_expressions(TxScanState *state)
{
	ScanState *scan = &state->op.css.ss;
	ExprContext *econtext = scan->ps.ps_ExprContext;

	for (;;)
	{
		TupleTableSlot *slot =
			state->recheck_slot != NULL ? next_row_or_substitute(state) : next_row(scan);

		if (TTS_EMPTY(slot))
			return ExecClearTuple(scan->ps.ps_ResultTupleSlot);
		econtext->ecxt_scantuple = slot;
		if (ExecQual(scan->ps.qual, econtext))
		{
			if (state->scanner.needs_tids && !state->tids_early && state->row != NO_ROW)
				set_tid(state);
			return scan->ps.ps_ProjInfo != NULL ? ExecProject(scan->ps.ps_ProjInfo) : slot;
		}

		InstrCountFiltered1(scan, 1);
		ResetExprContext(econtext);
		CHECK_FOR_INTERRUPTS();
	}
}

static TupleTableSlot *
exec_scan(TxOperator *node)
{
	TxScanState *state = (TxScanState *) node;
	MemoryContext per_tuple = node->css.ss.ps.ps_ExprContext->ecxt_per_tuple_memory;

	if (unlikely(!state->set_up))
		set_up_rows(state);
	if (!per_tuple->isReset)
		MemoryContextReset(per_tuple);
	if (!state->direct)
		return exec_with_expressions(state);
	return load_next_row(state) ? state->loader.slot : ExecClearTuple(state->loader.slot);
}

void
tx_scan_forget_position(ScanState *scan)
{
	TxScanState *state = (TxScanState *) scan;

	if (state->scroll != NULL)
		tx_scroll_end(state->scroll);
	state->scroll = NULL;
	state->nfetched = 0;
	state->exhausted = false;
	state->remaining = 0;
}

static void
rescan_scan(TxOperator *node)
{
	tx_scan_forget_position(&node->css.ss);
	tx_scanner_rescan(scanner_of(node), node->css.ss.ps.chgParam != NULL);
	ExecScanReScan(&node->css.ss);
}

static void
end_scan(TxOperator *node)
{
	tx_scan_forget_position(&node->css.ss);
	tx_scanner_end(scanner_of(node));
}

static Size
estimate_shared(TxOperator *node, ParallelContext *context)
{
	return tx_parallel_estimate(scanner_of(node), context);
}

static void
initialize_shared(TxOperator *node, ParallelContext *context, void *shared)
{
	tx_parallel_initialize(scanner_of(node), shared);
}

static void
reinitialize_shared(TxOperator *node, ParallelContext *context, void *shared)
{
	tx_parallel_reinitialize(shared);
}

static void
initialize_worker(TxOperator *node, void *shared)
{
	tx_parallel_attach(scanner_of(node), shared);
}

static void
shut_down_scan(TxOperator *node)
{
	tx_parallel_shutdown(scanner_of(node));
}

static void
explain_scan(TxOperator *node, List *ancestors, ExplainState *es)
{
	tx_scanner_explain(scanner_of(node), ancestors, es);
}

/* A frame's rows rise, and it has every column of its row group in memory. */
static bool
agree_to_frames(TxOperator *node)
{
	const TxScanSpec *spec = &scanner_of(node)->spec;

	return !spec->backward && !spec->by_key && spec->arms == NIL;
}

static bool
insists_on_rows(TxOperator *node)
{
	return tx_scanner_has_arms(scanner_of(node));
}

static TxFrame *
next_frame(TxOperator *node)
{
	return tx_scanner_next_frame(scanner_of(node));
}

static bool
take_filter(TxOperator *node, TxRuntimeFilter *filter, int column)
{
	return tx_scanner_take_filter(scanner_of(node), filter, column);
}

static const TxOperatorMethods scan_methods = {
	.size = sizeof(TxScanState),
	.begin = begin_scan,
	.next = next_frame,
	.next_applies_qual = true,
	.agree_to_frames = agree_to_frames,
	.insists_on_rows = insists_on_rows,
	.next_row = exec_scan,
	.take_filter = take_filter,
	.rescan = rescan_scan,
	.end = end_scan,
	.explain = explain_scan,
	.estimate_shared = estimate_shared,
	.initialize_shared = initialize_shared,
	.reinitialize_shared = reinitialize_shared,
	.attach_shared = initialize_worker,
	.shut_down = shut_down_scan,
};

const CustomScanMethods tx_scan_methods = {
	.CustomName = TX_SCAN_NAME,
	.CreateCustomScanState = create_scan_state,
};

const CustomScanMethods tx_index_scan_methods = {
	.CustomName = TX_INDEX_SCAN_NAME,
	.CreateCustomScanState = create_scan_state,
};

const CustomScanMethods tx_covering_scan_methods = {
	.CustomName = TX_COVERING_SCAN_NAME,
	.CreateCustomScanState = create_scan_state,
};
