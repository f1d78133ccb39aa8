/*
 * streams.h
 *	  Streams: named places in the changes of a table and its partitions.
 */
#ifndef TX_STREAMS_H
#define TX_STREAMS_H

#include "fmgr.h"

#include "maintenance/stream_places.h"

/* The second argument; an error if it is NULL or no name. */
extern const char *tx_stream_name_of_call(FunctionCallInfo fcinfo);

/* Held to the end of the transaction by whoever creates, reads or drops the stream. */
extern void tx_stream_lock(Oid relid, const char *name);

/* Its row of stream_places.h for the table itself; an error if there is none. */
extern TxStreamPlace *tx_stream_get(Relation rel, const char *name);

/* Whether history lacks some of what comes after the place.  Goes by the table's last refresh. */
extern bool tx_place_has_expired(const TxTable *table, const TxStreamPlace *place);

/* After a relation, with its partitions, has become a partition or ceased to be one. */
extern void tx_streams_follow_partitions(Oid relid);

/* Before a txtable or partitioned table is dropped; or becomes heap or unlogged. */
extern void tx_streams_table_dropping(Oid relid);
extern void tx_streams_refuse_conversion(Oid relid);

#endif
