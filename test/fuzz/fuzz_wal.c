/*
 * fuzz_wal.c
 *	  Describes and replays the input as a WAL record, on pages in memory and on no disk at all.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xlogutils.h"
#include "utils/memutils.h"

#include "fuzz.h"
#include "storage/backup.h"
#include "storage/directory.h"
#include "storage/disk.h"
#include "storage/hot_standby.h"
#include "storage/page.h"
#include "storage/unsynced.h"
#include "storage/wal.h"

#define MAX_BLOCKS 3

/* The main data and each block's data follow. */
typedef struct Header
{
	uint8 info;
	uint8 nblocks;
	uint16 lengths[1 + MAX_BLOCKS];
} Header;

/* Local buffers, so that each page is an allocation of its own. */
static Block pages[MAX_BLOCKS];
Block *LocalBufferBlockPointers = pages;
int NLocBuffer = MAX_BLOCKS;
int NBuffers;
char *BufferBlocks;
HotStandbyState standbyState = STANDBY_SNAPSHOT_READY;

static RmgrData manager;

#define IGNORED(name, ...)                                                                         \
	void name(__VA_ARGS__)                                                                         \
	{                                                                                              \
	}

IGNORED(MarkBufferDirty, Buffer buffer)
IGNORED(UnlockReleaseBuffer, Buffer buffer)
IGNORED(XLogFlush, XLogRecPtr lsn)
IGNORED(FileClose, File file)
IGNORED(tx_remove_leftovers, void)
IGNORED(tx_unsynced_begin, void)
IGNORED(tx_unsynced_add, const char *path)
IGNORED(tx_disk_make_database_directory, Oid database)
IGNORED(tx_disk_sync_removals, const char *directory)
IGNORED(tx_disk_unlink, const char *path)
IGNORED(tx_disk_remove_tree, const char *path)

bool
XLogNeedsFlush(XLogRecPtr lsn)
{
	return false;
}

void
tx_standby_resolve_conflict(const TxRemoval *removal)
{
	if (removal->nlives > 0)
		fuzz_copy_with_slack((const char *) removal->lives, sizeof(TxFileLife) * removal->nlives);
}

File
tx_disk_create(const TxStorage *storage, const char *path, bool exclusive)
{
	Assert(strncmp(path, TX_ROOT_DIRECTORY "/", sizeof(TX_ROOT_DIRECTORY)) == 0);
	return 1;
}

void
tx_disk_write(File file, const char *data, size_t size, off_t offset)
{
	Assert(offset >= 0);
	fuzz_copy_with_slack(data, size);
}

void
RegisterCustomRmgr(RmgrId id, RmgrData *data)
{
	manager = *data;
}

void
PageInit(Page page, Size size, Size special_size)
{
	memset(page, 0, size);
}

char *
XLogRecGetBlockData(XLogReaderState *reader, uint8 block, Size *length)
{
	*length = reader->record->blocks[block].data_len;
	return *length > 0 ? reader->record->blocks[block].data : NULL;
}

Buffer
XLogInitBufferForRedo(XLogReaderState *reader, uint8 block)
{
	return -1 - block;
}

XLogRedoAction
XLogReadBufferForRedo(XLogReaderState *reader, uint8 block, Buffer *buffer)
{
	*buffer = -1 - block;
	return BLK_NEEDS_REDO;
}

/* Format version 1 has a shorter header, and no sections. */
static void
put_main_data(StringInfo out, uint32 format, uint8 type)
{
	TxWalHeader header = {format, 1, 2, 3, sizeof(TxSection) + sizeof(TxFileLife)};
	TxWalFile file = {.number = 4, .kind = TX_FILE_DELTA};
	size_t size = format == 1 ? TX_WAL_VERSION_1_HEADER_SIZE : sizeof(header);
	TxFileLife life = {5, 6};

	appendBinaryStringInfo(out, (char *) &header, type == TX_WAL_PAGES ? sizeof(format) : size);
	if (format > 1)
		tx_section_put(out, TX_WAL_SECTION_LIVES, 0, 7, &life, sizeof(life));
	if (type != TX_WAL_PAGES)
		appendBinaryStringInfo(out, (char *) &file, sizeof(file));
}

static void
seed_record(uint32 format, uint8 type, const void *block_data, uint16 block_size)
{
	Header header = {type, block_size > 0, {0, block_size}};
	StringInfoData seed;

	initStringInfo(&seed);
	appendBinaryStringInfo(&seed, (char *) &header, sizeof(header));
	put_main_data(&seed, format, type);
	((Header *) seed.data)->lengths[0] = seed.len - sizeof(header);
	appendBinaryStringInfo(&seed, block_data, block_size);
	fuzz_seed(seed.data, seed.len);
}

void
fuzz_begin(void)
{
	TxPageWrite write = {
		.offset = TX_PAGE_PAYLOAD_SIZE - 8, .size = 8, .used = TX_PAGE_PAYLOAD_SIZE};

	for (int i = 0; i < MAX_BLOCKS; i++)
		pages[i] = palloc0(BLCKSZ);
	tx_wal_init(NULL);
	for (uint32 format = 1; format <= TX_FORMAT_VERSION; format++)
	{
		seed_record(format, TX_WAL_PAGES, &write, TX_PAGE_WRITE_SIZE + write.size);
		for (int type = TX_WAL_FILE_DATA; type <= TX_WAL_SILENCE; type += 0x10)
			seed_record(format, type, "", 0);
	}
}

static char *
take_data(FuzzInput *input, size_t size)
{
	char *data = palloc(size);

	fuzz_bytes(input, data, size);
	return data;
}

void
fuzz_one(FuzzInput *input)
{
	DecodedXLogRecord *record =
		palloc0(sizeof(DecodedXLogRecord) + MAX_BLOCKS * sizeof(DecodedBkpBlock));
	XLogReaderState reader = {.record = record};
	StringInfoData description;
	Header header;

	fuzz_bytes(input, &header, sizeof(header));
	record->header.xl_info = header.info;
	record->max_block_id = header.nblocks % (MAX_BLOCKS + 1) - 1;
	record->main_data_len = header.lengths[0];
	record->main_data = take_data(input, header.lengths[0]);
	for (int i = 0; i <= record->max_block_id; i++)
	{
		record->blocks[i].in_use = true;
		record->blocks[i].data_len = header.lengths[1 + i];
		record->blocks[i].data = take_data(input, header.lengths[1 + i]);
	}

	initStringInfo(&description);
	manager.rm_desc(&description, &reader);
	(void) manager.rm_identify(header.info);

	/* Redo's memory should go with this input, also after an error. */
	TopMemoryContext = CurrentMemoryContext;
	manager.rm_startup();
	manager.rm_redo(&reader);
}
