/*
 * top.h
 *	  Skips groups that cannot get past ORDER BY <aggregate> LIMIT <count>.
 *
 * It errs on the side of keeping groups, ties included, so the Sort and Limit above still decide.
 */
#ifndef TX_AGG_TOP_H
#define TX_AGG_TOP_H

#include "exec/aggregate/function.h"

#define TX_MAX_TOP_COUNT 1000

typedef struct TxTopBound
{
	const TxAccumulator *acc; /* NULL to keep every group */
	bool descending;
	int64 form; /* of the cells that can be judged */
	int64 worst;
} TxTopBound;

/* Do the aggregate's results sort as its states do? */
extern bool tx_top_can_rank(const TxAggFunction *function);

/* Finds a bound that at least `count` groups reach. */
extern TxTopBound tx_top_bound(const TxAccumulator *acc, uint32 ngroups, int count,
							   bool descending);

/* The first group from this one on that is not below the bound, or ngroups. */
extern uint32 tx_top_next(const TxTopBound *bound, uint32 group, uint32 ngroups);

#endif
