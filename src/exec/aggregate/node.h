/*
 * node.h
 *	  The vector aggregate: a custom scan with one child.
 *
 * Its scan tuple is the spec's columns followed by its aggregates, and its qual is HAVING.  A
 * parallel plan has a partial stage below Gather, whose one column holds parcels
 * (exec/aggregate/spill.h), and a final stage above.
 */
#ifndef TX_AGG_NODE_H
#define TX_AGG_NODE_H

#include "nodes/extensible.h"

#include "exec/aggregate/table.h"

typedef enum TxAggStage
{
	TX_AGG_WHOLE,
	TX_AGG_PARTIAL,
	TX_AGG_FINAL
} TxAggStage;

/* Sets the plan's methods and private data. */
extern void tx_agg_node_describe(CustomScan *plan, TxAggStage stage, const TxAggSpec *spec);

extern void tx_agg_node_register(void);

#endif
