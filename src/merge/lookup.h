/*
 * lookup.h
 *	  One key's row or records, found without scanning.
 *
 * Each call reads the view's fields afresh, but for its schema, so its owner may move it
 * forward between calls; only open files are remembered, and only so many.  Results live until
 * the next call.
 */
#ifndef TX_LOOKUP_H
#define TX_LOOKUP_H

#include "merge/reader.h"
#include "merge/remembered.h"
#include "merge/source.h"

typedef struct TxLookup TxLookup;

/* Cheap.  Lives until the current memory context is reset.  `stats` may be NULL. */
extern TxLookup *tx_lookup_begin(TxView *view, const Bitmapset *columns, bool all_columns,
								 TxReadStats *stats);

/*
 * With all columns wanted only for TIDs.  A row that is one record of a file then has just
 * `columns`, and a folded one may have unread values besides those, which its origin lists.  If
 * most rows will be fetched whole at once, the rest are still prefetched.
 */
extern void tx_lookup_spare_reading(TxLookup *lookup, bool fetch_follows);

/* Reads no column, unless the table remembers deletes. */
extern bool tx_lookup_is_live(TxLookup *lookup, const Datum *key);

/* The merged row, or NULL if the key is not live.  Columns not asked for may be NULL. */
extern const TxRow *tx_lookup_row(TxLookup *lookup, const Datum *key, TxOrigin *origin);

/* The same, but text may stay unread, which the origin then lists. */
extern const TxRow *tx_lookup_row_but_text(TxLookup *lookup, const Datum *key, TxOrigin *origin);

/* After that: the delete that the key remembers, lapsed or not; or NULL. */
extern const TxRemembered *tx_lookup_remembered(const TxLookup *lookup);

/* After that: whether an own write lost to a delete that may have lapsed by the time it commits. */
extern bool tx_lookup_hangs_on_time(const TxLookup *lookup);

/* Records in a row in a base's file, whose keys no other source has. */
typedef struct TxBaseRows
{
	TxMergeSource source;
	const TxFile *file; /* NULL if there are none */
	int64 first;
} TxBaseRows;

/* As tx_lookup_row() for the key of one of those, but with no search. */
extern const TxRow *tx_lookup_base_row(TxLookup *lookup, const Datum *key, const TxBaseRows *rows,
									   int index, TxOrigin *origin);

typedef enum TxPlace
{
	TX_PLACE_NONE,	 /* the key is not live */
	TX_PLACE_STORED, /* its row is exactly the origin's record, in a file */
	TX_PLACE_OTHER	 /* tx_lookup_row() must be asked */
} TxPlace;

/* Where the key's row lies.  Reads no column. */
extern TxPlace tx_lookup_place(TxLookup *lookup, const Datum *key, TxOrigin *origin);

/* One of the view's files, which stays open at least until another is asked for. */
extern TxFileReader *tx_lookup_file(TxLookup *lookup, const TxFile *file);

/* The index of the source's first file that tx_file_seek() would not go through; or else the last.
 */
extern int tx_lookup_find_file(TxLookup *lookup, const TxMergeSource *source, const Datum *key,
							   int ncolumns, bool past);

/* A record without its row. */
typedef struct TxRecordInfo
{
	TxVersion version; /* for an own write, the command id */
	uint8 flags;
	const bytea *detail;
} TxRecordInfo;

/*
 * The key's records above a version that the view shows, oldest first; own writes left out.  If
 * asked, those of undecided commits too, however old.
 */
extern int tx_lookup_records(TxLookup *lookup, const Datum *key, TxVersion after,
							 bool with_undecided, const TxRecordInfo **records);

/* The key's own writes that the view shows, oldest first, from the last of a command before
 * `since`. */
extern int tx_lookup_own_records(TxLookup *lookup, const Datum *key, CommandId since,
								 const TxRecordInfo **records);

/* The key's newest own write that the view shows; false if it has none. */
extern bool tx_lookup_own_write(TxLookup *lookup, const Datum *key, TxRecordInfo *record);

#endif
