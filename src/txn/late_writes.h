/*
 * late_writes.h
 *	  Own writes that lose to a remembered delete now, and would win if it lapsed before the commit.
 */
#ifndef TX_LATE_WRITES_H
#define TX_LATE_WRITES_H

#include "nodes/nodes.h"

/* Makes their outcome final, if the statement may build an index or check a constraint on it. */
extern void tx_settle_late_writes_before(const Node *statement);

#endif
