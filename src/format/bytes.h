/*
 * bytes.h
 *	  Reads bytes and variable-length integers from untrusted input, and writes them.
 */
#ifndef TX_BYTES_H
#define TX_BYTES_H

#include "lib/stringinfo.h"

/*
 * Kernels move whole words and vectors.  So every buffer that they read or write, a cursor's
 * included, has this many more bytes after its end, whose contents never affect a result.
 */
#define TX_SLACK 64

/* What one prefetch brings.  PG_CACHE_LINE_SIZE is an upper bound, for padding. */
#define TX_CACHE_LINE 64

/* 2^64 over the golden ratio: the top bits of a product with it depend on every bit. */
#define TX_HASH_MULTIPLIER UINT64CONST(0x9E3779B97F4A7C15)

typedef struct TxBytes
{
	const char *next;
	const char *end;
} TxBytes;

/* NULL if there are too few. */
static inline const char *
tx_take_bytes(TxBytes *in, uint64 size)
{
	const char *bytes = in->next;

	if (size > (uint64) (in->end - in->next))
		return NULL;
	in->next += size;

	/* Whoever picks one value misses the cache at each stream's header.  Let the misses overlap. */
	__builtin_prefetch(in->next);
	__builtin_prefetch(in->next + TX_CACHE_LINE);
	return bytes;
}

/* False if it is missing or above the maximum. */
static inline bool
tx_take_byte(TxBytes *in, int maximum, int *value)
{
	if (in->next == in->end)
		return false;
	*value = (uint8) *in->next++;
	return *value <= maximum;
}

/* Seven bits a byte, least significant first; the top bit says that more follow. */
static inline bool
tx_take_varint(TxBytes *in, uint64 *value)
{
	*value = 0;
	for (int shift = 0; shift < 64 && in->next < in->end; shift += 7)
	{
		uint8 byte = *in->next++;

		*value |= (uint64) (byte & 0x7F) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}

/* A varint from 1 to the maximum. */
static inline bool
tx_take_count(TxBytes *in, int maximum, int *count)
{
	uint64 value;

	if (!tx_take_varint(in, &value) || value < 1 || value > (uint64) maximum)
		return false;
	*count = (int) value;
	return true;
}

/* A varint with the sign in its lowest bit. */
static inline bool
tx_take_signed(TxBytes *in, int64 *value)
{
	uint64 folded;

	if (!tx_take_varint(in, &folded))
		return false;
	*value = (int64) ((folded >> 1) ^ -(folded & 1));
	return true;
}

/* Appends `size` bytes for the caller to fill. */
static inline char *
tx_put_space(StringInfo out, size_t size)
{
	enlargeStringInfo(out, size + TX_SLACK);
	out->len += size;
	return out->data + out->len - size;
}

static inline void
tx_put_byte(StringInfo out, int value)
{
	*tx_put_space(out, 1) = (char) value;
}

static inline void
tx_put_varint(StringInfo out, uint64 value)
{
	for (; value >= 0x80; value >>= 7)
		tx_put_byte(out, (value & 0x7F) | 0x80);
	tx_put_byte(out, value);
}

static inline void
tx_put_signed(StringInfo out, int64 value)
{
	tx_put_varint(out, ((uint64) value << 1) ^ (uint64) (value >> 63));
}

static inline uint64
tx_load64(const char *data)
{
	uint64 word;

	memcpy(&word, data, sizeof(word));
	return word;
}

/* The first `length` bytes, at most eight, with zeros after them. */
static inline uint64
tx_load_prefix(const char *data, uint64 length)
{
	static const char ones[16] = {-1, -1, -1, -1, -1, -1, -1, -1};

	return tx_load64(data) & tx_load64(ones + 8 - Min(length, 8));
}

/* A memcpy for mostly short strings, where both sides have slack. */
static inline void
tx_copy_with_slack(char *to, const char *from, size_t length)
{
	if (likely(length <= 16))
		memcpy(to, from, 16);
	else if (length <= TX_SLACK)
		memcpy(to, from, TX_SLACK);
	else
		memcpy(to, from, length);
}

#endif
