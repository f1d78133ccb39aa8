/*
 * node.c
 *	  Steers the sort, and makes frames of its tables and the functions' results.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/memutils.h"

#include "exec/intake.h"
#include "exec/operator.h"
#include "exec/sort/node.h"
#include "exec/window/functions.h"
#include "exec/window/node.h"

typedef struct Window
{
	TxOperator op;
	TxSort *sort;
	List *windows; /* of TxWindowBounds */
	int nsorted;   /* the first columns are the sort's */
	int nfunctions;
	TxWindowFunction **functions;

	const TxSortTable *table; /* or NULL */
	MemoryContext table_context;
	int first; /* the frame's place in it */
	int count;
	TxFrame frame;
	MemoryContext frame_context;

	TxIntake *fallback;
	bool falling_back;
	bool fallback_used;
	bool must_restart;
} Window;

void
tx_window_describe(CustomScan *plan, List *windows)
{
	plan->methods = &tx_window_methods;
	plan->custom_private = windows;
}

static const TxVector *
read_column(TxFrame *frame, int column)
{
	Window *window = frame->owner;
	MemoryContext caller = MemoryContextSwitchTo(window->frame_context);
	const TxVector *vector = tx_sort_table_gather(
		window->table, column, window->table->order + window->first, window->count);

	MemoryContextSwitchTo(caller);
	return vector;
}

static void
begin_window(TxOperator *op, int eflags)
{
	Window *window = (Window *) op;
	PlanState *node = linitial(op->css.custom_ps);
	int ncolumns = list_length(node->plan->targetlist);
	TxWindowFunction **by_column = palloc(ncolumns * sizeof(TxWindowFunction *));
	ListCell *cell;

	window->fallback = tx_intake_create(node);
	foreach(cell, ((CustomScan *) op->css.ss.ps.plan)->custom_private)
	{
		WindowAgg *plan = castNode(WindowAgg, node->plan);
		TxWindowBounds *bounds =
			tx_window_bounds_create(plan, linitial_int(lfirst(cell)), lsecond_int(lfirst(cell)));

		window->windows = lappend(window->windows, bounds);
		node = outerPlanState(node);
		window->nsorted = list_length(node->plan->targetlist);
		for (int i = window->nsorted; i < list_length(plan->plan.targetlist); i++)
			by_column[i] = tx_window_function_create(
				castNode(WindowFunc, list_nth_node(TargetEntry, plan->plan.targetlist, i)->expr),
				bounds);
	}
	window->sort = tx_sort_steer(node);
	window->functions = by_column + window->nsorted;
	window->nfunctions = ncolumns - window->nsorted;
	window->table_context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable window", ALLOCSET_DEFAULT_SIZES);
	window->frame_context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable window rows", ALLOCSET_DEFAULT_SIZES);
	tx_frame_init(&window->frame, ncolumns, read_column, window);
}

/* The server would rescan each node at its next call, which may never come. */
static void
restart(Window *window)
{
	for (PlanState *node = window->fallback->child; node != NULL; node = outerPlanState(node))
		if (node->chgParam != NULL)
			ExecReScan(node);
	tx_sort_restart(window->sort);
	window->must_restart = false;
}

static bool
begin_table(Window *window)
{
	MemoryContext caller;
	bool usable = true;
	ListCell *cell;

	MemoryContextReset(window->table_context);
	caller = MemoryContextSwitchTo(window->table_context);
	foreach(cell, window->windows)
		tx_window_bounds_begin(lfirst(cell), window->table);
	for (int i = 0; usable && i < window->nfunctions; i++)
		usable = tx_window_function_begin(window->functions[i], window->table);
	MemoryContextSwitchTo(caller);
	window->first = window->count = 0;
	return usable;
}

static bool
next_part(Window *window)
{
	window->falling_back = false;
	if (!tx_sort_next_part(window->sort, &window->table))
		return false;
	if (window->table != NULL && begin_table(window))
		return true;
	if (window->fallback_used)
		tx_intake_rescan(window->fallback, NULL);
	window->table = NULL;
	window->falling_back = window->fallback_used = true;
	return true;
}

static bool
compute_frame(Window *window)
{
	MemoryContext caller;
	ListCell *cell;

	window->first += window->count;
	if ((window->count = Min(window->table->nrows - window->first, TX_GROUP_ROWS)) == 0)
		return false;
	MemoryContextReset(window->frame_context);
	caller = MemoryContextSwitchTo(window->frame_context);
	tx_frame_fill(&window->frame, window->count, 0, NULL);
	foreach(cell, window->windows)
		tx_window_bounds_advance(lfirst(cell), window->count);
	for (int i = 0; i < window->nfunctions; i++)
		window->frame.columns[window->nsorted + i] = tx_window_function_next(window->functions[i]);
	MemoryContextSwitchTo(caller);
	return true;
}

static TxFrame *
next_frame(TxOperator *op)
{
	Window *window = (Window *) op;

	if (window->must_restart)
		restart(window);
	do
	{
		if (window->table != NULL && compute_frame(window))
			return &window->frame;
		if (window->falling_back && tx_intake_next(window->fallback, TX_GROUP_ROWS))
			return window->fallback->current.frame;
	} while (next_part(window));
	return NULL;
}

static void
rescan_window(TxOperator *op)
{
	Window *window = (Window *) op;

	if (op->css.ss.ps.chgParam != NULL)
		UpdateChangedParamSet(window->fallback->child, op->css.ss.ps.chgParam);
	window->table = NULL;
	window->falling_back = false;
	window->must_restart = true;
}

static const TxOperatorMethods window_methods = {
	.size = sizeof(Window),
	.begin = begin_window,
	.next = next_frame,
	.rescan = rescan_window,
};

static Node *
create_window(CustomScan *plan)
{
	return tx_operator_create(plan, &window_methods);
}

const CustomScanMethods tx_window_methods = {TX_WINDOW_NAME, create_window};
