/*
 * cache.c
 *	  A hash table of blocks, from which the oldest go first unless they were used meanwhile.
 *
 * It holds footers, filters and the chunks that single rows are read from.  Scans bypass it: the
 * kernel's page cache already shares their data among processes, parallel workers included.
 */
#include "postgres.h"

#include <limits.h>

#include "utils/guc.h"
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

static int budget_kb = 16 * 1024;

static MemoryContext cache_context;
static blocks_hash *table;
static dlist_head unpinned = DLIST_STATIC_INIT(unpinned); /* newest first */
static size_t used;
static TxBlock *unfinished;

TxBlock *
tx_cache_find(TxBlockId id)
{
	Slot *slot = table != NULL ? blocks_lookup(table, id) : NULL;

	if (slot == NULL)
		return NULL;
	slot->block->reprieves = Max(slot->block->reprieves, 1);
	return slot->block;
}

bool
tx_cache_wants(TxBlockId id, size_t size)
{
	static uint32 refused[256];
	size_t budget = (size_t) budget_kb * 1024;
	uint32 hash = hash_id(id);
	uint32 *last = &refused[hash % lengthof(refused)];

	if (size > budget / 2)
		return false;
	if (used + BLOCK_SPACE(size) <= budget || *last == hash)
		return true;
	*last = hash;
	return false;
}

static void
make_room(size_t needed)
{
	while (used + needed > (size_t) budget_kb * 1024 && !dlist_is_empty(&unpinned))
	{
		TxBlock *block = dlist_tail_element(TxBlock, node, &unpinned);

		if (block->reprieves > 0)
		{
			block->reprieves--;
			dlist_move_head(&unpinned, &block->node);
			continue;
		}
		dlist_delete(&block->node);
		blocks_delete(table, block->id);
		used -= GetMemoryChunkSpace(block);
		pfree(block);
	}
}

TxBlock *
tx_cache_allocate(size_t size)
{
	/* With small blocks, larger chunks go back to malloc and not to lists of one size each. */
	if (cache_context == NULL)
		cache_context =
			AllocSetContextCreate(TopMemoryContext, "txtable read cache", ALLOCSET_SMALL_SIZES);
	if (table == NULL)
		table = blocks_create(cache_context, 64, NULL);
	if (unfinished != NULL)
		pfree(unfinished);
	unfinished = NULL;

	make_room(BLOCK_SPACE(size));
	unfinished = MemoryContextAllocHuge(cache_context, BLOCK_SPACE(size));
	unfinished->size = size;
	unfinished->pins = 0;
	unfinished->reprieves = 0;
	return unfinished;
}

void
tx_cache_insert(TxBlock *block, TxBlockId id)
{
	bool found;

	Assert(block == unfinished);
	blocks_insert(table, id, &found)->block = block;
	Assert(!found);
	block->id = id;
	dlist_push_head(&unpinned, &block->node);
	used += GetMemoryChunkSpace(block);
	unfinished = NULL;
}

void
tx_cache_pin(TxBlock *block)
{
	if (block->pins++ == 0)
		dlist_delete(&block->node);
}

void
tx_cache_unpin(TxBlock *block)
{
	if (--block->pins > 0)
		return;
	block->reprieves = PINNED_REPRIEVES;
	dlist_push_head(&unpinned, &block->node);
	make_room(0);
}

void
tx_cache_init(void)
{
	DefineCustomIntVariable(
		"txtable.read_cache",
		"Memory in which each process keeps footers, filters and looked-up chunks.", NULL,
		&budget_kb, budget_kb, 0, MAX_KILOBYTES, PGC_USERSET, GUC_UNIT_KB, NULL, NULL, NULL);
}
