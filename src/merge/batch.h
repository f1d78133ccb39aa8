/*
 * batch.h
 *	  Up to TX_GROUP_ROWS rows whose columns are decoded when first asked for.
 */
#ifndef TX_BATCH_H
#define TX_BATCH_H

#include "format/file.h"
#include "merge/view.h"

typedef struct TxBatch
{
	TxSchema *schema;
	MemoryContext context; /* lives as long as the batch; consumers may allocate in it */
	int nrows;

	/*
	 * A row group, so that the file's statistics describe all nrows rows; or NULL, for rows from
	 * memory and folded rows.  The rows need not be in the file's order: see tx_batch_stored_row().
	 */
	TxFileReader *file;
	int group;

	struct TxBatchState *state; /* private to the merge */
} TxBatch;

extern const TxVector *tx_batch_column(TxBatch *batch, AttrNumber attno);

/* The same, but only the entries of `rows` (ascending) need be valid. */
extern const TxVector *tx_batch_column_rows(TxBatch *batch, AttrNumber attno, const uint16 *rows,
											int nrows);

/* The number in the file's group of a row of the batch, and the other way round. */
extern int tx_batch_stored_row(const TxBatch *batch, int index);

/*
 * Makes the statistics of a row group's column those of the batch's first `count` rows, if those
 * are its live ones, the statistics have a sum, and few values must be read for that.  Else leaves
 * them.
 */
extern void tx_batch_narrow_stats(TxBatch *batch, AttrNumber attno, int count, TxChunkStats *stats);

/* As tx_file_search_column(), for a batch that is a row group. */
extern int tx_batch_search_column(TxBatch *batch, AttrNumber attno, const char *needle, int length,
								  uint16 *rows);

/* Every column of one row, and its row number.  Values live as long as the batch. */
extern void tx_batch_row(TxBatch *batch, int index, TxRow *row);

extern void tx_batch_origin(TxBatch *batch, int index, TxOrigin *origin);

/* Keeps a batch past the reader's next step.  It ends with the reader in any case. */
extern void tx_batch_retain(TxBatch *batch);
extern void tx_batch_release(TxBatch *batch);

#endif
