/*
 * buckets.h
 *	  How evenly a table's rows lie in its buckets, and whether those are of a good size.
 */
#ifndef TX_BUCKETS_H
#define TX_BUCKETS_H

#include "txn/table.h"

/* Of the current files.  Rows that are still in the tail are in none. */
typedef struct TxBucketWeight
{
	int64 base_rows;
	int64 delta_rows;
	int files;
	int64 bytes;
	double skew;		/* its records over the mean of all buckets */
	const char *advice; /* or NULL */
} TxBucketWeight;

/* One for each bucket, in order. */
extern List *tx_weigh_buckets(const TxTable *table);

/* How many buckets to ask for, if so many bytes of files are too much for nbuckets; else zero. */
extern int tx_advise_more_buckets(int64 bytes, int nbuckets);

#endif
