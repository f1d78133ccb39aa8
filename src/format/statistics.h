/*
 * statistics.h
 *	  Computes the bounds and the sum of a chunk.
 */
#ifndef TX_STATISTICS_H
#define TX_STATISTICS_H

#include "format/footer.h"

/*
 * Sets the entry's min, max and sum and their flags, as far as the base type has them.  Bounds that
 * are strings go to the footer's literals.  Uses no catalog.
 */
extern void tx_statistics_compute(const TxValues *values, Oid base_type, TxChunkEntry *entry,
								  StringInfo literals);

#endif
