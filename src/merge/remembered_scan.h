/*
 * remembered_scan.h
 *	  Lists the deletes that a view remembers.
 */
#ifndef TX_REMEMBERED_SCAN_H
#define TX_REMEMBERED_SCAN_H

#include "merge/view.h"

/* Gets a record from tx_remembered_record(), in a memory context that is then reset. */
typedef void (*TxRememberedVisitor)(TxRow *record, TimestampTz until, void *arg);

/* In key order.  Leaves out those that hold for no commit from `from` on. */
extern void tx_each_remembered(TxView *view, int bucket, TimestampTz from,
							   TxRememberedVisitor visit, void *arg);

#endif
