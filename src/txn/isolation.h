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

/* Lets a SERIALIZABLE reading write fail as early as it would on heap. */
extern void tx_declare_key_write(const TxKey *key);

/*
 * Both of the above for a whole write set, once it is published as this version.  `records` are all
 * of its records, or NULL if they are not all in memory.
 */
extern void tx_check_published_writes(Relation rel, TxWriteSet *set, const TxMemRun *records,
									  TxVersion version);

#endif
