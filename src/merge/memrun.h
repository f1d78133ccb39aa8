/*
 * memrun.h
 *	  Records in memory, in the order written: a write set's buffer, or a copy of the tail.
 *
 * A run only grows, so a reader that remembers its length has a stable picture.  Its hash index
 * and its key order are built when first asked for, and extended after that.
 */
#ifndef TX_MEMRUN_H
#define TX_MEMRUN_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#include "format/bytes.h"
#include "merge/record.h"

typedef struct TxMemRun
{
	MemoryContext context;
	int refcount;
	int count;
	TxRecord **records; /* the array moves as it grows; the records do not */
	size_t bytes;		/* memory held, with room for the index and for sorting */

	bool has_times;		/* of commit, after each record; may be set while it is empty */
	int before_deletes; /* how many records come before the first DELETE */
	int before_partials;

	List *cuts; /* for each rollback, the first record that it made dead */

	struct TxFoldMemos *memos; /* belongs to fold_memo.c */

	/* The rest is private. */
	char *free;
	char *block_end;
	size_t block_size;
	int capacity;
	int natts; /* of every record, or -1 if they differ */
	struct TxMemRunIndex *index;
	struct TxMemRunOrder *order;
} TxMemRun;

/* An empty run takes about a kilobyte. */
extern TxMemRun *tx_memrun_create(MemoryContext parent);
extern TxMemRun *tx_memrun_retain(TxMemRun *run);
extern void tx_memrun_release(TxMemRun *run);

/* A run of one bucket's records among first .. end - 1.  It shares them, and must end first. */
extern TxMemRun *tx_memrun_excerpt(MemoryContext parent, const TxMemRun *run, int first, int end,
								   int bucket);

/* The record must outlast the run. */
extern void tx_memrun_add_borrowed(TxMemRun *run, TxRecord *record);

/* Packs a row.  Refuses keys and rows past the limits; an error leaves the run as it was. */
extern TxRecord *tx_memrun_add(TxMemRun *run, const TxSchema *schema, const TxRow *row);

/*
 * Copies a packed record, which need not be aligned, from at most `size` bytes.  NULL if it is
 * malformed.  Uses no catalog.
 */
extern TxRecord *tx_memrun_add_packed(TxMemRun *run, const char *data, size_t size);

/* Of a record of a run that has times.  tx_memrun_add() takes it from the row number. */
static inline TimestampTz *
tx_record_time(const TxRecord *record)
{
	return (TimestampTz *) ((char *) record + record->size);
}

/* Makes the records from this one on dead. */
extern void tx_memrun_roll_back(TxMemRun *run, int first);

/*
 * Indexes of the records with a hash, newest first, some of them dead; -1 at the end.  These use
 * no catalog either.
 */
extern int tx_memrun_newest(TxMemRun *run, uint64 hash);
extern int tx_memrun_older(TxMemRun *run, int index);

/* The indexes of a run's records by bucket, key and age.  Some that are dead may be left out. */
typedef struct TxMemRunOrder
{
	int covered; /* records below this index are in it; places shift whenever it grows */
	int count;
	int capacity;
	int32 *indexes;
} TxMemRunOrder;

/* Extends the order to at least the first `count` records. */
extern const TxMemRunOrder *tx_memrun_order(TxMemRun *run, const TxSchema *schema, int count);

/*
 * For a loop over records in some order, at its place `i`.  Three lines of the cache hold most
 * rows, and reading the record's size would wait for one.  GCC drops a call that only prefetches,
 * unless it is inlined first.
 */
static pg_attribute_always_inline void
tx_memrun_prefetch(const TxMemRun *run, const int32 *indexes, int i, int count)
{
	const int distance = 12;
	const char *ahead;

	if (i + 2 * distance >= count)
		return;
	ahead = (const char *) run->records[indexes[i + distance]];
	__builtin_prefetch(&run->records[indexes[i + 2 * distance]]);
	for (int line = 0; line < 3; line++)
		__builtin_prefetch(ahead + line * TX_CACHE_LINE);
}

/*
 * The first place in the order that is not before this bucket and the first ncolumns columns of
 * this key.  Records that tie with them come before it if their index is below `index`.
 */
extern int tx_memrun_seek(const TxMemRun *run, const TxSchema *schema, int bucket, const Datum *key,
						  int ncolumns, int index);

/*
 * Writes the records first .. end - 1 that are not dead as one delta file for each bucket that has
 * any, and returns a list of TxFile.  The spec's kind and bucket are ignored; if its natts is
 * negative, the most that any of the records has is used.
 */
struct TxWriterSpec;
extern List *tx_memrun_write(TxMemRun *run, int first, int end, TxSchema *schema,
							 const TxStorage *storage, const struct TxWriterSpec *spec);

#endif
