/*
 * enc_packed.c
 *	  Frame of reference: the integers as one packed array.  This suits any by-value Datums.
 */
#include "postgres.h"

#include "format/bitpack.h"
#include "format/encoding.h"

static bool
packed_encode(const TxValues *values, size_t budget, StringInfo out)
{
	TxPacked packed;

	if (tx_packed_plan(&packed, values->integers, values->count) >= budget)
		return false;
	tx_packed_write(&packed, values->integers, out);
	return true;
}

static bool
packed_decode(TxBytes *in, const TxRequest *request, TxVector *out)
{
	TxPacked packed;

	if (!tx_packed_open(&packed, in, request->count))
		return false;
	if (request->picks == NULL)
		tx_packed_read(&packed, 0, request->count, (int64 *) out->values);
	else
		for (int i = 0; i < request->nwanted; i++)
			out->values[i] = tx_packed_get(&packed, request->picks[i]);
	return true;
}

static bool
packed_seek(TxBytes *in, int count, int64 value, TxRange *range)
{
	TxPacked packed;

	if (!tx_packed_open(&packed, in, count))
		return false;
	range->first = tx_packed_search(&packed, range->first, range->end, value, true);
	range->end = tx_packed_search(&packed, range->first, range->end, value, false);
	return true;
}

const TxCodec tx_packed_codec = {"packed",		TX_KINDS_BY_VALUE, 0,
								 packed_encode, packed_decode,	   .seek = packed_seek};
