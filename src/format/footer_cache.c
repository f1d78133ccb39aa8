/*
 * footer_cache.c
 *	  Slots that name footers, and the pages that hold them.
 *
 * A file may use any of a few neighbouring slots.  Whoever looks for it pins a slot that seems to
 * have it, and then looks again.  Only the holder of the lock empties and fills slots, and it
 * empties one only by changing a count of no pins to EMPTY.
 */
#include "postgres.h"

#include "port/atomics.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/freepage.h"
#include "utils/guc.h"

#include "format/footer_cache.h"

#define CACHE_NAME "txtable footer cache"

/* Reading a smaller footer costs a process little more than opening its file. */
#define MIN_SHARED_BYTES (16 * 1024)

#define WAYS 8
#define EMPTY (1 << 30)

/* A cache that is all in use, or in pieces, is not searched or emptied without end. */
#define MAX_SWEPT_SLOTS 4096

typedef struct TxFooterSlot
{
	pg_atomic_uint64 file_number;
	pg_atomic_uint32 pins; /* with EMPTY, these are about to be taken back */
	bool recently_used;
	Size first_page;
	Size npages;
} TxFooterSlot;

/* Followed by the pages. */
typedef struct Cache
{
	FreePageManager free_pages;
	uint32 hand;
	TxFooterSlot slots[FLEXIBLE_ARRAY_MEMBER];
} Cache;

static int footer_cache_kb = 64 * 1024;
static Cache *cache;
static uint32 nslots;
static LWLock *lock;
static dlist_head my_pins = DLIST_STATIC_INIT(my_pins);

static inline TxFooterSlot *
slot_for(uint64 file_number, int way)
{
	/* File numbers are random. */
	return &cache->slots[((file_number >> 32) * nslots >> 32) + way];
}

static inline TxFooterBlock *
block_of(const TxFooterSlot *slot)
{
	return (TxFooterBlock *) ((char *) cache + slot->first_page * FPM_PAGE_SIZE);
}

void
tx_footer_cache_unpin(TxFooterPin *pin)
{
	if (pin->slot == NULL)
		return;
	pg_atomic_fetch_sub_u32(&pin->slot->pins, 1);
	dlist_delete(&pin->node);
	pin->slot = NULL;
}

/* A process may end without freeing its readers. */
static void
unpin_all(int code, Datum arg)
{
	while (!dlist_is_empty(&my_pins))
		tx_footer_cache_unpin(dlist_head_element(TxFooterPin, node, &my_pins));
}

const TxFooterBlock *
tx_footer_cache_find(uint64 file_number, TxFooterPin *pin)
{
	static bool will_unpin;

	Assert(pin->slot == NULL);
	for (int way = 0; nslots > 0 && way < WAYS; way++)
	{
		TxFooterSlot *slot = slot_for(file_number, way);

		if (pg_atomic_read_u64(&slot->file_number) != file_number)
			continue;
		if (unlikely(!will_unpin))
			on_shmem_exit(unpin_all, 0);
		will_unpin = true;
		if ((pg_atomic_fetch_add_u32(&slot->pins, 1) & EMPTY) == 0 &&
			pg_atomic_read_u64(&slot->file_number) == file_number)
		{
			slot->recently_used = true;
			pin->slot = slot;
			dlist_push_head(&my_pins, &pin->node);
			return block_of(slot);
		}
		pg_atomic_fetch_sub_u32(&slot->pins, 1);
	}
	return NULL;
}

static inline bool
is_empty(TxFooterSlot *slot)
{
	return (pg_atomic_read_u32(&slot->pins) & EMPTY) != 0;
}

/* A footer that has been used gets a second chance. */
static bool
try_to_evict(TxFooterSlot *slot)
{
	uint32 no_pins = 0;

	Assert(LWLockHeldByMeInMode(lock, LW_EXCLUSIVE));
	if (slot->recently_used || !pg_atomic_compare_exchange_u32(&slot->pins, &no_pins, EMPTY))
	{
		slot->recently_used = false;
		return false;
	}
	FreePageManagerPut(&cache->free_pages, slot->first_page, slot->npages);
	return true;
}

static TxFooterSlot *
take_slot(uint64 file_number)
{
	for (int way = 0; way < WAYS; way++)
		if (is_empty(slot_for(file_number, way)))
			return slot_for(file_number, way);
	for (int way = 0; way < WAYS; way++)
		if (try_to_evict(slot_for(file_number, way)))
			return slot_for(file_number, way);
	return NULL;
}

static bool
take_pages(TxFooterSlot *slot)
{
	int patience = (int) Min(MAX_SWEPT_SLOTS, 2 * (nslots + WAYS));

	while (!FreePageManagerGet(&cache->free_pages, slot->npages, &slot->first_page))
		do
		{
			if (patience-- == 0)
				return false;
			cache->hand = (cache->hand + 1) % (nslots + WAYS);
		} while (!try_to_evict(&cache->slots[cache->hand]));
	return true;
}

static void
fill_slot(TxFooterSlot *slot, const TxFooterBlock *block, size_t size)
{
	TxFooterBlock *copy = memcpy(block_of(slot), block, size);

	tx_footer_move(&copy->footer, block->bytes, copy->bytes);
	pg_atomic_write_u64(&slot->file_number, block->footer.head.file_number);
	pg_atomic_fetch_sub_u32(&slot->pins, EMPTY);
}

const TxFooterBlock *
tx_footer_cache_add(const TxFooterBlock *block, TxFooterPin *pin)
{
	uint64 file_number = block->footer.head.file_number;
	size_t size = offsetof(TxFooterBlock, bytes) + (block->file_size - block->footer_offset);
	const TxFooterBlock *shared;
	TxFooterSlot *slot;

	if (size < MIN_SHARED_BYTES || size > (size_t) footer_cache_kb * 1024 / 4 || nslots == 0)
		return NULL;
	Assert(block->contents == NULL);
	LWLockAcquire(lock, LW_EXCLUSIVE);
	shared = tx_footer_cache_find(file_number, pin);
	if (shared == NULL && (slot = take_slot(file_number)) != NULL)
	{
		slot->npages = fpm_size_to_pages(size + TX_SLACK);
		if (take_pages(slot))
			fill_slot(slot, block, size);
		shared = tx_footer_cache_find(file_number, pin);
	}
	LWLockRelease(lock);
	return shared;
}

/* Half of them stay empty, even if every footer is of the least size. */
static uint32
count_slots(void)
{
	return (uint32) (2 * ((Size) footer_cache_kb * 1024 / MIN_SHARED_BYTES));
}

static Size
header_pages(void)
{
	return fpm_size_to_pages(offsetof(Cache, slots) +
							 (count_slots() + WAYS) * sizeof(TxFooterSlot));
}

static Size
footer_pages(void)
{
	return (Size) footer_cache_kb * 1024 / FPM_PAGE_SIZE;
}

void
tx_footer_cache_shmem_request(void)
{
	RequestAddinShmemSpace((header_pages() + footer_pages()) * FPM_PAGE_SIZE);
	RequestNamedLWLockTranche(CACHE_NAME, 1);
}

void
tx_footer_cache_shmem_startup(void)
{
	bool found;

	cache = ShmemInitStruct(CACHE_NAME, (header_pages() + footer_pages()) * FPM_PAGE_SIZE, &found);
	lock = &GetNamedLWLockTranche(CACHE_NAME)->lock;
	nslots = count_slots();
	if (found || nslots == 0)
		return;
	cache->hand = 0;
	FreePageManagerInitialize(&cache->free_pages, (char *) cache);
	FreePageManagerPut(&cache->free_pages, header_pages(), footer_pages());
	for (uint32 i = 0; i < nslots + WAYS; i++)
	{
		pg_atomic_init_u64(&cache->slots[i].file_number, 0);
		pg_atomic_init_u32(&cache->slots[i].pins, EMPTY);
		cache->slots[i].recently_used = false;
	}
}

void
tx_footer_cache_init(void)
{
	DefineCustomIntVariable(
		"txtable.footer_cache", "Shared memory that holds the footers of large files.",
		"With 0, each process reads them for itself.", &footer_cache_kb, footer_cache_kb, 0,
		64 * 1024 * 1024, PGC_POSTMASTER, GUC_UNIT_KB, NULL, NULL, NULL);
}
