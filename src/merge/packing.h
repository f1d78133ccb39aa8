/*
 * packing.h
 *	  Brings a row group's live rows to its front, by swapping the few others with the last of them.
 *
 * A list of the live rows would cost its reader something for each row of each column.  Swaps cost
 * only for the dead.  They are their own inverse, so one mapping serves in both directions.
 */
#ifndef TX_PACKING_H
#define TX_PACKING_H

#include "merge/bits.h"

typedef struct TxPacking
{
	const uint64 *live; /* by stored row */
	int count;
	int nswaps;
	uint16 *holes;	  /* ascending, and below `count` */
	uint16 *fillers;  /* ascending, from `count` on */
	uint16 *partners; /* by row; set only for those */
} TxPacking;

/* `count` of the bits are set, and they must last.  In the current memory context; NULL if a list
 * would cost less. */
extern TxPacking *tx_packing_create(const uint64 *live, int nrows, int count);

/* Changes a vector of the whole group in place. */
extern void tx_packing_apply(const TxPacking *packing, TxVector *vector);

static inline int
tx_packing_map(const TxPacking *packing, int row)
{
	return tx_bit_is_set(packing->live, row) == (row < packing->count) ? row :
																		 packing->partners[row];
}

/* Both lists ascend, and they may be the same. */
extern void tx_packing_map_rows(const TxPacking *packing, const uint16 *rows, int count,
								uint16 *mapped);

#endif
