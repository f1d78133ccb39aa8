/*
 * rescan.c
 *	  Scans until that has cost as much as an index would, and then builds one.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "compat.h"
#include "exec/operator.h"
#include "exec/subquery/rescan.h"
#include "exec/subquery/row_index.h"

typedef enum Side
{
	TABLE_SIDE,
	PARAMETER_SIDE,
} Side;

typedef struct Key
{
	ExprState *values[2]; /* by Side */
	FmgrInfo hash_functions[2];
	Oid collation;
} Key;

typedef struct Rescan
{
	TxOperator op;
	int nkeys;
	Key *keys;
	int64 scans_left;
	TxRowIndex *index; /* or NULL */
	MemoryContext index_context;
	bool started;
	bool may_match;
	int64 searches;
} Rescan;

static CustomScan *
plan_of(Rescan *state)
{
	return (CustomScan *) state->op.css.ss.ps.plan;
}

static void
drop_index(Rescan *state)
{
	if (state->index != NULL)
		tx_row_index_close(state->index);
	MemoryContextReset(state->index_context);
	state->index = NULL;
	state->scans_left = intVal(linitial(plan_of(state)->custom_private));
}

static void
begin_rescan(TxOperator *op, int eflags)
{
	Rescan *state = (Rescan *) op;
	CustomScan *plan = plan_of(state);

	state->index_context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable row index", ALLOCSET_DEFAULT_SIZES);
	drop_index(state);
	state->nkeys = list_length(plan->custom_exprs);
	state->keys = palloc(state->nkeys * sizeof(Key));
	for (int i = 0; i < state->nkeys; i++)
	{
		OpExpr *equality = list_nth_node(OpExpr, plan->custom_exprs, i);
		Key *key = &state->keys[i];
		Oid functions[2];

		if (!get_op_hash_functions(equality->opno, &functions[0], &functions[1]))
			elog(ERROR, "could not find hash functions for operator %u", equality->opno);
		key->collation = equality->inputcollid;
		for (int side = TABLE_SIDE; side <= PARAMETER_SIDE; side++)
		{
			key->values[side] = ExecInitExpr(list_nth(equality->args, side), &op->css.ss.ps);
			fmgr_info(functions[side], &key->hash_functions[side]);
		}
	}
}

/* False if a value is NULL, and so equals nothing. */
static bool
hash_keys(Rescan *state, Side side, uint32 *hash)
{
	ExprContext *econtext = state->op.css.ss.ps.ps_ExprContext;
	MemoryContext caller = MemoryContextSwitchTo(econtext->ecxt_per_tuple_memory);
	bool isnull = false;

	*hash = 0;
	for (int i = 0; i < state->nkeys && !isnull; i++)
	{
		Key *key = &state->keys[i];
		Datum value = ExecEvalExpr(key->values[side], econtext, &isnull);

		if (!isnull)
			*hash = murmurhash32(*hash) ^ DatumGetUInt32(FunctionCall1Coll(
											  &key->hash_functions[side], key->collation, value));
	}
	*hash = murmurhash32(*hash);
	MemoryContextSwitchTo(caller);
	return !isnull;
}

/* Puts a child's next row in the scan slot, of whose kind our expressions are sure. */
static bool
read_child(Rescan *state, PlanState *child)
{
	TupleTableSlot *slot = ExecClearTuple(state->op.css.ss.ss_ScanTupleSlot);
	TupleTableSlot *row = ExecProcNode(child);
	int ncolumns = slot->tts_tupleDescriptor->natts;

	if (TupIsNull(row))
		return false;
	slot_getsomeattrs(row, ncolumns);
	memcpy(slot->tts_values, row->tts_values, ncolumns * sizeof(Datum));
	memcpy(slot->tts_isnull, row->tts_isnull, ncolumns * sizeof(bool));
	ExecStoreVirtualTuple(slot);
	return true;
}

/* With no keys every search reads the whole index, which must then be short and in memory. */
static bool
is_worse_than_scans(const Rescan *state, const TxRowIndex *index)
{
	return state->nkeys == 0 &&
		   (tx_row_index_rows(index) > TX_MAX_COPIED_ROWS || tx_row_index_disk_bytes(index) > 0);
}

static void
build_index(Rescan *state)
{
	ScanState *node = &state->op.css.ss;
	ExprContext *econtext = node->ps.ps_ExprContext;
	TxRowIndex *index =
		tx_row_index_create(state->index_context, node->ss_ScanTupleSlot->tts_tupleDescriptor);
	uint32 hash;

	econtext->ecxt_scantuple = node->ss_ScanTupleSlot;
	while (!is_worse_than_scans(state, index) && read_child(state, llast(state->op.css.custom_ps)))
	{
		if (hash_keys(state, TABLE_SIDE, &hash))
			tx_row_index_add(index, hash, node->ss_ScanTupleSlot);
		ResetExprContext(econtext);
	}
	tx_row_index_finish(index);
	state->index = index;
	if (is_worse_than_scans(state, index))
	{
		drop_index(state);
		state->scans_left = PG_INT64_MAX;
	}
}

static void
start_scan(Rescan *state)
{
	uint32 hash;

	state->started = true;
	if (state->index == NULL && state->scans_left-- <= 0)
		build_index(state);
	if (state->index == NULL)
		return;
	state->searches++;
	state->may_match =
		tx_row_index_rows(state->index) > 0 && hash_keys(state, PARAMETER_SIDE, &hash);
	if (state->may_match)
		tx_row_index_search(state->index, hash);
}

static bool
next_candidate(Rescan *state)
{
	if (!state->started)
		start_scan(state);
	if (state->index == NULL)
		return read_child(state, linitial(state->op.css.custom_ps));
	return state->may_match && tx_row_index_next(state->index, state->op.css.ss.ss_ScanTupleSlot);
}

/* The table has no row mark, so a recheck reads it as any other run does, without ExecScan(). */
static TupleTableSlot *
next_row(TxOperator *op)
{
	PlanState *node = &op->css.ss.ps;
	ExprContext *econtext = node->ps_ExprContext;
	TupleTableSlot *slot = op->css.ss.ss_ScanTupleSlot;

	for (;;)
	{
		ResetExprContext(econtext);
		if (!next_candidate((Rescan *) op))
			return NULL;
		econtext->ecxt_scantuple = slot;
		if (ExecQual(node->qual, econtext))
			return node->ps_ProjInfo != NULL ? ExecProject(node->ps_ProjInfo) : slot;
		InstrCountFiltered1(node, 1);
	}
}

static void
restart(TxOperator *op)
{
	Rescan *state = (Rescan *) op;
	Bitmapset *changed = op->css.ss.ps.chgParam;
	PlanState *whole = llast(op->css.custom_ps);

	state->started = false;
	if (bms_overlap(changed, whole->plan->allParam))
	{
		drop_index(state);
		UpdateChangedParamSet(whole, changed);
	}
	if (state->index == NULL)
		tx_rescan_child(linitial(op->css.custom_ps), changed);
}

static void
end_rescan(TxOperator *op)
{
	drop_index((Rescan *) op);
}

static void
explain_rescan(TxOperator *op, List *ancestors, ExplainState *es)
{
	Rescan *state = (Rescan *) op;
	List *context = set_deparse_context_plan(es->deparse_cxt, op->css.ss.ps.plan, ancestors);
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, plan_of(state)->custom_exprs)
		keys = lappend(keys, deparse_expression(linitial(lfirst_node(OpExpr, cell)->args), context,
												true, false));
	if (keys != NIL)
		ExplainPropertyList("Index Key", keys, es);
	if (!es->analyze || state->index == NULL)
		return;
	ExplainPropertyInteger("Index Rows", NULL, tx_row_index_rows(state->index), es);
	ExplainPropertyInteger("Index Searches", NULL, state->searches, es);
	if (tx_row_index_disk_bytes(state->index) > 0)
		ExplainPropertyInteger("Disk Usage", "kB",
							   (tx_row_index_disk_bytes(state->index) + 1023) / 1024, es);
}

static const TxOperatorMethods operator_methods = {
	.size = sizeof(Rescan),
	.begin = begin_rescan,
	.next_row = next_row,
	.rescan = restart,
	.end = end_rescan,
	.explain = explain_rescan,
};

static Node *
create_rescan(CustomScan *plan)
{
	return tx_operator_create(plan, &operator_methods);
}

const CustomScanMethods tx_rescan_methods = {
	.CustomName = TX_RESCAN_NAME,
	.CreateCustomScanState = create_rescan,
};
