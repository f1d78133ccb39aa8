/*
 * calendar.h
 *	  Days, local times and time zones, for the years in which nothing is special about them.
 *
 * Days count from 2000-01-01, as dates do.  A local time is a timestamp without a time zone.
 */
#ifndef TX_CALENDAR_H
#define TX_CALENDAR_H

#include "datatype/timestamp.h"
#include "pgtime.h"

/* About the years 100 to 9900.  Zones and units leave such a time within 1 to 9999. */
#define TX_FIRST_PLAIN_DAY (-694000)
#define TX_END_PLAIN_DAY 2885000

/* 0000-03-01 was a Wednesday.  Years that start in March have their leap day at the end. */
#define TX_DAYS_SINCE_ZERO 730425
#define TX_DAYS_PER_ERA 146097

typedef struct TxCivilDate
{
	int year;
	int month;
	int day;
} TxCivilDate;

static inline bool
tx_day_is_plain(int64 day)
{
	return day >= TX_FIRST_PLAIN_DAY && day < TX_END_PLAIN_DAY;
}

static inline bool
tx_time_is_plain(int64 time)
{
	return time >= TX_FIRST_PLAIN_DAY * USECS_PER_DAY && time < TX_END_PLAIN_DAY * USECS_PER_DAY;
}

/* These count from a midnight before all plain times, which spares the rounding of negatives. */
static inline int
tx_day_of(int64 time)
{
	return (int) ((uint64) (time + TX_DAYS_SINCE_ZERO * USECS_PER_DAY) / USECS_PER_DAY) -
		   TX_DAYS_SINCE_ZERO;
}

/* The time since the last whole unit, which divides a day. */
static inline int64
tx_time_within(int64 time, uint64 unit)
{
	return (int64) ((uint64) (time + TX_DAYS_SINCE_ZERO * USECS_PER_DAY) % unit);
}

/* Monday is zero. */
static pg_attribute_always_inline int
tx_weekday(int day)
{
	return (int) ((uint32) (day + TX_DAYS_SINCE_ZERO + 2) % 7);
}

static pg_attribute_always_inline TxCivilDate
tx_civil_date(int day)
{
	uint32 quarter_days = 4 * (uint32) (day + TX_DAYS_SINCE_ZERO) + 3;
	uint32 century = quarter_days / TX_DAYS_PER_ERA;
	uint32 in_century = quarter_days % TX_DAYS_PER_ERA | 3;
	uint32 in_year = in_century % 1461 / 4;

	/* From March on, every five months have 153 days. */
	uint32 month = (5 * in_year + 2) / 153;
	uint32 next_year = month >= 10;

	return (TxCivilDate){(int) (100 * century + in_century / 1461 + next_year),
						 (int) (month + 3 - 12 * next_year),
						 (int) (in_year - (153 * month + 2) / 5 + 1)};
}

static pg_attribute_always_inline int
tx_day_from_civil(int year, int month, int day)
{
	uint32 years = year - (month < 3);
	uint32 months = month < 3 ? month + 9 : month - 3;

	return (int) (365 * years + years / 4 - years / 100 + years / 400 + (153 * months + 2) / 5) +
		   day - 1 - TX_DAYS_SINCE_ZERO;
}

/* Time is cut into stretches of about 50 days, in which few zones change their offset twice. */
#define TX_STRETCH_BITS 42
#define TX_STRETCHES 256

/* No two offsets of a zone differ by more than this. */
#define TX_ZONE_MARGIN (2 * USECS_PER_DAY)

/* A zone's offsets east of UTC, in seconds, for a stretch and a margin on either side. */
typedef struct TxStretch
{
	int64 change; /* when the second offset starts */
	int32 offsets[2];
	int32 number;
	bool known;
	bool simple; /* or else nothing more is set */
} TxStretch;

typedef struct TxZone
{
	pg_tz *zone;
	bool is_fixed;
	int64 fixed_offset;
	TxStretch *stretches;
} TxZone;

/* Starts from zeros, and may be called again for each vector. */
extern void tx_zone_set(TxZone *cache, pg_tz *zone, MemoryContext context);

/* NULL unless every release of the server reads the name as a zone, and as the same one. */
extern pg_tz *tx_zone_by_name(const text *name);

extern void tx_zone_load(TxZone *cache, TxStretch *stretch, int64 number);
extern int64 tx_to_local_slowly(const TxZone *cache, int64 utc);
extern int64 tx_to_utc_slowly(const TxZone *cache, int64 local);

static inline const TxStretch *
tx_stretch_at(TxZone *cache, int64 time)
{
	int64 number = time >> TX_STRETCH_BITS;
	TxStretch *stretch = &cache->stretches[(uint64) number % TX_STRETCHES];

	if (unlikely(stretch->number != number || !stretch->known))
		tx_zone_load(cache, stretch, number);
	return stretch;
}

static inline int64
tx_to_local(TxZone *cache, int64 utc)
{
	const TxStretch *stretch;

	if (cache->is_fixed)
		return utc + cache->fixed_offset;
	stretch = tx_stretch_at(cache, utc);
	if (unlikely(!stretch->simple))
		return tx_to_local_slowly(cache, utc);
	return utc + stretch->offsets[utc >= stretch->change] * USECS_PER_SEC;
}

/* Near a change a local time may not exist, or exist twice, and the server decides. */
static inline int64
tx_to_utc(TxZone *cache, int64 local)
{
	const TxStretch *stretch;

	if (cache->is_fixed)
		return local - cache->fixed_offset;
	stretch = tx_stretch_at(cache, local);
	if (unlikely(!stretch->simple ||
				 (uint64) (local - stretch->change + TX_ZONE_MARGIN) < 2 * TX_ZONE_MARGIN))
		return tx_to_utc_slowly(cache, local);
	return local - stretch->offsets[local >= stretch->change] * USECS_PER_SEC;
}

#endif
