/*
 * ascent.h
 *	  Spares a statement that changes many rows what it need not ask about each.
 *
 * A scan yields each bucket's keys mostly in rising order.  While a table has no own writes but the
 * statement's, a key above all of its bucket's so far has none.
 */
#ifndef TX_ASCENT_H
#define TX_ASCENT_H

#include "txn/keyaccess.h"

/* It starts as zeros, but for the context. */
typedef struct TxAscent
{
	MemoryContext context;
	uint64 storage_id;
	int64 nkeys;
	int64 nwrites;	  /* that the write set should have */
	Datum **greatest; /* by bucket; NULL once the write set has any other */
	Snapshot snapshot;
	TxVersion seen; /* it sees every version up to this */
} TxAscent;

/* Before each key is locked.  Sets its is_unwritten, if that is certain. */
extern void tx_ascent_reach(TxAscent *ascent, TxKey *key);

/* After one record of that key was written. */
static inline void
tx_ascent_count_write(TxAscent *ascent)
{
	ascent->nwrites++;
}

/* With the key locked: true only if the snapshot, which is the statement's, sees every commit. */
extern bool tx_ascent_sees_all(TxAscent *ascent, const TxKey *key, Snapshot snapshot);

#endif
