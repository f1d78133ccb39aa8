/*
 * mark_cache.c
 *	  Named byte strings in shared memory, each in a chain of small pages.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#include "merge/mark_cache.h"

#define CACHE_NAME "txtable merge cache"
#define PAGE_BYTES 1024
#define NO_PAGE (-1)

/* The least recently used of so many goes.  True LRU would keep nothing of a scan that overflows.
 */
#define EVICTION_CANDIDATES 2

typedef struct Key
{
	TxMarksName name;
	Oid database;

	/* A copy of a database has its tables' ids, and may get the OID of a dropped copy. */
	TransactionId database_xmin;
} Key;

typedef struct Entry
{
	Key key;
	uint64 stamp;
	uint32 size;
	int first_page;
	int last_page;
	pg_atomic_uint32 last_used;
} Entry;

typedef struct CachePage
{
	Entry *owner; /* NULL if it is free */
	int next;
	char data[PAGE_BYTES];
} CachePage;

typedef struct Cache
{
	uint64 clock; /* counts changes */
	int first_free;
	int nfree;
	int ntouched; /* the pages from here on are free, though in no chain */
	CachePage pages[FLEXIBLE_ARRAY_MEMBER];
} Cache;

static int merge_cache_kb = 16 * 1024;
static Cache *cache;
static HTAB *entries;
static LWLock *lock;

static int
total_pages(void)
{
	return merge_cache_kb;
}

bool
tx_mark_cache_enabled(void)
{
	return cache != NULL && merge_cache_kb > 0;
}

size_t
tx_mark_cache_size(void)
{
	return (size_t) total_pages() * PAGE_BYTES;
}

size_t
tx_mark_cache_room(void)
{
	return (size_t) cache->nfree * PAGE_BYTES;
}

static Key
key_of(const TxMarksName *name)
{
	static TransactionId database_xmin;

	if (!TransactionIdIsValid(database_xmin))
	{
		HeapTuple tuple = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));

		if (!HeapTupleIsValid(tuple))
			elog(ERROR, "cache lookup failed for database %u", MyDatabaseId);
		database_xmin = HeapTupleHeaderGetRawXmin(tuple->t_data);
		ReleaseSysCache(tuple);
	}
	return (Key){*name, MyDatabaseId, database_xmin};
}

TxCachedMarks
tx_mark_cache_get(const TxMarksName *name)
{
	Key key = key_of(name);
	TxCachedMarks copy = {0};
	Entry *entry;

	LWLockAcquire(lock, LW_SHARED);
	entry = hash_search(entries, &key, HASH_FIND, NULL);
	if (entry != NULL)
	{
		size_t done = 0;

		copy = (TxCachedMarks){palloc(entry->size), entry->size, entry->stamp};
		for (int page = entry->first_page; page != NO_PAGE; page = cache->pages[page].next)
		{
			memcpy(copy.data + done, cache->pages[page].data, Min(copy.size - done, PAGE_BYTES));
			done += PAGE_BYTES;
		}
		pg_atomic_write_u32(&entry->last_used, (uint32) cache->clock);
	}
	LWLockRelease(lock);
	return copy;
}

/* The pages keep their order, in which the processor reads them quickest. */
static void
remove_entry(Entry *entry)
{
	for (int page = entry->first_page; page != NO_PAGE; page = cache->pages[page].next)
	{
		cache->pages[page].owner = NULL;
		cache->nfree++;
	}
	cache->pages[entry->last_page].next = cache->first_free;
	cache->first_free = entry->first_page;
	hash_search(entries, &entry->key, HASH_REMOVE, NULL);
}

static uint32
idle_time(Entry *entry)
{
	return (uint32) cache->clock - pg_atomic_read_u32(&entry->last_used);
}

/* Most pages have an owner, since the cache is nearly full. */
static void
evict_one(void)
{
	Entry *victim = NULL;

	for (int found = 0; found < EVICTION_CANDIDATES;)
	{
		Entry *entry =
			cache->pages[pg_prng_uint64_range(&pg_global_prng_state, 0, cache->ntouched - 1)].owner;

		found += entry != NULL;
		if (entry != NULL && (victim == NULL || idle_time(entry) > idle_time(victim)))
			victim = entry;
	}
	remove_entry(victim);
}

static void
add_page(Entry *entry)
{
	int page = cache->first_free != NO_PAGE ? cache->first_free : cache->ntouched++;

	Assert(cache->nfree > 0);
	if (page == cache->first_free)
		cache->first_free = cache->pages[page].next;
	cache->nfree--;
	cache->pages[page].owner = entry;
	cache->pages[page].next = NO_PAGE;
	if (entry->size == 0)
		entry->first_page = page;
	else
		cache->pages[entry->last_page].next = page;
	entry->last_page = page;
}

static void
extend_entry(Entry *entry, const char *data, size_t size)
{
	Assert(LWLockHeldByMeInMode(lock, LW_EXCLUSIVE) && size > 0);
	while (size > 0)
	{
		size_t used = entry->size % PAGE_BYTES;
		size_t length = Min(size, PAGE_BYTES - used);

		if (used == 0)
			add_page(entry);
		memcpy(cache->pages[entry->last_page].data + used, data, length);
		entry->size += length;
		data += length;
		size -= length;
	}
	entry->stamp = ++cache->clock;
	pg_atomic_write_u32(&entry->last_used, (uint32) cache->clock);
}

static inline size_t
pages_for(size_t size)
{
	return (size + PAGE_BYTES - 1) / PAGE_BYTES;
}

static inline bool
is_too_large(size_t size)
{
	return pages_for(size) > (size_t) total_pages() / 4;
}

void
tx_mark_cache_put(const TxMarksName *name, const char *data, size_t size)
{
	Key key = key_of(name);
	Entry *entry;

	if (is_too_large(size))
		return;
	LWLockAcquire(lock, LW_EXCLUSIVE);
	if ((entry = hash_search(entries, &key, HASH_FIND, NULL)) != NULL)
		remove_entry(entry);
	while ((size_t) cache->nfree < pages_for(size))
		evict_one();

	/* There is room for as many entries as pages. */
	entry = hash_search(entries, &key, HASH_ENTER, NULL);
	entry->size = 0;
	pg_atomic_init_u32(&entry->last_used, 0);
	extend_entry(entry, data, size);
	LWLockRelease(lock);
}

bool
tx_mark_cache_append(const TxMarksName *name, uint64 stamp, const char *data, size_t size)
{
	Key key = key_of(name);
	Entry *entry;
	bool fits;

	if (is_too_large(size))
		return false;
	LWLockAcquire(lock, LW_EXCLUSIVE);

	/* This may push out the entry itself. */
	while ((size_t) cache->nfree < pages_for(size))
		evict_one();
	entry = hash_search(entries, &key, HASH_FIND, NULL);
	fits = entry != NULL && entry->stamp == stamp && !is_too_large(entry->size + size);
	if (fits)
		extend_entry(entry, data, size);
	LWLockRelease(lock);
	return fits;
}

static Size
pages_size(void)
{
	return offsetof(Cache, pages) + total_pages() * sizeof(CachePage);
}

void
tx_mark_cache_shmem_request(void)
{
	RequestAddinShmemSpace(pages_size() + hash_estimate_size(total_pages() + 1, sizeof(Entry)));
	RequestNamedLWLockTranche(CACHE_NAME, 1);
}

void
tx_mark_cache_shmem_startup(void)
{
	HASHCTL control = {.keysize = sizeof(Key), .entrysize = sizeof(Entry)};
	bool found;

	cache = ShmemInitStruct(CACHE_NAME, pages_size(), &found);
	if (!found)
		*cache = (Cache){.first_free = NO_PAGE, .nfree = total_pages()};
	entries = ShmemInitHash(CACHE_NAME " names", total_pages() + 1, total_pages() + 1, &control,
							HASH_ELEM | HASH_BLOBS | HASH_FIXED_SIZE);
	lock = &GetNamedLWLockTranche(CACHE_NAME)->lock;
}

void
tx_mark_cache_init(void)
{
	DefineCustomIntVariable(
		"txtable.merge_cache", "Shared memory that remembers which rows outlive unmerged deltas.",
		"It takes about one bit for each row. With 0, every scan merges anew.", &merge_cache_kb,
		merge_cache_kb, 0, 1024 * 1024, PGC_POSTMASTER, GUC_UNIT_KB, NULL, NULL, NULL);
}
