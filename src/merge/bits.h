/*
 * bits.h
 *	  A bit for each row of a batch.
 */
#ifndef TX_BITS_H
#define TX_BITS_H

#include "format/vector.h"

#define TX_ROW_WORDS (TX_GROUP_ROWS / 64)

typedef uint64 TxRowBits[TX_ROW_WORDS];

static inline bool
tx_bit_is_set(const uint64 *words, uint32 bit)
{
	return words[bit / 64] >> (bit % 64) & 1;
}

static inline void
tx_set_bit(uint64 *words, uint32 bit)
{
	words[bit / 64] |= UINT64CONST(1) << (bit % 64);
}

static inline void
tx_clear_bit(uint64 *words, uint32 bit)
{
	words[bit / 64] &= ~(UINT64CONST(1) << (bit % 64));
}

/* Sets bits first .. end - 1. */
static inline void
tx_set_bits(uint64 *words, int first, int end)
{
	if (first == 0 && end == TX_GROUP_ROWS)
	{
		memset(words, 0xFF, sizeof(TxRowBits));
		return;
	}
	while (first < end)
	{
		int width = Min(end - first, 64 - first % 64);

		words[first / 64] |= PG_UINT64_MAX >> (64 - width) << (first % 64);
		first += width;
	}
}

static inline void
tx_clear_bits(uint64 *words, int first, int end)
{
	while (first < end)
	{
		int width = Min(end - first, 64 - first % 64);

		words[first / 64] &= ~(PG_UINT64_MAX >> (64 - width) << (first % 64));
		first += width;
	}
}

extern int tx_count_bits(const uint64 *words, int nbits);

/* How many of a group's bits are set in the first, but not in the second. */
extern int tx_count_bits_but(const uint64 *words, const uint64 *but);

/* Makes a bitmap of `nbits` bits, which are set unless one of the others has them. */
extern void tx_set_bits_but(uint64 *words, int nbits, const uint64 *but, const uint64 *nor);

extern const TxRowBits tx_no_bits;

/* Sets the bits of the values that have the flag. */
extern void tx_bits_of_flag(const Datum *values, int count, Datum flag, uint64 *words);

/* Lists the bits that are set, and returns how many.  `rows` has room for whole words. */
extern int tx_list_bits(const uint64 *words, int nbits, uint16 *rows);

/* The same for bits first .. end - 1, XORed with `flip`, if a word has few.  Needs TX_LIST_SLACK.
 */
#define TX_LIST_SLACK 1
extern int tx_list_few_bits(const uint64 *words, int first, int end, uint64 flip, uint16 *rows);

#endif
