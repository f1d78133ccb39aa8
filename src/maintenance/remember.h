/*
 * remember.h
 *	  The files in which a base keeps its remembered deletes.
 */
#ifndef TX_REMEMBER_H
#define TX_REMEMBER_H

#include "maintenance/job.h"

/* No commit that the task's view lacks is older than this.  Refreshes the task. */
extern TimestampTz tx_earliest_unseen_commit(TxTask *task);

/* Gives the base the deletes that the view remembers, and that hold for commits from `from` on. */
extern void tx_write_remembered(TxTask *task, TxView *view, int bucket, TimestampTz from,
								TxBase *base);

/* Notes that none of the deletes in the file holds past that time. */
extern void tx_remembered_set_lapse(TxFile *file, TimestampTz until);

/* When a compaction could next drop a whole file of them; DT_NOEND if never.  The base may be NULL.
 */
extern TimestampTz tx_remembered_lapse_at(const TxBase *base);

#endif
