/*
 * sieves.c
 *	  Tests row groups and records by predicates.
 *
 * The records need not be live, so they must raise no error.  A predicate that might passes them
 * all, as does one whose operand can fail and has not been reached by a row.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "exec/scan/sieves.h"
#include "expr/predicate.h"
#include "merge/reader.h"

typedef struct PredicateSieve
{
	TxSieve sieve;
	List *predicates;
	MemoryContext scratch;
} PredicateSieve;

static bool
rules_out(const TxSieve *sieve, TxFileReader *file, int group)
{
	const PredicateSieve *self = (const PredicateSieve *) sieve;
	MemoryContext caller = MemoryContextSwitchTo(self->scratch);
	bool none = false;

	for (int i = 0; i < list_length(self->predicates) && !none; i++)
	{
		TxPredicate *predicate = list_nth(self->predicates, i);

		none = tx_predicate_evaluate(predicate, false) &&
			   tx_predicate_judge(predicate, file, group, sieve->attno) == TX_PASS_NONE;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(self->scratch);
	return none;
}

static void
test(const TxSieve *sieve, TxBatch *batch, uint8 *passes)
{
	const PredicateSieve *self = (const PredicateSieve *) sieve;
	const TxVector *vector = tx_batch_column(batch, sieve->attno);
	MemoryContext caller = MemoryContextSwitchTo(self->scratch);
	ListCell *cell;

	memset(passes, true, batch->nrows);
	foreach(cell, self->predicates)
	{
		TxPredicate *predicate = lfirst(cell);

		if (!tx_predicate_evaluate(predicate, false))
			continue;
		if (predicate->settled == TX_PASS_NONE)
			memset(passes, false, batch->nrows);
		else if (predicate->settled == TX_PASS_SOME && !tx_predicate_may_fail(predicate))
			tx_predicate_test(predicate, vector, NULL, 0, batch->nrows, true, passes);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(self->scratch);
}

List *
tx_sieves_of_qual(TxExpr *qual, MemoryContext scratch)
{
	List *sieves = NIL;
	ListCell *cell;

	foreach(cell, tx_expr_column_predicates(qual))
	{
		TxPredicate *predicate = lfirst(cell);
		PredicateSieve *self = NULL;
		ListCell *other;

		foreach(other, sieves)
			if (((TxSieve *) lfirst(other))->attno == predicate->attno)
				self = lfirst(other);
		if (self == NULL)
		{
			self = palloc(sizeof(PredicateSieve));
			*self = (PredicateSieve){{predicate->attno, rules_out, test}, NIL, scratch};
			sieves = lappend(sieves, self);
		}
		self->predicates = lappend(self->predicates, predicate);
	}
	return sieves;
}
