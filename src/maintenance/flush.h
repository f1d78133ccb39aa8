/*
 * flush.h
 *	  Moves settled commits out of the log: their rows to delta files, their facts to the history.
 */
#ifndef TX_FLUSH_H
#define TX_FLUSH_H

#include "maintenance/job.h"

/* Stops at the first commit in flight.  Returns whether it flushed any. */
extern bool tx_flush(TxJob *job);

/* Writes the tail records of the table's settled commits into the task's storage, as deltas. */
extern void tx_flush_tail(TxTask *task, const TxTable *table, TxEdit *edit);

#endif
