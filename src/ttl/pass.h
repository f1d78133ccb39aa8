/*
 * pass.h
 *	  A worker's pass over the rows of one table that have outlived its ttl.
 */
#ifndef TX_TTL_PASS_H
#define TX_TTL_PASS_H

#include "maintenance/queue.h"

/* A TxTtlPass; see maintenance/worker.h. */
extern void tx_ttl_pass(Oid relid, TxTtlOutcome *outcome);

#endif
