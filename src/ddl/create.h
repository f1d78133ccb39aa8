/*
 * create.h
 *	  CREATE TABLE and its kin: which tables are ours, and the options that they start with.
 */
#ifndef TX_CREATE_H
#define TX_CREATE_H

#include "nodes/parsenodes.h"
#include "utils/relcache.h"

typedef struct TxCreation TxCreation;

/* Whether the statement is one that tx_create_prepare() may have to change. */
extern bool tx_statement_creates_table(Node *statement);

/* Takes our options out of the statement.  NULL, with them dropped, unless the table is ours. */
extern TxCreation *tx_create_prepare(Node *statement);

/* Stores the options, once PostgreSQL has entered the relation in the catalog. */
extern void tx_create_store_options(const TxCreation *creation, Relation rel);

/*
 * Before PostgreSQL 17 nothing else ties a parent to the extension, without which its options
 * could be neither changed nor restored.
 */
extern void tx_parent_depend(Oid relid, bool is_parent);

#endif
