/*
 * cursor.h
 *	  A place in one source, which moves forward over the records that count.
 *
 * A cursor that comes to a row group does not decode it.  Until it is loaded it has no batch, and
 * its key is the footer's: a lower bound on the next record's.  Given marks, it stops only at the
 * records that are PARTIAL or patched.
 */
#ifndef TX_CURSOR_H
#define TX_CURSOR_H

#include "merge/keys.h"
#include "merge/marks.h"
#include "merge/range.h"
#include "merge/slices.h"

/* What the cursors of one merge share. */
typedef struct TxCursorShared
{
	TxView *view;
	const TxKeyDesc *desc;
	TxReadSpec spec; /* its stats are never NULL */
	TxBatchPool *pool;

	/* With a marker, records that are rows as they lie go straight to the slices. */
	TxMarker *marker;
	TxSlices *slices;
	TxPartialsUse partials;
} TxCursorShared;

typedef struct TxCursor
{
	int64 prefix;
	const Datum *key;  /* NULL at the end */
	TxVersion version; /* below any record's while not loaded */

	/* Positions number the records of the batch that the cursor stops at. */
	TxBatch *batch;
	int position;
	int end;
	const uint16 *rows;		   /* by position; NULL if it stops at all, and has no marks */
	TxBatchKeys keys;		   /* by position */
	const TxVersion *versions; /* by row, if they vary */
	int paired_until;		   /* the records before this position are in no pair; see pairs.h */

	const TxCursorShared *shared;
	TxMergeSource source;

	/* In files: its first group is the one that comes next, or is loaded. */
	TxFileRange range;
	TxFileMarks *marks; /* or NULL */

	/* In a run: what comes after the batch. */
	int place;
	int end_place;
	int next_index;
	int covered; /* how far the run's order went when those places were found */
	int batch_rows;
	const TxRecord *last_taken;
} TxCursor;

extern void tx_cursor_start(TxCursor *cursor, const TxCursorShared *shared,
							const TxMergeSource *source);

/* Decodes the group's keys, and moves on if none counts. */
extern void tx_cursor_load(TxCursor *cursor);

/*
 * For a cursor that is not loaded: if every record of the group counts, and none can meet another
 * of its key in this cursor or the rival (if there is one), moves past the group and returns its
 * batch.
 */
extern TxBatch *tx_cursor_take_group(TxCursor *cursor, const TxCursor *rival);

/* Of a group's records, those that count and are neither dead nor a DELETE; and some of those. */
typedef struct TxGroupKinds
{
	TxRowBits alive;
	TxRowBits partials;
	TxRowBits patched;
} TxGroupKinds;

/*
 * Instead of loading a cursor that has marks; tx_cursor_next_batch() must follow.  The cursor has
 * the group's batch meanwhile, at least if the source may have PARTIAL records.
 */
extern void tx_cursor_survey_group(TxCursor *cursor, TxGroupKinds *kinds);

/*
 * Or, where the marks tell all: passes some groups of whole records, and returns how many of those
 * are patched and not dead.  Returns -1 if the group must be surveyed.
 */
extern int64 tx_cursor_pass_plain_groups(TxCursor *cursor);

/* Where the records from here on stop being alone with their keys, or next to each other. */
extern int tx_cursor_alone_until(const TxCursor *cursor, const TxCursor *rival);

extern void tx_cursor_next_batch(TxCursor *cursor);

/* Puts one position's record at another.  Only under marks are the cursor's arrays its own. */
extern void tx_cursor_copy_record(TxCursor *cursor, int from, int to);

static inline const Datum *
tx_cursor_key_at(const TxCursor *cursor, int position)
{
	return cursor->keys.keys + position * cursor->shared->desc->ncolumns;
}

static inline int
tx_cursor_row(const TxCursor *cursor, int position)
{
	return cursor->rows != NULL ? cursor->rows[position] : position;
}

static inline TxVersion
tx_cursor_version_at(const TxCursor *cursor, int position)
{
	return cursor->versions != NULL ? cursor->versions[tx_cursor_row(cursor, position)] :
									  cursor->source.version;
}

/* The first position from here on that is not before this key, or the end. */
static inline int
tx_cursor_search(const TxCursor *cursor, int from, int64 prefix, const Datum *key)
{
	return tx_keys_search(cursor->shared->desc, &cursor->keys, from, cursor->end, prefix, key);
}

static inline void
tx_cursor_move(TxCursor *cursor, int position)
{
	if (position >= cursor->end)
	{
		tx_cursor_next_batch(cursor);
		return;
	}
	/* Among hundreds of cursors, the processor cannot tell that this one's keys come in order. */
	__builtin_prefetch((const char *) &cursor->keys.prefixes[position] + TX_CACHE_LINE);
	cursor->position = position;
	cursor->prefix = cursor->keys.prefixes[position];
	cursor->key = tx_cursor_key_at(cursor, position);
	cursor->version = tx_cursor_version_at(cursor, position);
}

#endif
