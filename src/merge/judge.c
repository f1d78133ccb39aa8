/*
 * judge.c
 *	  Works out, once for each mask, which versions matter and what their verdicts leave of it.
 */
#include "postgres.h"

#include "merge/judge.h"

/* Writers use a few masks.  The limit bounds a read's memory and its search for one. */
#define MAX_CONTESTS 32

void
tx_judge_init(TxJudge *judge, TxSchema *schema, const AttrNumber *columns, int ncolumns)
{
	*judge = (TxJudge){schema, CurrentMemoryContext, columns, ncolumns};
}

static int
place_of_version(const TxContest *contest, AttrNumber version)
{
	for (int i = 0; i < contest->nversions; i++)
		if (contest->versions[i] == version)
			return i;
	return -1;
}

static bytea *
copy_mask(const TxJudge *judge, const bytea *mask)
{
	return memcpy(MemoryContextAlloc(judge->context, VARSIZE_ANY(mask)), mask, VARSIZE_ANY(mask));
}

/* False if there are too many. */
static bool
find_versions(const TxJudge *judge, const bytea *mask, TxContest *contest)
{
	for (int i = 0; i < judge->ncolumns; i++)
	{
		AttrNumber version = tx_engine_version_of(judge->schema, judge->columns[i]);

		if (version == InvalidAttrNumber || !tx_mask_names(mask, judge->columns[i]) ||
			place_of_version(contest, version) >= 0)
			continue;
		if (contest->nversions == TX_MAX_JUDGED)
			return false;
		contest->versions[contest->nversions++] = version;
	}
	return true;
}

TxContest *
tx_judge_contest(TxJudge *judge, const bytea *mask)
{
	TxContest found = {0};
	MemoryContext caller;
	TxContest *contest;
	ListCell *cell;

	foreach(cell, judge->contests)
		if (tx_masks_are_equal(((TxContest *) lfirst(cell))->mask, mask))
			return lfirst(cell);
	if (mask == NULL || list_length(judge->contests) == MAX_CONTESTS ||
		!find_versions(judge, mask, &found))
		return NULL;

	caller = MemoryContextSwitchTo(judge->context);
	contest = palloc0(sizeof(TxContest) + (sizeof(TxOutcome) << found.nversions));
	*contest = found;
	contest->mask = copy_mask(judge, mask);
	judge->contests = lappend(judge->contests, contest);
	MemoryContextSwitchTo(caller);
	return contest;
}

void
tx_judge_fill_outcome(const TxJudge *judge, TxContest *contest, uint8 verdict)
{
	bytea *mask = copy_mask(judge, contest->mask);

	for (int attno = 1; attno <= judge->schema->desc->natts; attno++)
	{
		int place = place_of_version(contest, tx_engine_version_of(judge->schema, attno));

		if (place >= 0 && (verdict >> place & 1) == 0 && tx_mask_names(mask, attno))
			VARDATA_ANY(mask)[(attno - 1) / 8] &= ~(1 << (attno - 1) % 8);
	}
	contest->outcomes[verdict] =
		(TxOutcome){mask, tx_engine_effect(judge->schema, TX_RECORD_PARTIAL | TX_RECORD_OVERWRITE,
										   mask, judge->columns, judge->ncolumns)};
}
