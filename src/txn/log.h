/*
 * log.h
 *	  The entries of a table's log, and of its history ring.
 *
 * Each is a TxEntry and `size` more bytes.  The checksum covers those bytes and then the rest of
 * the TxEntry, so that most of it can be computed before the version is known.
 *
 * An entry's type is a tag, skippable or not as a section's is.  Entries of format version 1 are
 * those of version 2 that happen to have no section, so replay need not tell them apart.
 */
#ifndef TX_LOG_H
#define TX_LOG_H

#include "port/pg_crc32c.h"

#include "txn/table.h"

typedef enum TxEntryType
{
	TX_ENTRY_COMMIT = 1, /* a TxCommitHeader, then TxFiles, TxHeldLocks, TxRecords and sections */
	TX_ENTRY_EDIT,		 /* steps */
	TX_ENTRY_CHECKPOINT, /* steps that rebuild the manifest as of log offset `argument` */
	TX_ENTRY_HISTORY	 /* commits, packed */
} TxEntryType;

typedef struct TxEntry
{
	pg_crc32c crc;
	uint32 type;
	uint64 size;
	int64 argument;	  /* a commit's version */
	TimestampTz time; /* of a commit */
} TxEntry;

typedef struct TxCommitHeader
{
	uint64 xid;
	int64 upserted;
	int64 deleted;
	uint32 nfiles;
	uint32 nlocks;
	uint32 nrecords;
	uint32 locks_only;
} TxCommitHeader;

/* A key lock of a prepared transaction. */
typedef struct TxHeldLock
{
	uint64 hash;
	uint8 mode; /* LockTupleMode */
	bool whole_table;
	uint8 unused[6];
} TxHeldLock;

StaticAssertDecl(sizeof(TxEntry) == 32 && sizeof(TxCommitHeader) == 40 && sizeof(TxHeldLock) == 16,
				 "these are stored on disk");

/* To write an entry: start it, append its bytes, seal it, and append it with the gate held. */
extern void tx_entry_start(StringInfo entry, TxEntryType type);
extern void tx_entry_seal(StringInfo entry);
extern void tx_entry_append(StringInfo entry, TxMetaChange *change, TxRing *ring, int64 argument,
							TimestampTz time);

/*
 * Reads the entry at the position into `body`, and advances.  False if it has been recycled, so
 * that the caller must start again from the metapage.
 */
extern bool tx_entry_read(Relation rel, TxRingKind kind, const TxMeta *meta,
						  TxRingPosition *position, TxEntry *entry, StringInfo body);

/* Whether these bytes start with a whole, sound entry; its body then follows its header. */
extern bool tx_entry_parse(const char *data, size_t size, TxEntry *entry);

/* For an entry that its reader has no use for.  False if it belongs in the other ring, or none. */
extern bool tx_entry_skip(Relation rel, const TxEntry *entry);

/* Brings the table's picture up to its `meta`.  False as above. */
extern bool tx_log_replay(Relation rel, TxTable *table);
extern void tx_log_forget(TxTable *table);

/* Finds out how the commits in flight ended. */
extern void tx_log_settle(TxTable *table);

#endif
