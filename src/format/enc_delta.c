/*
 * enc_delta.c
 *	  Integers that move in small steps, as keys, times and string offsets do.
 *
 * Two packed arrays: the first value of each block, so that one value is quick to find, and each
 * value's difference from the one before.  The differences at the starts of blocks are not used.
 */
#include "postgres.h"

#include "format/bitpack.h"
#include "format/encoding.h"
#include "format/simd.h"

#define BLOCK_VALUES 64
#define NBLOCKS(count) (((count) + BLOCK_VALUES - 1) / BLOCK_VALUES)

static TX_KERNEL void
subtract_neighbours(const uint64 *restrict values, int count, uint64 *restrict steps)
{
	for (int i = 1; i < count; i++)
		steps[i] = values[i] - values[i - 1];
}

static bool
delta_encode(const TxValues *values, size_t budget, StringInfo out)
{
	int64 steps[TX_GROUP_ROWS];
	int64 anchors[NBLOCKS(TX_GROUP_ROWS)];
	int nblocks = NBLOCKS(values->count);
	TxPacked packed_steps;
	TxPacked packed_anchors;

	if (values->count < 2)
		return false;
	subtract_neighbours((const uint64 *) values->integers, values->count, (uint64 *) steps);
	for (int i = 0; i < nblocks; i++)
	{
		anchors[i] = values->integers[i * BLOCK_VALUES];
		steps[i * BLOCK_VALUES] = steps[1];
	}
	if (tx_packed_plan(&packed_anchors, anchors, nblocks) +
			tx_packed_plan(&packed_steps, steps, values->count) >=
		budget)
		return false;
	tx_packed_write(&packed_anchors, anchors, out);
	tx_packed_write(&packed_steps, steps, out);
	return true;
}

/* Turns a block's steps into its values. */
static inline void
accumulate(int64 *block, int count, uint64 anchor)
{
	block[0] = anchor;
#pragma GCC unroll 8
	for (int i = 1; i < count; i++)
		block[i] = anchor += block[i];
}

static bool
delta_decode(TxBytes *in, const TxRequest *request, TxVector *out)
{
	int64 *values = (int64 *) out->values;
	int64 block[BLOCK_VALUES];
	int block_start = -1;
	TxPacked anchors;
	TxPacked steps;

	if (!tx_packed_open(&anchors, in, NBLOCKS(request->count)) ||
		!tx_packed_open(&steps, in, request->count))
		return false;

	if (request->picks == NULL)
	{
		tx_packed_read(&steps, 0, request->count, values);
		for (int start = 0; start < request->count; start += BLOCK_VALUES)
			accumulate(values + start, Min(BLOCK_VALUES, request->count - start),
					   tx_packed_get(&anchors, start / BLOCK_VALUES));
		return true;
	}
	for (int i = 0; i < request->nwanted; i++)
	{
		int offset = request->picks[i] % BLOCK_VALUES;

		if (offset == 0)
		{
			values[i] = tx_packed_get(&anchors, request->picks[i] / BLOCK_VALUES);
			continue;
		}
		if (request->picks[i] - offset != block_start)
		{
			int count;

			block_start = request->picks[i] - offset;
			count = Min(BLOCK_VALUES, request->count - block_start);

			/* One value, or a string's two ends, needs the block only so far. */
			if (request->nwanted <= 2)
				count = Min(count, TYPEALIGN(4, Max(offset, request->picks[request->nwanted - 1] %
																BLOCK_VALUES) +
													1));
			tx_packed_read(&steps, block_start, count, block);
			accumulate(block, count, tx_packed_get(&anchors, block_start / BLOCK_VALUES));
		}
		values[i] = block[offset];
	}
	return true;
}

/* As tx_packed_search().  Leaves a block of values decoded, which starts at *block_start. */
static int
search_blocks(const TxPacked *anchors, const TxPacked *steps, TxRange range, int64 value,
			  bool or_equal, int64 *block, int *block_start)
{
	/* The place is in the block before the first anchor that qualifies, or at that anchor. */
	int next = tx_packed_search(anchors, range.first / BLOCK_VALUES + 1, NBLOCKS(range.end), value,
								or_equal);
	int start = (next - 1) * BLOCK_VALUES;
	TxRange within = {Max(range.first - start, 0), Min(range.end - start, BLOCK_VALUES)};

	if (*block_start != start)
	{
		int count = Min(BLOCK_VALUES, steps->count - start);

		tx_packed_read(steps, start, count, block);
		accumulate(block, count, tx_packed_get(anchors, next - 1));
		*block_start = start;
	}
	tx_seek_in_array(block, value, &within);
	return start + (or_equal ? within.first : within.end);
}

static bool
delta_seek(TxBytes *in, int count, int64 value, TxRange *range)
{
	int64 block[BLOCK_VALUES];
	int start = -1;
	TxPacked anchors;
	TxPacked steps;
	int end;

	if (!tx_packed_open(&anchors, in, NBLOCKS(count)) || !tx_packed_open(&steps, in, count))
		return false;
	end = range->first = search_blocks(&anchors, &steps, *range, value, true, block, &start);
	while (end < Min(range->end, start + BLOCK_VALUES) && block[end - start] == value)
		end++;
	if (end < range->end && end == start + BLOCK_VALUES)
		end = search_blocks(&anchors, &steps, (TxRange){end, range->end}, value, false, block,
							&start);
	range->end = end;
	return true;
}

const TxCodec tx_delta_codec = {"delta",	  TX_KINDS_BY_VALUE, 0,
								delta_encode, delta_decode,		 .seek = delta_seek};
