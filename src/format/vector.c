/*
 * vector.c
 *	  Converts between numerics and scaled integers.
 *
 * numeric.c keeps its layout private, but that layout is on disk in every cluster and so cannot
 * change.  Reading it directly is many times quicker than any exported function.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/numeric.h"

#include "compat.h"
#include "format/vector.h"

#define DIGIT_BASE 10000
#define DIGIT_DECIMALS 4

#define FORM_MASK 0xC000
#define FORM_NEGATIVE 0x4000
#define FORM_SHORT 0x8000
#define FORM_SPECIAL 0xC000
#define LONG_SCALE_MASK 0x3FFF

#define SHORT_NEGATIVE 0x2000
#define SHORT_SCALE_SHIFT 7
#define SHORT_SCALE_MAX 63
#define SHORT_WEIGHT_SIGN 0x40
#define SHORT_WEIGHT_MASK 0x7F

static const uint16 digit_powers[] = {1, 10, 100, 1000};

static inline uint16
word_at(const char *data, int index)
{
	uint16 word;

	memcpy(&word, data + index * sizeof(word), sizeof(word));
	return word;
}

/* From digits of which the least significant comes first, and `scale` decimals follow the point. */
static inline Datum
make_numeric(const uint16 *digits, int ndigits, bool negative, int scale, int display_scale)
{
	int weight = ndigits == 0 ? 0 : ndigits - 1 - (scale + DIGIT_DECIMALS - 1) / DIGIT_DECIMALS;
	int lowest = 0;
	Size size;
	char *result;
	uint16 *words;

	while (lowest < ndigits && digits[lowest] == 0)
		lowest++;
	size = VARHDRSZ + sizeof(uint16) * (1 + ndigits - lowest);
	result = palloc(size);
	SET_VARSIZE(result, size);
	words = (uint16 *) VARDATA(result);
	*words++ = FORM_SHORT | (negative ? SHORT_NEGATIVE : 0) | (display_scale << SHORT_SCALE_SHIFT) |
			   (weight & SHORT_WEIGHT_MASK);
	while (ndigits > lowest)
		*words++ = digits[--ndigits];
	return PointerGetDatum(result);
}

Datum
tx_decimal_to_numeric(int64 value, int scale)
{
	uint64 rest = value < 0 ? -(uint64) value : (uint64) value;
	uint16 digits[6];
	int partial = scale % DIGIT_DECIMALS;
	int ndigits = 0;

	if (unlikely(scale > SHORT_SCALE_MAX))
		return NumericGetDatum(int64_div_fast_to_numeric(value, scale));

	if (partial != 0 && rest != 0)
	{
		digits[ndigits++] = rest % digit_powers[partial] * digit_powers[DIGIT_DECIMALS - partial];
		rest /= digit_powers[partial];
	}
	for (; rest != 0; rest /= DIGIT_BASE)
		digits[ndigits++] = rest % DIGIT_BASE;
	return make_numeric(digits, ndigits, value < 0, scale, scale);
}

Datum
tx_decimal128_to_numeric(int128 value, int scale, int display_scale)
{
	const uint64 four_digits = (uint64) DIGIT_BASE * DIGIT_BASE * DIGIT_BASE * DIGIT_BASE;
	uint128 rest = value < 0 ? -(uint128) value : (uint128) value;
	uint16 digits[11];
	int partial = scale % DIGIT_DECIMALS;
	int ndigits = 0;

	Assert(display_scale <= scale && scale <= TX_MAX_DECIMAL128_SCALE);
	if (partial != 0 && rest != 0)
	{
		uint128 whole = rest / digit_powers[partial];

		digits[ndigits++] =
			(rest - whole * digit_powers[partial]) * digit_powers[DIGIT_DECIMALS - partial];
		rest = whole;
	}

	/* Dividing 128 bits is slow, so it is done for several digits at once. */
	while (rest > PG_UINT64_MAX)
	{
		uint128 high = rest / four_digits;
		uint64 low = rest - high * four_digits;

		for (int i = 0; i < 4; i++, low /= DIGIT_BASE)
			digits[ndigits++] = low % DIGIT_BASE;
		rest = high;
	}
	for (uint64 low = rest; low != 0; low /= DIGIT_BASE)
		digits[ndigits++] = low % DIGIT_BASE;
	return make_numeric(digits, ndigits, value < 0, scale, display_scale);
}

/* A numeric times 10^scale is its digits, as an integer, times 10^exponent. */
typedef struct NumericParts
{
	const char *digits;
	int ndigits;
	int exponent; /* not negative */
	int scale;
	bool negative;

	/* If the scale ends within the last digit, that is kept apart: a value below `last_base`. */
	uint32 last;
	uint32 last_base;
} NumericParts;

/* False if it is special, or has digits past its display scale. */
static pg_attribute_always_inline bool
take_apart(Datum numeric, NumericParts *parts)
{
	struct varlena *stored = (struct varlena *) DatumGetPointer(numeric);
	const char *data;
	int nwords;
	int header_words = 1;
	int weight;
	int exponent;
	uint16 header;

	if (unlikely(VARATT_IS_EXTERNAL(stored) || VARATT_IS_COMPRESSED(stored)))
		stored = pg_detoast_datum_packed(stored);
	data = VARDATA_ANY(stored);
	nwords = VARSIZE_ANY_EXHDR(stored) / sizeof(uint16);
	header = nwords > 0 ? word_at(data, 0) : FORM_SPECIAL;

	if ((header & FORM_MASK) == FORM_SHORT)
	{
		parts->negative = (header & SHORT_NEGATIVE) != 0;
		parts->scale = (header >> SHORT_SCALE_SHIFT) & SHORT_SCALE_MAX;
		weight = (header & SHORT_WEIGHT_MASK) - 2 * (header & SHORT_WEIGHT_SIGN);
	}
	else if ((header & FORM_MASK) != FORM_SPECIAL && nwords >= 2)
	{
		parts->negative = (header & FORM_MASK) == FORM_NEGATIVE;
		parts->scale = header & LONG_SCALE_MASK;
		weight = (int16) word_at(data, 1);
		header_words = 2;
	}
	else
		return false;

	parts->digits = data + header_words * sizeof(uint16);
	parts->ndigits = nwords - header_words;
	exponent =
		parts->ndigits == 0 ? 0 : DIGIT_DECIMALS * (weight - parts->ndigits + 1) + parts->scale;
	parts->exponent = Max(exponent, 0);
	parts->last = 0;
	parts->last_base = 1;
	if (exponent <= -DIGIT_DECIMALS)
		return false;
	if (exponent < 0)
	{
		uint32 last = word_at(parts->digits, --parts->ndigits);

		parts->last = exponent == -1 ? last / 10 : exponent == -2 ? last / 100 : last / 1000;
		parts->last_base = digit_powers[DIGIT_DECIMALS + exponent];
		return parts->last * digit_powers[-exponent] == last;
	}
	return true;
}

/* Appends a digit of that base to an integer of any signed type; true on overflow. */
#define APPEND_OVERFLOWS(sum, base, digit)                                                         \
	(__builtin_mul_overflow(sum, base, &(sum)) || __builtin_add_overflow(sum, digit, &(sum)))

bool
tx_numeric_to_decimal(Datum numeric, int64 *value, int *scale)
{
	NumericParts parts;
	int64 sum = 0;

	if (!take_apart(numeric, &parts) || parts.scale > TX_MAX_DECIMAL_SCALE)
		return false;
	for (int i = 0; i < parts.ndigits; i++)
		if (APPEND_OVERFLOWS(sum, DIGIT_BASE, word_at(parts.digits, i)))
			return false;
	if (APPEND_OVERFLOWS(sum, parts.last_base, parts.last))
		return false;
	for (int i = 0; i < parts.exponent; i++)
		if (APPEND_OVERFLOWS(sum, 10, 0))
			return false;
	*value = parts.negative ? -sum : sum;
	*scale = parts.scale;
	return true;
}

bool
tx_numeric_to_decimal128(Datum numeric, int128 *value, int *scale)
{
	NumericParts parts;
	int128 sum = 0;

	if (!take_apart(numeric, &parts) || parts.scale > TX_MAX_DECIMAL128_SCALE)
		return false;
	for (int i = 0; i < parts.ndigits; i++)
		if (APPEND_OVERFLOWS(sum, DIGIT_BASE, word_at(parts.digits, i)))
			return false;
	if (APPEND_OVERFLOWS(sum, parts.last_base, parts.last))
		return false;
	for (int i = 0; i < parts.exponent; i++)
		if (APPEND_OVERFLOWS(sum, 10, 0))
			return false;
	*value = parts.negative ? -sum : sum;
	*scale = parts.scale;
	return true;
}
