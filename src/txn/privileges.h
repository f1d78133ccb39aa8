/*
 * privileges.h
 *	  How SQL functions open the table that they are given, and check the caller's right to it.
 */
#ifndef TX_PRIVILEGES_H
#define TX_PRIVILEGES_H

#include "nodes/pg_list.h"
#include "storage/lockdefs.h"
#include "utils/relcache.h"

typedef enum TxRight
{
	TX_RIGHT_NONE,	   /* the caller checks for itself */
	TX_RIGHT_INSPECT,  /* sizes and backlog: any right below, or pg_read_all_stats */
	TX_RIGHT_READ,	   /* SELECT on the table or on any of its columns */
	TX_RIGHT_MAINTAIN, /* ownership, or MAINTAIN where the server has it */
	TX_RIGHT_OWN
} TxRight;

/* For the current user.  False if the relation does not exist. */
extern bool tx_user_has_right(Oid relid, TxRight right);

/* Checks the right, then opens and locks any relation. */
extern Relation tx_open_with_right(Oid relid, TxRight right, LOCKMODE lockmode);

/*
 * The same for a txtable table.  Refuses any other relation, another session's temporary table, an
 * unlogged table on a standby, and the shell of a table that Citus has distributed.
 */
extern Relation tx_user_open(Oid relid, TxRight right, LOCKMODE lockmode);
extern void tx_check_is_reachable_txtable(Relation rel);

/* The same, but takes any partitioned table too. */
extern Relation tx_user_open_any(Oid relid, TxRight right, LOCKMODE lockmode);

/*
 * The same for a table that may be partitioned: returns the OIDs of the table itself or of its
 * txtable partitions, all locked.  As in a query, the right to the parent is enough.
 */
extern List *tx_user_lock_tables(Oid relid, TxRight right, LOCKMODE lockmode);

/* Whether this session can read the relation's pages at all. */
extern bool tx_is_reachable(Relation rel);
extern void tx_check_is_reachable(Relation rel);

#endif
