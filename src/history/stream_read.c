/*
 * stream_read.c
 *	  txtable.read_stream() and txtable.peek_stream().
 *
 * A place moves before the first row behind it is returned, so that it passes the whole batch
 * however few rows the query takes.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "history/change_rows.h"
#include "history/streams.h"
#include "history/versions.h"
#include "maintenance/writers.h"
#include "txn/commit_history.h"
#include "txn/privileges.h"
#include "txn/snapshot.h"

#define RESTART_HINT                                                                               \
	"Drop the stream, empty what it feeds, and create it again with initial_rows => true."

typedef struct StreamSpan
{
	TxChangeSpan span;
	const TxStreamRow *stream;
	bool moves;
	int64 max_changes;
	TxVersion newest; /* that the query's snapshot sees whole */
	TxVersion placed; /* where this read has put the place */
	TransactionId placed_by;
} StreamSpan;

typedef struct EndSearch
{
	int64 records; /* that are still wanted */
	TxVersion end;
} EndSearch;

static bool
count_records(const TxCommitInfo *commit, void *arg)
{
	EndSearch *search = arg;

	search->records -= commit->upserted + commit->deleted;
	if (search->records <= 0)
		search->end = Min(search->end, commit->version);
	return commit->version < search->end;
}

/* A version has no more changes than records, so this never goes too far; it may stop short. */
static TxVersion
end_of_span(const StreamSpan *read, Relation member, int64 rows)
{
	EndSearch search = {read->max_changes - rows, read->newest};

	if (read->max_changes == PG_INT64_MAX)
		return read->newest;
	if (read->span.initial)
		return read->span.after;
	tx_history_walk(member, read->span.after, count_records, &search);
	return search.end;
}

static void
move_place(StreamSpan *read, TxStreamPlace *place)
{
	place->row.version = read->placed = read->span.upto;
	place->row.initial = false;
	tx_place_update(place);
	tx_maintenance_notice(place->row.member);
	read->placed_by = GetCurrentTransactionId();
}

static void
report_moved_under_cursor(const TxStreamRow *stream)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("stream \"%s\" was moved while a cursor was reading it", NameStr(stream->name)),
			errdetail("A rollback has undone the cursor's read, or another read has overtaken it."),
			errhint("Fetch outside the savepoint or exception block that may roll back."));
}

/* Sees to it that the place is at the end of the span. */
static void
consume_span(TxChangeSpan *span)
{
	StreamSpan *read = (StreamSpan *) span;
	List *found;

	if (!TransactionIdIsCurrentTransactionId(read->placed_by))
		report_moved_under_cursor(read->stream);
	if (read->placed == span->upto)
		return;
	found = tx_places_find(read->stream->relid, NameStr(read->stream->name), span->relid);
	if (found == NIL || ((TxStreamPlace *) linitial(found))->row.version != read->placed)
		report_moved_under_cursor(read->stream);
	move_place(read, linitial(found));
}

/* Sequels may be many and have no rows, so the place waits for a row or for the last of them. */
static bool
go_on(TxChangeSpan *span, int64 rows)
{
	StreamSpan *read = (StreamSpan *) span;
	Relation member;

	if (rows >= read->max_changes || span->upto == read->newest)
	{
		if (read->moves)
			consume_span(span);
		return false;
	}
	member = table_open(span->relid, NoLock);
	span->after = span->upto;
	span->initial = false;
	span->upto = end_of_span(read, member, rows);
	table_close(member, NoLock);
	return true;
}

static void
report_gap(const TxStreamRow *stream, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("stream \"%s\" of table \"%s\" has lost changes that it had not read",
				   NameStr(stream->name), get_rel_name(stream->relid)),
			errdetail_internal("%s", detail), errhint(RESTART_HINT));
}

static void
check_history(const TxStreamRow *stream, const TxTable *table, const TxStreamPlace *place)
{
	if (place->row.version < table->meta.first_version)
		report_gap(stream,
				   psprintf("Table \"%s\" was truncated or rewritten.", table->schema->name));
	if (tx_place_has_expired(table, place))
		report_gap(stream,
				   psprintf("It was at version %lld of table \"%s\" for longer than both the "
							"retention and txtable.max_stream_lag.",
							(long long) place->row.version, table->schema->name));
}

/* The reader would go on from changes that it cannot see the effects of. */
static void
check_place_is_seen(const TxStreamPlace *place)
{
	if (IsolationUsesXactSnapshot() && !TransactionIdIsCurrentTransactionId(place->xmin) &&
		XidInMVCCSnapshot(place->xmin, GetTransactionSnapshot()))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent read of stream \"%s\"",
					   NameStr(place->row.name)),
				errhint("The transaction might succeed if retried."));
}

static List *
add_span(List *spans, const StreamSpan *wanted, Oid relid)
{
	const TxStreamRow *stream = wanted->stream;
	List *found = tx_places_find(stream->relid, NameStr(stream->name), relid);
	Relation member = table_open(relid, NoLock);
	StreamSpan *read = palloc(sizeof(StreamSpan));
	TxStreamPlace *place;

	if (found == NIL)
		report_gap(stream, psprintf("It has no place in partition \"%s\".", get_rel_name(relid)));
	place = linitial(found);
	*read = *wanted;
	tx_declare_table_read(member, GetActiveSnapshot());
	read->newest = tx_readable_prefix(member, GetActiveSnapshot());
	check_history(stream, tx_table(member), place);
	if (read->moves)
		check_place_is_seen(place);
	if (read->newest > place->row.version ||
		(place->row.initial && read->newest == place->row.version))
	{
		read->span = (TxChangeSpan){relid, place->row.version,
									0,	   place->row.initial,
									go_on, read->moves ? consume_span : NULL};
		read->span.upto = end_of_span(read, member, 0);
		if (read->moves)
			move_place(read, place);
		spans = lappend(spans, read);
	}
	table_close(member, NoLock);
	return spans;
}

static const TxStreamRow *
stream_for_consumer(Relation rel, const char *name)
{
	const TxStreamRow *stream = &tx_stream_get(rel, name)->row;

	if (!tx_user_has_right(stream->relid, TX_RIGHT_OWN) &&
		!(OidIsValid(stream->consumer) && has_privs_of_role(GetUserId(), stream->consumer)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for stream \"%s\" of table \"%s\"", name,
					   RelationGetRelationName(rel)),
				errdetail("Only the table's owner and the stream's consumer may read it."));
	return stream;
}

/* A partition whose detaching is pending is not listed, but can still be read to its end. */
static List *
add_unlisted_members(List *members, const TxStreamRow *stream)
{
	List *places = tx_places_find(stream->relid, NameStr(stream->name), InvalidOid);
	ListCell *cell;

	if (list_length(places) == list_length(members) + 1)
		return members;
	foreach(cell, places)
	{
		Oid member = ((TxStreamPlace *) lfirst(cell))->row.member;

		if (member == stream->relid || list_member_oid(members, member))
			continue;
		LockRelationOid(member, AccessShareLock);
		if (tx_places_find(stream->relid, NameStr(stream->name), member) != NIL)
			members = lappend_oid(members, member);
	}
	return members;
}

static List *
find_spans(FunctionCallInfo fcinfo, Relation rel, bool moves)
{
	const char *name = tx_stream_name_of_call(fcinfo);
	StreamSpan wanted = {.stream = stream_for_consumer(rel, name),
						 .moves = moves,
						 .max_changes = PG_ARGISNULL(2) ? PG_INT64_MAX : PG_GETARG_INT64(2)};
	List *members = tx_lock_all_members(rel);
	List *spans = NIL;
	ListCell *cell;

	if (wanted.max_changes < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("max_changes must be at least 1"), errhint("Leave it out to read all."));

	/* Only a consumer may take the lock, and the stream may be another one after the wait. */
	if (moves)
	{
		tx_stream_lock(RelationGetRelid(rel), name);
		wanted.stream = stream_for_consumer(rel, name);
	}
	members = add_unlisted_members(members, wanted.stream);
	foreach(cell, tx_places_find(RelationGetRelid(rel), name, InvalidOid))
	{
		const TxStreamPlace *place = lfirst(cell);

		if (tx_place_is_lost(place))
			report_gap(wanted.stream, psprintf("Partition \"%s\" was dropped or detached.",
											   NameStr(place->row.lost)));
	}
	foreach(cell, members)
		spans = add_span(spans, &wanted, lfirst_oid(cell));
	return spans;
}

static List *
spans_to_read(FunctionCallInfo fcinfo, Relation rel)
{
	PreventCommandDuringRecovery("txtable.read_stream()");
	PreventCommandIfReadOnly("txtable.read_stream()");
	return find_spans(fcinfo, rel, true);
}

static List *
spans_to_peek(FunctionCallInfo fcinfo, Relation rel)
{
	return find_spans(fcinfo, rel, false);
}

PG_FUNCTION_INFO_V1(txtable_read_stream);

Datum
txtable_read_stream(PG_FUNCTION_ARGS)
{
	return tx_return_changes(fcinfo, spans_to_read);
}

PG_FUNCTION_INFO_V1(txtable_peek_stream);

Datum
txtable_peek_stream(PG_FUNCTION_ARGS)
{
	return tx_return_changes(fcinfo, spans_to_peek);
}
