/*
 * commands.h
 *	  Maintenance of a whole table, as its owner asks for it.  Each command flushes first.
 */
#ifndef TX_COMMANDS_H
#define TX_COMMANDS_H

#include "maintenance/job.h"

extern void tx_flush_table(TxJob *job);
extern void tx_cluster_table(TxJob *job);
extern void tx_compact_table(TxJob *job);
extern void tx_expire_table(TxJob *job);

#endif
