/*
 * node.h
 *	  The custom scan node.
 */
#ifndef TX_SCAN_H
#define TX_SCAN_H

#include "nodes/extensible.h"

/* For plans that are described by exec/scan/spec.h. */
extern const CustomScanMethods tx_scan_methods;
extern const CustomScanMethods tx_index_scan_methods;
extern const CustomScanMethods tx_covering_scan_methods;

#endif
