/*
 * statistics.c
 *	  Bounds and sums, for the built-in types whose order is known and cannot change.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type_d.h"
#include "common/int.h"
#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "port/pg_bswap.h"
#include "utils/fmgrprotos.h"

#include "compat.h"
#include "format/bitpack.h"
#include "format/simd.h"
#include "format/statistics.h"

/* Longer strings are cut to inexact bounds, and longer values of other types give none. */
#define MAX_BOUND_LENGTH 40

#define EXACT_BOUNDS (TX_CHUNK_BOUNDS | TX_CHUNK_EXACT_BOUNDS)

static TX_KERNEL int64
wrapping_sum(const int64 *values, int count)
{
	uint64 sum = 0;

	for (int i = 0; i < count; i++)
		sum += values[i];
	return sum;
}

static void
add_sum(const TxValues *values, TxChunkEntry *entry)
{
	int64 sum = 0;

	if (entry->min > PG_INT64_MIN / TX_GROUP_ROWS && entry->max < PG_INT64_MAX / TX_GROUP_ROWS)
		sum = wrapping_sum(values->integers, values->count);
	else
		for (int i = 0; i < values->count; i++)
			if (pg_add_s64_overflow(sum, values->integers[i], &sum))
				return;
	entry->sum = sum;
	entry->flags |= TX_CHUNK_SUM;
}

static void
integer_statistics(const TxValues *values, Oid type, TxChunkEntry *entry)
{
	tx_integer_range(values->integers, values->count, &entry->min, &entry->max);
	switch (type)
	{
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case NUMERICOID:
			add_sum(values, entry);
			entry->flags |= EXACT_BOUNDS;
			break;
		case BOOLOID:
		case DATEOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
		case MONEYOID:
			entry->flags |= EXACT_BOUNDS;
			break;
		case CHAROID:
		case OIDOID:
		case PG_LSNOID:
		case XID8OID:
			/* These are unsigned. */
			if (entry->min >= 0)
				entry->flags |= EXACT_BOUNDS;
			break;
	}
}

static inline double
float_of(int64 bits, TxKind kind)
{
	return kind == TX_KIND_FLOAT4 ? DatumGetFloat4(bits) : DatumGetFloat8(bits);
}

/* NaN is the greatest. */
static void
float_bounds(const TxValues *values, TxChunkEntry *entry)
{
	double min;
	double max;

	entry->flags |= EXACT_BOUNDS;

	/* Without a sign bit, floats are in the order of their bits. */
	tx_integer_range(values->integers, values->count, &entry->min, &entry->max);
	if (entry->min >= 0)
		return;

	entry->min = entry->max = values->integers[0];
	min = max = float_of(entry->min, values->kind);
	for (int i = 1; i < values->count; i++)
	{
		double value = float_of(values->integers[i], values->kind);

		if (value < min || isnan(min))
		{
			min = value;
			entry->min = values->integers[i];
		}
		if (value > max || isnan(value))
		{
			max = value;
			entry->max = values->integers[i];
		}
	}
}

static int64
put_string(StringInfo literals, const char *bytes, uint32 length)
{
	appendBinaryStringInfo(literals, bytes, length);
	return TX_LITERAL(literals->len - length, length);
}

static int
compare_strings(const TxValues *values, const uint32 *lengths, int a, int b)
{
	int order = memcmp(values->bytes + values->starts[a], values->bytes + values->starts[b],
					   Min(lengths[a], lengths[b]));

	return order != 0 ? order : (lengths[a] > lengths[b]) - (lengths[a] < lengths[b]);
}

/* The first eight bytes decide for nearly every string. */
static void
find_extreme_strings(const TxValues *values, const uint32 *lengths, int *least, int *greatest)
{
	uint64 prefixes[TX_GROUP_ROWS];
	uint64 min = PG_UINT64_MAX;
	uint64 max = 0;
	int low = 0;
	int high = 0;

	for (int i = 0; i < values->count; i++)
	{
		prefixes[i] = pg_ntoh64(tx_load_prefix(values->bytes + values->starts[i], lengths[i]));
		low = prefixes[i] < min ? i : low;
		high = prefixes[i] > max ? i : high;
		min = Min(min, prefixes[i]);
		max = Max(max, prefixes[i]);
	}
	for (int i = 0; i < values->count; i++)
	{
		bool longer = lengths[i] > sizeof(uint64);

		if (((prefixes[i] == min) & (longer | (lengths[i] != lengths[low]))) &&
			compare_strings(values, lengths, i, low) < 0)
			low = i;
		if (((prefixes[i] == max) & (longer | (lengths[i] != lengths[high]))) &&
			compare_strings(values, lengths, i, high) > 0)
			high = i;
	}
	*least = low;
	*greatest = high;
}

/*
 * The length of a prefix that rises above the whole string when its last byte is raised, or zero.
 * Text stays valid, and gains no trailing space.
 */
static uint32
raisable_prefix(const char *string, uint32 length, Oid type)
{
	for (length = Min(length, MAX_BOUND_LENGTH); length > 0; length--)
	{
		uint8 byte = string[length - 1];

		if (type == BYTEAOID ? byte < PG_UINT8_MAX : byte >= ' ' && byte < 0x7F)
			break;
	}
	return length;
}

static void
bytewise_bounds(const TxValues *values, Oid type, TxChunkEntry *entry, StringInfo literals)
{
	uint32 trimmed[TX_GROUP_ROWS];
	const uint32 *lengths = type == BPCHAROID ? trimmed : values->lengths;
	uint32 limit = values->kind == TX_KIND_FIXED ? PG_UINT32_MAX : MAX_BOUND_LENGTH;
	const char *min;
	const char *max;
	uint32 min_length;
	uint32 max_length;
	int least;
	int greatest;

	for (int i = 0; type == BPCHAROID && i < values->count; i++)
		for (trimmed[i] = values->lengths[i];
			 trimmed[i] > 0 && values->bytes[values->starts[i] + trimmed[i] - 1] == ' ';)
			trimmed[i]--;
	find_extreme_strings(values, lengths, &least, &greatest);
	min = values->bytes + values->starts[least];
	max = values->bytes + values->starts[greatest];
	min_length = values->lengths[least];
	max_length = values->lengths[greatest];

	if (max_length > limit && (max_length = raisable_prefix(max, max_length, type)) == 0)
		return;
	if (min_length > limit)
		min_length = type == BYTEAOID ? limit : pg_mbcliplen(min, min_length, limit);

	entry->flags |=
		min_length == values->lengths[least] && max_length == values->lengths[greatest] ?
			EXACT_BOUNDS :
			TX_CHUNK_BOUNDS;
	entry->min = put_string(literals, min, min_length);
	entry->max = put_string(literals, max, max_length);
	if (max_length < values->lengths[greatest])
		literals->data[literals->len - 1]++;
}

typedef union SmallDatum
{
	char bytes[VARHDRSZ + MAX_BOUND_LENGTH];
	int64 align;
} SmallDatum;

static void
load_small_datum(const TxValues *values, int index, SmallDatum *datum)
{
	int header = values->kind == TX_KIND_FIXED ? 0 : VARHDRSZ;

	SET_VARSIZE(datum, VARHDRSZ + values->lengths[index]);
	memcpy(datum->bytes + header, values->bytes + values->starts[index], values->lengths[index]);
}

static inline int
compare_small(PGFunction compare, SmallDatum *a, SmallDatum *b)
{
	return DatumGetInt32(DirectFunctionCall2(compare, PointerGetDatum(a), PointerGetDatum(b)));
}

static void
compared_bounds(const TxValues *values, PGFunction compare, TxChunkEntry *entry,
				StringInfo literals)
{
	SmallDatum min;
	SmallDatum max;
	SmallDatum value;
	int least = 0;
	int greatest = 0;

	for (int i = 0; i < values->count; i++)
	{
		if (values->lengths[i] > MAX_BOUND_LENGTH)
			return;
		load_small_datum(values, i, &value);
		if (i == 0 || compare_small(compare, &value, &min) < 0)
			load_small_datum(values, least = i, &min);
		if (i == 0 || compare_small(compare, &value, &max) > 0)
			load_small_datum(values, greatest = i, &max);
	}
	entry->flags |= EXACT_BOUNDS;
	entry->min =
		put_string(literals, values->bytes + values->starts[least], values->lengths[least]);
	entry->max =
		put_string(literals, values->bytes + values->starts[greatest], values->lengths[greatest]);
}

static void
string_bounds(const TxValues *values, Oid type, TxChunkEntry *entry, StringInfo literals)
{
	switch (type)
	{
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
		case BYTEAOID:
		case UUIDOID:
		case MACADDROID:
		case MACADDR8OID:
			bytewise_bounds(values, type, entry, literals);
			break;
		case NUMERICOID:
			compared_bounds(values, numeric_cmp, entry, literals);
			break;
		case INTERVALOID:
			compared_bounds(values, interval_cmp, entry, literals);
			break;
		case TIMETZOID:
			compared_bounds(values, timetz_cmp, entry, literals);
			break;
		case INETOID:
		case CIDROID:
			compared_bounds(values, network_cmp, entry, literals);
			break;
	}
}

void
tx_statistics_compute(const TxValues *values, Oid base_type, TxChunkEntry *entry,
					  StringInfo literals)
{
	if (values->kind == TX_KIND_INTEGER || values->kind == TX_KIND_NUMERIC)
		integer_statistics(values, base_type, entry);
	else if (TX_KIND_BY_VALUE(values->kind))
		float_bounds(values, entry);
	else
		string_bounds(values, base_type, entry, literals);
}
