/*
 * writer.h
 *	  Writes sorted records as one base or delta file.
 *
 * Memory is bounded: row groups end at TX_GROUP_ROWS rows, or sooner when their values are large,
 * and only one stripe of encoded groups is held back.
 * The records of one key may span row groups.
 */
#ifndef TX_WRITER_H
#define TX_WRITER_H

#include "format/file.h"

typedef struct TxWriterSpec
{
	TxFileKind kind; /* a delta gets Bloom filters on its keys; a unique tree's base may */
	int bucket;
	uint64 writer;
	uint32 sequence;
	bool stamped;	 /* see TX_FILE_STAMPED */
	bool sync_later; /* the caller will call tx_sync_outputs() */

	/*
	 * Zero to write the schema's columns, less the dropped ones.  Otherwise exactly the first
	 * natts, dropped or not: a transaction's own ALTER TABLE may yet be rolled back.
	 */
	int natts;
} TxWriterSpec;

typedef struct TxWriter TxWriter;

extern TxWriter *tx_writer_begin(TxSchema *schema, const TxStorage *storage,
								 const TxWriterSpec *spec);

/* Records come in key order, and those of one key oldest first.  Values are copied. */
extern void tx_writer_add_row(TxWriter *writer, const TxRow *row);

/*
 * Adds rows first .. first + count - 1 of the vectors, which are indexed by TX_COLUMN_INDEX.  A
 * NULL pointer stands for NULLs, or for zeros in the row number, the version and the flags.
 */
extern void tx_writer_add_vectors(TxWriter *writer, const TxVector *const *columns, int first,
								  int count);

/* Rows that the present group has room for, or the next if it is full.  Bytes may end it first. */
extern int tx_writer_room(const TxWriter *writer);
extern bool tx_writer_is_between_groups(const TxWriter *writer);

/* Ends the present group, unless it is small.  True if the writer is then between groups. */
extern bool tx_writer_end_group(TxWriter *writer);

/* Whether the stored chunk would do in this file as it is. */
extern bool tx_writer_can_copy(TxWriter *writer, TxFileReader *file, int group, AttrNumber attno);

/*
 * Between groups: adds one of as many rows as the stored group, whose chunks it gets where `copied`
 * says.  The vectors are for the other columns, and for the key in any case.  False, and nothing
 * added, if their values would make the group too large.
 */
extern bool tx_writer_add_group(TxWriter *writer, const TxVector *const *columns,
								TxFileReader *file, int group, const bool *copied);

extern int64 tx_writer_bytes(const TxWriter *writer); /* encoded so far */

/*
 * Syncs the file unless that is for later, describes it (flags and the range of the version column
 * included) and frees the writer.  False, and no file, if there were no records.
 */
extern bool tx_writer_finish(TxWriter *writer, TxFile *file);

#endif
