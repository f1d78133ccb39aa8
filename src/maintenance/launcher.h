/*
 * launcher.h
 *	  The one standing process: it starts workers for the queue's requests, and watches over them.
 */
#ifndef TX_LAUNCHER_H
#define TX_LAUNCHER_H

/* It runs once recovery has finished, and never during pg_upgrade. */
extern void tx_launcher_register(void);

extern PGDLLEXPORT void tx_launcher_main(Datum arg);

#endif
