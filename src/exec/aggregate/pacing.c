/*
 * pacing.c
 *	  Watches how much a table reduces its input; see pacing.h.
 */
#include "postgres.h"

#include <math.h>

#include "port/pg_bitutils.h"

#include "exec/aggregate/pacing.h"

#define CACHED_BYTES (1024 * 1024)

/* A table that is never emptied spares every group its journey, which is worth some misses. */
#define FIRST_BYTES (6 * CACHED_BYTES)

/* With so many rows for each group, a larger table's cache misses are the smaller cost. */
#define GOOD_REDUCTION 16

/* With fewer rows than this for each group, looking them up costs more than it saves. */
#define POOR_REDUCTION 1.4

/* So many tables are filled without looking, before the next try. */
#define APPENDED_TABLES 7

/*
 * The table grows once each group has left it so many times.  One that no cache holds is no quicker
 * than the partitions, and only spares their memory.
 */
#define TOO_MANY_VISITS(bytes) ((bytes) < 16 * CACHED_BYTES ? 3 : 16)

#define SKETCH_SIZE (1 << TX_SKETCH_BITS)

void
tx_pacing_start(TxPacing *pacing, bool must_flush)
{
	*pacing = (TxPacing){.limit = must_flush ? CACHED_BYTES : FIRST_BYTES};
}

bool
tx_pacing_wants_flush(TxPacing *pacing, const TxAggTable *table)
{
	if (tx_agg_table_bytes(table) < pacing->limit)
		return false;
	if (pacing->rows < GOOD_REDUCTION * (int64) table->keys->ngroups)
		return true;
	pacing->limit *= 2;
	return false;
}

/* HyperLogLog: each register has the longest run of zeros among the hashes that fall to it. */
static double
count_distinct(TxPacing *pacing, const uint64 *hashes, uint32 count)
{
	double sum = 0;

	for (uint32 i = 0; i < count; i++)
	{
		uint8 *longest = &pacing->sketch[hashes[i] >> (64 - TX_SKETCH_BITS)];

		if (unlikely((hashes[i] & ((UINT64CONST(1) << *longest) - 1)) == 0))
			*longest = pg_rightmost_one_pos64(hashes[i] | UINT64CONST(1) << 48) + 1;
	}
	for (int i = 0; i < SKETCH_SIZE; i++)
		sum += ldexp(1, -pacing->sketch[i]);
	return 0.72 * SKETCH_SIZE * SKETCH_SIZE / sum;
}

bool
tx_pacing_flushed(TxPacing *pacing, const TxAggTable *table)
{
	const TxGroupKeys *keys = table->keys;
	double distinct = count_distinct(pacing, keys->hashes, keys->ngroups);
	double needed = distinct * tx_agg_table_bytes(table) / keys->ngroups;
	bool poor = pacing->rows < POOR_REDUCTION * keys->ngroups;

	if (pacing->flushed == 0 && pacing->limit == FIRST_BYTES)
		pacing->limit = CACHED_BYTES;
	pacing->flushed += keys->ngroups;
	pacing->rows = 0;
	if (pacing->flushed > TOO_MANY_VISITS(needed) * distinct && needed < table->budget)
	{
		pacing->limit = Max(pacing->limit, (Size) (2 * needed));
		pacing->appends_left = 0;
	}
	else if (keys->appending)
		pacing->appends_left--;
	else if (poor)
		pacing->appends_left = APPENDED_TABLES;
	return pacing->appends_left > 0;
}
