/*
 * bitpack.h
 *	  Arrays of integers stored as base + divisor * n, each n in the same number of bits.
 *
 * Arithmetic wraps, so any int64 values can be stored.  Any one of them can be read alone.
 */
#ifndef TX_BITPACK_H
#define TX_BITPACK_H

#include "format/bytes.h"

typedef struct TxPacked
{
	int count;
	int width;
	int64 base;
	uint64 divisor;
	const char *data; /* when reading */
} TxPacked;

extern void tx_integer_range(const int64 *values, int count, int64 *min, int64 *max);

/* Chooses the parameters for at least one value, and returns about the size of the array. */
extern size_t tx_packed_plan(TxPacked *packed, const int64 *values, int count);
extern void tx_packed_write(const TxPacked *packed, const int64 *values, StringInfo out);

/* Steps over an array.  False if it is malformed. */
extern bool tx_packed_open(TxPacked *packed, TxBytes *in, int count);
extern int64 tx_packed_get(const TxPacked *packed, int index);

/* Among values that never fall, the first in low .. high - 1 that is above this one, or equal if so
 * asked; else `high`. */
extern int tx_packed_search(const TxPacked *packed, int low, int high, int64 value, bool or_equal);

/* `first` is a multiple of four. */
extern void tx_packed_read(const TxPacked *packed, int first, int count, int64 *out);

#endif
