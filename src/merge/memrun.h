/*
 * memrun.h
 *	  Records in memory, in the order written: a write set's buffer, or a copy of the tail.
 *
 * A run only grows, so a reader that remembers its length has a stable picture.  Its hash index
 * and its key order are built when first asked for, and extended after that.
 */
#ifndef TX_MEMRUN_H
#define TX_MEMRUN_H

#include "format/schema.h"

/*
 * A packed record: this header, a MinimalTuple and the detail, each MAXALIGNed, padding zeroed.
 * The tail stores these very bytes.
 */
typedef struct TxRecord
{
	uint64 hash;	   /* tx_key_hash() */
	int64 prefix;	   /* tx_key_prefix(), which is the row number if there is no key */
	TxVersion version; /* in a write set, the command id */
	uint32 size;	   /* of the whole record */
	uint16 bucket;
	uint8 flags;
	bool dead; /* rolled back: every reader skips it */
} TxRecord;

StaticAssertDecl(sizeof(TxRecord) == 32, "TxRecord is stored on disk");

/* Values point into the record.  Columns added since have their missing values. */
extern void tx_record_unpack(const TxSchema *schema, const TxRecord *record, TxRow *row);
extern void tx_record_key(const TxSchema *schema, const TxRecord *record, Datum *key);
extern int tx_record_natts(const TxRecord *record);

typedef struct TxMemRun
{
	MemoryContext context;
	int refcount;
	int count;
	TxRecord **records; /* the array moves as it grows; the records do not */
	size_t bytes;		/* memory held, with room for the index and for sorting */
	struct TxMemRunIndex *index;
} TxMemRun;

/* An empty run takes about a kilobyte. */
extern TxMemRun *tx_memrun_create(MemoryContext parent);
extern TxMemRun *tx_memrun_retain(TxMemRun *run);
extern void tx_memrun_release(TxMemRun *run);

/* Packs a row.  Refuses keys and rows past the limits; an error leaves the run as it was. */
extern TxRecord *tx_memrun_add(TxMemRun *run, const TxSchema *schema, const TxRow *row);

/*
 * Copies a packed record, which need not be aligned, from at most `size` bytes.  NULL if it is
 * malformed.  Uses no catalog.
 */
extern TxRecord *tx_memrun_add_packed(TxMemRun *run, const char *data, size_t size);

/*
 * Indexes of the records with a hash, newest first, dead ones included; -1 at the end.  These use
 * no catalog either.
 */
extern int tx_memrun_newest(TxMemRun *run, uint64 hash);
extern int tx_memrun_older(TxMemRun *run, int index);

/*
 * Writes the records first .. end - 1 that are not dead as one delta file for each bucket that has
 * any, and returns a list of TxFile.  The spec's kind and bucket are ignored; if its natts is
 * negative, the most that any of the records has is used.
 */
struct TxWriterSpec;
extern List *tx_memrun_write(TxMemRun *run, int first, int end, TxSchema *schema,
							 const TxStorage *storage, const struct TxWriterSpec *spec);

#endif
