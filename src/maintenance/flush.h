/*
 * flush.h
 *	  Moves commits out of the log: their rows to delta files, their facts to the history.
 */
#ifndef TX_FLUSH_H
#define TX_FLUSH_H

#include "maintenance/job.h"

/*
 * Stops at the first commit in flight, unless that has been so for long; then it is passed, and
 * left undecided.  Decides those that have ended.  Returns whether it did anything.
 */
extern bool tx_flush(TxJob *job);

#endif
