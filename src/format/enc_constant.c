/*
 * enc_constant.c
 *	  Integers that are all the same: the value, as a signed varint.
 */
#include "postgres.h"

#include "format/encoding.h"
#include "format/simd.h"

static bool
constant_encode(const TxValues *values, size_t budget, StringInfo out)
{
	tx_put_signed(out, values->integers[0]);
	return true;
}

static TX_KERNEL void
fill(Datum *out, int count, Datum value)
{
	for (int i = 0; i < count; i++)
		out[i] = value;
}

static bool
constant_decode(TxBytes *in, const TxRequest *request, TxVector *out)
{
	int64 value;

	if (!tx_take_signed(in, &value))
		return false;
	fill(out->values, request->nwanted, value);
	return true;
}

const TxCodec tx_constant_codec = {"constant", TX_KINDS_BY_VALUE, 0, constant_encode,
								   constant_decode};
