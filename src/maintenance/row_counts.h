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

#include "format/file.h"

/* Counts inserted rows as changes, but not as more live rows. */
extern void tx_count_upserts(Relation rel, int count);

/* Counts what was read from the files of a table or a tree as blocks, for pg_statio_*. */
extern void tx_count_file_reads(Relation rel, const TxFileMeter *meter);

/* Goes by the manifest, and reads no file. */
extern void tx_correct_row_counts(Relation rel);

#endif
