/*
 * gaps.h
 *	  Lets reads in key order jump over the deleted keys at their start, as at the head of a queue.
 *
 * A gap is a range of keys, from a read's starting bound on, in which some view had no live row.
 * A later view cuts it short at the first key that has been written since, and then extends it up
 * to its own first live row.  Each backend keeps its own gaps, since its snapshots move forward.
 */
#ifndef TX_GAPS_H
#define TX_GAPS_H

#include "merge/reader.h"

/* A read that passes so many deleted keys before its first row should call for a gap. */
#define TX_GAP_MIN_KEYS 64

/* Has later reads with this spec's bucket, direction and starting bound keep a gap. */
extern void tx_gap_start(const TxView *view, const TxReadSpec *spec);

/* Moves the spec's starting bound past its gap; false if it has none.  Allocates, and frees
 * nothing. */
extern bool tx_gap_skip(TxView *view, TxReadSpec *spec);

#endif
