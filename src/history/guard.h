/*
 * guard.h
 *	  Keeps txtable.as_of from deciding anything about the present.
 *
 * Foreign key checks, the validation of constraints and table rewrites all read with ordinary
 * scans.  Shown the past, they would let bad rows in or lose good ones, so they are refused.
 */
#ifndef TX_HISTORY_GUARD_H
#define TX_HISTORY_GUARD_H

#include "executor/execdesc.h"

/* Refuses if the setting has a value and this is a txtable table. */
extern void tx_guard_write(Oid relid);

/* Before the executor starts, if the setting has a value. */
extern void tx_guard_plan(const QueryDesc *query);

/* After it has started, likewise. */
extern void tx_guard_remember_query(const QueryDesc *query);

/* Around each run of a query, as tx_history_begin_planning() and its mate are around planning. */
extern int tx_guard_resume_query(const QueryDesc *query);
extern void tx_guard_suspend_query(int token);

/* Whether the statement may check or copy rows. */
extern bool tx_utility_needs_present(const Node *statement);

#endif
