/*
 * orphans.h
 *	  Removes what crashes leave behind: files that no manifest names, directories of no table.
 *
 * Whatever is in doubt stays, and nothing is removed during pg_upgrade.
 */
#ifndef TX_ORPHANS_H
#define TX_ORPHANS_H

#include "maintenance/job.h"

extern void tx_sweep_table(TxJob *job);

/* Looks at the current database's directories.  The caller holds a snapshot that others respect. */
extern void tx_sweep_database(void);

/*
 * The OIDs of the tables that the snapshot sees and that may be ours, less temporary ones, and
 * those of their indexes that may have trees.  Any
 * access method may have been made with our handler, so only heap tables are ruled out.
 */
extern List *tx_list_tables(Snapshot snapshot);

#endif
