/*
 * ttl.c
 *	  Works out a table's cutoff, and keeps a floor under the times of its rows.
 */
#include "postgres.h"

#include <math.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "format/file.h"
#include "maintenance/settings.h"
#include "maintenance/ttl.h"
#include "merge/source.h"
#include "support/owner.h"
#include "txn/citus.h"
#include "txn/snapshot.h"
#include "txn/writeset.h"

/* Timestamps begin in 4714 BC, a little more than this before our time. */
#define LONGEST_TTL_DAYS 2400000.0

typedef struct NotedFloor
{
	Oid relid;
	SubTransactionId subid;
	TxTtlFloor floor;
} NotedFloor;

typedef struct Search
{
	const TxView *view;
	const TxCutoff *cutoff;
	int64 floor;
	MemoryContext file_context;
	MemoryContext group_context;
} Search;

static List *noted_floors = NIL; /* oldest first */

static bool
reaches_before_all_time(const Interval *ttl)
{
	return 31.0 * abs(ttl->month) + abs(ttl->day) + fabs((double) ttl->time) / USECS_PER_DAY >
		   LONGEST_TTL_DAYS;
}

/* An hour that the clock repeats counts as its second, as when the server compares the types. */
static Timestamp
local_time(TimestampTz time)
{
	Datum local = DirectFunctionCall1(timestamptz_timestamp, TimestampTzGetDatum(time));
	TimestampTz read_back = DatumGetTimestampTz(DirectFunctionCall1(timestamp_timestamptz, local));

	return DatumGetTimestamp(local) - Max(read_back - time, 0);
}

TxCutoff
tx_ttl_cutoff(Relation rel, TimestampTz time)
{
	TxOptions options = tx_table(rel)->options;
	TxCutoff cutoff = {options.ttl_column, .limit = MIN_TIMESTAMP};

	if (cutoff.column == InvalidAttrNumber)
		return cutoff;
	cutoff.type = getBaseType(TupleDescAttr(RelationGetDescr(rel), cutoff.column - 1)->atttypid);
	if (!reaches_before_all_time(&options.ttl))
	{
		cutoff.limit = DatumGetTimestampTz(DirectFunctionCall2(
			timestamptz_mi_interval, TimestampTzGetDatum(time), IntervalPGetDatum(&options.ttl)));
		if (cutoff.type != TIMESTAMPTZOID)
			cutoff.limit = local_time(cutoff.limit);
	}

	/* A date stands for its first moment.  Division rounds negative numbers up by itself. */
	if (cutoff.type == DATEOID)
		cutoff.limit = cutoff.limit / USECS_PER_DAY + (cutoff.limit % USECS_PER_DAY > 0);
	return cutoff;
}

static inline void
lower_floor(Search *search, Datum value)
{
	search->floor = Min(search->floor, tx_ttl_number(search->cutoff, value));
}

/* Decodes the column only if some record counts: what the ttl itself writes is all DELETEs. */
static void
search_records(Search *search, const TxMergeSource *source, TxFileReader *file, int group)
{
	const TxVector *flags = tx_file_read_column(file, group, TX_ATTR_FLAGS, NULL, 0);
	const TxVector *versions =
		source->filtered ? tx_file_read_column(file, group, TX_ATTR_VERSION, NULL, 0) : NULL;
	const TxVector *times = NULL;

	for (int i = 0; i < flags->nrows; i++)
	{
		if ((flags->values[i] & TX_RECORD_DELETE) != 0 ||
			(versions != NULL &&
			 !tx_merge_source_shows(search->view, source, DatumGetInt64(versions->values[i]))))
			continue;
		if (times == NULL)
			times = tx_file_read_column(file, group, search->cutoff->column, NULL, 0);
		if (!tx_vector_isnull(times, i))
			lower_floor(search, tx_vector_datum(times, i));
	}
}

static void
search_group(Search *search, const TxMergeSource *source, TxFileReader *file, int group)
{
	bool all_count = !source->filtered && (tx_file_info(file)->flags & TX_FILE_NO_DELETES) != 0;
	TxChunkStats stats;

	tx_file_chunk_stats(file, group, search->cutoff->column, &stats);
	if (stats.nnulls == stats.nrows ||
		(stats.has_bounds && tx_ttl_number(search->cutoff, stats.min) >= search->floor))
		return;
	if (stats.has_bounds && all_count)
		lower_floor(search, stats.min);
	else
		search_records(search, source, file, group);
}

static void
search_files(Search *search, const TxMergeSource *source)
{
	MemoryContext caller = CurrentMemoryContext;

	for (int i = 0; i < source->nfiles; i++)
	{
		TxFileReader *file;

		MemoryContextSwitchTo(search->file_context);
		file = tx_file_open(search->view->schema, &search->view->storage, &source->files[i]);
		MemoryContextSwitchTo(search->group_context);
		for (int group = 0; group < tx_file_ngroups(file); group++)
		{
			CHECK_FOR_INTERRUPTS();
			search_group(search, source, file, group);
			MemoryContextReset(search->group_context);
		}
		MemoryContextReset(search->file_context);
	}
	MemoryContextSwitchTo(caller);
}

/* The deltas under a base may be gone, so a base that is newer than the known floor replaces it. */
static void
search_bucket(Search *search, const TxBucket *bucket, const TxTtlFloor *known)
{
	const TxBase *base = tx_bucket_base(bucket, tx_view_base_limit(search->view));
	TxVersion after = known->version;
	TxMergeSource source;

	if (base == NULL || base->version <= known->version)
		search->floor = Min(search->floor, known->least);
	else
	{
		after = base->version;
		if (tx_merge_source_of_base(base, &source))
			search_files(search, &source);
	}
	for (int i = tx_bucket_deltas_after(bucket, after); i < bucket->ndeltas; i++)
		if (tx_merge_source_of_delta(search->view, &bucket->deltas[i], after, &source))
			search_files(search, &source);
}

static void
search_tail(Search *search, TxVersion after)
{
	const TxView *view = search->view;
	int column = search->cutoff->column - 1;
	TxRow row;

	tx_row_init(view->schema, &row);
	for (int i = view->tail_count - 1; i >= 0 && view->tail->records[i]->version > after; i--)
	{
		const TxRecord *record = view->tail->records[i];

		if (record->dead || (record->flags & TX_RECORD_DELETE) != 0 ||
			!tx_version_visible(&view->visibility, record->version))
			continue;
		tx_record_unpack(view->schema, record, &row);
		if (!row.isnull[column])
			lower_floor(search, row.values[column]);
	}
}

/* Nothing is known but that a table starts empty, unless the queue has a floor for this column. */
static TxTtlFloor
known_floor(Relation rel, const TxCutoff *cutoff)
{
	TxTtlFloor empty = {tx_table(rel)->storage.id, cutoff->column, 0, PG_INT64_MAX};
	TxTableStatus status;

	tx_queue_status(RelationGetRelid(rel), &status);
	return status.ttl.floor.storage == empty.storage && status.ttl.floor.column == empty.column ?
			   status.ttl.floor :
			   empty;
}

int64
tx_ttl_floor(Relation rel, const TxCutoff *cutoff)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable ttl floor", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TxTtlFloor known = known_floor(rel, cutoff); /* first, so that the view sees all that it did */
	Search search = {tx_view_latest(rel), cutoff, PG_INT64_MAX,
					 AllocSetContextCreate(context, "txtable ttl file", ALLOCSET_DEFAULT_SIZES),
					 AllocSetContextCreate(context, "txtable ttl group", ALLOCSET_DEFAULT_SIZES)};

	for (int i = 0; i < search.view->manifest->nbuckets; i++)
		search_bucket(&search, &search.view->manifest->buckets[i], &known);
	search_tail(&search, known.version);
	if (tx_write_set_find(&search.view->storage) == NULL)
		tx_ttl_note_floor(rel, cutoff, search.view, search.floor);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return search.floor;
}

void
tx_ttl_note_floor(Relation rel, const TxCutoff *cutoff, const TxView *view, int64 floor)
{
	const TxWriteSet *set = tx_write_set_find(&view->storage);
	MemoryContext caller;
	NotedFloor *noted;

	/* A record that comes to lie under those that the view has can change what they do. */
	if (view->visibility.nhidden > 0 || view->manifest->nundecided > 0 ||
		(set != NULL && set->blind) || RelationUsesLocalBuffers(rel))
		return;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	noted = palloc(sizeof(NotedFloor));
	*noted = (NotedFloor){RelationGetRelid(rel),
						  GetCurrentSubTransactionId(),
						  {view->storage.id, cutoff->column, view->visibility.upto, floor}};
	noted_floors = lappend(noted_floors, noted);
	MemoryContextSwitchTo(caller);
}

TimestampTz
tx_ttl_next_look(Relation rel, bool *due)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz next = TX_NEVER;
	TxCutoff cutoff = {InvalidAttrNumber};
	TxTableStatus status;

	*due = false;
	tx_queue_status(RelationGetRelid(rel), &status);
	if (tx_table(rel)->options.ttl_column != InvalidAttrNumber &&
		!tx_citus_suspends_ttl(RelationGetRelid(rel)))
	{
		tx_use_setting("TimeZone", tx_default_setting(rel->rd_rel->relowner, "TimeZone"));
		cutoff = tx_ttl_cutoff(rel, now);
	}
	if (cutoff.column != InvalidAttrNumber)
	{
		int64 floor = tx_ttl_floor(rel, &cutoff);

		if (floor < cutoff.limit)
		{
			*due = status.ttl.not_before <= now;
			return Max(status.ttl.not_before, now + tx_naps(1));
		}
		if (floor < tx_ttl_cutoff(rel, now + tx_naps(TX_ROUND_INTERVAL + TX_TTL_INTERVAL)).limit)
			next = now + tx_naps(TX_TTL_INTERVAL);
	}
	if (status.ttl.failures > 0)
		tx_queue_report_ttl(RelationGetRelid(rel), &(TxTtlOutcome){0});
	return next;
}

void
tx_ttl_abort_subtransaction(SubTransactionId subid)
{
	while (noted_floors != NIL && ((NotedFloor *) llast(noted_floors))->subid >= subid)
		noted_floors = list_delete_last(noted_floors);
}

static pg_noinline void
publish_floors(void)
{
	ListCell *cell;

	foreach(cell, noted_floors)
	{
		const NotedFloor *noted = lfirst(cell);

		tx_queue_set_ttl_floor(noted->relid, &noted->floor);
	}
}

void
tx_ttl_end_transaction(bool committed)
{
	if (noted_floors != NIL && committed)
		publish_floors();
	noted_floors = NIL;
}
