/*
 * node.h
 *	  The hash join's plan node.  README.md says how its files fit together.
 */
#ifndef TX_JOIN_NODE_H
#define TX_JOIN_NODE_H

#include "nodes/extensible.h"

/* For plans that are described by exec/join/spec.h. */
extern const CustomScanMethods tx_join_methods;

/*
 * If the node is such a join and a column of its scan tuple comes from the probe side, whose rows
 * may be left out at no other cost than their own results: that side's plan.  Otherwise NULL.
 */
extern PlanState *tx_join_probe_source(PlanState *node, int column);

#endif
