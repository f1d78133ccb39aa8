/*
 * top.c
 *	  Ranks groups by the word in their state, which is far cheaper than sorting their rows.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/binaryheap.h"

#include "exec/aggregate/top.h"

bool
tx_top_can_rank(const TxAggFunction *function)
{
	/* The words of floats tell minus zero from zero. */
	if (function->kind == &tx_extreme_kind)
		return function->result_type != FLOAT4OID && function->result_type != FLOAT8OID;
	return function->kind == &tx_count_kind ||
		   (function->kind == &tx_exact_sum_kind && function->divide == NULL);
}

/* Greater is better.  False for a NULL, a boxed value, or a decimal of another scale. */
static inline bool
score_of(const TxTopBound *bound, uint32 group, int64 *score)
{
	const TxAccumulator *acc = bound->acc;
	TxCell cell;

	if (acc->kind == &tx_count_kind)
		cell = (TxCell){((const int64 *) acc->states)[group], bound->form};
	else
		cell = ((const TxCell *) acc->states)[group];
	*score = bound->descending ? cell.value : ~cell.value;
	return cell.form == bound->form;
}

static int
worst_first(Datum a, Datum b, void *arg)
{
	return (DatumGetInt64(a) < DatumGetInt64(b)) - (DatumGetInt64(a) > DatumGetInt64(b));
}

TxTopBound
tx_top_bound(const TxAccumulator *acc, uint32 ngroups, int count, bool descending)
{
	TxTopBound bound = {acc, descending, TX_CELL_FORM(0), PG_INT64_MIN};
	binaryheap *best = binaryheap_allocate(count, worst_first, NULL);
	int64 score;

	for (uint32 group = 0; acc->kind != &tx_count_kind && group < ngroups; group++)
		if (((const TxCell *) acc->states)[group].form >= TX_CELL_FORM(0))
		{
			bound.form = ((const TxCell *) acc->states)[group].form;
			break;
		}
	for (uint32 group = 0; group < ngroups; group++)
	{
		if (!score_of(&bound, group, &score) || score <= bound.worst)
			continue;
		if (best->bh_size < count)
			binaryheap_add(best, Int64GetDatum(score));
		else
			binaryheap_replace_first(best, Int64GetDatum(score));
		if (best->bh_size == count)
			bound.worst = DatumGetInt64(binaryheap_first(best));
	}
	binaryheap_free(best);
	return bound;
}

uint32
tx_top_next(const TxTopBound *bound, uint32 group, uint32 ngroups)
{
	int64 score;

	while (bound->acc != NULL && group < ngroups && score_of(bound, group, &score) &&
		   score < bound->worst)
		group++;
	return group;
}
