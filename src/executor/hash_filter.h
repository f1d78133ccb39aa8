/*
 * hash_filter.h
 *	  Drops rows that a hash join above the scan would find no partner for.
 *
 * Once the join has built its table, the scan copies the table's keys into a bitmap and tests a
 * whole vector against it, before other columns are decoded.  It may let through rows that the
 * join then drops.  This is done for integer, date and time keys, while the table is one batch.
 */
#ifndef TX_HASH_FILTER_H
#define TX_HASH_FILTER_H

#include "merge/reader.h"

typedef struct TxHashFilter TxHashFilter;

/* Says that a scan has begun that is worth a filter; its query is then searched for joins. */
extern void tx_hash_filter_wanted(void);

/* At each rescan, since the join may build another table. */
extern void tx_hash_filter_reset(TxHashFilter *filter);

/* As tx_vector_filter_apply(). */
extern bool tx_hash_filter_apply(TxHashFilter *filter, TxSlice *slice);

extern void tx_hash_filter_init(void);

#endif
