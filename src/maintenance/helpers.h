/*
 * helpers.h
 *	  Background processes that take some of the buckets while a session compacts a large table.
 *
 * A helper is like another session that calls txtable.compact(): the buckets' locks share out the
 * work.  The caller goes over every bucket itself, and so does whatever a helper failed to do.
 */
#ifndef TX_HELPERS_H
#define TX_HELPERS_H

#include "maintenance/job.h"

/* Runs the command with helpers, if they are worth it, and stops them if it fails. */
extern void tx_compact_with_helpers(TxJob *job, void (*command)(TxJob *job));

extern PGDLLEXPORT void tx_helper_main(Datum arg);

#endif
