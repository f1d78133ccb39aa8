/*
 * storage.h
 *	  The names that every layer shares: versions, storages, files and layouts.
 */
#ifndef TX_STORAGE_H
#define TX_STORAGE_H

#include "access/htup_details.h"

/* Carried by pages and WAL records.  Earlier versions are read in place, but never written. */
#define TX_FORMAT_VERSION 2

#define TX_MAX_BUCKETS 4096
#define TX_MAX_KEY_COLUMNS (3 * INDEX_MAX_KEYS) /* of a tree; a table has a third of that */
#define TX_MAX_KEY_BYTES 8192
#define TX_MAX_ROW_BYTES (512 * 1024 * 1024)
#define TX_MAX_DELIMITER_BYTES 512 /* for all of a table's listagg columns together */

typedef int64 TxVersion;

#define TX_VERSION_MAX PG_INT64_MAX

/*
 * One life of a table's contents: a main fork and a directory of files.  TRUNCATE and rewrites
 * start a new one.  The id is random; it is zero in an unlogged table that a crash has emptied,
 * until the next write.
 */
typedef struct TxStorage
{
	uint64 id;
	Oid database;
	char persistence; /* RELPERSISTENCE_* */
} TxStorage;

typedef enum TxFileKind
{
	TX_FILE_BASE = 1,
	TX_FILE_DELTA = 2
} TxFileKind;

#define TX_FILE_UNIQUE_KEYS 0x01 /* no key has two records */
#define TX_FILE_NO_DELETES 0x02
#define TX_FILE_NO_PARTIALS 0x04
/*
 * The version column holds each record's version.  A transaction writes its files before it has
 * a version, so theirs holds command ids instead, and every record's version is min_version.
 */
#define TX_FILE_STAMPED 0x08

/* An immutable file, as the manifest describes it.  Stored on disk. */
typedef struct TxFile
{
	uint64 number; /* random, so never reused */
	uint64 writer; /* 64-bit xid; zero if maintenance wrote it */
	TxVersion min_version;
	TxVersion max_version;
	int64 rows;
	int64 bytes;
	uint32 sequence; /* orders records of one key and version that lie in different files */
	uint16 bucket;
	uint8 kind; /* what it was written as, which is part of its name */
	uint8 flags;
} TxFile;

StaticAssertDecl(sizeof(TxFile) == 56, "TxFile is stored on disk");

typedef enum TxEngine
{
	TX_ENGINE_LAST_ROW = 0,
	TX_ENGINE_FIRST_ROW,
	TX_ENGINE_VERSIONED,
	TX_ENGINE_AGGREGATION,
	TX_ENGINE_STRICT
} TxEngine;

typedef enum TxFold
{
	TX_FOLD_LAST_NON_NULL = 0,
	TX_FOLD_SUM,
	TX_FOLD_MIN,
	TX_FOLD_MAX,
	TX_FOLD_BOOL_AND,
	TX_FOLD_BOOL_OR,
	TX_FOLD_FIRST_VALUE,
	TX_FOLD_LAST_VALUE,
	TX_FOLD_FIRST_NON_NULL, /* from here on, they need TX_FEATURE_MERGE_RULES */
	TX_FOLD_PRODUCT,
	TX_FOLD_LISTAGG
} TxFold;

/*
 * The server's hash of a "char" depends on the sign of the platform's char.  With this flag, keys
 * hash as if it were signed.  A table that release 1.0 made lacks it, and keeps the server's hash.
 */
#define TX_LAYOUT_SIGNED_CHAR_HASH 0x01

/*
 * A few types' hash functions tell apart values that their order takes for equal.  A key with one
 * gets this flag, and then no column is hashed by its type's function: which one was false is not
 * asked again, since the catalog's answer can change.  A table that release 1.0 made lacks it too.
 */
#define TX_LAYOUT_SHUNS_FALSE_HASH 0x02

/*
 * What decides where records lie and what they mean.  It is kept in the metapage and fixed for
 * the life of a storage; DDL that changes it rewrites the table.  Unused parts are zero, so that
 * layouts compare with memcmp.
 */
typedef struct TxLayout
{
	uint16 nbuckets;
	uint8 nkeys; /* zero: keyed by a hidden row number */
	uint8 engine;
	int16 version_column;
	uint16 flags;
	uint32 bucket_key; /* bit i: the i-th key column is part of the bucket key */
	int16 key_attno[INDEX_MAX_KEYS];
	Oid key_type[INDEX_MAX_KEYS]; /* base types */
	Oid key_collation[INDEX_MAX_KEYS];
	uint8 folds[MaxHeapAttributeNumber]; /* TxFold, by attribute number less one */

	/* The rest is stored in sections of the metapage, and only where it is not all zeros. */

	/* Likewise: the version column of its group, which for that column is itself; or zero. */
	int16 group_version[MaxHeapAttributeNumber];
	char delimiters[TX_MAX_DELIMITER_BYTES]; /* a C string for each listagg column, in order */
} TxLayout;

#define TX_LAYOUT_FIXED_SIZE offsetof(TxLayout, group_version)

StaticAssertDecl(TX_LAYOUT_FIXED_SIZE == 1932, "TxLayout is stored on disk");

/*
 * How a tree hashes the index's key columns, with a bit for each; one with neither has one hash for
 * all values.  Stored on disk, since a type may gain a hash function later.
 */
typedef struct TxTreeHashing
{
	uint32 by_type;
	uint32 as_stored;
} TxTreeHashing;

#endif
