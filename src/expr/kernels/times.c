/*
 * times.c
 *	  Kernels for dates, timestamps and intervals.
 *
 * Most turn their argument into local times, work on those, and turn the result back.  Infinity
 * and far years are left to the server.
 */
#include "postgres.h"

#include "common/int.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "expr/kernels/calendar.h"
#include "expr/kernels/kernel.h"
#include "format/simd.h"

#define UNIX_EPOCH ((UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY)
#define NO_UNIT (-1)

/* A kernel's detail is its argument's type.  Its action is the result's, unless it says otherwise.
 */
typedef enum TimeType
{
	AS_DATE,
	AS_TIME,
	AS_LOCAL,
	AS_ZONED,
	AS_FLOAT8,
	AS_DECIMAL
} TimeType;

typedef struct TimeState
{
	TxZone zone;
	pg_tz *named_zone; /* in place of the session's */
	int unit;		   /* a DTK_ code */
} TimeState;

static int
parse_unit(const text *name, bool special_too)
{
	char *lower = downcase_truncate_identifier(VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name), false);
	int unit;
	int kind = DecodeUnits(0, lower, &unit);

	if (kind == UNKNOWN_FIELD && special_too)
		kind = DecodeSpecial(0, lower, &unit);
	return kind == UNITS || (special_too && kind == RESERV && unit == DTK_EPOCH) ? unit : NO_UNIT;
}

static const text *
constant_text(const TxKernelCall *call, int number)
{
	return (const text *) DatumGetPointer(tx_arg(call, number, 0));
}

/* `zone_arg` is the argument that names the zone, or -1.  NULL if that name is not understood. */
static TimeState *
get_state(TxKernelCall *call, int zone_arg)
{
	TimeState *state = call->state;

	if (state == NULL)
	{
		state = call->state = MemoryContextAllocZero(call->context, sizeof(TimeState));
		if (zone_arg >= 0)
			state->named_zone = tx_zone_by_name(constant_text(call, zone_arg));
	}
	if (zone_arg >= 0 && state->named_zone == NULL)
		return NULL;
	tx_zone_set(&state->zone, zone_arg >= 0 ? state->named_zone : session_timezone, call->context);
	return state;
}

static inline bool
is_plain(int64 value, TimeType type)
{
	return type == AS_DATE ? tx_day_is_plain(value) : tx_time_is_plain(value);
}

static bool
are_plain(const TxVector *vector, TimeType type)
{
	int64 min, max;

	tx_vector_range(vector, &min, &max);
	return is_plain(min, type) && is_plain(max, type);
}

/* A copy of the argument.  Rows that are not plain are deferred. */
static TxVector *
read_plain(TxKernelCall *call, int number, TimeType type)
{
	const TxVector *arg = call->args[number];
	TxVector *copy = tx_vector_create(call->count);

	Assert(arg->nrows == call->count);
	memcpy(copy->values, arg->values, call->count * sizeof(Datum));
	if (!are_plain(copy, type))
		for (int i = 0; i < call->count; i++)
			if (!is_plain(DatumGetInt64(copy->values[i]), type))
				copy->values[i] = tx_defer(call, i);
	return copy;
}

/* These two work in place. */
static TxVector *
to_local(TxZone *zone, TxVector *times)
{
	int64 *values = (int64 *) times->values;

	if (!zone->is_fixed || zone->fixed_offset != 0)
		for (int i = 0, count = times->nrows; i < count; i++)
			values[i] = tx_to_local(zone, values[i]);
	return times;
}

static TxVector *
to_utc(TxZone *zone, TxVector *times)
{
	int64 *values = (int64 *) times->values;
	int64 local = PG_INT64_MIN;
	int64 utc = 0;

	/* Days repeat, and those near a change of offset are slow. */
	if (!zone->is_fixed || zone->fixed_offset != 0)
		for (int i = 0, count = times->nrows; i < count; i++)
		{
			if (values[i] != local)
				utc = tx_to_utc(zone, local = values[i]);
			values[i] = utc;
		}
	return times;
}

/* Replaces each time `t` of a vector. */
#define REPLACE_EACH(times, ...)                                                                   \
	do                                                                                             \
	{                                                                                              \
		int64 *values = (int64 *) (times)->values;                                                 \
                                                                                                   \
		for (int i = 0, count = (times)->nrows; i < count; i++)                                    \
		{                                                                                          \
			int64 t = values[i];                                                                   \
                                                                                                   \
			values[i] = (__VA_ARGS__);                                                             \
		}                                                                                          \
	} while (0)

/* Casts, and AT TIME ZONE, whose first argument is the zone. */
static const TxVector *
convert(TxKernelCall *call)
{
	TimeState *state = get_state(call, call->nargs - 2);
	TimeType result = call->kernel->action;
	TxVector *times;

	if (state == NULL)
		return NULL;
	times = read_plain(call, call->nargs - 1, call->kernel->detail);
	if (call->kernel->detail == AS_DATE)
		REPLACE_EACH(times, t * USECS_PER_DAY);
	if (call->kernel->detail == AS_ZONED)
		to_local(&state->zone, times);
	if (result == AS_DATE)
		REPLACE_EACH(times, tx_day_of(t));
	else if (result == AS_TIME)
		REPLACE_EACH(times, tx_time_within(t, USECS_PER_DAY));
	return result == AS_ZONED ? to_utc(&state->zone, times) : times;
}

/* The first day of the run of months that has this day. */
static inline int
first_day(int day, int months)
{
	TxCivilDate date = tx_civil_date(day);

	if (months == 1)
		return day - date.day + 1;
	return tx_day_from_civil(date.year, date.month - (date.month - 1) % months, 1);
}

/* False if the unit is not one of the usual ones. */
static bool
truncate_to_days(TxVector *times, int unit)
{
	if (unit == DTK_DAY)
		REPLACE_EACH(times, tx_day_of(t) * USECS_PER_DAY);
	else if (unit == DTK_WEEK)
		REPLACE_EACH(times, (tx_day_of(t) - tx_weekday(tx_day_of(t))) * USECS_PER_DAY);
	else if (unit == DTK_MONTH)
		REPLACE_EACH(times, first_day(tx_day_of(t), 1) * USECS_PER_DAY);
	else if (unit == DTK_QUARTER)
		REPLACE_EACH(times, first_day(tx_day_of(t), 3) * USECS_PER_DAY);
	else if (unit == DTK_YEAR)
		REPLACE_EACH(times, first_day(tx_day_of(t), MONTHS_PER_YEAR) * USECS_PER_DAY);
	else
		return false;
	return true;
}

static const TxVector *
truncate_time(TxKernelCall *call)
{
	bool is_new = call->state == NULL;
	TimeState *state = get_state(call, call->nargs == 3 ? 2 : -1);
	TxZone none = {.is_fixed = true};
	TxZone *zone;
	TxVector *times;

	if (state == NULL)
		return NULL;
	if (is_new)
		state->unit = parse_unit(constant_text(call, 0), false);
	zone = call->kernel->detail == AS_ZONED ? &state->zone : &none;
	times = read_plain(call, 1, AS_LOCAL);

	/* Below a day, a time keeps its own offset. */
	if (state->unit == DTK_HOUR)
		REPLACE_EACH(times, t - tx_time_within(tx_to_local(zone, t), USECS_PER_HOUR));
	else if (state->unit == DTK_MINUTE)
		REPLACE_EACH(times, t - tx_time_within(tx_to_local(zone, t), USECS_PER_MINUTE));
	else if (state->unit == DTK_SECOND)
		REPLACE_EACH(times, t - tx_time_within(t, USECS_PER_SEC));
	else if (state->unit == DTK_MILLISEC)
		REPLACE_EACH(times, t - tx_time_within(t, 1000));
	else
		return truncate_to_days(to_local(zone, times), state->unit) ? to_utc(zone, times) : NULL;
	return times;
}

static pg_attribute_always_inline int
day_of_year(int day)
{
	return day - tx_day_from_civil(tx_civil_date(day).year, 1, 1) + 1;
}

/* A week belongs to the year that has its Thursday. */
static inline int
thursday_of(int day)
{
	return day - tx_weekday(day) + 3;
}

/* Of days, whose 32 bits suit vector instructions. */
static TX_KERNEL bool
extract_date_field(TxVector *days, int unit)
{
	if (unit == DTK_YEAR)
		REPLACE_EACH(days, tx_civil_date((int) t).year);
	else if (unit == DTK_QUARTER)
		REPLACE_EACH(days, (tx_civil_date((int) t).month + 2) / 3);
	else if (unit == DTK_MONTH)
		REPLACE_EACH(days, tx_civil_date((int) t).month);
	else if (unit == DTK_DAY)
		REPLACE_EACH(days, tx_civil_date((int) t).day);
	else if (unit == DTK_DOY)
		REPLACE_EACH(days, day_of_year((int) t));
	else if (unit == DTK_DOW)
		REPLACE_EACH(days, tx_weekday((int) t + 1));
	else if (unit == DTK_ISODOW)
		REPLACE_EACH(days, tx_weekday((int) t) + 1);
	else if (unit == DTK_WEEK)
		REPLACE_EACH(days, (day_of_year(thursday_of((int) t)) + 6) / 7);
	else if (unit == DTK_ISOYEAR)
		REPLACE_EACH(days, tx_civil_date(thursday_of((int) t)).year);
	else
		return false;
	return true;
}

/* Seconds come as microseconds. */
static bool
extract_time_field(TxVector *times, int unit)
{
	if (unit == DTK_HOUR)
		REPLACE_EACH(times, tx_time_within(t, USECS_PER_DAY) / USECS_PER_HOUR);
	else if (unit == DTK_MINUTE)
		REPLACE_EACH(times, tx_time_within(t, USECS_PER_HOUR) / USECS_PER_MINUTE);
	else if (unit == DTK_SECOND)
		REPLACE_EACH(times, tx_time_within(t, USECS_PER_MINUTE));
	else
		return false;
	return true;
}

static inline int64
float_word(float8 value)
{
	return (int64) Float8GetDatum(value);
}

/* The floats are computed in the server's steps, since each step rounds. */
static const TxVector *
field_as_number(TxVector *fields, TimeType result, int unit, bool in_microseconds)
{
	if (result == AS_DECIMAL)
	{
		fields->form = TX_VECTOR_DECIMAL;
		fields->scale = in_microseconds ? 6 : 0;
	}
	else if (unit == DTK_SECOND)
		REPLACE_EACH(fields, float_word((float8) (int) (t / USECS_PER_SEC) +
										(float8) (t % USECS_PER_SEC) / USECS_PER_SEC));
	else if (in_microseconds)
		REPLACE_EACH(fields, float_word((float8) t / USECS_PER_SEC));
	else
		REPLACE_EACH(fields, float_word((float8) t));
	return fields;
}

static const TimeState *
get_field_state(TxKernelCall *call)
{
	bool is_new = call->state == NULL;
	TimeState *state = get_state(call, -1);

	if (is_new)
		state->unit = parse_unit(constant_text(call, 0), true);
	return state;
}

static const TxVector *
extract_field(TxKernelCall *call)
{
	TimeType type = call->kernel->detail;
	int unit = get_field_state(call)->unit;
	TxVector *times = read_plain(call, 1, type);

	if (unit == DTK_EPOCH)
	{
		if (type == AS_DATE)
			REPLACE_EACH(times, t * SECS_PER_DAY - UNIX_EPOCH / USECS_PER_SEC);
		else
			REPLACE_EACH(times, t - UNIX_EPOCH);
		return field_as_number(times, call->kernel->action, unit, type != AS_DATE);
	}
	if (type == AS_ZONED)
		to_local(&((TimeState *) call->state)->zone, times);
	if (type != AS_DATE)
	{
		if (extract_time_field(times, unit))
			return field_as_number(times, call->kernel->action, unit, unit == DTK_SECOND);
		REPLACE_EACH(times, tx_day_of(t));
	}
	return extract_date_field(times, unit) ?
			   field_as_number(times, call->kernel->action, unit, false) :
			   NULL;
}

/* Infinite intervals, which have the extreme number of months, are not. */
static inline bool
is_plain_interval(const Interval *span)
{
	const int days = TX_END_PLAIN_DAY - TX_FIRST_PLAIN_DAY;

	return span->month > -days && span->month < days && span->day > -days && span->day < days &&
		   span->time > -days * USECS_PER_DAY && span->time < days * USECS_PER_DAY;
}

/* Days, or the epoch of one without months: what is asked of the difference of two timestamps. */
static const TxVector *
extract_from_interval(TxKernelCall *call)
{
	int unit = get_field_state(call)->unit;
	TxVector *result = tx_vector_create(call->count);

	if (unit != DTK_EPOCH && unit != DTK_DAY)
		return NULL;
	for (int i = 0; i < call->count; i++)
	{
		const Interval *span = DatumGetIntervalP(tx_arg(call, 1, i));

		if (span->month != 0 || !is_plain_interval(span))
			result->values[i] = tx_defer(call, i);
		else if (unit == DTK_DAY)
			result->values[i] = Int64GetDatum(span->day);
		else if (call->kernel->action == AS_DECIMAL)
			result->values[i] = Int64GetDatum(span->day * USECS_PER_DAY + span->time);
		else
			result->values[i] = Float8GetDatum((float8) span->time / USECS_PER_SEC +
											   (float8) SECS_PER_DAY * span->day);
	}
	if (unit == DTK_EPOCH && call->kernel->action == AS_FLOAT8)
		return result;
	return field_as_number(result, call->kernel->action, unit, unit == DTK_EPOCH);
}

/* False if the result is not plain. */
static inline bool
add_months(int64 *local, int months)
{
	int day = tx_day_of(*local);
	TxCivilDate date = tx_civil_date(day);
	int total = date.year * MONTHS_PER_YEAR + date.month - 1 + months;
	int year = total / MONTHS_PER_YEAR;
	int month = total % MONTHS_PER_YEAR;

	if (year < 1 || year > 9999)
		return false;
	date.day = Min(date.day, day_tab[isleap(year)][month]);
	*local += (tx_day_from_civil(year, month + 1, date.day) - day) * USECS_PER_DAY;
	return tx_time_is_plain(*local);
}

/* Months and then days are added in local time, and after each the offset is found anew. */
static inline bool
add_interval(TxZone *zone, int64 *time, const Interval *span, int sign)
{
	int64 local;

	if (span->month != 0)
	{
		local = tx_to_local(zone, *time);
		if (!add_months(&local, sign * span->month))
			return false;
		*time = tx_to_utc(zone, local);
	}
	if (span->day != 0)
	{
		local = tx_to_local(zone, *time) + sign * span->day * USECS_PER_DAY;
		if (!tx_time_is_plain(local))
			return false;
		*time = tx_to_utc(zone, local);
	}
	*time += sign * span->time;
	return tx_time_is_plain(*time);
}

/* The action is the interval's sign. */
static const TxVector *
shift_by_interval(TxKernelCall *call)
{
	TimeType type = call->kernel->detail;
	TxZone none = {.is_fixed = true};
	TxZone *zone = type == AS_ZONED ? &get_state(call, -1)->zone : &none;
	TxVector *result = tx_vector_create(call->count);
	int sign = call->kernel->action;

	for (int i = 0, count = call->count; i < count; i++)
	{
		const Interval *span = DatumGetIntervalP(tx_arg(call, 1, i));
		int64 time = DatumGetInt64(tx_arg(call, 0, i));
		bool plain = is_plain(time, type) && is_plain_interval(span);

		if (plain && type == AS_DATE)
			time *= USECS_PER_DAY;
		result->values[i] = plain && add_interval(zone, &time, span, sign) ? Int64GetDatum(time) :
																			 tx_defer(call, i);
	}
	return result;
}

/* The detail says whether the second argument is a date too. */
static const TxVector *
calculate_days(TxKernelCall *call)
{
	const TxVector *result = tx_calculate_words(call->kernel->action, call->args[0], call->args[1]);

	return are_plain(call->args[0], AS_DATE) &&
				   are_plain(call->kernel->detail ? call->args[1] : result, AS_DATE) ?
			   result :
			   NULL;
}

static const TxVector *
subtract_times(TxKernelCall *call)
{
	Interval *spans;
	TxVector *result;

	if (!are_plain(call->args[0], AS_LOCAL) || !are_plain(call->args[1], AS_LOCAL))
		return NULL;
	result = tx_calculate_words(TX_SUBTRACT, call->args[0], call->args[1]);
	spans = palloc(call->count * sizeof(Interval));
	for (int i = 0, count = call->count; i < count; i++)
	{
		int64 difference = DatumGetInt64(result->values[i]);

		spans[i] = (Interval){.time = difference % USECS_PER_DAY,
							  .day = (int32) (difference / USECS_PER_DAY)};
		result->values[i] = PointerGetDatum(&spans[i]);
	}
	return result;
}

/* Releases have differed on times before the origin. */
static const TxVector *
bin_time(TxKernelCall *call)
{
	const Interval *span = DatumGetIntervalP(tx_arg(call, 0, 0));
	const int64 *in = (const int64 *) call->args[1]->values;
	int64 origin = DatumGetInt64(tx_arg(call, 2, 0));
	TxVector *result;
	int64 stride;

	if (span->month != 0 || !is_plain_interval(span) || !tx_time_is_plain(origin) ||
		(stride = span->day * USECS_PER_DAY + span->time) <= 0)
		return NULL;
	result = tx_vector_create(call->count);
	for (int i = 0, count = call->count; i < count; i++)
		result->values[i] = likely(in[i] >= origin && tx_time_is_plain(in[i])) ?
								Int64GetDatum(in[i] - (in[i] - origin) % stride) :
								tx_defer(call, i);
	return result;
}

#define TYPE_BITS 4
#define TYPES(left, right) ((left) << TYPE_BITS | (right))

/* The lesser type is cast to the other; NULL if that is not simple. */
static const TxVector *
promote(TxKernelCall *call, const TxVector *vector, TimeType type, TimeType other)
{
	TxVector *times;

	if (type > other)
		return vector;
	if (!are_plain(vector, type))
		return NULL;
	times = tx_vector_create(vector->nrows);
	for (int i = 0, count = vector->nrows; i < count; i++)
		times->values[i] = vector->values[i] * (type == AS_DATE ? USECS_PER_DAY : 1);
	return other == AS_ZONED ? to_utc(&get_state(call, -1)->zone, times) : times;
}

static const TxVector *
compare_types(TxKernelCall *call)
{
	TimeType left_type = call->kernel->detail >> TYPE_BITS;
	TimeType right_type = call->kernel->detail % (1 << TYPE_BITS);
	const TxVector *left = promote(call, call->args[0], left_type, right_type);
	const TxVector *right = promote(call, call->args[1], right_type, left_type);

	return left != NULL && right != NULL ? tx_compare_words(call->kernel->action, left, right) :
										   NULL;
}

/* clang-format off */
#define UNIT (TX_LIGHT | TX_CONSTANT(0))
#define ACROSS(prefix, suffix, left, right) \
	TX_COMPARISONS(prefix, suffix, compare_types, TX_SAFE, TYPES(left, right))

const TxKernel tx_time_kernels[] = {
	{F_DATE_TIMESTAMP, convert, TX_LIGHT, AS_DATE, AS_LOCAL},
	{F_DATE_TIMESTAMPTZ, convert, TX_LIGHT, AS_DATE, AS_ZONED},
	{F_TIME_TIMESTAMP, convert, TX_LIGHT, AS_TIME, AS_LOCAL},
	{F_TIME_TIMESTAMPTZ, convert, TX_LIGHT, AS_TIME, AS_ZONED},
	{F_TIMESTAMP_DATE, convert, TX_LIGHT, AS_LOCAL, AS_DATE},
	{F_TIMESTAMP_TIMESTAMPTZ, convert, TX_LIGHT, AS_LOCAL, AS_ZONED},
	{F_TIMESTAMPTZ_DATE, convert, TX_LIGHT, AS_ZONED, AS_DATE},
	{F_TIMESTAMPTZ_TIMESTAMP, convert, TX_LIGHT, AS_ZONED, AS_LOCAL},
	{F_TIMEZONE_TEXT_TIMESTAMP, convert, UNIT, AS_ZONED, AS_LOCAL},
	{F_TIMEZONE_TEXT_TIMESTAMPTZ, convert, UNIT, AS_LOCAL, AS_ZONED},
	{F_DATE_TRUNC_TEXT_TIMESTAMP, truncate_time, UNIT, 0, AS_LOCAL},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ, truncate_time, UNIT, 0, AS_ZONED},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT, truncate_time, UNIT | TX_CONSTANT(2), 0, AS_ZONED},
	{F_EXTRACT_TEXT_DATE, extract_field, UNIT, AS_DECIMAL, AS_DATE},
	{F_EXTRACT_TEXT_TIMESTAMP, extract_field, UNIT, AS_DECIMAL, AS_LOCAL},
	{F_EXTRACT_TEXT_TIMESTAMPTZ, extract_field, UNIT, AS_DECIMAL, AS_ZONED},
	{F_EXTRACT_TEXT_INTERVAL, extract_from_interval, TX_CONSTANT(0), AS_DECIMAL},
	{F_DATE_PART_TEXT_TIMESTAMP, extract_field, UNIT, AS_FLOAT8, AS_LOCAL},
	{F_DATE_PART_TEXT_TIMESTAMPTZ, extract_field, UNIT, AS_FLOAT8, AS_ZONED},
	{F_DATE_PART_TEXT_INTERVAL, extract_from_interval, TX_CONSTANT(0), AS_FLOAT8},
	{F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP, bin_time, TX_CONSTANT(0) | TX_CONSTANT(2)},
	{F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ, bin_time, TX_CONSTANT(0) | TX_CONSTANT(2)},
	{F_DATE_PLI, calculate_days, 0, TX_ADD},
	{F_DATE_MII, calculate_days, 0, TX_SUBTRACT},
	{F_DATE_MI, calculate_days, 0, TX_SUBTRACT, true},
	{F_DATE_PL_INTERVAL, shift_by_interval, 0, 1, AS_DATE},
	{F_DATE_MI_INTERVAL, shift_by_interval, 0, -1, AS_DATE},
	{F_TIMESTAMP_PL_INTERVAL, shift_by_interval, 0, 1, AS_LOCAL},
	{F_TIMESTAMP_MI_INTERVAL, shift_by_interval, 0, -1, AS_LOCAL},
	{F_TIMESTAMPTZ_PL_INTERVAL, shift_by_interval, 0, 1, AS_ZONED},
	{F_TIMESTAMPTZ_MI_INTERVAL, shift_by_interval, 0, -1, AS_ZONED},
	{F_TIMESTAMP_MI, subtract_times},
	{F_TIMESTAMPTZ_MI, subtract_times},
	ACROSS(F_DATE_, _TIMESTAMP, AS_DATE, AS_LOCAL), ACROSS(F_TIMESTAMP_, _DATE, AS_LOCAL, AS_DATE),
	ACROSS(F_DATE_, _TIMESTAMPTZ, AS_DATE, AS_ZONED), ACROSS(F_TIMESTAMPTZ_, _DATE, AS_ZONED, AS_DATE),
	ACROSS(F_TIMESTAMP_, _TIMESTAMPTZ, AS_LOCAL, AS_ZONED), ACROSS(F_TIMESTAMPTZ_, _TIMESTAMP, AS_ZONED, AS_LOCAL),
	{InvalidOid},
};
/* clang-format on */
