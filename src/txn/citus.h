/*
 * citus.h
 *	  Keeps txtable's answers right on tables that Citus has distributed.
 *
 * Citus leaves a *shell* under the table's name on each node, and keeps the rows in shards, which
 * are ordinary txtable tables.  Unless Citus is loaded, each function here only tests a flag.
 */
#ifndef TX_CITUS_H
#define TX_CITUS_H

#include "nodes/parsenodes.h"

extern bool tx_citus_is_loaded;

extern void tx_citus_init(void);

/* Whether it is the shell of a txtable table, or of a partitioned table that has one. */
extern bool tx_is_citus_shell(Oid relid);

/* The same, of any access method. */
extern bool tx_is_citus_table(Oid relid);

/* Whether an ATTACH under this query, or none, is Citus's own, for a shard or another shell. */
struct QueryDesc;
extern bool tx_citus_is_repeating(const struct QueryDesc *running);

/* Whether it is the new copy of a shard that is being moved or split while it is written. */
extern bool tx_citus_is_filling(Oid relid);

/* For such a copy, and for a shell, whose rows are stale. */
extern bool tx_citus_suspends_ttl(Oid relid);

/* Raises 0A000 for a shell.  The first is for txtable's SQL functions. */
extern void tx_citus_refuse_function(Oid relid);
extern void tx_citus_refuse_as_of(Oid relid);

/* The same for the shell of a heap table too. */
extern void tx_citus_refuse_conversion_check(Oid relid);

/*
 * Before planning: refuses history, and makes each INSERT name on the shards just the columns that
 * it names here.  Returns whether the statement has a table of Citus's, of any access method.
 */
extern bool tx_citus_prepare_query(Query *query);

/* As a query or a COPY FROM starts, and before a utility statement. */
extern void tx_citus_watch_tables(const List *permissions, bool reads_past);
extern void tx_citus_watch_utility(const Node *statement, bool reads_past);

/* For an ALTER TABLE of the method or options of a table that is txtable before it, or after. */
extern void tx_citus_check_options(Oid relid, List *cmds, bool was_txtable, bool is_txtable);

/*
 * Citus feeds this node's own shards by calling COPY's routines, under whatever statement is
 * running.  The state of such a call, if it is what inserts the present row; or NULL.
 */
extern struct CopyFromStateData *tx_citus_local_copy(void);

/* Before anything is published here, and before Citus prepares the shards. */
extern void tx_citus_before_commit(void);
extern void tx_citus_end_transaction(void);

#endif
