/*
 * scan.h
 *	  The custom scan node.
 */
#ifndef TX_SCAN_H
#define TX_SCAN_H

#include "nodes/extensible.h"

/* For plans that are described by scan_spec.h. */
extern const CustomScanMethods tx_scan_methods;

#endif
