/*
 * pairs.c
 *	  Joins the other cursors' next records with the patched rows of a base's group.
 */
#include "postgres.h"

#include "merge/pairs.h"

/* A join takes at most so many of the base's rows, and of the others' records together. */
#define MAX_ROWS TX_MAX_PAIRS
#define MAX_RECORDS (4 * MAX_ROWS)
#define MAX_SOURCES 64

#define NO_ROW MAX_ROWS

/* A source's next record tends to meet one of the next so many rows. */
#define WINDOW 8

typedef struct Pairing
{
	TxCursor *base;
	int nrows; /* from the base's position on; the others have all their records of these keys */
	int64 prefixes[MAX_ROWS + WINDOW]; /* theirs, and then the greatest there is */
	uint16 nnewer[MAX_ROWS + 1];

	/* The cursors that have records up to the last of those keys, and the row that each meets. */
	int nsources;
	TxCursor *sources[MAX_SOURCES];
	int ends[MAX_SOURCES]; /* in `rows` */
	uint16 rows[MAX_RECORDS];
} Pairing;

/* Leaves out the keys of which a cursor may have records that it has not loaded. */
static void
keep_to_loaded(Pairing *pairing, const TxCursor *other)
{
	const TxCursor *base = pairing->base;
	int last = base->position + pairing->nrows - 1;
	int64 prefix = other->batch != NULL ? other->keys.prefixes[other->end - 1] : other->prefix;
	const Datum *key = other->batch != NULL ? tx_cursor_key_at(other, other->end - 1) : other->key;

	if (tx_keys_compare(base->shared->desc, &base->keys, last, prefix, key) >= 0)
		pairing->nrows = tx_cursor_search(base, base->position, prefix, key) - base->position;
}

/* The first row from this one on whose prefix is not below the one sought. */
static inline int
search_prefixes(const Pairing *pairing, int row, int64 sought)
{
	int below = 0;

	while (pairing->prefixes[row + WINDOW] < sought)
		row += WINDOW;
#pragma GCC unroll 8
	for (int i = 0; i < WINDOW; i++)
		below += pairing->prefixes[row + i] < sought;
	return row + below;
}

/* False if there are too many records. */
static bool
match_records(Pairing *pairing, TxCursor *other)
{
	const TxCursor *base = pairing->base;
	const TxKeyDesc *desc = base->shared->desc;
	int last = base->position + pairing->nrows - 1;
	int64 last_prefix = base->keys.prefixes[last];
	const Datum *last_key = tx_cursor_key_at(base, last);
	int first = pairing->nsources > 0 ? pairing->ends[pairing->nsources - 1] : 0;
	int next = first;
	int row = 0;

	/* Its last record comes after the last key, and ends the loop. */
	for (int position = other->position;
		 tx_keys_compare(desc, &other->keys, position, last_prefix, last_key) <= 0; position++)
	{
		int64 prefix = other->keys.prefixes[position];
		const Datum *key = tx_cursor_key_at(other, position);
		int place = base->position + (row = search_prefixes(pairing, row, prefix));
		int order = tx_keys_compare(desc, &base->keys, place, prefix, key);

		Assert(position + 1 < other->end);
		if (unlikely(next == MAX_RECORDS || pairing->nsources == MAX_SOURCES))
			return false;
		if (unlikely(order < 0))
		{
			place = tx_keys_search(desc, &base->keys, place, last, prefix, key);
			order = tx_keys_compare(desc, &base->keys, place, prefix, key);
		}
		pairing->rows[next] = order == 0 ? place - base->position : NO_ROW;
		pairing->nnewer[pairing->rows[next++]]++;
	}
	if (next > first)
	{
		pairing->sources[pairing->nsources] = other;
		pairing->ends[pairing->nsources++] = next;
	}
	return true;
}

static inline bool
is_pair(const Pairing *pairing, int row)
{
	return pairing->nnewer[row] == 1;
}

/* Moves the records that are in no pair to the end of the first `count`, and the cursor to them. */
static void
drop_pairs(const Pairing *pairing, TxCursor *cursor, const uint16 *rows, int count, int npairs)
{
	int to = cursor->position + count;

	for (int i = count - 1; to > cursor->position + npairs; i--)
		if (!is_pair(pairing, rows != NULL ? rows[i] : i))
			tx_cursor_copy_record(cursor, cursor->position + i, --to);
	tx_cursor_move(cursor, to);
}

static int
consume_source(const Pairing *pairing, int source, TxPairsConsumer consume, void *arg)
{
	TxCursor *other = pairing->sources[source];
	int first = source > 0 ? pairing->ends[source - 1] : 0;
	int count = pairing->ends[source] - first;
	const uint16 *rows = pairing->rows + first;
	uint16 base_rows[MAX_ROWS];
	uint16 newer_rows[MAX_ROWS];
	int npairs = 0;

	for (int i = 0; i < count; i++)
		if (likely(is_pair(pairing, rows[i])))
		{
			base_rows[npairs] = pairing->base->rows[pairing->base->position + rows[i]];
			newer_rows[npairs++] = other->rows[other->position + i];
		}
	if (npairs == 0)
		return 0;
	consume(arg, &(TxPairs){pairing->base->batch, other->batch, npairs, base_rows, newer_rows});
	drop_pairs(pairing, other, rows, count, npairs);
	return npairs;
}

bool
tx_take_pairs(TxCursor **cursors, int ncursors, TxPairsConsumer consume, void *arg)
{
	TxCursor *base = cursors[0];
	int npairs = 0;
	Pairing pairing;

	Assert(base->source.base && base->batch != NULL && base->rows != NULL);
	pairing.base = base;
	pairing.nrows = Min(base->end - base->position, MAX_ROWS);
	pairing.nsources = 0;
	for (int i = 1; i < ncursors && pairing.nrows > 0; i++)
		keep_to_loaded(&pairing, cursors[i]);
	base->paired_until = base->position + pairing.nrows;
	if (pairing.nrows == 0)
		return false;

	memcpy(pairing.prefixes, base->keys.prefixes + base->position, pairing.nrows * sizeof(int64));
	for (int i = 0; i < WINDOW; i++)
		pairing.prefixes[pairing.nrows + i] = PG_INT64_MAX;

	/* No count can wrap, and that of NO_ROW is never one. */
	memset(pairing.nnewer, 0, pairing.nrows * sizeof(uint16));
	pairing.nnewer[NO_ROW] = 2;
	for (int i = 1; i < ncursors; i++)
		if (cursors[i]->batch != NULL && !match_records(&pairing, cursors[i]))
			return false;
	for (int i = 0; i < pairing.nsources; i++)
		npairs += consume_source(&pairing, i, consume, arg);
	if (npairs > 0)
		drop_pairs(&pairing, base, NULL, pairing.nrows, npairs);
	return npairs > 0;
}
