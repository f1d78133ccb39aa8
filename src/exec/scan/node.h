/*
 * node.h
 *	  The custom scan node.
 */
#ifndef TX_SCAN_H
#define TX_SCAN_H

#include "nodes/extensible.h"

/* For plans that are described by exec/scan/spec.h. */
extern const CustomScanMethods tx_scan_methods;

#endif
