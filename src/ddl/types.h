/*
 * types.h
 *	  Keeps a type from changing, or going, under a merge that needs it.
 */
#ifndef TX_TYPES_H
#define TX_TYPES_H

#include "nodes/pg_list.h"

/*
 * For a relation or composite type that gains or loses a column.  That changes the hash or the
 * order of stored values, so rows would no longer lie where a lookup or a merge expects them.
 */
extern void tx_check_row_type_change(Oid relid);

/* For the same: the OIDs of txtable tables' indexes that hold such values, or compute with them. */
extern List *tx_indexes_holding_row_type(Oid relid);

/*
 * For an object that is about to be dropped: the OIDs of the tables that could not be merged
 * without it, each with an AccessExclusiveLock.  A cascade may drop a type's attributes and
 * operator classes before it comes to the columns of that type.
 */
extern List *tx_tables_needing(Oid class_id, Oid object_id);

#endif
