/*
 * hash_links.h
 *	  Gives scans their hash filters (hash_filter.h) when a query's executor has started.
 */
#ifndef TX_HASH_LINKS_H
#define TX_HASH_LINKS_H

#include "executor/execdesc.h"

/* Says that a scan has begun that is worth a filter; only then is its query searched for joins. */
extern void tx_hash_links_wanted(void);

/* After the executor has started. */
extern void tx_link_hash_joins(QueryDesc *query);

#endif
