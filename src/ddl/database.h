/*
 * database.h
 *	  A database's directory of files, which PostgreSQL neither copies nor removes.
 *
 * During pg_upgrade nothing is copied or removed: the user has put the old cluster's files there.
 */
#ifndef TX_DATABASE_H
#define TX_DATABASE_H

#include "nodes/parsenodes.h"

/* Copies the template's files.  CREATE DATABASE has locked it, and found no one connected. */
extern void tx_database_created(Oid database, const CreatedbStmt *statement);

/* Once DROP DATABASE has removed PostgreSQL's own files, after which there is no way back. */
extern void tx_database_dropped(Oid database);

/* A database that has had a table has a directory, so that pg_upgrade can miss it. */
extern void tx_ensure_database_directory(void);
extern void tx_check_upgrade_directory(void);

extern void tx_database_end_transaction(bool aborted);

#endif
