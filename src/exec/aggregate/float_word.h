/*
 * float_word.h
 *	  A float as a word: its bits, rearranged so that words sort as floats do.
 */
#ifndef TX_AGG_FLOAT_WORD_H
#define TX_AGG_FLOAT_WORD_H

#include "catalog/pg_type_d.h"
#include "utils/float.h"

static inline bool
tx_is_float(Oid type)
{
	return type == FLOAT4OID || type == FLOAT8OID;
}

static inline int64
tx_flip_negative(int64 bits)
{
	return bits < 0 ? bits ^ PG_INT64_MAX : bits;
}

static inline int64
tx_float_to_word(Oid type, Datum datum)
{
	float8 value = type == FLOAT4OID ? DatumGetFloat4(datum) : DatumGetFloat8(datum);

	return isnan(value) ? PG_INT64_MAX : tx_flip_negative((int64) Float8GetDatum(value));
}

static inline Datum
tx_word_to_float(Oid type, int64 word)
{
	float8 value = word == PG_INT64_MAX ? get_float8_nan() : DatumGetFloat8(tx_flip_negative(word));

	return type == FLOAT4OID ? Float4GetDatum((float4) value) : Float8GetDatum(value);
}

#endif
