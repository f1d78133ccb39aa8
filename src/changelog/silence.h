/*
 * silence.h
 *	  Keeps from output plugins what the server logs, but must not be sent.
 *
 * That is a TRUNCATE of a table with changelog = off, and any change to txtable.stream_places.  A
 * TX_WAL_SILENCE comes before each in the same transaction, so whoever sends one has met the other.
 */
#ifndef TX_CHANGELOG_SILENCE_H
#define TX_CHANGELOG_SILENCE_H

#include "replication/reorderbuffer.h"

/* For as long as the reorder buffer lasts. */
extern void tx_filter_silent_changes(ReorderBuffer *reorder);

#endif
