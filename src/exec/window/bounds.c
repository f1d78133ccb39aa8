/*
 * bounds.c
 *	  Partitions and peers come from what the sort noted of each row's keys; no value is compared.
 */
#include "postgres.h"

#include "exec/window/bounds.h"

/* The server raises the error for an offset that is NULL or negative. */
static bool
is_plain_offset(Node *offset)
{
	return offset == NULL || (IsA(offset, Const) && !((Const *) offset)->constisnull &&
							  DatumGetInt64(((Const *) offset)->constvalue) >= 0);
}

bool
tx_window_frame_is_known(int options, Node *start_offset, Node *end_offset)
{
	if (options & FRAMEOPTION_EXCLUSION)
		return false;
	if (!(options & FRAMEOPTION_ROWS))
		return !(options & (FRAMEOPTION_START_OFFSET | FRAMEOPTION_END_OFFSET));
	return is_plain_offset(start_offset) && is_plain_offset(end_offset);
}

/* No table has as many rows as the greatest offset, which thus stands for an unbounded frame. */
static int64
offset_of(Node *offset, bool unbounded, bool precedes)
{
	int64 rows = unbounded		? PG_INT32_MAX :
				 offset != NULL ? Min(DatumGetInt64(((Const *) offset)->constvalue), PG_INT32_MAX) :
								  0;

	return precedes ? -rows : rows;
}

TxWindowBounds *
tx_window_bounds_create(const WindowAgg *plan, int npartition_keys, int npeer_keys)
{
	TxWindowBounds *bounds = palloc(sizeof(TxWindowBounds));
	int options = plan->frameOptions;

	Assert(tx_window_frame_is_known(options, plan->startOffset, plan->endOffset));
	bounds->npartition_keys = npartition_keys;
	bounds->npeer_keys = npeer_keys;
	bounds->options = options;
	bounds->start_offset =
		offset_of(plan->startOffset, options & FRAMEOPTION_START_UNBOUNDED_PRECEDING,
				  !(options & FRAMEOPTION_START_OFFSET_FOLLOWING));
	bounds->end_offset = offset_of(plan->endOffset, options & FRAMEOPTION_END_UNBOUNDED_FOLLOWING,
								   options & FRAMEOPTION_END_OFFSET_PRECEDING);
	return bounds;
}

void
tx_window_bounds_begin(TxWindowBounds *bounds, const TxSortTable *table)
{
	bounds->table = table;
	bounds->first = bounds->count = 0;
}

/* The runs of rows that share `nkeys` keys.  `before` is that of the row before the first. */
static void
find_runs(const TxWindowBounds *bounds, int nkeys, TxPlaces before, TxPlaces *runs)
{
	const uint8 *shared = bounds->table->shared;
	int first = bounds->first;
	int last = first + bounds->count - 1;
	int start = before.start;
	int end = Max(before.end, last + 1);

	if (before.end <= last)
		while (end < bounds->table->nrows && shared[end] >= nkeys)
			end++;
	for (int place = first; place <= last; place++)
		runs[place - first].start = start = shared[place] < nkeys ? place : start;
	for (int place = last; place >= first; place--)
	{
		runs[place - first].end = end;
		end = shared[place] < nkeys ? place : end;
	}
}

void
tx_window_bounds_advance(TxWindowBounds *bounds, int count)
{
	int last = bounds->count - 1;
	bool by_rows = (bounds->options & FRAMEOPTION_ROWS) != 0;

	bounds->first += bounds->count;
	bounds->count = count;
	find_runs(bounds, bounds->npartition_keys, last < 0 ? (TxPlaces){0} : bounds->partitions[last],
			  bounds->partitions);
	find_runs(bounds, bounds->npeer_keys, last < 0 ? (TxPlaces){0} : bounds->peers[last],
			  bounds->peers);
	for (int i = 0; i < count; i++)
	{
		TxPlaces partition = bounds->partitions[i];
		TxPlaces own =
			by_rows ? (TxPlaces){bounds->first + i, bounds->first + i + 1} : bounds->peers[i];
		int64 start = Min(Max(own.start + bounds->start_offset, partition.start), partition.end);

		bounds->frames[i] = (TxPlaces){
			(int) start, (int) Max(Min(own.end + bounds->end_offset, partition.end), start)};
	}
}
