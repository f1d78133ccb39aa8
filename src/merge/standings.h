/*
 * standings.h
 *	  Which records of a bucket's older files have lost, under an engine that chooses among rows.
 *
 * The versioned and first_row engines make every record PARTIAL, so marks leave them all to be
 * merged by each scan.  But if each key's row comes out as one of its records, one merge can serve
 * all scans.  A key that no later record touches then has the row that its standings say.
 */
#ifndef TX_STANDINGS_H
#define TX_STANDINGS_H

#include "merge/reader.h"
#include "merge/segment.h"

typedef struct TxStandings TxStandings;

/*
 * For the oldest of one bucket's sources, in the current memory context.  NULL if they would not
 * pay, or some row is made of several records.  That does not depend on what the cache holds.
 */
extern TxStandings *tx_standings_find(TxView *view, const List *sources, TxReadStats *stats);

/* They cover exactly the view's records up to this version. */
extern TxVersion tx_standings_version(const TxStandings *standings);

extern bool tx_standings_cover(const TxStandings *standings, const TxMergeSource *source);

/* For each of its groups, the records that are no rows.  May be in the current memory context. */
extern const TxRowBits *tx_standings_losers(TxStandings *standings, const TxSegment *segment);

#endif
