/*
 * explain.c
 *	  A pass-through node for EXPLAIN, which has no other way to add to a ModifyTable.
 *
 * It is only in the executor's tree, and only under EXPLAIN, so plans and plain runs never see it.
 */
#include "postgres.h"

#include "commands/explain.h"
#include "executor/executor.h"
#include "nodes/extensible.h"

#include "access/explain.h"
#include "access/insertplan.h"
#include "changelog/policy.h"
#include "compat.h"
#include "txn/table.h"

#define NODE_NAME "TxTableInsert"

typedef struct WritePathState
{
	CustomScanState base;
	const TxInsertPlan *plan;
	bool logs_changes;
} WritePathState;

static void
begin_node(CustomScanState *node, EState *estate, int eflags)
{
}

static TupleTableSlot *
pass_row(CustomScanState *node)
{
	return ExecProcNode(linitial(node->custom_ps));
}

static void
end_node(CustomScanState *node)
{
	ExecEndNode(linitial(node->custom_ps));
}

static void
explain_settling(const WritePathState *state, ExplainState *explain)
{
	List *consumers = NIL;

	if (state->logs_changes)
		consumers = lappend(consumers, "logical decoding");
	if (state->plan->effect.indexes != NULL)
		consumers = lappend(consumers, "indexes");
	if (state->plan->may_fail)
		consumers = lappend(consumers, "sums");
	if (consumers == NIL)
		return;
	ExplainPropertyText(
		"Settled", state->logs_changes ? "at commit, or before a locked write or DDL" : "at commit",
		explain);
	ExplainPropertyList("Settled For", consumers, explain);
}

static void
explain_node(CustomScanState *node, List *ancestors, ExplainState *explain)
{
	static const char *const names[] = {[TX_PATH_APPEND] = "append",
										[TX_PATH_BLIND] = "blind",
										[TX_PATH_MERGE] = "lock and read",
										[TX_PATH_UNIQUE] = "lock and read"};
	const TxInsertPlan *plan = ((WritePathState *) node)->plan;

	ExplainPropertyText("Write Path", names[plan->path], explain);
	if (plan->reason != NULL)
		ExplainPropertyText("Reason", plan->reason, explain);
	if (plan->path == TX_PATH_BLIND)
		explain_settling((WritePathState *) node, explain);
}

static Node *
create_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {.CustomName = NODE_NAME,
											  .BeginCustomScan = begin_node,
											  .ExecCustomScan = pass_row,
											  .EndCustomScan = end_node,
											  .ExplainCustomScan = explain_node};
	WritePathState *state = (WritePathState *) newNode(sizeof(WritePathState), T_CustomScanState);

	state->base.methods = &methods;
	return (Node *) state;
}

void
tx_explain_write_path(TxStatement *statement, int eflags)
{
	static const CustomScanMethods methods = {NODE_NAME, create_state};
	ModifyTableState *modify = statement->modify;
	Relation rel = modify->rootResultRelInfo->ri_RelationDesc;
	PlanState *input = outerPlanState(modify);
	WritePathState *state;
	CustomScan *node;

	if (modify->operation != CMD_INSERT || !tx_is_txtable(rel))
		return;
	node = makeNode(CustomScan);
	node->methods = &methods;
	node->scan.plan.startup_cost = input->plan->startup_cost;
	node->scan.plan.total_cost = input->plan->total_cost;
	node->scan.plan.plan_rows = input->plan->plan_rows;
	node->scan.plan.plan_width = input->plan->plan_width;

	state = (WritePathState *) ExecInitNode(&node->scan.plan, modify->ps.state, eflags);
	state->base.custom_ps = list_make1(input);
	state->plan = tx_insert_plan(statement, rel);
	state->logs_changes = tx_logs_changes(rel);
	outerPlanState(modify) = &state->base.ss.ps;
}
