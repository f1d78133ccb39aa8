/*
 * stray_options.h
 *	  txtable's options on a table of another access method.
 *
 * Tools copy a table's options without its method: a dump with --no-table-access-method does, and
 * so does pg_partman.  PostgreSQL would reject the names, so they are dropped with a warning.
 */
#ifndef TX_STRAY_OPTIONS_H
#define TX_STRAY_OPTIONS_H

#include "nodes/parsenodes.h"

/* Returns the other DefElems.  `is_new`: the statement creates the table. */
extern List *tx_drop_our_options(List *defs, const char *table, bool is_new);

/* Whether a new table is of a kind that must not become txtable just because that is the default.
 */
extern bool tx_belongs_on_heap(const RangeVar *table, List *options);

/* For every utility statement: raises 0A000 if it is pg_repack's copy of a txtable relation. */
extern void tx_refuse_repacking(Node *statement);

#endif
