/*
 * writeset_export.h
 *	  Shows a transaction's writes to its parallel workers.
 *
 * Nothing can be written while workers run, so the leader copies its write sets to shared
 * memory once, before it runs a parallel plan.  It copies all of them, since a function that a
 * worker calls may read any table.
 */
#ifndef TX_WRITESET_EXPORT_H
#define TX_WRITESET_EXPORT_H

#include "storage/dsm.h"

#include "merge/view.h"

/*
 * NULL if there is nothing to export, or if this is within a parallel plan already.  The caller
 * detaches the segment once the workers have ended.
 */
extern dsm_segment *tx_write_sets_export(void);

/* In a worker, as tx_write_set_show() for the leader's set of the view's storage. */
extern void tx_write_set_show_exported(TxView *view);

extern void tx_write_sets_export_shmem_request(void);
extern void tx_write_sets_export_shmem_startup(void);

#endif
