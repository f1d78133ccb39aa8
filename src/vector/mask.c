/*
 * mask.c
 *	  Plain loops over masks and vectors, written so that the compiler vectorizes them.
 */
#include "postgres.h"

#include "format/simd.h"
#include "vector/mask.h"

/* Up to this size, a pass for each member of a set beats a search for each row. */
#define SMALL_SET 8

/* Multiplying four bytes of a mask by this leaves the nth as bit n of the top byte. */
#ifdef WORDS_BIGENDIAN
#define BYTES_TO_BITS 0x08040201
#else
#define BYTES_TO_BITS 0x01020408
#endif

static TX_KERNEL void
keep_within(uint8 *restrict mask, const Datum *restrict values, int count, uint64 low, uint64 width,
			uint8 negate)
{
	for (int i = 0; i < count; i++)
		mask[i] &= ((uint64) values[i] - low <= width) ^ negate;
}

void
tx_keep_int_range(uint8 *mask, const Datum *values, int count, TxIntRange range, bool negate)
{
	if (range.low <= range.high)
		keep_within(mask, values, count, range.low, (uint64) range.high - (uint64) range.low,
					negate);
	else if (!negate)
		memset(mask, 0, count);
}

static TX_KERNEL void
flag_equal(uint8 *restrict flags, const Datum *restrict values, int count, int64 member)
{
	for (int i = 0; i < count; i++)
		flags[i] |= (int64) values[i] == member;
}

static inline bool
set_contains(const int64 *set, int size, int64 value)
{
	while (size > 1)
	{
		int half = size / 2;

		set += set[half] <= value ? half : 0;
		size -= half;
	}
	return *set == value;
}

void
tx_keep_int_set(uint8 *mask, const Datum *values, int count, const int64 *set, int size,
				bool negate)
{
	uint8 found[TX_GROUP_ROWS];

	memset(found, 0, count);
	if (size <= SMALL_SET)
	{
		for (int i = 0; i < size; i++)
			flag_equal(found, values, count, set[i]);
	}
	else
	{
		for (int i = 0; i < count; i++)
			found[i] = mask[i] && set_contains(set, size, (int64) values[i]);
	}
	tx_keep_flagged(mask, found, count, negate);
}

static TX_KERNEL void
keep_less(uint8 *restrict mask, const Datum *left, const Datum *right, int count, uint8 negate)
{
	for (int i = 0; i < count; i++)
		mask[i] &= ((int64) left[i] < (int64) right[i]) ^ negate;
}

static TX_KERNEL void
keep_equal(uint8 *restrict mask, const Datum *left, const Datum *right, int count, uint8 negate)
{
	for (int i = 0; i < count; i++)
		mask[i] &= (left[i] == right[i]) ^ negate;
}

void
tx_keep_int_pairs(uint8 *mask, const Datum *left, StrategyNumber strategy, const Datum *right,
				  int count, bool negate)
{
	if (strategy == BTEqualStrategyNumber)
		keep_equal(mask, left, right, count, negate);
	else if (strategy == BTLessStrategyNumber || strategy == BTGreaterEqualStrategyNumber)
		keep_less(mask, left, right, count, negate ^ (strategy != BTLessStrategyNumber));
	else
		keep_less(mask, right, left, count, negate ^ (strategy != BTGreaterStrategyNumber));
}

static TX_KERNEL void
keep_float8(uint8 *restrict mask, const Datum *restrict values, int count, float8 low, float8 high,
			uint8 negate)
{
	for (int i = 0; i < count; i++)
	{
		float8 value;

		memcpy(&value, &values[i], sizeof(value));
		mask[i] &= ((value >= low) & (value <= high)) ^ negate;
	}
}

static TX_KERNEL void
keep_float4(uint8 *restrict mask, const Datum *restrict values, int count, float8 low, float8 high,
			uint8 negate)
{
	for (int i = 0; i < count; i++)
	{
		uint32 bits = (uint32) values[i];
		float4 value;

		memcpy(&value, &bits, sizeof(value));
		mask[i] &= ((value >= low) & (value <= high)) ^ negate;
	}
}

void
tx_keep_float_range(uint8 *mask, const Datum *values, int count, bool narrow, float8 low,
					float8 high, bool negate)
{
	if (narrow)
		keep_float4(mask, values, count, low, high, negate);
	else
		keep_float8(mask, values, count, low, high, negate);
}

static TX_KERNEL void
keep_code(uint8 *restrict mask, const uint16 *restrict codes, int count, uint16 code, uint8 negate)
{
	for (int i = 0; i < count; i++)
		mask[i] &= (codes[i] == code) ^ negate;
}

void
tx_keep_codes(uint8 *mask, const uint16 *codes, int count, const uint8 *passes, int nentries)
{
	int npassing = tx_mask_count(passes, nentries);

	if (npassing == 0)
		memset(mask, 0, count);
	else if (npassing == 1 || npassing == nentries - 1)
	{
		const uint8 *odd_one = memchr(passes, npassing == 1, nentries);

		keep_code(mask, codes, count, odd_one - passes, npassing != 1);
	}
	else if (npassing < nentries)
	{
		for (int i = 0; i < count; i++)
			mask[i] &= passes[codes[i]];
	}
}

static TX_KERNEL void
keep_flagged(uint8 *restrict mask, const uint8 *restrict flags, int count, uint8 negate)
{
	for (int i = 0; i < count; i++)
		mask[i] &= flags[i] ^ negate;
}

void
tx_keep_flagged(uint8 *mask, const void *flags, int count, bool negate)
{
	keep_flagged(mask, flags, count, negate);
}

static TX_KERNEL int
count_set(const uint8 *mask, int count)
{
	uint16 total = 0; /* enough for a row group, and fills wide registers best */

	for (int i = 0; i < count; i++)
		total += mask[i];
	return total;
}

int
tx_mask_count(const uint8 *mask, int count)
{
	return count == 1 ? mask[0] : count_set(mask, count);
}

static TX_KERNEL void
narrow_booleans(uint8 *restrict mask, int count, const Datum *restrict values)
{
	for (int i = 0; i < count; i++)
		mask[i] = values[i];
}

void
tx_mask_from_booleans(uint8 *mask, int count, const Datum *values)
{
	narrow_booleans(mask, count, values);
}

static TX_KERNEL void
widen_booleans(const uint8 *restrict mask, int count, Datum *restrict values)
{
	for (int i = 0; i < count; i++)
		values[i] = mask[i];
}

void
tx_mask_to_booleans(const uint8 *mask, int count, Datum *values)
{
	widen_booleans(mask, count, values);
}

void
tx_mask_from_rows(uint8 *mask, int first, const uint16 *rows, int count)
{
	int i = 0;

	if (rows == NULL)
	{
		memset(mask + first, 1, count);
		return;
	}
	memset(mask + rows[0], 0, rows[count - 1] - rows[0]);
	for (; i + 8 <= count; i += 8)
	{
		if (rows[i + 7] - rows[i] == 7)
			memset(mask + rows[i], 1, 8);
		else
			for (int j = i; j < i + 8; j++)
				mask[rows[j]] = 1;
	}
	for (; i < count; i++)
		mask[rows[i]] = 1;
}

/* Four rows at a time, with no branch that depends on the mask. */
int
tx_mask_to_rows(const uint8 *mask, int first, int end, uint16 *restrict rows)
{
	static const uint16 set_bits[16][4] = {
		{0}, {0},	 {1},	 {0, 1},	{2},	{0, 2},	   {1, 2},	  {0, 1, 2},
		{3}, {0, 3}, {1, 3}, {0, 1, 3}, {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3}};
	const uint64 lanes = UINT64CONST(0x0001000100010001);
	uint64 base = first * lanes;
	Size count = 0;
	int row = first;

#pragma GCC unroll 4
	for (; row + 4 <= end; row += 4, base += 4 * lanes)
	{
		uint32 bytes;
		uint64 four;

		memcpy(&bytes, mask + row, sizeof(bytes));
		memcpy(&four, set_bits[bytes * BYTES_TO_BITS >> 24], sizeof(four));
		four += base;
		memcpy(rows + count, &four, sizeof(four));
		count += bytes * 0x01010101 >> 24;
	}
	for (; row < end; row++)
	{
		rows[count] = row;
		count += mask[row];
	}
	return (int) count;
}
