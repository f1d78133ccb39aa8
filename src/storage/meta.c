/*
 * meta.c
 *	  Reads and writes the metapage.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/storage_xlog.h"
#include "miscadmin.h"
#include "port/pg_crc32c.h"
#include "storage/lmgr.h"
#include "storage/smgr.h"

#include "compat.h"
#include "storage/directory.h"
#include "storage/meta.h"

#define GATE_TRANCHE "txtable_gate"
#define IO_ALIGNMENT 4096

/* The metapage's payload.  Each part is checked apart, since a commit rewrites only the first. */
typedef struct MetaPayload
{
	TxMeta meta;
	pg_crc32c meta_crc;
	pg_crc32c layout_crc;
	TxLayout layout;
} MetaPayload;

#define META_PAYLOAD_SIZE (offsetof(MetaPayload, layout) + sizeof(TxLayout))

StaticAssertDecl(sizeof(TxMeta) == 160, "TxMeta is stored on disk");

static const TxPageHeader meta_header = {TX_PAGE_META, TX_FORMAT_VERSION, InvalidBlockNumber, 0};
static LWLockPadded *gates;

static pg_crc32c
checksum(const void *data, size_t size)
{
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, data, size);
	FIN_CRC32C(crc);
	return crc;
}

/* Returns the page's format version, or zero if the page is damaged. */
static int
copy_out(Buffer buffer, TxMeta *meta, TxLayout *layout)
{
	Page page = BufferGetPage(buffer);
	const MetaPayload *payload = (const MetaPayload *) tx_page_payload(page);
	TxPageHeader header;
	pg_crc32c meta_crc;
	pg_crc32c layout_crc;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	header = *tx_page_header(page);
	*meta = payload->meta;
	meta_crc = payload->meta_crc;
	layout_crc = payload->layout_crc;
	if (layout != NULL)
		*layout = payload->layout;
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);

	if (header.kind != TX_PAGE_META)
		return 0;
	if (header.format == TX_FORMAT_VERSION &&
		(meta_crc != checksum(meta, sizeof(*meta)) ||
		 (layout != NULL && layout_crc != checksum(layout, sizeof(*layout)))))
		return 0;
	return header.format;
}

static Buffer
read_checked(Relation rel, TxMeta *meta, TxLayout *layout)
{
	Buffer buffer = ReadBuffer(rel, TX_META_BLOCK);
	int format = copy_out(buffer, meta, layout);

	if (format == 0)
		tx_page_damaged(rel, TX_META_BLOCK, "the metapage fails its checksum");
	if (format != TX_FORMAT_VERSION)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("txtable table \"%s\" has format version %d, but this library reads %d",
					   RelationGetRelationName(rel), format, TX_FORMAT_VERSION),
				errhint("Install the release of txtable that wrote the table, or a later one."));
	return buffer;
}

void
tx_meta_read(Relation rel, TxMeta *meta)
{
	ReleaseBuffer(read_checked(rel, meta, NULL));
}

void
tx_meta_read_layout(Relation rel, TxMeta *meta, TxLayout *layout)
{
	ReleaseBuffer(read_checked(rel, meta, layout));
}

bool
tx_meta_try_read(Relation rel, TxMeta *meta)
{
	Buffer buffer;
	int format;

	if (RELATION_IS_OTHER_TEMP(rel) || !smgrexists(RelationGetSmgr(rel), MAIN_FORKNUM) ||
		smgrnblocks(RelationGetSmgr(rel), MAIN_FORKNUM) == 0)
		return false;

	/* Zeroing a bad page is for those who go on to drop the table; others must see the error. */
	buffer = ReadBufferExtended(
		rel, MAIN_FORKNUM, TX_META_BLOCK,
		CheckRelationLockedByMe(rel, AccessExclusiveLock, false) ? RBM_ZERO_ON_ERROR : RBM_NORMAL,
		NULL);
	format = copy_out(buffer, meta, NULL);
	ReleaseBuffer(buffer);
	return format == TX_FORMAT_VERSION;
}

bool
tx_meta_try_storage(Relation rel, TxStorage *storage)
{
	TxMeta meta;

	if (!tx_meta_try_read(rel, &meta))
		return false;
	tx_meta_storage(rel, &meta, storage);
	return true;
}

void
tx_meta_storage(Relation rel, const TxMeta *meta, TxStorage *storage)
{
	memset(storage, 0, sizeof(*storage));
	storage->id = meta->storage_id;
	storage->database = MyDatabaseId;
	storage->persistence = rel->rd_rel->relpersistence;
}

void
tx_meta_init(TxMeta *meta, TxVersion last_version)
{
	const TxRingPosition nowhere = {.block = InvalidBlockNumber};

	memset(meta, 0, sizeof(*meta));
	meta->storage_id = tx_random_id();
	meta->last_version = last_version;
	meta->first_version = last_version > 0 ? last_version + 1 : 0;
	meta->log = meta->history = (TxRing){nowhere, nowhere};
	meta->checkpoint = nowhere;
	meta->nblocks = TX_META_BLOCK + 1;
	meta->free_block = InvalidBlockNumber;
}

/* With no layout, the write leaves that part alone. */
static TxPageWrite
prepare_write(MetaPayload *payload, const TxMeta *meta, const TxLayout *layout)
{
	TxPageWrite write = {.header = meta_header,
						 .size = offsetof(MetaPayload, layout_crc),
						 .used = META_PAYLOAD_SIZE,
						 .data = (const char *) payload,
						 .block = TX_META_BLOCK};

	payload->meta = *meta;
	payload->meta_crc = checksum(meta, sizeof(*meta));
	if (layout != NULL)
	{
		payload->layout = *layout;
		payload->layout_crc = checksum(layout, sizeof(*layout));
		write.size = META_PAYLOAD_SIZE;
		write.init = true;
	}
	return write;
}

/* Bypasses shared buffers, and so checkpoints: the caller syncs. */
static void
write_fork(SMgrRelation smgr, ForkNumber fork, const TxMeta *meta, const TxLayout *layout, bool log)
{
	char *space = palloc(BLCKSZ + IO_ALIGNMENT);
	Page page = (Page) TYPEALIGN(IO_ALIGNMENT, space);
	MetaPayload payload;
	TxPageWrite write = prepare_write(&payload, meta, layout);

	tx_page_apply(page, &write);
	if (log)
		log_newpage(TX_SMGR_LOCATOR(smgr), fork, TX_META_BLOCK, page, true);
	PageSetChecksumInplace(page, TX_META_BLOCK);
	smgrextend(smgr, fork, TX_META_BLOCK, page, true);
	pfree(space);
}

/* After a crash the table is empty, and has no storage id until it is next written to. */
static void
write_init_fork(SMgrRelation smgr, const TxLayout *layout)
{
	TxMeta meta;

	tx_meta_init(&meta, 0);
	meta.storage_id = 0;
	write_fork(smgr, INIT_FORKNUM, &meta, layout, true);
	smgrimmedsync(smgr, INIT_FORKNUM);
}

void
tx_meta_create(SMgrRelation smgr, char persistence, const TxMeta *meta, const TxLayout *layout)
{
	write_fork(smgr, MAIN_FORKNUM, meta, layout,
			   persistence == RELPERSISTENCE_PERMANENT && XLogIsNeeded());
	if (persistence != RELPERSISTENCE_TEMP)
		smgrimmedsync(smgr, MAIN_FORKNUM);
	if (persistence == RELPERSISTENCE_UNLOGGED)
	{
		smgrcreate(smgr, INIT_FORKNUM, false);
		log_smgrcreate(TX_SMGR_LOCATOR(smgr), INIT_FORKNUM);
		write_init_fork(smgr, layout);
	}
}

void
tx_meta_reset(Relation rel, const TxMeta *meta, const TxLayout *layout)
{
	Buffer buffer = ReadBuffer(rel, TX_META_BLOCK);
	MetaPayload payload;
	TxPageWrite write = prepare_write(&payload, meta, layout);

	tx_page_write(rel, &buffer, &write, 1);
	ReleaseBuffer(buffer);
	tx_meta_reset_init_fork(rel, layout);
}

void
tx_meta_reset_init_fork(Relation rel, const TxLayout *layout)
{
	if (rel->rd_rel->relpersistence == RELPERSISTENCE_UNLOGGED)
		write_init_fork(RelationGetSmgr(rel), layout);
}

LWLock *
tx_gate(int index)
{
	return &gates[index].lock;
}

void
tx_meta_begin(TxMetaChange *change, Relation rel)
{
	change->rel = rel;
	change->has_deferred = false;
	change->buffer = read_checked(rel, &change->meta, NULL);
}

void
tx_meta_finish(TxMetaChange *change)
{
	MetaPayload payload;
	TxPageWrite writes[2] = {prepare_write(&payload, &change->meta, NULL)};
	Buffer buffers[2] = {change->buffer};
	int count = 1;

	if (change->has_deferred)
	{
		writes[count] = change->deferred;
		buffers[count++] = ReadBuffer(change->rel, change->deferred.block);
	}
	tx_page_write(change->rel, buffers, writes, count);
	for (int i = 0; i < count; i++)
		ReleaseBuffer(buffers[i]);
}

void
tx_meta_shmem_request(void)
{
	RequestNamedLWLockTranche(GATE_TRANCHE, TX_GATES);
}

void
tx_meta_shmem_startup(void)
{
	gates = GetNamedLWLockTranche(GATE_TRANCHE);
}
