/*
 * adopt.h
 *	  The option adopt_partitions: an empty table that is attached takes its parent's options.
 */
#ifndef TX_ADOPT_H
#define TX_ADOPT_H

#include "ddl/command.h"

/* For every utility statement, once PostgreSQL has run it and before the command finishes. */
extern void tx_adopt_attached(const TxCommand *command);

#endif
