/*
 * statement.h
 *	  Tells the table access method which statement is writing, and which columns it names.
 */
#ifndef TX_STATEMENT_H
#define TX_STATEMENT_H

#include "nodes/parsenodes.h"

typedef struct TxStatement TxStatement;

/*
 * Bracket the execution of every utility statement, with the end in PG_FINALLY.  COPY FROM names
 * its columns; under any other, rows that reach a table directly are whole.
 */
extern TxStatement *tx_statement_begin_utility(Node *statement);
extern void tx_statement_end_utility(TxStatement *statement);

extern void tx_statement_init(void);

#endif
