/*
 * node.c
 *	  Runs a hash join: builds, probes, and returns the build rows that come out alone.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "storage/spin.h"
#include "utils/memutils.h"
#include "utils/ruleutils.h"

#include "compat.h"
#include "exec/filter_route.h"
#include "exec/join/build.h"
#include "exec/join/node.h"
#include "exec/operator.h"
#include "expr/privilege.h"

typedef enum Phase
{
	PHASE_BUILD,
	PHASE_PROBE,
	PHASE_NEXT_TABLE, /* once the build rows are out */
	PHASE_DONE
} Phase;

/* For EXPLAIN: the most that any run needed. */
typedef struct Usage
{
	int64 batches;
	int64 memory; /* of a table */
	int64 disk;	  /* of all processes together */
} Usage;

/* Followed by the build's part, unless that is private. */
typedef struct SharedJoin
{
	slock_t lock;
	Usage workers;
} SharedJoin;

typedef struct JoinNode
{
	TxOperator op;
	TxJoinSpec spec;
	TxJoinSide probe_side;
	TxJoinSide build_side;
	TxExprPool *pool;
	TxJoinCondition *output_condition; /* or NULL */
	MemoryContext scratch;

	TxBuild *build;
	TxProbe *probe;
	Phase phase;
	bool has_table; /* of all build rows, and private: it serves again after a rescan */

	Usage usage;
	SharedJoin *shared; /* or NULL */
} JoinNode;

static void
init_sides(JoinNode *join)
{
	const TxJoinSpec *spec = &join->spec;
	Bitmapset *read = tx_scan_tuple_columns((Node *) list_make3(
		join->op.css.ss.ps.plan->targetlist, spec->match_clauses, spec->output_clauses));
	Bitmapset *of_probe = NULL;
	Bitmapset *of_build = NULL;

	for (int column = -1; (column = bms_next_member(read, column)) >= 0;)
		if (column < spec->probe_width)
			of_probe = bms_add_member(of_probe, column);
		else
			of_build = bms_add_member(of_build, column - spec->probe_width);
	tx_join_side_init(&join->probe_side, spec, false, linitial(join->op.css.custom_ps), of_probe);
	tx_join_side_init(&join->build_side, spec, true, lsecond(join->op.css.custom_ps), of_build);
}

static void
begin_join(TxOperator *op, int eflags)
{
	JoinNode *join = (JoinNode *) op;
	ScanState *node = &op->css.ss;
	TxJoinCondition *match;

	tx_join_spec_load(&join->spec, (CustomScan *) node->ps.plan);
	tx_check_calls((Node *) join->spec.key_clauses);
	init_sides(join);
	join->pool = tx_expr_pool_create(&node->ps, NULL);
	match = tx_join_condition_create(node, join->pool, join->spec.match_clauses);
	join->output_condition = tx_join_condition_create(node, join->pool, join->spec.output_clauses);
	join->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "txtable join filter", ALLOCSET_DEFAULT_SIZES);
	join->build = tx_build_create(&join->build_side, &join->probe_side);
	join->probe = tx_probe_create(node, &join->probe_side, join->build->table, match);
}

static void
note_usage(JoinNode *join, bool has_table)
{
	TxBuild *build = join->build;
	Usage *usage = &join->usage;

	usage->batches =
		Max(usage->batches, build->spill != NULL ? tx_join_spill_batches(build->spill) : 1);
	usage->memory = Max(usage->memory, has_table ? (int64) build->table->bytes : 0);
	usage->disk = Max(usage->disk, tx_build_disk(build));
}

static Phase
next_table(JoinNode *join)
{
	bool found = join->build->spill != NULL && tx_join_spill_next_table(join->build->spill);

	note_usage(join, found);
	return found ? PHASE_PROBE : PHASE_DONE;
}

static Phase
first_table(JoinNode *join)
{
	TxBuild *build = join->build;

	if (join->has_table)
		return PHASE_PROBE;
	if (!tx_build_run(build))
		return PHASE_DONE;
	if (build->spill != NULL)
		return next_table(join);
	join->has_table = build->shared == NULL;
	note_usage(join, true);
	return PHASE_PROBE;
}

static Phase
next_input(JoinNode *join)
{
	TxIntake *intake = join->probe_side.intake;
	TxBuild *build = join->build;

	if (build->spill != NULL)
	{
		if (tx_join_spill_next_input(build->spill, join->probe))
			return PHASE_PROBE;
	}
	else if (tx_intake_next(intake, TX_GROUP_ROWS))
	{
		tx_probe_start(join->probe, &intake->current, NULL, true);
		return PHASE_PROBE;
	}
	if (join->build_side.rule == TX_SIDE_PRESERVED &&
		(build->spill != NULL || tx_build_leave(build)))
		tx_probe_start_build_rows(join->probe);
	return PHASE_NEXT_TABLE;
}

static bool
apply_output_condition(JoinNode *join, TxFrame *frame)
{
	MemoryContext caller = MemoryContextSwitchTo(join->scratch);
	int before = frame->live.count;
	int after = tx_join_condition_apply(join->output_condition, frame);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(join->scratch);
	InstrCountFiltered2(join, before - after);
	return after > 0;
}

static TxFrame *
next_frame(TxOperator *op)
{
	JoinNode *join = (JoinNode *) op;

	while (join->phase != PHASE_DONE)
	{
		TxFrame *frame = tx_probe_next(join->probe);

		CHECK_FOR_INTERRUPTS();
		if (frame == NULL)
			join->phase = join->phase == PHASE_PROBE ? next_input(join) :
						  join->phase == PHASE_BUILD ? first_table(join) :
													   next_table(join);
		else if (join->output_condition == NULL || apply_output_condition(join, frame))
			return frame;
	}
	return NULL;
}

/* The build side's rows with a key can only ever be the partners of probe rows with that key. */
static bool
route_to_equal_key(JoinNode *join, TxRuntimeFilter *filter, int column)
{
	bool used = false;

	for (int k = 0; k < join->spec.nkeys; k++)
		if (join->spec.keys[k].probe_column == column && filter->key->method == TX_KEY_WORD &&
			join->build_side.keys[k].method == TX_KEY_WORD)
			used |= tx_filter_route(filter, join->build_side.intake->child,
									join->spec.keys[k].build_column);
	return used;
}

static bool
take_filter(TxOperator *op, TxRuntimeFilter *filter, int column)
{
	JoinNode *join = (JoinNode *) op;
	const TxJoinSpec *spec = &join->spec;
	bool may_thin_probe = join->build_side.rule != TX_SIDE_PRESERVED;
	bool may_thin_build = join->probe_side.rule != TX_SIDE_PRESERVED;
	bool used;

	if (contain_volatile_functions((Node *) list_make2(spec->match_clauses, spec->output_clauses)))
		return false;
	if (column >= spec->probe_width)
		return may_thin_build &&
			   tx_filter_route(filter, join->build_side.intake->child, column - spec->probe_width);
	if (!may_thin_probe)
		return false;
	used = tx_filter_route(filter, join->probe_side.intake->child, column);
	return (may_thin_build && route_to_equal_key(join, filter, column)) || used;
}

PlanState *
tx_join_probe_source(PlanState *node, int column)
{
	JoinNode *join = (JoinNode *) node;

	if (!IsA(node, CustomScanState) || ((CustomScan *) node->plan)->methods != &tx_join_methods ||
		column >= join->spec.probe_width || join->build_side.rule == TX_SIDE_PRESERVED)
		return NULL;
	return join->probe_side.intake->child;
}

static void
rescan_join(TxOperator *op)
{
	JoinNode *join = (JoinNode *) op;
	Bitmapset *changed = op->css.ss.ps.chgParam;
	PlanState *build_child = join->build_side.intake->child;
	TxJoinTable *table = join->build->table;

	if (changed != NULL)
	{
		tx_expr_pool_forget(join->pool);
		UpdateChangedParamSet(build_child, changed);
	}
	join->has_table &= build_child->chgParam == NULL;
	if (!join->has_table)
	{
		tx_build_reset(join->build);
		tx_intake_rescan(join->build_side.intake, changed);
	}
	else if (table->matched != NULL)
		memset(table->matched, false, table->nrows + 1);
	tx_intake_rescan(join->probe_side.intake, changed);
	tx_probe_stop(join->probe);
	join->phase = PHASE_BUILD;
}

static void
end_join(TxOperator *op)
{
	tx_build_reset(((JoinNode *) op)->build);
}

static void
show_clauses(TxOperator *op, const char *label, List *clauses, List *ancestors, ExplainState *es)
{
	List *context = set_deparse_context_plan(es->deparse_cxt, op->css.ss.ps.plan, ancestors);

	if (clauses != NIL)
		ExplainPropertyText(
			label, deparse_expression((Node *) make_ands_explicit(clauses), context, true, false),
			es);
}

/* As the server shows a condition, with the rows that it has removed in an average loop. */
static void
show_filter(TxOperator *op, const char *label, List *clauses, bool of_output, List *ancestors,
			ExplainState *es)
{
	const Instrumentation *counts = op->css.ss.ps.instrument;
	double removed;

	show_clauses(op, label, clauses, ancestors, es);
	if (clauses == NIL || !es->analyze || counts == NULL)
		return;
	removed = (of_output ? counts->nfiltered2 : counts->nfiltered1) / Max(counts->nloops, 1);
	if (removed > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyFloat(psprintf("Rows Removed by %s", label), NULL, removed, 0, es);
}

static void
explain_join(TxOperator *op, List *ancestors, ExplainState *es)
{
	JoinNode *join = (JoinNode *) op;
	const TxJoinSpec *spec = &join->spec;

	ExplainPropertyText("Join Type", tx_join_rules[spec->type].name, es);
	show_clauses(op, "Hash Cond", spec->key_clauses, ancestors, es);
	show_filter(op, "Join Filter", spec->match_clauses, false, ancestors, es);
	show_filter(op, spec->type == TX_JOIN_INNER ? "Join Filter" : "Filter", spec->output_clauses,
				true, ancestors, es);
	if (spec->mode != TX_BUILD_PRIVATE)
		ExplainPropertyBool("Shared Table", true, es);
	if (!es->analyze || join->usage.batches == 0)
		return;
	ExplainPropertyInteger("Hash Batches", NULL, join->usage.batches, es);
	ExplainPropertyInteger("Memory Usage", "kB", (join->usage.memory + 1023) / 1024, es);
	if (join->usage.disk > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyInteger("Disk Usage", "kB", (join->usage.disk + 1023) / 1024, es);
}

static void *
shared_build(JoinNode *join)
{
	return (char *) join->shared + MAXALIGN(sizeof(SharedJoin));
}

static Size
estimate_shared(TxOperator *op, ParallelContext *context)
{
	JoinNode *join = (JoinNode *) op;

	return MAXALIGN(sizeof(SharedJoin)) + (join->spec.mode != TX_BUILD_PRIVATE ?
											   tx_build_estimate_shared(join->build, context) :
											   0);
}

static void
initialize_shared(TxOperator *op, ParallelContext *context, void *shared)
{
	JoinNode *join = (JoinNode *) op;

	join->shared = shared;
	join->shared->workers = (Usage){0};
	SpinLockInit(&join->shared->lock);
	if (join->spec.mode != TX_BUILD_PRIVATE)
		tx_build_initialize_shared(join->build, context, shared_build(join));
}

static void
reinitialize_shared(TxOperator *op, ParallelContext *context, void *shared)
{
	((SharedJoin *) shared)->workers.disk = 0;
	tx_build_reinitialize_shared(((JoinNode *) op)->build);
}

static void
attach_shared(TxOperator *op, void *shared)
{
	JoinNode *join = (JoinNode *) op;

	join->shared = shared;
	if (join->spec.mode != TX_BUILD_PRIVATE)
		tx_build_attach_shared(join->build, shared_build(join));
}

static void
add_usage(Usage *usage, const Usage *other)
{
	usage->batches = Max(usage->batches, other->batches);
	usage->memory = Max(usage->memory, other->memory);
	usage->disk += other->disk;
}

static void
shut_down_join(TxOperator *op)
{
	JoinNode *join = (JoinNode *) op;

	if (join->shared == NULL)
		return;
	SpinLockAcquire(&join->shared->lock);
	if (IsParallelWorker())
		add_usage(&join->shared->workers, &join->usage);
	else
		add_usage(&join->usage, &join->shared->workers);
	SpinLockRelease(&join->shared->lock);
	tx_build_shut_down(join->build);
	join->shared = NULL;
}

static const TxOperatorMethods operator_methods = {
	.size = sizeof(JoinNode),
	.begin = begin_join,
	.next = next_frame,
	.take_filter = take_filter,
	.rescan = rescan_join,
	.end = end_join,
	.explain = explain_join,
	.estimate_shared = estimate_shared,
	.initialize_shared = initialize_shared,
	.reinitialize_shared = reinitialize_shared,
	.attach_shared = attach_shared,
	.shut_down = shut_down_join,
};

static Node *
create_state(CustomScan *plan)
{
	return tx_operator_create(plan, &operator_methods);
}

const CustomScanMethods tx_join_methods = {TX_JOIN_NAME, create_state};
