/*
 * foreign.h
 *	  Carries a partial INSERT through postgres_fdw, which names every column on the remote server.
 *
 * The sender cannot know what the remote table is, and the receiver cannot tell a NULL that was
 * named from one that was not.  So the sender puts a comment before the statement, with the places
 * in its column list of those that were not named.  Only txtable reads it.
 */
#ifndef TX_FOREIGN_H
#define TX_FOREIGN_H

#include "parser/parse_node.h"

#include "access/statement.h"

/* On the sender, after the executor has started. */
extern void tx_foreign_watch_insert(TxStatement *statement);

/* On the receiver, after parse analysis. */
extern void tx_foreign_read_note(const ParseState *pstate, Query *query);

#endif
