/*
 * node.c
 *	  Runs the vector aggregate: fills its table, and hands out or spills the groups.
 */
#include "postgres.h"

#include "compat.h"

#include "commands/explain.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "exec/aggregate/node.h"
#include "exec/aggregate/spill.h"
#include "exec/aggregate/top.h"
#include "exec/operator.h"
#include "expr/privilege.h"

typedef struct AggNode
{
	TxOperator op;
	TxAggStage stage;
	TxAggSpec spec;
	PlanState *child;
	TxIntake *input; /* NULL in the final stage */
	TxAggTable *table;
	TxSpill *spill;

	bool child_done;
	bool filled;
	uint32 next_group;
	TxTopBound top;

	/* What has been read, but not yet added: the input's current rows, or a parcel. */
	int npending;
	const bytea *parcel;
	MemoryContext parcel_context;
} AggNode;

static Node *create_state(CustomScan *plan);

static const CustomScanMethods plan_methods[] = {
	[TX_AGG_WHOLE] = {"TxAggregate", create_state},
	[TX_AGG_PARTIAL] = {"TxPartialAggregate", create_state},
	[TX_AGG_FINAL] = {"TxFinalizeAggregate", create_state}};

void
tx_agg_node_register(void)
{
	for (int i = 0; i < lengthof(plan_methods); i++)
		RegisterCustomScanMethods(&plan_methods[i]);
}

void
tx_agg_node_describe(CustomScan *plan, TxAggStage stage, const TxAggSpec *spec)
{
	plan->methods = &plan_methods[stage];
	plan->custom_private =
		list_make5(makeBoolean(spec->grouped), spec->columns, spec->operators, spec->aggregates,
				   list_make3_int(spec->top_count, spec->top_aggregate, spec->top_descending));
}

static void
begin_node(TxOperator *op, int eflags)
{
	AggNode *node = (AggNode *) op;
	ListCell *lc;

	node->child = linitial(op->css.custom_ps);
	tx_check_calls((Node *) list_make2(node->spec.columns, node->spec.aggregates));
	foreach(lc, node->spec.operators)
		tx_check_function(get_opcode(lfirst_oid(lc)), OBJECT_FUNCTION);
	if (eflags & EXEC_FLAG_EXPLAIN_ONLY)
		return;

	if (node->stage != TX_AGG_FINAL)
		node->input = tx_intake_create(node->child);
	node->table =
		tx_agg_table_create(&node->spec, &op->css.ss.ps, node->input, get_hash_memory_limit());
	node->spill = tx_spill_create(node->table);
	node->parcel_context = AllocSetContextCreate(CurrentMemoryContext, "txtable aggregate merge",
												 ALLOCSET_DEFAULT_SIZES);
}

static const bytea *
read_parcel(AggNode *node)
{
	TupleTableSlot *slot;
	bool isnull;

	MemoryContextReset(node->parcel_context);
	if (node->child_done)
	{
		MemoryContext caller = MemoryContextSwitchTo(node->parcel_context);
		const bytea *parcel = tx_spill_read(node->spill);

		MemoryContextSwitchTo(caller);
		return parcel;
	}
	slot = ExecProcNode(node->child);
	return TupIsNull(slot) ? NULL : DatumGetByteaPP(slot_getattr(slot, 1, &isnull));
}

/* False at the end of the pass. */
static bool
read_more(AggNode *node)
{
	CHECK_FOR_INTERRUPTS();
	node->parcel = NULL;
	if (node->input != NULL && !node->child_done)
	{
		if (tx_intake_next(node->input, node->table->step))
			node->npending = node->input->current.count;
	}
	else if ((node->parcel = read_parcel(node)) != NULL)
		node->npending = tx_parcel_groups(node->parcel);
	return node->npending > 0;
}

static void
add_pending(AggNode *node)
{
	if (node->parcel != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(node->parcel_context);

		tx_parcel_merge(node->table, node->parcel);
		MemoryContextSwitchTo(caller);
	}
	else
		tx_agg_table_add_rows(node->table, &node->input->current);
	node->npending = 0;
}

/* Runs a pass.  The partial stage does not spill: it stops when full, and goes on later. */
static void
fill_table(AggNode *node)
{
	while (node->npending > 0 || read_more(node))
	{
		if (tx_agg_table_reserve(node->table, node->npending, !tx_spill_possible(node->spill)))
			add_pending(node);
		else if (node->stage == TX_AGG_PARTIAL)
			return;
		else
			tx_spill_table(node->spill);
	}
	node->child_done = true;
	tx_spill_end_pass(node->spill);
}

static bool
has_group(AggNode *node)
{
	uint32 ngroups = node->table->groups->ngroups;

	node->next_group = tx_top_next(&node->top, node->next_group, ngroups);
	return node->next_group < ngroups;
}

/* False if there are no more groups. */
static bool
find_group(AggNode *node)
{
	const TxAggSpec *spec = &node->spec;

	while (!node->filled || !has_group(node))
	{
		if (node->child_done && !tx_spill_next_pass(node->spill))
			return false;
		if (node->filled)
			tx_agg_table_reset(node->table);
		fill_table(node);
		node->filled = true;
		node->next_group = 0;
		if (spec->top_count > 0 && node->stage != TX_AGG_PARTIAL)
			node->top =
				tx_top_bound(tx_agg_table_accumulator(node->table, spec->top_aggregate),
							 node->table->groups->ngroups, spec->top_count, spec->top_descending);
	}
	return true;
}

static TupleTableSlot *
exec_node(TxOperator *op)
{
	AggNode *node = (AggNode *) op;
	PlanState *ps = &op->css.ss.ps;
	ExprContext *econtext = ps->ps_ExprContext;
	TupleTableSlot *slot = op->css.ss.ss_ScanTupleSlot;

	while (find_group(node))
	{
		MemoryContext caller;

		ExecClearTuple(slot);
		ResetExprContext(econtext);
		caller = MemoryContextSwitchTo(econtext->ecxt_per_tuple_memory);
		if (node->stage == TX_AGG_PARTIAL)
		{
			slot->tts_values[0] = PointerGetDatum(tx_parcel_pack(node->table, &node->next_group));
			slot->tts_isnull[0] = false;
		}
		else
			tx_agg_table_result(node->table, node->next_group++, slot->tts_values,
								slot->tts_isnull);
		MemoryContextSwitchTo(caller);

		econtext->ecxt_scantuple = ExecStoreVirtualTuple(slot);
		if (ExecQual(ps->qual, econtext))
			return ps->ps_ProjInfo != NULL ? ExecProject(ps->ps_ProjInfo) : slot;
		InstrCountFiltered1(ps, 1);
		CHECK_FOR_INTERRUPTS();
	}
	return NULL;
}

static void
rescan_node(TxOperator *op)
{
	AggNode *node = (AggNode *) op;
	MemoryContext caller = MemoryContextSwitchTo(node->parcel_context);

	MemoryContextReset(node->parcel_context);
	tx_spill_reset(node->spill);
	tx_agg_table_reset(node->table);
	tx_agg_table_forget(node->table);
	MemoryContextSwitchTo(caller);

	node->child_done = node->filled = false;
	node->npending = 0;

	if (node->input != NULL)
		tx_intake_rescan(node->input, op->css.ss.ps.chgParam);
	else
		tx_rescan_child(node->child, op->css.ss.ps.chgParam);
}

static void
end_node(TxOperator *op)
{
	AggNode *node = (AggNode *) op;

	if (node->spill != NULL)
		tx_spill_reset(node->spill);
}

static void
explain_keys(AggNode *node, List *ancestors, ExplainState *es)
{
	CustomScan *plan = (CustomScan *) node->op.css.ss.ps.plan;
	List *context = set_deparse_context_plan(es->deparse_cxt, &plan->scan.plan, ancestors);
	bool prefix = tx_explained_relations(es) > 1 || es->verbose;
	List *keys = NIL;

	for (int i = 0; i < list_length(node->spec.operators); i++)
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

	if (node->stage == TX_AGG_PARTIAL)
		return;
	explain_keys(node, ancestors, es);
	if (node->spec.top_count > 0)
		ExplainPropertyInteger("Top Groups", NULL, node->spec.top_count, es);
	if (!es->analyze || node->table == NULL)
		return;
	if (node->stage == TX_AGG_WHOLE && (all || node->table->chunks_summarized > 0))
		ExplainPropertyInteger("Chunks Answered by Statistics", NULL,
							   node->table->chunks_summarized, es);
	if (node->spec.grouped)
		ExplainPropertyInteger("Memory Usage", "kB", (node->table->peak_bytes + 1023) / 1024, es);
	if (node->spec.grouped && (all || tx_spill_peak_bytes(node->spill) > 0))
		ExplainPropertyInteger("Disk Usage", "kB", tx_spill_peak_bytes(node->spill) / 1024, es);
}

static const TxOperatorMethods aggregate_methods = {.size = sizeof(AggNode),
													.begin = begin_node,
													.next_row = exec_node,
													.rescan = rescan_node,
													.end = end_node,
													.explain = explain_node};

static Node *
create_state(CustomScan *plan)
{
	AggNode *node = (AggNode *) tx_operator_create(plan, &aggregate_methods);
	List *private = plan->custom_private;
	List *top = llast(private);

	node->stage = plan->methods - plan_methods;
	node->spec =
		(TxAggSpec){boolVal(linitial(private)), lsecond(private), lthird(private), lfourth(private),
					linitial_int(top),			lsecond_int(top), lthird_int(top)};
	return (Node *) node;
}
