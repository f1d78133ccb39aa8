/*
 * alter.h
 *	  ALTER TABLE's SET, RESET and SET ACCESS METHOD.
 */
#ifndef TX_ALTER_H
#define TX_ALTER_H

#include "ddl/command.h"

/* Whether the command is one that tx_alter_prepare() may have to change. */
extern bool tx_command_alters_options(const TxCommand *command);

/*
 * Locks the table, stores the options that it is to have, and takes them out of the statement.
 * They are checked against its columns and key when the command finishes.
 */
extern void tx_alter_prepare(TxCommand *command);

#endif
