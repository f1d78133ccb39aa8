/*
 * frame.h
 *	  What operators hand each other: up to TX_GROUP_ROWS rows, by column.
 *
 * A frame's columns are read when first asked for, so that a filter or a join that drops most rows
 * spares their decoding.  Its vectors are indexed by row, and valid only at the frame's live rows.
 * Expressions work on *dense* vectors instead, which have one entry for each row of a set.
 */
#ifndef TX_FRAME_H
#define TX_FRAME_H

#include "merge/reader.h"

typedef struct TxFrame TxFrame;

/* Some rows of a frame; at least one. */
typedef struct TxRowSet
{
	TxFrame *frame;
	int count;
	int first;			/* if rows is NULL: first .. first + count - 1 */
	const uint16 *rows; /* ascending */
	uint64 id;			/* no other set in this process has it */
} TxRowSet;

/* The vector must last until the frame is filled again. */
typedef const TxVector *(*TxColumnReader)(TxFrame *frame, int column);

struct TxFrame
{
	TxRowSet live;
	int ncolumns;
	const TxVector **columns; /* NULL until read */
	TxColumnReader read;	  /* NULL if the owner sets every column itself */
	void *owner;

	/* If the rows lie as they are stored: their batch, and each column's attribute number in it. */
	TxBatch *batch;
	const AttrNumber *attnos;
};

/* What one plan node's vectors may take, in bytes: work_mem, but no less than 8 MB. */
extern double tx_vector_budget(void);

extern void tx_frame_init(TxFrame *frame, int ncolumns, TxColumnReader read, void *owner);

/* A frame of every column of a table, which is filled from slices. */
extern void tx_frame_init_stored(TxFrame *frame, int natts);

/* These give the frame new contents, of which no column has been read. */
extern void tx_frame_fill(TxFrame *frame, int count, int first, const uint16 *rows);
extern void tx_frame_fill_from_slice(TxFrame *frame, const TxSlice *slice);

static inline const TxVector *
tx_frame_column(TxFrame *frame, int column)
{
	Assert(column >= 0 && column < frame->ncolumns);
	if (frame->columns[column] == NULL)
		frame->columns[column] = frame->read(frame, column);
	return frame->columns[column];
}

/* Statistics of the chunk that holds the column's rows, and maybe others.  False if it has none. */
extern bool tx_frame_stats(const TxFrame *frame, int column, TxChunkStats *stats);

/* The rows must be live ones of the frame, and last as long as the set. */
extern TxRowSet tx_rows_of(TxFrame *frame, int count, int first, const uint16 *rows);

static inline int
tx_row_at(const TxRowSet *set, int position)
{
	return set->rows != NULL ? set->rows[position] : set->first + position;
}

/* These allocate in the current memory context. */

/* The rows at these positions (ascending) of a set. */
extern TxRowSet tx_rows_subset(const TxRowSet *set, const uint16 *positions, int count);

/* A dense vector.  A numeric one comes as decimals if it can. */
extern const TxVector *tx_rows_column(const TxRowSet *set, int column, Oid type);

#endif
