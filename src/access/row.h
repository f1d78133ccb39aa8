/*
 * row.h
 *	  Steps that the callbacks on single rows share.
 */
#ifndef TX_ACCESS_ROW_H
#define TX_ACCESS_ROW_H

#include "executor/tuptable.h"

#include "merge/unread.h"
#include "txn/keyaccess.h"

/*
 * Switches to an empty memory context for one row's work, and returns the caller's.  Not for use
 * across anything that may run a user's query.
 */
extern MemoryContext tx_row_context_enter(void);

/* Gives a row that was just written a TID: a real one if a trigger or RETURNING may use it. */
extern void tx_name_new_row(Relation rel, const TxRow *row, TupleTableSlot *slot);
extern void tx_name_deleting_row(Relation rel, const TxRow *row, TupleTableSlot *slot);
extern void tx_name_updated_row(Relation rel, const TxRow *row, const TxUnread *unread,
								TupleTableSlot *slot);

/*
 * Returns the key's newest row, not locked; or NULL, and then the key stays locked, since nothing
 * else would stop a second insertion.  Unless `whole`, the row has only its key.
 */
extern const TxRow *tx_find_or_claim_key(TxKey *key, bool whole);

/* Locks a key that must not be live, or raises 23505.  The hint may be NULL. */
extern void tx_claim_key(TxKey *key, const char *hint);

#endif
