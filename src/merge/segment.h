/*
 * segment.h
 *	  The marks of some row groups of one file, in memory and as a string of bytes.
 */
#ifndef TX_SEGMENT_H
#define TX_SEGMENT_H

#include "lib/stringinfo.h"

#include "format/file.h"
#include "merge/bits.h"
#include "merge/source.h"

/* Their bitmaps take 32 kB. */
#define TX_SEGMENT_GROUPS 128

typedef enum TxMark
{
	TX_MARK_DEAD,	 /* a newer record of its key is whole, or a DELETE */
	TX_MARK_PATCHED, /* a newer record of its key is PARTIAL */
	TX_MARKS
} TxMark;

typedef struct TxGroupMarks
{
	uint64 *bits[TX_MARKS]; /* NULL if none is set */

	/* The keys of the patched records, if those are few, which spares decoding all.  Or NULL. */
	const struct TxSparseKeys *keys;
} TxGroupMarks;

static inline const uint64 *
tx_marked_rows(const TxGroupMarks *marks, TxMark mark)
{
	return marks->bits[mark] != NULL ? marks->bits[mark] : tx_no_bits;
}

/* How far the marks had come at some time, and which were set on the last way there. */
typedef struct TxMarkingStep
{
	TxVisibility seen;
	int nchanges; /* not kept for the oldest step */
	int32 *changes;
} TxMarkingStep;

typedef struct TxSegment
{
	const TxMergeSource *source;
	const TxFile *file;
	TxFileReader *reader;
	int first_group;
	int ngroups;
	MemoryContext context; /* for all that follows */
	List *steps;		   /* oldest first; NIL while nothing has been marked */
	int64 own_progress;	   /* see marks.c */

	/* Of the stored form that it was loaded from: its steps, and what may yet be added to it. */
	int nloaded_steps;
	int room_for_steps;
	int64 room_for_bytes;

	TxGroupMarks groups[TX_SEGMENT_GROUPS];
} TxSegment;

/* Starts a step, which then collects the changes. */
extern void tx_segment_begin_step(TxSegment *segment, const TxVisibility *seen);

/* False if it was set already. */
extern bool tx_segment_mark(TxSegment *segment, int offset, int row, TxMark mark);

/* Takes the newest step back.  It must not be the only one. */
extern void tx_segment_undo_step(TxSegment *segment);

/* After rows have been patched.  `keys` are those of the whole group, row after row. */
extern void tx_segment_keep_keys(TxSegment *segment, int offset, const TxKeyDesc *desc,
								 const Datum *keys);

typedef struct TxKeyedRow
{
	int row;
	const Datum *key;
} TxKeyedRow;

/* The same, given the keys of at least the rows that are newly patched, in any order. */
extern void tx_segment_add_keys(TxSegment *segment, int offset, const TxKeyDesc *desc,
								const TxKeyedRow *known, int nknown);

/* The keys of some patched rows, ascending.  Allocates in the current memory context. */
extern void tx_sparse_keys_read(const struct TxSparseKeys *sparse, const TxKeyDesc *desc,
								const uint16 *rows, int count, Datum *keys);

extern void tx_segment_store(const TxSegment *segment, StringInfo out);

/*
 * The bytes to add to those that were loaded, for the one step that has been taken since.  False if
 * that is not all that happened, or it is time to store the whole again.
 */
extern bool tx_segment_store_step(const TxSegment *segment, StringInfo out);

/* The marks then point into the data.  Given none, this clears them. */
extern void tx_segment_load(TxSegment *segment, char *data, size_t size);

#endif
