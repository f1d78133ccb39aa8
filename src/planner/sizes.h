/*
 * sizes.h
 *	  Makes pg_table_size, pg_indexes_size, pg_total_relation_size and pg_database_size count files.
 */
#ifndef TX_SIZES_H
#define TX_SIZES_H

#include "nodes/plannodes.h"

/* For every finished plan.  Does nothing in a database that lacks the extension's stand-ins. */
extern void tx_replace_size_calls(PlannedStmt *statement);

#endif
