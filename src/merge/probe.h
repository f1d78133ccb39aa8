/*
 * probe.h
 *	  Finds the records of a segment that newer ones replace or patch, and marks them.
 *
 * Setting a mark twice does no harm, so the same records may be applied again.
 */
#ifndef TX_PROBE_H
#define TX_PROBE_H

#include "merge/run_keys.h"
#include "merge/segment.h"

/*
 * Applies the records that count in these sources (of TxMergeSource).  The segment's own file may
 * be among them.  Only row groups in which some key may lie are read.  At most one source is a
 * run, and `run_keys` keeps its keys for the next segment.
 */
extern void tx_probe_segment(TxView *view, TxSegment *segment, const List *sources,
							 TxRunKeys *run_keys);

#endif
