/*
 * fresh.c
 *	  Compares what two views see, and lists the sources of the difference.
 */
#include "postgres.h"

#include "merge/fresh.h"

bool
tx_sees_all_of(const TxVisibility *seen, const TxVisibility *earlier)
{
	for (int i = 0; i < seen->nhidden; i++)
		if (tx_version_visible(earlier, seen->hidden[i]))
			return false;
	return earlier->upto <= seen->upto;
}

TxVersion
tx_agreed_version(const TxVisibility *seen, const TxVisibility *earlier)
{
	for (int i = 0; i < earlier->nhidden; i++)
		if (tx_version_visible(seen, earlier->hidden[i]))
			return earlier->hidden[i] - 1;
	return earlier->upto;
}

/* Leaves out the run's records before `first`, if they are most of it.  False if none is left. */
static bool
narrow_run(TxMergeSource *source, TxExcerpt *excerpt, int first)
{
	if (first < source->count / 2)
		return true;
	if (excerpt->run == NULL || excerpt->first != first)
	{
		TxMemRun *run =
			tx_memrun_excerpt(excerpt->context, source->run, first, source->count, source->bucket);

		if (excerpt->run != NULL)
			tx_memrun_release(excerpt->run);
		excerpt->run = run;
		excerpt->first = first;
	}
	source->run = excerpt->run;
	source->count = excerpt->run->count;
	return source->count > 0;
}

static int
first_record_after(const TxMergeSource *tail)
{
	int low = 0;
	int high = tail->count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (tail->run->records[middle]->version <= tail->after)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

List *
tx_committed_sources_after(const TxView *view, int bucket, TxVersion after, TxExcerpt *excerpt)
{
	List *sources = tx_merge_sources_after(NIL, view, bucket, after);
	ListCell *cell;

	foreach(cell, sources)
	{
		TxMergeSource *source = lfirst(cell);

		if (source->own ||
			(source->run != NULL && !narrow_run(source, excerpt, first_record_after(source))))
			sources = foreach_delete_current(sources, cell);
	}
	return sources;
}

List *
tx_own_sources_after(const TxView *view, int bucket, int64 progress, TxExcerpt *excerpt)
{
	int nspilled = (int) (progress >> 32);
	List *sources = NIL;

	for (int i = nspilled; i <= view->nspilled; i++)
	{
		TxMergeSource source;

		if (tx_merge_source_of_own_writes(view, bucket, i, &source) &&
			(nspilled < view->nspilled || narrow_run(&source, excerpt, (int32) progress)))
			sources = lappend(sources, memcpy(palloc(sizeof(source)), &source, sizeof(source)));
	}
	return sources;
}
