/*
 * vector_filter.c
 *	  Combines predicates' verdicts and masks.
 *
 * There is no NOT above a predicate, so NULL and false need not be told apart.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#include "executor/kernels.h"
#include "executor/predicate.h"
#include "executor/vector_filter.h"

/* A shorter slice is tested sooner than its group's statistics are. */
#define MIN_ROWS_TO_JUDGE 32

typedef struct Term
{
	TxPredicate *predicate; /* or NULL, for the AND or the OR of the children */
	bool is_or;
	List *children;
} Term;

struct TxVectorFilter
{
	Term *root;
	List *predicates;
	MemoryContext scratch;
	uint8 mask[TX_GROUP_ROWS];
	uint16 rows[TX_GROUP_ROWS];
};

static Term *
make_junction(TxVectorFilter *filter, List *clauses, bool is_or)
{
	Term *junction = palloc0(sizeof(Term));
	ListCell *cell;

	check_stack_depth();
	junction->is_or = is_or;
	foreach(cell, clauses)
	{
		Expr *clause = lfirst(cell);
		Term *child;

		if (is_andclause(clause) || is_orclause(clause))
			child = make_junction(filter, ((BoolExpr *) clause)->args, is_orclause(clause));
		else
		{
			child = palloc0(sizeof(Term));
			child->predicate = palloc(sizeof(TxPredicate));
			if (!tx_predicate_parse(child->predicate, clause))
				elog(ERROR, "unrecognized clause in a vector filter");
			filter->predicates = lappend(filter->predicates, child->predicate);
		}
		junction->children = lappend(junction->children, child);
	}
	return junction;
}

TxVectorFilter *
tx_vector_filter_create(List *clauses, const TxSchema *schema, PlanState *parent,
						MemoryContext context)
{
	TxVectorFilter *filter = palloc(sizeof(TxVectorFilter));
	ListCell *cell;

	filter->predicates = NIL;
	filter->root = make_junction(filter, clauses, false);
	filter->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "txtable filter", ALLOCSET_DEFAULT_SIZES);
	foreach(cell, filter->predicates)
		tx_predicate_init(lfirst(cell), schema, parent, context);
	return filter;
}

void
tx_vector_filter_reset(TxVectorFilter *filter)
{
	ListCell *cell;

	foreach(cell, filter->predicates)
		tx_predicate_reset(lfirst(cell));
}

static bool
rules_out(Term *term, TxFileReader *file, int group)
{
	ListCell *cell;

	if (term->predicate != NULL)
		return tx_predicate_evaluate(term->predicate, false) &&
			   tx_predicate_judge(term->predicate, file, group) == TX_PASS_NONE;

	check_stack_depth();
	foreach(cell, term->children)
		if (rules_out(lfirst(cell), file, group) != term->is_or)
			return !term->is_or;
	return term->is_or;
}

bool
tx_vector_filter_skips_group(void *arg, TxFileReader *file, int group)
{
	TxVectorFilter *filter = arg;
	MemoryContext old = MemoryContextSwitchTo(filter->scratch);
	bool skip = rules_out(filter->root, file, group);

	MemoryContextSwitchTo(old);
	MemoryContextReset(filter->scratch);
	return skip;
}

static bool apply_term(Term *term, const TxFilterRows *rows, uint8 *mask);

static void
apply_predicate(TxPredicate *predicate, const TxFilterRows *rows, uint8 *mask)
{
	TxBatch *batch = rows->batch;
	TxVerdict verdict;

	tx_predicate_evaluate(predicate, true);
	verdict = predicate->settled;
	if (batch->file != NULL && rows->end - rows->first >= MIN_ROWS_TO_JUDGE)
		verdict = tx_predicate_judge(predicate, batch->file, batch->group);

	if (verdict == TX_PASS_NONE)
		memset(mask + rows->first, 0, rows->end - rows->first);
	else if (verdict == TX_PASS_SOME)
		tx_predicate_apply(predicate, rows, mask);

	/* That is the filter's scratch memory, which thousands of predicates would otherwise fill. */
	MemoryContextReset(CurrentMemoryContext);
}

/* Each arm sees only the rows that no earlier one has passed. */
static void
apply_or(Term *term, const TxFilterRows *rows, uint8 *mask)
{
	int first = rows->first;
	int count = rows->end - first;
	uint8 failing[TX_GROUP_ROWS];
	uint8 arm[TX_GROUP_ROWS];
	ListCell *cell;

	memcpy(failing + first, mask + first, count);
	foreach(cell, term->children)
	{
		memcpy(arm + first, failing + first, count);
		if (!apply_term(lfirst(cell), rows, arm))
			continue;
		tx_keep_flagged(failing + first, arm + first, count, true);
		if (memchr(failing + first, 1, count) == NULL)
			return;
	}
	tx_keep_flagged(mask + first, failing + first, count, true);
}

/* The mask keeps some row; returns whether it still does. */
static bool
apply_term(Term *term, const TxFilterRows *rows, uint8 *mask)
{
	ListCell *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (term->predicate != NULL)
		apply_predicate(term->predicate, rows, mask);
	else if (term->is_or)
		apply_or(term, rows, mask);
	else
	{
		foreach(cell, term->children)
			if (!apply_term(lfirst(cell), rows, mask))
				return false;
		return true;
	}
	return memchr(mask + rows->first, 1, rows->end - rows->first) != NULL;
}

bool
tx_vector_filter_apply(TxVectorFilter *filter, TxSlice *slice)
{
	TxFilterRows rows = {slice->batch, tx_slice_row(slice, 0),
						 tx_slice_row(slice, slice->count - 1) + 1};
	MemoryContext old = MemoryContextSwitchTo(filter->scratch);
	bool any;

	tx_mask_from_slice(filter->mask, slice);
	any = apply_term(filter->root, &rows, filter->mask);
	MemoryContextSwitchTo(old);

	if (!any)
		slice->count = 0;
	else if (tx_mask_count(filter->mask + rows.first, rows.end - rows.first) < slice->count)
	{
		slice->count = tx_mask_to_rows(filter->mask, rows.first, rows.end, filter->rows);
		slice->rows = filter->rows;
	}
	return any;
}
