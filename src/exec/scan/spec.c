/*
 * spec.c
 *	  Turns a scan's description into plan nodes and back.
 *
 * Every expression goes in custom_exprs, where the planner fixes its references and sees its
 * parameters.  The rest is one list of numbers.
 */
#include "postgres.h"

#include "exec/scan/spec.h"

enum
{
	EXPRS_KEY_OPERANDS,
	EXPRS_KEY_CLAUSES,
	EXPRS_VECTOR_CLAUSES,
	EXPRS_BATCH_CLAUSES,
	EXPRS_HISTORY_ARGS,
	EXPRS_FIRST_ARM
};

void
tx_scan_spec_store(const TxScanSpec *spec, CustomScan *plan)
{
	List *numbers = list_make5_oid(spec->ordered, spec->backward, spec->lookup, spec->nprefix,
								   spec->history_method);
	List *operands = NIL;
	ListCell *cell;

	numbers = lappend_oid(lappend_oid(numbers, spec->by_key), spec->rows_wanted);
	numbers = lappend_oid(lappend_oid(numbers, spec->long_ranges), spec->index);
	foreach(cell, spec->key_conditions)
	{
		TxKeyCondition *condition = lfirst(cell);

		numbers = list_concat(numbers, list_make5_oid(condition->column, condition->strategy,
													  condition->is_array, condition->type,
													  condition->compare));
		numbers = lappend_oid(numbers, condition->paired);
		operands = lappend(operands, condition->operand);
	}
	plan->custom_private = list_make1(numbers);
	plan->custom_exprs = list_make5(operands, spec->key_clauses, spec->vector_clauses,
									spec->batch_clauses, spec->history_args);
	foreach(cell, spec->arms)
	{
		CustomScan arm;

		tx_scan_spec_store(lfirst(cell), &arm);
		plan->custom_private = lappend(plan->custom_private, arm.custom_private);
		plan->custom_exprs = lappend(plan->custom_exprs, arm.custom_exprs);
	}
}

void
tx_scan_spec_load(TxScanSpec *spec, const CustomScan *plan)
{
	List *numbers = linitial(plan->custom_private);
	int next = 0;
	ListCell *cell;

	spec->ordered = list_nth_oid(numbers, next++);
	spec->backward = list_nth_oid(numbers, next++);
	spec->lookup = list_nth_oid(numbers, next++);
	spec->nprefix = list_nth_oid(numbers, next++);
	spec->history_method = list_nth_oid(numbers, next++);
	spec->by_key = list_nth_oid(numbers, next++);
	spec->rows_wanted = list_nth_oid(numbers, next++);
	spec->long_ranges = list_nth_oid(numbers, next++);
	spec->index = list_nth_oid(numbers, next++);

	spec->key_conditions = NIL;
	foreach(cell, (List *) list_nth(plan->custom_exprs, EXPRS_KEY_OPERANDS))
	{
		TxKeyCondition *condition = palloc(sizeof(TxKeyCondition));

		condition->column = list_nth_oid(numbers, next++);
		condition->strategy = list_nth_oid(numbers, next++);
		condition->is_array = list_nth_oid(numbers, next++);
		condition->type = list_nth_oid(numbers, next++);
		condition->compare = list_nth_oid(numbers, next++);
		condition->paired = list_nth_oid(numbers, next++);
		condition->operand = lfirst(cell);
		spec->key_conditions = lappend(spec->key_conditions, condition);
	}

	spec->key_clauses = list_nth(plan->custom_exprs, EXPRS_KEY_CLAUSES);
	spec->vector_clauses = list_nth(plan->custom_exprs, EXPRS_VECTOR_CLAUSES);
	spec->batch_clauses = list_nth(plan->custom_exprs, EXPRS_BATCH_CLAUSES);
	spec->history_args = list_nth(plan->custom_exprs, EXPRS_HISTORY_ARGS);

	spec->arms = NIL;
	for (int i = 1; i < list_length(plan->custom_private); i++)
	{
		CustomScan arm = {.custom_private = list_nth(plan->custom_private, i),
						  .custom_exprs = list_nth(plan->custom_exprs, EXPRS_FIRST_ARM + i - 1)};

		spec->arms = lappend(spec->arms, palloc(sizeof(TxScanSpec)));
		tx_scan_spec_load(llast(spec->arms), &arm);
	}
}
