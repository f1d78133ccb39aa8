/*
 * listing.h
 *	  Keeps subscribers from copying a table whose changes they would never get.
 */
#ifndef TX_CHANGELOG_LISTING_H
#define TX_CHANGELOG_LISTING_H

#include "nodes/parsenodes.h"

/* For a query of a replication connection, which is about to be planned. */
extern void tx_hide_silent_tables(Query *query);

#endif
