/*
 * layered.h
 *	  Batches of rows that take each column from one of a few stored records.
 *
 * Most PARTIAL records just overwrite the columns that they name.  Such a row is noted as a list of
 * layers, and no value is read or copied until its column is asked for.
 */
#ifndef TX_LAYERED_H
#define TX_LAYERED_H

#include "merge/pool.h"

#define TX_MAX_LAYERS 4

typedef struct TxLayer
{
	TxBatch *batch;
	int index;
	const bytea
		*mask; /* what it sets in the layers before it; NULL for nothing, and in the first */
} TxLayer;

/* It comes with one reference, and has the folder's columns; the others are NULL. */
extern TxBatch *tx_batch_for_layered(TxBatchPool *pool, const TxFolder *folder);

/* For so many rows, whose layers are in the same batches.  A new batch has room for any pairs. */
extern bool tx_layered_has_room(const TxBatch *batch, int nrows);

/* These borrow batches, which must not have been packed yet.  Rows are added before any is read. */
struct TxPairs;
extern void tx_batch_add_layered(TxBatch *batch, const TxLayer *layers, int nlayers, int32 nfolded);
extern void tx_batch_add_pairs(TxBatch *batch, const struct TxPairs *pairs, const bytea *mask);

/* For batch.c.  Only the entries of `rows` need be valid, unless that is NULL. */
extern const TxVector *tx_layered_column(TxBatch *batch, AttrNumber attno, const uint16 *rows,
										 int nrows);
extern void tx_layered_origin(TxBatch *batch, int index, TxOrigin *origin);
extern void tx_layered_return_batches(TxBatch *batch);

#endif
