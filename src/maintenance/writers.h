/*
 * writers.h
 *	  The part that ordinary backends play in maintenance.
 *
 * A commit asks for a worker, is slowed if the workers are behind, and flushes a tail that has
 * grown too long.  No worker can see a temporary table, so its commits do everything.
 */
#ifndef TX_WRITERS_H
#define TX_WRITERS_H

/* Has a worker look at the table once this transaction commits: its options or tags changed. */
extern void tx_maintenance_notice(Oid relid);

extern void tx_writers_init(void);

#endif
