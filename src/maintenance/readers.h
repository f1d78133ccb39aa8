/*
 * readers.h
 *	  What scans ask of maintenance, and what it makes ready for them.
 */
#ifndef TX_MAINTENANCE_READERS_H
#define TX_MAINTENANCE_READERS_H

#include "maintenance/job.h"
#include "merge/reader.h"

/* At the end of a scan of the table's present rows.  Small scans cost nothing here. */
extern void tx_maintenance_note_scan(Relation rel, const TxReadStats *stats);

/* Whether a large scan has been noted of late. */
extern bool tx_table_is_scanned(Oid relid);

/*
 * Brings the table's marks up to date, so that the next scan need not.  Given `spare_room_only`,
 * it does so only if that pushes nothing out of their cache.
 */
extern void tx_prepare_for_scans(TxJob *job, bool spare_room_only);

#endif
