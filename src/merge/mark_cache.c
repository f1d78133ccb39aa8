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
	uint32 size;
	int first_page;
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
	uint32 clock;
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

char *
tx_mark_cache_get(const TxMarksName *name, size_t *size)
{
	Key key = key_of(name);
	char *data = NULL;
	Entry *entry;

	LWLockAcquire(lock, LW_SHARED);
	entry = hash_search(entries, &key, HASH_FIND, NULL);
	if (entry != NULL)
	{
		size_t done = 0;

		data = palloc(*size = entry->size);
		for (int page = entry->first_page; page != NO_PAGE; page = cache->pages[page].next)
		{
			memcpy(data + done, cache->pages[page].data, Min(entry->size - done, PAGE_BYTES));
			done += PAGE_BYTES;
		}
		pg_atomic_write_u32(&entry->last_used, cache->clock);
	}
	LWLockRelease(lock);
	return data;
}

static void
remove_entry(Entry *entry)
{
	for (int page = entry->first_page, next; page != NO_PAGE; page = next)
	{
		next = cache->pages[page].next;
		cache->pages[page].owner = NULL;
		cache->pages[page].next = cache->first_free;
		cache->first_free = page;
		cache->nfree++;
	}
	hash_search(entries, &entry->key, HASH_REMOVE, NULL);
}

static uint32
idle_time(Entry *entry)
{
	return cache->clock - pg_atomic_read_u32(&entry->last_used);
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

static int
take_page(void)
{
	int page = cache->first_free != NO_PAGE ? cache->first_free : cache->ntouched++;

	if (page == cache->first_free)
		cache->first_free = cache->pages[page].next;
	cache->nfree--;
	return page;
}

void
tx_mark_cache_put(const TxMarksName *name, const char *data, size_t size)
{
	Key key = key_of(name);
	size_t npages = (size + PAGE_BYTES - 1) / PAGE_BYTES;
	Entry *entry;
	int *link;

	Assert(size > 0);
	if (npages > (size_t) total_pages() / 4)
		return;
	LWLockAcquire(lock, LW_EXCLUSIVE);
	if ((entry = hash_search(entries, &key, HASH_FIND, NULL)) != NULL)
		remove_entry(entry);
	while ((size_t) cache->nfree < npages)
		evict_one();

	/* There is room for as many entries as pages. */
	entry = hash_search(entries, &key, HASH_ENTER, NULL);
	entry->size = size;
	pg_atomic_init_u32(&entry->last_used, ++cache->clock);
	link = &entry->first_page;
	for (size_t done = 0; done < size; done += PAGE_BYTES)
	{
		CachePage *page = &cache->pages[ *link = take_page()];

		page->owner = entry;
		memcpy(page->data, data + done, Min(size - done, PAGE_BYTES));
		link = &page->next;
	}
	*link = NO_PAGE;
	LWLockRelease(lock);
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
