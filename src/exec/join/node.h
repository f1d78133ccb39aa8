/*
 * node.h
 *	  The hash join's plan node.  README.md says how its files fit together.
 */
#ifndef TX_JOIN_NODE_H
#define TX_JOIN_NODE_H

#include "nodes/extensible.h"

/* For plans that are described by exec/join/spec.h. */
extern const CustomScanMethods tx_join_methods;

#endif
