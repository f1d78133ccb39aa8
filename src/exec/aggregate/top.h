/*
 * top.h
 *	  Skips groups that cannot get past ORDER BY <aggregate> LIMIT <count>.
 *
 * It errs on the side of keeping groups, so the Sort and Limit above still decide.
 */
#ifndef TX_AGG_TOP_H
#define TX_AGG_TOP_H

#include "exec/aggregate/spec.h"
#include "format/vector.h"

typedef struct TxTopGroups TxTopGroups;

/* Do values of this type sort as their words or decimals do? */
extern bool tx_top_groups_can_rank(Oid type);

extern TxTopGroups *tx_top_groups_create(const TxAggSpec *spec);
extern void tx_top_groups_reset(TxTopGroups *top);

/* Lists the rows that are not outdone by enough earlier ones, and returns how many. */
extern int tx_top_groups_filter(TxTopGroups *top, const TxVector *scores, uint16 *rows);

#endif
