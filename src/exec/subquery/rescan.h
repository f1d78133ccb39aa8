/*
 * rescan.h
 *	  A scan within a subquery, which indexes the table once it has been repeated often enough.
 *
 * Its first child gives at least the rows for the present keys.  Its last, which may be the same,
 * gives those for all keys.  Both yield the scan tuple, and the node's qual follows either.
 */
#ifndef TX_RESCAN_H
#define TX_RESCAN_H

#include "nodes/extensible.h"

#define TX_RESCAN_NAME "TxRescan"

/* With no keys the index is a mere copy, for which the two children must differ. */
#define TX_MAX_COPIED_ROWS 1000

/*
 * custom_exprs holds any hashable equalities, with the table's side first.  custom_private holds an
 * Integer: how many times to scan before building the index.
 */
extern const CustomScanMethods tx_rescan_methods;

#endif
