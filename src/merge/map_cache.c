/*
 * map_cache.c
 *	  A ring of named byte strings in shared memory.
 *
 * Places count up for ever and are taken modulo the ring's size, so an entry is intact until the
 * head is a whole ring past its place.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/guc.h"

#include "merge/map_cache.h"

#define CACHE_NAME "txtable merge cache"
#define MAX_ENTRIES 2048

typedef struct Entry
{
	uint64 place; /* of the name, which the map follows */
	uint32 name_size;
	uint32 map_size;
} Entry;

typedef struct Cache
{
	uint64 head;
	uint32 next_entry;
	uint32 hashes[MAX_ENTRIES];
	Entry entries[MAX_ENTRIES];
	char ring[FLEXIBLE_ARRAY_MEMBER];
} Cache;

static int merge_cache_kb = 16 * 1024;
static Cache *cache;
static LWLock *lock;

static size_t
ring_size(void)
{
	return (size_t) merge_cache_kb * 1024;
}

bool
tx_map_cache_enabled(void)
{
	return cache != NULL && merge_cache_kb > 0;
}

static uint32
hash_name(const StringInfoData *name)
{
	return hash_bytes((const unsigned char *) name->data, name->len);
}

/* With the lock held. */
static const char *
find_map(const StringInfoData *name, uint32 hash, size_t size)
{
	for (int i = 0; i < MAX_ENTRIES; i++)
	{
		const Entry *entry = &cache->entries[i];
		const char *stored;

		if (cache->hashes[i] != hash || entry->name_size != (uint32) name->len ||
			entry->map_size != size || cache->head - entry->place > ring_size())
			continue;
		stored = cache->ring + entry->place % ring_size();
		if (memcmp(stored, name->data, name->len) == 0)
			return stored + name->len;
	}
	return NULL;
}

bool
tx_map_cache_get(const StringInfoData *name, void *map, size_t size)
{
	uint32 hash = hash_name(name);
	const char *stored;

	LWLockAcquire(lock, LW_SHARED);
	stored = find_map(name, hash, size);
	if (stored != NULL)
		memcpy(map, stored, size);
	LWLockRelease(lock);
	return stored != NULL;
}

void
tx_map_cache_put(const StringInfoData *name, const void *map, size_t size)
{
	uint32 hash = hash_name(name);
	size_t needed = name->len + size;

	if (needed > ring_size() / 4)
		return;
	LWLockAcquire(lock, LW_EXCLUSIVE);
	if (find_map(name, hash, size) == NULL)
	{
		size_t offset = cache->head % ring_size();

		if (offset + needed > ring_size())
		{
			cache->head += ring_size() - offset;
			offset = 0;
		}
		memcpy(cache->ring + offset, name->data, name->len);
		memcpy(cache->ring + offset + name->len, map, size);
		cache->hashes[cache->next_entry] = hash;
		cache->entries[cache->next_entry] = (Entry){cache->head, name->len, size};
		cache->next_entry = (cache->next_entry + 1) % MAX_ENTRIES;
		cache->head += needed;
	}
	LWLockRelease(lock);
}

void
tx_map_cache_shmem_request(void)
{
	RequestAddinShmemSpace(offsetof(Cache, ring) + ring_size());
	RequestNamedLWLockTranche(CACHE_NAME, 1);
}

void
tx_map_cache_shmem_startup(void)
{
	bool found;

	cache = ShmemInitStruct(CACHE_NAME, offsetof(Cache, ring) + ring_size(), &found);
	if (!found)
		memset(cache, 0, offsetof(Cache, ring));
	lock = &GetNamedLWLockTranche(CACHE_NAME)->lock;
}

void
tx_map_cache_init(void)
{
	DefineCustomIntVariable(
		"txtable.merge_cache", "Shared memory that remembers which rows outlive unmerged deltas.",
		"It takes about one bit for each row. With 0, every scan merges anew.", &merge_cache_kb,
		merge_cache_kb, 0, 1024 * 1024, PGC_POSTMASTER, GUC_UNIT_KB, NULL, NULL, NULL);
}
