/*
 * page.c
 *	  Changes pages of the main fork, in normal running and in redo.
 */
#include "postgres.h"

#include <zstd.h>

#include "access/bufmask.h"
#include "access/nbtree.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "access/xlogutils.h"
#include "miscadmin.h"

#include "storage/page.h"
#include "storage/wal.h"

#define MAX_PAGES_PER_RECORD 2

/* In the `init` field of a logged write: its bytes are a zstd frame. */
#define WRITE_IS_COMPRESSED 0x8000

/* Rows in the tail take several times the space that they will in files.  A few are left alone. */
#define MIN_COMPRESSED_SIZE (BLCKSZ / 2)
#define COMPRESSION_LEVEL 1

StaticAssertDecl(TX_INDEX_SPECIAL_SIZE == sizeof(BTPageOpaqueData), "pages pass for a B-tree's");

void
tx_page_apply(Page page, const TxPageWrite *write)
{
	Assert(write->offset + write->size <= write->used && write->used <= TX_PAGE_PAYLOAD_SIZE);
	if (write->init)
		PageInit(page, BLCKSZ, write->init == TX_INIT_INDEX_PAGE ? TX_INDEX_SPECIAL_SIZE : 0);
	*tx_page_header(page) = write->header;
	if (write->size > 0)
		memcpy(tx_page_payload(page) + write->offset, write->data, write->size);
	((PageHeader) page)->pd_lower = TX_PAGE_PAYLOAD_START + write->used;
}

/* The write as it is logged.  If compressing fails, for want of memory too, it stays as it is. */
static TxPageWrite
compress_write(const TxPageWrite *write, char *space, size_t *size)
{
	TxPageWrite logged = *write;
	size_t compressed;

	*size = write->size;
	if (write->size < MIN_COMPRESSED_SIZE || write->header.kind != TX_PAGE_LOG)
		return logged;
	compressed = ZSTD_compress(space, write->size - write->size / 8, write->data, write->size,
							   COMPRESSION_LEVEL);
	if (!ZSTD_isError(compressed))
	{
		logged.init |= WRITE_IS_COMPRESSED;
		logged.data = space;
		*size = compressed;
	}
	return logged;
}

static XLogRecPtr
log_writes(const Buffer *buffers, const TxPageWrite *writes, const size_t *sizes, int count)
{
	uint32 format = TX_FORMAT_VERSION;

	XLogBeginInsert();
	XLogRegisterData((char *) &format, sizeof(format));
	for (int i = 0; i < count; i++)
	{
		bool init = (writes[i].init & ~WRITE_IS_COMPRESSED) != 0;

		XLogRegisterBuffer(i, buffers[i], REGBUF_STANDARD | (init ? REGBUF_WILL_INIT : 0));
		XLogRegisterBufData(i, (char *) &writes[i], TX_PAGE_WRITE_SIZE);
		if (sizes[i] > 0)
			XLogRegisterBufData(i, (char *) writes[i].data, sizes[i]);
	}
	return XLogInsert(TX_RMGR_ID, TX_WAL_PAGES);
}

void
tx_page_write(Relation rel, const Buffer *buffers, const TxPageWrite *writes, int count)
{
	XLogRecPtr lsn = InvalidXLogRecPtr;
	bool needs_wal = RelationNeedsWAL(rel);
	TxPageWrite logged[MAX_PAGES_PER_RECORD];
	size_t sizes[MAX_PAGES_PER_RECORD];
	char space[MAX_PAGES_PER_RECORD][TX_PAGE_PAYLOAD_SIZE];

	Assert(count <= MAX_PAGES_PER_RECORD && !RecoveryInProgress());
	Assert(count == 1 || writes[0].header.kind == TX_PAGE_META);
	for (int i = 0; i < count && needs_wal; i++)
		logged[i] = compress_write(&writes[i], space[i], &sizes[i]);
	for (int i = 0; i < count; i++)
		LockBuffer(buffers[i], BUFFER_LOCK_EXCLUSIVE);

	START_CRIT_SECTION();
	for (int i = 0; i < count; i++)
	{
		tx_page_apply(BufferGetPage(buffers[i]), &writes[i]);
		MarkBufferDirty(buffers[i]);
	}
	if (needs_wal)
		lsn = log_writes(buffers, logged, sizes, count);
	for (int i = 0; i < count && !XLogRecPtrIsInvalid(lsn); i++)
		PageSetLSN(BufferGetPage(buffers[i]), lsn);
	END_CRIT_SECTION();

	for (int i = 0; i < count; i++)
		LockBuffer(buffers[i], BUFFER_LOCK_UNLOCK);
}

/* `space` has room for a payload. */
static bool
decode_write(const char *data, Size size, char *space, TxPageWrite *write)
{
	if (data == NULL || size < TX_PAGE_WRITE_SIZE)
		return false;
	memcpy(write, data, TX_PAGE_WRITE_SIZE);
	write->data = data + TX_PAGE_WRITE_SIZE;
	size -= TX_PAGE_WRITE_SIZE;
	if (write->init & WRITE_IS_COMPRESSED)
	{
		size = ZSTD_decompress(space, TX_PAGE_PAYLOAD_SIZE, write->data, size);
		write->init &= ~WRITE_IS_COMPRESSED;
		write->data = space;
	}
	return write->size == size && write->used <= TX_PAGE_PAYLOAD_SIZE &&
		   write->offset + write->size <= write->used;
}

/* The metapage stays locked to the end, so that a standby's readers see both writes or neither. */
bool
tx_page_redo(XLogReaderState *record)
{
	Buffer buffers[MAX_PAGES_PER_RECORD];
	int count = XLogRecMaxBlockId(record) + 1;

	if (count > MAX_PAGES_PER_RECORD)
		return false;
	for (int i = 0; i < count; i++)
	{
		Size size;
		const char *data = XLogRecGetBlockData(record, i, &size);
		TxPageWrite write;
		char space[TX_PAGE_PAYLOAD_SIZE];
		bool decoded = decode_write(data, size, space, &write);

		if (decoded && write.init)
			buffers[i] = XLogInitBufferForRedo(record, i);
		else if (XLogReadBufferForRedo(record, i, &buffers[i]) != BLK_NEEDS_REDO)
			continue;
		if (!decoded)
			return false;
		tx_page_apply(BufferGetPage(buffers[i]), &write);
		PageSetLSN(BufferGetPage(buffers[i]), record->EndRecPtr);
		MarkBufferDirty(buffers[i]);
	}
	for (int i = 0; i < count; i++)
	{
		if (BufferIsValid(buffers[i]))
			UnlockReleaseBuffer(buffers[i]);
	}
	return true;
}

void
tx_page_mask(char *page, BlockNumber block)
{
	mask_page_lsn_and_checksum(page);
	mask_unused_space(page);
}

void
tx_page_damaged(Relation rel, BlockNumber block, const char *problem)
{
	ereport(
		ERROR, errcode(ERRCODE_DATA_CORRUPTED),
		errmsg("txtable %s \"%s\" is damaged at block %u: %s", tx_is_tree(rel) ? "index" : "table",
			   RelationGetRelationName(rel), block, problem),
		errhint("%s", tx_is_tree(rel) ? "Run REINDEX on it." : "Restore the table from a backup."));
}
