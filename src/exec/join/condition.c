/*
 * condition.c
 *	  Applies a join's clauses in the planner's order.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"

#include "exec/join/condition.h"

struct TxJoinCondition
{
	TxExpr *on_vectors; /* or NULL */
	ExprState *on_rows; /* or NULL */
	Bitmapset *columns; /* that on_rows reads */
	ExprContext *econtext;
	uint16 passing[TX_GROUP_ROWS];
};

Bitmapset *
tx_scan_tuple_columns(Node *expr)
{
	Bitmapset *attnos = NULL;
	Bitmapset *columns = NULL;

	pull_varattnos(expr, INDEX_VAR, &attnos);
	for (int i = -1; (i = bms_next_member(attnos, i)) >= 0;)
		columns = bms_add_member(columns, i + FirstLowInvalidHeapAttributeNumber - 1);
	return columns;
}

TxJoinCondition *
tx_join_condition_create(ScanState *node, TxExprPool *pool, List *clauses)
{
	TxJoinCondition *condition;
	TupleTableSlot *slot;
	int split = 0;

	if (clauses == NIL)
		return NULL;
	condition = palloc0(sizeof(TxJoinCondition));
	while (split < list_length(clauses) && tx_expr_is_supported(list_nth(clauses, split)))
		split++;
	if (!tx_expr_fits_memory((Node *) list_truncate(list_copy(clauses), split)))
		split = 0;
	if (split > 0)
		condition->on_vectors =
			tx_expr_compile_qual(pool, list_truncate(list_copy(clauses), split));
	if (split == list_length(clauses))
		return condition;

	clauses = list_copy_tail(clauses, split);
	condition->on_rows = ExecInitQual(clauses, &node->ps);
	condition->columns = tx_scan_tuple_columns((Node *) clauses);
	slot = ExecInitExtraTupleSlot(node->ps.state, node->ss_ScanTupleSlot->tts_tupleDescriptor,
								  &TTSOpsVirtual);
	condition->econtext = CreateExprContext(node->ps.state);
	condition->econtext->ecxt_scantuple = ExecStoreAllNullTuple(slot);
	return condition;
}

static bool
row_passes(TxJoinCondition *condition, TxFrame *frame, int row)
{
	ExprContext *econtext = condition->econtext;
	TupleTableSlot *slot = econtext->ecxt_scantuple;
	MemoryContext caller;

	CHECK_FOR_INTERRUPTS();
	ResetExprContext(econtext);
	caller = MemoryContextSwitchTo(econtext->ecxt_per_tuple_memory);
	for (int column = -1; (column = bms_next_member(condition->columns, column)) >= 0;)
	{
		const TxVector *vector = tx_frame_column(frame, column);

		slot->tts_isnull[column] = tx_vector_isnull(vector, row);
		slot->tts_values[column] = slot->tts_isnull[column] ? 0 : tx_vector_datum(vector, row);
	}
	MemoryContextSwitchTo(caller);
	return ExecQual(condition->on_rows, econtext);
}

int
tx_join_condition_apply(TxJoinCondition *condition, TxFrame *frame)
{
	int kept = 0;

	if (condition->on_vectors != NULL &&
		!tx_expr_filter(condition->on_vectors, frame, condition->passing))
		return 0;
	if (condition->on_rows == NULL)
		return frame->live.count;

	/* The list may be the frame's own, but the first row has every column read before it changes.
	 */
	for (int i = 0; i < frame->live.count; i++)
	{
		int row = tx_row_at(&frame->live, i);
		bool passes = row_passes(condition, frame, row);

		condition->passing[kept] = row;
		kept += passes;
	}
	if (kept > 0)
		frame->live = tx_rows_of(frame, kept, 0, condition->passing);
	return kept;
}
