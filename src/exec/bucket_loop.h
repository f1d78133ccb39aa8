/*
 * bucket_loop.h
 *	  Runs a plan once for each part of its tables: each bucket, or each key range of a bucket.
 *
 * The child is an aggregate over one txtable scan, or a join of two.  The planner has shown that
 * rows of different parts never meet, so the results of the runs add up to the whole, while each
 * needs memory for one part only.  In a parallel plan, processes take parts in turn.
 */
#ifndef TX_BUCKET_LOOP_H
#define TX_BUCKET_LOOP_H

#include "nodes/extensible.h"

typedef enum TxLoopKind
{
	TX_LOOP_GROUP,
	TX_LOOP_JOIN
} TxLoopKind;

typedef struct TxLoopSpec
{
	TxLoopKind kind;
	int nbuckets;
	int nranges;		 /* how many to cut a bucket into, going by the last scan's table */
	int nprefix;		 /* rows that agree in so many key columns stay in one range */
	bool across_buckets; /* a part is one key range of every bucket */
} TxLoopSpec;

/* How many series of ranges there are. */
static inline int
tx_loop_lanes(const TxLoopSpec *spec)
{
	return spec->across_buckets ? 1 : spec->nbuckets;
}

/* The spec as a node's private data. */
extern List *tx_loop_spec_to_list(const TxLoopSpec *spec);

/* For a plan with that private data, whose scan tuple is its child's output. */
extern const CustomScanMethods *tx_loop_methods(List *spec);

extern void tx_loop_register(void);

#endif
