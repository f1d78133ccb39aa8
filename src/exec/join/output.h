/*
 * output.h
 *	  The frames of a join, whose columns are gathered when first asked for.
 *
 * As long as no probe row comes out twice, a frame numbers its rows as the probe side's frame does,
 * and hands on that frame's vectors.  So through a chain of joins a column is never copied, and is
 * decoded only for the rows that are left when it is read.
 */
#ifndef TX_JOIN_OUTPUT_H
#define TX_JOIN_OUTPUT_H

#include "exec/join/table.h"

typedef struct TxJoinOutput
{
	TxFrame frame;
	TxJoinTable *table;
	MemoryContext context; /* lasts for one frame */

	TxFrame *input;					/* NULL if the probe side's columns are NULL */
	bool aligned;					/* the rows are numbered as the input's */
	bool missing;					/* some rows have no partner */
	int count;						/* if not aligned: how many rows there were at first */
	uint16 sources[TX_GROUP_ROWS];	/* the input's row for each; if aligned, the live rows */
	uint32 partners[TX_GROUP_ROWS]; /* the table's */
} TxJoinOutput;

extern TxJoinOutput *tx_join_output_create(TxJoinTable *table, int ncolumns);

/*
 * These fill the frame.  A pair is a position in `input` and a row of the table.  Columns that have
 * not been read may afterwards be valid only for the rows that came out; unless the pairs were
 * unordered, so the others must be the last use of the input.
 */
extern TxFrame *tx_join_output_unordered(TxJoinOutput *output, const TxRowSet *input,
										 const uint16 *positions, const uint32 *rows, int count);

/* The positions rise.  With `others`, the rest of the input comes too, with no partners. */
extern TxFrame *tx_join_output_rising(TxJoinOutput *output, const TxRowSet *input,
									  const uint16 *positions, const uint32 *rows, int count,
									  bool others);

/* Rows of one side alone.  The positions rise. */
extern TxFrame *tx_join_output_probe_rows(TxJoinOutput *output, const TxRowSet *input,
										  const uint16 *positions, int count);
extern TxFrame *tx_join_output_build_rows(TxJoinOutput *output, const uint32 *rows, int count);

#endif
