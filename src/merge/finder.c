/*
 * finder.c
 *	  Places prefixes among a batch's rows: by a hash table where that pays, else by binary search.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "merge/finder.h"

#define SEARCH_LANES 8

/* Eight slots for each row of a group: about one guess in sixteen is lost to a collision. */
#define GUESS_BITS 14

/* A batch gets its table once this many keys have been sought in it. */
#define SEARCHES_BEFORE_GUESSING 64

struct TxFinder
{
	const TxCursor *anchor;
	const TxFile *file; /* with `group`, the batch that `searches` counts for */
	int group;
	int searches;

	/* By hash of key, a row that may have it.  Never cleared, since every guess is checked. */
	uint16 *guesses;

	uint16 places[TX_GROUP_ROWS];
	uint16 missed[TX_GROUP_ROWS];
};

TxFinder *
tx_finder_create(const TxCursor *anchor)
{
	TxFinder *finder = palloc(sizeof(TxFinder));

	memset(finder, 0, offsetof(TxFinder, places));
	finder->anchor = anchor;
	return finder;
}

/*
 * For each of `sought` that is listed, the first of rows first .. last that is not below it; the
 * last never is.  Several searches run in step and without branches, so that their loads overlap.
 */
static void
search_prefixes(const int64 *rows, int first, int last, const int64 *sought, const uint16 *listed,
				int count, uint16 *places)
{
	for (int start = 0; start < count; start += SEARCH_LANES)
	{
		int64 values[SEARCH_LANES];
		size_t found[SEARCH_LANES];

		for (int lane = 0; lane < SEARCH_LANES; lane++)
		{
			values[lane] = sought[listed[Min(start + lane, count - 1)]];
			found[lane] = first;
		}
		for (size_t length = last - first + 1; length > 1; length -= length / 2)
		{
			size_t half = length / 2;
			const int64 *probes = rows + half - 1;

#pragma GCC unroll 8
			for (int lane = 0; lane < SEARCH_LANES; lane++)
				found[lane] += half & -(size_t) (probes[found[lane]] < values[lane]);
		}
		for (int lane = 0; lane < Min(SEARCH_LANES, count - start); lane++)
			places[listed[start + lane]] = found[lane];
	}
}

/* Fibonacci hashing: the factor is 2^64 over the golden ratio, and spreads consecutive keys. */
static inline uint32
guess_slot(int64 prefix)
{
	return (uint64) prefix * UINT64CONST(0x9E3779B97F4A7C15) >> (64 - GUESS_BITS);
}

void
tx_finder_expect(TxFinder *finder, int searches)
{
	const TxCursor *anchor = finder->anchor;
	const int64 *prefixes = anchor->prefixes;
	uint16 *guesses = finder->guesses;

	if (finder->file != anchor->range.file || finder->group != anchor->range.group)
		finder->searches = 0;
	finder->file = anchor->range.file;
	finder->group = anchor->range.group;
	if (!anchor->shared->desc->prefix_is_key || finder->searches >= SEARCHES_BEFORE_GUESSING)
		return;
	finder->searches += searches;
	if (finder->searches < SEARCHES_BEFORE_GUESSING)
		return;

	if (guesses == NULL)
		guesses = finder->guesses =
			MemoryContextAllocZero(GetMemoryChunkContext(finder), sizeof(uint16) << GUESS_BITS);
#pragma GCC unroll 4
	for (int i = anchor->position, end = anchor->end; i < end; i++)
		guesses[guess_slot(prefixes[i])] = i;
}

const uint16 *
tx_finder_places(TxFinder *finder, const TxCursor *cursor, int end, int last)
{
	const int64 *rows = finder->anchor->prefixes;
	const int64 *sought = cursor->prefixes;
	const uint16 *guesses = finder->searches >= SEARCHES_BEFORE_GUESSING ? finder->guesses : NULL;
	int nmissed = 0;

	Assert(end <= cursor->end && finder->anchor->position <= last && last < finder->anchor->end);
	for (int i = cursor->position; i < end; i++)
	{
		int place = guesses != NULL ? Min(guesses[guess_slot(sought[i])], last) : 0;

		finder->places[i] = place;
		finder->missed[nmissed] = i;
		nmissed += (guesses == NULL) | (rows[place] != sought[i]);
	}
	search_prefixes(rows, finder->anchor->position, last, sought, finder->missed, nmissed,
					finder->places);
	return finder->places;
}
