/*
 * wal.c
 *	  Writes, describes and replays txtable's WAL records.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xloginsert.h"
#include "access/xlogutils.h"
#include "catalog/pg_class.h"
#include "storage/standby.h"
#include "utils/memutils.h"

#include "compat.h"
#include "storage/directory.h"
#include "storage/disk.h"
#include "storage/page.h"
#include "storage/section.h"
#include "storage/wal.h"

static MemoryContext redo_context;

XLogRecPtr
tx_wal_log(uint8 type, const TxStorage *storage, uint64 argument, const TxFile *files, int nfiles,
		   const void *data, size_t size)
{
	TxWalHeader header = {TX_PAGE_FORMAT_VERSION, storage->database, storage->id, argument};
	TxWalFile *names = palloc0(sizeof(TxWalFile) * nfiles);
	XLogRecPtr lsn;

	for (int i = 0; i < nfiles; i++)
	{
		names[i].number = files[i].number;
		names[i].writer = files[i].writer;
		names[i].bucket = files[i].bucket;
		names[i].kind = files[i].kind;
	}
	XLogBeginInsert();
	XLogRegisterData((char *) &header, sizeof(header));
	if (nfiles > 0)
		XLogRegisterData((char *) names, sizeof(TxWalFile) * nfiles);
	if (size > 0)
		XLogRegisterData((char *) data, size);
	lsn = XLogInsert(TX_RMGR_ID, type);
	pfree(names);
	return lsn;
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

/* Checkpoints do not know these files, so whatever is written is synced at once. */
static void
redo_file_data(const TxStorage *storage, uint64 offset, const char *data, size_t size)
{
	File file;

	if (size < sizeof(TxWalFile) || offset > PG_INT64_MAX / 2)
		malformed_record();
	file = tx_disk_create(storage, logged_path(storage, data), false);
	tx_disk_write(file, data + sizeof(TxWalFile), size - sizeof(TxWalFile), (off_t) offset);
	tx_disk_sync(storage, file);
	FileClose(file);
}

static void
redo_remove_files(const TxStorage *storage, uint64 conflict_xid, const char *data, size_t size)
{
	if (size % sizeof(TxWalFile) != 0)
		malformed_record();

	/* An xid that no WAL has mentioned yet would be taken for an ancient one, and ignored. */
	if (InHotStandby && conflict_xid != 0)
	{
		uint64 next_xid = U64FromFullTransactionId(ReadNextFullTransactionId());

		tx_resolve_snapshot_conflict(FullTransactionIdFromU64(Min(conflict_xid, next_xid)),
									 TX_LOCATOR_OF_DATABASE(storage->database));
	}
	for (size_t at = 0; at < size; at += sizeof(TxWalFile))
		tx_disk_unlink(logged_path(storage, data + at));
	tx_disk_sync_removals(tx_storage_path(storage));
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

	if (sections == NULL || !tx_sections_skip(sections, sections + header.sections_size, NULL))
		malformed_record();
	data = sections + header.sections_size;
	size = XLogRecGetData(record) + XLogRecGetDataLen(record) - data;
	storage = (TxStorage){header.storage_id, header.database, RELPERSISTENCE_PERMANENT};

	/* A removal cannot be undone, so recovery must never again stop short of it. */
	if (type != TX_WAL_FILE_DATA && type != TX_WAL_CREATE_DATABASE)
		XLogFlush(record->EndRecPtr);

	switch (type)
	{
		case TX_WAL_FILE_DATA:
			redo_file_data(&storage, header.argument, data, size);
			break;
		case TX_WAL_REMOVE_FILES:
			redo_remove_files(&storage, header.argument, data, size);
			break;
		case TX_WAL_REMOVE_STORAGE:
			tx_disk_remove_tree(tx_storage_path(&storage));
			break;
		case TX_WAL_REMOVE_DATABASE:
			tx_disk_remove_tree(tx_database_path(storage.database));
			break;
		case TX_WAL_CREATE_DATABASE:
			tx_disk_make_directory(tx_database_path(storage.database), true);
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
redo(XLogReaderState *record)
{
	uint8 type = XLogRecGetInfo(record) & ~XLR_INFO_MASK;
	MemoryContext caller = MemoryContextSwitchTo(redo_context);
	uint32 format;

	if (XLogRecGetDataLen(record) < sizeof(format))
		malformed_record();
	memcpy(&format, XLogRecGetData(record), sizeof(format));
	if (format == 0)
		malformed_record();
	if (format > TX_PAGE_FORMAT_VERSION)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("txtable WAL record has format version %u, but this library reads up to %d",
					   format, TX_PAGE_FORMAT_VERSION),
				tx_hint_later_release(NULL));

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
}

static void
redo_cleanup(void)
{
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
	static const char *const names[] = {"PAGES",		  "FILE_DATA",		 "REMOVE_FILES",
										"REMOVE_STORAGE", "REMOVE_DATABASE", "CREATE_DATABASE"};
	unsigned index = info >> 4;

	return index < lengthof(names) ? names[index] : NULL;
}

void
tx_wal_init(void)
{
	static RmgrData manager = {.rm_name = "txtable",
							   .rm_redo = redo,
							   .rm_desc = describe,
							   .rm_identify = identify,
							   .rm_startup = redo_startup,
							   .rm_cleanup = redo_cleanup,
							   .rm_mask = tx_page_mask};

	RegisterCustomRmgr(TX_RMGR_ID, &manager);
}
