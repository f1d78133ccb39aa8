/*
 * hash_filter.h
 *	  Drops rows that a hash join above the scan would find no partner for.
 *
 * The keys of the join's other side are tested a vector at a time, before other columns are
 * decoded.  Some rows may get through that the join then drops.  Keys are integers, dates or times.
 */
#ifndef TX_HASH_FILTER_H
#define TX_HASH_FILTER_H

#include "nodes/execnodes.h"

#include "merge/reader.h"

/*
 * Where the keys come from: the inner side's hash table, once it is built and if it is one batch;
 * or the outer side, which must be a txtable scan that gives the same rows every time.
 */
typedef struct TxJoinSide
{
	HashJoinState *join;
	bool outer;
	AttrNumber key; /* in the hash table's tuples, or in the outer scan's table */
} TxJoinSide;

typedef struct TxHashFilter TxHashFilter;

/* Tests the column `attno` of the scan that applies it. */
extern TxHashFilter *tx_hash_filter_create(const TxJoinSide *side, AttrNumber attno);

/* At each rescan, since the join may build another table. */
extern void tx_hash_filter_reset(TxHashFilter *filter);

/* As tx_row_filter_apply(). */
extern bool tx_hash_filter_apply(TxHashFilter *filter, TxSlice *slice);

#endif
