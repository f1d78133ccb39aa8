/*
 * bloom.c
 *	  Blocked Bloom filters.
 *
 * A hash picks one block of eight 32-bit words and one bit in each word, so a probe touches one
 * cache line.  The server's lib/bloomfilter.h has no stored form and at least a megabyte a filter.
 */
#include "postgres.h"

#include "format/bloom.h"
#include "format/bytes.h"
#include "format/simd.h"
#include "format/vector.h"

#define BITS_PER_HASH 10
#define SLOT_BITS 12

typedef uint32 Block __attribute__((vector_size(TX_BLOOM_BLOCK), aligned(1), may_alias));

/* The keys of one bucket share some bits of their hashes, so those are mixed again. */
static pg_attribute_always_inline size_t
locate(uint64 hash, size_t nblocks, Block *bits)
{
	uint64 mixed = (hash ^ (hash >> 32)) * TX_HASH_MULTIPLIER;
	uint32 low = (uint32) (mixed >> 20) & 0xFFFFF;
	uint32 high = (uint32) (mixed >> 40);
	Block places = {low, low, low, low, high, high, high, high};

	*bits = 1 << ((places >> (Block){0, 5, 10, 15, 0, 5, 10, 15}) & 31);
	return ((((mixed ^ (mixed >> 32)) * TX_HASH_MULTIPLIER) >> 32) * nblocks) >> 32;
}

static TX_KERNEL void
add_hashes(const uint64 *hashes, int count, Block *blocks, size_t nblocks)
{
	for (int i = 0; i < count; i++)
	{
		Block bits;
		size_t block = locate(hashes[i], nblocks, &bits);

		blocks[block] |= bits;
	}
}

void
tx_bloom_write(const uint64 *hashes, int count, StringInfo out)
{
	size_t nblocks = (size_t) count * BITS_PER_HASH / (TX_BLOOM_BLOCK * BITS_PER_BYTE) + 1;
	char *filter = tx_put_space(out, nblocks * TX_BLOOM_BLOCK);

	memset(filter, 0, nblocks * TX_BLOOM_BLOCK);
	add_hashes(hashes, count, (Block *) filter, nblocks);
}

int
tx_bloom_distinct(uint64 *hashes, int count)
{
	uint16 slots[1 << SLOT_BITS] = {0}; /* index + 1 */
	int ndistinct = 0;

	StaticAssertStmt(lengthof(slots) >= 2 * TX_GROUP_ROWS, "too few slots");
	for (int i = 0; i < count; i++)
	{
		uint32 slot = (hashes[i] * TX_HASH_MULTIPLIER) >> (64 - SLOT_BITS);

		while (slots[slot] != 0 && hashes[slots[slot] - 1] != hashes[i])
			slot = (slot + 1) % lengthof(slots);
		if (slots[slot] == 0)
		{
			hashes[ndistinct++] = hashes[i];
			slots[slot] = ndistinct;
		}
	}
	return ndistinct;
}

bool
tx_bloom_may_have(const char *filter, size_t size, uint64 hash)
{
	Block bits;
	size_t block = locate(hash, size / TX_BLOOM_BLOCK, &bits);
	uint32 any = 0;

	if (size == 0)
		return false;
	bits &= ~((const Block *) filter)[block];
	for (size_t i = 0; i < TX_BLOOM_BLOCK / sizeof(uint32); i++)
		any |= bits[i];
	return any == 0;
}
