/*
 * select.c
 *	  Finds the rows for which a condition is true, and the row groups in which it never is.
 *
 * Selection works on a mask over the frame's rows (vector/mask.h).  A predicate on a column tests
 * the vector where it lies, and may not need it at all; anything else is evaluated for the rows
 * that the mask still keeps.  Nothing here is under a NOT, so NULL and false need not be told
 * apart.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "expr/node.h"
#include "vector/mask.h"

/* A shorter run of rows is tested sooner than its group's statistics are. */
#define MIN_ROWS_TO_JUDGE 32

/* The mask keeps some of the set's rows, and none of the others from `first` to `end` - 1. */
typedef struct Selection
{
	const TxRowSet *set;
	int first;
	int end;
	bool narrows_frame; /* rows that the mask drops are out of the frame for good */
} Selection;

static bool keep(TxExpr *expr, const Selection *selection, uint8 *mask);

static int
count_kept(const Selection *selection, const uint8 *mask)
{
	return tx_mask_count(mask + selection->first, selection->end - selection->first);
}

/* A predicate on a computed subject tests its vector; anything else is evaluated. */
static void
test_rows(TxExpr *expr, const TxRowSet *set, uint8 *passes)
{
	TxPredicate *predicate = expr->predicate;
	const TxVector *subject;

	if (predicate == NULL)
	{
		/* A NULL's value is zero. */
		tx_mask_from_booleans(passes, set->count, tx_expr_values(expr, set)->values);
		return;
	}
	subject = tx_expr_values(linitial(expr->args), set);
	if (expr->pool->room < 0)
	{
		memset(passes, 0, set->count);
		return;
	}
	tx_predicate_evaluate(predicate, true);
	memset(passes, predicate->settled != TX_PASS_NONE, set->count);
	if (predicate->settled == TX_PASS_SOME)
		tx_predicate_test(predicate, subject, NULL, 0, set->count, false, passes);
}

static void
keep_by_value(TxExpr *expr, const Selection *selection, uint8 *mask)
{
	TxRowSet kept = *selection->set;
	int count = count_kept(selection, mask);
	uint8 *passes;

	if (count < kept.count)
	{
		uint16 *rows = palloc((count + TX_MASK_SLACK) * sizeof(uint16));

		tx_mask_to_rows(mask, selection->first, selection->end, rows);
		kept = tx_rows_of(kept.frame, count, 0, rows);

		/* Columns that are yet to be read are then decoded for these rows alone. */
		if (selection->narrows_frame)
			kept.frame->live = kept;
	}
	if (kept.rows == NULL)
	{
		test_rows(expr, &kept, mask + kept.first);
		return;
	}
	test_rows(expr, &kept, passes = palloc(count));
	for (int i = 0; i < count; i++)
		mask[kept.rows[i]] = passes[i];
}

/* Whether a predicate's subject is a column, or it has none. */
static bool
tests_in_place(const TxExpr *expr)
{
	return expr->args == NIL || tx_expr_column(linitial(expr->args)) >= 0;
}

static void
keep_by_predicate(TxPredicate *predicate, const Selection *selection, uint8 *mask)
{
	TxFrame *frame = selection->set->frame;
	int count = selection->end - selection->first;
	TxVerdict verdict;

	tx_predicate_evaluate(predicate, true);
	verdict = predicate->settled;
	if (verdict == TX_PASS_SOME && frame->batch != NULL && frame->batch->file != NULL &&
		count >= MIN_ROWS_TO_JUDGE)
		verdict = tx_predicate_judge(predicate, frame->batch->file, frame->batch->group,
									 frame->attnos[predicate->attno - 1]);
	if (verdict == TX_PASS_NONE)
		memset(mask + selection->first, 0, count);
	else if (verdict == TX_PASS_SOME)
		tx_predicate_apply(predicate, &(TxFilterRows){frame, selection->first, selection->end},
						   mask);
}

/* Each arm sees only the rows that no earlier one has passed. */
static void
keep_by_any(List *arms, const Selection *selection, uint8 *mask)
{
	int first = selection->first;
	int count = selection->end - first;
	uint8 failing[TX_GROUP_ROWS];
	uint8 arm[TX_GROUP_ROWS];
	Selection of_arm = {selection->set, first, selection->end};
	ListCell *cell;

	memcpy(failing + first, mask + first, count);
	foreach(cell, arms)
	{
		memcpy(arm + first, failing + first, count);
		if (!keep(lfirst(cell), &of_arm, arm))
			continue;
		tx_keep_flagged(failing + first, arm + first, count, true);
		if (memchr(failing + first, 1, count) == NULL)
			return;
	}
	tx_keep_flagged(mask + first, failing + first, count, true);
}

/* The mask keeps some row; returns whether it still does. */
static bool
keep(TxExpr *expr, const Selection *selection, uint8 *mask)
{
	ListCell *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (expr->pool->room < 0)
		return false;

	/* After a NULL the server goes on with an AND's other arms, and raises their errors. */
	if (expr->kind == TX_EXPR_QUAL || (expr->kind == TX_EXPR_AND && expr->harmless))
	{
		foreach(cell, expr->args)
			if (!keep(lfirst(cell), selection, mask))
				return false;
		return true;
	}
	if (expr->kind == TX_EXPR_OR)
		keep_by_any(expr->args, selection, mask);
	else if (expr->kind == TX_EXPR_PREDICATE && tests_in_place(expr))
		keep_by_predicate(expr->predicate, selection, mask);
	else
		keep_by_value(expr, selection, mask);
	return memchr(mask + selection->first, 1, selection->end - selection->first) != NULL;
}

/* Returns how many rows of the set pass. */
static int
select_rows(TxExpr *condition, const TxRowSet *set, Selection *selection, uint8 *mask)
{
	selection->set = set;
	selection->first = tx_row_at(set, 0);
	selection->end = tx_row_at(set, set->count - 1) + 1;
	tx_mask_from_rows(mask, set->first, set->rows, set->count);
	return keep(condition, selection, mask) ? count_kept(selection, mask) : 0;
}

int
tx_expr_positions(TxExpr *condition, const TxRowSet *set, uint16 **positions)
{
	uint8 mask[TX_GROUP_ROWS];
	Selection selection = {0};
	int count = select_rows(condition, set, &selection, mask);
	uint16 *chosen;

	*positions = NULL;
	if (count == 0)
		return 0;
	chosen = *positions = palloc((count + TX_MASK_SLACK) * sizeof(uint16));
	if (set->rows == NULL)
		return tx_mask_to_rows(mask + set->first, 0, set->count, chosen);
	for (int i = 0, n = 0; i < set->count; i++)
	{
		chosen[n] = i;
		n += mask[set->rows[i]];
	}
	return count;
}

int
tx_expr_select(TxExpr *condition, const TxRowSet *set, uint16 **positions)
{
	condition->pool->turn++;
	return tx_expr_positions(condition, set, positions);
}

bool
tx_expr_filter(TxExpr *condition, TxFrame *frame, uint16 *rows)
{
	TxRowSet live = frame->live;
	uint8 mask[TX_GROUP_ROWS];
	Selection selection = {.narrows_frame = frame->batch != NULL};
	int count;

	condition->pool->turn++;
	count = select_rows(condition, &live, &selection, mask);
	frame->live = live;
	if (count == 0)
		return false;
	if (count < live.count)
		tx_mask_to_rows(mask, selection.first, selection.end, rows);
	else
		rows = unconstify(uint16 *, live.rows);

	/* A new id in any case, so that the caller may free what was computed on the way. */
	frame->live = tx_rows_of(frame, count, live.first, rows);
	return true;
}

bool
tx_expr_rules_out(TxExpr *condition, TxFileReader *file, int group)
{
	TxPredicate *predicate = condition->predicate;
	bool any = condition->kind == TX_EXPR_OR;
	ListCell *cell;

	Assert(condition->pool->schema != NULL);
	if (predicate != NULL)
		return tests_in_place(condition) && tx_predicate_evaluate(predicate, false) &&
			   tx_predicate_judge(predicate, file, group, predicate->attno) == TX_PASS_NONE;
	if (condition->kind != TX_EXPR_QUAL && condition->kind != TX_EXPR_AND && !any)
		return false;
	check_stack_depth();
	foreach(cell, condition->args)
		if (tx_expr_rules_out(lfirst(cell), file, group) != any)
			return !any;
	return any;
}

List *
tx_expr_column_predicates(TxExpr *condition)
{
	TxPredicate *predicate = condition->predicate;
	List *predicates = NIL;
	ListCell *cell;

	if (condition->kind == TX_EXPR_PREDICATE && tests_in_place(condition) && predicate->attno > 0 &&
		predicate->other == NULL)
		return list_make1(predicate);
	check_stack_depth();
	if (condition->kind == TX_EXPR_QUAL || condition->kind == TX_EXPR_AND)
		foreach(cell, condition->args)
			predicates = list_concat(predicates, tx_expr_column_predicates(lfirst(cell)));
	return predicates;
}
