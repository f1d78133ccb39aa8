/*
 * lookup_batch.h
 *	  The whole rows of many ascending keys.  Those that lie in one row group are decoded together.
 */
#ifndef TX_LOOKUP_BATCH_H
#define TX_LOOKUP_BATCH_H

#include "merge/view.h"

#define TX_LOOKUP_BATCH_KEYS 1024

typedef struct TxLookupBatch TxLookupBatch;

/* Lives until the current memory context is reset.  The view must not change while keys wait. */
extern TxLookupBatch *tx_lookup_batch_create(TxView *view);

/* Keys are added only when all earlier ones have been taken, and must last until they are. */
extern void tx_lookup_batch_add(TxLookupBatch *batch, const Datum *key);

/*
 * The next key's row, without its hidden columns, or NULL if it is not live.  Lasts until the next
 * call, and may allocate in the current memory context.
 */
extern const TxRow *tx_lookup_batch_take(TxLookupBatch *batch);

#endif
