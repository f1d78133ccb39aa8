/*
 * finder.h
 *	  Finds the places of many key prefixes among the rows of a cursor's batch.
 */
#ifndef TX_FINDER_H
#define TX_FINDER_H

#include "merge/cursor.h"

typedef struct TxFinder TxFinder;

/* For a cursor on files with unique keys.  Lives in the current memory context. */
extern TxFinder *tx_finder_create(const TxCursor *anchor);

/* Says how many searches are about to be made in the anchor's present batch. */
extern void tx_finder_expect(TxFinder *finder, int searches);

/*
 * For each position of the cursor up to `end`: the first row from the anchor's position on whose
 * prefix is not below its own.  Row `last` must be one.  The result lasts until the next call.
 */
extern const uint16 *tx_finder_places(TxFinder *finder, const TxCursor *cursor, int end, int last);

#endif
