/*
 * row_counts.h
 *	  Keeps the cumulative statistics' counts of live and dead rows near the truth.
 *
 * A blind upsert cannot know whether it adds a row, so it is taken to add none.  Maintenance learns
 * how many rows there can be, and brings the counts within those bounds.
 */
#ifndef TX_ROW_COUNTS_H
#define TX_ROW_COUNTS_H

#include "utils/relcache.h"

/* Counts inserted rows as changes, but not as more live rows. */
extern void tx_count_upserts(Relation rel, int count);

/* Goes by the manifest, and reads no file. */
extern void tx_correct_row_counts(Relation rel);

#endif
