/*
 * meta.h
 *	  The metapage, and atomic changes to it and to the rings that it bounds.
 */
#ifndef TX_META_H
#define TX_META_H

#include "datatype/timestamp.h"
#include "storage/lwlock.h"
#include "utils/rel.h"

#include "storage/page.h"
#include "storage/ring.h"
#include "storage/storage.h"

#define TX_TABLE_META_BLOCK 0
#define TX_TREE_META_BLOCK 1
#define tx_meta_block(rel)                                                                         \
	((BlockNumber) (tx_is_tree(rel) ? TX_TREE_META_BLOCK : TX_TABLE_META_BLOCK))

/* The storage replaced one whose rows older snapshots should still have seen. */
#define TX_META_REKEYED 0x01

/* It may have remembered deletes, whatever its options now are. */
#define TX_META_REMEMBERS 0x02

/* The part of the metapage that changes.  Stored on disk. */
typedef struct TxMeta
{
	TxVersion last_version; /* the last one handed out */
	TimestampTz last_time;
	int64 tail_bytes;	 /* of commits not yet flushed */
	int64 pending_files; /* written by commits not yet flushed */
	TxRing log;
	TxRing history;
	TxRingPosition checkpoint; /* the last whole manifest in the log; no block if none */
	TxVersion locks_version;   /* the last commit that carries a prepared transaction's locks */
	TxVersion first_version;   /* where history starts: zero, unless another storage came before */
	int64 next_row_number;
	uint64 storage_id;
	BlockNumber nblocks;
	BlockNumber free_block; /* the first of a list of recycled pages */
	uint32 nfree;
	uint32 flags;
} TxMeta;

/*
 * What a table uses beyond its format version, a bit for each feature.  A library that does not
 * know a bit may not read the table, may not change it, or must clear the bit before it changes it.
 */
typedef struct TxFeatures
{
	uint32 to_read;
	uint32 to_write;
	uint32 optional;
} TxFeatures;

#define TX_FEATURE_MERGE_RULES 0x01U		/* to read: version groups, or folds that 1.0 lacks */
#define TX_FEATURE_REMEMBERED_DELETES 0x02U /* to read: goes with TX_META_REMEMBERS */

#define TX_KNOWN_READ_FEATURES (TX_FEATURE_MERGE_RULES | TX_FEATURE_REMEMBERED_DELETES)
#define TX_KNOWN_WRITE_FEATURES 0U
#define TX_KNOWN_OPTIONAL_FEATURES 0U

/* These raise XX001 for damage, and 0A000 for a table that this library cannot read. */
extern void tx_meta_read(Relation rel, TxMeta *meta);
extern void tx_meta_read_layout(Relation rel, TxMeta *meta, TxLayout *layout);

/*
 * Also for one that it cannot change.  tx_meta_begin() checks too; this is for failing early, and
 * for whoever removes a table's files or rewrites it without touching the metapage first.
 */
extern void tx_meta_check_writable(Relation rel);

/* For TRUNCATE, which must get past damage: false for that, but 0A000 as above. */
extern bool tx_meta_try_read_for_write(Relation rel, TxMeta *meta, TxLayout *layout);

/* For DROP and sweeps, which must get past unknown features too.  False if there is no telling. */
extern bool tx_meta_try_storage(Relation rel, TxStorage *storage);

extern void tx_meta_storage(Relation rel, const TxMeta *meta, TxStorage *storage);

/* An empty storage with a new id, whose versions continue after last_version. */
extern void tx_meta_init(TxMeta *meta, TxVersion last_version);

/* Writes the first metapage of a new relation file, and an unlogged table's init fork. */
extern void tx_meta_create(SMgrRelation smgr, char persistence, const TxMeta *meta,
						   const TxLayout *layout);

/* Overwrites the whole metapage: with the gate held, or if no other transaction can see it. */
extern void tx_meta_reset(Relation rel, const TxMeta *meta, const TxLayout *layout);

/* The same for the layout that an unlogged table has after a crash; other tables have none. */
extern void tx_meta_reset_init_fork(Relation rel, const TxLayout *layout);

/* Before the first remembered delete is written.  No rollback undoes it. */
extern void tx_meta_note_remembering(Relation rel);

/* What an index's tree was built from.  Stored on disk, as a section of its metapage. */
typedef struct TxTreeSource
{
	uint64 table_storage_id; /* zero if a crash has emptied both */
	uint64 built_by;		 /* a 64-bit xid that a reader's snapshot must see, or zero */
	TxTreeHashing hashing;
	TxVersion table_version; /* or else the table's commits up to this one, unless it is zero */
} TxTreeSource;

/* Whether the index of a txtable table has a tree.  Reads no page. */
extern bool tx_meta_has_tree(Relation index);

/* Gives a tree to an index whose file is empty, and whose B-tree the server is about to write. */
extern void tx_meta_create_tree(Relation index, const TxMeta *meta, const TxTreeSource *source);
extern void tx_meta_read_tree(Relation index, TxMeta *meta, TxTreeSource *source);
extern void tx_meta_set_tree_source(Relation index, const TxTreeSource *source);

/*
 * Changes to a storage's pages, and to its key locks, are serialized by its gate: one of a few
 * lightweight locks that storages share.  Whoever needs several takes them in index order.
 */
#define TX_GATES 32

static inline int
tx_gate_index(uint64 storage_id)
{
	return (int) (storage_id % TX_GATES);
}

extern LWLock *tx_gate(int index);

/*
 * With the gate held: begin, change `meta` and append to its rings, then finish.  Nothing shows
 * until then, and an error on the way loses nothing.  Each ring is appended to at most once, from
 * bytes that last until the finish.
 *
 * Beginning brings the metapage to the present format version, in a WAL record of its own, so that
 * an older library refuses the table before there is anything in it to misread.
 */
typedef struct TxMetaChange
{
	Relation rel;
	Buffer buffer;
	TxMeta meta;
	LWLock *gate;
	uint16 payload_size;
	bool has_deferred;
	TxPageWrite deferred; /* the last write, which shares the metapage's WAL record */
} TxMetaChange;

extern void tx_meta_begin(TxMetaChange *change, Relation rel);
extern void tx_meta_append(TxMetaChange *change, TxRing *ring, const void *data, size_t size);

/* Recycles the ring's pages before the new head.  Must be the last step before finishing. */
extern void tx_meta_trim(TxMetaChange *change, TxRing *ring, const TxRingPosition *head);
extern void tx_meta_finish(TxMetaChange *change);

/* Does only what beginning does, and takes the gate itself. */
extern void tx_meta_upgrade(Relation rel);

extern void tx_meta_shmem_request(void);
extern void tx_meta_shmem_startup(void);

#endif
