/*
 * enc_scaled.c
 *	  Floats that were short decimals: an exponent, and a stream of integers to divide by 10^it.
 *
 * The encoder decodes every value and compares bits, so -0, NaN and the like rule it out.
 */
#include "postgres.h"

#include <math.h>

#include "format/encoding.h"
#include "format/simd.h"

/*
 * Adding 1.5 * 2^52 to a double below 2^51 rounds it, and leaves the integer in the low bits.
 * Unlike a cast, this has vector instructions on every processor.
 */
#define ROUNDER 0x1.8p52
#define ROUNDER_BITS UINT64CONST(0x4338000000000000)
#define MAX_MAGNITUDE 0x1p50

static const double powers[] = {1e0,  1e1,	1e2,  1e3,	1e4,  1e5,	1e6,  1e7,	1e8, 1e9,
								1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18};

typedef union Bits
{
	double float8;
	int64 int8;
	float float4;
	int32 int4;
} Bits;

static pg_attribute_always_inline int64
to_float_bits(int64 integer, double power, TxKind kind)
{
	double value = (((Bits){.int8 = integer + ROUNDER_BITS}).float8 - ROUNDER) / power;

	if (kind == TX_KIND_FLOAT4)
		return ((Bits){.float4 = (float) value}).int4;
	return ((Bits){.float8 = value}).int8;
}

static inline bool
to_integer(int64 bits, double power, TxKind kind, int64 *integer)
{
	double value = kind == TX_KIND_FLOAT4 ? ((Bits){.int4 = (int32) bits}).float4 :
											((Bits){.int8 = bits}).float8;

	value *= power;
	if (!(fabs(value) < MAX_MAGNITUDE))
		return false;
	*integer = ((Bits){.float8 = value + ROUNDER}).int8 - ROUNDER_BITS;
	return to_float_bits(*integer, power, kind) == bits;
}

static bool
scaled_encode(const TxValues *values, size_t budget, StringInfo out)
{
	int64 integers[TX_GROUP_ROWS];
	int exponent = 0;
	int stale = 0; /* values before this one were converted with a lower exponent */

	for (int i = 0; i < values->count; i++)
		while (!to_integer(values->integers[i], powers[exponent], values->kind, &integers[i]))
		{
			if (++exponent == lengthof(powers))
				return false;
			stale = i;
		}
	for (int i = 0; i < stale; i++)
		if (!to_integer(values->integers[i], powers[exponent], values->kind, &integers[i]))
			return false;
	tx_put_byte(out, exponent);
	tx_encode_integers(integers, values->count, TX_ENCODING_SCALED, out);
	return true;
}

static TX_KERNEL void
to_floats(int64 *values, int count, double power, TxKind kind)
{
	if (kind == TX_KIND_FLOAT4)
		for (int i = 0; i < count; i++)
			values[i] = to_float_bits(values[i], power, TX_KIND_FLOAT4);
	else
		for (int i = 0; i < count; i++)
			values[i] = to_float_bits(values[i], power, TX_KIND_FLOAT8);
}

static bool
scaled_decode(TxBytes *in, const TxRequest *request, TxVector *out)
{
	int exponent;

	if (!tx_take_byte(in, lengthof(powers) - 1, &exponent) ||
		!tx_decode_integers(in, request, TX_ENCODING_SCALED, (int64 *) out->values))
		return false;
	to_floats((int64 *) out->values, request->nwanted, powers[exponent], request->kind);
	return true;
}

const TxCodec tx_scaled_codec = {"scaled", TX_KINDS_FLOAT, 3, scaled_encode, scaled_decode};
