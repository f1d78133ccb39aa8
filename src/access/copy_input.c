/*
 * copy_input.c
 *	  Reads ISO dates and times, plain decimals and UUIDs without the general parsers.
 */
#include "postgres.h"

#include <math.h>

#include "commands/copyfrom_internal.h"
#include "port/pg_bitutils.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/rel.h"
#include "utils/uuid.h"

#include "access/copy_input.h"
#include "format/vector.h"

#define FRACTION_DIGITS 6

/* Any number of so many digits fits an int64, and of one more a uint64. */
#define INT64_DIGITS 18

/* The greatest power of five that fits a uint64. */
#define MAX_POWER_OF_FIVE 27

static inline bool
is_digit(char byte)
{
	return (uint8) (byte - '0') < 10;
}

static inline bool
take_byte(const char **next, char byte)
{
	if (**next != byte)
		return false;
	(*next)++;
	return true;
}

static inline bool
take_two_digits(const char **next, int most, int *value)
{
	const char *digits = *next;

	if (!is_digit(digits[0]) || !is_digit(digits[1]))
		return false;
	*value = (digits[0] - '0') * 10 + digits[1] - '0';
	*next += 2;
	return *value <= most;
}

/* With a year of four digits first, the order is the same under every DateStyle. */
static inline bool
take_date(const char **next, DateADT *date)
{
	int century;
	int year;
	int month;
	int day;

	if (!take_two_digits(next, 99, &century) || !take_two_digits(next, 99, &year) ||
		!take_byte(next, '-') || !take_two_digits(next, MONTHS_PER_YEAR, &month) ||
		!take_byte(next, '-') || !take_two_digits(next, 31, &day))
		return false;
	year += century * 100;
	if (year == 0 || month == 0 || day == 0 || day > day_tab[isleap(year)][month - 1])
		return false;
	*date = date2j(year, month, day) - POSTGRES_EPOCH_JDATE;
	return true;
}

/* False also if the type modifier would round it. */
static inline bool
take_timestamp(const char **next, int32 typmod, Timestamp *result)
{
	int most_digits = typmod >= 0 ? Min(typmod, FRACTION_DIGITS) : FRACTION_DIGITS;
	DateADT date;
	int hour;
	int minute;
	int second;

	if (!take_date(next, &date) || !(take_byte(next, ' ') || take_byte(next, 'T')) ||
		!take_two_digits(next, HOURS_PER_DAY - 1, &hour) || !take_byte(next, ':') ||
		!take_two_digits(next, MINS_PER_HOUR - 1, &minute) || !take_byte(next, ':') ||
		!take_two_digits(next, SECS_PER_MINUTE - 1, &second))
		return false;
	*result = date * USECS_PER_DAY + hour * USECS_PER_HOUR + minute * USECS_PER_MINUTE +
			  second * USECS_PER_SEC;
	if (!take_byte(next, '.'))
		return true;
	if (!is_digit(**next))
		return false;
	for (int unit = USECS_PER_SEC / 10; is_digit(**next); unit /= 10)
	{
		if (most_digits-- == 0)
			return false;
		*result += (*(*next)++ - '0') * unit;
	}
	return true;
}

static Datum
read_date(PG_FUNCTION_ARGS)
{
	const char *next = PG_GETARG_CSTRING(0);
	DateADT date;

	if (take_date(&next, &date) && *next == '\0')
		PG_RETURN_DATEADT(date);
	return date_in(fcinfo);
}

static Datum
read_timestamp(PG_FUNCTION_ARGS)
{
	const char *next = PG_GETARG_CSTRING(0);
	Timestamp result;

	if (take_timestamp(&next, PG_GETARG_INT32(2), &result) && *next == '\0')
		PG_RETURN_TIMESTAMP(result);
	return timestamp_in(fcinfo);
}

static Datum
read_timestamptz(PG_FUNCTION_ARGS)
{
	const char *next = PG_GETARG_CSTRING(0);
	Timestamp local;
	int hours;
	int minutes = 0;
	bool west;

	if (take_timestamp(&next, PG_GETARG_INT32(2), &local) &&
		((west = take_byte(&next, '-')) || take_byte(&next, '+')) &&
		take_two_digits(&next, MAX_TZDISP_HOUR, &hours) &&
		(!take_byte(&next, ':') || take_two_digits(&next, MINS_PER_HOUR - 1, &minutes)) &&
		*next == '\0')
		PG_RETURN_TIMESTAMPTZ(local + (west ? 1 : -1) *
										  (hours * USECS_PER_HOUR + minutes * USECS_PER_MINUTE));
	return timestamptz_in(fcinfo);
}

/* digits / 10^scale.  The counts leave out leading zeros. */
typedef struct Decimal
{
	uint64 digits; /* wraps around if they are too many */
	ptrdiff_t ndigits;
	ptrdiff_t scale;
	bool negative;
} Decimal;

static inline bool
read_decimal(const char *next, Decimal *decimal)
{
	const char *point = NULL;
	uint64 digits = 0;
	ptrdiff_t ndigits = 0;

	decimal->negative = take_byte(&next, '-');
	if (!is_digit(*next))
		return false;
	for (;; next++)
	{
		if (likely(is_digit(*next)))
		{
			ndigits += (ndigits != 0) | (*next != '0');
			digits = digits * 10 + (*next - '0');
		}
		else if (*next == '.' && point == NULL)
			point = next;
		else
			break;
	}
	decimal->digits = digits;
	decimal->ndigits = ndigits;
	decimal->scale = point != NULL ? next - point - 1 : 0;
	return *next == '\0';
}

static inline uint64
power(uint64 base, int exponent)
{
	uint64 result = 1;

	for (; exponent > 0; exponent /= 2, base *= base)
		result *= exponent % 2 != 0 ? base : 1;
	return result;
}

/*
 * Divides by 5^scale to at least 63 bits, and sets the last of them if there is a remainder.  A
 * double keeps 53, so converting that rounds as the exact quotient would.  The rest is a power of
 * two.
 */
static double
nearest_double(uint64 digits, int scale)
{
	uint64 divisor = power(5, scale);
	int shift = 63 - pg_leftmost_one_pos64(digits) + pg_leftmost_one_pos64(divisor);
	uint128 dividend = (uint128) digits << shift;
	uint64 quotient = dividend / divisor;

	quotient |= (uint128) quotient * divisor != dividend;
	return ldexp((double) quotient, -shift - scale);
}

static Datum
read_float8(PG_FUNCTION_ARGS)
{
	Decimal decimal;
	double value;

	if (!read_decimal(PG_GETARG_CSTRING(0), &decimal) || decimal.ndigits > INT64_DIGITS + 1 ||
		decimal.scale > MAX_POWER_OF_FIVE)
		return float8in(fcinfo);
	value = decimal.digits != 0 ? nearest_double(decimal.digits, decimal.scale) : 0;
	PG_RETURN_FLOAT8(decimal.negative ? -value : value);
}

static Datum
read_numeric(PG_FUNCTION_ARGS)
{
	int32 modifier = PG_GETARG_INT32(2) - VARHDRSZ;
	int precision = modifier >= 0 ? Min(modifier >> 16, INT64_DIGITS) : INT64_DIGITS;
	Decimal decimal;
	ptrdiff_t scale;
	int64 value;

	if (!read_decimal(PG_GETARG_CSTRING(0), &decimal))
		return numeric_in(fcinfo);

	/* A negative scale looks like a large one. */
	scale = modifier >= 0 ? modifier & 0xFFFF : decimal.scale;
	if (scale > TX_MAX_DECIMAL_SCALE || decimal.scale > scale ||
		decimal.ndigits + scale - decimal.scale > precision)
		return numeric_in(fcinfo);
	value = decimal.digits * power(10, scale - decimal.scale);
	return tx_decimal_to_numeric(decimal.negative ? -value : value, scale);
}

/* Above 15 unless it is a hexadecimal digit. */
static inline uint32
hex_value(char byte)
{
	uint32 letter = (uint8) ((byte | 0x20) - 'a');

	return is_digit(byte) ? (uint32) (byte - '0') : letter + 10;
}

static Datum
read_uuid(PG_FUNCTION_ARGS)
{
	static const uint8 places[UUID_LEN] = {0,  2,  4,  6,  9,  11, 14, 16,
										   19, 21, 24, 26, 28, 30, 32, 34};
	const char *text = PG_GETARG_CSTRING(0);
	pg_uuid_t *uuid;
	uint32 all = 0;

	if (strlen(text) != 2 * UUID_LEN + 4 || text[8] != '-' || text[13] != '-' || text[18] != '-' ||
		text[23] != '-')
		return uuid_in(fcinfo);
	uuid = palloc(sizeof(pg_uuid_t));
	for (int i = 0; i < UUID_LEN; i++)
	{
		uint32 high = hex_value(text[places[i]]);
		uint32 low = hex_value(text[places[i] + 1]);

		all |= high | low;
		uuid->data[i] = high << 4 | low;
	}
	return all < 16 ? UUIDPGetDatum(uuid) : uuid_in(fcinfo);
}

static PGFunction
shortcut_for(const FmgrInfo *function)
{
	switch (function->fn_oid)
	{
		case F_DATE_IN:
			return read_date;
		case F_TIMESTAMP_IN:
			return read_timestamp;
		case F_TIMESTAMPTZ_IN:
			return read_timestamptz;
		case F_FLOAT8IN:
			return read_float8;
		case F_NUMERIC_IN:
			return read_numeric;
		case F_UUID_IN:
			return read_uuid;
		default:
			return function->fn_addr;
	}
}

/* All those functions are strict, so the shortcuts never see a NULL. */
void
tx_copy_use_shortcuts(CopyFromState copy)
{
	ListCell *cell;

	foreach(cell, copy != NULL ? copy->attnumlist : NIL)
	{
		FmgrInfo *function = &copy->in_functions[lfirst_int(cell) - 1];

		function->fn_addr = shortcut_for(function);
	}
}
