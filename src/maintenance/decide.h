/*
 * decide.h
 *	  Records how the commits that a flush passed have ended.  See txn/README.md.
 */
#ifndef TX_DECIDE_H
#define TX_DECIDE_H

#include "maintenance/job.h"

/* Returns whether it decided any. */
extern bool tx_decide(TxJob *job);

/*
 * Whether the bucket has files of an undecided commit that has committed.  A new base would lack
 * them, and whoever decides the commit may have been here already.  Ask with the bucket's lock.
 */
extern bool tx_bucket_awaits_decision(const TxTable *table, int bucket);

#endif
