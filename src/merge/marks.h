/*
 * marks.h
 *	  Tells, for each record of a file, whether a newer one replaces or patches it.
 *
 * A whole record with no mark is a live row as it lies, so a scan merges only the few others. Marks
 * depend on which writes a view sees, but not on where those are stored.  So they outlast flushes
 * and clustering, and a view takes them from the last reader and applies only what is new.
 */
#ifndef TX_MARKS_H
#define TX_MARKS_H

#include "merge/reader.h"
#include "merge/segment.h"

/* For one read of one bucket. */
typedef struct TxMarker TxMarker;

/* NULL unless marks pay for a read of these sources, which does not depend on the cache. */
extern TxMarker *tx_marker_create(TxView *view, const TxReadSpec *spec, const List *sources);

/* What a pass under marks makes of PARTIAL records; see partials.h. */
typedef enum TxPartialsUse
{
	TX_PARTIALS_MERGED,
	TX_PARTIALS_AS_WHOLE, /* no values are wanted, so a key's newest record serves as its row */
	TX_PARTIALS_IGNORED	  /* each has a row beneath it, and changes nothing that is wanted */
} TxPartialsUse;

/* Whether some file may have PARTIAL records that are newer than some of the tail's. */
extern bool tx_marker_tail_may_be_patched(const TxMarker *marker);

/* Whether there is at most one run, and its records that have no replacement are the newest. */
extern bool tx_marker_run_is_newest(const TxMarker *marker, TxPartialsUse use);

/* Whether the marks of these sources are likely to be in the cache when asked for a second time. */
extern bool tx_marker_keeps_marks(const TxMarker *marker, const List *sources);

/*
 * Before any cursor starts.  Returns whether there are standings.  Then each source that they cover
 * must have `standing` set, and PARTIAL records must not be ignored.
 */
extern bool tx_marker_use_standings(TxMarker *marker, const TxReadSpec *spec, const List *sources);
extern bool tx_marker_has_standings_of(const TxMarker *marker, const TxMergeSource *source);

/* The marks of the file that a cursor is in, as far as they have been fetched. */
typedef struct TxFileMarks TxFileMarks;

extern TxFileMarks *tx_file_marks_create(TxMarker *marker, const TxMergeSource *source);

/* Valid until the next call. */
extern const TxGroupMarks *tx_marks_of_group(TxFileMarks *marks, const TxFile *file,
											 TxFileReader *reader, int group);

/* Whether a file follows this record of the tail with a DELETE, or with what is used as whole. */
extern bool tx_marker_finds_replacement(TxMarker *marker, const TxRecord *record,
										TxPartialsUse use);

/* Caches the marks that a scan of the whole view would, if they take at most about `room` bytes. */
extern void tx_marks_prepare(TxView *view, size_t room);

#endif
