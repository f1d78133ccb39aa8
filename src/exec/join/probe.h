/*
 * probe.h
 *	  Matches frames of the probe side with a join's table, and yields the rows that the type of
 *	  join asks for.
 */
#ifndef TX_JOIN_PROBE_H
#define TX_JOIN_PROBE_H

#include "exec/join/condition.h"
#include "exec/join/table.h"

typedef struct TxProbe TxProbe;

/* `match` may be NULL.  Pairs that fail it count as the node's first kind of filtered rows. */
extern TxProbe *tx_probe_create(ScanState *node, const TxJoinSide *side, TxJoinTable *table,
								TxJoinCondition *match);

/*
 * Starts on all live rows of a frame.  If they meet several tables in turn, `history` flags those
 * that have found a match, and is brought up to date; they come out alone only with the last table.
 */
extern void tx_probe_start(TxProbe *probe, const TxRowSet *input, bool *history, bool last_table);

/* Starts on the table's rows that come out alone, when every probe row has been through. */
extern void tx_probe_start_build_rows(TxProbe *probe);

/* The next frame of what was started, valid until the next call; NULL at its end. */
extern TxFrame *tx_probe_next(TxProbe *probe);

/* Drops what was started. */
extern void tx_probe_stop(TxProbe *probe);

#endif
