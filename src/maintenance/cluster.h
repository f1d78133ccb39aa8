/*
 * cluster.h
 *	  Merges delta files into larger ones, keeping every record.
 *
 * Only neighbours in a bucket's list are merged, and never across a base.  So no delta straddles a
 * base, history stays apart from current files, and expiry can drop whole files.  The files of
 * undecided commits are left out, as if they were not there.
 */
#ifndef TX_CLUSTER_H
#define TX_CLUSTER_H

#include "maintenance/job.h"

typedef enum TxClusterMode
{
	TX_CLUSTER_TIERED, /* one merge, of files of like size */
	TX_CLUSTER_ALL	   /* until no small files are left to merge */
} TxClusterMode;

/* How many files like these one merge may read, within maintenance_work_mem. */
extern int tx_fan_in(const TxSchema *schema, const TxFile *files, int nfiles);

/* How many files the next merge would take; zero if there is none. */
extern int tx_cluster_candidates(const TxSchema *schema, const TxManifest *manifest, int bucket,
								 TxClusterMode mode);

/* Returns whether it merged anything. */
extern bool tx_cluster_bucket(TxJob *job, int bucket, TxClusterMode mode);

/*
 * Within a task on the bucket: merges its current deltas until they can all be read at once.  The
 * task's view still ends at the version where it did.
 */
extern void tx_cluster_for_compaction(TxTask *task, int bucket);

#endif
