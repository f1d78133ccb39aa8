/*
 * sorter.h
 *	  Sorts any number of committed records into the files of each bucket.
 *
 * It keeps to maintenance_work_mem.  Runs are files in the task's storage that need no WAL, and are
 * gone when the sort ends.
 */
#ifndef TX_SORTER_H
#define TX_SORTER_H

#include "maintenance/job.h"

typedef struct TxSorter TxSorter;

/* Lives in a child of the current memory context, until it is ended. */
extern TxSorter *tx_sorter_begin(TxTask *task);

/* The records of one key come oldest first, but for this: versions may fall across a break. */
extern void tx_sorter_add(TxSorter *sorter, const TxRow *record);
extern void tx_sorter_break(TxSorter *sorter);

extern int64 tx_sorter_count(const TxSorter *sorter);

/* Each publishes the files.  For a base, which every bucket gets, keys must be unique. */
extern void tx_sorter_end_as_deltas(TxSorter *sorter);

/* The second has its remembered deletes, none of which holds past `until`. */
extern void tx_sorter_end_as_base(TxSorter *rows, TxSorter *deletes, TimestampTz until,
								  TxVersion version);

#endif
