/*
 * order.c
 *	  Knows the order of the common types, and asks the server for that of the others.
 */
#include "postgres.h"

#include <math.h>

#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
#include "utils/uuid.h"

#include "compat.h"
#include "format/simd.h"
#include "support/collation.h"
#include "vector/collator.h"
#include "vector/order.h"

#define SIGN_BIT (UINT64CONST(1) << 63)
#define STRING_WORD_BYTES 7

/* Where a value lies from a bound.  Most lie after it, and zeros are quick to pass over. */
enum
{
	AFTER,
	TIED,
	BEFORE,
	NOT_COMPARED
};

static bool
is_usual_order(Oid type, Oid sortop)
{
	TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);

	return sortop == entry->lt_opr || sortop == entry->gt_opr;
}

TxOrderMethod
tx_order_method(Oid type, Oid operator, Oid collation)
{
	bool bytewise = OidIsValid(collation) && tx_collation_sorts_bytes(collation);

	if (OidIsValid(operator) && !is_usual_order(type, operator))
		return TX_ORDER_FUNCTION;
	switch (lookup_type_cache(type, TYPECACHE_CMP_PROC)->cmp_proc)
	{
		case F_BTBOOLCMP:
		case F_BTINT2CMP:
		case F_BTINT4CMP:
		case F_BTINT8CMP:
		case F_CASH_CMP:
		case F_DATE_CMP:
		case F_TIME_CMP:
		case F_TIMESTAMP_CMP:
		case F_TIMESTAMPTZ_CMP:
			return TX_ORDER_INTEGER;
		case F_BTFLOAT4CMP:
			return TX_ORDER_FLOAT4;
		case F_BTFLOAT8CMP:
			return TX_ORDER_FLOAT8;
		case F_NUMERIC_CMP:
			return TX_ORDER_NUMERIC;
		case F_BYTEACMP:
			return TX_ORDER_BYTES;
		case F_BTTEXTCMP:
			return bytewise ? TX_ORDER_BYTES : TX_ORDER_FUNCTION;
		case F_BPCHARCMP:
			return bytewise ? TX_ORDER_PADDED : TX_ORDER_FUNCTION;
		case F_UUID_CMP:
			return TX_ORDER_UUID;
		default:
			return TX_ORDER_FUNCTION;
	}
}

void
tx_sort_key_init(TxSortKey *key, Oid type, Oid operator, Oid collation, bool nulls_first)
{
	*key = (TxSortKey){.method = tx_order_method(type, operator, collation),
					   .support = {.ssup_cxt = CurrentMemoryContext,
								   .ssup_collation = collation,
								   .ssup_nulls_first = nulls_first}};
	get_typlenbyval(type, &key->typlen, &key->typbyval);
	PrepareSortSupportFromOrderingOp(operator, & key->support);
	if (key->method == TX_ORDER_FUNCTION && is_usual_order(TEXTOID, operator))
		tx_collator_support(&key->support);
}

/* NaN is the greatest, and the zeros are equal. */
static inline uint64
float_word(float8 value)
{
	uint64 bits = (uint64) Float8GetDatum(value == 0 ? 0 : value);

	if (isnan(value))
		return PG_UINT64_MAX;
	return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

static inline uint64
bytes_word(const char *bytes, Size length)
{
	uint64 word = 0;

	if (length >= sizeof(word))
	{
		memcpy(&word, bytes, sizeof(word));
		return pg_ntoh64(word);
	}
	for (Size i = 0; i < length; i++)
		word |= (uint64) (uint8) bytes[i] << (56 - 8 * i);
	return word;
}

static pg_attribute_always_inline uint64
ascending_word(TxOrderMethod method, Datum value)
{
	Pointer data = DatumGetPointer(value);

	switch (method)
	{
		case TX_ORDER_INTEGER:
			return value ^ SIGN_BIT;
		case TX_ORDER_FLOAT4:
			return float_word(DatumGetFloat4(value));
		case TX_ORDER_FLOAT8:
			return float_word(DatumGetFloat8(value));
		case TX_ORDER_BYTES:
			return bytes_word(VARDATA_ANY(data), VARSIZE_ANY_EXHDR(data));
		case TX_ORDER_PADDED:
			return bytes_word(VARDATA_ANY(data),
							  bpchartruelen(VARDATA_ANY(data), VARSIZE_ANY_EXHDR(data)));
		case TX_ORDER_UUID:
			return bytes_word(data, sizeof(uint64));
		default:
			return 0;
	}
}

static inline uint64
direction_mask(const TxSortKey *key)
{
	return key->support.ssup_reverse ? PG_UINT64_MAX : 0;
}

uint64
tx_order_word(const TxSortKey *key, NullableDatum value)
{
	if (value.isnull)
		return key->support.ssup_nulls_first ? 0 : PG_UINT64_MAX;
	return ascending_word(key->method, value.value) ^ direction_mask(key);
}

/* Seven bytes, then how many were left: more than seven counts as eight. */
uint64
tx_order_word_at(const TxSortKey *key, Datum value, int depth)
{
	Pointer data = DatumGetPointer(value);
	Size skipped = (Size) depth * STRING_WORD_BYTES;
	Size length = UUID_LEN;

	Assert(key->method != TX_ORDER_NUMERIC && key->method != TX_ORDER_FUNCTION);
	if (key->typbyval)
		return ascending_word(key->method, value) ^ direction_mask(key);
	if (key->method != TX_ORDER_UUID)
	{
		length = VARSIZE_ANY_EXHDR(data);
		data = VARDATA_ANY(data);
	}
	if (key->method == TX_ORDER_PADDED)
		length = bpchartruelen(data, (int) length);
	Assert(skipped < length || depth == 0);
	return ((bytes_word(data + skipped, length - skipped) & ~UINT64CONST(0xFF)) |
			Min(length - skipped, STRING_WORD_BYTES + 1)) ^
		   direction_mask(key);
}

bool
tx_order_word_is_last(const TxSortKey *key, uint64 word)
{
	return key->method != TX_ORDER_NUMERIC &&
		   ((word ^ direction_mask(key)) & 0xFF) <= STRING_WORD_BYTES;
}

/* `flip` is all ones for falling order. */
static TX_KERNEL void
place_integers(uint8 *restrict places, const int64 *restrict values, int count, int64 bound,
			   int64 flip)
{
	bound ^= flip;
	for (int i = 0; i < count; i++)
		places[i] = ((values[i] ^ flip) <= bound) + ((values[i] ^ flip) < bound);
}

static pg_attribute_always_inline uint8
place_value(TxSortKey *key, Datum value, Datum bound, uint64 bound_word)
{
	uint64 word = ascending_word(key->method, value) ^ direction_mask(key);
	int order;

	if (word != bound_word)
		return word < bound_word ? BEFORE : AFTER;
	order = ApplySortComparator(value, false, bound, false, &key->support);
	return (order <= 0) + (order < 0);
}

/* The places of NULLs are left undefined. */
static void
place_values(TxSortKey *key, const TxVector *vector, Datum bound, uint8 *places)
{
	uint64 word = tx_order_word(key, (NullableDatum){bound, false});
	int64 integer = DatumGetInt64(bound);
	int scale;

	if (key->method == TX_ORDER_INTEGER ||
		(key->method == TX_ORDER_NUMERIC && vector->form == TX_VECTOR_DECIMAL &&
		 tx_numeric_to_decimal(bound, &integer, &scale) && scale == vector->scale))
		place_integers(places, (const int64 *) vector->values, vector->nrows, integer,
					   direction_mask(key));
	else if (vector->form == TX_VECTOR_DICTIONARY)
	{
		uint8 *known = memset(palloc(vector->nvalues), NOT_COMPARED, vector->nvalues);

		for (int i = 0; i < vector->nrows; i++)
		{
			int code = vector->codes[i];

			if (unlikely(known[code] == NOT_COMPARED) && !tx_vector_isnull(vector, i))
				known[code] = place_value(key, vector->values[code], bound, word);
			places[i] = known[code];
		}
	}
	else
		for (int i = 0; i < vector->nrows; i++)
			if (!tx_vector_isnull(vector, i))
				places[i] = place_value(key, tx_vector_datum(vector, i), bound, word);
}

static int
list_places(const uint8 *places, int nrows, uint8 least, uint8 most, uint16 *positions)
{
	int count = 0;

	for (int first = 0; first < nrows; first += sizeof(uint64))
	{
		uint64 eight;

		memcpy(&eight, places + first, sizeof(eight));
		for (int i = first; eight != 0 && i < Min(first + (int) sizeof(eight), nrows); i++)
		{
			positions[count] = i;
			count += (places[i] >= least) & (places[i] <= most);
		}
	}
	return count;
}

int
tx_order_select(TxSortKey *key, const TxVector *vector, NullableDatum bound, uint16 *before,
				uint16 *tied, int *ntied)
{
	bool nulls_first = key->support.ssup_nulls_first;
	uint8 of_null = bound.isnull ? TIED : nulls_first ? BEFORE : AFTER;
	uint8 places[TX_GROUP_ROWS + sizeof(uint64)];

	if (bound.isnull)
		memset(places, nulls_first ? AFTER : BEFORE, vector->nrows);
	else
		place_values(key, vector, bound.value, places);
	for (int i = 0; vector->isnull != NULL && i < vector->nrows; i++)
		places[i] = vector->isnull[i] ? of_null : places[i];
	memset(places + vector->nrows, AFTER, sizeof(uint64));

	*ntied =
		tied != NULL && tied != before ? list_places(places, vector->nrows, TIED, TIED, tied) : 0;
	return list_places(places, vector->nrows, tied == before ? TIED : BEFORE, BEFORE, before);
}
