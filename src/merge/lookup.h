/*
 * lookup.h
 *	  One key's row or records, found without scanning.
 *
 * Each call reads the view's fields afresh, so its owner may move it forward between calls; only
 * open files are remembered, and only so many.  Results live until the next call.
 */
#ifndef TX_LOOKUP_H
#define TX_LOOKUP_H

#include "merge/reader.h"

typedef struct TxLookup TxLookup;

/* Cheap.  Lives until the current memory context is reset.  `stats` may be NULL. */
extern TxLookup *tx_lookup_begin(TxView *view, const Bitmapset *columns, bool all_columns,
								 TxReadStats *stats);

/* With all columns wanted only for TIDs: a row that is one record of a file then has just
 * `columns`. */
extern void tx_lookup_spare_stored_rows(TxLookup *lookup);

/* Reads no column. */
extern bool tx_lookup_is_live(TxLookup *lookup, const Datum *key);

/* The merged row, or NULL if the key is not live.  Columns not asked for may be NULL. */
extern const TxRow *tx_lookup_row(TxLookup *lookup, const Datum *key, TxOrigin *origin);

/* A record without its row. */
typedef struct TxRecordInfo
{
	TxVersion version; /* for an own write, the command id */
	uint8 flags;
	const bytea *detail;
} TxRecordInfo;

/* The key's records above a version that the view shows, oldest first; own writes left out. */
extern int tx_lookup_records(TxLookup *lookup, const Datum *key, TxVersion after,
							 const TxRecordInfo **records);

/* The same, together with those of undecided commits, however old. */
extern int tx_lookup_records_with_undecided(TxLookup *lookup, const Datum *key, TxVersion after,
											const TxRecordInfo **records);

/* The key's own writes that the view shows, oldest first. */
extern int tx_lookup_own_records(TxLookup *lookup, const Datum *key, const TxRecordInfo **records);

/* The key's newest own write that the view shows; false if it has none. */
extern bool tx_lookup_own_write(TxLookup *lookup, const Datum *key, TxRecordInfo *record);

#endif
