/*
 * node.h
 *	  The vector aggregate: an operator with one child.
 *
 * Its scan tuple is the spec's columns, aggregates and derived keys, and its qual is HAVING.  If it
 * is parallel-aware, each process reads a share of the rows, and yields a share of the groups.
 */
#ifndef TX_AGG_NODE_H
#define TX_AGG_NODE_H

#include "nodes/extensible.h"

#include "exec/aggregate/spec.h"

/* Sets the plan's methods and private data. */
extern void tx_agg_node_describe(CustomScan *plan, const TxAggSpec *spec);

extern void tx_agg_node_register(void);

#endif
