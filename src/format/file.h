/*
 * file.h
 *	  Reads a base or delta file.
 *
 * Every byte is checked before it is used.  Damage, or a file that is not the one asked for, is
 * an error (XX001) that names the table and the file.  Footers and hot chunks are cached within a
 * budget, and no descriptor stays open past the end of a transaction.
 *
 * Columns are read under the schema given at opening: one that was added after the file was
 * written has its missing value, and a dropped one may be NULL.
 */
#ifndef TX_FILE_H
#define TX_FILE_H

#include "nodes/pg_list.h"

#include "format/schema.h"
#include "format/vector.h"

typedef struct TxFileReader TxFileReader;

/* Cheap when the footer is cached.  Lives until the current memory context is reset. */
extern TxFileReader *tx_file_open(TxSchema *schema, const TxStorage *storage, const TxFile *file);

/* Another reader of the same file, in the current memory context.  It has the same meter. */
extern TxFileReader *tx_file_reopen(const TxFileReader *reader);

/* Chunks and Bloom filters that were asked for, by their size on disk.  Footers do not count. */
typedef struct TxFileMeter
{
	int64 bytes;
	int64 cached_bytes; /* those that did not have to come from the operating system */
	bool probed_filters;
	bits8 probed[MaxHeapAttributeNumber / BITS_PER_BYTE]; /* whose Bloom filters, by attno - 1 */
} TxFileMeter;

/* The reader adds to the meter from now on, unless that is NULL.  Returns the reader. */
extern TxFileReader *tx_file_metered(TxFileReader *reader, TxFileMeter *meter);

static inline bool
tx_meter_probed(const TxFileMeter *meter, AttrNumber attno)
{
	return (meter->probed[(attno - 1) / BITS_PER_BYTE] & 1 << (attno - 1) % BITS_PER_BYTE) != 0;
}

extern const TxFile *tx_file_info(const TxFileReader *reader);
extern int tx_file_ngroups(const TxFileReader *reader);
extern int tx_file_group_rows(const TxFileReader *reader, int group);
extern int64 tx_file_group_start(const TxFileReader *reader, int group);
extern int tx_file_group_of_row(const TxFileReader *reader, int64 row);

/* From the footer; they live as long as the reader. */
extern const Datum *tx_file_first_key(TxFileReader *reader, int group);
extern const Datum *tx_file_last_key(TxFileReader *reader, int group);

/* What the footer knows of a chunk. */
typedef struct TxChunkStats
{
	int nrows;
	int nnulls;

	/*
	 * Bounds of the values that are not NULL, in the order of the type's default btree class
	 * under the "C" collation (so NaN is the greatest float).  Unless exact, they need not be
	 * values of the chunk.
	 */
	bool has_bounds;
	bool exact_bounds;
	Datum min;
	Datum max;

	/* For integers and numerics: their sum, as a decimal of that scale. */
	bool has_sum;
	int scale;
	int64 sum;
} TxChunkStats;

/* By-reference bounds are built in the current memory context. */
extern void tx_file_chunk_stats(TxFileReader *reader, int group, AttrNumber attno,
								TxChunkStats *stats);

/* How a chunk is stored. */
typedef struct TxChunkLayout
{
	const char *encoding;
	bool compressed;
	int64 offset;
	int bytes;
	int filter_bytes;
} TxChunkLayout;

/* False if the file is older than the column. */
extern bool tx_file_chunk_layout(TxFileReader *reader, int group, AttrNumber attno,
								 TxChunkLayout *layout);

/*
 * Decodes a chunk; the vector lives until the current memory context is reset.  Given `rows`
 * (ascending), only those entries need be valid.
 */
extern const TxVector *tx_file_read_column(TxFileReader *reader, int group, AttrNumber attno,
										   const uint16 *rows, int nrows);

/*
 * Finds the rows whose value, a varlena, contains these bytes, without building any Datum.  `rows`
 * has room for the whole group, and comes back ascending, NULLs left out.  Returns how many, or -1
 * if it is as quick to read the column (a small dictionary, say).
 */
extern int tx_file_search_column(TxFileReader *reader, int group, AttrNumber attno,
								 const char *needle, int length, uint16 *rows);

/*
 * Reads one record: the hidden columns, and those in `columns` (attribute numbers) or, given
 * all_columns, every one.  The others are NULL.  Values are built in the current memory context.
 * Quick at random, and quicker near the last one read.
 */
extern void tx_file_read_row(TxFileReader *reader, int64 position, const Bitmapset *columns,
							 bool all_columns, TxRow *row);

/* A hint that this key will be sought, and its row read.  It goes by where the key would lie if
 * keys were evenly spread. */
extern void tx_file_prefetch_key(TxFileReader *reader, const Datum *key, const Bitmapset *columns,
								 bool all_columns);

/* The same for one value. */
extern Datum tx_file_read_value(TxFileReader *reader, int group, int row, AttrNumber attno,
								bool *isnull);

/* One value for each of the rows (ascending), for a reader that goes from group to group. */
extern void tx_file_read_values(TxFileReader *reader, int group, AttrNumber attno,
								const uint16 *rows, int nrows, Datum *values, bool *isnull);

/*
 * How many records have this key, and the position of the first.  The hash is tx_key_hash()'s;
 * the Bloom filter and the footer answer for most absent keys.
 */
extern int64 tx_file_find_key(TxFileReader *reader, const Datum *key, uint64 hash, int64 *first);

/* The first group whose last key is not below this one, or else the number of groups. */
extern int tx_file_find_group(TxFileReader *reader, const Datum *key);

/* False only if none of the group's records has this key. */
extern bool tx_file_group_may_have(TxFileReader *reader, int group, const Datum *key);

/* The first of a group's rows that has this key, or -1.  Decodes little more than that row. */
extern int tx_file_find_in_group(TxFileReader *reader, int group, const Datum *key);

/* The position of the first record whose leading columns are not below these; or, if `past`, above.
 */
extern int64 tx_file_seek(TxFileReader *reader, const Datum *key, int ncolumns, bool past);

/* The order of a group's first or last key against these leading columns.  Seldom decodes it. */
extern int tx_file_compare_end(TxFileReader *reader, int group, bool last, const Datum *key,
							   int ncolumns);

/* False only if no record has a key with this hash. */
extern bool tx_file_may_have_hash(TxFileReader *reader, uint64 hash);

/*
 * False only if no value of the chunk has this hash: the extended hash function of the column's
 * type, under its collation, with seed zero.  Indexed columns have the filters.
 */
extern bool tx_file_chunk_may_have(TxFileReader *reader, int group, AttrNumber attno, uint64 hash);

/* Reads the whole file past every cache.  Returns a string for each problem. */
extern List *tx_file_verify(TxSchema *schema, const TxStorage *storage, const TxFile *file);

/* Settings and transaction callbacks. */

/* Closes every descriptor, since a failed query's readers may outlive the transaction. */
extern void tx_files_end_transaction(void);

#endif
