/*
 * strings.c
 *	  Kernels for text and char(n).
 *
 * Those that count characters or search know UTF-8 and the encodings of one byte.
 */
#include "postgres.h"

#include "expr/kernels/text.h"
#include "format/simd.h"
#include "support/collation.h"
#include "vector/decimal.h"

/* As a kernel's detail: trailing spaces do not count. */
#define BLANK_PADDED 1

enum
{
	FROM_LEFT = 1,
	FROM_RIGHT = 2,
};

static inline bool
is_utf8(void)
{
	return GetDatabaseEncoding() == PG_UTF8;
}

/* What a test says of the call's collation, which is asked once a pass. */
static bool
collation_passes(TxKernelCall *call, bool (*test)(Oid))
{
	if (call->state == NULL)
	{
		bool passes = test(call->collation);

		call->state = MemoryContextAlloc(call->context, sizeof(bool));
		*(bool *) call->state = passes;
	}
	return *(bool *) call->state;
}

static bool
is_searchable(Oid collation)
{
	return tx_encoding_is_simple() && tx_collation_is_bytewise(collation);
}

static inline TxText
compared_arg(const TxKernelCall *call, int number, int row)
{
	TxText text = tx_text_arg(call, number, row);

	return call->kernel->detail == BLANK_PADDED ? tx_text_unpadded(text) : text;
}

static const TxVector *
compare(TxKernelCall *call)
{
	int outcomes = call->kernel->action;
	bool equality = outcomes == TX_EQUAL || outcomes == (TX_LESS | TX_GREATER);
	TxCollator *collator = NULL;
	TxVector *result;

	if (!collation_passes(call, tx_collation_is_bytewise))
		return NULL;
	if (!equality && !tx_collation_sorts_bytes(call->collation))
		collator = tx_collator(call->collation);
	result = tx_vector_create(call->count);
	for (int i = 0; i < call->count; i++)
	{
		TxText a = compared_arg(call, 0, i);
		TxText b = compared_arg(call, 1, i);
		int order = equality ? !tx_text_equal(a, b) : tx_text_collate(collator, a, b);

		result->values[i] = BoolGetDatum((outcomes & TX_OUTCOME(order, 0)) != 0);
	}
	return result;
}

/* Reads whole blocks, and masks what lies past the end, so that few branches depend on lengths. */
static TX_KERNEL void
count_padded(const Datum *strings, int count, Datum *restrict lengths)
{
	typedef int8 Block __attribute__((vector_size(32), aligned(1), may_alias));
	typedef uint64 Words __attribute__((vector_size(32)));
	static const int8 masks[128] = {[0 ... 63] = -128};

	for (int i = 0; i < count; i++)
	{
		TxText text = tx_text_of(strings[i]);
		const Block *next = (const Block *) text.bytes;
		const Block *mask = (const Block *) masks;
		Block high = {0};
		Words words;
		int left = text.length;

		for (; left > 64; left -= 64, next += 2)
			high |= (next[0] | next[1]) & *mask;
		mask = (const Block *) (masks + 64 - left);
		words = (Words) (high | (next[0] & mask[0]) | (next[1] & mask[1]));
		lengths[i] =
			words[0] | words[1] | words[2] | words[3] ? tx_text_count(text, true) : text.length;
	}
}

/* The action says whether it is in characters. */
static const TxVector *
length(TxKernelCall *call)
{
	bool utf8 = call->kernel->action && is_utf8();
	TxVector *result;

	if (call->kernel->action && !tx_encoding_is_simple())
		return NULL;
	result = tx_vector_create(call->count);
	if (utf8 && call->args[0]->padded && call->kernel->detail != BLANK_PADDED)
		count_padded(call->args[0]->values, call->count, result->values);
	else
		for (int i = 0; i < call->count; i++)
			result->values[i] = Int32GetDatum(tx_text_count(compared_arg(call, 0, i), utf8));
	return result;
}

static const TxVector *
substring(TxKernelCall *call)
{
	TxTextSink sink = tx_text_sink(call->count);
	bool utf8 = is_utf8();

	if (!tx_encoding_is_simple())
		return NULL;
	for (int i = 0; i < call->count; i++)
	{
		TxText text = tx_text_arg(call, 0, i);
		int64 before = (int64) DatumGetInt32(tx_arg(call, 1, i)) - 1;
		int64 wanted = call->nargs > 2 ? DatumGetInt32(tx_arg(call, 2, i)) : PG_INT64_MAX;

		if (wanted < 0)
			return NULL;
		text = tx_text_between(text, tx_text_skip(text, before, utf8), text.length);
		text.length = tx_text_skip(text, wanted + Min(before, 0), utf8);
		tx_text_put_part(&sink, call, i, text);
	}
	return sink.vector;
}

/* left() and right() */
static const TxVector *
take_end(TxKernelCall *call)
{
	TxTextSink sink = tx_text_sink(call->count);
	bool left = call->kernel->action == FROM_LEFT;
	bool utf8 = is_utf8();

	if (!tx_encoding_is_simple())
		return NULL;
	for (int i = 0; i < call->count; i++)
	{
		TxText text = tx_text_arg(call, 0, i);
		int64 wanted = DatumGetInt32(tx_arg(call, 1, i));
		int64 before_cut = left ? wanted : -wanted;
		int cut;

		/* Releases differ on it. */
		if (wanted == PG_INT32_MIN)
			return NULL;
		if (left == (wanted < 0))
			before_cut += tx_text_count(text, utf8);
		cut = tx_text_skip(text, before_cut, utf8);
		tx_text_put_part(&sink, call, i,
						 tx_text_between(text, left ? 0 : cut, left ? cut : text.length));
	}
	return sink.vector;
}

static inline bool
is_among(char byte, TxText set)
{
	return set.length == 1 ? byte == set.bytes[0] : memchr(set.bytes, byte, set.length) != NULL;
}

/* In every encoding of a database, an ASCII byte is a character of its own. */
static const TxVector *
trim(TxKernelCall *call)
{
	TxText set = call->nargs > 1 ? tx_text_arg(call, 1, 0) : (TxText){" ", 1};
	TxTextSink sink = tx_text_sink(call->count);
	int sides = call->kernel->action;

	if (!tx_text_is_ascii(set))
		return NULL;
	for (int i = 0; i < call->count; i++)
	{
		TxText text = tx_text_arg(call, 0, i);
		int start = 0;
		int end = text.length;

		while ((sides & FROM_RIGHT) && end > 0 && is_among(text.bytes[end - 1], set))
			end--;
		while ((sides & FROM_LEFT) && start < end && is_among(text.bytes[start], set))
			start++;
		tx_text_put_part(&sink, call, i, tx_text_between(text, start, end));
	}
	return sink.vector;
}

/* The action says whether it is to upper case. */
static const TxVector *
change_case(TxKernelCall *call)
{
	TxTextSink sink = tx_text_sink(call->count);
	bool only_ascii_has_case;

	if (!collation_passes(call, tx_collation_has_ascii_case))
		return NULL;
	only_ascii_has_case = tx_collation_has_c_case(call->collation);
	for (int i = 0; i < call->count; i++)
	{
		TxText text = tx_text_arg(call, 0, i);

		if (tx_text_fold_ascii(text, call->kernel->action, tx_text_reserve(&sink, text.length)) ||
			only_ascii_has_case)
			tx_text_finish(&sink, i, text.length);
		else
			sink.vector->values[i] = tx_defer(call, i);
	}
	return sink.vector;
}

static const TxVector *
concatenate(TxKernelCall *call)
{
	TxTextSink sink = tx_text_sink(call->count);

	for (int i = 0; i < call->count; i++)
	{
		TxText a = tx_text_arg(call, 0, i);
		TxText b = tx_text_arg(call, 1, i);
		Size total = (Size) a.length + b.length;
		char *out;

		if (total > TX_MAX_TEXT_BYTES)
			return NULL;
		out = tx_text_reserve(&sink, total);
		memcpy(out, a.bytes, a.length);
		memcpy(out + a.length, b.bytes, b.length);
		tx_text_finish(&sink, i, total);
	}
	return sink.vector;
}

static const TxVector *
position(TxKernelCall *call)
{
	TxVector *result = tx_vector_create(call->count);
	bool utf8 = is_utf8();

	if (!collation_passes(call, is_searchable))
		return NULL;
	for (int i = 0; i < call->count; i++)
	{
		TxText text = tx_text_arg(call, 0, i);
		int at = tx_text_find(text, tx_text_arg(call, 1, i), 0);

		result->values[i] = at < 0 ? 0 : 1 + tx_text_count(tx_text_between(text, 0, at), utf8);
	}
	return result;
}

static const TxVector *
starts_with(TxKernelCall *call)
{
	TxVector *result = tx_vector_create(call->count);

	if (!collation_passes(call, tx_collation_is_bytewise))
		return NULL;
	for (int i = 0; i < call->count; i++)
	{
		TxText text = tx_text_arg(call, 0, i);
		TxText prefix = tx_text_arg(call, 1, i);

		text.length = Min(text.length, prefix.length);
		result->values[i] = BoolGetDatum(tx_text_equal(text, prefix));
	}
	return result;
}

/* Of those that do not overlap. */
static int
count_occurrences(TxText text, TxText needle)
{
	int count = 0;

	for (int at = 0; (at = tx_text_find(text, needle, at)) >= 0; at += needle.length)
		count++;
	return count;
}

static const TxVector *
replace(TxKernelCall *call)
{
	TxText old = tx_text_arg(call, 1, 0);
	TxText new = tx_text_arg(call, 2, 0);
	TxTextSink sink = tx_text_sink(call->count);

	if (old.length == 0 || !collation_passes(call, is_searchable))
		return NULL;
	for (int i = 0; i < call->count; i++)
	{
		TxText text = tx_text_arg(call, 0, i);
		int at = tx_text_find(text, old, 0);
		int64 most = text.length;
		int done = 0;
		char *start, *out;

		if (at < 0)
		{
			tx_text_put_part(&sink, call, i, text);
			continue;
		}
		if (new.length > old.length)
			most += (int64) count_occurrences(text, old) * (new.length - old.length);
		if (most > TX_MAX_TEXT_BYTES)
			return NULL;
		for (start = out = tx_text_reserve(&sink, most); at >= 0;
			 at = tx_text_find(text, old, done))
		{
			memcpy(out, text.bytes + done, at - done);
			memcpy(out + (at - done), new.bytes, new.length);
			out += at - done + new.length;
			done = at + old.length;
		}
		memcpy(out, text.bytes + done, text.length - done);
		tx_text_finish(&sink, i, out - start + text.length - done);
	}
	return sink.vector;
}

/* Counted from one; empty if there are fewer. */
static TxText
find_field(TxText text, TxText separator, int64 number)
{
	int start = 0;
	int end = tx_text_find(text, separator, 0);

	for (; number > 1 && end >= 0; number--)
		end = tx_text_find(text, separator, start = end + separator.length);
	return number == 1 ? tx_text_between(text, start, end >= 0 ? end : text.length) :
						 tx_text_between(text, 0, 0);
}

static const TxVector *
split_part(TxKernelCall *call)
{
	TxTextSink sink = tx_text_sink(call->count);

	if (!collation_passes(call, is_searchable))
		return NULL;
	for (int i = 0; i < call->count; i++)
	{
		TxText text = tx_text_arg(call, 0, i);
		TxText separator = tx_text_arg(call, 1, i);
		int64 number = DatumGetInt32(tx_arg(call, 2, i));

		if (number == 0 || separator.length == 0)
			return NULL;
		if (number < 0)
			number += count_occurrences(text, separator) + 2;
		tx_text_put_part(&sink, call, i, find_field(text, separator, number));
	}
	return sink.vector;
}

/* Integers are decimals of scale zero. */
static const TxVector *
from_number(TxKernelCall *call)
{
	const TxVector *arg = call->args[0];
	TxTextSink sink = tx_text_sink(call->count);
	bool is_numeric = call->kernel->function == F_NUMERIC_OUT;

	if (is_numeric && arg->form != TX_VECTOR_DECIMAL)
		return NULL;
	for (int i = 0; i < call->count; i++)
		tx_text_finish(&sink, i,
					   tx_decimal_to_text(DatumGetInt64(arg->values[i]),
										  is_numeric ? arg->scale : 0,
										  tx_text_reserve(&sink, TX_DECIMAL_TEXT_BYTES)));
	return sink.vector;
}

/* Takes a minus sign, up to 18 digits, and a point among them; nothing else. */
static inline bool
parse_decimal(TxText text, int64 *value, int *scale)
{
	int first = text.length > 0 && text.bytes[0] == '-';
	int64 sum = 0;

	*scale = 0;
	if (text.length == first || text.length - first > TX_MAX_DECIMAL_SCALE)
		return false;
	for (int i = first; i < text.length; i++)
	{
		uint8 digit = text.bytes[i] - '0';

		if (digit <= 9)
			sum = sum * 10 + digit;
		else if (text.bytes[i] == '.' && *scale == 0 && i < text.length - 1)
			*scale = text.length - 1 - i;
		else
			return false;
	}
	*value = first ? -sum : sum;
	return true;
}

/* The detail is the type's greatest value. */
static const TxVector *
to_integer(TxKernelCall *call)
{
	TxVector *result = tx_vector_create(call->count);
	int64 max = call->kernel->detail;

	for (int i = 0; i < call->count; i++)
	{
		int64 value;
		int scale;

		result->values[i] = parse_decimal(tx_text_arg(call, 0, i), &value, &scale) && scale == 0 &&
									value <= max && value >= -max ?
								Int64GetDatum(value) :
								tx_defer(call, i);
	}
	return result;
}

static const TxVector *
to_numeric(TxKernelCall *call)
{
	TxVector *result = tx_decimal128_create(call->count, 0);

	result->scales = palloc(call->count);
	for (int i = 0; i < call->count; i++)
	{
		int64 value;
		int scale;

		if (!parse_decimal(tx_text_arg(call, 0, i), &value, &scale))
			value = scale = (int) tx_defer(call, i);
		result->values128[i] = value;
		result->scales[i] = scale;
	}
	return tx_decimal128_align(result) ? tx_decimal128_narrow(result) : NULL;
}

/* The quotient of two exact floats is rounded once.  A zero may have a sign. */
static const TxVector *
to_float8(TxKernelCall *call)
{
	TxVector *result = tx_vector_create(call->count);

	for (int i = 0; i < call->count; i++)
	{
		TxText text = tx_text_arg(call, 0, i);
		int64 value;
		int scale;

		result->values[i] = parse_decimal(text, &value, &scale) && llabs(value) >> 53 == 0 &&
									(value != 0 || text.bytes[0] != '-') ?
								Float8GetDatum((float8) value / (float8) tx_power_of_ten(scale)) :
								tx_defer(call, i);
	}
	return result;
}

/* clang-format off */
const TxKernel tx_string_kernels[] = {
	TX_COMPARISONS(F_BPCHAR, , compare, TX_SAFE, BLANK_PADDED),
	{F_TEXTEQ, compare, TX_SAFE, TX_EQUAL},
	{F_TEXTNE, compare, TX_SAFE, TX_LESS | TX_GREATER},
	{F_TEXT_LT, compare, TX_SAFE, TX_LESS},
	{F_TEXT_LE, compare, TX_SAFE, TX_LESS | TX_EQUAL},
	{F_TEXT_GT, compare, TX_SAFE, TX_GREATER},
	{F_TEXT_GE, compare, TX_SAFE, TX_GREATER | TX_EQUAL},
	{F_LENGTH_TEXT, length, TX_SAFE, true},
	{F_CHAR_LENGTH_TEXT, length, TX_SAFE, true},
	{F_CHARACTER_LENGTH_TEXT, length, TX_SAFE, true},
	{F_LENGTH_BPCHAR, length, TX_SAFE, true, BLANK_PADDED},
	{F_CHAR_LENGTH_BPCHAR, length, TX_SAFE, true, BLANK_PADDED},
	{F_CHARACTER_LENGTH_BPCHAR, length, TX_SAFE, true, BLANK_PADDED},
	{F_OCTET_LENGTH_TEXT, length, TX_SAFE},
	{F_OCTET_LENGTH_BPCHAR, length, TX_SAFE},
	{F_OCTET_LENGTH_BYTEA, length, TX_SAFE},
	{F_LENGTH_BYTEA, length, TX_SAFE},
	{F_SUBSTRING_TEXT_INT4, substring, TX_SAFE | TX_GROWS(0)},
	{F_SUBSTRING_TEXT_INT4_INT4, substring, TX_GROWS(0)},
	{F_SUBSTR_TEXT_INT4, substring, TX_SAFE | TX_GROWS(0)},
	{F_SUBSTR_TEXT_INT4_INT4, substring, TX_GROWS(0)},
	{F_LEFT, take_end, TX_SAFE | TX_GROWS(0), FROM_LEFT},
	{F_RIGHT, take_end, TX_SAFE | TX_GROWS(0), FROM_RIGHT},
	{F_TEXT_BPCHAR, trim, TX_SAFE, FROM_RIGHT},
	{F_LTRIM_TEXT, trim, TX_SAFE, FROM_LEFT},
	{F_RTRIM_TEXT, trim, TX_SAFE, FROM_RIGHT},
	{F_BTRIM_TEXT, trim, TX_SAFE, FROM_LEFT | FROM_RIGHT},
	{F_LTRIM_TEXT_TEXT, trim, TX_SAFE | TX_CONSTANT(1), FROM_LEFT},
	{F_RTRIM_TEXT_TEXT, trim, TX_SAFE | TX_CONSTANT(1), FROM_RIGHT},
	{F_BTRIM_TEXT_TEXT, trim, TX_SAFE | TX_CONSTANT(1), FROM_LEFT | FROM_RIGHT},
	{F_LOWER_TEXT, change_case, TX_SAFE, false},
	{F_UPPER_TEXT, change_case, TX_SAFE, true},
	{F_TEXTCAT, concatenate, TX_GROWS(0) | TX_GROWS(1)},
	{F_POSITION_TEXT_TEXT, position, TX_SAFE},
	{F_STRPOS, position, TX_SAFE},
	{F_STARTS_WITH, starts_with, TX_SAFE},
	{F_REPLACE, replace, TX_CONSTANT(1) | TX_CONSTANT(2) | TX_GROWS(2)},
	{F_SPLIT_PART, split_part, TX_GROWS(0)},
	{F_INT2OUT, from_number, TX_CAST | TX_SAFE},
	{F_INT4OUT, from_number, TX_CAST | TX_SAFE},
	{F_INT8OUT, from_number, TX_CAST | TX_SAFE},
	{F_NUMERIC_OUT, from_number, TX_CAST | TX_SAFE},
	{F_INT2IN, to_integer, TX_CAST, 0, PG_INT16_MAX},
	{F_INT4IN, to_integer, TX_CAST, 0, PG_INT32_MAX},
	{F_INT8IN, to_integer, TX_CAST, 0, PG_INT64_MAX},
	{F_NUMERIC_IN, to_numeric, TX_CAST},
	{F_FLOAT8IN, to_float8, TX_CAST},

	/* These only have results of a bounded length. */
	{F_DATE_OUT, NULL, TX_CAST}, {F_TIMESTAMP_OUT, NULL, TX_CAST}, {F_TIMESTAMPTZ_OUT, NULL, TX_CAST},
	{F_FLOAT4OUT, NULL, TX_CAST}, {F_FLOAT8OUT, NULL, TX_CAST}, {F_UUID_OUT, NULL, TX_CAST},
	{F_ENUM_OUT, NULL, TX_CAST}, {F_TEXT_BOOL}, {F_MD5_TEXT}, {F_INITCAP}, {F_REVERSE_TEXT}, {F_TRANSLATE, NULL, TX_GROWS(0)},
	{F_VARCHAR_VARCHAR_INT4_BOOL},
	{F_TO_CHAR_TIMESTAMP_TEXT, NULL, TX_GROWS(1)}, {F_TO_CHAR_TIMESTAMPTZ_TEXT, NULL, TX_GROWS(1)},
	{InvalidOid},
};
/* clang-format on */
