/*
 * wal.c
 *	  Writes, describes and replays txtable's WAL records.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xloginsert.h"
#include "access/xlogutils.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "compat.h"
#include "storage/backup.h"
#include "storage/directory.h"
#include "storage/disk.h"
#include "storage/hot_standby.h"
#include "storage/page.h"
#include "storage/unsynced.h"
#include "storage/wal.h"

static MemoryContext redo_context;

static TxWalFile
name_of(const TxFile *file)
{
	return (TxWalFile){file->number, file->writer, file->bucket, file->kind};
}

void
tx_wal_log_data(const TxStorage *storage, const TxFile *file, uint64 offset, const char *data,
				size_t size)
{
	TxWalHeader header = {TX_FORMAT_VERSION, storage->database, storage->id, offset};
	TxWalFile name = name_of(file);

	Assert(storage->persistence == RELPERSISTENCE_PERMANENT);
	XLogBeginInsert();
	XLogRegisterData((char *) &header, sizeof(header));
	XLogRegisterData((char *) &name, sizeof(name));
	if (size > 0)
		XLogRegisterData((char *) data, size);

	/* What the WAL writer flushes meanwhile, the commit need not wait for. */
	XLogSetAsyncXactLSN(XLogInsert(TX_RMGR_ID, TX_WAL_FILE_DATA));
}

XLogRecPtr
tx_wal_log_removal(const TxStorage *storage, Oid relid, const TxGarbage *garbage, int count)
{
	TxWalHeader header = {TX_FORMAT_VERSION, storage->database, storage->id};
	StringInfoData rest;
	XLogRecPtr lsn;

	Assert(storage->persistence == RELPERSISTENCE_PERMANENT && count > 0);
	initStringInfo(&rest);
	if (OidIsValid(relid))
	{
		TxFileLife *lives = palloc(sizeof(TxFileLife) * count);

		for (int i = 0; i < count; i++)
		{
			Assert(garbage[i].xid != 0 && garbage[i].log_offset != 0);
			lives[i] = (TxFileLife){garbage[i].file.max_version, garbage[i].log_offset};
			header.argument = Max(header.argument, garbage[i].xid);
		}
		tx_section_put(&rest, TX_WAL_SECTION_LIVES, 0, relid, lives, sizeof(TxFileLife) * count);
		header.sections_size = rest.len;
		pfree(lives);
	}
	for (int i = 0; i < count; i++)
	{
		TxWalFile name = name_of(&garbage[i].file);

		appendBinaryStringInfo(&rest, (const char *) &name, sizeof(name));
	}
	XLogBeginInsert();
	XLogRegisterData((char *) &header, sizeof(header));
	XLogRegisterData(rest.data, rest.len);
	lsn = XLogInsert(TX_RMGR_ID, TX_WAL_REMOVE_FILES);
	pfree(rest.data);
	return lsn;
}

XLogRecPtr
tx_wal_log_directory(uint8 type, const TxStorage *storage)
{
	TxWalHeader header = {TX_FORMAT_VERSION, storage->database, storage->id};

	XLogBeginInsert();
	XLogRegisterData((char *) &header, sizeof(header));
	return XLogInsert(TX_RMGR_ID, type);
}

void
tx_wal_log_changes(Relation rel, uint8 packing, const char *changes, int size)
{
	TxWalHeader header = {TX_FORMAT_VERSION, MyDatabaseId, 0,
						  (uint64) tx_relation_tablespace(rel) << 32 | rel->rd_rel->relfilenode};

	XLogBeginInsert();
	XLogRegisterData((char *) &header, sizeof(header));
	XLogRegisterData((char *) &packing, sizeof(packing));
	XLogRegisterData((char *) changes, size);
	XLogSetRecordFlags(XLOG_INCLUDE_ORIGIN);
	(void) XLogInsert(TX_RMGR_ID, TX_WAL_CHANGES);
}

void
tx_wal_log_silence(void)
{
	if (!XLogLogicalInfoActive())
		return;

	/* A slot keeps the WAL from the first record of each transaction that it has yet to send. */
	(void) GetCurrentTransactionId();
	(void) tx_wal_log_directory(TX_WAL_SILENCE, &(TxStorage){.database = MyDatabaseId});
}

static char *
logged_path(const TxStorage *storage, const char *data)
{
	TxWalFile name;
	TxFile file = {0};

	memcpy(&name, data, sizeof(name));
	file.number = name.number;
	file.writer = name.writer;
	file.bucket = name.bucket;
	file.kind = name.kind;
	return tx_file_path(storage, &file);
}

static void
malformed_record(void)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("malformed txtable WAL record"));
}

/* Never truncates: a base backup may have brought more of the file than this record knows of. */
static void
redo_file_data(const TxStorage *storage, uint64 offset, const char *data, size_t size)
{
	char *path;
	File file;

	if (size < sizeof(TxWalFile) || offset > PG_INT64_MAX / 2)
		malformed_record();
	path = logged_path(storage, data);
	file = tx_disk_create(storage, path, false);
	tx_disk_write(file, data + sizeof(TxWalFile), size - sizeof(TxWalFile), (off_t) offset);
	FileClose(file);
	tx_unsynced_add(path);
}

static void
redo_remove_files(const TxRemoval *removal, const char *data, size_t size)
{
	if (size % sizeof(TxWalFile) != 0)
		malformed_record();
	if (InHotStandby && removal->xid != 0)
		tx_standby_resolve_conflict(removal);
	for (size_t at = 0; at < size; at += sizeof(TxWalFile))
		tx_disk_unlink(logged_path(&removal->storage, data + at));
	tx_disk_sync_removals(tx_storage_path(&removal->storage));
}

static void
read_sections(const char *next, const char *end, TxRemoval *removal)
{
	while (next < end)
	{
		TxSection section;
		const char *body = tx_section_take(&next, end, &section);

		if (body == NULL)
			malformed_record();
		else if (section.tag != TX_WAL_SECTION_LIVES)
			tx_section_skip(section.tag, NULL);
		else
		{
			removal->relid = (Oid) section.argument;
			removal->nlives = (int) (section.size / sizeof(TxFileLife));
			removal->lives = memcpy(palloc(section.size), body, section.size);
		}
	}
}

/* Returns what follows the header, or NULL if there is too little. */
static const char *
read_header(XLogReaderState *record, TxWalHeader *header)
{
	size_t size = TX_WAL_VERSION_1_HEADER_SIZE;

	memset(header, 0, sizeof(*header));
	if (XLogRecGetDataLen(record) < size)
		return NULL;
	memcpy(header, XLogRecGetData(record), size);
	if (header->format > 1)
		size = sizeof(*header);
	if (XLogRecGetDataLen(record) < size)
		return NULL;
	memcpy(header, XLogRecGetData(record), size);
	return header->sections_size <= XLogRecGetDataLen(record) - size ?
			   XLogRecGetData(record) + size :
			   NULL;
}

static void
redo_directory_record(XLogReaderState *record, uint8 type)
{
	TxWalHeader header;
	const char *sections = read_header(record, &header);
	const char *data;
	size_t size;
	TxStorage storage;
	TxRemoval removal;

	if (sections == NULL)
		malformed_record();
	data = sections + header.sections_size;
	size = XLogRecGetData(record) + XLogRecGetDataLen(record) - data;
	storage = (TxStorage){header.storage_id, header.database, RELPERSISTENCE_PERMANENT};
	removal = (TxRemoval){storage, header.argument};
	read_sections(sections, data, &removal);

	/* A removal cannot be undone, so recovery must never again stop short of it. */
	if (type != TX_WAL_FILE_DATA && type != TX_WAL_CREATE_DATABASE)
	{
		XLogFlush(record->EndRecPtr);
		Assert(!XLogNeedsFlush(record->EndRecPtr));

		/* A standby has no launcher to do this. */
		tx_remove_leftovers();
	}

	switch (type)
	{
		case TX_WAL_FILE_DATA:
			redo_file_data(&storage, header.argument, data, size);
			break;
		case TX_WAL_REMOVE_FILES:
			redo_remove_files(&removal, data, size);
			break;
		case TX_WAL_REMOVE_STORAGE:
			tx_disk_remove_tree(tx_storage_path(&storage));
			break;
		case TX_WAL_REMOVE_DATABASE:
			tx_disk_remove_tree(tx_database_path(storage.database));
			break;
		case TX_WAL_CREATE_DATABASE:
			tx_disk_make_database_directory(storage.database);
			break;
		default:
			malformed_record();
	}
}

static void
redo_pages(XLogReaderState *record)
{
	const char *data = XLogRecGetData(record);

	if (!tx_sections_skip(data + sizeof(uint32), data + XLogRecGetDataLen(record), NULL) ||
		!tx_page_redo(record))
		malformed_record();
}

static void
check_format(XLogReaderState *record)
{
	uint32 format;

	if (XLogRecGetDataLen(record) < sizeof(format))
		malformed_record();
	memcpy(&format, XLogRecGetData(record), sizeof(format));
	if (format == 0)
		malformed_record();
	if (format > TX_FORMAT_VERSION)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("txtable WAL record has format version %u, but this library reads up to %d",
					   format, TX_FORMAT_VERSION),
				tx_hint_later_release(NULL));
}

const char *
tx_wal_read_body(XLogReaderState *record, TxWalHeader *header)
{
	const char *sections;

	check_format(record);
	sections = read_header(record, header);
	if (sections == NULL || !tx_sections_skip(sections, sections + header->sections_size, NULL))
		malformed_record();
	return sections + header->sections_size;
}

static void
redo(XLogReaderState *record)
{
	uint8 type = XLogRecGetInfo(record) & ~XLR_INFO_MASK;
	MemoryContext caller = MemoryContextSwitchTo(redo_context);

	check_format(record);
	if (type == TX_WAL_PAGES)
		redo_pages(record);
	else if (type <= TX_WAL_CREATE_DATABASE)
		redo_directory_record(record, type);
	else if ((type & TX_WAL_SKIPPABLE) == 0 || XLogRecHasAnyBlockRefs(record))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("txtable WAL record has type 0x%02x, which this library cannot replay", type),
			tx_hint_later_release(NULL));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(redo_context);
}

static void
redo_startup(void)
{
	redo_context = AllocSetContextCreate(TopMemoryContext, "txtable redo", ALLOCSET_SMALL_SIZES);
	tx_unsynced_begin();
}

static void
redo_cleanup(void)
{
	tx_unsynced_end();
	MemoryContextDelete(redo_context);
}

static void
describe(StringInfo out, XLogReaderState *record)
{
	TxWalHeader header;

	if ((XLogRecGetInfo(record) & ~XLR_INFO_MASK) == TX_WAL_PAGES ||
		read_header(record, &header) == NULL)
		return;
	appendStringInfo(out, "database %u, storage %016llx, argument " UINT64_FORMAT, header.database,
					 (unsigned long long) header.storage_id, header.argument);
}

static const char *
identify(uint8 info)
{
	static const char *const names[16] = {[TX_WAL_PAGES >> 4] = "PAGES",
										  [TX_WAL_FILE_DATA >> 4] = "FILE_DATA",
										  [TX_WAL_REMOVE_FILES >> 4] = "REMOVE_FILES",
										  [TX_WAL_REMOVE_STORAGE >> 4] = "REMOVE_STORAGE",
										  [TX_WAL_REMOVE_DATABASE >> 4] = "REMOVE_DATABASE",
										  [TX_WAL_CREATE_DATABASE >> 4] = "CREATE_DATABASE",
										  [TX_WAL_CHANGES >> 4] = "CHANGES",
										  [TX_WAL_SILENCE >> 4] = "SILENCE"};

	return names[info >> 4];
}

void
tx_wal_init(void (*decode)(struct LogicalDecodingContext *, struct XLogRecordBuffer *))
{
	static RmgrData manager = {.rm_name = "txtable",
							   .rm_redo = redo,
							   .rm_desc = describe,
							   .rm_identify = identify,
							   .rm_startup = redo_startup,
							   .rm_cleanup = redo_cleanup,
							   .rm_mask = tx_page_mask};

	manager.rm_decode = decode;
	RegisterCustomRmgr(TX_RMGR_ID, &manager);
}
