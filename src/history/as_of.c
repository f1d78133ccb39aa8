/*
 * as_of.c
 *	  Parses the txtable.as_of setting, and applies it to reads.
 */
#include "postgres.h"

#include "utils/plancache.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "history/as_of.h"
#include "history/security.h"
#include "history/versions.h"
#include "txn/citus.h"
#include "txn/snapshot.h"

bool tx_as_of_needs_present = false;

static char *as_of_text;
TxAsOfState tx_as_of_state = TX_AS_OF_NEVER_SET;
static TimestampTz as_of_time;

TxView *
tx_view_for_query(Relation rel, Snapshot snapshot)
{
	if (!tx_as_of_is_set() || snapshot == NULL || snapshot->snapshot_type != SNAPSHOT_MVCC)
		return tx_view_of_snapshot(rel, snapshot);
	if (tx_as_of_needs_present)
		tx_as_of_refuse_write(rel);
	tx_citus_refuse_as_of(RelationGetRelid(rel));
	tx_check_as_of_read(rel);
	return tx_view_at_time(rel, snapshot, as_of_time);
}

void
tx_as_of_refuse_write(Relation rel)
{
	if (tx_as_of_is_set())
		ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("cannot change or lock txtable table \"%s\" while txtable.as_of is set",
					   RelationGetRelationName(rel)),
				errhint("Run RESET txtable.as_of first."));
}

/* As timestamptz_in(), but a check hook reports failure by its result. */
static bool
parse_time(const char *text, TimestampTz *time)
{
	char buffer[MAXDATELEN + MAXDATEFIELDS];
	char *fields[MAXDATEFIELDS];
	int types[MAXDATEFIELDS];
	int nfields, kind, zone;
	struct pg_tm tm;
	fsec_t fsec;

	if (ParseDateTime(text, buffer, sizeof(buffer), fields, types, MAXDATEFIELDS, &nfields) != 0 ||
		tx_decode_datetime(fields, types, nfields, &kind, &tm, &fsec, &zone) != 0)
		return false;
	if (kind == DTK_EPOCH)
		*time = SetEpochTimestamp();
	else if (kind == DTK_EARLY)
		*time = DT_NOBEGIN;
	else if (kind == DTK_LATE)
		*time = DT_NOEND;
	else
		return kind == DTK_DATE && tm2timestamp(&tm, fsec, &zone, time) == 0;
	return true;
}

/*
 * The setting is respelled in ISO form with an offset, because parallel workers parse it again:
 * "now" must stay put, whatever becomes of the time zone and the date style.
 */
static bool
check_as_of(char **value, void **extra, GucSource source)
{
	TimestampTz time;
	const char *spelled;
	char *copy;

	if (**value == '\0')
		return true;
	if (!parse_time(*value, &time))
	{
		GUC_check_errhint(
			"Give a timestamp such as '2025-01-31 12:00:00+00', or '' for the present.");
		return false;
	}

	spelled = timestamptz_to_str(time);
	if ((copy = tx_guc_malloc(strlen(spelled) + 1)) == NULL)
		return false;
	tx_guc_free(*value);
	*value = strcpy(copy, spelled);

	if ((*extra = tx_guc_malloc(sizeof(time))) == NULL)
		return false;
	memcpy(*extra, &time, sizeof(time));
	return true;
}

static void
assign_as_of(const char *value, void *extra)
{
	/* Plans for the present may rely on constraints that the past did not have. */
	if (extra != NULL && !tx_as_of_is_set())
		ResetPlanCache();
	if (extra != NULL || tx_as_of_was_ever_set())
		tx_as_of_state = extra != NULL ? TX_AS_OF_SET : TX_AS_OF_RESET;
	if (tx_as_of_is_set())
		as_of_time = *(TimestampTz *) extra;
}

void
tx_as_of_init(void)
{
	DefineCustomStringVariable("txtable.as_of", "Reads every txtable table as it was at this time.",
							   "While it is set, txtable tables cannot be changed.", &as_of_text,
							   "", PGC_USERSET, GUC_NOT_IN_SAMPLE, check_as_of, assign_as_of, NULL);
}
