/*
 * inventory.h
 *	  What a manifest's files are for, and how much of them waits for compaction.
 */
#ifndef TX_INVENTORY_H
#define TX_INVENTORY_H

#include "txn/table.h"

/* A file with several roles counts as the first of them. */
typedef enum TxFileRole
{
	TX_ROLE_BASE,
	TX_ROLE_DELTA,
	TX_ROLE_OLD_BASE,
	TX_ROLE_OLD_DELTA,
	TX_ROLE_UNCOMMITTED, /* its transaction is in flight, or has aborted */
	TX_ROLE_GARBAGE
} TxFileRole;

typedef struct TxListedFile
{
	TxFile file;
	TxFileRole role;
	int place; /* in its base, or among its bucket's deltas */
} TxListedFile;

/* Every file that the manifest names, once, in order of number. */
typedef struct TxInventory
{
	int count;
	TxListedFile *files;
} TxInventory;

extern void tx_inventory_take(const TxTable *table, TxInventory *inventory);

/* NULL if it is not named. */
extern TxListedFile *tx_inventory_find(const TxInventory *inventory, uint64 number);

/*
 * The bucket's deltas that end above `after` and not above `upto`, less those of undecided commits.
 * They are in the manifest, or else in the current memory context.
 */
extern const TxFile *tx_decided_deltas(const TxManifest *manifest, int bucket, TxVersion after,
									   TxVersion upto, int *count);

/* A bucket's newest base, and the flushed, decided deltas after it.  May point into the manifest.
 */
typedef struct TxBacklog
{
	const TxBase *base; /* or NULL */
	int64 base_rows;
	int64 base_bytes;
	int ndeltas;
	const TxFile *deltas;
	int64 delta_rows;
	int64 delta_bytes;
} TxBacklog;

extern void tx_backlog_of_bucket(const TxManifest *manifest, int bucket, TxBacklog *backlog);

extern int64 tx_files_bytes(const TxFile *files, int nfiles);
extern int64 tx_base_bytes(const TxBase *base);
extern int64 tx_files_rows(const TxFile *files, int nfiles);

/* What the writers of the unflushed among the table's first commits stored, in the tail and in
 * files. */
extern int64 tx_commits_bytes(const TxTable *table, int ncommits);

/* Everything in the directory of a table or a tree; and in those of a database. */
extern int64 tx_size_of_files(Relation rel);
extern int64 tx_size_of_database_files(Oid database);

/* The main fork and the files. */
extern int64 tx_size_on_disk(Relation rel);

#endif
