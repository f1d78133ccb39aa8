/*
 * calendar.c
 *	  Learns a time zone's offsets from the server, a stretch of time at once.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "expr/kernels/calendar.h"

#define UNIX_SECONDS ((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY)

void
tx_zone_set(TxZone *cache, pg_tz *zone, MemoryContext context)
{
	long offset = 0;

	if (cache->zone == zone)
		return;
	cache->zone = zone;
	cache->is_fixed = pg_get_timezone_offset(zone, &offset);
	cache->fixed_offset = offset * USECS_PER_SEC;
	if (!cache->is_fixed)
		cache->stretches = MemoryContextAllocZero(context, TX_STRETCHES * sizeof(TxStretch));
}

/* Abbreviations come first, by rules that have changed; but none of them has a slash. */
pg_tz *
tx_zone_by_name(const text *name)
{
	char *string = text_to_cstring(name);

	if (strlen(string) > TZ_STRLEN_MAX ||
		(strchr(string, '/') == NULL && pg_strcasecmp(string, "UTC") != 0))
		return NULL;
	return pg_tzset(string);
}

static long
offset_at(pg_tz *zone, pg_time_t time)
{
	return pg_localtime(&time, zone)->tm_gmtoff;
}

/* The first change after a time, or `end` if there is none before that; false if it is not known.
 */
static bool
next_change(pg_tz *zone, pg_time_t time, pg_time_t end, pg_time_t *change)
{
	long before, after;
	int dst_before, dst_after;
	int found = pg_next_dst_boundary(&time, &before, &dst_before, change, &after, &dst_after, zone);

	if (found == 0 || (found > 0 && *change > end))
		*change = end;
	return found >= 0 && *change > time && before == offset_at(zone, time) &&
		   before == offset_at(zone, *change - 1);
}

void
tx_zone_load(TxZone *cache, TxStretch *stretch, int64 number)
{
	const int64 length = INT64CONST(1) << TX_STRETCH_BITS;
	pg_time_t start = (number * length - TX_ZONE_MARGIN) / USECS_PER_SEC + UNIX_SECONDS;
	pg_time_t end = (number * length + length + TX_ZONE_MARGIN) / USECS_PER_SEC + UNIX_SECONDS;
	pg_time_t first;
	pg_time_t second = end;

	*stretch = (TxStretch){.number = (int32) number, .known = true};
	if (!next_change(cache->zone, start, end, &first) ||
		(first < end && !next_change(cache->zone, first, end, &second)) || second < end)
		return;
	stretch->simple = true;
	stretch->change = (first - UNIX_SECONDS) * USECS_PER_SEC;
	stretch->offsets[0] = (int32) offset_at(cache->zone, start);
	stretch->offsets[1] = (int32) offset_at(cache->zone, first);
}

int64
tx_to_local_slowly(const TxZone *cache, int64 utc)
{
	pg_time_t time = (utc - tx_time_within(utc, USECS_PER_SEC)) / USECS_PER_SEC + UNIX_SECONDS;

	return utc + offset_at(cache->zone, time) * USECS_PER_SEC;
}

int64
tx_to_utc_slowly(const TxZone *cache, int64 local)
{
	struct pg_tm tm;
	fsec_t fraction;
	int failed PG_USED_FOR_ASSERTS_ONLY = timestamp2tm(local, NULL, &tm, &fraction, NULL, NULL);

	Assert(!failed);
	return local + DetermineTimeZoneOffset(&tm, cache->zone) * USECS_PER_SEC;
}
