/*
 * rebucket.h
 *	  Writes every version that a table serves into a storage whose keys lie in other buckets.
 */
#ifndef TX_REBUCKET_H
#define TX_REBUCKET_H

#include "maintenance/job.h"
#include "maintenance/refit.h"

/*
 * `old` shows all commits of the job's original table, and no own writes.  The task's storage has
 * their history and tags already, and no files.  Returns whether it should be compacted.
 */
extern bool tx_rebucket(TxTask *task, const TxView *old, TxRefit *refit);

#endif
