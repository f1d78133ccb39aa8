/*
 * bits.c
 *	  Turns bitmaps into lists of rows.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "format/simd.h"
#include "merge/bits.h"

const TxRowBits tx_no_bits;

/* For each byte, the places of its set bits, and how many there are. */
static uint16 set_bits[256][8];
static uint8 set_bit_counts[256];

static void
fill_bit_tables(void)
{
	for (int byte = 0; byte < 256; byte++)
		for (int bit = 0; bit < 8; bit++)
			if (byte >> bit & 1)
				set_bits[byte][set_bit_counts[byte]++] = bit;
}

int
tx_list_bits(const uint64 *words, int nbits, uint16 *rows)
{
	const uint64 each_lane = UINT64CONST(0x0001000100010001);
	int count = 0;

	if (unlikely(set_bit_counts[1] == 0))
		fill_bit_tables();

	/* Writes eight row numbers for each byte, and then keeps those that it has bits for. */
	for (int i = 0; i < (nbits + 63) / 64; i++)
	{
		uint64 offsets = i * 64 * each_lane;

		for (uint64 word = words[i]; word != 0; word >>= 8, offsets += 8 * each_lane)
		{
			uint64 lanes[2];

			memcpy(lanes, set_bits[word & 255], sizeof(lanes));
			lanes[0] += offsets;
			lanes[1] += offsets;
			memcpy(rows + count, lanes, sizeof(lanes));
			count += set_bit_counts[word & 255];
		}
	}
	return count;
}

int
tx_list_few_bits(const uint64 *words, int first, int end, uint64 flip, uint16 *rows)
{
	const uint64 top_bit = UINT64CONST(1) << 63;
	size_t count = 0;

	for (int start = first - first % 64; start < end; start += 64)
	{
		uint64 word = words[start / 64] ^ flip;

		if (start < first)
			word &= PG_UINT64_MAX << (first - start);
		if (end - start < 64)
			word &= PG_UINT64_MAX >> (64 - (end - start));

		/* A branch for each bit would be mispredicted in most words. */
		do
		{
#pragma GCC unroll 3
			for (int i = 0; i < 3; i++)
			{
				rows[count] = start + pg_rightmost_one_pos64(word | top_bit);
				count += word != 0;
				word &= word - 1;
			}
		} while (word != 0);
	}
	return (int) count;
}

static TX_KERNEL int
count_in_words(const uint64 *words, int nwords)
{
	int count = 0;

	for (int i = 0; i < nwords; i++)
		count += __builtin_popcountll(words[i]);
	return count;
}

/* Before version 17, pg_popcount() makes an indirect call for each word. */
int
tx_count_bits(const uint64 *words, int nbits)
{
	return count_in_words(words, (nbits + 63) / 64);
}

static TX_KERNEL int
count_in_difference(const uint64 *words, const uint64 *but)
{
	int count = 0;

	for (int i = 0; i < TX_ROW_WORDS; i++)
		count += __builtin_popcountll(words[i] & ~but[i]);
	return count;
}

int
tx_count_bits_but(const uint64 *words, const uint64 *but)
{
	return count_in_difference(words, but);
}

static TX_KERNEL void
set_to_neither(uint64 *restrict words, int nwords, const uint64 *a, const uint64 *b)
{
	for (int i = 0; i < nwords; i++)
		words[i] = ~(a[i] | b[i]);
}

void
tx_set_bits_but(uint64 *words, int nbits, const uint64 *but, const uint64 *nor)
{
	set_to_neither(words, (nbits + 63) / 64, but, nor);
	if (nbits % 64 != 0)
		words[nbits / 64] &= (UINT64CONST(1) << nbits % 64) - 1;
}

static TX_KERNEL void
collect_flags(const Datum *restrict values, int count, Datum flag, uint64 *restrict words)
{
	for (int start = 0; start < count; start += 64)
	{
		uint64 width = Min(count - start, 64);
		uint64 word = 0;

		for (uint64 i = 0; i < width; i++)
			word |= (uint64) ((values[start + i] & flag) != 0) << i;
		words[start / 64] |= word;
	}
}

void
tx_bits_of_flag(const Datum *values, int count, Datum flag, uint64 *words)
{
	collect_flags(values, count, flag, words);
}
