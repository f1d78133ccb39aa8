/*
 * write.h
 *	  Keeps indexes up with writes that hold their row's lock, and keeps unique ones unique.
 *
 * All of these allocate in the current memory context.
 */
#ifndef TX_INDEX_WRITE_H
#define TX_INDEX_WRITE_H

#include "index/entry.h"
#include "txn/keyaccess.h"

/*
 * For a row that is about to be written; either may be NULL.  Waits for those who write the same
 * unique values, and raises 23505.  The rows must not be results of keyaccess.h, which this uses.
 */
extern void tx_indexes_replace_row(Relation rel, TxIndexes *indexes, const TxRow *old,
								   const TxRow *new, CommandId command);

/* The indexes in which a duplicate only sends ON CONFLICT back to look again. */
typedef struct TxLenience
{
	bool all;
	List *oids;
} TxLenience;

static inline bool
tx_is_lenient(const TxLenience *lenience, Oid index)
{
	return lenience->all || list_member_oid(lenience->oids, index);
}

/* The same for a new row, but false, with nothing written, at a duplicate in one of those. */
extern bool tx_indexes_try_insert(Relation rel, TxIndexes *indexes, const TxRow *row,
								  CommandId command, const TxLenience *lenience);

/*
 * The newest row that has these values in a unique index, or NULL.  Waits for its writers, and
 * locks nothing.  `row_key` is set for the row.
 */
extern const TxRow *tx_index_find_row(Relation rel, TxIndex *index, const Datum *values,
									  const bool *isnull, TxKey *row_key);

/* Adds an entry, or its deletion, to the write set of the index's tree, with no lock and no check.
 */
extern void tx_index_put(const TxIndex *index, const TxIndexEntry *entry, uint8 flags,
						 CommandId command);

#endif
