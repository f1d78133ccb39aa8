/*
 * worker.h
 *	  A background process that serves the requests of one database, and exits when none is due.
 *
 * It waits for no lock, but briefly in a ttl's triggers.  A cancel makes it give up its table for a
 *while, which is how the launcher has it yield to DDL.  Any other error is logged and recorded in
 *the queue.
 */
#ifndef TX_WORKER_H
#define TX_WORKER_H

#include "maintenance/queue.h"

/*
 * Deletes rows that have outlived the table's ttl, in transactions of its own, and catches their
 * errors.  That takes the executor and TIDs, so it comes from a layer above.
 */
typedef void (*TxTtlPass)(Oid relid, TxTtlOutcome *outcome);

extern void tx_worker_init(TxTtlPass pass);

/* The argument is the number of its seat, which has a request. */
extern PGDLLEXPORT void tx_worker_main(Datum arg);

#endif
