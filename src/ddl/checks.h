/*
 * checks.h
 *	  What a txtable table cannot have, and what it has to no purpose.
 */
#ifndef TX_CHECKS_H
#define TX_CHECKS_H

#include "nodes/parsenodes.h"

#include "storage/layout.h"

/*
 * Raises an error unless the relation's indexes, key and options suit a txtable table, and returns
 * its layout.  Of a parent only the options are checked, since its partitions may be heap tables.
 */
extern void tx_check_table(Relation rel, TxLayout *layout);

/* Its parts, for one index and one key column.  conversion.c tries each on a heap table. */
extern void tx_check_index(Relation rel, Form_pg_index index);
extern void tx_check_key_type(Relation rel, Oid key_type);

/* A sentence on why the index has no effect on a txtable table, or NULL if it has one. */
extern const char *tx_why_index_is_useless(Form_pg_index index, bool has_tree);

/* Says so, and returns true, if an index of a txtable table has no effect. */
extern bool tx_warn_of_useless_index(Oid index_oid);

#define TX_TABLESPACE_DETAIL "Base and delta files are always kept in the data directory."

extern const char *tx_tablespace_problem(Relation rel); /* or NULL */
extern void tx_warn_of_tablespace(Relation rel);

/* If the index is a primary key, keeps its columns' hash functions from being dropped. */
extern void tx_depend_on_key_hashes(Oid index_oid);

#endif
