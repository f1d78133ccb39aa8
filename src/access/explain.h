/*
 * explain.h
 *	  Shows in EXPLAIN which write path an INSERT takes.
 */
#ifndef TX_ACCESS_EXPLAIN_H
#define TX_ACCESS_EXPLAIN_H

#include "access/statement.h"

/* Puts a node that only reports between the statement's ModifyTable and its input. */
extern void tx_explain_write_path(TxStatement *statement, int eflags);

#endif
