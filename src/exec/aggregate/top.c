/*
 * top.c
 *	  Ranks groups by one word, which is far cheaper than sorting their rows.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/binaryheap.h"
#include "nodes/nodeFuncs.h"

#include "exec/aggregate/top.h"

struct TxTopGroups
{
	const TxAggSpec *spec;
	TxVectorForm form; /* of the vectors that can be judged */
	int scale;
	binaryheap *best; /* of scores; greater is better */
};

bool
tx_top_groups_can_rank(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID ||
		   type == DATEOID || type == TIMEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

static int
worst_first(Datum a, Datum b, void *arg)
{
	return (DatumGetInt64(a) < DatumGetInt64(b)) - (DatumGetInt64(a) > DatumGetInt64(b));
}

TxTopGroups *
tx_top_groups_create(const TxAggSpec *spec)
{
	TxTopGroups *top = palloc0(sizeof(TxTopGroups));
	Oid type = exprType(list_nth(spec->aggregates, spec->top_aggregate));

	top->spec = spec;
	top->form = type == NUMERICOID ? TX_VECTOR_DECIMAL : TX_VECTOR_FLAT;
	top->best = binaryheap_allocate(spec->top_count, worst_first, NULL);
	return top;
}

void
tx_top_groups_reset(TxTopGroups *top)
{
	binaryheap_reset(top->best);
}

int
tx_top_groups_filter(TxTopGroups *top, const TxVector *scores, uint16 *rows)
{
	binaryheap *best = top->best;
	int64 flip = top->spec->top_descending ? 0 : -1;
	bool judged;
	int count = 0;

	if (binaryheap_empty(best))
		top->scale = scores->scale;
	judged = scores->form == top->form && scores->scale == top->scale;
	for (int i = 0; i < scores->nrows; i++)
	{
		if (judged && !tx_vector_isnull(scores, i))
		{
			int64 score = DatumGetInt64(scores->values[i]) ^ flip;

			if (unlikely(best->bh_size < best->bh_space))
				binaryheap_add(best, Int64GetDatum(score));
			else if (unlikely(score > DatumGetInt64(best->bh_nodes[0])))
				binaryheap_replace_first(best, Int64GetDatum(score));
			else if (!top->spec->top_needs_ties || score < DatumGetInt64(best->bh_nodes[0]))
				continue;
		}
		rows[count++] = i;
	}
	return count;
}
