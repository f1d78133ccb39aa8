/*
 * bounds.h
 *	  Finds where each row's partition, peers and window frame lie in a sorted table.
 */
#ifndef TX_WINDOW_BOUNDS_H
#define TX_WINDOW_BOUNDS_H

#include "exec/sort/table.h"

/* Places start .. end - 1.  From one row to the next, neither falls. */
typedef struct TxPlaces
{
	int start;
	int end;
} TxPlaces;

typedef struct TxWindowBounds
{
	/* Of the rows at places first .. first + count - 1.  An empty frame has start == end. */
	int first;
	int count;
	TxPlaces partitions[TX_GROUP_ROWS];
	TxPlaces peers[TX_GROUP_ROWS];
	TxPlaces frames[TX_GROUP_ROWS];

	/* The rest is private. */
	const TxSortTable *table;
	int npartition_keys;
	int npeer_keys;
	int options;
	int64 start_offset; /* from the row; negative if it precedes */
	int64 end_offset;
} TxWindowBounds;

/* Whether it knows frames with these FRAMEOPTIONs and offsets. */
extern bool tx_window_frame_is_known(int options, Node *start_offset, Node *end_offset);

extern TxWindowBounds *tx_window_bounds_create(const WindowAgg *plan, int npartition_keys,
											   int npeer_keys);
extern void tx_window_bounds_begin(TxWindowBounds *bounds, const TxSortTable *table);

/* Moves on to the next `count` rows. */
extern void tx_window_bounds_advance(TxWindowBounds *bounds, int count);

#endif
