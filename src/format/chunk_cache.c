/*
 * chunk_cache.c
 *	  Slots that name blocks, and a ring of memory that holds them.
 *
 * A block may use any slot of one small set.  Whoever looks for it pins a slot that seems to have
 * it, and then looks again.  Only the holder of the lock fills and empties slots, and it empties
 * one only by changing a state of no pins to zero.
 *
 * The ring is tiled with cells from its start to as far as it has ever been used, so memory that is
 * not needed is never touched.  A hand goes round, and frees neighbouring cells until they make
 * room.  It passes over a block that is pinned, or that has been used since it last came by.
 */
#include "postgres.h"

#include "port/atomics.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/guc.h"

#include "format/chunk_cache.h"

#define CACHE_NAME "txtable chunk cache"

#define WAYS 4
#define BYTES_PER_SLOT 1024
#define CELL_ALIGNMENT 64
#define NO_SLOT PG_UINT32_MAX
#define FILLED ((uint32) 1 << 31)

/* The hand gives up after passing over so many. */
#define PATIENCE 64

/* Reads at random from a much larger table should not pay for copying all that they read. */
#define ADMIT_ONE_IN 4

typedef struct TxChunkSlot
{
	TxBlockId id;
	pg_atomic_uint32 state; /* FILLED, plus the pins; those of an empty slot are about to go */
	uint32 cell;			/* in steps of CELL_ALIGNMENT */
	uint32 size;
	bool recently_used;
} Slot;

/* Followed by a block's bytes, if the slot is filled and names this cell. */
typedef struct Cell
{
	uint32 steps;
	uint32 slot;
} Cell;

typedef struct Ring
{
	uint32 hand;
	uint32 tiled;
	bool full; /* the hand has been round */
} Ring;

static int chunk_cache_kb = 256 * 1024;
static LWLock *lock;
static Ring *ring;
static Slot *slots;
static char *cells;
static uint32 nsets;
static uint32 capacity; /* in steps */
static Slot *pinned;
static dlist_head long_pins = DLIST_STATIC_INIT(long_pins);

bool
tx_chunk_cache_enabled(void)
{
	return nsets > 0;
}

static inline Slot *
set_of(TxBlockId id)
{
	uint64 hash = ((id.file_number + id.offset) * TX_HASH_MULTIPLIER) >> 32;

	return &slots[(hash * nsets >> 32) * WAYS];
}

static inline Cell *
cell_at(uint32 step)
{
	return (Cell *) (cells + (size_t) step * CELL_ALIGNMENT);
}

static inline bool
seems_to_have(const volatile Slot *slot, TxBlockId id)
{
	return slot->id.offset == id.offset && slot->id.file_number == id.file_number;
}

static inline bool
is_filled(Slot *slot)
{
	return (pg_atomic_read_u32(&slot->state) & FILLED) != 0;
}

void
tx_chunk_cache_release(void)
{
	if (pinned != NULL)
		pg_atomic_fetch_sub_u32(&pinned->state, 1);
	pinned = NULL;
}

/* Pins the slot that has the block, if there is one. */
static inline Slot *
find_slot(TxBlockId id)
{
	Slot *set = set_of(id);

	for (Slot *slot = set; slot < set + WAYS; slot++)
	{
		if (!seems_to_have(slot, id))
			continue;
		if ((pg_atomic_fetch_add_u32(&slot->state, 1) & FILLED) != 0 && seems_to_have(slot, id))
		{
			slot->recently_used = true;
			return slot;
		}
		pg_atomic_fetch_sub_u32(&slot->state, 1);
	}
	return NULL;
}

bool
tx_chunk_cache_find(TxBlockId id, TxBytes *bytes)
{
	tx_chunk_cache_release();
	if ((pinned = find_slot(id)) == NULL)
		return false;
	bytes->next = (const char *) (cell_at(pinned->cell) + 1);
	bytes->end = bytes->next + pinned->size;
	return true;
}

void
tx_chunk_cache_unpin(TxChunkPin *pin)
{
	if (pin->slot == NULL)
		return;
	pg_atomic_fetch_sub_u32(&pin->slot->state, 1);
	dlist_delete(&pin->node);
	pin->slot = NULL;
}

/* A process may end without freeing the memory that its pins are in. */
static void
unpin_all(int code, Datum arg)
{
	while (!dlist_is_empty(&long_pins))
		tx_chunk_cache_unpin(dlist_head_element(TxChunkPin, node, &long_pins));
}

const char *
tx_chunk_cache_pin(TxBlockId id, TxChunkPin *pin)
{
	static bool will_unpin;

	StaticAssertStmt(sizeof(Cell) % MAXIMUM_ALIGNOF == 0, "blocks must be aligned");
	Assert(pin->slot == NULL && tx_chunk_cache_enabled());
	if (unlikely(!will_unpin))
		on_shmem_exit(unpin_all, 0);
	will_unpin = true;
	if ((pin->slot = find_slot(id)) == NULL)
		return NULL;
	dlist_push_head(&long_pins, &pin->node);
	return (const char *) (cell_at(pin->slot->cell) + 1);
}

void
tx_chunk_cache_prefetch_slot(TxBlockId id)
{
	__builtin_prefetch(set_of(id), 1);
	__builtin_prefetch(set_of(id) + WAYS - 1, 1);
}

/* Most encodings have a header, and then the values in order. */
void
tx_chunk_cache_prefetch_bytes(TxBlockId id, int bitmap_size, int row, int nrows)
{
	Slot *set = set_of(id);

	for (volatile Slot *slot = set; slot < set + WAYS; slot++)
	{
		if (seems_to_have(slot, id))
		{
			const char *start = (const char *) cell_at(slot->cell);
			const char *value =
				start + bitmap_size + ((int64) slot->size - bitmap_size) * row / nrows;

			for (int at = 0; at <= bitmap_size + TX_CACHE_LINE; at += TX_CACHE_LINE)
				__builtin_prefetch(start + at);
			__builtin_prefetch(value - TX_CACHE_LINE);
			__builtin_prefetch(value);
			__builtin_prefetch(value + TX_CACHE_LINE);
		}
	}
}

/* True if it is empty afterwards. */
static bool
try_to_empty(Slot *slot)
{
	uint32 no_pins = FILLED;

	Assert(LWLockHeldByMeInMode(lock, LW_EXCLUSIVE));
	if (!is_filled(slot))
		return true;
	if (!slot->recently_used)
		return pg_atomic_compare_exchange_u32(&slot->state, &no_pins, 0);
	slot->recently_used = false;
	return false;
}

/* NULL if the set has the block already, or no room. */
static Slot *
take_slot(TxBlockId id)
{
	Slot *set = set_of(id);
	Slot *empty = NULL;

	for (Slot *slot = set; slot < set + WAYS; slot++)
	{
		if (!is_filled(slot))
			empty = slot;
		else if (seems_to_have(slot, id))
			return NULL;
	}
	for (Slot *slot = set; slot < set + WAYS && empty == NULL; slot++)
		if (try_to_empty(slot))
			empty = slot;
	return empty;
}

static bool
try_to_free(uint32 step)
{
	uint32 slot = cell_at(step)->slot;

	return slot == NO_SLOT || slots[slot].cell != step || try_to_empty(&slots[slot]);
}

/* Makes a cell at the hand.  Those that it frees in vain stay as tiles, and belong to no slot. */
static bool
make_cell(uint32 steps)
{
	uint32 end = ring->hand;

	for (int patience = PATIENCE; end - ring->hand < steps;)
	{
		if (patience == 0)
			return false;
		if (end < ring->tiled)
		{
			bool freed = try_to_free(end);

			end += cell_at(end)->steps;
			if (!freed)
				ring->hand = end;
			patience -= !freed;
		}
		else if (steps <= capacity - ring->hand)
			end = ring->tiled = ring->hand + steps;
		else
		{
			end = ring->hand = 0;
			ring->full = true;
		}
	}
	if (end - ring->hand > steps)
		*cell_at(ring->hand + steps) = (Cell){end - ring->hand - steps, NO_SLOT};
	*cell_at(ring->hand) = (Cell){steps, NO_SLOT};
	return true;
}

void
tx_chunk_cache_offer(TxBlockId id, const char *data, size_t size, bool costly)
{
	static uint64 offers;
	size_t steps = (sizeof(Cell) + size + CELL_ALIGNMENT - 1) / CELL_ALIGNMENT;
	Slot *slot;

	/* Scrambled, or the same columns of each row would be the lucky ones. */
	if (ring->full && !costly &&
		(++offers * TX_HASH_MULTIPLIER >> 32) > PG_UINT32_MAX / ADMIT_ONE_IN)
		return;
	if (steps > capacity / 4 || !LWLockConditionalAcquire(lock, LW_EXCLUSIVE))
		return;
	if ((slot = take_slot(id)) != NULL && make_cell(steps))
	{
		Cell *cell = cell_at(ring->hand);

		cell->slot = slot - slots;
		memcpy(cell + 1, data, size);
		slot->id = id;
		slot->cell = ring->hand;
		slot->size = size;
		slot->recently_used = false;
		pg_atomic_fetch_or_u32(&slot->state, FILLED);
		ring->hand += steps;
	}
	LWLockRelease(lock);
}

static Size
slots_size(void)
{
	return (Size) chunk_cache_kb * 1024 / BYTES_PER_SLOT / WAYS * WAYS * sizeof(Slot);
}

static Size
shared_size(void)
{
	return PG_CACHE_LINE_SIZE + slots_size() + (Size) chunk_cache_kb * 1024 + TX_SLACK;
}

void
tx_chunk_cache_shmem_request(void)
{
	RequestAddinShmemSpace(shared_size());
	RequestNamedLWLockTranche(CACHE_NAME, 1);
}

void
tx_chunk_cache_shmem_startup(void)
{
	bool found;

	ring = ShmemInitStruct(CACHE_NAME, shared_size(), &found);
	lock = &GetNamedLWLockTranche(CACHE_NAME)->lock;
	slots = (Slot *) ((char *) ring + PG_CACHE_LINE_SIZE);
	cells = (char *) slots + slots_size();
	nsets = slots_size() / sizeof(Slot) / WAYS;
	capacity = (Size) chunk_cache_kb * 1024 / CELL_ALIGNMENT;
	if (found)
		return;
	*ring = (Ring){0};
	memset(slots, 0, slots_size());
	for (uint32 i = 0; i < nsets * WAYS; i++)
		pg_atomic_init_u32(&slots[i].state, 0);
}

void
tx_chunk_cache_init(void)
{
	DefineCustomIntVariable(
		"txtable.chunk_cache",
		"Shared memory that holds footers, and the parts of files that key lookups read.",
		"With 0, each process keeps them for itself.", &chunk_cache_kb, chunk_cache_kb, 0,
		128 * 1024 * 1024, PGC_POSTMASTER, GUC_UNIT_KB, NULL, NULL, NULL);
}
