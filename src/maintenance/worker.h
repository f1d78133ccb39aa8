/*
 * worker.h
 *	  A background process that serves the requests of one database, and exits when none is due.
 *
 * It waits for no lock.  A cancel makes it give up its table for a while, which is how the launcher
 * has it yield to DDL.  Any other error is logged and recorded in the queue.
 */
#ifndef TX_WORKER_H
#define TX_WORKER_H

/* The argument is the number of its seat, which has a request. */
extern PGDLLEXPORT void tx_worker_main(Datum arg);

#endif
