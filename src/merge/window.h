/*
 * window.h
 *	  Merges a range of keys at once, for reads in no order.
 *
 * The queue pays for every change of source, which is once in a few rows when deltas are spread
 * over a base.  Here the oldest source is the anchor: the other sources' records are placed in its
 * batch by searching, and its untouched rows are never visited.
 */
#ifndef TX_WINDOW_H
#define TX_WINDOW_H

#include "merge/cursor.h"
#include "merge/resolve.h"

typedef struct TxWindow TxWindow;

/* Cheap.  Lives in the current memory context. */
extern TxWindow *tx_window_create(TxSlices *slices, TxResolver *resolver);

/* The cursors are all that have not ended; the first has the lowest key, and starts that key. */
extern bool tx_window_applies(TxWindow *window, TxCursor *const *cursors, int ncursors);

/*
 * Settles every key below the first at which some cursor's batch ends, and moves the cursors there.
 * Returns false if there is no such key, though it may still have loaded cursors.
 */
extern bool tx_window_merge(TxWindow *window, TxCursor *const *cursors, int ncursors);

#endif
