/*
 * cache.c
 *	  A hash table of blocks.
 *
 * It holds small footers, filters and the chunks that single rows are read from.  Scans bypass
 * it: the kernel's page cache already shares their data among processes, parallel workers
 * included.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "format/bytes.h"
#include "format/cache.h"

#define BLOCK_SPACE(size) (offsetof(TxBlock, data) + (size) + TX_SLACK)

/* It is footers that get pinned, and each serves many lookups. */
#define PINNED_REPRIEVES 4

typedef struct Slot
{
	TxBlockId id;
	TxBlock *block;
	char status;
} Slot;

static inline uint32
hash_id(TxBlockId id)
{
	return ((id.file_number + id.offset) * TX_HASH_MULTIPLIER) >> 32;
}

#define SH_PREFIX blocks
#define SH_ELEMENT_TYPE Slot
#define SH_KEY_TYPE TxBlockId
#define SH_KEY id
#define SH_HASH_KEY(table, key) hash_id(key)
#define SH_EQUAL(table, a, b) ((a).file_number == (b).file_number && (a).offset == (b).offset)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

static MemoryContext cache_context;
static blocks_hash *table;
static TxBlock *unfinished;

/* Besides a block itself: malloc's and the context's headers, and its share of the table. */
#define BLOCK_OVERHEAD (64 + 2 * sizeof(Slot))

static size_t
measure_block(TxKept *kept)
{
	return BLOCK_SPACE(((TxBlock *) kept)->size) + BLOCK_OVERHEAD;
}

/* The table never shrinks, so it goes with its last block. */
static void
evict_block(TxKept *kept)
{
	blocks_delete(table, ((TxBlock *) kept)->id);
	pfree(kept);
	if (table->members == 0)
	{
		blocks_destroy(table);
		table = NULL;
	}
}

static const TxKeptKind block_kind = {measure_block, evict_block};

TxBlock *
tx_cache_find(TxBlockId id)
{
	Slot *slot = table != NULL ? blocks_lookup(table, id) : NULL;

	if (slot == NULL)
		return NULL;
	tx_budget_touch(&slot->block->kept);
	return slot->block;
}

bool
tx_cache_wants(TxBlockId id, size_t size)
{
	static uint32 refused[256];
	uint32 hash = hash_id(id);
	uint32 *last = &refused[hash % lengthof(refused)];

	if (size > tx_budget_size() / 2)
		return false;
	if (tx_budget_has_room(BLOCK_SPACE(size) + BLOCK_OVERHEAD) || *last == hash)
		return true;
	*last = hash;
	return false;
}

void
tx_cache_abandon(TxBlock *block)
{
	Assert(block == unfinished);
	pfree(block);
	unfinished = NULL;
}

TxBlock *
tx_cache_allocate(size_t size)
{
	if (cache_context == NULL)
		cache_context = tx_budget_context("txtable read cache");
	if (unfinished != NULL)
		tx_cache_abandon(unfinished);

	tx_budget_make_room(BLOCK_SPACE(size) + BLOCK_OVERHEAD);
	unfinished = MemoryContextAllocHuge(cache_context, BLOCK_SPACE(size));
	unfinished->kept = (TxKept){&block_kind};
	unfinished->size = size;
	unfinished->pins = 0;
	return unfinished;
}

void
tx_cache_insert(TxBlock *block, TxBlockId id)
{
	bool found;

	Assert(block == unfinished);
	if (table == NULL)
		table = blocks_create(cache_context, 64, NULL);
	blocks_insert(table, id, &found)->block = block;
	Assert(!found);
	block->id = id;
	tx_budget_keep(&block->kept);
	unfinished = NULL;
}

void
tx_cache_pin(TxBlock *block)
{
	if (block->pins++ == 0)
		tx_budget_pin(&block->kept);
}

void
tx_cache_unpin(TxBlock *block)
{
	if (--block->pins > 0)
		return;
	block->kept.reprieves = PINNED_REPRIEVES;
	tx_budget_keep(&block->kept);
	tx_budget_make_room(0);
}

void
tx_cache_init(void)
{
	tx_budget_init();
}
