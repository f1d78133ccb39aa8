/*
 * meta.c
 *	  Reads and writes the metapage.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_am_d.h"
#include "catalog/storage_xlog.h"
#include "miscadmin.h"
#include "port/pg_crc32c.h"
#include "storage/lmgr.h"
#include "storage/smgr.h"

#include "compat.h"
#include "storage/directory.h"
#include "storage/hot_standby.h"
#include "storage/meta.h"
#include "storage/section.h"

#define GATE_TRANCHE "txtable_gate"
#define IO_ALIGNMENT 4096

/*
 * The metapage's payload, which sections may follow.  In format version 1 it ends with the layout.
 * Each part is checked apart, since a commit rewrites only the first.
 */
typedef struct MetaPayload
{
	TxMeta meta;
	pg_crc32c meta_crc;
	pg_crc32c rest_crc; /* of all that follows */
	char layout[TX_LAYOUT_FIXED_SIZE];
	TxFeatures features;

	/* Only in a tree. */
	TxSection source_section;
	TxTreeSource source;
} MetaPayload;

#define TAG_TREE_SOURCE 1
#define TAG_VERSION_GROUPS 2
#define TAG_DELIMITERS 3

/* The parts of a layout that lie in sections, without the zeros at their ends. */
static const struct
{
	uint16 tag;
	size_t offset;
	size_t size;
} layout_parts[] = {
	{TAG_VERSION_GROUPS, offsetof(TxLayout, group_version), MaxHeapAttributeNumber * sizeof(int16)},
	{TAG_DELIMITERS, offsetof(TxLayout, delimiters), TX_MAX_DELIMITER_BYTES},
};

#define STATE_SIZE offsetof(MetaPayload, rest_crc)
#define REST_START offsetof(MetaPayload, layout)
#define VERSION_1_SIZE offsetof(MetaPayload, features)
#define SECTIONS_START (offsetof(MetaPayload, features) + sizeof(TxFeatures))

StaticAssertDecl(sizeof(TxMeta) == 160 && SECTIONS_START == 2112, "these are stored on disk");
StaticAssertDecl(SECTIONS_START + lengthof(layout_parts) * sizeof(TxSection) + sizeof(TxLayout) -
						 TX_LAYOUT_FIXED_SIZE <=
					 TX_PAGE_PAYLOAD_SIZE,
				 "any layout fits in the metapage");

typedef struct MetaCopy
{
	int format; /* zero if what was copied is damaged */
	uint16 size;
	union
	{
		MetaPayload payload;
		char bytes[TX_PAGE_PAYLOAD_SIZE];
	};
} MetaCopy;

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

static bool
rest_is_sound(const MetaCopy *copy)
{
	bool fits = copy->format == 1 ?
					copy->size == VERSION_1_SIZE :
					copy->size >= SECTIONS_START && copy->size <= sizeof(copy->bytes);

	return fits &&
		   copy->payload.rest_crc == checksum(copy->bytes + REST_START, copy->size - REST_START);
}

/* Unless the whole is wanted, copies the state and the features, and checks only the state. */
static void
copy_out(Buffer buffer, bool whole, MetaCopy *copy)
{
	Page page = BufferGetPage(buffer);
	const MetaPayload *payload = (const MetaPayload *) tx_page_payload(page);

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	copy->format = tx_page_header(page)->kind == TX_PAGE_META ? tx_page_header(page)->format : 0;
	copy->size = ((PageHeader) page)->pd_lower - TX_PAGE_PAYLOAD_START;
	if (whole)
		memcpy(copy->bytes, payload, sizeof(copy->bytes));
	else
		memcpy(copy->bytes, payload, STATE_SIZE);
	copy->payload.features = copy->format > 1 ? payload->features : (TxFeatures){0};
	tx_standby_note_read(payload->meta.storage_id, payload->meta.log.end.offset,
						 payload->meta.last_version);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);

	if (copy->format <= TX_FORMAT_VERSION &&
		(copy->payload.meta_crc != checksum(&copy->payload.meta, sizeof(TxMeta)) ||
		 (whole && !rest_is_sound(copy))))
		copy->format = 0;
}

static uint32
unknown_features(const MetaCopy *copy, bool to_write)
{
	const TxFeatures *features = &copy->payload.features;

	return to_write ? features->to_write & ~TX_KNOWN_WRITE_FEATURES :
					  features->to_read & ~TX_KNOWN_READ_FEATURES;
}

/* False if the sections are malformed. */
static bool
unpack_layout(const MetaCopy *copy, const char *table, TxLayout *layout)
{
	const char *end = copy->bytes + copy->size;

	memcpy(layout, copy->payload.layout, TX_LAYOUT_FIXED_SIZE);
	for (const char *next = copy->bytes + SECTIONS_START; next < end;)
	{
		TxSection section;
		const char *body = tx_section_take(&next, end, &section);
		int part = 0;

		if (body == NULL)
			return false;
		while (part < lengthof(layout_parts) && layout_parts[part].tag != section.tag)
			part++;
		if (part == lengthof(layout_parts))
			tx_section_skip(section.tag, table);
		else if (section.size > layout_parts[part].size)
			return false;
		else
			memcpy((char *) layout + layout_parts[part].offset, body, section.size);
	}
	return true;
}

/* Adds its sections at the copy's end, and the features that it needs. */
static void
pack_layout(MetaCopy *copy, const TxMeta *meta, const TxLayout *layout)
{
	memcpy(copy->payload.layout, layout, TX_LAYOUT_FIXED_SIZE);
	for (int part = 0; part < lengthof(layout_parts); part++)
	{
		const char *body = (const char *) layout + layout_parts[part].offset;
		TxSection section = {.tag = layout_parts[part].tag, .size = layout_parts[part].size};

		while (section.size > 0 && body[section.size - 1] == 0)
			section.size--;
		if (section.size == 0)
			continue;
		memcpy(copy->bytes + copy->size, &section, sizeof(section));
		memcpy(copy->bytes + copy->size + sizeof(section), body, section.size);
		copy->size += sizeof(section) + section.size;
		copy->payload.features.to_read |= TX_FEATURE_MERGE_RULES;
	}
	for (int i = 0; i < MaxHeapAttributeNumber; i++)
		if (layout->folds[i] >= TX_FOLD_FIRST_NON_NULL)
			copy->payload.features.to_read |= TX_FEATURE_MERGE_RULES;
	if ((meta->flags & TX_META_REMEMBERS) != 0)
		copy->payload.features.to_read |= TX_FEATURE_REMEMBERED_DELETES;
}

/*
 * Takes a whole copy, and fills the layout, which in a tree is zeros.  False for damage; raises
 * 0A000 for what only a later release understands.
 */
static bool
check_whole(Relation rel, const MetaCopy *copy, bool to_write, TxLayout *layout)
{
	const char *name = RelationGetRelationName(rel);

	if (copy->format == 0)
		return false;
	if (copy->format > TX_FORMAT_VERSION)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("txtable table \"%s\" has format version %d, but this library reads up to %d",
				   name, copy->format, TX_FORMAT_VERSION),
			tx_hint_later_release(name));
	if (unknown_features(copy, false) != 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("txtable table \"%s\" has features that this library cannot read", name),
				errdetail("Their flags are 0x%x.", unknown_features(copy, false)),
				tx_hint_later_release(name));
	if (to_write && unknown_features(copy, true) != 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("txtable table \"%s\" has features that this library cannot write", name),
				errdetail("Their flags are 0x%x.  The table can be read or dropped.",
						  unknown_features(copy, true)),
				tx_hint_later_release(name));
	memset(layout, 0, sizeof(*layout));
	if (tx_is_tree(rel))
		return copy->size >= sizeof(MetaPayload) &&
			   copy->payload.source_section.tag == TAG_TREE_SOURCE &&
			   tx_sections_skip(copy->bytes + sizeof(MetaPayload), copy->bytes + copy->size, name);
	return unpack_layout(copy, name, layout);
}

static void
read_whole(Relation rel, Buffer buffer, bool to_write, MetaCopy *copy, TxLayout *layout)
{
	copy_out(buffer, true, copy);
	if (!check_whole(rel, copy, to_write, layout))
		tx_page_damaged(rel, tx_meta_block(rel), "the metapage fails its checksum");
}

/* Only the whole page tells an unknown feature from damage. */
static Buffer
read_state(Relation rel, bool to_write, MetaCopy *copy)
{
	Buffer buffer = ReadBuffer(rel, tx_meta_block(rel));
	TxLayout layout;

	copy_out(buffer, false, copy);
	if (unlikely(copy->format == 0 || copy->format > TX_FORMAT_VERSION ||
				 unknown_features(copy, false) != 0 || unknown_features(copy, to_write) != 0))
		read_whole(rel, buffer, to_write, copy, &layout);
	return buffer;
}

void
tx_meta_read(Relation rel, TxMeta *meta)
{
	MetaCopy copy;

	ReleaseBuffer(read_state(rel, false, &copy));
	*meta = copy.payload.meta;
}

void
tx_meta_read_layout(Relation rel, TxMeta *meta, TxLayout *layout)
{
	Buffer buffer = ReadBuffer(rel, tx_meta_block(rel));
	MetaCopy copy;

	read_whole(rel, buffer, false, &copy, layout);
	ReleaseBuffer(buffer);
	*meta = copy.payload.meta;
}

void
tx_meta_check_writable(Relation rel)
{
	MetaCopy copy;

	ReleaseBuffer(read_state(rel, true, &copy));
}

static void
try_copy_out(Relation rel, bool whole, MetaCopy *copy)
{
	Buffer buffer;

	copy->format = 0;
	if (RELATION_IS_OTHER_TEMP(rel) || !smgrexists(RelationGetSmgr(rel), MAIN_FORKNUM) ||
		smgrnblocks(RelationGetSmgr(rel), MAIN_FORKNUM) <= tx_meta_block(rel))
		return;

	/* Zeroing a bad page is for those who go on to drop the table; others must see the error. */
	buffer = ReadBufferExtended(
		rel, MAIN_FORKNUM, tx_meta_block(rel),
		CheckRelationLockedByMe(rel, AccessExclusiveLock, false) ? RBM_ZERO_ON_ERROR : RBM_NORMAL,
		NULL);
	copy_out(buffer, whole, copy);
	ReleaseBuffer(buffer);
}

bool
tx_meta_try_read_for_write(Relation rel, TxMeta *meta, TxLayout *layout)
{
	MetaCopy copy;

	try_copy_out(rel, true, &copy);
	if (!check_whole(rel, &copy, true, layout))
		return false;
	*meta = copy.payload.meta;
	return true;
}

/* No feature may move the storage id, or give a table a second directory. */
bool
tx_meta_try_storage(Relation rel, TxStorage *storage)
{
	MetaCopy copy;

	try_copy_out(rel, false, &copy);
	if (copy.format == 0 || copy.format > TX_FORMAT_VERSION)
		return false;
	tx_meta_storage(rel, &copy.payload.meta, storage);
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
	meta->nblocks = TX_TABLE_META_BLOCK + 1;
	meta->free_block = InvalidBlockNumber;
}

static TxPageWrite
prepare_state_write(MetaPayload *payload, const TxMeta *meta, uint16 payload_size)
{
	payload->meta = *meta;
	payload->meta_crc = checksum(meta, sizeof(*meta));
	return (TxPageWrite){.header = meta_header,
						 .size = STATE_SIZE,
						 .used = payload_size,
						 .data = (const char *) payload,
						 .block = TX_TABLE_META_BLOCK};
}

/* A tree has a source, and no use for a layout. */
static TxPageWrite
prepare_whole_write(MetaCopy *copy, const TxMeta *meta, const TxLayout *layout,
					const TxTreeSource *source)
{
	MetaPayload *payload = &copy->payload;
	TxPageWrite write;

	memset(payload, 0, sizeof(*payload));
	copy->size = source != NULL ? sizeof(MetaPayload) : SECTIONS_START;
	if (source == NULL)
		pack_layout(copy, meta, layout);
	write = prepare_state_write(payload, meta, copy->size);
	write.size = copy->size;
	write.init = TX_INIT_TABLE_PAGE;
	if (source != NULL)
	{
		payload->source_section = (TxSection){.tag = TAG_TREE_SOURCE, .size = sizeof(*source)};
		payload->source = *source;
		write.init = TX_INIT_INDEX_PAGE;
		write.block = TX_TREE_META_BLOCK;
	}
	payload->rest_crc = checksum(copy->bytes + REST_START, copy->size - REST_START);
	return write;
}

/* After a crash an unlogged table is empty, and has no storage id until it is next written to. */
static void
init_emptied(TxMeta *meta)
{
	tx_meta_init(meta, 0);
	meta->storage_id = 0;
}

/* Bypasses shared buffers, and so checkpoints: the caller syncs. */
static void
write_new_fork(SMgrRelation smgr, ForkNumber fork, const TxMeta *meta, const TxLayout *layout,
			   const TxTreeSource *source, bool log)
{
	char *space = palloc(BLCKSZ + IO_ALIGNMENT);
	Page page = (Page) TYPEALIGN(IO_ALIGNMENT, space);
	MetaCopy copy;
	TxPageWrite write = prepare_whole_write(&copy, meta, layout, source);

	tx_page_apply(page, &write);
	if (log)
		log_newpage(TX_SMGR_LOCATOR(smgr), fork, write.block, page, true);
	PageSetChecksumInplace(page, write.block);
	smgrextend(smgr, fork, write.block, page, true);
	pfree(space);
}

void
tx_meta_create(SMgrRelation smgr, char persistence, const TxMeta *meta, const TxLayout *layout)
{
	write_new_fork(smgr, MAIN_FORKNUM, meta, layout, NULL,
				   persistence == RELPERSISTENCE_PERMANENT && XLogIsNeeded());
	if (persistence != RELPERSISTENCE_TEMP)
		smgrimmedsync(smgr, MAIN_FORKNUM);
	if (persistence == RELPERSISTENCE_UNLOGGED)
	{
		TxMeta emptied;

		init_emptied(&emptied);
		smgrcreate(smgr, INIT_FORKNUM, false);
		log_smgrcreate(TX_SMGR_LOCATOR(smgr), INIT_FORKNUM);
		write_new_fork(smgr, INIT_FORKNUM, &emptied, layout, NULL, true);
		smgrimmedsync(smgr, INIT_FORKNUM);
	}
}

bool
tx_meta_has_tree(Relation index)
{
	return index->rd_rel->relam == BTREE_AM_OID && tx_is_tree(index) &&
		   smgrexists(RelationGetSmgr(index), MAIN_FORKNUM) &&
		   smgrnblocks(RelationGetSmgr(index), MAIN_FORKNUM) > TX_TREE_META_BLOCK;
}

/*
 * The server's B-tree fills the first block, which it too writes past shared buffers.  It leaves an
 * init fork alone if there is one already.
 */
void
tx_meta_create_tree(Relation index, const TxMeta *meta, const TxTreeSource *source)
{
	TxMeta first = *meta;

	first.nblocks = TX_TREE_META_BLOCK + 1;
	write_new_fork(RelationGetSmgr(index), MAIN_FORKNUM, &first, NULL, source,
				   RelationNeedsWAL(index));
	if (RelationIsPermanent(index))
		smgrimmedsync(RelationGetSmgr(index), MAIN_FORKNUM);
	if (index->rd_rel->relpersistence != RELPERSISTENCE_UNLOGGED)
		return;

	if (!smgrexists(RelationGetSmgr(index), INIT_FORKNUM))
	{
		smgrcreate(RelationGetSmgr(index), INIT_FORKNUM, false);
		log_smgrcreate(TX_SMGR_LOCATOR(RelationGetSmgr(index)), INIT_FORKNUM);
		index->rd_indam->ambuildempty(index);
	}
	first.storage_id = 0;
	write_new_fork(RelationGetSmgr(index), INIT_FORKNUM, &first, NULL,
				   &(TxTreeSource){.hashing = source->hashing}, true);
	smgrimmedsync(RelationGetSmgr(index), INIT_FORKNUM);
}

void
tx_meta_read_tree(Relation index, TxMeta *meta, TxTreeSource *source)
{
	Buffer buffer = ReadBuffer(index, TX_TREE_META_BLOCK);
	TxLayout layout;
	MetaCopy copy;

	read_whole(index, buffer, false, &copy, &layout);
	ReleaseBuffer(buffer);
	*meta = copy.payload.meta;
	*source = copy.payload.source;
}

/* Returns the payload's size. */
static uint16
write_whole(Relation rel, const TxMeta *meta, const TxLayout *layout, const TxTreeSource *source)
{
	MetaCopy copy;
	TxPageWrite write = prepare_whole_write(&copy, meta, layout, tx_is_tree(rel) ? source : NULL);
	Buffer buffer = ReadBuffer(rel, write.block);

	if (!tx_is_tree(rel))
		tx_meta_reset_init_fork(rel, layout);
	tx_page_write(rel, &buffer, &write, 1);
	ReleaseBuffer(buffer);
	return write.size;
}

void
tx_meta_set_tree_source(Relation index, const TxTreeSource *source)
{
	TxMeta meta;
	LWLock *gate;

	tx_meta_read(index, &meta);
	gate = tx_gate(tx_gate_index(meta.storage_id));
	LWLockAcquire(gate, LW_EXCLUSIVE);
	tx_meta_read(index, &meta);
	write_whole(index, &meta, NULL, source);
	LWLockRelease(gate);
}

void
tx_meta_reset(Relation rel, const TxMeta *meta, const TxLayout *layout)
{
	write_whole(rel, meta, layout, NULL);
}

/*
 * The buffer manager treats an init fork as permanent, and redo writes its image straight to disk,
 * from where the end of recovery copies it.  So a torn write is mended as on any logged page.
 */
void
tx_meta_reset_init_fork(Relation rel, const TxLayout *layout)
{
	MetaCopy copy;
	TxPageWrite write;
	TxMeta emptied;
	Buffer buffer;

	if (rel->rd_rel->relpersistence != RELPERSISTENCE_UNLOGGED)
		return;
	init_emptied(&emptied);
	write = prepare_whole_write(&copy, &emptied, layout, NULL);
	buffer = ReadBufferExtended(rel, INIT_FORKNUM, write.block, RBM_ZERO_AND_LOCK, NULL);

	START_CRIT_SECTION();
	tx_page_apply(BufferGetPage(buffer), &write);
	MarkBufferDirty(buffer);
	log_newpage_buffer(buffer, true);
	END_CRIT_SECTION();

	UnlockReleaseBuffer(buffer);
}

LWLock *
tx_gate(int index)
{
	return &gates[index].lock;
}

void
tx_meta_begin(TxMetaChange *change, Relation rel)
{
	MetaCopy copy;

	change->rel = rel;
	change->has_deferred = false;
	change->buffer = read_state(rel, true, &copy);
	change->meta = copy.payload.meta;
	change->gate = tx_gate(tx_gate_index(change->meta.storage_id));
	change->payload_size = copy.size;

	/* Clearing an optional feature tells a later release that it was not kept up. */
	if (unlikely(copy.format < TX_FORMAT_VERSION ||
				 (copy.payload.features.optional & ~TX_KNOWN_OPTIONAL_FEATURES) != 0))
	{
		TxLayout layout;

		Assert(LWLockHeldByMeInMode(change->gate, LW_EXCLUSIVE));
		read_whole(rel, change->buffer, true, &copy, &layout);
		change->payload_size = write_whole(rel, &change->meta, &layout, &copy.payload.source);
	}
}

void
tx_meta_finish(TxMetaChange *change)
{
	MetaPayload payload;
	TxPageWrite writes[2] = {prepare_state_write(&payload, &change->meta, change->payload_size)};
	Buffer buffers[2] = {change->buffer};
	int count = 1;

	Assert(LWLockHeldByMeInMode(change->gate, LW_EXCLUSIVE));
	Assert(change->meta.log.head.offset <= change->meta.log.end.offset);
	Assert(change->meta.history.head.offset <= change->meta.history.end.offset);
	Assert(change->meta.nfree < change->meta.nblocks);
	writes[0].block = tx_meta_block(change->rel);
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
tx_meta_upgrade(Relation rel)
{
	TxMetaChange change;
	MetaCopy copy;
	LWLock *gate;

	ReleaseBuffer(read_state(rel, true, &copy));
	if (copy.format == TX_FORMAT_VERSION)
		return;
	gate = tx_gate(tx_gate_index(copy.payload.meta.storage_id));
	LWLockAcquire(gate, LW_EXCLUSIVE);
	tx_meta_begin(&change, rel);
	ReleaseBuffer(change.buffer);
	LWLockRelease(gate);
}

void
tx_meta_note_remembering(Relation rel)
{
	TxLayout layout;
	TxMeta meta;
	LWLock *gate;

	tx_meta_read(rel, &meta);
	if ((meta.flags & TX_META_REMEMBERS) != 0)
		return;
	tx_meta_check_writable(rel);
	gate = tx_gate(tx_gate_index(meta.storage_id));
	LWLockAcquire(gate, LW_EXCLUSIVE);
	tx_meta_read_layout(rel, &meta, &layout);
	meta.flags |= TX_META_REMEMBERS;
	tx_meta_reset(rel, &meta, &layout);
	LWLockRelease(gate);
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
