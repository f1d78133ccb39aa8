/*
 * vector.c
 *	  Converts between numerics and scaled integers.
 *
 * numeric.c keeps its layout private, but that layout is on disk in every cluster and so cannot
 * change.  Reading it directly is many times quicker than any exported function.
 */
#include "postgres.h"

#include "common/int.h"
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

Datum
tx_decimal_to_numeric(int64 value, int scale)
{
	uint64 rest = value < 0 ? -(uint64) value : (uint64) value;
	uint16 digits[6]; /* least significant first */
	int partial = scale % DIGIT_DECIMALS;
	int ndigits = 0;
	int lowest = 0;
	int weight;
	char *result;
	uint16 *words;

	if (unlikely(scale > SHORT_SCALE_MAX))
		return NumericGetDatum(int64_div_fast_to_numeric(value, scale));

	if (partial != 0 && rest != 0)
	{
		digits[ndigits++] = rest % digit_powers[partial] * digit_powers[DIGIT_DECIMALS - partial];
		rest /= digit_powers[partial];
	}
	for (; rest != 0; rest /= DIGIT_BASE)
		digits[ndigits++] = rest % DIGIT_BASE;
	weight = value == 0 ? 0 : ndigits - 1 - (scale + DIGIT_DECIMALS - 1) / DIGIT_DECIMALS;
	while (lowest < ndigits && digits[lowest] == 0)
		lowest++;

	result = palloc(VARHDRSZ + sizeof(uint16) + sizeof(digits));
	SET_VARSIZE(result, VARHDRSZ + sizeof(uint16) * (1 + ndigits - lowest));
	words = (uint16 *) VARDATA(result);
	*words++ = FORM_SHORT | (value < 0 ? SHORT_NEGATIVE : 0) | (scale << SHORT_SCALE_SHIFT) |
			   (weight & SHORT_WEIGHT_MASK);
	while (ndigits > lowest)
		*words++ = digits[--ndigits];
	return PointerGetDatum(result);
}

/* The digits as an integer, times ten to the exponent.  False if that is no uint64. */
static inline bool
digits_to_integer(const char *digits, int ndigits, int exponent, uint64 *result)
{
	int nwhole = exponent < 0 ? ndigits - 1 : ndigits;
	uint64 sum = 0;

	if (exponent <= -DIGIT_DECIMALS)
		return false;
	for (int i = 0; i < nwhole; i++)
		if (pg_mul_u64_overflow(sum, DIGIT_BASE, &sum) ||
			pg_add_u64_overflow(sum, word_at(digits, i), &sum))
			return false;
	if (exponent < 0)
	{
		uint32 last = word_at(digits, nwhole);
		uint32 kept = exponent == -1 ? last / 10 : exponent == -2 ? last / 100 : last / 1000;

		if (kept * digit_powers[-exponent] != last ||
			pg_mul_u64_overflow(sum, digit_powers[DIGIT_DECIMALS + exponent], &sum) ||
			pg_add_u64_overflow(sum, kept, &sum))
			return false;
	}
	for (; exponent > 0; exponent--)
		if (pg_mul_u64_overflow(sum, 10, &sum))
			return false;
	*result = sum;
	return true;
}

bool
tx_numeric_to_decimal(Datum numeric, int64 *value, int *scale)
{
	struct varlena *stored = (struct varlena *) DatumGetPointer(numeric);
	const char *data;
	int nwords;
	int header_words = 1;
	int weight;
	uint16 header;
	bool negative;
	uint64 magnitude = 0;

	if (unlikely(VARATT_IS_EXTERNAL(stored) || VARATT_IS_COMPRESSED(stored)))
		stored = pg_detoast_datum_packed(stored);
	data = VARDATA_ANY(stored);
	nwords = VARSIZE_ANY_EXHDR(stored) / sizeof(uint16);
	header = nwords > 0 ? word_at(data, 0) : FORM_SPECIAL;

	if ((header & FORM_MASK) == FORM_SHORT)
	{
		negative = (header & SHORT_NEGATIVE) != 0;
		*scale = (header >> SHORT_SCALE_SHIFT) & SHORT_SCALE_MAX;
		weight = (header & SHORT_WEIGHT_MASK) - 2 * (header & SHORT_WEIGHT_SIGN);
	}
	else if ((header & FORM_MASK) != FORM_SPECIAL && nwords >= 2)
	{
		negative = (header & FORM_MASK) == FORM_NEGATIVE;
		*scale = header & LONG_SCALE_MASK;
		weight = (int16) word_at(data, 1);
		header_words = 2;
	}
	else
		return false;

	nwords -= header_words;
	if (*scale > TX_MAX_DECIMAL_SCALE ||
		(nwords > 0 &&
		 !digits_to_integer(data + header_words * sizeof(uint16), nwords,
							DIGIT_DECIMALS * (weight - nwords + 1) + *scale, &magnitude)) ||
		magnitude > PG_INT64_MAX)
		return false;
	*value = negative ? -(int64) magnitude : (int64) magnitude;
	return true;
}
