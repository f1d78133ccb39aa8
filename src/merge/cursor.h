/*
 * cursor.h
 *	  A place in one source, which moves forward over the records that count.
 *
 * A cursor that comes to a row group does not decode it.  Until it is loaded it has no batch, and
 * its key is the footer's: a lower bound on the next record's.
 */
#ifndef TX_CURSOR_H
#define TX_CURSOR_H

#include "merge/pool.h"
#include "merge/range.h"

/* What the cursors of one merge share. */
typedef struct TxCursorShared
{
	TxView *view;
	const TxKeyDesc *desc;
	TxReadSpec spec; /* its stats are never NULL */
	TxBatchPool *pool;
} TxCursorShared;

typedef struct TxCursor
{
	int64 prefix;
	const Datum *key;  /* NULL at the end */
	TxVersion version; /* below any record's while not loaded */

	TxBatch *batch;
	int position;
	int end;
	const int64 *prefixes;
	const Datum *keys;	   /* row after row */
	const Datum *versions; /* if they vary */
	const bool *hidden;	   /* NULL if all count */

	const TxCursorShared *shared;
	TxMergeSource source;

	/* In files: its first group is the one that comes next, or is loaded. */
	TxFileRange range;

	/* In a run: what comes after the batch. */
	int place;
	int end_place;
	int next_index;
	int covered; /* how far the run's order went when those places were found */
	int batch_rows;
} TxCursor;

extern void tx_cursor_start(TxCursor *cursor, const TxCursorShared *shared,
							const TxMergeSource *source);

/* Decodes the group's keys, and moves on if none counts. */
extern void tx_cursor_load(TxCursor *cursor);

/*
 * For a cursor that is not loaded: if every record of the group counts, is alone with its key and
 * comes before the rival's key (if there is a rival), moves past the group and returns its batch.
 */
extern TxBatch *tx_cursor_take_group(TxCursor *cursor, const TxCursor *rival);

/* Where the records from here on stop being so. */
extern int tx_cursor_alone_until(const TxCursor *cursor, const TxCursor *rival);

/* The first position from here on that is not before this key, or the batch's end. */
extern int tx_cursor_search(const TxCursor *cursor, int from, int64 prefix, const Datum *key);

extern void tx_cursor_next_batch(TxCursor *cursor);

static inline const Datum *
tx_cursor_key_at(const TxCursor *cursor, int position)
{
	return cursor->keys + position * cursor->shared->desc->ncolumns;
}

static inline int
tx_compare_prefixed(const TxKeyDesc *desc, int64 a_prefix, const Datum *a, int64 b_prefix,
					const Datum *b)
{
	if (a_prefix != b_prefix)
		return a_prefix < b_prefix ? -1 : 1;
	return desc->prefix_is_key ? 0 : tx_key_compare(desc, a, b, desc->ncolumns);
}

/* Moves to the first record that counts from this position of the batch on. */
static inline void
tx_cursor_move(TxCursor *cursor, int position)
{
	while (cursor->hidden != NULL && position < cursor->end && cursor->hidden[position])
		position++;
	if (position >= cursor->end)
	{
		tx_cursor_next_batch(cursor);
		return;
	}
	cursor->position = position;
	cursor->prefix = cursor->prefixes[position];
	cursor->key = tx_cursor_key_at(cursor, position);
	if (cursor->versions != NULL)
		cursor->version = DatumGetInt64(cursor->versions[position]);
}

#endif
