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

/* Says so, and returns true, if an index of a txtable table has no effect. */
extern bool tx_warn_of_useless_index(Oid index_oid);

extern void tx_warn_of_tablespace(Relation rel);

/* If the index is a primary key, keeps its columns' hash functions from being dropped. */
extern void tx_depend_on_key_hashes(Oid index_oid);

#endif
