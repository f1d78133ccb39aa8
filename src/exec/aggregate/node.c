/*
 * node.c
 *	  Runs the vector aggregate: has its input read, and hands out the groups as frames.
 */
#include "postgres.h"

#include "compat.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "storage/spin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/ruleutils.h"

#include "exec/aggregate/input.h"
#include "exec/aggregate/node.h"
#include "exec/aggregate/top.h"
#include "exec/filter_route.h"
#include "exec/operator.h"
#include "expr/operand.h"
#include "expr/privilege.h"
#include "vector/dense.h"

typedef struct Usage
{
	int64 memory; /* of the process that took most */
	int64 disk;
	int64 chunks_summarized;
} Usage;

/* A share of one size follows for each grouping. */
typedef struct Shared
{
	Size share_size;
	slock_t mutex;
	Usage of_workers;
} Shared;

typedef struct AggNode
{
	TxOperator op;
	TxAggSpec spec;
	TxAggInput *input; /* NULL under plain EXPLAIN */
	bool input_read;
	Shared *shared;
	Usage of_workers;

	/* The frame's rows are the table's groups from `first` on. */
	TxFrame frame;
	uint32 first;
	int nrows;
	MemoryContext frame_context;
	TxExprPool *pool;
	List *derived;	  /* of TxExpr */
	TxTopGroups *top; /* or NULL */
} AggNode;

static Node *create_state(CustomScan *plan);

static const CustomScanMethods plan_methods = {"TxAggregate", create_state};

void
tx_agg_node_register(void)
{
	RegisterCustomScanMethods(&plan_methods);
}

void
tx_agg_node_describe(CustomScan *plan, const TxAggSpec *spec)
{
	plan->methods = &plan_methods;
	plan->custom_private =
		list_make4(list_make4(spec->columns, spec->equalities, spec->aggregates, spec->derived),
				   spec->sets, spec->total_sets,
				   list_make5_int(spec->top_count, spec->top_aggregate, spec->top_descending,
								  spec->top_needs_ties, spec->any_count));
}

static TxAggSpec
described_spec(const CustomScan *plan)
{
	List *exprs = linitial(plan->custom_private);
	List *top = lfourth(plan->custom_private);

	return (TxAggSpec){.columns = linitial(exprs),
					   .equalities = lsecond(exprs),
					   .aggregates = lthird(exprs),
					   .derived = lfourth(exprs),
					   .sets = lsecond(plan->custom_private),
					   .total_sets = lthird(plan->custom_private),
					   .top_count = linitial_int(top),
					   .top_aggregate = lsecond_int(top),
					   .top_descending = lthird_int(top),
					   .top_needs_ties = lfourth_int(top),
					   .any_count = plan->scan.plan.parallel_aware ? 0 : llast_int(top)};
}

/* Only the live groups' results are computed. */
static const TxVector *
read_aggregate(AggNode *node, int number)
{
	TxAggTable *table = node->input->result->table;
	const TxAggOutput *output = list_nth(table->recipe->outputs, number);
	const TxRowSet *live = &node->frame.live;
	uint32 *groups = palloc(live->count * sizeof(uint32));
	const TxVector *results;
	uint16 *positions;

	for (int i = 0; i < live->count; i++)
		groups[i] = node->first + tx_row_at(live, i);
	results = tx_agg_output(output, table->accumulators, groups, live->count);
	if (live->count == node->nrows)
		return results;

	positions = palloc0(node->nrows * sizeof(uint16));
	for (int i = 0; i < live->count; i++)
		positions[tx_row_at(live, i)] = i;
	return tx_vector_take(results, positions, node->nrows);
}

static const TxVector *
read_column(TxFrame *frame, int column)
{
	AggNode *node = frame->owner;
	const TxGroupKeys *keys = node->input->result->table->keys;
	MemoryContext caller = MemoryContextSwitchTo(node->frame_context);
	const TxVector *vector = column < keys->ncolumns ?
								 tx_group_keys_run(keys, column, node->first, node->nrows) :
								 read_aggregate(node, column - keys->ncolumns);

	MemoryContextSwitchTo(caller);
	return vector;
}

static void
check_equalities(List *operators)
{
	ListCell *cell;

	foreach(cell, operators)
		tx_check_function(get_opcode(lfirst_oid(cell)), OBJECT_FUNCTION);
}

static void
begin_node(TxOperator *op, int eflags)
{
	AggNode *node = (AggNode *) op;
	PlanState *self = &op->css.ss.ps;
	TxAggSpec *spec = &node->spec;
	ListCell *cell;

	tx_check_calls((Node *) list_make3(spec->columns, spec->aggregates, spec->derived));
	check_equalities(spec->equalities);
	if (eflags & EXEC_FLAG_EXPLAIN_ONLY)
		return;

	node->input = tx_agg_input_create(spec, self, linitial(op->css.custom_ps));
	foreach(cell, node->input->result->table->recipe->feeds)
		check_equalities(((TxAggFeed *) lfirst(cell))->equalities);
	tx_frame_init(&node->frame, list_length(((CustomScan *) self->plan)->custom_scan_tlist),
				  read_column, node);
	node->frame_context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable groups", ALLOCSET_DEFAULT_SIZES);
	if (spec->derived != NIL)
		node->pool = tx_expr_pool_create(self, NULL);
	foreach(cell, spec->derived)
		node->derived = lappend(node->derived, tx_expr_compile(node->pool, lfirst(cell)));
	if (spec->top_count > 0)
		node->top = tx_top_groups_create(spec);
}

/* False if no row is left.  Derived keys are computed for every group, as they may raise errors. */
static bool
fill_frame(AggNode *node)
{
	TxFrame *frame = &node->frame;
	int column = frame->ncolumns - list_length(node->derived);
	uint16 *rows;
	int count;
	ListCell *cell;

	tx_frame_fill(frame, node->nrows, 0, NULL);
	foreach(cell, node->derived)
		frame->columns[column++] = tx_expr_eval(lfirst(cell), &frame->live);
	if (node->top == NULL)
		return true;

	rows = palloc(node->nrows * sizeof(uint16));
	column = list_length(node->spec.columns) + node->spec.top_aggregate;
	count = tx_top_groups_filter(node->top, tx_frame_column(frame, column), rows);
	if (count > 0 && count < node->nrows)
		frame->live = tx_rows_of(frame, count, 0, rows);
	return count > 0;
}

static TxFrame *
next_frame(TxOperator *op)
{
	AggNode *node = (AggNode *) op;
	TxGrouping *result = node->input->result;
	MemoryContext caller = MemoryContextSwitchTo(node->frame_context);
	bool found = false;

	if (!node->input_read)
		tx_agg_input_read(node->input);
	node->input_read = true;
	while (!found)
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(node->frame_context);
		node->first += node->nrows;
		if (node->nrows == 0 || node->first >= result->table->keys->ngroups)
		{
			node->first = node->nrows = 0;
			if (!tx_grouping_next(result))
				break;
		}
		node->nrows = tx_agg_table_frame_size(result->table, node->first);
		found = fill_frame(node);
	}
	MemoryContextSwitchTo(caller);
	return found ? &node->frame : NULL;
}

/* A join's filter on a key leaves whole groups out. */
static bool
take_filter(TxOperator *op, TxRuntimeFilter *filter, int column)
{
	AggNode *node = (AggNode *) op;
	const TxAggSpec *spec = &node->spec;
	Node *key;
	Var *var;

	if (node->input == NULL || column >= list_length(spec->equalities) || spec->sets != NIL ||
		spec->top_count > 0)
		return false;
	key = list_nth(spec->columns, column);
	var = (Var *) tx_strip_relabel((Expr *) key);
	if (!IsA(var, Var) || tx_key_method(list_nth_oid(spec->equalities, column),
										exprCollation(key)) != filter->key->method)
		return false;
	tx_filter_route_steadily(filter, node->input->intake, var->varattno - 1);
	return true;
}

static void
end_node(TxOperator *op)
{
	AggNode *node = (AggNode *) op;
	ListCell *cell;

	foreach(cell, node->input != NULL ? node->input->groupings : NIL)
		tx_grouping_reset(lfirst(cell));
}

static void
rescan_node(TxOperator *op)
{
	AggNode *node = (AggNode *) op;

	end_node(op);
	node->input_read = false;
	node->first = node->nrows = 0;
	if (node->top != NULL)
		tx_top_groups_reset(node->top);
	if (node->pool != NULL)
		tx_expr_pool_forget(node->pool);
	tx_expr_pool_forget(node->input->pool);
	tx_intake_rescan(node->input->intake, op->css.ss.ps.chgParam);
}

/* Parallel plans */

static Size
estimate_shared(TxOperator *op, ParallelContext *context)
{
	Size size = MAXALIGN(sizeof(Shared));
	ListCell *cell;

	foreach(cell, ((AggNode *) op)->input->groupings)
		size += tx_grouping_estimate_shared(lfirst(cell), context);
	return size;
}

static void
initialize_shared(TxOperator *op, ParallelContext *context, void *space)
{
	AggNode *node = (AggNode *) op;
	char *share = (char *) space + MAXALIGN(sizeof(Shared));
	ListCell *cell;

	node->shared = space;
	SpinLockInit(&node->shared->mutex);
	node->shared->of_workers = node->of_workers;
	foreach(cell, node->input->groupings)
	{
		node->shared->share_size = tx_grouping_estimate_shared(lfirst(cell), context);
		tx_grouping_initialize_shared(lfirst(cell), context, share);
		share += node->shared->share_size;
	}
}

static void
reinitialize_shared(TxOperator *op, ParallelContext *context, void *space)
{
	ListCell *cell;

	foreach(cell, ((AggNode *) op)->input->groupings)
		tx_grouping_reinitialize_shared(lfirst(cell));
}

static void
attach_shared(TxOperator *op, void *space)
{
	AggNode *node = (AggNode *) op;
	char *share = (char *) space + MAXALIGN(sizeof(Shared));
	ListCell *cell;

	node->shared = space;
	foreach(cell, node->input->groupings)
	{
		tx_grouping_attach_shared(lfirst(cell), share);
		share += node->shared->share_size;
	}
}

static Usage
own_usage(const AggNode *node)
{
	const TxAggTable *finest = node->input->finest;
	Usage usage = {0};
	ListCell *cell;

	if (finest != NULL)
		usage = (Usage){finest->peak_bytes, 0, finest->chunks_summarized};
	foreach(cell, node->input->groupings)
	{
		TxGrouping *grouping = lfirst(cell);

		usage.memory += tx_grouping_peak_memory(grouping);
		usage.disk += grouping->peak_disk;
		usage.chunks_summarized += grouping->table->chunks_summarized;
	}
	return usage;
}

static Usage
add_usage(Usage a, Usage b)
{
	return (Usage){Max(a.memory, b.memory), a.disk + b.disk,
				   a.chunks_summarized + b.chunks_summarized};
}

static void
shut_down(TxOperator *op)
{
	AggNode *node = (AggNode *) op;
	Usage own;
	ListCell *cell;

	if (node->shared == NULL)
		return;
	own = own_usage(node);
	SpinLockAcquire(&node->shared->mutex);
	node->of_workers = node->shared->of_workers;
	if (IsParallelWorker())
		node->shared->of_workers = add_usage(node->of_workers, own);
	SpinLockRelease(&node->shared->mutex);
	node->shared = NULL;
	foreach(cell, node->input->groupings)
		tx_grouping_shut_down(lfirst(cell));
}

/* EXPLAIN */

static void
explain_keys(AggNode *node, List *ancestors, ExplainState *es)
{
	CustomScan *plan = (CustomScan *) node->op.css.ss.ps.plan;
	List *context = set_deparse_context_plan(es->deparse_cxt, &plan->scan.plan, ancestors);
	bool prefix = tx_explained_relations(es) > 1 || es->verbose;
	List *keys = NIL;

	/* The last key of grouping sets is their number. */
	for (int i = 0; i < list_length(node->spec.equalities) - (node->spec.sets != NIL); i++)
	{
		Node *key = (Node *) list_nth_node(TargetEntry, plan->custom_scan_tlist, i)->expr;

		keys = lappend(keys, deparse_expression(key, context, prefix, true));
	}
	if (keys != NIL)
		ExplainPropertyList("Group Key", keys, es);
}

static void
explain_node(TxOperator *op, List *ancestors, ExplainState *es)
{
	AggNode *node = (AggNode *) op;
	bool all = es->format != EXPLAIN_FORMAT_TEXT;
	Usage usage;

	explain_keys(node, ancestors, es);
	if (node->spec.sets != NIL)
		ExplainPropertyInteger("Grouping Set Count", NULL, list_length(node->spec.sets), es);
	if (node->spec.top_count > 0)
		ExplainPropertyInteger("Top Groups", NULL, node->spec.top_count, es);
	if (node->spec.any_count > 0)
		ExplainPropertyInteger("First Groups", NULL, node->spec.any_count, es);
	if (!es->analyze || node->input == NULL)
		return;
	usage = add_usage(own_usage(node), node->of_workers);
	if (all || usage.chunks_summarized > 0)
		ExplainPropertyInteger("Chunks Answered by Statistics", NULL, usage.chunks_summarized, es);
	if (!tx_agg_is_grouped(&node->spec) && list_length(node->input->groupings) == 1)
		return;
	ExplainPropertyInteger("Memory Usage", "kB", (usage.memory + 1023) / 1024, es);
	if (all || usage.disk > 0)
		ExplainPropertyInteger("Disk Usage", "kB", (usage.disk + 1023) / 1024, es);
}

static const TxOperatorMethods aggregate_methods = {.size = sizeof(AggNode),
													.begin = begin_node,
													.next = next_frame,
													.take_filter = take_filter,
													.rescan = rescan_node,
													.end = end_node,
													.explain = explain_node,
													.estimate_shared = estimate_shared,
													.initialize_shared = initialize_shared,
													.reinitialize_shared = reinitialize_shared,
													.attach_shared = attach_shared,
													.shut_down = shut_down};

static Node *
create_state(CustomScan *plan)
{
	AggNode *node = (AggNode *) tx_operator_create(plan, &aggregate_methods);

	node->spec = described_spec(plan);
	return (Node *) node;
}
