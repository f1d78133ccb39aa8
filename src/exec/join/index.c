/*
 * index.c
 *	  Fills and searches the two kinds of join index.
 *
 * Searches have no branch that depends on the data, so that many cache misses are under way at
 * once.
 */
#include "postgres.h"

#include "port/atomics.h"

#include "exec/join/index.h"
#include "format/simd.h"
#include "format/vector.h"

#define TAG_MASK UINT64CONST(0xFFFFFFFF00000000)
#define PREFETCH_DISTANCE 16

/* A small table is made sparser than half full, so that few searches need a second step. */
#define SPARSE_SLOTS 16384

StaticAssertDecl(sizeof(pg_atomic_uint64) == sizeof(uint64) &&
					 sizeof(pg_atomic_uint32) == sizeof(uint32),
				 "a shared index is written with atomics and read without");

static Size
bitmap_words(const TxJoinIndex *index)
{
	return (index->span + 1) / 64 + 1;
}

/* Memory holds the flag and what must start as zeros, and then `next` and `ranks`. */
static Size
cleared_bytes(const TxJoinIndex *index)
{
	if (index->direct)
		return (1 + bitmap_words(index)) * sizeof(uint64) + index->nrows * sizeof(uint32);
	return (1 + (Size) index->nslots) * sizeof(uint64);
}

static Size
total_bytes(const TxJoinIndex *index)
{
	return cleared_bytes(index) +
		   (index->nrows + 1 + (index->direct ? bitmap_words(index) : 0)) * sizeof(uint32);
}

Size
tx_index_plan_direct(TxJoinIndex *index, uint32 nrows, int64 min, int64 max)
{
	*index = (TxJoinIndex){nrows, true, .min = min, .span = (uint64) max - (uint64) min};
	return total_bytes(index);
}

Size
tx_index_plan_hashed(TxJoinIndex *index, uint32 nrows, uint32 most_chains)
{
	*index = (TxJoinIndex){nrows, false};
	index->nslots = 1 + Max(2 * most_chains, Min(most_chains, SPARSE_SLOTS / 4) * 4);
	return total_bytes(index);
}

void
tx_index_place(TxJoinIndex *index, char *memory, bool shared)
{
	index->shared = shared;
	index->has_chains = (bool *) memory;
	index->next = (uint32 *) (memory + cleared_bytes(index));
	if (index->direct)
	{
		index->bits = (uint64 *) memory + 1;
		index->heads = (uint32 *) (index->bits + bitmap_words(index));
		index->ranks = index->next + index->nrows + 1;
	}
	else
		index->slots = (uint64 *) memory + 1;
}

void
tx_index_clear(TxJoinIndex *index)
{
	memset(index->has_chains, 0, cleared_bytes(index));
}

static inline void
set_bits(TxJoinIndex *index, uint64 word, uint64 bits)
{
	if (!index->shared)
		index->bits[word] |= bits;
	else if ((bits & ~index->bits[word]) != 0)
		pg_atomic_fetch_or_u64((pg_atomic_uint64 *) &index->bits[word], bits);
}

void
tx_index_announce(TxJoinIndex *index, const uint64 *words, const bool *skip, int count)
{
	uint64 word = 0;
	uint64 bits = 0;

	for (int i = 0; i < count; i++)
	{
		uint64 offset = words[i] - (uint64) index->min;

		if (skip != NULL && skip[i])
			continue;
		Assert(offset <= index->span);
		if (offset / 64 != word)
		{
			set_bits(index, word, bits);
			word = offset / 64;
			bits = 0;
		}
		bits |= UINT64CONST(1) << offset % 64;
	}
	set_bits(index, word, bits);
}

static TX_KERNEL void
count_bits(const uint64 *bits, Size nwords, uint32 *ranks)
{
	uint32 rank = 0;

	for (Size i = 0; i < nwords; i++)
	{
		ranks[i] = rank;
		rank += __builtin_popcountll(bits[i]);
	}
}

void
tx_index_rank(TxJoinIndex *index)
{
	count_bits(index->bits, bitmap_words(index), index->ranks);
}

static pg_attribute_always_inline uint32
rank_of(const TxJoinIndex *index, uint64 word)
{
	uint64 offset = word - (uint64) index->min;
	uint64 below = index->bits[offset / 64] & ((UINT64CONST(1) << offset % 64) - 1);

	return index->ranks[offset / 64] + __builtin_popcountll(below);
}

static TX_KERNEL void
link_direct(TxJoinIndex index, const uint64 *words, const bool *skip, int count, uint32 first_row)
{
	uint32 ranks[TX_GROUP_ROWS];

	for (int i = 0; i < count; i++)
	{
		ranks[i] = skip != NULL && skip[i] ? 0 : rank_of(&index, words[i]);
		__builtin_prefetch(&index.heads[ranks[i]], 1);
	}
	for (int i = 0; i < count; i++)
	{
		uint32 *head = &index.heads[ranks[i]];
		uint32 row = first_row + i;

		if (skip != NULL && skip[i])
			continue;
		if (index.shared)
			index.next[row] = pg_atomic_exchange_u32((pg_atomic_uint32 *) head, row);
		else
		{
			index.next[row] = *head;
			*head = row;
		}
	}
}

static pg_attribute_always_inline uint32
slot_of(const TxJoinIndex *index, uint64 hash)
{
	return (uint32) (((hash & ~TAG_MASK) * index->nslots) >> 32);
}

static pg_attribute_always_inline uint32
slot_after(const TxJoinIndex *index, uint32 slot)
{
	return slot + 1 < index->nslots ? slot + 1 : 0;
}

static inline void
link_row(TxJoinIndex *index, uint64 hash, uint32 row)
{
	uint64 entry = (hash & TAG_MASK) | row;
	uint32 slot = slot_of(index, hash);
	uint64 found = index->slots[slot];

	for (;;)
	{
		if (found != 0 && ((found ^ hash) & TAG_MASK) != 0)
		{
			slot = slot_after(index, slot);
			found = index->slots[slot];
		}
		else if (!index->shared)
		{
			index->slots[slot] = entry;
			break;
		}
		else if (pg_atomic_compare_exchange_u64((pg_atomic_uint64 *) &index->slots[slot], &found,
												entry))
			break;
	}
	index->next[row] = (uint32) found;
}

void
tx_index_link(TxJoinIndex *index, const uint64 *words, const bool *skip, int count,
			  uint32 first_row)
{
	uint32 any_next = TX_NO_ROW;

	memset(index->next + first_row, 0, count * sizeof(uint32));
	if (index->direct)
		link_direct(*index, words, skip, count, first_row);
	else
		for (int i = 0; i < count; i++)
		{
			if (i + PREFETCH_DISTANCE < count)
				__builtin_prefetch(&index->slots[slot_of(index, words[i + PREFETCH_DISTANCE])], 1);
			if (skip == NULL || !skip[i])
				link_row(index, words[i], first_row + i);
		}
	for (int i = 0; i < count; i++)
		any_next |= index->next[first_row + i];
	if (any_next != TX_NO_ROW)
		*index->has_chains = true;
}

static TX_KERNEL int
find_direct(TxJoinIndex index, const uint64 *restrict words, const bool *restrict skip, int count,
			uint16 *restrict positions, uint32 *restrict rows)
{
	int found = 0;

	for (int i = 0; i < count; i++)
	{
		uint64 offset = Min(words[i] - (uint64) index.min, index.span + 1);

		positions[found] = i;
		found += (index.bits[offset / 64] >> offset % 64 & 1) & (skip == NULL || !skip[i]);
	}
	for (int i = 0; i < found; i++)
		rows[i] = index.heads[rank_of(&index, words[positions[i]])];
	return found;
}

/* Returns whether the search must go on to the next slot. */
static pg_attribute_always_inline bool
try_slot(uint64 entry, uint64 hash, uint32 *row)
{
	bool same = ((entry ^ hash) & TAG_MASK) == 0;

	*row = (uint32) entry & -(uint32) same;
	return !same & (entry != 0);
}

static int
find_hashed(TxJoinIndex index, const uint64 *restrict hashes, const bool *restrict skip, int count,
			uint16 *restrict positions, uint32 *restrict rows)
{
	uint32 slots[TX_GROUP_ROWS];
	int nopen = 0;
	int found = 0;

	for (int i = 0; i < count; i++)
	{
		slots[i] = slot_of(&index, hashes[i]);
		__builtin_prefetch(&index.slots[slots[i]]);
	}
	for (int i = 0; i < count; i++)
	{
		positions[nopen] = i;
		nopen += try_slot(index.slots[slots[i]], hashes[i], &rows[i]);
	}
	while (nopen > 0)
	{
		int before = nopen;

		nopen = 0;
		for (int j = 0; j < before; j++)
		{
			int i = positions[j];

			slots[i] = slot_after(&index, slots[i]);
			positions[nopen] = i;
			nopen += try_slot(index.slots[slots[i]], hashes[i], &rows[i]);
		}
	}
	for (int i = 0; i < count; i++)
	{
		uint32 row = rows[i];

		positions[found] = i;
		rows[found] = row;
		found += (row != TX_NO_ROW) & (skip == NULL || !skip[i]);
	}
	return found;
}

int
tx_index_find(const TxJoinIndex *index, const uint64 *words, const bool *skip, int count,
			  uint16 *positions, uint32 *rows)
{
	return (index->direct ? find_direct : find_hashed)(*index, words, skip, count, positions, rows);
}
