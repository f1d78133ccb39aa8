/*
 * enc_decimal.c
 *	  Numerics of one display scale: that scale, and a stream of each value times 10^scale.
 */
#include "postgres.h"

#include "format/encoding.h"

static bool
decimal_encode(const TxValues *values, size_t budget, StringInfo out)
{
	tx_put_byte(out, values->scale);
	tx_encode_integers(values->integers, values->count, TX_ENCODING_DECIMAL, out);
	return true;
}

static bool
decimal_decode(TxBytes *in, const TxRequest *request, TxVector *out)
{
	out->form = TX_VECTOR_DECIMAL;
	return tx_take_byte(in, TX_MAX_DECIMAL_SCALE, &out->scale) &&
		   tx_decode_integers(in, request, TX_ENCODING_DECIMAL, (int64 *) out->values);
}

const TxCodec tx_decimal_codec = {"decimal", 1 << TX_KIND_NUMERIC, 3, decimal_encode,
								  decimal_decode};
