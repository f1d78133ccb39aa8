/*
 * enc_split.c
 *	  Any floats: a stream of their signs and exponents, which vary little, and one of their
 *	  fractions.
 */
#include "postgres.h"

#include "format/bitpack.h"
#include "format/encoding.h"
#include "format/simd.h"

/* With signs and exponents this close together, packing the whole values does as well. */
#define MIN_EXPONENT_RANGE 32

static inline int
fraction_bits(TxKind kind)
{
	return kind == TX_KIND_FLOAT4 ? 23 : 52;
}

static bool
split_encode(const TxValues *values, size_t budget, StringInfo out)
{
	int64 parts[TX_GROUP_ROWS];
	int shift = fraction_bits(values->kind);
	int64 min;
	int64 max;

	tx_integer_range(values->integers, values->count, &min, &max);
	if ((max >> shift) - (min >> shift) < MIN_EXPONENT_RANGE)
		return false;
	for (int i = 0; i < values->count; i++)
		parts[i] = values->integers[i] >> shift;
	tx_encode_integers(parts, values->count, TX_ENCODING_SPLIT, out);
	for (int i = 0; i < values->count; i++)
		parts[i] = values->integers[i] & ((INT64CONST(1) << shift) - 1);
	tx_encode_integers(parts, values->count, TX_ENCODING_SPLIT, out);
	return true;
}

static TX_KERNEL void
join_parts(Datum *restrict values, const int64 *restrict high, int count, int shift)
{
	for (int i = 0; i < count; i++)
		values[i] |= (uint64) high[i] << shift;
}

static bool
split_decode(TxBytes *in, const TxRequest *request, TxVector *out)
{
	int64 high[TX_GROUP_ROWS];

	if (!tx_decode_integers(in, request, TX_ENCODING_SPLIT, high) ||
		!tx_decode_integers(in, request, TX_ENCODING_SPLIT, (int64 *) out->values))
		return false;
	join_parts(out->values, high, request->nwanted, fraction_bits(request->kind));
	return true;
}

const TxCodec tx_split_codec = {"split", TX_KINDS_FLOAT, 3, split_encode, split_decode};
