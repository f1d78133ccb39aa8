/*
 * transition.c
 *	  Makes a partitioned table's transition tables take the merged row of an upsert.
 *
 * Core captures a routed row as it was before routing, to save converting it back.  COPY keeps that
 * row's slot in the capture state, where it can be withdrawn.  So does INSERT in some minor
 * releases; in others it keeps the slot to itself, and the merged row has to be put there.
 */
#include "postgres.h"

#include "access/tupconvert.h"
#include "commands/trigger.h"
#include "executor/executor.h"

#include "access/transition.h"

static TupleTableSlot *
run_source(PlanState *source)
{
	TxStatement *statement = tx_statement;

	statement->source_row = statement->run_source(source);
	return statement->source_row;
}

void
tx_transition_watch_source(TxStatement *statement)
{
	ModifyTableState *modify = statement->modify;
	PlanState *source = outerPlanState(modify);

	if (modify->operation != CMD_INSERT || modify->mt_transition_capture == NULL ||
		modify->mt_partition_tuple_routing == NULL)
		return;
	statement->run_source = source->ExecProcNodeReal;
	ExecSetExecProcNode(source, run_source);
}

/* What ExecGetInsertNewTuple() returned for the row that is being inserted. */
static TupleTableSlot *
slot_before_routing(const TxStatement *statement)
{
	const ResultRelInfo *root = &statement->modify->resultRelInfo[0];

	if (root->ri_projectNew == NULL &&
		root->ri_newTupleSlot->tts_ops == statement->source_row->tts_ops)
		return statement->source_row;
	return root->ri_newTupleSlot;
}

void
tx_transition_use_merged(TxInsertPlan *plan, TupleTableSlot *slot)
{
	TupleTableSlot *captured;

	if (plan->transitions == NULL)
		return;
	plan->transitions->tcs_original_insert_tuple = NULL;
	if (tx_writing_statement() == NULL || tx_statement->run_source == NULL)
		return;
	captured = slot_before_routing(tx_statement);
	if (captured == slot)
		return;
	if (!plan->has_to_root)
	{
		MemoryContext caller = MemoryContextSwitchTo(plan->context);
		Relation root = tx_statement->modify->rootResultRelInfo->ri_RelationDesc;

		plan->to_root = convert_tuples_by_name(slot->tts_tupleDescriptor, RelationGetDescr(root));
		plan->has_to_root = true;
		MemoryContextSwitchTo(caller);
	}
	if (plan->to_root != NULL)
		execute_attr_map_slot(plan->to_root->attrMap, slot, captured);
	else
		ExecCopySlot(captured, slot);
}
