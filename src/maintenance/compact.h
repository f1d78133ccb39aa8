/*
 * compact.h
 *	  Merges a bucket's base and its flushed deltas into a new base.
 *
 * The new base has the version of its newest delta.  The old base and the deltas stay in the
 * manifest, as history, until expiry drops them.  A base lacks the commits that are undecided, and
 * is dropped if one of them that wrote to its bucket commits.
 */
#ifndef TX_COMPACT_H
#define TX_COMPACT_H

#include "maintenance/job.h"

/* Returns whether it made a base. */
extern bool tx_compact_bucket(TxJob *job, int bucket);

#endif
