/*
 * hash_links.h
 *	  Gives scans their hash filters (hash_filter.h) when a query's executor has started.
 */
#ifndef TX_HASH_LINKS_H
#define TX_HASH_LINKS_H

/* Says that a scan has begun that is worth a filter; only then is its query searched for joins. */
extern void tx_hash_links_wanted(void);

extern void tx_hash_links_init(void);

#endif
