/*
 * foreign.h
 *	  Carries a partial INSERT or COPY through postgres_fdw, which names every column remotely.
 *
 * The sender cannot know what the remote table is, and the receiver cannot tell a NULL that was
 * named from one that was not.  So the sender puts a comment before the statement, with the places
 * in its column list of those that were not named.  Only txtable reads it.
 */
#ifndef TX_FOREIGN_H
#define TX_FOREIGN_H

#include "fmgr.h"
#include "parser/parse_node.h"

/* On the sender: which function's calls to watch, and the start of any watched call. */
extern bool tx_is_postgres_fdw_handler(Oid function);
extern void tx_foreign_watch_call(FmgrInfo *call);

/* On the receiver, after parse analysis. */
extern void tx_foreign_read_note(const ParseState *pstate, Query *query);

#endif
