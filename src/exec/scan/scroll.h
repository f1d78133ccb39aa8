/*
 * scroll.h
 *	  Rows kept for a cursor that has moved backward, with their TIDs.
 */
#ifndef TX_SCROLL_H
#define TX_SCROLL_H

#include "executor/tuptable.h"

typedef struct TxScroll TxScroll;

/* For rows of this virtual slot.  Spills to disk past work_mem. */
extern TxScroll *tx_scroll_begin(TupleTableSlot *slot);

/* Adds the slot's row after the last, and makes it the current one. */
extern void tx_scroll_append(TxScroll *scroll);

/* Moves one row and loads it into the slot.  False at either end, which is then the position. */
extern bool tx_scroll_move(TxScroll *scroll, bool forward);

extern void tx_scroll_end(TxScroll *scroll);

#endif
