/*
 * batch.h
 *	  Collects changes of one table, and writes them to the WAL.
 */
#ifndef TX_CHANGELOG_BATCH_H
#define TX_CHANGELOG_BATCH_H

#include "lib/stringinfo.h"

#include "txn/table.h"

typedef struct TxChangeBatch
{
	Relation rel;
	const TxSchema *schema;
	Bitmapset *identity; /* attribute numbers */

	/* The rest is private. */
	MemoryContext context;
	StringInfoData changes;
	struct TxPlacedChange *places;
	int count;
	int capacity;
} TxChangeBatch;

/* The columns of an old row that decoding gives. */
extern Bitmapset *tx_identity_columns(Relation rel);

/* All its memory is in the current context, and is left to that. */
extern void tx_change_batch_begin(TxChangeBatch *batch, Relation rel);

/*
 * Either row may be NULL; the old one needs only the identity's columns.  Changes that share a WAL
 * record are put in order of `position`, and keep their own order where that is the same.
 */
extern void tx_change_batch_add(TxChangeBatch *batch, const TxRow *old, const TxRow *new,
								int64 position);
extern void tx_change_batch_flush(TxChangeBatch *batch);

#endif
