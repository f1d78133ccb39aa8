/*
 * bitpack.c
 *	  Packs and unpacks integers.
 *
 * Value i goes to lane i % 4.  Each lane is a string of bits in 64-bit words, and the lanes' words
 * are interleaved.  Four neighbours thus share their shifts, and one loop serves every width.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "format/bitpack.h"
#include "format/simd.h"
#include "format/vector.h"

#define NLANES 4
#define HAS_DIVISOR 0x80
#define TYPICAL_HEADER_SIZE 4

typedef uint64 Lanes __attribute__((vector_size(NLANES * sizeof(uint64)), aligned(1), may_alias));

/* Dividing a multiple of d is a rotation and a multiplication by the inverse of d's odd part. */
typedef struct ExactDivisor
{
	int shift;
	uint64 inverse;
	uint64 max_quotient;
} ExactDivisor;

static ExactDivisor
exact_divisor(uint64 divisor)
{
	int shift = pg_rightmost_one_pos64(divisor);
	uint64 odd = divisor >> shift;
	uint64 inverse = odd;

	/* Newton's method: three bits are right at the start, and each step doubles them. */
	for (int i = 0; i < 5; i++)
		inverse *= 2 - odd * inverse;
	return (ExactDivisor){shift, inverse, PG_UINT64_MAX / divisor};
}

/* Above max_quotient unless the value is a multiple. */
static inline uint64
divide_exactly(uint64 value, const ExactDivisor *divisor)
{
	uint64 product = value * divisor->inverse;

	return (product >> divisor->shift) | (product << (-divisor->shift & 63));
}

static uint64
common_divisor(const int64 *values, int count, int64 base, uint64 range)
{
	uint64 divisor = range;
	ExactDivisor exact = exact_divisor(divisor);

	for (int i = 0; i < count && divisor > 1; i++)
	{
		uint64 value = (uint64) values[i] - (uint64) base;

		if (likely(divide_exactly(value, &exact) <= exact.max_quotient))
			continue;
		while (value != 0)
		{
			uint64 remainder = divisor % value;

			divisor = value;
			value = remainder;
		}
		exact = exact_divisor(divisor);
	}
	return divisor;
}

static TX_KERNEL void
find_range(const int64 *values, int count, int64 *min, int64 *max)
{
	int64 low = PG_INT64_MAX;
	int64 high = PG_INT64_MIN;

	for (int i = 0; i < count; i++)
	{
		low = Min(low, values[i]);
		high = Max(high, values[i]);
	}
	*min = low;
	*max = high;
}

void
tx_integer_range(const int64 *values, int count, int64 *min, int64 *max)
{
	find_range(values, count, min, max);
}

static inline size_t
data_size(int count, int width)
{
	return ((count + NLANES - 1) / NLANES * width + 63) / 64 * sizeof(Lanes);
}

size_t
tx_packed_plan(TxPacked *packed, const int64 *values, int count)
{
	int64 max;
	uint64 range;

	Assert(count > 0 && count <= TX_GROUP_ROWS);
	find_range(values, count, &packed->base, &max);
	range = (uint64) max - (uint64) packed->base;
	packed->count = count;
	packed->divisor = range == 0 ? 1 : common_divisor(values, count, packed->base, range);
	packed->width = range == 0 ? 0 : pg_leftmost_one_pos64(range / packed->divisor) + 1;
	return TYPICAL_HEADER_SIZE + data_size(count, packed->width);
}

static TX_KERNEL void
pack(const int64 *values, int count, uint64 base, int width, Lanes *out)
{
	Lanes word = {0};
	int used = 0;

	for (int i = 0; i < count; i += NLANES)
	{
		Lanes next = {0};

		if (likely(i + NLANES <= count))
			next = *(const Lanes *) &values[i] - base;
		else
			next = (Lanes){values[i] - base, i + 1 < count ? values[i + 1] - base : 0,
						   i + 2 < count ? values[i + 2] - base : 0, 0};
		word |= next << used;
		if (used + width >= 64)
		{
			*out++ = word;
			word = next >> 1 >> (63 - used);
		}
		used = (used + width) & 63;
	}
	if (used > 0)
		*out = word;
}

void
tx_packed_write(const TxPacked *packed, const int64 *values, StringInfo out)
{
	int64 quotients[TX_GROUP_ROWS];
	uint64 base = packed->base;

	tx_put_byte(out, packed->width | (packed->divisor > 1 ? HAS_DIVISOR : 0));
	tx_put_signed(out, packed->base);
	if (packed->divisor > 1)
	{
		ExactDivisor exact = exact_divisor(packed->divisor);

		tx_put_varint(out, packed->divisor);
		for (int i = 0; i < packed->count; i++)
			quotients[i] = divide_exactly((uint64) values[i] - base, &exact);
		values = quotients;
		base = 0;
	}
	if (packed->width > 0)
		pack(values, packed->count, base, packed->width,
			 (Lanes *) tx_put_space(out, data_size(packed->count, packed->width)));
}

bool
tx_packed_open(TxPacked *packed, TxBytes *in, int count)
{
	int header;

	packed->count = count;
	packed->divisor = 1;
	if (!tx_take_byte(in, PG_UINT8_MAX, &header) || !tx_take_signed(in, &packed->base) ||
		((header & HAS_DIVISOR) && !tx_take_varint(in, &packed->divisor)))
		return false;
	packed->width = header & ~HAS_DIVISOR;
	packed->data = tx_take_bytes(in, data_size(count, packed->width));
	return packed->width <= 64 && packed->data != NULL;
}

static pg_attribute_always_inline uint64
width_mask(int width)
{
	return width == 0 ? 0 : PG_UINT64_MAX >> (64 - width);
}

static inline int64
get_value(const TxPacked *packed, int index)
{
	uint32 bit = index / NLANES * packed->width;
	const char *word = packed->data + bit / 64 * sizeof(Lanes) + index % NLANES * sizeof(uint64);
	uint64 bits =
		(tx_load64(word) >> (bit & 63)) | (tx_load64(word + sizeof(Lanes)) << 1 << (~bit & 63));

	Assert(index >= 0 && index < packed->count);
	return packed->base + (bits & width_mask(packed->width)) * packed->divisor;
}

int64
tx_packed_get(const TxPacked *packed, int index)
{
	return get_value(packed, index);
}

int
tx_packed_search(const TxPacked *packed, int low, int high, int64 value, bool or_equal)
{
	while (low < high)
	{
		int middle = (low + high) / 2;
		int64 found = get_value(packed, middle);

		if (found < value || (found == value && !or_equal))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Takes 64 bits from each lane, and per_window values from those.  Returns the steps it made. */
static pg_attribute_always_inline int
unpack_windows(const TxPacked *packed, uint32 bit, int nsteps, int per_window, uint64 base,
			   Lanes *out)
{
	const Lanes *words = (const Lanes *) packed->data;
	uint32 width = packed->width;
	uint64 mask = width_mask(width);
	int step = 0;

	for (; step + per_window <= nsteps; step += per_window, bit += per_window * width)
	{
		const Lanes *word = &words[bit / 64];
		Lanes window = (word[0] >> (bit & 63)) | (word[1] << 1 << (~bit & 63));

#pragma GCC unroll 8
		for (int i = 0; i < per_window; i++)
			out[step + i] = ((window >> (i * width)) & mask) + base;
	}
	return step;
}

static TX_KERNEL void
unpack(const TxPacked *packed, uint32 bit, int nsteps, Lanes *out)
{
	uint64 divisor = packed->divisor;
	uint64 base = divisor == 1 ? packed->base : 0;
	int width = packed->width;
	int done = width <= 64 / 8 ? unpack_windows(packed, bit, nsteps, 8, base, out) :
			   width <= 64 / 4 ? unpack_windows(packed, bit, nsteps, 4, base, out) :
			   width <= 64 / 3 ? unpack_windows(packed, bit, nsteps, 3, base, out) :
			   width <= 64 / 2 ? unpack_windows(packed, bit, nsteps, 2, base, out) :
								 0;

	unpack_windows(packed, bit + done * width, nsteps - done, 1, base, out + done);
	base = packed->base;
	for (int i = 0; divisor != 1 && i < nsteps; i++)
		out[i] = out[i] * divisor + base;
}

void
tx_packed_read(const TxPacked *packed, int first, int count, int64 *out)
{
	Assert(first % NLANES == 0 && first + count <= packed->count);
	unpack(packed, first / NLANES * packed->width, count / NLANES, (Lanes *) out);
	for (int i = count - count % NLANES; i < count; i++)
		out[i] = tx_packed_get(packed, first + i);
}
