/*
 * isolation.h
 *	  What REPEATABLE READ and SERIALIZABLE ask of writers.
 */
#ifndef TX_ISOLATION_H
#define TX_ISOLATION_H

#include "txn/keyaccess.h"
#include "txn/writeset.h"

/* At those levels, raises 40001 if a commit that the snapshot does not see wrote the key. */
extern void tx_check_first_writer(TxKey *key);

/* Waits for the key's lock, keeps it as a writer, and then makes that check. */
extern void tx_lock_as_first_writer(TxKey *key, LockTupleMode mode);

/* The check for a blind record, at its statement.  It waits for no one; the commit checks again. */
extern void tx_check_blind_write(Relation rel, TxWriteSet *set, const TxRow *row);

/* Lets a SERIALIZABLE reading write fail as early as it would on heap. */
extern void tx_declare_key_write(const TxKey *key);

/*
 * All of the above for a whole write set, once it is published as this version.  `records` are all
 * of its records, or NULL if they are not all in memory.
 */
extern void tx_check_published_writes(Relation rel, TxWriteSet *set, const TxMemRun *records,
									  TxVersion version);

extern void tx_isolation_end_transaction(void);

#endif
