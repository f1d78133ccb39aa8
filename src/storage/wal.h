/*
 * wal.h
 *	  The records of txtable's WAL resource manager.
 */
#ifndef TX_WAL_H
#define TX_WAL_H

#include "access/xlogreader.h"
#include "utils/relcache.h"

#include "storage/manifest.h"
#include "storage/section.h"

#define TX_RMGR_ID 173

#define TX_WAL_PAGES 0x00		 /* each block carries a TxPageWrite */
#define TX_WAL_FILE_DATA 0x10	 /* one TxWalFile, then bytes for offset `argument` */
#define TX_WAL_REMOVE_FILES 0x20 /* TxWalFiles; `argument` is the conflict xid */
#define TX_WAL_REMOVE_STORAGE 0x30
#define TX_WAL_REMOVE_DATABASE 0x40
#define TX_WAL_CREATE_DATABASE 0x50

/* In a record's type: redo passes over it if it does not know it.  Such a record has no blocks. */
#define TX_WAL_SKIPPABLE 0x80

/* These are for logical decoding alone; see changelog/. */
#define TX_WAL_CHANGES 0x80 /* `argument` has the relation's tablespace, and below it its file */
#define TX_WAL_SILENCE 0x90

/* A section of TX_WAL_REMOVE_FILES: a TxFileLife for each file; the argument is the table's OID. */
#define TX_WAL_SECTION_LIVES (TX_TAG_SKIPPABLE | 1)

/*
 * The main data of every record starts with this, and goes on with sections and then the body.
 * TX_WAL_PAGES has only the format and sections.
 */
typedef struct TxWalHeader
{
	uint32 format;
	Oid database;
	uint64 storage_id;
	uint64 argument;
	uint64 sections_size; /* absent in format version 1 */
} TxWalHeader;

#define TX_WAL_VERSION_1_HEADER_SIZE offsetof(TxWalHeader, sections_size)

/* What a file's name is made from. */
typedef struct TxWalFile
{
	uint64 number;
	uint64 writer;
	uint16 bucket;
	uint8 kind;
	uint8 unused[5];
} TxWalFile;

StaticAssertDecl(sizeof(TxWalHeader) == 32 && sizeof(TxWalFile) == 24, "stored in WAL");

extern void tx_wal_log_data(const TxStorage *storage, const TxFile *file, uint64 offset,
							const char *data, size_t size);

/* With no relation, no reader can have known the files. */
extern XLogRecPtr tx_wal_log_removal(const TxStorage *storage, Oid relid, const TxGarbage *garbage,
									 int count);

/* A record with no body, about a storage or a database. */
extern XLogRecPtr tx_wal_log_directory(uint8 type, const TxStorage *storage);

extern void tx_wal_log_changes(Relation rel, uint8 packing, const char *changes, int size);

/* Before the server logs a change that decoding is not to give. */
extern void tx_wal_log_silence(void);

/* For decoding: checks the record's header and sections, and returns what follows them. */
extern const char *tx_wal_read_body(XLogReaderState *record, TxWalHeader *header);

struct LogicalDecodingContext;
struct XLogRecordBuffer;
extern void tx_wal_init(void (*decode)(struct LogicalDecodingContext *, struct XLogRecordBuffer *));

#endif
