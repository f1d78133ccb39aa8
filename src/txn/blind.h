/*
 * blind.h
 *	  Finds the lock holders for whom a commit of blind writes must wait.
 */
#ifndef TX_BLIND_H
#define TX_BLIND_H

#include "txn/locktable.h"
#include "txn/writeset.h"

typedef struct TxBlindCheck
{
	Relation rel;
	TxWriteSet *set;
	TxMemRun *records;			 /* all of the set's, if they are in memory; else NULL */
	TxVersion locks_version;	 /* prepared transactions up to here are not in the way */
	struct hashes_hash *cleared; /* locked hashes that the set is known not to have */

	/* What the last look under the gate could not decide. */
	TransactionId blocker;
	TxForeignLock *doubts;
	int ndoubts;
} TxBlindCheck;

/* With the gate held: true if nothing is in the way.  Reads no file and no catalog. */
extern bool tx_blind_is_clear(TxBlindCheck *check, const TxMeta *meta);

/* With no gate held: looks into what was in the way, and waits for it if need be. */
extern void tx_blind_resolve(TxBlindCheck *check);

#endif
